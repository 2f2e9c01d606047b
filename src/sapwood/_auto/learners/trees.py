"""Boosters, forests and the small tree."""

import itertools
import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from sapwood._auto.fitting.bench import Bench, round_unit
from sapwood._auto.fitting.race import Stage, Stages
from sapwood._auto.model.bags import Bag, Outlet
from sapwood._boosting.histogram.estimators import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)
from sapwood._boosting.histogram.stepwise import boost_stepwise
from sapwood._boosting.rounds import Rows
from sapwood._core.arrays import Floats, Integers
from sapwood._core.keys import member_seed
from sapwood._core.threads import blocks, count_threads
from sapwood._data.bins import MOST_BINS, Bins, Part, bin_columns
from sapwood._data.schema import Column, Schema
from sapwood._trees import forests
from sapwood._trees.bootstrap import plan_bootstrap
from sapwood._trees.fitted.joining import Joiner
from sapwood._trees.fitted.packed import PackedTrees
from sapwood._trees.fitted.prediction import add_values
from sapwood._trees.growing.grower import grow_trees
from sapwood._trees.sources import Source

# A stage of boosting has as many rounds as add up to this rate.
_RATE_OF_A_STAGE = 0.4
_BOOSTER_BYTES = 12_000_000
_TREES_IN_A_STAGE, _MOST_TREES = 2, 100
_CELLS_AT_ONCE = 2**16
_SMALL_TREES = (2, 4, 8, 16)
_MANY_LEVELS = 60


def needs_statistics(bench: Bench) -> bool:
    """Statistics are noisy, and mislead trees that can find the same on their own."""
    return bench.shared.tokens is not None or bool(bench.level_counts.max() > _MANY_LEVELS)


def boosting(
    bench: Bench,
    fold: int,
    seed: int,
    *,
    statistics: bool,
    logs: bool = False,
    most_stages: int = 500,
    **settings: Any,
) -> Stages:
    """With `logs`, the trees add up to the logarithm of the target's mean."""
    outlet, model = bench.outlet, _booster(bench, logs).set_params(random_state=seed, **settings)
    if logs:
        scale = round_unit(bench.truth.mean())
        outlet = Outlet("log", 0.0, scale, math.ceil(np.log(4 * bench.truth.max() / scale)))
    y, parts = (bench.truth - outlet.origin) / outlet.scale, bench.folds[fold]
    sets = [Rows(Part(None), y[r], bench.weights[r] if bench.is_weighted else None) for r in parts]
    bins, level_counts = bench.keep(
        ("bins", fold, statistics), partial(_bin, bench, fold, statistics)
    )
    _tell_columns(model, level_counts)
    with np.errstate(divide="ignore"):  # a fold's amounts may all be zero
        start = model._objective().baseline(sets[0].y, sets[0].weights, bench.n_outputs).clip(-50)
    grown = _Grown(Bag(outlet, start, needs_statistics=statistics))
    size = rounds_in_a_stage(model.learning_rate)
    steps = boost_stepwise(model, bins, sets, start, size)
    try:
        for trees, raw in itertools.islice(steps, most_stages):
            yield Stage(outlet.answer(raw), partial(grown.bag, grown.add(trees)))
            if grown.size > _BOOSTER_BYTES:
                return
    finally:
        steps.close()


def rounds_in_a_stage(rate: float) -> int:
    return math.ceil(_RATE_OF_A_STAGE / rate)


def _booster(bench: Bench, logs: bool) -> Any:
    if bench.n_classes:
        model = HistGradientBoostingClassifier()
        model.n_classes_ = bench.n_classes
        return model
    return HistGradientBoostingRegressor("tweedie" if logs else "squared_error")


