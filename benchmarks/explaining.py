"""SHAP values beside LightGBM's and XGBoost's own, pictures of a million rows, and the report."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from tempfile import TemporaryDirectory
from typing import Any
from unittest import mock

import numpy as np
import xgboost
from matplotlib import pyplot

import sapwood
from benchmarks import data
from benchmarks.boosting import TABLES, histogram_contenders
from benchmarks.measure import best_seconds
from sapwood import plot
from sapwood._auto import run
from sapwood.tree import split_curve

_EXPLAINED_ROWS, _ROWS_OF_MANY_CLASSES = 1000, 100


def shap_values() -> None:
    print("| Table | Threads | Leaves | sapwood | LightGBM | XGBoost | Ratio | For one row |")
    ratios: dict[int, list[float]] = {1: [], 2: []}
    for name in TABLES:
        table = data.table(name, "frame")
        rows = table.X_test[: _ROWS_OF_MANY_CLASSES if name == "letter" else _EXPLAINED_ROWS]
        models = [each.build(2).fit(table.X, table.y) for each in histogram_contenders(name)[:3]]
        for threads, found in ratios.items():
            (ours, *peers), (ours_alone, *peers_alone) = (
                [best_seconds(call, 0.1) for call in _explainers(models, some, threads)]
                for some in (rows, rows[:1])
            )
            found.append(min(peers) / ours)
            times = " | ".join(f"{1e3 * each:.1f} ms" for each in (ours, *peers))
            sizes = ", ".join(f"{count:,}" for count in _leaves(*models))
            alone = min(peers_alone) / ours_alone
            print(f"| {name} | {threads} | {sizes} | {times} | {found[-1]:.1f} | {alone:.1f} |")
    for threads, found in ratios.items():
        print(f"{threads} threads: {geometric_mean(found):.1f}, and at least {min(found):.1f}")


def _explainers(models: list[Any], rows: Any, threads: int) -> list[Callable[[], Any]]:
    ours, light, extreme = (model.set_params(n_jobs=threads) for model in models)
    return [
        partial(ours.predict_contributions, rows),
        partial(light.predict, rows, pred_contrib=True),
        lambda: extreme.get_booster().predict(
            xgboost.DMatrix(rows, enable_categorical=True), pred_contribs=True
        ),
    ]


def _leaves(ours: Any, light: Any, extreme: Any) -> list[int]:
    return [
        len(ours._trees.splits) + len(ours._trees),
        sum(tree["num_leaves"] for tree in light.booster_.dump_model()["tree_info"]),
        sum(tree.count("leaf=") for tree in extreme.get_booster().get_dump()),
    ]


def pictures(folder: Path) -> None:
    pyplot.switch_backend("agg")
    random = np.random.default_rng(0)
    X = random.normal(size=(1_000_000, 8))
    y = X[:, 0] + np.sin(2 * X[:, 1]) + random.normal(size=len(X))
    x, labels, chances = X[:, :1], np.where(y > 0, "yes", "no"), 1 / (1 + np.exp(-X[:, 0]))
    tree = sapwood.DecisionTreeRegressor(max_depth=4).fit(x, y)
    classifier = sapwood.LogisticRegression().fit(X[:, :2], labels)
    calls = {
        "fit": lambda: plot.fit(tree, x, y),
        "features, 8 columns": lambda: plot.features(X, y),
        "decision_boundary": lambda: plot.decision_boundary(classifier, X[:, :2], labels),
        "target": lambda: plot.target(labels),
        "residuals": lambda: plot.residuals(y, X[:, 0]),
        "confusion": lambda: plot.confusion(labels, labels[::-1]),
        "calibration": lambda: plot.calibration(labels, chances),
        "split_curve, 8 columns": lambda: plot.split_curve(split_curve(X, y)),
        "animate_split": lambda: plot.animate_split(split_curve(x, y)).save(folder / "a.gif"),
        "explore_split": lambda: plot.explore_split(split_curve(x, y)),
    }
    for name, call in calls.items():
        start = time.perf_counter()
        call()
        for number in pyplot.get_fignums():
            pyplot.figure(number).savefig(folder / "picture.png")
        print(f"| {name} | {time.perf_counter() - start:.1f} s |")
        pyplot.close("all")


def report(folder: Path) -> None:
    """On the tables that use the whole of the default time limit."""
    spent = []

    def timed(function: Callable[..., Any], *arguments: Any) -> Any:
        start, result = time.perf_counter(), function(*arguments)
        spent.append(time.perf_counter() - start)
        return result

    parts = {n: partial(timed, getattr(run, n)) for n in ("measure_influence", "summarise")}
    for name in ("nyc_flights", "letter"):
        spent.clear()
        start = time.perf_counter()
        with mock.patch.multiple(run, **parts):
            result = sapwood.compare(data.FOLDER / f"{name}.parquet", TABLES[name])
        timed(result.save_report, page := folder / "report.html")
        whole, size = time.perf_counter() - start, page.stat().st_size
        print(f"| {name} | {sum(spent):.1f} s of {whole:.1f} s | {size / 1e3:.0f} kB |")


if __name__ == "__main__":
    shap_values()
    with TemporaryDirectory() as scratch:
        pictures(Path(scratch))
        report(Path(scratch))
