"""Losses of a raw prediction, with their first and second derivatives, eight rows at a time."""

from typing import NamedTuple

from sapwood._core.arrays import Floats
from sapwood._core.compile import inline, step
from sapwood._core.lane_math import clip, exp, log, magnitude
from sapwood._core.lanes import (
    LANES,
    Lanes,
    lane_numbers,
    lane_sum,
    load,
    load_pairs,
    maximum,
    minimum,
    spread,
    store,
    store_pairs,
    where,
)

SQUARED, ABSOLUTE, QUANTILE, HUBER, TWEEDIE, LOGISTIC, EXPONENTIAL, SOFTMAX, HINGE, GIVEN = range(
    10
)
# Losses whose hessian is, or counts as, 1.
UNIT_HESSIANS = SQUARED, ABSOLUTE, QUANTILE, HUBER


class Response(NamedTuple):
    """A loss, and the rows that it is taken over. Arrays are padded for lanes."""

    kind: int
    """With `GIVEN`, the caller puts unweighted derivatives in `pairs`."""
    parameter: Floats
    """One number: the quantile, Huber's delta, Tweedie's power, or where `HINGE` turns straight."""
    y: Floats
    """For classes, their numbers. For `HINGE`, the raw prediction to reach: commonly -1 or 1."""
    weights: Floats
    """Empty if all are 1."""
    raw: Floats
    """(outputs, len(y))"""
    log_total: Floats
    """For `SOFTMAX`: the log of the sum of each row's exponentials. See `normalise`."""
    pairs: Floats
    """(len(y), 2): the weighted gradient and hessian of one output."""


@step
def normalise(response: Response, begin: int, end: int) -> None:
    raw, stride = response.raw, len(response.y)
    for i in range(begin, end, LANES):
        top, total = load(raw, i), spread(0.0)
        for at in range(i + stride, len(raw), stride):
            top = maximum(load(raw, at), top)
        for at in range(i, len(raw), stride):
            total += exp(load(raw, at) - top)
        store(response.log_total, i, top + log(total))


@step
def differentiate(response: Response, output: int, begin: int, end: int) -> tuple[float, float]:
    """Fill `pairs` for some rows. Returns the sums of the gradients' and the hessians' sizes."""
    raw, ys, pairs, first = response.raw, response.y, response.pairs, output * len(response.y)
    kind, parameter, weights = response.kind, response.parameter[0], response.weights
    gradients = hessians = spread(0.0)
    for i in range(begin, end, LANES):
        y, prediction = load(ys, i), load(raw, first + i)
        if kind == GIVEN:
            gradient, hessian = load_pairs(pairs, 2 * i)
        elif kind == SOFTMAX:
            share = exp(prediction - load(response.log_total, i))
            gradient, hessian = share - where(y == output, 1.0, 0.0), share * (1.0 - share)
        else:
            gradient, hessian = _derivatives(kind, parameter, y, prediction)
        if len(weights):
            gradient, hessian = gradient * load(weights, i), hessian * load(weights, i)
        store_pairs(pairs, 2 * i, gradient, hessian)
        live = lane_numbers() < end - i
        gradients += where(live, magnitude(gradient), 0.0)
        hessians += where(live, magnitude(hessian), 0.0)
    return lane_sum(gradients), lane_sum(hessians)


@inline
def _derivatives(kind: int, parameter: float, y: Lanes, raw: Lanes) -> tuple[Lanes, Lanes]:
    """Losses without curvature count a hessian of 1, and have their leaves set afterwards."""
    if kind == LOGISTIC:
        # From the odds of the less likely class, so that neither share is lost beside 1.
        odds = exp(0.0 - magnitude(raw))
        likely = 1.0 / (1.0 + odds)
        unlikely, sign = odds * likely, 1.0 - 2.0 * y
        return sign * where(sign * raw > 0.0, likely, unlikely), likely * unlikely
    if kind == TWEEDIE:
        first, second = _tweedie_terms(parameter, y, raw)
        return second - first, (2 - parameter) * second - (1 - parameter) * first
    if kind == EXPONENTIAL:
        size = exp((1.0 - 2.0 * y) * raw)
        return (1.0 - 2.0 * y) * size, size
    if kind == HINGE:
        sign, shortfall = _shortfall(y, raw)
        is_curved = (shortfall > 0.0) & (shortfall < parameter)
        return (0.0 - sign) * minimum(shortfall, parameter), where(is_curved, 1.0, 0.0)
    gradient = raw - y
    if kind in (ABSOLUTE, QUANTILE):
        # Zero at the kink. Were tied rows to take one side's slope, all slopes could be equal.
        below, above = (1.0, 1.0) if kind == ABSOLUTE else (parameter, 1 - parameter)
        gradient = where(y > raw, -below, where(y < raw, above, 0.0))
    elif kind == HUBER:
        gradient = clip(gradient, -parameter, parameter)
    return gradient, spread(1.0)


@inline
def _shortfall(y: Lanes, raw: Lanes) -> tuple[Lanes, Lanes]:
    """`HINGE` is Huber's loss of this. With an infinite delta, it is half the squared hinge."""
    sign = where(y > 0.0, 1.0, -1.0)
    return sign, maximum(sign * (y - raw), 0.0)


@inline
def _tweedie_terms(power: float, y: Lanes, raw: Lanes) -> tuple[Lanes, Lanes]:
    """y mean^(1 - power) and mean^(2 - power). Power 1 is the Poisson loss and 2 the gamma."""
    first = y if power == 1 else y * exp((1 - power) * raw)
    return first, spread(1.0) if power == 2 else exp((2 - power) * raw)


@step
def sum_losses(response: Response, weights: Floats, begin: int, end: int) -> float:
    """The weighted sum over some rows, without terms that hold only `y`. Follows `normalise`."""
    kind, raw, stride, total = response.kind, response.raw, len(response.y), spread(0.0)
    for i in range(begin, end, LANES):
        y, own = load(response.y, i), load(raw, i)
        if kind == SOFTMAX:
            for output in range(1, len(raw) // stride):
                own = where(y == output, load(raw, output * stride + i), own)
            loss = load(response.log_total, i) - own
        else:
            loss = _loss(kind, response.parameter[0], y, own)
        if len(weights):
            loss *= load(weights, i)
        total += where(lane_numbers() < end - i, loss, 0.0)
    return lane_sum(total)


@inline
def _loss(kind: int, parameter: float, y: Lanes, raw: Lanes) -> Lanes:
    error = _shortfall(y, raw)[1] if kind == HINGE else magnitude(raw - y)
    if kind == LOGISTIC:
        return maximum((1.0 - 2.0 * y) * raw, 0.0) + log(1.0 + exp(0.0 - magnitude(raw)))
    if kind == TWEEDIE:
        first, second = _tweedie_terms(parameter, y, raw)
        first *= raw if parameter == 1 else spread(1 / (1 - parameter))
        return second * (raw if parameter == 2 else spread(1 / (2 - parameter))) - first
    if kind == EXPONENTIAL:
        return exp((1.0 - 2.0 * y) * raw)
    if kind == QUANTILE:
        return error * where(y >= raw, parameter, 1 - parameter)
    if kind in (HUBER, HINGE):
        return where(error <= parameter, error * error * 0.5, (error - parameter / 2) * parameter)
    return error if kind == ABSOLUTE else error * error * 0.5
