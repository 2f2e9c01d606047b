"""Too large to factor: conjugate gradients, which need only products with the centred columns."""

from functools import cached_property

import numpy as np
from scipy import sparse

from sapwood._core.arrays import Array, Floats, Integers, Matrix
from sapwood._core.threads import count_threads, raise_if_stopped, run
from sapwood._data.lines import Lines
from sapwood._data.moments import Centre, find_centre
from sapwood._data.numeric import check_squares
from sapwood._data.samples import Samples
from sapwood._linear.squares.problem import Problem, Settings
from sapwood._linear.squares.products import add_up, dot_each
from sapwood._linear.squares.triangles import row_squares

_ORDINARY_RANGE = 1e3
_LEAST_BUDGET = 2000
_STEPS_A_FACE = 50


class Iterative(Problem):
    """Holds all rows as one block. A sparse one stays sparse: centring is part of each product."""

    roots: Floats  # of the weights
    X: Matrix
    Y: Floats

    def __init__(self, samples: Samples, settings: Settings, *, on_trial: bool = False) -> None:
        """`on_trial` means that a direct route stands by, so nothing need be compromised."""
        super().__init__(samples, settings)
        self.on_trial = on_trial
        with np.errstate(over="ignore", invalid="ignore"):
            if settings.fit_intercept:
                self.centre, squares, sums = find_centre(samples, self._load)
            else:
                self.centre = Centre.zero(samples.n_columns)
                _, squares, sums = self._load(self.centre.origin)
                check_squares(squares := squares[1:])
        self.weight, self.spread = float(sums[0]), np.sqrt(squares[: self.n_features])
        self.drift = sums[1 : 1 + self.n_features]
        self.offset = self.centre.offset[: self.n_features]
        self.Y = self.Y - np.multiply.outer(self.roots, self.centre.offset[self.n_features :])

    def _load(self, origin: Floats) -> tuple[Floats, Floats, Floats]:
        roots, X, Y = self.roots, self.X, self.Y = self.samples.pieces(slice(None), origin)
        self.transposed = X.T
        squares: Array
        if sparse.issparse(X):
            squares = np.bincount(X.indices, X.data**2, self.n_features)
        else:
            squares = row_squares(X.T)
        sums = np.concatenate([[roots @ roots], self.transposed @ roots, roots @ Y])
        return sums, np.concatenate([sums[:1], squares, row_squares(Y.T)]), sums

    @cached_property
    def sparse_rows(self) -> Lines | None:
        return Lines.of(self.X) if sparse.issparse(self.X) else None

    def times(self, coef: Floats, threads: int = 1) -> Floats:
        rows = self.sparse_rows if coef.ndim == 1 else None
        product = dot_each(rows, coef, threads) if rows else self.X @ coef
        product -= np.multiply.outer(self.roots, self.offset @ coef)
        return product

    def transposed_times(self, residuals: Floats, threads: int = 1) -> Floats:
        rows = self.sparse_rows if residuals.ndim == 1 else None
        product = add_up(rows, residuals, threads) if rows else self.transposed @ residuals
        product -= np.multiply.outer(self.offset, self.roots @ residuals)
        return product

    def solve(self, alpha: float, targets: Integers) -> Floats:
        return self._descend(alpha, targets, positive=False)

    def solve_positive(self, alpha: float, targets: Integers) -> Floats:
        return self._descend(alpha, targets, positive=True)

    def _descend(self, alpha: float, targets: Integers, *, positive: bool) -> Floats:
        def solve_one(target: int) -> _Descent:
            descent = _Descent(self, np.ascontiguousarray(self.Y[:, target]), alpha)
            descent.solve_positive() if positive else descent.solve()
            return descent

        descents = run(solve_one, targets.tolist(), self.settings.threads)
        self.method = "sparse_cg"
        if self.iterations is None:
            self.iterations = np.zeros(self.n_targets, np.int32)
        self.iterations[targets] = [descent.steps for descent in descents]
        self.converged &= all(descent.converged for descent in descents)
        return np.column_stack([descent.coef for descent in descents])


