import io
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from compare_tables import PENGUINS, noise
from compare_tables import signal as signal_table
from real_data import path

import sapwood
from sapwood._cli.main import main

COMMAND = [sys.executable, "-m", "sapwood"]
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}


def run(*arguments):
    return main(list(map(str, arguments)))


QUICKLY = "--time-limit", "none", "--models", "splines,quick boosting"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    out = tmp_path_factory.mktemp("out")
    assert run("compare", PENGUINS, "--target", "species", "--out", out, *QUICKLY) == 0
    return out / "model.sapwood"


def test_compare_prints_and_writes_the_leaderboard(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert run("compare", PENGUINS, "--target", "sex", "--drop", "year", "--cv", 3, *QUICKLY) == 0
    printed, written = capsys.readouterr().out, pl.read_csv("sapwood-out/leaderboard.csv")
    assert "(2 classes, 'female' positive) from 6 columns: 333 rows in 3 shuffled folds" in printed
    assert "Dropped 11 rows with no value for 'sex' (written 'NA')" in printed
    for name, score in written.select("model", "score").iter_rows():
        assert any(name in line and f"{score:.4f}" in line for line in printed.splitlines())
    (chosen,) = (line for line in printed.splitlines() if "chosen" in line)
    assert sapwood.load("sapwood-out/model.sapwood").name in chosen


def test_json_is_the_library_s_result(tmp_path, capsys):
    flags = "--target year --task regression --metric mae --random-state 3 --n-jobs 1 --json"
    assert run("compare", PENGUINS, *flags.split(), "--out", tmp_path, *QUICKLY) == 0
    printed = json.loads(capsys.readouterr().out)
    result = sapwood.compare(
        PENGUINS, "year", metric="mae", random_state=3, models=QUICKLY[-1].split(",")
    )
    assert printed["estimate"] == vars(result.estimate)
    assert [row["score"] for row in printed["leaderboard"]] == result.leaderboard["score"].to_list()
    assert printed["columns"][1:3] == [
        {"name": "island", "kind": "category"},
        {"name": "bill_length_mm", "kind": "number"},
    ]


@pytest.mark.parametrize(
    ("labels", "written"),
    [
        (["01", "1"], ["01", "1"]),
        (["1.0", "-2.50"], ["1.0", "-2.50"]),
        (["TRUE", "FALSE"], ["TRUE", "FALSE"]),
        (["NA", "EU"], ["NA", "EU"]),
        (["=1+1", "[red]예, 네"], ["'=1+1", "[red]예, 네"]),
    ],
)
def test_labels_come_back_as_they_were_written(tmp_path, labels, written):
    table, out = tmp_path / "table.csv", tmp_path / "new" / "predictions.csv"
    sizes = np.tile([0, 9], 20) + np.linspace(0, 1, 40)
    pl.DataFrame({"*": sizes, "매출 [b]": labels * 20}).write_csv(table)
    assert run("compare", table, "--target", "매출 [b]", "--out", tmp_path, *QUICKLY) == 0
    assert run("predict", tmp_path / "model.sapwood", table, "--out", out) == 0
    assert pl.read_csv(out, infer_schema=False)["prediction"].to_list() == written * 20


def test_predict_answers_every_row_and_reports_unseen_categories(model, tmp_path, capsys):
    header, first, *_ = PENGUINS.read_text().splitlines()
    (new := tmp_path / "new.csv").write_text(
        f"{header}\n{first.replace('Torgersen', 'Skye')}\n,,,,,,,\n\n{first}\n"
    )
    assert run("predict", model, new) == 0
    out, err = capsys.readouterr()
    assert [line.split(",")[0] for line in out.split()[:2]] == ["prediction", "Adelie"]
    assert len(out.split()) == 4
    assert err == (
        "sapwood: warning: Column 'island' has unseen categories in 1 row, "
        "treated as missing: 'Skye'.\n"
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("compare absent.csv --target y", "absent.csv: No such file"),
        ("compare empty.csv --target y", "it is empty"),
        ("compare penguins.csv --target Speceis", "Did you mean 'species'?"),
        ("compare short.csv --target year", "Too few rows"),
        ("compare penguins.csv --target sex --out empty.csv", "Cannot write"),
        ("compare leaderboard.csv --target sex --out .", "Will not overwrite the input"),
        ("predict penguins.csv penguins.csv", "not a sapwood model file"),
        ("predict tree.sapwood penguins.csv", "not a model from 'sapwood compare'"),
        ("compare short.csv --target sex --test leaderboard.csv --out .", "Will not overwrite"),
        ("predict model.sapwood penguins.csv --interval 0.9", "Intervals are for numbers"),
        ("predict model.sapwood penguins.csv --threshold 0.2", "needs two classes"),
        ("predict model.sapwood absent.csv", "absent.csv: No such file"),
        ("predict model.sapwood short.csv", "no column 'island'"),
        ("predict model.sapwood penguins.csv --out ./penguins.csv", "Will not overwrite"),
        ("predict model.sapwood penguins.csv --out model.sapwood", "Will not overwrite"),
        ("predict model.sapwood penguins.csv --out .", "it is a folder"),
    ],
)
def test_a_mistake_is_one_line_and_changes_no_file(
    model, tmp_path, monkeypatch, capsys, arguments, cause
):
    monkeypatch.chdir(tmp_path)
    sapwood.save(sapwood.DecisionTreeRegressor(), "tree.sapwood")
    Path("model.sapwood").write_bytes(model.read_bytes())
    Path("penguins.csv").write_bytes(PENGUINS.read_bytes())
    Path("leaderboard.csv").write_bytes(PENGUINS.read_bytes())
    Path("short.csv").write_text("sex,year\nmale,2007\n")
    Path("empty.csv").touch()
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    assert run(*arguments.split()) == 1
    out, err = capsys.readouterr()
    assert (out, err.count("\n")) == ("", 1)
    assert cause in err
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


