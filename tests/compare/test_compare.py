from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics

import sapwood
from sapwood._auto.estimate import choose_smoothing, judge
from sapwood._auto.metrics import METRICS
from sapwood._auto.portfolio import Entrant, candidates
from sapwood._auto.problem import pose
from sapwood._data.folds import make_folds
from sapwood._table.sheet import Options

PENGUINS = Path(__file__).parents[2] / "examples" / "penguins.csv"


def noise(n_rows=500, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(n_rows, 3)), columns=list("abc"))


def signal(n_rows=500, seed=0):
    table = noise(n_rows, seed)
    error = np.random.default_rng([seed, 1]).normal(size=n_rows)
    return table.assign(y=table.a + (table.b > 0) + 0.5 * error)


def posed(table, target="y", task=None, metric=None, drop=(), keep=()):
    return pose(table, target, task, metric, 5, list(drop), list(keep), Options())


def found(result):
    return {(finding.kind, finding.column) for finding in result.findings}


@pytest.fixture(scope="module")
def penguins():
    return sapwood.compare(PENGUINS, "body_mass_g")


def test_every_model_saves_and_reads_rows_by_name(penguins, tmp_path):
    assert penguins.leaderboard["score"].is_sorted()
    assert list(penguins.models) == penguins.leaderboard["model"].to_list()
    assert len(penguins.models) == 8
    assert penguins.estimate.low < penguins.estimate.value < penguins.estimate.high < 400
    assert found(penguins) == {("missing_target", "body_mass_g")}
    shuffled = pd.read_csv(PENGUINS).iloc[:, ::-1].assign(extra="x")
    for model in penguins.models.values():
        sapwood.save(model, tmp_path / "model")
        loaded = sapwood.load(tmp_path / "model")
        assert_array_equal(loaded.predict(shuffled), model.predict(PENGUINS))
        assert_allclose(loaded.predict(shuffled[3:4]), model.predict(PENGUINS)[3:4])
        assert loaded.predict(shuffled[:0]).shape == (0,)


def test_sources_and_threads_do_not_change_the_result(penguins):
    for table, n_jobs in [(pd.read_csv(PENGUINS), 1), (pl.read_csv(PENGUINS, null_values="NA"), 4)]:
        assert sapwood.compare(table, "body_mass_g", n_jobs=n_jobs).estimate == penguins.estimate


def test_unseen_categories_count_as_missing_and_a_missing_column_is_named(penguins):
    rows = pd.read_csv(PENGUINS)[:3]
    for model in penguins.models.values():
        with pytest.warns(UserWarning, match="'island' has unseen categories in 2 rows.*'Skye'"):
            unseen = model.predict(rows.assign(island=["Skye", None, "Mull"]))
        assert_array_equal(unseen, model.predict(rows.assign(island=None)))
    with pytest.raises(ValueError, match="no column 'sex'"):
        penguins.model.predict(rows.drop(columns="sex"))


def test_a_sorted_file_is_scored_fairly():
    result = sapwood.compare(signal().sort_values("y"), "y", metric="r2")
    scores = dict(result.leaderboard.select("model", "score").iter_rows())
    assert scores["linear regression"] == pytest.approx(0.76, abs=0.04)
    assert result.leaderboard["score"].is_sorted(descending=True)
    fresh = signal(5000, seed=1)
    assert result.estimate.low < metrics.r2_score(fresh.y, result.model.predict(fresh))
    assert result.estimate.beats_baseline


def test_repeated_rows_earn_nothing():
    table = noise(150).assign(y=np.random.default_rng(1).integers(2, size=150))
    table = pd.concat([table] * 4).assign(id=range(600))
    result = sapwood.compare(table, "y", metric="accuracy")
    assert result.leaderboard["score"].max() < 0.62
    assert found(result) == {("no_signal", None), ("identifier", "id"), ("repeated_rows", None)}


def test_coarse_columns_are_not_mistaken_for_repeats():
    random = np.random.default_rng(0)
    level = random.integers(4, size=400)
    table = pl.DataFrame({"level": level.astype(str), "y": level * 10 + random.normal(size=400)})
    assert sapwood.compare(table, "y").estimate.value == pytest.approx(1, abs=0.1)


def test_a_class_of_one_row_breaks_nothing():
    table = noise(151)
    table["y"] = [1, *np.where(table.a[1:] > 0, 2, 0)]
    result = sapwood.compare(table, "y")
    assert result.leaderboard["score"].is_finite().all()
    assert ("rare_class", "y") in found(result)
    for model in result.models.values():
        probabilities = model.predict_proba(table)
        assert model.classes_.tolist() == [0, 1, 2]
        assert probabilities.min() > 0
        assert_allclose(probabilities.sum(axis=1), 1)


