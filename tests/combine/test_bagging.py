"""Bags against separate fits, forests, scikit-learn and the laws of their samples."""

import itertools
from collections import Counter
from dataclasses import replace

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import ensemble
from sklearn.base import BaseEstimator, RegressorMixin, clone, is_classifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

import sapwood
from sapwood import BaggingClassifier, BaggingRegressor
from sapwood import DecisionTreeClassifier as Classifier
from sapwood import DecisionTreeRegressor as Regressor

rng = np.random.default_rng(0)
X = rng.normal(size=(600, 5))
X[:, 3] = X[:, 3].round() * (rng.random(600) < 0.2)
signal = X[:, 0] + (X[:, 1] > 0) + 0.3 * rng.normal(size=600)
codes = np.digitize(signal, [0, 1])
labels = np.array(["a", "b", "c"])[codes]
FRAME = pd.DataFrame(X, columns=list("vwxyz")).assign(
    w=lambda frame: frame.w.where(rng.random(600) < 0.9),
    town=[f"town {n}" for n in (codes * 20 + rng.integers(0, 30, 600))],
    day=pd.to_datetime(rng.integers(0, 90, 600), unit="D"),
)


def bag_of(estimator, n_estimators=6, **settings):
    kind = BaggingClassifier if is_classifier(estimator) else BaggingRegressor
    return kind(estimator, n_estimators, **{"random_state": 0} | settings)


def target(model):
    return labels if is_classifier(model) else signal


def answers(model, table):
    return model.predict_proba(table) if is_classifier(model) else model.predict(table)


def parts(bag):
    return zip(bag.estimators_, bag.estimators_samples_, bag.estimators_features_, strict=True)


def cut(table, columns):
    if not hasattr(table, "iloc"):
        return table[:, columns]
    return table.iloc[:, columns].set_axis(range(len(columns)), axis=1)


TREES = [
    Classifier(),
    Classifier(criterion="entropy", max_leaf_nodes=5, max_features="sqrt"),
    Classifier(class_weight="balanced", min_samples_leaf=0.1),
    Classifier(class_weight={"a": 0.3, "c": 7}, ccp_alpha=0.01),
    sapwood.ExtraTreeClassifier(min_weight_fraction_leaf=0.05),
    Regressor(min_samples_leaf=2, min_impurity_decrease=0.002),
    Regressor(min_samples_split=0.3, criterion="absolute_error"),
    sapwood.ExtraTreeRegressor(max_depth=4, max_features=0.5),
]
SAMPLES = [
    {},
    {"n_estimators": 50, "max_samples": 30, "bootstrap": False},
    {"n_estimators": 50, "max_samples": 200, "max_features": 3},
    {"max_samples": 30, "bootstrap_features": True},
    {"n_estimators": 50, "max_samples": 5},
    {"max_samples": 0.9, "bootstrap": False, "max_features": 0.5},
]


@pytest.mark.parametrize("tree", TREES, ids=range(len(TREES)))
@pytest.mark.parametrize("settings", SAMPLES, ids=range(len(SAMPLES)))
@pytest.mark.parametrize("table", [X, FRAME], ids=["array", "frame"])
def test_each_tree_is_that_of_a_separate_fit(tree, settings, table):
    if settings.get("n_estimators") and (table is FRAME or tree.min_samples_split != 2):
        settings = settings | {"n_estimators": 4}  # these are grown one at a time anyway
    bag, total = bag_of(tree, **settings).fit(table, target(tree)), 0
    y = codes if is_classifier(tree) else signal
    for member, rows, columns in parts(bag):
        own = cut(table, columns)
        alone = clone(member).fit(own, y, sample_weight=np.bincount(rows, minlength=600))
        for name in "threshold", "value", "impurity", "n_node_samples", "weighted_n_node_samples":
            assert_array_equal(getattr(member.tree_, name), getattr(alone.tree_, name), name)
        expected = answers(alone, own)
        given = table.iloc[:, columns] if table is FRAME else own
        assert_array_equal(answers(member, given), expected)
        total = total + expected
    assert_array_equal(answers(bag, table), total / len(bag))


