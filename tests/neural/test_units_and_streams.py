"""Raw columns, models that go on learning, and what is refused."""

import signal
import threading
import tracemalloc

import numpy as np
import pytest
import real_data
from numpy.testing import assert_allclose, assert_array_equal
from public_estimators import standard_problem
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import train_test_split

import sapwood
from sapwood._neural.scaling import measure_columns
from sapwood.neural_network import MLPClassifier, MLPRegressor

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

X, s = standard_problem()
SOLVERS = pytest.mark.parametrize("solver", ["adam", "sgd", "lbfgs"])


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("scale", "origin"), [(1, 1e9), (1e-100, 0)])
def test_units_change_nothing_and_coefs_are_in_the_users(form, scale, origin):
    plain = np.c_[X, X[:, 0] > 1, np.ones(500)]
    raw = plain * [20, 1e-30, 1e30, 5, 0.1] + [1.8e9, 0, 0, 7, 0]
    model = MLPRegressor(activation="tanh", max_iter=30, random_state=0)
    expected = model.fit(plain, s).predict(plain)
    found = model.fit(form(raw), s * scale + origin).predict(form(raw))
    assert_allclose((found - origin) / scale, expected, atol=1e-5)
    (first, second), (first_bias, second_bias) = model.coefs_, model.intercepts_
    by_hand = np.tanh(raw @ first + first_bias) @ second + second_bias
    assert_allclose(by_hand[:, 0], found, rtol=0, atol=1e-6 * scale)
    assert not first[4].any()


@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, sparse.csr_array])
def test_a_column_is_measured_from_its_majority_or_its_mean(form):
    random = np.random.default_rng(0)
    shares, weights = np.tile([0, 0.01, 0.4, 0.6, 1], 20), random.random(3000)
    bases, weights = np.repeat([0, 1e9], 50), weights / weights.mean()
    away = random.normal(2, 1, (3000, 100)) * (random.random((3000, 100)) < shares)
    found = measure_columns(form(bases + away), weights, 2)
    centre = np.where(shares < 0.5, 0, weights @ away / 3000)
    support = weights @ (away != centre)
    assert_allclose(found.origin - bases, centre, atol=1e-6)
    assert_allclose(found.scale**2 * support, weights @ (away - centre) ** 2, rtol=1e-6)


@SOLVERS
def test_timestamps_mixed_units_and_a_huge_column(solver):
    random, settings = np.random.default_rng(0), {"solver": solver, "random_state": 0}
    seconds = np.repeat(np.arange(60), 10)
    times = 1_800_000_000 + seconds[:, None]
    assert MLPClassifier(**settings).fit(times, seconds >= 30).score(times, seconds >= 30) > 0.96
    mixed = np.c_[random.normal(5e9, 1e9, 300), random.random(300)]
    y = mixed @ [1e-9, 5]
    assert MLPRegressor(**settings).fit(mixed, y).score(mixed, y) > 0.98
    huge = np.c_[1.8e9 + random.uniform(0, 3e7, 500), X[:, 1]]
    assert MLPClassifier(**settings).fit(huge, X[:, 1] > 0).score(huge, X[:, 1] > 0) > 0.96


@SOLVERS
def test_a_constant_target_is_predicted_exactly(solver):
    assert_array_equal(MLPRegressor(solver=solver).fit(X, np.full(500, 0.1)).predict(X), 0.1)


def test_poisson_counts_of_any_size():
    y = np.random.default_rng(0).poisson(np.exp(s / 2))
    model = MLPRegressor("poisson", max_iter=40, random_state=0)
    expected = model.fit(X, y).predict(X)
    assert expected.mean() == pytest.approx(y.mean(), rel=0.05)
    assert_allclose(model.fit(X, 1e12 * y).predict(X), 1e12 * expected, rtol=1e-4)
    with pytest.raises(ValueError, match="negative"):
        model.fit(X, y - 1)


@pytest.mark.parametrize(
    "settings", [{}, {"solver": "sgd"}, {"solver": "sgd", "learning_rate": "invscaling"}]
)
def test_calls_of_partial_fit_equal_epochs_even_through_files(settings, tmp_path):
    raw, y = X * [1, 1e3, 1e-3] + 50, 100 * s + 7
    whole = MLPRegressor(max_iter=6, random_state=0, **settings).fit(raw, y)
    model = clone(whole)
    for _ in range(6):
        sapwood.save(model.partial_fit(raw, y), tmp_path / "model.sapwood")
        model = sapwood.load(tmp_path / "model.sapwood")
    assert_allclose(model.loss_curve_, whole.loss_curve_, rtol=1e-6)
    assert_allclose(model.predict(raw), whole.predict(raw), atol=1e-3)
    assert (model.t_, model.n_iter_) == (3000, 1)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("loss", ["squared_error", "poisson"])
