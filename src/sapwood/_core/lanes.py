"""Eight numbers at once, for the loops that LLVM cannot vectorise by itself.

Lanes support arithmetic and comparison with each other and with single numbers. A comparison gives
a mask, which supports `&` and `|`. They are plain LLVM vectors, which it maps to what the processor
has (one AVX-512 register, two of AVX2, four of NEON), and the results are the same on all of them.

`load` and `store` always touch eight items, so buffers end with that much padding.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from sapwood._core.arrays import Array
from sapwood._core.borrowing import address

Lanes: TypeAlias = Any

LANES = 8
_CACHE_LINE = 64


def aligned(size: int, dtype: Any = np.float64) -> Array:
    """Zeros that begin on a cache line. Lanes that straddle two take twice as long to move."""
    itemsize = np.dtype(dtype).itemsize
    memory = np.zeros(size + _CACHE_LINE // itemsize, dtype)
    return memory[-memory.ctypes.data % _CACHE_LINE // itemsize :][:size]


class _LanesType(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _LanesType) -> None:
        super().__init__(manager, kind, ir.VectorType(manager[kind.dtype].get_value_type(), LANES))


_MASK, _FLOATS = _LanesType(types.boolean), _LanesType(types.float64)
_INTEGERS = _LanesType(types.int64)


def _constant(kind: Any, values: Any) -> Any:
    return ir.Constant(ir.VectorType(kind, len(values)), list(values))


def _shuffle(builder: Any, first: Any, second: Any, places: Any) -> Any:
    return builder.shuffle_vector(first, second, _constant(ir.IntType(32), places))


def _common(*kinds: Any) -> Any:
    return next((kind for kind in kinds if isinstance(kind, _LanesType)), None)


def _widen(context: Any, builder: Any, value: Any, kind: Any, lanes: _LanesType) -> Any:
    """`value` as lanes: a single number goes into all of them."""
    if isinstance(kind, _LanesType):
        return value
    empty = ir.Constant(context.get_value_type(lanes), ir.Undefined)
    number = context.cast(builder, value, kind, lanes.dtype)
    first = builder.insert_element(empty, number, ir.IntType(32)(0))
    return _shuffle(builder, first, empty, [0] * LANES)


def _operands(context: Any, builder: Any, kinds: Any, args: Any) -> list[Any]:
    lanes = _common(*kinds) or _FLOATS
    return [_widen(context, builder, *pair, lanes) for pair in zip(args, kinds, strict=True)]


def _is_float(value: Any) -> bool:
    return isinstance(value.type.element, ir.DoubleType)


def _instruction(on_floats: str, on_integers: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, on_floats if _is_float(a) else on_integers)(a, b)


def _comparison(symbol: str) -> Callable[..., Any]:
    def emit(builder: Any, a: Any, b: Any) -> Any:
        on_floats = builder.fcmp_unordered if symbol == "!=" else builder.fcmp_ordered
        return (on_floats if _is_float(a) else builder.icmp_signed)(symbol, a, b)

    return emit


def _choice(symbol: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(_comparison(symbol)(builder, a, b), a, b)


def _define(function: Any, emit: Callable[..., Any], result: Any = None) -> None:
    """Teach Numba a function of two operands, of which at least one is lanes."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return emit(builder, *_operands(context, builder, signature.args, args))

    type_callable(function)(
        lambda context: lambda a, b: _common(a, b) and (result or _common(a, b))
    )
    lower_builtin(function, _LanesType, _LanesType)(lower)
    for single in (types.Number, types.Boolean):
        lower_builtin(function, _LanesType, single)(lower)
        lower_builtin(function, single, _LanesType)(lower)


def minimum(a: Lanes, b: Lanes) -> Lanes:
    """`a` where it is less than `b`, and otherwise `b`. For kernels only."""


def maximum(a: Lanes, b: Lanes) -> Lanes:
    """`a` where it is greater than `b`, and otherwise `b`. For kernels only."""


_add = _instruction("fadd", "add")
for _name, _emit in {
    "add": _add,
    "sub": _instruction("fsub", "sub"),
    "mul": _instruction("fmul", "mul"),
    "truediv": _instruction("fdiv", "sdiv"),
    "and": _instruction("and_", "and_"),
    "or": _instruction("or_", "or_"),
    "xor": _instruction("xor", "xor"),
    "lshift": _instruction("shl", "shl"),
    "rshift": _instruction("ashr", "ashr"),
}.items():
    _define(getattr(operator, f"__{_name}__"), _emit)
    _define(getattr(operator, f"__i{_name}__"), _emit)
