"""The kernel that grows histogram trees, for the leader of a team and for its helpers."""

import math

from sapwood._boosting.histogram.columns import choose_for_node, choose_for_tree
from sapwood._boosting.histogram.job import BY_GAIN, BY_LEVEL, Job, rows_of
from sapwood._boosting.histogram.phases import (
    ADD_TREE,
    SCORE,
    START,
    add_up,
    assist,
    pass_over,
    search,
)
from sapwood._boosting.histogram.shards import HESSIAN, LOSS, SIZE, scored_rows
from sapwood._boosting.histogram.splitting import choose_grid, measure_node, split
from sapwood._core.bits import float_bits
from sapwood._core.borrowing import borrow, is_raised
from sapwood._core.compile import inline, kernel, step
from sapwood._core.keys import derive
from sapwood._core.ordering import pop, push

# What `perform` can be asked, besides the duties `ADD_TREE`, `NORMALISE` and `SCORE`.
ASSIST, GROW, GROW_AND_ADD = -1, -2, -3


@kernel
def perform(job: Job, request: int, which: int, round_key: int) -> float:
    """One kernel serves every request, so that helpers can take part in all of them.

    `which` is the helper's seat, the tree's output, or 0 or 1 to score the training or validation
    rows. Growing returns the number of nodes, or NaN if the derivatives are not finite.
    """
    job, answer = borrow(job), 0.0
    if request == ASSIST:
        assist(job, which)
    elif request in (GROW, GROW_AND_ADD):
        answer = _grow(job, which, round_key)
    if request > 0 or (request == GROW_AND_ADD and answer > 0 and not is_raised(job.work.stop)):
        pass_over(job, request if request > 0 else ADD_TREE, which, job.work.n_rows)
    if request == SCORE:
        first, last = scored_rows(job)
        answer = add_up(job, LOSS, last - first)
    return answer


@step
def _grow(job: Job, output: int, round_key: int) -> float:
    rules, work, state = job.rules, job.work, job.work.state[0]
    if not _plant(job, output, round_key):
        return math.nan
    n_waiting = _examine(job, 0, -1, 0, 0)
    while n_waiting and state.n_nodes + 1 < 2 * rules.max_leaves and not is_raised(work.stop):
        pop(work.waiting, n_waiting)
        n_waiting, index = n_waiting - 1, work.waiting[0].node
        node, few = work.shoots[index], state.n_nodes
        if node.histogram < 0:  # it gave its histogram up for another node
            _take_histogram(job, index, n_waiting)
            choose_for_node(job, index, 0)
            search(job, index, -1, 0)
        on_grid, owed = split(job, index)
        few, many = (
            (few, few + 1)
            if work.shoots[few].count <= work.shoots[few + 1].count
            else (few + 1, few)
        )
        work.shoots[many].histogram = node.histogram
        if on_grid:
            n_waiting = _examine(job, few, many, owed, n_waiting)
        else:
            n_waiting = _examine(job, few, -1, 0, _examine(job, many, -1, owed, n_waiting))
    _describe(job)
    return state.n_nodes


@inline
def _plant(job: Job, output: int, round_key: int) -> bool:
    """Make the root. Returns whether its derivatives are finite."""
    work, state, root = job.work, job.work.state[0], job.work.shoots[0]
    state.output, state.key = output, derive(round_key, 0)  # a round's trees share their rows
    state.n_nodes, state.n_subsets, state.n_free = 1, 0, 0
    state.n_unused = len(work.free)
    pass_over(job, START, 0, work.n_rows)
    size = add_up(job, SIZE, work.n_train)
    hessian = add_up(job, HESSIAN, work.n_train)
    root.count = 0
    for shard in range(work.threads):
        root.count += rows_of(work, shard, 0).count
    root.parent, root.depth, root.histogram, root.key = -1, 0, -1, derive(round_key, 1 + output)
    root.lower, root.upper, root.weight, work.nodes[0].child = -math.inf, math.inf, root.count, -1
    if len(job.response.weights):
        size, _, hessian = measure_node(job, 0)
    root.total_hessian = hessian
    choose_grid(root, size, hessian)
    choose_for_tree(job, derive(root.key, -1))
    return size + hessian < math.inf


@step
def _examine(job: Job, built: int, derived: int, owed: int, n_waiting: int) -> int:
    """Search a node, and its sibling unless that is -1. Returns how many nodes then wait."""
    rules, work, state = job.rules, job.work, job.work.state[0]
    n_nodes, is_wanted = 1 if derived < 0 else 2, built == 0  # a root needs its sums
    for which in range(n_nodes):
        node = work.shoots[derived if which else built]
        node.is_wanted = (
            node.count >= 2 * rules.min_rows
            and node.total_hessian >= 2 * rules.min_hessian
            and node.depth < rules.max_depth
            and state.n_nodes + 1 < 2 * rules.max_leaves
        )
        node.gain, is_wanted = 0.0, is_wanted | node.is_wanted
        if node.is_wanted:
            choose_for_node(job, derived if which else built, which)
    if is_wanted:
        _take_histogram(job, built, n_waiting)
        search(job, built, derived, owed)
    elif owed:
        parent = work.shoots[built].parent
        pass_over(job, owed, parent, work.shoots[parent].count)
    for which in range(n_nodes):
        index = derived if which else built
        node, hand = work.shoots[index], work.waiting[0]
        if node.gain > rules.min_gain:
            hand.node, hand.priority, hand.key = index, node.gain, -index
            if rules.order != BY_GAIN:
                hand.priority = -node.depth if rules.order == BY_LEVEL else node.depth
                hand.key = float_bits(node.gain)
            push(work.waiting, n_waiting)
            n_waiting += 1
        elif node.histogram >= 0:
            work.free[state.n_free] = node.histogram
            state.n_free += 1
    return n_waiting


@step
def _take_histogram(job: Job, index: int, n_waiting: int) -> None:
    """Find memory for a node's histogram: what was freed last, else new, else a waiting node's."""
    work, state, node = job.work, job.work.state[0], job.work.shoots[index]
    if node.histogram >= 0:
        return
    if state.n_free:
        state.n_free -= 1
        node.histogram = work.free[state.n_free]
    elif state.n_unused:
        node.histogram = (work.threads + len(work.free) - state.n_unused) * 2 * job.bins.n_slots
        state.n_unused -= 1
    while node.histogram < 0:
        other = work.shoots[work.waiting[n_waiting].node]
        node.histogram, other.histogram, n_waiting = other.histogram, -1, n_waiting - 1


@inline
def _describe(job: Job) -> None:
    """Complete `work.nodes`. A node's impurity x weight is what the splits under it gain."""
    work = job.work
    for index in range(work.state[0].n_nodes - 1, -1, -1):
        node, kept = work.shoots[index], work.nodes[index]
        kept.count, kept.weight, kept.impurity = node.count, node.weight, 0.0
        work.values[index] = job.rules.rate * node.value
        if kept.child >= 0:
            left, right = work.nodes[kept.child], work.nodes[kept.child + 1]
            below = left.impurity * left.weight + right.impurity * right.weight
            kept.impurity = (kept.gain + below) / kept.weight
