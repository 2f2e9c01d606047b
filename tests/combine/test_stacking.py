import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from public_estimators import standard_problem
from scipy import sparse
from sklearn import ensemble
from sklearn import model_selection as splitters
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import sapwood
from sapwood import StackingClassifier, StackingRegressor

X, signal = standard_problem(200)
noisy = signal + np.random.default_rng(1).normal(size=200) / 2
three = np.array(["b", "c", "a"])[np.digitize(noisy, [0, 1])]
two = np.where(noisy > 0.5, "yes", "no")
groups = np.arange(200) // 8
CLASSIFIERS = [
    ("forest", sapwood.RandomForestClassifier(5, random_state=0)),
    ("gone", "drop"),
    ("bayes", GaussianNB()),
    ("svm", make_pipeline(StandardScaler(), sapwood.LinearSVC())),
    ("ridge", sapwood.Ridge()),
]
REGRESSORS = [
    ("ridge", sapwood.Ridge()),
    ("tree", sapwood.DecisionTreeRegressor(max_depth=3, random_state=0)),
    ("boosting", ensemble.GradientBoostingRegressor(n_estimators=3, random_state=0)),
]


class Witness(RegressorMixin, BaseEstimator):
    def fit(self, X, y, sample_weight=None):
        self.X_, self.y_, self.weights_ = X, y, sample_weight
        return self

    def predict(self, X, shift=0):
        return X[:, 0] + shift


class Strict(GaussianNB):
    """As XGBoost, it takes only classes that are numbered from 0 with no gap."""

    def fit(self, X, y):
        assert np.unique(y).tolist() == list(range(max(y) + 1))
        return super().fit(X, y)


def both(name, members, final, X, y, fit_arguments=None, **settings):
    return [
        getattr(library, name)(members, final, **settings).fit(X, y, **fit_arguments or {})
        for library in (sapwood, ensemble)
    ]


@pytest.mark.parametrize("y", [two, three])
@pytest.mark.parametrize("settings", [{}, {"stack_method": "predict"}, {"passthrough": True}])
def test_a_stack_of_classifiers_is_scikit_learns(y, settings):
    final = sapwood.LogisticRegression(tol=1e-10)
    ours, theirs = both("StackingClassifier", CLASSIFIERS, final, X, y, **settings)
    assert ours.stack_method_ == theirs.stack_method_
    assert_array_equal(ours.get_feature_names_out(), theirs.get_feature_names_out())
    for method in "transform", "predict_proba", "decision_function":
        assert_allclose(getattr(ours, method)(-X), getattr(theirs, method)(-X), atol=1e-7)
    assert_array_equal(ours.predict(-X), theirs.predict(-X), strict=True)


@pytest.mark.parametrize("form", [np.array, sparse.csc_matrix, pd.DataFrame])
def test_a_weighted_stack_of_regressors_is_scikit_learns(form):
    given = {"sample_weight": np.arange(200) % 3 + 1}
    table = form(X)
    ours, theirs = both(
        "StackingRegressor", REGRESSORS, sapwood.Ridge(), table, noisy, given, passthrough=True
    )
    assert_allclose(ours.predict(table), theirs.predict(table), atol=1e-7)
    assert type(ours.transform(table)) is type(theirs.transform(table))


def test_the_default_final_models_are_sapwoods():
    assert type(StackingRegressor(REGRESSORS).fit(X, noisy).final_estimator_) is sapwood.RidgeCV
    final = StackingClassifier(CLASSIFIERS).fit(X, two).final_estimator_
    assert type(final) is sapwood.LogisticRegression


def test_other_libraries_members_may_run_in_processes():
    one, several = (StackingRegressor(REGRESSORS, n_jobs=n).fit(X, noisy) for n in (1, 2))
    assert_array_equal(one.predict(X), several.predict(X))


