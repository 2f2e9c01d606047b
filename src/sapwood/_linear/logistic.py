"""`LogisticRegression`."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from sapwood._cluster.partitions import by_partition
from sapwood._core import parameters as allow
from sapwood._core.arrays import Floats, Integers
from sapwood._core.caller import warn
from sapwood._core.links import log_probabilities, probabilities
from sapwood._core.losses import LOGISTIC, SOFTMAX
from sapwood._core.threads import count_threads, interruptibly
from sapwood._data.design import Design
from sapwood._data.numeric import fitting
from sapwood._data.samples import Samples
from sapwood._data.sharing import Variant
from sapwood._linear.classifiers import RULES, ConvexClassifier, is_long, prepare
from sapwood._linear.convex.descriptions import CLASSES, CLASSES_FITTED, LOGISTIC_SOLVER, WARM_START
from sapwood._linear.convex.objective import Loss, Objective, Outcome
from sapwood._linear.convex.penalty import Penalty
from sapwood._linear.convex.solvers import minimise, solver_for
from sapwood._linear.sharing import SharingClassifier

_NEWTON_SOLVERS = "newton-cd", "newton-cd-gram", "newton-cg", "newton-cholesky"
LOGISTIC_RULES = RULES | {
    "penalty": allow.NONE | allow.one_of("l1", "l2", "elasticnet", "deprecated"),
    "dual": allow.BOOLEAN,
    "solver": allow.one_of("auto", "lbfgs", "liblinear", *_NEWTON_SOLVERS, "sag", "saga"),
}
_RULES = LOGISTIC_RULES | {
    "C": allow.number(0, ends="(]"),
    "alpha": allow.number(0),
    "l1_ratio": allow.NONE | allow.number(0, 1, "[]"),
    "warm_start": allow.BOOLEAN,
}
_ABSENT_SHARE = 1e-30  # the starting probability of a class that has no rows


class Fit(NamedTuple):
    coef: Floats
    intercept: Floats
    outcome: Outcome
    is_separated: bool


@dataclass(eq=False, repr=False, kw_only=True)
class Logistic(ConvexClassifier):
    penalty: str | None = "deprecated"
    dual: bool = False
    tol: float = 1e-4
    fit_intercept: bool = True
    intercept_scaling: float = 1
    class_weight: Any = None
    random_state: Any = None
    solver: str = "lbfgs"
    max_iter: int = 100
    verbose: int = 0
    n_jobs: int | None = None

    @by_partition
    def predict_proba(self, X: Any) -> Floats:
        """Each class's probability.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (n_samples, n_features)
            Finite numbers, in the columns of the fit.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            In the order of `classes_`.
        """
        return probabilities(self._raw(X))

    @by_partition
    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithm of `predict_proba`, which stays finite where that rounds to zero."""
        return log_probabilities(self._raw(X))

    def _ratio_in_effect(self, l1_ratio: float | None) -> float:
        if self.penalty == "elasticnet" and l1_ratio is None:
            raise ValueError("l1_ratio must be specified when penalty is elasticnet.")
        ratio = {"l1": 1.0, "l2": 0.0, None: 0.0}.get(self.penalty, l1_ratio or 0.0)
        if l1_ratio and l1_ratio != ratio:
            warn(f"penalty={self.penalty!r} overrules l1_ratio={l1_ratio}.")
        return ratio

    def _prepare(self, samples: Samples, threads: int) -> tuple[Design, Integers]:
        if self.solver == "liblinear" and len(self.classes_) > 2:
            raise ValueError(
                "The 'liblinear' solver does not support multiclass classification. Leave solver "
                "at its default, which takes every penalty, or use OneVsRestClassifier."
            )
        return prepare(samples, self._factor, threads)

    @property
    def _factor(self) -> float | None:
        return self._intercept_factor(is_penalised=self.solver == "liblinear")

    def _trace(
        self,
        design: Design,
        codes: Integers,
        Cs: Sequence[float],
        l1_ratio: float,
        start: tuple[Floats, Floats] | None = None,
    ) -> Iterator[Fit]:
        """Each C starts from the last one's answer, and the first from `start`."""
        n_classes, solver = len(self.classes_), None
        kind, n_outputs = (SOFTMAX, n_classes) if n_classes > 2 else (LOGISTIC, 1)
        loss = Loss(kind, codes, design.weights, n_outputs)
        for C in Cs:
            penalty = Penalty.mixed(0.0 if self.penalty is None else 1 / C, l1_ratio)
            if solver is None or penalty.is_smooth != solver.objective.penalty.is_smooth:
                solver = solver_for(Objective(design, loss, penalty, self._factor))
            objective = solver.objective
            objective.penalty = penalty
            point = objective.point(*start) if start else _prior(objective, n_classes)
            outcome = minimise(solver, point, self.tol, self.max_iter)
            is_separated = not (penalty.l1 or penalty.l2) and _is_separated(solver, outcome)
            start = coef, intercept = objective.answer()
            yield Fit(coef, intercept - intercept.mean() * (n_outputs > 1), outcome, is_separated)

    def _warn(self, fits: Sequence[Fit]) -> None:
        if any(fit.is_separated for fit in fits):
            warn(
                "The classes are separable, wholly or in some rows: a hyperplane has none on its "
                "wrong side. Without a penalty the loss then falls for ever as the coefficients "
                "grow, so their sizes here are arbitrary. Use a finite C.",
                ConvergenceWarning,
            )
        else:
            self._warn_if_short(fit.outcome for fit in fits)


