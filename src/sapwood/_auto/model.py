"""The model that `compare` hands back: from a table's raw rows to predictions."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from sapwood._auto.findings import counted
from sapwood._core.arrays import Array, Floats
from sapwood._data.encoders import Encoder
from sapwood._table.columns import TableColumn
from sapwood._table.sources import listing, read_table, require_columns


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

    def __repr__(self) -> str:
        return f"<TableModel: {self.name}, predicting {self.target!r}>"

    def predict(self, table: Any) -> Array:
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
        answers = self.answer(self._read(table))
        return answers if self.classes_ is None else self.classes_[answers.argmax(axis=1)]

    def predict_proba(self, table: Any) -> Floats:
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
        return self.answer(self._read(table))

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
        if not all(isinstance(column, TableColumn) for column in self.columns):
            raise ValueError("a model's columns are malformed")

    def _read(self, source: Any) -> Floats:
        names = [column.name for column in self.columns]
        table = read_table(source)
        require_columns(table, names)
        features = np.empty((table.height, len(names)), order="F")
        for index, column in enumerate(self.columns):
            cells = table[column.name]
            features[:, index] = values = column.read(cells)
            if len(unseen := column.unseen(cells, values)):
                examples = listing(unseen.unique(maintain_order=True).to_list(), 3)
                warnings.warn(
                    f"Column {column.name!r} has unseen categories in "
                    f"{counted(len(unseen), 'row')}, treated as missing: {examples}.",
                    stacklevel=3,
                )
        return features


def estimator_inputs(
    features: Floats, columns: tuple[TableColumn, ...], encoder: Encoder | None
) -> Any:
    """Without an encoder, categories go back to text, which a tree splits by itself."""
    if encoder is not None:
        return encoder.transform(features)
    if all(column.kind != "category" for column in columns):
        return features
    pairs = zip(columns, features.T, strict=True)
    return pl.DataFrame({column.name: column.write(values) for column, values in pairs})


def smooth(probabilities: Floats, prior: Floats, smoothing: float | Floats) -> Floats:
    return probabilities + smoothing * (prior - probabilities)
