"""Logistic regression and the linear support vector machine."""

import numpy as np
import pytest
import sklearn.linear_model as peer
import sklearn.svm
from convex_problems import classes_of, table
from numpy.testing import assert_allclose, assert_array_equal
from real_data import path
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import KFold, cross_val_score, train_test_split

import sapwood
from sapwood.linear_model import LogisticRegression, LogisticRegressionCV, SGDClassifier
from sapwood.svm import LinearSVC

pytestmark = pytest.mark.filterwarnings("error", "ignore::FutureWarning", "ignore:Inconsistent")

EXACT = {"tol": 1e-11, "max_iter": 100_000}


def problem(n_classes, n=200):
    rng = np.random.default_rng(n_classes)
    X = rng.normal(size=(n, 6))
    y = np.array(list("abcd"))[classes_of(X[:, 0] - X[:, 1] + rng.normal(size=n), n_classes)]
    return X, y, rng.uniform(0.5, 2, n)


def without_penalty(options):
    """The same model in the words of scikit-learn 1.10, which has no `penalty`."""
    others = dict(options)
    meanings = {None: {"C": np.inf}, "l1": {"l1_ratio": 1}}
    return meanings.get(others.pop("penalty", "l2"), {}) | others


def assert_same_model(ours, theirs, tolerance=5e-5):
    for name in "coef_", "intercept_":
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=tolerance, strict=True)
    assert_array_equal(ours.classes_, theirs.classes_)


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"C": np.inf, "class_weight": "balanced"},
        {"penalty": None, "fit_intercept": False},
        {"C": 0.2, "l1_ratio": 0.6, "solver": "saga", "class_weight": {"b": 3}},
        {"C": 0.2, "penalty": "elasticnet", "l1_ratio": 0.2, "solver": "saga"},
    ],
)
def test_logistic_regression_equals_the_peers(options, n_classes):
    X, y, weights = problem(n_classes)
    ours = LogisticRegression(**options).fit(X, y, weights)
    theirs = peer.LogisticRegression(**without_penalty(options), **EXACT).fit(X, y, weights)
    assert_same_model(ours, theirs)
    for method in "predict_proba", "predict_log_proba", "decision_function":
        assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=3e-4)


@pytest.mark.parametrize("penalty", ["l1", "l2"])
def test_liblinear_penalises_the_intercept(penalty):
    X, y, weights = problem(2)
    options = {"penalty": penalty, "solver": "liblinear", "C": 0.05, "intercept_scaling": 2}
    theirs = peer.LogisticRegression(**without_penalty(options), tol=1e-8).fit(X + 1, y, weights)
    assert_same_model(LogisticRegression(**options).fit(X + 1, y, weights), theirs)
    with pytest.raises(ValueError, match="multiclass"):
        LogisticRegression(**options).fit(*problem(3))


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "options",
    [
        {"class_weight": "balanced"},
        {"loss": "hinge", "C": 0.1, "class_weight": {"b": 3}},
        {"penalty": "l1", "C": 0.1, "intercept_scaling": 3},
        {"fit_intercept": False},
    ],
)
def test_the_support_vector_machine_equals_the_peers(options, n_classes):
    X, y, weights = problem(n_classes)
    theirs = sklearn.svm.LinearSVC(**options, tol=1e-9, max_iter=10**6).fit(X, y, weights)
    assert_same_model(LinearSVC(**options).fit(X, y, weights), theirs)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("spare", [0, 200])
@pytest.mark.parametrize(
    "model",
    [
        LogisticRegression(),
        LogisticRegression(l1_ratio=1),
        LogisticRegression(solver="liblinear"),
        LogisticRegressionCV(Cs=3),
        LinearSVC(),
        LinearSVC(loss="hinge"),
        LinearSVC("l1"),
    ],
    ids=repr,
)
def test_one_huge_column(model, spare, form):
    rng = np.random.default_rng(0)
    X = np.column_stack([1.8e9 + rng.uniform(0, 3e7, 500), rng.normal(size=(500, 1 + spare))])
    X[:, 2:] /= 100
    assert model.fit(form(X), X[:, 1] > 0).score(X, X[:, 1] > 0) > 0.98


