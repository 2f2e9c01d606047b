"""Opening a node: its tallies, weight, value and impurity."""

import math
from typing import Any

from sapwood._core.bits import only_if, power_of_two
from sapwood._core.compile import inline, step
from sapwood._core.lane_math import log
from sapwood._core.lanes import (
    LANES,
    Lanes,
    lane_numbers,
    lane_sum,
    load,
    maximum,
    spread,
    store,
    where,
)
from sapwood._trees.growing.workspace import LOGS, SQUARES, Rules, Targets, Workspace

# Up to this total weight, k copies of a row add up to exactly what a weight of k gives.
_COPIES_AGREE = 2.0**20


@step
def open_node(targets: Targets, rules: Rules, work: Workspace, index: int, start: int) -> bool:
    """Describe a node whose `count` is set. Returns whether its targets differ."""
    here, node = work.state[0], work.nodes[index]
    count = node.count
    if count == 1:  # half of a full tree's nodes
        _copy_row(targets, work, index, work.rows[start])
        return False
    here.start, here.count = start, count
    _gather_weights(work, here)
    node.weight = here.weight
    at = index * targets.width
    if len(targets.labels):
        mixed, impurity = _tally_classes(targets, rules, work, here, at)
        here.n_tallies = here.n_scored
    else:
        mixed, impurity = _tally_outputs(targets, rules, work, here, at)
        here.n_tallies = here.n_scored
        _add_tally(work, here, here.weights, here.weight)
    if rules.min_rows_leaf > 1:
        _add_tally(work, here, 0, count)
    node.impurity = impurity * rules.impurity_unit
    return mixed


@inline
def _copy_row(targets: Targets, work: Workspace, index: int, row: int) -> None:
    node, width = work.nodes[index], targets.width
    node.weight, node.impurity = work.row_weights[row], 0.0
    for column in range(width):
        work.node_values[index * width + column] = (
            targets.labels[row] == column
            if len(targets.labels)
            else targets.values[row * width + column]
        )


@inline
def _add_tally(work: Workspace, here: Any, amounts: int, total: float) -> None:
    tally = work.tallies[here.n_tallies]
    tally.begin, tally.end, tally.amounts, tally.total = 0, here.count, amounts, total
    here.n_tallies += 1


@inline
def _snap(amounts: Lanes, anchor: float) -> Lanes:
    """Round amounts of at least zero to the precision of `anchor`, a greater power of two."""
    return (amounts + anchor) - anchor


@inline
def _gather_weights(work: Workspace, here: Any) -> None:
    count, amounts, at = here.count, work.amounts, work.stride
    if here.unit_weights:
        here.weights, here.weight = 0, count
        return
    rows, start, row_weights, total = work.rows, here.start, work.row_weights, 0.0
    for i in range(count):
        amounts[at + i] = weight = row_weights[rows[start + i]]
        total += weight
    if not here.whole_weights:
        anchor, sums = 2 * power_of_two(total), spread(0.0)
        for i in range(0, count, LANES):
            # However light a row is, it must show in a histogram.
            weights = maximum(_snap(load(amounts, at + i), anchor), anchor * 2.0**-52)
            store(amounts, at + i, weights)
            sums += where(lane_numbers() < count - i, weights, 0.0)
        total = lane_sum(sums)
    here.weights, here.weight = at, total


@inline
def _tally_classes(
    targets: Targets, rules: Rules, work: Workspace, here: Any, at: int
) -> tuple[bool, float]:
    """One tally for each class that is present, so that deep nodes pay only for those."""
    rows, labels, tallies, amounts = work.rows, targets.labels, work.tallies, work.amounts
    start, count, weights, shares = here.start, here.count, here.weights, work.node_values
    for label in range(targets.width):
        shares[at + label] = 0.0
    last_label = labels[rows[start + count - 1]]
    n_classes, begin, impurity = 0, 0, 0.0
    while begin < count:
        label, end = labels[rows[start + begin]], count
        if label != last_label:
            end, length = begin + 1, count - 1 - begin
            while length > 1:
                half = length >> 1
                end += only_if(labels[rows[start + end + half - 1]] == label, half)
                length -= half
        total = here.weight if end - begin == count else float(end - begin)
        if end - begin < count and not here.unit_weights:
            sums = spread(0.0)
            for i in range(begin, end, LANES):
                sums += where(lane_numbers() < end - i, load(amounts, weights + i), 0.0)
            total = lane_sum(sums)
        tally = tallies[n_classes]
        tally.begin, tally.end, tally.amounts, tally.total = begin, end, weights, total
        shares[at + label] = share = total / here.weight
        impurity += share * (1 - share if rules.criterion == SQUARES else -math.log(share))
        n_classes, begin = n_classes + 1, end
    here.n_scored, here.origin, here.scale = n_classes, 0.0, 1.0
    return n_classes > 1, impurity


@inline
def _tally_outputs(
    targets: Targets, rules: Rules, work: Workspace, here: Any, at: int
) -> tuple[bool, float]:
    """One tally for each output, shifted and scaled to [0, 2) within this node."""
    rows, values, amounts, width = work.rows, targets.values, work.amounts, targets.width
    start, count, weights, weight = here.start, here.count, here.weights, here.weight
    mixed, extent = False, 0.0
    for output in range(width):
        own = (2 + output) * work.stride
        low = high = first = values[rows[start] * width + output]
        excess = 0.0
        for i in range(count):
            amounts[own + i] = y = values[rows[start + i] * width + output]
            low, high = (y if y < low else low), (y if y > high else high)
            excess += amounts[weights + i] * (y - first)
        work.node_values[at + output] = first + excess / weight
        work.origins[output] = origin = 0.0 if rules.criterion == LOGS else low
        mixed, extent = mixed | (low < high), max(extent, high - origin)
    here.n_scored = 0
    if not mixed:
        return False, 0.0

    here.origin, here.scale, here.n_tallies = work.origins[0], power_of_two(extent), 0
    shrink, anchor = 1 / here.scale, 4 * power_of_two(weight)
    target_anchor = 4 * power_of_two(min(max(weight, 1.0), _COPIES_AGREE))
    losses = spread(0.0)
    for output in range(width):
        own, origin = (2 + output) * work.stride, work.origins[output]
        mean, sums = work.node_values[at + output], spread(0.0)
        for i in range(0, count, LANES):
            live = lane_numbers() < count - i
            y = where(live, load(amounts, own + i), mean)
            w = where(live, load(amounts, weights + i), 0.0)
            if rules.criterion == SQUARES:
                losses += w * ((y - mean) * shrink) * ((y - mean) * shrink)
            elif rules.criterion == LOGS and mean > 0:
                losses += w * (y * shrink) * log(y / mean)
            amount = _snap(w * _snap((y - origin) * shrink, target_anchor), anchor)
            store(amounts, own + i, amount)
            sums += amount
        _add_tally(work, here, own, lane_sum(sums))
    here.n_scored = width
    unit = here.scale * here.scale if rules.criterion == SQUARES else here.scale
    return True, max(lane_sum(losses), 0.0) / weight * unit
