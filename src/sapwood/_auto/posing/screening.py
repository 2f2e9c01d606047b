"""Checks of one column: whether a model may use it."""

import re

import numpy as np

from sapwood._core.arrays import Array, Floats
from sapwood._table.columns import TableColumn
from sapwood._table.findings import Finding
from sapwood._table.names import UNNAMED

_NEARLY_ALL = 0.9
_ID_NAME = re.compile(rf"(?i:(^|[\W_])(id|index|row|rownames)$)|[a-z]I[dD]$|^{UNNAMED}0$")
# From this many rows on, measurements are not all different and in order, or dense, by accident.
_ENOUGH_ROWS = 50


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
        kind, reason = "identifier", "nearly every value differs, as in an identifier"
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
    # One common value, such as zero, does not show that the others go together.
    others = len(values) - np.bincount(target).max()
    is_repeated = 2 * len(paired) <= min(len(values), others + 4)
    return bool(is_repeated) or (column.kind == "number" and bool(in_order))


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
