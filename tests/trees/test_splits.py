"""Every split of a grown tree, against a search that tries every cut the slow way."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.special import xlogy

from sapwood.tree import DecisionTreeClassifier, DecisionTreeRegressor

NUMBER_CRITERIA = ["squared_error", "absolute_error", "poisson"]
CLASS_CRITERIA = ["gini", "entropy"]


def loss(criterion, y, w):
    """Weight x impurity, from the definitions. `y` has a column for each output."""
    total = 0.0
    for column in y.T:
        if criterion in CLASS_CRITERIA:
            shares = np.bincount(column, w) / w.sum()
            terms = (
                shares * (1 - shares) if criterion == "gini" else -xlogy(shares, shares) / np.log(2)
            )
            total += w.sum() * terms.sum()
        elif criterion == "absolute_error":
            total += min(w @ abs(column - centre) for centre in np.unique(column))
        else:
            mean = np.average(column, weights=w)
            if criterion == "poisson":
                total += w @ xlogy(column, column / mean) if mean else np.inf
            else:
                total += w @ (column - mean) ** 2
    return total / y.shape[1]


def numeric_cuts(x):
    missing = np.isnan(x)
    for value in np.unique(x[~missing]):
        yield x <= value
        if missing.any():
            yield (x <= value) | missing


def subset_cuts(x):
    levels = np.unique(x)
    for size in range(1, len(levels) // 2 + 1):
        for subset in combinations(levels, size):
            yield np.isin(x, subset)


def check_every_node(model, X, y, w, cuts):
    tree, criterion = model.tree_, model.criterion
    y = y.reshape(len(y), -1)
    members = model.decision_path(X).toarray().astype(bool) & (w > 0)[:, None]
    least_weight = model.min_weight_fraction_leaf * w.sum()

    def split_loss(rows, left):
        sides = rows[left], rows[~left]
        if any(len(s) < model.min_samples_leaf or w[s].sum() < least_weight for s in sides):
            return np.inf
        return sum(loss(criterion, y[side], w[side]) for side in sides)

    depths = tree.compute_node_depths()
    for node in range(tree.node_count):
        rows = np.flatnonzero(members[:, node])
        own = loss(criterion, y[rows], w[rows])
        assert tree.n_node_samples[node] == len(rows)
        assert tree.weighted_n_node_samples[node] == pytest.approx(w[rows].sum())
        assert tree.impurity[node] * w[rows].sum() == pytest.approx(own, abs=1e-9)
        if (y[rows] == y[rows[0]]).all() or depths[node] > (model.max_depth or np.inf):
            assert tree.children_left[node] == -1
            continue
        best = min((split_loss(rows, left) for left in cuts(rows)), default=np.inf)
        if tree.children_left[node] == -1:
            assert best == np.inf
        else:
            achieved = split_loss(rows, members[rows, tree.children_left[node]])
            assert achieved == pytest.approx(best, abs=1e-9 * max(own, 1))


def awkward_columns(rng, n):
    """Distinct values, heavy ties, a common level at either end or inside, gaps, infinities."""
    columns = [
        rng.normal(size=n),
        rng.integers(2, size=n),
        rng.integers(7, size=n),
        rng.normal(size=n).round(1) * (rng.random(n) < 0.15),
        rng.exponential(size=n) * (rng.random(n) < 0.4),
        np.where(rng.random(n) < 0.2, np.nan, rng.normal(size=n).round(1)),
        np.where(rng.random(n) < 0.85, np.nan, rng.integers(3, size=n)),
        np.where(rng.random(n) < 0.5, np.nan, 1.0),
        rng.choice([-np.inf, -1, 0, 1, np.inf], n),
        np.ones(n),
    ]
    return np.column_stack(columns)


def make_target(rng, criterion, signal, outputs, classes=3):
    y = signal[:, None] + rng.normal(size=(len(signal), outputs))
    if criterion in CLASS_CRITERIA:
        y = np.digitize(y, np.linspace(-1, 1, classes + 1)[1:-1])
    elif criterion == "poisson":
        y = rng.poisson(np.exp(y.clip(-3, 3))).astype(float)
    else:
        y = y.round(rng.choice([0, 1, 9]))
    return y[:, 0] if outputs == 1 else y


def make_weights(rng, kind, n):
    return {
        "unit": np.ones(n),
        "whole": rng.integers(4, size=n) * 1.0,
        "real": rng.lognormal(size=n),
    }[kind]


def tree_for(criterion, **settings):
    kind = DecisionTreeClassifier if criterion in CLASS_CRITERIA else DecisionTreeRegressor
    return kind(criterion=criterion, random_state=0, **settings)


@pytest.mark.parametrize("criterion", NUMBER_CRITERIA + CLASS_CRITERIA)
@pytest.mark.parametrize("weighting", ["unit", "whole", "real"])
@pytest.mark.parametrize(
    ("n", "outputs", "settings"),
    [
        (70, 1, {}),
        (50, 2, {}),
        (120, 1, {"min_samples_leaf": 6, "min_weight_fraction_leaf": 0.04}),
        (400, 1, {"max_depth": 2}),
    ],
)
def test_each_split_is_the_best(criterion, weighting, n, outputs, settings):
    rng = np.random.default_rng([n, len(criterion), len(weighting)])
    X = awkward_columns(rng, n)
    signal = np.nan_to_num(X, nan=1, posinf=1, neginf=-1)[:, :8] @ rng.normal(size=8) / 3
    y, w = (
        make_target(rng, criterion, signal - signal.mean(), outputs),
        make_weights(rng, weighting, n),
    )
    model = tree_for(criterion, **settings).fit(X, y, w)
    assert model.get_n_leaves() > 2
    check_every_node(model, X, y, w, lambda rows: (c for x in X[rows].T for c in numeric_cuts(x)))


@pytest.mark.parametrize("criterion", ["squared_error", "gini"])
def test_ranks_far_apart(criterion):
    """Few rows with weight among many levels: every stage of renumbering the ranks."""
    rng = np.random.default_rng(1)
    X = rng.normal(size=(300_000, 2))
    X[rng.random(len(X)) < 0.1, 1] = np.nan
    y, w = make_target(rng, criterion, X[:, 0], 1, classes=5), np.zeros(len(X))
    chosen = rng.choice(len(X), 90, replace=False)
    w[chosen] = 1
    model = tree_for(criterion).fit(X, y, w)
    X, y, w = X[chosen], y[chosen], w[chosen]
    check_every_node(model, X, y, w, lambda rows: (c for x in X[rows].T for c in numeric_cuts(x)))


@pytest.mark.parametrize("criterion", ["squared_error", *CLASS_CRITERIA])
@pytest.mark.parametrize("weighting", ["unit", "whole", "real"])
def test_each_subset_is_the_best(criterion, weighting):
    rng, n = np.random.default_rng([len(criterion), len(weighting)]), 200
    codes = np.column_stack(
        [
            rng.integers(7, size=n),
            rng.integers(-1, 4, size=n),
            rng.integers(6, size=n) * (rng.random(n) < 0.2),
        ]
    )
    X = pd.DataFrame(
        {f"c{j}": [f"level {c}" if c >= 0 else None for c in x] for j, x in enumerate(codes.T)}
    )
    signal = rng.normal(size=(3, 7))[np.arange(3), codes].sum(axis=1)
    y, w = (
        make_target(rng, criterion, signal - signal.mean(), 1, classes=2),
        make_weights(rng, weighting, n),
    )
    model = tree_for(criterion).fit(X, y, w)
    check_every_node(
        model, X, y, w, lambda rows: (c for x in codes[rows].T for c in subset_cuts(x))
    )


@pytest.mark.parametrize("criterion", NUMBER_CRITERIA + CLASS_CRITERIA)
@pytest.mark.parametrize("splitter", ["best", "random"])
def test_rows_without_weight_change_nothing(criterion, splitter):
    """Their levels change how a column is stored and searched, which must not show in the tree."""
    rng = np.random.default_rng(2)
    X = awkward_columns(rng, 600)
    y, w = make_target(rng, criterion, X[:, 0] + X[:, 3], 1), rng.lognormal(size=600)
    extra = rng.normal(size=(3000, X.shape[1]))
    extra[0] = np.nan
    settings = {"splitter": splitter, "max_features": 4}
    alone = tree_for(criterion, **settings).fit(X, y, w).tree_
    padded = (
        tree_for(criterion, **settings)
        .fit(np.vstack([extra, X]), np.r_[rng.choice(y, 3000), y], np.r_[np.zeros(3000), w])
        .tree_
    )
    for name in ("feature", "threshold", "missing_go_to_left", "value", "impurity"):
        np.testing.assert_array_equal(getattr(padded, name), getattr(alone, name))


@pytest.mark.parametrize("criterion", NUMBER_CRITERIA + CLASS_CRITERIA)
def test_a_random_cut_is_scored_rightly(criterion):
    """With two values in a column, every random cut is the only one."""
    rng = np.random.default_rng(3)
    X = (rng.random((600, 6)) < np.linspace(0.05, 0.6, 6)).astype(float)
    X[rng.random(600) < 0.2, 4] = np.nan
    y, w = (
        make_target(rng, criterion, np.nan_to_num(X) @ rng.normal(size=6), 1),
        rng.lognormal(size=600),
    )
    model = tree_for(criterion, splitter="random").fit(X, y, w)
    check_every_node(model, X, y, w, lambda rows: (c for x in X[rows].T for c in numeric_cuts(x)))


@pytest.mark.parametrize("n", [20, 1000])
def test_random_cuts_are_uniform_between_the_ends(n):
    X = np.r_[10.0, np.geomspace(10, 11, n), 20.0][:, None]
    stumps = [
        DecisionTreeRegressor(splitter="random", max_depth=1, random_state=seed).fit(X, X[:, 0])
        for seed in range(400)
    ]
    thresholds = np.sort([stump.tree_.threshold[0] for stump in stumps])
    np.testing.assert_allclose(thresholds, np.linspace(10, 20, 400), atol=0.8)
    assert all(s.tree_.n_node_samples[1] == (s.tree_.threshold[0] >= X).sum() for s in stumps)


def test_neighbouring_floats_are_told_apart():
    X = np.array(
        [1.0, np.nextafter(1, 2), np.nextafter(np.nextafter(1, 2), 2), 5e-324, 0, 1.7e308, -1.7e308]
    )
    for splitter in ("best", "random"):
        model = DecisionTreeRegressor(splitter=splitter).fit(X[:, None], np.arange(7))
        np.testing.assert_array_equal(model.predict(X[:, None]), np.arange(7))


def test_groups_far_apart_are_each_fitted():
    rng = np.random.default_rng(4)
    X = rng.normal(size=(600, 3))
    step = 1e-3 * (X[:, 1] > 0)
    model = DecisionTreeRegressor(max_depth=2).fit(X, 1e9 * (X[:, 0] > 0) + step)
    np.testing.assert_allclose(model.predict(X) - 1e9 * (X[:, 0] > 0), step, atol=1e-6)


def test_weights_across_many_magnitudes():
    rng = np.random.default_rng(5)
    X, y = rng.normal(size=(300, 3)), rng.normal(size=300)
    model = DecisionTreeRegressor().fit(X, y, 10.0 ** rng.uniform(-30, 30, 300))
    np.testing.assert_array_equal(model.predict(X), y)
