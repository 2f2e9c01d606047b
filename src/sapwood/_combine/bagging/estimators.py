"""Bagging and pasting: many copies of one estimator, each fitted to its own rows and columns."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin, clone, is_regressor
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, column_or_1d

from sapwood._cluster.partitions import by_partition
from sapwood._combine.bagging import members as any_members
from sapwood._combine.bagging import trees as packed
from sapwood._combine.bagging.descriptions import ATTRIBUTES, BAGGING, VOTING
from sapwood._combine.bagging.members import Question, Seat, as_table, is_pairwise
from sapwood._combine.bagging.samples import Batch, draw_columns, list_members, plan_rows
from sapwood._combine.targets import Target
from sapwood._core import parameters as allow
from sapwood._core.arrays import Array, Floats, Integers
from sapwood._core.checks import (
    check_flat_target,
    check_target,
    check_weights,
    is_routed,
    whole_or_unchanged,
)
from sapwood._core.estimator import Estimator
from sapwood._core.links import likeliest
from sapwood._core.threads import count_threads
from sapwood._data.schema import learn_features, read_features
from sapwood._search.plan import is_ours
from sapwood._trees.bootstrap import plan_bootstrap
from sapwood._trees.descriptions import described
from sapwood._trees.ensembles import Indexable, new_seeds, rows_to_score
from sapwood._trees.estimators import DecisionTreeClassifier, DecisionTreeRegressor
from sapwood._trees.fitted.joining import join
from sapwood._trees.fitted.packed import PackedTrees
from sapwood._trees.fitted.prediction import add_values

_ESTIMATOR = allow.Rule(
    "an estimator with fit and predict methods",
    lambda value: all(hasattr(value, name) for name in ("fit", "predict", "get_params")),
)
_PARAMETERS = {
    "estimator": allow.NONE | _ESTIMATOR,
    "n_estimators": allow.integer(1),
    "max_samples": allow.NONE | allow.integer(1) | allow.share(),
    "max_features": allow.integer(1) | allow.share(),
    "bootstrap": allow.BOOLEAN,
    "bootstrap_features": allow.BOOLEAN,
    "oob_score": allow.BOOLEAN,
    "warm_start": allow.BOOLEAN,
    "n_jobs": allow.N_JOBS,
    "random_state": allow.RANDOM_STATE,
    "verbose": allow.VERBOSE,
}
_VOTING = {"voting": allow.one_of("soft", "hard")}


@dataclass(eq=False, repr=False)
class Bagging(Indexable, Estimator):
    """A fit leaves `_batches`, and `_members`: packed trees, or else a list of estimators."""

    estimator: Any = None
    n_estimators: int = 10
    _: KW_ONLY
    max_samples: float | None = None
    max_features: float = 1.0
    bootstrap: bool = True
    bootstrap_features: bool = False
    oob_score: bool = False
    warm_start: bool = False
    n_jobs: int | None = None
    random_state: Any = None
    verbose: int = 0

    _tree: ClassVar[type]

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **fit_params: Any) -> Self:
        """Fit the members.

        Parameters
        ----------
        X : array-like, sparse matrix or frame of shape (n_samples, n_features)
            A frame reaches the members as a frame, so it may hold whatever they take.
        y : array-like of shape (n_samples,)
            In regression, it may have a column for each of several outputs.
        sample_weight : array-like of shape (n_samples,), default=None
            Each row's chance of being drawn. If pasting takes every row, its weight in each fit.
        **fit_params : dict
            For the members' `fit`, if metadata routing is enabled. Cut to each member's rows.
        """
        self._check_parameters()
        arguments = self._route("fit", "fit", fit_params)
        with whole_or_unchanged(self):
            batches = self._batches if self.warm_start and hasattr(self, "_batches") else []
            seeds = np.array(new_seeds(self, sum(map(len, batches))), np.int64)
            estimator = self._base()
            packs = isinstance(estimator, self._tree) and is_ours(estimator) and not arguments
            # Its choice would count within each member's own columns.
            packs = packs and estimator.categorical_features is None
            packs = packs and (not batches or self._is_packed)
            X = self._read(X, packs, reset=not batches)
            y = self._learn_target(y, X.shape[0], is_warm=bool(batches))
            if len(seeds):
                batch = self._plan(seeds, X.shape[0], check_weights(sample_weight, X.shape[0]))
                self._add(batches, batch, X, y, arguments, packs=packs)
            for name in ("oob_score_", "oob_prediction_", "oob_decision_function_"):
                self.__dict__.pop(name, None)
            if self.oob_score:
                self._score_out_of_bag(X, y)
        return self

    def _check_parameters(self) -> None:
        allow.check_parameters(self, _PARAMETERS)
        if self.oob_score and not self.bootstrap:
            raise ValueError("Out of bag estimation only available if bootstrap=True")
        if self.oob_score and self.warm_start:
            raise ValueError("Out of bag estimate only available if warm_start=False")

    def _base(self) -> Any:
        return self._tree() if self.estimator is None else self.estimator

    def _template(self) -> Any:
        return clone(self._base())

    def _read(self, X: Any, packs: bool, *, reset: bool) -> Any:
        if packs:
            return learn_features(self, X) if reset else read_features(self, X)
        if reset:
            self.__dict__.pop("_schema", None)
        return as_table(self, X, reset=reset)

    def _plan(self, seeds: Integers, n_rows: int, weights: Floats | None) -> Batch:
        estimator, n_columns = self._template(), self.n_features_in_
        rows = plan_rows(plan_bootstrap(n_rows, self.max_samples, weights), bool(self.bootstrap))
        columns = draw_columns(n_columns, self.max_features, bool(self.bootstrap_features), seeds)
        directions: Any = getattr(estimator, "monotonic_cst", None)
        if allow.SEQUENCE.allows(directions) and np.shape(directions) != (n_columns,):
            raise ValueError(f"monotonic_cst needs an entry for each of X's {n_columns} columns.")
        if is_pairwise(estimator):
            if columns is not None or n_columns != n_rows:
                raise ValueError(
                    "For a precomputed kernel or distance, X must be square, and max_features and "
                    "bootstrap_features must keep their defaults."
                )
            columns = rows.draws(seeds)
        return Batch(estimator, rows, seeds, columns)

    def _add(
        self,
        batches: list[Batch],
        batch: Batch,
        X: Any,
        y: Array,
        arguments: Mapping[str, Any],
        *,
        packs: bool,
    ) -> None:
        members: Any
        kept: Any = getattr(self, "_members", None)
        if packs:
            planting = packed.Planting(self, batch, X, y, count_threads(self.n_jobs))
            members = planting.grow(bool(self.verbose))
            members = join([kept, members]) if batches else members
        else:
            members = any_members.fit_members(self, batch, X, y, arguments)
            members = [*self.estimators_, *members] if batches else members
        self._members, self._batches = members, [*batches, batch]

    def _score_out_of_bag(self, X: Any, y: Array) -> None:
        [batch] = self._batches
        if self._is_packed:
            means = packed.predict_unseen(self._answering_trees(), batch, X, self.n_jobs)
        else:
            question = self._question(self._callee(), {})
            means = any_members.predict_unseen(self._members, batch, X, question, self.n_jobs)
        weights = batch.sampling.weights
        scored = rows_to_score(
            means, np.arange(len(y)) if weights is None else weights.nonzero()[0]
        )
        predicted, metric = self._keep_out_of_bag(means)
        self.oob_score_ = metric(y[scored], predicted[scored]) if len(scored) else np.nan

    @property
    def _is_packed(self) -> bool:
        if not hasattr(self, "_members"):
            check_is_fitted(self)  # too slow to call for every row
        return isinstance(self._members, PackedTrees)

    def _answering_trees(self) -> PackedTrees:
        return self._members

    def _callee(self) -> str:
        """The members' method whose answers are averaged."""
        return "predict"

    def _question(self, method: str, arguments: Mapping[str, Any]) -> Question:
        return Question(method, arguments, getattr(self, "n_classes_", 0))

    def _average(self, caller: str, X: Any, params: Mapping[str, Any]) -> Floats:
        if not self._is_packed:
            return self._sum(caller, self._callee(), X, params) / len(self._members)
        self._route(caller, self._callee(), params)  # trees take nothing, so this only refuses
        trees, features = self._answering_trees(), read_features(self, X)
        sums = np.zeros((features.shape[0], trees.values.shape[1]))
        add_values(trees, features, sums, self.n_jobs)
        sums /= len(trees)
        return sums

    def _sum(
        self, caller: str, callee: str, X: Any, params: Mapping[str, Any], add: Any = np.add
    ) -> Floats:
        pairs = zip(self.estimators_, list_members(self._batches), strict=True)
        seats = [Seat(member, batch.columns_of(place)) for member, (batch, place) in pairs]
        question = self._question(callee, self._route(caller, callee, params))
        X = as_table(self, X, reset=False)
        return any_members.sum_answers(seats, X, question, self.n_jobs, add)

    def _route(self, caller: str, callee: str, params: Mapping[str, Any]) -> Mapping[str, Any]:
        if not params:
            return {}
        if not is_routed():
            raise ValueError(
                f"Passing extra keyword arguments to {type(self).__name__}.{caller} is only "
                f"supported if enable_metadata_routing=True. Got {sorted(params)}."
            )
        return dict(process_routing(self, caller, **params).estimator[callee])

    def _callees(self) -> dict[str, str]:
        """For each of the bag's methods, the one that it calls on the members."""
        return {"fit": "fit", "predict": self._callee()}

    def get_metadata_routing(self) -> MetadataRouter:
        """Metadata goes where `estimator` requests it. The bag may request the weights itself."""
        router, mapping = MetadataRouter(owner=self), MethodMapping()
        own = super().get_metadata_routing()
        requests = [*own.fit.requests.values(), *own.score.requests.values()]
        if self.estimator is None or any(request is not None for request in requests):
            router.add_self_request(own)
        if self.estimator is None:
            return router
        for caller, callee in self._callees().items():
            mapping.add(caller=caller, callee=callee)
        return router.add(estimator=self.estimator, method_mapping=mapping)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if hasattr(estimator := self._base(), "__sklearn_tags__"):
            inner = get_tags(estimator).input_tags
            for name in ("sparse", "allow_nan", "pairwise"):
                setattr(tags.input_tags, name, getattr(inner, name))
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_members")

    @property
    def estimator_(self) -> Any:
        """The unfitted estimator that the latest members were copied from."""
        check_is_fitted(self)
        return self._batches[-1].estimator

    @property
    def estimators_(self) -> Sequence[Any]:
        return packed.BaggedTrees(self) if self._is_packed else self._members

    @property
    def estimators_samples_(self) -> list[Integers]:
        check_is_fitted(self)
        return [rows for batch in self._batches for rows in batch.sampling.draws(batch.seeds)]

    @property
    def estimators_features_(self) -> list[Integers]:
        check_is_fitted(self)
        every = np.arange(self.n_features_in_)
        chosen = (batch.columns_of(place) for batch, place in list_members(self._batches))
        return [every if columns is None else columns.copy() for columns in chosen]