@pytest.mark.parametrize("n_trees", [30, 60])
def test_a_bag_of_trees_is_a_forest_that_tries_every_column(n_trees):
    settings = {"n_estimators": n_trees, "oob_score": True, "random_state": 3}
    weights = np.arange(600) % 4
    bag = BaggingClassifier(**settings).fit(X, labels, weights)
    forest = sapwood.RandomForestClassifier(max_features=None, **settings).fit(X, labels, weights)
    assert_array_equal(bag.predict_proba(X), forest.predict_proba(X))
    assert_array_equal(bag.oob_decision_function_, forest.oob_decision_function_)
    assert bag.oob_score_ == forest.oob_score_


class OwnTree(Regressor):
    """A subclass, which a bag may not pack."""


@pytest.mark.parametrize("form", [np.asarray, sparse.csc_array, pl.DataFrame])
def test_packed_trees_equal_members_that_are_fitted_one_by_one(form):
    y, limits = np.column_stack([signal, X[:, 2]]), {"max_depth": 4}
    settings = {
        "n_estimators": 25,
        "max_features": 3,
        "bootstrap_features": True,
        "oob_score": True,
    }
    packed, plain = (bag_of(kind(**limits), **settings) for kind in (Regressor, OwnTree))
    assert_allclose(*(bag.fit(form(X), y).predict(form(X)) for bag in (packed, plain)), atol=1e-14)
    assert_allclose(packed.oob_prediction_, plain.oob_prediction_, atol=1e-14)
    assert packed.oob_score_ == pytest.approx(plain.oob_score_)


@pytest.mark.parametrize("kind", [Regressor, OwnTree])
def test_monotonic_constraints_stay_with_their_columns(kind):
    bag = bag_of(kind(monotonic_cst=[0, 0, -1, 0, 0]), 12, max_features=2).fit(X, signal + X[:, 2])
    grid = np.repeat(X[:1], 50, axis=0)
    grid[:, 2] = np.linspace(-3, 3, 50)
    assert np.diff(bag.predict(grid)).max() <= 0
    with pytest.raises(ValueError, match="monotonic_cst"):
        bag_of(kind(monotonic_cst=[1, 0]), max_features=2).fit(X, signal)


@pytest.mark.parametrize(
    "estimator", [LogisticRegression(), KNeighborsClassifier(), SVC(), Ridge()], ids=repr
)
def test_members_are_combined_as_scikit_learn_combines_them(estimator):
    ours = bag_of(estimator, max_features=3).fit(X, target(estimator))
    theirs = getattr(ensemble, type(ours).__name__)(estimator, 6).fit(X, target(estimator))
    theirs.estimators_, theirs.estimators_features_ = ours.estimators_, ours.estimators_features_
    for name in "predict_proba", "predict_log_proba", "decision_function", "predict":
        assert hasattr(ours, name) == hasattr(theirs, name)
        if hasattr(ours, name):
            with np.errstate(divide="ignore"):
                found, expected = getattr(ours, name)(X), getattr(theirs, name)(X)
            (assert_allclose if found.dtype == float else assert_array_equal)(found, expected)


@pytest.mark.parametrize("estimator", [Ridge(), make_pipeline(Ridge()), sapwood.Ridge()], ids=repr)
def test_members_are_fitted_to_their_samples_and_score_the_other_rows(estimator):
    bag = bag_of(estimator, 4, max_features=3, oob_score=True)
    with pytest.warns(UserWarning, match="OOB"):
        bag.fit(X, signal)
    unseen = []
    for member, rows, columns in parts(bag):
        expected = Ridge().fit(X[rows][:, columns], signal[rows]).predict(X[:, columns])
        assert_allclose(member.predict(X[:, columns]), expected)
        unseen.append(np.ma.array(expected, mask=np.isin(np.arange(600), rows)))
    means = np.ma.mean(np.ma.array(unseen), axis=0)
    assert_allclose(bag.oob_prediction_, means.filled(np.nan))
    score = sklearn.metrics.r2_score(signal[~means.mask], means.compressed())
    assert bag.oob_score_ == pytest.approx(score)


