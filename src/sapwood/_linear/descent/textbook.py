"""Gradient descent on the mean squared error, with nothing added, and the rates that it can bear.

A *point* is the coefficients followed by the intercept.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from decimal import ROUND_FLOOR, Context
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy.sparse.linalg import LinearOperator, eigsh

from sapwood._core.arrays import Floats, Integers
from sapwood._core.borrowing import borrow
from sapwood._core.compile import kernel
from sapwood._core.keys import generator
from sapwood._data.design import Design
from sapwood._data.lines import Lines, add_line, extent, line_dot, read_ahead

MOST_RECORDED = 10_000_000
"""The most coefficients in a record: 80 MB."""

_BATCHES, _PROBE = 1, 2
_CURVATURE_TOLERANCE = 1e-8
_MOST_WORSENING = 2.0


class Record(NamedTuple):
    losses: Floats
    """At the start, and after each step."""
    steps: Integers
    """Those after which the point was kept. The start is step 0."""
    points: Floats


@dataclass(frozen=True)
class Bowl:
    """The mean squared error, as a function of the point."""

    design: Design
    y: Floats
    fit_intercept: bool

    def at(self, point: Floats, batch: Integers | None = None) -> tuple[float, Floats]:
        """The loss and its gradient, over every row or a batch of them."""
        return self._against(self.y, point, batch)

    def bend(self, direction: Floats, batch: Integers | None = None) -> Floats:
        """The Hessian times a direction, which is the gradient if every target were zero."""
        return self._against(self._zeros, direction, batch)[1]

    def _against(self, y: Floats, point: Floats, batch: Integers | None) -> tuple[float, Floats]:
        def add_up(rows: Integers) -> Floats:
            sums = np.zeros(len(point) + 1)
            _add_gradient(self.design.rows, y, self._weights, rows, point, sums)
            return sums

        if batch is None:
            means = self.design.total(lambda part: add_up(self._every_row[part])) / len(y)
        else:
            means = add_up(batch) / len(batch)
        if not self.fit_intercept:
            means[-2] = 0
        return means[-1], means[:-1]

    @cached_property
    def _weights(self) -> Floats:
        return self.design.weights / self.design.weights.mean()

    @cached_property
    def _every_row(self) -> Integers:
        return np.arange(len(self.y))

    @cached_property
    def _zeros(self) -> Floats:
        return np.zeros(len(self.y))

    @cached_property
    def row_curvatures(self) -> Floats:
        """That of each row's own loss."""
        lengths = np.full(len(self.y), float(self.fit_intercept))
        _add_square_lengths(self.design.rows, lengths)
        return 2 * self._weights * lengths

    @cached_property
    def curvature(self) -> float:
        """The Hessian's largest eigenvalue. Full steps converge at rates below 2 over this."""
        size, trace = self.design.n_features + 1, self.row_curvatures.mean()
        scaled = LinearOperator((size, size), lambda vector: self.bend(vector) / trace, dtype=float)
        start = generator(0, _PROBE).normal(size=size)
        return float(trace * eigsh(scaled, 1, v0=start, tol=_CURVATURE_TOLERANCE)[0][0])

    def bears(self, rate: float, batch_size: float) -> bool:
        """Whether random batches are sure to converge. For full steps, whose size is inf, the
        converse holds too."""
        noise = self.row_curvatures.max() / batch_size
        return bool(
            rate * (self.row_curvatures.mean() + noise) < 2 or rate * (self.curvature + noise) < 2
        )

    def good_rate(self, batch_size: float) -> float:
        """Half of the most that it `bears`, rounded down to one digit."""
        rate = 1 / (self.curvature + self.row_curvatures.max() / batch_size)
        return float(Context(1, ROUND_FLOOR).create_decimal_from_float(rate))


@kernel
def _add_gradient(
    given: Lines, y: Floats, weights: Floats, chosen: Integers, point: Floats, sums: Floats
) -> None:
    """`sums` takes the gradient, and then the loss."""
    rows, coef, gradient = borrow(given), borrow(point), borrow(sums)
    slopes = loss = 0.0
    for row in chosen:
        read_ahead(rows, row)
        error = line_dot(rows, row, coef) + coef[rows.length] - y[row]
        slope = 2 * weights[row] * error
        add_line(rows, row, slope, gradient)
        slopes += slope
        loss += slope * error / 2
    gradient[rows.length], gradient[rows.length + 1] = slopes, loss


@kernel
def _add_square_lengths(given: Lines, lengths: Floats) -> None:
    rows = borrow(given)
    for row in range(rows.n_lines):
        begin, end = extent(rows, row)
        for at in range(begin, end):
            lengths[row] += np.float64(rows.values[at]) ** 2


def shuffled_batches(n_rows: int, size: int, n_steps: int, seed: int) -> Iterator[Integers]:
    """Dealt from a shuffle of the rows, which is renewed when too few are left."""

    def endless() -> Iterator[Integers]:
        random = generator(seed, _BATCHES)
        while True:
            yield from random.permutation(n_rows)[: n_rows // size * size].reshape(-1, size)

    return islice(endless(), n_steps)


def descend(
    bowl: Bowl,
    start: Floats,
    rate: float,
    n_steps: int,
    batches: Iterable[Integers | None],
    batch_size: float,
) -> Record:
    """Take a step for each batch. None is every row, and the size of that is inf.

    Raises a ValueError if the descent diverges, however slowly.
    """
    is_safe = bowl.bears(rate, batch_size)
    if batch_size > 1 and not bowl.bears(rate, math.inf):  # batches follow full steps on average
        raise _divergence(bowl, rate, batch_size)
    stride = -(-n_steps // max(1, MOST_RECORDED // len(start) - 1))
    steps = np.r_[0:n_steps:stride, n_steps]
    record = Record(np.empty(n_steps + 1), steps, np.empty((len(steps), len(start))))
    # Beyond the sure rates, batches may converge or not. The gap to a second descent, which starts
    # a unit away and takes the same batches, tells which, long before the loss would.
    gap, log_growth = generator(0, _PROBE).normal(size=len(start)), 0.0
    gap[-1] *= bowl.fit_intercept
    gap /= math.sqrt((gap * gap).sum())

    point = record.points[0] = start
    record.losses[0], gradient = bowl.at(point)
    if not math.isfinite(record.losses[0]):
        raise ValueError("The squared errors overflow at the start. Rescale y or coef_init.")
    with np.errstate(all="ignore"):
        for step, batch in enumerate(batches, 1):
            point = point - rate * (gradient if batch is None else bowl.at(point, batch)[1])
            record.losses[step], gradient = bowl.at(point)
            if not math.isfinite(record.losses[step]):
                raise _divergence(bowl, rate, batch_size)
            if step % stride == 0 or step == n_steps:
                record.points[-(-step // stride)] = point
            if not is_safe:
                gap = gap - rate * bowl.bend(gap, batch)
                length = np.sqrt((gap * gap).sum())
                gap, log_growth = gap / (length or 1), log_growth + np.log(length)
    if not is_safe:
        worst_start = max(record.losses[0], bowl.at(np.zeros_like(start))[0])
        if not log_growth <= 0 or record.losses[-1] > _MOST_WORSENING * worst_start:
            raise _divergence(bowl, rate, batch_size)
    return record


def _divergence(bowl: Bowl, rate: float, batch_size: float) -> ValueError:
    return ValueError(
        f"Gradient descent diverges at a learning rate of {rate:g}: its steps overshoot by more "
        f"and more. Try learning_rate={bowl.good_rate(batch_size):g}. Standardised columns "
        "usually need far fewer steps."
    )
