"""The kernel of stochastic descent: shuffle, step through the blocks, and decide when to stop."""

import math

from sapwood._core.arrays import Integers
from sapwood._core.borrowing import borrow, is_raised, tail
from sapwood._core.compile import kernel, step
from sapwood._core.keys import deal, derive
from sapwood._core.lane_math import magnitude
from sapwood._core.lanes import LANES, lane_sum, load, spread, store
from sapwood._core.vectors import dot
from sapwood._data.lines import is_dense
from sapwood._linear.descent.block import rates, take_steps, target_of
from sapwood._linear.descent.job import (
    DIVERGED,
    NO_CLASS,
    SETTLED,
    WAITING,
    Learners,
    Plan,
    Scratch,
    Table,
)
from sapwood._linear.descent.rows import row_dot, rows_ahead

_SLOWDOWN = 5
_SMOOTHED_SHARE = 0.25
_NEARLY_EXACT = 1e-3


@kernel
def run_epochs(
    given_table: Table,
    given_plan: Plan,
    given_learners: Learners,
    given_scratch: Scratch,
    first_epoch: int,
    end_epoch: int,
    given_stop: Integers,
) -> None:
    """All learners take each block in turn, while its rows are cached. None affects another."""
    table, plan, learners = borrow(given_table), borrow(given_plan), borrow(given_learners)
    scratch, stop = borrow(given_scratch), borrow(given_stop)
    n_rows, status = len(scratch.order), learners.status
    for epoch in range(first_epoch, end_epoch):
        first_step = plan.first_step + epoch * n_rows
        _arrange(table.train, scratch.order, plan.shuffle, derive(plan.seed, first_step))
        for learner in range(len(status)):
            learners.loss[learner] = 0.0
        begin = smoothed = 0
        while begin < n_rows:
            if is_raised(stop):
                return
            t, ahead = first_step + begin, rows_ahead(table)
            end = min(begin + _block_length(plan, t), n_rows)
            if plan.smooths and end > (1 - _SMOOTHED_SHARE) * n_rows:
                smoothed += 1
            for learner in range(len(status)):
                if status[learner] == WAITING:
                    take_steps(table, plan, learners, scratch, learner, (begin, end), t, ahead)
                    ahead = 0
                    if smoothed:
                        _blend(learners, learner, len(scratch.pace), 1 / smoothed)
            begin = end
        any_waits = False
        for learner in range(len(status)):
            if status[learner] == WAITING:
                _review(table, plan, learners, learner)
                any_waits |= status[learner] == WAITING
        if not any_waits:
            return


@step
def _arrange(rows: Integers, order: Integers, shuffle: bool, key: int) -> None:
    if shuffle:
        deal(rows, order, len(order), key)
    else:
        for place in range(len(order)):
            order[place] = rows[place]


@step
def _block_length(plan: Plan, t: int) -> int:
    """Short while the rate falls fast, or if the L2 penalty would take much in one block."""
    length = min(plan.block_rows, 1 + t // 2)
    if plan.l2:
        length = min(length, 1 + int(min(0.5 / (plan.l2 * rates(plan, float(t))[1]), length)))
    return min(length, plan.average_from - t) if t < plan.average_from else length


@step
def _blend(learners: Learners, learner: int, width: int, share: float) -> None:
    coef, mean, level = learners.coef, learners.mean_coef, learners.mean_level
    for j in range(learner * width, (learner + 1) * width, LANES):
        store(mean, j, load(mean, j) * (1 - share) + load(coef, j) * share)
    level[learner] = level[learner] * (1 - share) + learners.level[learner] * share


@step
def _review(table: Table, plan: Plan, learners: Learners, learner: int) -> None:
    """After an epoch, set the learner's objective and its status."""
    coef, penalty = tail(learners.coef, learner * len(table.gain)), spread(0.0)
    for j in range(0, len(table.gain), LANES):
        size = magnitude(load(coef, j))
        penalty += size * (size * (plan.l2 / 2) + plan.l1)
    objective = learners.loss[learner] / len(table.train) + lane_sum(penalty)
    learners.epochs[learner] += 1
    if not math.isfinite(objective + learners.level[learner]):
        learners.status[learner] = DIVERGED
        return

    tol = plan.tol
    if learners.epochs[learner] == 1:
        learners.first_objective[learner] = objective
    if len(table.held):
        objective = _held_error(table, learners, learner) / plan.held_scale
    elif learners.label[learner] == NO_CLASS:  # the loss has the target's units
        tol *= max(objective, _NEARLY_EXACT * learners.first_objective[learner])
    stalled = objective >= learners.best[learner] - tol
    learners.waits[learner] = learners.waits[learner] + 1 if stalled else 0
    learners.objective[learner] = objective
    learners.best[learner] = min(learners.best[learner], objective)
    if learners.waits[learner] < plan.patience:
        return
    if learners.slowdown[learner] > plan.least_slowdown:
        learners.slowdown[learner] /= _SLOWDOWN
        learners.waits[learner] = 0
    else:
        learners.status[learner] = SETTLED


@step
def _held_error(table: Table, learners: Learners, learner: int) -> float:
    """The held rows' squared errors, or their mistakes of class."""
    coef, label = tail(learners.coef, learner * len(table.gain)), learners.label[learner]
    offset, total = learners.level[learner], 0.0
    if not is_dense(table.rows):
        offset -= dot(table.centre, coef, len(table.centre))
    for place in range(len(table.held)):
        row = table.held[place]
        y, prediction = target_of(table, row, label), row_dot(table, row, coef) + offset
        error = y - prediction if label == NO_CLASS else 1.0 * ((prediction > 0) != (y > 0))
        total += error * error * (table.weights[row] if len(table.weights) else 1.0)
    return total
