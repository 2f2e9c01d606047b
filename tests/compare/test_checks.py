"""What `compare` drops, suspects and refuses."""

import re
from types import MappingProxyType

import numpy as np
import pandas as pd
import polars as pl
import pytest
from compare_tables import compare, found, noise, posed, signal, visits

import sapwood


def test_useless_and_leaking_columns_are_dropped_unless_kept():
    table, random = signal(200), np.random.default_rng(1)
    dropped = {
        ("identifier", "line"): np.arange(200) * 10,
        ("identifier", "ticket"): random.permutation(200) + 5000,
        ("identifier", "customerID"): random.choice(10**6, 200, replace=False),
        ("identifier", "name"): [f"n{row}" for row in range(200)],
        ("constant", "same"): "x",
        ("constant", "empty"): np.nan,
        ("target_copy", "scaled"): 3 - 2 * table.y,
        ("target_copy", "logged"): np.exp(table.y).where(table.a < 1),
    }
    useful = {
        "income": random.choice(10**6, 200, replace=False),
        "ticked": np.where(table.a > 0, "x", None),
        "rounded": table.y.round(),
    }
    table = table.assign(**{name: cells for (_, name), cells in dropped.items()}, **useful)
    problem = posed(table, drop=["c"])
    assert found(problem) == set(dropped)
    assert [column.name for column in problem.columns] == ["a", "b", *useful]
    assert found(posed(table, keep=["line"])) == set(dropped) - {("identifier", "line")}


def test_a_clock_with_several_rows_a_tick_is_no_row_number():
    seconds = np.repeat(1_800_000_000 + np.arange(60), 10)
    table = pl.DataFrame({"time": seconds, "y": seconds >= 1_800_000_030})
    assert compare(table, metric="accuracy").estimate.value == 1


@pytest.mark.parametrize("twin", ["SÃO PAULO", "Sa\u0303o Paulo", "São\xa0Paulo", "São Paulo."])
def test_two_spellings_of_a_category_are_merged(twin):
    assert found(posed(signal(20).assign(town=["São Paulo", twin, "Rio", "Rio"] * 5))) == {
        ("spelling", "town")
    }


def test_a_recoding_of_the_classes_is_dropped():
    table = noise(90).assign(y=list("uvw") * 30, code=[7, 1, 4] * 30, hint=[1, 1, 0] * 30)
    assert found(posed(table)) == {("target_copy", "code")}


