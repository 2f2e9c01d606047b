"""Cheap access to a kernel's arguments from the steps that it calls.

Numba passes an array as seven words, tests every index for wrap-around, and copies a named tuple
into each call. `borrow` gives the steps one pointer instead, through which arrays appear as flat
spans that take no negative index. With `NUMBA_BOUNDSCHECK=1` every access to a span is checked.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.imputils import lower_getattr_generic
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable


class SpanType(types.Type):
    """The memory of a C-contiguous array, indexed as if it were flat."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Span({dtype})")


@register_model(SpanType)
class _SpanModel(models.StructModel):
    def __init__(self, manager: Any, kind: SpanType) -> None:
        super().__init__(
            manager, kind, [("data", types.CPointer(kind.dtype)), ("size", types.intp)]
        )


class _BorrowedType(types.Type):
    """A pointer to the fields of a named tuple."""

    def __init__(self, names: tuple[str, ...], kinds: list[Any], label: str) -> None:
        self.names, self.fields = names, types.Tuple(kinds)
        # A step's symbol is made from this name, and kernels cached by different processes meet.
        super().__init__(f"Borrowed({label}, {self.fields})")

    @property
    def key(self) -> Any:
        return self.names, self.fields


@register_model(_BorrowedType)
class _BorrowedModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _BorrowedType) -> None:
        super().__init__(manager, kind, manager[kind.fields].get_value_type().as_pointer())


@infer_getattr
class _Fields(AttributeTemplate):
    key = _BorrowedType

    def generic_resolve(self, kind: _BorrowedType, name: str) -> Any:
        return kind.fields[kind.names.index(name)] if name in kind.names else None


@lower_getattr_generic(_BorrowedType)
def _get_field(context: Any, builder: Any, kind: _BorrowedType, value: Any, name: str) -> Any:
    return builder.load(cgutils.gep_inbounds(builder, value, 0, kind.names.index(name)))


def _lent_type(kind: Any) -> Any:
    if isinstance(kind, types.Array):
        if kind.layout != "C":
            raise TypeError("only a C-contiguous array can be borrowed")
        return SpanType(kind.dtype)
    if isinstance(kind, types.BaseNamedTuple):
        kinds = [_lent_type(member) for member in kind]
        return _BorrowedType(tuple(kind.fields), kinds, kind.instance_class.__name__)
    return kind


def _lend(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    lent = _lent_type(kind)
    if isinstance(kind, types.Array):
        array = context.make_array(kind)(context, builder, value)
        span = context.make_helper(builder, lent)
        span.data, span.size = array.data, array.nitems
        return span._getvalue()
    if isinstance(kind, types.BaseNamedTuple):
        members = zip(kind, cgutils.unpack_tuple(builder, value), strict=True)
        fields = [_lend(context, builder, *member) for member in members]
        return cgutils.alloca_once_value(builder, context.make_tuple(builder, lent.fields, fields))
    return value


@intrinsic
def borrow(typing_context: Any, argument: Any) -> Any:
    """A kernel's array or named tuple, in the form for its steps. Valid until the kernel returns.

    Only for arguments: an array made in the kernel would be freed while still borrowed.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _lend(context, builder, argument, args[0])

    return _lent_type(argument)(argument), emit


def address(context: Any, builder: Any, kinds: Any, args: Any, items: int = 1) -> Any:
    """For intrinsics: where `items` items begin, given a span and an index as `args[:2]`."""
    index = context.cast(builder, args[1], kinds[1], types.intp)
    if config.BOUNDSCHECK and items:
        size = builder.extract_value(args[0], 1)
        last = builder.add(index, index.type(items - 1))
        outside = builder.or_(
            builder.icmp_signed("<", index, size.type(0)), builder.icmp_signed(">=", last, size)
        )
        with cgutils.if_unlikely(builder, outside):
            context.call_conv.return_user_exc(builder, IndexError, ("index is outside the span",))
    return builder.gep(builder.extract_value(args[0], 0), [index], inbounds=items > 0)


@type_callable(operator.getitem)
def _type_get(typing_context: Any) -> Any:
    return lambda span, index: span.dtype if isinstance(span, SpanType) else None


@type_callable(operator.setitem)
def _type_set(typing_context: Any) -> Any:
    return lambda span, index, value: types.none if isinstance(span, SpanType) else None


@type_callable(len)
def _type_len(typing_context: Any) -> Any:
    return lambda span: types.intp if isinstance(span, SpanType) else None


@lower_builtin(operator.getitem, SpanType, types.Integer)
@lower_builtin(operator.getitem, SpanType, types.Boolean)
def _get(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    at = address(context, builder, signature.args, args)
    return context.unpack_value(builder, signature.return_type, at)


@lower_builtin(operator.setitem, SpanType, types.Integer, types.Any)
def _set(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    dtype, at = signature.args[0].dtype, address(context, builder, signature.args, args)
    context.pack_value(builder, dtype, context.cast(builder, args[2], signature.args[2], dtype), at)
    return context.get_dummy_value()


@lower_builtin(len, SpanType)
def _len(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.extract_value(args[0], 1)


@intrinsic
def tail(typing_context: Any, span: Any, index: Any) -> Any:
    """`span[index:]`"""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        rest = context.make_helper(builder, span)
        rest.data = address(context, builder, signature.args, args, 0)
        rest.size = builder.sub(builder.extract_value(args[0], 1), args[1])
        return rest._getvalue()

    return span(span, types.intp), emit


@intrinsic(prefer_literal=True)
def on_stack(typing_context: Any, kind: Any, size: Any) -> Any:
    """A small span of a constant size, not cleared, which lasts until the function returns."""
    span_type = SpanType(kind.instance_type)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        span, item = context.make_helper(builder, span_type), context.get_data_type(span_type.dtype)
        with builder.goto_entry_block():
            data = builder.alloca(item, size.literal_value)
        span.data, span.size = data, context.get_constant(types.intp, size.literal_value)
        return span._getvalue()

    return span_type(kind, size), emit


@intrinsic
def read_word(typing_context: Any, span: Any, index: Any) -> Any:
    """The four bytes from `span[index]` on, at any alignment, as a little-endian number."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        at = address(context, builder, signature.args, args, 4)
        word = builder.load(builder.bitcast(at, ir.IntType(32).as_pointer()), align=1)
        return builder.zext(word, ir.IntType(64))

    return types.int64(span, index), emit


@intrinsic
def is_raised(typing_context: Any, flag: Any) -> Any:
    """Whether another thread has set `flag[0]`. A plain read could be hoisted out of its loop."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value = builder.load_atomic(builder.extract_value(args[0], 0), "monotonic", 8)
        return builder.icmp_signed("!=", value, value.type(0))

    return types.boolean(flag), emit


@intrinsic
def prefetch(typing_context: Any, span: Any, index: Any) -> Any:
    """Start loading the cache line of `span[index]`, without waiting for it."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        word, at = ir.IntType(32), address(context, builder, signature.args, args, 0)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for_reading, keep_close, as_data = word(0), word(3), word(1)
        builder.call(
            function, [builder.bitcast(at, kind.args[0]), for_reading, keep_close, as_data]
        )

    return types.none(span, index), emit
