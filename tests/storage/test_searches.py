import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.stats import loguniform
from sklearn import clone, model_selection
from sklearn.metrics import make_scorer, r2_score
from sklearn.model_selection import KFold
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, StandardScaler
from storage.files import round_trip

import sapwood

X = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 3)), columns=list("abc"))
y = X.a + (X.b > 0)
ALPHAS = {"alpha": [0.1, 10]}


@pytest.mark.parametrize("refit", ["r2", False])
def test_a_search_is_kept_whole(file, refit):
    pipeline = Pipeline([("scale", StandardScaler()), ("model", sapwood.Ridge())])
    scalers = [MinMaxScaler(), "passthrough", FunctionTransformer(np.arcsinh)]
    grid = [{"scale": scalers, "model__alpha": np.logspace(0, 1, 2)}, {"model": [sapwood.Lasso()]}]
    search = sapwood.GridSearchCV(pipeline, grid, scoring=["r2", "neg_max_error"], refit=refit)
    unfitted = round_trip(search, file)
    loaded = round_trip(search.fit(X, y), file)
    assert repr(sorted(vars(loaded).items())) == repr(sorted(vars(search).items()))
    for again in unfitted, clone(loaded):
        scores = again.fit(X, y).cv_results_["mean_test_r2"]
        assert_array_equal(scores, loaded.cv_results_["mean_test_r2"])
    if refit:
        assert_array_equal(loaded.predict(X), search.predict(X))
        assert loaded.score(X, y) == search.score(X, y)


@pytest.mark.parametrize(
    ("code", "name"),
    [
        ({"cv": KFold(3)}, "KFold"),
        ({"scoring": lambda model, X, y: model.score(X, y)}, "<lambda>"),
        ({"scoring": {"fit": make_scorer(r2_score)}, "refit": "fit"}, "Scorer"),
        ({"refit": lambda results: 1}, "<lambda>"),
        ({"param_distributions": {"alpha": loguniform(0.1, 10)}}, "loguniform"),
        ({"param_distributions": [{"alpha": loguniform(0.1, 10)}]}, "loguniform"),
    ],
)
def test_code_is_left_out_and_is_asked_for_again_by_a_refit(file, code, name):
    search = sapwood.RandomizedSearchCV(sapwood.Ridge(), ALPHAS, n_iter=2, random_state=0)
    loaded = round_trip(round_trip(search.set_params(**code).fit(X, y), file), file)
    with pytest.raises((TypeError, ValueError), match=f"{name}, which was left out"):
        loaded.fit(X, y)
    assert_array_equal(loaded.predict(X), search.predict(X))
    assert loaded.set_params(**code).fit(X, y).best_params_ == search.best_params_


def test_code_among_the_candidates_is_left_out(file):
    search = sapwood.GridSearchCV(sapwood.RidgeCV(), {"cv": [KFold(2), KFold(3)]}).fit(X, y)
    loaded = round_trip(search, file)
    assert_array_equal(loaded.predict(X), search.predict(X))
    assert "KFold, which was left out" in repr(loaded.cv_results_["param_cv"][0])


@pytest.mark.parametrize(
    "grid",
    [{"model__cv": [KFold(2), 3]}, [{"model": [sapwood.Ridge(), sapwood.RidgeCV(cv=KFold())]}]],
)
def test_a_refit_never_runs_with_only_some_of_its_candidates(file, grid):
    search = sapwood.GridSearchCV(Pipeline([("model", sapwood.RidgeCV())]), grid)
    with pytest.raises(TypeError, match="KFold, which was left out"):
        round_trip(search, file).fit(X, y)


def test_other_searches_and_code_that_predicts_are_refused(file):
    with pytest.raises(TypeError, match=r"sklearn.*GridSearchCV"):
        sapwood.save(model_selection.GridSearchCV(sapwood.Ridge(), ALPHAS), file)
    pipeline = Pipeline([("change", FunctionTransformer()), ("model", sapwood.Ridge())])
    search = sapwood.GridSearchCV(pipeline, {"change__func": [lambda X: X]}).fit(X, y)
    with pytest.raises(TypeError, match=r"best_estimator_.*func.*<lambda>"):
        sapwood.save(search, file)
    assert not file.exists()
