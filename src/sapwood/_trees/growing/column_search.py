"""The search of one column, for any node, column and criterion.

The node's rows go into a histogram, whose bins are put in one or more *arrangements*: rising order,
missing values first, or a category's levels by their mean. A cut divides an arrangement in two.
"""

import math
from typing import Any

from sapwood._core.borrowing import tail
from sapwood._core.compile import inline, step
from sapwood._core.lanes import (
    LANES,
    lane_max,
    lane_min,
    lane_numbers,
    load,
    maximum,
    pick,
    running_sum,
    spread,
    store,
    where,
)
from sapwood._data.ranks import Ranks
from sapwood._trees.growing.binning import bin_at_random, bin_by_rank, threshold_after
from sapwood._trees.growing.categories import count_orders, order_levels, record_subset, reliability
from sapwood._trees.growing.entries import (
    gather_ranks,
    gather_rare,
    gather_values,
    is_mostly_common,
)
from sapwood._trees.growing.gains import (
    cut_fractions,
    note_constant,
    score_cuts,
    take_lead,
)
from sapwood._trees.growing.histograms import clear_histogram, tally_all, tally_rare
from sapwood._trees.growing.medians import measure_cuts, score_median_cuts
from sapwood._trees.growing.workspace import (
    NO_GAIN,
    UNDECIDED,
    WINDOW,
    Medians,
    Rules,
    Targets,
    Workspace,
)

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
) -> None:
    """Try the column `index`, and put a new best split in `node`."""
    here, column, guarded = work.state[0], ranks.columns[index], rules.crowded[index]
    rare_only = medians is None and not guarded and is_mostly_common(ranks, rules, here, column)
    found = gather_rare(ranks, work, here, column) if rare_only else here.count
    entries, threshold = min(found + 1, here.count), 0.0
    if not found:
        note_constant(work, here, index)
        return
    by_threshold = rules.random_cuts and not column.is_category
    if by_threshold:
        seen = tail(work.seen, here.in_use)
        if rare_only:
            for j in range(entries):
                seen[j] = ranks.values[column.first + work.keys[j]]
        else:
            gather_values(ranks, work, column, here.start, entries, seen)
        n_bins, has_missing, threshold = bin_at_random(
            work, seen, entries, cut_fractions(here, spread(index))
        )
    else:
        if not rare_only:
            gather_ranks(ranks, work, here, column)
        n_bins, has_missing = bin_by_rank(work, entries, column.missing, here.n_tallies)
    if not n_bins:
        note_constant(work, here, index)
        return
    stride, histogram = clear_histogram(work, here, n_bins), work.histogram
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
            drawn = int(pick(cut_fractions(here, spread(index)), 0) * (length - 1))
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
        if gain < 0 or not take_lead(here, gain, work.turns[index]):
            continue
        node.column = index
        if by_threshold and not rare_only and here.kept != index:
            here.kept, here.in_use = index, work.stride - here.in_use
        if column.is_category:
            record_subset(ranks, work, node, column, entries, n_bins, length, cut, has_missing)
        else:
            node.rule = 1 - attempt if has_missing else UNDECIDED
            if by_threshold:  # the other cut sets the missing values apart
                node.threshold = threshold if cut == attempt else math.inf
            else:
                node.threshold = threshold_after(ranks, work, column, entries, cut - attempt)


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
