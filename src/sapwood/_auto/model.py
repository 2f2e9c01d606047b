"""The model that `compare` hands back: from a table's raw rows to predictions."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from sapwood._auto.bags import Bag
from sapwood._auto.calibration import Calibration
from sapwood._auto.decisions import Decision
from sapwood._auto.features import Features, Inputs
from sapwood._auto.intervals import Residuals
from sapwood._core.arrays import Array, Floats
from sapwood._core.threads import blocks
from sapwood._table.columns import TableColumn
from sapwood._table.files import open_sheet
from sapwood._table.new_rows import Habits, NewRows, Rows
from sapwood._table.one_row import OneRow
from sapwood._table.sheet import Options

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

    def predict_proba(self, table: Any, **options: Any) -> Floats:
        """The probability of each class, of shape (n_rows, n_classes). See `predict`."""
        if self.classes_ is None:
            raise ValueError(f"This model predicts {self.target!r} as a number, not as classes.")
        return self._answer_all(table, options)

    def predict_interval(self, table: Any, level: float = 0.9, **options: Any) -> Floats:
        """Bounds that hold the target in this share of rows: (n_rows, 2). See `predict`."""
        self.check_request(level=level)
        assert self.residuals is not None
        return self.residuals.interval(self._answer_all(table, options), level)

    def check_request(self, threshold: float | None = None, level: float | None = None) -> None:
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

    @cached_property
    def _labels(self) -> frozenset[str]:
        return frozenset(level.lower() for column in self.columns for level in column.levels)

    @cached_property
    def _one_row(self) -> OneRow:
        return OneRow(self.columns)

    def _answer_all(self, source: Any, options: dict[str, Any]) -> Floats:
        if not options and (read := self._one_row.read(source)) is not None:
            answers, findings = self.answer(read[0]), read[1]
        else:
            with self.reading(source, Options(**options)) as new:
                answers = np.concat([self.answer(rows) for rows, _ in new])
            findings = new.findings()
        for finding in findings:
            warnings.warn(finding.message, stacklevel=3)
        return answers
