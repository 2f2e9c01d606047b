"""A Newton step by conjugate gradients.

The products take nearly all the time. They run over a float32 copy of just the rows that curve the
loss, standardised, which often fits the processor's cache when the table does not. Its rounding
only bends a step: the slopes, which decide where the steps end, are exact.
"""

import math
from typing import NamedTuple

import numpy as np

from sapwood._core.arrays import Floats, Integers
from sapwood._core.borrowing import borrow, is_raised, on_stack, tail
from sapwood._core.compile import inline, kernel, step
from sapwood._core.lanes import aligned
from sapwood._core.team import Team, await_finish, await_task, claim, finish, open_phase
from sapwood._core.threads import raise_if_stopped, stop_flag
from sapwood._core.vectors import add_scaled, dot
from sapwood._data.lines import Lines
from sapwood._linear.convex.curvature import Curvature
from sapwood._linear.convex.objective import Objective
from sapwood._linear.convex.products import add_rows, multiply_rows
from sapwood._linear.convex.standardised import Standardised

_BLOCK_CELLS, _MOST_BLOCK_ROWS = 8000, 256
_PART_CELLS, _MOST_PARTS = 100_000, 16
# The loss's share of the preconditioner. A smaller one than the truth keeps wide problems, whose
# many flat directions all have the penalty's curvature, from being spread apart.
_LOSS_SHARE = 0.001
_SURE_RESIDUAL = 1e-8


class _Pairs(NamedTuple):
    """The pairs of row and output that have weight, by block of rows and then by output."""

    lines: Lines
    line: Integers
    row: Integers
    """Within its block."""
    weight: Floats
    share: Floats
    """Of its row's weight."""
    value: Floats
    """Scratch."""
    starts: Integers
    n_outputs: int


class _System(NamedTuple):
    """In standardised units. Vectors are (outputs, width), with the width padded for lanes."""

    pairs: _Pairs
    ridge: Floats
    tilt: Floats
    """A penalised intercept adds `outer(tilt, tilt)` to the Hessian. Otherwise this is empty."""
    preconditioner: Floats
    flatness: Floats
    """One over the curvature that each coefficient is sure to have."""
    vectors: Floats
    """The answer, the residual, the direction, and a product with it for each part of the rows."""
    means: Floats
    """Scratch, of one width."""
    board: Integers
    seats: int
    stop: Integers


class Effort(NamedTuple):
    forcing: float
    """Stop once an iteration adds less than this share of the mean gain so far,"""
    residual: float
    """and the squared residual has fallen to this share."""
    goal: float
    """But make sure of a gain that is less than this."""
    budget: float
    """In cells."""


def solve_by_conjugate_gradients(
    objective: Objective,
    standardised: Standardised,
    curvature: Curvature,
    slopes: Floats,
    damping: float,
    effort: Effort,
) -> tuple[Floats | None, float, float]:
    """The step for centred columns, or None if it is over the budget; its gain; and its cost."""
    pairs, cost = _list_pairs(standardised, curvature)
    (n_outputs, n_columns), width, scale = slopes.shape, standardised.width, standardised.scale
    most_parts = min(cost / _PART_CELLS, cost / (20 * n_outputs * width), _MOST_PARTS)
    n_parts = 1 << max(int(most_parts), 1).bit_length() - 1
    vectors = aligned((3 + n_parts) * n_outputs * width).reshape(-1, n_outputs, width)
    vectors[1, :, :n_columns] = slopes * -scale

    l2, ridge, tilt = objective.penalty.l2, np.zeros(width), np.zeros(0)
    ridge[: n_columns - 1] = l2 * scale[:-1] ** 2
    mass = curvature.masses()[:, None] + 1e-12 * objective.weight
    diagonal, least = ridge + (damping + _LOSS_SHARE * mass), ridge + 1e-12 * mass
    least[:, n_columns - 1 :] = _LOSS_SHARE * mass  # every row curves the intercept
    if objective.intercept_factor:
        tilt = math.sqrt(l2) * scale * objective.tilt
        diagonal[:, n_columns - 1] += tilt[-1] ** 2

    seats = min(n_parts, objective.design.threads)
    team = Team(seats, lambda seat: _solve(system, seat, effort, 0))
    shared = vectors, np.empty(width), team.board, seats, stop_flag()
    system = _System(pairs, ridge + damping, tilt, 1 / diagonal, 1 / least, *shared)
    cost += 8 * n_outputs * width
    affordable = effort.budget / cost
    try:
        team.rouse()
        gain, steps = _solve(system, 0, effort, int(min(affordable, 10 * slopes.size + 100)))
    finally:
        team.dismiss()
    raise_if_stopped()
    step = None if steps + 1 > affordable else vectors[0, :, :n_columns] * scale
    return step, gain, steps * cost