@pytest.mark.parametrize("estimator", [Classifier(max_depth=2), GaussianNB()], ids=repr)
def test_a_hard_vote_counts_labels_and_a_tie_goes_to_the_first_class(estimator):
    bag = bag_of(estimator, 10, max_samples=40, max_features=2, voting="hard").fit(X, labels)
    votes = sum(np.eye(3)[member.predict(X[:, columns])] for member, _, columns in parts(bag))
    assert (np.sort(votes)[:, -1] == np.sort(votes)[:, -2]).any()
    assert_array_equal(bag.predict_proba(X), votes / 10)
    assert_array_equal(bag.predict(X), bag.classes_[votes.argmax(axis=1)])
    soft = clone(bag).set_params(voting="soft").fit(X, labels)
    assert_array_equal(bag.set_params(voting="soft").predict_proba(X), soft.predict_proba(X))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    "estimator",
    [
        Classifier(),
        LogisticRegression(),
        sapwood.LogisticRegression(),
        SVC(),
        KNeighborsClassifier(1),
    ],
    ids=repr,
)
@pytest.mark.parametrize("n_classes", [2, 4])
def test_samples_may_lack_classes(estimator, n_classes):
    y = np.arange(80) % n_classes
    table = 5 * np.eye(4)[y] + X[:80, :4] / 10
    bag = bag_of(estimator, 60, max_samples=3, oob_score=True).fit(table, y)
    assert {len(set(y[rows])) for rows in bag.estimators_samples_} >= {1, 2}
    assert bag.score(table, y) == bag.oob_score_ == 1
    assert_allclose(bag.predict_proba(table).sum(axis=1), 1)
    assert_allclose(np.exp(bag.predict_log_proba(table)), bag.predict_proba(table))
    if hasattr(bag, "decision_function"):
        scores = bag.decision_function(table)
        assert_array_equal(scores > 0 if n_classes == 2 else scores.argmax(axis=1), y)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_member_that_needs_every_class_is_shown_them():
    class Strict(LogisticRegression):
        def fit(self, X, y, sample_weight=None):
            if len(set(y)) < 3:
                raise ValueError("a class is missing")
            return super().fit(X, y, sample_weight)

    y = np.r_[2, codes[1:] > 0]
    bag = bag_of(Strict()).fit(X, y)
    assert any(0 not in rows for rows in bag.estimators_samples_)
    assert bag.score(X, y) > 0.8


@pytest.mark.parametrize("kind", [Classifier, LogisticRegression])
def test_class_weights_are_found_by_label(kind):
    y = (codes > 0).astype(int)
    by_label, by_place = (
        bag_of(kind(class_weight={first: 9})).fit(X, y + first).predict_proba(X) for first in (1, 0)
    )
    assert_array_equal(by_label, by_place)


def test_class_weights_in_a_grid_are_found_by_label():
    y = (codes > 0) + 1
    search = sapwood.GridSearchCV(LogisticRegression(), {"class_weight": [{1: 9}]}, cv=2)
    for member in bag_of(search, 2).fit(X, y):
        assert member.best_params_ == {"class_weight": {0: 9, 1: 1}}