def test_a_mistake_is_found_before_the_slow_imports():
    script = (
        "import sys; from sapwood._cli.main import main;"
        f"main(['compare', {str(PENGUINS)!r}, '--target', 'nothing']);"
        "print(sorted({'numba', 'pandas', 'pyarrow', 'sklearn'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


def test_neither_pandas_nor_pyarrow_is_needed(tmp_path):
    script = (
        "import sys; sys.modules.update(pandas=None, pyarrow=None);"
        "from sapwood._cli.main import main;"
        f"main(['compare', {str(PENGUINS)!r}, '--target', 'body_mass_g']);"
        f"main(['predict', 'sapwood-out/model.sapwood', {str(PENGUINS)!r}, '--out', 'out.csv'])"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True, **PIPES)
    assert pl.read_csv(tmp_path / "out.csv").height == 344


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
def test_ctrl_c_writes_the_best_model_so_far(tmp_path):
    signal_table(100_000).to_parquet(tmp_path / "table")
    arguments = [*COMMAND, "compare", "table", "--target", "y", "--time-limit", "none", "--json"]
    with subprocess.Popen(arguments, cwd=tmp_path, text=True, **PIPES) as process:
        assert process.stderr.readline().startswith("Scored baseline")
        assert process.stderr.readline().startswith("Scored")
        process.send_signal(signal.SIGINT)
        out, err = process.communicate()
    assert process.returncode == 130
    assert [line for line in err.splitlines() if "Scored" not in line] == ["sapwood: interrupted"]
    assert [finding["kind"] for finding in json.loads(out)["findings"]] == ["interrupted"]
    fresh, model = signal_table(seed=1), sapwood.load(tmp_path / "sapwood-out" / "model.sapwood")
    assert (model.predict(fresh) - fresh.y).std() < 0.7


def test_a_failure_to_save_leaves_all_the_last_results(model, monkeypatch):
    def fail(*_):
        raise OSError(28, "No space left on device")

    before = {file: file.read_bytes() for file in model.parent.iterdir()}
    monkeypatch.setattr("sapwood._storage.archive.write_model", fail)
    assert run("compare", PENGUINS, "--target", "sex", "--out", model.parent, *QUICKLY) == 1
    assert {file: file.read_bytes() for file in model.parent.iterdir()} == before


@pytest.fixture
def compared(tmp_path, capsys):
    def report(table, *flags):
        table.to_csv(file := tmp_path / "table.csv", index=False)
        assert run("compare", file, "--target", "y", "--out", tmp_path, "--json", *flags) == 0
        printed = json.loads(capsys.readouterr().out)
        printed["scores"] = {row["model"]: row["score"] for row in printed["leaderboard"]}
        return printed | {"said": {each["kind"]: each["message"] for each in printed["findings"]}}

    return report


def test_rows_without_a_target_are_dropped_and_counted(compared):
    table = signal_table()
    printed = compared(table.assign(y=(100 + table.y).where(table.index % 5 > 0)), *QUICKLY)
    assert "Dropped 100 rows" in printed["said"]["missing_target"]
    assert printed["estimate"]["value"] < 0.65


def test_a_class_of_one_row_gives_finite_scores_and_a_finding(compared):
    table = noise(151)
    printed = compared(table.assign(y=[1, *np.where(table.a[1:] > 0, 2, 0)]), *QUICKLY)
    assert np.isfinite(list(printed["scores"].values())).all()
    assert "rare_class" in printed["said"]


def test_a_sorted_file(compared):
    printed = compared(signal_table().sort_values("y"), "--metric", "r2", "--models", "linear")
    assert printed["scores"]["linear regression"] == pytest.approx(0.74, abs=0.05)


def test_copies_and_row_numbers_leak_nothing(compared):
    coins = noise(150).assign(y=np.random.default_rng(1).integers(2, size=150))
    numbered = noise().assign(y=np.arange(500) >= 250, row=range(500))
    for table, kind in [(pd.concat([coins] * 4), "repeated_rows"), (numbered, "identifier")]:
        printed = compared(table, "--metric", "accuracy")
        assert printed["estimate"]["value"] == pytest.approx(0.5, abs=0.1)
        assert list(printed["said"]) == ["no_signal", kind]


def test_intervals_thresholds_and_the_other_outputs(compared, tmp_path, capsys):
    def predicted(name, *flags):
        assert run("predict", tmp_path / name, tmp_path / "table.csv", *flags) == 0
        return pl.read_csv(io.StringIO(capsys.readouterr().out))

    table = signal_table()
    printed = compared(table, *QUICKLY, "--save", "Splines", "--test", tmp_path / "table.csv")
    rows, bounds = (
        pl.read_csv(tmp_path / "out_of_fold.csv"),
        predicted("model.sapwood", "--interval", 0.8),
    )
    assert rows.columns == ["row", "fold", "actual", "prediction"]
    for errors, key in [(rows["prediction"], "estimate"), (bounds["prediction"], "test")]:
        assert printed[key]["value"] == pytest.approx(
            ((errors.to_numpy() - table.y) ** 2).mean() ** 0.5
        )
    assert 0.75 < table.y.between(*bounds.to_pandas()[["lower", "upper"]].T.to_numpy()).mean() < 0.9
    assert sapwood.load(tmp_path / "splines.sapwood").name == "splines"

    printed = compared(
        table.assign(y=np.where(table.y > 2, "bad", "good")), *QUICKLY, "--metric", "f1"
    )
    for flags, threshold in [((), printed["threshold"]), (("--threshold", 0.8), 0.8)]:
        rows = predicted("model.sapwood", *flags)
        assert rows.columns == ["prediction", "probability_bad", "probability_good"]
        assert ((rows["prediction"] == "bad") == (rows["probability_bad"] > threshold)).all()


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX pipes")
def test_a_closed_pipe_ends_quietly(model):
    with subprocess.Popen([*COMMAND, "predict", model, PENGUINS], **PIPES) as process:
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 141


@pytest.mark.parametrize(
    ("name", "target", "metric", "worst"),
    [
        ("adult", "income", "accuracy", 0.845),
        ("ames_housing", "price", "r2", 0.85),
        ("letter", "letter", "accuracy", 0.94),
    ],
)
def test_a_real_table_gives_a_model_that_predicts_in_a_new_process(
    tmp_path, capsys, name, target, metric, worst
):
    table = pl.read_parquet(path(f"{name}.parquet")).sample(fraction=1, shuffle=True, seed=0)
    train, new = table.slice(table.height // 5), table.head(table.height // 5)
    train.write_parquet(tmp_path / "train.parquet")
    new.drop(target).write_csv(tmp_path / "new.csv")
    flags = ["--target", target, "--metric", metric, "--cv", 3, "--out", tmp_path, "--json"]
    flags += ["--time-limit", "none", "--models", "quick boosting", "extra trees"]
    assert run("compare", tmp_path / "train.parquet", *flags) == 0
    estimate = json.loads(capsys.readouterr().out)["estimate"]

    written = subprocess.check_output(
        [*COMMAND, "predict", "model.sapwood", "new.csv"], cwd=tmp_path
    )
    predicted, truth = pl.read_csv(io.BytesIO(written))["prediction"], new[target]
    if metric == "accuracy":
        earned = (predicted == truth).mean()
    else:
        earned = 1 - ((predicted - truth) ** 2).mean() / truth.var()
    assert earned > worst
    assert estimate["value"] == pytest.approx(earned, abs=0.04)


def test_names_of_models_may_be_joined_by_commas(tmp_path):
    names = "--models", "tree,", "--save", "baseline, small tree"
    assert run("compare", PENGUINS, "--target", "sex", "--out", tmp_path, *names) == 0
    assert {file.stem for file in tmp_path.glob("*.sapwood")} == {"model", "baseline", "small-tree"}


@pytest.mark.filterwarnings("always:The report could not be made")
@pytest.mark.parametrize("part", ["_auto.run.summarise", "_report.pages.figure"])
def test_an_error_in_the_report_still_writes_the_model(model, tmp_path, monkeypatch, capsys, part):
    monkeypatch.setattr(f"sapwood.{part}", lambda *_: 1 / 0)
    assert run("compare", PENGUINS, "--target", "species", "--out", tmp_path, *QUICKLY) == 1
    assert "warning: The report could not be made" in capsys.readouterr().err
    assert "ZeroDivisionError" in (tmp_path / "report.html").read_text("utf-8")
    kept, whole = (sapwood.load(file) for file in (tmp_path / "model.sapwood", model))
    assert np.array_equal(kept.predict_proba(PENGUINS), whole.predict_proba(PENGUINS))
    assert pl.read_csv(tmp_path / "leaderboard.csv").height > 2
