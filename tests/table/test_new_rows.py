"""A saved model reads new rows as it read its training rows, through the commands."""

import codecs
import csv
import io
import json
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from table_files import as_csv, german, houses, rows_of, save, save_workbook

import sapwood
from sapwood._cli.main import main
from sapwood._table.formats import delimited, text


def with_target(table):
    amounts = pl.col("area") + pl.col("price") / 1e4 + pl.col("sold").dt.epoch("d") / 10
    others = 50 * pl.col("garden") + 70 * (pl.col("town") == "Köln") + 30 * (pl.col("zip") == "501")
    return table.with_columns(y=(amounts + others + 20 * pl.col("change")).round(2))


TRAIN, NEW = with_target(houses(200)), houses(40, seed=1)
US = {"price": "${:,.2f}".format, "sold": "{:%m/%d/%Y}".format, "garden": ["no", "yes"].__getitem__}
GERMAN = {"price": german, "change": german, "y": german, "sold": "{:%d.%m.%Y}".format}
SHOUTED = {"town": str.upper, "garden": ["N", "Y"].__getitem__, "area": "{}㎡".format}


def fit(folder, rows, *flags, target="y", separator=",", encoding="utf-8"):
    file = save(folder, as_csv(rows, separator).encode(encoding), "train.csv")
    flags = "--out", str(folder), "--models", "small tree", "splines", *flags
    assert main(["compare", str(file), "--target", target, *flags]) == 0
    return folder / "model.sapwood"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return fit(tmp_path_factory.mktemp("clean"), rows_of(TRAIN))


@pytest.fixture(scope="module")
def expected(model):
    return sapwood.load(model).predict(NEW)


@pytest.fixture
def predict(tmp_path, capsys):
    def run(model, contents, *flags, status=0):
        capsys.readouterr()
        file = contents if hasattr(contents, "stat") else save(tmp_path, contents, "new.csv")
        assert main(["predict", str(model), str(file), *flags]) == status
        out, err = capsys.readouterr()
        return (pl.read_csv(io.StringIO(out))["prediction"].to_numpy() if out else None), err

    return run


def assert_same(found, expected):
    np.testing.assert_allclose(found, expected, rtol=1e-12)


@pytest.mark.parametrize(
    ("spellings", "separator", "encoding"),
    [(US, ",", "cp1252"), (GERMAN, ";", "utf-8-sig"), (SHOUTED, "\t", "utf-16")],
)
def test_any_locale_gives_the_same_model_and_predictions(
    tmp_path, model, expected, predict, spellings, separator, encoding
):
    rows = [["Sales"], [], *rows_of(TRAIN, **spellings), ["Total", *"1234567"]]
    other = fit(tmp_path, rows, target=" Y", separator=separator, encoding=encoding)
    new = as_csv(rows_of(NEW, **spellings), separator).encode(encoding)
    for each, file in [(other, new), (model, new), (other, rows_of(NEW))]:
        found, err = predict(each, file)
        assert_same(found, expected)
        assert not err


def test_order_case_extra_columns_and_the_format_do_not_matter(tmp_path, model, expected, predict):
    shuffled = NEW.select(NEW.columns[::-1]).rename(str.upper).with_columns(extra=pl.lit("1,2.3"))
    shuffled.write_parquet(tmp_path / "parquet")
    shuffled.write_ndjson(tmp_path / "lines")
    save_workbook(
        tmp_path / "book", {"a": [["x"], ["y"]], "b": [shuffled.columns, *shuffled.rows()]}
    )
    for file in [rows_of(shuffled), *(tmp_path / name for name in ("parquet", "lines", "book"))]:
        assert_same(predict(model, file)[0], expected)
    assert "no column 'area'" in predict(model, rows_of(NEW.drop("area")), status=1)[1]


