"""One learner's steps over one block of rows.

A step touches only its row's stored values. Whatever touches every column (the paces, the penalty,
the average and a sparse row's centre) is done once a block, and a block holds at least as many
stored values as there are columns.
"""

import math

from sapwood._core.arrays import Floats
from sapwood._core.borrowing import tail
from sapwood._core.compile import inline, step
from sapwood._core.lanes import LANES, lane_sum, load, maximum, minimum, spread, store, where
from sapwood._data.lines import is_dense
from sapwood._linear.descent.job import NO_CLASS, Learners, Plan, Scratch, Table
from sapwood._linear.descent.row_losses import judge
from sapwood._linear.descent.rows import add_row, fetch, row_dot, row_size, sparse_sums


@inline
def rates(plan: Plan, t: float) -> tuple[float, float]:
    """The rate of step `t`, and the most that any column's pace may be.

    Scaling would speed up a small or rare column until its penalty undid each step before the
    next. So it may not raise a pace above 1 / (l2 t), which is the best for that penalty.
    """
    schedule = plan.schedule
    decay = t**-schedule.power
    rate = min(schedule.start * decay, schedule.late / t)
    return rate, max(schedule.plain * decay, 1 / (plan.l2 * t))


@inline
def target_of(table: Table, row: int, label: float) -> float:
    return table.y[row] if label == NO_CLASS else 2.0 * (table.y[row] == label) - 1.0


@step
def take_steps(
    table: Table,
    plan: Plan,
    learners: Learners,
    scratch: Scratch,
    learner: int,
    places: tuple[int, int],
    t: int,
    ahead: int,
) -> None:
    """From step `t`, on the rows at `places` in the order. Fetches rows `ahead`, if not 0."""
    (begin, end), order, pace, lag = places, scratch.order, scratch.pace, scratch.lag
    coef, label = tail(learners.coef, learner * len(pace)), learners.label[learner]
    length, dense, averages = end - begin, is_dense(table.rows), t >= plan.average_from
    rate, most = rates(plan, t + (length - 1) / 2)
    rate *= learners.slowdown[learner]
    level_pace = rate if plan.fit_intercept else 0.0
    centre_dot, centre_size = _open(table, coef, pace, rate, most, plan.l2 * length / 2)

    # Sparse steps leave out the centre, so the true coefficients are coef - moved * pace * centre.
    offset, base_size = learners.level[learner] - centre_dot, level_pace + centre_size
    moved = lagged = total = 0.0
    for place in range(begin, end):
        if ahead:
            fetch(table, order, place + ahead)
        row, size, overlap = order[place], 0.0, 0.0
        if dense:
            prediction = row_dot(table, row, coef) + offset
        else:
            product, size, overlap = sparse_sums(table, row, coef, pace)
            prediction = product - moved * overlap + offset
        loss, push, reach = judge(plan.loss, plan.epsilon, target_of(table, row, label), prediction)
        weight = table.weights[row] if len(table.weights) else 1.0
        total += weight * loss
        if push == 0:
            continue
        # How far a unit step moves this row's own prediction.
        size = base_size + (row_size(table, row, pace) if dense else size - 2 * overlap)
        amount = weight * push
        if plan.is_pa2:
            amount = push * reach / (size + 0.5 / weight)
        elif abs(amount) * size > reach:
            amount = math.copysign(reach / size, push)
        add_row(table, row, amount, pace, coef)
        offset += amount * (base_size - overlap)
        moved += amount
        if averages:
            add_row(table, row, amount * (place - begin), pace, lag)
            lagged += amount * (place - begin)

    learners.loss[learner] += total
    learners.level[learner] += moved * level_pace
    if not dense:
        _add_centre(table, -moved, pace, coef)
        if averages:
            _add_centre(table, -lagged, pace, lag)
    if averages:
        share = length / (t + length - plan.average_from)
        level = learners.level[learner] - lagged * level_pace / length
        learners.mean_level[learner] += share * (level - learners.mean_level[learner])
        _average(coef, lag, length, share, tail(learners.mean_coef, learner * len(pace)))
    if plan.l2:
        _finish_l2(coef, pace, plan.l2 * length)
    if plan.l1:
        at = learner * len(pace)
        allowed, used = tail(learners.l1_allowed, at), tail(learners.l1_moved, at)
        _apply_l1(coef, pace, plan.l1 * length, allowed, used)


@inline
def _open(
    table: Table, coef: Floats, pace: Floats, rate: float, most: float, half_l2: float
) -> tuple[float, float]:
    """Set the paces. For sparse rows, return the sums of `centre * coef` and `pace * centre**2`.

    Half of the L2 penalty comes before the block and half after it. The steps then see, on
    average, the coefficients that stand between blocks, and so lead those to the optimum.
    """
    gain, centre = table.gain, table.centre
    product = size = spread(0.0)
    for j in range(0, len(pace), LANES):
        own, middle = minimum(load(gain, j) * rate, most), load(centre, j)
        shrunk = load(coef, j) * (1.0 - minimum(own * half_l2, 1.0))
        store(pace, j, own)
        store(coef, j, shrunk)
        product += middle * shrunk
        size += middle * own * middle
    return (0.0, 0.0) if is_dense(table.rows) else (lane_sum(product), lane_sum(size))


@inline
def _finish_l2(coef: Floats, pace: Floats, l2: float) -> None:
    for j in range(0, len(pace), LANES):
        whole = load(pace, j) * l2
        store(coef, j, load(coef, j) / maximum(1.0 + whole * 0.5, whole))


@inline
def _add_centre(table: Table, amount: float, pace: Floats, vector: Floats) -> None:
    centre = table.centre
    for j in range(0, len(pace), LANES):
        store(vector, j, load(vector, j) + load(centre, j) * load(pace, j) * amount)


@inline
def _average(coef: Floats, lag: Floats, length: int, share: float, mean: Floats) -> None:
    for j in range(0, len(lag), LANES):
        of_block = load(coef, j) - load(lag, j) * (1 / length)
        store(mean, j, load(mean, j) + (of_block - load(mean, j)) * share)
        store(lag, j, 0.0)


@inline
def _apply_l1(coef: Floats, pace: Floats, l1: float, allowed: Floats, moved: Floats) -> None:
    """The cumulative penalty of Tsuruoka, Tsujii and Ananiadou (2009).

    What a coefficient at zero could not use is saved up, so that noise does not lift it again.
    """
    for j in range(0, len(pace), LANES):
        old, limit, so_far = load(coef, j), load(allowed, j) + load(pace, j) * l1, load(moved, j)
        lowered, raised = maximum(0.0, old - (limit + so_far)), minimum(0.0, old + (limit - so_far))
        new = where(old > 0.0, lowered, where(old < 0.0, raised, old))
        store(coef, j, new)
        store(allowed, j, limit)
        store(moved, j, so_far + (new - old))
