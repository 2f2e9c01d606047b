"""What a time limit does to the plan. The clock here counts the looks that are taken at it."""

import itertools

import numba
import numpy as np
import pytest
from compare_tables import compare, found, scores, signal

from sapwood._auto import clock
from sapwood._auto.fitting import contest


@pytest.fixture
def ticks(monkeypatch):
    counter = itertools.count()
    monkeypatch.setattr(clock.Clock, "now", lambda _: next(counter) / 100)


def test_a_short_limit_runs_a_part_of_the_plan_and_says_which(ticks):
    result = compare(signal(), models=None, time_limit=4, n_jobs=1)
    (said,) = (finding.message for finding in result.findings if finding.kind == "time_limit")
    left_out = set(scores(compare(signal(), models=None))) - set(scores(result)) - {"blend"}
    assert left_out
    assert all(repr(name) in said for name in left_out)
    assert result.estimate.value < 0.65


def test_even_no_time_gives_a_model(ticks):
    result = compare(signal(), models=None, time_limit=0.001, n_jobs=1)
    assert result.estimate.beats_baseline


def test_a_large_table_is_sampled_with_its_rarest_class(ticks):
    table = signal(200_000)
    table["y"] = np.where(
        np.arange(len(table)) < 12, "rare", np.where(table.y > 0.5, "high", "low")
    )
    result = compare(table, time_limit=0.5, n_jobs=1)
    assert ("sample", None) in found(result)
    assert result.n_rows == len(result.out_of_fold) < 20_000
    assert (result.out_of_fold["actual"] == "rare").sum() == 12
    assert result.models["baseline"].predict_proba(table[:1])[0, 2] < 5 * 12 / len(table)
    assert (
        result.out_of_fold["actual"].to_list() == table.y[result.out_of_fold["row"] - 1].to_list()
    )


def test_the_clock_stands_still_during_a_compile(monkeypatch):
    monkeypatch.setattr(clock, "time", type("time", (), {"monotonic": lambda: now}))
    now = 0
    timer = clock.Clock(10)

    def typed(_):
        nonlocal now
        now += 100
        return lambda _: 0

    def slow_to_compile(_):
        raise NotImplementedError

    numba.extending.overload(slow_to_compile)(typed)
    with timer.sparing_compiles():
        now += 1
        numba.njit(lambda: slow_to_compile(0))()
        now += 2
    assert (now > 100, timer.left()) == (True, 7)


def test_ctrl_c_keeps_the_best_model_so_far(monkeypatch):
    def enter(candidate, *arguments, **options):
        if candidate.name == "splines":
            raise KeyboardInterrupt
        return real(candidate, *arguments, **options)

    real = contest.enter
    monkeypatch.setattr(contest, "enter", enter)
    result = compare(signal())
    assert found(result) == {("interrupted", None)}
    assert result.estimate == compare(signal(), models=["quick boosting", "extra trees"]).estimate
    with pytest.raises(KeyboardInterrupt):
        compare(signal(), models="splines")


def test_a_limit_that_the_reading_uses_up_still_gives_a_model():
    result = compare(signal(), time_limit=1e-9, test=signal())
    assert len(result.model.predict(signal())) == len(signal())
