"""What a model remembers of its columns, and the reading of new rows by it.

Reading turns a table into numbers. A category becomes its place among the column's sorted levels,
matched by value; a missing or unseen value becomes NaN.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from sapwood._core.arrays import Floats, Integers, Matrix
from sapwood._core.checks import as_matrix, check_columns, column_name, is_plain
from sapwood._data.frames import (
    Label,
    Labels,
    Numbers,
    all_numbers,
    is_frame,
    read_column,
    split_columns,
)

_WORDING = {"number": "numbers", "date": "dates", "category": "text or categories"}


@dataclass(frozen=True)
class Column:
    kind: Literal["number", "date", "category"]
    levels: tuple[Label, ...] = ()

    @classmethod
    def learn(cls, cells: Numbers | Labels) -> "Column":
        if isinstance(cells, Numbers):
            return cls(cells.kind)
        levels = sorted(set(cells.distinct), key=lambda level: (isinstance(level, str), level))
        return cls("category", tuple(levels))

    @cached_property
    def _codes(self) -> dict[Label, int]:
        return {level: code for code, level in enumerate(self.levels)}

    def encode(self, cells: Numbers | Labels) -> Floats:
        """The cells as numbers. Raises `ValueError` if they are not of this column's kind."""
        given = "category" if isinstance(cells, Labels) else cells.kind
        if given != self.kind:
            cells = self._reconcile(cells, given)
        if isinstance(cells, Numbers):
            return cells.values
        codes = [self._codes.get(label, np.nan) for label in cells.distinct]
        return np.array([*codes, np.nan])[cells.codes]

    def _reconcile(self, cells: Numbers | Labels, given: str) -> Numbers | Labels:
        """Allow for the types that a column takes on by accident."""
        if isinstance(cells, Labels):
            if self.kind == "number" and not any(isinstance(x, str) for x in cells.distinct):
                return Numbers(np.array([*cells.distinct, np.nan], np.float64)[cells.codes])
            if not cells.distinct:
                return Numbers(np.full(len(cells.codes), np.nan))
        elif np.isnan(cells.values).all():
            return cells
        elif given == "number" and self.levels and not isinstance(self.levels[0], str):
            distinct, codes = np.unique(cells.values, return_inverse=True)
            return Labels(codes, distinct.tolist())
        raise ValueError(f"held {_WORDING[self.kind]} in the fit, but now holds {_WORDING[given]}")


@dataclass(frozen=True)
class Schema:
    """The columns that are not plain numbers, by position. Most tables have few or none."""

    n_columns: int
    special: dict[int, Column]

    def __getitem__(self, index: int) -> Column:
        return self.special.get(index, _NUMBER)

    def level_counts(self) -> Integers:
        """The number of levels of each column: zero unless it is a category."""
        counts = np.zeros(self.n_columns, np.int64)
        for index, column in self.special.items():
            counts[index] = len(column.levels)
        return counts


_NUMBER = Column("number")


def learn_features(estimator: Any, X: Any) -> Matrix:
    """Read the table given to `fit`, and leave its `_schema` on the estimator."""
    X = _as_table(estimator, X)
    check_columns(estimator, X, reset=True)
    numbers = _plain_numbers(X)
    special: dict[int, Column] = {}
    if numbers is None:
        numbers = np.empty(X.shape, order="F")
        for index, source in enumerate(split_columns(X)):
            cells = read_column(source)
            column = Column.learn(cells)
            numbers[:, index] = column.encode(cells)
            if column != _NUMBER:
                special[index] = column
    estimator._schema = Schema(X.shape[1], special)
    return numbers


def read_features(estimator: Any, X: Any) -> Matrix:
    """Read new rows as the fit read its own."""
    schema: Schema = estimator._schema
    X = _as_table(estimator, X, keep_objects=bool(schema.special))
    check_columns(estimator, X, reset=False)
    if not schema.special and (numbers := _plain_numbers(X)) is not None:
        return numbers
    numbers = np.empty(X.shape, order="F")
    for index, source in enumerate(split_columns(X)):
        try:
            numbers[:, index] = schema[index].encode(read_column(source))
        except ValueError as error:
            raise ValueError(f"In X, {column_name(estimator, index)} {error}.") from None
    return numbers


def _as_table(estimator: Any, X: Any, *, keep_objects: bool = False) -> Any:
    """A frame, a matrix of numbers, or an array of objects that holds text."""
    if is_plain(X):
        return X
    if is_frame(X):
        # An empty frame gets scikit-learn's message.
        return X if all(X.shape) else as_matrix(estimator, np.empty(X.shape))
    if keep_objects or isinstance(X, np.ndarray | list | tuple):
        cells = np.asarray(X, dtype=object)
        if cells.ndim == 2 and (keep_objects or any(isinstance(x, str) for x in cells.flat)):
            return cells
    return as_matrix(estimator, X)


def _plain_numbers(X: Any) -> Matrix | None:
    if is_frame(X):
        return all_numbers(X)
    return None if X.dtype == object else X