@described(BAGGING, attributes=ATTRIBUTES)
class BaggingRegressor(RegressorMixin, Bagging):
    """The mean of many copies of a regressor, each fitted to its own rows and columns."""

    _tree = DecisionTreeRegressor

    def _learn_target(self, y: Any, n_rows: int, *, is_warm: bool) -> Array:
        y = check_target(self, y, n_rows, numeric=True)
        y = column_or_1d(y, warn=True) if y.shape[1:] == (1,) else y
        n_outputs = y.size // n_rows
        if is_warm and n_outputs != self.n_outputs_:
            raise ValueError("A warm start needs the same outputs as the first fit.")
        self.n_outputs_: int = n_outputs
        return y

    def _keep_out_of_bag(self, means: Floats) -> tuple[Array, Any]:
        """Set the attribute. Returns the predictions to score, and the metric."""
        from sklearn.metrics import r2_score  # slow to import

        self.oob_prediction_ = self._answer(means)
        return self.oob_prediction_, r2_score

    def _answer(self, means: Floats) -> Floats:
        return means.reshape(len(means)) if self.n_outputs_ == 1 else means

    @by_partition
    def predict(self, X: Any, **params: Any) -> Floats:
        """The members' mean: an array of shape (n_samples,) or (n_samples, n_outputs)."""
        return self._answer(self._average("predict", X, params))


