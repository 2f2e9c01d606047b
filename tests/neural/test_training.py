"""Gradients and solvers, against finite differences and against scikit-learn."""

from itertools import pairwise
from unittest.mock import patch

import numpy as np
import pytest
from checked_process import checked_digest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit, log_expit, log_softmax, xlogy
from sklearn import neural_network as peer
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from sapwood._data.lines import Lines
from sapwood._neural.job import GRADIENT_ONLY, Rules
from sapwood._neural.trainer import Trainer, assign
from sapwood._neural.units import FUNCTIONS
from sapwood.linear_model import Ridge
from sapwood.neural_network import MLPClassifier, MLPRegressor

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

ACTIVATIONS = {
    "identity": lambda z: z,
    "relu": lambda z: z.clip(0),
    "tanh": np.tanh,
    "logistic": expit,
}
LOSSES = {
    "identity": lambda z, y: (z - y) ** 2 / 2,
    "exp": lambda z, y: xlogy(y, y) - y * z - y + np.exp(z),
    "logistic": lambda z, y: -y * log_expit(z) - (1 - y) * log_expit(-z),
    "softmax": lambda z, y: -np.take_along_axis(log_softmax(z, axis=1), y, axis=1),
}


def standard(columns):
    return (columns - columns.mean(axis=0)) / columns.std(axis=0)


def problem(task, n_rows=430):
    """Already in standard units, so that both libraries see the same numbers."""
    X = standard(np.random.default_rng(0).normal(size=(n_rows, 5)))
    signals = np.c_[X[:, 0] * X[:, 1], np.sin(X[:, 2])] + X[:, 3:]
    return X, {
        "binary": signals[:, 0] > 0,
        "classes": np.digitize(signals[:, 0], [-1, 0, 1]),
        "labels": (signals > 0).astype(int),
        "number": standard(signals[:, 0]),
        "numbers": standard(signals),
        "counts": signals[:, 0].clip(0) / signals[:, 0].clip(0).mean(),
    }[task]


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("output", LOSSES)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_gradients_match_finite_differences(activation, output, form):
    random, sizes, n_rows = np.random.default_rng(0), [37, 70, 17, 11], 601
    X = random.normal(size=(n_rows, 37)) * (random.random((n_rows, 37)) < 0.4)
    Y = random.integers(0, 11, (n_rows, 1)) if output == "softmax" else X[:, :11] > 0
    Y, weights = Y.astype(int), random.random(n_rows)
    layers = [random.normal(0, 0.2, (a + 1, b)) for a, b in pairwise(sizes)]

    def loss(layers):
        units = X
        for layer in layers:
            sums = units @ layer[:-1] + layer[-1]
            units = ACTIVATIONS[activation](sums)
        squares = sum((layer[:-1] ** 2).sum() for layer in layers)
        return (weights @ LOSSES[output](sums, Y).sum(axis=1) + 0.7 * squares / 2) / n_rows

    functions = FUNCTIONS.index(activation), FUNCTIONS.index(output)
    rules = Rules(*functions, GRADIENT_ONLY, n_rows, 0.7, 0.0, False, 0.0, 0.0)
    split = np.arange(n_rows), np.arange(0)
    with Trainer(sizes, rules, Lines.of(form(X)), Y, weights, split, 2) as trainer:
        assign(trainer.weights, layers)
        assert trainer.learn() == pytest.approx(loss(layers), rel=1e-12)
    for index, gradient in enumerate(trainer.gradient):
        nudge = 1e-7 * random.normal(size=gradient.shape)
        ahead, behind = (
            loss([layer + sign * nudge if i == index else layer for i, layer in enumerate(layers)])
            for sign in (1, -1)
        )
        assert (gradient * nudge).sum() == pytest.approx((ahead - behind) / 2, rel=1e-5, abs=1e-14)


def from_equal_weights(task, **settings):
    """Our network and scikit-learn's, which go on from the same weights with new solvers."""
    X, y = problem(task)
    name = "MLPClassifier" if task in ("binary", "classes", "labels") else "MLPRegressor"
    start = {"hidden_layer_sizes": (20, 9), "alpha": 0.5, "shuffle": False, "warm_start": True}
    start |= {"max_iter": 1, "random_state": 0} | ({"loss": "poisson"} if task == "counts" else {})
    ours, theirs = globals()[name](**start).fit(X, y), getattr(peer, name)(**start).fit(X, y)
    ours.coefs_ = [coef.copy() for coef in theirs.coefs_]
    ours.intercepts_ = [intercept.copy() for intercept in theirs.intercepts_]
    ours.t_ = theirs.t_ = 0
    return [model.set_params(**settings).fit(X, y) for model in (ours, theirs)]