@pytest.mark.parametrize(("spellings", "separator"), [(US, ","), (GERMAN, ";")])
def test_one_row_reads_as_it_does_among_many(tmp_path, expected, predict, spellings, separator):
    model = fit(tmp_path, rows_of(TRAIN, **spellings), separator=separator)
    names, *rows = rows_of(NEW, **spellings)
    for row, answer in zip(rows, expected, strict=True):
        assert_same(predict(model, as_csv([names, row], separator))[0], [answer])
    loaded = sapwood.load(model)
    for at in range(5):
        row = NEW[at]
        for given in (
            row,
            row.to_pandas(),
            row.to_dicts()[0],
            dict(zip(names, rows[at], strict=True)),
        ):
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", ".*as in training", UserWarning)
                assert_same(loaded.predict(given), expected[at : at + 1])


def test_what_one_row_leaves_open(tmp_path, model, predict):
    def row(area="100", price="1500", sold="2021-02-01", separator=","):
        return as_csv([NEW.columns, ["Köln", area, price, "1", sold, "y", "501"]], separator)

    plain = predict(model, row())[0]
    assert_same(predict(model, row(price="1,500"))[0], plain)
    assert_same(predict(model, row(price="1.500", separator=";"))[0], plain)
    assert_same(predict(model, row(sold="44228"))[0], plain)
    assert_same(predict(model, row(sold="01/02/2021"), "--type", "sold=dmy")[0], plain)
    assert (
        "--type sold=dmy or --type sold=mdy" in predict(model, row(sold="01/02/2021"), status=1)[1]
    )
    american = fit(tmp_path, rows_of(TRAIN, **US))
    found, err = predict(american, row(sold="02/01/2021"))
    assert_same(found, plain)
    assert "month first, as in training. --type sold=dmy" in err
    assert "could have" in predict(american, row(sold="02/01/2021", separator=";"), status=1)[1]
    assert (
        "is in '€', but in training it was in '$'"
        in predict(american, row(price="9 €"), status=1)[1]
    )
    assert "had no unit" in predict(model, row(price="1.5k"), status=1)[1]


def test_unseen_unreadable_and_moved_values_are_counted(model, predict):
    rows = rows_of(NEW, area=lambda area: f"{area * 10.76:.0f}")
    blanked = [list(row) for row in rows]
    for at, column, cell in [(1, 0, "centre"), (2, 0, "zzz"), (3, 2, "ask"), (4, 5, "maybe")]:
        rows[at][column], blanked[at][column] = cell, ""
    found, err = predict(model, rows)
    assert_array_equal(found, predict(model, blanked)[0])
    assert [line.removeprefix("sapwood: warning: Column ")[:52] for line in err.splitlines()] == [
        "'town' has unseen categories in 2 rows, treated as m",
        "'area' has moved far from training: its median is 1,",
        "'price' has something other than a number in 1 row, ",
        "'garden' has something other than yes or no in 1 row",
    ]
    assert "should hold numbers" in predict(model, rows_of(NEW, area="a{}".format), status=1)[1]


@pytest.mark.parametrize("factor", [1000, 0.001, 2.2, 1 / 2.54])
def test_a_change_of_units_is_noticed(model, factor):
    with pytest.warns(UserWarning, match="'area' has moved far"):
        sapwood.load(model).predict(NEW.with_columns(pl.col("area") * factor))


def test_batches_give_what_one_read_gives(model, expected, predict, monkeypatch, tmp_path):
    """Only the last rows show that the day comes first."""
    monkeypatch.setattr(text, "BLOCK", 500)
    monkeypatch.setattr(delimited, "BLOCK", 500)
    order = np.argsort(np.tile(NEW["sold"].dt.day(), 9), kind="stable") % len(NEW)
    rows = rows_of(NEW[order], sold="{:%d/%m/%Y}".format)
    assert_same(predict(model, rows)[0], expected[order])
    (out := tmp_path / "out.csv").write_text("the last good results")
    for flags in ([], ["--out", str(out)]):
        found, err = predict(model, [*rows, ["Köln", "1"], rows[1]], *flags, status=1)
        assert (found, "line 362 has 2 cells" in err) == (None, True)
    assert out.read_text() == "the last good results"


def test_two_columns_of_one_name_are_not_guessed_between(model, predict):
    names, *rows = rows_of(NEW)
    doubled = [["area", *names], *(["1", *row] for row in rows)]
    assert "Two different columns are named 'area'" in predict(model, doubled, status=1)[1]


