"""Least squares with no coefficient below zero, by Lawson and Hanson's active-set method."""

import numpy as np
from scipy import linalg

from sapwood._core.arrays import Floats, Integers
from sapwood._core.threads import raise_if_stopped
from sapwood._linear.squares.factor import Factor
from sapwood._linear.squares.triangles import back_solve, row_squares

MOST_COLUMNS = 2000
"""The most columns for which a square matrix is worth building."""

_ROUNDING = 1e-14
_TIE_BREAK = 1e-5


def solve_nonnegative(factor: Factor, alpha: float) -> Floats:
    """Non-negative ridge coefficients, of shape (features, targets)."""
    rows, Y, columns = factor.rows(), factor.upper @ factor.solution, factor.columns
    coef = np.zeros((len(factor.spread), Y.shape[1]))
    if not len(columns):
        return coef
    if alpha:
        rows = np.vstack([np.sqrt(alpha) * np.eye(len(columns)), rows])
        Y = np.vstack([np.zeros((len(columns), Y.shape[1])), Y])
    for target, y in enumerate(Y.T):
        found = nonnegative_least_squares(rows, y, len(columns if alpha else factor.basis))
        if len(factor.tied) and not alpha:
            found = _smallest_equivalent(factor, found)
        coef[columns, target] = found
    return coef


def nonnegative_least_squares(A: Floats, y: Floats, n_independent: int) -> Floats:
    """Minimise `|A @ x - y|` for `x >= 0`. The first `n_independent` columns must be so."""
    scale, size = np.sqrt(row_squares(A.T)), np.abs(y).max() or 1.0
    A, y = A / scale, y / size

    # A feasible start that is usually close: drop whatever comes out negative, until nothing does.
    face = _Face(A, y, np.arange(n_independent))
    while ((values := face.optimum()) <= 0).any():
        face = _Face(A, y, face.free[values > 0])

    barred = np.zeros(A.shape[1], bool)
    # The loss falls in every round, so no face comes twice; the limit guards against rounding.
    for _ in range(30 * A.shape[1]):
        slope = A.T @ face.residual()
        slope[face.free], slope[barred] = 0, 0
        entering = int(slope.argmax())
        if slope[entering] <= _ROUNDING or len(face.free) == len(A):
            break
        if not face.add(entering):
            barred[entering] = True
            continue
        barred[:] = False
        values = np.append(values, 0.0)
        while ((goal := face.optimum()) <= 0).any():
            # Walk towards the face's optimum until the first coefficient reaches zero.
            falling = np.flatnonzero(goal <= 0)
            shares = values[falling] / np.maximum(values[falling] - goal[falling], 1e-300)
            leaving = falling[shares.argmin()]
            values = np.delete(np.maximum(values + shares.min() * (goal - values), 0), leaving)
            face.remove(leaving)
        values = goal
    x = np.zeros(A.shape[1])
    x[face.free] = values
    return x * size / scale


class _Face:
    """Least squares on the columns that are free to be positive, as an updated QR."""

    def __init__(self, A: Floats, y: Floats, free: Integers) -> None:
        self.A, self.y, self.free = A, y, free
        self.Q, self.R = linalg.qr(A[:, free], mode="economic", check_finite=False)

    def optimum(self) -> Floats:
        raise_if_stopped()
        return back_solve(self.R, self.Q.T @ self.y)

    def residual(self) -> Floats:
        return self._beyond(self.y)

    def _beyond(self, vector: Floats) -> Floats:
        for _ in range(2):  # the second round removes the rounding of the first
            vector = vector - self.Q @ (self.Q.T @ vector)
        return vector

    def add(self, index: int) -> bool:
        """Free a column, unless rounding alone made it look useful."""
        column = self.A[:, index]
        new = self._beyond(column)
        length = np.linalg.norm(new)
        if length <= 10 * _ROUNDING or new @ self.y <= _ROUNDING * length:
            return False
        self.R = np.pad(self.R, (0, 1))
        self.R[:, -1] = np.append(self.Q.T @ column, length)
        self.Q, self.free = np.column_stack([self.Q, new / length]), np.append(self.free, index)
        return True

    def remove(self, place: int) -> None:
        Q, R = linalg.qr_delete(self.Q, self.R, place, which="col", check_finite=False)
        self.free = np.delete(self.free, place)
        self.Q, self.R = Q[:, : len(self.free)], R[: len(self.free)]


def _smallest_equivalent(factor: Factor, coef: Floats) -> Floats:
    """Among non-negative coefficients that predict what `coef` does, those of smallest norm.

    A faint penalty on the tied columns finds which of them take part, and an exact solve follows.
    """
    shared = np.flatnonzero(factor.ties.any(axis=1))
    places = np.concatenate([shared, np.arange(len(factor.basis), len(coef))])
    if len(places) > MOST_COLUMNS:
        return coef
    ties = np.hstack([np.eye(len(shared)), factor.ties[shared]])
    wanted = ties @ coef[places]
    A = np.vstack([ties, _TIE_BREAK * np.eye(len(places))])
    free = nonnegative_least_squares(A, np.pad(wanted, (0, len(places))), len(places)) > 0
    smallest = np.zeros(len(places))
    smallest[free] = np.maximum(np.linalg.lstsq(ties[:, free], wanted, rcond=1e-12)[0], 0)
    spread = factor.spread[factor.columns]
    if np.abs(ties @ smallest - wanted) @ spread[shared] <= 1e-10 * (coef @ spread):
        coef[places] = smallest
    return coef
