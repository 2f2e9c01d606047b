"""The elastic net for several targets that are to use the same columns.

Its L1 term sums, over the columns, the length of each column's coefficients for all the targets.
"""

import math

import numpy as np

from sapwood._core.arrays import Floats, Integers
from sapwood._core.borrowing import borrow, tail
from sapwood._core.compile import kernel
from sapwood._core.threads import raise_if_stopped
from sapwood._data.lines import Lines, add_line, line_dot
from sapwood._linear.convex.path import ByRows, Path
from sapwood._linear.convex.penalty import Penalty

_SWEEPS_A_CHECK = 10


def trace_grouped(tracer: ByRows, alphas: Floats, l1_ratio: float, start: Floats) -> Path:
    """With no intercept. `start` is (targets, features), as is each of the path's `coefs`."""
    design, roots, most = tracer.design, np.sqrt(tracer.design.weights), tracer.settings.max_iter
    columns = design.X.T * roots
    columns = columns.tocsr() if design.is_sparse else np.ascontiguousarray(columns)
    squares, lines = (design.deviation**2 + design.mean**2) * tracer.weight, Lines.of(columns)
    coef = np.array(design.narrowed(start).T, order="C")
    residuals = np.ascontiguousarray(tracer.Y.T * roots - (columns.T @ coef).T)
    goal, fits = tracer.tolerance * tracer.first_losses.sum(), []
    for penalty in tracer.penalties(alphas, l1_ratio):
        for sweeps in range(0, most + _SWEEPS_A_CHECK, _SWEEPS_A_CHECK):
            raise_if_stopped()
            slopes, lengths = -(columns @ residuals.T), np.linalg.norm(coef, axis=1)
            gap = _gap(penalty, coef, slopes, np.vdot(residuals, residuals) / 2)
            if (sweeps and gap <= goal) or sweeps >= most:
                break
            wanted = np.flatnonzero(lengths + (np.linalg.norm(slopes, axis=1) > penalty.l1))
            for _ in range(min(_SWEEPS_A_CHECK, most - sweeps)):
                _sweep(lines, wanted, squares, penalty, coef, residuals, np.empty(len(residuals)))
        fits.append((design.widened(coef.T), gap, min(sweeps, most)))
    coefs, gaps, steps = map(np.array, zip(*fits, strict=True))
    return Path(coefs, np.zeros(len(alphas)), gaps / tracer.weight, steps, bool(gaps.max() <= goal))


def _gap(penalty: Penalty, coef: Floats, slopes: Floats, loss: float) -> float:
    (l1, l2, _), lengths = penalty, np.linalg.norm(coef, axis=1)
    if not l1:
        return float(np.sum((slopes + l2 * coef) ** 2) / (2 * l2)) if l2 else loss
    pulls = -slopes - l2 * coef
    kept = l1 / max(l1, np.linalg.norm(pulls, axis=1).max())
    smooth = loss + l2 * (lengths @ lengths) / 2
    return float((1 - kept) ** 2 * smooth + l1 * lengths.sum() - kept * np.vdot(pulls, coef))


@kernel
def _sweep(
    given: Lines,
    wanted: Integers,
    squares: Floats,
    penalty: Penalty,
    coef: Floats,
    given_residuals: Floats,
    pulls: Floats,
) -> None:
    lines, residuals = borrow(given), borrow(given_residuals)
    for j in wanted:
        length = 0.0
        for k in range(len(pulls)):
            pulls[k] = (
                line_dot(lines, j, tail(residuals, k * lines.length)) + squares[j] * coef[j, k]
            )
            length += pulls[k] ** 2
        length = math.sqrt(length)
        kept = (1 - penalty.l1 / length) / (squares[j] + penalty.l2) if length > penalty.l1 else 0.0
        for k in range(len(pulls)):
            add_line(lines, j, coef[j, k] - kept * pulls[k], tail(residuals, k * lines.length))
            coef[j, k] = kept * pulls[k]
