"""The coefficients worth moving, and the quadratic that stands for the loss in them."""

import math

import numpy as np

from sapwood._core.arrays import Floats, Integers
from sapwood._core.losses import HINGE, SQUARED
from sapwood._data.lines import Lines
from sapwood._linear.convex.coordinates import Limits, descend
from sapwood._linear.convex.curvature import BLAS_COST, Curvature, take
from sapwood._linear.convex.faces import Face
from sapwood._linear.convex.objective import Objective
from sapwood._linear.convex.quadratic import NO_COLUMNS, NO_NUMBERS, NOTHING, Columns, Quadratic

_NO_FACE = Face.empty(0)
_ALWAYS_AFFORDABLE = 1500
_ROUGH_SWEEPS, _FINE_SWEEPS = 15, 40
_LEAST_BEND = 1e-2
_FREE_CELLS = 1_000_000


class WorkingSet:
    """It sweeps over columns until that has cost as much as their Gram matrix, and then over it.

    While the curvature stays the same, the matrix and its factor only grow.
    """

    def __init__(self, objective: Objective) -> None:
        self.objective, self.chosen = objective, NO_NUMBERS
        self.is_stubborn = False
        self.bend()

    def bend(self) -> None:
        """Take the curvature from where the objective now stands."""
        pairs = self.objective.response.pairs
        if self.objective.loss.kind == HINGE and self.objective.loss.parameter < math.inf:
            # Without an L2 term, nothing else would bound a step where the loss is straight.
            pairs[:, 1] = np.maximum(pairs[:, 1], _LEAST_BEND * abs(pairs[:, 0]))
        self.curvature = Curvature.of(self.objective)
        self._forget()

    def _forget(self) -> None:
        self._known, self._gram, self._face = 0, NOTHING, _NO_FACE

    def choose(self, wanted: Integers) -> None:
        """Hold at least these places in `coef`."""
        held = self._known
        new = wanted[~np.isin(wanted, self.chosen[:held], kind="table")] if held else wanted
        if held + len(new) > 2 * len(wanted) + 64 or not self._fits(held + len(new)):
            self._forget()
            held, new = 0, wanted
        self.chosen = np.concatenate([self.chosen[:held], new])

    def solve(self, slopes: Floats, limits: Limits) -> tuple[Floats, int]:
        """The step to the quadratic's minimum, for centred columns, and the sweeps it took."""
        objective, chosen, most = self.objective, self.chosen, limits.most_sweeps
        start = objective.coef.ravel()[chosen]
        factors = objective.factors[chosen % len(objective.factors)]
        moving = start.copy(), factors, slopes.ravel()[chosen], np.empty(len(chosen))
        loss, sweeps, affordable = objective.loss_value, 0, self._sweeps_for_a_gram()
        is_cheap = affordable < (_ROUGH_SWEEPS if limits.laxity else _FINE_SWEEPS)
        by_gram = (self._known or self.is_stubborn or is_cheap) and self._fits(len(chosen))
        if not by_gram:
            if objective.loss.kind == SQUARED and affordable < math.inf:
                affordable = min(affordable, most // 2 + 1)  # these are the last that it will get
            quadratic = Quadratic(*moving, NOTHING.ravel(), 0, self._as_columns(moving[2]))
            trial = limits._replace(most_sweeps=int(min(affordable, most)))
            found = descend(quadratic, _NO_FACE, loss, [objective.penalty], trial)
            loss, sweeps = found.losses[0], int(found.sweeps[0])
            self.is_stubborn = sweeps == trial.most_sweeps
            by_gram = self.is_stubborn and sweeps < most
        if by_gram:
            self._extend_gram()
            quadratic = Quadratic(*moving, self._gram.ravel(), len(self._gram), NO_COLUMNS)
            credit = _FREE_CELLS + (0.0 if limits.laxity else objective.design.cells)
            limits = limits._replace(most_sweeps=most - sweeps, credit=credit)
            sweeps += int(
                descend(quadratic, self._face, loss, [objective.penalty], limits).sweeps[0]
            )
        step = np.zeros_like(objective.coef)
        step.ravel()[chosen] = moving[0] - start
        return step, sweeps

    def _fits(self, size: int) -> bool:
        return size <= _ALWAYS_AFFORDABLE or 2 * size**2 <= len(self.objective.design.rows.values)

    def _sweeps_for_a_gram(self) -> float:
        design, size = self.objective.design, len(self.chosen)
        if not self._fits(size):
            return math.inf
        if not design.is_sparse:
            return size * BLAS_COST / 2
        columns = self.chosen % len(self.objective.factors)
        stored = (design.columns.indptr[columns + 1] - design.columns.indptr[columns]).sum()
        sweep = 8 * (stored + 8 * size)
        return (size**3 / 3 + 20 * size**2 + 40 * stored + 10 * _FREE_CELLS) / sweep

    def _extend_gram(self) -> None:
        known, size = self._known, len(self.chosen)
        if size > len(self._gram):
            room = size * 3 // 2 if known else size
            gram = np.empty((room | 8, room | 8))  # a stride of a power of two thrashes the cache
            gram[:known, :known] = self._gram[:known, :known]
            self._gram, self._face = gram, self._face.widened(len(gram))
        if size > known:
            new = self.curvature.gram(self.objective, self.chosen, known)
            self._gram[known:size, :size], self._gram[:known, known:size] = new, new[:, :known].T
        self._known = size

    def _as_columns(self, slopes: Floats) -> Columns:
        objective, (rows, weights) = self.objective, self.curvature
        output, line = np.divmod(self.chosen, len(objective.factors))
        shares = weights / weights.sum(axis=0) if len(weights) > 1 else NOTHING
        if objective.design.is_sparse:
            lines = objective.design.column_lines
            weights, shares = (_spread_out(each, rows, lines.length) for each in (weights, shares))
        else:
            distinct, line = np.unique(line, return_inverse=True)
            block = take(objective, rows, distinct, np.ones(len(rows)))
            lines = Lines.of(np.ascontiguousarray(block.T))
        moved = np.zeros((len(weights) + (len(weights) > 1), lines.length))
        if len(weights) == 1 and (weights == 1).all():
            weights = NOTHING
        return Columns(lines, line, output, weights, shares, moved, slopes.copy())


def _spread_out(values: Floats, rows: Integers, n_rows: int) -> Floats:
    if not len(values):
        return values
    every = np.zeros((len(values), n_rows))
    every[:, rows] = values
    return every