def test_a_stream_may_begin_with_constant_columns_and_target(form, loss):
    raw, y = X * [1e6, 1e-6, 1] + [1e7, 0, 0], 1e5 * np.exp(s / 3)
    model = MLPRegressor(loss, learning_rate_init=0.01, random_state=0)
    for _ in range(150):
        model.partial_fit(form(raw * [0, 0, 1] + [1e7, 0, 0]), np.zeros(500))
    for _ in range(60):
        model.partial_fit(form(raw), y)
    assert model.score(raw, y) > 0.95


def test_a_stream_of_single_rows_finds_its_scale():
    raw, y = 1e3 * X + 5e3, 1e-4 * s
    raw[1], y[1] = raw[0] + 1e-6, y[0] + 1e-12
    model = MLPRegressor(random_state=0)
    for row in range(1500):
        model.partial_fit(raw[[row % 500]], y[[row % 500]])
    assert model.score(raw, y) > 0.9


def test_a_stream_of_single_rows_heeds_weights():
    model = MLPClassifier(random_state=0)
    for label in [0, 1] * 300:
        model.partial_fit([[1.0]], [label], sample_weight=[1 + 3 * label], classes=[0, 1])
    assert model.predict_proba([[1.0]])[0, 1] == pytest.approx(0.8, abs=0.03)


def test_the_first_call_fixes_the_scaling():
    model = MLPRegressor(learning_rate_init=1e-12, random_state=0).partial_fit(X, s)
    expected = model.predict(X)
    scaling, spoilt = model._inputs[:2].copy(), X.copy()
    spoilt[:50] = 999_999
    for later in 2 * X + 1, spoilt, spoilt[:5]:
        model.partial_fit(later, 20 * s[: len(later)])
        assert_allclose(model.predict(X), expected, atol=1e-6)
        assert_array_equal(model._inputs[:2], scaling)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_stream_that_is_sorted_by_place(form):
    import pandas as pd

    frame = pd.read_parquet(real_data.path("california_housing.parquet")).dropna()
    y, raw = frame.pop("median_house_value").to_numpy(), pd.get_dummies(frame).to_numpy(float)
    model = MLPRegressor(random_state=0)
    for rows in np.array_split(np.arange(len(y)), 100):
        model.partial_fit(form(raw[rows]), y[rows])
    assert model.score(raw, y) > 0.4


def test_a_stream_may_begin_with_a_narrow_band_of_targets():
    band = np.argsort(s)[200:240]
    model = MLPRegressor(random_state=0).partial_fit(X[band], s[band])
    for _ in range(60):
        model.partial_fit(X, s)
    assert model.score(X, s) > 0.85


def test_classes_are_fixed_by_the_first_call():
    model, y = MLPClassifier(), np.where(s > 0, "b", "c")
    with pytest.raises(ValueError, match="classes must be passed"):
        model.partial_fit(X, y)
    for _ in range(40):
        model.partial_fit(X, y, classes=["c", "b", "a"])
    assert model.classes_.tolist() == ["a", "b", "c"]
    assert model.score(X, y) > 0.9
    with pytest.raises(ValueError, match=r"\['z'\]"):
        model.partial_fit(X, np.where(s > 0, "b", "z"))
    with pytest.raises(ValueError, match="not the same"):
        model.partial_fit(X, y, classes=["b", "c"])
    with pytest.raises(ValueError, match="same classes"):
        model.set_params(warm_start=True).fit(X, y)
    with pytest.raises(ValueError, match="early_stopping"):
        model.set_params(early_stopping=True).partial_fit(X, y)
    assert len(model.loss_curve_) == 40


def test_labels_that_occur_together():
    Y = (X > 0).astype(int)
    model = MLPClassifier(random_state=0).fit(X, sparse.csr_array(Y))
    assert model.score(X, Y) > 0.97
    with pytest.raises(ValueError, match="multilabel"):
        model.fit(X, 2 * Y)


