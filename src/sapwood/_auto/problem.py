"""From the user's table and options to the numbers that models are compared on.

Nothing here imports a learner, so a mistake in the table or the options is reported at once.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sapwood._auto.metrics import DEFAULT_METRICS, METRICS, Metric, Task
from sapwood._auto.screening import reason_to_drop
from sapwood._auto.target import Target, read_target
from sapwood._core.arrays import Floats, Integers
from sapwood._data.repeats import group_copies
from sapwood._table.columns import TableColumn
from sapwood._table.files import open_sheet
from sapwood._table.findings import Finding, listing
from sapwood._table.names import find_columns, with_twins
from sapwood._table.new_rows import Habits
from sapwood._table.reading import Table, read_sheet
from sapwood._table.sheet import Form, Options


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
    form: Form
    habits: Habits


def pose(
    source: Any,
    target_name: str,
    task: Task | None,
    metric_name: str | None,
    n_folds: int,
    drop: list[str],
    keep: list[str],
    options: Options,
    n_jobs: int | None = None,
) -> Problem:
    task = _task_of(task, metric_name)
    with open_sheet(source, options, [target_name, *drop, *keep], whole=True) as sheet:
        (target_name,), drop, keep = (
            find_columns(names, sheet.names) for names in ([target_name], drop, keep)
        )
        if target_name in drop + keep:
            raise ValueError(f"{target_name!r} is the target, so it cannot be dropped or kept.")
        if both := [name for name in drop if name in keep]:
            raise ValueError(f"Cannot both drop and keep {listing(both)}.")
        names = [name for name in sheet.names if name not in drop]
        table = read_sheet(sheet, options, names, [target_name], n_jobs)

    findings = list(table.findings)
    cells = table.columns[target_name], table.written[target_name]
    target = read_target(target_name, *cells, source, task, n_folds, findings)
    metric = METRICS[metric_name] if metric_name else DEFAULT_METRICS[target.task]
    if metric.name == "roc_auc" and target.values.max() > 1:
        raise ValueError(f"roc_auc needs two classes, and {target_name!r} has more.")
    columns, features = _choose_features(table, target, keep, findings)
    groups = group_copies(features)
    if copies := len(groups) - len(np.unique(groups)):
        message = f"Rows that repeat an earlier row's features share its fold ({copies:,} in all)."
        findings.append(Finding("repeated_rows", None, message))
    styles = tuple(sorted(set(table.styles.values())))
    habits = Habits(table.form.separator, styles, with_twins(sheet.names))
    return Problem(columns, features, target, groups, metric, findings, table.form, habits)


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
    table: Table, target: Target, keep: list[str], findings: list[Finding]
) -> tuple[tuple[TableColumn, ...], Floats]:
    columns, values = _read_features(table, target)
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


def _read_features(table: Table, target: Target) -> tuple[list[TableColumn], Floats]:
    names, rows = [name for name in table.columns if name != target.name], target.rows
    columns, values = [], np.full((len(rows), len(names)), np.nan, order="F")
    for index, name in enumerate(names):
        reading = table.columns[name]
        if len(rows) < table.height:
            reading = replace(reading, values=reading.values.gather(rows))
        columns.append(column := TableColumn.learn(name, reading, table.styles.get(name)))
        if column.kind != "text":
            values[:, index] = column.encode(reading.values)
    return columns, values
