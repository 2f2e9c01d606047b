"""Weighted rows as least squares reads them: in place, a block at a time."""

import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np
from scipy import sparse

from sapwood._core.arrays import Array, Floats, Integers, Matrix, read_only
from sapwood._core.compile import kernel
from sapwood._core.threads import blocks, run
from sapwood._data.numeric import shifted

ROW_STEP = 192
"""A full block has a multiple of this many rows."""

_BLOCK_CELLS = 160_000  # stays in the second-level cache
_LEAST_BLOCK_ROWS = 4 * ROW_STEP
_SPARSE_BLOCK_CELLS = 4_000_000
_TASK_CELLS = 800_000
_WAVE_CELLS = 4_000_000
_THIN = 0.04  # a fuller sparse matrix is multiplied faster as dense blocks


@dataclass(frozen=True)
class Samples:
    """A set of weighted rows of `X` and `Y`. It copies neither, so a fold costs only its index.

    Learners see it as *blocks*: float64 matrices `sqrt(weight) * [1 | X - origin | Y - origin]`.
    An origin near the means keeps sums of squares from cancelling. Blocks of a thin sparse `X`
    are sparse, so its origin should be zero in most columns.
    """

    X: Matrix
    Y: Array  # (rows of X, targets): float64, or the numbers of classes
    weights: Floats | None  # one for each row of X
    rows: Integers | None  # those in use, all with weight; None for every row

    @classmethod
    def of(cls, X: Matrix, y: Array, weights: Floats | None = None) -> "Samples":
        rows = None if weights is None or weights.all() else np.flatnonzero(weights)
        return cls(X, read_only(np.ascontiguousarray(y.reshape(len(y), -1))), weights, rows)

    def take(self, rows: Integers) -> "Samples":
        """The given rows of `X`, less those of weight zero."""
        rows = np.asarray(rows, np.int64)
        return replace(self, rows=rows if self.weights is None else rows[self.weights[rows] > 0])

    def __len__(self) -> int:
        return len(self.Y if self.rows is None else self.rows)

    @property
    def n_features(self) -> int:
        return int(self.X.shape[1])

    @property
    def n_columns(self) -> int:
        """Features and targets together."""
        return self.n_features + self.Y.shape[1]

    @cached_property
    def is_thin(self) -> bool:
        """Whether blocks are sparse."""
        return sparse.issparse(self.X) and self.X.nnz < _THIN * len(self.Y) * self.n_features

    def row_numbers(self, part: slice = slice(None)) -> Integers:
        if self.rows is None:
            return np.arange(*part.indices(len(self)))
        return np.ascontiguousarray(self.rows[part])

    def gather(self) -> tuple[Matrix, Array, Floats | None]:
        """`X`, `Y` and the weights at these rows: copies, unless they are all the rows."""
        if (rows := self.rows) is None:
            return self.X, self.Y, self.weights
        return self.X[rows], self.Y[rows], None if self.weights is None else self.weights[rows]

    def block(self, part: slice, origin: Floats) -> Matrix:
        if self.is_thin:
            roots, X, Y = self.pieces(part, origin)
            return sparse.hstack([sparse.csr_array(roots[:, None]), X, sparse.csr_array(Y)], "csr")
        X, Y, rows = self.X, self.Y, self.row_numbers(part)
        roots, block = self._roots(rows), np.empty((len(rows), 1 + self.n_columns))
        if sparse.issparse(X):
            X, Y, rows = read_only(X[rows].toarray()), read_only(Y[rows]), np.arange(len(rows))
        _fill_block(X, Y, rows, roots, origin, block)
        return block

    def pieces(self, part: slice, origin: Floats) -> tuple[Floats, Matrix, Floats]:
        """A block's first column, features and targets. Sparse features always stay sparse."""
        X, end = self.X, self.n_features
        if not sparse.issparse(X):
            block = self.block(part, origin)
            return block[:, 0].copy(), block[:, 1 : 1 + end], block[:, 1 + end :]
        rows = self.row_numbers(part)
        if self.rows is not None or len(rows) < len(self.Y):
            X = X[rows]
        X, roots = X.astype(np.float64, copy=False), self._roots(rows)
        if origin[:end].any():
            X = shifted(X, origin[:end])
        if self.weights is not None:
            weighted = X.data * np.repeat(roots, np.diff(X.indptr))
            X = sparse.csr_array((weighted, X.indices, X.indptr), X.shape)
        return roots, X, (self.Y[rows] - origin[end:]) * roots[:, None]

    def _roots(self, rows: Integers) -> Floats:
        return np.ones(len(rows)) if self.weights is None else np.sqrt(self.weights[rows])

    def total_of_blocks(
        self,
        work: Callable[[Matrix], Any],
        origin: Floats,
        threads: int,
        combine: Callable[[Any, Any], Any] = operator.iadd,
        **sizes: int,
    ) -> Any:
        """`total`, for work that needs nothing but each block."""
        return self.total(lambda part: work(self.block(part, origin)), threads, combine, **sizes)

    def total(
        self,
        work: Callable[[slice], Any],
        threads: int,
        combine: Callable[[Any, Any], Any] = operator.iadd,
        least_rows: int = _LEAST_BLOCK_ROWS,
    ) -> Any:
        """Combine `work(part)` over the blocks, in an order that the threads cannot change."""
        width = 1 + self.n_columns
        cells = _SPARSE_BLOCK_CELLS if self.is_thin else _BLOCK_CELLS
        size = max(cells // width, least_rows) // ROW_STEP * ROW_STEP
        parts = blocks(len(self), size)
        if len(parts) > 1:
            # glibc keeps freed memory up to twice the largest allocation it has seen freed. Without
            # this untouched one, each block's temporaries are paged in anew, at twice the time.
            np.empty(8 * _BLOCK_CELLS)

        def serve(task: slice) -> Any:
            with np.errstate(over="ignore", invalid="ignore"):  # callers check what comes out
                return reduce(combine, map(work, parts[task]))

        tasks = blocks(len(parts), max(1, _TASK_CELLS // (size * width)))
        if len(tasks) == 1:
            return serve(tasks[0])
        # A result can be a width x width matrix, so only one wave of them is held at a time.
        total: list[Any] = []
        for wave in blocks(len(tasks), max(threads, _WAVE_CELLS // width**2)):
            results = run(serve, tasks[wave], threads)
            with np.errstate(over="ignore", invalid="ignore"):
                total = [reduce(combine, total + results)]
            del results
        return total[0]


@kernel
def _fill_block(
    X: Array, Y: Floats, rows: Integers, roots: Floats, origin: Floats, block: Floats
) -> None:
    n_rows, n_features = len(rows), X.shape[1]
    if abs(X.strides[1]) <= abs(X.strides[0]):
        for i in range(n_rows):
            row, root = rows[i], roots[i]
            for j in range(n_features):
                block[i, 1 + j] = (X[row, j] - origin[j]) * root
    else:
        # Eight columns fill a cache line of the block, and are few enough streams to prefetch.
        whole = n_features // 8 * 8
        for first in range(0, whole, 8):
            for i in range(n_rows):
                row, root = np.uint64(rows[i]), roots[i]
                for k in range(8):
                    at = np.uint64(first + k)
                    block[i, np.uint64(1) + at] = (X[row, at] - origin[at]) * root
        for last in range(whole, n_features):
            for i in range(n_rows):
                block[i, 1 + last] = (X[rows[i], last] - origin[last]) * roots[i]
    for i in range(n_rows):
        block[i, 0] = roots[i]
    for k in range(Y.shape[1]):
        for i in range(n_rows):
            block[i, 1 + n_features + k] = (Y[rows[i], k] - origin[n_features + k]) * roots[i]
