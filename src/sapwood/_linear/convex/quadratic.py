"""A quadratic in some of the coefficients, as coordinate descent reads and moves it."""

from typing import NamedTuple

import numpy as np

from sapwood._core.arrays import Floats, Integers
from sapwood._core.borrowing import tail
from sapwood._core.compile import inline, step
from sapwood._core.lanes import LANES, lane_sum, load_first, spread
from sapwood._core.vectors import add_scaled
from sapwood._data.lines import Lines, add_line, extent, is_dense, line_dot


class Columns(NamedTuple):
    """A Hessian that is held as its factors. Moving a coefficient then costs one column."""

    lines: Lines
    line: Integers
    """Of each coefficient, as is the next."""
    output: Integers
    weights: Floats
    """(outputs, rows), as in `Curvature`. Empty if all are 1."""
    shares: Floats
    """With several outputs, the weights as shares of their row's. Otherwise empty."""
    moved: Floats
    """The weighted change in each raw prediction and, with several outputs, their sum."""
    first_slopes: Floats


NOTHING, NO_NUMBERS = np.empty((0, 0)), np.empty(0, np.int64)
NO_COLUMNS = Columns(
    Lines.of(NOTHING), NO_NUMBERS, NO_NUMBERS, NOTHING, NOTHING, NOTHING, np.empty(0)
)


class Quadratic(NamedTuple):
    coef: Floats
    factors: Floats
    """In the penalty."""
    slopes: Floats
    """Always current if there is a `gram`, and otherwise only after `update_slopes`."""
    diagonal: Floats
    gram: Floats
    """The Hessian, flat, with its rows `stride` apart."""
    stride: int
    """Zero if there is no `gram`, and `columns` stand in."""
    columns: Columns


@inline
def slope_of(quadratic: Quadratic, j: int) -> float:
    if quadratic.stride:
        return quadratic.slopes[j]
    columns = quadratic.columns
    lines, base = columns.lines, columns.output[j] * columns.lines.length
    slope = columns.first_slopes[j] + line_dot(lines, columns.line[j], tail(columns.moved, base))
    return slope - _coupling(columns, j) if len(columns.shares) else slope


@step
def _coupling(columns: Columns, j: int) -> float:
    lines, total = columns.lines, 0.0
    shares = tail(columns.shares, columns.output[j] * lines.length)
    (first, last), moved = extent(lines, columns.line[j]), tail(columns.moved, len(columns.shares))
    if is_dense(lines):
        sums = spread(0.0)
        for i in range(0, lines.length, LANES):
            rest = lines.length - i
            cells = load_first(lines.values, first + i, rest) * load_first(shares, i, rest)
            sums += cells * load_first(moved, i, rest)
        return lane_sum(sums)
    for at in range(first, last):
        total += lines.values[at] * shares[lines.places[at]] * moved[lines.places[at]]
    return total


@inline
def change_by(quadratic: Quadratic, j: int, slope: float, value: float) -> float:
    """What setting a coefficient, whose slope is known, would add to the quadratic."""
    shift = value - quadratic.coef[j]
    return shift * (slope + shift * quadratic.diagonal[j] / 2)


@step
def move(quadratic: Quadratic, j: int, value: float) -> int:
    """Set a coefficient. Returns the cells that it took."""
    change, size = value - quadratic.coef[j], len(quadratic.coef)
    quadratic.coef[j] = value
    if quadratic.stride:
        add_scaled(quadratic.slopes, change, tail(quadratic.gram, j * quadratic.stride), size)
        return size
    columns = quadratic.columns
    base = columns.output[j] * columns.lines.length
    if len(columns.shares):
        _add_weighted(columns, j, change, tail(columns.moved, len(columns.shares)))
    return _add_weighted(columns, j, change, tail(columns.moved, base))


@inline
def _add_weighted(columns: Columns, j: int, change: float, moved: Floats) -> int:
    lines = columns.lines
    first, last = extent(lines, columns.line[j])
    values = tail(lines.values, first)
    weights = tail(columns.weights, columns.output[j] * lines.length)
    if not len(columns.weights):
        add_line(lines, columns.line[j], change, moved)
    elif is_dense(lines):
        for i in range(last - first):
            moved[i] += change * values[i] * weights[i]
    else:
        places = tail(lines.places, first)
        for at in range(last - first):
            moved[places[at]] += change * values[at] * weights[places[at]]
    return last - first


@step
def update_slopes(quadratic: Quadratic) -> None:
    if not quadratic.stride:
        for j in range(len(quadratic.coef)):
            quadratic.slopes[j] = slope_of(quadratic, j)


@step
def find_diagonal(quadratic: Quadratic) -> None:
    columns, lines = quadratic.columns, quadratic.columns.lines
    for j in range(len(quadratic.coef)):
        if quadratic.stride:
            quadratic.diagonal[j] = max(quadratic.gram[j * (quadratic.stride + 1)], 0.0)
            continue
        (first, last), total = extent(lines, columns.line[j]), 0.0
        for at in range(first, last):
            i = at - first if is_dense(lines) else lines.places[at] + 0  # as a signed int
            pair = columns.output[j] * lines.length + i
            rest = 1 - columns.shares[pair] if len(columns.shares) else 1.0
            weight = columns.weights[pair] if len(columns.weights) else 1.0
            total += lines.values[at] ** 2 * weight * rest
        quadratic.diagonal[j] = total
