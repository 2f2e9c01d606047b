"""The lasso, the elastic net, their paths and their cross-validation."""

import numpy as np
import pandas as pd
import pytest
import sklearn.linear_model as peer
from convex_problems import dense, table
from numpy.testing import assert_allclose, assert_array_equal
from real_data import boston
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GroupKFold, ShuffleSplit, TimeSeriesSplit

from sapwood import linear_model
from sapwood.linear_model import (
    ElasticNet,
    ElasticNetCV,
    Lasso,
    LassoCV,
    LinearRegression,
    Ridge,
    coefficient_table,
)

pytestmark = pytest.mark.filterwarnings("error")

EXACT = {"tol": 1e-13, "max_iter": 100_000}
ALPHAS = [0.07, 0.1, 0.5, 1, 3]
# The converged cross-validated errors, and the intercept and coefficients at alpha 0.07 and 3.
ON_BOSTON = {
    Lasso(): (
        "5.612267 5.615110 5.669155 5.775964 6.188688",
        "24.955109 -0.098207 0.049062 -0.042102 1.434212 0 3.789626 -0.011705 -1.176575 0.271016 "
        "-0.014294 -0.765128 0.010249 -0.560435",
        "34.909774 0 0.037235 0 0 0 0 0.042496 0 0.062245 -0.008619 -0.265164 0.006513 -0.807664",
    ),
    ElasticNet(l1_ratio=0.7): (
        "5.541620 5.525926 5.466785 5.596822 6.068124",
        "26.888355 -0.099480 0.050109 -0.044838 1.330641 -0.175161 3.574082 -0.010115 -1.189429 "
        "0.278945 -0.014525 -0.779516 0.010122 -0.574826",
        "37.998215 -0.019119 0.038273 0 0 0 0 0.043445 -0.031197 0.147146 -0.011429 -0.423123 "
        "0.007021 -0.800338",
    ),
}


def numbers(text):
    return np.array(text.split(), float)


def tame(shape, seed=1):
    """Columns on which scikit-learn converges."""
    if shape != "narrow":
        return table(shape, seed)
    X, y, weights = table("wide", seed)
    return X[:, :12], y, weights


@pytest.mark.parametrize("model", ON_BOSTON)
def test_the_published_tables_on_boston(model):
    X, y = boston()
    errors, weakest, strongest = map(numbers, ON_BOSTON[model])
    found = coefficient_table(model, X, y, ALPHAS).to_numpy()
    assert_allclose(found[:, 1], errors, atol=1e-6, rtol=0)
    for row, expected in (0, weakest), (4, strongest):
        alone = type(model)(**model.get_params() | {"alpha": ALPHAS[row]}).fit(X, y)
        for fit in found[row, 2:], np.r_[alone.intercept_, alone.coef_]:
            assert_allclose(fit, expected, atol=1e-6, rtol=0)
            assert_array_equal(fit == 0, expected == 0)


def test_the_published_ridge_table_on_boston():
    found = coefficient_table(Ridge(), *boston(), [0, 0.1, 1, 10, 100]).to_numpy()
    assert_allclose(found[:, 1], numbers("5.828659 5.788487 5.652571 5.518166 5.329590"), atol=1e-6)
    assert_allclose(
        found[:, 7], numbers("-17.766611 -16.684645 -10.777015 -2.371619 -0.262847"), atol=1e-6
    )


def test_the_table_keeps_the_order_of_alphas_and_every_name():
    X, y, weights = tame("narrow")
    frame = pd.DataFrame(X[:, :3], columns=["alpha", "alpha_", "매출 (원)"])
    found = coefficient_table(Lasso(), frame, y, [0.01, 0, 0.1], sample_weight=weights)
    assert found.columns == ["alpha__", "cv_rmse", "intercept", *frame]
    for alpha, _, *fit in found.rows():
        model = Lasso(alpha).fit(frame, y, weights)
        assert_allclose(fit, np.r_[model.intercept_, model.coef_], atol=1e-10)
    with pytest.raises(TypeError, match="Ridge"):
        coefficient_table(LinearRegression(), frame, y, [1])
    with pytest.raises(ValueError, match="alphas"):
        coefficient_table(Lasso(), frame, y, [-1])


def test_mixed_units():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(5e9, 1e9, 300), rng.random(300)])
    for model in Lasso(1e-9), ElasticNet(1e-9), Lasso(0):
        assert_allclose(model.fit(X, X @ [1e-9, 5]).coef_, [1e-9, 5], rtol=1e-6)


@pytest.mark.parametrize("spare", [0, 300])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_correlated_columns_reach_the_objective_of_lars(form, spare):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 1)) + 0.01 * rng.normal(size=(200, 10))
    y = 100 * (X[:, 0] - X[:, 1]) + 0.1 * rng.normal(size=200)
    X = np.column_stack([X, 1e-5 * rng.normal(size=(200, spare))])
    ours, lars = Lasso(1e-4).fit(form(X), y), peer.LassoLars(1e-4).fit(X, y)
    assert_allclose(ours.coef_, lars.coef_, atol=1e-5)
    assert ours.coef_[0] > 95 > -95 > ours.coef_[1]


