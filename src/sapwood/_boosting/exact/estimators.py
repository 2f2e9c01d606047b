"""Gradient boosting with exact splits."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.base import clone, is_classifier

from sapwood._boosting.booster import BoostedClassifier, BoostedRegressor, Booster, as_given
from sapwood._boosting.descriptions import EXACT, EXACT_ATTRIBUTES, EXACT_CLASSES, EXACT_NUMBERS
from sapwood._boosting.exact.learner import ExactLearner
from sapwood._boosting.exact.watcher import ExactWatcher
from sapwood._boosting.objectives import Objective, to_raw
from sapwood._boosting.rounds import Rows
from sapwood._core.arrays import Array, Floats
from sapwood._core.checks import whole_or_unchanged
from sapwood._core.losses import (
    ABSOLUTE,
    EXPONENTIAL,
    HUBER,
    LOGISTIC,
    QUANTILE,
    SOFTMAX,
    SQUARED,
    Response,
)
from sapwood._core.parameters import (
    BOOLEAN,
    N_JOBS,
    NONE,
    VERBOSE,
    Rule,
    check_parameters,
    integer,
    number,
    one_of,
)
from sapwood._core.threads import count_threads
from sapwood._data.bins import Part
from sapwood._trees.descriptions import described
from sapwood._trees.estimators import DecisionTreeRegressor
from sapwood._trees.growing.grower import Plan
from sapwood._trees.growing.workspace import Targets
from sapwood._trees.members import adopt
from sapwood._trees.settings import PARAMETERS, count_tries, make_rules
from sapwood._trees.sources import Source
from sapwood._trees.tasks import check_target_range

_NOT_OFFERED = "monotonic_cst", "categorical_features"
_TREE_PARAMETERS = {name: rule for name, rule in PARAMETERS.items() if name not in _NOT_OFFERED}
_PARAMETERS = _TREE_PARAMETERS | {
    "learning_rate": number(0),
    "n_estimators": integer(1),
    "subsample": number(0, 1, "(]"),
    "criterion": one_of("deprecated", "friedman_mse", "squared_error"),
    "warm_start": BOOLEAN,
    "validation_fraction": number(0, 1, "()"),
    "n_iter_no_change": NONE | integer(1),
    "tol": number(0),
    "verbose": VERBOSE,
    "n_jobs": N_JOBS,
}


def _start_with(method: str) -> Rule:
    def is_able(model: Any) -> bool:
        return hasattr(model, "fit") and hasattr(model, method) and not isinstance(model, type)

    return NONE | one_of("zero") | Rule(f"an estimator with {method}", is_able)


@dataclass(eq=False, repr=False, kw_only=True)
class ExactBooster(Booster):
    loss: str
    learning_rate: float = 0.1
    n_estimators: int = 100
    subsample: float = 1.0
    criterion: str = "deprecated"
    min_samples_split: float = 2
    min_samples_leaf: float = 1
    min_weight_fraction_leaf: float = 0.0
    max_depth: int | None = 3
    min_impurity_decrease: float = 0.0
    init: Any = None
    random_state: Any = None
    max_features: float | str | None = None
    verbose: int = 0
    max_leaf_nodes: int | None = None
    warm_start: bool = False
    validation_fraction: float = 0.1
    n_iter_no_change: int | None = None
    tol: float = 1e-4
    ccp_alpha: float = 0.0
    n_jobs: int | None = None

    _rules: ClassVar[dict[str, Rule]]
    _n_rounds_parameter: ClassVar[str] = "n_estimators"
    _path_parameters: ClassVar[frozenset[str]] = frozenset({_n_rounds_parameter})

    def fit(self, X: Any, y: Any, sample_weight: Any = None, monitor: Any = None) -> Self:
        """Boost.

        Parameters
        ----------
        X : array-like, sparse matrix or frame of shape (n_samples, n_features)
            A pandas or polars frame may have text, category, boolean and date columns. Any
            column may have missing values.
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), default=None
            A weight of k acts as k copies of the row.
        monitor : callable, default=None
            Called after each round with its number, this model, and a dict that holds the
            training rows' `raw_predictions`. It ends the fit by returning True.
        """
        with whole_or_unchanged(self):
            self._fit(Source(X), y, sample_weight, monitor)
        return self

    def _fit(self, source: Source, y: Any, sample_weight: Any, monitor: Any = None) -> None:
        start = _start_with("predict_proba" if is_classifier(self) else "predict")
        check_parameters(self, _PARAMETERS | self._rules | {"init": start})
        rows, is_warm = self._begin(source, y, sample_weight)
        stops_early = self.n_iter_no_change is not None
        sets = self._hold_out(rows, self.validation_fraction) if stops_early else [rows]
        check_target_range(sets[0].y)
        self.max_features_ = count_tries(self.max_features, self.n_features_in_)
        if not is_warm:
            self._fit_start(source, sets[0])

        def find_start(which: int) -> Floats:
            X = as_given(source, sets[which].part) if self._init_model else None
            return self._start(X, len(sets[which].y), None)

        watcher = ExactWatcher(self, monitor)
        self._boost(
            self._objective(),
            sets,
            find_start,
            lambda response: self._make_learner(source, sets, response),
            watcher,
        )
        watcher.publish()

    def _shorten_records(self, n_rounds: int) -> None:
        ExactWatcher(self, None).publish(n_rounds)

    def _objective(self) -> Objective:
        raise NotImplementedError

    def _fit_start(self, source: Source, train: Rows) -> None:
        self._baseline, self._init_model = np.zeros(self.n_trees_per_iteration_), []
        self._rates: list[float] = []
        self._link = self._objective().link
        for name in ("train_score_", "oob_scores_", "oob_improvement_", "oob_score_"):
            self.__dict__.pop(name, None)
        if self.init is None:
            self._baseline = self._objective().baseline(train.y, train.weights, len(self._baseline))
        elif not isinstance(self.init, str):
            weights = {} if train.weights is None else {"sample_weight": train.weights}
            y = train.y.astype(np.int64) if is_classifier(self) else train.y
            self._init_model = [clone(self.init, safe=False)]
            self._init_model[0].fit(as_given(source, train.part), y, **weights)

    def _start(self, X: Any, n_rows: int, offset: Any) -> Floats:
        if offset is not None:
            raise ValueError("Only the histogram boosters take an offset. This one takes `init`.")
        start = np.empty((n_rows, self.n_trees_per_iteration_))
        start[:] = self._baseline
        for model in self._init_model:
            start += (
                to_raw(self._initial_shares(model, X), self._link)
                if is_classifier(self)
                else np.reshape(model.predict(X), (-1, 1))
            )
        return start

    def _initial_shares(self, model: Any, X: Any) -> Floats:
        """A column for every class. `init` has not seen those whose rows have no weight."""
        known = np.asarray(model.predict_proba(X))
        if known.shape[1] == self.n_classes_:
            return known
        shares = np.zeros((len(known), self.n_classes_))
        shares[:, model.classes_] = known
        return shares

    def _template(self) -> DecisionTreeRegressor:
        return DecisionTreeRegressor(**{name: getattr(self, name) for name in _TREE_PARAMETERS})

    def _make_learner(self, source: Source, sets: list[Rows], response: Response) -> ExactLearner:
        n_train, threads, (X, rows) = len(sets[0].y), count_threads(self.n_jobs), sets[0].part
        if len(sets) > 1:
            rows = np.concatenate([each.part.rows for each in sets])
        X = Part(X.tocsr() if issparse(X) else X, rows).select()
        X = X if issparse(X) else np.ascontiguousarray(X, np.float64)  # it is read in every round
        tree = self._template()
        tree._schema, tree.n_outputs_ = self._schema, 1
        plan = Plan(
            source.rank(self, X[:n_train], sets[0].part.rows, threads, values_only=False),
            Targets(np.empty((0, 1)), np.empty(0, np.int32), 1),
            make_rules(tree, X, np.arange(n_train), random_cuts=False),
            self.ccp_alpha,
        )
        return ExactLearner(X, plan, response, self.learning_rate, self.subsample, threads)

    @property
    def n_estimators_(self) -> int:
        self._fitted_trees()
        return self._n_rounds_done()

    @property
    def estimators_(self) -> Array:
        """(rounds, outputs): the trees, made on demand, before the learning rate is applied."""
        trees, width = self._fitted_trees(), self.n_trees_per_iteration_
        members = np.empty(len(trees), object)
        for index in range(len(trees)):
            tree, rate = trees.tree(index), self._rates[index // width]
            members[index] = adopt(
                self._template(), self, replace(tree, values=tree.values / (rate or 1))
            )
        return members.reshape(-1, width)

    @property
    def init_(self) -> Any:
        """The estimator whose predictions the trees correct, or "zero"."""
        from sklearn.dummy import DummyClassifier, DummyRegressor

        self._fitted_trees()
        if self.init is not None:
            return self._init_model[0] if self._init_model else self.init
        if not is_classifier(self):
            return DummyRegressor().fit([[0]], self._baseline)
        prior = self._probabilities(self._baseline[None])[0]
        return DummyClassifier().fit(prior[:, None], np.arange(len(prior)), prior)


_REGRESSION_LOSSES = {
    "squared_error": SQUARED,
    "absolute_error": ABSOLUTE,
    "huber": HUBER,
    "quantile": QUANTILE,
}


@described(EXACT_NUMBERS, EXACT, attributes=EXACT_ATTRIBUTES)
@dataclass(eq=False, repr=False, kw_only=True)
class GradientBoostingRegressor(BoostedRegressor, ExactBooster):
    """Gradient boosting for regression, on trees with exact splits."""

    loss: str = "squared_error"
    alpha: float = 0.9

    _rules: ClassVar[dict[str, Rule]] = {
        "loss": one_of(*_REGRESSION_LOSSES),
        "alpha": number(0, 1, "()"),
    }

    def _objective(self) -> Objective:
        parameter = None if self.loss == "huber" else self.alpha
        return Objective(_REGRESSION_LOSSES[self.loss], parameter, outlier_quantile=self.alpha)


@described(EXACT_CLASSES, EXACT, attributes=EXACT_ATTRIBUTES)
@dataclass(eq=False, repr=False, kw_only=True)
class GradientBoostingClassifier(BoostedClassifier, ExactBooster):
    """Gradient boosting for classes, on trees with exact splits."""

    loss: str = "log_loss"

    _rules: ClassVar[dict[str, Rule]] = {"loss": one_of("log_loss", "exponential")}

    def _objective(self) -> Objective:
        if self.loss == "log_loss":
            return Objective(SOFTMAX if self.n_classes_ > 2 else LOGISTIC)
        if self.n_classes_ > 2:
            raise ValueError(f"loss='exponential' is only for two classes. Got {self.n_classes_}.")
        return Objective(EXPONENTIAL)
