"""Random forests and extra trees."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
from scipy.sparse import csr_matrix, hstack
from sklearn.exceptions import DataConversionWarning

from sapwood._cluster.partitions import by_partition
from sapwood._core.arrays import Array, Floats, Integers, Matrix
from sapwood._core.caller import warn
from sapwood._core.checks import whole_or_unchanged
from sapwood._core.parameters import (
    BOOLEAN,
    FUNCTION,
    N_JOBS,
    NONE,
    VERBOSE,
    Rule,
    check_parameters,
    integer,
    one_of,
    share,
)
from sapwood._core.threads import count_threads
from sapwood._data.classes import balance
from sapwood._data.schema import read_features
from sapwood._data.sharing import Answer, Variant
from sapwood._trees.bootstrap import Bootstrap, plan_bootstrap
from sapwood._trees.descriptions import (
    CLASSES,
    FOREST,
    FOREST_ATTRIBUTES,
    GROWTH,
    NUMBERS,
    described,
)
from sapwood._trees.ensembles import Indexable, new_seeds, rows_to_score
from sapwood._trees.estimators import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreeClassifier,
    ExtraTreeRegressor,
    Tree,
)
from sapwood._trees.fitted.joining import join
from sapwood._trees.fitted.packed import PackedTrees
from sapwood._trees.fitted.prediction import find_leaves
from sapwood._trees.fitted.view import TreeView, importances
from sapwood._trees.growing.grower import grow_trees
from sapwood._trees.growing.workspace import Sample
from sapwood._trees.members import Members, join_members
from sapwood._trees.origins import Origin, fingerprint, times_drawn, tree_parameters
from sapwood._trees.out_of_bag import OutOfBag
from sapwood._trees.paths import TREE_PATH, answer_forests
from sapwood._trees.sources import FoldSource, Source
from sapwood._trees.tasks import Classification, Regression, Training, TreeModel

_PARAMETERS = {
    "n_estimators": integer(1),
    "bootstrap": BOOLEAN,
    "max_samples": NONE | integer(1) | share(np.inf, "()"),
    "oob_score": BOOLEAN | FUNCTION,
    "warm_start": BOOLEAN,
    "n_jobs": N_JOBS,
    "verbose": VERBOSE,
}
_PATH = TREE_PATH | {"n_estimators": _PARAMETERS["n_estimators"]}


@dataclass(eq=False, repr=False, kw_only=True)
class Forest(Indexable, TreeModel):
    n_estimators: int = field(default=100, kw_only=False)
    bootstrap: bool = True
    max_samples: float | None = None
    oob_score: Any = False
    warm_start: bool = False
    n_jobs: int | None = None
    verbose: int = 0

    _member: ClassVar[Any]
    _path_parameters: ClassVar[frozenset[str]] = frozenset(_PATH)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the trees.

        Parameters
        ----------
        X : array-like, sparse matrix or frame of shape (n_samples, n_features)
            A pandas or polars frame may have text, category, boolean and date columns. Any
            column may have missing values.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
        sample_weight : array-like of shape (n_samples,), default=None
            With `bootstrap`, each row's chance of being drawn. Without, its weight in every tree.
        """
        self._check_parameters()
        with whole_or_unchanged(self):
            kept = [self._fitted_trees()] if self.warm_start and hasattr(self, "_trees") else []
            sources, old_targets = (self._sources(), self._target_layout()) if kept else ([], None)
            seeds = new_seeds(self, len(sources))
            source = Source(X)
            X = read_features(self, X) if kept else source.learn(self)
            training = self._begin(source, X, y, sample_weight)
            self._check_targets(y, old_targets)
            origin = self._origin(X, training, sources)
            X = X if self.oob_score else None  # a frame's copy need not outlive the ranks
            if seeds:
                draw = self._sampler(training, origin["bootstrap"])
                threads, report = count_threads(self.n_jobs), self._reporter(len(seeds))
                kept.append(grow_trees(training.plan, seeds, draw, threads, report))
            trees = join(kept) if len(kept) > 1 else kept[0]
            self._keep(trees, sources + [(origin, seed) for seed in seeds])
            if self.oob_score:
                out_of_bag = OutOfBag(X, trees.values.shape[1])
                out_of_bag.add(trees, self._sources(), self.n_jobs)
                self._score_out_of_bag(out_of_bag.means(), training)
        return self

    def _fit_variants(self, source: FoldSource, variants: Sequence[Variant]) -> Iterator[Answer]:
        return answer_forests(self, source, variants, _PATH)

    def _begin(self, source: Source, X: Matrix, y: Any, sample_weight: Any) -> Training:
        threads, random_cuts = count_threads(self.n_jobs), self._member.splitter == "random"
        return self._prepare(
            X, y, sample_weight, random_cuts=random_cuts, threads=threads, source=source
        )

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_parameters(self, _PARAMETERS)
        if not self.bootstrap and self.max_samples is not None:
            raise ValueError("`max_samples` cannot be set if `bootstrap=False`.")
        if not self.bootstrap and self.oob_score:
            raise ValueError("Out of bag estimation only available if bootstrap=True")

    def _check_targets(self, y: Any, old_targets: Any) -> None:
        if old_targets is not None and old_targets != self._target_layout():
            raise ValueError("A warm start needs the same outputs and classes as the first fit.")
        if self.n_outputs_ == 1 and np.asarray(y).ndim == 2:
            warn(
                "A column-vector y was passed when a 1d array was expected. Please change the "
                "shape of y to (n_samples,), for example using ravel().",
                DataConversionWarning,
            )

    def _origin(self, X: Matrix, training: Training, earlier: list[tuple[Origin, int]]) -> Origin:
        n_rows, rows = len(training.y), fingerprint(X, training.y)
        if self.oob_score and any(origin["fingerprint"] != rows for origin, _ in earlier):
            raise ValueError(
                "Out-of-bag scores need every tree to be grown on the same X and y, in the same "
                "order, and this forest has trees from other rows. Set oob_score=False."
            )
        bootstrap = (
            plan_bootstrap(n_rows, self.max_samples, training.weights) if self.bootstrap else None
        )
        parameters = tree_parameters(self, self._member.splitter)
        chosen = parameters["categorical_features"]
        if earlier and earlier[0][0]["parameters"].get("categorical_features") != chosen:
            raise ValueError("A warm start cannot change categorical_features.")
        return Origin(parameters=parameters, n_rows=n_rows, fingerprint=rows, bootstrap=bootstrap)

    def _keep(self, trees: PackedTrees, sources: list[tuple[Origin, int]]) -> None:
        """`sources` are each tree's origin and seed. Origins are kept once, for small files."""
        origins = {id(origin): origin for origin, _ in sources}
        places = {key: place for place, key in enumerate(origins)}
        self._trees, self._origins = trees, list(origins.values())
        self._origin_places = [places[id(origin)] for origin, _ in sources]
        self._seeds = [seed for _, seed in sources]
        for name in ("oob_score_", "oob_prediction_", "oob_decision_function_"):
            self.__dict__.pop(name, None)

    def _sources(self) -> list[tuple[Origin, int]]:
        self._fitted_trees()
        pairs = zip(self._origin_places, self._seeds, strict=True)
        return [(self._origins[place], seed) for place, seed in pairs]

    def _sampler(self, training: Training, bootstrap: Bootstrap | None) -> Callable[[int], Sample]:
        everything = training.everything()

        def draw(seed: int) -> Sample:
            if bootstrap is None:
                return everything
            weights = bootstrap.counts(seed)
            if getattr(self, "class_weight", None) == "balanced_subsample":
                weights = balance(training.y, weights)
            return Sample(training.rows, weights)

        return draw

    def _reporter(self, n_trees: int) -> Callable[[int], None] | None:
        def report(done: int) -> None:
            print(f"built tree {done} of {n_trees}", file=sys.stderr)

        return report if self.verbose else None

    def _score_out_of_bag(self, means: Floats, training: Training) -> None:
        scored = rows_to_score(means, np.sort(training.rows))
        predicted, metric = self._keep_out_of_bag(means)
        metric = self.oob_score if callable(self.oob_score) else metric
        truth, predicted = training.y[scored], predicted[scored]
        if self.n_outputs_ == 1:
            truth, predicted = truth[:, 0], predicted[:, 0]
        self.oob_score_ = metric(truth, predicted) if len(scored) else np.nan

    @property
    def estimator(self) -> Tree:
        """The kind of tree that it grows."""
        return self._member()

    @property
    def estimator_(self) -> Tree:
        """An unfitted tree with the settings of the forest's last tree."""
        origin, _ = self._sources()[-1]
        return self._member(**origin["parameters"])

    @property
    def estimators_(self) -> Sequence[Tree]:
        """The trees, made on demand. Assign a list of them to keep some or to merge forests."""
        return Members(self)

    @estimators_.setter
    def estimators_(self, members: Iterable[Tree]) -> None:
        self._keep(*join_members(self, list(members)))

    @property
    def estimators_samples_(self) -> list[Integers]:
        draws = (times_drawn(*source).astype(int) for source in self._sources())
        return [np.repeat(np.arange(len(counts), dtype=np.int32), counts) for counts in draws]

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share of the decrease in impurity, averaged over the trees."""
        trees = self._fitted_trees()
        totals = np.sum([importances(trees.tree(index)) for index in range(len(trees))], axis=0)
        return totals / (totals.sum() or 1.0)

    @by_partition
    def apply(self, X: Any) -> Integers:
        """The leaf at which each row ends in each tree: shape (n_samples, n_estimators)."""
        return find_leaves(self._fitted_trees(), read_features(self, X), self.n_jobs)

    def decision_path(self, X: Any) -> tuple[csr_matrix, Integers]:
        """The trees' decision paths side by side, and the column at which each begins."""
        leaves, trees = self.apply(X), self._trees
        paths = [
            TreeView(trees.tree(index), self).paths_to(leaves[:, index])
            for index in range(len(trees))
        ]
        return hstack(paths, format="csr"), trees.node_starts


