"""A design's rows with their columns standardised, as far as a Newton step needs them."""

from functools import cached_property

import numpy as np

from sapwood._core.arrays import Array, Floats, Integers, read_only
from sapwood._core.borrowing import borrow, tail
from sapwood._core.compile import kernel
from sapwood._core.lanes import LANES, aligned, lane_sum, load_first, spread
from sapwood._data.lines import Lines, extent, is_dense, read_ahead
from sapwood._linear.convex.objective import Objective


class Standardised:
    """It depends on no loss, so objectives that differ only in theirs may share it in turn."""

    def __init__(self, objective: Objective) -> None:
        self.design, self.centre, spread = objective.design, objective.centre, objective.spread
        self.scale = np.divide(1, spread, np.zeros_like(spread), where=spread > 0)
        self.width = -(-len(spread) // LANES) * LANES
        self._n_copied = 0

    @cached_property
    def sizes(self) -> Floats:
        """The squared length of each row, in the order of `design.order`."""
        design, sizes = self.design, np.empty(self.design.n_rows)

        def measure(part: slice) -> int:
            _measure(design.rows, design.order[part], self.centre, self.scale, sizes[part])
            return 0

        design.total(measure)
        return sizes

    def lines(self, rows: Integers) -> tuple[Lines, Integers]:
        """A float32 copy with a column for the intercept, and the line of each of `rows` in it.

        A row is copied when it is first asked for, so a sample costs no more than its size.
        """
        values, places, starts, line_of_row = self._room
        if len(new := rows[line_of_row[rows] < 0]):
            source = self.design.rows, new, self.centre, self.scale
            _copy(*source, self._n_copied, self.width, values, places, starts)
            line_of_row[new] = np.arange(self._n_copied, self._n_copied + len(new))
            self._n_copied += len(new)
        arrays = read_only(values), read_only(places), read_only(starts)
        return Lines(*arrays, self.design.n_rows, self.width), line_of_row[rows]

    @cached_property
    def _room(self) -> tuple[Array, Integers, Integers, Integers]:
        n_rows, is_sparse = self.design.n_rows, self.design.is_sparse
        size = len(self.design.rows.values) + n_rows if is_sparse else n_rows * self.width
        places = np.empty(size * is_sparse, np.uint32)
        starts = np.zeros((n_rows + 1) * is_sparse, np.int64)
        return aligned(size, np.float32), places, starts, np.full(n_rows, -1)


@kernel
def _measure(
    given: Lines, rows: Integers, given_centre: Floats, given_scale: Floats, sizes: Floats
) -> None:
    lines, centre, scale = borrow(given), borrow(given_centre), borrow(given_scale)
    for i in range(len(rows)):
        read_ahead(lines, rows[i])
        (first, last), squares, size = extent(lines, rows[i]), spread(0.0), 1.0
        if is_dense(lines):
            for at in range(0, lines.length, LANES):
                rest = lines.length - at
                cells = load_first(lines.values, first + at, rest) - load_first(centre, at, rest)
                cells *= load_first(scale, at, rest)
                squares += cells * cells
        else:
            for at in range(first, last):
                size += (lines.values[at] * scale[lines.places[at]]) ** 2
        sizes[i] = size + lane_sum(squares)


@kernel
def _copy(
    given: Lines,
    rows: Integers,
    given_centre: Floats,
    given_scale: Floats,
    n_copied: int,
    width: int,
    given_values: Array,
    given_places: Integers,
    starts: Integers,
) -> None:
    lines, centre, scale = borrow(given), borrow(given_centre), borrow(given_scale)
    length = lines.length
    for i in range(len(rows)):
        (first, last), line = extent(lines, rows[i]), n_copied + i
        start = line * width if is_dense(lines) else starts[line]
        cells, values = tail(lines.values, first), tail(borrow(given_values), start)
        values[last - first] = scale[length]
        if is_dense(lines):
            for j in range(length):
                values[j] = (cells[j] - centre[j]) * scale[j]
            continue
        places = tail(borrow(given_places), start)
        for j in range(last - first):
            places[j] = lines.places[first + j]
            values[j] = cells[j] * scale[places[j]]
        places[last - first], starts[line + 1] = length, start + last - first + 1
