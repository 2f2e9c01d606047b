"""Means and centred cross-products of `[X | Y]`: all that least squares needs of tall data."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np
from scipy import sparse

from sapwood._core.arrays import Floats, Matrix
from sapwood._core.threads import blas_has_small_kernels, blocks, one_blas_thread
from sapwood._data.numeric import check_squares
from sapwood._data.samples import ROW_STEP, Samples

Measured = TypeVar("Measured")

_ORIGIN_ROWS = 15
_MOST_CANCELLATION = 8
# Up to this width, a few thin products of slabs that fit the first-level cache beat one
# symmetric product: by half where BLAS has kernels for small matrices. Elsewhere they lose.
_NARROW = 224
_PANEL = 24


class Centre(NamedTuple):
    """The means of `[X | Y]` as `origin + offset`, since one float rounds a large mean."""

    origin: Floats
    offset: Floats

    @classmethod
    def zero(cls, n_columns: int) -> "Centre":
        return cls(np.zeros(n_columns), np.zeros(n_columns))

    @property
    def mean(self) -> Floats:
        return self.origin + self.offset

    def lift(self, matrix: Floats) -> Floats:
        """`block @ lift(matrix)` is the centred columns times `matrix`."""
        return np.concatenate([-(self.offset @ matrix)[None], matrix])

    def lower(self, products: Floats) -> Floats:
        """`lower(block.T @ matrix)` is the centred columns, transposed, times `matrix`."""
        return products[1:] - np.multiply.outer(self.offset, products[0])

    def intercept(self, coef: Floats) -> Floats:
        """The intercepts that go with coefficients of shape (features, targets)."""
        n = len(coef)
        return (self.origin[n:] - self.origin[:n] @ coef) + (
            self.offset[n:] - self.offset[:n] @ coef
        )


@dataclass(frozen=True)
class Moments:
    """The weighted moments of a set of rows. Those of disjoint sets merge with `+`.

    There is no subtraction, as it would cancel: a fold adds up the blocks that it trains on.
    """

    weight: float
    centre: Centre
    scatter: Floats  # sum of weight * outer(row - mean, row - mean), over the rows of [X | Y]

    @classmethod
    def of(cls, samples: Samples, threads: int = 1) -> "Moments":
        """One pass over the rows. Raises `OutOfRange` for a column that cannot be summed."""

        def measure(origin: Floats) -> tuple[Floats, Floats, Floats]:
            gram = samples.total_of_blocks(_gram, origin, threads)
            if sparse.issparse(gram):
                gram = gram.toarray()
            elif len(gram) <= _NARROW:
                gram = np.where(np.tri(len(gram), dtype=bool), gram, gram.T)
            return gram[0], gram.diagonal(), gram

        with one_blas_thread():
            centre, _, gram = find_centre(samples, measure)
        weight, scatter = float(gram[0, 0]), gram[1:, 1:]
        _add_outer(scatter, centre.offset, -weight)
        return cls(weight, centre, scatter)

    def __add__(self, other: "Moments") -> "Moments":
        weight, (origin, offset) = self.weight + other.weight, self.centre
        gap = (other.centre.origin - origin) + (other.centre.offset - offset)
        share = other.weight / weight
        if share > 0.5:  # the heavier part's origin is the nearer to the mean
            return other + self
        scatter = self.scatter + other.scatter
        _add_outer(scatter, gap, self.weight * share)
        return Moments(weight, Centre(origin, offset + share * gap), scatter)

    def about_zero(self) -> "Moments":
        """The moments for a model with no intercept."""
        scatter = self.scatter.copy()
        with np.errstate(over="ignore", invalid="ignore"):
            _add_outer(scatter, self.centre.mean, self.weight)
        check_squares(scatter.diagonal())
        return Moments(self.weight, Centre.zero(len(scatter)), scatter)


def find_centre(
    samples: Samples, measure: Callable[[Floats], tuple[Floats, Floats, Measured]]
) -> tuple[Centre, Floats, Measured]:
    """The centre, the centred sums of squares, and what `measure` made at the centre's origin.

    `measure(origin)` gives, for each column of the blocks, its product with the first column and
    with itself, and then anything else. It is called again only if the first origin proves poor.
    """
    origin = _typical_row(samples)
    for is_last in (False, False, True):
        sums, squares, measured = measure(origin)
        check_squares(squares[1:])
        offset = sums[1:] / sums[0]
        centred = np.maximum(squares[1:] - offset * sums[1:], 0)
        cancels = squares[1:] > _MOST_CANCELLATION * centred
        moved = np.where(cancels, origin + offset, origin)
        if is_last or np.array_equal(moved, origin):
            break
        origin = moved
    return Centre(origin, offset), centred, measured


def _typical_row(samples: Samples) -> Floats:
    """Medians of a few rows. Each is one of its column's values, so a constant shifts to zero."""
    rows = samples.row_numbers(slice(None, None, max(1, len(samples) // _ORIGIN_ROWS)))
    X, Y, middle = samples.X[rows], samples.Y[rows], len(rows) // 2
    origin, filled = np.zeros(samples.n_columns), np.arange(samples.n_features)
    if sparse.issparse(X):
        filled = np.flatnonzero(np.bincount(X.indices) >= middle)
        X = X[:, filled].toarray()
    origin[filled] = np.sort(X, axis=0)[middle]
    origin[samples.n_features :] = np.sort(Y, axis=0)[middle]
    return origin


def _gram(block: Matrix) -> Matrix:
    """`block.T @ block`; for a narrow dense block only the lower triangle is to be trusted."""
    n_rows, width = block.shape
    suits_slabs = width <= _NARROW and n_rows >= ROW_STEP and blas_has_small_kernels()
    if sparse.issparse(block) or not suits_slabs:
        return block.T @ block
    whole = n_rows // ROW_STEP * ROW_STEP
    slabs = block[:whole].reshape(-1, ROW_STEP, width)
    grams = np.zeros((len(slabs), width, width))
    # NumPy would send a slab times its own transpose to the symmetric routine, so panels differ.
    for panel in blocks(width, min(_PANEL, width - 1)):
        reach = slice(max(panel.stop, min(width, _PANEL + 8)))
        np.matmul(slabs[:, :, panel].mT, slabs[:, :, reach], out=grams[:, panel, reach])
    gram = grams.sum(axis=0)
    return gram if whole == n_rows else gram + _gram(block[whole:])


def _add_outer(matrix: Floats, vector: Floats, factor: float) -> None:
    for part in blocks(len(vector), 128):  # no temporary as large as the matrix
        matrix[part] += np.multiply.outer(factor * vector[part], vector)
