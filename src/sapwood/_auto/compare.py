"""The main job: the best model for a table, and how good it really is."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sapwood._auto.clock import Clock
from sapwood._auto.metrics import Task
from sapwood._auto.posing.problem import pose
from sapwood._auto.posing.request import Request
from sapwood._cluster.connection import connected
from sapwood._table.sheet import Options

if TYPE_CHECKING:
    from sapwood._auto.comparison import Comparison


def compare(
    table: Any,
    target: str,
    *,
    task: Task | None = None,
    metric: str | None = None,
    cv: int = 5,
    group: str | None = None,
    time: str | None = None,
    weight: str | None = None,
    drop: str | Iterable[str] = (),
    keep: str | Iterable[str] = (),
    positive: Any = None,
    models: str | Iterable[str] | None = None,
    test: Any = None,
    time_limit: float | None = 60,
    n_jobs: int | None = None,
    random_state: int = 0,
    client: Any = None,
    types: Mapping[str, str] | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    sheet: str | int | None = None,
    header_row: int | None = None,
) -> "Comparison":
    """Fit a portfolio of models on the same folds, blend the best, and say how good that is.

    Parameters
    ----------
    table : path, pandas.DataFrame or polars.DataFrame
        Anything that `read_table` reads. Text, dates and missing values need no preparation.
    target : str
        The column to predict. Rows without it are dropped and counted.
    task : {"regression", "classification"}, optional
        By default it follows from `metric`, or else from the target's values.
    metric : str, optional
        For numbers "rmse" (the default), "mae" or "r2". For classes "log_loss" (the default),
        "accuracy" or "balanced_accuracy", and for two also "roc_auc", "average_precision" or "f1".
    cv : int, default=5
        The number of folds. They are shuffled and stratified, and keep repeated rows together.
    group : str, optional
        A column that names an entity, such as a customer, whose rows must share a fold.
    time : str, optional
        A column of dates or numbers. Each fold then trains only on what came before it.
    weight : str, optional
        A column that weights the fits, the blend and the scores. It is never a feature.
    drop : str or list of str, optional
        Columns that the models must not use.
    keep : str or list of str, optional
        Columns to use even if they look like identifiers, constants or copies of the target.
    positive : label, optional
        Of two classes, the one of interest. By default it is the rarer.
    models : str or list of str, optional
        Only these models of the leaderboard, or these families: "linear", "tree", "forest",
        "boosting" and "network". The baseline is always scored.
    test : path or DataFrame, optional
        Labelled rows to score the chosen model on as well. Nothing is chosen by them.
    time_limit : float or None, default=60
        Seconds, not counting the one-time compile. None runs the whole plan, reproducibly.
        Ctrl-C ends the run early, with the best model so far.
    n_jobs : int, optional
        The number of threads. None and -1 mean every usable core.
    random_state : int, default=0
        The seed of the folds and of the models.
    client : distributed.Client or str, optional
        A Dask cluster on which to fit the models, or its scheduler's address.
    types, encoding, separator, sheet, header_row : optional
        As for `read_table`.

    Returns
    -------
    Comparison
        With `estimate`, `leaderboard`, `findings`, `model`, `models` and `save_report`.

    Raises
    ------
    ValueError
        If the table cannot be read or judged. The message names the cause.

    Examples
    --------
    >>> result = sapwood.compare("examples/penguins.csv", target="species")
    >>> sapwood.save(result.model, "penguins.sapwood")
    """
    group, time, weight = (None if name is None else str(name) for name in (group, time, weight))
    request = Request(
        str(target),
        task,
        metric,
        cv,
        group,
        time,
        weight,
        _names(drop),
        _names(keep),
        positive,
        None if models is None else _names(models),
        time_limit,
        n_jobs,
        random_state,
        Options(encoding, separator, sheet, header_row, types),
        _path(table),
        None if test is None else _path(test),
    )
    clock = Clock(time_limit)
    with connected(client) as cluster:
        # Each model is fitted on one machine, whose threads decide how many rows it can take.
        threads = None if cluster is None else cluster.threads // cluster.n_machines
        problem = pose(table, request, clock, threads)

        # The learners take over a second to import.
        from sapwood._auto.judging.holdout import Holdout
        from sapwood._auto.run import run_comparison

        holdout = None if test is None else Holdout.read(test, problem)
        return run_comparison(problem, holdout, clock, cluster)


def _names(given: str | Iterable[str]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(map(str, given))


def _path(source: Any) -> str:
    """A report is sent on, and need not show its author's folders."""
    if not isinstance(source, str | os.PathLike):
        return ""
    return path.name if (path := Path(source)).is_absolute() else str(path)
