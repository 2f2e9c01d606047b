"""A bag of sapwood's trees, grown from one ranking of the table and packed like a forest.

Each tree is the one that its own fit would give, to its columns and with the times that each row
was drawn as weights. Once packed, its splits name the columns of the whole table.
"""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from numbers import Integral
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from sapwood._combine.bagging.samples import Batch, list_members
from sapwood._combine.bagging.saplings import are_saplings, grow_saplings
from sapwood._core.arrays import Array, Floats, Integers, Matrix
from sapwood._data.classes import weigh_classes
from sapwood._data.ranks import Ranks
from sapwood._data.schema import Schema
from sapwood._search.progress import counting
from sapwood._trees.estimators import Tree
from sapwood._trees.fitted.packed import PackedTrees
from sapwood._trees.growing.grower import Grower, Plan, make_trees
from sapwood._trees.growing.workspace import Sample
from sapwood._trees.members import adopt
from sapwood._trees.origins import Origin
from sapwood._trees.out_of_bag import OutOfBag
from sapwood._trees.settings import count_tries, make_rules
from sapwood._trees.sources import Source, column_attributes

# Draws x tried columns. A smaller tree takes less time than passing the GIL around.
_CELLS_FOR_THREADS = 1_000


class _BagSource(Source):
    """Numbers that the bag has already read."""

    def __init__(self, bag: Any, X: Matrix, threads: int) -> None:
        super().__init__(X)
        self._bag, self._threads = bag, threads

    def learn(self, model: Any) -> Matrix:
        vars(model).update(column_attributes(self._bag))
        return self.given()

    def rank(
        self, model: Any, X: Matrix, rows: Integers | None, threads: int, values_only: bool
    ) -> Ranks:
        return super().rank(model, X, rows, self._threads, values_only)


def _rows_to_rank(batch: Batch, labels: Integers | None) -> Integers | None:
    """If most rows are in no sample: those that are, and one of each class. Otherwise None."""
    sampling = batch.sampling
    if not sampling.is_small or 2 * len(batch) * sampling.n_draws > sampling.n_rows:
        return None
    drawn = sampling.draws(batch.seeds)
    if labels is None:
        return np.unique(drawn)
    examples = np.empty(labels.max() + 1, np.int64)
    examples[labels] = np.arange(len(labels))
    return np.union1d(drawn, examples)


class Planting:
    """The growth of one batch."""

    def __init__(self, bag: Any, batch: Batch, X: Matrix, y: Array, threads: int) -> None:
        self._kept = _rows_to_rank(batch, y if hasattr(bag, "classes_") else None)
        weights: Any = batch.sampling.weights
        if self._kept is not None:
            X, y, weights = X[self._kept], y[self._kept], None
        elif weights is not None and not batch.sampling.takes_all:
            weights = weights > 0
        self._batch, self._X, self._threads = batch, X, threads
        self._tree = tree = copy(batch.estimator)
        tree._check_parameters()
        self._class_weight, tree.class_weight = getattr(tree, "class_weight", None), None
        self._training = tree._begin(_BagSource(bag, X, threads), y, weights)
        n_columns = X.shape[1] if batch.columns is None else batch.columns.shape[1]
        self._tries = min(count_tries(tree.max_features, n_columns), n_columns)
        plan = self._training.plan
        self._plan = replace(plan, rules=plan.rules._replace(tries=self._tries))
        limits = tree.min_samples_leaf, tree.min_samples_split
        counts_shares = not all(isinstance(limit, Integral) for limit in limits)
        self._rules_follow_rows = counts_shares or plan.rules.crowded.any()

    def grow(self, verbose: bool) -> PackedTrees:
        batch, plan, threads = self._batch, self._plan, self._threads
        are_alike = self._class_weight is None and not self._rules_follow_rows
        with counting(len(batch), verbose) as advance:
            if are_alike and are_saplings(plan, batch):
                trees = grow_saplings(plan, batch, self._in_order, threads, advance)
            else:
                threads = (
                    threads if batch.sampling.n_draws * self._tries > _CELLS_FOR_THREADS else 1
                )
                report = (lambda _: advance(1)) if advance else None
                trees = make_trees(plan, len(batch), self._grow_one, threads, report)
        if batch.columns is None:
            return trees
        trees.splits["column"] = batch.columns[trees.tree_of_split(), trees.splits["column"]]
        has_categories = bool(plan.is_category.any())
        return replace(trees, n_columns=len(plan.is_category), has_categories=has_categories)

    @cached_property
    def _places(self) -> Integers:
        """Each eligible row's place in the grower's order."""
        rows, places = self._training.rows, np.empty(self._batch.sampling.n_rows, np.int32)
        places[rows if self._kept is None else self._kept[rows]] = np.arange(len(rows))
        return places

    def _in_order(self, drawn: Integers) -> Integers:
        """Rows of the bag's table as those of the ranked one, each line sorted by class."""
        return self._training.rows.take(np.sort(self._places.take(drawn)))

    def _grow_one(self, grower: Grower, place: int) -> PackedTrees:
        seed, columns = int(self._batch.seeds[place]), self._batch.columns_of(place)
        sample = self._sample(seed)
        if columns is not None or self._rules_follow_rows:
            grower = Grower(self._own_plan(sample, columns))
        return grower.grow(sample, seed)

    def _sample(self, seed: int) -> Sample:
        sampling, training = self._batch.sampling, self._training
        if sampling.is_small:
            drawn = self._in_order(sampling.rows(seed))
            rows = np.concatenate([drawn[:1], drawn[1:][drawn[1:] != drawn[:-1]]])
            weights = np.empty(len(training.y))  # the grower reads only those of its rows
            weights[rows] = 0
            np.add.at(weights, drawn, 1.0)
        else:
            rows, weights = training.rows, sampling.amounts(seed)
        if self._class_weight is not None:
            classes, given = [self._tree.classes_], weights[rows]
            weights = np.empty(len(training.y))
            weights[rows] = weigh_classes(self._class_weight, classes, training.y[rows], given)
        return Sample(rows, weights)

    def _own_plan(self, sample: Sample, columns: Integers | None) -> Plan:
        ranks, rules = self._plan.ranks, self._plan.rules
        if self._rules_follow_rows:
            rows = sample.rows[sample.weights[sample.rows] > 0]
            rules = make_rules(self._tree, self._X, rows, random_cuts=rules.random_cuts)
        if columns is not None:
            ranks, directions = ranks._replace(columns=ranks.columns[columns]), rules.directions
            rules = rules._replace(
                tries=self._tries,
                constrained=bool(directions[columns].any()),
                directions=directions[columns],
                crowded=rules.crowded[columns],
            )
        return replace(self._plan, ranks=ranks, rules=rules)


