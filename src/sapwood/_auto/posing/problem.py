"""From the user's table and options to the numbers that models are compared on.

Nothing here imports a learner, so a mistake in the table or the options is reported at once.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sapwood._auto.clock import Clock
from sapwood._auto.metrics import DEFAULT_METRICS, METRICS, Metric
from sapwood._auto.posing import roles
from sapwood._auto.posing.request import Request
from sapwood._auto.posing.sampling import affordable_rows, sample_rows
from sapwood._auto.posing.screening import reason_to_drop
from sapwood._auto.posing.target import Target, read_target
from sapwood._core.arrays import Array, Floats, Integers
from sapwood._core.threads import count_threads, run
from sapwood._data.repeats import group_copies
from sapwood._table.columns import TableColumn
from sapwood._table.findings import Finding, counted, listing
from sapwood._table.formats.files import open_sheet
from sapwood._table.names import find_columns, with_twins
from sapwood._table.new_rows import Habits, Rows
from sapwood._table.reading import Table, read_sheet
from sapwood._table.sheet import Form

_FEW_EFFECTIVE_ROWS = 100


@dataclass(frozen=True)
class Problem:
    request: Request
    """With the columns named as the table names them."""
    columns: tuple[TableColumn, ...]
    rows: Rows
    """What `columns` read in the target's rows. Free text is numbered, so that copies show."""
    target: Target
    weights: Floats
    """With a mean of 1."""
    groups: Integers
    """Rows with the same label share a fold."""
    times: Floats | None
    metric: Metric
    findings: list[Finding]
    form: Form
    habits: Habits


def pose(
    source: Any, request: Request, clock: Clock, fitting_threads: int | None = None
) -> Problem:
    request, table, twins = _read(source, request)
    findings, name = list(table.findings), request.target
    target = read_target(name, table.columns[name], table.written[name], source, request, findings)
    target, weights, times = _usable_rows(table, target, request, findings)
    metric = _metric(request, target, weights)

    threads, n_rows = count_threads(request.n_jobs), len(target.rows)
    groups: Integers = np.arange(n_rows)
    if request.group is not None:
        groups = roles.read_groups(table.columns[request.group], target.rows)
    most = affordable_rows(clock.left(), fitting_threads or threads, table, target)
    if n_rows > most:
        kept, factors = sample_rows(target, most, request.random_state)
        target, weights, groups = target.take(kept), weights[kept] * factors, groups[kept]
        times = None if times is None else times[kept]
        message = (
            f"Used a sample of {len(kept):,} of the {n_rows:,} rows, to keep to the time limit. "
            "A longer --time-limit would use more."
        )
        findings.append(Finding("sample", None, message))

    columns, rows = _choose_features(table, target, request, threads, findings)
    if times is None:  # a row that the future repeats is one that may fairly be remembered
        groups = _with_copies(groups, rows.values, request, findings)
    habits = Habits(table.form.separator, tuple(sorted(set(table.styles.values()))), twins)
    weights = roles.relative_weights(weights)
    if (count := roles.effective_count(weights)) < min(len(weights) / 10, _FEW_EFFECTIVE_ROWS):
        message = (
            f"A few weights in {request.weight!r} outweigh the rest: the {len(weights):,} rows "
            f"say only as much as {counted(round(count), 'row')} of equal weight would."
        )
        findings.append(Finding("heavy_weights", request.weight, message))
    weighing = weights, groups, times, metric
    return Problem(request, columns, rows, target, *weighing, findings, table.form, habits)


def _read(source: Any, request: Request) -> tuple[Request, Table, tuple[str, ...]]:
    wanted = [*request.roles.values(), *request.drop, *request.keep]
    with open_sheet(source, request.options, wanted, whole=True) as sheet:
        parts = {role: find_columns([name], sheet.names)[0] for role, name in request.roles.items()}
        drop, keep = (
            tuple(find_columns(each, sheet.names)) for each in (request.drop, request.keep)
        )
        target = parts["target"]
        if target in drop + keep:
            raise ValueError(f"{target!r} is the target, so it cannot be dropped or kept.")
        if both := [name for name in drop if name in keep]:
            raise ValueError(f"Cannot both drop and keep {listing(both)}.")
        if parts.get("weight") in keep:
            raise ValueError(f"{parts['weight']!r} has the weights, so it cannot be a feature.")
        if len(set(parts.values())) < len(parts):
            raise ValueError(f"Each of {listing(list(parts))} needs a column of its own.")
        names = [name for name in sheet.names if name not in drop or name in parts.values()]
        table = read_sheet(sheet, request.options, names, [target], request.n_jobs)
    named: dict[str, Any] = parts
    return replace(request, drop=drop, keep=keep, **named), table, with_twins(sheet.names)


