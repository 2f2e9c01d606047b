"""What voting, stacking and blending all owe, as the shared harness cannot build them."""

import pickle
from inspect import signature

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from public_estimators import answers, standard_problem, target
from sklearn import ensemble
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    check_set_output_transform_pandas,
    check_transformer_get_feature_names_out_pandas,
    parametrize_with_checks,
)

import sapwood

KINDS = [
    getattr(sapwood, family + task)
    for family in ("Voting", "Stacking", "Blending")
    for task in ("Classifier", "Regressor")
]
for_each = pytest.mark.parametrize("kind", KINDS)


def by_task(kind, classifier, regressor):
    return classifier if kind.__name__.endswith("Classifier") else regressor


def tree(kind, **given):
    chosen = by_task(kind, sapwood.DecisionTreeClassifier, sapwood.DecisionTreeRegressor)
    return chosen(max_depth=3, random_state=0, **given)


def line(kind):
    return by_task(kind, sapwood.LogisticRegression, sapwood.Ridge)()


def make(kind, *members, **wanted):
    model = kind(list(members) or [("line", line(kind)), ("tree", tree(kind))])
    settings = {"random_state": 0, "voting": "soft"} | wanted
    return model.set_params(**{k: v for k, v in settings.items() if k in model.get_params()})


def excused_checks(model):
    if not hasattr(model, "validation_fraction"):
        return {}
    reason = "where rows are split, weights equal copies only on average"
    return {f"check_sample_weight_equivalence_on_{x}_data": reason for x in ("dense", "sparse")}


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(
    [*map(make, KINDS), make(KINDS[0], voting="hard"), make(KINDS[3], passthrough=True)],
    expected_failed_checks=excused_checks,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@for_each
@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_checks_of_names(kind):
    check_dataframe_column_names_consistency(kind.__name__, make(kind))
    check_transformer_get_feature_names_out_pandas(kind.__name__, make(kind, passthrough=True))
    check_set_output_transform_pandas(kind.__name__, make(kind))


@pytest.mark.parametrize("kind", KINDS[:4])
def test_takes_the_parameters_of_its_namesake(kind):
    def described(each):
        return [(p.name, p.kind, p.default) for p in signature(each).parameters.values()]

    assert described(kind) == described(getattr(ensemble, kind.__name__))


@for_each
def test_a_wrong_parameter_is_named(kind):
    X, s = standard_problem(30)
    for name in make(kind).get_params(deep=False):
        model = make(kind).set_params(**{name: object()})
        with pytest.raises((ValueError, TypeError), match=name):
            model.fit(X, target(model, s))


@for_each
def test_bad_members_are_refused(kind):
    X, s = standard_problem(30)
    for members, message in [
        ([("a", tree(kind)), ("a", tree(kind))], "not unique"),
        ([("n_jobs", tree(kind))], "n_jobs"),
        ([("a__b", tree(kind))], "a__b"),
        ([("a", "drop")], "All estimators are dropped"),
        ([tree(kind)], "pairs"),
        ([("a", type(tree(kind)))], "pairs"),
    ]:
        with pytest.raises(ValueError, match=message):
            kind(members).fit(X, target(make(kind), s))


@for_each
def test_members_are_parameters(kind):
    X, s = standard_problem(100)
    model, y = make(kind), target(make(kind), s)
    given = model.estimators
    model.set_params(line="drop", tree=tree(kind), tree__max_depth=1).fit(X, y)
    assert [member for _, member in given if member == "drop"] == []
    assert model.get_params()["tree__max_depth"] == model.named_estimators_.tree.get_depth() == 1
    assert model.named_estimators_.line == "drop"
    assert not hasattr(model.named_estimators.tree, "n_features_in_")
    search = sapwood.GridSearchCV(model, {"tree__max_depth": [1, 4]}, cv=2).fit(X, y)
    assert search.best_params_ == {"tree__max_depth": 4}


@for_each
def test_survives_files_pickling_and_cloning(kind, tmp_path):
    X, s = standard_problem()
    frame, model = pd.DataFrame(X, columns=list("abc")), make(kind, passthrough=True)
    model.estimators.append(("gone", "drop"))
    y = target(model, s)
    sapwood.save(model.fit(frame, y), tmp_path / "model.sapwood")
    loaded = sapwood.load(tmp_path / "model.sapwood")
    for copy in loaded, pickle.loads(pickle.dumps(model)), clone(loaded).fit(frame, y):
        assert_array_equal(answers(copy, frame), answers(model, frame))
        assert_array_equal(copy.predict(frame), model.predict(frame), strict=True)
        assert_array_equal(copy.get_feature_names_out(), model.get_feature_names_out())


@for_each
def test_threads_do_not_change_a_bit(kind):
    X = np.random.default_rng(0).normal(size=(12_000, 20))
    y = target(make(kind), X[:, 0] + X[:, 1] * X[:, 2])
    forest = by_task(kind, sapwood.ExtraTreesClassifier, sapwood.ExtraTreesRegressor)
    members = ("line", line(kind)), ("forest", forest(3, max_depth=6, random_state=0))
    first, *others = (answers(make(kind, *members, n_jobs=n).fit(X, y), X) for n in (1, 2, 5))
    for other in others:
        assert_array_equal(other, first)


@for_each
def test_a_failed_fit_leaves_no_half_model(kind):
    X, s = standard_problem()
    frame, y, model = pd.DataFrame(X, columns=list("abc")), target(make(kind), s), make(kind)
    broken = frame.assign(d=np.nan)
    with pytest.raises(ValueError, match="NaN"):
        model.fit(broken, y)
    with pytest.raises(NotFittedError):
        model.predict(frame)
    expected = answers(model.fit(frame, y), frame)
    with pytest.raises(ValueError, match="NaN"):
        model.fit(broken, y)
    assert_array_equal(answers(model, frame), expected)
    assert model.n_features_in_ == 3


@for_each
@pytest.mark.parametrize("library", [pd, pl])
def test_text_columns_reach_trees_untouched(kind, library):
    X, _ = standard_problem(300)
    colour = np.array(["red", "blue", "tan"])[np.arange(300) % 3]
    frame = library.DataFrame({"x": np.where(X[:, 0] > 1, np.nan, X[:, 0]), "colour": colour})
    y = by_task(kind, colour, (colour == "red") * 1.0)
    model = make(kind, ("tree", tree(kind)), final_estimator=tree(kind), passthrough=True)
    assert model.fit(frame, y).score(frame, y) == pytest.approx(1)
    assert get_tags(model).input_tags.allow_nan
    if hasattr(model, "passthrough"):
        assert list(model.transform(frame).columns) == model.get_feature_names_out().tolist()


@for_each
def test_a_member_that_changes_its_input_harms_no_other(kind):
    X, s = standard_problem(200)
    X, y = X * 5 + 3, target(make(kind), s)
    neighbours, before = by_task(kind, KNeighborsClassifier, KNeighborsRegressor)(), X.copy()
    results = [
        answers(
            make(
                kind,
                ("near", make_pipeline(StandardScaler(copy=copy), neighbours)),
                ("tree", tree(kind)),
            ).fit(X, y),
            X,
        )
        for copy in (False, True)
    ]
    assert_array_equal(X, before)
    assert_array_equal(*results)


@pytest.mark.parametrize("kind", KINDS[::2])
@pytest.mark.parametrize("labels", [("no", "yes"), (1, 2), (-1, 1)])
def test_class_weights_go_by_label(kind, labels):
    X, s = standard_problem(200)
    numbers = (s + X[:, 2] * X[:, 0] > 0.5).astype(int)

    def fitted(y, key):
        weighted = sapwood.LogisticRegression(class_weight={key: 9})
        search = sapwood.GridSearchCV(line(kind), {"class_weight": [{key: 5}]}, cv=2)
        members = ("piped", make_pipeline(StandardScaler(), weighted)), ("search", search)
        return make(kind, *members, final_estimator=weighted).fit(X, y)

    expected = fitted(numbers, 0)
    assert expected.estimators_[0][-1].class_weight == {0: 9, 1: 1}
    found = fitted(np.array(labels)[numbers], labels[0])
    assert_array_equal(found.predict_proba(X), expected.predict_proba(X))
    with pytest.raises(ValueError, match="class_weight"):
        fitted(np.array(labels)[numbers], "misspelt")


@for_each
def test_rows_without_weight_count_for_nothing(kind):
    X, s = standard_problem(200)
    y, kept = target(make(kind), s), np.arange(200) % 7 > 1
    weighted = make(kind).fit(X, np.where(kept, y, y[::-1]), sample_weight=kept)
    assert_allclose(answers(weighted, X), answers(make(kind).fit(X[kept], y[kept]), X), atol=1e-6)


@for_each
def test_metadata_goes_to_the_members_that_request_it(kind):
    X, s = standard_problem(200)
    y, weights = target(make(kind), s), np.linspace(0.1, 3, 200)
    with pytest.raises(ValueError, match="enable_metadata_routing"):
        make(kind).fit(X, y, importance=weights)
    weighted, plain = make(kind).fit(X, y, weights), make(kind).fit(X, y)
    with sklearn.config_context(enable_metadata_routing=True):
        with pytest.raises(ValueError, match="sample_weight"):
            make(kind).fit(X, y, weights)
        model = make(
            kind,
            ("line", line(kind).set_fit_request(sample_weight="importance")),
            ("tree", tree(kind).set_fit_request(sample_weight=False)),
        )
        make_pipeline(model).fit(X, y, importance=weights)
        assert is_classifier(model) == (model.predict(X).dtype.kind == "U")
    assert_array_equal(model.estimators_[0].coef_, weighted.estimators_[0].coef_)
    assert_array_equal(answers(model.estimators_[1], X), answers(plain.estimators_[1], X))