class Recorder(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        self.seen_ = y
        return self

    def predict(self, X):
        return np.zeros(len(X))


@pytest.mark.parametrize("bootstrap", [True, False])
def test_a_member_gets_its_rows_in_the_order_of_the_table(bootstrap):
    bag = bag_of(Recorder(), max_samples=0.5, bootstrap=bootstrap).fit(X, np.arange(600))
    for member, rows in zip(bag, bag.estimators_samples_, strict=True):
        assert_array_equal(member.seen_, np.sort(rows))


@pytest.mark.filterwarnings("ignore:With sample_weight")
@pytest.mark.parametrize("weights", [[1, 1, 1, 1, 0], [4, 2, 1, 1, 0], [1e4, 2, 1, 1, 0]])
@pytest.mark.parametrize("bootstrap", [True, False])
def test_rows_are_drawn_by_their_weights(weights, bootstrap):
    bag = BaggingRegressor(None, 4000, max_samples=2, bootstrap=bootstrap, random_state=0)
    found = Counter(map(tuple, bag.fit(X[:5], signal[:5], weights).estimators_samples_))
    shares = np.divide(weights, sum(weights))
    for first, second in itertools.product(range(5), repeat=2):
        then = shares[second] * (1 if bootstrap else (first != second) / (1 - shares[first]))
        expected = 4000 * shares[first] * then
        assert abs(found[first, second] - expected) <= 4 * expected**0.5 + (expected > 0)


@pytest.mark.parametrize("size", [10, 300, 599, 600])
def test_pasting_repeats_no_row_or_column(size):
    bag = bag_of(Regressor(max_depth=1), max_samples=size, max_features=4, bootstrap=False)
    for _, rows, columns in parts(bag.fit(X, signal)):
        assert (len(set(rows)), len(set(columns))) == (len(rows), len(columns)) == (size, 4)


def test_weights_are_never_ignored():
    weights = np.arange(600) % 3
    bag = bag_of(Ridge(), 2, bootstrap=False).fit(X, signal, weights)
    assert_allclose(bag.predict(X), Ridge().fit(X, signal, weights).predict(X))
    halves = bag_of(Ridge(), max_samples=0.5).fit(X, signal, 3 * weights).estimators_samples_
    assert len(halves[0]) == 900
    with pytest.raises(ValueError, match="sample_weight would be ignored"):
        bag_of(KNeighborsClassifier(), bootstrap=False).fit(X, labels, weights)
    with pytest.warns(UserWarning, match="bootstrap=True"):
        bag_of(Ridge(), bootstrap=False, max_samples=100).fit(X, signal, weights)


@pytest.mark.parametrize("estimator", [Regressor(), sapwood.Ridge()], ids=repr)
def test_a_warm_start_equals_one_fit(estimator):
    warm = bag_of(estimator, 3, max_features=3, warm_start=True).fit(X, signal)
    warm.set_params(n_estimators=60).fit(X, signal)
    cold = bag_of(estimator, 60, max_features=3).fit(X, signal)
    assert_array_equal(warm.predict(X), cold.predict(X))
    assert_array_equal(warm.estimators_samples_, cold.estimators_samples_)
    with pytest.warns(UserWarning, match="without increasing"):
        warm.fit(X, signal)
    with pytest.raises(ValueError, match="larger or equal"):
        warm.set_params(n_estimators=5).fit(X, signal)


def test_a_warm_start_may_change_the_estimator_but_not_the_classes():
    bag = bag_of(Classifier(), 2, max_features=3, warm_start=True).fit(X, labels)
    bag.set_params(estimator=GaussianNB(), n_estimators=4, max_features=2).fit(X[:99], labels[:99])
    expected = sum(member.predict_proba(X[:, columns]) for member, _, columns in parts(bag)) / 4
    assert_allclose(bag.predict_proba(X), expected)
    with pytest.raises(ValueError, match="same classes"):
        bag.set_params(n_estimators=5).fit(X, codes)


@pytest.mark.parametrize("estimator", [Regressor(), sapwood.SGDRegressor(), Ridge()], ids=repr)
def test_jobs_do_not_change_a_bit(estimator):
    table = np.random.default_rng(1).normal(size=(6000, 40))
    bag = bag_of(estimator, 70, max_samples=400, max_features=9)
    with joblib.parallel_config(backend="threading"):
        one, three = (
            bag.set_params(n_jobs=n).fit(table, table[:, :9].sum(axis=1)).predict(table)
            for n in (1, 3)
        )
    assert_array_equal(one, three)


def test_members_may_overwrite_their_input():
    table, estimator = X.copy(), make_pipeline(StandardScaler(copy=False), Ridge())
    predicted = bag_of(estimator, bootstrap=False).fit(table, signal).predict(table)
    assert_array_equal(table, X)
    assert_allclose(predicted, estimator.fit(X.copy(), signal).predict(X.copy()))


def test_a_precomputed_kernel_is_cut_both_ways():
    by_kernel = bag_of(SVC(kernel="precomputed", tol=1e-8), bootstrap=False, max_samples=99)
    by_rows = clone(by_kernel).set_params(estimator__kernel="linear")
    assert_allclose(
        by_kernel.fit(X @ X.T, labels).decision_function(X[:50] @ X.T),
        by_rows.fit(X, labels).decision_function(X[:50]),
        atol=1e-3,
    )


class Echo(RegressorMixin, BaseEstimator):
    def fit(self, X, y, tags=None):
        self.tags_ = tags
        return self

    def predict(self, X, shift=0):
        return np.zeros(len(X)) + shift


def test_metadata_is_routed_and_cut_to_each_sample():
    with pytest.raises(ValueError, match="enable_metadata_routing"):
        bag_of(Echo()).fit(X, signal, tags=labels)
    with sklearn.config_context(enable_metadata_routing=True):
        echo = Echo().set_fit_request(tags=True).set_predict_request(shift=True)
        bag = bag_of(echo).fit(X, signal, tags=labels)
        assert_allclose(bag.predict(X, shift=2), 2)
        with pytest.raises(TypeError, match="shift"):
            BaggingRegressor().fit(X, signal).predict(X, shift=2)
    for member, rows, _ in parts(bag):
        assert_array_equal(member.tags_, labels[np.sort(rows)])


@pytest.mark.parametrize(
    "estimator", [Classifier(), sapwood.HistGradientBoostingClassifier(max_iter=3)], ids=repr
)
def test_a_bag_of_frames_survives_a_file(estimator, tmp_path):
    bag = bag_of(estimator, 3, bootstrap_features=True, voting="hard").fit(FRAME, labels)
    sapwood.save(bag, tmp_path / "bag.sapwood")
    loaded = sapwood.load(tmp_path / "bag.sapwood")
    assert_array_equal(loaded.predict_proba(FRAME), bag.predict_proba(FRAME))
    assert_array_equal(loaded.estimators_samples_, bag.estimators_samples_)
    assert loaded.score(FRAME, labels) > 0.6

    bag._batches = [replace(batch, seeds=batch.seeds[:1]) for batch in bag._batches]
    sapwood.save(bag, tmp_path / "bag.sapwood")
    with pytest.raises(ValueError, match="invalid samples"):
        sapwood.load(tmp_path / "bag.sapwood")


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"bootstrap": False, "max_samples": 601}, "max_samples=601"),
        ({"max_features": 6}, "max_features"),
        ({"bootstrap": False, "oob_score": True}, "bootstrap=True"),
        ({"warm_start": True, "oob_score": True}, "warm_start=False"),
        ({"estimator": Ridge()}, "must be a classifier"),
        ({"estimator": Classifier(max_depth=0)}, "max_depth"),
        ({"estimator": Classifier(class_weight={"a": 1, "d": 2})}, "class_weight"),
    ],
)
def test_what_cannot_be_done_is_named(settings, cause):
    with pytest.raises(ValueError, match=cause):
        BaggingClassifier(**settings).fit(X, labels)


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(
    [bag_of(LogisticRegression(), 3), bag_of(Ridge(), 3)],
    expected_failed_checks=lambda _: (
        {"check_decision_proba_consistency": "mean scores need not rank as mean probabilities do"}
        | {
            f"check_sample_weight_equivalence_on_{form}_data": "equal only on average"
            for form in ("dense", "sparse")
        }
    ),
)
def test_scikit_learns_checks_over_other_estimators(estimator, check):
    check(estimator)
