"""The search of one column, for any node, column and criterion.

The node's rows go into a histogram, whose bins are put in one or more *arrangements*: rising order,
missing values first, or a category's levels by their mean. A cut divides an arrangement in two.
"""

from typing import Any

from sapwood._core.compile import inline, step
from sapwood._core.keys import below, fraction
from sapwood._core.lanes import (
    LANES,
    lane_max,
    lane_min,
    lane_numbers,
    load,
    maximum,
    minimum,
    pick,
    running_sum,
    spread,
    store,
    where,
)
from sapwood._data.ranks import Ranks
from sapwood._trees.categories import count_orders, order_levels, record_subset, reliability
from sapwood._trees.gains import (
    cut_key,
    midpoint,
    note_constant,
    random_threshold,
    score_cuts,
    take_lead,
)
from sapwood._trees.histograms import (
    bin_by_rank,
    bin_by_side,
    gather_all,
    gather_rare,
    is_worth_listing,
    rank_range,
    tally_all,
    tally_rare,
)
from sapwood._trees.medians import measure_cuts, score_median_cuts
from sapwood._trees.workspace import NO_GAIN, UNDECIDED, WINDOW, Medians, Rules, Targets, Workspace

# A gain times its reliability squared is what holds on new rows. Splitting a useful category early
# also serves the nodes below, and this lower power scored better.
_TRUST_POWER = 1.5


@step
def search_column(
    ranks: Ranks,
    targets: Targets,
    rules: Rules,
    work: Workspace,
    medians: Medians | None,
    node: Any,
    index: int,
    turn: int,
) -> None:
    """Try the column `index`, and put a new best split in `node`."""
    here, column, guarded = work.state[0], ranks.columns[index], rules.crowded[index]
    found, rare_only = (
        here.count,
        medians is None and not guarded and _is_mostly_common(ranks, rules, here, column),
    )
    if rare_only:
        found = gather_rare(ranks, work, here, column)
    else:
        gather_all(ranks, work, here, column)
    entries = min(found + 1, here.count)
    low, high, has_missing = rank_range(work, entries, column.missing)
    if low >= high + has_missing:
        note_constant(work, here, index)
        return

    threshold, key = 0.0, cut_key(here, turn)
    drawn_threshold = rules.random_cuts and not column.is_category and low < high
    if drawn_threshold:
        threshold, last_left = _draw_threshold(ranks, column, low, high, key)
        bin_by_side(work, entries, last_left, high)
        n_bins = 2 + has_missing
    else:
        n_bins = bin_by_rank(work, entries, low, high - low + has_missing, here.n_tallies)
    stride, histogram = (n_bins + LANES - 1) & -LANES, work.histogram
    for cell in range(0, here.n_tallies * stride, LANES):
        store(histogram, cell, 0.0)
    if rare_only:
        tally_rare(targets, work, here, found, stride)
    else:
        tally_all(work, here, n_bins, stride)

    trust = 1.0
    for attempt in range(
        count_orders(targets, rules, here) if column.is_category else 1 + has_missing
    ):
        # Missing values alone on the left is a cut that the first arrangement had already.
        length, cuts = n_bins, (attempt, n_bins)
        if column.is_category:
            length = order_levels(targets, work, here, n_bins, stride, attempt)
            drawn = below(key, length - 1)
            cuts = (drawn, drawn) if rules.random_cuts else (0, length)
            if guarded and not attempt:
                trust = reliability(work, here, stride) ** _TRUST_POWER
                if not trust:
                    return
        else:
            for place in range(n_bins if attempt or medians is not None else 0):
                work.order[place] = place - attempt if place >= attempt else n_bins - 1
        if column.is_category or attempt:
            histogram = _arrange(work, here, length, stride)
        if medians is not None:
            measure_cuts(rules, work, medians, here, n_bins, length)
        gain, cut = _best_cut(targets, rules, work, medians, histogram, length, stride, cuts, index)
        gain *= trust
        here.varied = True
        if gain < 0 or not take_lead(here, gain, turn):
            continue
        node.column = index
        if column.is_category:
            record_subset(ranks, work, node, column, entries, n_bins, length, cut, has_missing)
        else:
            node.rule = 1 - attempt if has_missing else UNDECIDED
            node.threshold = threshold
            if not drawn_threshold or cut != attempt:
                node.threshold = _threshold_after(ranks, work, column, entries, cut - attempt)


