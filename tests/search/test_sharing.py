"""Shared work gives the models of separate fits, and learns nothing from held-out rows."""

import gc
import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin, clone, is_classifier
from sklearn.model_selection import KFold, ParameterGrid, ShuffleSplit
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from sapwood._core.threads import Stopped, stop_flag
from sapwood._data.folds import Fold, whole
from sapwood._search import progress, trials
from sapwood._search.engine import run_trials
from sapwood._search.plan import Entry
from sapwood.ensemble import RandomForestRegressor
from sapwood.linear_model import ElasticNet, Lasso, LinearRegression, LogisticRegression, Ridge
from sapwood.model_selection import GridSearchCV, cross_val_score
from sapwood.svm import LinearSVC

LINEAR = [
    (LinearRegression(), {"fit_intercept": [True, False], "positive": [True, False]}),
    (Ridge(), {"alpha": [3, 0, 0.01, 100], "fit_intercept": [True, False]}),
    (Lasso(tol=1e-12), {"alpha": [0.01, 0.3, 0, 0.1], "positive": [True, False]}),
    (ElasticNet(tol=1e-12), {"alpha": [0.01, 0.3], "l1_ratio": [0, 0.4]}),
    (
        LogisticRegression(tol=1e-12, class_weight="balanced"),
        {"C": [10, 0.1, 1], "l1_ratio": [0, 0.5]},
    ),
    (LinearSVC(tol=1e-12), {"C": [1, 0.01], "loss": ["hinge", "squared_hinge"]}),
]


def problem(model, seed):
    rng = np.random.default_rng(seed)
    n, d = [(200, 6), (60, 140), (400, 150)][seed % 3]
    X = rng.normal(size=(n, d)) * (rng.random((n, d)) < 0.5)
    y = X[:, 0] - X[:, 1] + rng.normal(size=n)
    y = np.digitize(y, [-1, 1][: 1 + seed % 2]) if is_classifier(model) else y
    splits = (ShuffleSplit(3, random_state=seed) if seed > 3 else KFold(3)).split(X)
    folds = [*(Fold(*split) for split in splits), whole(n)]
    arguments = {"sample_weight": rng.integers(0, 3, n)} if seed % 2 else {}
    return sparse.csr_array(X) if seed in (2, 3) else X, y, folds, arguments


def shared_models(model, grid, X, y, folds, arguments):
    entries = [Entry(model, changes, arguments) for changes in ParameterGrid(grid)]

    def observe(trial):
        return trial.model, trial.response("predict", trial.test) if len(trial.test.rows) else None

    return [[each.value for each in row] for row in run_trials(entries, X, y, folds, observe)]


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(("model", "grid"), LINEAR, ids=repr)
def test_linear_paths_equal_separate_fits(model, grid, seed, monkeypatch):
    X, y, folds, arguments = problem(model, seed)
    with monkeypatch.context() as patch:
        patch.delattr(trials.Stage, "fit")  # so that a plain fit cannot stand in
        found = shared_models(model, grid, X, y, folds, arguments)
    for changes, row in zip(ParameterGrid(grid), found, strict=True):
        for (train, test), (shared, predictions) in zip(folds, row, strict=True):
            cut = {name: values[train] for name, values in arguments.items()}
            alone = clone(model).set_params(**changes).fit(X[train], y[train], **cut)
            assert vars(shared).keys() == vars(alone).keys()
            assert shared.get_params() == alone.get_params()
            assert_allclose(shared.coef_, alone.coef_, atol=2e-4, strict=True)
            assert_allclose(shared.intercept_, alone.intercept_, atol=2e-4, strict=True)
            if len(test):
                assert_allclose(predictions, shared.predict(X[test]), atol=1e-10)


@pytest.mark.parametrize("in_pipeline", [False, True])
@pytest.mark.parametrize("seed", [0, 1, 2, 4])
@pytest.mark.parametrize(("model", "grid"), LINEAR, ids=repr)
def test_a_held_out_row_does_not_reach_its_model(model, grid, seed, in_pipeline):
    X, y, folds, arguments = problem(model, seed)
    if in_pipeline:
        model = Pipeline([("scale", StandardScaler(with_mean=False)), ("last", model)])
        grid, arguments = ({f"last__{k}": v for k, v in each.items()} for each in (grid, arguments))
    other_X, other_y, row = X.copy(), y.copy(), folds[1].test[0]
    other_X[[row]] *= 1e6
    other_y[row] = 0 if y[row] else 1
    before, after = (
        shared_models(model, grid, *table, folds, arguments)
        for table in [(X, y), (other_X, other_y)]
    )
    for first, second in zip(before, after, strict=True):
        first, second = (each[1][0][-1] if in_pipeline else each[1][0] for each in (first, second))
        assert_array_equal(first.coef_, second.coef_)
        assert_array_equal(first.intercept_, second.intercept_)


class Counted(TransformerMixin, BaseEstimator):
    fits = []  # noqa: RUF012

    def __init__(self, label=None):
        self.label = label

    def fit(self, X, y):
        self.fits.append(self.label)
        self.is_fitted_ = True
        return self

    def transform(self, X):
        X += 1  # in place
        return X


