"""The units in which the network sees its columns and targets.

A column's *origin* is the value that fills over half of it, or else its mean. Its *scale* is the
root mean square distance from there, over the rows that are anywhere else. For most columns that
is plain standardising. But a rare word or an edge pixel stays zero where it is absent and is about
1 where it is present, whereas dividing by its deviation would let it drown the common columns.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from sapwood._core.arrays import Array, Floats, Integers, Matrix, read_only
from sapwood._core.compile import kernel
from sapwood._core.threads import blocks, run
from sapwood._data.lines import Lines
from sapwood._data.moments import check_squares
from sapwood._data.numeric import OutOfRange

_BLOCK_CELLS, _LEAST_BLOCK_ROWS, _CELLS_A_THREAD = 100_000, 128, 500_000
_SMALLEST_SQUARE = 1e-280
# Under this share of values, skipping zeros is faster. Either way gives the same bits.
_THIN, _ROWS_TO_JUDGE_BY = 0.25, 64
_ROWS_TO_SETTLE, _OUTGROWN = 30, 2
_MAJORITY = 0.5 + 1e-9  # so that rounding does not decide an even split


class Scaling(NamedTuple):
    origin: Floats
    scale: Floats
    """Zero for a column that has been constant, and so has no say."""
    support: Floats
    """How many rows have been away from the origin."""

    @property
    def inverse(self) -> Floats:
        return np.divide(1, self.scale, out=np.zeros_like(self.scale), where=self.scale > 0)

    def widened(self, batch: "Scaling") -> "Scaling":
        """A scale that rests on a few rows gives way to a much larger one from a later batch."""
        is_outgrown = (self.support < _ROWS_TO_SETTLE) & (batch.scale > _OUTGROWN * self.scale)
        scale = np.where(is_outgrown, batch.scale, self.scale)
        return Scaling(self.origin, scale, self.support + batch.support)


def measure_columns(X: Matrix, weights: Floats, threads: int, origin: Any = None) -> Scaling:
    """About `origin`, if that is given. Weights average 1. Raises `OutOfRange` for a bad column."""
    measure = _measure_dense if isinstance(X, np.ndarray) else _measure_sparse
    with np.errstate(over="ignore", invalid="ignore"):
        origin, squares, support = measure(X, weights, threads, origin)
        squares = squares / np.where(support > 0, support, 1)
    check_squares(squares)
    if len(vanishing := np.flatnonzero((squares < _SMALLEST_SQUARE) & (support > 0))):
        raise OutOfRange(int(vanishing[0]))
    return Scaling(origin, np.sqrt(squares), support)


def measure_targets(Y: Floats, weights: Floats, origin: Any = None, *, counts: bool) -> Scaling:
    """Means and deviations. Counts are divided by their mean, and have no origin but zero."""
    shares = (weights / weights.sum())[:, None]
    with np.errstate(over="ignore", invalid="ignore"):
        if origin is None:
            origin = np.zeros(Y.shape[1]) if counts else Y[0] + (shares * (Y - Y[0])).sum(axis=0)
        distance = np.abs(Y - origin)
        unit = np.where(distance.any(axis=0), distance.max(axis=0), 1)  # so that squares fit
        power = 1 if counts else 2
        scale = unit * (shares * (distance / unit) ** power).sum(axis=0) ** (1 / power)
    if not np.isfinite(scale).all():
        raise ValueError("Input y is too large: its differences overflow. Rescale it.")
    return Scaling(origin, scale, np.count_nonzero(distance, axis=0).astype(np.float64))


def standardise(X: Matrix, scaling: Scaling, dtype: type, threads: int) -> Lines:
    """A scaled copy of `X`. It is sparse if it is mostly zeros, whichever form `X` has."""
    origin, inverse = scaling.origin, scaling.inverse
    if not isinstance(X, np.ndarray):
        if origin.any():
            X = X - sparse.csr_array(np.ones((X.shape[0], 1))) @ sparse.csr_array(origin[None])
            X.sort_indices()
        values = inverse[X.indices]
        values *= X.data
        X = sparse.csr_array((values.astype(dtype, copy=False), X.indices, X.indptr), X.shape)
        return Lines.of(X if X.nnz < _THIN * X.shape[0] * X.shape[1] else X.toarray())
    if (X[:: max(1, len(X) // _ROWS_TO_JUDGE_BY)] != origin).mean() >= _THIN:
        scaled: Array = np.empty(X.shape, dtype)
        _by_blocks(X, threads, lambda block, part: _scale(block, origin, inverse, scaled[part]))
        return Lines.of(scaled)
    starts = np.zeros(len(X) + 1, np.int64)
    _by_blocks(X, threads, lambda block, part: _count_away(block, origin, starts[1:][part]))
    np.cumsum(starts, out=starts)
    values, places = np.empty(starts[-1], dtype), np.empty(starts[-1], np.uint32)
    _by_blocks(
        X,
        threads,
        lambda block, part: _compress(block, origin, inverse, starts[part.start :], values, places),
    )
    return Lines(read_only(values), read_only(places), read_only(starts), *X.shape)


def _by_blocks(X: Array, threads: int, work: Callable[[Floats, slice], Any]) -> list[Any]:
    """Each block is handed over as C-ordered float64, which for such an `X` takes no copy."""
    parts = blocks(len(X), max(_BLOCK_CELLS // X.shape[1], _LEAST_BLOCK_ROWS))
    return run(
        lambda part: work(read_only(np.ascontiguousarray(X[part], np.float64)), part),
        parts,
        min(threads, 1 + X.size // _CELLS_A_THREAD),
    )


def _measure_dense(
    X: Array, weights: Floats, threads: int, origin: Floats | None
) -> tuple[Floats, Floats, Floats]:
    """Each column's origin, its sum of squares about that, and the weight that is away from it."""
    base = origin
    if base is None:
        votes = _by_blocks(X, threads, lambda block, part: _vote(block, weights[part]))
        base = reduce(_merge_votes, votes)[0]
    sums = _by_blocks(X, threads, lambda block, part: _add_up(block, weights[part], base))
    support, distance, squares = reduce(np.add, sums)
    total = weights.sum()
    is_centred = (origin is None) & (total - support < _MAJORITY * total)
    shift = np.where(is_centred, distance / total, 0)
    return base + shift, squares - shift * distance, np.where(is_centred, total, support)


