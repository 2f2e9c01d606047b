"""GradientDescentRegressor: the published paths, and an error whenever it diverges."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from sapwood import GradientDescentRegressor
from sapwood._linear.descent import textbook

_random = np.random.RandomState(0)
LINE_X = 2 * _random.rand(100, 1)
LINE_Y = 6 + 4 * LINE_X[:, 0] + _random.randn(100)
HOUSES = np.array(
    [
        [1, 1.5, 1.8, 5, 2, 2.5, 3, 3.5, 4, 5, 6, 7, 8, 8.5, 9, 10],
        [5, 4.6, 4.2, 3.9, 3.9, 3.6, 3.5, 3.4, 2.9, 2.8, 2.7, 2.3, 2, 1.8, 1.5, 1],
        np.repeat([1, 2, 3, 4], 4),
    ]
).T
PRICES = np.array([3, 3.2, 3.6, 8, 3.4, 4.5, 5, 5.8, 6, 6.5, 9, 9, 10, 12, 13, 15])


def ending(model):
    return [*model.coef_, model.intercept_, model.loss_curve_[-1]]


def suggested_rate(model, X, y, **given):
    with pytest.raises(ValueError, match="diverges") as error:
        model.fit(X, y, **given)
    return float(re.search(r"learning_rate=(\S+)\. ", str(error.value))[1])


def test_full_batches_on_a_line():
    model = GradientDescentRegressor().fit(LINE_X, LINE_Y)
    assert_allclose(ending(model), [4.02181364, 6.16203122, 0.99347843], atol=1e-8, rtol=0)


def test_the_published_mini_batches():
    batches = [np.random.RandomState(step).permutation(100)[:10] for step in range(1000)]
    model = GradientDescentRegressor().fit(LINE_X, LINE_Y, batches=batches)
    assert_allclose(ending(model), [4.02826291, 6.15645891, 0.99371113], atol=1e-8, rtol=0)


@pytest.mark.parametrize("seed", range(5))
def test_shuffled_mini_batches(seed):
    model = GradientDescentRegressor(batch_size=10, random_state=seed).fit(LINE_X, LINE_Y)
    slope, intercept, loss = ending(model)
    assert 3.92 < slope < 4.12
    assert 6.06 < intercept < 6.26
    assert loss < 1.02
    assert (np.diff(model.loss_curve_) > 0).any()  # full steps would never rise


def test_several_features():
    model = GradientDescentRegressor(learning_rate=0.005, max_iter=100).fit(HOUSES, PRICES)
    expected = [1.21120425, 0.18270523, 0.30060782, 0.11484521]
    assert_allclose(ending(model)[:4], expected, atol=1e-8, rtol=0)
    assert model.loss_curve_[-1] == pytest.approx(0.468754, abs=1e-6)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_the_record_is_that_of_the_formula(form, fit_intercept):
    weights, point = np.arange(16.0), np.array([1, -2, 3, 4.0 * fit_intercept])
    model = GradientDescentRegressor(learning_rate=0.005, max_iter=9, fit_intercept=fit_intercept)
    model.fit(form(HOUSES), PRICES, weights, coef_init=point[:3], intercept_init=point[3])
    A = np.c_[HOUSES, np.full(16, fit_intercept)]
    assert_array_equal(model.path_steps_, np.arange(10))
    for step in range(10):
        errors = A @ point - PRICES
        assert_allclose([*model.coef_path_[step], model.intercept_path_[step]], point)
        assert model.loss_curve_[step] == pytest.approx(np.average(errors**2, weights=weights))
        point = point - 0.005 * 2 * A.T @ (weights * errors) / weights.sum()


@pytest.mark.parametrize("n_steps", [9, 10, 18, 100])
def test_a_long_record_is_thinned(monkeypatch, n_steps):
    whole = GradientDescentRegressor(max_iter=n_steps).fit(LINE_X, LINE_Y)
    monkeypatch.setattr(textbook, "MOST_RECORDED", 20)
    thin = GradientDescentRegressor(max_iter=n_steps).fit(LINE_X, LINE_Y)
    assert 5 <= len(thin.path_steps_) <= 10
    assert thin.path_steps_[[0, -1]].tolist() == [0, n_steps]
    assert_array_equal(thin.coef_path_, whole.coef_path_[thin.path_steps_])
    assert_array_equal(thin.loss_curve_, whole.loss_curve_)


def test_the_slowest_divergence_is_told_from_the_slowest_convergence():
    A = np.c_[HOUSES, np.ones(16)]
    limit = 1 / np.linalg.eigvalsh(A.T @ A / 16)[-1]
    model = GradientDescentRegressor(learning_rate=limit * 0.9999, max_iter=20)
    assert (np.diff(model.fit(HOUSES, PRICES).loss_curve_) < 0).all()
    rate = suggested_rate(model.set_params(learning_rate=limit * 1.0001), HOUSES, PRICES)
    assert limit / 4 <= rate <= limit / 2


def test_batches_may_diverge_where_full_steps_do_not():
    X = np.random.default_rng(0).normal(size=(200, 50))
    model = GradientDescentRegressor(learning_rate=0.025, max_iter=300, random_state=0)
    assert model.fit(X, X[:, 0]).loss_curve_[-1] < 1e-3
    assert suggested_rate(model.set_params(batch_size=1), X, X[:, 0]) < 0.01
    assert model.set_params(learning_rate=0.015).fit(X, X[:, 0]).loss_curve_[-1] < 0.3


@pytest.mark.parametrize("seed", range(24))
def test_the_suggested_rate_works(seed):
    rng = np.random.default_rng(seed)
    n_rows, n_features = rng.integers(5, 200), rng.integers(1, 40)
    X = rng.standard_t(3, (n_rows, n_features)) * 10.0 ** rng.integers(-2, 4, n_features)
    X += rng.choice([0, 100])
    y, weights = X @ rng.normal(size=n_features), rng.exponential(size=n_rows)
    model = GradientDescentRegressor(learning_rate=1e5, max_iter=300, random_state=seed)
    model.set_params(batch_size=[None, 1, 4][seed % 3], fit_intercept=seed % 2 == 0)
    model.set_params(learning_rate=suggested_rate(model, X, y, sample_weight=weights))
    losses = model.fit(X, y, weights).loss_curve_
    assert losses[-1] < losses[0] / 2


@pytest.mark.parametrize(
    ("parameters", "given", "message"),
    [
        ({}, {"batches": [[0]]}, "1 batches for max_iter=2"),
        ({}, {"batches": [[0], [100]]}, r"batches\[1\]"),
        ({}, {"batches": [[-1], [0]]}, r"batches\[0\]"),
        ({}, {"batches": [[0], []]}, r"batches\[1\]"),
        ({}, {"batches": [[0.5], [1]]}, r"batches\[0\]"),
        ({"batch_size": 1}, {"batches": [[0], [1]]}, "not both"),
        ({}, {"coef_init": [1, 2]}, "coef_init"),
        ({}, {"coef_init": [1e200]}, "overflow"),
        ({}, {"intercept_init": np.nan}, "intercept_init"),
        ({"fit_intercept": False}, {"intercept_init": 1}, "fit_intercept"),
    ],
)
def test_bad_input_is_named(parameters, given, message):
    with pytest.raises(ValueError, match=message):
        GradientDescentRegressor(max_iter=2, **parameters).fit(LINE_X, LINE_Y, **given)
