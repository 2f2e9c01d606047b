"""The functions and searches give what scikit-learn's give, for our models and for its own."""

import inspect

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
import sklearn.linear_model
import sklearn.model_selection as peer
import sklearn.tree
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA, KernelPCA
from sklearn.exceptions import FitFailedWarning
from sklearn.metrics import make_scorer, mean_absolute_error
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MinMaxScaler, PolynomialFeatures, StandardScaler, TargetEncoder
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from sapwood import model_selection as ours
from sapwood._search.quick_scores import QUICK
from sapwood.ensemble import HistGradientBoostingClassifier, RandomForestRegressor
from sapwood.linear_model import Lasso, LogisticRegression, Ridge
from sapwood.tree import DecisionTreeClassifier, DecisionTreeRegressor

rng = np.random.default_rng(0)
X = rng.normal(size=(150, 4))
y = X[:, 0] + (X[:, 1] > 0) + rng.normal(size=150)
two, three = (y > 0.5).astype(int), np.array(["a", "b", "c"])[np.digitize(y, [0, 1])]
weights, groups = rng.uniform(0.5, 2, 150), np.arange(150) // 7


def assert_same(found, expected):
    assert list(found) == list(expected)
    for name in expected:
        if name.startswith("param"):
            assert list(map(repr, found[name])) == list(map(repr, expected[name]))
            assert getattr(found[name], "dtype", None) == getattr(expected[name], "dtype", None)
        elif "time" in name:
            assert np.shape(found[name]) == np.shape(expected[name])
        else:
            assert_allclose(found[name], expected[name], atol=1e-6, err_msg=name, strict=True)


def search_both(estimator, grid, *data, kind="GridSearchCV", fit=None, **options):
    found, expected = (
        getattr(module, kind)(estimator, grid, **options).fit(*data, **fit or {})
        for module in (ours, peer)
    )
    assert_same(found.cv_results_, expected.cv_results_)
    for name in "best_index_", "n_splits_", "multimetric_":
        assert getattr(found, name, None) == getattr(expected, name, None)
    if options.get("refit", True):
        assert_array_equal(found.predict(data[0]), expected.predict(data[0]))
        assert found.score(*data) == expected.score(*data)
    return found


