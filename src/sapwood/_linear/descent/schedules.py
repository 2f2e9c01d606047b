"""From the user's schedule to rates that suit the data."""

import math

from sapwood._linear.descent.job import Schedule

# How far the optimum is taken to lie from zero, on standardised columns. An L1 fit ends on its
# last step, with all its noise, so it is better off with smaller steps.
_DISTANCE, _L1_DISTANCE = 10.0, 5.0
# However strong the penalty, it adds no curvature for the intercept, whose rate must not starve.
_MOST_CURVATURE = 0.1
_USUAL_EPSILON = 0.1
_USUAL_SPREAD = 0.6745  # the median distance from the median, of a standard normal


def choose_schedule(
    name: str, eta0: float, power_t: float, alpha: float, has_l1: bool, row_size: float, unit: float
) -> Schedule:
    """`row_size` is a standardised row's mean square length, and `unit` is from `rate_unit`.

    A step never passes its row's own optimum. If most steps were cut short there, weights and the
    penalty would lose their meaning, and the rate would fall with no effect. So it is kept lower.
    """
    if name == "optimal":
        start = unit * (_L1_DISTANCE if has_l1 else _DISTANCE) / math.sqrt(row_size)
        return Schedule(start, 0.5, 1 / min(alpha, _MOST_CURVATURE / (unit or 1.0)), 0.0)
    if name in ("pa1", "pa2"):  # to cut steps short is their whole idea
        return Schedule(eta0 * (unit if name == "pa1" else 1.0), 0.0, math.inf, eta0)
    power = power_t if name == "invscaling" else 0.0
    start = min(eta0, row_size ** (min(power, 1.0) - 1))
    return Schedule(unit * start, power, math.inf, eta0)


def rate_unit(loss: str, epsilon: float, spread: float) -> float:
    """A factor on a regressor's rate, for losses whose slope does not grow with the target."""
    deviation = spread / _USUAL_SPREAD
    if loss == "epsilon_insensitive":
        return deviation
    if loss == "huber" and epsilon:
        return max(1.0, deviation * _USUAL_EPSILON / epsilon)
    return 1.0
