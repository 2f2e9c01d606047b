"""What a model remembers of its columns, and the reading of new rows by it.

Reading turns a table into numbers. A category becomes its place among the column's sorted levels,
matched by value; a missing or unseen value becomes NaN.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
from scipy.sparse import issparse

from sapwood._core.arrays import Array, Flags, Floats, Integers, Matrix
from sapwood._core.checks import as_matrix, check_columns, column_name, is_plain, refuse_dask
from sapwood._data.frames import (
    Label,
    Labels,
    Numbers,
    all_numbers,
    from_other_library,
    is_frame,
    parse_text,
    read_column,
    read_levels,
    split_columns,
)

_WORDING = {"number": "numbers", "date": "dates", "category": "text or categories"}
# With so few different values, numbers lose little by being taken as categories.
_FEW_MEASURES = 20
# Objects that scikit-learn converts at once. Its checks also expect its own error for a dict.
_LEFT_TO_SCIKIT_LEARN = {float, int, bool, bytes, dict}


@dataclass(frozen=True)
class Column:
    kind: Literal["number", "date", "category"]
    levels: tuple[Label, ...] = ()

    @classmethod
    def learn(cls, cells: Numbers | Labels) -> "Column":
        if _is_empty(cells):
            return cls("number")
        if isinstance(cells, Numbers):
            return cls(cells.kind)
        levels = sorted(set(cells.distinct), key=lambda level: (isinstance(level, str), level))
        return cls("category", tuple(levels))

    @cached_property
    def _codes(self) -> dict[Label, int]:
        return {level: code for code, level in enumerate(self.levels)}

    def read(self, source: Any) -> Floats:
        """A column of new rows as numbers."""
        if self.kind == "category":
            return self.encode(read_levels(source))
        return self.encode(_read_measures(source))

    def encode(self, cells: Numbers | Labels) -> Floats:
        """The cells as numbers. Raises `ValueError` if they are not of this column's kind."""
        given = "category" if isinstance(cells, Labels) else cells.kind
        if given != self.kind:
            cells = self._reconcile(cells, given)
        if isinstance(cells, Numbers):
            return cells.values
        self._check_spelling(cells.distinct)
        codes = [self._codes.get(label, np.nan) for label in cells.distinct]
        return np.array([*codes, np.nan])[cells.codes]

    def _check_spelling(self, labels: list[Label]) -> None:
        """The text "1" is not the level 1, and must not pass for a new level."""
        known = {isinstance(level, str) for level in (*self.levels[:1], *self.levels[-1:])}
        given = {isinstance(label, str) for label in labels}
        if known == {False} and True in given:
            raise ValueError("held numbered categories in the fit, but now holds text")
        if known == {True} and given == {False}:
            raise ValueError("held text in the fit, but now holds numbers")

    def _reconcile(self, cells: Numbers | Labels, given: str) -> Numbers | Labels:
        """Allow for the types that a column takes on by accident."""
        if _is_empty(cells):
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


def _is_empty(cells: Numbers | Labels) -> bool:
    return not cells.distinct if isinstance(cells, Labels) else bool(np.isnan(cells.values).all())


def _read_measures(source: Any) -> Numbers | Labels:
    """An array has one type for all its columns, so there text may stand for numbers."""
    cells = read_column(source)
    return parse_text(cells) if isinstance(source, np.ndarray) else cells


def _as_numbers(cells: Numbers | Labels) -> Numbers | Labels:
    """Unless they hold text."""
    if isinstance(cells, Numbers) or any(isinstance(label, str) for label in cells.distinct):
        return cells
    return Numbers(np.array([*cells.distinct, np.nan], np.float64)[cells.codes])


def _as_labels(cells: Numbers | Labels) -> Labels:
    if isinstance(cells, Labels):
        return cells
    distinct = np.unique(cells.values) + 0.0  # turns -0.0 into 0.0
    distinct = distinct[~np.isnan(distinct)]
    codes = np.searchsorted(distinct, cells.values)
    return Labels(np.where(codes < len(distinct), codes, -1), distinct.tolist())


@dataclass(frozen=True)
class Schema:
    """The columns that are not plain numbers, by position. Most tables have few or none."""

    n_columns: int
    special: dict[int, Column]
    empty: tuple[int, ...] = field(default=(), compare=False)
    """The columns that had no value to tell their kind by. They take anything."""

    def __getitem__(self, index: int) -> Column:
        return self.special.get(index, _NUMBER)

    def level_counts(self) -> Integers:
        """The number of levels of each column: zero unless it is a category."""
        counts = np.zeros(self.n_columns, np.int64)
        for index, column in self.special.items():
            counts[index] = len(column.levels)
        return counts

    def category_mask(self) -> Flags | None:
        """Which columns are categories, or None if there are none."""
        is_category = self.level_counts() > 0
        return is_category if is_category.any() else None