@pytest.mark.parametrize(
    ("values", "options", "classes"),
    [
        (["b", "a", None], {}, ["a", "b"]),
        (["2", "10"], {}, ["10", "2"]),
        ([True, False], {}, [False, True]),
        ([0.5, 1.5], {}, [0.5, 1.5]),
        (pd.array([3, 1, 2, None], "Int64"), {}, [1, 2, 3]),
        (pd.Categorical([10, 2, 3]), {}, [2, 3, 10]),
        (pd.array([True, False, None], "bool[pyarrow]"), {}, [False, True]),
        ([2**60, 2**60 + 1], {}, [2**60, 2**60 + 1]),
        ([1, 2, 3], {"metric": "mae"}, None),
        ([1, 2, 3], {"task": "regression"}, None),
        ([0.5, 1, 2], {}, None),
        (range(12), {}, None),
        (range(12), {"task": "classification"}, list(range(12))),
    ],
)
def test_the_task_and_the_labels(values, options, classes):
    y = pd.Series(values).repeat(120 // len(values)).reset_index(drop=True)
    target = posed(noise(120).assign(y=y), **options).target
    labels = target.classes
    assert (target.values if labels is None else labels[target.values]).tolist() == list(y.dropna())
    assert repr(labels if labels is None else labels.tolist()) == repr(classes)


def test_a_frame_s_columns_are_read_as_a_file_s():
    table = signal(100).assign(
        price=[f"${n * n:,}.5" for n in range(100)],
        doors=["2", "4", "5+", "2"] * 25,
        day=pd.date_range("2024-01-01", periods=100).strftime("%d/%m/%Y"),
    )
    problem = posed(table, drop=["A ", "b", "c"])
    assert [column.kind for column in problem.columns] == ["number", "category", "date"]
    assert found(problem) == {
        ("reading", "price"),
        ("read_as_category", "doors"),
        ("reading", "day"),
    }


@pytest.mark.parametrize(
    ("table", "options", "cause"),
    [
        (signal(9), {}, "Too few rows: 9"),
        (signal().assign(y=np.nan), {}, "Too few rows: 0"),
        (signal().assign(y="same"), {}, "only one value"),
        (signal(12).assign(y=[np.inf, *range(11)]), {}, "infinite"),
        (signal(12).assign(y=list("abcdefghijkl")), {}, "too many for classes"),
        (signal(12).assign(y=list("ab") * 6), {"task": "regression"}, "such as 'a'"),
        (signal(12).assign(y=list("abc") * 4), {"metric": "roc_auc"}, "two classes"),
        (signal(), {"drop": ["a", "b", "c"]}, "No column is left"),
        (signal(12).assign(y=np.arange(12) * 1e-200), {}, "too extreme"),
        (signal(12).assign(tags=[[1]] * 12), {}, "'tags' holds Object"),
        (signal(), {"drop": "d"}, "no column 'd'"),
        (signal(), {"drop": "y"}, "is the target"),
        (signal(), {"drop": "a", "keep": "a"}, "both drop and keep"),
        (signal(), {"metric": "mse"}, "Unknown metric"),
        (signal(), {"task": "regress"}, "Unknown task"),
        (signal(), {"task": "regression", "metric": "accuracy"}, "for classification"),
        (signal(), {"time_limit": 0}, "time_limit must"),
        (signal(), {"models": "xgboost"}, "No model.*'xgboost'.*'boosting'"),
        (signal(), {"group": "a", "time": "A"}, "a column of its own"),
        (signal(), {"weight": "a"}, "weight in 'a' is -.* in row"),
        (signal().assign(w=[np.nan, *[1] * 499]), {"weight": "w"}, "missing in row 1"),
        (signal().assign(w=[1, *[0] * 499]), {"weight": "w"}, "Too few rows: 1"),
        (signal().assign(w=1), {"weight": "w", "keep": "w"}, "cannot be a feature"),
        (signal().assign(t=list("uv") * 250), {"time": "t"}, "needs dates or numbers"),
        (signal().assign(t=[1, 2] * 250), {"time": "t"}, "Too few different times"),
        (signal().assign(g=list("uv") * 250), {"group": "g"}, "5 folds from 2"),
        (signal(12).assign(y=list("ab") * 6), {"positive": "c"}, "not a class of 'y'"),
        (signal(12).assign(y=list("abc") * 4), {"positive": "c"}, "two classes"),
        (signal(), {"test": signal().drop(columns="y")}, "test table.*no column 'y'"),
        (signal(), {"cv": 1}, "cv must"),
        (signal(), {"n_jobs": 0}, "n_jobs must"),
        (signal(), {"random_state": -1}, "random_state must"),
    ],
)
def test_mistakes_name_their_cause(table, options, cause):
    with pytest.raises(ValueError, match=cause):
        sapwood.compare(table, "y", **options)


def message(result, kind):
    (finding,) = (each for each in result.findings if each.kind == kind)
    return finding.message


def leaky_tables():
    table, random = signal(600), np.random.default_rng(1)
    labels, slips = table.y > 0.5, random.random(600) < 0.03
    yield table.assign(leak=table.y + 0.05 * random.normal(size=600))
    yield table.assign(y=labels, leak=np.where(labels ^ slips, "closed", "open"))
    yield table.assign(y=labels, leak=np.where(labels ^ slips, random.normal(size=600), np.nan))


@pytest.mark.parametrize("table", list(leaky_tables()), ids=["number", "category", "missing"])
def test_a_leak_leads_the_findings_with_both_scores(table):
    result = compare(table, models="linear")
    assert (result.findings[0].kind, result.findings[0].column) == ("leak", "leak")
    text = message(result, "leak")
    assert "--drop leak" in text
    assert ("missing" in text) == table.leak.isna().any()
    with_it, without = map(
        float, re.search(r"([\d.]+) with it, and ([\d.]+) without", text).groups()
    )
    clean = compare(table, drop="leak", models="boosting")
    assert with_it < 0.6 * without
    assert without == pytest.approx(clean.estimate.value, rel=0.15)
    assert not clean.findings


def test_a_repeated_entity_is_pointed_out_and_a_plain_category_is_not():
    table = visits()
    assert "--group patient" in message(compare(table), "group")
    assert not compare(table, group="patient").estimate.beats_baseline
    shops = np.random.default_rng(0).integers(50, size=500).astype(str)
    assert not compare(signal().assign(shop_id=shops)).findings


def test_a_clock_is_pointed_out_only_if_it_flatters():
    days = pd.date_range("2020-01-01", periods=500)
    drift = np.random.default_rng(3).normal(size=500).cumsum()
    table = signal().assign(day=days)
    assert not compare(table).findings
    assert "--time day" in message(compare(table.assign(y=table.y + drift)), "time")


def test_leaks_are_found_in_the_gaps_of_text_and_for_a_rare_class():
    table, random = signal(3000), np.random.default_rng(1)
    words = random.choice([f"word{letter}" for letter in "abcdefghij"], (3000, 8))
    reason = np.where(table.y > 1.5, [" ".join(each) for each in words], None)
    assert ("leak", "why") in found(
        compare(table.assign(y=table.y > 1.5, why=reason), models="tree")
    )
    fraud = table.y.rank() <= 10
    for sign in (1, -1):
        leaky = table.assign(y=fraud, score=sign * fraud + 0.05 * random.normal(size=3000))
        assert found(compare(leaky, models="tree")) == {("leak", "score")}


def test_an_entity_s_trait_is_no_leak_once_it_is_grouped():
    table = visits(60)
    table = table.assign(y=table.groupby("patient").y.transform("mean") > 0, town=table.patient)
    assert found(compare(table, group="patient", models="tree")) == {("no_signal", None)}


def test_shared_zeros_do_not_make_a_copy_of_the_target():
    table = signal(300)
    table = table.assign(y=table.y.where(table.a > 0.5, 0), cover=table.b.where(table.a > 0.5, 0))
    assert not found(posed(table))


def test_many_small_entities_are_found_and_not_taken_for_a_clock():
    table, entity = signal(3000), np.arange(3000) // 5
    level = np.random.default_rng(1).normal(size=600)[entity]
    table = table.assign(y=table.y + 2 * level, subject=entity)
    assert ("time", "subject") not in found(compare(table, models="quick boosting"))
    named = table.assign(subject=[f"x{n}" for n in entity])
    assert found(compare(named, models="quick boosting")) == {("group", "subject")}


def test_counts_births_and_sorted_measurements_are_no_entities_or_clocks():
    table = signal(1000)
    born = pd.Timestamp("1970") + pd.to_timedelta((3000 * table.a).round(), "D")
    for innocent in (
        table.assign(n_users=(40 + 10 * table.a).round()).drop(columns="a"),
        table.assign(date_of_birth=born).drop(columns="a"),
        table.sort_values("a"),
    ):
        assert not compare(innocent, models="tree").findings


def test_a_class_or_a_target_that_time_cannot_judge():
    table = signal(200).assign(t=np.arange(200) // 2)
    with pytest.raises(ValueError, match="only one value in the later rows by 't'"):
        compare(table.assign(y=(table.t < 20) & (table.a > 0)), time="t")
    late = table.assign(y=np.where(table.t > 92, "new", np.where(table.y > 0.5, "u", "v")))
    text = message(compare(late, time="t", models="tree"), "rare_class")
    assert "No fold both trains on and tests 'new'" in text


def test_a_class_that_the_probe_s_sample_lacks_raises_no_warning():
    table = signal(15_000)
    labels = np.where(table.index < 4, table.index.astype(str), np.where(table.a > 0, "u", "v"))
    with np.errstate(divide="raise"):
        result = compare(table.assign(y=labels), metric="balanced_accuracy", models="tree")
    assert ("leak", "a") in found(result)


def test_weights_that_make_up_for_a_rare_class_leave_it_positive():
    table = noise(200).assign(y=np.arange(200) >= 20, w=np.where(np.arange(200) < 20, 50, 1))
    assert posed(table, weight="w").metric.positive == 0
    even = table.assign(y=np.arange(200) >= 90)
    assert posed(even, weight="w").metric.positive == 1


def test_one_heavy_row_proves_nothing():
    weights = 10.0 ** np.random.default_rng(0).uniform(-200, 200, 200)
    result = compare(signal(200).assign(w=weights), weight="w", models="tree")
    assert found(result) == {("no_signal", None), ("heavy_weights", "w")}


def test_the_test_table_is_read_as_the_table_is(tmp_path):
    train, test = tmp_path / "train.csv", tmp_path / "test.csv"
    signal(100).to_csv(train, index=False, header=False)
    (fresh := signal(100, seed=1)).to_csv(test, index=False, header=False)
    *features, name = sapwood.read_table(train, header_row=0).columns
    result = compare(train, name, header_row=0, test=test, models="tree")
    errors = result.model.predict(fresh.set_axis([*features, name], axis=1)) - fresh.y
    assert result.test.value == pytest.approx((errors**2).mean() ** 0.5)


def test_a_test_table_of_one_class_is_pointed_out():
    table = signal(100).assign(y=lambda rows: rows.y > 0)
    result = compare(table, metric="roc_auc", test=table[table.y], models="tree")
    assert any("only one value" in each.message for each in result.findings if each.kind == "test")


def test_types_may_be_any_mapping_from_a_frame_s_own_labels():
    table = signal(200).assign(c=np.arange(200) % 3).rename(columns={"c": 0})
    result = compare(table, types=MappingProxyType({0: "category"}), test=table, models="tree")
    assert result.model.columns[2].kind == "category"
    errors = result.model.predict(table) - table.y
    assert result.test.value == pytest.approx((errors**2).mean() ** 0.5)
    assert "types={'0': 'category'}" in result.summary["recipe"]["call"]
