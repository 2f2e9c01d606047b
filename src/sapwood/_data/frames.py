"""The columns of pandas frames, polars frames and NumPy arrays, in one form.

A column comes out either as numbers or as labels. Neither library is imported here: whoever holds
one of its frames has imported it already.
"""

import sys
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from itertools import compress
from numbers import Real
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from sapwood._core.arrays import Array, Floats, Integers

Label: TypeAlias = str | int | float | bool
Measure: TypeAlias = Literal["number", "date"]

_SECOND = np.timedelta64(1, "s")
_EPOCH = np.datetime64(0, "s")
_EXACT_INTEGERS = 2**53
_ROWS_FOR_QUERIES = 1000  # each of polars' has a fixed cost, which a shorter column does not repay
_CONTAINERS = "holds lists or other containers, and each cell must be one number, date or text"


class Numbers(NamedTuple):
    """Missing values are NaN. Dates are seconds since 1970 in UTC, durations and times seconds."""

    values: Floats
    kind: Measure = "number"


class Labels(NamedTuple):
    """Row `i` holds `distinct[codes[i]]`, or is missing if its code is -1."""

    codes: Integers
    distinct: list[Label]
    n_measures: int = 0
    """How many of `distinct` would be numbers or dates, were it not for the others."""


def _library(X: Any) -> str | None:
    for name in ("pandas", "polars"):
        if isinstance(X, getattr(sys.modules.get(name), "DataFrame", ())):
            return name
    return None


def is_frame(X: Any) -> bool:
    return _library(X) is not None


def from_other_library(X: Any) -> Any:
    """Any other library's frame, an Arrow table for one, as a polars frame. The rest as it is."""
    import narwhals  # slow to import, as is polars

    if narwhals.dependencies.is_polars_lazyframe(X):
        raise ValueError("X is a LazyFrame, which has no rows yet. Pass X.collect().")
    if narwhals.dependencies.is_into_dataframe(X):
        return narwhals.from_native(X, eager_only=True).to_polars()
    if hasattr(X, "column_names") and hasattr(X, "__arrow_c_stream__"):
        import polars

        return polars.DataFrame(X)
    return X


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
    """Raises `ValueError`, in words that follow the column's name, if it holds neither."""
    if isinstance(column, np.ndarray):
        return _from_numpy(column)
    return _from_pandas(column) if hasattr(column, "iloc") else _from_polars(column)


def read_levels(column: Any) -> Numbers | Labels:
    """The same for a column of categories, where floats must not merge long integers."""
    cells = read_column(column)
    if isinstance(cells, Labels) or not (abs(cells.values) >= _EXACT_INTEGERS).any():
        return cells
    codes, distinct = _factorize(column.tolist() if hasattr(column, "tolist") else column.to_list())
    return Labels(codes, [_as_label(value) for value in distinct])


def parse_text(cells: Numbers | Labels) -> Numbers | Labels:
    """Numbers, if every label spells one."""
    if isinstance(cells, Numbers):
        return cells
    numbers = [number for number in map(_parse, cells.distinct) if number is not None]
    if len(numbers) == len(cells.distinct):
        return Numbers(np.array([*numbers, np.nan])[cells.codes])
    # Among codes, some spell a number by chance.
    mostly_numbers = 2 * len(numbers) > len(cells.distinct)
    return cells._replace(n_measures=len(numbers)) if mostly_numbers else cells


def _parse(label: Label) -> float | None:
    try:
        return float(label)
    except ValueError:
        return None


def _from_numpy(column: Array) -> Numbers | Labels:
    match column.dtype.kind:
        case "O":
            return _from_objects(*_factorize(column.tolist()))
        case "M":
            return _from_instants(column)
        case "m":  # months and years have no fixed length, and a cast gives them their mean one
            is_calendar = np.datetime_data(column.dtype)[0] in "YM"
            return Numbers((column.astype("m8[s]") if is_calendar else column) / _SECOND)
    return Numbers(column.astype(np.float64))


