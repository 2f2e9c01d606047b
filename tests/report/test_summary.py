"""The report's figures, tested as data."""

import json
import shlex

import numpy as np
import pandas as pd
import pytest
from compare_tables import PENGUINS, compare, noise, signal
from numpy.testing import assert_allclose
from sklearn import metrics

import sapwood
from sapwood._cli.main import main
from sapwood._report.charts import Scale, chart, ticks

READABLE = "small tree", "linear regression"


def rises(result):
    return dict(result.importances.select("column", "importance").iter_rows())


@pytest.mark.parametrize("models", ["linear regression", "quick boosting", "deep network"])
def test_importances_and_shapes_are_those_of_the_true_model(models):
    table = noise(4000).assign(y=lambda t: 2 * t.a + t.b + noise(4000, 1).a)
    result = compare(table, models=models)
    # Shuffling a column of slope s adds 2 s² to the squared error.
    assert rises(result) == pytest.approx({"a": 3 - 1, "b": 3**0.5 - 1, "c": 0}, abs=0.12)
    shape = result.summary["influence"]["shapes"][0]
    assert shape["name"] == "a"
    assert np.polyfit(shape["values"], shape["answers"][0], 1)[0] == pytest.approx(2, abs=0.1)


@pytest.mark.parametrize("options", [{}, {"time": "t"}], ids=["shuffled", "in time"])
def test_what_a_forest_memorised_does_not_count_as_important(options):
    table = signal(1500).assign(t=np.arange(1500), code=[f"c{n % 90}" for n in range(1500)])
    result = compare(table, models="extra trees", **options)
    assert max(abs(rises(result)[name]) for name in ("c", "code")) < 0.03
    assert result.summary["influence"]["error"] == pytest.approx(result.estimate.value, rel=0.1)


@pytest.mark.parametrize("models", ["quick boosting", "wide network"])
def test_the_columns_that_matter_are_found_in_a_wide_table(models):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(600, 90))).add_prefix("x")
    result = compare(table.assign(y=2 * table.x77 - table.x88), models=models)
    assert list(rises(result))[:2] == ["x77", "x88"]


def test_two_classes_with_weights_agree_with_scikit_learn():
    table = signal(800).assign(w=np.arange(800) % 3 + 1)
    table["y"] = np.where(table.y > 1.2, "churn", "stay")
    result = compare(table, weight="w", models=["small tree", "logistic regression"])
    seen, held = result.summary["diagnostics"], result.out_of_fold.to_pandas()
    matrix = metrics.confusion_matrix(held.actual, held.prediction, sample_weight=table.w)
    assert_allclose(seen["confusion"], matrix / table.w.mean())
    for row in seen["thresholds"][::9]:
        pair = held.actual == "churn", held.probability_churn > row["threshold"]
        expected = metrics.precision_recall_fscore_support(
            *pair, average="binary", sample_weight=table.w
        )
        assert (row["precision"], row["recall"]) == pytest.approx(expected[:2])
    # The positive class is the first, and `a` makes it likelier.
    assert result.summary["linear"]["terms"][0]["coefficients"][0] > 1
    low, high = result.summary["tree"]["branches"]
    assert low["value"] < (table.y == "churn").mean() < high["value"]


def test_the_worst_rows_are_the_planted_ones_by_their_place_in_the_table():
    table = signal()
    table.loc[[3, 100, 200], "y"] = np.nan, 30, -20
    worst = compare(table).summary["diagnostics"]["worst"]
    assert [(row["row"], row["actual"]) for row in worst["rows"][:2]] == [(101, "30"), (201, "-20")]
    assert worst["rows"][0]["cells"][0] == f"{table[worst['columns'][0]][100]:.6g}"


def test_following_the_tree_by_its_words_gives_its_predictions():
    table = pd.read_csv(PENGUINS).dropna(subset="body_mass_g")
    result = compare(table, "body_mass_g", models=READABLE)

    def meets(cell, name, test, or_missing):
        sign, _, limit = test.partition(" ")
        if pd.isna(cell):
            return or_missing
        if sign in "≤>":
            return (cell <= float(limit)) == (sign == "≤")
        return (cell in test.partition("{")[2][:-1].split(", ")) == (sign == "in")

    def follow(node, row):
        if not node["branches"]:
            return node["value"]
        (branch,) = (
            b for b in node["branches"] if meets(row[b["condition"]["name"]], **b["condition"])
        )
        return follow(branch, row)

    found = [follow(result.summary["tree"], row) for _, row in table.iterrows()]
    assert_allclose(found, result.models["small tree"].predict(table))


