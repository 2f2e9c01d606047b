"""Newton's method for a penalty with corners: each step minimises a quadratic plus the penalty."""

import math

import numpy as np

from sapwood._core.arrays import Floats, Integers
from sapwood._core.losses import SQUARED
from sapwood._linear.convex.coordinates import Limits
from sapwood._linear.convex.objective import Objective, Outcome
from sapwood._linear.convex.penalty import measure_gap
from sapwood._linear.convex.working_set import WorkingSet

# A coefficient at zero is tried if its slope is this share of what would move it.
_NEARLY = 0.9
# While more than a few wait to move, in number or as a share of those in use, a rough step will do.
_FEW, _FEW_SHARE, _LAXITY = 10, 0.1, 1e-3
# The share of the gap that a step may leave, where the quadratic is only a model.
_FORCING = 0.03
_SWEEPS_A_STEP = 300
_LONGEST_STEP = 4.0


class Proximal:
    def __init__(self, objective: Objective) -> None:
        self.objective, self.working_set = objective, WorkingSet(objective)
        n_outputs, design = len(objective.coef), objective.design
        self._factors = np.tile(objective.factors, n_outputs)
        self._spread = np.tile(objective.spread, n_outputs)
        # Slopes are summed before they are centred, so their rounding follows the raw sizes.
        self._curvatures = np.tile(objective.size**2 * objective.weight, n_outputs)
        # As many as cost about one pass over the rows to try.
        size = len(self._factors)
        self._least_room = max(size // 10 if design.is_sparse else math.isqrt(10 * size), 4 * _FEW)

    def minimise(self, tolerance: float, most_steps: int, scale: float | None = None) -> Outcome:
        """Until the duality gap is a share `tolerance` of `scale`, or else of the objective.

        For squared errors the quadratic is the loss itself, and a step is a sweep over all columns.
        """
        objective, working_set, steps = self.objective, self.working_set, 0
        is_exact, stalled_gap = objective.loss.kind == SQUARED, math.inf
        while True:
            slopes, coef = objective.centred(objective.slopes).ravel(), objective.coef.ravel()
            arrays = self._factors, coef, slopes, self._curvatures
            gap = measure_gap(objective.penalty, *arrays, objective.loss_value)
            goal = objective.goal(tolerance) if scale is None else tolerance * scale
            # An L2 term closes the gap long before the last few coefficients have joined.
            is_complete = not (is_exact and objective.penalty.l2 and gap > tolerance * goal)
            is_done = gap <= goal and (is_complete or self._is_settled(slopes))
            if (is_done and (steps or not gap)) or steps >= most_steps:
                return Outcome(max(steps, 1), gap, gap <= goal)
            if not is_exact:
                working_set.bend()
            wanted, is_rough = self._wanted(coef, slopes)
            working_set.choose(wanted)
            sweeps_a_step = len(coef) / max(len(working_set.chosen), 1)
            limits = Limits(goal / 2, int((most_steps - steps) * sweeps_a_step), 0.0)
            if not is_exact:
                limits = Limits(max(goal / 2, _FORCING * gap), _SWEEPS_A_STEP, 0.0)
            step, sweeps = working_set.solve(slopes, limits._replace(laxity=_LAXITY * is_rough))
            step = objective.uncentred(step)
            if is_exact:
                steps += math.ceil(sweeps / sweeps_a_step)
                objective.move_to(objective.coef + step)
                continue
            steps += 1
            if not objective.advance(step, self._longest(step)):
                # The gap follows the slopes, so it can still close when rounding hides the gain.
                if gap > stalled_gap / 2 or not objective.try_step(step):
                    return Outcome(steps, gap, gap <= goal)
                stalled_gap = gap

    def _pulls(self, slopes: Floats) -> tuple[Floats, Floats]:
        """How hard each coefficient is pulled from zero, and how hard it must be to leave it."""
        penalty = self.objective.penalty
        return -slopes if penalty.positive else abs(slopes), penalty.l1 * self._factors

    def _is_settled(self, slopes: Floats) -> bool:
        """Whether the working set has every coefficient that wants to move."""
        moves = np.greater(*self._pulls(slopes))
        moves[self.working_set.chosen] = False
        return not (moves & (self._spread > 0)).any()

    def _wanted(self, coef: Floats, slopes: Floats) -> tuple[Integers, bool]:
        """Those in use, and as many again that most want to be. Also whether many want to."""
        (pulls, thresholds), has_effect = self._pulls(slopes), self._spread > 0
        is_wanted = (coef != 0) | ((self._factors == 0) & has_effect)
        n_used = int(np.count_nonzero(is_wanted))
        eager = np.flatnonzero((pulls > _NEARLY * thresholds) & has_effect & ~is_wanted)
        slack = (thresholds[eager] - pulls[eager]) / self._spread[eager]
        if len(eager) > (room := max(self._least_room, n_used)):
            eager = eager[np.argpartition(slack, room)[:room]]
        is_wanted[eager] = True
        is_rough = np.count_nonzero(slack < 0) > max(_FEW, _FEW_SHARE * n_used)
        return np.flatnonzero(is_wanted), bool(is_rough)

    def _longest(self, step: Floats) -> float:
        """A step that zeroes a coefficient must not carry it further."""
        coef = self.objective.coef
        shrinks = (coef * step < 0) & (self.objective.factors > 0)
        return max(float(np.min(-coef[shrinks] / step[shrinks], initial=_LONGEST_STEP)), 1.0)
