"""Numbers, dates and labels in the many types that they arrive in."""

from datetime import time

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from public_estimators import (
    answers,
    copes_with_any_units,
    for_each,
    is_tree_based,
    make,
    standard_problem,
    target,
)
from scipy import sparse
from sklearn.base import is_classifier, is_regressor

X, s = standard_problem(300)
FRAME = pd.DataFrame(X, columns=list("abc"))
STEPS = (X[:, 0] * 100 + 500).astype(int)


def fitted(kind, table):
    return make(kind).fit(table, target(kind(), s))


def assert_read_alike(kind, plain, *forms):
    model = fitted(kind, plain)
    expected = answers(model, plain)
    for form in forms:
        assert_allclose(answers(model, form), expected, atol=1e-9)
        assert_allclose(answers(fitted(kind, form), plain), expected, atol=1e-9)


@for_each()
def test_an_array_of_numeric_text_is_numbers(kind):
    text = X.astype(str)
    assert_read_alike(kind, X, text, text.astype(object), text.tolist(), X.astype("S"))


@for_each(is_tree_based)
def test_numeric_text_among_categories_stays_text(kind):
    cells = np.array(["1", "2", "x"])[np.digitize(s, [0, 1])][:, None]
    model, some = fitted(kind, cells), cells[:, 0] != "x"
    assert_array_equal(answers(model, cells[some]), answers(model, cells)[some])


@for_each()
def test_a_stray_word_among_numbers_or_dates_is_refused(kind):
    for values in X[:, 1], pd.to_datetime(STEPS, unit="D"):
        with pytest.raises(ValueError, match=r"column 'b' mixes .* '\?'"):
            fitted(kind, FRAME.assign(b=[*values[1:], "?"]))
    with pytest.raises(ValueError, match=r"column 0 mixes .* '\?'"):
        fitted(kind, np.where(X[7, 0] == X, "?", X.astype(str)))


@for_each(copes_with_any_units)
def test_periods_and_times_of_day_are_measures(kind):
    days = pd.DataFrame({"t": pd.to_datetime(STEPS, unit="D")})
    periods = days.assign(t=days.t.dt.to_period("D"))
    assert_read_alike(kind, days, periods, periods.astype(object))
    times = {"t": [time(*divmod(step, 60)) for step in STEPS]}
    seconds = pd.DataFrame({"t": 60 * STEPS})
    assert_read_alike(kind, seconds, pd.DataFrame(times), pl.DataFrame(times))


@for_each(copes_with_any_units)
@pytest.mark.parametrize("code", ["M8", "m8"])
def test_arrays_of_dates_and_durations_are_seconds(kind, code):
    days = STEPS[:, None].astype(f"{code}[D]")
    finer = days.astype(f"{code}[ns]")
    assert_read_alike(kind, days, finer, list(finer), days.astype(object), pd.DataFrame(finer))
    model, seconds = fitted(kind, days), 86400.0 * STEPS[:, None]
    assert_allclose(answers(model, days), answers(fitted(kind, seconds), seconds))
    days[3] = "NaT"
    if is_tree_based(model):
        assert_array_equal(answers(model, days[3:4]), answers(model, [[np.nan]]))
    else:
        with pytest.raises(ValueError, match="NaN in column 0"):
            model.predict(days)
    for y in days[:, 0], pd.Series(days[:, 0]), pl.Series(days[:, 0].astype(f"{code}[ms]")):
        with pytest.raises(ValueError, match="NaT"):
            make(kind).fit(X, y)


@for_each()
@pytest.mark.parametrize("form", [pa.table, pa.record_batch])
def test_arrow_tables_keep_their_names(kind, form):
    assert_read_alike(kind, FRAME, form(FRAME))
    with pytest.raises(ValueError, match="order"):
        fitted(kind, form(FRAME)).predict(form(FRAME[list("cba")]))


@for_each()
def test_a_numbered_column_may_not_move(kind):
    model = fitted(kind, pd.DataFrame(X, columns=[1, 2, 3]))
    with pytest.raises(ValueError, match="order"):
        model.predict(pd.DataFrame(X, columns=[3, 2, 7]))


