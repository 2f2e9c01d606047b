"""Inputs on which well-known libraries are silently wrong."""

import multiprocessing
import os

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from public_estimators import (
    answers,
    copes_with_any_units,
    fit_with_threads,
    for_each,
    is_tree_based,
    make,
    standard_problem,
    steps_by_rows,
    target,
)
from scipy import sparse
from sklearn.base import is_classifier, is_regressor
from sklearn.utils import get_tags

import sapwood


def cuts_anywhere(model):
    return "Extra" not in type(model).__name__


@for_each(is_tree_based, is_classifier)
@pytest.mark.parametrize("dtype", [np.int64, np.float64, "datetime64[s]"])
def test_timestamps_a_second_apart(kind, dtype):
    seconds = np.repeat(np.arange(60), 10)
    X = pd.DataFrame({"time": (1_800_000_000 + seconds).astype(dtype)})
    assert make(kind).fit(X, seconds >= 30).score(X, seconds >= 30) == 1


@for_each(is_regressor, copes_with_any_units)
@pytest.mark.parametrize(("scale", "origin"), [(1, 1e9), (1e-9, 0), (1e-100, 0), (1e100, 0)])
def test_the_targets_units_do_not_matter(kind, scale, origin):
    if scale != 1 and kind.__name__ in ("Lasso", "ElasticNet", "ElasticNetCV"):
        pytest.skip("their penalties are in the target's units")
    X, s = standard_problem()
    expected = make(kind).fit(X, s).score(X, s)
    y = s * scale + origin
    assert make(kind).fit(X, y).score(X, y) == pytest.approx(expected, abs=1e-3)


@for_each(is_tree_based, cuts_anywhere)
def test_only_the_order_of_a_column_matters(kind):
    X, s = standard_problem(250)  # no more values than bins, whose edges heed wide gaps
    y, warped = target(kind(), s), np.exp(9 * X) * [1e-200, 1, 1e200]
    plain, bent = (make(kind, bootstrap=False, max_depth=4).fit(table, y) for table in (X, warped))
    assert_array_equal(answers(bent, warped), answers(plain, X))


@for_each(is_tree_based, is_regressor)
def test_rare_values_keep_their_own_prediction(kind):
    rng = np.random.default_rng(0)
    x = np.r_[rng.random(9975), np.full(25, 999.0)]
    model = make(kind).fit(x[:, None], 100.0 * (x == 999))
    assert_allclose(model.predict([[0.5], [0.9999], [999]]), [0, 0, 100], atol=0.1)

    x = np.r_[np.zeros(9600), rng.uniform(1, 2, 400)]
    y = np.sin(40 * x)
    assert make(kind).fit(x[:, None], y).score(x[9600:, None], y[9600:]) > 0.9


@for_each()
@pytest.mark.parametrize("names", [["a", "b", "c"], [0, 1, 2]])
def test_columns_in_another_order_are_refused(kind, names):
    X, s = standard_problem()
    frame = pd.DataFrame(X, columns=names)
    model = make(kind).fit(frame, target(kind(), s))
    with pytest.raises(ValueError, match="order"):
        model.predict(frame[names[::-1]])


@for_each()
def test_any_column_name_is_kept(kind):
    names = ["size[cm]", "a:b", "x<3", "a b", "a_b", "매출 (원)"]
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 6)), columns=names)
    model = make(kind).fit(frame, target(kind(), frame["a b"].to_numpy()))
    assert model.feature_names_in_.tolist() == names


@for_each(is_tree_based, is_regressor)
@pytest.mark.parametrize(
    "form",
    [
        lambda cells: pd.DataFrame({"side": cells}),
        lambda cells: pd.DataFrame({"side": pd.Categorical(cells, list(dict.fromkeys(cells)))}),
        lambda cells: pl.DataFrame({"side": cells}, schema={"side": pl.Categorical}),
    ],
)
def test_categories_are_matched_by_value(kind, form):
    counts = [60, 60, 300, 60]
    sides = np.repeat(["east", "north", "south", "west"], counts).tolist()
    model = make(kind).fit(form(sides), np.repeat([0, 10, 20, 30], counts))
    assert_allclose(model.predict(form(["west", "north"])), [30, 10], atol=0.01)
    assert_allclose(model.predict(form(["centre", "other", "zzz"])), 20, atol=0.01)


@for_each(is_tree_based, is_regressor, cuts_anywhere)
def test_a_first_missing_value_follows_the_larger_child(kind):
    x = np.repeat(np.arange(10.0), 50)
    model = make(kind).fit(x[:, None], np.select([x == 0, x == 9], [0, 100], 50))
    assert model.predict([[np.nan]]) == pytest.approx(50, abs=0.01)


