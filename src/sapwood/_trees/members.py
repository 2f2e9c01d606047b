"""A forest's trees as estimators of their own."""

from collections.abc import Iterable, Sequence
from copy import copy
from typing import Any

import numpy as np

from sapwood._core.keys import draw_seed
from sapwood._trees.estimators import Tree
from sapwood._trees.fitted.joining import join
from sapwood._trees.fitted.packed import PackedTrees
from sapwood._trees.origins import Origin, tree_parameters
from sapwood._trees.settings import count_tries
from sapwood._trees.sources import column_attributes


class Members(Sequence[Tree]):
    """A read-only list whose trees share the forest's memory."""

    def __init__(self, forest: Any) -> None:
        self._trees, self._sources = forest._fitted_trees(), forest._sources()
        self._forest = copy(forest)  # a copy outlasts a refit

    def __len__(self) -> int:
        return len(self._trees)

    def __getitem__(self, index: Any) -> Any:
        chosen = range(len(self))[index]
        return [*map(self._make, chosen)] if isinstance(chosen, range) else self._make(chosen)

    def __contains__(self, tree: object) -> bool:
        return bool(self._places(tree))

    def count(self, value: Any) -> int:
        return len(self._places(value))

    def index(self, value: Any, start: int = 0, stop: int | None = None) -> int:
        for place in self._places(value):
            if place in range(len(self))[start:stop]:
                return place
        raise ValueError("The tree is not in estimators_.")

    def _places(self, tree: object) -> list[int]:
        """Members are made anew each time, so one is known by its origin and seed."""
        origin, seed = getattr(tree, "_membership", (None, None))
        return [at for at, own in enumerate(self._sources) if own[0] is origin and own[1] == seed]

    def __add__(self, others: Iterable[Tree]) -> list[Tree]:
        return [*self, *others]

    def __repr__(self) -> str:
        return f"<{len(self)} fitted {self._forest._member.__name__}>"

    def _make(self, index: int) -> Tree:
        forest, (origin, seed) = self._forest, self._sources[index]
        tree = forest._member(**origin["parameters"], random_state=seed)
        adopt(tree, forest, self._trees.tree(index))
        tree._membership = origin, seed
        if hasattr(forest, "classes_"):  # as in scikit-learn, a member predicts a class's place
            places = [np.arange(count, dtype=np.float64) for count in forest._class_counts()]
            tree.classes_ = places if len(places) > 1 else places[0]
            tree.n_classes_ = forest.n_classes_
        return tree


def adopt(tree: Tree, owner: Any, packed: PackedTrees) -> Tree:
    """Make an unfitted tree the estimator of one of an ensemble's packed trees."""
    tree._trees, tree.n_outputs_ = packed, getattr(owner, "n_outputs_", 1)
    tree.max_features_ = count_tries(tree.max_features, owner.n_features_in_)
    tree.__dict__.update(column_attributes(owner))
    return tree


def join_members(forest: Any, members: list[Tree]) -> tuple[PackedTrees, list[tuple[Origin, int]]]:
    """The packed trees, origins and seeds of members, which must suit the forest."""

    def layout(model: Any) -> tuple[Any, ...]:
        names = list(getattr(model, "feature_names_in_", ()))
        return model._schema, names, model._class_counts().tolist()

    forest._fitted_trees()
    if not members or not all(isinstance(member, Tree) for member in members):
        raise ValueError("estimators_ must be one or more fitted sapwood trees.")
    if any(layout(member) != layout(forest) for member in members):
        raise ValueError("These trees were fitted to other columns or classes than the forest.")
    trees = join([member._trees for member in members])
    return trees, [_source(member) for member in members]


def _source(tree: Tree) -> tuple[Origin, int]:
    if hasattr(tree, "_membership"):
        return tree._membership
    parameters = tree_parameters(tree, tree.splitter)
    origin = Origin(parameters=parameters, n_rows=None, fingerprint=None, bootstrap=None)
    return origin, draw_seed(tree.random_state)
