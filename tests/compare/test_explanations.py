import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from compare_tables import compare, signal
from numpy.testing import assert_allclose

import sapwood
from sapwood._cli.main import main

READABLE = "quick boosting", "random-cut boosting", "extra trees", "small tree", "linear"


def orders(n=400, seed=0):
    """Only the shop, the weekday and the words of `note` matter."""
    random = np.random.default_rng(seed)
    shop, late = random.integers(15, size=n), random.random(n) < 0.4
    day = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(300, size=n), "D")

    def prose(words):
        return [f"order {random.integers(1e6)} came {word} to the door" for word in words]

    table = pd.DataFrame(
        {"idle": random.normal(size=n), "shop": [f"s{s}" for s in shop], "day": day}
    )
    table["note"], table["chat"] = prose(np.where(late, "broken", "whole")), prose(["by van"] * n)
    table["sent"] = day.to_numpy()[random.permutation(n)]
    return table, shop % 3 + 2.0 * (day.day_of_week > 4) + 2 * late + 0.2 * random.normal(size=n)


@pytest.fixture(scope="module", params=["numbers", "amounts", "two", "three"])
def case(request):
    table, level = orders()
    y = {
        "numbers": level,
        "amounts": np.exp(level),
        "two": np.where(level > 2.5, "high", "low"),
        "three": np.array(list("abc"))[np.digitize(level, [1.5, 2.5])],
    }[request.param]
    return table, compare(table.assign(y=y), models=READABLE)


def test_the_parts_of_every_model_and_of_the_blend_add_up(case):
    table, result = case
    rows = table[:40].assign(idle=table.idle.mask(table.idle > 1))
    for name, model in result.models.items():
        answers = model.predict(rows) if model.classes_ is None else model.predict_proba(rows)
        assert model.explained_by == name
        assert_allclose(
            model.predict_contributions(rows).sum(axis=-1), answers, atol=1e-6, err_msg=name
        )


def test_derived_features_are_credited_to_the_user_s_columns(case):
    table, result = case
    names = [column.name for column in result.model.columns]
    parts = abs(result.model.predict_contributions(table))[..., :-1].reshape(-1, len(names))
    assert set(pd.Series(parts.mean(axis=0), names).nlargest(3).index) == {"shop", "day", "note"}
    assert set(result.importances["column"][:3]) == {"shop", "day", "note"}


def test_a_linear_model_s_effects_are_its_slopes_times_the_distance_from_the_mean():
    table = signal()
    model = compare(table, models="linear regression").model
    slopes = model.predict(table.assign(a=table.a + 1)) - model.predict(table)
    assert_allclose(model.predict_contributions(table)[:, 0], slopes * (table.a - table.a.mean()))


def test_reasons_are_the_largest_effects_on_the_class_of_interest(case):
    table, result = case
    model, rows = result.model, table[:30]
    effects, reasons = model.predict_contributions(rows)[..., :-1], model.explain(rows, 2)
    if model.classes_ is not None:
        wanted = [model.positive] * 30 if model.positive else model.predict(rows)
        effects = effects[np.arange(30), np.searchsorted(model.classes_, wanted)]
    for row, reason in enumerate(reasons.iter_rows(named=True)):
        first, second = np.argsort(-abs(effects[row]))[:2]
        assert reason["reason_1"] == model.columns[first].name
        assert reason["value_1"].startswith(str(rows[reason["reason_1"]][row])[:10])
        assert reason["effect_2"] == pytest.approx(effects[row, second])


@pytest.mark.parametrize("other", ["quick boosting", "small tree"])
def test_the_command_says_which_model_stands_in_for_a_network(tmp_path, capsys, other):
    table = signal().assign(y=lambda t: t.a * t.b + 0.1 * t.y).rename(columns={"a": "=값"})
    result = compare(table, models=["deep network", other])
    sapwood.save(result.model, saved := tmp_path / "model.sapwood")
    table[:20].to_csv(new := tmp_path / "new.csv", index=False)
    assert main(["predict", str(saved), str(new), "--explain", "9", "--id", "B"]) == 0
    printed = capsys.readouterr()
    assert f"The reasons come from {other!r}" in printed.err
    written, expected = pl.read_csv(io.StringIO(printed.out)), result.models[other].explain(new)
    assert written.columns == ["b", "prediction", *expected.columns]
    assert_allclose(written["effect_1"], expected["effect_1"])
    assert_allclose(written["prediction"], result.model.predict(new))
    assert set(written["reason_1"]) == {"'=값", "b"}


def test_a_network_alone_gives_no_reasons():
    model = compare(signal(), models="deep network").model
    with pytest.raises(ValueError, match="cannot be taken apart"):
        model.explain(signal())


def test_a_duration_can_be_a_reason():
    table = signal().assign(a=lambda t: pd.to_timedelta((30 + 5 * t.a).round(), "h"))
    model = compare(table, models="linear regression").model
    reasons = model.explain(table[:1].assign(a=pd.Timedelta(hours=50)), 1)
    assert reasons.row(0)[:2] == ("a", "2d 2h")


def test_a_duration_can_be_an_identifier_and_a_reason(tmp_path):
    table = signal().assign(wait=lambda t: pd.to_timedelta((t.pop("a") * 30).round(), "h"))
    sapwood.save(compare(table, models="small tree").model, saved := tmp_path / "model.sapwood")
    table.assign(wait=pd.Timedelta(hours=50)).to_parquet(new := tmp_path / "new.parquet")
    flags = "--id", "wait", "--explain", "1", "--out", (out := tmp_path / "out.csv")
    assert main(["predict", *map(str, (saved, new, *flags))]) == 0
    assert (
        pl.read_csv(out).row(0, named=True).items() >= {"wait": "2d 2h", "value_1": "2d 2h"}.items()
    )
