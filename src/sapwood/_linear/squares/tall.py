"""More rows than columns: solve from the moments, and go back to the rows only when in doubt."""

from functools import cached_property

import numpy as np
from scipy import sparse

from sapwood._core.arrays import Array, Floats, Integers, Matrix
from sapwood._data.moments import Moments
from sapwood._data.samples import Samples
from sapwood._linear.squares.factor import Factor
from sapwood._linear.squares.problem import (
    LEAST_SLACK,
    MOST_MAGNIFICATION,
    REFINE_ABOVE,
    REFINE_TWICE_ABOVE,
    Problem,
    Recorder,
    Settings,
)
from sapwood._linear.squares.triangles import back_solve, invert, pivoted_cholesky, row_squares

_LEAST_PIVOT = 1e-10
_SMALL_LEVERAGE = 0.02


class Tall(Problem):
    def __init__(
        self, samples: Samples, settings: Settings, moments: Moments | None = None
    ) -> None:
        super().__init__(samples, settings)
        moments = moments or Moments.of(samples, settings.threads)
        centre = moments.centre
        self.drift = (centre.offset if settings.fit_intercept else centre.mean)[: self.n_features]
        if not settings.fit_intercept:
            moments = moments.about_zero()
        self.weight, self.centre, self.scatter = moments.weight, moments.centre, moments.scatter
        self.spread = np.sqrt(np.maximum(self.scatter.diagonal()[: self.n_features], 0))

    @cached_property
    def _varying(self) -> Integers:
        return np.flatnonzero(self.spread > self.noise)

    def solve(self, alpha: float, targets: Integers) -> Floats:
        if alpha and (found := self._ridge_inverse(alpha)):
            basis, inverse, magnification = found
            coef = np.zeros((self.n_features, len(targets)))
            wanted = self.n_features + targets
            coef[basis], _ = self._regress(wanted, basis, inverse, alpha, _passes(magnification))
            return coef
        return self.solve_stably(alpha, targets)

    def _cholesky(self, alpha: float) -> tuple[Integers, Floats]:
        """The columns that are plainly independent, and the factor of their normal equations."""
        varying = self._varying
        floor = self.noise[varying] / np.sqrt(_LEAST_PIVOT)
        scale = np.maximum(np.hypot(self.spread[varying], np.sqrt(alpha)), floor)
        matrix = self.scatter[np.ix_(varying, varying)]
        matrix.flat[:: len(matrix) + 1] += alpha
        matrix /= scale
        matrix /= scale[:, None]
        order, upper = pivoted_cholesky(matrix, _LEAST_PIVOT)
        upper *= scale[order]
        return varying[order], upper

    def _magnification(self, basis: Integers, inverse: Floats, alpha: float) -> Floats:
        """Each column's variance inflation."""
        return row_squares(inverse) * (self.spread[basis] ** 2 + alpha)

    def _ridge_inverse(self, alpha: float) -> tuple[Integers, Floats, Floats] | None:
        """The inverse factor of the penalised normal equations, if they can be trusted."""
        basis, upper = self._cholesky(alpha)
        if len(basis) < len(self._varying):
            return None
        inverse = invert(upper, overwrite=True)
        magnification = self._magnification(basis, inverse, alpha)
        return (basis, inverse, magnification) if magnification.sum() < MOST_MAGNIFICATION else None

    @cached_property
    def factor(self) -> Factor:
        return self._factor_by_cholesky() or self.factor_by_qr()

    def _factor_by_cholesky(self) -> Factor | None:
        basis, upper = self._cholesky(0.0)
        inverse = invert(upper)
        magnification = self._magnification(basis, inverse, 0.0)
        noise_reach = np.einsum("ij,ij,i->j", inverse, inverse, self.noise[basis] ** 2)
        if magnification.sum() > MOST_MAGNIFICATION or noise_reach.max(initial=0) >= 1:
            return None
        # The moments cannot tell a tied column from a nearly tied one, but its residuals can.
        tied = np.setdiff1d(self._varying, basis, assume_unique=True)
        if len(tied) and not len(basis):
            return None
        wanted = np.concatenate([tied, np.arange(self.n_features, self.samples.n_columns)])
        passes = max(_passes(magnification), min(len(tied), 1))
        answers, unexplained = self._regress(wanted, basis, inverse, 0.0, passes)
        ties, solution = answers[:, : len(tied)], answers[:, len(tied) :]
        factor = Factor(basis, tied, upper, ties, solution, self.spread, self.noise)
        if len(tied) and (unexplained[: len(tied)] > factor.tie_noise()).any():
            return None
        return factor.settled()

    def _regress(
        self, wanted: Integers, basis: Integers, inverse: Floats, alpha: float, passes: int
    ) -> tuple[Floats, Floats]:
        """Regress some columns of `[X | Y]` on the basis, refined by passes over the rows.

        Also gives the norms of the residuals, as the last pass found them.
        """
        answers = inverse @ (inverse.T @ self.scatter[np.ix_(basis, wanted)])
        unexplained = np.empty(0)
        for _ in range(passes):
            products = self._residual_products(self._residual_maker(wanted, basis, answers))
            step = inverse.T @ (self.centre.lower(products[:-1])[basis] - alpha * answers)
            answers += inverse @ step
            unexplained = np.sqrt(np.maximum(products[-1] - row_squares(step.T), 0))
        return answers, unexplained

    def _residual_maker(self, wanted: Integers, basis: Integers, answers: Floats) -> Floats:
        """The matrix that turns a block into the residuals of the wanted columns."""
        maker = np.zeros((self.samples.n_columns, len(wanted)))
        maker[basis] = -answers
        maker[wanted, np.arange(len(wanted))] = 1
        return self.centre.lift(maker)

    def _residual_products(self, maker: Floats) -> Floats:
        """The residuals times each column of the blocks and, in a last row, times themselves."""

        def multiply(block: Matrix) -> Floats:
            residuals = block @ maker
            return np.vstack([block.T @ residuals, row_squares(residuals.T)])

        return self.samples.total_of_blocks(multiply, self.centre.origin, self.settings.threads)

    def leave_one_out(self, alphas: Floats, record: Recorder | None) -> Floats:
        """A row's error when left out is its residual over one minus its leverage."""
        basis, axes, shrinkage, on_axes, is_benign = self._diagonalise(alphas)
        wanted = np.repeat(np.arange(self.n_features, self.samples.n_columns), len(alphas))
        coefs = axes @ (on_axes[:, :, None] * shrinkage[:, None]).reshape(len(basis), len(wanted))
        maker = self._residual_maker(wanted, basis, coefs)

        # The intercept is one more axis, which no alpha shrinks.
        rotation = np.zeros((self.samples.n_columns, 1 + len(basis)))
        rotation[basis, 1:] = axes
        rotation = self.centre.lift(rotation)
        rotation[0, 0] = self.settings.fit_intercept / np.sqrt(self.weight)
        shrinkage = np.vstack([np.ones(len(alphas)), shrinkage])
        are_small = len(self.samples) * _SMALL_LEVERAGE > 4 * len(shrinkage)
        leverages = _Leverages(rotation, shrinkage, rough=is_benign and are_small)

        def squared_errors(part: slice) -> Floats:
            block = self.samples.block(part, self.centre.origin)
            errors = (block @ maker).reshape(-1, self.n_targets, len(alphas))
            slack = 1 - leverages(block)
            errors /= np.maximum(slack, LEAST_SLACK)[:, None]
            if slack.min() < LEAST_SLACK:
                self.refit_without(part, slack < LEAST_SLACK, alphas, errors)
            if record:
                record(part, errors)
            return np.einsum("ijk,ijk->jk", errors, errors)

        return self.samples.total(squared_errors, self.settings.threads)

    def _diagonalise(self, alphas: Floats) -> tuple[Integers, Floats, Floats, Floats, bool]:
        """Axes on which ridge regression is diagonal for every alpha.

        Returns the basis; the axes; their shrinkage by each alpha, such that the inverse of the
        normal equations is `axes @ diag(shrinkage) @ axes.T`; the targets on those axes; and
        whether the columns are tame enough for float32. Whitening comes first, as the plain
        eigenvectors would lose a small column beside a large one.
        """
        least, found = alphas.min(), self._ridge_inverse(alphas.min())
        if found and found[2].sum() < REFINE_TWICE_ABOVE:
            basis, inverse, magnification = found
            penalty, whitened = inverse, inverse.T @ self.scatter[basis, self.n_features :]
            in_range = np.abs(np.log10(self.spread[basis])).max(initial=0) < 20
            is_benign = in_range and magnification.max(initial=0) < REFINE_ABOVE
            is_benign &= self.scatter.diagonal().max() < 1e40 and 1e-40 < self.weight < 1e40
        else:
            factor, is_benign = self.factor, False
            basis = factor.basis
            upper, whitened = np.hsplit(factor.penalised(least), [len(basis)])
            inverse = invert(upper)
            penalty = back_solve(upper, factor.norm_root().T, transposed=True).T
        if row_squares(penalty).sum() * alphas.max() < 1e6:
            stiffness, turn = np.linalg.eigh(penalty.T @ penalty)
        else:
            turn, roots, _ = np.linalg.svd(penalty.T)
            stiffness = roots**2
        shrinkage = 1 / (1 + np.multiply.outer(stiffness, alphas - least))
        return basis, inverse @ turn, shrinkage, turn.T @ whitened, bool(is_benign)


