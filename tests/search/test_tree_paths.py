"""What trees and forests offer a search equals separate fits, bit for bit."""

import gc
import itertools
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from shared_fits import (
    FORMS,
    check_fold,
    check_held_out_rows_are_unseen,
    check_shared_fits,
    pick,
    random_folds,
    random_table,
    state,
)

from sapwood._data import ranks
from sapwood._trees import paths, replay, sources
from sapwood._trees.growing.grower import Grower
from sapwood.ensemble import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sapwood.tree import DecisionTreeClassifier, DecisionTreeRegressor

pytestmark = pytest.mark.filterwarnings("ignore:Some inputs do not have OOB scores")

LIMITS = {
    "max_depth": (None, None, 1, 3, 6, 40),
    "max_leaf_nodes": (None, None, 2, 7, 30, 120, 10_000),
    "min_samples_split": (2, 3, 12, 0.1),
    "min_impurity_decrease": (0.0, 0.0, 1e-3, 0.01, 50.0),
    "ccp_alpha": (0.0, 0.0, 1e-3, 0.02),
}


def random_variants(random, count):
    choices = {name: values for name, values in LIMITS.items() if random.random() < 0.7}
    return [
        {name: pick(random, *values) for name, values in choices.items() if random.random() < 0.9}
        for _ in range(count)
    ]


def random_settings(random, n_classes):
    settings = {
        "min_samples_leaf": pick(random, 1, 1, 3, 0.02),
        "min_weight_fraction_leaf": pick(random, 0.0, 0.0, 0.02),
        "max_features": pick(random, None, 2),
        "max_depth": pick(random, None, 5),
        "monotonic_cst": pick(random, None, [1, 0, 0, -1, 0, 0]) if n_classes <= 2 else None,
        "random_state": pick(random, int(random.integers(100)), np.random.RandomState(3)),
    }
    if not n_classes:
        return settings | {"criterion": pick(random, "squared_error", "absolute_error", "poisson")}
    return settings | {
        "criterion": pick(random, "gini", "entropy"),
        "class_weight": pick(random, None, "balanced"),
    }


@pytest.mark.parametrize("seed", range(32))
def test_trees_equal_separate_fits(seed):
    random = np.random.default_rng(seed)
    n_classes = pick(random, 0, 0, 2, 4)
    X, y = random_table(random, FORMS[seed % 4], n_classes)
    kind = DecisionTreeClassifier if n_classes else DecisionTreeRegressor
    models = [kind(**random_settings(random, n_classes), splitter=s) for s in ("best", "random")]
    check_shared_fits(random, models, random_variants(random, 12), X, y if n_classes else abs(y))


@pytest.mark.parametrize("seed", range(16))
def test_forests_equal_separate_fits(seed):
    random = np.random.default_rng(seed)
    n_classes, bootstrap = pick(random, 0, 2, 4), seed % 3 > 0
    X, y = random_table(random, FORMS[seed % 4], n_classes)
    settings = random_settings(random, n_classes) | {
        "n_estimators": 4,
        "bootstrap": bootstrap,
        "oob_score": bootstrap and pick(random, True, False),
        "max_samples": pick(random, None, 40) if bootstrap else None,
        "warm_start": pick(random, True, False),
    }
    if n_classes and seed % 2:
        settings["class_weight"] = "balanced_subsample"
    kinds = (
        (RandomForestClassifier, ExtraTreesClassifier)
        if n_classes
        else (RandomForestRegressor, ExtraTreesRegressor)
    )
    variants = random_variants(random, 3)
    variants = [variant | {"n_estimators": n} for variant in variants for n in (11, 1, 3)] + [{}]
    variants = variants[:3] if seed % 5 == 0 else variants
    model = pick(random, *kinds)(**settings)
    check_shared_fits(random, [model], variants, X, y if n_classes else abs(y))


@pytest.mark.parametrize(
    "model", [DecisionTreeClassifier(random_state=0), RandomForestRegressor(3, random_state=0)]
)
def test_several_outputs(model):
    random = np.random.default_rng(0)
    (X, y), variants = random_table(random, "array", 0), random_variants(random, 4)
    check_shared_fits(random, [model], variants, X, np.column_stack([y > 0, y > 1]).astype(int))


