"""A table of numbers as the iterative learners read it: row by row, many times over."""

import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np
from scipy import sparse

from sapwood._core.arrays import Array, Floats, Integers, Matrix, read_only
from sapwood._core.borrowing import borrow, tail
from sapwood._core.compile import kernel
from sapwood._core.lanes import LANES, load, load_first, multiply_add, store
from sapwood._core.threads import blocks, run
from sapwood._data.lines import Lines, extent, is_dense, read_ahead
from sapwood._data.numeric import OutOfRange, check_not_vanishing, check_squares, shifted

# A mean this many deviations from zero costs a variance six of its sixteen digits.
_FARTHEST_MEAN = 1e3
# Sparse columns are seldom centred later. Beyond this, nine tenths of one are stored anyway.
_FARTHEST_SPARSE_MEAN = 3
_TASK_CELLS = 600_000
_MOST_TASKS = 64
_CELLS_A_STORED_VALUE = 4
_CELLS_A_ROW = 16
_ROWS_IN_A_RUN = 4096


@dataclass(frozen=True)
class Design:
    """Weighted rows, with the mean and the deviation of each column.

    Learners centre and scale as part of their arithmetic, so an ordinary array is read in place
    and a sparse matrix stays sparse. Only a column whose offset would drown its variation is
    shifted, in a copy. Such a column has next to no zeros to lose.
    """

    X: Matrix
    """Less `origin`. A C-ordered array of float64 or float32, or a CSR matrix of float64."""
    weights: Floats
    origin: Floats
    mean: Floats
    """Of `X` as it is here."""
    deviation: Floats
    """Exactly zero for a constant."""
    threads: int
    kept: Array | None = None
    """Which of the table's columns these are, if some were left out."""

    @classmethod
    def pruned(cls, X: Matrix, weights: Floats | None, threads: int, *, shift: bool) -> "Design":
        """Like `of`, but a very wide sparse matrix, as from hashing, loses its empty columns."""
        if isinstance(X, np.ndarray) or X.nnz > _CELLS_A_STORED_VALUE * X.shape[1]:
            return cls.of(X, weights, threads, shift=shift)
        kept, renamed = np.zeros(X.shape[1], bool), np.empty(X.shape[1], X.indices.dtype)
        kept[X.indices] = kept[0] = True
        columns = np.flatnonzero(kept)
        renamed[columns] = np.arange(len(columns))
        X = sparse.csr_array((X.data, renamed[X.indices], X.indptr), (X.shape[0], len(columns)))
        try:
            return replace(cls.of(X, weights, threads, shift=shift), kept=kept)
        except OutOfRange as error:
            raise OutOfRange(int(columns[error.column])) from None

    @classmethod
    def of(cls, X: Matrix, weights: Floats | None, threads: int, *, shift: bool = True) -> "Design":
        """Raises `OutOfRange` for a column that cannot be summed. Give every row some weight.

        Without `shift`, as for a model with no free intercept, `origin` is zero.
        """
        given = X = by_rows(X)
        weights = read_only(np.ones(X.shape[0]) if weights is None else weights)
        origin = np.zeros(X.shape[1])
        farthest = _FARTHEST_MEAN if isinstance(X, np.ndarray) else _FARTHEST_SPARSE_MEAN
        for attempt in range(3):
            mean, squares = _mean_and_mean_square(X, weights, threads)
            variance = np.maximum(squares - mean**2, 0)
            is_far = mean**2 > farthest**2 * variance
            if attempt == 2 or not is_far.any():
                break
            # First by one of the column's own values, so that a constant becomes exactly zero.
            move = np.where(is_far, mean if attempt else _first_row(X), 0.0)
            move = move.astype(X.dtype)  # so a float32 shift is exact too, as the two are close
            X, origin = shifted(X, move), origin + move
        check_not_vanishing(squares, mean != 0)
        if not shift:
            X, origin, mean = given, np.zeros_like(origin), origin + mean
        return cls(X, weights, origin, mean, np.sqrt(variance), threads)

    @property
    def n_rows(self) -> int:
        return len(self.weights)

    @property
    def n_features(self) -> int:
        return len(self.mean)

    @property
    def is_sparse(self) -> bool:
        return not isinstance(self.X, np.ndarray)

    @cached_property
    def rows(self) -> Lines:
        return Lines.of(self.X)

    @cached_property
    def order(self) -> Integers:
        """The order in which to read the rows.

        Sparse ones of one length come together, since a wrong guess at where a row ends costs the
        processor as much as the row. They move within runs that fit its cache. Keys of 16 bits
        sort fastest, so runs that are a million rows apart are mixed.
        """
        every = np.arange(self.n_rows)
        if not self.is_sparse:
            return every
        keys = every // _ROWS_IN_A_RUN << 8 | np.minimum(np.diff(self.X.indptr), 255)
        return np.argsort(keys.astype(np.uint16), kind="stable")

    @cached_property
    def columns(self) -> Matrix:
        """For a sparse design: its transpose as a CSR matrix, with a last row of ones."""
        X, ones = self.X.tocsc(), np.ones(self.n_rows)
        places = np.concatenate([X.indices, np.arange(self.n_rows, dtype=X.indices.dtype)])
        starts = np.append(X.indptr, X.indptr.dtype.type(len(places)))
        shape = self.n_features + 1, self.n_rows
        return sparse.csr_array((np.concatenate([X.data, ones]), places, starts), shape)

    @cached_property
    def column_lines(self) -> Lines:
        return Lines.of(self.columns)

    @cached_property
    def cells(self) -> int:
        """What a pass over the rows costs, in cells of a dense array."""
        return _cells(self.rows)

    def narrowed(self, coef: Floats) -> Floats:
        """Values for the table's columns, along the last axis, as values for the design's."""
        return coef if self.kept is None else coef.compress(self.kept, axis=-1)

    def widened(self, coef: Floats) -> Floats:
        """The reverse of `narrowed`, as a new array with zeros for the columns left out."""
        if self.kept is None:
            return coef.copy()
        wide = np.zeros((*coef.shape[:-1], len(self.kept)))
        wide[..., np.flatnonzero(self.kept)] = coef
        return wide

    def total(self, work: Callable[[slice], Any], effort: float = 1) -> Any:
        """The sum of `work(part)` over parts of the rows. `effort` is its cost, in passes."""
        return total_over(self.rows, work, self.threads, effort)


