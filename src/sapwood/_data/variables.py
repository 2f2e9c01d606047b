"""Named columns of any table, as the trees would read them, for looking at one at a time."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.utils import Tags

from sapwood._core.arrays import Array, Floats, Integers
from sapwood._core.keys import generator
from sapwood._data.schema import Column, learn_features, read_features

_JITTER = 0.15


class Variable(NamedTuple):
    name: str
    values: Floats
    """Numbers, seconds, or places among the column's levels. NaN where missing."""
    column: Column

    def shown(self, values: Any) -> Array:
        """Such values as a picture or a model takes them."""
        values = np.asarray(values, np.float64)
        return (values * 1e3).astype("M8[ms]") if self.column.kind == "date" else values

    def some_rows(self, most: int) -> Integers:
        """Up to `most` of the rows that have a finite value, the same each time."""
        rows = np.flatnonzero(np.isfinite(self.values))
        if len(rows) <= most:
            return rows
        return np.sort(generator(0).choice(rows, most, replace=False))

    def jittered(self, rows: Integers, axis: int) -> Floats:
        """The values at `rows`. Categories are spread out, so that points do not hide."""
        reach = _JITTER if self.column.levels else 0
        return self.values[rows] + generator(0, axis).uniform(-reach, reach, len(rows))


class _Reader(BaseEstimator):
    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


def as_table(X: Any) -> Any:
    """A single series or list becomes a table of one column."""
    if nw.dependencies.is_into_series(X):
        series = nw.from_native(X, series_only=True)
        return series.alias(str(series.name or "x")).to_frame().to_native()
    return X if issparse(X) or np.ndim(X) != 1 else np.asanyarray(X)[:, None]


def read_variables(X: Any, chosen: Any = None, model: Any = None) -> list[Variable]:
    """The `chosen` names or positions, by default all. A fitted `model` reads them its own way."""
    reader = _Reader() if model is None else model
    numbers = (learn_features if model is None else read_features)(reader, as_table(X))
    plain_names = [f"x{at}" for at in range(numbers.shape[1])] if numbers.shape[1] > 1 else ["x"]
    names = list(getattr(reader, "feature_names_in_", plain_names))
    if chosen is None:
        chosen = range(len(names))
    elif isinstance(chosen, str) or not isinstance(chosen, Iterable):
        chosen = [chosen]
    if not (places := dict.fromkeys(_place(each, names) for each in chosen)):
        raise ValueError("Choose at least one column.")
    numbers = numbers.tocsc() if issparse(numbers) else numbers

    def values(at: int) -> Floats:
        cells = numbers[:, [at]].toarray()[:, 0] if issparse(numbers) else numbers[:, at]
        return np.asarray(cells, np.float64)

    return [Variable(names[at], values(at), reader._schema[at]) for at in places]


def read_target(y: Any, n_rows: int | None = None) -> Variable:
    target, *others = read_variables(y)
    if others:
        raise ValueError(f"y must be one column, and has {len(others) + 1}.")
    if n_rows not in (None, len(target.values)):
        raise ValueError(f"X has {n_rows:,} rows, but y has {len(target.values):,}.")
    return target._replace(name="y") if target.name == "x" else target


def _place(wanted: Any, names: list[str]) -> int:
    if isinstance(wanted, int | np.integer) and -len(names) <= wanted < len(names):
        return int(wanted) % len(names)
    if wanted not in names:
        shown = ", ".join(map(repr, names[:12])) + (", ..." if len(names) > 12 else "")
        raise ValueError(f"X has no column {wanted!r}. It has {shown}.")
    return names.index(wanted)
