"""The losses of stochastic descent, which needs them one row at a time."""

import math

from sapwood._core.compile import inline

SQUARED, HUBER, INSENSITIVE, SQUARED_INSENSITIVE = range(4)
HINGE, SQUARED_HINGE, PERCEPTRON, LOGISTIC, MODIFIED_HUBER = range(4, 9)

OF_NUMBERS = {
    "squared_error": SQUARED,
    "huber": HUBER,
    "epsilon_insensitive": INSENSITIVE,
    "squared_epsilon_insensitive": SQUARED_INSENSITIVE,
}
OF_CLASSES = {
    "hinge": HINGE,
    "squared_hinge": SQUARED_HINGE,
    "perceptron": PERCEPTRON,
    "log_loss": LOGISTIC,
    "modified_huber": MODIFIED_HUBER,
} | OF_NUMBERS


@inline
def judge(kind: int, epsilon: float, y: float, prediction: float) -> tuple[float, float, float]:
    """A row's loss, its *push* (minus the derivative) and its *reach*. A class is -1 or 1.

    The reach is how far a step may move the prediction: to where the loss is least.
    """
    if kind >= HINGE:
        loss, slope, reach = _of_margin(kind, y * prediction)
        return loss, y * slope, reach
    error = y - prediction
    size = abs(error)
    if kind == SQUARED:
        return error * error / 2, error, size
    if kind == HUBER:
        slope = min(size, epsilon)
        return slope * (size - slope / 2), math.copysign(slope, error), size
    excess = size - epsilon
    if excess <= 0:
        return 0.0, 0.0, 0.0
    if kind == INSENSITIVE:
        return excess, math.copysign(1.0, error), excess
    return excess * excess, math.copysign(2 * excess, error), excess


@inline
def _of_margin(kind: int, margin: float) -> tuple[float, float, float]:
    shortfall = 1 - margin
    if kind == LOGISTIC:  # it has no least value, so a step may go 1 past the boundary or beyond
        odds, wrong_by = math.exp(-abs(margin)), max(-margin, 0.0)
        slope = (odds if margin > 0 else 1.0) / (1 + odds)
        return wrong_by + math.log(1 + odds), slope, 1 + wrong_by
    if kind == PERCEPTRON:
        return (0.0, 0.0, 0.0) if margin > 0 else (-margin, 1.0, shortfall)
    if shortfall <= 0:
        return 0.0, 0.0, 0.0
    if kind == HINGE:
        return shortfall, 1.0, shortfall
    if kind == MODIFIED_HUBER and margin < -1:
        return -4 * margin, 4.0, shortfall
    return shortfall * shortfall, 2 * shortfall, shortfall
