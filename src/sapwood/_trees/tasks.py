"""What all tree models share, and the little in which regression and classes differ."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from sklearn.base import ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.validation import check_is_fitted

from sapwood._cluster.partitions import by_partition
from sapwood._core.arrays import Array, Flags, Floats, Integers, Matrix
from sapwood._core.checks import check_target, check_weights
from sapwood._core.estimator import Estimator
from sapwood._core.links import likeliest
from sapwood._core.parameters import NONE, Rule, check_parameters, instance, one_of
from sapwood._data.chosen import choose_categories, plain_choice
from sapwood._data.classes import encode_classes, weigh_classes
from sapwood._data.folds import Fold
from sapwood._data.schema import Schema, learn_features, read_features
from sapwood._data.sharing import Shared, Sharing
from sapwood._trees.fitted.contributions import contributions
from sapwood._trees.fitted.packed import PackedTrees
from sapwood._trees.fitted.prediction import add_values
from sapwood._trees.growing.grower import Plan
from sapwood._trees.growing.workspace import Sample, Targets
from sapwood._trees.settings import CLASS_CRITERIA, NUMBER_CRITERIA, PARAMETERS, make_rules
from sapwood._trees.sources import SharedTable, Source

# Squares of products of weights must stay within float64.
_LEAST_WEIGHT, _MOST_WEIGHT = 1e-50, 1e50
# And so must weighted sums of the target's squares.
_LEAST_SPREAD, _MOST_SPREAD = 1e-120, 1e120


class Training(NamedTuple):
    plan: Plan
    y: Array
    """(rows, outputs): the numbers, or each class's place in `classes_`."""
    weights: Floats | None
    """With the classes' weights multiplied in."""
    rows: Integers
    """Those that carry weight, in order of class."""

    def everything(self) -> Sample:
        return Sample(self.rows, np.ones(len(self.y)) if self.weights is None else self.weights)


def check_weight_range(weights: Floats | None) -> None:
    if weights is not None and not _LEAST_WEIGHT < weights.max() < _MOST_WEIGHT:
        raise ValueError(
            f"The greatest weight is {weights.max():g}, and must be between "
            f"{_LEAST_WEIGHT:g} and {_MOST_WEIGHT:g}. Scale the weights."
        )


def check_target_range(y: Floats) -> None:
    """`y` holds the rows that have weight, and one output or a column for each."""
    with np.errstate(over="ignore"):
        spreads = np.atleast_1d(np.ptp(y, axis=0))
    for spread in spreads[spreads > 0].tolist():
        if not _LEAST_SPREAD <= spread <= _MOST_SPREAD:
            raise ValueError(
                f"The target y spans {spread:.3g}, and must be constant or span between "
                f"{_LEAST_SPREAD:g} and {_MOST_SPREAD:g}. Rescale it."
            )


class TreeHolder(Sharing, Estimator):
    """Any estimator whose fit leaves packed trees. A search calls its `_fit_variants`."""

    _trees: PackedTrees
    _schema: Schema

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_trees")

    def _fitted_trees(self) -> PackedTrees:
        if not hasattr(self, "_trees"):
            check_is_fitted(self)  # too slow to call for every row
        return self._trees

    def _learn_features(self, X: Any) -> Matrix:
        return learn_features(self, X)

    def _reading_key(self) -> str:
        """Equal for models that read a table alike."""
        return ""

    def _share(self, X: Any, y: Any, sample_weight: Any, folds: Sequence[Fold]) -> Shared:
        return SharedTable(X, y, sample_weight, folds)


