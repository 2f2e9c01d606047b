"""Carrying out a node's split: its rows, its children's sums, and the rule that a model keeps."""

from typing import Any

from sapwood._boosting.histogram.cuts import count_of, order_levels, set_totals, set_value
from sapwood._boosting.histogram.job import Job
from sapwood._boosting.histogram.phases import DIVIDE, DIVIDE_IDLE, MEASURE, add_up, pass_over
from sapwood._boosting.histogram.shards import GRADIENT, HESSIAN, SIZE, WEIGHT
from sapwood._core.bits import power_of_two
from sapwood._core.compile import inline, step
from sapwood._core.keys import derive
from sapwood._trees.fitted.packed import encode_subset

# A node is measured again if its rows average under 2^16 units, or at very many rows under 2^-8 of
# what its grid began with. It gets a new grid if that is this much finer.
_LEAST_BITS, _SPARE_BITS, _WORTH_REFINING = 16, 8, 64.0
# A weight found by subtraction is trusted down to this share of what it was subtracted from.
_LEAST_REST = 1e-6
_LEAST_UNIT = 1e-300


@step
def choose_grid(node: Any, gradient_size: float, hessian: float) -> None:
    """Units in which the sums, with one for each row's rounding, fit a word and 51 bits."""
    node.shift = 1
    while node.count >> node.shift:
        node.shift += 1
    node.gradient_unit = max(power_of_two(gradient_size) * 2.0**-49, _LEAST_UNIT)
    node.hessian_unit = max(power_of_two(hessian) / (1 << _hessian_bits(node)), _LEAST_UNIT)


@inline
def _hessian_bits(node: Any) -> int:
    return min(61 - node.shift, 49)


@step
def split(job: Job, index: int) -> tuple[bool, int]:
    """Give a node its two children.

    Returns whether both are still on its grid, and the duties on its rows that are still owed.
    """
    work, state = job.work, job.work.state[0]
    node, kept, first = work.shoots[index], work.nodes[index], state.n_nodes
    column, left, right = job.bins.columns[node.column], work.shoots[first], work.shoots[first + 1]
    kept.child, kept.gain, state.n_nodes = first, node.gain, first + 2
    for side in range(2):
        work.shoots[first + side] = node
        child = work.shoots[first + side]
        child.parent, child.depth, child.histogram = index, node.depth + 1, -1
        child.key, work.nodes[first + side].child = derive(node.key, side), -1
    left.gradient, left.hessian = node.left_gradient, node.left_hessian
    right.gradient, right.hessian = node.gradient - left.gradient, node.hessian - left.hessian
    left.weight = left.count = count_of(node, left.hessian)
    right.weight = right.count = node.count - left.count
    set_totals(job.rules, left)
    set_totals(job.rules, right)

    _mark_sides(job, node, column)
    owed, on_grid = DIVIDE | DIVIDE_IDLE, True
    if len(job.response.weights) or _is_coarse(left) or _is_coarse(right):
        pass_over(job, DIVIDE, index, node.count)
        owed, on_grid = DIVIDE_IDLE, _measure_children(job, node, first)
    _keep_rule(job, node, column, kept, right.weight >= left.weight)

    direction, middle = job.rules.directions[node.column], left.value / 2 + right.value / 2
    if direction > 0:
        left.upper = right.lower = middle
    elif direction < 0:
        left.lower = right.upper = middle
    return on_grid, owed


@inline
def _mark_sides(job: Job, node: Any, column: Any) -> None:
    sides, cut = job.work.sides, node.cut
    if column.is_category:
        length = order_levels(job, 0, node, node.column)
        for level in range(column.n_bins + 1):
            sides[level] = 1
        for place in range(cut + 1):
            sides[job.work.level_order[length - 1 - place if node.variant else place]] = 0
    else:
        for at in range(column.n_bins):
            sides[at] = at > cut
        sides[column.n_bins] = 1 - node.variant


@inline
def _keep_rule(job: Job, node: Any, column: Any, kept: Any, right_is_heavier: bool) -> None:
    """Write the split for prediction, and mark the sides of bins that the node has no row in."""
    work, state, sides, missing = job.work, job.work.state[0], job.work.sides, column.n_bins
    counts = node.histogram + 2 * column.slot + 1
    if not work.histograms[counts + 2 * missing]:
        sides[missing] = right_is_heavier
    kept.column, kept.rule = node.column, sides[missing]
    if not column.is_category:
        kept.threshold = job.bins.edges[column.slot + node.cut]
        return
    n_listed = 0
    for level in range(column.n_bins):
        if not work.histograms[counts + 2 * level]:
            sides[level] = sides[missing]
        work.level_order[n_listed] = level
        n_listed += sides[level] != sides[missing]
    state.n_subsets += encode_subset(
        work.level_order, n_listed, work.subsets, state.n_subsets, kept
    )


@inline
def _is_coarse(node: Any) -> bool:
    hessian_bits = max(min(_LEAST_BITS, _hessian_bits(node) - node.shift - _SPARE_BITS), 0)
    return (
        abs(node.gradient) < node.count << _LEAST_BITS
        or node.hessian >> node.shift < node.count << hessian_bits
    )


@inline
def _measure_children(job: Job, node: Any, first: int) -> bool:
    """Find their weights, and exact sums where needed. Returns False if one needs a new grid."""
    shoots, on_grid = job.work.shoots, True
    few = first + (shoots[first].count > shoots[first + 1].count)
    for index in few, 2 * first + 1 - few:
        child, rest = shoots[index], node.weight - shoots[few].weight
        is_coarse = _is_coarse(child)
        if not is_coarse and index != few and rest > node.weight * _LEAST_REST:
            child.weight = rest
            continue
        size, gradient, hessian = measure_node(job, index)
        if is_coarse:
            child.total_gradient, child.total_hessian = gradient, hessian
            set_value(job.rules, child)
            choose_grid(child, size, hessian)
            finer = max(
                node.gradient_unit / child.gradient_unit, node.hessian_unit / child.hessian_unit
            )
            if finer > _WORTH_REFINING:
                on_grid = False
            else:
                child.shift = node.shift
                child.gradient_unit = node.gradient_unit
                child.hessian_unit = node.hessian_unit
    return on_grid


@step
def measure_node(job: Job, index: int) -> tuple[float, float, float]:
    """Set a node's weight. Returns the sums of its gradients' sizes, its gradients and hessians."""
    node, n_train = job.work.shoots[index], job.work.n_train
    pass_over(job, MEASURE, index, node.count)
    node.weight = add_up(job, WEIGHT, n_train)
    return add_up(job, SIZE, n_train), add_up(job, GRADIENT, n_train), add_up(job, HESSIAN, n_train)
