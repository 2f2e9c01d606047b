"""Where one column's bins end.

A column with no more distinct values than bins gives each its own. Otherwise a heavy value takes
one bin, a wide gap gets an edge, and the other bins hold about equal weights. All rows are looked
at, since a sample would miss rare values.
"""

import math

from sapwood._core.arrays import Floats
from sapwood._core.compile import inline, step

# A gap is wide if it spans this share of the middle four fifths of the distinct values.
_WIDE_GAP = 0.25
_BINS_FOR_A_GAP = 16
_LEAST_WEIGHT = 1e-300


@inline
def midpoint(below: float, above: float) -> float:
    """A threshold in [below, above). If `above` is NaN, every number goes left."""
    middle = below / 2 + above / 2
    return math.inf if above != above else middle if below <= middle < above else below


@step
def merge_repeats(values: Floats, weights: Floats, is_weighted: bool) -> int:
    """Reduce sorted values, NaN last, to distinct numbers and their weights. Returns how many."""
    count, previous, total = 0, math.nan, 0.0
    for i in range(len(values)):
        value = values[i]
        if value != value:
            break
        is_new = value != previous
        total = total * (not is_new) + (weights[i] if is_weighted else 1.0)
        count += is_new
        values[count - 1], weights[count - 1], previous = value, total, value
    return count


@step
def place_edges(values: Floats, weights: Floats, count: int, most_bins: int, edges: Floats) -> int:
    """Fill `edges` from distinct values. Returns the number of bins; the last ends at inf."""
    heavy, wide, n_fixed, light_weight = 0.0, math.inf, count - 1, 0.0
    if count > most_bins:
        wide = _find_wide_gaps(values, count, most_bins // _BINS_FOR_A_GAP)
        heavy = _find_heavy(weights, count, most_bins)
        n_fixed, light_weight = _count_fixed(values, weights, count, heavy, wide)
        # Heavy values that alternate with light ones take two edges each, so fewer can count.
        while n_fixed >= most_bins:
            heavy *= 1.25
            n_fixed, light_weight = _count_fixed(values, weights, count, heavy, wide)
    n_edges, n_free, held = 0, most_bins - 1 - n_fixed, 0.0
    target = light_weight / (n_free + 1)
    for i in range(count - 1):
        held += 0.0 if weights[i] >= heavy else weights[i]
        is_fixed = _is_fixed(values, weights, i, heavy, wide)
        # Close the bin where the next value would take it further from its share than it is now.
        if is_fixed or (n_free and held + min(weights[i + 1], target) / 2 >= target):
            edges[n_edges] = midpoint(values[i], values[i + 1])
            n_edges, n_free = n_edges + 1, n_free - (not is_fixed)
            light_weight, held = light_weight - held, 0.0
            target = light_weight / (n_free + 1)
    edges[n_edges] = math.inf
    return n_edges + 1


@inline
def _is_fixed(values: Floats, weights: Floats, i: int, heavy: float, wide: float) -> bool:
    """Whether there must be an edge after value `i`."""
    return (weights[i] >= heavy) | (weights[i + 1] >= heavy) | (values[i + 1] - values[i] > wide)


@step
def _count_fixed(
    values: Floats, weights: Floats, count: int, heavy: float, wide: float
) -> tuple[int, float]:
    """How many edges are fixed, and the weight of the values that are not heavy."""
    n_fixed, light_weight = 0, 0.0 if weights[count - 1] >= heavy else weights[count - 1]
    for i in range(count - 1):
        n_fixed += _is_fixed(values, weights, i, heavy, wide)
        light_weight += 0.0 if weights[i] >= heavy else weights[i]
    return n_fixed, light_weight


@inline
def _find_wide_gaps(values: Floats, count: int, most: int) -> float:
    """A width that no more than `most` gaps exceed."""
    wide = _WIDE_GAP * (values[count - 1 - count // 10] - values[count // 10])
    while True:
        n_gaps = 0
        for i in range(count - 1):
            n_gaps += values[i + 1] - values[i] > wide
        if n_gaps <= most:
            return wide
        wide = max(2 * wide, 5e-324)


@inline
def _find_heavy(weights: Floats, count: int, n_bins: int) -> float:
    """The weight from which a value fills a bin, once heavier ones have taken theirs."""
    heavy, n_known = math.inf, -1
    while True:
        n_heavy, light_weight = 0, 0.0
        for i in range(count):
            n_heavy += weights[i] >= heavy
            light_weight += 0.0 if weights[i] >= heavy else weights[i]
        if not n_known < n_heavy < n_bins:
            return max(heavy, _LEAST_WEIGHT)
        heavy, n_known = light_weight / (n_bins - n_heavy), n_heavy
