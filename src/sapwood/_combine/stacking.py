"""`StackingClassifier` and `StackingRegressor`."""

from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold
from sklearn.utils.metadata_routing import UNUSED, MetadataRouter
from sklearn.utils.validation import check_is_fitted

from sapwood._combine import descriptions as docs
from sapwood._combine.layers import LAYER_RULES, Layered, LayeredClassifier, LayeredRegressor
from sapwood._combine.named import SPLITTER, calling
from sapwood._combine.schedule import Schedule
from sapwood._combine.targets import Target
from sapwood._core import parameters as allow
from sapwood._core.arrays import Floats
from sapwood._core.checks import check_weights
from sapwood._data.folds import Fold
from sapwood._search.requests import Table
from sapwood._search.rows import Side, take

_FOLDS = allow.Rule(
    "a splitter or an iterable of folds",
    lambda cv: not isinstance(cv, str) and (hasattr(cv, "split") or isinstance(cv, Iterable)),
)
_CV = """\
cv : int, splitter, iterable of (train, test) or "prefit", default=None
    None means 5 folds. A number of folds follows the order of the rows, is stratified for classes,
    and keeps any `groups` whole. Rows that are never held out, as the first of a time series, do
    not train the final model. A row held out several times trains it once, by the mean answer.
    With "prefit" the members are used as they are, so give `fit` rows that they have not seen."""


class _Stacking(Layered):
    __metadata_request__fit: ClassVar = {"groups": UNUSED}
    _rules: ClassVar = LAYER_RULES | {
        "cv": allow.NONE | allow.integer(2) | allow.one_of("prefit") | _FOLDS
    }

    cv: Any

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None, **params: Any
    ) -> Self:
        with self._fitting(X, y) as (X, target):
            self._plan_layers(X)
            weights = check_weights(sample_weight, len(target.values))
            if isinstance(self.cv, str):
                if unused := [*params, *["groups"] * (groups is not None)]:
                    raise ValueError(f"With cv='prefit' there is no use for {unused}.")
                self.estimators_ = list(self._kept().values())
                for model in self.estimators_:
                    check_is_fitted(model)
                self._fit_final(self._answers(X, self.stack_method_), X, target, weights)
                return self
            routes = self._route(params, sample_weight=weights, groups=groups)
            folds = self._split(X, target, weights, routes[SPLITTER]["split"])
            schedule = Schedule(self._members(target, routes), X, target, self.n_jobs, self.verbose)
            self.estimators_, rows, answers = schedule.cross_fit(folds, self.stack_method, weights)
            held = Side(X, target.values, rows)
            passed = held.X if self.passthrough else None
            self._fit_final(answers, passed, target._replace(values=held.y), take(weights, rows))
        return self

    fit.__doc__ = docs.FIT.format(
        summary="Fit the members to each fold and to all rows, and then the final model.",
        more="\ngroups : array-like of shape (n_samples,), default=None\n    For the folds.",
    )

    def get_metadata_routing(self) -> MetadataRouter:
        """Where the arguments of `fit` and `predict` go under scikit-learn's metadata routing."""
        splitter = GroupKFold() if self._makes_folds() else self.cv
        router = super().get_metadata_routing()
        return router.add(**{SPLITTER: splitter}, method_mapping=calling("fit", "split"))

    def _makes_folds(self) -> bool:
        return self.cv is None or isinstance(self.cv, Integral)

    def _split(
        self, X: Any, target: Target, weights: Floats | None, arguments: Mapping[str, Any]
    ) -> list[Fold]:
        y = target.values if target.classes is None else target.classes[target.values]
        if not self._makes_folds():
            folds = Table.split(self, X, y, self.cv, arguments).folds
            if not all(len(side) for fold in folds for side in fold):
                raise ValueError("Each fold of cv needs both training rows and held-out rows.")
            if any(np.isin(test, train).any() for train, test in folds):
                raise ValueError("A fold of cv trains on rows that it also holds out.")
            return folds
        cv, rows = self.cv or 5, np.arange(len(y)) if weights is None else np.flatnonzero(weights)
        if (groups := arguments.get("groups")) is not None:
            if np.shape(groups) != (len(y),):
                raise ValueError(f"groups has shape {np.shape(groups)}, but X has {len(y)} rows.")
            cv = (GroupKFold if target.classes is None else StratifiedGroupKFold)(cv)
        folds = Table.split(self, rows, y[rows], cv, {"groups": take(groups, rows)}).folds
        return [Fold(rows[train], rows[test]) for train, test in folds if len(test)]


@dataclass(eq=False, repr=False)
class StackingClassifier(_Stacking, LayeredClassifier):
    __doc__ = f"""A classifier that learns from its members' answers on rows that they did not see.

Members may also be regressors, which then predict a class's place in `classes_`. The target may be
a multilabel indicator matrix, if all the models take one.

Parameters
----------
{docs.MEMBERS}
final_estimator : classifier, default=None
    None means sapwood's `LogisticRegression`.
{_CV}
{docs.STACK_METHOD}
{docs.PASSTHROUGH}
{docs.RUNNING}

Attributes
----------
{docs.LAYERS_FITTED}
classes_ : ndarray
    The models inside know each class by its place here.

Examples
--------
>>> from sapwood import DecisionTreeClassifier, LinearSVC, StackingClassifier
>>> stack = StackingClassifier([("svm", LinearSVC()), ("tree", DecisionTreeClassifier())], cv=2)
>>> stack.fit([[0], [1], [0], [1], [8], [9], [8], [9]], list("aaaabbbb")).predict([[9]])
array(['b'], dtype='<U1')
"""
    _takes_multilabel: ClassVar = True

    estimators: Any
    final_estimator: Any = None
    _: KW_ONLY
    cv: Any = None
    stack_method: str = "auto"
    n_jobs: int | None = None
    passthrough: bool = False
    verbose: int = 0


@dataclass(eq=False, repr=False)
class StackingRegressor(_Stacking, LayeredRegressor):
    __doc__ = f"""A regressor that learns from its members' answers on rows that they did not see.

Parameters
----------
{docs.MEMBERS}
final_estimator : regressor, default=None
    None means sapwood's `RidgeCV`.
{_CV}
{docs.PASSTHROUGH}
{docs.RUNNING}

Attributes
----------
{docs.LAYERS_FITTED}

Examples
--------
>>> from sapwood import DecisionTreeRegressor, LinearRegression, StackingRegressor
>>> stack = StackingRegressor([("line", LinearRegression()), ("tree", DecisionTreeRegressor())])
>>> stack.fit([[x] for x in range(20)], range(20)).predict([[30]]).round()
array([30.])
"""

    estimators: Any
    final_estimator: Any = None
    _: KW_ONLY
    cv: Any = None
    n_jobs: int | None = None
    passthrough: bool = False
    verbose: int = 0
