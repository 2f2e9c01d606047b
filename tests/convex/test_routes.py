"""Large problems, whose work is cut up for threads, and the kernels under bounds checks."""

import tracemalloc

import numpy as np
import pytest
from checked_process import checked_digest
from convex_problems import classes_of, table
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from sapwood.linear_model import ElasticNet, LassoCV, LogisticRegression, enet_path
from sapwood.svm import LinearSVC

MODELS = [
    ElasticNet(0.003),
    LassoCV(alphas=4, eps=0.1, cv=2),
    LogisticRegression(C=0.1),
    LogisticRegression(C=0.01, l1_ratio=1),
    LinearSVC(C=0.01),
]


def large(form):
    rng = np.random.default_rng(0)
    if form == "sparse":
        X = sparse.random_array((20_000, 5000), density=0.004, format="csr", rng=rng)
    else:
        X = rng.normal(size=(4000, 700)).astype(form)
    signal = X @ rng.normal(size=X.shape[1])
    return X, classes_of(signal / signal.std() + rng.normal(size=len(signal)), 3)


@pytest.mark.parametrize("form", ["float64", "sparse"])
@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_threads_do_not_change_a_bit(model, form):
    X, y = large(form)
    first, *others = (model.set_params(n_jobs=n_jobs).fit(X, y).coef_ for n_jobs in (1, 2, 5))
    for other in others:
        assert_array_equal(other, first)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_float32_is_summed_as_float64(model):
    X, y = large("float32")
    X, y = X[:900, :200], y[:900]
    assert_allclose(model.fit(X, y).coef_, model.fit(X.astype(float), y).coef_, atol=1e-12)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_sparse_input_stays_sparse_and_unchanged(model):
    X, y = large("sparse")
    X = X[:, np.random.default_rng(0).permutation(X.shape[1])]  # leaves each row unsorted
    places = X.indices.copy()
    model.set_params(n_jobs=1).fit(X, y)
    tracemalloc.start()
    model.fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.shape[0] * X.shape[1] * 8 / 20
    assert_array_equal(X.indices, places)


def test_a_squared_hinge_on_large_sparse_data_takes_few_steps():
    rng = np.random.default_rng(0)
    X = sparse.random_array((20_000, 4000), density=0.005, format="csr", rng=rng)
    signal = X @ rng.normal(size=4000)
    y = signal + 0.5 * signal.std() * rng.normal(size=20_000) > np.median(signal)
    assert LinearSVC().fit(X, y).n_iter_ < 30


def digest(seed):
    scores = []
    for shape in "badly scaled", "wide", "sparse":
        X, signal, weights = table(shape, seed)
        for model in *MODELS, LinearSVC(loss="hinge", C=0.1), LogisticRegression(l1_ratio=0.5):
            scores.append(
                model.fit(X, classes_of(signal, 3), weights).score(X, classes_of(signal, 3))
            )
        scores.append(enet_path(X, np.c_[signal, signal**2], alphas=2, eps=0.5)[1].any())
    return " ".join(f"{score:.6f}" for score in scores)


def test_no_kernel_reads_out_of_bounds():
    checked, plain = (
        np.array(text.split(), float) for text in (checked_digest(__file__, 1), digest(1))
    )
    assert_allclose(checked, plain, atol=0.015)
