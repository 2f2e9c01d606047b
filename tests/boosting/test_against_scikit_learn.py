"""Where its answer is determined, scikit-learn's boosters must give ours.

Columns have few enough values for a bin each, and leaves are large, so no two splits tie.
"""

import numpy as np
import pandas as pd
import pytest
import sklearn.ensemble
from numpy.testing import assert_allclose
from public_estimators import answers
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import mean_absolute_error

import sapwood

rng = np.random.default_rng(0)
X = rng.integers(-60, 60, (2000, 5)) / 32
signal = X[:, 0] + np.sin(3 * X[:, 1]) + X[:, 2] * X[:, 3] + rng.normal(size=2000) / 2
weights = rng.lognormal(size=2000)
TARGETS = {
    "number": signal,
    "positive": np.exp(signal / 2),
    "two": signal > 0.5,
    "three": np.array(list("abc"))[np.digitize(signal, [-1, 1])],
}


def both(family, target, X=X, fit=None, **settings):
    name = family + ("Regressor" if target in ("number", "positive") else "Classifier")
    return [
        getattr(module, name)(random_state=0, **settings).fit(X, TARGETS[target], **(fit or {}))
        for module in (sapwood, sklearn.ensemble)
    ]


def assert_alike(models, X=X, atol=1e-5):
    assert_allclose(*(answers(model, X) for model in models), atol=atol)


@pytest.mark.parametrize(
    ("target", "loss"),
    [
        ("number", "squared_error"),
        ("positive", "poisson"),
        ("positive", "gamma"),
        ("two", "log_loss"),
        ("three", "log_loss"),
    ],
)
@pytest.mark.parametrize("fit", [{}, {"sample_weight": weights}])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"max_depth": 3, "max_leaf_nodes": None, "l2_regularization": 7.0},
        {"interaction_cst": [[0, 1], [1, 2]]},
        {"interaction_cst": "pairwise"},
        {"interaction_cst": "no_interactions"},
    ],
)
def test_histogram_boosting(target, loss, fit, settings):
    holed = np.where(rng.random(X.shape) < [0, 0.2, 0, 0.05, 0], np.nan, X)
    settings = {"loss": loss, "max_iter": 8, "max_leaf_nodes": 6, "min_samples_leaf": 60} | settings
    assert_alike(both("HistGradientBoosting", target, holed, fit, **settings), holed)


@pytest.mark.parametrize("target", ["number", "two"])
def test_monotonic_fits_are_as_good(target):
    """It scores a clipped value by an approximation, so the trees differ."""
    models = both("HistGradientBoosting", target, monotonic_cst=[1, -1, 0, 1, 0])
    ours, theirs = (model.score(X, TARGETS[target]) for model in models)
    assert ours > theirs - 0.015


@pytest.mark.parametrize(
    "settings", [{"loss": "absolute_error"}, {"loss": "quantile", "quantile": 0.8}]
)
def test_histogram_quantiles_are_as_good(settings):
    """Its quantiles interpolate, and signs make ties, so only the quality can be compared."""
    share = settings.get("quantile", 0.5)
    ours, theirs = (
        signal - m.predict(X) for m in both("HistGradientBoosting", "number", **settings)
    )
    assert (ours < 0).mean() == pytest.approx(share, abs=0.02)
    assert (ours * (share - (ours < 0))).mean() < 1.04 * (theirs * (share - (theirs < 0))).mean()


def test_categories():
    frame = pd.DataFrame({"x": X[:, 0], "level": pd.Categorical((X[:, 1] * 4).round())})
    models = both("HistGradientBoosting", "number", frame, max_iter=6, max_leaf_nodes=3)
    assert_alike(models, frame)
    table = np.column_stack([X[:, 0], frame["level"].cat.codes])
    for given, columns in (table, [1]), (table, [False, True]), (frame.astype(float), ["level"]):
        model = sapwood.HistGradientBoostingRegressor(
            max_iter=6, max_leaf_nodes=3, categorical_features=columns
        )
        assert_allclose(model.fit(given, signal).predict(given), models[0].predict(frame))
        assert model.is_categorical_.tolist() == [False, True]


