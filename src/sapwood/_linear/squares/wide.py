"""No more rows than columns: solve for one number a row, from the products of pairs of rows."""

from functools import cached_property

import numpy as np
from scipy import sparse

from sapwood._core.arrays import Floats, Integers
from sapwood._core.threads import blocks, run
from sapwood._linear.squares.iterative import Iterative
from sapwood._linear.squares.nonnegative import MOST_COLUMNS
from sapwood._linear.squares.problem import LEAST_SLACK, MOST_MAGNIFICATION, Problem, Recorder
from sapwood._linear.squares.triangles import invert, pivoted_cholesky, row_squares, triangle

_LEAST_TILE, _MOST_TILE, _LEAST_TILES = 64, 256, 4
_FEW_ALPHAS = 6  # an eigendecomposition costs about this many inverses


class Wide(Iterative):
    @cached_property
    def _level(self) -> Floats:
        """The unit vector over the rows that the intercept absorbs; zero if there is none."""
        return self.roots * (self.settings.fit_intercept / np.sqrt(self.weight))

    @cached_property
    def _kernel(self) -> tuple[Floats, float]:
        """Products of the centred rows, and the eigenvalue put in place of the zero of `_level`."""
        X, level = self.X, self._level
        kernel = np.empty((len(level), len(level)))

        def multiply(part: slice) -> None:
            if sparse.issparse(X):
                kernel[part] = (X[part] @ transposed).toarray()
            else:
                before = slice(part.start)
                kernel[part, part] = X[part] @ X[part].T
                np.matmul(X[part], X[before].T, out=kernel[part, before])
                kernel[before, part] = kernel[part, before].T

        transposed = X.T.tocsr() if sparse.issparse(X) else None
        tile = min(max(-(-len(kernel) // _LEAST_TILES), _LEAST_TILE), _MOST_TILE)
        parts = blocks(len(kernel), tile)[::-1]
        run(multiply, parts, self.settings.threads)
        filler, along = float(kernel.diagonal().max()) or 1.0, kernel @ level
        along -= (level @ along + filler) / 2 * level
        for part in parts:
            kernel[part] -= np.outer(level[part], along) + np.outer(along[part], level)
        return kernel, filler

    def _inverse(self, alpha: float) -> tuple[Integers, Floats] | None:
        """An order of the rows and the penalised kernel's inverse factor, if it can be trusted."""
        kernel, filler = self._kernel
        matrix = kernel.copy()
        matrix.flat[:: len(matrix) + 1] += alpha
        floor = max((filler + alpha) / MOST_MAGNIFICATION, self._noise_floor if not alpha else 0)
        order, upper = pivoted_cholesky(matrix, floor)
        if len(order) < len(kernel):
            return None
        inverse = invert(upper, overwrite=True)
        return (order, inverse) if row_squares(inverse).sum() * floor < 1 else None

    @property
    def _noise_floor(self) -> float:
        """An eigenvalue of the kernel that noise could account for."""
        return float(self.noise.max() ** 2 + self.noise @ self.noise / len(self.roots))

    def solve(self, alpha: float, targets: Integers) -> Floats:
        if not (found := self._inverse(alpha)):
            return self.solve_stably(alpha, targets)
        (order, inverse), Y = found, self.Y[:, targets]
        coef, dual = np.zeros((self.n_features, len(targets))), np.zeros_like(Y)
        residuals, step = Y, np.empty_like(Y)
        magnification = row_squares(inverse).max() * (self._kernel[1] + alpha)
        for refinement in range(1 + (magnification > 1e2) + (magnification > 1e6)):
            if refinement:
                residuals = Y - self.times(coef) - alpha * dual
            step[order] = inverse @ (inverse.T @ residuals[order])
            dual += step
            coef += self.transposed_times(step)
        coef[self.spread == 0] = 0
        return coef

    def solve_positive(self, alpha: float, targets: Integers) -> Floats:
        if alpha and self.n_features > MOST_COLUMNS:  # any number of them may come out positive
            return super().solve_positive(alpha, targets)
        return Problem.solve_positive(self, alpha, targets)

    def singular_values(self) -> Floats:
        if self.method == "qr":
            return super().singular_values()
        (kernel, filler), level = self._kernel, self._level
        squares = np.linalg.eigvalsh(kernel - np.outer(filler * level, level))
        return np.sqrt(squares[int(self.settings.fit_intercept) :][::-1])

    def leave_one_out(self, alphas: Floats, record: Recorder | None) -> Floats:
        """A row's error when left out is its dual value over its diagonal entry of the inverse."""
        filler = self._kernel[1]
        pairs = []
        if len(alphas) <= _FEW_ALPHAS and alphas.min() > 1e-6 * filler:
            pairs = run(self._dual_by_cholesky, alphas.tolist(), self.settings.threads)
        duals, diagonals = (
            (np.stack(part, axis=-1) for part in zip(*pairs, strict=True))
            if pairs and all(pairs)
            else self._duals_by_spectrum(alphas)
        )
        slack = diagonals - np.outer(self._level**2, 1 / (filler + alphas))
        least = LEAST_SLACK * slack.max(axis=0)
        errors = duals / np.maximum(slack, least)[:, None]
        self.refit_without(slice(None), slack < least, alphas, errors)
        if record:
            record(slice(None), errors)
        return np.einsum("ijk,ijk->jk", errors, errors)

    def _dual_by_cholesky(self, alpha: float) -> tuple[Floats, ...]:
        if not (found := self._inverse(alpha)):
            return ()
        order, inverse = found
        back = np.argsort(order)
        return (inverse @ (inverse.T @ self.Y[order]))[back], row_squares(inverse)[back]

    def _duals_by_spectrum(self, alphas: Floats) -> tuple[Floats, Floats]:
        kernel, filler = self._kernel
        values, vectors = np.linalg.eigh(kernel)
        if values[0] + alphas.min() < 1e-9 * values[-1]:
            # Squaring has lost the small values. Largest first, the columns themselves keep them.
            X = self.X.toarray() if sparse.issparse(self.X) else self.X
            columns = (X - np.outer(self.roots, self.offset)).T[np.argsort(-self.spread)]
            columns = np.vstack([np.sqrt(filler) * self._level, columns])
            _, roots, transposed = np.linalg.svd(triangle(columns))
            values, vectors = roots**2, transposed.T
        shrinkage = 1 / np.add.outer(values, alphas)
        on_axes = (vectors.T @ self.Y)[:, :, None] * shrinkage[:, None]
        return np.tensordot(vectors, on_axes, 1), np.square(vectors, out=vectors) @ shrinkage
