import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import r2_score

import sapwood
from sapwood._trees.fitted.view import LEAF, split_gains
from sapwood.tree import split_curve


def table(n=200, seed=0):
    random = np.random.default_rng(seed)
    X = pd.DataFrame({"a": random.normal(size=n), "b": random.integers(9, size=n) * 1.0})
    X["b"], X["c"] = X.b.mask(random.random(n) < 0.2), random.choice(list("pqrst"), n)
    X["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(99, size=n), "D")
    y = X.a + X.b.fillna(2) / 4 + X.c.isin(["q", "t"]) + X.day.dt.month + random.normal(size=n)
    return X, y.to_numpy(), random.uniform(0.5, 2, n)


def test_each_cut_has_the_r2_counts_and_means_of_its_two_sides():
    X, y, weights = table()
    curve = split_curve(X, y, columns=["a", "b", "c"], sample_weight=weights)
    places = {level: at for at, level in enumerate(curve.levels["c"])}
    numbers = X.assign(c=X.c.map(places))
    for cut in curve:
        values = numbers[cut.column]
        left = ((values <= cut.cut) | (values.isna() & cut.missing_left)).to_numpy()
        means = [np.average(y[side], weights=weights[side]) for side in (left, ~left)]
        assert (cut.n_left, cut.n_right) == (left.sum(), (~left).sum())
        assert_allclose([cut.mean_left, cut.mean_right], means)
        assert_allclose(
            cut.score, r2_score(y, np.where(left, *means), sample_weight=weights), atol=1e-12
        )
    assert len(curve["a"]) == 199
    assert curve.to_frame().filter("best").row(0)[:3] == curve.best[:3]


@pytest.mark.parametrize("criterion", ["squared_error", "poisson", "gini", "entropy"])
def test_the_winner_at_each_node_gains_what_the_tree_gained(criterion):
    X, y, weights = table()
    if criterion in ("gini", "entropy"):
        y = (y > np.median(y)).astype(int)
        tree = sapwood.DecisionTreeClassifier(criterion=criterion, class_weight={0: 1, 1: 2})
    else:
        y, tree = y - y.min(), sapwood.DecisionTreeRegressor(criterion=criterion)
    nodes = tree.set_params(max_depth=3, random_state=0).fit(X, y, weights).tree_
    for node in np.flatnonzero(nodes.children_left != LEAF):
        curve = split_curve(X, y, tree=tree, node=node, sample_weight=weights)
        gain = split_gains(tree._trees)[nodes.children_left[node] // 2]
        gain /= nodes.weighted_n_node_samples[node]
        unit = nodes.impurity[node] if criterion == "squared_error" else 1
        assert curve.best.score * unit == pytest.approx(gain, rel=1e-6)
        assert curve.best.n_left + curve.best.n_right == nodes.n_node_samples[node]


def test_the_target_s_origin_and_neighbouring_floats_change_nothing():
    x, y = 1.7e9 + np.spacing(1.7e9) * np.arange(6), np.array([0.0, 1, 0, 5, 6, 5])
    curve = split_curve(x, y + 1e12)
    assert curve.n_left.tolist() == [1, 2, 3, 4, 5]
    assert_allclose(curve.score, split_curve(np.arange(6), y).score, rtol=1e-6)


def test_dates_are_cut_as_dates():
    X, y, _ = table()
    curve = split_curve(X.day, y, cuts=[np.datetime64("2024-02-01")])
    assert curve.best.n_left == (X.day <= "2024-02-01").sum()
    assert curve.rule(curve.best) == "day ≤ 2024-02-01"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"columns": "z"}, "no column 'z'"),
        ({"node": 1}, "unless a fitted tree"),
        ({"criterion": "absolute_error"}, "no curve for 'absolute_error'"),
        ({"cuts": {"z": [1]}}, "cuts for 'z'"),
        ({"cuts": [np.nan]}, "none may be missing"),
        ({"y": [1, 2]}, "3 rows, but y has 2"),
        ({"y": [1, 2, np.nan]}, "missing or infinite"),
        ({"X": [1, 1, 1]}, "nothing to cut"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        split_curve(**{"X": [1, 2, 3], "y": [1, 2, 4]} | arguments)