@pytest.mark.parametrize(
    ("last", "values"), [(LogisticRegression(), "C"), (GaussianNB(), "var_smoothing")]
)
def test_a_pipelines_first_steps_are_fitted_once_a_fold(last, values):
    X, y, *_ = problem(last, 0)
    pipeline, original = Pipeline([("a", Counted("a")), ("b", Counted()), ("last", last)]), X.copy()
    grid = {f"last__{values}": [0.1, 1, 2], "b__label": ["b", "c"]}
    Counted.fits.clear()
    scores = (
        GridSearchCV(pipeline, grid, cv=4, refit=False, n_jobs=1)
        .fit(X, y)
        .cv_results_["mean_test_score"]
    )
    assert sorted(Counted.fits) == sorted("abc" * 4)
    assert_array_equal(scores[:3], scores[3:])
    assert_array_equal(X, original)


def test_only_the_models_being_scored_are_kept():
    X, y, *_ = problem(Ridge(), 0)
    seen, most = [], []

    def scoring(model, X, y):
        seen.append(weakref.ref(model))
        most.append(sum(each() is not None for each in seen))
        return 0

    grid = {"max_features": [1, 2, 3], "n_estimators": [2, 4, 6]}
    gc.disable()
    try:
        GridSearchCV(RandomForestRegressor(), grid, scoring=scoring, n_jobs=2, refit=False).fit(
            X, y
        )
    finally:
        gc.enable()
    assert len(most) == 45
    assert max(most) <= 4


def test_no_candidate_is_scored_after_the_caller_gives_up():
    X, y, _, _ = problem(Ridge(), 0)
    scored = []

    def scorer(model, X, y):
        scored.append(model.alpha)
        stop_flag()[0] = 1  # as Ctrl-C does to a working thread
        return 0

    with pytest.raises(Stopped):
        GridSearchCV(Ridge(), {"alpha": [1, 2, 3]}, scoring=scorer, n_jobs=1).fit(X, y)
    assert len(scored) == 1


def test_threads_do_not_change_a_score():
    X = np.random.default_rng(0).normal(size=(20_000, 12))
    y, model = (
        X[:, 0] * X[:, 1],
        make_pipeline(StandardScaler(), RandomForestRegressor(2, max_depth=3, random_state=0)),
    )
    for each in model, Lasso(0.001):
        first, *others = (cross_val_score(each, X, y, n_jobs=n_jobs) for n_jobs in (1, 2, 7))
        for other in others:
            assert_array_equal(other, first)


@pytest.mark.parametrize(
    ("watched", "verbose", "shown"), [(True, 0, "\r"), (False, 1, "\n"), (False, 0, None)]
)
def test_progress_shows_only_where_someone_watches(watched, verbose, shown, monkeypatch, capsys):
    X, y, *_ = problem(Ridge(), 0)
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    monkeypatch.setenv("TTY_COMPATIBLE", str(int(watched)))
    cross_val_score(GridSearchCV(Ridge(), {"alpha": [1, 2]}, cv=2), X, y, cv=3, verbose=verbose)
    printed = capsys.readouterr().err
    assert "of 4 fits" not in printed  # the inner search
    assert ("1 of 3 fits" in printed and printed.endswith(shown)) if shown else not printed


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("scoring", ["r2", ["r2", "neg_max_error"]])
@pytest.mark.parametrize("train", [False, True])
def test_verbose_prints_the_scores_of_each_fit(scoring, train, capsys):
    X, y, *_ = problem(Ridge(), 0)
    settings = {"scoring": scoring, "return_train_score": train, "refit": False, "verbose": 2}
    results = GridSearchCV(Ridge(), {"alpha": [1, -1, 9]}, cv=2, **settings).fit(X, y).cv_results_
    lines = capsys.readouterr().out.splitlines()[1:]
    name = "score" if scoring == "r2" else "r2"
    score = f"{results[f'split1_test_{name}'][2]:.4g}"
    if train:
        score = f"(train={results[f'split1_train_{name}'][2]:.4g}, test={score})"
    assert len(lines) == 6
    assert "[CV 1/2] alpha=-1; failed" in lines
    assert any(line.startswith(f"[CV 2/2] alpha=9; {name}={score}") for line in lines)


@pytest.mark.filterwarnings("ignore")
def test_scores_keep_their_names_if_only_the_training_rows_have_any(capsys, monkeypatch):
    def on_many_rows(model, X, y):
        return {"size": [len(y)][len(y) < 15]}

    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    settings = {"cv": 3, "refit": False, "return_train_score": True, "verbose": 2}
    search = GridSearchCV(Ridge(), {"alpha": [1]}, scoring=on_many_rows, **settings)
    results = search.fit(np.eye(30), np.arange(30.0)).cv_results_
    assert_array_equal([results["mean_train_size"], results["mean_test_size"]], [[20], [np.nan]])
    printed = capsys.readouterr()
    assert "size=(train=20, test=nan)" in printed.out
    assert not printed.err  # the count would run into those lines