@pytest.mark.parametrize("shape", ["narrow", "wide", "sparse"])
def test_targets_are_fitted_apart_and_a_warm_start_changes_nothing(shape):
    X, y, weights = tame(shape)
    Y = np.column_stack([y, y[::-1], 1e9 + 3 * y])
    model = ElasticNet(0.1, warm_start=True, tol=1e-12).fit(X, Y, weights)
    model.set_params(alpha=0.01).fit(X, Y, weights)
    expected = peer.ElasticNet(0.01, **EXACT).fit(X, Y - [0, 0, 1e9], weights)
    assert_allclose(model.coef_, expected.coef_, atol=2e-5)
    assert_allclose(model.intercept_ - [0, 0, 1e9], expected.intercept_, atol=2e-5)
    assert np.shape(model.dual_gap_) == np.shape(model.n_iter_) == (3,)
    assert_array_equal(model.sparse_coef_.toarray(), model.coef_)
    assert max(model.fit(X, Y, weights).n_iter_) == 1
    with pytest.raises(ValueError, match="warm_start"):
        model.fit(X, y)


@pytest.mark.parametrize("shape", ["correlated", "wide", "sparse"])
def test_the_gap_bounds_the_shortfall_and_an_open_one_warns(shape):
    X, y, _ = table(shape, 1)
    X = (
        X
        if shape == "sparse"
        else np.tile(X, 3) + 0.01 * np.cos(np.arange(X.size * 3)).reshape(len(X), -1)
    )

    def objective(model):
        return np.mean((model.predict(X) - y) ** 2) / 2 + 1e-3 * abs(model.coef_).sum()

    with pytest.warns(ConvergenceWarning, match="max_iter"):
        short = Lasso(1e-3, max_iter=1).fit(X, y)
    assert 0 < objective(short) - objective(Lasso(1e-3).fit(X, y)) <= short.dual_gap_


def test_an_elastic_net_does_not_stop_before_its_last_coefficients_join():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 1)) + rng.normal(size=(600, 900))
    y = X[:, :300].sum(axis=1) / 20 + rng.normal(size=600)

    def objective(model):
        coef = model.fit(X, y).coef_
        penalty = model.alpha * (0.1 * abs(coef).sum() + 0.45 * coef @ coef)
        return np.mean((model.predict(X) - y) ** 2) / 2 + penalty

    for alpha in 0.03, 0.1, 0.3, 1:
        least = objective(ElasticNet(alpha, l1_ratio=0.1, tol=1e-13))
        assert objective(ElasticNet(alpha, l1_ratio=0.1)) - least < 1e-7 * y.var()


def test_no_l1_term_is_ridge():
    X, y, weights = table("correlated", 1)
    ours = ElasticNet(0.1, l1_ratio=0).fit(X, y, weights)
    assert_allclose(ours.coef_, peer.Ridge(0.1 * weights.sum()).fit(X, y, weights).coef_, atol=1e-9)


@pytest.mark.parametrize("shape", ["narrow", "wide", "sparse"])
@pytest.mark.parametrize("targets", [(), (3,)])
@pytest.mark.parametrize(
    ("name", "options"), [("lasso_path", {}), ("enet_path", {"l1_ratio": 0.3})]
)
def test_paths_equal_the_peers(shape, targets, name, options):
    X, y, _ = tame(shape)
    y = np.column_stack([y, y**2, y[::-1]]) if targets else y
    options = options | EXACT | {"alphas": 8, "eps": 0.05}
    alphas, coefs, gaps, steps = getattr(linear_model, name)(X, y, return_n_iter=True, **options)
    expected = getattr(peer, name)(X.tocsc() if shape == "sparse" else X, y, **options)
    assert_allclose(alphas, expected[0])
    assert_allclose(coefs, expected[1], atol=1e-5, strict=True)
    assert gaps.max() < 1e-11
    assert len(steps) == 8


def test_a_path_takes_weights_a_start_and_given_alphas():
    X, y, weights = tame("wide")
    options = {"alphas": [0.05, 0.2], "positive": True, "coef_init": -np.ones(400)}
    alphas, coefs, _ = linear_model.lasso_path(X, y, sample_weight=weights, **options)
    assert alphas.tolist() == [0.2, 0.05]
    expected = peer.Lasso(0.05, positive=True, fit_intercept=False, **EXACT).fit(X, y, weights)
    assert_allclose(coefs[:, 1], expected.coef_, atol=1e-7)
    with pytest.raises(ValueError, match="fit_intercept"):
        linear_model.lasso_path(X, y, fit_intercept=True)


@pytest.mark.parametrize("shape", ["narrow", "wide", "sparse"])
@pytest.mark.parametrize("cv", [TimeSeriesSplit(3), ShuffleSplit(2, random_state=0), 3])
@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (LassoCV, {"positive": True}),
        (LassoCV, {"fit_intercept": False}),
        (ElasticNetCV, {"l1_ratio": [0.3, 0.9]}),
    ],
)
def test_cross_validation_equals_the_peers(shape, cv, kind, options):
    X, y, weights = tame(shape)
    options = options | EXACT | {"alphas": 6, "eps": 0.05, "cv": cv}
    ours = kind(**options).fit(X, y, weights + 1)
    theirs = getattr(peer, kind.__name__)(**options).fit(dense(X), y, weights + 1)
    for name in "alphas_", "mse_path_", "alpha_", "coef_", "intercept_":
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-5, err_msg=name)
    assert getattr(ours, "l1_ratio_", None) == getattr(theirs, "l1_ratio_", None)


def test_errors_near_zero_keep_their_digits():
    X, _, _ = tame("narrow")
    y, groups = X @ np.arange(12.0), np.arange(len(X)) % 7
    model = LassoCV(alphas=[1e-9], cv=GroupKFold(3)).fit(X, y, groups=groups)
    for error, (train, test) in zip(
        model.mse_path_, GroupKFold(3).split(X, y, groups), strict=True
    ):
        expected = np.mean((Lasso(1e-9).fit(X[train], y[train]).predict(X[test]) - y[test]) ** 2)
        assert error == pytest.approx(expected, rel=1e-3, abs=0)
