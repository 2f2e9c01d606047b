"""The columns of pandas frames, polars frames and object arrays, in one form.

A column comes out either as numbers or as labels. Neither library is imported here: whoever holds
one of its frames has imported it already.
"""

import sys
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from sapwood._core.arrays import Array, Floats, Integers

Label: TypeAlias = str | int | float | bool
Measure: TypeAlias = Literal["number", "date"]

_SECOND = np.timedelta64(1, "s")
_EPOCH = np.datetime64(0, "s")


class Numbers(NamedTuple):
    """Missing values are NaN. Dates are seconds since 1970 in UTC, and durations are seconds."""

    values: Floats
    kind: Measure = "number"


class Labels(NamedTuple):
    """Row `i` holds `distinct[codes[i]]`, or is missing if its code is -1."""

    codes: Integers
    distinct: list[Label]


def _library(X: Any) -> str | None:
    for name in ("pandas", "polars"):
        if isinstance(X, getattr(sys.modules.get(name), "DataFrame", ())):
            return name
    return None


def is_frame(X: Any) -> bool:
    return _library(X) is not None


def all_numbers(X: Any) -> Array | None:
    """A frame's values in one step, if every column has a plain number type."""
    if _library(X) == "polars":
        plain = all(dtype.is_float() or dtype.is_integer() for dtype in X.dtypes)
        return X.to_numpy() if plain else None
    plain = all(isinstance(dtype, np.dtype) and dtype.kind in "fiu" for dtype in X.dtypes.values)
    return X.to_numpy() if plain else None


def split_columns(X: Any) -> list[Any]:
    """The columns of a frame or a matrix, each as `read_column` takes it."""
    match _library(X):
        case "pandas":
            return [series for _, series in X.items()]
        case "polars":
            return X.get_columns()
    return list(X.toarray().T if hasattr(X, "toarray") else X.T)


def read_column(column: Any) -> Numbers | Labels:
    if isinstance(column, np.ndarray):
        is_plain = column.dtype != object
        return Numbers(column.astype(np.float64)) if is_plain else _from_cells(column.tolist())
    return _from_pandas(column) if hasattr(column, "iloc") else _from_polars(column)


def _from_pandas(series: Any) -> Numbers | Labels:
    kind = series.dtype.kind
    if kind in "fiub":
        return Numbers(series.to_numpy(np.float64, na_value=np.nan))
    if kind == "m":
        return Numbers(series.dt.total_seconds().to_numpy(np.float64, na_value=np.nan))
    if kind == "M":
        instants = sys.modules["pandas"].to_datetime(series, utc=True).dt.tz_localize(None)
        return _from_instants(instants.to_numpy())
    if kind == "c":
        raise ValueError("Complex data not supported")
    codes, distinct = series.array.factorize()
    if series.dtype.name == "category":
        return Labels(codes, [_as_label(value) for value in distinct.tolist()])
    return _from_objects(codes, distinct.tolist())


def _from_polars(series: Any) -> Numbers | Labels:
    polars, dtype = sys.modules["polars"], series.dtype
    if dtype.is_numeric() or dtype in (polars.Boolean, polars.Null):
        return Numbers(series.cast(polars.Float64).to_numpy())
    if dtype == polars.Duration:
        return Numbers(series.to_numpy() / _SECOND)
    if dtype == polars.Time:
        return Numbers(series.to_physical().cast(polars.Float64).to_numpy() / 1e9)
    if dtype.is_temporal():
        return _from_instants(series.to_numpy())
    if dtype not in (polars.String, polars.Categorical, polars.Enum):
        return _from_cells(series.to_list())
    text = series.cast(polars.String)
    distinct = text.drop_nulls().unique()
    codes = text.cast(polars.Enum(distinct)).to_physical().cast(polars.Int64).fill_null(-1)
    return Labels(codes.to_numpy(), distinct.to_list())


def _from_instants(instants: Array) -> Numbers:
    # Through one unit, so that an instant gives the same float however its column stores it.
    return Numbers((instants.astype("datetime64[us]") - _EPOCH) / _SECOND, "date")


def _from_cells(cells: list[Any]) -> Numbers | Labels:
    pandas_missing = getattr(sys.modules.get("pandas"), "NA", None)
    seen: dict[Any, int] = {}
    codes = [
        -1
        if cell is None or cell is pandas_missing or cell != cell
        else seen.setdefault(cell, len(seen))
        for cell in cells
    ]
    return _from_objects(np.array(codes), list(seen))


def _from_objects(codes: Integers, distinct: list[Any]) -> Numbers | Labels:
    """Python objects are numbers or dates if all of them are, and otherwise labels."""
    kind: Measure = "number"
    if all(isinstance(value, Real | Decimal | np.bool_) for value in distinct):
        numbers = [float(value) for value in distinct]
    elif all(isinstance(value, timedelta) for value in distinct):
        numbers = [value.total_seconds() for value in distinct]
    elif all(isinstance(value, date) for value in distinct):
        numbers, kind = [_timestamp(value) for value in distinct], "date"
    else:
        return Labels(codes, [_as_label(value) for value in distinct])
    return Numbers(np.array([*numbers, np.nan])[codes], kind)


def _timestamp(day: date) -> float:
    instant = day if isinstance(day, datetime) else datetime(day.year, day.month, day.day)
    return instant.replace(tzinfo=instant.tzinfo or UTC).timestamp()


def _as_label(value: Any) -> Label:
    """A value that a model file can hold."""
    value = value.item() if isinstance(value, np.generic) else value
    return value if isinstance(value, Label) else str(value)