def _measure_sparse(
    X: Matrix, weights: Floats, threads: int, origin: Floats | None
) -> tuple[Floats, Floats, Floats]:
    def column_sums(values: Array) -> Floats:
        return weights @ sparse.csr_array((values, X.indices, X.indptr), X.shape)

    support, squares = column_sums(X.data != 0), column_sums(np.square(X.data, dtype=np.float64))
    found, total = np.zeros(X.shape[1]), weights.sum()
    full = np.flatnonzero(total - support < _MAJORITY * total if origin is None else origin)
    if len(full):
        known = None if origin is None else origin[full]
        measured = _measure_dense(X[:, full].toarray(), weights, threads, known)
        found[full], squares[full], support[full] = measured
    return found, squares, support


def _merge_votes(first: Floats, second: Floats) -> Floats:
    lead = np.where(first[0] == second[0], first[1] + second[1], np.abs(first[1] - second[1]))
    return np.array([np.where(first[1] >= second[1], first[0], second[0]), lead])


def _vote(block: Floats, weights: Floats) -> Floats:
    """Boyer and Moore's vote: one value of each column, and its lead. A majority always wins."""
    votes = np.zeros((2, block.shape[1]))
    _fill_votes(block, weights, *votes)
    return votes


def _add_up(block: Floats, weights: Floats, base: Floats) -> Floats:
    sums = np.zeros((3, block.shape[1]))
    _fill_sums(block, weights, base, *sums)
    return sums


@kernel
def _fill_votes(block: Floats, weights: Floats, leaders: Floats, leads: Floats) -> None:
    for row in range(len(block)):
        weight = weights[row]
        for column in range(len(leaders)):
            value, leader = block[row, column], leaders[column]
            lead = leads[column] + (weight if value == leader else -weight)
            leaders[column], leads[column] = value if lead < 0 else leader, abs(lead)


@kernel
def _fill_sums(
    block: Floats, weights: Floats, base: Floats, support: Floats, sums: Floats, squares: Floats
) -> None:
    for row in range(len(block)):
        weight = weights[row]
        for column in range(len(base)):
            distance = block[row, column] - base[column]
            support[column] += weight if distance != 0 else 0.0
            sums[column] += weight * distance
            squares[column] += weight * distance * distance


@kernel
def _scale(block: Floats, origin: Floats, inverse: Floats, scaled: Array) -> None:
    for row in range(len(block)):
        for column in range(len(origin)):
            scaled[row, column] = (block[row, column] - origin[column]) * inverse[column]


@kernel
def _count_away(block: Floats, origin: Floats, counts: Integers) -> None:
    for row in range(len(block)):
        count = 0
        for column in range(len(origin)):
            count += block[row, column] != origin[column]
        counts[row] = count


@kernel
def _compress(
    block: Floats, origin: Floats, inverse: Floats, starts: Integers, values: Array, places: Array
) -> None:
    for row in range(len(block)):
        # Without a branch: each cell is written, and overwritten if it was at the origin.
        at, end, column = np.uint64(starts[row]), np.uint64(starts[row + 1]), np.uint64(0)
        while at < end and column < np.uint64(len(origin)):
            distance = block[row, column] - origin[column]
            values[at], places[at] = distance * inverse[column], column
            at, column = at + np.uint64(distance != 0), column + np.uint64(1)
