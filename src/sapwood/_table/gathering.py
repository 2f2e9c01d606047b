"""All of a sheet's rows in memory.

Text takes several times the room of what it stands for. So plain numbers and dates are converted
batch by batch, and cells that repeat are packed. A column that stops being plain is read again.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

import polars as pl

from sapwood._core.threads import run
from sapwood._table.cells import dates, numbers
from sapwood._table.cells.kinds import kind_of
from sapwood._table.cells.vocabulary import new_packing
from sapwood._table.sheet import Batch, Sheet

_PEEK = 10_000


@dataclass
class _Column:
    may_be_plain: bool
    plain_kind: str | None = None
    packing: pl.DataType | None = None
    parts: list[pl.Series] = field(default_factory=list)

    @property
    def is_spoilt(self) -> bool:
        return self.plain_kind is not None and not self.may_be_plain

    def add(self, cells: pl.Series) -> None:
        if cells.dtype == pl.String and cells.count():
            cells = self._smaller(cells)
        if not self.is_spoilt:
            self.parts.append(cells)

    def _smaller(self, text: pl.Series) -> pl.Series:
        values = read_plain(text) if self.may_be_plain else None
        if values is not None and self.plain_kind in (None, kind := kind_of(values)):
            self.plain_kind = kind
            return values
        self.may_be_plain = False
        if self.packing is None:
            repeats = len(text) > _PEEK and text.head(_PEEK).n_unique() < _PEEK / 2
            self.packing = new_packing() if repeats else pl.String()
        return text.cast(self.packing)

    def joined(self) -> pl.Series:
        parts, self.parts = self.parts, []
        if len(parts) == 1:
            return parts[0].rename("")
        frames = [(part if part.count() else part.cast(pl.Null)).to_frame("") for part in parts]
        return pl.concat(frames, how="vertical_relaxed", rechunk=False).to_series()


def gather(
    sheet: Sheet, names: Sequence[str], as_text: Collection[str], threads: int
) -> tuple[Batch, list[str]]:
    """The cells of these columns, and the names of those that were text with decimal points."""
    columns = {name: _Column(may_be_plain=name not in as_text) for name in names}
    _fill(columns, sheet, threads)
    again = {name: _Column(False) for name, column in columns.items() if column.is_spoilt}
    _fill(again, sheet, threads)
    columns |= again
    cells = {name: column.joined() for name, column in columns.items()}
    converted = (name for name in names if columns[name].plain_kind)
    return cells, [name for name in converted if cells[name].dtype == pl.Float64]


def _fill(columns: dict[str, _Column], sheet: Sheet, threads: int) -> None:
    """Each batch is read while the one before it is converted."""
    batches: Iterator[Batch] = sheet.batches(list(columns)) if columns else iter(())
    batch = next(batches, None)
    while batch is not None:
        tasks = [partial(columns[name].add, cells) for name, cells in batch.items()]
        batch, *_ = run(lambda task: task(), [partial(next, batches, None), *tasks], threads)


def read_plain(text: pl.Series) -> pl.Series | None:
    values = numbers.read_plain(text)
    return dates.read_iso(text) if values is None else values
