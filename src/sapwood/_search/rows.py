"""The two sides of a fold, cut from the caller's table only when someone needs them."""

from collections.abc import Mapping
from copy import copy
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.utils import _safe_indexing  # documented as public, despite its name

from sapwood._core.arrays import Integers


def count_rows(table: Any) -> int:
    return table.shape[0] if hasattr(table, "shape") else len(table)


def take(table: Any, rows: Integers) -> Any:
    if type(table) is np.ndarray:
        is_strided = table.ndim > 1 and not table.flags.c_contiguous
        return table[rows] if is_strided else table.take(rows, 0)
    return None if table is None else _safe_indexing(table, rows)


def duplicate(table: Any) -> Any:
    if isinstance(table, np.ndarray):
        return table.copy("K")
    return table.copy() if hasattr(table, "copy") else copy(table)


class Side:
    """Some rows of `X` and `y`. A table of distances between rows keeps only `columns` too."""

    def __init__(self, X: Any, y: Any, rows: Integers, columns: Integers | None = None) -> None:
        self._table, self._columns = (X, y), columns
        self.rows, self.n_table_rows = rows, count_rows(X)

    @cached_property
    def is_whole(self) -> bool:
        return len(self.rows) == self.n_table_rows and bool((np.diff(self.rows) == 1).all())

    @cached_property
    def X(self) -> Any:
        """Shared by all who leave it as it is."""
        return self._table[0] if self.is_whole and self._columns is None else self.own_X()

    def own_X(self) -> Any:
        X = duplicate(self._table[0]) if self.is_whole else take(self._table[0], self.rows)
        return X if self._columns is None else _safe_indexing(X, self._columns, axis=1)

    @cached_property
    def y(self) -> Any:
        return self._cut(self._table[1])

    def cut(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """Keyword arguments, with those that have an entry for each row cut to these rows."""
        return {
            name: self._cut(value.tocsr() if issparse(value) else value)
            if self._is_by_row(value)
            else value
            for name, value in arguments.items()
        }

    def _cut(self, table: Any) -> Any:
        return table if self.is_whole else take(table, self.rows)

    def _is_by_row(self, value: Any) -> bool:
        if isinstance(value, str | Mapping) or getattr(value, "shape", None) == ():
            return False
        is_sized = hasattr(value, "shape") or isinstance(value, list | tuple)
        return is_sized and count_rows(value) == self.n_table_rows
