"""Gradient boosting on binned columns."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from sapwood._boosting.booster import BoostedClassifier, BoostedRegressor, Booster, as_given
from sapwood._boosting.descriptions import (
    HISTOGRAM,
    HISTOGRAM_ATTRIBUTES,
    HISTOGRAM_CLASSES,
    HISTOGRAM_NUMBERS,
)
from sapwood._boosting.histogram.learner import HistogramLearner
from sapwood._boosting.histogram.settings import PARAMETERS, make_rules
from sapwood._boosting.histogram.watcher import HistogramWatcher
from sapwood._boosting.objectives import Objective
from sapwood._boosting.rounds import Rows
from sapwood._core.arrays import Flags, Floats, Matrix
from sapwood._core.checks import refuse_dask, whole_or_unchanged
from sapwood._core.losses import (
    ABSOLUTE,
    GIVEN,
    HUBER,
    LOGISTIC,
    QUANTILE,
    SOFTMAX,
    SQUARED,
    TWEEDIE,
)
from sapwood._core.parameters import (
    FUNCTION,
    NONE,
    Rule,
    check_parameters,
    instance,
    number,
    one_of,
)
from sapwood._core.threads import count_threads
from sapwood._data.bins import bin_columns
from sapwood._data.chosen import choose_categories, plain_choice
from sapwood._data.schema import learn_features, read_features
from sapwood._trees.descriptions import described
from sapwood._trees.sources import Source
from sapwood._trees.tasks import check_target_range

_ROWS_TO_STOP_EARLY = 10_000


class _Given(NamedTuple):
    """The arguments of `fit` for the training rows, or those for the validation rows."""

    source: Source
    y: Any
    weights: Any
    offset: Any


@dataclass(eq=False, repr=False, kw_only=True)
class HistogramBooster(Booster):
    loss: Any = field(kw_only=False)
    learning_rate: float = 0.1
    max_iter: int = 100
    max_leaf_nodes: int | None = 31
    max_depth: int | None = None
    min_samples_leaf: int = 20
    l2_regularization: float = 0.0
    max_features: float = 1.0
    max_bins: int = 255
    categorical_features: Any = "from_dtype"
    monotonic_cst: Any = None
    interaction_cst: Any = None
    warm_start: bool = False
    early_stopping: bool | str = "auto"
    scoring: Any = "loss"
    validation_fraction: float | None = 0.1
    n_iter_no_change: int = 10
    tol: float = 1e-7
    verbose: int = 0
    random_state: Any = None
    grow_policy: str = "leafwise"
    splitter: str = "best"
    subsample: float = 1.0
    colsample_bytree: float = 1.0
    l1_regularization: float = 0.0
    min_split_gain: float = 0.0
    min_hessian_leaf: float = 1e-3
    min_hessian_rows: float = 0.0
    category_smoothing: float = 10.0
    category_l2: float = 0.0
    max_category_subset: int | str | None = "auto"
    n_jobs: int | None = None

    _rules: ClassVar[dict[str, Rule]]
    _n_rounds_parameter: ClassVar[str] = "max_iter"
    _path_parameters: ClassVar[frozenset[str]] = frozenset({_n_rounds_parameter})

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
        offset: Any = None,
        offset_val: Any = None,
        callback: Callable[[Self], Any] | None = None,
    ) -> Self:
        """Boost.

        Parameters
        ----------
        X : array-like, sparse matrix or frame of shape (n_samples, n_features)
            A pandas or polars frame may have text, category, boolean and date columns. Any
            column may have missing values.
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), default=None
            A weight of k acts as k copies of the row.
        X_val, y_val, sample_weight_val, offset_val : optional
            Rows to stop early by, in place of a share of `X`.
        offset : array-like of shape (n_samples,) or (n_samples, n_classes), default=None
            Each row's raw prediction before any tree, such as the log of its exposure under a
            Poisson loss. Predictions then need an `offset` too.
        callback : callable, default=None
            Called with this model after each round, when it can already predict. It ends the fit
            by returning True.
        """
        if not (callback is None or callable(callback)):
            raise ValueError(f"callback must be one function of the model. Got {callback!r}.")
        _check_validation_arguments(self, X_val, y_val, sample_weight_val, offset, offset_val)
        with whole_or_unchanged(self):
            validation = (
                None
                if X_val is None
                else _Given(Source(X_val), y_val, sample_weight_val, offset_val)
            )
            self._fit(Source(X), y, sample_weight, offset, validation, callback)
        return self

    def _fit(
        self,
        source: Source,
        y: Any,
        sample_weight: Any,
        offset: Any = None,
        validation: _Given | None = None,
        callback: Any = None,
    ) -> None:
        check_parameters(self, PARAMETERS | self._rules)
        rows, is_warm = self._begin(source, y, sample_weight)
        sets = [rows]
        self.do_early_stopping_ = self._stops_early(len(rows.y), validation is not None)
        if validation is not None:
            features = read_features(self, validation.source.given())
            sets.append(self._read_rows(features, validation.y, validation.weights, learn=False))
        elif self.do_early_stopping_ and self.validation_fraction is not None:
            sets = self._hold_out(rows, self.validation_fraction)
        training = _Given(source, y, sample_weight, offset)
        self._fit_sets(sets, [training, validation or training][: len(sets)], is_warm, callback)

    def _learn_features(self, X: Any) -> Matrix:
        return learn_features(self, X, lambda: choose_categories(self))

    def _reading_key(self) -> str:
        return repr(plain_choice(self))

    def _shorten_records(self, n_rounds: int) -> None:
        for name in ("train_score_", "validation_score_"):  # the first score precedes any round
            setattr(self, name, getattr(self, name)[: n_rounds + 1].copy())

    def _fit_sets(
        self, sets: list[Rows], given: list[_Given], is_warm: bool, callback: Any
    ) -> None:
        train, objective, threads = sets[0], self._objective(), count_threads(self.n_jobs)
        check_target_range(train.y)
        for rows in sets:
            objective.check_targets(rows.y, self.loss, is_training=rows is train)
        chosen, has_offset = choose_categories(self), given[0].offset is not None
        categories = None if chosen is None else chosen.tolist()
        if not is_warm:
            self.train_score_, self.validation_score_ = np.empty((2, 0))
            self._categories, width = categories, self.n_trees_per_iteration_
            self._baseline = (
                None if has_offset else objective.baseline(train.y, train.weights, width)
            )
        elif categories != self._categories:
            raise ValueError("A warm start cannot change categorical_features.")
        elif has_offset != (self._baseline is None):
            raise ValueError(
                "A warm start needs an offset if the first fit had one, and otherwise none."
            )
        rules, parts = make_rules(self, train), [rows.part for rows in sets]
        level_counts, most_bins = self._schema.level_counts(), int(self.max_bins)
        bins = given[0].source.keep(
            "bins",
            [level_counts, most_bins, train.weights, parts[0].rows, parts[-1].rows],
            lambda: bin_columns(parts, train.weights, level_counts, most_bins, threads),
        )

        def find_start(which: int) -> Floats:
            X, kept = parts[which]
            start = self._start(None, X.shape[0], given[which].offset)
            return start if kept is None else start[kept]

        def tables() -> list[Any]:
            return [as_given(each.source, part) for each, part in zip(given, parts, strict=True)]

        watcher = HistogramWatcher(self, sets, tables, callback)
        self._boost(
            objective,
            sets,
            find_start,
            lambda response: HistogramLearner(bins, rules, response, len(train.y), threads),
            watcher,
        )
        watcher.publish()

    def _stops_early(self, n_rows: int, has_validation: bool) -> bool:
        if not isinstance(self.early_stopping, str):
            return bool(self.early_stopping)
        can_score = not callable(self.loss) or self.scoring != "loss"
        return has_validation or (n_rows > _ROWS_TO_STOP_EARLY and can_score)

    def _objective(self) -> Objective:
        raise NotImplementedError

    def _start(self, X: Any, n_rows: int, offset: Any) -> Floats:
        start = np.empty((n_rows, self.n_trees_per_iteration_))
        if offset is None:
            if self._baseline is None:
                raise ValueError(
                    "This model was fitted with an offset, so it needs one. It may be 0."
                )
            start[:] = self._baseline
            return start
        refuse_dask(self, offset)
        offset = np.asarray(offset, np.float64)
        if offset.shape not in ((), start.shape, start.shape[: 1 if start.shape[1] == 1 else 2]):
            raise ValueError(f"offset has shape {offset.shape}, and raw predictions {start.shape}.")
        if not np.isfinite(offset).all():
            raise ValueError("offset contains NaN or infinity.")
        start[:] = offset.reshape(-1, 1) if offset.ndim == 1 else offset
        return start if self._baseline is None else start + self._baseline

    @property
    def n_iter_(self) -> int:
        self._fitted_trees()
        return self._n_rounds_done()

    @property
    def is_categorical_(self) -> Flags | None:
        self._fitted_trees()
        return self._schema.category_mask()


def _check_validation_arguments(
    model: HistogramBooster, X_val: Any, y_val: Any, weights: Any, offset: Any, offset_val: Any
) -> None:
    if (X_val is None) != (y_val is None) or (
        X_val is None and (weights is not None or offset_val is not None)
    ):
        raise ValueError("Validation rows need both X_val and y_val.")
    if X_val is not None and not model.early_stopping:
        raise ValueError("X_val and y_val are passed to fit while early_stopping is False.")
    if X_val is not None and (offset is None) != (offset_val is None):
        raise ValueError("With X_val, pass both offset and offset_val, or neither.")


_REGRESSION_LOSSES = {
    "squared_error": SQUARED,
    "absolute_error": ABSOLUTE,
    "quantile": QUANTILE,
    "huber": HUBER,
    "poisson": TWEEDIE,
    "gamma": TWEEDIE,
    "tweedie": TWEEDIE,
}


@described(HISTOGRAM_NUMBERS, HISTOGRAM, attributes=HISTOGRAM_ATTRIBUTES)
@dataclass(eq=False, repr=False, kw_only=True)
class HistGradientBoostingRegressor(BoostedRegressor, HistogramBooster):
    """Gradient boosting for regression, with each column reduced to at most 255 bins."""

    loss: Any = field(default="squared_error", kw_only=False)
    quantile: float | None = None
    huber_delta: float | None = None
    tweedie_power: float = 1.5

    _rules: ClassVar[dict[str, Rule]] = {
        "loss": one_of(*_REGRESSION_LOSSES) | FUNCTION,
        "quantile": NONE | number(0, 1, "()"),
        "huber_delta": NONE | number(0, ends="()"),
        "tweedie_power": number(1, 2, "[]"),
    }

    def _objective(self) -> Objective:
        if callable(self.loss):
            return Objective(GIVEN, function=self.loss)
        if self.loss == "quantile" and self.quantile is None:
            raise ValueError("loss='quantile' needs the parameter `quantile`.")
        parameters = {
            "quantile": self.quantile,
            "huber": self.huber_delta,
            "poisson": 1.0,
            "gamma": 2.0,
            "tweedie": self.tweedie_power,
        }
        return Objective(_REGRESSION_LOSSES[self.loss], parameters.get(self.loss, 0.0))


@described(HISTOGRAM_CLASSES, HISTOGRAM, attributes=HISTOGRAM_ATTRIBUTES)
@dataclass(eq=False, repr=False, kw_only=True)
class HistGradientBoostingClassifier(BoostedClassifier, HistogramBooster):
    """Gradient boosting for classes, with each column reduced to at most 255 bins."""

    loss: Any = field(default="log_loss", kw_only=False)
    class_weight: Any = None

    _rules: ClassVar[dict[str, Rule]] = {
        "loss": one_of("log_loss") | FUNCTION,
        "class_weight": NONE | one_of("balanced") | instance("a dict", dict),
    }

    def _objective(self) -> Objective:
        if callable(self.loss):
            return Objective(GIVEN, function=self.loss)
        return Objective(SOFTMAX if self.n_classes_ > 2 else LOGISTIC)
