"""Products of a vector with chosen rows. Dense rows go four at a time, to share its loads."""

from sapwood._core.arrays import Floats, Integers
from sapwood._core.borrowing import prefetch, tail
from sapwood._core.compile import inline, step
from sapwood._core.lanes import (
    LANES,
    lane_sum,
    load,
    load_first,
    load_floats,
    multiply_add,
    spread,
    store,
    store_first,
)
from sapwood._data.lines import Lines, add_line, is_dense, line_dot

_AHEAD = 8


@step
def multiply_rows(
    lines: Lines, rows: Integers, count: int, vector: Floats, start: float, out: Floats
) -> None:
    """`out[:count] = start + matrix[rows[:count]] @ vector`"""
    values, length = lines.values, lines.length
    grouped, whole = count // 4 * 4 if is_dense(lines) else 0, length // LANES * LANES
    for i in range(0, grouped, 4):
        first, second = tail(values, rows[i] * length), tail(values, rows[i + 1] * length)
        third, fourth = tail(values, rows[i + 2] * length), tail(values, rows[i + 3] * length)
        e, f = _later(rows, i + 4) * length, _later(rows, i + 5) * length
        g, h = _later(rows, i + 6) * length, _later(rows, i + 7) * length
        a = b = c = d = spread(0.0)
        for at in range(0, whole, LANES):
            for row in e, f, g, h:
                prefetch(values, row + at)
            part = load(vector, at)
            a = multiply_add(load_floats(first, at), part, a)
            b = multiply_add(load_floats(second, at), part, b)
            c = multiply_add(load_floats(third, at), part, c)
            d = multiply_add(load_floats(fourth, at), part, d)
        if whole < length:
            rest = length - whole
            part = load_first(vector, whole, rest)
            a = multiply_add(load_first(first, whole, rest), part, a)
            b = multiply_add(load_first(second, whole, rest), part, b)
            c = multiply_add(load_first(third, whole, rest), part, c)
            d = multiply_add(load_first(fourth, whole, rest), part, d)
        out[i], out[i + 1] = start + lane_sum(a), start + lane_sum(b)
        out[i + 2], out[i + 3] = start + lane_sum(c), start + lane_sum(d)
    for i in range(grouped, count):
        if not is_dense(lines):
            ahead = lines.starts[_later(rows, i + _AHEAD)]
            for at in range(ahead, ahead + 3 * LANES, LANES):
                prefetch(values, at)
            prefetch(lines.places, ahead)
            prefetch(lines.places, ahead + 2 * LANES)
        out[i] = start + line_dot(lines, rows[i], vector)


@inline
def _later(rows: Integers, i: int) -> int:
    """A row to start loading. The list usually goes on, with those of the next call."""
    return rows[min(i, len(rows) - 1)]


@step
def add_rows(lines: Lines, rows: Integers, count: int, factors: Floats, vector: Floats) -> None:
    """`vector += factors[:count] @ matrix[rows[:count]]`"""
    values, length = lines.values, lines.length
    grouped, whole = count // 4 * 4 if is_dense(lines) else 0, length // LANES * LANES
    for i in range(0, grouped, 4):
        first, second = tail(values, rows[i] * length), tail(values, rows[i + 1] * length)
        third, fourth = tail(values, rows[i + 2] * length), tail(values, rows[i + 3] * length)
        a, b, c, d = factors[i], factors[i + 1], factors[i + 2], factors[i + 3]
        for at in range(0, whole, LANES):
            total = multiply_add(load_floats(first, at), a, load(vector, at))
            total = multiply_add(load_floats(second, at), b, total)
            total = multiply_add(load_floats(third, at), c, total)
            store(vector, at, multiply_add(load_floats(fourth, at), d, total))
        if whole < length:
            rest = length - whole
            total = load_first(first, whole, rest) * a + load_first(second, whole, rest) * b
            total += load_first(third, whole, rest) * c + load_first(fourth, whole, rest) * d
            store_first(vector, whole, rest, total + load_first(vector, whole, rest))
    for i in range(grouped, count):
        add_line(lines, rows[i], factors[i], vector)
