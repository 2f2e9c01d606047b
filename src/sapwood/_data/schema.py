"""What a model remembers of its columns, and the reading of new rows by it.

Reading turns a table into numbers. A category becomes its place among the column's sorted levels,
matched by value; a missing or unseen value becomes NaN.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from scipy.sparse import issparse

from sapwood._core.arrays import Flags, Floats, Integers, Matrix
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
        if not cells.distinct if isinstance(cells, Labels) else np.isnan(cells.values).all():
            return Numbers(np.full(len(cells[0]), np.nan))
        if (
            self.kind == "number"
            and given == "category"
            and isinstance(numbers := _as_numbers(cells), Numbers)
        ):
            return numbers
        if given == "number" and self.levels and not isinstance(self.levels[0], str):
            return _as_labels(cells)
        raise ValueError(f"held {_WORDING[self.kind]} in the fit, but now holds {_WORDING[given]}")


def _as_numbers(cells: Numbers | Labels) -> Numbers | Labels:
    """Unless they hold text."""
    if isinstance(cells, Numbers) or any(isinstance(label, str) for label in cells.distinct):
        return cells
    return Numbers(np.array([*cells.distinct, np.nan], np.float64)[cells.codes])


def _as_labels(cells: Numbers | Labels) -> Labels:
    if isinstance(cells, Labels):
        return cells
    distinct = np.unique(cells.values)
    distinct = distinct[~np.isnan(distinct)]
    codes = np.searchsorted(distinct, cells.values)
    return Labels(np.where(codes < len(distinct), codes, -1), distinct.tolist())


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


def learn_features(
    estimator: Any, X: Any, choose_categories: Callable[[], Flags | None] = lambda: None
) -> Matrix:
    """Read the table given to `fit`, and leave its `_schema` on the estimator.

    Once the columns' names are known, `choose_categories` may say for each whether it is a category.
    That overrules their types, except that text always is one.
    """
    X = _as_table(estimator, X)
    check_columns(estimator, X, reset=True)
    chosen = choose_categories()
    numbers = None if chosen is not None and chosen.any() else _plain_numbers(X)
    special: dict[int, Column] = {}
    if numbers is None:
        numbers = np.empty(X.shape, order="F")
        for index, source in enumerate(split_columns(X)):
            cells = read_column(source)
            if chosen is not None:
                cells = _as_labels(cells) if chosen[index] else _as_numbers(cells)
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
    if issparse(X):
        return as_matrix(estimator, X)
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