@inline
def _is_mostly_common(ranks: Ranks, rules: Rules, here: Any, column: Any) -> bool:
    """Whether leaving out the commonest level saves time."""
    if is_worth_listing(column, here.count):
        return True
    return not rules.random_cuts and column.levels > 4 and 2 * column.rare < ranks.n_rows


@inline
def _draw_threshold(ranks: Ranks, column: Any, low: int, high: int, key: int) -> tuple[float, int]:
    """A random threshold, and the last rank that it sends left."""
    values, first = ranks.values, column.first
    ends = spread(values[first + low]), spread(values[first + high])
    threshold = pick(random_threshold(ends[0], ends[1], spread(fraction(key))), 0)
    length = high - low
    while length > 1:
        half = length >> 1
        low += half * (values[first + low + half] <= threshold)
        length -= half
    return threshold, low


@inline
def _arrange(work: Workspace, here: Any, length: int, stride: int) -> Any:
    """The histogram with its bins in `work.order`."""
    arranged, histogram, order = work.arranged, work.histogram, work.order
    for own in range(0, here.n_tallies * stride, stride):
        store(arranged, own + ((length - 1) & -LANES), 0.0)
        for place in range(length):
            arranged[own + place] = histogram[own + order[place]]
    return arranged


@inline
def _best_cut(
    targets: Targets,
    rules: Rules,
    work: Workspace,
    medians: Medians | None,
    histogram: Any,
    length: int,
    stride: int,
    cuts: tuple[int, int],
    index: int,
) -> tuple[float, int]:
    """The greatest gain in the range `cuts`, and the first cut with it: its last left bin."""
    here, left = work.state[0], work.left
    direction = spread(float(rules.directions[index]))
    best, best_cut = spread(NO_GAIN), lane_numbers()
    for start in range(0, length - 1, WINDOW):
        size = min(WINDOW, length - 1 - start)
        for tally in range(here.n_tallies):
            own, source = tally * WINDOW, tally * stride + start
            before = left[own + WINDOW - 1] if start else 0.0
            for at in range(0, size, LANES):
                sums = running_sum(load(histogram, source + at))
                store(left, own + at, sums + before)
                before += pick(sums, LANES - 1)
        for at in range(0, size, LANES):
            if medians is None:
                gain = score_cuts(targets, rules, work, here, at, direction)
            else:
                gain = score_median_cuts(rules, work, medians, here, at, start + at, direction)
            cut = lane_numbers() + (start + at)
            gain = where((cut >= cuts[0]) & (cut <= cuts[1]), gain, NO_GAIN)
            best, best_cut = maximum(gain, best), where(gain > best, cut, best_cut)
    top = lane_max(best)
    return top, lane_min(where(best == top, best_cut, length))


@inline
def _threshold_after(ranks: Ranks, work: Workspace, column: Any, entries: int, cut: int) -> float:
    """Halfway between the node's values on either side of a cut."""
    keys, bins, top = work.keys, work.bins, column.levels - 1
    last_left = lane_numbers() * 0
    first_right = last_left + top
    for i in range(0, entries, LANES):
        live, levels, places = lane_numbers() < entries - i, load(keys, i), load(bins, i)
        last_left = maximum(where(live & (places <= cut), levels, 0), last_left)
        first_right = minimum(where(live & (places > cut), levels, top), first_right)
    values, first = ranks.values, column.first
    return midpoint(values[first + lane_max(last_left)], values[first + lane_min(first_right)])