def test_names_survive_and_the_report_names_the_file_s_form(tmp_path, capsys, predict):
    names = ["size[cm]", "a:b", "x<3", "a b", "a_b", "매출 (원)", "^a$", "가격"]
    values = np.random.default_rng(0).normal(size=(50, 7)).round(2)
    rows = [names, *np.column_stack([values, values @ np.arange(7)]).tolist()]
    model = fit(tmp_path, rows, "--json", target="가격", separator=";", encoding="cp949")
    report = json.loads(capsys.readouterr().out)
    assert [column["name"] for column in report["columns"]] == names[:-1]
    assert (report["table"]["encoding"], report["table"]["separator"]) == ("cp949", ";")
    assert_array_equal(predict(model, [row[::-1] for row in rows])[0], predict(model, rows)[0])


def test_categories_match_by_value_and_the_unseen_are_missing(tmp_path, predict):
    sides = np.repeat(["east", "north", "south", "west"], [60, 60, 300, 60])
    rows = [["side", "y"], *zip(sides, np.repeat([0, 10, 20, 30], [60, 60, 300, 60]), strict=True)]
    model = fit(tmp_path, rows, "--task", "regression", "--keep", "side")
    found, err = predict(model, "side\nwest\nnorth\ncentre\nother\nzzz\n")
    np.testing.assert_allclose(found, [30, 10, 20, 20, 20], atol=0.01)
    assert "unseen categories in 3 rows" in err
    frame = pd.DataFrame({"side": pd.Categorical(["west", "north"], ["west", "north"])})
    assert_array_equal(sapwood.load(model).predict(frame), found[:2])


@pytest.mark.parametrize(
    "codes", [["00501", "501"], ["NA", "US"], ["9007199254740993", "9007199254740992"]]
)
def test_codes_that_other_readers_merge_stay_apart(tmp_path, predict, codes):
    rows = [
        ["code", "y"],
        *([code, 10 * at + n / 99] for n in range(30) for at, code in enumerate([*codes, ""])),
    ]
    found, _ = predict(fit(tmp_path, rows), rows[:4])
    np.testing.assert_allclose(found, [0, 10, 20], atol=0.5)


def test_labels_identifiers_and_excel(tmp_path):
    labels = ["합격", "합격", " 합 격", "=불합격"]
    rows = [["size", "y"], *([at % 4 // 3 + at / 999, labels[at % 4]] for at in range(80))]
    model, out = fit(tmp_path, rows), tmp_path / "out.csv"
    keys = ["007", "@x", "-1", "9007199254740993"]
    new = as_csv([["size", "=Key"], *zip([0, 1, 0, 1], keys, strict=True)]).encode()
    command = [sys.executable, "-m", "sapwood", "predict", model, "-", "--id", "=key"]
    piped = subprocess.check_output(command, input=new)
    subprocess.run([*command, "--out", out], input=new, check=True)
    assert out.read_bytes() == codecs.BOM_UTF8 + piped
    assert [row[:2] for row in csv.reader(io.StringIO(piped.decode()))] == [
        ["'=Key", "prediction"],
        ["007", "합격"],
        ["'@x", "'=불합격"],
        ["-1", "합격"],
        ["9007199254740993", "'=불합격"],
    ]


def test_standard_input_s_file_is_not_overwritten(tmp_path, model, monkeypatch, capsys):
    file = save(tmp_path, rows_of(NEW))
    with file.open() as stream:
        monkeypatch.setattr(sys, "stdin", stream)
        assert main(["predict", str(model), "-", "--out", str(file)]) == 1
    assert "Will not overwrite" in capsys.readouterr().err


def test_a_known_category_in_the_last_row_is_no_total(tmp_path, predict):
    rows = [
        ["brand", "size", "y"],
        *([["Shell", "Total"][n % 2], n % 7, n % 2 * 9 + n / 99] for n in range(60)),
    ]
    found, _ = predict(fit(tmp_path, rows), "brand,size\nShell,1\nShell,2\nTotal,3\n")
    np.testing.assert_allclose(found, [0.3, 0.3, 9.3], atol=0.3)
