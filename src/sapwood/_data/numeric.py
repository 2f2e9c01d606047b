"""Tables of plain numbers, as linear models read them: in place, a block of rows at a time."""

import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any, NoReturn

import numpy as np
from scipy import sparse

from sapwood._core.arrays import Array, Floats, Integers, Matrix, read_only
from sapwood._core.checks import column_name, forget_fit, whole_or_unchanged
from sapwood._core.compile import kernel
from sapwood._core.threads import blocks, run
from sapwood._data.schema import learn_features, read_features

ROW_STEP = 192
"""A full block has a multiple of this many rows."""

_BLOCK_CELLS = 160_000  # stays in the second-level cache
_LEAST_BLOCK_ROWS = 4 * ROW_STEP
_SPARSE_BLOCK_CELLS = 4_000_000
_TASK_CELLS = 800_000
_WAVE_CELLS = 4_000_000
_THIN = 0.04  # a fuller sparse matrix is multiplied faster as dense blocks


class OutOfRange(ArithmeticError):
    """A column of `[X | Y]` is not finite, or its squares overflow or vanish."""

    def __init__(self, column: int) -> None:
        super().__init__(column)
        self.column = column


@contextmanager
def fitting(
    estimator: Any, X: Any, *, afresh: bool = True, in_order: bool = True
) -> Iterator[Matrix]:
    """Around a fit to a table of numbers, which it yields as an array or a CSR matrix.

    `afresh` forgets the last fit; without it, the columns must be that fit's. An `OutOfRange`
    becomes a message that names the column. After any failure the estimator is as it was.
    No sparse cell is stored twice. Without `in_order`, a row's cells may be unsorted, as a text
    vectoriser leaves them; SciPy must then not be given the chance to sort the caller's arrays.
    """
    with whole_or_unchanged(estimator):
        if afresh:
            forget_fit(estimator)
        X = (learn_numbers if afresh else read_numbers)(estimator, X)
        is_untidy = sparse.issparse(X) and not X.has_canonical_format
        if is_untidy and (in_order or X.dtype != np.float64 or _repeats_a_cell(X)):
            X = X.astype(np.float64)  # a copy, as the caller's entries must stay in their order
            X.sum_duplicates()
        try:
            yield X
        except OutOfRange as error:
            refuse_column(estimator, X, error.column)


def _repeats_a_cell(X: Matrix) -> bool:
    return _find_repeat(read_only(X.indices), read_only(X.indptr), np.zeros(X.shape[1], np.int64))


@kernel
def _find_repeat(places: Integers, starts: Integers, last_end: Integers) -> bool:
    for row in range(len(starts) - 1):
        for at in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            column = np.uint64(places[at])
            if last_end[column] == starts[row + 1]:
                return True
            last_end[column] = starts[row + 1]
    return False


def learn_numbers(estimator: Any, X: Any) -> Matrix:
    """The table given to `fit`, as an array or a CSR matrix. NaN and inf are found in passing."""
    X = learn_features(estimator, X)
    for index, column in estimator._schema.special.items():
        if column.kind == "category":
            raise ValueError(
                f"In X, {column_name(estimator, index)} holds text or categories, and "
                f"{type(estimator).__name__} takes only numbers. Encode it first, for example "
                "with scikit-learn's OneHotEncoder."
            )
    return _readable(X)


def read_numbers(estimator: Any, X: Any, *, keep_matrix: bool = False) -> Matrix:
    """New rows, as `learn_numbers` read those of the fit.

    `keep_matrix` leaves a CSR matrix in its own class, as a new one costs more than a prediction.
    """
    X = read_features(estimator, X)
    return X if keep_matrix and getattr(X, "format", None) == "csr" else _readable(X)


def _readable(X: Matrix) -> Matrix:
    if not isinstance(X, np.ndarray):
        return sparse.csr_array(X)
    if X.dtype.isnative and X.dtype.char not in "eg":
        return read_only(X)
    return read_only(X.astype(np.float64))  # Numba has no half, long or byte-swapped numbers


def refuse_column(estimator: Any, X: Matrix, column: int) -> NoReturn:
    """Say what is wrong with the column of an `OutOfRange`."""
    model = type(estimator).__name__
    if column >= X.shape[1]:
        raise ValueError(f"Input y is too large for {model}: its squares overflow. Rescale it.")
    cells = X[:, [column]]
    values = cells.data if sparse.issparse(X) else cells
    where = column_name(estimator, column)
    if np.isnan(values).any():
        raise ValueError(
            f"Input X contains NaN in {where}. {model} does not accept missing values: "
            "impute them, or use a tree or a forest."
        )
    if np.isinf(values).any():
        raise ValueError(f"Input X contains infinity in {where}.")
    raise ValueError(
        f"In X, {where} is too large or too small for {model}: weighted, its values must vary "
        "by between 1e-140 and 1e140. Rescale it."
    )


def rows_with_weight(X: Matrix, y: Array, weights: Floats | None) -> tuple[Matrix, Array, Any]:
    """All three, without the rows of weight zero."""
    if weights is None or weights.all():
        return X, y, weights
    rows = np.flatnonzero(weights)
    return X[rows], y[rows], weights[rows]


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
            X = X - sparse.csr_array(np.ones((len(rows), 1))) @ sparse.csr_array(origin[None, :end])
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
