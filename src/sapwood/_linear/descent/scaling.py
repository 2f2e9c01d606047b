"""What stochastic descent knows of the rows: enough to size its steps, and no part of the model."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sapwood._core.arrays import Floats, Integers
from sapwood._core.borrowing import borrow, prefetch, tail
from sapwood._core.compile import kernel
from sapwood._core.lanes import LANES, load, load_first, multiply_add, store, where
from sapwood._core.threads import blocks, run
from sapwood._data.lines import Lines, is_dense
from sapwood._data.moments import check_squares

_ENOUGH_ROWS = 256
_MISFIT = 2.0
_TASK_CELLS, _MOST_TASKS = 2_000_000, 16
_TILE_ROWS = 4
_TARGET_SAMPLE = 2000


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
            known = self.moments
            if len(columns) != len(self.columns):
                known = np.zeros_like(moments)
                known[:, np.searchsorted(columns, self.columns)] = self.moments
            _pool(known, moments, share, is_open)
        n_rows, total, norm = self.weights
        added_norm = weights.max() * np.sqrt(np.square(weights / weights.max()).sum())
        return Scaling(
            columns,
            moments,
            self.target if y is None else self._target_after(y, share, is_open),
            self.n_measured + is_open * len(weights),
            np.array([n_rows + len(weights), total + weights.sum(), np.hypot(norm, added_norm)]),
        )

    def _target_after(self, y: Floats, share: float, is_open: bool) -> Floats:
        y = y[:: 1 + len(y) // _TARGET_SAMPLE]
        centre, known = self.target if self.n_measured else (_middle(y), 0.0)
        distances = np.abs(y - centre)
        spread = known + share * ((_middle(distances) or distances.mean()) - known)
        return np.array([centre, spread]) if is_open or spread > _MISFIT * known else self.target


def _middle(values: Floats) -> Any:
    return np.partition(values, len(values) // 2)[len(values) // 2]


@kernel
def _pool(known: Floats, batch: Floats, share: float, is_open: bool) -> None:
    """Overwrites `batch`, which is that `share` of all the rows."""
    for j in range(known.shape[1]):
        gap = batch[0, j] - known[0, j]
        batch[1, j] += (1 - share) * gap * gap
        counts = is_open or share * (batch[1, j] - known[1, j]) > (_MISFIT - 1) * known[1, j]
        for k in range(3):
            batch[k, j] = known[k, j] + (share * (batch[k, j] - known[k, j]) if counts else 0.0)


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
    with np.errstate(over="ignore", invalid="ignore"):
        if n_parts < 2:
            total, sums = add_up(slice(0, rows.n_lines))
        else:
            parts = run(add_up, blocks(rows.n_lines, -(-rows.n_lines // n_parts)), threads)
            total, sums = map(sum, zip(*parts, strict=True))
        moments = sums[:, : rows.length] / total
        offset, squares, filled = moments
        first = origin[: rows.length]
        zeros = (1 - filled) * first
        offset -= zeros
        squares += zeros * first
        check_squares(squares + first * first)
    np.maximum(squares - offset * offset, 0, out=squares)
    offset += first
    return moments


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
