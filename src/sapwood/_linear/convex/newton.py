"""Newton's method, for a smooth penalty.

A step costs two things: a pass over all rows for the exact slopes, and a linear system. The system
needs only a sample of the rows. It is solved by conjugate gradients for as long as they are cheaper
than forming the Hessian, and directly from then on.
"""

import math

import numpy as np

from sapwood._core.arrays import Array, Floats
from sapwood._core.losses import HINGE
from sapwood._linear.convex.conjugate import Effort, solve_by_conjugate_gradients
from sapwood._linear.convex.curvature import BLAS_COST, Curvature
from sapwood._linear.convex.direct import solve_directly
from sapwood._linear.convex.objective import Objective, Outcome
from sapwood._linear.convex.standardised import Standardised

# A sampled row serves every class, so with many classes each needs fewer rows of its own.
_ROWS_A_COLUMN, _LEAST_ROWS_A_COLUMN, _FEW_OUTPUTS = 60, 15, 5
_MOST_COEFFICIENTS = 2000
_LEAST_CONJUGATE_STEPS, _DIRECT_STEPS = 15, 20
_FORCING = 0.3
# While a step gains over this share of the objective, a third of a full sample is enough.
_FAR = 0.02
# A last step is taken too, and leaves less than this share of what it was to gain.
_LEFT_BY_A_STEP = 0.1
_LEVEL_ENOUGH = 1e-7
_FEW_DIGITS = 1e-4
_SAFE_CHANGE, _FLEEING = 0.1, 0.7  # in a raw prediction
_PATIENCE, _LEAST_PATIENCE = 0.25, 20  # as a share of the steps allowed, and in steps
_TINY_STEP, _SHORT_STEP, _LONGEST_STEP = 0.01, 0.6, 16.0


