"""What every estimator owes to scikit-learn's conventions and to sapwood's promises."""

import inspect
import pickle
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from public_estimators import (
    ALL,
    answers,
    copes_with_any_units,
    for_each,
    make,
    standard_problem,
    steps_by_rows,
    target,
)
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import KFold, cross_val_score
from sklearn.utils import all_estimators
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)
from sklearn.utils.fixes import parse_version

import sapwood

NAMESAKES = dict(all_estimators())


def excused_checks(model):
    if isinstance(model, sapwood.LogisticRegressionCV):
        return {"check_sparsify_coefficients": "its classes have too few rows for five folds"}
    if not copes_with_any_units(model):
        checks = "check_fit_idempotent", "check_fit_check_is_fitted", "check_n_features_in"
        return dict.fromkeys(
            checks, "the default rate diverges on their columns, which are near 100"
        )
    if not (getattr(model, "bootstrap", False) or steps_by_rows(model)):
        return {}
    reason = "where rows are sampled, weights equal copies only on average"
    return {
        f"check_sample_weight_equivalence_on_{form}_data": reason for form in ("dense", "sparse")
    }


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks([make(kind) for kind in ALL], expected_failed_checks=excused_checks)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@for_each()
def test_scikit_learns_check_of_column_names(kind):
    check_dataframe_column_names_consistency(kind.__name__, make(kind))


OTHER_DEFAULTS = {(sapwood.LinearRegression, "tol")}  # theirs cuts real directions out of a fit
if parse_version(sklearn.__version__).release >= (1, 10):  # ours stay those of 1.9
    CHANGED = "C", "Cs", "dual", "intercept_scaling", "l1_ratios", "solver", "use_legacy_attributes"
    OTHER_DEFAULTS |= {
        *product((sapwood.LogisticRegression, sapwood.LogisticRegressionCV), CHANGED)
    }


@for_each(lambda model: type(model).__name__ in NAMESAKES)
def test_takes_the_parameters_and_defaults_of_its_namesake(kind):
    namesake = NAMESAKES[kind.__name__]
    ours, theirs = (inspect.signature(each).parameters for each in (kind, namesake))
    for name, parameter in theirs.items():
        assert ours[name].kind == parameter.kind, name
        if (kind, name) not in OTHER_DEFAULTS:
            assert ours[name].default == parameter.default, name


@for_each()
def test_a_wrong_parameter_is_named(kind):
    X, s = standard_problem(30)
    for name in kind().get_params():
        model = make(kind, **{name: object()})
        with pytest.raises((ValueError, TypeError), match=name):
            model.fit(X, target(model, s))


@for_each()
def test_survives_files_pickling_and_cloning(kind, tmp_path):
    X, s = standard_problem()
    frame, model = pd.DataFrame(X, columns=["a", "b", "c"]), make(kind)
    y = target(model, s)
    model.fit(frame, y)
    sapwood.save(model, tmp_path / "model.sapwood")
    loaded = sapwood.load(tmp_path / "model.sapwood")
    assert vars(loaded).keys() == vars(model).keys()
    for copy in loaded, pickle.loads(pickle.dumps(model)), clone(loaded).fit(frame, y):
        assert type(copy) is kind
        assert copy.get_params() == model.get_params()
        assert_array_equal(answers(copy, frame), answers(model, frame))
        assert_array_equal(copy.predict(frame), model.predict(frame), strict=True)


@for_each(lambda model: hasattr(model, "n_jobs"))
def test_threads_do_not_change_a_bit(kind):
    X = np.random.default_rng(0).normal(size=(40_000, 30))
    y = target(kind(), X[:, 0] + X[:, 1] * X[:, 2])
    first, *others = (
        answers(make(kind, n_jobs=n_jobs, n_estimators=4, max_depth=8).fit(X, y), X)
        for n_jobs in (1, 2, 5)
    )
    for other in others:
        assert_array_equal(other, first)


@for_each()
def test_many_threads_may_predict_at_once(kind):
    X, s = standard_problem(3000)
    model = make(kind).fit(X, target(kind(), s))
    batches = [X[start::7] for start in range(28)]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda batch: answers(model, batch), batches))
    for batch, result in zip(batches, together, strict=True):
        assert_array_equal(result, answers(model, batch))


@for_each()
@pytest.mark.parametrize(
    "form",
    [
        pd.DataFrame,
        lambda X: pd.DataFrame(X, columns=list("abc")).astype({"a": "Int64", "b": "float32"}),
        lambda X: pl.DataFrame(X, schema=list("abc")),
        lambda X: X.astype(np.int8),
        lambda X: X.astype(">f8"),
        np.ndarray.tolist,
        sparse.csr_array,
        sparse.coo_matrix,
    ],
)
def test_the_form_of_the_table_does_not_matter(kind, form):
    X, s = standard_problem()
    X, y = (2 * X).round(), target(kind(), s)
    expected = answers(make(kind).fit(X, y), X)
    assert_allclose(answers(make(kind).fit(form(X), y), form(X)), expected, rtol=1e-9, atol=1e-12)


@for_each()
def test_one_row_is_predicted_as_in_a_batch(kind):
    X, s = standard_problem()
    model = make(kind).fit(X, target(kind(), s))
    one_by_one = np.concatenate([answers(model, X[row : row + 1]) for row in range(20)])
    assert_allclose(one_by_one, answers(model, X)[:20], rtol=1e-13)


@for_each()
def test_a_failed_fit_leaves_no_half_model(kind):
    X, s = standard_problem()
    frame, y, model = pd.DataFrame(X, columns=list("abc")), target(kind(), s), make(kind)
    with pytest.raises(ValueError, match="inconsistent"):
        model.fit(frame, y[:-1])
    with pytest.raises(NotFittedError):
        model.predict(frame)
    expected = answers(model.fit(frame, y), frame)
    with pytest.raises(ValueError, match="inconsistent"):
        model.fit(frame[["c", "b", "a"]], y[:-1])
    assert_array_equal(answers(model, frame), expected)


@for_each()
def test_weights_are_routed(kind):
    X, s = standard_problem(200)
    y, weights, folds = target(kind(), s), np.linspace(0.1, 3, 200), list(KFold(2).split(X))
    expected = [
        make(kind).fit(X[train], y[train], sample_weight=weights[train]).score(X[test], y[test])
        for train, test in folds
    ]
    with sklearn.config_context(enable_metadata_routing=True):
        model = make(kind).set_fit_request(sample_weight=True)
        model.set_score_request(sample_weight=False)
        scores = cross_val_score(model, X, y, cv=folds, params={"sample_weight": weights})
    assert_array_equal(scores, expected)
