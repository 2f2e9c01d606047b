"""The kind of each column: decided once, saved with the model, and applied to new rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl

from sapwood._core.arrays import Floats
from sapwood._data.frames import Numbers, read_column

_NO_NUMBER = ["na", "n/a", "#n/a", "nan", "null", "none", "?", "-", "."]
# "None" and "-" are left out: among categories they are usually answers.
_NO_CATEGORY = ["NA", "N/A", "#N/A", "NaN", "NULL"]
_TRUTHS = {"true": 1.0, "false": 0.0}
_LEADING_ZERO = r"^0\d+$"
_EXACT_INTEGERS = 2**53
_ISO_DATE = r"^\d{4}-\d\d-\d\d"
_ISO_FORMATS = ["%F", "%F %T%.f", "%F %R", "%F %T%.f%#z", "%F %R%#z"]


@dataclass(frozen=True)
class TableColumn:
    """How a column is read.

    Attributes
    ----------
    name : str
    kind : {"number", "date", "category"}
    levels : tuple of str
        The categories, sorted.
    """

    name: str
    kind: Literal["number", "date", "category"]
    levels: tuple[str, ...] = ()

    @classmethod
    def learn(cls, cells: pl.Series) -> "TableColumn":
        _refuse_containers(cells)
        if cells.dtype in (pl.Categorical, pl.Enum) or _floats_would_merge(cells):
            return cls(cells.name, "category", tuple(as_text(cells).drop_nulls().unique().sort()))
        if cells.dtype != pl.String:
            return cls(cells.name, "date" if cells.dtype in (pl.Date, pl.Datetime) else "number")
        distinct = as_text(cells.unique()).drop_nulls().unique()
        numbers = _parse_numbers(distinct)
        if not _is_unread(distinct, numbers).any():
            if not _has_codes(distinct, numbers):
                return cls(cells.name, "number")
        elif not _is_unread(distinct, _parse_dates(distinct)).any():
            return cls(cells.name, "date")
        return cls(cells.name, "category", tuple(_without_gaps(distinct).sort()))

    @cached_property
    def _enum(self) -> pl.Enum:
        return pl.Enum(self.levels)

    def read(self, cells: pl.Series) -> Floats:
        """Numbers, seconds since 1970 or places in `levels`. NaN where missing or unseen."""
        _refuse_containers(cells)
        if self.kind == "category":
            codes = as_text(cells).cast(self._enum, strict=False).to_physical()
            return codes.cast(pl.Float64).to_numpy()
        if cells.dtype in (pl.String, pl.Categorical, pl.Enum):
            return self._parse(as_text(cells))
        typed = read_column(cells)
        if isinstance(typed, Numbers) and (typed.kind == self.kind or np.isnan(typed.values).all()):
            return typed.values
        raise ValueError(f"Column {self.name!r} should hold {self.kind}s, not {cells.dtype}.")

    def unseen(self, cells: pl.Series, values: Floats) -> pl.Series:
        """The cells that `read` made missing only because they are new categories."""
        if self.kind != "category":
            return cells.clear()
        unmatched = as_text(cells.filter(np.isnan(values))).drop_nulls()
        return unmatched.filter(~unmatched.is_in(_NO_CATEGORY))

    def write(self, values: Floats) -> pl.Series:
        """What `read` gave, with the categories as text again."""
        numbers = pl.Series(self.name, values, nan_to_null=self.kind == "category")
        if self.kind != "category":
            return numbers
        return self._enum.categories.gather(numbers.cast(pl.UInt32)).alias(self.name)

    def _parse(self, text: pl.Series) -> Floats:
        values = _PARSERS[self.kind](text)
        if _is_unread(text, values).any():
            odd = first_odd_cell(text, self.kind)
            raise ValueError(f"Column {self.name!r} should hold {self.kind}s, but {odd}.")
        return values.to_numpy()


def as_text(cells: pl.Series) -> pl.Series:
    """Cells as trimmed text, null where blank."""
    if cells.dtype.is_float():
        # One gap turns a pandas column of codes into floats, and 7.0 must still match "7".
        return cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return cells.cast(pl.String).str.strip_chars().replace("", None)


def first_odd_cell(text: pl.Series, kind: str) -> str | None:
    """Words for the first cell that is not of this kind, "number" or "date", if there is one."""
    rows = _is_unread(text, _PARSERS[kind](text)).arg_true()
    form = "a plain number" if kind == "number" else "a date such as 2024-12-31"
    return f"{text[rows[0]][:60]!r} in row {rows[0] + 1} is not {form}" if len(rows) else None


def _refuse_containers(cells: pl.Series) -> None:
    if cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Object):
        raise ValueError(f"Column {cells.name!r} holds {cells.dtype}, not numbers, dates or text.")


def _is_unread(text: pl.Series, values: pl.Series) -> pl.Series:
    """Where text gave no value although it does not mean "missing"."""
    unread = values.is_null() & text.is_not_null()
    return unread & ~text.str.to_lowercase().is_in(_NO_NUMBER) if unread.any() else unread


def _parse_numbers(text: pl.Series) -> pl.Series:
    numbers = text.cast(pl.Float64, strict=False)
    if numbers.null_count() == text.null_count():
        return numbers
    truths = text.str.to_lowercase().replace_strict(_TRUTHS, default=None, return_dtype=pl.Float64)
    return numbers.fill_null(truths)


def _parse_dates(text: pl.Series) -> pl.Series:
    cell = pl.first()
    spaced = pl.when(cell.str.contains(_ISO_DATE)).then(cell.str.replace("T", " ", literal=True))
    attempts = [
        cell.str.to_datetime(form, time_unit="us", time_zone="UTC", strict=False)
        for form in _ISO_FORMATS
    ]
    instants = text.to_frame("text").select(spaced).select(pl.coalesce(attempts)).to_series()
    return pl.Series(instants.dt.epoch("us").to_numpy() / 1e6, nan_to_null=True)


_PARSERS = {"number": _parse_numbers, "date": _parse_dates}


def _has_codes(text: pl.Series, numbers: pl.Series) -> bool:
    """Whether reading as numbers could merge different cells: 00501 and 501, or long integers."""
    long = text.filter(numbers.abs() >= _EXACT_INTEGERS).cast(pl.Int128, strict=False).drop_nulls()
    # One huge count among measurements does not make them codes.
    mostly_long = 2 * len(long) > len(text)
    return text.str.contains(_LEADING_ZERO).any() or mostly_long or _floats_would_merge(long)


def _floats_would_merge(cells: pl.Series) -> bool:
    if not cells.dtype.is_integer():
        return False
    long = cells.filter(cells.cast(pl.Float64).abs() >= _EXACT_INTEGERS)
    return long.cast(pl.Float64).n_unique() < long.n_unique()


def _without_gaps(distinct: pl.Series) -> pl.Series:
    """Drop the words for "missing". Among codes in capitals, NA is Namibia or North America."""
    levels = distinct.filter(~distinct.is_in(_NO_CATEGORY))
    are_codes = levels.str.contains(r"^[A-Z]{2,5}$").all() and "YES" not in levels
    return levels.append(distinct.filter(distinct == "NA")) if are_codes else levels
