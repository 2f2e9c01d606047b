"""A hinge loss, whose corner needs more than plain Newton's steps."""

import math

import numpy as np

from sapwood._core.arrays import Floats
from sapwood._linear.convex.dual import descend_in_dual
from sapwood._linear.convex.newton import Newton
from sapwood._linear.convex.objective import LOOSEST, Outcome
from sapwood._linear.convex.proximal import Proximal

_PLAIN_STEPS, _EASY_STEPS = 12, 6
# At first a typical row is to curve the objective about this many times as much as the penalty.
_FIRST_STIFFNESS = 10
_LEAST_FIRST_WIDTH, _LEAST_WIDTH = 0.5, 1e-7


def minimise_hinge(
    solver: Newton | Proximal, start: Floats, tolerance: float, most_steps: int
) -> Outcome:
    objective, design, steps = solver.objective, solver.objective.design, 0
    is_squared, pulls = objective.loss.parameter == math.inf, np.zeros(design.n_rows)
    if objective.penalty.is_smooth and (design.n_rows < design.n_features or not is_squared):
        outcome, reached, reached_pulls = descend_in_dual(objective, tolerance)
        if outcome.converged:
            objective.coef = reached
            return outcome._replace(steps=min(outcome.steps, most_steps))
        if outcome.shortfall < objective.weight / 2:  # surely better than no model
            start, pulls = reached, reached_pulls
    objective.move_to(start)
    if is_squared:
        outcome = solver.minimise(tolerance, min(most_steps, _PLAIN_STEPS))
        if outcome.converged or (steps := outcome.steps) >= most_steps:
            return outcome
    outcome = _by_multipliers(solver, pulls, tolerance, most_steps - steps)
    return outcome._replace(steps=steps + outcome.steps)


def _by_multipliers(
    solver: Newton | Proximal, pulls: Floats, tolerance: float, most_steps: int
) -> Outcome:
    """Newton's steps stumble on each row that meets its margin, so soften the margins.

    Each round minimises a hinge that is softened over some width, and shifted for each row by the
    pull that it had in the last round. The pulls settle, so the width need not vanish.
    """
    objective, response, n_rows = solver.objective, solver.objective.response, len(pulls)
    signs, weights = response.y[:n_rows].copy(), response.weights[:n_rows].copy()
    is_squared, penalty = objective.loss.parameter == math.inf, objective.penalty
    squares = objective.size[objective.size > 0] ** 2
    stiffness = weights.mean() * len(squares) * np.median(squares) / (penalty.l1 + penalty.l2)
    width, steps, slack = max(stiffness / _FIRST_STIFFNESS, _LEAST_FIRST_WIDTH), 0, 1.0
    while True:
        softness = width + is_squared
        response.y[:n_rows] = signs * (1 + width * pulls)
        response.weights[:n_rows] = weights / softness
        response.parameter[0] = math.inf if is_squared else width
        objective.refresh()
        asked = max(tolerance / 10, min(slack / 100, LOOSEST))
        outcome = solver.minimise(asked, most_steps - steps)
        objective.settle()
        shortfalls, steps = 1 - signs * response.raw[0, :n_rows], steps + outcome.steps
        pulls = np.clip((width * pulls + shortfalls) / softness, 0, None if is_squared else 1)
        # If all rows nearly meet their margins, what they lack can still outweigh a tiny penalty.
        # Stretching the coefficients by a hair then ends the loss.
        stretch = 2 * worst if 0 < (worst := shortfalls.max()) < tolerance / 20 else 0.0
        shortfalls -= stretch * (1 - shortfalls)
        losses = np.maximum(shortfalls, 0) * (shortfalls / 2 if is_squared else 1)
        value = float(weights @ losses) + objective.value - objective.loss_value
        # With the softened problem solved, this is the duality gap of the real one.
        slack = float(weights @ (losses - pulls * shortfalls + is_squared * pulls**2 / 2) / value)
        is_done = outcome.converged and max(slack, asked) <= tolerance
        if is_done or steps >= most_steps:
            objective.coef = objective.coef * (1 + stretch)
            return Outcome(steps, slack * value, bool(is_done))
        width = max(width / (4 if outcome.steps <= _EASY_STEPS else 1.5), _LEAST_WIDTH)
