"""`LinearRegression` and `Ridge` on each route, against peers and against equivalent problems."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, sparse
from sklearn import linear_model as peer
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError

from sapwood.linear_model import LinearRegression, Ridge, RidgeCV

MODELS = [LinearRegression, Ridge, RidgeCV]


def problem(n_rows, n_features, targets=(), seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(2, 1, (n_rows, n_features))
    return X, X @ random.normal(size=(n_features, *targets)) + random.normal(
        size=(n_rows, *targets)
    )


def sparse_problem(n_rows, n_features):
    """One column is full, and far from zero."""
    random = np.random.default_rng(0)
    X = sparse.random_array((n_rows, n_features), density=0.004, rng=random).toarray()
    X[:, 0] = 1e6 + random.random(n_rows)
    y = X @ random.normal(size=(n_features, 2)) + random.normal(size=(n_rows, 2))
    return X, y, random.integers(0, 9, n_rows) / 4


def assert_same_fit(model, reference, names=("coef_", "intercept_"), tolerance=1e-9):
    for name in names:
        found, expected = getattr(model, name), getattr(reference, name)
        assert np.shape(found) == np.shape(expected), name
        assert_allclose(found, expected, atol=tolerance * np.abs(expected).max(), err_msg=name)


@pytest.mark.parametrize("shape", [(40, 1), (9000, 60), (1700, 260), (12, 12), (300, 700)])
@pytest.mark.parametrize("targets", [(), (1,), (5,)])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_agrees_with_scikit_learn_where_conditioning_is_good(shape, targets, fit_intercept):
    X, y = problem(*shape, targets)
    weights = np.random.default_rng(1).uniform(0.2, 3, len(y))
    for model, given, attributes in [
        (LinearRegression, {}, ["rank_", "singular_"]),
        (Ridge, {"alpha": np.arange(1.0, 1 + np.prod(targets))}, []),
    ]:
        ours, theirs = (
            kind(fit_intercept=fit_intercept, **given).fit(X, y, weights)
            for kind in (model, getattr(peer, model.__name__))
        )
        assert_same_fit(ours, theirs, ["coef_", "intercept_", *attributes])
        assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-8)


@pytest.mark.parametrize("shape", [(5000, 120), (4000, 900), (150, 2000), (900, 5000)])
@pytest.mark.parametrize(
    "model", [LinearRegression(), Ridge(0.1), Ridge(positive=True), LinearRegression(positive=True)]
)
def test_sparse_gives_the_dense_answer(shape, model):
    X, y, weights = sparse_problem(*shape)
    dense, thin = (clone(model).fit(given, y, weights) for given in (X, sparse.csc_matrix(X)))
    assert_allclose(thin.predict(X[weights > 0]), dense.predict(X[weights > 0]), atol=1e-4)
    if not model.positive or isinstance(model, Ridge):  # else iteration picks any of the optima
        assert_same_fit(thin, dense, ["coef_"], 1e-5)


@pytest.mark.parametrize("model", [LinearRegression(), Ridge(), Ridge(positive=True)])
def test_a_matrix_too_large_to_make_dense(model):
    size = 200_000
    y = np.random.default_rng(0).normal(size=size)
    model.set_params(fit_intercept=False).fit(2 * sparse.eye_array(size, format="csr"), y)
    expected = 2 * y / (4 + getattr(model, "alpha", 0))
    assert_allclose(model.coef_, expected.clip(0) if model.positive else expected, atol=1e-9)


def test_iteration_reaches_the_optimum_in_mixed_units():
    X, y, _ = sparse_problem(4000, 900)
    X *= 10.0 ** np.random.default_rng(0).integers(-6, 7, 900)
    expected = LinearRegression().fit(X, y).predict(X)
    assert_allclose(LinearRegression().fit(sparse.csr_array(X), y).predict(X), expected, atol=1e-5)


def test_iteration_warns_when_it_stops_short():
    X, y, _ = sparse_problem(4000, 900)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model = Ridge(max_iter=2).fit(sparse.csr_array(X), y)
    assert (model.solver_, model.n_iter_.tolist()) == ("sparse_cg", [2, 2])


@pytest.mark.parametrize("offset", [0, 1e9])
def test_tall_tied_columns_stay_on_the_fast_route(offset):
    random = np.random.default_rng(0)
    level, x = random.integers(30, size=200_000), random.normal(size=200_000)
    effects = random.normal(size=30)
    X = np.column_stack([np.eye(30)[level] + offset, x, x + offset, np.full(len(x), 0.1)])
    model = Ridge(0).fit(X, effects[level] + 4 * x)
    assert model.solver_ == "cholesky"
    assert_allclose(model.coef_, [*effects - effects.mean(), 2, 2, 0], atol=1e-7)


def test_ties_are_found_beside_ill_conditioned_columns():
    random = np.random.default_rng(0)
    level, x = random.integers(20, size=200_000), random.random(200_000)
    X = np.column_stack([np.eye(20)[level], x[:, None] ** np.arange(1, 12), 3 * x])
    model = LinearRegression().fit(X, level + 10 * x)
    assert model.rank_ == 19 + 11
    assert_allclose(model.coef_, [*np.arange(20) - 9.5, 1, *[0] * 10, 3], atol=1e-5)


def test_float32_rounding_is_not_taken_for_a_signal():
    X, y = problem(500, 2)
    X = X.astype(np.float32)
    model = LinearRegression().fit(np.column_stack([X, X.sum(axis=1)]), y)
    assert model.rank_ == 2
    assert model.coef_[2] == pytest.approx(model.coef_[:2].sum(), abs=1e-6)


def test_tol_cuts_after_scaling():
    X, y = problem(200, 3)
    X = np.column_stack([X[:, 0], X[:, 0] + 1e-7 * X[:, 1], 1e-12 * X[:, 2]])
    assert [LinearRegression(tol=tol).fit(X, y).rank_ for tol in (None, 1e-9, 1e-5)] == [3, 3, 2]


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("X", [np.full((5, 2), 0.1), np.zeros((2, 5))])
def test_constant_columns_predict_the_mean(model, X):
    fitted = model().fit(X, np.arange(len(X)))
    assert not fitted.coef_.any()
    assert fitted.intercept_ == pytest.approx((len(X) - 1) / 2)


@pytest.mark.parametrize("shape", [(60, 5), (20, 50)])
@pytest.mark.parametrize("model", [LinearRegression(), Ridge(), LinearRegression(positive=True)])
def test_weights_are_copies(shape, model):
    X, y = problem(*shape)
    counts = np.random.default_rng(0).integers(0, 4, len(y))
    X[counts == 0] = 1e200
    expected = model.fit(X.repeat(counts, axis=0), y.repeat(counts)).coef_
    assert_allclose(model.fit(X, y, counts).coef_, expected, atol=1e-9)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(("scale", "origin"), [(1, 1e9), (1e-9, 0), (1e100, 0)])
def test_units_and_origin_of_the_target(model, scale, origin):
    X, y = problem(500, 3)
    assert_allclose(model().fit(X, y * scale + origin).coef_ / scale, model().fit(X, y).coef_, 1e-6)


@pytest.mark.parametrize("seed", range(40))
def test_positive_reaches_the_loss_of_scipy(seed):
    random = np.random.default_rng(seed)
    n_rows, n_features = random.integers(2, 60, 2)
    X, y = problem(n_rows, n_features, seed=seed)
    X += seed % 4 * 10 * random.normal(size=(n_rows, 1))
    alpha, units = seed % 2 * 0.3, 10.0 ** random.integers(-4, 5, n_features)
    A, b = np.vstack([X, np.sqrt(alpha) * np.diag(1 / units)]), np.pad(y, (0, n_features))
    coef = Ridge(alpha, positive=True, fit_intercept=False).fit(X * units, y).coef_ * units
    assert coef.min() >= 0
    assert np.linalg.norm(A @ coef - b) <= optimize.nnls(A, b)[1] + 1e-9 * np.linalg.norm(b)


def test_positive_shares_among_tied_columns():
    level, x = np.arange(90) % 3, np.random.default_rng(0).normal(size=90)
    X = np.column_stack([np.eye(3)[level], x, 2 * x, -x])
    model = LinearRegression(positive=True).fit(X, np.array([4, 1, 2])[level] + 5 * x)
    assert_allclose(model.coef_, [3, 0, 1, 1, 2, 0], atol=1e-12)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("shape", [(30_000, 40), (3000, 300), (600, 900)])
def test_bits_depend_on_neither_threads_nor_layout(model, shape):
    X, y = problem(*shape)
    X[:, 1] = X[:, 0] + 1e-3 * X[:, 1]
    fits = [model(n_jobs=n).fit(X.copy(order), y) for n, order in [(1, "C"), (2, "F"), (5, "C")]]
    for fit in fits:
        assert_array_equal(fit.coef_, fits[0].coef_)
        assert_array_equal(fit.predict(X.copy("F")), fits[0].predict(X))
        assert fit.predict(X[5:6])[0] == fits[0].predict(X)[5]


@pytest.mark.parametrize(
    "convert",
    [
        lambda X: X.astype(np.uint8),
        lambda X: X.astype(np.float16),
        lambda X: X.astype(">f8"),
        lambda X: X.astype(object),
        lambda X: X.repeat(2, axis=1)[:, ::2],
        lambda X: sparse.coo_array(X.astype(np.uint8)),
        lambda X: pd.DataFrame(X).astype({0: "Int64", 1: "float32"}),
        pl.DataFrame,
    ],
)
def test_every_form_of_the_same_numbers(convert):
    X, y = np.random.default_rng(0).integers(256, size=(50, 3)).astype(float), np.arange(50)
    expected = LinearRegression().fit(X, y).predict(X)
    assert_allclose(LinearRegression().fit(convert(X), y).predict(convert(X)), expected)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("n_rows", [3, 50])
@pytest.mark.parametrize(("bad", "word"), [(np.nan, "NaN"), (-np.inf, "inf"), ("a", "text")])
def test_a_bad_cell_is_named_and_leaves_the_last_fit(model, n_rows, bad, word):
    X, y = problem(n_rows, 4)
    good = pd.DataFrame(X, columns=list("abcd"))
    spoilt = good.assign(c=[bad, *X[1:, 2]])
    fitted = model().fit(good, y)
    expected = fitted.predict(good)
    for call in (lambda: fitted.predict(spoilt), lambda: fitted.fit(spoilt, y)):
        with pytest.raises(ValueError, match=f"(?=.*{word})(?=.*column 'c')"):
            call()
    assert_array_equal(fitted.predict(good), expected)


def test_nan_in_a_sparse_matrix_is_named():
    X, y, _ = sparse_problem(4000, 900)
    model = Ridge().fit(X, y)
    X[7, 11] = np.nan
    for call in (model.predict, lambda X: model.fit(X, y), lambda X: model.fit(X[:, :20], y)):
        with pytest.raises(ValueError, match="NaN in column 11"):
            call(sparse.csr_array(X))


@pytest.mark.parametrize("unit", [1e-200, 1e200])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("n_rows", [2, 50])
def test_a_column_that_cannot_be_squared_is_refused(unit, fit_intercept, n_rows):
    X, y = problem(n_rows, 2)
    model = LinearRegression(fit_intercept=fit_intercept)
    with pytest.raises(ValueError, match="column 1 is too large or too small"):
        model.fit(X * [1, unit], y)
    with pytest.raises(NotFittedError):
        model.predict(X)


@pytest.mark.parametrize("alpha", [-1, np.nan, [1, -1], [], ["a"], [1, 2, 3]])
def test_bad_alphas(alpha):
    with pytest.raises(ValueError, match=r"'alpha'|penalties"):
        Ridge(alpha).fit(*problem(10, 2, (2,)))


@pytest.mark.filterwarnings("ignore:X has feature names")
def test_coefficients_set_by_hand_need_no_fit():
    model, rows = LinearRegression(), np.array([[1.0, 2], [3, 4]])
    model.coef_, model.intercept_ = np.array([10, 1]), 0.5
    for form in rows, rows.tolist(), pd.DataFrame(rows), pd.DataFrame(rows, columns=["a", "b"]):
        assert model.predict(form).tolist() == [12.5, 34.5]
    with pytest.raises(ValueError, match="1 features"):
        model.predict(rows[:, :1])


def test_sparse_coefficients_predict_every_target():
    X, Y = problem(30, 4, (2,))
    model = Ridge().fit(X, Y)
    expected, model.coef_ = X @ model.coef_.T + model.intercept_, sparse.csr_array(model.coef_)
    assert_allclose(model.predict(X), expected)


@pytest.mark.parametrize("shape", [(30, 4), (4, 30)])
def test_a_positive_fit_names_its_route(shape):
    assert Ridge(positive=True).fit(*problem(*shape)).solver_ == "active_set"


def test_threads_share_a_long_sparse_fit_and_change_no_bit(monkeypatch):
    X = sparse.random_array((20_000, 6000), density=0.004, rng=0, format="csr")
    y = X @ np.cos(np.arange(6000))
    fits = []
    for threads in "12":
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        fits.append(Ridge().fit(X, y))
    residuals = y - fits[0].predict(X)
    assert_allclose(X.T @ residuals, fits[0].coef_, atol=1e-5)  # the normal equations
    assert (fits[0].solver_, fits[0].coef_.tolist()) == ("sparse_cg", fits[1].coef_.tolist())
