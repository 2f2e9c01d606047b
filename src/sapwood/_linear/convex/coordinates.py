"""Coordinate descent on a quadratic plus the penalty, until the duality gap closes."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from sapwood._core.arrays import Floats, Integers
from sapwood._core.borrowing import borrow, is_raised, on_stack, tail
from sapwood._core.compile import kernel, step
from sapwood._core.threads import raise_if_stopped, stop_flag
from sapwood._core.vectors import add_scaled, dot
from sapwood._linear.convex.faces import Face, face_cost, solve_face
from sapwood._linear.convex.penalty import Penalty, best_coefficient, duality_gap, penalty_change
from sapwood._linear.convex.quadratic import (
    NO_COLUMNS,
    Quadratic,
    change_by,
    find_diagonal,
    move,
    slope_of,
    update_slopes,
)

_MEMORY = 5
_SYSTEM_CELLS = _MEMORY * (_MEMORY + 1)
# As shares of the loss: a move that is only rounding, and a sweep that has found nothing.
_NOTHING, _SETTLED = 1e-29, 1e-20
# A sweep's gain, as a share of the goal, below which the gap is worth measuring.
_SLOW = 1e-4


class Limits(NamedTuple):
    goal: float
    """The gap to reach."""
    most_sweeps: int
    credit: float
    """The cells that may go on exact solves, beyond as many as the sweeps take."""
    laxity: float = 0.0
    """For a rough answer: stop, whatever the gap, at a sweep that adds this share to the gain."""


class Descent(NamedTuple):
    """Each with an entry for each penalty."""

    coefs: Floats
    losses: Floats
    gaps: Floats
    sweeps: Integers


def descend(
    quadratic: Quadratic, face: Face, loss: float, penalties: list[Penalty], limits: Limits
) -> Descent:
    """Minimise under each penalty in turn. `loss` is the quadratic's value where it stands."""
    n, size = len(penalties), len(quadratic.coef)
    found = Descent(np.empty((n, size)), np.empty(n), np.empty(n), np.empty(n, np.int64))
    history, table = np.empty(2 * (_MEMORY + 1) * size), np.array(penalties, float)
    _descend(quadratic, face, loss, table, limits, history, stop_flag(), found)
    raise_if_stopped()
    return found


def descend_on_gram(
    gram: Floats,
    slopes: Floats,
    coef: Floats,
    loss: float,
    penalties: list[Penalty],
    limits: Limits,
) -> Descent:
    """For a Hessian that is the corner of `gram`. Overwrites `slopes` and `coef`."""
    factors, diagonal = np.ones((2, len(coef)))
    if gram.strides[0] < gram.strides[1]:
        gram = gram.T  # the same values, laid out by rows
    stride = gram.strides[0] // gram.itemsize
    # The matrix is usually the corner of a larger one, and too large to copy for that.
    flat = as_strided(gram, (stride * (len(gram) - 1) + len(gram),), (gram.itemsize,))
    quadratic = Quadratic(coef, factors, slopes, diagonal, flat, stride, NO_COLUMNS)
    return descend(quadratic, Face.empty(stride), loss, penalties, limits)


@kernel
def _descend(
    given_quadratic: Quadratic,
    given_face: Face,
    loss: float,
    penalties: Floats,
    limits: Limits,
    given_history: Floats,
    given_stop: Integers,
    found: Descent,
) -> None:
    quadratic, face, stop = borrow(given_quadratic), borrow(given_face), borrow(given_stop)
    coef, history, scale = quadratic.coef, borrow(given_history), abs(loss)
    find_diagonal(quadratic)
    for index in range(len(penalties)):
        penalty = Penalty(penalties[index, 0], penalties[index, 1], penalties[index, 2] != 0)
        credit, sweeps, remembered, gap, gained = limits.credit, 0, 0, 0.0, 0.0
        is_due = quadratic.stride and face_cost(quadratic, face, penalty)[0] <= credit
        while not is_raised(stop):
            if is_due:
                change, cost = solve_face(quadratic, face, penalty, stop)
                loss, credit, remembered = loss + change, credit - cost, 0
            change, gain, cost = _sweep(quadratic, penalty, _NOTHING * scale)
            loss, credit, sweeps = loss + change, credit + cost, sweeps + 1
            is_due = quadratic.stride and face_cost(quadratic, face, penalty)[0] <= credit
            gained += gain
            is_spent = sweeps >= limits.most_sweeps or gain < limits.laxity * gained
            if is_spent or gain <= (_SETTLED * scale if is_due else _SLOW * limits.goal):
                update_slopes(quadratic)
                slopes, diagonal = quadratic.slopes, quadratic.diagonal
                gap = duality_gap(penalty, quadratic.factors, coef, slopes, diagonal, loss)
                if is_spent or gap <= limits.goal or not gain:
                    break
            for j in range(len(coef)):
                history[remembered * len(coef) + j] = coef[j]
            remembered += 1
            if remembered > _MEMORY:
                loss, remembered = loss + _extrapolate(quadratic, penalty, history), 0
        for j in range(len(coef)):
            found.coefs[index, j] = coef[j]
        found.losses[index], found.gaps[index], found.sweeps[index] = loss, gap, sweeps


