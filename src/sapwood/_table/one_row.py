"""One row of plain values, without the cost of a frame. Anything unusual is left to `NewRows`."""

from collections.abc import Sequence
from datetime import date
from typing import Any

import numpy as np
import polars as pl

from sapwood._data.frames import is_frame, timestamp
from sapwood._table.cells.words import truth_of
from sapwood._table.columns import UNSEEN, TableColumn, usual_values
from sapwood._table.drift import drift, far_bounds
from sapwood._table.findings import Finding
from sapwood._table.new_rows import Rows, unseen

_NUMBERS = {float, int, bool, np.float64, np.float32, np.int64, np.int32, np.bool_}
_ABSENT = object()


class OneRow:
    def __init__(self, columns: Sequence[TableColumn]) -> None:
        self._columns = [(column, *far_bounds(column, 1)) for column in columns]

    def read(self, source: Any) -> tuple[Rows, list[Finding]] | None:
        if (cells := _as_dict(source)) is None:
            return None
        values, texts, findings = list[float](), {}, []
        for column, low, high in self._columns:
            cell = cells.get(column.name, _ABSENT)
            if (value := _value(column, cell)) is None:
                return None
            if column.kind == "text":
                texts[len(values)] = [cell.strip() if type(cell) is str else None]
            elif column.kind == "category" and value == UNSEEN:
                findings.append(unseen(column.name, 1, [str(cell).strip()]))
                value = np.nan
            elif value < low or value > high:
                findings += filter(None, [drift(column, usual_values(np.array([value], float), 1))])
            values.append(value)
        return Rows(np.array([values], np.float64), texts), findings


def _value(column: TableColumn, cell: Any) -> float | None:
    held, kind = type(cell), column.kind
    if cell is None or (held in _NUMBERS and cell != cell) or (kind == "text" and held is str):
        return np.nan
    if kind == "number" and held in _NUMBERS:
        return cell
    if kind == "category" and held in (str, int):
        return column.code_of(str(cell).strip())
    if kind == "boolean" and (held is str or held in _NUMBERS):
        return truth_of(cell) if held is str else cell if cell in (0, 1) else None
    return timestamp(cell) if kind == "date" and isinstance(cell, date) and cell == cell else None


def _as_dict(source: Any) -> dict[Any, Any] | None:
    if type(source) is dict:
        return source
    if not is_frame(source) or len(source) != 1:
        return None
    if isinstance(source, pl.DataFrame):
        return source.row(0, named=True)
    cells = dict(zip(source.columns.tolist(), source.to_numpy(object)[0].tolist(), strict=True))
    return cells if len(cells) == source.shape[1] else None
