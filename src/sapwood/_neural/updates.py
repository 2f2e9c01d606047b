"""The second phase of a step: each strip of weights gets its gradient, and moves."""

import math

import numpy as np

from sapwood._core.arrays import Array, Integers
from sapwood._core.borrowing import tail
from sapwood._core.compile import inline, step
from sapwood._core.vectors import dot
from sapwood._data.lines import extent, is_dense
from sapwood._neural.job import ADAM, SGD, STRIP, Job
from sapwood._neural.products import combine, multiply
from sapwood._neural.units import NEGLIGIBLE

_ZERO, _NEGLIGIBLE = np.float32(0), np.float32(NEGLIGIBLE)
# Without a gradient both of these decay, and must stop short of the denormals.
_LEAST_VELOCITY, _LEAST_ENERGY = np.float32(1e-24), np.float32(1e-34)


@step
def update_share(job: Job, task: int) -> None:
    """Serve one task's share of every layer. The biases count as one more strip."""
    state, strip = job.state[0], tail(job.strips, task * (len(job.strips) // job.n_tasks))
    for index in range(len(job.layers)):
        layer, is_sparse = job.layers[index], index == 0 and not is_dense(job.problem.rows)
        deltas, stride, n_strips = tail(job.units, layer.deltas), layer.stride, layer.n_strips
        begin, end = (
            (n_strips + 1) * task // job.n_tasks,
            (n_strips + 1) * (task + 1) // job.n_tasks,
        )
        if is_sparse:
            _sort_by_column(job, task, begin * STRIP, min(end * STRIP, layer.fan_in))
        for number in range(begin, end):
            top, is_bias = min(number * STRIP, layer.fan_in), number == n_strips
            height = 1 if is_bias else min(STRIP, layer.fan_in - top)
            shape = height, state.count, stride
            if is_bias:
                multiply(strip, stride, job.one, (0, 0), deltas, stride, shape)
            elif is_sparse:
                _add_up_columns(job, task, top, height, strip)
            else:
                inputs = tail(job.units, layer.inputs + top)
                multiply(strip, stride, inputs, (1, layer.in_stride), deltas, stride, shape)
            at, size = layer.weights + top * stride, height * stride
            _join_chunks(job, strip, at, size)
            if not state.closes:
                continue
            if not is_bias:
                weights = tail(job.weights, at)
                job.squares[layer.squares + number] = dot(weights, weights, size)
            _move(job, strip, at, size, 0.0 if is_bias else job.rules.penalty)
            if index and not is_bias:
                transpose(job, index, top, height)


@step
def transpose(job: Job, index: int, top: int, height: int) -> None:
    """Bring some rows of a layer's weights over to `job.transposed`."""
    layer = job.layers[index]
    weights, stride = tail(job.weights, layer.weights + top * layer.stride), layer.stride
    for unit in range(layer.fan_out):
        line = tail(job.transposed, layer.transposed + unit * layer.in_stride + top)
        for row in range(height):
            line[row] = weights[row * stride + unit]


@inline
def _columns_of(job: Job, task: int) -> tuple[Integers, Integers, Array]:
    columns = job.columns
    first = task * (len(columns.rows) // job.n_tasks)
    return tail(columns.ends, task * STRIP), tail(columns.rows, first), tail(columns.values, first)


@step
def _sort_by_column(job: Job, task: int, begin: int, end: int) -> None:
    """Afterwards, the chunk's values in a column lie from `ends[column]` to `ends[column + 1]`."""
    if begin >= end:
        return
    (ends, rows, values), lines, state = _columns_of(job, task), job.problem.rows, job.state[0]
    places, cells = lines.places, lines.values
    for column in range(begin, end + 2):
        ends[column] = 0
    for row in range(state.count):
        first, last = _within(job, row, begin, end)
        for at in range(first, last):
            ends[places[at] + 2] += 1
    for column in range(begin + 2, end + 1):
        ends[column] += ends[column - 1]
    for row in range(state.count):
        first, last = _within(job, row, begin, end)
        for at in range(first, last):
            slot = places[at] + 1
            free = ends[slot]
            rows[free], values[free], ends[slot] = row, cells[at], free + 1


@inline
def _within(job: Job, row: int, begin: int, end: int) -> tuple[int, int]:
    """Where a row of the chunk has its values of the columns from `begin` to `end`."""
    lines = job.problem.rows
    first, last = extent(lines, job.problem.order[job.state[0].first + row])
    if begin > 0:
        first = _first_from(lines.places, first, last, begin)
    return first, _first_from(lines.places, first, last, end) if end < lines.length else last


@inline
def _first_from(places: Integers, first: int, last: int, column: int) -> int:
    while first < last:
        middle = (first + last) >> 1
        first, last = (middle + 1, last) if places[middle] < column else (first, middle)
    return first


@inline
def _add_up_columns(job: Job, task: int, top: int, height: int, strip: Array) -> None:
    (ends, rows, values), stride = _columns_of(job, task), job.layers[0].stride
    deltas = tail(job.units, job.layers[0].deltas)
    for row in range(height):
        first, line = ends[top + row], tail(strip, row * stride)
        count = ends[top + row + 1] - first
        combine(line, tail(values, first), tail(rows, first), count, deltas, stride, stride)


@inline
def _join_chunks(job: Job, strip: Array, at: int, size: int) -> None:
    """Add the gradient of the batch's earlier chunks, and keep the sum for its later ones."""
    earlier = tail(job.gradient, at)
    if not job.state[0].opens:
        for cell in range(size):
            strip[cell] += earlier[cell]
    if not job.state[0].closes:
        for cell in range(size):
            earlier[cell] = strip[cell]


@step
def _move(job: Job, strip: Array, at: int, size: int, penalty: float) -> None:
    rules, state, weights = job.rules, job.state[0], tail(job.weights, at)
    velocity, energy = tail(job.velocity, at), tail(job.energy, at)
    share, decay = np.float32(state.share), np.float32(state.share * penalty)
    rate, momentum = np.float32(state.step_size), np.float32(rules.momentum)
    if rules.solver == ADAM:
        beta_2, epsilon = np.float32(rules.beta_2), np.float32(rules.epsilon)
        rest_1, rest_2 = np.float32(1 - rules.momentum), np.float32(1 - rules.beta_2)
        for cell in range(size):
            slope = _flushed(share * strip[cell] + decay * weights[cell], _NEGLIGIBLE)
            speed = _flushed(momentum * velocity[cell] + rest_1 * slope, _LEAST_VELOCITY)
            power = beta_2 * energy[cell] + rest_2 * (slope * slope) + _LEAST_ENERGY
            velocity[cell], energy[cell] = speed, power
            weights[cell] -= rate * speed / (math.sqrt(power) + epsilon)
    elif rules.solver == SGD:
        looks_ahead = rules.nesterov
        for cell in range(size):
            push = rate * _flushed(share * strip[cell] + decay * weights[cell], _NEGLIGIBLE)
            velocity[cell] = speed = _flushed(momentum * velocity[cell] - push, _LEAST_VELOCITY)
            weights[cell] += momentum * speed - push if looks_ahead else speed
    else:
        for cell in range(size):
            job.gradient[at + cell] = state.share * (strip[cell] + penalty * weights[cell])


@inline
def _flushed(value: float, least: np.float32) -> float:
    return _ZERO if abs(value) < least else value  # type: ignore[return-value]