def _from_pandas(series: Any) -> Numbers | Labels:
    if series.dtype.name.startswith("period"):
        series = series.dt.to_timestamp()
    kind = series.dtype.kind
    if kind in "fiub":
        return Numbers(series.to_numpy(np.float64, na_value=np.nan))
    if kind == "m":
        return Numbers(series.dt.total_seconds().to_numpy(np.float64, na_value=np.nan))
    if kind == "M":
        instants = sys.modules["pandas"].to_datetime(series, utc=True).dt.tz_localize(None)
        return _from_instants(instants.to_numpy())
    if kind == "c":
        raise ValueError("holds complex numbers. Complex data not supported")
    try:
        codes, distinct = series.array.factorize()
    except (TypeError, NotImplementedError):  # the latter is Arrow's
        raise ValueError(_CONTAINERS) from None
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
        return _from_objects(*_factorize(series.to_list()))
    if len(series) < _ROWS_FOR_QUERIES:
        return Labels(*_factorize(series.to_list()))
    text = series.cast(polars.String)
    distinct = text.drop_nulls().unique()
    codes = text.cast(polars.Enum(distinct)).to_physical().cast(polars.Int64).fill_null(-1)
    return Labels(codes.to_numpy(), distinct.to_list())


def _from_instants(instants: Array) -> Numbers:
    # Through one unit, so that an instant gives the same float however its column stores it.
    return Numbers((instants.astype("datetime64[us]") - _EPOCH) / _SECOND, "date")


def _factorize(cells: list[Any]) -> tuple[Integers, list[Any]]:
    """Each cell's place among the distinct values, or -1 if it is missing; and those values."""
    pandas_missing = getattr(sys.modules.get("pandas"), "NA", None)
    seen: dict[Any, int] = {}
    try:
        places = [seen.setdefault(cell, len(seen)) for cell in cells]
    except TypeError:
        raise ValueError(_CONTAINERS) from None
    filled = [not (value is None or value is pandas_missing or value != value) for value in seen]
    codes = np.where(filled, np.cumsum(filled) - 1, -1)[places]
    return codes, list(compress(seen, filled))


def _from_objects(codes: Integers, distinct: list[Any]) -> Numbers | Labels:
    """Python objects are numbers or dates if all of them are, and otherwise labels."""
    measures = [_measure(value) for value in distinct if not isinstance(value, str)]
    known = [measure for measure in measures if measure is not None]
    units = {unit for _, unit in known}
    if len(known) < len(distinct) or len(units) > 1:
        return Labels(codes, [_as_label(value) for value in distinct], len(known))
    numbers = np.array([*(number for number, _ in known), np.nan])
    return Numbers(numbers[codes], "date" if "date" in units else "number")


def _measure(value: Any) -> tuple[float, str] | None:
    """An object as a number, and what that measures."""
    if isinstance(value, np.datetime64 | np.timedelta64):  # first, as the latter passes for Real
        (seconds,) = _from_numpy(np.array([value]))[0]
        return seconds, "date" if isinstance(value, np.datetime64) else "duration"
    if isinstance(value, float | int | Real | Decimal | np.bool_):
        return float(value), "number"
    if isinstance(value, timedelta):
        return value.total_seconds(), "duration"
    if isinstance(value, time):
        return (
            3600 * value.hour + 60 * value.minute + value.second + value.microsecond / 1e6,
            "time",
        )
    if hasattr(value, "to_timestamp"):  # a pandas period
        value = value.to_timestamp()
    return (timestamp(value), "date") if isinstance(value, date) else None


def timestamp(day: date) -> float:
    instant = day if isinstance(day, datetime) else datetime(day.year, day.month, day.day)
    return instant.replace(tzinfo=instant.tzinfo or UTC).timestamp()


def _as_label(value: Any) -> Label:
    """A value that a model file can hold."""
    value = value.item() if isinstance(value, np.generic) else value
    return value if isinstance(value, Label) else str(value)
