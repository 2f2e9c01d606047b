"""The rows or the columns of a matrix, dense or sparse, behind the same few operations."""

from typing import NamedTuple

import numpy as np

from sapwood._core.arrays import Array, Floats, Integers, Matrix, read_only
from sapwood._core.borrowing import prefetch, tail
from sapwood._core.compile import inline
from sapwood._core.lanes import LANES
from sapwood._core.vectors import add_scaled, dot

_AHEAD = 1024
_NO_PLACES, _NO_STARTS = read_only(np.empty(0, np.uint32)), read_only(np.empty(0, np.int64))


class Lines(NamedTuple):
    """One type for both kinds of matrix, so that a kernel is written and compiled once."""

    values: Array
    places: Integers
    """Where in its line each value lies. Empty if dense."""
    starts: Integers
    """Where each line begins in `values`, and the last one ends. Empty if dense."""
    n_lines: int
    length: int

    @classmethod
    def of(cls, X: Matrix) -> "Lines":
        """The rows of a C-ordered array or a CSR matrix. For columns, pass such a transpose."""
        if isinstance(X, np.ndarray):
            return cls(read_only(X.reshape(-1)), _NO_PLACES, _NO_STARTS, *X.shape)
        places = np.ascontiguousarray(X.indices, np.int32).view(np.uint32)
        parts = np.ascontiguousarray(X.data), places, np.ascontiguousarray(X.indptr, np.int64)
        values, places, starts = map(read_only, parts)
        return cls(values, places, starts, *X.shape)


@inline
def is_dense(lines: Lines) -> bool:
    return len(lines.starts) == 0


@inline
def extent(lines: Lines, line: int) -> tuple[int, int]:
    """Where a line begins and ends in `values`."""
    if is_dense(lines):
        return line * lines.length, (line + 1) * lines.length
    return lines.starts[line], lines.starts[line + 1]


@inline
def read_ahead(lines: Lines, line: int) -> None:
    """For a pass in order. With work between the lines, the processor does not look far enough."""
    if is_dense(lines) and lines.length < _AHEAD:
        for at in range(line * lines.length, (line + 1) * lines.length, LANES):
            prefetch(lines.values, at + _AHEAD)


@inline
def line_dot(lines: Lines, line: int, vector: Floats) -> float:
    (begin, end), values, places = extent(lines, line), lines.values, lines.places
    if is_dense(lines):
        return dot(tail(values, begin), vector, end - begin)
    total = 0.0
    for at in range(begin, end):
        total += values[at] * vector[places[at]]
    return total


@inline
def add_line(lines: Lines, line: int, factor: float, vector: Floats) -> None:
    """`vector += factor * line`"""
    (begin, end), values, places = extent(lines, line), lines.values, lines.places
    if is_dense(lines):
        add_scaled(vector, factor, tail(values, begin), end - begin)
    else:
        for at in range(begin, end):
            vector[places[at]] += factor * values[at]