def test_limits_on_memory_change_no_answer(monkeypatch):
    monkeypatch.setattr(replay, "_MOST_KEPT_BYTES", 5000)
    monkeypatch.setattr(paths, "_MOST_WAITING_NODES", 10)
    monkeypatch.setattr(ranks, "_BYTES_IN_CACHE", 0)
    random = np.random.default_rng(1)
    X, y = random_table(random, "array", 0)
    for model in DecisionTreeRegressor(random_state=0), RandomForestRegressor(5, random_state=0):
        check_shared_fits(random, [model], random_variants(random, 8), X, y)


@pytest.mark.parametrize("form", ["array", "pandas"])
@pytest.mark.parametrize(
    ("model", "n_classes"),
    [
        (DecisionTreeRegressor(random_state=0), 0),
        (DecisionTreeClassifier(class_weight="balanced", random_state=0), 3),
        (RandomForestRegressor(6, oob_score=True, random_state=0), 0),
        (ExtraTreesClassifier(4, random_state=0), 2),
    ],
)
def test_held_out_rows_do_not_reach_the_model(model, n_classes, form):
    random = np.random.default_rng(2)
    check_held_out_rows_are_unseen(random, model, [{}, {"max_leaf_nodes": 9}], form, n_classes)


@pytest.fixture
def problem():
    random = np.random.default_rng(0)
    X = random.normal(size=(3000, 3))
    return X, X[:, 0] + random.normal(size=3000), None, random_folds(random, 3000)


@pytest.fixture
def growths(monkeypatch):
    """The number of nodes in each tree that is grown."""
    sizes, grow_nodes = [], Grower.grow_nodes

    def counted(*arguments):
        tree = grow_nodes(*arguments)
        sizes.append(len(tree.nodes))
        return tree

    monkeypatch.setattr(Grower, "grow_nodes", counted)
    return sizes


def answer(model, problem, variants):
    return list(model._share(*problem).fit(model, 0, variants))


def test_a_grid_takes_one_growth_and_equal_trees_share_an_answer(problem, growths):
    grid = itertools.product((2, 3, 4), (2, 3), (0.0, 1e-12))
    variants = [{"max_depth": d, "min_samples_split": s, "ccp_alpha": a} for d, s, a in grid]
    answers = answer(DecisionTreeRegressor(min_samples_leaf=2), problem, variants)
    assert len(growths) == 1
    assert [len(each.variants) for each in answers] == [4, 4, 4]


def test_small_trees_never_call_for_a_large_one(problem, growths):
    answer(DecisionTreeRegressor(), problem, [{"max_depth": 2}, {"max_leaf_nodes": 4}])
    assert max(growths) == 7


def test_many_unlike_variants_take_few_growths(problem, growths):
    variants = [{"max_depth": 50 - i, "min_samples_split": 40 - i} for i in range(38)]
    answer(DecisionTreeRegressor(), problem, variants)
    assert len(growths) <= 4


def test_a_forest_grows_each_tree_once(problem, growths):
    variants = [{"n_estimators": n, "max_depth": d} for n in (2, 5) for d in (2, 4, None)]
    answer(RandomForestRegressor(), problem, variants)
    assert len(growths) == 5


def test_threads_share_one_ranking_and_past_folds_are_let_go(problem, monkeypatch):
    rankings = []

    def counted(X, *rest, **keywords):
        rankings.append(len(X))
        return ranks.rank_columns(X, *rest, **keywords)

    monkeypatch.setattr(sources, "rank_columns", counted)
    models = [DecisionTreeRegressor(min_samples_leaf=n, random_state=0) for n in (5, 9, 20)]
    shared, units = models[0]._share(*problem), [*itertools.product(range(3), models)]
    first = weakref.ref(shared._source(0))
    with ThreadPoolExecutor(3) as pool:
        found = [*pool.map(lambda unit: next(shared.fit(unit[1], unit[0], [{}])).model, units)]
    assert rankings == [3000]
    for (fold, model), fitted in zip(units, found, strict=True):
        (alone,) = check_fold(shared, model, [{}], *problem, fold)
        np.testing.assert_equal(state(fitted), state(alone.model))
    gc.collect()
    assert first() is None


@pytest.mark.parametrize(
    ("model", "variant"),
    [
        (DecisionTreeRegressor(), {"max_depth": 0}),
        (DecisionTreeRegressor(), {"ccp_alpha": -1}),
        (DecisionTreeRegressor(max_depth=2.5), {}),
        (RandomForestRegressor(2), {"n_estimators": 0}),
        (RandomForestRegressor(2), {"min_samples_split": 1}),
    ],
)
def test_an_invalid_variant_raises(problem, model, variant):
    with pytest.raises(ValueError, match="parameter of"):
        answer(model, problem, [{"max_depth": 2}, variant])
