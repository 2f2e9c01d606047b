"""The model that `compare` hands back: from a table's raw rows to predictions."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from sapwood._core.arrays import Array, Floats
from sapwood._data.encoders import Encoder
from sapwood._table.columns import TableColumn
from sapwood._table.files import open_sheet
from sapwood._table.new_rows import Habits, NewRows
from sapwood._table.sheet import Options


@dataclass(frozen=True, eq=False, repr=False)
class TableModel:
    """A fitted estimator, with all that it needs to read new rows.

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
    prior : ndarray
        What is known without any feature: the target's mean, or the share of each class.
    estimator : estimator or None
        The learner. The baseline has none, and answers with `prior`.
    encoder : Encoder or None
        What prepares the features, for a learner that needs complete numbers.
    smoothing : float
        The weight of `prior` in the probabilities, which keeps them above zero.
    """

    name: str
    target: str
    columns: tuple[TableColumn, ...]
    classes_: Array | None
    prior: Floats
    estimator: Any = None
    encoder: Encoder | None = None
    smoothing: float = 0.0
    habits: Habits = field(default_factory=Habits)

    def __repr__(self) -> str:
        return f"<TableModel: {self.name}, predicting {self.target!r}>"

    def predict(self, table: Any, **options: Any) -> Array:
        """Predict the target for each row.

        Parameters
        ----------
        table : DataFrame or path
            Rows like those given to `compare`. Columns are matched by name, and others are
            ignored. A category that the fit never saw counts as missing, with a warning.

        Returns
        -------
        ndarray of shape (n_rows,)
            Numbers, or labels from `classes_`.
        """
        return self.decide(self._answer_all(table, options))

    def decide(self, answers: Floats) -> Array:
        return answers if self.classes_ is None else self.classes_[answers.argmax(axis=1)]

    def predict_proba(self, table: Any, **options: Any) -> Floats:
        """The probability of each class, for each row.

        Parameters
        ----------
        table : DataFrame or path
            As for `predict`.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
        """
        if self.classes_ is None:
            raise ValueError(f"This model predicts {self.target!r} as a number, not as classes.")
        return self._answer_all(table, options)

    def answer(self, features: Floats) -> Floats:
        """Numbers or probabilities, for rows that `columns` have already read."""
        prior = np.broadcast_to(self.prior, (len(features), *self.prior.shape))
        if self.estimator is None or not len(features):
            return prior.copy()
        inputs = estimator_inputs(features, self.columns, self.encoder)
        if self.classes_ is None:
            return self.estimator.predict(inputs)
        probabilities = np.zeros(prior.shape)  # a fold may have lacked a rare class
        probabilities[:, self.estimator.classes_] = self.estimator.predict_proba(inputs)
        return smooth(probabilities, prior, self.smoothing)

    def check(self) -> None:
        if self.prior.shape != (() if self.classes_ is None else self.classes_.shape):
            raise ValueError("a model's classes do not match its prior")
        if {type(column) for column in self.columns} != {TableColumn}:
            raise ValueError("a model's columns are malformed")
        # Whatever else is amiss shows now, and not in the middle of the user's rows.
        answers = self.answer(np.repeat([[0], [np.nan]], len(self.columns), axis=1))
        if answers.shape != (2, *self.prior.shape) or not isinstance(self.habits, Habits):
            raise ValueError("a model's parts do not fit together")

    @contextmanager
    def reading(self, source: Any, options: Options, *carried: str) -> Iterator[NewRows]:
        with open_sheet(source, options, [column.name for column in self.columns]) as sheet:
            yield NewRows(sheet, self.columns, self.habits, options, carried)

    def _answer_all(self, source: Any, options: dict[str, Any]) -> Floats:
        with self.reading(source, Options(**options)) as new:
            answers = np.concat([self.answer(rows.values) for rows, _ in new])
        for finding in new.findings():
            warnings.warn(finding.message, stacklevel=3)
        return answers


def estimator_inputs(
    features: Floats, columns: tuple[TableColumn, ...], encoder: Encoder | None
) -> Any:
    """Without an encoder, categories go back to text, which a tree splits by itself."""
    if encoder is not None:
        return encoder.transform(features)
    if all(column.kind != "category" for column in columns):
        return features
    pairs = zip(columns, features.T, strict=True)
    return pl.DataFrame({str(at): _as_cells(*pair) for at, pair in enumerate(pairs)})


def _as_cells(column: TableColumn, values: Floats) -> pl.Series:
    numbers = pl.Series(values, nan_to_null=column.kind == "category")
    return numbers.cast(pl.UInt32).cast(pl.String) if column.kind == "category" else numbers


def smooth(probabilities: Floats, prior: Floats, smoothing: float | Floats) -> Floats:
    return probabilities + smoothing * (prior - probabilities)