def test_prefit_members_are_used_as_they_are():
    members = [("bayes", GaussianNB().fit(X[:100], three[:100]))]
    final = sapwood.LogisticRegression()
    ours, theirs = both("StackingClassifier", members, final, X[100:], three[100:], cv="prefit")
    assert ours.estimators_[0] is members[0][1]
    assert_array_equal(ours.predict_proba(X), theirs.predict_proba(X))
    ours.set_params(stack_method="predict").fit(X[100:], three[100:])
    assert_array_equal(ours.classes_[ours.transform(X)[:, 0]], members[0][1].predict(X))
    with pytest.raises(ValueError, match="not fitted"):
        StackingClassifier(CLASSIFIERS, cv="prefit").fit(X, three)
    with pytest.raises(ValueError, match="groups"):
        ours.fit(X, three, groups=groups)


def test_a_multilabel_stack_gives_the_probability_of_each_label():
    y = np.column_stack([X[:, 0] > 0, X[:, 1] > 0]).astype(int)
    members = [CLASSIFIERS[0], ("near", KNeighborsClassifier())]
    ours, theirs = both("StackingClassifier", members, KNeighborsClassifier(), X, y)
    assert_array_equal(ours.transform(X), theirs.transform(X))
    assert_array_equal(ours.predict(X), theirs.predict(X))
    assert_array_equal(ours.predict_proba(X) > 0.5, ours.predict(X))


def test_a_precomputed_kernel_is_cut_both_ways():
    on_kernel = StackingClassifier([("svm", SVC(kernel="precomputed"))]).fit(X @ X.T, two)
    on_rows = StackingClassifier([("svm", SVC(kernel="linear"))]).fit(X, two)
    assert_allclose(on_kernel.predict_proba(-X @ X.T), on_rows.predict_proba(-X), atol=1e-6)


@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
@pytest.mark.parametrize(
    "cv",
    [
        splitters.TimeSeriesSplit(4, gap=3),
        splitters.GroupKFold(3),
        splitters.RepeatedKFold(n_splits=2, n_repeats=3, random_state=0),
        splitters.GroupShuffleSplit(3, random_state=0),
    ],
)
def test_the_final_model_learns_each_held_out_row_once(cv):
    weights, seen = np.linspace(1, 2, 200), {}
    for train, test in cv.split(X, noisy, groups):
        fits = [clone(each).fit(X[train], noisy[train], weights[train]) for _, each in REGRESSORS]
        for row, found in zip(test, np.transpose([f.predict(X[test]) for f in fits]), strict=True):
            seen.setdefault(row, []).append(found)
    rows = sorted(seen)
    stack = StackingRegressor(REGRESSORS, Witness(), cv=cv, passthrough=True)
    final = stack.fit(X, noisy, weights, groups=groups).final_estimator_
    assert_allclose(final.X_[:, :3], [np.mean(seen[row], axis=0) for row in rows], atol=1e-9)
    assert_array_equal(final.X_[:, 3:], X[rows])
    assert_array_equal(final.y_, noisy[rows])
    assert_array_equal(final.weights_, weights[rows])


def test_classes_held_out_twice_are_not_averaged():
    cv = splitters.RepeatedKFold(n_splits=2, n_repeats=4, random_state=0)
    members = [("tree", sapwood.ExtraTreeClassifier(random_state=0))]
    final = sapwood.DecisionTreeClassifier()
    stack = StackingClassifier(members, final, cv=cv, stack_method="predict").fit(X, three)
    assert stack.final_estimator_.get_n_leaves() == 3


@pytest.mark.parametrize("routed", [False, True])
@pytest.mark.parametrize("cv", [None, 4, splitters.GroupKFold(3)])
def test_groups_keep_copies_of_a_row_in_one_fold(cv, routed):
    stack = StackingRegressor([("tree", sapwood.DecisionTreeRegressor())], Witness(), cv=cv)
    rows = np.tile(np.arange(50), 4)
    with sklearn.config_context(enable_metadata_routing=routed):
        final = stack.fit(X[rows], noisy[rows], groups=rows).final_estimator_
    assert not np.isclose(final.X_[:, 0], final.y_).any()