def by_rows(X: Matrix) -> Matrix:
    if not isinstance(X, np.ndarray):
        return X.astype(np.float64, copy=False)
    fits_single = X.dtype == np.float32 or X.dtype.itemsize <= 2
    return np.ascontiguousarray(X, np.float32 if fits_single else np.float64)


def _first_row(X: Matrix) -> Floats:
    return X[0] if isinstance(X, np.ndarray) else X[:1].toarray()[0]


def _cells(rows: Lines) -> int:
    stored = len(rows.values) * (_CELLS_A_STORED_VALUE if len(rows.starts) else 1)
    return stored + _CELLS_A_ROW * rows.n_lines


def total_over(rows: Lines, work: Callable[[slice], Any], threads: int, effort: float = 1) -> Any:
    # Each part returns a few lines' worth of sums, which must stay small beside the part itself.
    wanted = min(_cells(rows) * effort / _TASK_CELLS, len(rows.values) / (16 * rows.length))
    return total_in_parts(work, rows.n_lines, wanted, threads)


def total_in_parts(work: Callable[[slice], Any], count: int, most: float, threads: int) -> Any:
    """The sum of `work(part)` over up to `most` parts of `range(count)`, whatever the threads."""
    if most < 2:
        return work(slice(0, count))
    # A power of two is shared evenly among the usual counts of threads.
    n_parts = 1 << int(min(most, _MOST_TASKS)).bit_length() - 1
    size = -(-count // (n_parts * LANES)) * LANES
    return reduce(operator.iadd, run(work, blocks(count, size), threads))


def _mean_and_mean_square(X: Matrix, weights: Floats, threads: int) -> tuple[Floats, Floats]:
    rows, shares = Lines.of(X), weights / weights.sum()

    def add_up(part: slice) -> Floats:
        sums = np.zeros((2, rows.length + LANES))
        _add_moments(rows, shares, part.start, part.stop, sums)
        return sums

    with np.errstate(over="ignore", invalid="ignore"):
        mean, squares = total_over(rows, add_up, threads)[:, : rows.length]
    check_squares(squares)
    return mean, squares


@kernel
def _add_moments(given: Lines, shares: Floats, begin: int, end: int, both: Floats) -> None:
    rows, sums = borrow(given), borrow(both)
    values, places, squares = rows.values, rows.places, tail(sums, both.shape[1])
    for row in range(begin, end):
        (first, last), share = extent(rows, row), shares[row]
        read_ahead(rows, row)
        if is_dense(rows):
            for column in range(0, last - first, LANES):
                cells = load_first(values, first + column, last - first - column)
                store(sums, column, multiply_add(cells, share, load(sums, column)))
                store(squares, column, multiply_add(cells * share, cells, load(squares, column)))
        else:
            for at in range(first, last):
                sums[places[at]] += values[at] * share
                squares[places[at]] += values[at] * share * values[at]
