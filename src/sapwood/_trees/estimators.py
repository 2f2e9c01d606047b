"""Single trees."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from scipy.sparse import csr_matrix
from sklearn.base import clone
from sklearn.utils import Bunch
from sklearn.utils.metadata_routing import UNUSED

from sapwood._cluster.partitions import by_partition
from sapwood._core.arrays import Floats, Integers
from sapwood._core.checks import whole_or_unchanged
from sapwood._core.keys import draw_seed
from sapwood._core.parameters import check_parameters, one_of
from sapwood._data.schema import read_features
from sapwood._data.sharing import Answer, Variant
from sapwood._trees.descriptions import (
    CLASSES,
    GROWTH,
    NUMBERS,
    SPLITTER,
    TREE_ATTRIBUTES,
    described,
)
from sapwood._trees.fitted.prediction import find_leaves
from sapwood._trees.fitted.view import TreeView, importances
from sapwood._trees.growing.grower import grow_trees
from sapwood._trees.growing.pruning import weakest_links
from sapwood._trees.paths import TREE_PATH, answer_trees
from sapwood._trees.settings import count_tries
from sapwood._trees.sources import FoldSource, Source
from sapwood._trees.tasks import Classification, Regression, Training, TreeModel


@dataclass(eq=False, repr=False, kw_only=True)
class Tree(TreeModel):
    splitter: str = "best"

    _path_parameters: ClassVar[frozenset[str]] = frozenset(TREE_PATH)

    __metadata_request__fit: ClassVar = {"check_input": UNUSED}

    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        """Grow the tree.

        Parameters
        ----------
        X : array-like, sparse matrix or frame of shape (n_samples, n_features)
            A pandas or polars frame may have text, category, boolean and date columns. Any
            column may have missing values.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
        sample_weight : array-like of shape (n_samples,), default=None
            A weight of k acts as k copies of the row.
        check_input : bool, default=True
            Moot: the input is always checked.
        """
        with whole_or_unchanged(self):
            training = self._begin(Source(X), y, sample_weight)
            sample = training.everything()
            self._trees = grow_trees(
                training.plan, [draw_seed(self.random_state)], lambda _: sample, 1
            )
        return self

    def _begin(self, source: Source, y: Any, sample_weight: Any) -> Training:
        """All of a fit but the growth."""
        self._check_parameters()
        check_parameters(self, {"splitter": one_of("best", "random")})
        self.__dict__.pop("_membership", None)  # once refitted, it is no forest's tree
        X, random_cuts = source.learn(self), self.splitter == "random"
        self.max_features_ = count_tries(self.max_features, self.n_features_in_)
        return self._prepare(X, y, sample_weight, random_cuts=random_cuts, threads=1, source=source)

    def _fit_variants(self, source: FoldSource, variants: Sequence[Variant]) -> Iterator[Answer]:
        return answer_trees(self, source, variants)

    @property
    def tree_(self) -> TreeView:
        return TreeView(self._fitted_trees(), self)

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share of the decrease in impurity."""
        return importances(self._fitted_trees())

    def get_depth(self) -> int:
        return self.tree_.max_depth

    def get_n_leaves(self) -> int:
        return len(self._fitted_trees().splits) + 1

    @by_partition
    def apply(self, X: Any, check_input: bool = True) -> Integers:
        """The leaf of `tree_` at which each row ends."""
        return find_leaves(self._fitted_trees(), read_features(self, X), 1)[:, 0]

    def decision_path(self, X: Any, check_input: bool = True) -> csr_matrix:
        """A sparse matrix of shape (n_samples, node_count), with ones where a row passes."""
        return self.tree_.paths_to(self.apply(X))

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
        """The `ccp_alphas` at which the unpruned tree loses a branch, and its `impurities` then."""
        tree = clone(self).set_params(ccp_alpha=0.0).fit(X, y, sample_weight).tree_
        _, alphas, impurities = weakest_links(
            tree.children_left, tree.weighted_n_node_samples, tree.impurity
        )
        return Bunch(ccp_alphas=alphas, impurities=impurities)


@described(NUMBERS, SPLITTER, GROWTH, attributes=TREE_ATTRIBUTES)
@dataclass(eq=False, repr=False, kw_only=True)
class DecisionTreeRegressor(Regression, Tree):
    """A regression tree with exact splits."""


@described(CLASSES, SPLITTER, GROWTH, attributes=TREE_ATTRIBUTES)
@dataclass(eq=False, repr=False, kw_only=True)
class DecisionTreeClassifier(Classification, Tree):
    """A classification tree with exact splits."""


@described(NUMBERS, SPLITTER, GROWTH, attributes=TREE_ATTRIBUTES)
@dataclass(eq=False, repr=False, kw_only=True)
class ExtraTreeRegressor(DecisionTreeRegressor):
    """A regression tree that takes the best of one random cut from each column."""

    splitter: str = "random"
    max_features: float | str | None = 1.0


@described(CLASSES, SPLITTER, GROWTH, attributes=TREE_ATTRIBUTES)
@dataclass(eq=False, repr=False, kw_only=True)
class ExtraTreeClassifier(DecisionTreeClassifier):
    """A classification tree that takes the best of one random cut from each of a few columns."""

    splitter: str = "random"
    max_features: float | str | None = "sqrt"