@pytest.mark.parametrize(
    ("target", "scoring"),
    [
        ("number", "loss"),
        ("number", None),
        ("number", "neg_mean_absolute_error"),
        ("three", "loss"),
        ("two", "roc_auc"),
        ("number", lambda model, X, y: -mean_absolute_error(y, model.predict(X))),
    ],
)
def test_early_stopping(target, scoring):
    new = rng.integers(-60, 60, (300, 5)) / 32
    fit = {"X_val": X[:300], "y_val": rng.permutation(TARGETS[target][:300])}
    settings = {
        "max_leaf_nodes": 4,
        "min_samples_leaf": 60,
        "n_iter_no_change": 4,
        "early_stopping": True,
    }
    ours, theirs = both("HistGradientBoosting", target, fit=fit, scoring=scoring, **settings)
    assert ours.n_iter_ == theirs.n_iter_ < 50
    assert_allclose(ours.train_score_, theirs.train_score_, atol=1e-6)
    assert_allclose(ours.validation_score_, theirs.validation_score_, atol=1e-6)
    assert len(list(ours.staged_predict(new))) == ours.n_iter_


@pytest.mark.parametrize(
    ("target", "loss"),
    [
        ("number", "squared_error"),
        ("number", "huber"),
        ("two", "log_loss"),
        ("two", "exponential"),
        ("three", "log_loss"),
    ],
)
@pytest.mark.parametrize(
    "settings", [{}, {"init": "zero", "max_leaf_nodes": 5, "max_depth": None}, {"ccp_alpha": 1e-3}]
)
def test_exact_boosting(target, loss, settings):
    settings = {"loss": loss, "n_estimators": 8, "min_samples_leaf": 60} | settings
    ours, theirs = models = both(
        "GradientBoosting", target, fit={"sample_weight": weights}, **settings
    )
    assert_alike(models, atol=1e-9)
    assert_allclose(ours.train_score_, theirs.train_score_)
    assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-9)
    assert ours.estimators_.shape == theirs.estimators_.shape
    assert ours.apply(X).shape == theirs.apply(X).shape
    assert_allclose(
        ours.estimators_[3, -1].predict(X), theirs.estimators_[3, -1].predict(X), atol=1e-9
    )
    if "init" not in settings:
        assert_allclose(answers(ours.init_, X[:2]), answers(theirs.init_, X[:2]))
    staged = "staged_predict" if target == "number" else "staged_predict_proba"
    assert_allclose(*(list(getattr(model, staged)(X[:50])) for model in models), atol=1e-9)


@pytest.mark.parametrize(
    "settings", [{"loss": "absolute_error"}, {"loss": "quantile", "alpha": 0.2}]
)
def test_exact_quantiles(settings):
    fit = {"sample_weight": weights}
    assert_alike(
        both("GradientBoosting", "number", fit=fit, n_estimators=1, min_samples_leaf=60, **settings)
    )


@pytest.mark.parametrize(
    ("target", "init"),
    [
        ("number", sapwood.LinearRegression()),
        ("two", LogisticRegression()),
        ("three", LogisticRegression()),
    ],
)
def test_an_initial_estimator(target, init):
    assert_alike(both("GradientBoosting", target, init=init, n_estimators=5, min_samples_leaf=60))


@pytest.mark.parametrize("target", ["number", "three"])
def test_exact_sampling_and_stopping_are_as_good(target):
    settings = {"subsample": 0.5, "n_iter_no_change": 5, "n_estimators": 2000, "learning_rate": 0.3}
    ours, theirs = both("GradientBoosting", target, **settings)
    assert 10 < ours.n_estimators_ == len(ours.oob_scores_) == len(ours.train_score_) < 300
    assert_allclose(ours.oob_improvement_[1:], -np.diff(ours.oob_scores_))
    assert ours.oob_improvement_[0] == pytest.approx(theirs.oob_improvement_[0], rel=0.3)
    assert ours.oob_scores_[:10].mean() == pytest.approx(theirs.oob_scores_[:10].mean(), rel=0.15)


@pytest.mark.parametrize("verbose", [1, 2])
@pytest.mark.parametrize("subsample", [1.0, 0.5])
def test_verbose_reports_the_same_rounds(verbose, subsample, capsys):
    tables = []
    for library in (sapwood, sklearn.ensemble):
        model = library.GradientBoostingRegressor(verbose=verbose, subsample=subsample)
        model.set_params(n_estimators=35).fit(X[:200], signal[:200])
        header, *rows = map(str.split, capsys.readouterr().out.splitlines())
        rounds = [int(row[0]) for row in rows]
        shown = [float(row[1]) for row in rows]
        assert_allclose(shown, model.train_score_[np.subtract(rounds, 1)], atol=1e-4)
        tables.append((header, rounds))
    assert tables[0] == tables[1]


@pytest.mark.parametrize("init", [sapwood.Ridge(), LogisticRegression])
def test_a_start_without_probabilities_is_refused(init):
    with pytest.raises(ValueError, match=r"'init'.*an estimator with predict_proba"):
        sapwood.GradientBoostingClassifier(init=init).fit(X, TARGETS["two"])