@for_each(is_tree_based)
def test_a_column_without_values_takes_anything_later(kind):
    blank = pd.Series([None] * 300)
    tables = [FRAME.assign(d=blank.astype(to)) for to in (object, "string", "category", float)]
    for table in *tables, pl.DataFrame(FRAME).with_columns(d=pl.lit(None, pl.String)):
        model = fitted(kind, table)
        for value in "word", 3.5, pd.Timestamp(0):
            assert_array_equal(answers(model, FRAME.assign(d=value)), answers(model, table))


@for_each(is_tree_based)
def test_numbered_levels_and_text_do_not_pass_for_each_other(kind):
    numbered = pd.DataFrame({"zone": pd.Categorical(STEPS % 3)})
    for known, given in (numbered, numbered.astype(str)), (numbered.astype(str), numbered):
        with pytest.raises(ValueError, match="column 'zone' held"):
            fitted(kind, known).predict(given)


@for_each(is_tree_based, is_regressor)
def test_long_integer_levels_stay_apart(kind):
    y = np.arange(300) % 3
    table = pd.DataFrame({"id": 2**60 + y})
    models = [make(kind).fit(table.astype("category"), y)]
    if hasattr(kind(), "categorical_features"):
        models.append(make(kind, categorical_features=["id"]).fit(table, y))
    for model in models:
        for form in table, table.astype("Int64"), table.astype(object), pl.DataFrame(table):
            assert_allclose(model.predict(form), y, atol=0.01)


@for_each(is_classifier)
@pytest.mark.filterwarnings("ignore:A column-vector")
def test_long_integer_classes_stay_apart(kind):
    y = pd.Series(2**60 + (s > 0), dtype="Int64")
    for form in y, y.to_frame(), y.astype("category"), pl.Series(y):
        assert make(kind).fit(X, form).classes_.tolist() == [2**60, 2**60 + 1]


@for_each(is_tree_based)
def test_sparse_rows_after_a_fit_with_categories(kind):
    table = pd.DataFrame({0: X[:, 0], 1: pd.Categorical(10 * np.digitize(s, [0, 1]))})
    rows, model = sparse.csr_array(table.to_numpy(float)), fitted(kind, table)
    assert_array_equal(answers(model, rows), answers(model, table))
    with pytest.raises(ValueError, match="column 1 held text"):
        fitted(kind, table.astype({1: str})).predict(rows)


@for_each()
def test_what_is_no_table_of_cells_is_refused_in_plain_words(kind):
    model, lists = fitted(kind, FRAME), FRAME.assign(b=X.tolist())
    arrow = pa.table(lists).to_pandas(types_mapper=pd.ArrowDtype)
    for table in lists, FRAME.assign(b=list(X)), pl.DataFrame(lists), arrow:
        for use in model.predict, lambda table: fitted(kind, table):
            with pytest.raises(ValueError, match="column 'b' holds lists"):
                use(table)
    with pytest.raises(ValueError, match="collect"):
        fitted(kind, pl.DataFrame(FRAME).lazy())
    with pytest.raises(ValueError, match="y contains a missing value"):
        make(kind).fit(X, pd.Series(["1", "2", pd.NA] * 100, dtype="string"))
    if is_tree_based(model):
        model = fitted(kind, FRAME.assign(b="word"))
    with pytest.raises(ValueError, match="0 sample"):
        model.predict(np.empty((0, 3), object))


@for_each(lambda model: hasattr(model, "class_weight"))
def test_class_weights_are_found_by_label(kind):
    y = np.where(s > 0.5, "1", "0")
    expected = answers(make(kind, Cs=[1.0]).fit(X, y, sample_weight=np.where(y == "1", 5, 1)), X)
    for weights in {"0": 1, "1": 5}, {"1": 5}, {"0": 1, "1": 5, "absent": 9}:
        model = make(kind, Cs=[1.0], class_weight=weights)
        assert_array_equal(answers(model.fit(X, y), X), expected)
    with pytest.raises(ValueError, match=r"\['1'\], are not in class_weight"):
        make(kind, class_weight={"0": 1, "one": 5}).fit(X, y)