def _list_pairs(standardised: Standardised, curvature: Curvature) -> tuple[_Pairs, float]:
    """Also what a product with them costs."""
    (rows, weights), design = curvature, standardised.design
    (n_outputs, n_rows), row_cells = weights.shape, design.cells / design.n_rows
    block = int(min(max(_BLOCK_CELLS * n_outputs // row_cells, 8), _MOST_BLOCK_ROWS)) // 4 * 4
    lines, line_of_row = standardised.lines(rows)
    size = np.count_nonzero(weights) + 1
    starts = np.zeros(-(-n_rows // block) * n_outputs + 1, np.int64)
    (line, row), (weight, share, value) = np.zeros((2, size), np.int64), np.empty((3, size))
    pairs = _Pairs(lines, line, row, weight, share, value, starts, n_outputs)
    _fill_pairs(weights, line_of_row, block, pairs)
    return pairs, size * row_cells


@kernel
def _fill_pairs(weights: Floats, line_of_row: Integers, block: int, pairs: _Pairs) -> None:
    (n_outputs, n_rows), count = weights.shape, 0
    totals = on_stack(np.float64, _MOST_BLOCK_ROWS)
    for first in range(0, n_rows, block):
        for i in range(min(block, n_rows - first)):
            totals[i] = 0.0
            for k in range(n_outputs):
                totals[i] += weights[k, first + i]
        for k in range(n_outputs):
            for i in range(min(block, n_rows - first)):
                pairs.line[count], pairs.row[count] = line_of_row[first + i], i
                pairs.weight[count] = weight = weights[k, first + i]
                pairs.share[count] = weight / totals[i]
                count += weight != 0
            pairs.starts[first // block * n_outputs + k + 1] = count


@kernel
def _solve(given: _System, seat: int, effort: Effort, most_steps: int) -> tuple[float, int]:
    """Seat 0 leads, and returns the gain and the steps taken. Other seats help with products."""
    system = borrow(given)
    if seat:
        while await_task(system.board, seat):
            _multiply_share(system, seat)
            finish(system.board, seat)
        return 0.0, 0
    size = len(system.preconditioner)
    answer, residual = system.vectors, tail(system.vectors, size)
    direction, product = tail(system.vectors, 2 * size), tail(system.vectors, 3 * size)
    first = remaining = _turn(system, 0.0, math.inf)
    gain, steps = 0.0, 0
    while steps < most_steps and remaining > 0 and not is_raised(system.stop):
        _multiply(system)
        curvature = dot(direction, product, size)
        if not curvature > 0:
            break
        length, steps = remaining / curvature, steps + 1
        add_scaled(answer, length, direction, size)
        add_scaled(residual, -length, product, size)
        last_gain = length * remaining / 2
        gain, remaining = gain + last_gain, _turn(system, 1.0, remaining)
        if gain <= effort.goal:
            is_done = _bound(system) <= effort.goal
        else:
            is_done = (
                steps * last_gain <= effort.forcing * gain and remaining <= effort.residual * first
            )
        if is_done or remaining <= _SURE_RESIDUAL * first:
            break
    return gain, steps


@step
def _turn(system: _System, memory: float, last: float) -> float:
    """Set the next direction. Returns the residual's size under the preconditioner."""
    size, width = len(system.preconditioner), len(system.ridge)
    residual, direction = tail(system.vectors, size), tail(system.vectors, 2 * size)
    scaled, preconditioner = tail(system.vectors, 3 * size), system.preconditioner
    for j in range(size):
        scaled[j] = residual[j] * preconditioner[j]
    if system.pairs.n_outputs > 1:
        # Adding the same to every class changes no probability, and the optimum has none of it.
        means = system.means
        for j in range(width):
            means[j] = 0.0
        for at in range(0, size, width):
            add_scaled(means, 1 / system.pairs.n_outputs, tail(scaled, at), width)
        for at in range(0, size, width):
            add_scaled(tail(scaled, at), -1.0, means, width)
    remaining = dot(residual, scaled, size)
    carried = memory * remaining / last
    for j in range(size):
        direction[j] = scaled[j] + carried * direction[j]
    return remaining


@step
def _bound(system: _System) -> float:
    """The most that is left to gain."""
    size = len(system.preconditioner)
    residual, scaled = tail(system.vectors, size), tail(system.vectors, 3 * size)
    for j in range(size):
        scaled[j] = residual[j] * system.flatness[j]
    return dot(residual, scaled, size) / 2


@step
def _multiply(system: _System) -> None:
    size, width, board = len(system.preconditioner), len(system.ridge), system.board
    if system.seats > 1:
        open_phase(board, system.seats)
    for seat in range(system.seats):
        if not seat or claim(board, seat):
            _multiply_share(system, seat)
            if seat:
                finish(board, seat)
    for seat in range(1, system.seats):
        await_finish(board, seat)
    product, ridge = tail(system.vectors, 3 * size), system.ridge
    for at in range(4 * size, len(system.vectors), size):
        add_scaled(product, 1.0, tail(system.vectors, at), size)
    for base in range(0, size, width):
        direction, own = tail(system.vectors, 2 * size + base), tail(product, base)
        for j in range(width):
            own[j] += ridge[j] * direction[j]
        add_scaled(
            own, dot(system.tilt, direction, len(system.tilt)), system.tilt, len(system.tilt)
        )


@step
def _multiply_share(system: _System, seat: int) -> None:
    size = len(system.preconditioner)
    n_parts = len(system.vectors) // size - 3
    n_blocks = (len(system.pairs.starts) - 1) // system.pairs.n_outputs
    for part in range(seat * n_parts // system.seats, (seat + 1) * n_parts // system.seats):
        product = tail(system.vectors, (3 + part) * size)
        for j in range(size):
            product[j] = 0.0
        for block in range(part * n_blocks // n_parts, (part + 1) * n_blocks // n_parts):
            _multiply_block(system.pairs, block, tail(system.vectors, 2 * size), product)


@inline
def _multiply_block(pairs: _Pairs, block: int, direction: Floats, product: Floats) -> None:
    n_outputs, width, values = pairs.n_outputs, pairs.lines.length, pairs.value
    starts = tail(pairs.starts, block * n_outputs)
    for k in range(n_outputs):
        rows, count = tail(pairs.line, starts[k]), starts[k + 1] - starts[k]
        multiply_rows(
            pairs.lines, rows, count, tail(direction, k * width), 0.0, tail(values, starts[k])
        )
    if n_outputs > 1:
        means = on_stack(np.float64, _MOST_BLOCK_ROWS)
        for pair in range(starts[0], starts[n_outputs]):
            means[pairs.row[pair]] = 0.0
        for pair in range(starts[0], starts[n_outputs]):
            means[pairs.row[pair]] += pairs.share[pair] * values[pair]
        for pair in range(starts[0], starts[n_outputs]):
            values[pair] -= means[pairs.row[pair]]
    for pair in range(starts[0], starts[n_outputs]):
        values[pair] *= pairs.weight[pair]
    for k in range(n_outputs):
        rows, count = tail(pairs.line, starts[k]), starts[k + 1] - starts[k]
        add_rows(pairs.lines, rows, count, tail(values, starts[k]), tail(product, k * width))
