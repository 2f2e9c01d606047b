"""Published results for trees and forests: exact where the answer is, and otherwise a band."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from real_data import boston, path
from sklearn.datasets import make_moons
from sklearn.model_selection import cross_val_score, train_test_split

from sapwood import (
    DecisionTreeRegressor,
    LinearRegression,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sapwood.tree import split_curve


@pytest.mark.parametrize(
    ("model", "low", "high"),
    [
        (DecisionTreeRegressor(max_depth=4, random_state=0), 5.80, 6.15),
        (RandomForestRegressor(1000, random_state=0), 4.33, 4.52),
    ],
)
def test_cross_validated_error_on_boston(model, low, high):
    scores = cross_val_score(model, *boston(), scoring="neg_root_mean_squared_error", cv=5)
    assert low <= -scores.mean() <= high


def test_importances_on_boston():
    X, y = boston()
    forest = RandomForestRegressor(1000, random_state=0).fit(X, y)
    found = dict(zip(X.columns, forest.feature_importances_, strict=True))
    bands = {
        "RM": (0.39, 0.47), "LSTAT": (0.33, 0.41), "DIS": (0.055, 0.075), "CRIM": (0.030, 0.046),
        "NOX": (0.018, 0.028), "PTRATIO": (0.012, 0.021), "TAX": (0.010, 0.019),
        "AGE": (0.009, 0.017), "B": (0.008, 0.016), "INDUS": (0, 0.01), "RAD": (0, 0.01),
        "ZN": (0, 0.003), "CHAS": (0, 0.003),
    }  # fmt: skip
    for name, (low, high) in bands.items():
        assert low <= found[name] <= high, name


def leaves_in_order(tree, node=0):
    if tree.children_left[node] < 0:
        return [node]
    return leaves_in_order(tree, tree.children_left[node]) + leaves_in_order(
        tree, tree.children_right[node]
    )


def test_a_line_against_steps():
    X, y = boston()
    rows = np.random.RandomState(0).permutation(506)[:100]
    X, y = X[["RM"]].to_numpy()[rows], y.to_numpy()[rows]
    line = LinearRegression().fit(X, y)
    assert_allclose(
        [line.score(X, y), line.intercept_, *line.coef_],
        [0.437762, -28.604767, 8.175415],
        atol=1e-6,
    )

    shallow = DecisionTreeRegressor(max_depth=2).fit(X, y)
    tree, leaves = shallow.tree_, leaves_in_order(shallow.tree_)
    assert shallow.score(X, y) == pytest.approx(0.510543, abs=1e-6)
    assert_allclose(tree.threshold[:3], [7.164, 6.2005, 7.5445], atol=1e-6)
    assert_allclose(tree.value[leaves, 0, 0], [18.555556, 23.297436, 33.3, 45.766667], atol=1e-6)
    assert tree.n_node_samples[leaves].tolist() == [54, 39, 1, 6]

    deep = DecisionTreeRegressor(max_depth=7).fit(X, y)
    assert (deep.score(X, y), deep.get_n_leaves()) == (pytest.approx(0.898891, abs=1e-6), 37)
    predicted = deep.predict([[4.5], [5.5], [6.5], [7.5], [8.46]])
    assert_allclose(predicted, [11.15, 13.8, 21.427273, 33.3, 44.8], atol=1e-6)


@pytest.fixture
def ice_cream():
    temperature = np.sort(pd.read_csv(path("jeonju_temperature.csv"))["temp"].to_numpy())
    noise = np.random.RandomState(43052).randn(100)
    return temperature[:, None], 20 + 2.5 * temperature + 3 * noise


def test_ice_cream_one_split(ice_cream):
    model = DecisionTreeRegressor(max_depth=1).fit(*ice_cream)
    tree = model.tree_
    assert model.score(*ice_cream) == pytest.approx(0.6167038863844929, rel=1e-12)
    assert tree.threshold[0] == pytest.approx(5.05, abs=1e-6)
    assert tree.n_node_samples.tolist() == [100, 45, 55]
    assert tree.value[0, 0, 0] == pytest.approx(33.973418, abs=1e-6)
    assert_allclose(tree.value[1:, 0, 0], [24.787609205775055, 41.489079055828356], rtol=1e-12)
    assert_allclose(tree.impurity, [111.945826, 34.939620, 49.428311], atol=1e-6)


@pytest.mark.parametrize(("cut", "r2"), [(-1, 0.13932141536746745), (5, 0.6167038863844929)])
def test_ice_cream_given_cuts(ice_cream, cut, r2):
    side, sales = ice_cream[0] > cut, ice_cream[1]
    assert DecisionTreeRegressor().fit(side, sales).score(side, sales) == pytest.approx(
        r2, rel=1e-12
    )


def test_ice_cream_two_levels(ice_cream):
    model = DecisionTreeRegressor(max_depth=2).fit(*ice_cream)
    tree, leaves = model.tree_, leaves_in_order(model.tree_)
    means = [19.10544721087449, 28.939958355894696, 39.2509047276977, 54.63835323359588]
    assert model.score(*ice_cream) == pytest.approx(0.8561424389856722, rel=1e-12)
    assert_allclose(tree.threshold[:3], [5.05, 1.75, 10.7], atol=1e-6)
    assert tree.n_node_samples[leaves].tolist() == [19, 26, 47, 8]
    assert_allclose(tree.value[leaves, 0, 0], means, rtol=1e-12)
    assert_allclose(tree.impurity[leaves], [15.120203, 8.586716, 19.818773, 21.050568], atol=1e-6)


def test_a_forest_on_moons():
    moons = make_moons(10_000, noise=0.4, random_state=42)
    X, new, y, truth = train_test_split(*moons, test_size=0.2, random_state=42)
    forest = RandomForestClassifier(1000, max_leaf_nodes=17, random_state=42).fit(X, y)
    assert 0.865 <= forest.score(new, truth) <= 0.878


def test_ice_cream_cut_curve(ice_cream):
    curve = split_curve(*ice_cream, cuts=range(-5, 15))
    rows = "0 1 3 3 4 6 14 22 29 35 45 51 63 68 77 88 93 94 96 97"
    scores = (
        "0 48036 114558 114558 139321 176468 367160 497768 536191 550518 616704 585047 567587 "
        "530740 454488 384561 313680 293534 219984 179656"
    )
    assert curve.n_left.tolist() == [*map(int, rows.split())]
    assert (curve.score * 1e6).round().tolist() == [*map(int, scores.split())]
    assert curve.score[4] == pytest.approx(0.13932141536746745, rel=1e-12)
    best = split_curve(*ice_cream).best
    expected = 5.05, 0.6167038863844929, 45, 55, 24.787609205775055, 41.489079055828356
    assert best[1:7] == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize(
    ("node", "on_grid", "threshold", "score"),
    [(0, 5.0, 5.05, 0.616704), (1, 1.5, 1.75, 0.675288), (2, 10.6, 10.7, 0.595415)],
)
def test_ice_cream_cut_curves_within_each_side(ice_cream, node, on_grid, threshold, score):
    place = {"tree": DecisionTreeRegressor(max_depth=1).fit(*ice_cream), "node": node}
    grid = (np.arange(400) * 0.05 - 5).round(2)
    assert split_curve(*ice_cream, **place, cuts=grid).best[1:3] == pytest.approx(
        (on_grid, score), abs=1e-6
    )
    assert split_curve(*ice_cream, **place).best.cut == pytest.approx(threshold)
