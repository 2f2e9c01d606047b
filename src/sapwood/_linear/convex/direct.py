"""A Newton step from the Hessian itself."""

import numpy as np

from sapwood._core.arrays import Floats
from sapwood._linear.convex.curvature import Curvature
from sapwood._linear.convex.objective import Objective

_JITTER = 1e-12


def solve_directly(
    objective: Objective, curvature: Curvature, slopes: Floats
) -> tuple[Floats, float]:
    """The step for centred columns, and what it is to gain."""
    shape, l2 = objective.coef.shape, objective.penalty.l2
    matrix = curvature.gram(objective, np.arange(objective.coef.size))
    diagonal = np.einsum("ii->i", matrix).reshape(shape)  # a view, in any layout
    diagonal[:, :-1] += l2
    if objective.intercept_factor:
        for first in range(0, len(matrix), shape[1]):
            own = slice(first, first + shape[1])
            matrix[own, own] += np.multiply.outer(objective.tilt, l2 * objective.tilt)
    # Scaling is for the pivots' sake, and the jitter for columns that depend on others.
    floor = 1e-20 * objective.weight * objective.spread**2 + 1e-300
    scale = ((objective.spread > 0) / np.sqrt(np.maximum(diagonal, floor))).ravel()
    matrix *= scale
    matrix *= scale[:, None]
    diagonal[:] = 1 + _JITTER
    step = np.linalg.solve(matrix, slopes.ravel() * -scale) * scale
    step = step.reshape(slopes.shape)
    if len(step) > 1:
        step -= step.mean(axis=0)
    return step, -float(np.vdot(step, slopes)) / 2
