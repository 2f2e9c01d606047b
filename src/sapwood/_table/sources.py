"""A file or a frame of either library, as one polars frame."""

import difflib
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from sapwood._core.arrays import Integers
from sapwood._data.frames import Numbers, is_frame, read_column
from sapwood._table.columns import as_text
from sapwood._table.files import read_file

_NAMES_SHOWN = 12


def read_table(source: Any) -> pl.DataFrame:
    table = _as_polars(source)
    for name in table.columns:
        if name.startswith("^") and name.endswith("$"):
            raise ValueError(f"Rename column {name!r}: polars takes such a name for a pattern.")
    return table


def _as_polars(source: Any) -> pl.DataFrame:
    if isinstance(source, str | os.PathLike):
        return read_file(Path(source))
    if isinstance(source, pl.DataFrame):
        return source
    if not is_frame(source):
        raise TypeError(
            f"Expected a path, or a pandas or polars DataFrame. Got {type(source).__name__}."
        )
    columns: dict[str, pl.Series] = {}
    for label, series in source.items():
        if str(label) in columns:
            raise ValueError(f"Two columns are named {str(label)!r}.")
        columns[str(label)] = _from_pandas(series)
    return pl.DataFrame(columns)


def require_columns(table: pl.DataFrame, names: Iterable[str]) -> None:
    """Raise `ValueError`, with the nearest name as a hint, unless the table has every column."""
    wanted, present = list(names), set(table.columns)
    missing = [name for name in wanted if name not in present]
    if not missing:
        return
    others = {name.casefold(): name for name in sorted(present.difference(wanted))}
    nearest = difflib.get_close_matches(missing[0].casefold(), others, n=1)
    hint = (
        f"Did you mean {others[nearest[0]]!r}?"
        if nearest
        else f"Its columns are {listing(table.columns)}."
    )
    raise ValueError(f"The table has no column {listing(missing)}. {hint}")


def listing(values: list[Any], most: int = _NAMES_SHOWN) -> str:
    shown = ", ".join(repr(value)[:60] for value in values[:most])
    return shown if len(values) <= most else f"{shown} and {len(values) - most:,} more"


def _from_pandas(series: Any) -> pl.Series:
    """polars' own conversion needs pyarrow, and refuses a column of mixed objects."""
    if series.dtype.kind in "iub":
        filled = series.notna().to_numpy()
        return _spread(
            pl.Series(series[filled].to_numpy()), np.where(filled, filled.cumsum(), 0) - 1
        )
    try:
        cells = read_column(series)
    except (TypeError, ValueError):  # lists, say, which are refused only if the column is used
        return pl.Series(series.tolist(), dtype=pl.Object)
    if isinstance(cells, Numbers):
        numbers = pl.Series(cells.values, nan_to_null=True)
        is_date = cells.kind == "date"
        return (
            (numbers * 1e6).round().cast(pl.Int64).cast(pl.Datetime("us")) if is_date else numbers
        )
    distinct = cells.distinct
    mixed = len(set(map(type, distinct))) > 1
    levels = as_text(pl.Series(list(map(str, distinct)) if mixed else distinct))
    text = _spread(levels, cells.codes)
    return text.cast(pl.Categorical) if series.dtype.name == "category" else text


def _spread(values: pl.Series, places: Integers) -> pl.Series:
    """`values[places]`, with null for -1."""
    return values.extend_constant(None, 1).gather(places)
