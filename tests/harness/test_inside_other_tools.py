"""Our estimators give scikit-learn's answers inside the tools that people wrap them in."""

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from public_estimators import for_each, make, standard_problem, target
from scipy import sparse
from sklearn import ensemble, linear_model, tree
from sklearn.base import is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.callback import FitCallback
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.metrics import get_scorer
from sklearn.model_selection import GroupKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import sapwood

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
X, SIGNAL = standard_problem(400)


def small(kind):
    return make(kind, n_estimators=30, alpha=0.01)


@for_each()
def test_inspection_finds_the_columns_that_matter(kind):
    model = make_pipeline(StandardScaler(), small(kind))
    model.fit(X, y := target(model, SIGNAL))
    rises = permutation_importance(model, X, y, n_repeats=2, random_state=0).importances_mean
    assert rises.argsort().tolist() == [2, 1, 0]
    curve = partial_dependence(model[-1], X, [0], grid_resolution=3)["average"][-1]
    assert curve[0] < curve[-1]


@for_each(lambda model: not type(model).__name__.startswith(("MLP", "Bagging")))
def test_selectors_drop_the_idle_column(kind):
    model = make(kind, n_estimators=30, alpha=0.01)
    y = target(model, SIGNAL)
    for selector in (
        RFE(model, n_features_to_select=2),
        SelectFromModel(model, threshold="median"),
    ):
        assert selector.fit(X, y).get_support().tolist() == [True, True, False]


@for_each(is_classifier)
def test_calibration_gives_probabilities_that_fit(kind):
    y = SIGNAL + np.random.default_rng(1).normal(size=len(X)) > 0.5
    chances = CalibratedClassifierCV(small(kind), cv=3).fit(X, y).predict_proba(X)[:, 1]
    assert chances.mean() == pytest.approx(y.mean(), abs=0.03)
    assert chances[y].mean() > chances[~y].mean() + 0.1


def test_metadata_is_routed_as_to_scikit_learn_s_own():
    params = {"sample_weight": np.arange(400) % 3 + 0.5, "groups": np.arange(400) // 40}

    def scores(library):
        scaler = StandardScaler().set_fit_request(sample_weight=False)
        model = make_pipeline(scaler, library.Ridge(100).set_fit_request(sample_weight=True))
        scorer = get_scorer("r2").set_score_request(sample_weight=True)
        return cross_validate(model, X, SIGNAL, cv=GroupKFold(), scoring=scorer, params=params)

    def best_score(library):
        scorer = get_scorer("neg_brier_score").set_score_request(sample_weight=False)
        model = library.LogisticRegressionCV(
            Cs=[1], l1_ratios=[0], scoring=scorer, tol=1e-8, use_legacy_attributes=False
        )
        return model.fit(X, SIGNAL > 0, params["sample_weight"]).scores_

    with sklearn.config_context(enable_metadata_routing=True):
        assert_allclose(scores(sapwood)["test_score"], scores(linear_model)["test_score"])
        assert_allclose(best_score(sapwood), best_score(linear_model), rtol=1e-4)


def test_optuna_tunes_a_booster():
    optuna = pytest.importorskip("optuna")

    def objective(trial):
        rounds = trial.suggest_categorical("rounds", [1, 50])
        model = sapwood.HistGradientBoostingRegressor(max_iter=rounds)
        return sapwood.model_selection.cross_val_score(model, X, SIGNAL).mean()

    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.RandomSampler(0))
    study.optimize(objective, n_trials=12, n_jobs=2)
    assert study.best_params == {"rounds": 50}


class Listener(FitCallback):
    n_fits = 0

    def setup(self, estimator, context): ...

    def on_fit_task_begin(self, estimator, context): ...

    def on_fit_task_end(self, estimator, context): ...

    def teardown(self, estimator, context):
        self.n_fits += 1


def test_a_search_s_callbacks_and_its_own_loop_are_honoured():
    class Stingy(sapwood.GridSearchCV):
        def _run_search(self, evaluate_candidates):
            evaluate_candidates([{"alpha": 7}])

    grid = {"alpha": [1, 1e4]}
    assert Stingy(sapwood.Ridge(), grid).fit(X, SIGNAL).best_params_ == {"alpha": 7}
    search = sapwood.GridSearchCV(sapwood.Ridge(), grid).set_callbacks(listener := Listener())
    assert search.fit(X, SIGNAL).best_params_ == {"alpha": 1}
    assert listener.n_fits == 1


def test_a_search_with_its_own_loop_keeps_the_rules_of_a_fit():
    class Stingy(sapwood.GridSearchCV):
        def _run_search(self, evaluate_candidates):
            evaluate_candidates([{"alpha": 7}])

    search = Stingy(sapwood.Ridge(), {}, cv=[(np.arange(200), np.arange(200, 399))])
    before, spoilt = search.fit(X, SIGNAL).predict(X), np.append(SIGNAL[:-1], np.nan)
    with pytest.raises(ValueError, match="NaN"):  # only the refit meets the last row
        search.fit(X, spoilt)
    assert_array_equal(search.predict(X), before)
    with pytest.raises((TypeError, ValueError), match="Dask"):
        search.fit(pytest.importorskip("dask.array").from_array(X), SIGNAL)


@pytest.mark.parametrize(
    ("module", "name", "settings"),
    [
        (tree, "DecisionTreeRegressor", {}),
        (ensemble, "HistGradientBoostingRegressor", {"min_samples_leaf": 1, "max_iter": 1}),
    ],
)
def test_a_new_gap_goes_right_between_equal_children(module, name, settings):
    models = (getattr(each, name)(**settings).fit([[0], [1]], [0, 1]) for each in (module, sapwood))
    assert_allclose(*(model.predict([[np.nan]]) for model in models))


@pytest.mark.parametrize("kind", [sapwood.ExtraTreesClassifier, sapwood.GradientBoostingClassifier])
def test_wide_sparse_rows_get_the_answers_of_dense_ones(kind):
    rows = sparse.random(3000, 400, 0.02, "csr", random_state=0)
    model = make(kind, n_estimators=12, max_depth=9).fit(rows, rows[:, 300:].sum(axis=1).A1 > 1)
    for method in ("predict_proba", "apply"):
        assert_array_equal(getattr(model, method)(rows), getattr(model, method)(rows.toarray()))
