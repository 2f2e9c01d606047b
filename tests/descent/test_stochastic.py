"""SGDRegressor and SGDClassifier, against scikit-learn's steps and against exact optima."""

import numpy as np
import pytest
import real_data
from checked_process import checked_digest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import linear_model as peer
from sklearn.exceptions import ConvergenceWarning

from sapwood import SGDClassifier, SGDRegressor
from sapwood._linear.descent.row_losses import OF_CLASSES, OF_NUMBERS

KINDS = [SGDRegressor, SGDClassifier]
EVERY_LOSS = [(SGDRegressor, loss) for loss in OF_NUMBERS] + [
    (SGDClassifier, loss) for loss in OF_CLASSES
]


def problem(kind, n_rows=600, n_features=5, seed=0):
    """Columns that scaling leaves as they are, so that our steps are scikit-learn's."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_features))
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    y = X[:, 0] - X[:, 1] / 2 + 0.5 * rng.normal(size=n_rows)
    return X, y if kind is SGDRegressor else y > 0.3


def usual_problem(kind):
    """With a target whose spread leaves the rate of every loss as it is."""
    X, y = problem(kind, 601)
    return X, y * 0.6745 / np.median(abs(y - np.median(y))) if kind is SGDRegressor else y


def thin_problem(n_rows=1500, n_features=300, seed=0):
    """Like counts of words: a few columns are common, and most are rare."""
    rng = np.random.default_rng(seed)
    is_filled = rng.random((n_rows, n_features)) < 0.9 / np.arange(1, n_features + 1)
    X = is_filled * rng.uniform(1, 3, (n_rows, n_features))
    return X, X @ rng.normal(size=n_features) + rng.normal(size=n_rows)


def squares_objective(model, X, y, alpha, l1_ratio=0.0, weights=None):
    penalty = l1_ratio * abs(model.coef_).sum() + (1 - l1_ratio) * (model.coef_**2).sum() / 2
    return np.average((model.predict(X) - y) ** 2, weights=weights) / 2 + alpha * penalty


def assert_same_model(ours, theirs, **tolerance):
    assert_allclose(ours.coef_, theirs.coef_, **tolerance)
    assert_allclose(ours.intercept_, theirs.intercept_, **tolerance)


@pytest.mark.parametrize(("kind", "loss"), EVERY_LOSS)
@pytest.mark.parametrize("average", [False, True, 700])
def test_small_steps_are_scikit_learns(kind, loss, average):
    X, y = usual_problem(kind)
    given = {"learning_rate": "constant", "eta0": 1e-5, "penalty": None, "shuffle": False}
    ours, theirs = (
        each(loss, average=average, max_iter=2, tol=None, **given).fit(
            X, y, np.array([-1.0, 1, 0.5, 0, 0]), np.array([0.5])
        )
        for each in (kind, getattr(peer, kind.__name__))
    )
    if not average:  # our fit has ended on a mean of its last steps
        ours.coef_[:], ours.intercept_[:] = theirs.coef_, theirs.intercept_
        ours.partial_fit(X, y)
        theirs.partial_fit(X, y)
    assert_same_model(ours, theirs, atol=1e-6, rtol=0)
    assert ours.t_ == theirs.t_


@pytest.mark.parametrize("schedule", ["pa1", "pa2"])
@pytest.mark.parametrize("kind", KINDS)
def test_passive_aggressive_steps_are_scikit_learns(kind, schedule):
    X, y = usual_problem(kind)
    loss = "hinge" if kind is SGDClassifier else "epsilon_insensitive"
    given = {"eta0": 0.3, "penalty": None, "shuffle": False, "fit_intercept": False}
    classes = {"classes": [False, True]} if kind is SGDClassifier else {}
    ours, theirs = (
        each(loss, learning_rate=schedule, **given).partial_fit(X, y, **classes)
        for each in (kind, getattr(peer, kind.__name__))
    )
    assert_same_model(ours, theirs, atol=1e-9)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("schedule", ["invscaling", "optimal", "adaptive"])
@pytest.mark.parametrize(("penalty", "l1_ratio"), [("l2", 0), ("l1", 1), ("elasticnet", 0.5)])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_the_penalty_is_in_the_users_units(form, schedule, penalty, l1_ratio, fit_intercept):
    X, y = problem(SGDRegressor, 2000)
    X = (X + 0.5 * (X > 0)) * [0.3, 100, 1, 1e-3, 1e4]
    weights = np.random.default_rng(1).exponential(7, 2000)
    shared = {"alpha": 0.1, "l1_ratio": l1_ratio, "fit_intercept": fit_intercept}
    model = SGDRegressor(
        penalty=penalty, learning_rate=schedule, tol=1e-5, random_state=0, **shared
    )
    model.fit(form(X), y, sample_weight=weights)
    exact = peer.ElasticNet(tol=1e-12, **shared | {"l1_ratio": max(l1_ratio, 1e-9)})
    exact.fit(X, y, sample_weight=weights)
    ours, best = (squares_objective(each, X, y, 0.1, l1_ratio, weights) for each in (model, exact))
    assert best <= ours < 1.01 * best
    if l1_ratio:
        assert model.coef_[3] == 0


@pytest.mark.parametrize("alpha", [1e-3, 0.1, 10])
@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_the_log_loss_reaches_logistic_regression(alpha, class_weight):
    X, y = problem(SGDRegressor, 3000)
    X, y = X * [1, 30, 0.1, 1, 5] + 3, y > 1.5
    exact = peer.LogisticRegression(C=1 / (alpha * 3000), solver="newton-cholesky", tol=1e-10)
    model = SGDClassifier("log_loss", alpha=alpha, max_iter=200, tol=None, random_state=0)
    ours, best = (
        each.set_params(class_weight=class_weight).fit(X, y).predict_proba(X)
        for each in (model, exact)
    )
    assert abs(ours - best).mean() < 0.005


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_columns_in_any_units(form):
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(5e9, 1e9, 300), rng.random(300)]
    model = SGDRegressor(random_state=0).fit(form(X), X @ [1e-9, 5])
    assert_allclose(model.coef_, [1e-9, 5], rtol=0.01)

    X = rng.uniform(0, 1000, (500, 2))
    assert_allclose(model.fit(form(X), X @ [2, 3]).coef_, [2, 3], rtol=1e-3)

    X = np.c_[1.8e9 + rng.uniform(0, 60, 500), np.full(500, 0.1), np.zeros(500)]
    assert_allclose(model.fit(form(X), X[:, 0] - 1.8e9).coef_, [1, 0, 0], rtol=1e-3)

    X = np.c_[1.8e9 + rng.uniform(0, 3e7, 500), rng.normal(size=500)]
    assert SGDClassifier(random_state=0).fit(form(X), X[:, 1] > 0).score(X, X[:, 1] > 0) >= 0.99


@pytest.mark.parametrize("loss", OF_NUMBERS)
@pytest.mark.parametrize("scale", [1e-9, 1e6])
def test_every_loss_fits_a_target_in_any_units(loss, scale):
    X, y = problem(SGDRegressor, 3000)
    model = SGDRegressor(loss, penalty=None, epsilon=min(0.1, 0.1 * scale), random_state=0)
    assert_allclose(model.fit(X, (y + 1e3) * scale).coef_ / scale, [1, -0.5, 0, 0, 0], atol=0.06)


def test_outlying_targets_do_not_move_a_robust_loss():
    X, y = problem(SGDRegressor, 3000)
    y[::50] = 1e9
    model = SGDRegressor("epsilon_insensitive", random_state=0).fit(X, y)
    assert_allclose(model.coef_, [1, -0.5, 0, 0, 0], atol=0.08)


@pytest.mark.parametrize("schedule", ["constant", "invscaling", "optimal"])
def test_heavy_rows_and_a_wild_rate_stay_stable(schedule):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 60)) * abs(rng.standard_t(2, (2000, 1)))
    y = X.sum(axis=1) + rng.normal(size=2000)
    model = SGDRegressor(learning_rate=schedule, eta0=1e3, random_state=0).fit(X, y)
    assert_allclose(model.coef_, 1, atol=0.2)


@pytest.mark.parametrize("given", [{}, {"average": True}, {"penalty": "elasticnet"}])
def test_rare_sparse_columns_near_the_optimum(given):
    X, y = thin_problem()
    l1_ratio = 0.15 if "penalty" in given else 0
    models = [
        each(max_iter=40, tol=None, random_state=0, alpha=1e-3, **given)
        for each in (SGDRegressor, peer.SGDRegressor)
    ] + [peer.ElasticNet(1e-3, l1_ratio=max(l1_ratio, 1e-9))]
    ours, theirs, best = (
        squares_objective(model.fit(sparse.csr_array(X), y), X, y, 1e-3, l1_ratio)
        for model in models
    )
    assert ours < min(theirs, 1.15 * best)


@pytest.mark.parametrize("given", [{"average": True}, {"penalty": "l1"}, {"early_stopping": True}])
def test_sparse_steps_are_dense_steps(given):
    X, y = thin_problem(400, 12)
    dense, thin = (
        SGDRegressor(random_state=0, **given).fit(form(X), y)
        for form in (np.asarray, sparse.csr_array)
    )
    assert_same_model(thin, dense, atol=1e-10)


def test_unsorted_repeated_and_unused_sparse_cells():
    X, y = thin_problem(400, 12)
    tidy = sparse.csr_array(X)
    expected = SGDRegressor(random_state=0).fit(tidy, y).coef_
    backwards = sparse.csr_array(X[:, ::-1])
    unsorted = sparse.csr_array((backwards.data, 11 - backwards.indices, backwards.indptr))
    halves = sparse.csr_array((tidy.data.repeat(2) / 2, tidy.indices.repeat(2), 2 * tidy.indptr))
    for table in unsorted, halves:
        places = table.indices.copy()
        assert_allclose(SGDRegressor(random_state=0).fit(table, y).coef_, expected)
        assert_array_equal(table.indices, places)
    hashed = sparse.csr_array((tidy.data, tidy.indices * 80_000, tidy.indptr), (400, 2**20))
    coef = SGDRegressor(random_state=0).fit(hashed, y).coef_
    assert_allclose(coef[: 12 * 80_000 : 80_000], expected)
    assert np.count_nonzero(coef) == 12


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("first", [1, 400])
@pytest.mark.parametrize("size", [1, 50])
def test_a_stream_whose_first_batch_misleads(form, first, size):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2400, 4)) * [1e6, 1e3, 1e-2, 1] + [1e9, 0, 0, 7]
    X[:first, 1], X[:first, 3] = 0, 7  # absent, and constant
    coef = np.array([1e-6, 1e-3, 100, 1])
    y, model = X @ coef, SGDRegressor(alpha=1e-8, eta0=0.05, random_state=0)
    for rows in np.split(np.arange(2400), range(first, 2400, size)):
        model.partial_fit(form(X[rows]), y[rows])
    assert_allclose(model.coef_, coef, rtol=0.01)
    assert model.t_ == 2401


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("average", [False, True])
def test_a_stream_that_is_sorted_by_place(form, average):
    import pandas as pd

    frame = pd.read_parquet(real_data.path("california_housing.parquet")).dropna()
    y, X = frame.pop("median_house_value").to_numpy(), pd.get_dummies(frame).to_numpy(float)
    model = SGDRegressor(average=average, random_state=0)
    for rows in np.array_split(np.arange(len(y)), 100):
        model.partial_fit(form(X[rows]), y[rows])
    assert model.score(X, y) > peer.LinearRegression().fit(X, y).score(X, y) - 0.1


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_a_wider_column_loses_only_a_coefficient_that_was_noise(kind, fit_intercept):
    X, y = problem(kind)
    model = kind(fit_intercept=fit_intercept, random_state=0).fit(X * [1, 1, 1e-4, 1, 1], y)
    model.coef_[..., 2], earned = 500, model.coef_.ravel()[0]
    model.set_params(learning_rate="constant", eta0=1e-12).partial_fit(X, y)
    assert abs(model.coef_.ravel()[2]) < 1e-3
    wider = X * [10, 1, 1, 1, 1]
    model.partial_fit(wider, model.predict(wider))
    assert model.coef_.ravel()[0] == pytest.approx(earned)


def test_a_model_built_by_hand_goes_on_learning():
    X, y = problem(SGDRegressor)
    model = SGDRegressor(eta0=1e-12)
    model.coef_, model.intercept_ = np.arange(5.0), np.ones(1)
    assert_allclose(model.partial_fit(X, y).predict(X), X @ np.arange(5) + 1, atol=1e-6)
    del model.n_features_in_
    with pytest.raises(ValueError, match="does not match the data"):
        model.partial_fit(X[:, :3], y)


def test_a_stream_of_hashed_rows():
    X, y = thin_problem(3000)
    thin = sparse.csr_array(X)
    hashed = sparse.csr_array((thin.data, thin.indices * 100, thin.indptr), (3000, 30_000))
    ours, theirs = SGDRegressor(random_state=0), peer.SGDRegressor(random_state=0)
    for rows in np.split(np.arange(3000), 60):
        ours.partial_fit(hashed[rows], y[rows])
        theirs.partial_fit(hashed[rows], y[rows])
    assert ours.score(hashed, y) > max(theirs.score(hashed, y), 0.75)


@pytest.mark.parametrize("kind", KINDS)
def test_calls_of_partial_fit_are_the_epochs_of_fit(kind):
    X, y = problem(kind)
    whole = kind(max_iter=3, tol=None, average=100, random_state=0).fit(X, y)
    parts = kind(max_iter=1, tol=None, average=100, random_state=0).fit(X, y)
    assert_same_model(parts.partial_fit(X, y).partial_fit(X, y), whole, atol=1e-9)


def test_weights_count_across_calls():
    model = SGDRegressor(average=True, eta0=0.1)
    for row in range(2000):
        model.partial_fit([[0.0]], [row % 2], sample_weight=[1000 + 2000 * (row % 2)])
    assert model.intercept_ == pytest.approx(0.75, abs=0.02)


@pytest.mark.parametrize("loss", ["log_loss", "modified_huber"])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_probabilities_are_scikit_learns(loss, n_classes):
    X, y = problem(SGDRegressor)
    y = np.digitize(y, [0, 1, 2][: n_classes - 1])
    ours, theirs = SGDClassifier(loss).fit(X, y), peer.SGDClassifier(loss).fit(X, y)
    theirs.coef_, theirs.intercept_ = ours.coef_, ours.intercept_
    assert_allclose(ours.predict_proba(3 * X), theirs.predict_proba(3 * X), atol=1e-12)
    assert_allclose(np.exp(ours.predict_log_proba(X)), ours.predict_proba(X))
    assert_allclose(ours.predict_proba(1e9 * X).sum(axis=1), 1)
    assert not hasattr(SGDClassifier(), "predict_proba")


def test_each_class_is_fitted_against_the_rest():
    X, y = problem(SGDRegressor)
    y = np.digitize(y, [-1, 0, 1])
    model = SGDClassifier(random_state=0, n_jobs=3).fit(X, y)
    for label in range(4):
        alone = SGDClassifier(random_state=0).fit(X, y == label)
        assert_array_equal(model.coef_[label], alone.coef_[0])


@pytest.mark.parametrize("kind", KINDS)
def test_stopping(kind, capsys):
    X, y = problem(kind)
    with pytest.warns(ConvergenceWarning, match="max_iter=3"):
        kind(max_iter=3).fit(X, y)
    assert kind(max_iter=30, tol=None).fit(X, y).n_iter_ == 30
    assert kind(tol=10, n_iter_no_change=3).fit(X, y).n_iter_ == 4
    assert kind(tol=10, learning_rate="adaptive", eta0=2e-5).fit(X, y).n_iter_ == 16
    early = kind(early_stopping=True, random_state=0).fit(X, y)
    assert early.n_iter_ < 30
    assert early.score(X, y) > 0.8
    loud = kind(early_stopping=True, random_state=0, verbose=1).fit(X, y)
    assert_same_model(loud, early, atol=0)
    assert capsys.readouterr().out.count("Epoch") == early.n_iter_


@pytest.mark.parametrize("kind", KINDS)
def test_a_warm_start_is_a_start_from_the_last_coefficients(kind):
    X, y = problem(kind)
    model = kind(max_iter=1, tol=None, warm_start=True, random_state=0).fit(X, y)
    coef, intercept = model.coef_.copy(), model.intercept_.copy()
    given = kind(max_iter=1, tol=None, random_state=0).fit(X, y, coef, intercept)
    assert_array_equal(coef, model.coef_)
    assert_same_model(model.sparsify().fit(X, y), given, atol=0)
    assert not np.array_equal(given.coef_, coef)


@pytest.mark.parametrize("kind", KINDS)
def test_densify_undoes_sparsify(kind):
    X, y = problem(kind)
    model = kind(random_state=0).fit(X, y)
    coef, predictions = model.coef_, model.predict(X)
    assert_array_equal(model.sparsify().predict(X), predictions, strict=True)
    assert_array_equal(model.densify().predict(X), predictions, strict=True)
    assert_array_equal(model.coef_, coef, strict=True)


def test_bad_calls_are_named_and_change_nothing():
    X, y = problem(SGDClassifier)
    with pytest.raises(ValueError, match="classes must be passed"):
        SGDClassifier().partial_fit(X, y)
    model = SGDClassifier(average=True).partial_fit(X, y, [False, True])
    coef = model.coef_.copy()
    with pytest.raises(ValueError, match=r"\[2\] are not among"):
        model.partial_fit(X, 2 * y)
    with pytest.raises(ValueError, match="not the same"):
        model.partial_fit(X, y, [0, 1, 2])
    with pytest.raises(ValueError, match="NaN in column 0"):
        model.partial_fit(X * np.nan, y)
    assert_array_equal(model.coef_, coef)
    assert model.t_ == 601
    with pytest.raises(ValueError, match="diverged"):
        SGDRegressor().fit(X, y, coef_init=np.full(5, 1e200))
    with pytest.raises(ValueError, match="y is too large"):
        SGDRegressor().fit(X, y * 1e200)
    with pytest.raises(ValueError, match="column 0 is too large or too small"):
        SGDRegressor(penalty=None).fit(X * 1e-200, y)
    model._scaling.columns[-1] = 99
    with pytest.raises(ValueError, match="damaged"):
        model.partial_fit(X, y)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"alpha": 0}, "alpha must be > 0"),
        ({"learning_rate": "pa1", "loss": "log_loss"}, "only works with loss 'hinge'"),
        ({"penalty": "elasticnet", "l1_ratio": None}, "l1_ratio"),
        ({"class_weight": "balanced"}, "balanced"),
        ({"early_stopping": True}, "early_stopping"),
    ],
)
def test_settings_that_do_not_go_together(given, message):
    with pytest.raises(ValueError, match=message):
        SGDClassifier(**given).partial_fit([[0], [1]], [0, 1], [0, 1])


@pytest.mark.parametrize("loss", ["hinge", "log_loss"])
def test_text_is_fitted_as_well_as_by_scikit_learn(loss):
    import pandas as pd
    from sklearn.feature_extraction.text import TfidfVectorizer

    frame = pd.read_parquet(real_data.path("sms_spam.parquet"))
    signs = np.where(frame.pop("type") == "spam", 1, -1)
    X = TfidfVectorizer().fit_transform(frame.iloc[:, 0])

    def objective(kind, seed):
        model = kind(loss, max_iter=10, tol=None, random_state=seed).fit(X, signs)
        margins = signs * model.decision_function(X)
        losses = np.maximum(1 - margins, 0) if loss == "hinge" else np.logaddexp(0, -margins)
        return losses.mean() + 1e-4 * (model.coef_**2).sum() / 2

    ours, theirs = (
        sum(objective(kind, seed) for seed in range(10))
        for kind in (SGDClassifier, peer.SGDClassifier)
    )
    assert ours < theirs


def digest(n_models):
    """How many models of random shapes and settings come out finite."""
    rng, n_finite = np.random.default_rng(0), 0
    for seed in range(n_models):
        kind, loss = EVERY_LOSS[seed % len(EVERY_LOSS)]
        n_rows, n_features = rng.integers(12, 150), rng.integers(1, 70)
        X = rng.normal(size=(n_rows, n_features)) * (
            rng.random((n_rows, n_features)) < seed % 4 / 3
        )
        X, y = sparse.csr_array(X) if rng.random() < 0.5 else X, np.arange(n_rows) % 3
        model = kind(loss, max_iter=3, tol=None, random_state=seed, alpha=10 ** rng.uniform(-6, 3))
        model.set_params(
            penalty=rng.choice([None, "l1", "l2", "elasticnet"]),
            learning_rate=rng.choice(["constant", "optimal", "invscaling", "adaptive"]),
            average=int(rng.choice([0, 1, 50, 10_000])),
            fit_intercept=rng.random() < 0.7,
            early_stopping=rng.random() < 0.3,
        )
        model.fit(X, y, sample_weight=rng.random(n_rows) if seed % 3 else None)
        model.set_params(early_stopping=False).partial_fit(X[:1], y[:1])
        n_finite += np.isfinite(model.coef_).all()
    return n_finite


def test_any_settings_stay_inside_their_arrays():
    assert checked_digest(__file__, 300) == "300"
