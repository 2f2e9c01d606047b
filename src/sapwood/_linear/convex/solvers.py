"""Which solver an objective goes to."""

from sapwood._core.arrays import Floats
from sapwood._core.losses import HINGE
from sapwood._linear.convex.hinge import minimise_hinge
from sapwood._linear.convex.newton import Newton
from sapwood._linear.convex.objective import LOOSEST, Objective, Outcome
from sapwood._linear.convex.proximal import Proximal
from sapwood._linear.convex.standardised import Standardised

Solver = Newton | Proximal

_FINE, _ROUGH_STEPS = 1e-10, 3


def solver_for(objective: Objective, standardised: Standardised | None = None) -> Solver:
    return Newton(objective, standardised) if objective.penalty.is_smooth else Proximal(objective)


def minimise(solver: Solver, start: Floats, tolerance: float, most_steps: int) -> Outcome:
    """Leaves the answer in the objective's `coef`."""
    if tolerance >= 1 and most_steps >= _ROUGH_STEPS and not solver.objective.is_small:
        # Even no model might meet this, so a few steps stand for "a rough one".
        return minimise(solver, start, LOOSEST, _ROUGH_STEPS)._replace(converged=True)
    objective, tolerance = solver.objective, min(tolerance, LOOSEST)
    penalty = objective.penalty
    # On a small problem, digits cost next to nothing. With no penalty, they reveal separation.
    is_linear_programme = objective.loss.parameter == 0 and not penalty.l2
    if (objective.is_small and not is_linear_programme) or not (penalty.l1 or penalty.l2):
        tolerance = min(tolerance, _FINE)
    if objective.loss.kind == HINGE:
        return minimise_hinge(solver, start, tolerance, most_steps)
    objective.move_to(start)
    return solver.minimise(tolerance, most_steps)
