"""One row of plain values, without the cost of a frame. Anything unusual is left to `NewRows`."""

from collections.abc import Sequence
from datetime import date
from typing import Any

import numpy as np
import polars as pl

from sapwood._data.frames import is_frame, timestamp
from sapwood._table.columns import UNSEEN, TableColumn
from sapwood._table.drift import far_bounds
from sapwood._table.new_rows import Rows

_NUMBERS = {float, int, bool, np.float64, np.float32, np.int64, np.int32, np.bool_}


class OneRow:
    def __init__(self, columns: Sequence[TableColumn]) -> None:
        self._columns = [(column, *far_bounds(column, 1)) for column in columns]

    def read(self, source: Any) -> Rows | None:
        if (cells := _as_dict(source)) is None:
            return None
        values, texts = list[float](), {}
        for column, low, high in self._columns:
            cell, kind, value = cells.get(column.name, self), column.kind, np.nan
            held = type(cell)
            if kind == "text" and held is str:
                texts[len(values)] = [cell.strip()]
            elif kind != "text" and (cell is None or (held in _NUMBERS and cell != cell)):
                pass
            elif kind == "category" and held in (str, int):
                if (value := column.code_of(str(cell).strip())) == UNSEEN:
                    return None
            elif held in _NUMBERS and (
                (cell == 0 or low <= cell <= high)
                if kind == "number"
                else kind == "boolean" and cell in (0, 1)
            ):
                value = cell
            elif kind == "date" and isinstance(cell, date) and cell == cell:
                value = timestamp(cell)
            else:
                return None
            values.append(value)
        return Rows(np.array([values], np.float64), texts)


def _as_dict(source: Any) -> dict[Any, Any] | None:
    if type(source) is dict:
        return source
    if not is_frame(source) or len(source) != 1:
        return None
    if isinstance(source, pl.DataFrame):
        return source.row(0, named=True)
    cells = dict(zip(source.columns.tolist(), source.to_numpy(object)[0].tolist(), strict=True))
    return cells if len(cells) == source.shape[1] else None
