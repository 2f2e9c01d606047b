"""The portfolio, the blend and the model that comes of them."""

from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
from compare_tables import PENGUINS, compare, found, noise, scores, signal
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics

import sapwood


def shop(n_rows, seed=0):
    """Every kind of column, each with an effect that only its own features can find."""
    random, fixed = np.random.default_rng(seed), np.random.default_rng(99)
    item, row, column = (random.integers(count, size=n_rows) for count in (80, 8, 8))
    ordered = pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(999, size=n_rows), "D")
    wait, mood = random.integers(10, size=n_rows), random.integers(2, size=n_rows)
    words = random.choice(
        ["the", "a", "box", "came", "on", "time", "and", "was", "blue", "red", "big", "small"],
        (n_rows, 6),
    )
    effects = {
        "item": fixed.normal(size=80)[item],
        "pair": fixed.normal(size=(8, 8))[row, column],
        "weekday": 2.0 * (ordered.day_of_week >= 5),
        "gap": wait / 3,
        "note": 2.0 * mood,
    }
    table = pd.DataFrame(
        {
            "item": [f"item {n}" for n in item],
            "row": [f"row {n}" for n in row],
            "column": [f"column {n}" for n in column],
            "ordered": ordered,
            "sent": ordered + pd.to_timedelta(wait, "D"),
            "note": [
                f"{' '.join(w)} {['awful', 'lovely'][m]}" for w, m in zip(words, mood, strict=True)
            ],
        }
    )
    return table.assign(y=np.exp((sum(effects.values()) + 0.2 * random.normal(size=n_rows)) / 4))


@pytest.fixture(scope="module")
def penguins():
    return sapwood.compare(PENGUINS, "body_mass_g", time_limit=None)


@pytest.fixture(scope="module", params=["numbers", "two classes", "three classes"])
def everything(request):
    """The whole plan on a table of every kind of column, and fresh rows."""
    tables = shop(1200), shop(3000, seed=1)
    if request.param != "numbers":
        cuts = [2.5] if request.param == "two classes" else [2, 3]
        tables = [table.assign(y=np.digitize(table.y, cuts)) for table in tables]
    return sapwood.compare(tables[0], "y", time_limit=None), tables[1]


def earned(model, table):
    if model.classes_ is None:
        return metrics.root_mean_squared_error(table.y, model.predict(table))
    return metrics.log_loss(table.y, model.predict_proba(table))


def test_every_model_earns_its_score_alone_and_once_saved(everything, tmp_path):
    result, fresh = everything
    assert list(result.models) == result.leaderboard["model"].to_list()
    assert result.leaderboard["score"].is_sorted()
    for name, score in scores(result).items():
        sapwood.save(result.models[name], tmp_path / "model")
        loaded = sapwood.load(tmp_path / "model")
        assert earned(loaded, fresh) == earned(result.models[name], fresh)
        # A bag is better than the folds' models that were scored.
        assert 0.75 * score < earned(loaded, fresh) < 1.15 * score, name
    assert result.estimate.value < 0.5 * result.estimate.baseline


def test_one_row_in_any_form_is_answered_as_among_many(everything):
    result, fresh = everything
    model, some = result.model, fresh[:5]
    answer = model.predict if model.classes_ is None else model.predict_proba
    expected = answer(some)
    for at, row in enumerate(some.to_dict("records")):
        as_text = {name: str(cell).upper() for name, cell in row.items()}
        for given in (row, some[at : at + 1], pl.from_pandas(some)[at], as_text, [row]):
            assert_allclose(answer(given), expected[at : at + 1], rtol=1e-6)
    assert answer(some[:0]).shape == (0, *expected.shape[1:])
    blank = dict.fromkeys(some.columns) | {"ordered": date(2021, 1, 1)}
    assert_allclose(answer(blank), answer([blank, blank])[:1])


def test_the_blend_is_the_weighted_mean_of_its_members(penguins):
    weights = dict(penguins.leaderboard.drop_nulls().select("model", "weight").iter_rows())
    mean = sum(weight * penguins.models[name].predict(PENGUINS) for name, weight in weights.items())
    assert sum(weights.values()) == pytest.approx(1)
    assert_allclose(penguins.model.predict(PENGUINS), mean)
    ties = dict(penguins.leaderboard.select("model", "tied").iter_rows())
    assert (ties["blend"], ties["small tree"], ties["baseline"]) == (True, False, False)


