"""One contender on one table: `python contender.py NAME SECONDS THREADS TARGET FOLDER`.

The folder holds `train.parquet` and `test.parquet`, and the figures go to `figures.json` there. The
peers' environments lack sapwood, so this file imports nothing else of the benchmarks.
"""

import json
import resource
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

Predict = Callable[[pd.DataFrame], Any]
"""Numbers, or the probabilities of the classes in sorted order."""


def sapwood(train: pd.DataFrame, target: str, seconds: int, threads: int, _: Path) -> Predict:
    import sapwood

    task = "classification" if has_classes(train[target]) else "regression"
    model = sapwood.compare(train, target, task=task, time_limit=seconds, n_jobs=threads).model
    return model.predict_proba if task == "classification" else model.predict


def autogluon(train: pd.DataFrame, target: str, seconds: int, threads: int, out: Path) -> Predict:
    """Its default tree models, bagged over five folds and blended."""
    from autogluon.tabular import TabularPredictor
    from autogluon.tabular.configs.hyperparameter_configs import get_hyperparameter_config

    classes = has_classes(train[target])
    trees = ("GBM", "CAT", "XGB", "RF", "XT")
    predictor = TabularPredictor(
        target,
        problem_type=None if classes else "regression",
        eval_metric="log_loss" if classes else "root_mean_squared_error",
        path=str(out / "autogluon"),
        verbosity=0,
    ).fit(
        train,
        time_limit=seconds,
        num_cpus=threads,
        num_bag_folds=5,
        hyperparameters={
            k: v for k, v in get_hyperparameter_config("default").items() if k in trees
        },
        ag_args_ensemble={"fold_fitting_strategy": "sequential_local"},
    )
    predictor.persist()
    if classes:
        return lambda rows: predictor.predict_proba(rows).sort_index(axis=1)
    return predictor.predict


def flaml(train: pd.DataFrame, target: str, seconds: int, threads: int, _: Path) -> Predict:
    from flaml import AutoML

    classes, search = has_classes(train[target]), AutoML()
    search.fit(
        as_objects(train.drop(columns=target)),
        train[target].to_numpy(),
        task="classification" if classes else "regression",
        metric="log_loss" if classes else "rmse",
        time_budget=seconds,
        n_jobs=threads,
        verbose=0,
    )
    return lambda rows: (search.predict_proba if classes else search.predict)(as_objects(rows))


def catboost(train: pd.DataFrame, target: str, _: int, threads: int, __: Path) -> Predict:
    """With its defaults, and no time limit."""
    import catboost

    classes, features = has_classes(train[target]), train.drop(columns=target)
    text = features.select_dtypes(exclude="number").columns.tolist()
    gaps = dict.fromkeys(text, "")
    model = (catboost.CatBoostClassifier if classes else catboost.CatBoostRegressor)(
        thread_count=threads, verbose=False, allow_writing_files=False, cat_features=text
    ).fit(as_objects(features.fillna(gaps)), train[target].to_numpy())
    predict = model.predict_proba if classes else model.predict
    return lambda rows: predict(as_objects(rows.fillna(gaps)))


def has_classes(target: pd.Series) -> bool:
    return target.dtype.kind not in "fiu"


def as_objects(rows: pd.DataFrame) -> pd.DataFrame:
    """Not every peer knows pandas' type for text."""
    text = [name for name, dtype in rows.dtypes.items() if isinstance(dtype, pd.StringDtype)]
    return rows.astype(dict.fromkeys(text, object)) if text else rows


def error(truth: pd.Series, predicted: np.ndarray, classes: np.ndarray) -> float:
    """Log loss or RMSE."""
    if not has_classes(truth):
        return float(np.sqrt(np.mean((predicted - truth.to_numpy()) ** 2)))
    shares = predicted[np.arange(len(truth)), np.searchsorted(classes, truth.to_numpy())]
    return float(-np.log(shares.clip(1e-15)).mean())


def timed(call: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = call()
    return time.perf_counter() - start, result


def main(name: str, seconds: str, threads: str, target: str, folder: str) -> None:
    out, fit = Path(folder), globals()[name]
    train, test = (pd.read_parquet(out / f"{part}.parquet") for part in ("train", "test"))
    truth, classes = test.pop(target), np.unique(train[target].to_numpy())
    fitting, predict = timed(lambda: fit(train, target, int(seconds), int(threads), out))
    peak = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    row = test.iloc[:1]
    figures = {
        "error": error(truth, np.asarray(predict(test)), classes),
        "fit": fitting,
        "row": min(timed(lambda: predict(row))[0] for _ in range(20)),
        "peak": peak,
        "table": int(train.memory_usage(deep=True).sum()),
    }
    (out / "figures.json").write_text(json.dumps(figures))


if __name__ == "__main__":
    main(*sys.argv[1:])
