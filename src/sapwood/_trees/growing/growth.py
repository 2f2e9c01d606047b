"""The kernel that grows one tree."""

import math
from typing import Any

import numpy as np

from sapwood._core.borrowing import borrow, is_raised
from sapwood._core.compile import inline, kernel, step
from sapwood._core.keys import derive
from sapwood._core.ordering import pop, push
from sapwood._data.ranks import Ranks
from sapwood._trees.growing.gains import gain_unit
from sapwood._trees.growing.medians import open_medians
from sapwood._trees.growing.node_search import search_node
from sapwood._trees.growing.partition import partition
from sapwood._trees.growing.tallies import open_node
from sapwood._trees.growing.workspace import (
    NO_GAIN,
    UNDECIDED,
    Medians,
    Rules,
    Sample,
    Targets,
    Workspace,
)

OUT_OF_ROOM = -1

# Limits that are met exactly must not fail by rounding.
NEARLY = 1 - 1e-12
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
    here, nodes = work.state[0], work.nodes
    count, weight = _begin(rules, work, sample)
    here.total_weight = weight
    here.best_first, here.min_gain = rules.max_leaves < count, NEARLY * rules.min_decrease * weight
    # New nodes wait on a stack. Best-first, those with a split then wait again in a heap.
    stack, heap, n_new, n_ranked, n_nodes = work.stack, work.heap, 1, 0, 1
    root, nodes[0].count = stack[0], count
    root.node, root.key, root.start, root.depth = 0, derive(seed, 0), 0, 0
    root.lower, root.upper = -math.inf, math.inf
    while not is_raised(work.stop):
        if n_new:
            n_new -= 1
            place = stack[n_new]
            if len(work.subsets) < here.n_subsets + nodes[place.node].count:
                return OUT_OF_ROOM
            if not _examine(ranks, targets, rules, work, medians, place):
                continue
            if here.best_first:
                place.priority = nodes[place.node].gain
                heap[0] = place
                push(heap, n_ranked)
                n_ranked += 1
                continue
        elif n_ranked and n_nodes + 1 < 2 * rules.max_leaves:
            pop(heap, n_ranked)
            stack[0], n_ranked = heap[0], n_ranked - 1
        else:
            break
        _split(ranks, targets, rules, work, medians, n_new, n_nodes)
        n_new, n_nodes = n_new + 2, n_nodes + 2
    for index in range(0 if n_new else n_nodes):
        node = nodes[index]
        if (node.child >= 0) & (node.rule == UNDECIDED):
            node.rule = nodes[node.child + 1].weight >= nodes[node.child].weight
    return n_nodes


@inline
def _split(
    ranks: Ranks,
    targets: Targets,
    rules: Rules,
    work: Workspace,
    medians: Medians | None,
    top: int,
    child: int,
) -> None:
    """Replace the top of the stack by its children, the nodes from `child` on, left uppermost."""
    right, left, nodes = work.stack[top], work.stack[top + 1], work.nodes
    node, key, start = nodes[right.node], right.key, right.start
    n_left = partition(ranks, work, node, start)
    node.child, nodes[child].count, nodes[child + 1].count = child, n_left, node.count - n_left
    left.node, left.key, left.start = child, derive(key, 0), start
    right.node, right.key, right.start = child + 1, derive(key, 1), start + n_left
    left.depth = right.depth = right.depth + 1
    left.lower, left.upper, direction = right.lower, right.upper, rules.directions[node.column]
    if direction:
        middle = _value(targets, rules, work, medians, child, start) / 2
        middle += _value(targets, rules, work, medians, child + 1, start + n_left) / 2
        if direction > 0:
            left.upper = right.lower = middle
        else:
            left.lower = right.upper = middle


@step
def _begin(rules: Rules, work: Workspace, sample: Sample) -> tuple[int, float]:
    """Reset the workspace for a new sample. Returns its row count and weight."""
    here, count, total, whole = work.state[0], 0, 0.0, True
    for i in range(len(sample.rows)):
        work.rows[count] = row = sample.rows[i]
        work.row_weights[row] = weight = sample.weights[row]
        count = count + (weight > 0)
        total = total + weight
        whole = whole & (weight == np.floor(weight))
    unit = whole and total == count
    for i in range(count if unit or rules.min_rows_leaf > 1 else 0):
        work.amounts[i] = 1.0
    for i in range(len(work.constant_until)):
        work.constant_until[i] = 0
    here.unit_weights, here.whole_weights = unit, whole and total < _MOST_WHOLE_WEIGHT
    here.min_weight, here.n_subsets = NEARLY * rules.min_weight_share * total, 0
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
    node.child, node.gain = -1, NO_GAIN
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
    node.gain = NO_GAIN if here.gain < 0 else here.gain * gain_unit(rules, here)
    if node.gain < here.min_gain:
        return False
    here.n_subsets += subset_words(node)
    return True


@inline
def subset_words(node: Any) -> int:
    """How many words of `subsets` a node's split takes."""
    return max((node.rule >> 1) - 1, 0)
