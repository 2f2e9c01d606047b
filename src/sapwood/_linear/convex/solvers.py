"""Which solver an objective goes to."""

import numpy as np

from sapwood._core.arrays import Floats
from sapwood._core.losses import HINGE
from sapwood._linear.convex.dual import descend_in_dual
from sapwood._linear.convex.newton import Newton
from sapwood._linear.convex.objective import Objective, Outcome
from sapwood._linear.convex.proximal import Proximal
from sapwood._linear.convex.standardised import Standardised

Solver = Newton | Proximal

_LOOSEST, _FINE = 1e-2, 1e-10
_FIRST_WIDTH, _NARROWING, _LEAST_WIDTH = 0.5, 3, 1e-6


def solver_for(objective: Objective, standardised: Standardised | None = None) -> Solver:
    return Newton(objective, standardised) if objective.penalty.is_smooth else Proximal(objective)


def minimise(solver: Solver, start: Floats, tolerance: float, most_steps: int) -> Outcome:
    """Leaves the answer in the objective's `coef`."""
    objective, tolerance = solver.objective, min(tolerance, _LOOSEST)
    penalty, design = objective.penalty, objective.design
    has_corner = objective.loss.kind == HINGE and objective.loss.parameter == 0
    # On a small problem, digits cost next to nothing. With no penalty, they reveal separation.
    if objective.is_small or not (penalty.l1 or penalty.l2):
        tolerance = min(tolerance, _FINE)
    pulls = np.zeros(design.n_rows)
    is_like_text = design.is_sparse and design.n_rows < design.n_features
    if objective.loss.kind == HINGE and penalty.is_smooth and (has_corner or is_like_text):
        outcome, reached, reached_pulls = descend_in_dual(objective, tolerance)
        if outcome.converged:
            objective.coef = reached
            return outcome
        if outcome.shortfall < objective.weight / 2:  # surely better than no model
            start, pulls = reached, reached_pulls
    objective.move_to(start)
    if has_corner:
        return _round_the_corner(solver, pulls, tolerance, most_steps)
    return solver.minimise(tolerance, most_steps)


def _round_the_corner(solver: Solver, pulls: Floats, tolerance: float, most_steps: int) -> Outcome:
    """The method of multipliers, for the plain hinge.

    Each round minimises a hinge whose corner is rounded over some width, and shifted for each row
    by the pull that it had in the last round. The pulls settle, so the width need not vanish.
    """
    objective, response, n_rows = solver.objective, solver.objective.response, len(pulls)
    signs, weights = response.y[:n_rows].copy(), response.weights[:n_rows].copy()
    width, steps, slack = _FIRST_WIDTH, 0, 1.0
    while True:
        response.y[:n_rows], response.weights[:n_rows] = (
            signs * (1 + width * pulls),
            weights / width,
        )
        response.parameter[0] = width
        objective.refresh()
        asked = max(tolerance / 10, min(slack / 100, _LOOSEST))
        outcome = solver.minimise(asked, most_steps - steps)
        objective.settle()
        shortfalls = 1 - signs * response.raw[0, :n_rows]
        pulls, steps = np.clip(pulls + shortfalls / width, 0, 1), steps + outcome.steps
        loss = weights @ np.maximum(shortfalls, 0)
        value = loss + objective.value - objective.loss_value
        # With the rounded problem solved, this is the duality gap of the real one.
        slack = (loss - weights @ (pulls * shortfalls)) / value
        is_done = outcome.converged and max(slack, asked) <= tolerance
        if is_done or steps >= most_steps:
            return Outcome(steps, slack * value, bool(is_done))
        width = max(width / _NARROWING, _LEAST_WIDTH)
