"""The model that `compare` hands back: from a table's raw rows to predictions."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from numbers import Integral, Real
from typing import Any, TypeVar

import numpy as np
import polars as pl

from sapwood._auto.model.bags import Bag
from sapwood._auto.model.calibration import Calibration
from sapwood._auto.model.decisions import Decision
from sapwood._auto.model.explanation import reason_columns, take_apart
from sapwood._auto.model.features import Features, Inputs
from sapwood._auto.model.intervals import Residuals
from sapwood._cluster.partitions import by_partition
from sapwood._core.arrays import Array, Floats
from sapwood._core.caller import warn
from sapwood._core.threads import blocks
from sapwood._table.columns import TableColumn
from sapwood._table.findings import Finding
from sapwood._table.formats.files import open_sheet
from sapwood._table.new_rows import Habits, NewRows, Rows
from sapwood._table.one_row import OneRow
from sapwood._table.sheet import Batch, Options

Result = TypeVar("Result")

_ROWS_AT_ONCE = 2**14


@dataclass(frozen=True, eq=False)
class Member:
    """An entry of the leaderboard, and its share in a model."""

    name: str
    weight: float
    bag: Bag
    calibration: Calibration | None

    def answer(self, inputs: Inputs) -> Floats:
        answers = self.bag.answer(inputs)
        return answers if self.calibration is None else self.calibration.apply(answers)


def mix(parts: list[tuple[float, Floats]]) -> Floats:
    """The weighted mean of numbers, or of the logarithms of probabilities, which stays as sure."""
    (_, first), *others = parts
    if not others:
        return first
    if first.ndim == 1:
        return first + sum(weight * (answers - first) for weight, answers in others)
    odds = np.exp(sum(weight * np.log(answers) for weight, answers in parts))
    return odds / odds.sum(axis=1, keepdims=True)


@dataclass(frozen=True, eq=False, repr=False)
class TableModel:
    """One model or a blend, with all that it needs to read new rows.

    Attributes
    ----------
    name : str
        Its name on the leaderboard.
    target : str
        The name of the column that it predicts.
    columns : tuple of TableColumn
        The columns that it reads, each with its `name` and `kind`.
    classes_ : ndarray or None
        The labels, in the order of the columns of `predict_proba`. None for regression.
    members : tuple of Member
        What it averages, each with its `name` and `weight`.
    """

    name: str
    target: str
    columns: tuple[TableColumn, ...]
    classes_: Array | None
    members: tuple[Member, ...]
    habits: Habits
    features: Features
    calibration: Calibration | None = None
    decision: Decision | None = None
    residuals: Residuals | None = None
    stand_in: Member | int | None = None
    """What explains a model that holds a network: another entry, or a place in `members`."""

    def __repr__(self) -> str:
        return f"<TableModel: {self.name}, predicting {self.target!r}>"

    @property
    def threshold(self) -> float | None:
        """Of two classes, `positive` is predicted where its probability is over this."""
        return None if self.decision is None else self.decision.threshold

    @property
    def positive(self) -> Any:
        """The class of interest, if there are two."""
        if self.decision is None or self.classes_ is None or self.threshold is None:
            return None
        return self.classes_.tolist()[self.decision.positive]

    @by_partition
    def predict(self, table: Any, *, threshold: float | None = None, **options: Any) -> Array:
        """Predict the target for each row.

        Parameters
        ----------
        table : DataFrame, dict or path
            Rows like those given to `compare`. Columns are matched by name, and others are
            ignored. Unseen categories and unreadable cells count as missing, with a warning.
        threshold : float, optional
            For two classes, in place of the model's own `threshold`.
        **options
            `encoding`, `separator`, `sheet`, `header_row` or `types`, as for `read_table`.

        Returns
        -------
        ndarray of shape (n_rows,)
            Numbers, or labels from `classes_`.
        """
        self.check_request(threshold=threshold)
        return self.decide(self._answer_all(table, options), threshold)

    @by_partition
    def predict_proba(self, table: Any, **options: Any) -> Floats:
        """The probability of each class, of shape (n_rows, n_classes). See `predict`."""
        if self.classes_ is None:
            raise ValueError(f"This model predicts {self.target!r} as a number, not as classes.")
        return self._answer_all(table, options)

    @by_partition
    def predict_interval(self, table: Any, level: float = 0.9, **options: Any) -> Floats:
        """Bounds that hold the target in this share of rows: (n_rows, 2). See `predict`."""
        self.check_request(level=level)
        assert self.residuals is not None
        return self.residuals.interval(self._answer_all(table, options), level)

    @property
    def explained_by(self) -> str | None:
        """The model that reasons come from: this one, unless it holds a network."""
        return None if self._explainer is None else self._explainer.name

    @by_partition
    def predict_contributions(self, table: Any, **options: Any) -> Floats:
        """How much each column moves each row's answer from the usual one. See `predict`.

        Returns
        -------
        ndarray of shape (n_rows, n_columns + 1) or (n_rows, n_classes, n_columns + 1)
            In the order of `columns`, and last the usual answer. They sum to the `predict` or
            `predict_proba` of the model that `explained_by` names.
        """
        self.check_request(n_reasons=1)
        parts, findings = self._for_batches(lambda rows, *_: self.take_apart(rows), table, options)
        _warn(findings)
        return np.concat(parts)[:, 0] if self.classes_ is None else np.concat(parts)

    def explain(self, table: Any, n_reasons: int = 3, **options: Any) -> pl.DataFrame:
        """Each row's main reasons, from `predict_contributions`. See `predict`.

        Returns
        -------
        polars.DataFrame
            For each reason, the column (`reason_1`), its cell (`value_1`) and its `effect_1` on
            the number, on the probability of the positive class, or on that of the predicted one.
            Last is `explained_by`.
        """
        self.check_request(n_reasons=n_reasons)
        work = partial(self.reasons, count=n_reasons)
        batches, findings = self._for_batches(work, table, options)
        _warn(findings)
        return pl.concat(map(pl.DataFrame, batches))

    def take_apart(self, rows: Rows) -> Floats:
        assert self._explainer is not None
        return take_apart(self._explainer, rows)

    def reasons(self, rows: Rows, cells: Batch, new: NewRows, count: int) -> dict[str, pl.Series]:
        outputs = np.full(len(rows.values), self.decision.positive if self.decision else 0)
        if self.decision is not None and self.threshold is None:
            outputs = self.decision.choose(self.answer(rows))
        assert self._explainer is not None
        return reason_columns(
            self._explainer, rows, outputs, [cells[n] for n in new.columns], count
        )

    def check_request(
        self,
        threshold: float | None = None,
        level: float | None = None,
        n_reasons: int | None = None,
    ) -> None:
        if n_reasons is not None and not (isinstance(n_reasons, Integral) and n_reasons > 0):
            raise ValueError(f"The number of reasons must be 1 or more. Got {n_reasons!r}.")
        if n_reasons is not None and self._explainer is None:
            raise ValueError(
                f"{self.name!r} cannot be taken apart into reasons, as a network cannot. Use a "
                "model from a run that has trees or a linear model."
            )
        if threshold is not None and self.threshold is None:
            raise ValueError(f"A threshold needs two classes, and {self.target!r} is not such.")
        if threshold is not None and not (isinstance(threshold, Real) and 0 <= threshold <= 1):
            raise ValueError(f"The threshold must be from 0 to 1. Got {threshold!r}.")
        if level is not None and self.residuals is None:
            raise ValueError(f"Intervals are for numbers, and {self.target!r} has classes.")
        if level is not None and self.residuals is not None:
            self.residuals.check_level(level)

    def decide(self, answers: Floats, threshold: float | None = None) -> Array:
        if self.classes_ is None or self.decision is None:
            return answers
        return self.classes_[self.decision.choose(answers, threshold)]

    def answer(self, rows: Rows) -> Floats:
        """Numbers or probabilities, for rows that `columns` have already read."""
        if len(rows.values) > _ROWS_AT_ONCE:
            parts = blocks(len(rows.values), _ROWS_AT_ONCE)
            return np.concat([self.answer(rows.take(part)) for part in parts])
        inputs = self.features.make(rows)
        total = mix([(member.weight, member.answer(inputs)) for member in self.members])
        return total if self.calibration is None else self.calibration.apply(total)

    @contextmanager
    def reading(self, source: Any, options: Options, *carried: str) -> Iterator[NewRows]:
        options = replace(options, labels=self._labels)
        with open_sheet(source, options, [column.name for column in self.columns]) as sheet:
            yield NewRows(sheet, self.columns, self.habits, options, carried)

    def check(self) -> None:
        if {type(column) for column in self.columns} != {TableColumn}:
            raise ValueError("a model's columns are malformed")
        # Whatever else is amiss shows now, and not in the middle of the user's rows.
        texts = {at: ["", "a"] for at, column in enumerate(self.columns) if column.kind == "text"}
        answers = self.answer(Rows(np.repeat([[0], [np.nan]], len(self.columns), axis=1), texts))
        shape = () if self.classes_ is None else self.classes_.shape
        is_whole = isinstance(self.habits, Habits) and answers.shape == (2, *shape)
        if not is_whole or self.decide(answers).shape != (2,):
            raise ValueError("a model's parts do not fit together")
        if self.residuals is not None:
            self.residuals.interval(answers, 0.5)
        if self.stand_in is not None and self._explainer not in (None, self):
            self._explainer.check()

    @cached_property
    def _labels(self) -> frozenset[str]:
        return frozenset(level.lower() for column in self.columns for level in column.levels)

    @cached_property
    def _one_row(self) -> OneRow:
        return OneRow(self.columns)

    @cached_property
    def _explainer(self) -> "TableModel | None":
        if all(member.bag.can_be_taken_apart for member in self.members):
            return self
        member = self.members[self.stand_in] if isinstance(self.stand_in, int) else self.stand_in
        if member is None or not member.bag.can_be_taken_apart:
            return None
        alone = (replace(member, weight=1.0),)
        return replace(self, name=member.name, members=alone, calibration=None, stand_in=None)

    def _for_batches(
        self,
        work: Callable[[Rows, Batch, NewRows], Result],
        source: Any,
        options: dict[str, Any],
    ) -> tuple[list[Result], list[Finding]]:
        with self.reading(source, Options(**options)) as new:
            return [work(rows, cells, new) for rows, cells in new], new.findings()

    def _answer_all(self, source: Any, options: dict[str, Any]) -> Floats:
        if not options and (read := self._one_row.read(source)) is not None:
            answers, findings = self.answer(read[0]), read[1]
        else:
            parts, findings = self._for_batches(lambda rows, *_: self.answer(rows), source, options)
            answers = np.concat(parts)
        _warn(findings)
        return answers


def _warn(findings: list[Finding]) -> None:
    for finding in findings:
        warn(finding.message)
