"""Absolute error, whose loss is no function of a few sums.

The node's rows are sorted by target once. For each column they then enter a Fenwick tree bin by
bin, and after each bin the tree gives the weighted median so far and the deviation from it.
"""

from typing import Any

from sapwood._core.bits import power_of_two
from sapwood._core.compile import inline, step
from sapwood._core.lanes import Lanes, load, maximum, where
from sapwood._core.ordering import sort_pairs
from sapwood._trees.growing.gains import allowed, in_order
from sapwood._trees.growing.workspace import NO_GAIN, WINDOW, Medians, Rules, Targets, Workspace


@step
def open_medians(
    targets: Targets, rules: Rules, work: Workspace, medians: Medians, index: int
) -> None:
    """Give a node that `open_node` found to be mixed its medians and its mean absolute error."""
    here, width, amounts = work.state[0], targets.width, work.amounts
    count, values, by_target, loss = here.count, medians.loss, medians.by_target, 0.0
    for output in range(width):
        own = output * work.stride
        for i in range(count):
            values[i], by_target[i] = targets.values[work.rows[here.start + i] * width + output], i
        sort_pairs(values, by_target, count)
        middle, below = -1, 0.0
        while 2 * below < here.weight:
            middle += 1
            below += amounts[here.weights + by_target[middle]]
        median = values[middle] / 2 + values[middle + (2 * below == here.weight)] / 2
        work.node_values[index * width + output] = median
        for place in range(count):
            i = by_target[place]
            weight = amounts[here.weights + i]
            loss += weight * abs(values[place] - median)
            medians.place[own + i] = place
            medians.ordered[own + place] = amounts[work.tallies[output].amounts + i] / weight
    work.nodes[index].impurity = loss / here.weight * rules.impurity_unit
    here.loss = loss / here.scale


@step
def measure_cuts(
    rules: Rules, work: Workspace, medians: Medians, here: Any, n_bins: int, length: int
) -> None:
    """For the cut after each bin of `work.order`: the loss, and the median of each side."""
    head = medians.head
    link = medians.link
    sums = medians.sums
    amounts = work.amounts
    count = here.count
    for at in range(n_bins):
        head[at], medians.loss[at] = -1, 0.0
    for i in range(count):
        link[i], head[work.bins[i]] = head[work.bins[i]], i
    for sweep in range(2 * here.n_scored):
        output, backward = sweep >> 1, sweep & 1
        own, at = output * work.stride, work.tallies[output].amounts
        for cell in range(2 * count + 2):
            sums[cell] = 0.0
        weight = total = loss = median = 0.0
        for turn in range(length - 1):
            place = length - 1 - turn if backward else turn
            i = head[work.order[place]]
            occupied = i >= 0
            while i >= 0:
                row_weight, amount = amounts[here.weights + i], amounts[at + i]
                weight = weight + row_weight
                total = total + amount
                cell = medians.place[own + i] + 1
                while cell <= count:
                    sums[2 * cell] += row_weight
                    sums[2 * cell + 1] += amount
                    cell += cell & -cell
                i = link[i]
            if occupied:
                middle, weight_below, total_below = _descend(sums, count, weight / 2, False)
                median = medians.ordered[own + middle]
                loss = (total - 2 * total_below) - median * (weight - 2 * weight_below)
                if rules.constrained:
                    upper = _descend(sums, count, weight / 2, True)[0]
                    median = (median + medians.ordered[own + upper]) / 2
            medians.loss[place - backward] += loss
            (medians.right if backward else medians.left)[place - backward] = median


@inline
def _descend(sums: Any, count: int, half: float, inclusive: bool) -> tuple[int, float, float]:
    """The most places whose weight stays under (or at) `half`, with their weight and amount."""
    at, weight, total, stride = 0, 0.0, 0.0, int(power_of_two(count))
    while stride:
        cell = min(at + stride, count)
        more = weight + sums[2 * cell]
        fits = (at + stride <= count) & ((more < half) | (inclusive & (more == half)))
        at, weight = at + stride * fits, weight + sums[2 * cell] * fits
        total += sums[2 * cell + 1] * fits
        stride >>= 1
    return at, weight, total


@inline
def score_median_cuts(
    rules: Rules,
    work: Workspace,
    medians: Medians,
    here: Any,
    at: int,
    first: int,
    direction: Lanes,
) -> Lanes:
    """As `score_cuts`, where the cut at `at` of the window is cut `first` of the column."""
    valid = allowed(rules, work, here, at, load(work.left, at + here.n_scored * WINDOW))
    if rules.constrained:
        left = here.origin + here.scale * load(medians.left, first)
        right = here.origin + here.scale * load(medians.right, first)
        valid &= in_order(here, left, right, direction)
    return where(valid, maximum(here.loss - load(medians.loss, first), 0.0), NO_GAIN)
