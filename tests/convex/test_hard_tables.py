"""Raw tables on which a step flies far, or a small gain hides a large one."""

import threading
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from convex_problems import classes_of, log_losses, table
from numpy.testing import assert_allclose
from real_data import path
from scipy import sparse
from scipy.optimize import minimize, nnls
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import PolynomialFeatures

from sapwood._linear.convex.curvature import Curvature
from sapwood.linear_model import (
    ElasticNet,
    Lasso,
    LassoCV,
    LogisticRegression,
    LogisticRegressionCV,
    enet_path,
)
from sapwood.svm import LinearSVC

pytestmark = pytest.mark.filterwarnings("error")


def with_products(load):
    X, y = load(return_X_y=True)
    return PolynomialFeatures(include_bias=False).fit_transform(X), y


def shuffled(name, n_rows):
    frame = pd.read_parquet(path(f"{name}.parquet"))
    return frame.iloc[np.random.default_rng(0).permutation(len(frame))[:n_rows]]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_the_hinge_leaves_zero_beside_a_large_column(form):
    frame = shuffled("adult", 8000)
    X, y = pd.get_dummies(frame.drop(columns="income")).to_numpy(float), frame["income"]
    assert LinearSVC(loss="hinge").fit(form(X), y).score(X, y) > 0.84


def test_a_hinge_whose_penalty_is_next_to_nothing():
    X, y = with_products(load_wine)
    rows = np.random.default_rng(0).permutation(len(y))[:35]
    X, signs = X[rows], np.where(y[rows] == 0, 1, -1)
    margins = signs * LinearSVC(loss="hinge").fit(X, signs).decision_function(X)
    assert 1 - 1e-11 < margins.min() < 1 + 1e-4


@pytest.mark.parametrize("C", [1, 1e4])
def test_rows_that_flee_do_not_end_a_fit_early(C):
    X, y = with_products(load_breast_cancer)
    model, X = LogisticRegression(C=C).fit(X, y), np.column_stack([X, np.ones(len(X))])
    point, ridge = np.append(model.coef_, model.intercept_), np.append(np.ones(495), 0) / C
    # Under the Hessian at our answer, the problem is round enough for a plain solver to finish.
    shares = model.predict_proba(X[:, :-1])
    roots = np.vstack([X * np.sqrt(shares.prod(axis=1))[:, None], np.diag(np.sqrt(ridge))])
    basis = np.linalg.inv(np.linalg.qr(roots, mode="r"))

    def objective(shift):
        coef = point + basis @ shift
        losses, gradients = log_losses(X @ coef[:, None], y)
        return losses.sum() + ridge @ coef**2 / 2, (gradients[:, 0] @ X + ridge * coef) @ basis

    least = minimize(objective, 0 * point, jac=True, method="CG", options={"gtol": 1e-9}).fun
    assert objective(0 * point)[0] <= least * (1 + 1e-4)


