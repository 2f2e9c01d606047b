"""What the models of one comparison share: the features, and what each fold has learnt of them.

A fold's own matrix has the shared features and then, if a model wants them, the fold's statistics.
The fold after the last trains on every row, and tests none.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np

from sapwood._auto.fitting.splits import Split
from sapwood._auto.metrics import Metric
from sapwood._auto.model.bags import Bag, Outlet
from sapwood._auto.model.features import Features, Inputs
from sapwood._core.arrays import Floats, Integers
from sapwood._data.folds import whole
from sapwood._data.statistics import Keys, Lesson, Statistics, learn_words
from sapwood._data.tokens import Projection
from sapwood._table.columns import TableColumn
from sapwood._table.new_rows import Rows
from sapwood._trees.fitted.joining import Joiner

Made = TypeVar("Made")

_MOST_OUTPUTS = 6
_SKEWED = 0.75


def round_unit(size: float) -> float:
    """The nearest power of two, which says next to nothing of any held-out row."""
    return float(2 ** np.round(np.log2(size)))


class _Learnt(NamedTuple):
    features: Features
    own: Floats
    """Their values for the fold's training rows."""


@dataclass(eq=False)
class Bench:
    columns: tuple[TableColumn, ...]
    rows: Rows
    split: Split
    metric: Metric
    n_classes: int

    def __post_init__(self) -> None:
        self.features = Features.plan(self.columns, self.rows)
        self.shared = self.features.make(self.rows)
        self.truth, self.weights = self.split.all_truth, self.split.all_weights
        self.is_weighted = bool((self.weights != 1).any())
        self.folds = [*self.split.folds, whole(len(self.truth))]
        self.level_counts = np.zeros(self.shared.X.shape[1], np.int64)
        self.level_counts[: len(self.columns)] = [len(column.levels) for column in self.columns]
        self._keys = Keys(self.shared.X, self.level_counts)
        self._kept: dict[Hashable, Any] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        """Another machine makes its own features, which are larger than the table."""
        return Bench, (self.columns, self.rows, self.split, self.metric, self.n_classes)

    @property
    def n_outputs(self) -> int:
        return self.n_classes if self.n_classes > 2 else 1

    @cached_property
    def prior(self) -> Floats:
        return np.bincount(self.truth, self.weights, self.n_classes) / self.weights.sum()

    @cached_property
    def is_skewed(self) -> bool:
        """Whether the target is an amount with a long tail, which may be better fitted in logs."""
        if self.n_classes or self.truth.min() < 0 or not self.truth.std():
            return False
        return bool((((self.truth - self.truth.mean()) / self.truth.std()) ** 3).mean() > _SKEWED)

    @cached_property
    def outlet(self) -> Outlet:
        if self.n_classes:
            return Outlet("logit")
        scale = round_unit(self.truth.std() or 1)
        origin = float(np.round(self.truth.mean() / scale) * scale)
        return Outlet("plain", origin, scale, floor=0.0 if self.is_skewed else -np.inf)

    def keep(self, key: Hashable, make: Callable[[], Made]) -> Made:
        """Only one thread works on a fold at a time, so nothing of a fold is made twice."""
        if key not in self._kept:
            self._kept[key] = make()
        return self._kept[key]

    def levels(self, fold: int, statistics: bool) -> Integers:
        """For each column of the fold's own matrix, its number of levels."""
        return np.pad(self.level_counts, (0, self._learnt(fold).own.shape[1] if statistics else 0))

    def training(self, fold: int, statistics: bool, places: Integers | slice) -> Floats:
        """The fold's own matrix, at these places among its training rows."""
        X = self.shared.X[self.folds[fold].train[places]]
        return np.hstack([X, self._learnt(fold).own[places]]) if statistics else X

    def testing(self, fold: int, statistics: bool) -> Inputs:
        (X, tokens), rows = self.shared, self.folds[fold].test
        inputs = Inputs(X[rows], None if tokens is None else tokens[rows])
        return self.fold_features(fold).with_learnt(inputs) if statistics else inputs

    def fold_features(self, fold: int) -> Features:
        return self._learnt(fold).features

    def summarised(self, fold: int) -> list[int]:
        """The columns that have statistics of their own."""
        statistics = self.fold_features(fold).statistics
        return [a for a, b in statistics.keys.tolist() if a == b] if statistics else []

    def kept_folds(self, refits: bool) -> list[int]:
        """The folds whose models make up the one that is kept."""
        last = len(self.split.folds)
        return [last] if refits or self.split.times is not None else list(range(last))

    def all_features(self) -> Features:
        """With what each of the kept folds has learnt."""

        def join() -> Features:
            each = [self.fold_features(fold) for fold in self.kept_folds(refits=False)]
            words = [features.words for features in each if features.words is not None]
            return replace(
                self.features,
                statistics=Statistics.join([f.statistics for f in each if f.statistics]),
                words=Projection.join(words) if words else None,
            )

        return self.keep("all features", join)

    def average(self, bags: Sequence[Callable[[], Bag]], folds: list[int]) -> Bag:
        """The kept folds' bags as one, which reads the matrix of `all_features`."""
        places: list[Integers] = [np.arange(self.shared.X.shape[1])] * len(folds)
        joiner, parts = Joiner(0), []
        for number, fold in enumerate(folds):  # one at a time, as trees are large
            part = bags[fold]()
            places = self._places(folds) if part.needs_statistics else places
            if (trees := part.trees) is not None:
                trees.splits["column"] = places[number][trees.splits["column"]]
                trees.values[...] /= len(folds)
                joiner.add(number, replace(trees, n_columns=int(np.concat(places).max()) + 1))
            layers = (
                replace(each, encoder=each.encoder.renumbered(places[number]))
                for each in part.layers
            )
            parts.append(replace(part, trees=None, layers=tuple(layers)))
        words = [part.words for part in parts if part.words is not None]
        return replace(
            parts[0],
            start=np.mean([part.start for part in parts], axis=0),
            trees=None if trees is None else joiner.result(),
            layers=tuple(each for part in parts for each in part.layers),
            words=Projection.join(words) if words else None,
        )

    def _places(self, folds: list[int]) -> list[Integers]:
        """For each of these folds, where its own matrix's columns are in the whole one."""
        n_shared, learnt = self.shared.X.shape[1], [self._learnt(fold) for fold in folds]
        n_words = [
            0 if each.features.words is None else each.features.words.table.shape[1]
            for each in learnt
        ]
        sizes = [each.own.shape[1] - n for each, n in zip(learnt, n_words, strict=True)] + n_words
        pieces = np.split(n_shared + np.arange(sum(sizes)), np.cumsum(sizes)[:-1])
        return [
            np.concat([np.arange(n_shared), *pieces[at :: len(folds)]]) for at in range(len(folds))
        ]

    def _learnt(self, fold: int) -> _Learnt:
        def learn() -> _Learnt:
            lesson, words = self._lesson(self.folds[fold].train), None
            statistics, own = self._keys.learn(lesson)
            if self.shared.tokens is not None:
                words, scores = learn_words(self.shared.tokens, lesson)
                own = np.hstack([own, scores], dtype=own.dtype)
            return _Learnt(replace(self.features, statistics=statistics, words=words), own)

        return self.keep(("learnt", fold), learn)

    def _lesson(self, train: Integers) -> Lesson:
        truth, weights = self.truth[train], self.weights[train]
        if self.n_classes:
            totals = np.bincount(truth, weights, self.n_classes)
            commonest = np.argsort(-totals, kind="stable")[: min(self.n_outputs, _MOST_OUTPUTS)]
            targets = (truth[:, None] == commonest).astype(np.float64)
        else:
            targets = (truth[:, None] - self.outlet.origin) / self.outlet.scale
        targets -= np.average(targets, axis=0, weights=weights)
        blocks, lanes = self.split.inner_blocks(train)
        return Lesson(train, targets, weights, blocks, self.split.times is not None, lanes)
