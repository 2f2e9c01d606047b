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
    heavy, light_weight, light_bins, wide = 0.0, 0.0, 0, math.inf
    if count > most_bins:
        wide, n_gaps = _find_wide_gaps(values, count, most_bins // _BINS_FOR_A_GAP)
        heavy, light_weight, light_bins = _find_heavy(weights, count, most_bins - n_gaps)
        reserved = most_bins - light_bins
    else:
        reserved = count
    n_edges, held = 0, 0.0
    target = light_weight / max(light_bins, 1)
    for i in range(count - 1):
        is_heavy, is_gap = weights[i] >= heavy, values[i + 1] - values[i] > wide
        held += 0.0 if is_heavy else weights[i]
        # Close the bin where the next value would take it further from its share than it is now.
        is_full = held + min(weights[i + 1], target) / 2 >= target
        if is_heavy | is_gap | is_full:
            reserved -= is_heavy + is_gap
            if is_heavy or is_gap or n_edges + reserved < most_bins - 1:
                edges[n_edges] = midpoint(values[i], values[i + 1])
                n_edges, light_weight, held = n_edges + 1, light_weight - held, 0.0
                target = light_weight / max(most_bins - n_edges - reserved, 1)
    edges[n_edges] = math.inf
    return n_edges + 1


@inline
def _find_wide_gaps(values: Floats, count: int, most: int) -> tuple[float, int]:
    """A width that no more than `most` gaps exceed, and how many do."""
    wide = _WIDE_GAP * (values[count - 1 - count // 10] - values[count // 10])
    while True:
        n_gaps = 0
        for i in range(count - 1):
            n_gaps += values[i + 1] - values[i] > wide
        if n_gaps <= most:
            return wide, n_gaps
        wide = max(2 * wide, 5e-324)


@inline
def _find_heavy(weights: Floats, count: int, n_bins: int) -> tuple[float, float, int]:
    """The weight from which a value fills a bin, and the weight and bins left to the others."""
    heavy, n_known = math.inf, -1
    while True:
        n_heavy, light_weight = 0, 0.0
        for i in range(count):
            n_heavy += weights[i] >= heavy
            light_weight += 0.0 if weights[i] >= heavy else weights[i]
        if n_heavy >= n_bins:  # by rounding alone: there are more values than bins
            heavy *= 1.001
            n_known = n_bins
        elif n_heavy <= n_known:
            return heavy, light_weight, n_bins - n_heavy
        else:
            heavy, n_known = light_weight / (n_bins - n_heavy), n_heavy