class _Descent:
    """One target's way to the optimum. It ends on the gradient of the scaled columns."""

    def __init__(self, problem: Iterative, y: Floats, alpha: float) -> None:
        self.problem, self.y, self.alpha = problem, y, alpha
        self.threads = count_threads(None)  # this target's share
        self.varying = problem.spread > problem.noise
        self.curvature = np.where(self.varying, problem.spread**2 + alpha, np.inf)
        self.scaling = 1 / self.curvature
        self.coef, self.steps, self.converged = np.zeros(problem.n_features), 0, False
        settings = problem.settings
        self.budget = settings.max_iter or max(_LEAST_BUDGET, 4 * min(problem.X.shape))
        self.goal = settings.tolerance**2 * (problem.transposed_times(y) ** 2 @ self.scaling)

    def solve(self) -> None:
        """Unscaled steps from zero end at the smallest norm, and scaled ones end soonest.

        So a firm penalty on tall data, which leaves one optimum, gets scaled steps. Otherwise only
        outlandish columns are reined in, unless half the budget goes by.
        """
        curvatures = self.curvature[self.varying]
        is_tall = len(self.y) > len(curvatures)
        if len(curvatures) and not (is_tall and self.alpha > 1e-6 * curvatures.max()):
            usual, reach = np.median(curvatures), _ORDINARY_RANGE**2
            allowed = np.clip(self.curvature, usual / reach, usual * reach)
            preconditioner = np.where(allowed == self.curvature, 1.0, allowed * self.scaling)
            if self.problem.on_trial:
                if (preconditioner[self.varying] == 1).all():
                    self.converged = self._iterate(preconditioner, self.scaling, self.budget)
                return
            self.converged = self._iterate(preconditioner, self.scaling, self.budget // 2)
        if not self.converged:
            self.converged = self._iterate(self.scaling, self.scaling, self.budget - self.steps)

    def solve_positive(self) -> None:
        """Descend on the coefficients that are free to move, cut back to zero, and repeat."""
        while True:
            start, slope = self.coef.copy(), self._slope(self.y - self.problem.times(self.coef))
            scaling = self.scaling * ((start > 0) | (slope > 0))
            self.converged = bool(slope**2 @ scaling <= self.goal)
            if self.converged or self.steps >= self.budget:
                return
            self._iterate(scaling, scaling, min(_STEPS_A_FACE, self.budget - self.steps))
            move, slope_move = self.coef - start, slope * scaling
            self.coef = start
            if not (self._advance(move, slope, 10) or self._advance(slope_move, slope, 60)):
                return

    def _advance(self, move: Floats, slope: Floats, halvings: int) -> bool:
        """Take as much of `move`, cut back to zero, as lowers the loss."""
        for halved in range(halvings):
            change = np.maximum(move / 2**halved, -self.coef)
            fitted = self.problem.times(change)
            if fitted @ fitted + self.alpha * (change @ change) < 1.9 * (slope @ change):
                self.coef = self.coef + change
                return True
        return False

    def _slope(self, residuals: Floats) -> Floats:
        return self.problem.transposed_times(residuals, self.threads) - self.alpha * self.coef

    def _iterate(self, preconditioner: Floats, scaling: Floats, budget: int) -> bool:
        """Conjugate gradients from `coef`. Returns whether the goal was met."""
        residuals = self.y - self.problem.times(self.coef)
        direction, last_size, end = np.zeros_like(self.coef), 1.0, self.steps + budget
        while (squares := (slope := self._slope(residuals)) ** 2) @ scaling > self.goal:
            if self.steps == end:
                return False
            raise_if_stopped()
            size = float(squares @ preconditioner)
            direction *= size / last_size
            direction += preconditioner * slope
            fitted = self.problem.times(direction, self.threads)
            length = size / (fitted @ fitted + self.alpha * (direction @ direction))
            self.coef += length * direction
            residuals -= length * fitted
            self.steps, last_size = self.steps + 1, size
        return True