def test_the_saved_model_earns_the_log_loss_that_was_reported():
    table, fresh = (t.assign(y=t.y > 0.5) for t in (signal(1500), signal(5000, seed=1)))
    result = sapwood.compare(table, "y")
    for name, score in result.leaderboard.select("model", "score").iter_rows():
        earned = metrics.log_loss(fresh.y, result.models[name].predict_proba(fresh))
        assert earned == pytest.approx(score, abs=0.04)


def test_a_fit_learns_nothing_from_its_held_out_rows():
    table = signal(100).assign(group=list("uvwx") * 25)
    changed = table.copy()
    changed.loc[80:, ["a", "b", "y", "group"]] = [1e6, np.nan, -1e6, "new"]
    for candidate in candidates(posed(table).target, 0):
        one, other = (
            Entrant(candidate, columns, target).fit(features[:80], target.values[:80]).model
            for each in map(posed, (table, changed))
            for features, columns, target in [(each.features, each.columns, each.target)]
        )
        assert_array_equal(one.predict(table), other.predict(table))


def test_choosing_among_many_useless_models_flatters_nothing():
    random, honest, naive, verdicts = np.random.default_rng(0), [], [], []
    truth, rows, auc = np.arange(200) % 2, np.arange(200), METRICS["roc_auc"]
    for seed in range(30):
        shares = [np.full(200, 0.5), *random.uniform(0.45, 0.55, (20, 200))]
        held_out = [np.column_stack([1 - share, share]) for share in shares]
        _, estimate = judge(auc, truth, held_out, make_folds(rows, 5, seed, truth), rows, seed)
        honest.append(estimate.value)
        verdicts.append(estimate.beats_baseline)
        naive.append(max(auc.score(truth, predicted) for predicted in held_out))
    assert np.mean(honest) == pytest.approx(0.5, abs=0.025)
    assert np.mean(naive) > 0.56
    assert sum(verdicts) <= 4


def test_smoothing_finds_how_often_a_certain_model_is_wrong():
    truth = np.arange(1000) % 2
    certain = np.eye(2)[np.where(np.arange(1000) < 100, 1 - truth, truth)]
    folds = make_folds(np.arange(1000), 5, 0)
    smoothing, _ = choose_smoothing(truth, certain, np.full(2, 0.5), folds)
    assert smoothing / 2 == pytest.approx(0.1, rel=0.2)


@pytest.mark.parametrize(
    ("name", "peer"),
    [
        ("rmse", metrics.root_mean_squared_error),
        ("mae", metrics.mean_absolute_error),
        ("r2", metrics.r2_score),
        ("log_loss", metrics.log_loss),
        ("accuracy", lambda y, share, **weights: metrics.accuracy_score(y, share > 0.5, **weights)),
        ("roc_auc", metrics.roc_auc_score),
    ],
)
def test_metrics_agree_with_scikit_learn(name, peer):
    random, metric = np.random.default_rng(0), METRICS[name]
    truth, weights = random.integers(2, size=200), random.integers(3, size=200).astype(float)
    share = (random.integers(1, 7, size=200) + truth) / 8
    predicted = share if metric.task == "regression" else np.column_stack([1 - share, share])
    expected = peer(truth, share, sample_weight=weights)
    assert metric.scorer(truth, predicted)(weights) == pytest.approx(expected)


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
    assert sapwood.compare(table, "y", metric="accuracy").estimate.value == 1


@pytest.mark.parametrize("twin", ["SÃO PAULO", "Sa\u0303o Paulo", "São\xa0Paulo", "São Paulo."])
def test_two_spellings_of_a_category_are_merged(twin):
    assert found(posed(signal(20).assign(town=["São Paulo", twin, "Rio", "Rio"] * 5))) == {
        ("spelling", "town")
    }


def test_the_baseline_has_no_skill_however_the_folds_round():
    result = sapwood.compare(noise(100).assign(y=np.arange(100) < 7), "y", metric="roc_auc")
    assert result.estimate.baseline == 0.5


def test_a_feature_that_a_fold_never_sees_breaks_nothing():
    table = signal(20)[["y"]].assign(note=["x", *[None] * 19])
    assert sapwood.compare(table, "y").leaderboard["score"].is_finite().all()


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
        (signal(), {"cv": 1}, "cv must"),
        (signal(), {"n_jobs": 0}, "n_jobs must"),
        (signal(), {"random_state": -1}, "random_state must"),
    ],
)
def test_mistakes_name_their_cause(table, options, cause):
    with pytest.raises(ValueError, match=cause):
        sapwood.compare(table, "y", **options)


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_feature_near_the_largest_float():
    table = signal(200)
    plain, huge = (
        dict(sapwood.compare(each, "y").leaderboard.select("model", "score").rows())
        for each in (table, table.assign(a=table.a * 5e307))
    )
    assert huge == pytest.approx(plain, rel=0.02)