def test_sources_and_threads_do_not_change_the_result(penguins):
    for table, n_jobs in [
        (pd.read_csv(PENGUINS), 1),
        (pl.read_csv(PENGUINS, null_values="NA"), 12),
    ]:
        other = sapwood.compare(table, "body_mass_g", n_jobs=n_jobs, time_limit=None)
        assert (other.estimate, scores(other)) == (penguins.estimate, scores(penguins))
        assert_array_equal(other.model.predict(table), penguins.model.predict(table))


def test_unseen_categories_count_as_missing_and_a_missing_column_is_named(penguins):
    rows = pd.read_csv(PENGUINS)[:3]
    for model in penguins.models.values():
        with pytest.warns(UserWarning, match=r"'island' has unseen categories in 2 rows.*'Skye'"):
            unseen = model.predict(rows.assign(island=["Skye", None, "Mull"]))
        assert_array_equal(unseen, model.predict(rows.assign(island=None)))
    with pytest.raises(ValueError, match="no column 'sex'"):
        penguins.model.predict(rows[:1].drop(columns="sex"))


def test_models_are_narrowed_by_name_or_family():
    assert set(scores(compare(signal(), models=["Small-Tree", "forest"]))) - {"blend"} == {
        "baseline",
        "small tree",
        "extra trees",
        "random forest",
    }
    assert compare(signal(), models="lasso").model.name == "lasso"


def test_an_exact_line_is_found_and_extended():
    table = noise(100).assign(y=lambda t: 1e9 + 3 * t.a - t.b)
    model = compare(table, models=["linear regression", "small tree"]).model
    with pytest.warns(UserWarning, match="moved far"):
        assert model.predict({"a": 100, "b": 0, "c": 0}) - 1e9 == pytest.approx(300, rel=1e-4)


def test_logarithms_come_back_as_means_in_the_target_s_units():
    table, fresh = (
        t.assign(y=1000 * np.exp(t.a / 2 + t.y - t.a - (t.b > 0)))
        for t in (signal(3000), signal(9000, 1))
    )
    model = compare(table, models="splines in logs").model
    assert model.predict(fresh).mean() == pytest.approx(fresh.y.mean(), rel=0.04)


def test_weights_count_as_copies_would():
    table, fresh = signal(600).assign(w=[9, 1, 0] * 200), signal(2000, 1)
    table["y"] += np.select([table.w == 1, table.w == 0], [10, 1e6])
    result = compare(table, weight="w", models=None)
    assert found(result) == {("zero_weight", "w")}
    assert "w" not in [column.name for column in result.model.columns]
    for name, model in result.models.items():
        assert (model.predict(fresh) - fresh.y).mean() == pytest.approx(1, abs=1), name
    rows = result.out_of_fold.to_pandas()
    weights = table.w.to_numpy()[rows.row - 1]
    expected = metrics.root_mean_squared_error(rows.actual, rows.prediction, sample_weight=weights)
    assert result.estimate.value == pytest.approx(expected)


def rare(n_rows, seed):
    table = signal(n_rows, seed)
    return table.assign(y=np.where(table.y > 2.2, "fraud", "ok"))


@pytest.mark.parametrize(
    ("metric", "peer"),
    [
        ("f1", lambda y, labels: metrics.f1_score(y, labels, pos_label="fraud")),
        ("balanced_accuracy", metrics.balanced_accuracy_score),
    ],
)
def test_the_threshold_suits_the_metric_and_can_be_overruled(metric, peer):
    result, fresh = compare(rare(3000, 0), metric=metric), rare(20_000, 1)
    model, rows = result.model, result.out_of_fold
    assert (model.positive, model.threshold < 0.5) == ("fraud", True)
    assert result.estimate.value == pytest.approx(peer(rows["actual"], rows["prediction"]))
    assert result.estimate.low < peer(fresh.y, model.predict(fresh)) < result.estimate.high
    assert peer(fresh.y, model.predict(fresh)) > peer(fresh.y, model.predict(fresh, threshold=0.5))
    called = model.predict(fresh, threshold=0.9) == "fraud"
    assert_array_equal(called, model.predict_proba(fresh)[:, 0] > 0.9)