@pytest.mark.parametrize("task", ["binary", "classes", "labels", "number", "numbers", "counts"])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"activation": "tanh", "beta_1": 0.5, "beta_2": 0.9, "epsilon": 1e-3, "batch_size": 300},
        {"solver": "sgd", "learning_rate_init": 0.02, "activation": "logistic"},
        {"solver": "sgd", "nesterovs_momentum": False, "momentum": 0.6, "batch_size": 7},
        {
            "solver": "sgd",
            "learning_rate": "invscaling",
            "learning_rate_init": 0.05,
            "power_t": 0.3,
        },
    ],
)
def test_steps_match_scikit_learn(task, settings):
    ours, theirs = from_equal_weights(task, max_iter=5, **settings)
    for name in "coefs_", "intercepts_":
        for mine, other in zip(getattr(ours, name), getattr(theirs, name), strict=True):
            assert_allclose(mine, other, atol=2e-5)
    if task != "numbers":  # scikit-learn descends the sum over the targets, but reports their mean
        assert_allclose(ours.loss_curve_[1:], theirs.loss_curve_[1:], rtol=1e-5)
    for name in "n_iter_", "t_", "n_layers_", "n_outputs_", "out_activation_":
        assert getattr(ours, name) == getattr(theirs, name)
    X, _ = problem(task)
    for method in {"predict_proba", "predict_log_proba", "predict"} & set(dir(theirs)):
        assert_allclose(*(getattr(model, method)(X) * 1.0 for model in (ours, theirs)), atol=1e-4)


@pytest.mark.parametrize("task", ["classes", "number"])
def test_lbfgs_matches_scikit_learn(task):
    ours, theirs = from_equal_weights(task, solver="lbfgs", activation="tanh", max_iter=15)
    assert ours.loss_ == pytest.approx(theirs.loss_, rel=1e-7)
    assert ours.n_iter_ == 15
    assert not hasattr(ours, "partial_fit")


@pytest.mark.parametrize("schedule", ["constant", "adaptive"])
def test_stops_when_scikit_learn_does(schedule):
    ours, theirs = from_equal_weights(
        "number", solver="sgd", learning_rate=schedule, tol=4e-3, n_iter_no_change=3, max_iter=500
    )
    assert ours.n_iter_ == theirs.n_iter_ < 500
    assert ours.best_loss_ == pytest.approx(theirs.best_loss_, rel=1e-5)


def test_without_hidden_layers_it_is_ridge_on_standardised_columns():
    X, y = problem("numbers")
    raw, weights = X * [1e-6, 1, 1e9, 3, 7] + 5, np.arange(len(X)) % 4
    model = MLPRegressor(hidden_layer_sizes=(), solver="lbfgs", alpha=300, tol=1e-10)
    copies = standard(X.repeat(weights, axis=0))
    expected = Ridge(alpha=300).fit(copies, y.repeat(weights, axis=0)).predict(copies)
    found = model.fit(raw, y, sample_weight=weights).predict(raw.repeat(weights, axis=0))
    assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize("solver", ["adam", "sgd", "lbfgs"])
@pytest.mark.parametrize(("kind", "task"), [(MLPClassifier, "classes"), (MLPRegressor, "number")])
def test_in_one_batch_weights_equal_copies(solver, kind, task):
    X, y = problem(task, 60)
    X[:, 4], weights = X[:, 4].clip(0.5), np.arange(60) % 4
    model = kind(solver=solver, alpha=1, activation="tanh", max_iter=20, random_state=0)
    weighted = clone(model).fit(X, y, sample_weight=weights)
    model.fit(X.repeat(weights, axis=0), y.repeat(weights))
    assert_allclose(weighted.coefs_[0], model.coefs_[0], atol=1e-5)


@pytest.mark.parametrize("batch_size", [1, 50])
def test_in_small_batches_weights_equal_copies_on_average(batch_size):
    X, y = np.tile([[0.0], [0], [1], [1]], (100, 1)), np.tile([0, 1], 200)
    model = MLPClassifier(batch_size=batch_size, solver="sgd", learning_rate="adaptive")
    model.set_params(random_state=0, learning_rate_init=0.01)
    model.fit(X, y, sample_weight=np.tile([1, 3, 4, 1], 100))
    assert_allclose(model.predict_proba([[0], [1]])[:, 1], [3 / 4, 1 / 5], atol=0.01)


