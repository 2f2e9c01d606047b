"""The kernel that grows one tree."""

import math
from typing import Any

import numpy as np

from sapwood._core.borrowing import borrow, is_raised
from sapwood._core.compile import inline, kernel, step
from sapwood._core.keys import derive
from sapwood._core.ordering import pop, push
from sapwood._data.ranks import Ranks
from sapwood._trees.gains import gain_unit
from sapwood._trees.medians import open_medians
from sapwood._trees.node_search import search_node
from sapwood._trees.partition import partition
from sapwood._trees.tallies import open_node
from sapwood._trees.workspace import (
    UNDECIDED,
    Medians,
    Rules,
    Sample,
    Targets,
    Workspace,
)

OUT_OF_ROOM = -1

# Limits that are met exactly must not fail by rounding.
_NEARLY = 1 - 1e-12
_MOST_WHOLE_WEIGHT = 2.0**52


@kernel
def grow(
    ranks: Ranks,
    targets: Targets,
    rules: Rules,
    work: Workspace,
    medians: Medians | None,
    sample: Sample,
    seed: int,
) -> int:
    """Grow `work.nodes` on a sample.

    Returns the number of nodes, or `OUT_OF_ROOM` if `work.subsets` is too short.
    """
    return _grow(
        borrow(ranks),
        borrow(targets),
        borrow(rules),
        borrow(work),
        borrow(medians),
        borrow(sample),
        seed,
    )


@inline
def _grow(
    ranks: Ranks,
    targets: Targets,
    rules: Rules,
    work: Workspace,
    medians: Medians | None,
    sample: Sample,
    seed: int,
) -> int:
    here, nodes, frontier = work.state[0], work.nodes, work.frontier
    count, weight = _begin(rules, work, sample)
    min_gain = _NEARLY * rules.min_decrease * weight
    best_first = rules.max_leaves < count
    # Nodes wait in `frontier` with their split already found: as a heap, or else as a stack.
    hand, waiting, n_nodes = frontier[0], 0, 1
    nodes[0].count = count
    parent, parent_key, start, depth = -1, seed, 0, 0
    lower, upper, middle, direction = -math.inf, math.inf, 0.0, 0
    while True:
        for side in range(int(parent >= 0), -1, -1):
            index = nodes[parent].child + side if parent >= 0 else 0
            hand.node, hand.key, hand.depth = index, derive(parent_key, side), depth
            hand.start = start + nodes[index - 1].count if side else start
            hand.lower = middle if direction * (2 * side - 1) > 0 else lower
            hand.upper = middle if direction * (2 * side - 1) < 0 else upper
            if len(work.subsets) < here.n_subsets + nodes[index].count:
                return OUT_OF_ROOM
            if (
                _examine(ranks, targets, rules, work, medians, hand)
                and nodes[index].gain >= min_gain
            ):
                here.n_subsets += max((nodes[index].rule >> 1) - 1, 0)
                hand.priority = nodes[index].gain
                if best_first:
                    push(frontier, waiting)
                else:
                    frontier[waiting + 1] = hand
                waiting += 1
        if parent >= 0 and nodes[parent].rule == UNDECIDED:
            nodes[parent].rule = nodes[n_nodes - 1].weight > nodes[n_nodes - 2].weight
        if not waiting or n_nodes + 1 >= 2 * rules.max_leaves or is_raised(work.stop):
            return n_nodes

        if best_first:
            pop(frontier, waiting)
        else:
            frontier[0] = frontier[waiting]
        waiting -= 1
        parent, parent_key, start, depth = hand.node, hand.key, hand.start, hand.depth + 1
        node, lower, upper = nodes[parent], hand.lower, hand.upper
        n_left = partition(ranks, work, node, start)
        node.child, nodes[n_nodes].count, nodes[n_nodes + 1].count = (
            n_nodes,
            n_left,
            node.count - n_left,
        )
        direction = rules.directions[node.column]
        if direction:
            middle = _value(targets, rules, work, medians, n_nodes, start) / 2
            middle += _value(targets, rules, work, medians, n_nodes + 1, start + n_left) / 2
        n_nodes += 2


@step
def _begin(rules: Rules, work: Workspace, sample: Sample) -> tuple[int, float]:
    """Reset the workspace for a new sample. Returns its row count and weight."""
    here, count, total, whole = work.state[0], 0, 0.0, True
    for i in range(len(sample.rows)):
        work.rows[count] = row = sample.rows[i]
        work.row_weights[row] = weight = sample.weights[row]
        count, total, whole = (
            count + (weight > 0),
            total + weight,
            whole & (weight == np.floor(weight)),
        )
    unit = whole and total == count
    for i in range(count if unit or rules.min_rows_leaf > 1 else 0):
        work.amounts[i] = 1.0
    for i in range(len(work.constant_in)):
        work.constant_in[i] = 0
    here.unit_weights, here.whole_weights = unit, whole and total < _MOST_WHOLE_WEIGHT
    here.min_weight, here.n_subsets = _NEARLY * rules.min_weight_share * total, 0
    return count, total


@inline
def _open(
    targets: Targets, rules: Rules, work: Workspace, medians: Medians | None, index: int, start: int
) -> bool:
    mixed = open_node(targets, rules, work, index, start)
    if medians is not None:  # noqa: SIM102 - Numba leaves out the branch only in this form
        if mixed:
            open_medians(targets, rules, work, medians, index)
    return mixed


@inline
def _value(
    targets: Targets, rules: Rules, work: Workspace, medians: Medians | None, index: int, start: int
) -> float:
    """What a monotonic constraint applies to: the prediction, or the second class's share."""
    _open(targets, rules, work, medians, index, start)
    return work.node_values[(index + 1) * targets.width - 1]


@inline
def _examine(
    ranks: Ranks,
    targets: Targets,
    rules: Rules,
    work: Workspace,
    medians: Medians | None,
    place: Any,
) -> bool:
    """Describe a new node and look for its split. Returns whether there is one."""
    here, node = work.state[0], work.nodes[place.node]
    mixed = _open(targets, rules, work, medians, place.node, place.start)
    node.child, node.gain = -1, 0.0
    if rules.constrained:
        values, last = work.node_values, (place.node + 1) * targets.width - 1
        if not place.lower <= values[last] <= place.upper:
            values[last] = min(max(values[last], place.lower), place.upper)
            if targets.width == 2:
                values[last - 1] = 1 - values[last]
    if not mixed or node.count < rules.min_rows_split or place.depth >= rules.max_depth:
        return False
    here.key, here.lower, here.upper = place.key, place.lower, place.upper
    search_node(ranks, targets, rules, work, medians, node)
    node.gain = here.gain * gain_unit(rules, here)
    return here.gain >= 0
