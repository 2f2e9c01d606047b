"""How far to go along a direction in which a convex function falls."""

import math
from collections.abc import Callable

FLAT_ENOUGH = 0.1
"""A step is long enough where the slope has fallen to this share of the first."""

_MOST_TRIALS, _GENTLE_TRIALS = 60, 4


def search_line(
    measure: Callable[[float], tuple[bool, float]],
    first_slope: float,
    length: float,
    longest: float,
) -> float:
    """Starts by trying `length`, and returns the length that it measured last.

    `measure` gives whether the function is lower there than at the start, and its slope.
    """
    low, low_slope, high, high_slope = 0.0, first_slope, math.inf, 0.0
    for trial in range(_MOST_TRIALS):
        is_lower, slope = measure(length)
        is_flat = abs(slope) <= -FLAT_ENOUGH * first_slope
        if (is_flat and (is_lower or slope <= 0)) or (slope < 0 and length >= longest):
            return length
        if slope < 0:
            low, low_slope = length, slope
        else:
            high, high_slope = length, slope
        if high - low < FLAT_ENOUGH * low:  # a corner, where the slope is never flat
            break
        if high == math.inf:
            # Slopes flatten like exponentials, so a straight line would stop short.
            fallen = max(math.log(first_slope / low_slope), 1e-9)
            length = min(low * min(max(-math.log(FLAT_ENOUGH / 2) / fallen, 1.5), 4), longest)
        elif not low and trial >= _GENTLE_TRIALS:
            length = high / 10  # where no row curves the loss, a step can be far too long
        else:
            share = low_slope / (low_slope - high_slope) if math.isfinite(high_slope) else 0.0
            length = low + (high - low) * min(max(share, 0.1), 0.7)
    measure(low)
    return low
