"""`VotingClassifier` and `VotingRegressor`."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.preprocessing import LabelEncoder
from sklearn.utils.metaestimators import available_if

from sapwood._cluster.partitions import by_partition
from sapwood._combine.descriptions import FIT, FITTED, MEMBERS, RUNNING
from sapwood._combine.named import RULES, NamedEnsemble
from sapwood._combine.schedule import Schedule
from sapwood._combine.targets import is_frozen
from sapwood._core import parameters as allow
from sapwood._core.arrays import Array, Floats
from sapwood._core.checks import check_weights
from sapwood._core.links import likeliest

_RULES = RULES | {"weights": allow.NONE | allow.several(allow.number(-np.inf, ends="()"))}
_WEIGHTS = """\
weights : sequence of float, default=None
    The say of each of `estimators`, dropped ones included. None gives all the same."""


class _Voting(NamedEnsemble):
    weights: Any

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        with self._fitting(X, y) as (X, target):
            for name, model in self._kept().items():
                self._check_voter(name, model)
            self._weights()
            routes = self._route(params, sample_weight=check_weights(sample_weight, len(target[0])))
            members = self._members(target, routes)
            self.estimators_ = Schedule(members, X, target, self.n_jobs, self.verbose).fit()
        return self

    fit.__doc__ = FIT.format(summary="Fit a copy of each member.", more="")

    def _check_voter(self, name: str, model: Any) -> None:
        self._check_kind(name, model)

    def _weights(self) -> Floats | None:
        """Those of the fitted members. They may be changed after the fit."""
        if self.weights is None:
            return None
        if len(self.weights) != len(self.estimators):
            raise ValueError(
                f"Number of `estimators` and weights must be equal; got {len(self.weights)} "
                f"weights, {len(self.estimators)} estimators"
            )
        by_name = dict(zip(self.named_estimators, self.weights, strict=True))
        weights = np.array([by_name[name] for name in self._names], np.float64)
        if not weights.sum() > 0:
            raise ValueError("The weights of the members that are kept must sum to over 0.")
        return weights

    def _each(self, method: str, X: Any) -> list[Array]:
        self._check_fitted()
        return self._answers(X, [method] * len(self.estimators_))

    def _mean(self, answers: list[Array]) -> Floats:
        weights = self._weights()
        if weights is None:
            weights = np.ones(len(answers))
        total = np.zeros(answers[0].shape)
        for answer, weight in zip(answers, weights, strict=True):
            total += weight * answer
        return total / weights.sum()


@dataclass(eq=False, repr=False)
class VotingClassifier(ClassifierMixin, _Voting):
    __doc__ = f"""The class that most members choose, or that their mean probability favours.

Parameters
----------
{MEMBERS}
voting : {{"hard", "soft"}}, default="hard"
    Count the members' classes, or average their probabilities. A tie goes to the first class.
{_WEIGHTS}
flatten_transform : bool, default=True
    With soft voting, whether `transform` sets the members' probabilities side by side.
{RUNNING}

Attributes
----------
{FITTED}
classes_ : ndarray
    The members know each class by its place here.
le_ : LabelEncoder
    It turns labels into those places, and back.

