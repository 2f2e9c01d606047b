"""No row helps to make or to choose the model that it is scored by."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from compare_tables import compare, found, noise, scores, signal, visits
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics

from sapwood._auto.fitting.race import Race, Stage
from sapwood._auto.fitting.splits import make_split
from sapwood._auto.judging.blend import blend
from sapwood._auto.judging.estimate import WIDENING, Exam
from sapwood._auto.metrics import METRICS, Answers
from sapwood._auto.model.calibration import calibrate
from sapwood._data.statistics import Lesson


def plain_split(truth, seed=0):
    return make_split(truth, np.ones(len(truth)), np.arange(len(truth)), None, 5, seed)


def test_a_sorted_file_is_scored_fairly():
    result = compare(signal().sort_values("y"), metric="r2", models=["linear", "quick boosting"])
    assert scores(result)["linear regression"] == pytest.approx(0.76, abs=0.04)
    assert result.leaderboard["score"].is_sorted(descending=True)
    fresh = signal(5000, seed=1)
    earned = metrics.r2_score(fresh.y, result.model.predict(fresh))
    assert result.estimate.low < earned < result.estimate.high
    assert result.estimate.beats_baseline


def test_repeated_rows_earn_nothing():
    table = noise(150).assign(y=np.random.default_rng(1).integers(2, size=150))
    result = compare(pd.concat([table] * 4).assign(id=range(600)), metric="accuracy")
    assert result.leaderboard["score"].max() < 0.62
    assert found(result) == {("no_signal", None), ("identifier", "id"), ("repeated_rows", None)}
    assert result.findings[0].kind == "no_signal"


def test_coarse_columns_are_not_mistaken_for_repeats():
    random = np.random.default_rng(0)
    level = random.integers(4, size=400)
    table = pl.DataFrame({"level": level.astype(str), "y": level * 10 + random.normal(size=400)})
    assert compare(table).estimate.value == pytest.approx(1, abs=0.1)


def test_the_baseline_has_no_skill_however_the_folds_round():
    assert (
        compare(noise(100).assign(y=np.arange(100) < 7), metric="roc_auc").estimate.baseline == 0.5
    )


def test_an_entity_stays_in_one_fold():
    table = visits()
    folds = compare(table, group="patient").out_of_fold["fold"].to_numpy()
    assert table.assign(fold=folds).groupby("patient").fold.nunique().max() == 1


def timed(n_rows=900):
    table, random = signal(n_rows), np.random.default_rng(5)
    shop = random.integers(30, size=n_rows)
    return table.assign(
        day=random.permutation(n_rows) // 3,
        shop=[f"s{n}" for n in shop],
        y=table.y + np.sin(shop),
    )


def test_the_future_changes_no_answer_about_the_past():
    """Not through the rounds, the penalties, the target statistics or the blend."""
    table = timed()
    before = compare(table, time="day", models=None).out_of_fold
    day = table.day.to_numpy()[before["row"] - 1]
    periods = (
        before.with_columns(day=day)
        .group_by("fold")
        .agg(low=pl.min("day"), high=pl.max("day"))
        .sort("fold")
    )
    assert (periods["low"][1:] > periods["high"][:-1]).all()
    is_future = table.day >= periods["low"][2]
    table.loc[is_future, "y"] = np.random.default_rng(0).permutation(table.y[is_future])
    after = compare(table, time="day", models=None).out_of_fold
    is_settled = before["fold"] <= 3
    assert_array_equal(*(each.filter(is_settled)["prediction"] for each in (before, after)))
    assert (before["prediction"] != after["prediction"]).filter(~is_settled).all()


def test_with_time_the_kept_model_has_seen_the_newest_rows():
    table = timed()
    table["y"] += 20 * (table.day >= 285)
    newest = table[table.day >= 285]
    for name in ("quick boosting", "extra trees"):
        model = compare(table, time="day", models=name).models[name]
        assert (model.predict(newest) - newest.y).abs().mean() < 5


def test_groups_and_time_combine():
    table = timed()
    groups = pd.factorize(table.shop)[0]
    split = make_split(table.y.to_numpy(), np.ones(900), groups, table.day.to_numpy(float), 5, 0)
    for train, test in split.folds:
        assert table.day[train].max() < table.day[test].min()
        assert not set(groups[train]) & set(groups[test])
    assert sum(len(set(groups[test])) for _, test in split.folds) == 30
    assert compare(table, time="day", group="shop").estimate.beats_baseline


def test_each_fold_s_stage_is_chosen_by_the_others():
    best = [2, 2, 2, 2, 12]

    def stages(fold):
        yield from (Stage(np.array([stage]), lambda s=stage: s) for stage in range(99))

    for threads in (1, 3):
        loss = lambda fold, answers: 1.0 + (answers[0] - best[fold]) ** 2  # noqa: E731
        race = Race([*map(stages, range(5))], loss, 1 - np.eye(6, 5), patience=3)
        race.run(threads, lambda _: False)
        assert [race.answers[fold][0] for fold in range(5)] == [4, 4, 4, 4, 2]
        assert [bag() for bag in race.bags] == [4] * 5
        assert race.n_stages < 12


def test_blending_many_useless_models_flatters_nothing():
    random, honest, naive, verdicts = np.random.default_rng(0), [], [], []
    for seed in range(30):
        split = plain_split(np.arange(200) % 2, seed)
        exam, shares = Exam.of(split, METRICS["roc_auc"]), random.uniform(0.45, 0.55, (20, 200))
        held_out = [np.column_stack([1 - share, share]) for share in (np.full(200, 0.5), *shares)]
        _, blended = blend(split, exam.metric, held_out, mixes=True)
        estimate = exam.estimate(Answers(blended), Answers(held_out[0]), WIDENING, seed)
        honest.append(estimate.value)
        verdicts.append(estimate.beats_baseline)
        naive.append(max(exam.score(Answers(each)) for each in held_out))
    assert np.mean(honest) == pytest.approx(0.5, abs=0.025)
    assert np.mean(naive) > 0.56
    assert sum(verdicts) <= 4


def test_the_blend_finds_the_best_weights():
    random = np.random.default_rng(0)
    split = plain_split(random.normal(size=20_000))
    held_out = [split.truth + spread * random.normal(size=20_000) for spread in (1, 3**0.5, 30)]
    assert_allclose(
        blend(split, METRICS["rmse"], held_out, mixes=True)[0], [0.75, 0.25, 0], atol=0.03
    )


def test_calibration_finds_how_sure_a_model_should_be():
    random = np.random.default_rng(0)
    chance = random.random(20_000)
    split = plain_split((random.random(20_000) < chance).astype(np.int64))
    right = np.column_stack([1 - chance, chance])[split.rows]
    timid = right**0.55 / (right**0.55).sum(axis=1, keepdims=True)
    assert_allclose(calibrate(split, timid, np.full(2, 0.5))[1], right, atol=0.02)


@pytest.mark.parametrize("positive", [0, 1])
@pytest.mark.parametrize(
    ("name", "peer"),
    [
        ("rmse", metrics.root_mean_squared_error),
        ("mae", metrics.mean_absolute_error),
        ("r2", metrics.r2_score),
        ("log_loss", metrics.log_loss),
        ("roc_auc", metrics.roc_auc_score),
        ("average_precision", metrics.average_precision_score),
        ("accuracy", metrics.accuracy_score),
        ("balanced_accuracy", metrics.balanced_accuracy_score),
        ("f1", metrics.f1_score),
    ],
)
def test_metrics_agree_with_scikit_learn(name, peer, positive):
    random, metric = np.random.default_rng(0), replace(METRICS[name], positive=positive)
    truth, weights = random.integers(2, size=200), random.integers(3, size=200).astype(float)
    share = (random.integers(1, 7, size=200) + truth) / 8.5
    values = np.column_stack([1 - share, share])
    answers = Answers(share) if metric.task == "regression" else Answers(values, (share > 0.5) * 1)
    seen = (truth == positive, values[:, positive]) if metric.needs_two_classes else (truth, share)
    expected = peer(
        seen[0], seen[1] > 0.5 if metric.reads == "classes" else seen[1], sample_weight=weights
    )
    assert metric.scorer(truth, answers)(weights) == pytest.approx(expected)


@pytest.mark.parametrize("metric", ["log_loss", "balanced_accuracy"])
def test_the_future_s_class_shares_change_no_answer_about_the_past(metric):
    table = timed().assign(y=lambda rows: np.digitize(rows.y, [0, 1]))
    before = compare(table, time="day", metric=metric).out_of_fold
    table.loc[table.day >= 270, "y"] = 0
    after = compare(table, time="day", metric=metric).out_of_fold
    assert before.filter(pl.col("fold") < 5).equals(after.filter(pl.col("fold") < 5))


def test_statistics_with_groups_and_time_see_only_the_past_of_other_groups():
    groups, times = np.arange(240) % 20, np.arange(240.0)
    split = make_split(times, np.ones(240), groups, times, 5, 0)
    blocks, lanes = split.inner_blocks(rows := np.arange(240))
    lesson = Lesson(rows, times[:, None], np.ones(240), blocks, True, lanes)
    sees = lesson.from_others(np.eye(lesson.n_blocks)[blocks].T)[blocks] > 0
    assert not (sees & (groups[:, None] == groups)).any()
    assert not (sees & (times[:, None] <= times)).any()
    assert sees[-1].mean() > 0.5


def test_later_times_raise_no_warning_of_drift():
    model = compare(timed(), time="day", models="tree").model
    with warnings.catch_warnings(action="error"):
        model.predict(timed().assign(day=400))


@pytest.mark.parametrize("name", ["roc_auc", "average_precision", "f1", "balanced_accuracy"])
def test_a_perfect_score_on_five_positives_is_doubted(name):
    truth = (np.arange(1000) < 5).astype(np.int64)
    exam, right = Exam(METRICS[name], truth, np.ones(1000), np.arange(1000)), np.eye(2)[truth]
    estimate = exam.estimate(Answers(right, truth), Answers(right * 0 + 0.5, 0 * truth), 1, 0)
    assert (estimate.low, estimate.value) == pytest.approx((0.7, 1))


def test_prediction_intervals_heed_the_weights():
    table, is_heavy = noise(2000), np.arange(2000) % 2 == 0
    table = table.assign(y=table.c * np.where(is_heavy, 5, 1), w=np.where(is_heavy, 100, 1))
    model = compare(table, weight="w", drop="c", models="tree").model
    assert np.diff(model.predict_interval(table)).mean() == pytest.approx(2 * 1.645 * 5, rel=0.08)


def test_ctrl_c_during_the_judging_keeps_the_models(monkeypatch):
    def interrupt(*_):
        monkeypatch.undo()
        raise KeyboardInterrupt

    monkeypatch.setattr("sapwood._auto.run._out_of_fold", interrupt)
    assert found(compare(signal(), models="tree")) == {("interrupted", None)}


def test_a_class_that_the_past_lacks_is_unlikely_but_not_impossible():
    table = signal(200).assign(t=np.arange(200) // 2)
    table["y"] = np.where(table.t > 80, "new", np.where(table.a > 0, "u", "v"))
    answers = compare(table, time="t").out_of_fold.filter(pl.col("fold") == 1)
    assert answers["probability_new"].is_between(1e-4, 0.05).all()


@pytest.mark.filterwarnings("error")
def test_with_time_the_baseline_ranks_nothing_and_the_group_is_no_feature():
    table = timed().assign(shop=lambda t: t.day // 5)
    result = compare(
        table.assign(y=table.y > 3 - table.day / 100), time="day", group="shop", metric="roc_auc"
    )
    assert result.estimate.baseline == 0.5
    assert (
        len(result.model.predict(table.assign(shop=table.shop + 1000, day=table.day + 300))) == 900
    )
