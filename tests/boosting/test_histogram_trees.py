"""Histogram trees against a float64 search that tries every cut the slow way."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sapwood import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sapwood._boosting.histogram import job


def fit_one_tree(X, gradients, hessians, weights=None, **settings):
    """A tree on these derivatives, and its value for each row."""
    model = HistGradientBoostingRegressor(
        lambda y, raw: (gradients[y.astype(int)], hessians[y.astype(int)]),
        max_iter=1,
        learning_rate=1,
        **settings,
    )
    model.fit(X, np.arange(len(X)), weights, offset=0)
    return model, model.predict(X, offset=0)


def slow_tree(
    X,
    g,
    h,
    *,
    max_leaf_nodes,
    min_samples_leaf,
    min_hessian_leaf=1e-3,
    min_hessian_rows=0,
    l1_regularization=0,
    l2_regularization=0,
    min_split_gain=0,
    grow_policy="leafwise",
    **_,
):
    """Each row's value in the tree that the definitions give."""

    def pull(rows):
        return np.sign(g[rows].sum()) * max(abs(g[rows].sum()) - l1_regularization, 0)

    def score(rows):
        return pull(rows) ** 2 / (h[rows].sum() + l2_regularization)

    def best_split(rows):
        least = max(min_hessian_leaf, min_hessian_rows * h[rows].mean())
        found = [(min_split_gain, None, None)]
        for x in X[rows].T:
            for value in np.unique(x[~np.isnan(x)]):
                for left in (x <= value, ~(x > value))[: 1 + np.isnan(x).any()]:
                    sides = rows[left], rows[~left]
                    if all(len(s) >= min_samples_leaf and h[s].sum() >= least for s in sides):
                        found.append((score(sides[0]) + score(sides[1]) - score(rows), *sides))
        return max(found, key=lambda split: split[0])

    leaves = [(np.arange(len(X)), 0, best_split(np.arange(len(X))))]
    while len(leaves) < max_leaf_nodes and (
        ready := [i for i, leaf in enumerate(leaves) if leaf[2][1] is not None]
    ):
        chosen = max(
            ready, key=lambda i: (-leaves[i][1] * (grow_policy == "depthwise"), leaves[i][2][0])
        )
        _, depth, (_, *sides) = leaves.pop(chosen)
        leaves += [(side, depth + 1, best_split(side)) for side in sides]
    values = np.empty(len(X))
    for rows, _, _ in leaves:
        values[rows] = -pull(rows) / (h[rows].sum() + l2_regularization)
    return values


def awkward_table(rng, n):
    """Columns that share a byte, fill one or have gaps, and enough mostly zero to be listed."""
    dense = [rng.integers(levels, size=n) for levels in (2, 3, 5, 16, 40, 130)]
    rare = [rng.integers(1, 4, n) * (rng.random(n) < 0.1) for _ in range(24)]
    X = np.column_stack(dense + rare + [rng.random(n) < 0.15]).astype(float)
    X[:, [2, 4, 7]] = np.where(rng.random((n, 3)) < 0.08, np.nan, X[:, [2, 4, 7]])
    return X, np.nan_to_num(X / np.nanstd(X, axis=0), nan=2) @ rng.normal(size=X.shape[1])


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"l1_regularization": 30.0, "l2_regularization": 11.0},
        {"min_hessian_leaf": 150.0},
        {"min_hessian_rows": 130},
        {"min_split_gain": 400.0},
        {"grow_policy": "depthwise"},
    ],
)
@pytest.mark.parametrize("weighted", [False, True])
def test_a_tree_is_the_slow_one(settings, weighted):
    rng = np.random.default_rng(len(settings))
    X, g = awkward_table(rng, 1200)
    h, w = rng.uniform(0.2, 2, 1200), rng.uniform(1, 2, 1200) if weighted else np.ones(1200)
    settings = {"max_leaf_nodes": 11, "min_samples_leaf": 25} | settings
    model, values = fit_one_tree(X, g, h, w if weighted else None, **settings)
    assert model.importances("split").sum() > 2
    assert_allclose(values, slow_tree(X, g * w, h * w, **settings), rtol=1e-8)


def test_a_squared_loss_tree_is_the_slow_one():
    X, y = awkward_table(np.random.default_rng(5), 3000)
    settings = {"max_leaf_nodes": 8, "min_samples_leaf": 25}
    model = HistGradientBoostingRegressor(max_iter=1, learning_rate=1, **settings).fit(X, y)
    expected = y.mean() + slow_tree(X, y.mean() - y, np.ones(3000), **settings)
    assert_allclose(model.predict(X), expected, rtol=1e-8)
    assert model.importances("gain").sum() == pytest.approx(
        3000 * (y.var() - np.var(y - expected)), rel=1e-6
    )