@described(BAGGING, VOTING, attributes=ATTRIBUTES)
@dataclass(eq=False, repr=False, kw_only=True)
class BaggingClassifier(ClassifierMixin, Bagging):
    """The vote of many copies of a classifier, each fitted to its own rows and columns."""

    voting: str = "soft"

    _tree = DecisionTreeClassifier

    def _check_parameters(self) -> None:
        super()._check_parameters()
        allow.check_parameters(self, _VOTING)
        if hasattr(self.estimator, "__sklearn_tags__") and is_regressor(self.estimator):
            raise ValueError(f"The estimator must be a classifier. Got {self.estimator!r}.")

    def _learn_target(self, y: Any, n_rows: int, *, is_warm: bool) -> Array:
        codes, classes = Target.of_labels(check_flat_target(self, y, n_rows, numeric=False))
        assert classes is not None
        if is_warm and classes.tolist() != self.classes_.tolist():
            raise ValueError("A warm start needs the same classes as the first fit.")
        self.classes_: Array = classes
        self.n_classes_ = len(classes)
        return codes

    def _template(self) -> Any:
        """Members learn each class's place, so weights that are given by label must follow."""
        return Target(np.arange(self.n_classes_), self.classes_).adapt(self._base())

    def _is_hard(self) -> bool:
        if self.voting != "soft":
            allow.check_parameters(self, _VOTING)  # it may change after the fit
        return self.voting == "hard"

    def _answering_trees(self) -> PackedTrees:
        return packed.as_voters(self._members) if self._is_hard() else self._members

    def _members_have(self, method: str) -> bool:
        estimators = [batch.estimator for batch in getattr(self, "_batches", ())] or [self._base()]
        return all(hasattr(estimator, method) for estimator in estimators)

    def _callee(self) -> str:
        averages = not self._is_hard() and self._members_have("predict_proba")
        return "predict_proba" if averages else "predict"

    def _callees(self) -> dict[str, str]:
        callee = self._callee()
        has_logs = callee == "predict_proba" and self._members_have("predict_log_proba")
        return super()._callees() | {
            "predict_proba": callee,
            "predict_log_proba": "predict_log_proba" if has_logs else callee,
            "decision_function": "decision_function",
        }

    def _keep_out_of_bag(self, means: Floats) -> tuple[Array, Any]:
        self.oob_decision_function_ = means
        return means.argmax(axis=1), lambda truth, predicted: float(np.mean(truth == predicted))

    @by_partition
    def predict(self, X: Any, **params: Any) -> Array:
        """The class with the greatest share in `predict_proba`. A tie goes to the first."""
        places = likeliest(self._average("predict", X, params))
        return self.classes_[places]

    @by_partition
    def predict_proba(self, X: Any, **params: Any) -> Floats:
        """The mean probability of each class of `classes_`, or its share of a hard vote."""
        return self._average("predict_proba", X, params)

    @by_partition
    def predict_log_proba(self, X: Any, **params: Any) -> Floats:
        """The logarithm of `predict_proba`, from the members' own logarithms if they have them."""
        method = "predict_log_proba"
        if not self._is_packed and self._callees()[method] == method:
            return self._sum(method, method, X, params, np.logaddexp) - np.log(len(self._members))
        with np.errstate(divide="ignore"):
            return np.log(self._average(method, X, params))

    @available_if(lambda bag: bag._members_have("decision_function"))
    @by_partition
    def decision_function(self, X: Any, **params: Any) -> Floats:
        """The members' mean score. A member gives a class that it never saw its lowest."""
        method = "decision_function"
        return self._sum(method, method, X, params) / len(self._members)
