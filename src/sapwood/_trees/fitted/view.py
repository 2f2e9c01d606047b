"""A packed tree as scikit-learn's `tree_` shows one: an array for each property of the nodes."""

from copy import copy
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from scipy.sparse import csr_matrix

from sapwood._core.arrays import Array, Floats, Integers, Matrix, read_only
from sapwood._data.schema import read_features
from sapwood._trees.fitted.packed import PackedTrees
from sapwood._trees.fitted.prediction import find_leaves

LEAF, UNDEFINED = -1, -2


class _Nodes(NamedTuple):
    children_left: Integers
    children_right: Integers
    feature: Integers
    threshold: Floats
    missing_go_to_left: Array
    n_node_samples: Integers
    weighted_n_node_samples: Floats
    impurity: Floats
    value: Floats
    parent: Integers
    depth: Integers


# People index `model.tree_.feature[node]` in loops. Kept apart so that models stay small to pickle.
_unpacked: WeakKeyDictionary[PackedTrees, _Nodes] = WeakKeyDictionary()


class TreeView:
    """The nodes of a fitted tree, read-only. The root is node 0, and children follow parents.

    Attributes
    ----------
    children_left, children_right : ndarray of shape (node_count,)
        -1 at a leaf.
    feature, threshold : ndarray of shape (node_count,)
        Rows with `X[:, feature] <= threshold` go left. Both are -2 at a leaf. For a split of a
        category the threshold is NaN: see `subset`.
    missing_go_to_left : ndarray of shape (node_count,)
    n_node_samples, weighted_n_node_samples, impurity : ndarray of shape (node_count,)
    value : ndarray of shape (node_count, n_outputs, max_n_classes)
        The prediction, or the share of each class.
    node_count, n_leaves, max_depth, n_features, n_outputs, max_n_classes : int
    n_classes : ndarray of shape (n_outputs,)
    """

    def __init__(self, tree: PackedTrees, model: Any) -> None:
        self._model, n_classes = copy(model), model._class_counts()  # a copy outlasts a refit
        if tree not in _unpacked:
            _unpacked[tree] = _Nodes(*map(read_only, unpack(tree, n_classes)))
        self._tree, nodes = tree, _unpacked[tree]
        self.children_left, self.children_right = nodes.children_left, nodes.children_right
        self.feature, self.threshold = nodes.feature, nodes.threshold
        self.missing_go_to_left = nodes.missing_go_to_left
        self.n_node_samples = nodes.n_node_samples
        self.weighted_n_node_samples = nodes.weighted_n_node_samples
        self.impurity, self.value = nodes.impurity, nodes.value
        self._parent, self._depth = nodes.parent, nodes.depth
        self.node_count, self.n_outputs, self.max_n_classes = nodes.value.shape
        self.capacity, self.n_leaves = self.node_count, self.node_count // 2 + 1
        self.n_features, self.n_classes = tree.n_columns, n_classes

    @property
    def max_depth(self) -> int:
        return int(self._depth.max())

    def compute_node_depths(self) -> Integers:
        """Each node's depth, counting the root as 1."""
        return self._depth + 1

    def subset(self, node: int) -> Integers:
        """For a split of a category, the codes of the levels that do not go with missing values.

        A level's code is its place among the column's sorted levels. Empty for other nodes.
        """
        if not np.isnan(self.threshold[node]):
            return np.empty(0, np.int64)
        return self._tree.listed_levels(self.children_left[[node]] // 2)[1]

    def apply(self, X: Matrix) -> Integers:
        model = copy(self._model)
        if not hasattr(X, "columns"):  # as in scikit-learn, an array needs no names here
            vars(model).pop("feature_names_in_", None)
        return find_leaves(self._tree, read_features(model, X), 1)[:, 0]

    def predict(self, X: Matrix) -> Floats:
        values = self.value[self.apply(X)]
        return values[:, 0] if self.n_outputs == 1 else values

    def decision_path(self, X: Matrix) -> csr_matrix:
        return self.paths_to(self.apply(X))

    def paths_to(self, nodes: Integers) -> csr_matrix:
        """A row for each of `nodes`, with ones at it and its ancestors."""
        bounds = np.concatenate([[0], np.cumsum(self._depth[nodes] + 1)])
        indices, at = np.empty(bounds[-1], np.int64), bounds[1:] - 1
        while len(nodes):
            indices[at] = nodes
            nodes, at = self._parent[nodes[nodes > 0]], at[nodes > 0] - 1
        shape = len(bounds) - 1, self.node_count
        return csr_matrix((np.ones(len(indices), np.int64), indices, bounds), shape)

    def compute_feature_importances(self, normalize: bool = True) -> Floats:
        return importances(self._tree, normalize=normalize)


def split_gains(trees: PackedTrees) -> Floats:
    """What each split takes off weight x impurity."""
    links, losses = trees.links(), trees.weights * trees.impurities
    left = 2 * np.arange(len(trees.splits)) + trees.tree_of_split() + 1
    gains = -(losses[left] + losses[left + 1])
    gains[links[links >= 0]] += losses[links >= 0]
    return gains.clip(0)


def importances(tree: PackedTrees, *, normalize: bool = True) -> Floats:
    """Each column's total decrease of impurity in a single tree."""
    totals = np.bincount(tree.splits["column"], split_gains(tree), tree.n_columns).astype(float)
    return totals / ((totals.sum() or 1.0) if normalize else tree.weights[0])


def unpack(tree: PackedTrees, n_classes: Integers) -> _Nodes:
    links, weights = tree.links(), tree.weights.astype(np.float64)
    inner = links >= 0
    splits = tree.splits[links[inner]]
    left = np.where(inner, 2 * links + 1, LEAF)
    feature, threshold = np.full(len(links), UNDEFINED), np.full(len(links), float(UNDEFINED))
    feature[inner] = splits["column"]
    threshold[inner] = np.where(splits["rule"] > 1, np.nan, splits["threshold"])
    missing_go_to_left = np.zeros(len(links), np.uint8)
    missing_go_to_left[inner] = ~splits["rule"] & 1

    parent, depth = np.full(len(links), LEAF), np.zeros(len(links), np.int64)
    levels = [np.flatnonzero(inner[:1])]  # of inner nodes
    while len(levels[-1]):
        children = np.concatenate([left[levels[-1]], left[levels[-1]] + 1])
        parent[children], depth[children] = np.tile(levels[-1], 2), len(levels)
        levels.append(children[inner[children]])

    values = tree.values[np.where(inner, 0, ~links)]
    if len(tree.inner_values):
        values[inner] = tree.inner_values[links[inner]]
    else:
        for level in reversed(levels):
            first, second = left[level], left[level] + 1
            share = weights[second] / (weights[first] + weights[second])
            values[level] = values[first] + share[:, None] * (values[second] - values[first])
    value = np.zeros((len(links), len(n_classes), n_classes.max()))
    value[:, np.arange(n_classes.max()) < n_classes[:, None]] = values

    right, counts = np.where(inner, left + 1, LEAF), tree.counts.astype(np.int64)
    return _Nodes(
        left,
        right,
        feature,
        threshold,
        missing_go_to_left,
        counts,
        weights,
        tree.impurities,
        value,
        parent,
        depth,
    )
