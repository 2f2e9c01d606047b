"""From the bins of a column's entries to the node's tallies in each bin."""

from typing import Any

from sapwood._core.compile import inline, step
from sapwood._core.lanes import (
    LANES,
    lane_numbers,
    lane_sum,
    load,
    spread,
    store,
    where,
)
from sapwood._trees.growing.workspace import Targets, Workspace

# With so few bins, a vector pass for each beats one pass that scatters.
_FEW_BINS = 4


@inline
def clear_histogram(work: Workspace, here: Any, n_bins: int) -> int:
    """Returns the stride: `work.histogram` has a stretch of that length for each tally."""
    stride, histogram = (n_bins + LANES - 1) & -LANES, work.histogram
    for cell in range(0, here.n_tallies * stride, LANES):
        store(histogram, cell, 0.0)
    return stride


@step
def tally_all(work: Workspace, here: Any, n_bins: int, stride: int) -> None:
    """Fill the histogram, when the entries are the node's rows in their order."""
    histogram, amounts, bins = work.histogram, work.amounts, work.bins
    for index in range(here.n_tallies):
        tally, own = work.tallies[index], index * stride
        begin, end, at = tally.begin, tally.end, tally.amounts
        if n_bins > _FEW_BINS or end - begin < n_bins * LANES:
            for i in range(begin, end):
                histogram[own + bins[i]] += amounts[at + i]
            continue
        rest = tally.total
        for wanted in range(n_bins - 1):
            sums = spread(0.0)
            for i in range(begin, end, LANES):
                inside = (load(bins, i) == wanted) & (lane_numbers() < end - i)
                sums += where(inside, load(amounts, at + i), 0.0)
            histogram[own + wanted] = total = lane_sum(sums)
            rest -= total
        histogram[own + n_bins - 1] = rest


@step
def tally_rare(targets: Targets, work: Workspace, here: Any, found: int, stride: int) -> None:
    """As `tally_all`, from the `found` rows of `gather_rare`."""
    histogram, amounts, bins, picked = work.histogram, work.amounts, work.bins, work.picked
    classes = here.n_scored if len(targets.labels) else 0
    if classes:
        tally_of, at = work.tally_of, here.weights
        for j in range(found):
            histogram[tally_of[picked[j]] * stride + bins[j]] += amounts[at + picked[j]]
    for index in range(here.n_tallies):
        tally, own, sums = work.tallies[index], index * stride, spread(0.0)
        at = tally.amounts
        for j in range(found if index >= classes else 0):
            histogram[own + bins[j]] += amounts[at + picked[j]]
        for cell in range(own, own + stride, LANES):
            sums += load(histogram, cell)
        histogram[own + bins[min(found, here.count - 1)]] += tally.total - lane_sum(sums)
