"""What a step does with one row.

A dense row is centred as it is read. A sparse row is read as it is stored, and the caller accounts
for the centre with a few numbers.
"""

from sapwood._core.arrays import Floats, Integers
from sapwood._core.borrowing import prefetch, tail
from sapwood._core.compile import inline
from sapwood._core.lanes import (
    LANES,
    Lanes,
    lane_sum,
    load,
    load_first,
    load_floats,
    multiply_add,
    spread,
    store,
)
from sapwood._data.lines import extent, is_dense, line_dot
from sapwood._linear.descent.job import Table

_ROWS_AHEAD, _CELLS_AHEAD, _MOST_FETCHED = 12, 400, 256


@inline
def rows_ahead(table: Table) -> int:
    rows = table.rows
    return min(_ROWS_AHEAD, 1 + _CELLS_AHEAD * rows.n_lines // (1 + len(rows.values)))


@inline
def fetch(table: Table, order: Integers, place: int) -> None:
    """Ask for a row that is coming up: the processor cannot foresee a shuffle."""
    if place + _ROWS_AHEAD >= len(order):
        return
    rows, later = table.rows, order[place + _ROWS_AHEAD]
    prefetch(table.y, later)
    if len(table.weights):
        prefetch(table.weights, later)
    begin, end = extent(rows, order[place])
    if is_dense(rows):
        for at in range(begin, min(end, begin + _MOST_FETCHED), LANES):
            prefetch(rows.values, at)
        prefetch(rows.values, end - 1)
        return
    prefetch(rows.starts, later)
    for line in range(4):  # a count that varied with the row would be mispredicted
        prefetch(rows.values, min(begin + line * LANES, end))
    for line in range(2):
        prefetch(rows.places, min(begin + line * 2 * LANES, end))


@inline
def _centred(cells: Floats, centre: Floats, j: int) -> Lanes:
    return load_floats(cells, j) - load(centre, j)


@inline
def _last_centred(cells: Floats, centre: Floats, j: int, length: int) -> Lanes:
    return load_first(cells, j, length - j) - load(centre, j)


@inline
def row_dot(table: Table, row: int, coef: Floats) -> float:
    rows, centre = table.rows, table.centre
    if not is_dense(rows):
        return line_dot(rows, row, coef)
    cells, length, j = tail(rows.values, row * rows.length), rows.length, 0
    even = odd = spread(0.0)
    while j + 2 * LANES <= length:
        even = multiply_add(_centred(cells, centre, j), load(coef, j), even)
        odd = multiply_add(_centred(cells, centre, j + LANES), load(coef, j + LANES), odd)
        j += 2 * LANES
    while j < length:
        even = multiply_add(_last_centred(cells, centre, j, length), load(coef, j), even)
        j += LANES
    return lane_sum(even + odd)


@inline
def row_size(table: Table, row: int, pace: Floats) -> float:
    """`sum(pace * row**2)` of a dense row."""
    rows, centre = table.rows, table.centre
    cells, length, j = tail(rows.values, row * rows.length), rows.length, 0
    even = odd = spread(0.0)
    while j + 2 * LANES <= length:
        first, second = _centred(cells, centre, j), _centred(cells, centre, j + LANES)
        even = multiply_add(first * load(pace, j), first, even)
        odd = multiply_add(second * load(pace, j + LANES), second, odd)
        j += 2 * LANES
    while j < length:
        last = _last_centred(cells, centre, j, length)
        even = multiply_add(last * load(pace, j), last, even)
        j += LANES
    return lane_sum(even + odd)


@inline
def sparse_sums(table: Table, row: int, coef: Floats, pace: Floats) -> tuple[float, float, float]:
    """The sums of `row * coef`, `pace * row**2` and `pace * row * centre`."""
    rows, centre = table.rows, table.centre
    values, places = rows.values, rows.places
    product = size = overlap = 0.0
    for at in range(rows.starts[row], rows.starts[row + 1]):
        value, j = values[at], places[at]
        product += value * coef[j]
        size += value * pace[j] * value
        overlap += value * pace[j] * centre[j]
    return product, size, overlap


@inline
def add_row(table: Table, row: int, amount: float, pace: Floats, vector: Floats) -> None:
    """`vector += amount * pace * row`"""
    rows, centre = table.rows, table.centre
    (begin, end), values, places = extent(rows, row), rows.values, rows.places
    if not is_dense(rows):
        for at in range(begin, end):
            vector[places[at]] += values[at] * pace[places[at]] * amount
        return
    cells, length, j = tail(values, begin), rows.length, 0
    while j + LANES <= length:
        paced = _centred(cells, centre, j) * load(pace, j)
        store(vector, j, multiply_add(paced, amount, load(vector, j)))
        j += LANES
    if j < length:
        paced = _last_centred(cells, centre, j, length) * load(pace, j)
        store(vector, j, multiply_add(paced, amount, load(vector, j)))