@pytest.mark.parametrize(
    "name",
    [
        "cross_val_score",
        "cross_validate",
        "cross_val_predict",
        "validation_curve",
        "GridSearchCV",
        "RandomizedSearchCV",
    ],
)
def test_takes_the_same_arguments(name):
    found, expected = (
        [
            (each.name, each.kind, repr(each.default))
            for each in inspect.signature(getattr(module, name)).parameters.values()
            if each.name != "client"
        ]
        for module in (ours, peer)
    )
    # Those that can only be given by name may come in any order.
    assert sorted(found) == sorted(expected)
    assert [each for each in found if each[1] != inspect.Parameter.KEYWORD_ONLY] == [
        each for each in expected if each[1] != inspect.Parameter.KEYWORD_ONLY
    ]


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(
    [
        ours.GridSearchCV(Ridge(), {"alpha": [0.1, 1]}, cv=2, error_score="raise"),
        ours.RandomizedSearchCV(
            DecisionTreeClassifier(random_state=0),
            {"max_depth": [3, 4]},
            n_iter=2,
            cv=2,
            error_score="raise",
            random_state=0,
        ),
    ],
    expected_failed_checks=lambda _: {
        "check_supervised_y_2d": "scikit-learn's searches fail it too"
    },
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("scoring", [*QUICK, None, "neg_brier_score", "neg_max_error"])
def test_each_metric(scoring, weighted):
    fit = {"sample_weight": weights} if weighted else {}
    options = {"scoring": scoring, "return_train_score": True, "refit": False, "cv": 3}
    search_both(
        DecisionTreeRegressor(random_state=0), {"max_depth": [1, 3]}, X, y, fit=fit, **options
    )
    for target in two, three, 2 * two - 1, two + 1, two.astype(bool):
        search_both(LogisticRegression(), {"C": [1e-6, 1]}, X, target, fit=fit, **options)
        search_both(GaussianNB(), {}, X, target, fit=fit, **options)


@pytest.mark.parametrize(
    "form", [np.asfortranarray, np.ndarray.tolist, sparse.coo_array, pd.DataFrame, pl.DataFrame]
)
@pytest.mark.parametrize(
    ("estimator", "grid"),
    [
        (Lasso(), {"alpha": [0.1, 0.01, 1], "fit_intercept": [True, False]}),
        (
            RandomForestRegressor(random_state=0),
            [{"n_estimators": [2, 5]}, {"n_estimators": [3], "max_features": [1, 1.0]}],
        ),
        (sklearn.linear_model.Ridge(), {"alpha": np.array([1.0, 30])}),
    ],
)
def test_each_form_of_table(form, estimator, grid):
    search_both(
        estimator,
        grid,
        form(X),
        pd.Series(y, index=np.arange(150)[::-1]),
        cv=peer.ShuffleSplit(3, random_state=0),
    )


@pytest.mark.filterwarnings("ignore:The scoring")
@pytest.mark.parametrize("refit", ["error", False, lambda results: 1])
def test_several_metrics_groups_and_weights(refit):
    scoring = {
        "error": make_scorer(mean_absolute_error, greater_is_better=False),
        "fit": "r2",
        "largest": "neg_max_error",
    }
    fit = {"groups": groups, "sample_weight": weights}
    found, expected = (
        module.GridSearchCV(
            Ridge(), {"alpha": [100, 1, 10]}, scoring=scoring, refit=refit, cv=peer.GroupKFold(3)
        ).fit(X, y, **fit)
        for module in (ours, peer)
    )
    assert_same(found.cv_results_, expected.cv_results_)
    assert getattr(found, "best_params_", None) == getattr(expected, "best_params_", None)
    assert list(found.scorer_) == list(scoring)
    with pytest.raises(ValueError, match="refit"):
        found.set_params(refit=True).fit(X, y, **fit)


def test_a_scorer_sees_each_candidates_own_parameters():
    def scoring(model, X, y):
        return {"limit": model.max_depth, "depth": model.get_depth()}

    search_both(
        DecisionTreeRegressor(random_state=0),
        {"max_depth": [2, 50, 60]},
        X,
        y,
        scoring=scoring,
        refit="depth",
    )


def test_random_candidates_are_the_same():
    space = {"learning_rate": stats.uniform(0.1, 0.5), "max_iter": stats.randint(1, 9)}
    search_both(
        HistGradientBoostingClassifier(random_state=0),
        space,
        X,
        three,
        kind="RandomizedSearchCV",
        n_iter=4,
        random_state=1,
    )


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_pipelines(n_jobs):
    pipeline = Pipeline(
        [
            ("scale", StandardScaler(copy=False)),
            ("powers", PolynomialFeatures()),
            ("model", Ridge()),
        ]
    )
    grid = [
        {
            "scale": [MinMaxScaler(copy=False), "passthrough", None],
            "powers__degree": [1, 2],
            "model__alpha": [1, 50],
        },
        {
            "powers": [PCA(2, copy=False)],
            "model": [sklearn.linear_model.Ridge(copy_X=False), Lasso()],
            "model__alpha": [0.1, 0.2],
        },
        {"verbose": [False]},
    ]
    found, expected = (
        module.GridSearchCV(
            pipeline, grid, n_jobs=n_jobs, return_train_score=True, refit=False
        ).fit(X.copy(), y, model__sample_weight=weights)
        for module in (ours, peer)
    )
    # scikit-learn scores the training rows as its in-place steps have left them.
    assert_allclose(
        found.cv_results_["mean_test_score"], expected.cv_results_["mean_test_score"], atol=1e-7
    )


def test_a_step_that_treats_its_own_rows_differently():
    pipeline = make_pipeline(TargetEncoder(cv=peer.KFold(3)), Ridge())
    search_both(pipeline, {"ridge__alpha": [1, 9]}, X.round(), y, return_train_score=True)


def test_distances_between_rows_and_models_without_a_target():
    search_both(SVC(kernel="precomputed"), {"C": [0.01, 1]}, X @ X.T, three)
    search_both(KMeans(random_state=0, n_init=1), {"n_clusters": [2, 3]}, X)


def test_a_candidate_decides_whether_it_takes_distances():
    search_both(SVC(), {"kernel": ["precomputed", "linear"]}, X @ X.T, three)
    search_both(SVC(kernel="precomputed"), {"kernel": ["rbf"]}, X @ X.T, three)
    pipeline = Pipeline([("first", KernelPCA(2, random_state=0)), ("last", Ridge())])
    search_both(pipeline, {"first__kernel": ["precomputed", "linear"]}, X @ X.T, y)


def test_a_weighted_search_inside_another():
    inner, grid = ours.GridSearchCV(Ridge(), {"alpha": [1, 30]}), {"cv": [2, 3]}
    with pytest.warns(UserWarning, match="does not support sample_weight"):
        search_both(inner, grid, X, y, fit={"sample_weight": weights})


@pytest.mark.parametrize("scoring", [[["r2"]], [], ["r2", "r2"], [len], {1: "r2"}])
def test_a_malformed_list_of_metrics_is_refused(scoring):
    with pytest.raises(ValueError, match=r"scoring|dict|list"):
        ours.cross_validate(Ridge(), X, y, scoring=scoring)


def test_a_scorer_that_changes_its_target():
    def scorer(model, X, y):
        y -= model.predict(X)
        return -np.abs(y).mean()

    search_both(Ridge(), {"alpha": [1, 30]}, X, y, scoring=scorer, refit=False)


@pytest.mark.parametrize("model", [DecisionTreeRegressor, sklearn.tree.DecisionTreeRegressor])
def test_failures(model):
    search = ours.GridSearchCV(model(random_state=0), {"max_depth": [2, -1, 3]}, error_score=-9)
    with pytest.warns(FitFailedWarning, match=r"(?s)5 fits failed out of a total of 15.*max_depth"):
        scores = search.fit(X, y).cv_results_["mean_test_score"]
    assert scores[1] == -9
    assert scores[2] == pytest.approx(
        peer.cross_val_score(model(max_depth=3, random_state=0), X, y).mean()
    )
    with pytest.raises(ValueError, match="max_depth"):
        search.set_params(error_score="raise").fit(X, y)
    assert_array_equal(search.cv_results_["mean_test_score"], scores)
    with pytest.raises(ValueError, match="All the 5 fits failed"):
        ours.cross_val_score(model(max_depth=-1), X, y)
    with pytest.raises(ValueError, match="Invalid parameter 'depth'"):
        ours.GridSearchCV(model(), {"depth": [1]}).fit(X, y)
    with pytest.raises(ValueError, match="scoring"):
        ours.cross_validate(model(), X, y, scoring={"a": "r2", "b": 5})
    with pytest.warns(UserWarning, match="Scoring failed"):
        found = ours.cross_validate(model(), X, y, scoring=["r2", "accuracy"], error_score=7)
    assert (found["test_accuracy"] == 7).all()
    assert (found["test_r2"] < 1).all()


def test_cross_validate_and_the_validation_curve():
    options = {
        "cv": peer.TimeSeriesSplit(3),
        "params": {"sample_weight": weights},
        "scoring": "neg_mean_absolute_error",
    }
    returns = dict.fromkeys(["return_train_score", "return_estimator", "return_indices"], True)
    model = make_pipeline(StandardScaler(), Ridge())
    found, expected = (
        module.cross_validate(
            model, X, y, **options | returns | {"params": {"ridge__sample_weight": weights}}
        )
        for module in (ours, peer)
    )
    for first, second in zip(found.pop("estimator"), expected.pop("estimator"), strict=True):
        assert_allclose(first.predict(X), second.predict(X))
    assert repr(found.pop("indices")) == repr(expected.pop("indices"))
    assert_same(found, expected)
    options |= {"param_name": "alpha", "param_range": np.geomspace(1e-3, 1, 4)}
    assert_allclose(*(module.validation_curve(Lasso(), X, y, **options) for module in (ours, peer)))


@pytest.mark.parametrize(
    "method", ["predict", "predict_proba", "predict_log_proba", "decision_function"]
)
def test_cross_val_predict(method):
    cv, rare = (
        peer.KFold(4, shuffle=True, random_state=0),
        np.where(np.arange(150) == 3, "b2", three),
    )
    for target in two, three:
        found, expected = (
            m.cross_val_predict(LogisticRegression(), X, target, cv=cv, method=method)
            for m in (ours, peer)
        )
        assert_array_equal(found, expected) if method == "predict" else assert_allclose(
            found, expected
        )
    with pytest.warns(RuntimeWarning, match="class"):
        found, expected = (
            m.cross_val_predict(LogisticRegression(), X, rare, cv=cv, method=method)
            for m in (ours, peer)
        )
    assert_array_equal(found, expected) if method == "predict" else assert_allclose(found, expected)
    with pytest.raises(ValueError, match="partitions"):
        ours.cross_val_predict(
            LogisticRegression(), X, two, cv=peer.TimeSeriesSplit(), method=method
        )


def test_cross_val_predict_with_several_outputs():
    model, target = (
        DecisionTreeClassifier(max_depth=2, random_state=0),
        np.c_[two, np.digitize(y, [0, 1])],
    )
    found, expected = (
        m.cross_val_predict(model, X, target, method="predict_proba") for m in (ours, peer)
    )
    for first, second in zip(found, expected, strict=True):
        assert_array_equal(first, second)


@pytest.mark.parametrize("several", [False, True])
def test_metadata_routing(several):
    with sklearn.config_context(enable_metadata_routing=True):
        model = Ridge().set_fit_request(sample_weight="for_fit")
        scoring = make_scorer(mean_absolute_error).set_score_request(sample_weight=True)
        scoring = (
            {
                "a": scoring,
                "b": make_scorer(mean_absolute_error).set_score_request(sample_weight=False),
            }
            if several
            else scoring
        )
        given = {"for_fit": weights, "sample_weight": weights[::-1], "groups": groups}
        options = {"cv": peer.GroupKFold(3), "scoring": scoring}
        assert_same(*(m.cross_validate(model, X, y, params=given, **options) for m in (ours, peer)))
        search_both(model, {"alpha": [1, 9]}, X, y, fit=given, refit=False, **options)


@pytest.mark.parametrize(
    "model",
    [DecisionTreeClassifier(max_depth=2, random_state=0), LogisticRegression(), GaussianNB()],
)
def test_a_class_that_is_missing_from_a_fold(model):
    labels = np.where(np.arange(150) == 70, 1, 2 * two)
    with pytest.warns(Warning, match="least populated|missing from some training fold") as caught:
        scores = ours.cross_val_score(model, X, labels, scoring="neg_log_loss")
    assert any("[1] are missing" in str(each.message) for each in caught)
    expected = [
        -sklearn.metrics.log_loss(
            labels[test],
            np.insert(shares, [1] * (3 - shares.shape[1]), 0, axis=1),
            labels=[0, 1, 2],
        )
        for train, test in peer.StratifiedKFold().split(X, labels)
        for shares in [sklearn.clone(model).fit(X[train], labels[train]).predict_proba(X[test])]
    ]
    assert_allclose(scores, expected)