class _Leverages:
    """The leverages of a block's rows under each alpha.

    In long data they are tiny, and matter only as `1 - leverage`. If `rough`, float32 then gives
    that to nine digits in half the time.
    """

    def __init__(self, rotation: Floats, shrinkage: Floats, *, rough: bool) -> None:
        self.rotation, self.shrinkage, self.rough = rotation, shrinkage, rough
        if rough:
            # Alphas are told apart by tiny differences, so those are summed on their own.
            self.from_differences = np.eye(shrinkage.shape[1])
            self.from_differences[0] = 1
            differences = np.hstack([shrinkage[:, :1], shrinkage[:, 1:] - shrinkage[:, :1]])
            self.single = rotation.astype(np.float32), differences.astype(np.float32)

    def __call__(self, block: Matrix) -> Floats:
        if self.rough and not sparse.issparse(block):
            leverages = _weighted_squares(block.astype(np.float32), *self.single)
            if leverages[:, 0].max() < _SMALL_LEVERAGE:
                return leverages @ self.from_differences
        return _weighted_squares(block, self.rotation, self.shrinkage)


def _weighted_squares(block: Matrix, rotation: Array, weights: Array) -> Array:
    turned = block @ rotation
    return np.square(turned, out=turned) @ weights


def _passes(magnification: Floats) -> int:
    """How many rounds of refinement make up for the digits that the normal equations lose."""
    if magnification.sum() > REFINE_TWICE_ABOVE:
        return 2
    return int(magnification.max(initial=0) > REFINE_ABOVE)