def _usable_rows(
    table: Table, target: Target, request: Request, findings: list[Finding]
) -> tuple[Target, Floats, Floats | None]:
    """Without those that have no weight, or no time where that is needed."""
    weights, times = np.ones(len(target.rows)), None
    if (name := request.weight) is not None:
        weights = roles.read_weights(name, table.columns[name], target.rows)
        if count := int((weights == 0).sum()):
            message = f"Dropped {counted(count, 'row')} whose weight in {name!r} is zero."
            findings.append(Finding("zero_weight", name, message))
    usable = weights > 0
    if (name := request.time) is not None:
        times = roles.read_times(name, table.columns[name])[target.rows]
        if count := int((usable & np.isnan(times)).sum()):
            message = f"Dropped {counted(count, 'row')} with no time in {name!r}."
            findings.append(Finding("missing_time", name, message))
        usable &= ~np.isnan(times)
    if usable.all():
        return target, weights, times
    target = target.take(kept := np.flatnonzero(usable))
    target.check(request.cv)
    return target, weights[kept], None if times is None else times[kept]


def _metric(request: Request, target: Target, weights: Floats) -> Metric:
    metric = METRICS[request.metric] if request.metric else DEFAULT_METRICS[target.task]
    if target.classes is not None and len(target.classes) == 2:
        totals: Array = np.bincount(target.values)
        # Weights are often there to make up for a rare class, which stays the one of interest.
        if 2 * totals.min() > totals.max():
            totals = np.bincount(target.values, roles.relative_weights(weights))
        rarer = int(totals[1] <= totals[0])
        return replace(
            metric, positive=rarer if request.positive is None else target.find(request.positive)
        )
    if metric.needs_two_classes or request.positive is not None:
        what = metric.name if metric.needs_two_classes else "--positive"
        raise ValueError(f"{what} needs two classes, and {target.name!r} has more values.")
    return metric


def _choose_features(
    table: Table, target: Target, request: Request, threads: int, findings: list[Finding]
) -> tuple[tuple[TableColumn, ...], Rows]:
    # No group is met again, so a model could learn nothing of use from its name.
    unused = {target.name, request.weight, *request.drop, *({request.group} - {*request.keep})}
    names = [name for name in table.columns if name not in unused]
    values, texts = np.empty((len(target.rows), len(names)), order="F"), {}

    def read(index: int) -> TableColumn:
        name, reading = names[index], table.columns[names[index]]
        if len(target.rows) < table.height:
            reading = replace(reading, values=reading.values.gather(target.rows))
        column, cells = TableColumn.learn(name, reading, table.styles.get(name)), reading.values
        if name == request.time:  # it is bound to move on, which is no cause for a warning
            column = replace(column, quantiles=())
        if column.kind == "text":
            texts[name], cells = cells.to_list(), cells.rank("dense")
        values[:, index] = column.encode(cells)
        return column

    columns = run(read, range(len(names)), threads)
    is_new = group_copies(values) == np.arange(len(values)) if columns else np.empty(0)
    ranks = np.unique(target.values, return_inverse=True)[1]

    def screen(index: int) -> Finding | None:
        is_kept = names[index] in request.keep
        return None if is_kept else reason_to_drop(columns[index], values[:, index], ranks, is_new)

    reasons = run(screen, range(len(names)), threads)
    chosen, dropped = [at for at, why in enumerate(reasons) if not why], list(filter(None, reasons))
    if not chosen:
        why = "".join(f" {finding.message}" for finding in dropped[:3])
        raise ValueError(f"No column is left to predict {target.name!r} from.{why}")
    findings += dropped
    texts_at = {place: texts[names[at]] for place, at in enumerate(chosen) if names[at] in texts}
    return tuple(columns[at] for at in chosen), Rows(
        values[:, chosen] if dropped else values, texts_at
    )


def _with_copies(
    groups: Integers, values: Floats, request: Request, findings: list[Finding]
) -> Integers:
    copies = group_copies(values)
    if not (count := np.count_nonzero(copies != np.arange(len(copies)))):
        return groups
    message = f"Rows that repeat an earlier row's features share its fold ({count:,} in all)."
    if request.group is not None:
        copies = roles.joined(groups, copies)
        # Chance likenesses can chain most groups into one, and then are no copies.
        if np.bincount(copies).max() > max(np.bincount(groups).max(), len(groups) / request.cv):
            return groups
    findings.append(Finding("repeated_rows", None, message))
    return copies