def extremes(name, rng, X):
    """Derivatives of which some rows' dwarf the others'. Column 0 tells the two kinds apart."""
    g, h = X[:, 1] - X[:, 2] + rng.normal(size=len(X)), np.ones(len(X))
    match name:
        case "heavy tail":
            return g + (X[:, 0] == 0) * 2.0**50, h
        case "weights":
            return (scale := np.where(X[:, 0] == 0, 1e9, 1e-9)) * np.where(
                X[:, 0] == 0, 0, g + 9
            ), scale
        case "vanishing hessians":
            return (scale := np.where(X[:, 0] == 0, 0.25, 1e-14)) * np.where(
                X[:, 0] == 0, 0, g + 9
            ), scale


@pytest.mark.parametrize("name", ["heavy tail", "weights", "vanishing hessians"])
def test_small_rows_keep_their_signal_beside_huge_ones(name):
    rng = np.random.default_rng(0)
    X = np.column_stack([np.arange(3000) >= 100, rng.integers(9, size=(3000, 2))]).astype(float)
    X[:100, 1:] = 0
    g, h = extremes(name, rng, X)
    settings = {"min_samples_leaf": 20, "min_hessian_leaf": 0.0}
    _, values = fit_one_tree(X, g, h, max_leaf_nodes=9, **settings)
    assert_allclose(
        values[100:], slow_tree(X[100:], g[100:], h[100:], max_leaf_nodes=8, **settings), rtol=1e-7
    )
    assert_allclose(values[:100], -g[:100].sum() / h[:100].sum(), rtol=1e-9)


def test_sums_over_millions_of_rows():
    n = 2**22 - 1  # every bit of the count is set, and every row pulls the same way
    X = (np.arange(n) % 3).astype(np.float32)[:, None]
    g, h = 1 + 1e-4 * X[:, 0].astype(float), np.full(n, 1.999999)
    model, values = fit_one_tree(X, g, h, early_stopping=False)
    assert model.importances("split").sum() == 2
    assert_allclose(values[:3], -g[:3] / h[:3], rtol=2e-6)


def test_late_rounds_on_separable_classes_take_true_newton_steps():
    rng = np.random.default_rng(0)
    X = rng.integers(20, size=(4000, 3)).astype(float)
    y = X[:, 0] + X[:, 1] > 19
    model = HistGradientBoostingClassifier(
        max_iter=150, learning_rate=0.5, min_hessian_leaf=0.0, max_leaf_nodes=8
    ).fit(X, y)
    *_, before, after = model.staged_decision_function(X)
    wrong = 1 / (1 + np.exp(np.where(y, before, -before)))
    leaves = np.unique(model.apply(X)[:, -1, 0], return_inverse=True)[1]
    steps = np.bincount(leaves, np.where(y, wrong, -wrong)) / np.bincount(
        leaves, wrong * (1 - wrong)
    )
    assert np.median(wrong) < 1e-12
    assert_allclose(after - before, 0.5 * steps[leaves], rtol=1e-4, atol=1e-7)


def test_too_little_memory_for_histograms_changes_nothing(monkeypatch):
    rng = np.random.default_rng(0)
    X, y = awkward_table(rng, 3000)
    frame = pd.DataFrame(X).astype({4: "category"})
    model = HistGradientBoostingRegressor(max_iter=5, max_features=0.5, random_state=0)
    expected = model.fit(frame, y).predict(frame)
    monkeypatch.setattr(job, "_MOST_HISTOGRAM_BYTES", 0)
    assert_array_equal(model.fit(frame, y).predict(frame), expected)


@pytest.mark.parametrize("n_levels", [50, 400, 70_000])
def test_a_subset_of_any_number_of_levels(n_levels):
    rng = np.random.default_rng(0)
    chosen, codes = rng.choice(n_levels, 20, replace=False), np.arange(n_levels)
    codes = np.r_[codes, np.repeat(chosen, 30)]
    X, y = pd.DataFrame({"level": pd.Categorical(codes)}), np.isin(codes, chosen) * 1.0
    model = HistGradientBoostingRegressor(
        max_iter=1, max_leaf_nodes=2, learning_rate=1, early_stopping=False
    )
    assert_allclose(model.fit(X, y).predict(X), y, atol=1e-6)


def test_rare_levels_are_not_told_apart_by_their_own_means():
    X = pd.DataFrame({"level": ["low"] * 100 + ["high"] * 100 + ["rare", "scarce"] * 3})
    y = np.r_[np.zeros(100), np.ones(100), [99, -99] * 3]
    model = HistGradientBoostingRegressor(min_samples_leaf=1)
    assert np.ptp(model.fit(X, y).predict(X)[-2:]) == 0
    assert_allclose(model.set_params(category_smoothing=0).fit(X, y).predict(X), y, atol=0.01)


def test_a_subset_has_no_more_levels_than_allowed():
    codes = np.arange(6000) % 200
    X, y = (
        pd.DataFrame({"level": pd.Categorical(codes)}),
        np.random.default_rng(0).permutation(200)[codes] ** 2.0,
    )
    model = HistGradientBoostingRegressor(max_iter=1, max_leaf_nodes=2, max_category_subset=7).fit(
        X, y
    )
    assert_array_equal(model.predict(X) > y.mean(), y >= 193**2)