def _matrices(
    bench: Bench, fold: int, statistics: bool, places: Integers
) -> tuple[Floats, Floats, Integers]:
    """The training rows at these `places`, the test rows, and the columns' numbers of levels.

    Statistics stand in for categories of many levels, whose best subsets are mostly chance.
    """
    level_counts, X_test = bench.levels(fold, statistics), bench.testing(fold, statistics).X
    X = np.empty((len(places), len(level_counts)), order="F")
    for part in blocks(len(places), _CELLS_AT_ONCE // len(level_counts) + 1):
        X[part] = bench.training(fold, statistics, places[part])
    if statistics:
        replaced = [at for at in bench.summarised(fold) if level_counts[at] > _MANY_LEVELS]
        X[:, replaced] = X_test[:, replaced] = level_counts[replaced] = 0
    return X, X_test, level_counts


def _bin(bench: Bench, fold: int, statistics: bool) -> tuple[Bins, Integers]:
    train = bench.folds[fold].train
    X, X_test, level_counts = _matrices(bench, fold, statistics, np.arange(len(train)))
    parts, weights = [Part(X), Part(X_test)], bench.weights[train] if bench.is_weighted else None
    return bin_columns(parts, weights, level_counts, MOST_BINS, count_threads(None)), level_counts


def forest(
    bench: Bench,
    fold: int,
    seed: int,
    *,
    random_cuts: bool,
    statistics: bool,
    megabytes: float,
    **settings: Any,
) -> Stages:
    """It ends at a size in bytes, since full-grown trees can be far larger than the table."""
    grow, X_test, empty = _planter(bench, fold, random_cuts, statistics, settings)
    grown, sums = _Grown(empty), np.zeros((len(X_test), len(empty.start)))
    for first in range(0, _MOST_TREES, _TREES_IN_A_STAGE):
        trees = grow([member_seed(seed, first + at) for at in range(_TREES_IN_A_STAGE)])
        add_values(trees, X_test, sums, None)
        count = grown.add([trees])
        yield Stage(empty.outlet.answer(sums / count), partial(grown.bag, count, 1 / count))
        if grown.size > max(1e6 * megabytes, bench.shared.X.nbytes / 10):
            return


def small_tree(bench: Bench, fold: int, seed: int) -> Stages:
    for n_leaves in _SMALL_TREES:
        settings = {"bootstrap": False, "max_features": None, "min_samples_leaf": 5}
        grow, X_test, empty = _planter(
            bench, fold, False, False, settings | {"max_leaf_nodes": n_leaves}
        )
        bag, sums = replace(empty, trees=grow([seed])), np.zeros((len(X_test), len(empty.start)))
        assert bag.trees is not None
        add_values(bag.trees, X_test, sums, None)
        yield Stage(bag.outlet.answer(sums), partial(replace, bag))


def _planter(
    bench: Bench, fold: int, random_cuts: bool, statistics: bool, settings: dict[str, Any]
) -> tuple[Any, Floats, Bag]:
    """A function from seeds to trees, the fold's test rows, and a bag that awaits the trees."""
    train = bench.folds[fold].train
    # A row for each class comes along without weight, so that every fold has every class.
    places = np.pad(np.arange(len(train)), (0, bench.n_classes))
    y = np.append(bench.truth[train], np.arange(bench.n_classes))
    weights = np.pad(bench.weights[train], (0, bench.n_classes))
    X, X_test, level_counts = _matrices(bench, fold, statistics, places)
    kind = "ExtraTrees" if random_cuts else "RandomForest"
    model = getattr(forests, kind + ("Classifier" if bench.n_classes else "Regressor"))(**settings)
    # A tree that is grown out heeds weights only as chances of being drawn.
    model.bootstrap |= bench.is_weighted and model.max_leaf_nodes is None
    _tell_columns(model, level_counts)
    training = model._begin(Source(None), X, y, weights)
    draw = model._sampler(
        training, plan_bootstrap(len(y), None, weights) if model.bootstrap else None
    )
    outlet, start = Outlet("shares" if bench.n_classes else "plain"), np.zeros(bench.n_classes or 1)
    grow = partial(grow_trees, training.plan, draw=draw, threads=count_threads(None))
    return grow, X_test, Bag(outlet, start, needs_statistics=statistics)


def _tell_columns(model: Any, level_counts: Integers) -> None:
    """As if it had read a table whose categories were these codes."""
    counts = enumerate(level_counts.tolist())
    categories = {at: Column("category", tuple(range(count))) for at, count in counts if count}
    model._schema, model.n_features_in_ = Schema(len(level_counts), categories), len(level_counts)


class _Grown:
    """A fold's trees so far, of which any number from the first can be bagged."""

    def __init__(self, empty: Bag) -> None:
        self._empty, self._joiner, self._places = empty, Joiner(_MOST_TREES), itertools.count()
        self._count = self.size = 0

    def add(self, parts: list[PackedTrees]) -> int:
        for trees in parts:
            self._joiner.add(next(self._places), trees.bare())
            self._count += len(trees)
            self.size += trees.splits.nbytes + trees.values.nbytes
        return self._count

    def bag(self, count: int, factor: float = 1.0) -> Bag:
        """Once only: the bag takes over the trees' memory."""
        trees = self._joiner.result().part(0, count)
        del self._joiner
        trees.values[...] *= factor
        return replace(self._empty, trees=trees)