def thin(seed, shape, density):
    """A sparse table whose columns differ in size."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=shape) * (rng.random(shape) < density) * 10 ** rng.uniform(-1, 2, shape[1])
    return sparse.csr_array(X)


@pytest.mark.parametrize(("seed", "density"), [(6, 0.3), (9, 1), (0, 0.06)])
def test_rows_that_leave_a_hinge_do_not_end_a_fit_early(seed, density):
    X, signs = thin(seed, (450, 350), density), np.where(np.arange(450) % 5, -1, 1)
    model = LinearSVC(loss="hinge", C=10).fit(X, signs)
    point = np.append(model.coef_, model.intercept_)
    signed = np.column_stack([X.toarray(), np.ones(450)]) * signs[:, None]
    value = 10 * np.maximum(1 - signed @ point, 0).sum() + point @ point / 2
    # With a hard margin, the dual is a non-negative least squares problem.
    found = nnls(np.vstack([signed.T, np.ones(450)]), np.eye(352)[-1], maxiter=10**5)[0]
    pulls = found / (1 - found.sum())
    assert pulls.max() < 10
    assert value <= (pulls.sum() - np.sum((pulls @ signed) ** 2) / 2) * (1 + 1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_slow_sweeps_leave_room_for_an_exact_solve(seed):
    model = ElasticNet(0.01, positive=True, fit_intercept=False)
    assert model.fit(thin(seed, (5, 129), 0.3), np.arange(5)).dual_gap_ <= 3e-4


def test_a_weak_penalty_converges_though_a_sample_misses_rows():
    frame = shuffled("sylva", 3000)
    X, y = frame.drop(columns="label"), frame["label"]
    assert LogisticRegression(C=1e10).fit(X, y).score(X, y) == 1


def test_several_classes_that_are_all_but_certain():
    X, y = with_products(load_wine)
    assert LogisticRegression(C=100, l1_ratio=0.5).fit(X, y).score(X, y) == 1
    nearly_certain = Curvature(np.arange(1), np.array([[1], [1e-20], [2e-20]]))
    assert_allclose(nearly_certain.diagonal_weights()[:, 0], [3e-20, 1e-20, 2e-20])


def test_rare_sparse_columns_are_found_to_separate():
    X = sparse.random_array((400, 300), density=0.004, format="csr", rng=np.random.default_rng(0))
    with pytest.warns(ConvergenceWarning, match="separable"):
        LogisticRegression(C=np.inf).fit(X, np.arange(400) % 2)


@pytest.mark.parametrize("model", [LogisticRegression(max_iter=0), LinearSVC(max_iter=0)], ids=repr)
def test_no_steps_at_all(model):
    X, signal, _ = table("one-hot", 0)
    with pytest.warns(ConvergenceWarning):
        assert not model.fit(X, signal > 0).coef_.any()


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_a_class_of_no_weight_still_counts_among_the_rest(loss):
    X, signal, _ = table("wide", 0)
    y = classes_of(signal, 3)
    found = LinearSVC(loss=loss, class_weight={0: 0}).fit(X, y).coef_
    assert_allclose(found[1:], LinearSVC(loss=loss).fit(X, y).coef_[1:], atol=1e-5)


def test_many_classes_make_a_fit_long_enough_to_set_aside(monkeypatch):
    threads, prepare = [], LogisticRegression._prepare

    def watched(*arguments):
        threads.append(threading.current_thread())
        return prepare(*arguments)

    monkeypatch.setattr(LogisticRegression, "_prepare", watched)
    X = np.random.default_rng(0).normal(size=(2000, 100))
    LogisticRegression().fit(X, np.arange(2000) % 20)
    assert threads != [threading.main_thread()]


@pytest.mark.parametrize("density", [0.01, 0.05, 0.5])
@pytest.mark.parametrize("form", ["csr", "csc"])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("model", [Lasso(1e-4), LassoCV(alphas=5)], ids=repr)
def test_a_lasso_on_few_sparse_columns(model, fit_intercept, form, density):
    rng = np.random.default_rng(0)
    X = sparse.random_array((500, 20), density=density, format=form, rng=rng)
    y = X @ rng.normal(size=20) + rng.normal(size=500) / 10
    expected = model.set_params(fit_intercept=fit_intercept).fit(X.toarray(), y).coef_
    assert_allclose(model.fit(X, y).coef_, expected, atol=1e-8)


def hashed():
    """A sparse table, the same spread over a million columns, where its own went, and classes."""
    X, signal, _ = table("sparse", 0)
    places = np.sort(np.random.default_rng(0).choice(2**20, X.shape[1], replace=False))
    wide = sparse.csr_array((X.data, places[X.indices], X.indptr), (X.shape[0], 2**20))
    return X, wide, places, classes_of(signal, 2)


@pytest.mark.parametrize(
    "model",
    [
        Lasso(1e-3, warm_start=True, tol=1e-9),
        LassoCV(alphas=3, eps=0.1, cv=2, tol=1e-9),
        LogisticRegression(warm_start=True, tol=1e-9),
        LogisticRegression(l1_ratio=1, tol=1e-9),
        LinearSVC(tol=1e-9),
    ],
    ids=repr,
)
def test_empty_columns_cost_only_their_coefficients(model):
    X, wide, places, y = hashed()
    expected = clone(model).fit(X, y).coef_
    model.fit(wide, y)
    tracemalloc.start()
    model.fit(wide, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * model.coef_.nbytes
    assert_allclose(model.coef_[..., places], expected, atol=1e-4)
    assert np.count_nonzero(model.coef_) == np.count_nonzero(model.coef_[..., places])


def test_empty_columns_keep_their_places_in_paths_and_errors():
    X, wide, places, y = hashed()
    options = {"y": np.c_[y, y[::-1]], "alphas": 2, "eps": 0.3}
    assert_allclose(enet_path(wide, **options)[1][:, places], enet_path(X, **options)[1])
    search = LogisticRegressionCV(Cs=[1], cv=2, tol=1e-9)
    assert_allclose(search.fit(wide, y).coef_[:, places], search.fit(X, y).coef_, atol=1e-4)
    wide.data[0] = np.nan
    with pytest.raises(ValueError, match=f"{wide.indices[0]}"):
        LinearSVC().fit(wide, y)