@dataclass(eq=False, repr=False, kw_only=True)
class TreeModel(MultiOutputMixin, TreeHolder):
    """Any estimator that averages exact trees. Its fields are its constructor's parameters."""

    criterion: str
    max_depth: int | None = None
    min_samples_split: float = 2
    min_samples_leaf: float = 1
    min_weight_fraction_leaf: float = 0.0
    max_features: float | str | None = None
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0
    ccp_alpha: float = 0.0
    monotonic_cst: Any = None
    categorical_features: Any = None
    random_state: Any = None

    _rules: ClassVar[dict[str, Rule]]

    # `check_input` is taken for scikit-learn's sake. Input is always checked, which costs little.
    __metadata_request__predict: ClassVar = {"check_input": UNUSED}
    __metadata_request__predict_proba: ClassVar = {"check_input": UNUSED}

    def _check_parameters(self) -> None:
        check_parameters(self, PARAMETERS | self._rules)

    def _learn_features(self, X: Any) -> Matrix:
        if self.categorical_features is None:
            return super()._learn_features(X)
        return learn_features(self, X, lambda: choose_categories(self))

    def _reading_key(self) -> str:
        return "" if self.categorical_features is None else repr(plain_choice(self))

    @property
    def is_categorical_(self) -> Flags | None:
        self._fitted_trees()
        return self._schema.category_mask()

    def _prepare(
        self,
        X: Matrix,
        y: Any,
        sample_weight: Any,
        *,
        random_cuts: bool,
        threads: int,
        source: Source,
    ) -> Training:
        """`X` is the numbers of `source`."""
        weights = check_weights(sample_weight, X.shape[0])
        y, targets, weights = self._learn_targets(y, X.shape[0], weights)
        self.n_outputs_ = y.shape[1]
        rows = np.arange(len(y)) if weights is None else np.flatnonzero(weights)
        check_weight_range(weights)
        if len(targets.labels):
            labels = targets.labels[rows].astype(np.min_scalar_type(targets.width))
            rows = rows[np.argsort(labels, kind="stable")]
        rules = make_rules(self, X, rows, random_cuts=random_cuts)
        ranks = source.rank(self, X, None, threads, random_cuts)
        return Training(Plan(ranks, targets, rules, self.ccp_alpha), y, weights, rows)

    def _average(self, X: Any) -> Floats:
        trees = self._fitted_trees()
        features = read_features(self, X)
        sums = np.zeros((features.shape[0], trees.values.shape[1]))
        add_values(trees, features, sums, getattr(self, "n_jobs", 1))
        sums /= len(trees)
        return sums

    @by_partition
    def predict_contributions(self, X: Any) -> Floats:
        """Exact SHAP values: how much each column moves each row's prediction from the mean.

        An unknown column follows both sides of its splits, in the shares of the training weight.

        Returns
        -------
        ndarray of shape (n_samples, n_features + 1) or (n_samples, n_outputs, n_features + 1)
            The last entry is that mean, so that they sum to `predict`. A classifier has an output
            for each class, and they sum to `predict_proba`.
        """
        trees, n_jobs = self._fitted_trees(), getattr(self, "n_jobs", None)
        parts = contributions(trees, read_features(self, X), trees.values.shape[1], n_jobs)
        parts /= len(trees)
        return parts if parts.shape[1] > 1 or isinstance(self, ClassifierMixin) else parts[:, 0]


@dataclass(eq=False, repr=False, kw_only=True)
class Regression(RegressorMixin, TreeModel):
    criterion: str = "squared_error"

    _rules: ClassVar[dict[str, Rule]] = {"criterion": one_of(*NUMBER_CRITERIA)}

    def _learn_targets(
        self, y: Any, n_rows: int, weights: Floats | None
    ) -> tuple[Array, Targets, Floats | None]:
        y = np.array(check_target(self, y, n_rows, numeric=True).reshape(n_rows, -1), order="C")
        counted = y if weights is None else y[weights > 0]
        check_target_range(counted)
        if self.criterion == "poisson":
            if counted.min() < 0:
                raise ValueError(
                    "Some value(s) of y are negative which is not allowed for Poisson regression."
                )
            if not counted.any():
                raise ValueError(
                    "Sum of y is not positive which is necessary for Poisson regression."
                )
        return y, Targets(y, np.empty(0, np.int32), y.shape[1]), weights

    def _class_counts(self) -> Integers:
        return np.ones(self.n_outputs_, np.int64)

    def _target_layout(self) -> object:
        return self.n_outputs_

    @by_partition
    def predict(self, X: Any, check_input: bool = True) -> Floats:
        """Predict the target: an array of shape (n_samples,) or (n_samples, n_outputs)."""
        return self._answer(self._average(X))

    def _answer(self, means: Floats) -> Floats:
        return means[:, 0] if self.n_outputs_ == 1 else means

    def _responses(self, means: Floats) -> dict[str, Any]:
        return {"predict": self._answer(means)}


