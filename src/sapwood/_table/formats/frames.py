"""The cells of a pandas or polars frame, or of a dictionary."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from sapwood._core.arrays import Flags, Integers, is_dask
from sapwood._data.frames import Numbers, from_other_library, is_frame, read_column
from sapwood._table.cells.dates import MICROSECONDS, as_dates
from sapwood._table.names import distinct_names
from sapwood._table.sheet import Batch, Form, Sheet


def open_frame(source: Any) -> Sheet:
    """A dictionary is one row, or has a list for each column. A list has a dictionary a row."""
    if is_dask(source):
        raise ValueError("The table must be in memory, and is a Dask frame. Pass its .compute().")
    if isinstance(source, list) and all(isinstance(row, Mapping) for row in source):
        keys = dict.fromkeys(key for row in source for key in row)
        source = {key: [row.get(key) for row in source] for key in keys}
    if isinstance(source, Mapping):
        labels, columns = list(source), [_as_cells(cells) for cells in source.values()]
        if len(set(map(len, columns))) > 1:
            raise ValueError("The dictionary's columns are of different lengths.")
    elif not is_frame(source := source if is_frame(source) else from_other_library(source)):
        raise TypeError(f"Expected a path, a DataFrame or a dict. Got {type(source).__name__}.")
    elif isinstance(source, pl.DataFrame):
        labels, columns = source.columns, source.get_columns()
    else:
        labels, columns = list(source.columns), [cells for _, cells in source.items()]
    names = list(map(str, labels))
    names = names if len(set(names)) == len(names) else distinct_names(names)
    by_name = dict(zip(names, columns, strict=True))

    def batches(some: Sequence[str]) -> Iterator[Batch]:
        yield {name: _as_series(by_name[name]) for name in some}

    return Sheet(Form("frame"), names, batches)


def _as_cells(cells: Any) -> Any:
    if isinstance(cells, pl.Series) or hasattr(cells, "iloc"):
        return cells
    values = cells if isinstance(cells, list | tuple | np.ndarray) else [cells]
    return np.fromiter(values, object, len(values))


def _as_series(cells: Any) -> pl.Series:
    """polars' own conversion needs pyarrow, and refuses a column of mixed objects."""
    if isinstance(cells, pl.Series):
        return cells.rename("")
    if cells.dtype.kind in "iubf" and isinstance(cells.dtype, np.dtype):
        values = cells.to_numpy()
        return pl.Series(values.astype(np.float32) if values.dtype == np.float16 else values)
    if cells.dtype.kind in "iub":
        filled = cells.notna().to_numpy()
        return _with_gaps(pl.Series(cells[filled].to_numpy()), filled)
    try:
        read = read_column(cells)
    except (TypeError, ValueError):  # lists, say, which are refused only if the column is used
        return pl.Series(cells.tolist(), dtype=pl.Object)
    if isinstance(read, Numbers):
        return _from_numbers(read, cells)
    text = _spread(pl.Series(list(map(_as_text, read.distinct)), dtype=pl.String), read.codes)
    return text.cast(pl.Categorical) if cells.dtype.name == "category" else text


def _from_numbers(read: Numbers, cells: Any) -> pl.Series:
    """With the type that the cells had, where floats would hide it."""
    numbers = pl.Series(read.values, nan_to_null=True)
    if read.kind == "date" or cells.dtype.kind == "m":
        microseconds = (numbers * MICROSECONDS).round().cast(pl.Int64)
        return (
            as_dates(microseconds) if read.kind == "date" else microseconds.cast(pl.Duration("us"))
        )
    if cells.dtype == object:
        filled = ~np.isnan(read.values)
        values = np.asarray(cells)[filled].tolist()
        if set(map(type, values)) in ({bool}, {int}) and (abs(read.values[filled]) < 2**63).all():
            return _with_gaps(pl.Series(values), filled)
    return numbers


def _as_text(label: Any) -> str:
    text = str(label).removesuffix(".0") if isinstance(label, float) else str(label)
    return text if text.isascii() else text.encode(errors="replace").decode()


def _with_gaps(values: pl.Series, is_filled: Flags) -> pl.Series:
    return _spread(values, np.where(is_filled, is_filled.cumsum(), 0) - 1)


def _spread(values: pl.Series, places: Integers) -> pl.Series:
    """`values[places]`, with null for -1."""
    return values.extend_constant(None, 1).gather(places)