def test_coefficients_are_in_the_user_s_units_and_collinear_columns_are_marked():
    table = noise(2000).assign(twin=lambda t: t.a + 0.1 * noise(2000, 1).a, b=lambda t: 1000 * t.b)
    table["kind"] = np.where(noise(2000, 2).a > 0, "p", "q")
    table["y"] = (
        table.a + table.twin + table.b / 500 + 3 * (table.kind == "p") + noise(2000, 3).a / 100
    )
    terms = compare(table, models=READABLE).summary["linear"]["terms"]
    found = {(term["name"], term["level"]): term["coefficients"][0] for term in terms}
    assert found["b", None] == pytest.approx(1 / 500, rel=0.01)
    assert found["kind", "p"] - found["kind", "q"] == pytest.approx(3, rel=0.01)
    marked = {term["name"]: term["collinear_with"] for term in terms if term["collinear_with"]}
    assert marked == {"a": "twin", "twin": "a"}


def test_the_recipe_repeats_the_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table = signal(200).rename(columns={"y": "it's $y", "c": "-c"}).assign(k=np.arange(200) % 4)
    table.to_csv("my table.csv", index=False)
    options = {"drop": "-c", "cv": 3, "metric": "mae", "types": {"k": "code"}, "random_state": 4}
    result = compare(tmp_path / "my table.csv", "it's $y", models=READABLE, **options)
    recipe = result.summary["recipe"]
    assert str(tmp_path) not in result.report()
    assert eval(recipe["call"], {"sapwood": sapwood}).estimate == result.estimate
    assert main([*shlex.split(recipe["command"])[1:], "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["estimate"] == vars(result.estimate)
    assert json.loads(json.dumps(result.summary))["target"] == "it's $y"


def test_a_table_of_long_names_and_many_classes_makes_a_small_file():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(900, 700))).add_prefix("긴 이름 " * 200)
    table["y"] = [
        f"{'분류' * 300}{n}" for n in np.digitize(table.iloc[:, 0], np.linspace(-2, 2, 30))
    ]
    assert len(compare(table, models="small tree", task="classification").report().encode()) < 1e6


def test_a_tree_s_limit_has_the_digits_that_part_the_rows():
    table = noise().assign(n=123_456 + np.arange(500) % 4)
    table["y"] = 9 * (table.n > 123_457) + table.a
    low, _ = compare(table, models="small tree").summary["tree"]["branches"]
    assert low["condition"]["test"] == "≤ 123,457.5"


def test_durations_and_booleans_are_written_in_their_own_terms():
    hours, flag = np.arange(500) % 101, noise().a > 0
    table = pd.DataFrame({"wait": pd.to_timedelta(hours, "h"), "flag": flag})
    result = compare(table.assign(y=hours / 10 + 5 * flag + noise().b), models=READABLE)
    wait, flag = result.summary["linear"]["terms"]
    assert (wait["step"], flag["level"]) == ("an hour more", "yes")
    assert wait["coefficients"] == pytest.approx([0.1], rel=0.1)
    assert result.summary["columns"][1]["range"] == ["00:00:00", "100:00:00"]
    assert ticks(Scale(0, 360_000), "time")[1] == (180_000, "50:00")


def test_charts_stand_the_largest_floats_and_a_far_origin():
    largest = np.finfo(float).max
    assert len(chart([-largest, 1, 2, largest], [[1, 2, 3, 4]])["series"][0]) == 2
    labels = [label for _, label in ticks(Scale(1e7, 1e7 + 4), "number")]
    assert len(set(labels)) == len(labels) > 2


def test_a_shape_from_few_rows_keeps_the_classes_shares():
    table = signal(1200).assign(y=lambda t: pd.qcut(t.y, 6, labels=list("uvwxyz")))
    table["c"] = table.y.cat.codes % 2 + table.c
    result = compare(table, models="logistic regression", time_limit=4)
    shape = next(each for each in result.summary["influence"]["shapes"] if each["name"] == "c")
    assert shape["n_rows"] < 20
    assert_allclose(np.mean(shape["answers"], axis=1), 1 / 6, atol=0.08)


def test_very_many_numbered_classes_are_called_classes_and_no_false_advice_is_given():
    table = signal(900).assign(y=lambda t: pd.qcut(t.y, 110, labels=False))
    result = compare(table, models="small tree", task="classification")
    assert result.summary["columns"][0]["n_levels"] == 110
    assert "--models" not in result.report()