@dataclass(eq=False, repr=False, kw_only=True)
class Classification(ClassifierMixin, TreeModel):
    criterion: str = "gini"
    class_weight: Any = None

    _rules: ClassVar[dict[str, Rule]] = {
        "criterion": one_of(*CLASS_CRITERIA),
        "class_weight": NONE | one_of("balanced") | instance("a dict or list of dicts", dict, list),
    }

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _learn_targets(
        self, y: Any, n_rows: int, weights: Floats | None
    ) -> tuple[Array, Targets, Floats | None]:
        y = check_target(self, y, n_rows, numeric=False).reshape(n_rows, -1)
        classes, codes = encode_classes(y)
        weights = weigh_classes(self._weighting(), classes, codes, weights)
        counts = np.array([len(labels) for labels in classes])
        self.classes_: Any = classes if len(classes) > 1 else classes[0]
        self.n_classes_: Any = counts if len(classes) > 1 else len(classes[0])
        if len(classes) == 1:
            return codes, Targets(np.empty((0, 0)), codes.ravel(), int(counts[0])), weights
        one_hot = np.zeros((n_rows, counts.sum()))
        np.put_along_axis(one_hot, codes + (np.cumsum(counts) - counts), 1.0, axis=1)
        return codes, Targets(one_hot, np.empty(0, np.int32), one_hot.shape[1]), weights

    def _weighting(self) -> Any:
        """The `class_weight` that applies to the whole fit."""
        return self.class_weight

    def _class_counts(self) -> Integers:
        return np.atleast_1d(self.n_classes_)

    def _target_layout(self) -> object:
        outputs = self.classes_ if self.n_outputs_ > 1 else [self.classes_]
        return [classes.tolist() for classes in outputs]

    def _by_output(self, shares: Floats) -> list[Floats]:
        return np.split(shares, np.cumsum(self._class_counts())[:-1], axis=1)

    @by_partition
    def predict_proba(self, X: Any, check_input: bool = True) -> Any:
        """Each class's probability, in the order of `classes_`; for several outputs, a list."""
        return self._probabilities(self._average(X))

    def _probabilities(self, means: Floats) -> Any:
        return means if self.n_outputs_ == 1 else self._by_output(means)

    def _responses(self, means: Floats) -> dict[str, Any]:
        shares = self._probabilities(means)
        return {"predict": self._likeliest(shares), "predict_proba": shares}

    @by_partition
    def predict_log_proba(self, X: Any) -> Any:
        """The logarithm of `predict_proba`."""
        shares = self.predict_proba(X)
        with np.errstate(divide="ignore"):
            return np.log(shares) if self.n_outputs_ == 1 else [np.log(part) for part in shares]

    @by_partition
    def predict(self, X: Any, check_input: bool = True) -> Array:
        """The likeliest class: an array of shape (n_samples,) or (n_samples, n_outputs)."""
        return self._likeliest(self.predict_proba(X))

    def _likeliest(self, shares: Any) -> Array:
        if self.n_outputs_ == 1:
            return self.classes_.take(likeliest(shares))
        pairs = zip(self.classes_, shares, strict=True)
        return np.column_stack([classes.take(likeliest(part)) for classes, part in pairs])
