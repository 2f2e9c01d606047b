import itertools
import math

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from public_estimators import for_each, is_tree_based, make, target
from scipy import sparse
from sklearn.base import is_classifier

import sapwood
from sapwood._data.schema import read_features
from sapwood._trees.fitted.view import LEAF, TreeView


def mixed(n=300, seed=0):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(n, 3)), columns=list("abc"))
    table["b"] = table.b.mask(random.random(n) < 0.2)
    table["few"], table["many"] = (random.integers(k, size=n).astype(str) for k in (4, 90))
    y = table.a * table.c + table.b.isna() + (table.few == "1") + table.many.astype(int) % 3
    return table, y.to_numpy(), random.uniform(0.2, 3, n)


def raw(model, X):
    if is_classifier(model):
        return getattr(model, "decision_function", model.predict_proba)(X)
    return model.predict(X)


def expectation(tree, row, known, node=0):
    left = tree.children_left[node]
    if left == LEAF:
        return tree.value[node].ravel()
    value, weights = row[tree.feature[node]], tree.weighted_n_node_samples
    if tree.feature[node] not in known:
        sides = (weights[c] * expectation(tree, row, known, c) for c in (left, left + 1))
        return sum(sides) / weights[node]
    if np.isnan(tree.threshold[node]):
        goes_left = (value in tree.subset(node)) != bool(tree.missing_go_to_left[node])
    else:
        goes_left = (
            tree.missing_go_to_left[node] if np.isnan(value) else value <= tree.threshold[node]
        )
    return expectation(tree, row, known, left + (not goes_left))


def by_every_subset(tree, row):
    n = len(row)
    subsets = [frozenset(s) for k in range(n + 1) for s in itertools.combinations(range(n), k)]
    worth = {known: expectation(tree, row, known) for known in subsets}
    effects = [
        sum(
            (worth[s | {j}] - worth[s]) / (n * math.comb(n - 1, len(s)))
            for s in subsets
            if j not in s
        )
        for j in range(n)
    ]
    return np.column_stack([*effects, worth[frozenset()]])


@pytest.mark.parametrize("kind", [sapwood.DecisionTreeRegressor, sapwood.ExtraTreeClassifier])
def test_they_are_the_shapley_values_with_categories_gaps_and_weights(kind):
    X, y, weights = mixed()
    model = kind(max_depth=9, random_state=0)
    model.fit(X, target(model, y), weights)
    new = mixed(6, seed=1)[0]
    new.loc[0, "few"], new.loc[1, "a"] = "unseen", np.nan
    expected = [by_every_subset(model.tree_, row) for row in read_features(model, new)]
    assert_allclose(model.predict_contributions(new), np.squeeze(expected), atol=1e-13)


@for_each(lambda model: hasattr(model, "predict_contributions"))
def test_they_sum_to_the_raw_prediction_on_any_threads(kind):
    X, y, weights = mixed()
    model = make(kind, n_jobs=1, n_estimators=10, max_iter=10)
    parts = model.fit(X, target(model, y), weights).predict_contributions(X)
    assert parts.shape == (*raw(model, X).shape, 6)
    assert_allclose(parts.sum(axis=-1), raw(model, X), atol=1e-12)
    model.n_jobs = 3
    assert_array_equal(model.predict_contributions(X), parts)
    assert_array_equal(model.predict_contributions(X[7:8]), parts[7:8])
    assert is_tree_based(model)


@pytest.mark.parametrize(
    "model",
    [
        sapwood.RandomForestRegressor(5, random_state=0),
        sapwood.HistGradientBoostingRegressor(max_iter=20, min_samples_leaf=2),
        sapwood.GradientBoostingRegressor(n_estimators=20, subsample=0.5, random_state=0),
    ],
    ids=lambda model: type(model).__name__,
)
def test_the_shap_package_agrees(model):
    shap = pytest.importorskip("shap")
    # Whole numbers, as shap compares in float32.
    X = np.random.default_rng(0).integers(50, size=(400, 30)).astype(float)
    model.fit(X, X[:, 0] * X[:, 1] / 50 + X[:, 2:].sum(axis=1))
    scale = 1 / 5 if hasattr(model, "bootstrap") else 1
    reader = sapwood.DecisionTreeRegressor().fit(X[:2], [0, 1])
    views = [TreeView(model._trees.tree(at), reader) for at in range(len(model._trees))]
    trees = [
        {
            "children_left": view.children_left,
            "children_right": view.children_right,
            "children_default": view.children_left,
            "features": view.feature,
            "thresholds": view.threshold,
            "values": view.value[:, 0] * scale,
            "node_sample_weight": view.weighted_n_node_samples,
        }
        for view in views
    ]
    expected = shap.TreeExplainer({"trees": trees}).shap_values(X[:70], check_additivity=False)
    assert_allclose(model.predict_contributions(X[:70])[:, :-1], expected, atol=1e-10)


def test_a_path_through_hundreds_of_columns_stays_exact():
    # One row of each column is set, so the tree is a chain and the columns' shares are known.
    n = 300
    X, y = sparse.eye(n + 1, n, format="csr"), np.append(np.arange(1, n + 1.0) ** 2, 0)
    model = sapwood.DecisionTreeRegressor().fit(X, y)
    assert model.get_depth() == n
    assert_allclose(model.predict_contributions(X).sum(axis=1), y, atol=1e-8)


def test_a_tree_without_splits_has_only_its_mean():
    model = sapwood.DecisionTreeRegressor().fit([[0], [1]], [3, 3])
    assert model.predict_contributions([[5]]).tolist() == [[0, 3]]


def test_an_offset_and_a_log_link_are_part_of_the_raw_prediction():
    X, y, _ = mixed()
    offset, model = np.linspace(0, 1, len(y)), sapwood.HistGradientBoostingRegressor("poisson")
    parts = model.fit(X, np.exp(y / 3), offset=offset).predict_contributions(X, offset=offset)
    assert_allclose(np.exp(parts.sum(axis=1)), model.predict(X, offset=offset))
