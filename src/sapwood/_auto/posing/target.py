"""The target column: which rows have one, what the task is, and what the classes are."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from sapwood._auto.metrics import Task
from sapwood._auto.posing.request import Request
from sapwood._core.arrays import Array, Floats, Integers
from sapwood._data.frames import Label, is_frame
from sapwood._table.cells.kinds import Reading
from sapwood._table.cells.styles import type_flag
from sapwood._table.cells.words import as_text, plain_spelling, truth_of
from sapwood._table.columns import TableColumn
from sapwood._table.findings import Finding, counted, listing

FEWEST_ROWS = 10
MOST_CLASSES = 1000
_WIDEST_RANGE = 1e100
# A target of whole numbers is taken for classes if it has so few values, each so often on average.
_MOST_NUMBERED_CLASSES, _ROWS_PER_NUMBERED_CLASS = 10, 5


@dataclass(frozen=True)
class Target:
    name: str
    rows: Integers
    """The rows of the table that have a target."""
    values: Array
    """For each of `rows`, a number or a place in `classes`."""
    classes: Array | None
    column: TableColumn
    readings: Floats | None = None
    """What `column` reads for each of `classes`."""

    @property
    def task(self) -> Task:
        return "regression" if self.classes is None else "classification"

    @property
    def n_classes(self) -> int:
        return 0 if self.classes is None else len(self.classes)

    def take(self, places: Integers) -> "Target":
        """Some of the rows, without any class that they lack."""
        rows, values = self.rows[places], self.values[places]
        if self.classes is None or self.readings is None:
            return replace(self, rows=rows, values=values)
        present, codes = np.unique(values, return_inverse=True)
        return Target(
            self.name, rows, codes, self.classes[present], self.column, self.readings[present]
        )

    def check(self, n_folds: int) -> None:
        if len(self.rows) < (needed := max(FEWEST_ROWS, 2 * n_folds)):
            raise ValueError(
                f"Too few rows: {len(self.rows)} can be used to predict {self.name!r}, and "
                f"{n_folds} folds need at least {needed}."
            )
        if self.values.min() == self.values.max():
            raise ValueError(
                f"The target {self.name!r} has only one value, so there is nothing to predict."
            )

    def translate(self, read: Floats) -> Floats:
        """From what `column` reads to `values`, with NaN for an unknown class."""
        if self.readings is None:
            return read
        codes = {reading: code for code, reading in enumerate(self.readings.tolist())}
        return np.array([codes.get(value, np.nan) for value in read.tolist()], np.float64)

    def find(self, label: Any) -> int:
        """The place of a class, however the user spells it."""
        labels = [] if self.classes is None else self.classes.tolist()
        for key in (str, _plain_label, lambda each: truth_of(_plain_label(each))):
            places = [at for at, each in enumerate(labels) if key(each) == key(label) is not None]
            if len(places) == 1:
                return places[0]
        raise ValueError(f"{label!r} is not a class of {self.name!r}, which has {listing(labels)}.")


def _plain_label(label: Any) -> str:
    return plain_spelling(str(label)).removesuffix(".0")


def read_target(
    name: str,
    reading: Reading,
    cells: pl.Series,
    source: Any,
    request: Request,
    findings: list[Finding],
) -> Target:
    """`cells` are as they were written. The labels take their type from `source`, if a frame."""
    if reading.kind == "text":
        reading = replace(reading, kind="code")
    column = TableColumn.learn(name, reading)
    read = column.encode(reading.values)
    rows = np.flatnonzero(~np.isnan(read))
    task, n_folds, values = request.settled_task, request.cv, read[rows]
    target = Target(name, rows, values, None, column)
    target.check(n_folds)
    if absent := len(cells) - len(rows):
        spellings = as_text(cells.filter(np.isnan(read))).drop_nulls().unique().sort().to_list()
        written = f" (written {listing(spellings)})" if spellings else ""
        message = f"Dropped {counted(absent, 'row')} with no value for {name!r}{written}."
        findings.append(Finding("missing_target", name, message))
    distinct = np.unique(values)
    _refuse_unusable(column, distinct, task)
    if (task or _guess_task(column, distinct, len(rows), findings)) == "regression":
        if not 1 / _WIDEST_RANGE < (spread := np.ptp(distinct)) < _WIDEST_RANGE:
            raise ValueError(
                f"The target {name!r} spans {spread:.3g}, too extreme to square. Rescale it."
            )
        return target

    if len(distinct) > min(MOST_CLASSES, len(rows) // 2):
        raise ValueError(
            f"The target {name!r} has {len(distinct):,} different values in {len(rows):,} rows, "
            f"too many for classes: the limit is half the rows, and at most {MOST_CLASSES:,}."
        )
    codes = np.searchsorted(distinct, values)
    labels = _labels(name, cells, rows[_usual_rows(cells.gather(rows), codes)], source)
    # Sorted as labels, which is the order that scikit-learn's metrics assume of probabilities.
    order = sorted(range(len(labels)), key=lambda at: (isinstance(labels[at], str), labels[at]))
    classes, codes = labels[order], np.argsort(order)[codes]
    if rare := classes[np.bincount(codes) < n_folds].tolist():
        message = f"Some folds cannot test a class of under {n_folds} rows: {listing(rare)}."
        findings.append(Finding("rare_class", name, message))
    return Target(name, rows, codes, classes, column, distinct[order])


def _refuse_unusable(column: TableColumn, distinct: Floats, task: Task | None) -> None:
    name = column.name
    if column.kind == "date":
        raise ValueError(f"The target {name!r} holds dates. Turn them into numbers, such as days.")
    if np.isinf(distinct).any():
        raise ValueError(f"The target {name!r} holds an infinite value.")
    if task == "regression" and column.kind == "category":
        odd = next((level for level in column.levels if not level.isdecimal()), column.levels[0])
        raise ValueError(
            f"Regression needs numbers, and the target {name!r} holds words or codes such as "
            f"{odd[:60]!r}. {type_flag(name, 'number')} would read those that it can."
        )


def _guess_task(
    column: TableColumn, distinct: Floats, n_rows: int, findings: list[Finding]
) -> Task:
    if column.kind == "category" or len(distinct) == 2:
        return "classification"
    most = min(_MOST_NUMBERED_CLASSES, n_rows // _ROWS_PER_NUMBERED_CLASS)
    if len(distinct) > most or (distinct % 1).any():
        return "regression"
    message = (
        f"Took the {len(distinct)} whole numbers of {column.name!r} for classes. "
        "If they are amounts, pass --task regression."
    )
    findings.append(Finding("task", column.name, message))
    return "classification"


def _usual_rows(cells: pl.Series, codes: Integers) -> Integers:
    """For each class, a row that has its commonest spelling."""
    rows = pl.DataFrame(
        {"code": codes, "cell": as_text(cells) if cells.dtype == pl.Categorical else cells}
    ).with_row_index()
    spellings = rows.group_by("code", "cell").agg(pl.len(), pl.col("index").min())
    usual = spellings.sort("code", "len", "cell").unique("code", keep="last", maintain_order=True)
    return usual["index"].to_numpy()


def _labels(name: str, cells: pl.Series, rows: Integers, source: Any) -> Array:
    """The labels in these rows, as the user has them."""
    if hasattr(source, "iloc") and name in (names := list(map(str, source.columns))):
        position = names.index(name)
        labels = source.iloc[rows, position].tolist()
    elif is_frame(source) or cells.dtype != pl.String:
        labels = cells.gather(rows).to_list()
    else:
        text = as_text(cells.gather(rows))
        whole = text.cast(pl.Int64, strict=False)
        # A file's labels become integers only if they would be written back unchanged.
        labels = (whole if whole.cast(pl.String).equals(text) else text).to_list()
    labels = [label if isinstance(label, Label) else str(label) for label in labels]
    labels = [label.strip() if isinstance(label, str) else label for label in labels]
    return np.array(labels, object if any(isinstance(x, str) for x in labels) else None)