@pytest.mark.parametrize("change", [{"hidden_layer_sizes": 7}, {"loss": "poisson"}])
def test_a_warm_start_cannot_change_the_network(change):
    model = MLPRegressor(warm_start=True, max_iter=2).fit(X, s**2)
    with pytest.raises(ValueError, match=next(iter(change))):
        model.set_params(**change).fit(X, s**2)


def test_weights_set_before_any_fit_predict_but_cannot_be_trained():
    model = MLPRegressor(hidden_layer_sizes=(), warm_start=True)
    model.coefs_, model.intercepts_, model.out_activation_ = [np.ones((3, 1))], [[2]], "identity"
    for train in model.fit, model.partial_fit:
        with pytest.raises(ValueError, match="set before any fit"):
            train(X, s)
    assert_allclose(model.predict(X), X.sum(axis=1) + 2)


def test_weights_set_by_hand_are_used_and_checked():
    model = MLPRegressor(hidden_layer_sizes=2, max_iter=1).fit(X, s)
    model.coefs_, model.intercepts_ = [np.eye(3, 2), [[1], [-2]]], [[0, 0], [5]]
    assert_allclose(model.predict(X), X[:, :2].clip(0) @ [1, -2] + 5)
    model.coefs_[0][0, 0] = np.nan
    with pytest.raises(ValueError, match="coefs_"):
        model.predict(X)
    model.coefs_[0] = np.eye(2)
    for use in model.predict, lambda X: model.partial_fit(X, s):
        with pytest.raises(ValueError, match="coefs_ has the shapes"):
            use(X)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("odd", [np.nan, -np.inf])
def test_a_bad_cell_is_found_even_in_a_column_that_was_constant(form, odd):
    table = X * [1, 0, 1]
    model = MLPRegressor(max_iter=1).fit(form(table), s)
    table[321, 1] = odd
    for use in model.predict, lambda X: model.partial_fit(X, s), lambda X: model.fit(X, s):
        with pytest.raises(ValueError, match=r"(NaN|infinity) in column 1"):
            use(form(table))


@pytest.mark.parametrize("n_rows", [1, 9, 100, 3001])
@pytest.mark.parametrize("density", [0.05, 1])
def test_predictions_are_a_plain_forward_pass(n_rows, density):
    table = sparse.random_array((3001, 200), density=density, format="csr", rng=0)
    model = MLPRegressor(hidden_layer_sizes=(101, 256), max_iter=1, random_state=0)
    model.fit(table, table[:, :3].toarray())
    units = dense = table[:n_rows].toarray()
    for coef, intercept in zip(model.coefs_, model.intercepts_, strict=True):
        units = (sums := units @ coef + intercept).clip(0)
    for form in dense, np.asfortranarray(dense), table[:n_rows]:
        assert_allclose(model.predict(form), sums, atol=1e-13)
        assert_array_equal(model.predict(form)[:1], model.predict(dense[:1]))
    dense[-1, 7] = np.nan
    with pytest.raises(ValueError, match="NaN in column 7"):
        model.predict(dense)


def test_sparse_rows_stay_sparse():
    table = sparse.random_array((20_000, 2000), density=0.01, format="csr", rng=0)
    model, y = MLPRegressor(hidden_layer_sizes=4, max_iter=1), table.sum(axis=1)
    model.fit(table, y).predict(table)
    tracemalloc.start()
    model.fit(table, y).predict(table)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * (table.data.nbytes + table.indices.nbytes)


def test_ctrl_c_ends_a_fit_and_keeps_the_last():
    model = MLPRegressor(max_iter=1, n_jobs=2).fit(X, s)
    expected = model.predict(X)
    threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        model.set_params(max_iter=10**9, n_iter_no_change=np.inf).fit(X, s)
    assert_array_equal(model.predict(X), expected)


def test_mnist_from_raw_pixels():
    """scikit-learn, which does not scale them, scores 0.92 on this split."""
    with np.load(real_data.path("mnist.npz")) as file:
        pixels, digits = file["X"], file["y"]
    rest, test = train_test_split(np.arange(70_000), test_size=10_000, random_state=42)
    for _ in range(2):
        rest, train = train_test_split(rest, test_size=10_000, random_state=42)
    assert train[:3].tolist() == [6157, 41601, 29216]
    model = MLPClassifier(random_state=42).fit(pixels[train], digits[train])
    assert model.n_iter_ < 200
    assert 0.945 < model.score(pixels[test], digits[test]) < 0.97