_ballots: WeakKeyDictionary[PackedTrees, PackedTrees] = WeakKeyDictionary()


def as_voters(trees: PackedTrees) -> PackedTrees:
    """The same trees, with all of each leaf's probability on its likeliest class."""
    if trees not in _ballots:
        values = np.zeros_like(trees.values)
        values[np.arange(len(values)), trees.values.argmax(axis=1)] = 1
        _ballots[trees] = replace(trees, values=values)
    return _ballots[trees]


def predict_unseen(trees: PackedTrees, batch: Batch, X: Matrix, n_jobs: int | None) -> Floats:
    """Each training row's mean over the trees that lack it, or NaN."""
    origin = Origin(parameters={}, n_rows=X.shape[0], fingerprint=None, bootstrap=batch.sampling)
    out_of_bag = OutOfBag(X, trees.values.shape[1])
    out_of_bag.add(trees, [(origin, seed) for seed in batch.seeds.tolist()], n_jobs)
    return out_of_bag.means()


class BaggedTrees(Sequence[Tree]):
    """A read-only list of a bag's trees, each of which takes only its own columns."""

    def __init__(self, bag: Any) -> None:
        self._bag, self._sources = copy(bag), list_members(bag._batches)  # outlasts a refit

    def __len__(self) -> int:
        return len(self._sources)

    def __getitem__(self, index: Any) -> Any:
        chosen = range(len(self))[index]
        return [*map(self._make, chosen)] if isinstance(chosen, range) else self._make(chosen)

    def __repr__(self) -> str:
        return f"<{len(self)} fitted trees>"

    def _make(self, index: int) -> Tree:
        bag, (batch, place) = self._bag, self._sources[index]
        tree = adopt(batch.build(place), bag, bag._members.tree(index))
        if hasattr(bag, "classes_"):
            tree.classes_, tree.n_classes_ = np.arange(bag.n_classes_), bag.n_classes_
        else:
            tree.n_outputs_ = bag._members.values.shape[1]
        if batch.columns is not None:
            _keep_columns(tree, batch.columns[place])
        return tree


def _keep_columns(tree: Tree, columns: Integers) -> None:
    """Make a tree that reads the whole table read only these columns."""
    splits, schema, chosen = tree._trees.splits.copy(), tree._schema, columns.tolist()
    splits["column"] = np.searchsorted(columns, splits["column"])
    tree._trees = replace(tree._trees, n_columns=len(chosen), splits=splits)
    tree._schema = Schema(
        len(chosen),
        {at: schema[column] for at, column in enumerate(chosen) if column in schema.special},
        tuple(at for at, column in enumerate(chosen) if column in schema.empty),
    )
    tree.n_features_in_ = len(chosen)
    tree.max_features_ = count_tries(tree.max_features, len(chosen))
    tree._column_labels = tree._column_labels and [tree._column_labels[at] for at in chosen]
    if hasattr(tree, "feature_names_in_"):
        tree.feature_names_in_ = tree.feature_names_in_[columns]
