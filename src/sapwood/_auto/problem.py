"""From the user's table and options to the numbers that models are compared on.

Nothing here imports a learner, so a mistake in the table or the options is reported at once.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from sapwood._auto.findings import Finding
from sapwood._auto.metrics import DEFAULT_METRICS, METRICS, Metric, Task
from sapwood._auto.screening import reason_to_drop, refuse_misread, suspect_misread
from sapwood._auto.target import Target, read_target
from sapwood._core.arrays import Floats, Integers
from sapwood._data.repeats import group_copies
from sapwood._table.columns import TableColumn
from sapwood._table.sources import listing, read_table, require_columns


@dataclass(frozen=True)
class Problem:
    columns: tuple[TableColumn, ...]
    features: Floats
    """What each of `columns` reads, in the rows that have a target."""
    target: Target
    groups: Integers
    """Rows with the same label share a fold."""
    metric: Metric
    findings: list[Finding]


def pose(
    source: Any,
    target_name: str,
    task: Task | None,
    metric_name: str | None,
    n_folds: int,
    drop: list[str],
    keep: list[str],
) -> Problem:
    task = _task_of(task, metric_name)
    table = read_table(source)
    for names in ([target_name], drop, keep):
        require_columns(table, names)
    if target_name in drop + keep:
        raise ValueError(f"{target_name!r} is the target, so it cannot be dropped or kept.")
    if both := [name for name in drop if name in keep]:
        raise ValueError(f"Cannot both drop and keep {listing(both)}.")

    findings: list[Finding] = []
    target = read_target(table[target_name], source, task, n_folds, findings)
    metric = METRICS[metric_name] if metric_name else DEFAULT_METRICS[target.task]
    if metric.name == "roc_auc" and target.values.max() > 1:
        raise ValueError(f"roc_auc needs two classes, and {target_name!r} has more.")
    offered = [cells for cells in table if cells.name not in (target_name, *drop)]
    columns, features = _choose_features(offered, target, keep, findings)
    groups = group_copies(features)
    if copies := len(groups) - len(np.unique(groups)):
        message = f"Rows that repeat an earlier row's features share its fold ({copies:,} in all)."
        findings.append(Finding("repeated_rows", None, message))
    return Problem(columns, features, target, groups, metric, findings)


def _task_of(task: Task | None, metric_name: str | None) -> Task | None:
    """The task that the options settle, if they do."""
    if task not in (None, *DEFAULT_METRICS):
        raise ValueError(f"Unknown task {task!r}. Choose from {listing(list(DEFAULT_METRICS))}.")
    if metric_name is None:
        return task
    if metric_name not in METRICS:
        raise ValueError(f"Unknown metric {metric_name!r}. Choose from {listing(list(METRICS))}.")
    if task not in (None, implied := METRICS[metric_name].task):
        raise ValueError(f"{metric_name} is a metric for {implied}, not for {task}.")
    return implied


def _choose_features(
    offered: list[pl.Series], target: Target, keep: list[str], findings: list[Finding]
) -> tuple[tuple[TableColumn, ...], Floats]:
    columns, values = _read_features(offered, target.rows, keep, findings)
    is_new = group_copies(values) == np.arange(len(values)) if columns else np.empty(0)
    ranks = np.unique(target.values, return_inverse=True)[1]
    chosen, dropped = [], []
    for index, column in enumerate(columns):
        is_kept = column.name in keep
        if not is_kept and (finding := reason_to_drop(column, values[:, index], ranks, is_new)):
            dropped.append(finding)
        else:
            chosen.append(index)
    if not chosen:
        reasons = "".join(f" {finding.message}" for finding in dropped[:3])
        raise ValueError(f"No column is left to predict {target.name!r} from.{reasons}")
    findings += dropped
    return tuple(columns[index] for index in chosen), values[:, chosen]


def _read_features(
    offered: list[pl.Series], rows: Integers, keep: list[str], findings: list[Finding]
) -> tuple[list[TableColumn], Floats]:
    columns, values = [], np.empty((len(rows), len(offered)), order="F")
    for index, whole in enumerate(offered):
        # Rows without a target, a footnote for one, have no say in a column's kind.
        cells = whole if len(rows) == len(whole) else whole.gather(rows)
        column = TableColumn.learn(cells)
        if column.name not in keep:
            refuse_misread(column, whole, "--drop it, or --keep it as categories")
        findings += suspect_misread(column, whole)
        values[:, index] = column.read(cells)
        columns.append(column)
    return columns, values