for _name, _symbol in {
    "lt": "<",
    "le": "<=",
    "eq": "==",
    "ne": "!=",
    "ge": ">=",
    "gt": ">",
}.items():
    _define(getattr(operator, _name), _comparison(_symbol), _MASK)
_define(minimum, _choice("<"))
_define(maximum, _choice(">"))


def _place(context: Any, builder: Any, signature: Any, args: Any, items: int = LANES) -> Any:
    """The address of some items of a span as a vector, and its alignment."""
    dtype = signature.args[0].dtype
    at = address(context, builder, signature.args, args, items)
    vector = ir.VectorType(context.get_value_type(dtype), items)
    return builder.bitcast(at, vector.as_pointer()), dtype.bitwidth // 8


@intrinsic
def load(typing_context: Any, span: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        at, alignment = _place(context, builder, signature, args)
        return builder.load(at, align=alignment)

    return _LanesType(span.dtype)(span, index), emit


@intrinsic
def store(typing_context: Any, span: Any, index: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes = _widen(context, builder, args[2], value, _LanesType(span.dtype))
        builder.store(lanes, *_place(context, builder, signature, args))

    return types.none(span, index, value), emit


@intrinsic
def store_where(typing_context: Any, span: Any, index: Any, lanes: Any, mask: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        at, alignment = _place(context, builder, signature, args)
        kept = builder.load(at, align=alignment)
        builder.store(builder.select(args[3], args[2], kept), at, alignment)

    return types.none(span, index, lanes, mask), emit


def _as_floats(builder: Any, lanes: Any) -> Any:
    wide = ir.VectorType(ir.DoubleType(), LANES)
    return lanes if _is_float(lanes) else builder.fpext(lanes, wide)


@intrinsic
def load_floats(typing_context: Any, span: Any, index: Any) -> Any:
    """`load`, from float64 or float32, as float64."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        at, alignment = _place(context, builder, signature, args)
        return _as_floats(builder, builder.load(at, align=alignment))

    return _FLOATS(span, index), emit


def _first_items(context: Any, builder: Any, signature: Any, args: Any) -> list[Any]:
    """For a span, an index and a count: the address, alignment and mask that LLVM wants."""
    address(context, builder, signature.args, args)  # only the first item is sure to be inside
    dtype = signature.args[0].dtype
    at = builder.gep(builder.extract_value(args[0], 0), [args[1]])
    count = _widen(context, builder, args[2], types.int64, _INTEGERS)
    mask = builder.icmp_signed("<", _constant(ir.IntType(64), range(LANES)), count)
    return [builder.bitcast(at, cgutils.voidptr_t), ir.IntType(32)(dtype.bitwidth // 8), mask]


def call_llvm(builder: Any, name: str, result: Any, *args: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)


@intrinsic
def load_first(typing_context: Any, span: Any, index: Any, count: Any) -> Any:
    """`load_floats` that touches only `count` items, so needs no padding. Other lanes are zero."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        zeros = ir.Constant(context.get_value_type(_LanesType(span.dtype)), None)
        name = f"llvm.masked.load.v{LANES}f{span.dtype.bitwidth}.p0"
        place = _first_items(context, builder, signature, args)
        return _as_floats(builder, call_llvm(builder, name, zeros.type, *place, zeros))

    return _FLOATS(span, types.int64, types.int64), emit


@intrinsic
def store_first(typing_context: Any, span: Any, index: Any, count: Any, lanes: Any) -> Any:
    """`store` of float64 that touches only `count` items."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        place = _first_items(context, builder, signature, args)
        call_llvm(builder, f"llvm.masked.store.v{LANES}f64.p0", ir.VoidType(), args[3], *place)

    return types.none(span, types.int64, types.int64, _FLOATS), emit


@intrinsic
def multiply_add(typing_context: Any, a: Any, b: Any, c: Any) -> Any:
    """`a * b + c` in one instruction where there is one, so its last bit varies by processor."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        operands = _operands(context, builder, signature.args, args)
        return call_llvm(builder, f"llvm.fmuladd.v{LANES}f64", operands[0].type, *operands)

    return _FLOATS(a, b, c), emit


@intrinsic
def spread(typing_context: Any, number: Any) -> Any:
    """The number in every lane."""
    lanes = _LanesType(types.unliteral(number))

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _widen(context, builder, args[0], number, lanes)

    return lanes(number), emit


@intrinsic
def lane_numbers(typing_context: Any) -> Any:
    """0, 1, ... 7, as int32. `lane_numbers() < count` masks the tail of a loop."""
    return _LanesType(types.int32)(), lambda *_: _constant(ir.IntType(32), range(LANES))


@intrinsic
def where(typing_context: Any, mask: Any, chosen: Any, other: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(args[0], *_operands(context, builder, signature.args[1:], args[1:]))

    return (_common(chosen, other) or _FLOATS)(mask, chosen, other), emit


@intrinsic
def wrapping_product(typing_context: Any, a: Any, b: Any) -> Any:
    """Of int64, in lanes or not. With Numba's own `*`, an overflow is undefined."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.mul(
            *(_operands(context, builder, signature.args, args) if _common(a) else args)
        )

    return (_common(a) or types.int64)(_common(a) or types.int64, types.int64), emit


@intrinsic
def mask_bits(typing_context: Any, mask: Any) -> Any:
    """A mask as an integer, with lane 0 in the lowest bit."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.zext(builder.bitcast(args[0], ir.IntType(LANES)), ir.IntType(64))

    return types.int64(mask), emit


@intrinsic
def pick(typing_context: Any, lanes: Any, lane: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.extract_element(*args)

    return lanes.dtype(lanes, types.int64), emit


@intrinsic
def compress(typing_context: Any, lanes: Any, bits: Any) -> Any:
    """The int32 lanes whose bit is set in `bits`, moved to the front. The rest are arbitrary."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = args[0].type
        mask = builder.bitcast(
            builder.trunc(args[1], ir.IntType(LANES)), context.get_value_type(_MASK)
        )
        name = f"llvm.experimental.vector.compress.v{LANES}i32"
        return call_llvm(builder, name, vector, args[0], mask, ir.Constant(vector, ir.Undefined))

    return lanes(lanes, types.int64), emit


def _reduction(combine: Callable[..., Any]) -> Any:
    def reduce(typing_context: Any, lanes: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            value = args[0]
            for half in (4, 2, 1):
                swapped = _shuffle(builder, value, value, [lane ^ half for lane in range(LANES)])
                value = combine(builder, value, swapped)
            return builder.extract_element(value, ir.IntType(32)(0))

        return lanes.dtype(lanes), emit

    return intrinsic(reduce)


lane_sum, lane_min, lane_max = map(_reduction, (_add, _choice("<"), _choice(">")))


@intrinsic
def running_sum(typing_context: Any, lanes: Any) -> Any:
    """Each lane plus all the lanes before it."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value, zeros = args[0], ir.Constant(args[0].type, None)
        for shift in (1, 2, 4):
            shifted = _shuffle(builder, zeros, value, range(LANES - shift, 2 * LANES - shift))
            value = _add(builder, value, shifted)
        return value

    return lanes(lanes), emit


@intrinsic
def as_bits(typing_context: Any, lanes: Any) -> Any:
    return _INTEGERS(_FLOATS), _reinterpret


@intrinsic
def from_bits(typing_context: Any, lanes: Any) -> Any:
    return _FLOATS(_INTEGERS), _reinterpret


def _reinterpret(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.bitcast(args[0], context.get_value_type(signature.return_type))


@intrinsic
def load_pairs(typing_context: Any, span: Any, index: Any) -> Any:
    """The firsts and the seconds of eight pairs that lie one after another."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        at, alignment = _place(context, builder, signature, args, 2 * LANES)
        both = builder.load(at, align=alignment)
        halves = [_shuffle(builder, both, both, range(start, 2 * LANES, 2)) for start in (0, 1)]
        return cgutils.pack_array(builder, halves)

    return types.UniTuple(_LanesType(span.dtype), 2)(span, index), emit


@intrinsic
def store_pairs(typing_context: Any, span: Any, index: Any, firsts: Any, seconds: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        places = [lane + half for lane in range(LANES) for half in (0, LANES)]
        both = _shuffle(builder, args[2], args[3], places)
        builder.store(both, *_place(context, builder, signature, args, 2 * LANES))

    return types.none(span, index, firsts, seconds), emit


@intrinsic
def add_pair(typing_context: Any, span: Any, index: Any, first: Any, second: Any) -> Any:
    """`span[index] += first; span[index + 1] += second`, for int64, as one 128-bit add."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        at, alignment = _place(context, builder, signature, args, 2)
        pair = ir.Constant(at.type.pointee, ir.Undefined)
        for lane in (0, 1):
            pair = builder.insert_element(pair, args[2 + lane], ir.IntType(32)(lane))
        builder.store(builder.add(builder.load(at, align=alignment), pair), at, alignment)

    return types.none(span, index, types.int64, types.int64), emit
