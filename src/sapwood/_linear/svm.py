"""`LinearSVC`."""

import math
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from sapwood._core import parameters as allow
from sapwood._core.arrays import Floats
from sapwood._core.losses import HINGE
from sapwood._core.threads import count_threads, interruptibly, run
from sapwood._data.numeric import fitting
from sapwood._data.samples import Samples
from sapwood._data.sharing import Variant
from sapwood._linear.classifiers import RULES, ConvexClassifier, is_long, prepare
from sapwood._linear.convex.descriptions import CLASSES, CLASSES_FITTED
from sapwood._linear.convex.objective import Loss, Objective, Outcome
from sapwood._linear.convex.penalty import Penalty
from sapwood._linear.convex.solvers import minimise, solver_for
from sapwood._linear.convex.standardised import Standardised
from sapwood._linear.sharing import SharingClassifier

_RULES = RULES | {
    "penalty": allow.one_of("l1", "l2"),
    "loss": allow.one_of("hinge", "squared_hinge"),
    "dual": allow.BOOLEAN | allow.one_of("auto"),
    "C": allow.number(0, ends="()"),
    "multi_class": allow.one_of("ovr"),
}
# Smaller problems are not worth threads. In larger ones, the threads share each class's rows.
_LEAST_CELLS, _MOST_CELLS = 100_000, 4_000_000

_Path = list[tuple[Floats, Floats, Outcome]]
"""One class's coefficients and intercept, for each C."""


@dataclass(eq=False, repr=False, kw_only=True)
class LinearSVC(SharingClassifier, ConvexClassifier):
    __doc__ = f"""A linear support vector machine. Columns need no scaling for the solver's sake.

For each class against the rest, it minimises ``C * sum(loss) + penalty``. The penalty takes in
``intercept / intercept_scaling`` as one more coefficient.

Parameters
----------
penalty : {{"l2", "l1"}}, default="l2"
    ``sum(coef**2) / 2`` or ``sum(|coef|)``.
loss : {{"squared_hinge", "hinge"}}, default="squared_hinge"
    ``max(0, 1 - margin)``, squared or not. Either goes with either penalty.
C : float, default=1.0
    The larger, the weaker the penalty.
multi_class : "ovr", default="ovr"
    "crammer_singer" is not offered.
intercept_scaling : float, default=1
    Raise it to leave the intercept freer.
max_iter : int, default=1000
    The most Newton steps for a class.
{CLASSES}

Attributes
----------
{CLASSES_FITTED}
n_iter_ : int
    The most steps that any class took.

Examples
--------
>>> from sapwood.svm import LinearSVC
>>> LinearSVC().fit([[0], [1], [3], [4]], list("aabb")).predict([[0.5], [3.5]])
array(['a', 'b'], dtype='<U1')
"""

    penalty: str = field(default="l2", kw_only=False)
    loss: str = field(default="squared_hinge", kw_only=False)
    dual: Any = "auto"
    tol: float = 1e-4
    C: float = 1.0
    multi_class: str = "ovr"
    fit_intercept: bool = True
    intercept_scaling: float = 1
    class_weight: Any = None
    verbose: int = 0
    random_state: Any = None
    max_iter: int = 1000
    n_jobs: int | None = None

    _rules = _RULES

    def _learn_each(self, X: Any, y: Any, sample_weight: Any, Cs: list[float]) -> list[Variant]:
        with fitting(self, X, in_order=False) as X:
            samples, given = self._label(X, y, sample_weight)
            work = partial(self._fit_classes, samples, given, Cs)
            by_class = interruptibly(work, long=is_long(samples))
            self._warn_if_short(outcome for path in by_class for *_, outcome in path)
        by_c = (zip(*fits, strict=True) for fits in zip(*by_class, strict=True))
        return [
            {
                "coef_": np.concatenate(coefs),
                "intercept_": np.concatenate(intercepts) if self.fit_intercept else 0.0,
                "n_iter_": max(outcome.steps for outcome in outcomes),
            }
            for coefs, intercepts, outcomes in by_c
        ]

    def _fit_classes(self, samples: Samples, given: Floats | None, Cs: list[float]) -> list[_Path]:
        n_classes, threads = len(self.classes_), count_threads(self.n_jobs)
        side_by_side = n_classes > 2 and _LEAST_CELLS < samples.X.size < _MOST_CELLS
        factor = self._intercept_factor(is_penalised=True)
        # As in scikit-learn, a class's weight counts only where it stands against the rest.
        rest = Samples.of(samples.X, samples.Y, given) if n_classes > 2 else samples
        design, codes = prepare(rest, factor, 1 if side_by_side else threads)
        own = design.weights if samples.weights is None else samples.weights[rest.row_numbers()]
        size, corner = (2, math.inf) if self.loss == "squared_hinge" else (1, 0)
        shared = None

        def fit_class(code: int) -> _Path:
            nonlocal shared
            is_own, path, start = codes == code, [], None
            weights = size * np.where(is_own, own, design.weights)
            loss = Loss(HINGE, np.where(is_own, 1, -1), weights, 1, corner)
            for C in Cs:
                objective = Objective(
                    design, loss, Penalty.mixed(1 / C, self.penalty == "l1"), factor
                )
                if not (shared or side_by_side):
                    shared = Standardised(objective)
                start = objective.coef if start is None else start
                outcome = minimise(solver_for(objective, shared), start, self.tol, self.max_iter)
                path.append((*objective.answer(), outcome))
                start = objective.coef
            return path

        return run(
            fit_class, range(n_classes) if n_classes > 2 else [1], threads if side_by_side else 1
        )
