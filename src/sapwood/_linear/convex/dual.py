"""Coordinate descent over the rows, for a hinge loss under an L2 penalty.

Where columns are many and of like sizes, as with text, nothing is quicker. Elsewhere it can crawl,
so it has a budget, and Newton's method goes on from where it ends.
"""

import math
from typing import NamedTuple

import numpy as np

from sapwood._core.arrays import Floats, Integers
from sapwood._core.borrowing import borrow, is_raised, prefetch
from sapwood._core.compile import kernel, step
from sapwood._core.keys import next_draw
from sapwood._core.threads import raise_if_stopped, stop_flag
from sapwood._core.vectors import dot
from sapwood._data.lines import Lines, add_line, extent, is_dense, line_dot
from sapwood._linear.convex.objective import Objective, Outcome

_MOST_PASSES, _LEAST_BUDGET = 100, 50_000
_MOST_PASSES_IF_TALL = 25  # Newton's steps are cheap there
_PASSES_A_ROUND = 4
_AHEAD = 4
_LEAST_WEIGHT = 1e-300  # they are divided by, and a class may have none


class _Dual(NamedTuple):
    """Vectors with an entry for each row follow the objective's order."""

    lines: Lines
    rows: Integers
    signs: Floats
    weights: Floats
    is_squared: bool
    intercept_scaling: float
    pulls: Floats
    """How hard each row pulls on `coef`: the dual variables."""
    coef: Floats
    stiffness: Floats
    active: Integers
    stop: Integers


def descend_in_dual(objective: Objective, tolerance: float) -> tuple[Outcome, Floats, Floats]:
    """Also gives the point reached, and each row's pull as a share of its weight."""
    response, n_rows = objective.response, objective.design.n_rows
    factor = objective.intercept_factor
    weights = np.maximum(response.weights[:n_rows] / objective.penalty.l2, _LEAST_WEIGHT)
    pulls, stiffness = np.zeros((2, n_rows))
    dual = _Dual(
        objective.design.rows,
        objective.rows,
        response.y,
        weights,
        objective.loss.parameter == math.inf,
        1 / factor if factor else 0.0,
        pulls,
        np.zeros(len(objective.factors)),
        stiffness,
        np.empty(n_rows, np.int64),
        stop_flag(),
    )
    is_tall = not objective.design.is_sparse and n_rows > objective.design.n_features
    budget = n_rows * (_MOST_PASSES_IF_TALL if is_tall else _MOST_PASSES)
    rounds, gap, converged = _descend(dual, tolerance, max(budget, _LEAST_BUDGET))
    raise_if_stopped()
    return Outcome(rounds, gap * objective.penalty.l2, converged), dual.coef[None], pulls / weights


@kernel
def _descend(given: _Dual, tolerance: float, budget: int) -> tuple[int, float, bool]:
    """`budget` counts visits to rows. Most end at a bound, so each round sweeps only the rest."""
    dual, rounds, key = borrow(given), 0, 1
    lines, n_rows = dual.lines, len(dual.rows)
    for i in range(n_rows):
        first, last = extent(lines, dual.rows[i])
        size = dual.intercept_scaling**2 + (1 / dual.weights[i] if dual.is_squared else 0.0)
        for at in range(first, last):
            size += np.float64(lines.values[at]) ** 2
        dual.stiffness[i] = size
    while True:
        count, steepest, gap, objective = _survey(dual)
        if rounds and gap <= tolerance / 10 * objective and steepest <= tolerance / 2:
            return rounds, gap, True
        if budget <= 0 or is_raised(dual.stop):
            return rounds, gap, False
        rounds, visits, goal = rounds + 1, 0, max(steepest / 30, tolerance / 4)
        while visits < _PASSES_A_ROUND * n_rows and steepest > goal * (visits > 0):
            for i in range(count - 1, 0, -1):
                key, other = next_draw(key, i + 1)
                dual.active[i], dual.active[other] = dual.active[other], dual.active[i]
            visits += count + 1
            count, steepest = _sweep(dual, count, steepest)
        budget -= visits + n_rows


@step
def _slope(dual: _Dual, i: int) -> tuple[float, float]:
    """The row's shortfall from its margin, and the slope for its pull."""
    raw = line_dot(dual.lines, dual.rows[i], dual.coef) + dual.coef[dual.lines.length]
    shortfall = 1 - dual.signs[i] * raw
    return shortfall, (dual.pulls[i] / dual.weights[i] if dual.is_squared else 0.0) - shortfall


@step
def _is_pinned(dual: _Dual, i: int, slope: float, margin: float) -> bool:
    """Whether its pull is at a bound, and pressed against it by more than `margin`."""
    is_full = dual.pulls[i] >= dual.weights[i] and not dual.is_squared
    return (dual.pulls[i] == 0 and slope > margin) or (is_full and slope < -margin)


@step
def _survey(dual: _Dual) -> tuple[int, float, float, float]:
    """List the rows that are free to move. Returns their count and steepest slope, and then the
    duality gap and the objective."""
    length, count = dual.lines.length, 0
    steepest = gap = 0.0
    objective = dot(dual.coef, dual.coef, length) / 2
    if dual.intercept_scaling:
        objective += (dual.coef[length] / dual.intercept_scaling) ** 2 / 2
    for i in range(len(dual.rows)):
        (shortfall, slope), pull, weight = _slope(dual, i), dual.pulls[i], dual.weights[i]
        loss = weight * max(shortfall, 0.0) * (shortfall / 2 if dual.is_squared else 1.0)
        gap += loss - pull * shortfall + (pull**2 / (2 * weight) if dual.is_squared else 0.0)
        objective, dual.active[count] = objective + loss, i
        if not _is_pinned(dual, i, slope, 0.0):
            count, steepest = count + 1, max(steepest, abs(slope))
    return count, steepest, gap, objective


@step
def _sweep(dual: _Dual, count: int, margin: float) -> tuple[int, float]:
    """Returns how many rows stay listed, and the steepest slope that it met."""
    lines, kept, steepest = dual.lines, 0, 0.0
    for place in range(count):
        ahead = extent(lines, dual.rows[dual.active[min(place + _AHEAD, count - 1)]])[0]
        prefetch(lines.values, ahead)
        if not is_dense(lines):
            prefetch(lines.places, ahead)
        i = dual.active[kept] = dual.active[place]
        slope = _slope(dual, i)[1]
        kept += not _is_pinned(dual, i, slope, margin / 4)
        if _is_pinned(dual, i, slope, 0.0):
            continue
        steepest = max(steepest, abs(slope))
        pull = max(dual.pulls[i] - slope / dual.stiffness[i], 0.0)
        pull = pull if dual.is_squared else min(pull, dual.weights[i])
        change, dual.pulls[i] = (pull - dual.pulls[i]) * dual.signs[i], pull
        add_line(lines, dual.rows[i], change, dual.coef)
        dual.coef[lines.length] += change * dual.intercept_scaling**2
    return kept, steepest