@pytest.mark.parametrize("task", ["binary", "classes", "labels", "numbers", "counts"])
def test_early_stopping_keeps_the_best_epoch(task):
    X, y = problem(task)
    kind = MLPRegressor if task in ("numbers", "counts") else MLPClassifier
    model = kind(early_stopping=True, learning_rate_init=0.03, random_state=0)
    model.set_params(**{"loss": "poisson"} if task == "counts" else {})
    weights = 1.0 + np.arange(len(X)) % 3
    scores = model.fit(X, y, sample_weight=weights).validation_scores_
    assert len(scores) == len(model.loss_curve_) == model.n_iter_ < 200
    assert model.t_ == model.n_iter_ * (430 - 43)
    assert model.best_loss_ is None
    _, held = model._split(model._read_targets(y, len(y), None, is_partial=False))
    found = model.score(X[held], y[held], sample_weight=weights[held])
    assert model.best_validation_score_ == max(scores) == pytest.approx(found, abs=1e-5)
    model.set_params(warm_start=True, learning_rate_init=0.2).fit(X, y, sample_weight=weights)
    assert model.score(X[held], y[held], sample_weight=weights[held]) >= found - 1e-5


@pytest.mark.parametrize("solver", ["adam", "lbfgs"])
def test_an_unmet_tolerance_warns_at_the_callers_line(solver):
    with pytest.warns(ConvergenceWarning, match="max_iter") as caught:
        MLPRegressor(solver=solver, max_iter=2).fit(*problem("number"))
    assert caught[0].filename == __file__


@pytest.mark.parametrize("rate", [3, 1e3, 1e30])
def test_divergence_is_an_error_that_leaves_the_last_fit(rate):
    X, y = problem("number")
    model = MLPRegressor(solver="sgd", max_iter=20, random_state=0).fit(X, y)
    expected = model.predict(X)
    with pytest.raises(ValueError, match=r"diverged.*learning_rate_init"):
        model.set_params(learning_rate_init=rate).fit(X, y)
    assert_array_equal(model.predict(X), expected)


def test_moments_never_become_denormal():
    X, y = problem("binary")
    X[1:, 0] = 0
    model = MLPClassifier(batch_size=1, beta_2=0.5, shuffle=False, random_state=0)
    for _ in range(8):
        model.partial_fit(X, y, classes=[False, True])
        for moment in model._stream["moments"]:
            assert np.abs(moment[moment != 0]).min() >= np.finfo(np.float32).tiny


def random_fit(seed, form=np.asarray, **changes):
    random = np.random.default_rng(seed)
    n_rows, width = random.integers(30, 700), random.choice([1, 15, 16, 33, 256, 300])
    X = random.normal(size=(n_rows, width)) * (
        random.random((n_rows, width)) < random.random() ** 2
    )
    X[:, 0] = 1e6 + random.normal(size=n_rows)
    model = MLPClassifier(
        hidden_layer_sizes=random.choice([1, 7, 48, 130, 256], random.integers(0, 3)),
        activation=random.choice(list(ACTIVATIONS)),
        solver=random.choice(["adam", "sgd"]),
        batch_size=random.integers(1, n_rows),
        early_stopping=seed % 2 == 0,
        max_iter=2,
        random_state=0,
    )
    model.set_params(**changes).fit(form(X), random.integers(0, random.choice([2, 3, 9]), n_rows))
    return model.predict_proba(form(X)), model.loss_


@pytest.mark.parametrize("seed", range(25))
def test_neither_threads_nor_skipping_zeros_change_a_bit(seed, monkeypatch):
    monkeypatch.setattr("sapwood._neural.trainer._WORK_A_TASK", 1)
    expected, loss = random_fit(seed, n_jobs=1)
    for thin, n_jobs in (0, 2), (2, 1), (2, 3):
        monkeypatch.setattr("sapwood._neural.rows._THIN", thin)
        found = random_fit(seed, n_jobs=n_jobs)
        assert_array_equal(found[0], expected)
        assert found[1] == loss
    assert_allclose(random_fit(seed, sparse.csr_array)[0], expected, atol=1e-7)


def digest(count):
    forms = np.asarray, sparse.csr_array
    with patch("sapwood._neural.trainer._WORK_A_TASK", 1):
        losses = [random_fit(seed, forms[seed % 3 == 0], n_jobs=3)[1] for seed in range(count)]
    return " ".join(map(str, losses))


def test_kernels_stay_in_bounds_and_agree_on_a_plain_processor():
    found, expected = checked_digest(__file__, 25), digest(25)
    assert_allclose(np.array(found.split(), float), np.array(expected.split(), float), rtol=1e-3)