_NUMBER = Column("number")
_NEVER_FITTED = Schema(0, {})  # for a model whose coefficients were set by hand


def learn_features(
    estimator: Any, X: Any, choose_categories: Callable[[], Flags | None] = lambda: None
) -> Matrix:
    """Read the table given to `fit`, and leave its `_schema` on the estimator.

    Once the columns' names are known, `choose_categories` may say which of them are categories.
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
            try:
                cells = _read_to_learn(source, None if chosen is None else chosen[index])
            except ValueError as error:
                raise _in_column(estimator, index, error) from None
            column = Column.learn(cells)
            numbers[:, index] = column.encode(cells)
            if column != _NUMBER:
                special[index] = column
    estimator._schema = Schema(X.shape[1], special, empty_columns(numbers))
    return numbers


def _read_to_learn(source: Any, is_category: bool | None) -> Numbers | Labels:
    if is_category:
        return _as_labels(read_levels(source))
    cells = _read_measures(source)
    if isinstance(cells, Labels) and cells.n_measures > _FEW_MEASURES:
        text = [label for label in cells.distinct if isinstance(label, str)]
        odd = min(text or cells.distinct, key=lambda label: sum(map(str.isdigit, str(label))))
        raise ValueError(
            f"mixes {cells.n_measures:,} different numbers or dates with text or other values, "
            f"such as {odd!r}. Make those missing or, if all are categories, give the column a "
            "category type"
        )
    return cells if is_category is None else _as_numbers(cells)


def empty_columns(numbers: Matrix) -> tuple[int, ...]:
    if issparse(numbers):
        return ()
    suspects = np.flatnonzero(np.isnan(numbers[0])).tolist()
    return tuple(index for index in suspects if np.isnan(numbers[:, index]).all())


def _in_column(estimator: Any, index: int, error: ValueError) -> ValueError:
    return ValueError(f"In X, {column_name(estimator, index)} {error}.")


def read_features(estimator: Any, X: Any) -> Matrix:
    """Read new rows as the fit read its own."""
    schema: Schema = getattr(estimator, "_schema", _NEVER_FITTED)
    X = _as_table(estimator, X, keep_objects=bool(schema.special))
    check_columns(estimator, X, reset=False)
    if not schema.special and (numbers := _plain_numbers(X)) is not None:
        return numbers
    numbers = np.empty(X.shape, order="F")
    for index, source in enumerate(split_columns(X)):
        try:
            numbers[:, index] = schema[index].read(source)
        except ValueError as error:
            if index not in schema.empty:
                raise _in_column(estimator, index, error) from None
            numbers[:, index] = np.nan
    return numbers


def _as_table(estimator: Any, X: Any, *, keep_objects: bool = False) -> Any:
    """A frame, a matrix of numbers, or an array of objects, dates or durations."""
    if is_plain(X):
        return X
    if issparse(X):
        return as_matrix(estimator, X)
    refuse_dask(estimator, X)
    if is_frame(X) or is_frame(X := from_other_library(X)):
        table = X
    elif (table := _as_cells(X, keep_objects)) is None:
        return as_matrix(estimator, X)
    # An empty table gets scikit-learn's message.
    return table if all(table.shape) else as_matrix(estimator, np.empty(table.shape))


def _as_cells(X: Any, keep_objects: bool) -> Array | None:
    """Rows as an array that is read column by column, or None if they are plain numbers."""
    array = np.asanyarray(X)
    if array.ndim != 2:
        return None
    if array.dtype.kind in "mM":
        return np.asarray(np.ma.filled(array, array.dtype.type("NaT")))
    if array.dtype.kind == "c" or not (keep_objects or array.dtype.kind in "OUT"):
        return None
    # From X again, since a list's numbers have become text if any cell was.
    cells = np.asarray(np.ma.filled(np.asanyarray(X, object), np.nan))
    is_read = keep_objects or not _LEFT_TO_SCIKIT_LEARN.issuperset(map(type, cells.flat))
    return cells if is_read else None


def _plain_numbers(X: Any) -> Matrix | None:
    if is_frame(X):
        return all_numbers(X)
    return None if X.dtype.kind in "OmM" else X
