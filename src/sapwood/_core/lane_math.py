"""Functions of lanes that are built from plain arithmetic, and so are alike on every processor."""

import math

from sapwood._core.compile import inline
from sapwood._core.lanes import Lanes, as_bits, from_bits, maximum, minimum, spread

# Around 1.5 x 2^52, neighbouring floats are 1 apart and their bits count up as integers do.
_ANCHOR, _ANCHOR_BITS = 1.5 * 2**52, 0x4338 << 48
_HALF_ROOT_TWO_BITS = 0x3FE6A09E667F3BCD
_LOG_TWO = math.log(2)
# The first part is so short that its multiples are exact.
_LOG_TWO_HEAD, _LOG_TWO_TAIL = 0.693145751953125, 1.42860682030941723212e-6
_ATANH_SERIES = tuple(2 / odd for odd in range(19, 0, -2))
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(12, -1, -1))
_MOST_EXPONENT = 700.0


@inline
def to_floats(integers: Lanes) -> Lanes:
    """For sizes under 2^51. Few processors convert int64 lanes by themselves."""
    return from_bits(integers + _ANCHOR_BITS) - _ANCHOR


@inline
def to_integers(floats: Lanes) -> Lanes:
    """The nearest, for sizes under 2^51."""
    return as_bits(floats + _ANCHOR) - _ANCHOR_BITS


@inline
def magnitude(x: Lanes) -> Lanes:
    return from_bits(as_bits(x) & (2**63 - 1))


@inline
def clip(x: Lanes, low: float, high: float) -> Lanes:
    return minimum(high, maximum(low, x))


@inline
def log(x: Lanes) -> Lanes:
    """Natural logarithm, to about two units in the last place. Finite at zero, so x log x is 0."""
    exponent = (as_bits(x) - _HALF_ROOT_TWO_BITS) >> 52
    fraction = from_bits(as_bits(x) - (exponent << 52))
    ratio = (fraction - 1.0) / (fraction + 1.0)
    square, series = ratio * ratio, spread(0.0)
    for coefficient in _ATANH_SERIES:
        series = series * square + coefficient
    return ratio * series + to_floats(exponent) * _LOG_TWO


@inline
def exp(x: Lanes) -> Lanes:
    """As precise as `log`. It levels off beyond ±700, so it is never zero or infinite."""
    x = clip(x, -_MOST_EXPONENT, _MOST_EXPONENT)
    exponent = to_integers(x * (1 / _LOG_TWO))
    whole = to_floats(exponent)
    rest, series = x - whole * _LOG_TWO_HEAD - whole * _LOG_TWO_TAIL, spread(0.0)
    for coefficient in _EXP_SERIES:
        series = series * rest + coefficient
    return from_bits(as_bits(series) + (exponent << 52))
