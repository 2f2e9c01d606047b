"""Everything that the training kernel reads and writes, and how it lies in memory."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sapwood._core.arrays import Array, Floats, Integers
from sapwood._data.lines import Lines
from sapwood._neural.products import stride_for

STRIP = 16
"""So many rows of a layer's weights get their gradient and their step together, while in cache."""

SOLVERS = ("adam", "sgd", "lbfgs")
ADAM, SGD, GRADIENT_ONLY = range(len(SOLVERS))

# Each layer's sizes, and where its parts begin in the arrays of a `Job`.
_LAYER = np.dtype(
    [
        (name, np.int64)
        for name in (
            *("fan_in", "fan_out", "in_stride", "stride", "n_strips"),
            *("weights", "transposed", "inputs", "outputs", "deltas", "squares"),
        )
    ]
)
STATE = np.dtype(
    [(name, np.int64) for name in ("duty", "first", "count", "opens", "closes", "n_steps")]
    + [(name, np.float64) for name in ("rate", "step_size", "share", "loss", "first_loss")]
)


class Rules(NamedTuple):
    activation: int
    output: int
    solver: int
    batch_size: int
    penalty: float
    """A batch's loss is the sum over its rows, plus half this times the squared weights."""
    momentum: float
    """Adam's `beta_1`, if that is the solver."""
    nesterov: bool
    beta_2: float
    epsilon: float


class Problem(NamedTuple):
    rows: Lines
    targets: Array
    """For each row, a class number or a value for each output."""
    row_weights: Floats
    order: Integers
    """The training rows as this epoch visits them, and then the held-out rows."""
    n_train: int


class Columns(NamedTuple):
    """A chunk of sparse rows, sorted by column. Each task has its own part of each array."""

    ends: Integers
    rows: Integers
    values: Array


class Job(NamedTuple):
    """A batch goes through the network in *chunks* of rows, which are few enough for the cache."""

    rules: Rules
    problem: Problem
    layers: Array
    weights: Array
    """For each layer a matrix with padded rows: one for each input, and last the biases."""
    transposed: Array
    """The weights again, for the way back. The first layer needs none."""
    velocity: Array
    energy: Array
    """Adam's mean squared gradient. It and `velocity` lie as the weights do."""
    gradient: Array
    """Of a batch's chunks so far. Empty if a batch is one chunk and the solver takes steps."""
    units: Array
    """A chunk's inputs, and each layer's activations and deltas."""
    strips: Array
    """The gradient of one strip, for each task."""
    columns: Columns
    one: Array
    losses: Floats
    """Of a chunk's rows."""
    squares: Floats
    """Of each strip's weights."""
    answers: Array
    """The output sums of the held-out rows."""
    state: Array
    board: Integers
    n_tasks: int


def lay_out(sizes: Sequence[int], chunk: int, *, is_dense: bool) -> Array:
    """A record for each layer, and one more whose offsets are the lengths of the arrays."""
    records, weights, transposed, squares = [], 0, 0, 0
    inputs, units = 0, chunk * stride_for(sizes[0]) * is_dense
    for index, (fan_in, fan_out) in enumerate(pairwise([*sizes, 0])):
        in_stride, stride, n_strips = stride_for(fan_in), stride_for(fan_out), -(-fan_in // STRIP)
        offsets = weights, transposed, inputs, units, units + chunk * stride, squares
        records.append((fan_in, fan_out, in_stride, stride, n_strips, *offsets))
        weights, squares = weights + (fan_in + 1) * stride, squares + n_strips
        transposed += fan_out * in_stride if index else 0
        inputs, units = units, units + 2 * chunk * stride
    return np.array(records, _LAYER)


def matrices(layers: Array, flat: Array) -> list[Array]:
    """Views of an array that lies as the weights do, without the padding."""
    return [
        flat[start : start + (fan_in + 1) * stride].reshape(-1, stride)[:, :fan_out]
        for fan_in, fan_out, _, stride, _, start, *_ in layers.tolist()
    ]