@step
def _sweep(quadratic: Quadratic, penalty: Penalty, least: float) -> tuple[float, float, float]:
    """Returns the change in the quadratic, the gain in the objective, and the cells taken."""
    change = gain = cost = 0.0
    for j in range(len(quadratic.coef)):
        old, slope, factor = quadratic.coef[j], slope_of(quadratic, j), quadratic.factors[j]
        curvature = quadratic.diagonal[j]
        new = best_coefficient(penalty, factor, old, slope, curvature)
        size = (new - old) ** 2 * (curvature + penalty.l2 * factor**2) / 2
        if new != old and (size > least or not new):
            change, gain = change + change_by(quadratic, j, slope, new), gain + size
            cost += move(quadratic, j, new)
    return change, gain, cost + len(quadratic.coef)


@step
def _extrapolate(quadratic: Quadratic, penalty: Penalty, history: Floats) -> float:
    """Anderson's method: go to the mix of the last sweeps whose moves most nearly cancel.

    Returns the change in the quadratic, which is zero if the objective would have risen.
    """
    size, coef = len(quadratic.coef), quadratic.coef
    moves, mix = tail(history, (_MEMORY + 1) * size), on_stack(np.float64, _MEMORY)
    for at in range(0, _MEMORY * size, size):
        for j in range(size):
            shift = history[at + size + j] - history[at + j]
            moves[at + j] = shift * quadratic.diagonal[j] ** 0.5
    if not _find_mix(moves, size, mix):
        return 0.0
    last, change, penalised = tail(history, _MEMORY * size), 0.0, 0.0
    for j in range(size):
        new, factor = 0.0, quadratic.factors[j]
        for sweep in range(_MEMORY):
            new += mix[sweep] * history[(sweep + 1) * size + j]
        if factor and new * coef[j] <= 0 and (penalty.l1 or penalty.positive):
            new = 0.0
        if new != coef[j]:
            change += change_by(quadratic, j, slope_of(quadratic, j), new)
            penalised += penalty_change(penalty, factor, coef[j], new)
            move(quadratic, j, new)
    if change + penalised < 0:
        return change
    for j in range(size):
        if coef[j] != last[j]:
            move(quadratic, j, last[j])
    return 0.0


@step
def _find_mix(moves: Floats, size: int, mix: Floats) -> bool:
    """The weights, summing to 1, under which the moves have the least sum of squares."""
    system, width = on_stack(np.float64, _SYSTEM_CELLS), _MEMORY + 1
    for a in range(_MEMORY):
        for b in range(_MEMORY):
            product = dot(tail(moves, a * size), tail(moves, b * size), size)
            system[a * width + b] = product * (1 + 1e-12 * (a == b))
        system[a * width + _MEMORY] = 1.0
    for a in range(_MEMORY):
        pivot = tail(system, a * width)
        if not pivot[a] > 0:
            return False
        for b in range(_MEMORY):
            if b != a:
                add_scaled(tail(system, b * width), -system[b * width + a] / pivot[a], pivot, width)
    total = 0.0
    for a in range(_MEMORY):
        mix[a] = system[a * width + _MEMORY] / system[a * width + a]
        total += mix[a]
    for a in range(_MEMORY):
        mix[a] /= total
    return 0 < total < np.inf