class Newton:
    def __init__(self, objective: Objective, standardised: Standardised | None = None) -> None:
        self.objective, self.standardised = objective, standardised or Standardised(objective)
        self.last_step = np.zeros_like(objective.coef)
        self._is_direct = objective.is_small
        n_outputs, width = objective.coef.shape
        rows = max(_ROWS_A_COLUMN * min(_FEW_OUTPUTS / n_outputs, 1), _LEAST_ROWS_A_COLUMN)
        self._n_wanted = float(min(rows * width, max(objective.design.n_rows, 3 * width)))
        # Added to the curvature of each standardised coefficient. Far from the optimum, rare large
        # values let a step fling rows to the wrong side, which the Hessian gives no warning of.
        self._damping = 0.0
        self._forcing, self._spent = _FORCING, 0.0

    def minimise(self, tolerance: float, most_steps: int) -> Outcome:
        """Until the objective is within a share `tolerance` of its least, and the slopes level."""
        objective, gain, aim = self.objective, math.inf, 1.0
        # This is scikit-learn's test, less what large columns would make of it.
        level = max(tolerance, _LEVEL_ENOUGH) / 2 * objective.weight * np.maximum(objective.size, 1)
        largest, has_corner = objective.spread.max() ** 2, objective.loss.kind == HINGE
        self._forcing, self._spent = _FORCING, 0.0
        for steps in range(1, most_steps + 1):
            slopes, last_gain = self._slopes(), gain
            if steps > max(_PATIENCE * most_steps, _LEAST_PATIENCE):
                self._spent = math.inf  # exact steps, if there is room, rather than run out
            goal = objective.goal(tolerance / _LEFT_BY_A_STEP)
            is_level = (abs(slopes) <= level).all()
            is_far = last_gain > _FAR * objective.value
            step, gain = self._step(slopes, goal * is_level * aim, is_far)
            standardised = step * objective.spread
            size = float(np.vdot(standardised, standardised))
            is_damped = self._damping * largest > objective.penalty.l2
            is_last = is_level and gain <= goal and not is_damped
            self.last_step = step = objective.uncentred(step)
            if is_last and not has_corner and size * self._largest_row() < _SAFE_CHANGE**2:
                objective.slide(step)
                return Outcome(steps, gain, True)
            curved = objective.response.pairs[:, 1] > 0 if is_last and has_corner else None
            length = objective.advance(step, _LONGEST_STEP)
            is_last = is_last and length > _SHORT_STEP / 2
            if not length or (is_last and self._is_near(tolerance, curved)):
                return Outcome(steps, gain, gain <= goal)
            if is_last:  # only the slopes can end this now, so solve further than they are tested
                aim = _LEFT_BY_A_STEP / 4
            if self._is_direct or (is_damped and gain <= goal):
                self._damping = 0.0
            elif length < _SHORT_STEP:
                self._damping += 2 * gain / size * (1 / length - 1)
            else:
                self._damping /= 4 * length
            if length < _TINY_STEP:
                self._n_wanted /= float(length)
            elif gain < 0.01 * objective.value and (length < _SHORT_STEP or gain > last_gain / 4):
                self._n_wanted *= 2  # it may have missed the rows that curve some direction
                if length == 1 and not is_damped:
                    self._forcing /= 4  # the model was right, so it was solved too roughly
        return Outcome(most_steps, gain, False)

    def _slopes(self) -> Floats:
        """Of the whole objective, for centred columns."""
        objective = self.objective
        ridge = objective.penalty.l2 * objective.factors**2
        return objective.centred(objective.slopes + ridge * objective.coef)

    def _is_near(self, tolerance: float, curved: Array | None) -> bool:
        """Whether the small gain of the last step shows that little is left.

        A row that is leaving its margin curves the loss, and until it has gone it can hide a large
        gain. Then only the penalty's curvature can be relied on. For a hinge, `curved` marks the
        rows that curved the loss before the step.
        """
        objective, l2 = self.objective, self.objective.penalty.l2
        if curved is None:
            is_leaving = objective.largest_move() > _FLEEING
        else:
            is_leaving = not objective.response.pairs[curved, 1].all()
        is_rounding = objective.goal(0) > _FEW_DIGITS * objective.value
        if not l2 or is_rounding or not is_leaving:
            return True
        slopes = self._slopes()
        return bool(np.vdot(slopes, slopes) <= 2 * l2 * objective.goal(tolerance))

    @property
    def _is_sampling(self) -> bool:
        """Without a penalty, nothing would bound a step in a direction that a sample misses."""
        return bool(self.objective.penalty.l2) and not self.objective.is_small

    def _largest_row(self) -> float:
        """The squared length of a standardised row, or a bound on it."""
        if self._is_sampling:
            return float(self.standardised.sizes.max())
        return self.objective.design.n_rows * len(self.objective.factors)

    def _step(self, slopes: Floats, goal: float, is_far: bool) -> tuple[Floats, float]:
        """The step for centred columns, and what it is to gain."""
        objective, design, wanted = self.objective, self.objective.design, self._n_wanted
        if is_far and wanted >= design.n_rows:
            wanted /= 3
        curvature = Curvature.of(
            objective, *(self.standardised.sizes, wanted) if self._is_sampling else ()
        )
        if not self._is_direct:
            budget = self._direct_cost(len(curvature.rows))
            product = design.cells / design.n_rows * np.count_nonzero(curvature.weights)
            enough = max(_LEAST_CONJUGATE_STEPS * product, self._spent / _DIRECT_STEPS)
            if budget > enough or budget == math.inf:
                problem = objective, self.standardised, curvature, slopes, self._damping
                residual = self._forcing if self._forcing < _FORCING / 10 else math.inf
                effort = Effort(self._forcing, residual, float(goal), float(budget))
                step, gain, cost = solve_by_conjugate_gradients(*problem, effort)
                self._spent += cost + 2 * design.cells * len(slopes)
                if step is not None:
                    return step, gain
                self._is_direct = True
            self._damping = 0.0
        return solve_directly(objective, curvature, slopes)

    def _direct_cost(self, n_rows: int) -> float:
        """In cells of a pass over the rows."""
        size, stored = self.objective.coef.size, len(self.objective.design.rows.values)
        if size > _MOST_COEFFICIENTS and 4 * size**2 > stored:
            return math.inf
        return (n_rows + size) * size * (size * BLAS_COST + 4)