@for_each()
@pytest.mark.parametrize("odd", [np.nan, np.inf, -np.inf])
def test_nan_and_infinity_never_pass_for_numbers(kind, odd):
    frame = pd.DataFrame({"first": 0.0, "second": np.repeat([-1e300, 0, 1e300, odd], 50)})
    y = np.repeat([0, 0, 0, 1], 50)
    if is_tree_based(kind()):
        assert_allclose(make(kind).fit(frame, y).predict(frame), y, atol=0.01)
        return
    with pytest.raises(ValueError, match="second"):
        make(kind).fit(frame, y)
    model = make(kind).fit(pd.DataFrame({"first": y, "second": y[::-1]}), y)
    with pytest.raises(ValueError, match="second"):
        model.predict(frame)


@for_each()
def test_gaps_in_the_target_or_the_weights_are_refused(kind):
    X, s = standard_problem()
    y, gaps = s.round(), np.where(np.arange(500) % 5, 1, np.nan)
    for holed in y * gaps, pd.Series(y * gaps, dtype="Float64"), [None, *y[1:]]:
        with pytest.raises(ValueError, match=r"NaN|None"):
            make(kind).fit(X, holed)
    with pytest.raises(ValueError, match="sample_weight"):
        make(kind).fit(X, y, sample_weight=gaps)


@for_each(lambda model: not steps_by_rows(model))
def test_weights_equal_copies(kind):
    (X, s), new = standard_problem(), standard_problem(seed=1)[0]
    rng = np.random.default_rng(2)
    y, weights = target(kind(), s + 0.5 * rng.normal(size=500)), rng.integers(0, 4, 500)
    model = make(kind, bootstrap=False, alphas=[0.1], min_samples_leaf=1)
    weighted = answers(model.fit(X, y, sample_weight=weights), new)
    copied = answers(model.fit(X.repeat(weights, axis=0), y.repeat(weights)), new)
    assert_allclose(weighted, copied, rtol=1e-9, atol=1e-12)


@for_each()
def test_rows_without_weight_are_dropped_first(kind):
    X, s = standard_problem()
    y, kept = target(kind(), s), np.arange(500) % 3 > 0
    model = make(kind, min_samples_leaf=7 if hasattr(kind, "max_bins") else 0.02)
    weighted = answers(model.fit(X, y, sample_weight=kept), X)
    assert_allclose(weighted, answers(model.fit(X[kept], y[kept]), X), rtol=1e-9, atol=1e-12)


@for_each(is_tree_based, is_classifier)
def test_small_weights_still_fit(kind):
    X, _ = standard_problem()
    model = make(kind).fit(X, X[:, 0] > 0, sample_weight=np.full(500, 1 / 500))
    assert model.score(X, X[:, 0] > 0) == 1


@for_each()
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("writeable", [True, False])
def test_the_callers_arrays_are_left_alone(kind, order, writeable):
    X, s = standard_problem()
    originals = X, target(kind(), s), np.linspace(0, 2, 500)
    given = [np.array(array, order=order) for array in originals]
    for array in given:
        array.flags.writeable = writeable
    result = answers(make(kind).fit(*given[:2], sample_weight=given[2]), given[0])
    expected = answers(make(kind).fit(*originals[:2], sample_weight=originals[2]), X)
    assert_allclose(result, expected, rtol=1e-12, atol=1e-14)
    for array, original in zip(given, originals, strict=True):
        assert_array_equal(array, original)
        assert array.flags.writeable == writeable


@for_each()
@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_fits_normally(kind):
    expected = fit_with_threads(kind)
    with multiprocessing.get_context("fork").Pool(1) as child:
        assert_array_equal(child.apply_async(fit_with_threads, [kind]).get(timeout=120), expected)


@for_each(lambda model: get_tags(model).input_tags.sparse)
@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csc_matrix])
def test_a_malformed_sparse_matrix_is_refused(kind, form):
    """SciPy builds these without a word, and they would lead a kernel outside its arrays."""
    X, s = standard_problem()
    good, y = form(X), target(make(kind), s)
    model, falling = make(kind).fit(good, y), good.indptr.copy()
    falling[1] = falling[2] + 1
    for indices, starts in [
        (good.indices + 1, good.indptr),
        (good.indices - 1, good.indptr),
        (good.indices, falling),
    ]:
        bad = form((good.data, indices, starts), X.shape)
        with pytest.raises(ValueError, match=r"indices|indptr|index pointer"):
            bad.copy().check_format()
        with pytest.raises(ValueError, match="malformed sparse"):
            model.predict(bad)
        with pytest.raises(ValueError, match="malformed sparse"):
            make(kind).fit(bad, y)


@pytest.mark.parametrize(
    "model",
    [
        sapwood.GridSearchCV(sapwood.Ridge(), {"alpha": [1, 2]}),
        sapwood.VotingRegressor([("ridge", sapwood.Ridge())]),
        sapwood.BaggingRegressor(sapwood.Ridge(), max_features=2),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_malformed_sparse_matrix_is_refused_before_it_is_cut(model):
    X, s = standard_problem()
    good = sparse.csc_array(X)
    with pytest.raises(ValueError, match="its row indices run"):
        model.fit(sparse.csc_array((good.data, good.indices + 10**8, good.indptr), X.shape), s)