def _prior(objective: Objective, n_classes: int) -> Floats:
    """The best point with no coefficients, if the intercept is free."""
    point = np.zeros_like(objective.coef)
    if objective.intercept_factor == 0:
        totals = np.bincount(objective.loss.y, objective.loss.weights, n_classes)
        logs = np.log(np.maximum(totals / totals.sum(), _ABSENT_SHARE))
        point[:, -1] = logs - logs.max() if n_classes > 2 else logs[1] - logs[0]
    return point


def _is_separated(solver: Any, outcome: Outcome) -> bool:
    """Whether the point has every row on its right side or, for a separation of only some rows,
    the step that should have been the last still carried those far, and none the wrong way."""
    objective = solver.objective
    best, worst = _margins(objective, objective.coef)
    if best > 0 == worst:
        return True
    best, worst = _margins(objective, solver.last_step)
    return outcome.converged and best > 0.1 and worst > -0.01 * best


def _margins(objective: Objective, point: Floats) -> tuple[float, float]:
    """The most and the least by which any row's own class leads another, or itself."""
    raw, codes = objective.design.X @ point[:, :-1].T + point[:, -1], objective.loss.y
    if len(point) == 1:
        raw = np.column_stack([np.zeros(len(raw)), raw])
    leads = raw[np.arange(len(raw)), codes, None] - raw[:, np.unique(codes)]
    return float(leads.max()), float(leads.min())


@dataclass(eq=False, repr=False, kw_only=True)
class LogisticRegression(SharingClassifier, Logistic):
    __doc__ = f"""A linear model of the log odds. Columns need no scaling for the solver's sake.

It minimises ``C * sum(log_loss) + r * sum(|coef|) + (1 - r) * sum(coef**2) / 2``, where r is
`l1_ratio`. With more than two classes the loss is the multinomial one.

Parameters
----------
C : float, default=1.0
    The larger, the weaker the penalty. With `numpy.inf` there is none.
alpha : float, default=1.0
    Another way to give `C`, as its inverse. Set only one of the two.
l1_ratio : float, default=0.0
    The penalty's L1 share.
{LOGISTIC_SOLVER}
{WARM_START}
{CLASSES}

Attributes
----------
{CLASSES_FITTED}
n_iter_ : ndarray of shape (1,)
    The Newton steps taken.

Examples
--------
>>> from sapwood.linear_model import LogisticRegression
>>> LogisticRegression().fit([[0], [1], [2], [3]], list("aabb")).predict([[0.5], [2.5]])
array(['a', 'b'], dtype='<U1')
"""

    penalty: str | None = field(default="deprecated", kw_only=False)
    C: float = 1.0
    alpha: float = 1.0
    l1_ratio: float | None = 0.0
    warm_start: bool = False

    _path_parameters: ClassVar[frozenset[str]] = frozenset({"C", "alpha"})
    _rules = _RULES

    def _effective_c(self) -> float:
        if self.C != 1 != self.alpha:
            raise ValueError("Set either C or alpha, which is 1 / C, and not both.")
        return self.C / self.alpha if self.alpha else math.inf

    def _learn_each(self, X: Any, y: Any, sample_weight: Any, Cs: list[float]) -> list[Variant]:
        l1_ratio = self._ratio_in_effect(self.l1_ratio)
        if self.penalty is None and not set(Cs) <= {1, math.inf}:
            warn("penalty=None overrules C.")
        is_warm = self.warm_start and hasattr(self, "coef_")
        start = (np.array(self._dense_coef(), float), self.intercept_) if is_warm else None
        with fitting(self, X, in_order=False) as X:
            samples, _ = self._label(X, y, sample_weight)
            shape = len(self.classes_) if len(self.classes_) > 2 else 1, X.shape[1]
            if start and start[0].shape != shape:
                raise ValueError(f"warm_start needs coef_ of shape {shape}. Got {start[0].shape}.")

            def work() -> list[Fit]:
                design, codes = self._prepare(samples, count_threads(self.n_jobs))
                return list(self._trace(design, codes, Cs, l1_ratio, start))

            fits = interruptibly(work, long=is_long(samples))
            self._warn(fits)
        return [
            {"coef_": coef, "intercept_": intercept, "n_iter_": np.array([outcome.steps], np.int32)}
            for coef, intercept, outcome, _ in fits
        ]
