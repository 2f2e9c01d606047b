"""What units do with their sums: activations, losses, and the derivatives of both.

Each works on one row of a layer, in float64 whatever the row is stored as. Rows are padded to whole
lanes.
"""

import math
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from sapwood._core.arrays import Array
from sapwood._core.borrowing import address
from sapwood._core.compile import inline
from sapwood._core.lane_math import clip, exp, log, magnitude
from sapwood._core.lanes import (
    LANES,
    Lanes,
    lane_max,
    lane_numbers,
    lane_sum,
    load_first,
    load_floats,
    maximum,
    spread,
    where,
)

FUNCTIONS = ("identity", "relu", "tanh", "logistic", "softmax", "exp")
"""The first four serve hidden layers. An output's function also names its loss."""
IDENTITY, RELU, TANH, LOGISTIC, SOFTMAX, EXP = range(len(FUNCTIONS))

NEGLIGIBLE = 1e-15
"""Smaller gradients count as zero. They would breed float32 denormals, which can be very slow."""
_SATURATED = 40.0


@intrinsic
def _store(typing_context: Any, span: Any, index: Any, lanes: Any) -> Any:
    """The reverse of `load_floats`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = ir.VectorType(context.get_value_type(span.dtype), LANES)
        at = builder.bitcast(
            address(context, builder, signature.args, args, LANES), vector.as_pointer()
        )
        builder.store(builder.fptrunc(args[2], vector), at, span.dtype.bitwidth // 8)

    return types.none(span, index, lanes), emit


@inline
def activate(function: int, row: Array, biases: Array, width: int) -> Lanes:
    """Turn sums into activations, in place. Returns zeros if all the sums were finite."""
    poison = spread(0.0)
    for at in range(0, width, LANES):
        value = load_floats(row, at) + load_first(biases, at, width - at)
        poison += value * 0.0
        if function == RELU:
            value = maximum(value, 0.0)
        elif function != IDENTITY:
            gain = 2.0 if function == TANH else 1.0
            value = gain / (1.0 + exp(clip(value * -gain, -_SATURATED, _SATURATED))) - (gain - 1)
        _store(row, at, value)
    return poison


@inline
def pass_back(function: int, activations: Array, deltas: Array, width: int) -> None:
    """Turn derivatives by the activations into derivatives by their sums, in place."""
    for at in range(0, width, LANES):
        value, delta = load_floats(activations, at), load_floats(deltas, at)
        if function == RELU:
            delta = where(value > 0.0, delta, 0.0)
        elif function != IDENTITY:
            delta = _flushed(delta * (1.0 - value) * (value + (1.0 if function == TANH else 0.0)))
        _store(deltas, at, delta)


@inline
def judge(
    function: int, sums: Array, targets: Array, weight: float, deltas: Array, width: int
) -> float:
    """A row's weighted loss. Its derivatives by the output sums go in `deltas`."""
    if function == SOFTMAX:
        return _judge_softmax(sums, int(targets[0]), weight, deltas, width)
    total = spread(0.0)
    for at in range(0, width, LANES):
        raw, target = load_floats(sums, at), load_first(targets, at, width - at)
        if function == LOGISTIC:
            odds = exp(0.0 - magnitude(raw))
            answer = where(raw > 0.0, 1.0, odds) / (1.0 + odds)
            loss = maximum(raw, 0.0) - raw * target + log(1.0 + odds)
        elif function == EXP:
            answer = exp(raw)
            loss = target * (log(target) - raw) - target + answer
        else:
            answer, loss = raw, 0.5 * (raw - target) * (raw - target)
        is_unit = lane_numbers() < width - at
        total += where(is_unit, loss, 0.0)
        _store(deltas, at, where(is_unit, _flushed((answer - target) * weight), 0.0))
    return weight * lane_sum(total)


@inline
def _judge_softmax(sums: Array, label: int, weight: float, deltas: Array, width: int) -> float:
    tops, totals = spread(-math.inf), spread(0.0)
    for at in range(0, width, LANES):
        tops = maximum(where(lane_numbers() < width - at, load_floats(sums, at), tops), tops)
    top = lane_max(tops)
    for at in range(0, width, LANES):
        odds = where(lane_numbers() < width - at, _flushed(exp(load_floats(sums, at) - top)), 0.0)
        totals += odds
        _store(deltas, at, odds)
    total = lane_sum(totals)
    for at in range(0, width, LANES):
        target = where(lane_numbers() == label - at, weight, 0.0)
        _store(deltas, at, load_floats(deltas, at) * (weight / total) - target)
    return weight * (math.log(total) + top - sums[label])


@inline
def _flushed(value: Lanes) -> Lanes:
    return where(magnitude(value) < NEGLIGIBLE, 0.0, value)