@pytest.mark.parametrize(("given", "positive"), [(None, "fraud"), (" OK", "ok")])
def test_the_positive_class_and_a_test_table(given, positive):
    test = rare(2000, 1)
    marred = pd.concat([test, test[:3].assign(y=[None, "other", "NA"])])
    result = compare(rare(1000, 0), metric="average_precision", positive=given, test=marred)
    shares = result.model.predict_proba(test)[:, result.model.classes_.tolist().index(positive)]
    assert result.test.value == pytest.approx(
        metrics.average_precision_score(test.y == positive, shares)
    )
    assert result.test.baseline == pytest.approx((test.y == positive).mean())
    assert "Left out 3 rows" in result.findings[-1].message


@pytest.mark.parametrize("level", [0.5, 0.9])
def test_prediction_intervals_cover_and_widen_with_the_errors(level):
    table, fresh = (t.assign(y=np.exp(t.y)) for t in (signal(3000), signal(20_000, 1)))
    model = compare(table).model
    lower, upper = model.predict_interval(fresh, level).T
    is_covered, is_high = (lower <= fresh.y) & (fresh.y <= upper), fresh.a > 0
    for part in (is_high, ~is_high):
        assert is_covered[part].mean() == pytest.approx(level, abs=0.04)
    assert lower.min() >= 0
    with pytest.raises(ValueError, match="cannot vouch"):
        model.predict_interval(fresh, 0.99999)


@pytest.mark.parametrize("n_rows", [10, 151])
def test_a_class_of_one_row_breaks_nothing(n_rows):
    table = noise(n_rows)
    table["y"] = [1, *np.where(table.a[1:] > table.a.median(), 2, 0)]
    result = compare(table, models=None, task="classification")
    assert result.leaderboard["score"].is_finite().all()
    assert ("rare_class", "y") in found(result)
    for model in result.models.values():
        probabilities = model.predict_proba(table)
        assert model.classes_.tolist() == [0, 1, 2]
        assert probabilities.min() > 0
        assert_allclose(probabilities.sum(axis=1), 1)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "table",
    [
        signal(20)[["y"]].assign(note=["x", *[None] * 19]),
        signal(20).assign(y=[5.0, *[0] * 19]),
        signal(40).assign(y=[0.5, 1.5, 900, *[0] * 37]),
        signal(50).assign(a=[np.inf, -np.inf, np.nan, *range(47)]),
    ],
)
def test_what_a_fold_lacks_breaks_nothing(table):
    assert compare(table, models=None).leaderboard["score"].is_finite().all()


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_feature_near_the_largest_float():
    table = signal(200)
    plain, huge = (compare(each, models=None) for each in (table, table.assign(a=table.a * 5e307)))
    assert scores(huge) == pytest.approx(scores(plain), rel=0.03)


def test_mae_is_served_by_medians():
    random = np.random.default_rng(0)
    table, fresh = (
        t.assign(y=t.a + 9 * (random.random(len(t)) < 0.2)) for t in (noise(2000), noise(2000, 1))
    )
    model = compare(table, metric="mae", models=["quick boosting", "shallow boosting"]).model
    assert abs(np.median(model.predict(fresh) - fresh.a)) < 0.3


@pytest.mark.parametrize("part", ["measure_influence", "summarise"])
def test_an_error_in_the_report_costs_no_model(monkeypatch, part):
    whole = compare(table := signal(), models="tree")
    monkeypatch.setattr(f"sapwood._auto.run.{part}", lambda *_: 1 / 0)
    with pytest.warns(UserWarning, match="report could not be made .ZeroDivisionError"):
        result = compare(table, models="tree")
    assert found(result) == {("report_failure", None)}
    assert scores(result) == scores(whole)
    assert_array_equal(result.model.predict(table), whole.model.predict(table))
    assert result.importances.schema == whole.importances.schema
    assert "ZeroDivisionError" in result.report()
