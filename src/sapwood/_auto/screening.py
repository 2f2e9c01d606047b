"""Checks of one column: whether it was read as meant, and whether a model may use it."""

import re
import unicodedata

import numpy as np
import polars as pl

from sapwood._auto.findings import Finding
from sapwood._core.arrays import Array, Floats
from sapwood._table.columns import TableColumn, as_text, first_odd_cell
from sapwood._table.files import UNNAMED

# Digits with marks, a currency or a unit, and dates in any order: "$1,200", "84 m", "31/12/2024".
_LIKE_A_NUMBER = (
    r"^[(+\-\u2212]?\p{Sc}?\s?[+\-]?[.,]?\d[\d.,'\s]*"
    r"([eE][+\-]?\d+)?[\p{Sc}%\p{So}\p{L}]{0,3}[)\-]?$"
)
_LIKE_A_DATE = (
    r"^(\d{1,4}[./\-\s]+(\d{1,2}|\p{L}{3,9})|\p{L}{3,9}\.? \d{1,2})[.,/\-\s]+\d{1,4}\.?([T\s].*)?$"
)
_NEARLY_ALL = 0.9
# With so few levels, numbers lose little by being taken as categories.
_FEW_LEVELS = 20
_ID_NAME = re.compile(rf"(?i:(^|[\W_])(id|index|row|rownames)$)|[a-z]I[dD]$|^{UNNAMED}$")
# From this many rows on, measurements are not all different and in order, or dense, by accident.
_ENOUGH_ROWS = 50


def refuse_misread(column: TableColumn, cells: pl.Series, way_out: str) -> None:
    """Raise `ValueError` if many numbers or dates would be taken for unrelated categories."""
    if len(column.levels) > _FEW_LEVELS and (doubt := _doubt(column, cells, _NEARLY_ALL)):
        raise ValueError(f"{doubt}. Correct the column, {way_out}.")


def suspect_misread(column: TableColumn, cells: pl.Series) -> list[Finding]:
    name, findings = column.name, []
    if doubt := _doubt(column, cells, 0.5):
        findings.append(Finding("read_as_category", name, f"{doubt}. It was read as categories."))
    spellings: dict[str, str] = {}
    for level in column.levels:
        if (twin := spellings.setdefault(_plain_spelling(level), level)) != level:
            message = f"Column {name!r} has both {twin!r} and {level!r}, which were kept apart."
            return [*findings, Finding("spelling", name, message)]
    return findings


def _plain_spelling(level: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", level).casefold().split()).rstrip(".")


def _doubt(column: TableColumn, cells: pl.Series, share: float) -> str | None:
    """If this `share` of the levels look like numbers or dates, why they are not read as such."""
    if not column.levels or cells.dtype != pl.String:
        return None
    levels = pl.Series(column.levels)
    for guess, pattern in (("date", _LIKE_A_DATE), ("number", _LIKE_A_NUMBER)):
        if levels.str.contains(pattern).sum() > share * len(levels):
            odd = first_odd_cell(as_text(cells), guess)
            return odd and f"Column {column.name!r} seems to hold {guess}s, but {odd}"
    return None


def reason_to_drop(
    column: TableColumn, values: Floats, target: Array, is_new: Array
) -> Finding | None:
    """`target` holds ranks or class codes, and `is_new` marks the rows that copy no other."""
    if np.isnan(values).all() or (values == values[0]).all():
        kind, reason = "constant", "it never varies"
    elif _copies_target(column, values, target):
        kind, reason = "target_copy", "it is a copy or a recoding of the target"
    elif column.kind == "number" and _counts_rows(column.name, values[is_new]):
        kind, reason = "identifier", "it looks like a row number or an identifier"
    elif column.kind == "category" and _names_rows(values[is_new]):
        kind, reason = "identifier", "nearly every value differs, as in an identifier or free text"
    else:
        return None
    return Finding(kind, column.name, f"Dropped {column.name!r}: {reason}. --keep would keep it.")


def _copies_target(column: TableColumn, values: Floats, target: Array) -> bool:
    """Whether the column and the target determine each other, beyond both being all different."""
    filled = ~np.isnan(values)
    values, target = values[filled], target[filled]
    if 2 * len(values) < len(filled):
        return False
    value_of = np.full(target.max() + 1, np.nan)
    value_of[target] = values
    if (value_of[target] != values).any():
        return False
    paired = value_of[~np.isnan(value_of)]
    if len(paired) < 2 or len(np.unique(paired)) < len(paired):
        return False
    in_order = (paired[1:] > paired[:-1]).all() or (paired[1:] < paired[:-1]).all()
    return 2 * len(paired) <= len(values) or (column.kind == "number" and bool(in_order))


def _counts_rows(name: str, values: Floats) -> bool:
    values = values[np.isfinite(values)]
    if len(values) < 3 or (values % 1).any() or len(np.unique(values)) < len(values):
        return False
    with np.errstate(over="ignore"):
        steps, span = np.diff(values), np.ptp(values) + 1
    if _ID_NAME.search(name) or span == len(values):
        return True
    in_order = (steps > 0).all() or (steps < 0).all()
    return len(values) >= _ENOUGH_ROWS and bool(in_order or span <= 2 * len(values))


def _names_rows(codes: Floats) -> bool:
    codes = codes[~np.isnan(codes)]
    return len(codes) >= 10 and len(np.unique(codes)) > _NEARLY_ALL * len(codes)
