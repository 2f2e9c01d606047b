"""The numbers that models read, written as the user would know them."""

from typing import Any

import numpy as np

from sapwood._core.arrays import Floats
from sapwood._data.calendar import write_date, write_time
from sapwood._table.cells.numbers import POINT
from sapwood._table.cells.styles import WORDING
from sapwood._table.columns import TableColumn
from sapwood._table.new_rows import Rows

_LEVELS_SHOWN, _LONGEST_TEXT = 5, 200


def written(column: TableColumn, value: float) -> str:
    if np.isnan(value):
        return ""
    if column.kind == "category":
        return column.levels[int(value)]
    if column.kind == "boolean":
        return "yes" if value else "no"
    if column.kind == "date":
        return write_date(value)
    if column.kind == "time" and np.isfinite(value):
        return write_time(value)
    return plain_number(value)


def plain_number(value: float) -> str:
    """Six digits or all before the point, with no mark in what may be a year."""
    if 1e4 <= abs(value) < 1e15:
        return f"{value:,.0f}" if abs(value) >= 1e5 or value % 1 == 0 else f"{value:,.1f}"
    return f"{value:.6g}"


def cell(columns: tuple[TableColumn, ...], rows: Rows, row: int, at: int) -> str:
    if at in rows.texts:
        return (rows.texts[at][row] or "")[:_LONGEST_TEXT]
    return written(columns[at], rows.values[row, at])


def describe_column(column: TableColumn, values: Floats | None) -> dict[str, Any]:
    facts: dict[str, Any] = {
        "name": column.name,
        "kind": column.kind,
        "unit": column.unit,
        "style": None if column.style in (None, POINT) else WORDING.get(column.style or ""),
        "n_levels": len(column.levels),
        "levels": list(column.levels[:_LEVELS_SHOWN]),
    }
    if values is not None:
        facts["missing"] = float(np.isnan(values).mean())
        if column.kind in ("number", "date", "time") and facts["missing"] < 1:
            facts["range"] = [written(column, end(values)) for end in (np.nanmin, np.nanmax)]
    return facts