def test_timestamps_a_second_apart():
    seconds = np.repeat(np.arange(60), 10)
    X = 1_800_000_000 + seconds[:, None]
    assert LogisticRegression().fit(X, seconds >= 30).score(X, seconds >= 30) == 1


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(("n", "spare"), [(200, 0), (4000, 100)])
@pytest.mark.parametrize("wholly", [True, False])
def test_separable_classes_give_a_finite_answer_and_say_why(wholly, n, spare, n_classes):
    X, y, _ = problem(n_classes, n)
    X = np.column_stack([X, np.random.default_rng(0).normal(size=(n, spare))])
    LogisticRegression(C=np.inf).fit(X, y)
    if wholly:
        y = classes_of(X[:, 0], n_classes)
    else:
        X[:, 5] = (y == "a") & (np.arange(n) % 20 == 0)
    with pytest.warns(ConvergenceWarning, match="separable"):
        model = LogisticRegression(C=np.inf).fit(X, y)
    assert np.isfinite(model.predict_log_proba(X)).all()
    assert model.score(X, y) == 1 or not wholly
    LogisticRegression().fit(X, y)


@pytest.mark.parametrize(
    "model",
    [LogisticRegression(), LogisticRegression(l1_ratio=1), LinearSVC(), LinearSVC(loss="hinge")],
)
def test_too_few_steps_warn(model):
    X, signal, _ = table("badly scaled", 1)
    with pytest.warns(ConvergenceWarning, match="max_iter=1 "):
        model.set_params(max_iter=1).fit(X, signal > 0)


def test_a_loose_tolerance_still_trains_on_raw_pixels():
    with np.load(path("mnist.npz")) as file:
        X, X_test, y, y_test = train_test_split(file["X"][:3000], file["y"][:3000], random_state=0)
    for model in LinearSVC(dual=True), LinearSVC("l1"), LogisticRegression():
        assert model.set_params(max_iter=20, tol=20).fit(X, y).score(X_test, y_test) > 0.78


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_a_warm_start_begins_at_the_last_answer(l1_ratio):
    X, y, _ = problem(3)
    X[:, 2] += 1e9
    model = LogisticRegression(l1_ratio=l1_ratio, warm_start=True, C=0.1).fit(X, y)
    first = model.predict_proba(X)
    assert model.n_iter_ > 3
    assert model.fit(X, y).n_iter_ <= 2
    assert_allclose(model.predict_proba(X), first, atol=1e-6)
    with pytest.raises(ValueError, match="warm_start"):
        model.fit(X[:, :3], y)


def test_a_class_without_weight_is_never_predicted():
    X, y, _ = problem(4)
    with_it = LogisticRegression().fit(X, y, y != "b").predict_proba(X)
    without = LogisticRegression().fit(X[y != "b"], y[y != "b"]).predict_proba(X)
    assert_allclose(with_it, np.insert(without, 1, 0, axis=1), atol=1e-8)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"scoring": "neg_log_loss", "use_legacy_attributes": False},
        {"scoring": "balanced_accuracy", "refit": False, "fit_intercept": False},
        {"l1_ratios": [0.1, 0.8], "solver": "saga", "scoring": "neg_brier_score"},
        {"l1_ratios": [0.1, 0.8], "solver": "saga", "use_legacy_attributes": False},
    ],
)
def test_cross_validation_equals_the_peers(options, n_classes):
    X, y, weights = problem(n_classes)
    options = options | {"Cs": [1.0, 0.1, 10.0], "cv": 3}
    ours = LogisticRegressionCV(**options).fit(X, y, weights)
    options = {"use_legacy_attributes": True} | options  # the default until scikit-learn 1.10
    theirs = peer.LogisticRegressionCV(**options, **EXACT).fit(X, y, weights)
    assert_same_model(ours, theirs)
    for name in "C_", "Cs_", "scores_", "coefs_paths_":
        found, expected = getattr(ours, name), getattr(theirs, name)
        if isinstance(expected, dict):
            assert list(found) == list(expected)
            found, expected = (np.array(list(each.values())) for each in (found, expected))
            if "l1_ratios" not in options and expected.ndim > found.ndim:
                expected = expected[:, :, :, 0]  # scikit-learn 1.10 has an axis for its one ratio
        assert_allclose(found, expected, atol=1e-4, strict=True, err_msg=name)
    assert ours.n_iter_.shape == theirs.n_iter_.shape[: ours.n_iter_.ndim]
    if options.get("scoring") != "neg_brier_score":  # it must be told which label is positive
        assert ours.score(X, y) == pytest.approx(theirs.score(X, y), abs=1e-4)


@pytest.mark.parametrize(
    "scoring", ["neg_log_loss", "neg_brier_score", "d2_brier_score", "d2_log_loss_score"]
)
def test_a_class_that_is_missing_from_a_fold_still_gives_scores(scoring):
    X, y, _ = problem(2, 150)
    y[0] = "c"
    model = LogisticRegressionCV(Cs=3, cv=KFold(5), scoring=scoring).fit(X, y)
    assert np.isfinite(model.scores_["c"]).all()
    assert model.predict_proba(X).shape == (150, 3)


