"""What stochastic descent knows of the rows: enough to size its steps, and no part of the model."""

import operator
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from sapwood._core.arrays import Floats, Integers
from sapwood._core.borrowing import borrow, prefetch, tail
from sapwood._core.compile import kernel
from sapwood._core.lanes import LANES, load, load_first, multiply_add, store, where
from sapwood._core.threads import blocks, run
from sapwood._data.lines import Lines, is_dense
from sapwood._data.numeric import check_squares

LEAST_SHARE = 0.05
"""A rarer column is scaled as if it were this common. Standardised, it would swamp its few rows."""

_ENOUGH_ROWS = 256
_MISFIT = 2.0
_TASK_CELLS, _MOST_TASKS = 2_000_000, 16
_TILE_ROWS = 4
_TARGET_SAMPLE = 2000


class Outgrown(NamedTuple):
    """Columns that have turned out to vary far more than was thought."""

    columns: Integers
    centre: Floats
    """The old one."""
    ratio: Floats
    """Of the old variance to the new."""


@dataclass(frozen=True)
class Scaling:
    """The first batch fixes it. See `after` for the exceptions."""

    columns: Integers
    """Those described. The others have been zero in every row, and have no coefficient."""
    moments: Floats
    """(3, columns): the mean, the variance and the share of rows that are not zero."""
    target: Floats
    """A typical target, and a typical distance from it. Outliers move neither."""
    n_measured: int
    weights: Floats
    """Over every batch: the count of rows, and the sum and the Euclidean norm of their weights."""

    @classmethod
    def blank(cls) -> "Scaling":
        return cls(np.zeros(0, np.int64), np.zeros((3, 0)), np.zeros(2), 0, np.zeros(3))

    def fits(self, n_features: int) -> bool:
        """Whether this can be the state of a model so wide. It may come from a damaged file."""
        columns = self.columns
        shapes = columns.shape, self.moments.shape, self.target.shape, self.weights.shape
        return shapes == ((columns.size,), (3, columns.size), (2,), (3,)) and (
            not len(columns) or 0 <= columns.min() <= columns.max() < n_features
        )

    def after(
        self, columns: Integers, moments: Floats, y: Floats | None, weights: Floats
    ) -> "Scaling":
        """With one more batch, whose `columns` include ours. `y` is None for classes.

        The batch counts only while too few rows have been seen, or where it shows a scale to be
        far too small, as for a column that has been constant.
        """
        share = len(weights) / (len(weights) + self.n_measured)
        is_open = self.n_measured < _ENOUGH_ROWS
        if self.n_measured:
            _pool(self.columns, self.moments, columns, moments, share, is_open)
        n_rows, total, norm = self.weights
        added_norm = weights.max() * np.sqrt(np.square(weights / weights.max()).sum())
        return Scaling(
            columns,
            moments,
            self.target if y is None else self._target_after(y, share, is_open),
            self.n_measured + is_open * len(weights),
            np.array([n_rows + len(weights), total + weights.sum(), np.hypot(norm, added_norm)]),
        )

    def outgrown_by(self, later: "Scaling", *, is_centred: bool) -> Outgrown:
        """Rare columns are left out: their variance swings with each batch, and their rate less."""
        common = np.flatnonzero(self.moments[2] >= LEAST_SHARE)
        columns = self.columns[common]
        centre, old = about_centre(self.moments[:, common], is_centred)
        _, new = about_centre(later.moments[:, later.columns.searchsorted(columns)], is_centred)
        has_grown = (old > 0) & (new > _MISFIT * old)
        return Outgrown(columns[has_grown], centre[has_grown], old[has_grown] / new[has_grown])

    def _target_after(self, y: Floats, share: float, is_open: bool) -> Floats:
        y = y[:: 1 + len(y) // _TARGET_SAMPLE]
        centre, known = self.target if self.n_measured else (_middle(y), 0.0)
        distances = np.abs(y - centre)
        spread = known + share * ((_middle(distances) or distances.mean()) - known)
        return np.array([centre, spread]) if is_open or spread > _MISFIT * known else self.target


def about_centre(moments: Floats, is_centred: bool) -> tuple[Floats, Floats]:
    """Each column's centre, which without an intercept is zero, and its mean square about that."""
    mean, variance, _ = moments
    return (mean, variance) if is_centred else (np.zeros_like(mean), variance + mean * mean)


def _middle(values: Floats) -> Any:
    return np.partition(values, len(values) // 2)[len(values) // 2]


@kernel
def _pool(
    known_columns: Integers,
    known: Floats,
    columns: Integers,
    batch: Floats,
    share: float,
    is_open: bool,
) -> None:
    """Overwrites `batch`, which is that `share` of all the rows. Both sets of columns ascend."""
    k = 0
    for j in range(len(columns)):
        mean = variance = filled = 0.0
        if k < len(known_columns) and known_columns[k] == columns[j]:
            mean, variance, filled = known[0, k], known[1, k], known[2, k]
            k += 1
        gap = batch[0, j] - mean
        growth = share * (batch[1, j] + (1 - share) * gap * gap - variance)
        if is_open or growth > (_MISFIT - 1) * variance:
            mean, variance = mean + share * gap, variance + growth
            filled += share * (batch[2, j] - filled)
        batch[0, j], batch[1, j], batch[2, j] = mean, variance, filled


def measure(rows: Lines, weights: Floats, threads: int) -> Floats:
    """`Scaling.moments` in one pass. Raises `OutOfRange` for a column that cannot be summed."""
    # Sums are taken about the first row, so that an offset cannot cancel and a constant is exact.
    origin = np.zeros(rows.length + LANES)
    if len(rows.starts):
        origin[rows.places[: rows.starts[1]]] = rows.values[: rows.starts[1]]
    else:
        origin[: rows.length] = rows.values[: rows.length]

    def add_up(part: slice) -> tuple[float, Floats]:
        sums = np.zeros((3, len(origin)))
        return _add_moments(rows, weights, origin, part.start, part.stop, sums), sums

    n_parts = min(len(rows.values) // max(_TASK_CELLS, 64 * rows.length), _MOST_TASKS)
    if n_parts < 2:
        total, sums = add_up(slice(0, rows.n_lines))
    else:
        parts = run(add_up, blocks(rows.n_lines, -(-rows.n_lines // n_parts)), threads)
        with np.errstate(over="ignore", invalid="ignore"):
            total, sums = (reduce(operator.add, each) for each in zip(*parts, strict=True))
    moments = np.empty((3, rows.length))
    _to_moments(sums, total, origin, moments)
    check_squares(sums[1])
    return moments


@kernel
def _to_moments(sums: Floats, total: float, origin: Floats, moments: Floats) -> None:
    """Adds the zeros in. Leaves each column's size, as a square, in `sums[1]`."""
    for j in range(moments.shape[1]):
        filled, first = sums[2, j] / total, origin[j]
        offset = sums[0, j] / total - (1 - filled) * first
        square = sums[1, j] / total + (1 - filled) * first * first
        moments[0, j], moments[1, j] = first + offset, max(square - offset * offset, 0.0)
        moments[2, j], sums[1, j] = filled, square + first * first


@kernel
def _add_moments(
    given: Lines, each: Floats, about: Floats, begin: int, end: int, three: Floats
) -> float:
    """Over the cells that are not zero: their sum, sum of squares and weight. Returns the rows'."""
    rows, weights, origin, sums = borrow(given), borrow(each), borrow(about), borrow(three)
    squares, filled = tail(sums, len(origin)), tail(sums, 2 * len(origin))
    values, places, length, total = rows.values, rows.places, rows.length, 0.0
    for row in range(begin, end):
        total += weights[row]
    if not is_dense(rows):
        for row in range(begin, end):
            for at in range(rows.starts[row], rows.starts[row + 1]):
                j, weight = places[at], weights[row] if values[at] != 0 else 0.0
                gap = values[at] - origin[j]
                sums[j] += gap * weight
                squares[j] += gap * weight * gap
                filled[j] += weight
        return total
    for first in range(begin, end, _TILE_ROWS):
        for j in range(0, length, LANES):
            a, b, c, middle = load(sums, j), load(squares, j), load(filled, j), load(origin, j)
            for row in range(first, min(first + _TILE_ROWS, end)):
                prefetch(values, (row + _TILE_ROWS) * length + j)
                cells = load_first(values, row * length + j, length - j)
                counted, gaps = where(cells != 0.0, weights[row], 0.0), cells - middle
                a, b = multiply_add(gaps, counted, a), multiply_add(gaps * counted, gaps, b)
                c += counted
            store(sums, j, a)
            store(squares, j, b)
            store(filled, j, c)
    return total