Examples
--------
>>> from sapwood import DecisionTreeClassifier, LogisticRegression, VotingClassifier
>>> members = [("line", LogisticRegression()), ("tree", DecisionTreeClassifier())]
>>> VotingClassifier(members, voting="soft").fit([[0], [1], [3], [4]], list("aabb")).predict([[4]])
array(['b'], dtype='<U1')
"""
    _rules: ClassVar = _RULES | {
        "voting": allow.one_of("hard", "soft"),
        "flatten_transform": allow.BOOLEAN,
    }

    estimators: Any
    _: KW_ONLY
    voting: str = "hard"
    weights: Any = None
    n_jobs: int | None = None
    flatten_transform: bool = True
    verbose: int = False

    @property
    def le_(self) -> LabelEncoder:
        return LabelEncoder().fit(self.classes_)

    @by_partition
    def predict(self, X: Any) -> Array:
        """The class that wins each row's vote, of shape (n_samples,)."""
        tally = self.predict_proba(X) if self._is_soft() else self._count(X)
        return self.classes_.take(likeliest(tally))

    def _has_probabilities(self) -> bool:
        if self.voting != "soft":
            raise AttributeError(f"predict_proba is not available when voting={self.voting!r}")
        return True

    @available_if(_has_probabilities)
    @by_partition
    def predict_proba(self, X: Any) -> Floats:
        """The members' weighted mean, of shape (n_samples, n_classes). Only for soft voting."""
        return self._mean(self._each("predict_proba", X))

    @by_partition
    def transform(self, X: Any) -> Array:
        """Each member's vote.

        Returns
        -------
        ndarray
            For hard voting, places in `classes_`, of shape (n_samples, n_members). For soft,
            probabilities of shape (n_samples, n_members * n_classes), or without
            `flatten_transform` of shape (n_members, n_samples, n_classes).
        """
        if not self._is_soft():
            return np.column_stack(self._each("predict", X))
        return (np.hstack if self.flatten_transform else np.stack)(self._each("predict_proba", X))

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The names of the columns of `transform`."""
        self._check_fitted()
        if self.voting == "soft" and not self.flatten_transform:
            raise ValueError(
                "get_feature_names_out is not supported when `voting='soft'` and "
                "`flatten_transform=False`"
            )
        widths = [len(self.classes_) if self.voting == "soft" else 1] * len(self.estimators_)
        return np.array(self._output_names(widths, input_features), object)

    def _check_voter(self, name: str, model: Any) -> None:
        super()._check_voter(name, model)
        if self.voting == "soft" and not hasattr(model, "predict_proba"):
            raise ValueError(f"Soft voting needs predict_proba, which {name!r} does not have.")
        if is_frozen(model):
            known = np.asarray(model.classes_).tolist()
            if known not in (self.classes_.tolist(), list(range(len(self.classes_)))):
                raise ValueError(f"{name!r} was fitted to the classes {known}, not to those of y.")

    def _is_soft(self) -> bool:
        if self.voting not in ("hard", "soft"):
            allow.check_parameters(self, self._rules)  # it may change after the fit
        return self.voting == "soft"

    def _count(self, X: Any) -> Floats:
        votes, weights = self._each("predict", X), self._weights()
        tally = np.zeros((len(votes[0]), len(self.classes_)))
        starts = np.arange(0, tally.size, len(self.classes_))
        for place, vote in enumerate(votes):
            tally.ravel()[starts + vote] += 1 if weights is None else weights[place]
        return tally


@dataclass(eq=False, repr=False)
class VotingRegressor(RegressorMixin, _Voting):
    __doc__ = f"""The mean of several regressors.

Parameters
----------
{MEMBERS}
{_WEIGHTS}
{RUNNING}

Attributes
----------
{FITTED}

Examples
--------
>>> from sapwood import DecisionTreeRegressor, LinearRegression, VotingRegressor
>>> members = [("line", LinearRegression()), ("tree", DecisionTreeRegressor())]
>>> VotingRegressor(members).fit([[0], [1], [2]], [0, 1, 2]).predict([[4]]).round(6)
array([3.])
"""
    _rules: ClassVar = _RULES

    estimators: Any
    _: KW_ONLY
    weights: Any = None
    n_jobs: int | None = None
    verbose: int = False

    @by_partition
    def predict(self, X: Any) -> Floats:
        """The members' weighted mean, of shape (n_samples,)."""
        return self._mean([answer.ravel() for answer in self._each("predict", X)])

    @by_partition
    def transform(self, X: Any) -> Floats:
        """Each member's prediction, of shape (n_samples, n_members)."""
        return np.column_stack(self._each("predict", X))

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The names of the columns of `transform`."""
        self._check_fitted()
        return np.array(self._output_names([1] * len(self.estimators_), input_features), object)