@pytest.mark.parametrize(
    "model", [LogisticRegression(l1_ratio=1, C=0.05), SGDClassifier(random_state=0)]
)
def test_a_sparsified_model_can_be_saved(model, tmp_path):
    X, y, _ = problem(3)
    expected = model.fit(X, y).decision_function(X)
    sapwood.save(model.sparsify(), tmp_path / "model")
    loaded = sapwood.load(tmp_path / "model")
    assert sparse.issparse(loaded.coef_)
    assert_array_equal(loaded.decision_function(X), expected)
    assert_array_equal(loaded.densify().decision_function(X), expected)


def test_class_weights_shape_each_fold_s_fit_and_not_its_score():
    X, y, _ = problem(3)
    options = {"class_weight": {"a": 4}, "tol": 1e-10}
    found = LogisticRegressionCV(Cs=[0.3], cv=3, scoring="neg_log_loss", **options).fit(X, y)
    plain = peer.LogisticRegression(C=0.3, **options)
    expected = cross_val_score(plain, X, y, cv=3, scoring="neg_log_loss")
    assert_allclose(found.scores_["a"][:, 0], expected, atol=1e-4)


def test_alpha_is_the_inverse_of_c():
    X, y, _ = problem(3)
    for alpha, C in (4, 0.25), (0, np.inf):
        by_alpha = LogisticRegression(alpha=alpha, solver="auto").fit(X, y)
        assert_same_model(by_alpha, LogisticRegression(C=C).fit(X, y), 0)
    by_alphas = LogisticRegressionCV(alphas=[1000, 4]).fit(X, y)
    assert_same_model(by_alphas, LogisticRegressionCV(Cs=[0.001, 0.25]).fit(X, y), 0)
    assert by_alphas.alpha_ == 1 / by_alphas.C_[0]
    assert_allclose(LogisticRegressionCV(alphas=3).fit(X, y).alphas_, [1e4, 1, 1e-4])
    for both in LogisticRegression(C=2, alpha=2), LogisticRegressionCV(Cs=3, alphas=[1.0]):
        with pytest.raises(ValueError, match="not both"):
            both.fit(X, y)


def test_a_search_over_alpha_equals_separate_fits():
    X, y, _ = problem(3)
    options = {"cv": 3, "scoring": "neg_log_loss"}
    alphas = [3, 100, 0.1]
    search = sapwood.GridSearchCV(LogisticRegression(), {"alpha": alphas}, **options).fit(X, y)
    models = [peer.LogisticRegression(C=1 / alpha, **EXACT) for alpha in alphas]
    expected = [cross_val_score(model, X, y, **options).mean() for model in models]
    assert_allclose(search.cv_results_["mean_test_score"], expected, atol=1e-4)


@pytest.mark.parametrize("solver", ["auto", "newton-cd", "newton-cd-gram"])
def test_the_newer_solvers_names_are_taken(solver):
    X, y, _ = problem(3)
    theirs = peer.LogisticRegression(**EXACT).fit(X, y)
    assert_same_model(LogisticRegression(solver=solver).fit(X, y), theirs)


def test_without_a_refit_alpha_is_the_mean_of_the_folds_choices():
    X, y, _ = problem(2)
    alphas, options = np.array([30, 3, 1, 0.3, 0]), {"cv": 5, "scoring": "neg_log_loss"}
    models = [peer.LogisticRegression(C=1 / max(alpha, 1e-12), **EXACT) for alpha in alphas]
    chosen = alphas[np.argmax([cross_val_score(each, X, y, **options) for each in models], axis=0)]
    assert np.ptp(chosen)
    found = LogisticRegressionCV(alphas=alphas, refit=False, tol=1e-10, **options).fit(X, y)
    assert found.alpha_ == pytest.approx(chosen.mean())


def test_a_vanishing_weight_counts_as_none():
    """As at the far end of an exponential decay. So many coefficients take conjugate gradients."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 150))
    y, weights = (X[:, :8] + rng.gumbel(size=(3000, 8))).argmax(axis=1), np.ones(3000)
    weights[0] = 1e-315
    ours = LogisticRegression(C=np.inf, tol=1e-10).fit(X, y, weights)
    theirs = peer.LogisticRegression(C=np.inf, tol=1e-8, max_iter=1000).fit(X[1:], y[1:])
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-3)
