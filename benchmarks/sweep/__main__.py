"""Print each operation that is slower than scikit-learn's and takes over 10 ms, and the means."""

import argparse
import json
import re
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from tempfile import TemporaryDirectory
from typing import Any

import joblib
import numpy as np
from matplotlib import pyplot
from sklearn.base import is_classifier
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder
from threadpoolctl import threadpool_limits

import sapwood
from benchmarks.sweep.models import MODELS, THREADS, Model, find
from benchmarks.sweep.tables import TABLES, Table

_NOTICEABLE, _ENOUGH_SECONDS, _MOST_RUNS = 0.01, 0.15, 5
_METHODS = "predict", "predict_proba", "decision_function", "apply"
_TEXT = ["x0", "x3", "x4", "x7"]
Operations = Iterator[tuple[str, Callable[[], Any]]]


def seconds(call: Callable[[], Any], least_runs: int) -> float:
    times: list[float] = []
    while len(times) < least_runs or (sum(times) < _ENOUGH_SECONDS and len(times) < _MOST_RUNS):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def suits(model: Model, name: str) -> bool:
    is_trees = bool(re.search("Tree|Forest|Boosting", model.name))
    is_refused = {
        "sparse": model.name.startswith("Hist"),
        "40 classes": not is_classifier(model.build("sklearn")),
    }.get(name, "text" in name and not is_trees)
    return name in (model.tables or TABLES) and not is_refused


def of_model(model: Model, table: Table, has_text: bool, folder: Path, library: str) -> Operations:
    X, estimator, file = table.X, model.build(library), folder / library
    y = table.labels if is_classifier(estimator) else table.y
    if has_text and library == "sklearn":
        encoder = make_column_transformer((OrdinalEncoder(), _TEXT), remainder="passthrough")
        estimator = make_pipeline(encoder, estimator)
    weights = {} if table.weights is None else {"sample_weight": table.weights}
    yield "fit", partial(estimator.fit, X, y, **weights)
    for method in _METHODS:
        if hasattr(estimator, method):  # a stack has its methods only once it is fitted
            yield method, partial(getattr(estimator, method), X)
    yield "one row", partial(estimator.predict, X[:1])
    save, load = (
        (joblib.dump, joblib.load) if library == "sklearn" else (sapwood.save, sapwood.load)
    )
    yield "save", partial(save, estimator, file)
    yield "load", partial(load, file)


def of_functions(table: Table, library: str) -> Operations:
    (X, y, labels, _), named = table, partial(find, library)
    for path in ("lasso_path", "enet_path"):
        yield path, partial(named(path), X, y - y.mean(), alphas=30, eps=0.01)
    tree, jobs = (
        Model("DecisionTreeClassifier", {"max_depth": 8}).build(library),
        {"n_jobs": THREADS},
    )
    for function in ("cross_val_score", "cross_validate", "cross_val_predict"):
        yield function, partial(named(function), tree, X, labels, cv=3, **jobs)
    depths = {"param_name": "max_depth", "param_range": [2, 5, 8], "cv": 3}
    yield "validation_curve", partial(named("validation_curve"), tree, X, labels, **depths, **jobs)
    tree.fit(X, labels)
    for function in ("export_text", "export_graphviz"):
        yield function, partial(named(function), tree)
    yield (
        "plot_tree",
        lambda: named("plot_tree")(tree, max_depth=3, ax=pyplot.figure(1, clear=True).gca()),
    )
    forest = Model("RandomForestClassifier", {"n_estimators": 16}).build(library).fit(X, labels)
    yield "decision_path", partial(forest.decision_path, X)
    yield "feature_importances_", lambda: forest.feature_importances_
    booster = (
        Model("GradientBoostingClassifier", {"n_estimators": 10}).build(library).fit(X, labels)
    )
    yield "staged_predict_proba", lambda: list(booster.staged_predict_proba(X))
    for name in ("SGDClassifier", "MLPClassifier"):
        learner = Model(name).build(library).partial_fit(X, labels, classes=np.unique(labels))
        yield f"{name}.partial_fit", partial(learner.partial_fit, X[:1000], labels[:1000])


def cases(folder: Path, only: str) -> Iterator[tuple[str, Callable[[str], Operations]]]:
    for name, make in TABLES.items():
        found = [(f"{model}, {name}", model) for model in MODELS if suits(model, name)]
        found += [(f"functions, {name}", None)] * (
            name in ("100 x 10", "30,000 x 20", "wide", "sparse")
        )
        if found := [pair for pair in found if re.search(only, pair[0])]:
            table = make()
        for label, model in found:
            has_text = "text" in name
            yield (
                label,
                (
                    partial(of_model, model, table, has_text, folder)
                    if model
                    else partial(of_functions, table)
                ),
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a pattern for 'model, table'")
    parser.add_argument("--record", type=Path, help="a JSON file for every pair of times")
    arguments, times = parser.parse_args(), dict[str, dict[str, list[float]]]()
    warnings.simplefilter("ignore")
    pyplot.switch_backend("agg")
    with TemporaryDirectory() as folder, threadpool_limits(THREADS):
        for label, operations in cases(Path(folder), arguments.only):
            # Our first run may compile.
            ours, theirs = (
                {name: seconds(call, least_runs) for name, call in operations(library)}
                for library, least_runs in (("sapwood", 2), ("sklearn", 1))
            )
            for name in filter(theirs.__contains__, ours):
                times.setdefault(name, {})[label] = [ours[name], theirs[name]]
            if arguments.record:
                arguments.record.write_text(json.dumps(times))
    rows = [(b / a, a, name, label) for name in times for label, (a, b) in times[name].items()]
    for ratio, taken, name, label in sorted(rows):
        if ratio < 1 and taken > _NOTICEABLE:
            print(f"| {label} | {name} | {1e3 * taken:.0f} ms | {ratio:.2f} |")
    groups = {name: {name} for name in times} | {"All": set(times)}
    for name, members in (groups | {"Without files": times.keys() - {"save", "load"}}).items():
        ratios = [ratio for ratio, _, each, _ in rows if each in members]
        print(f"{name}: {geometric_mean(ratios):.1f} over {len(ratios)}")


if __name__ == "__main__":
    main()
