"""The elastic-net penalty, of which L1, L2 and none are cases."""

import math
from typing import NamedTuple

from sapwood._core.arrays import Floats
from sapwood._core.compile import inline, kernel, step

# What rounding may leave in a slope, as a share of the sizes of its terms.
_NOISE = 1e-14


class Penalty(NamedTuple):
    """`l1 * |coef| + l2 * coef**2 / 2`, summed over the coefficients.

    Each coefficient is first multiplied by its *factor*, which is zero for a free intercept.
    """

    l1: float
    l2: float
    positive: bool = False

    @classmethod
    def mixed(cls, strength: float, l1_ratio: float, positive: bool = False) -> "Penalty":
        return cls(float(strength * l1_ratio), float(strength * (1 - l1_ratio)), bool(positive))

    @property
    def is_smooth(self) -> bool:
        return not (self.l1 or self.positive)

    def value(self, scaled: Floats) -> float:
        """Of coefficients that have been multiplied by their factors."""
        flat = scaled.ravel()
        return float(self.l2 * (flat @ flat) / 2 + (self.l1 and self.l1 * abs(flat).sum()))

    def slope(self, scaled: Floats, direction: Floats) -> float:
        """Its rate of change, on arriving at `scaled` along `direction`."""
        slope = self.l2 * (scaled.ravel() @ direction.ravel())
        if self.l1:
            size = abs(direction)
            slope += self.l1 * (2 * size[scaled * direction > 0].sum() - size.sum())
        return float(slope)


@inline
def best_coefficient(
    penalty: Penalty, factor: float, coef: float, slope: float, curvature: float
) -> float:
    """The minimum of the penalty plus a parabola, which has this slope and curvature at `coef`."""
    pull, threshold = curvature * coef - slope, penalty.l1 * factor
    if abs(pull) <= threshold * (1 + 100 * _NOISE) or (penalty.positive and factor and pull < 0):
        return 0.0
    stiffness = curvature + penalty.l2 * factor * factor
    return (pull - math.copysign(threshold, pull)) / stiffness if stiffness > 0 else coef


@inline
def penalty_change(penalty: Penalty, factor: float, old: float, new: float) -> float:
    l2_change = penalty.l2 * factor * (new - old) * (new + old) / 2
    return factor * (penalty.l1 * (abs(new) - abs(old)) + l2_change)


@step
def duality_gap(
    penalty: Penalty, factors: Floats, coef: Floats, slopes: Floats, curvatures: Floats, loss: float
) -> float:
    """How far above its minimum the objective can be, given the loss and its slopes at `coef`.

    There are two dual points, and the smaller gap counts: the rows' gradients as they are, which
    needs an L2 term, or shrunk until no slope exceeds the L1 term. What the shrinking costs is
    exact for squared errors, and true to second order for other losses.
    """
    l1, l2, size = penalty.l1, penalty.l2, math.sqrt(2 * max(loss, 0.0))
    for j in range(len(coef)):
        if coef[j]:
            size += abs(coef[j]) * math.sqrt(curvatures[j])
    free = plain = steepest = sizes = squares = pulls = 0.0
    for j in range(len(coef)):
        if not factors[j]:
            free += slopes[j] ** 2 / (2 * curvatures[j]) if curvatures[j] else 0.0
        elif coef[j] or abs(slopes[j]) > l1 * factors[j]:
            w, pull = coef[j] * factors[j], -slopes[j] / factors[j]
            # Without this, the noise in a huge column's slope would hold the gap open for ever.
            noise = _NOISE * size * math.sqrt(curvatures[j]) / factors[j]
            wanted = math.copysign(l1, w if w else pull) + l2 * w
            pull += min(noise, max(-noise, wanted - pull))
            reach, rest = pull, pull - l2 * w
            if not penalty.positive:
                reach, rest = abs(reach), abs(rest)
            if l2:
                plain += (
                    l1 * abs(w) + l2 * w * w / 2 - pull * w + max(reach - l1, 0.0) ** 2 / (2 * l2)
                )
            steepest, pulls = max(steepest, rest), pulls + (pull - l2 * w) * w
            sizes, squares = sizes + abs(w), squares + w * w
    kept = l1 / steepest if steepest > l1 else 1.0
    shrunk = (1 - kept) ** 2 * (loss + l2 * squares / 2) + l1 * sizes - kept * pulls
    return free + max(min(shrunk, plain) if l2 else shrunk, 0.0)


@kernel
def measure_gap(
    penalty: Penalty, factors: Floats, coef: Floats, slopes: Floats, curvatures: Floats, loss: float
) -> float:
    return duality_gap(penalty, factors, coef, slopes, curvatures, loss)
