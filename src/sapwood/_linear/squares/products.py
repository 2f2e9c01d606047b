"""A sparse matrix times a vector, from either side. SciPy's takes longer, and on one thread."""

import numpy as np

from sapwood._core.arrays import Floats
from sapwood._core.borrowing import borrow
from sapwood._core.compile import kernel
from sapwood._data.design import total_over
from sapwood._data.lines import Lines, add_line, line_dot


def dot_each(rows: Lines, vector: Floats, threads: int) -> Floats:
    """`matrix @ vector`"""
    dots = np.empty(rows.n_lines)
    total_over(rows, lambda part: _dot_each(rows, part.start, part.stop, vector, dots), threads)
    return dots


def add_up(rows: Lines, factors: Floats, threads: int) -> Floats:
    """`factors @ matrix`"""

    def add_part(part: slice) -> Floats:
        sums = np.zeros(rows.length)
        _add_up(rows, part.start, part.stop, factors, sums)
        return sums

    return total_over(rows, add_part, threads)


@kernel
def _dot_each(given: Lines, begin: int, end: int, vector: Floats, dots: Floats) -> int:
    rows, vector = borrow(given), borrow(vector)
    for row in range(begin, end):
        dots[row] = line_dot(rows, row, vector)
    return end - begin  # something for `total_over` to add


@kernel
def _add_up(given: Lines, begin: int, end: int, factors: Floats, sums: Floats) -> None:
    rows, sums = borrow(given), borrow(sums)
    for row in range(begin, end):
        add_line(rows, row, factors[row], sums)
