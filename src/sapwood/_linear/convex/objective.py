"""A loss over the rows of a design plus a penalty, and a point that moves down it."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sapwood._core.arrays import Array, Floats, Integers
from sapwood._core.borrowing import borrow, on_stack, tail
from sapwood._core.compile import kernel
from sapwood._core.lanes import (
    LANES,
    lane_numbers,
    lane_sum,
    load,
    load_pairs,
    multiply_add,
    spread,
    store,
    where,
)
from sapwood._core.losses import SOFTMAX, Response, differentiate, normalise, sum_losses
from sapwood._core.threads import raise_if_stopped
from sapwood._data.design import Design
from sapwood._data.lines import Lines
from sapwood._linear.convex.line_search import FLAT_ENOUGH, search_line
from sapwood._linear.convex.penalty import Penalty
from sapwood._linear.convex.products import add_rows, multiply_rows

LOOSEST = 1e-2
"""The most tolerance that a solver is given."""

_BLOCK_CELLS, _MOST_BLOCK_ROWS = 4000, 256
_FIRST_LENGTH = 2.0  # from no model, a classifier's first Newton step goes about half way
_ROUNDING = 1e-13
_SMALL = 3_000_000  # multiplications for an exact Newton step


class Loss(NamedTuple):
    """As in `Response`, with a `y` and a weight for each row of the design."""

    kind: int
    y: Array
    weights: Floats
    n_outputs: int = 1
    parameter: float = math.inf


class Outcome(NamedTuple):
    steps: int
    shortfall: float
    """How far above its minimum the objective may be, at most or by estimate."""
    converged: bool


class Objective:
    """Its point `coef` is (outputs, features + 1), with the intercepts last.

    All is in the design's own units. Solvers centre and scale only what they solve for a step.
    """

    def __init__(
        self, design: Design, loss: Loss, penalty: Penalty, intercept_factor: float | None
    ) -> None:
        """`intercept_factor` is the intercept's in the penalty: 0 if free, and None for none."""
        self.design, self.loss, self.penalty = design, loss, penalty
        self.intercept_factor, self.rows = intercept_factor, design.order
        self.factors = np.ones(design.n_features + 1)
        self.factors[-1] = 1.0 if intercept_factor is None else intercept_factor
        n_rows, padded = len(self.rows), (len(self.rows) // LANES + 1) * LANES
        y, weights = np.zeros((2, padded))
        order = self.rows if design.is_sparse else slice(None)
        y[:n_rows], weights[:n_rows] = loss.y[order], loss.weights[order]
        self.weight = float(weights.sum())
        raw, self._last_raw = np.zeros((2, loss.n_outputs, padded))
        log_total = np.zeros(padded if loss.kind == SOFTMAX else 0)
        self.response = Response(
            loss.kind,
            np.array([loss.parameter], float),
            y,
            weights,
            raw,
            log_total,
            np.zeros((padded, 2)),
        )
        self.coef = np.zeros((loss.n_outputs, len(self.factors)))
        self.slopes, self.loss_value = self.coef, math.inf
        self._length, self._was_guessed, self._has_slid = _FIRST_LENGTH, False, False
        self.is_small = (n_rows + self.coef.size) * self.coef.size**2 < _SMALL

    @property
    def value(self) -> float:
        return self.loss_value + self.penalty.value(self.coef * self.factors)

    def goal(self, tolerance: float) -> float:
        """A share of the objective, but no less than rounding allows."""
        return max(tolerance, _ROUNDING) * self.value + _ROUNDING / 10 * self.weight

    @cached_property
    def centre(self) -> Floats:
        """What solvers subtract from each column, which the intercept makes up for."""
        centre = np.zeros(len(self.factors))
        is_separable = self.intercept_factor == 0 or self.penalty.is_smooth
        if self.intercept_factor is not None and is_separable and not self.design.is_sparse:
            centre[:-1] = self.design.mean
        return centre

    @cached_property
    def spread(self) -> Floats:
        """The root mean square of each centred column. Zero where a coefficient has no effect."""
        spread = np.full(len(self.factors), float(self.intercept_factor is not None))
        spread[:-1] = np.hypot(self.design.deviation, self.design.mean - self.centre[:-1])
        return spread

    @cached_property
    def size(self) -> Floats:
        """The root mean square of each column as it stands, which slopes are summed from."""
        return np.append(np.hypot(self.design.deviation, self.design.mean), 1.0)

    @cached_property
    def tilt(self) -> Floats:
        """Times the coefficients of centred columns, it gives the intercept times its factor."""
        return np.append(-self.centre[:-1], 1.0) * self.factors[-1]

    def centred(self, slopes: Floats) -> Floats:
        """Slopes for the coefficients of centred columns."""
        return slopes - slopes[:, -1:] * self.centre

    def uncentred(self, direction: Floats) -> Floats:
        """A change to the coefficients of centred columns, as a change to `coef`. In place."""
        direction[:, -1] -= direction @ self.centre
        return direction

    def answer(self) -> tuple[Floats, Floats]:
        """The coefficients and the intercepts, for the columns as they were given."""
        coef = self.coef[:, :-1]
        return self.design.widened(coef), self.coef[:, -1] - coef @ self.design.origin

    def point(self, coef: Floats, intercept: Floats) -> Floats:
        """The reverse of `answer`."""
        coef = self.design.narrowed(coef)
        intercept = (intercept + coef @ self.design.origin) * (self.intercept_factor is not None)
        return np.column_stack([coef * (self.spread[:-1] > 0), intercept])

    def move_to(self, coef: Floats) -> None:
        self.coef, self._has_slid = coef, False
        self._pass(predicts=True, differentiates=True)

    def slide(self, step: Floats) -> None:
        """Take a last step without reading the rows. To go on from there, `settle` first."""
        self.coef, self._has_slid = self.coef + step, True

    def settle(self) -> None:
        if self._has_slid:
            self.move_to(self.coef)

    def refresh(self) -> None:
        """After a change to `response`."""
        self._pass(predicts=False, differentiates=True)

    def advance(self, direction: Floats, longest: float = math.inf) -> float:
        """Go to about the lowest point along a direction. Returns the multiple of it taken."""
        start, value, scaled = self.coef, self.value, direction * self.factors
        first_slope = np.vdot(self.slopes, direction) - self.penalty.slope(
            start * self.factors, -scaled
        )
        if not first_slope < 0:
            return 0.0
        self._last_raw[:] = self.response.raw
        # If the length is guessed right, one reading of the rows gives predictions and slopes.
        # Far from the optimum it is much as it was, and near it 1.
        is_far = -first_slope > 0.1 * value
        guess = max(min(self._length, longest, _FIRST_LENGTH), 1.0) if is_far else 1.0
        self.coef, is_hopeful = start + guess * direction, len(start) == 1 or self._was_guessed
        self._pass(predicts=True, differentiates=is_hopeful)
        ceiling, flat = value + _ROUNDING * value, -2 * FLAT_ENOUGH * first_slope
        if is_hopeful and self.value <= ceiling:
            slope = np.vdot(self.slopes, direction) + self.penalty.slope(
                self.coef * self.factors, scaled
            )
            if slope <= flat and (slope >= -flat or longest == guess):
                self._length = guess
                return guess
        change = (self.response.raw - self._last_raw) / guess

        def measure(length: float) -> tuple[bool, float]:
            loss, slope = self._along(change, length)
            point = start * self.factors + length * scaled
            is_lower = loss + self.penalty.value(point) <= ceiling
            return is_lower, slope + self.penalty.slope(point, scaled)

        self._length = search_line(measure, first_slope, guess, longest)
        self.coef, self._was_guessed = start + self._length * direction, self._length == guess
        self.refresh()
        return self._length

    def try_step(self, step: Floats) -> bool:
        """Take a whole step, unless it raises the objective by more than rounding."""
        start, ceiling = self.coef, self.value + self.goal(0)
        self.move_to(start + step)
        if not (is_taken := self.value <= ceiling):
            self.move_to(start)
        return is_taken

    def largest_move(self) -> float:
        """The most that the last `advance` changed a raw prediction."""
        return float(abs(self.response.raw - self._last_raw).max())

    def _pass(self, *, predicts: bool, differentiates: bool) -> None:
        raise_if_stopped()
        lines, coef = self.design.rows, self.coef

        def work(part: slice) -> Floats:
            sums = np.zeros(coef.size + 1)
            span = part.start, part.stop
            _pass(lines, self.rows, self.response, coef, *span, predicts, differentiates, sums)
            return sums

        sums = self.design.total(work)
        if differentiates:
            self.slopes, self.loss_value = sums[:-1].reshape(coef.shape), float(sums[-1])
            if self.intercept_factor is None:
                self.slopes[:, -1] = 0

    def _along(self, change: Floats, length: float) -> Floats:
        """The loss and its slope, with the raw predictions put this far along a change."""

        def work(part: slice) -> Floats:
            found = _along(self.response, self._last_raw, change, length, part.start, part.stop)
            return np.array(found)

        effort = len(change) * LANES * self.design.n_rows / self.design.cells
        return self.design.total(work, effort)


@kernel
def _pass(
    given_lines: Lines,
    given_rows: Integers,
    given_response: Response,
    given_coef: Floats,
    begin: int,
    end: int,
    predicts: bool,
    differentiates: bool,
    given_sums: Floats,
) -> None:
    """Add the slopes, and after them the loss, to `sums`. A block is read from memory once."""
    lines, response, sums = borrow(given_lines), borrow(given_response), borrow(given_sums)
    coef, (n_outputs, width) = borrow(given_coef), given_coef.shape
    size = _BLOCK_CELLS * n_outputs * lines.n_lines // (len(lines.values) + 1)
    size = min((size // LANES + 1) * LANES, _MOST_BLOCK_ROWS)
    gradients = on_stack(np.float64, _MOST_BLOCK_ROWS)
    sloping = on_stack(np.int64, _MOST_BLOCK_ROWS)
    for first in range(begin, end, size):
        last, rows = min(first + size, end), tail(borrow(given_rows), first)
        for k in range(n_outputs if predicts else 0):
            raw = tail(response.raw, k * len(response.y) + first)
            intercept = coef[(k + 1) * width - 1]
            multiply_rows(lines, rows, last - first, tail(coef, k * width), intercept, raw)
        if not differentiates:
            continue
        if response.kind == SOFTMAX:
            normalise(response, first, last)
        sums[len(sums) - 1] += sum_losses(response, response.weights, first, last)
        for k in range(n_outputs):
            differentiate(response, k, first, last)
            count, total = 0, 0.0
            for i in range(last - first):
                gradient = response.pairs[2 * (first + i)]
                gradients[count], sloping[count] = gradient, rows[i]
                count, total = count + (gradient != 0), total + gradient
            add_rows(lines, sloping, count, gradients, tail(sums, k * width))
            sums[(k + 1) * width - 1] += total


@kernel
def _along(
    given: Response, given_start: Floats, given_change: Floats, length: float, begin: int, end: int
) -> tuple[float, float]:
    response, start, change = borrow(given), borrow(given_start), borrow(given_change)
    stride, loss, slope = len(response.y), 0.0, spread(0.0)
    for first in range(begin, end, _MOST_BLOCK_ROWS):
        last = min(first + _MOST_BLOCK_ROWS, end)
        for base in range(0, len(start), stride):
            for i in range(base + first, base + last, LANES):
                store(response.raw, i, multiply_add(load(change, i), length, load(start, i)))
        if response.kind == SOFTMAX:
            normalise(response, first, last)
        loss += sum_losses(response, response.weights, first, last)
        for k in range(len(start) // stride):
            differentiate(response, k, first, last)
            for i in range(first, last, LANES):
                term = load_pairs(response.pairs, 2 * i)[0] * load(change, k * stride + i)
                slope += where(lane_numbers() < last - i, term, 0.0)
    return loss, lane_sum(slope)
