"""The units in which the network sees its columns and targets.

A column's *origin* is the value that fills over half of it, or else its mean. Its *scale* is the
root mean square distance from there, over the rows that are anywhere else. For most columns that
is plain standardising. But a rare word or an edge pixel stays zero where it is absent and is about
1 where it is present, whereas dividing by its deviation would let it drown the common columns.
"""

from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy import sparse

from sapwood._core.arrays import Array, Floats, Matrix
from sapwood._core.compile import kernel
from sapwood._data.numeric import check_not_vanishing, check_squares
from sapwood._neural.rows import by_blocks

_ROWS_TO_SETTLE, _OUTGROWN = 30, 2
# At most a sixteenth of any fair sample lies this many deviations out. A few outliers do not count.
_FAR, _FAR_SHARE, _LEAST_FAR_ROWS = 4, 0.25, 8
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


def measure_columns(
    X: Matrix, weights: Floats, threads: int, earlier: Scaling | None = None
) -> Scaling:
    """The weights average 1. Raises `OutOfRange` for a column that cannot be summed."""
    origin = None if earlier is None else earlier.origin
    measure = _measure_blocks if isinstance(X, np.ndarray) else _measure_sparse
    with np.errstate(over="ignore", invalid="ignore"):
        origin, squares, support = measure(X, weights, threads, origin)
        squares = squares / np.where(support > 0, support, 1)
    check_squares(squares)
    check_not_vanishing(squares, support > 0)
    return _merged(earlier, Scaling(origin, np.sqrt(squares), support), X)


def measure_targets(
    Y: Floats, weights: Floats, earlier: Scaling | None, *, counts: bool
) -> Scaling:
    """Means and deviations. Counts are divided by their mean, and have no origin but zero."""
    shares = (weights / weights.sum())[:, None]
    with np.errstate(over="ignore", invalid="ignore"):
        if earlier is not None:
            origin = earlier.origin
        else:
            origin = np.zeros(Y.shape[1]) if counts else Y[0] + (shares * (Y - Y[0])).sum(axis=0)
        distance = np.abs(Y - origin)
        unit = np.where(distance.any(axis=0), distance.max(axis=0), 1)  # so that squares fit
        power = 1 if counts else 2
        scale = unit * (shares * (distance / unit) ** power).sum(axis=0) ** (1 / power)
    if not np.isfinite(scale).all():
        raise ValueError("Input y is too large: its differences overflow. Rescale it.")
    return _merged(earlier, Scaling(origin, scale, np.count_nonzero(distance, axis=0) * 1.0), Y)


def _merged(earlier: Scaling | None, batch: Scaling, X: Matrix) -> Scaling:
    """An earlier scale stays, unless it rests on a few rows or plainly does not fit `X`."""
    if earlier is None:
        return batch
    is_outgrown = (earlier.support < _ROWS_TO_SETTLE) & (batch.scale > _OUTGROWN * earlier.scale)
    needed = max(_FAR_SHARE * X.shape[0], _LEAST_FAR_ROWS)
    suspects = np.flatnonzero((batch.support >= needed) & (batch.scale > _FAR * earlier.scale))
    if len(suspects):
        cells = X[:, suspects] if isinstance(X, np.ndarray) else X[:, suspects].toarray()
        is_far = np.abs(cells - earlier.origin[suspects]) > _FAR * earlier.scale[suspects]
        is_outgrown[suspects] |= is_far.sum(axis=0) >= needed
    scale = np.where(is_outgrown, batch.scale, earlier.scale)
    return Scaling(earlier.origin, scale, earlier.support + batch.support)


def _measure_blocks(
    X: Matrix, weights: Floats, threads: int, origin: Floats | None
) -> tuple[Floats, Floats, Floats]:
    """Each column's origin, its sum of squares about that, and the weight that is away from it."""
    base = origin
    if base is None:
        votes = by_blocks(X, threads, lambda block, part: _vote(block, weights[part]))
        base = reduce(_merge_votes, votes)[0]
    sums = by_blocks(X, threads, lambda block, part: _add_up(block, weights[part], base))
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
        measured = _measure_blocks(X[:, full], weights, threads, known)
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
