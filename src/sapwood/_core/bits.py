"""Operations on the bits of a number, which Numba does not expose."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_EXPONENT = 0x7FF << 52
_LEAST_NORMAL = 1 << 52


@intrinsic
def count_ones(typing_context: Any, word: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ctpop(args[0])

    return types.int64(types.int64), emit


@intrinsic
def only_if(typing_context: Any, condition: Any, amount: Any) -> Any:
    """`amount` or 0, with no branch. LLVM would make one of a binary search's coin flips."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        choice = builder.select(args[0], args[1], args[1].type(0))
        choice.set_metadata("unpredictable", builder.module.add_metadata([]))
        return choice

    return types.int64(types.boolean, types.int64), emit


@intrinsic
def high_product(typing_context: Any, first: Any, second: Any) -> Any:
    """The upper 64 bits of the product of two words, taken as unsigned."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        wide = ir.IntType(128)
        product = builder.mul(*(builder.zext(word, wide) for word in args))
        return builder.trunc(builder.lshr(product, wide(64)), ir.IntType(64))

    return types.int64(types.int64, types.int64), emit


@intrinsic
def float_bits(typing_context: Any, number: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], ir.IntType(64))

    return types.int64(types.float64), emit


@intrinsic
def bits_float(typing_context: Any, word: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], ir.DoubleType())

    return types.float64(types.int64), emit


@intrinsic
def power_of_two(typing_context: Any, number: Any) -> Any:
    """The largest power of two up to `abs(number)`; for zero, the least normal float."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        word = ir.IntType(64)
        exponent = builder.and_(builder.bitcast(args[0], word), word(_EXPONENT))
        is_zero = builder.icmp_signed("==", exponent, word(0))
        return builder.bitcast(builder.select(is_zero, word(_LEAST_NORMAL), exponent), args[0].type)

    return types.float64(types.float64), emit


@intrinsic
def lowest_one(typing_context: Any, word: Any) -> Any:
    """The place of the lowest set bit."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], cgutils.false_bit)

    return types.int64(types.int64), emit