@dataclass(eq=False, repr=False, kw_only=True)
class _ForestRegressor(Regression, Forest):
    max_features: float | str | None = 1.0

    def _keep_out_of_bag(self, means: Floats) -> tuple[Array, Any]:
        """Set the attribute. Returns the predictions to score, and the default metric."""
        from sklearn.metrics import r2_score  # slow to import

        self.oob_prediction_ = means[:, 0] if self.n_outputs_ == 1 else means
        return means, r2_score


@dataclass(eq=False, repr=False, kw_only=True)
class _ForestClassifier(Classification, Forest):
    max_features: float | str | None = "sqrt"

    _rules: ClassVar[dict[str, Rule]] = Classification._rules | {
        "class_weight": Classification._rules["class_weight"] | one_of("balanced_subsample")
    }

    def _weighting(self) -> Any:
        for_each_tree = self.bootstrap and self.class_weight == "balanced_subsample"
        return None if for_each_tree else self.class_weight

    def _keep_out_of_bag(self, means: Floats) -> tuple[Array, Any]:
        parts = self._by_output(means)
        shares = np.zeros((len(means), self._class_counts().max(), len(parts)))
        for output, part in enumerate(parts):
            shares[:, : part.shape[1], output] = part
        self.oob_decision_function_ = shares[:, :, 0] if len(parts) == 1 else shares
        return shares.argmax(axis=1), _share_wholly_right


