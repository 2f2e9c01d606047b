import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import config_context
from sklearn import linear_model as peer
from sklearn.model_selection import GroupKFold, KFold, ShuffleSplit, TimeSeriesSplit
from sklearn.pipeline import make_pipeline

from sapwood.linear_model import RidgeCV

ALPHAS = np.logspace(-1, 3, 9)


def problem(n_rows, n_features, targets=()):
    random = np.random.default_rng(0)
    X = random.normal(1, 1, (n_rows, n_features))
    noise = random.normal(size=(n_rows, *targets)) * 4.0 ** np.arange(np.prod(targets))
    return X, X @ random.normal(size=(n_features, *targets)) + noise, random.uniform(0.5, 2, n_rows)


def assert_agrees_with_scikit_learn(X, y, weights, alphas=ALPHAS, **parameters):
    ours, theirs = (
        kind(alphas, **parameters).fit(X, y, weights) for kind in (RidgeCV, peer.RidgeCV)
    )
    names = ["alpha_", "best_score_", "coef_", "intercept_"]
    for name in names + ["cv_results_"] * ours.store_cv_results:
        found, expected = getattr(ours, name), getattr(theirs, name)
        assert np.shape(found) == np.shape(expected), name
        assert_allclose(found, expected, rtol=1e-7, atol=1e-8, err_msg=name)


@pytest.mark.parametrize("shape", [(50, 8), (20, 45)])
@pytest.mark.parametrize("targets", [(), (1,), (3,)])
@pytest.mark.parametrize("scoring", [None, "neg_mean_absolute_error"])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_leave_one_out(shape, targets, scoring, fit_intercept):
    for per_target in {False, targets == (3,)}:
        assert_agrees_with_scikit_learn(
            *problem(*shape, targets),
            scoring=scoring,
            fit_intercept=fit_intercept,
            alpha_per_target=per_target,
            store_cv_results=True,
        )


@pytest.mark.parametrize("outlier", [1, 1e4])
def test_long_data_with_and_without_a_row_of_high_leverage(outlier):
    X, y, weights = problem(30_000, 30)
    X[5, 3] *= outlier
    assert_agrees_with_scikit_learn(X, y, weights, store_cv_results=True)


@pytest.mark.parametrize("shape", [(3000, 90), (300, 800)])
@pytest.mark.parametrize("alphas", [ALPHAS, ALPHAS[:3]])
def test_sparse(shape, alphas):
    X, y, weights = problem(*shape)
    X = sparse.csr_array(X * (X > 3))
    assert_agrees_with_scikit_learn(X, y, weights, alphas, store_cv_results=True)


@pytest.mark.parametrize("shape", [(80, 8), (30, 45)])
@pytest.mark.parametrize("scoring", [None, "neg_median_absolute_error"])
@pytest.mark.parametrize(
    "cv",
    [4, KFold(3, shuffle=True, random_state=0), TimeSeriesSplit(3), ShuffleSplit(random_state=0)],
)
def test_folds(shape, scoring, cv):
    assert_agrees_with_scikit_learn(*problem(*shape), ALPHAS[::2], cv=cv, scoring=scoring)


def test_groups_reach_the_splitter():
    (X, y, _), groups = problem(60, 4), np.arange(60) % 6
    expected = peer.RidgeCV(cv=list(GroupKFold(3).split(X, y, groups))).fit(X, y).best_score_
    assert_allclose(RidgeCV(cv=GroupKFold(3)).fit(X, y, groups=groups).best_score_, expected)


@pytest.mark.parametrize("shape", [(50, 8), (20, 45)])
@pytest.mark.parametrize("scoring", [None, "r2"])
def test_rows_of_weight_zero_are_dropped(shape, scoring):
    X, y, weights = problem(*shape)
    weights[::3] = 0
    kept, model = weights > 0, RidgeCV(scoring=scoring, store_cv_results=True)
    expected = vars(model.fit(X[kept], y[kept], weights[kept])).copy()
    model.fit(X, y, weights)
    assert model.best_score_ == expected["best_score_"]
    assert_allclose(model.cv_results_[kept], expected["cv_results_"])


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"alphas": [0, 1]}, "must be > 0"),
        ({"cv": 3, "store_cv_results": True}, "incompatible"),
        ({"cv": 3, "alpha_per_target": True}, "incompatible"),
        ({"scoring": "best"}, "scoring"),
        ({"scoring": lambda model, X, y: np.nan}, "NaN for every"),
    ],
)
def test_refusals(parameters, message):
    with pytest.raises(ValueError, match=message):
        RidgeCV(**parameters).fit(*problem(20, 2)[:2])


@pytest.mark.parametrize("shape", [(40, 3), (8, 20)])
def test_a_row_that_has_a_huge_column_to_itself(shape):
    X, y, _ = problem(*shape)
    alone = np.column_stack([X, 1e10 * (np.arange(len(y)) == 0)])
    found = RidgeCV([1.0], store_cv_results=True).fit(alone, y).cv_results_[0]
    assert_allclose(found, (peer.Ridge().fit(X[1:], y[1:]).predict(X[:1]) - y[0]) ** 2)


@pytest.mark.parametrize(
    "scoring", ["neg_max_error", lambda model, X, y: -abs(model.predict(X) - y).mean()]
)
def test_a_scorer_that_takes_no_weights(scoring):
    X, y, weights = problem(60, 4)
    with pytest.warns(UserWarning, match="does not support sample_weight"):
        assert_agrees_with_scikit_learn(X, y, weights, cv=3, scoring=scoring)


def test_groups_are_routed_to_the_splitter():
    (X, y, _), groups = problem(60, 4), np.arange(60) % 7
    with config_context(enable_metadata_routing=True):
        ours, theirs = (
            make_pipeline(kind(ALPHAS, cv=GroupKFold(3))).fit(X, y, groups=groups)[0]
            for kind in (RidgeCV, peer.RidgeCV)
        )
    assert ours.best_score_ == pytest.approx(theirs.best_score_)