def test_arguments_of_predict_reach_the_final_model():
    stack = StackingRegressor(REGRESSORS, Witness()).fit(X, noisy)
    assert_array_equal(stack.predict(X, shift=1), stack.predict(X) + 1)
    with sklearn.config_context(enable_metadata_routing=True):
        stack = StackingRegressor(REGRESSORS, Witness().set_predict_request(shift="up"))
        assert_array_equal(stack.fit(X, noisy).predict(X, up=1), stack.predict(X) + 1)


@pytest.mark.filterwarnings("ignore:The least populated")
@pytest.mark.parametrize("stack_method", ["auto", "predict"])
@pytest.mark.parametrize("common", [three, two, np.full(200, "all")])
@pytest.mark.parametrize("rare", ["_first", "m"])
def test_a_class_may_be_missing_from_a_fold(common, rare, stack_method):
    y = np.array([*common[:-1], rare])
    weighted = sapwood.LogisticRegression(class_weight={rare: 2})
    frozen = FrozenEstimator(GaussianNB().fit(X, y))
    members = [*CLASSIFIERS, ("strict", Strict()), ("weighted", weighted), ("frozen", frozen)]
    with pytest.warns(RuntimeWarning, match=rare):
        stack = StackingClassifier(members, stack_method=stack_method).fit(X, y)
    assert_allclose(stack.predict_proba(X).sum(axis=1), 1)
    assert stack.score(X, y) > 0.7


def test_a_class_that_is_never_held_out_gets_no_probability():
    y = np.array(["_early", *three[1:]])
    stack = StackingClassifier(CLASSIFIERS, cv=splitters.TimeSeriesSplit(3)).fit(X, y)
    shares = stack.predict_proba(X)
    assert not shares[:, 0].any()
    assert_array_equal(stack.classes_[shares.argmax(axis=1)], stack.predict(X))
    assert_array_equal(stack.decision_function(X).argmax(axis=1), shares.argmax(axis=1))
    assert stack.score(X, y) > 0.7


def test_passthrough_refuses_columns_in_another_order():
    frame = pd.DataFrame(X, columns=list("abc"))
    by_name = make_pipeline(make_column_transformer(("passthrough", ["a"])), sapwood.Ridge())
    stack = StackingRegressor([("by name", by_name)], passthrough=True).fit(frame, noisy)
    with pytest.raises(ValueError, match="same order"):
        stack.predict(frame[list("cba")])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"stack_method": "predict_proba"}, "'svm' does not implement"),
        ({"final_estimator": sapwood.Ridge()}, "should be a classifier"),
        ({"cv": [(np.arange(200), [])]}, "held-out rows"),
        ({"cv": [(np.arange(100), 100 + np.flatnonzero(two[100:] == "no"))]}, "of one class"),
    ],
)
def test_a_stack_that_cannot_be_built_is_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        StackingClassifier(CLASSIFIERS, **settings).fit(X, two)


def test_a_fold_that_trains_on_its_held_out_rows_is_refused():
    stack = StackingRegressor([("line", sapwood.Ridge())], cv=[(range(101), range(100, 200))])
    with pytest.raises(ValueError, match="trains on rows that it also holds out"):
        stack.fit(X, noisy)


def test_routing_takes_groups_to_the_folds_of_a_nested_stack():
    inner = StackingRegressor([("tree", sapwood.DecisionTreeRegressor(random_state=0))])
    with sklearn.config_context(enable_metadata_routing=True):
        outer = StackingRegressor([("inner", inner)]).fit(X, noisy, groups=groups)
    assert_array_equal(outer.transform(X)[:, 0], inner.fit(X, noisy, groups=groups).predict(X))