def _share_wholly_right(truth: Integers, predicted: Integers) -> float:
    return float((truth == predicted).reshape(len(truth), -1).all(axis=1).mean())


@described(FOREST, NUMBERS, GROWTH, attributes=FOREST_ATTRIBUTES)
class RandomForestRegressor(_ForestRegressor):
    """The mean of regression trees, each grown on a bootstrap sample."""

    _member = DecisionTreeRegressor


@described(FOREST, CLASSES, GROWTH, attributes=FOREST_ATTRIBUTES)
class RandomForestClassifier(_ForestClassifier):
    """The mean probabilities of classification trees, each grown on a bootstrap sample."""

    _member = DecisionTreeClassifier


@described(FOREST, NUMBERS, GROWTH, attributes=FOREST_ATTRIBUTES)
@dataclass(eq=False, repr=False, kw_only=True)
class ExtraTreesRegressor(_ForestRegressor):
    """The mean of regression trees with random cuts."""

    bootstrap: bool = False

    _member = ExtraTreeRegressor


@described(FOREST, CLASSES, GROWTH, attributes=FOREST_ATTRIBUTES)
@dataclass(eq=False, repr=False, kw_only=True)
class ExtraTreesClassifier(_ForestClassifier):
    """The mean probabilities of classification trees with random cuts."""

    bootstrap: bool = False

    _member = ExtraTreeClassifier
