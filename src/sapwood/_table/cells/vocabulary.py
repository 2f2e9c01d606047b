"""A column of text by its different cells, so that each is parsed once."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from sapwood._table.cells.words import as_text

_SAMPLE = 2000
_NAMESPACE = "sapwood text"


def new_packing() -> pl.Categorical:
    """A type that holds each different cell once, and says nothing of what the cells mean."""
    return pl.Categorical(pl.Categories.random(_NAMESPACE))


def is_packed(cells: pl.Series) -> bool:
    dtype = cells.dtype
    return isinstance(dtype, pl.Categorical) and dtype.categories.namespace() == _NAMESPACE


@dataclass(frozen=True)
class Vocabulary:
    name: str
    cells: pl.Series

    @cached_property
    def _packed(self) -> pl.Series:
        cells = self.cells
        return cells if is_packed(cells) else cells.cast(pl.String).cast(new_packing())

    @cached_property
    def _tally(self) -> pl.DataFrame:
        known = self._packed.dtype.categories.to_series()  # type: ignore[attr-defined]
        counts = np.zeros(len(known), np.int64)
        codes = self._packed.to_physical().drop_nulls().to_numpy()
        np.add.at(counts, codes, 1)
        tally = pl.DataFrame({"text": as_text(known), "count": counts}).with_row_index("code")
        return tally.filter(pl.col("count") > 0).drop_nulls()

    @property
    def text(self) -> pl.Series:
        """The different cells that are not blank, trimmed."""
        return self._tally["text"]

    @property
    def counts(self) -> pl.Series:
        return self._tally["count"]

    @property
    def n_filled(self) -> int:
        return int(self.counts.sum())

    def spread(self, values: pl.Series) -> pl.Series:
        """A value for each of `text`, as one for each cell."""
        codes = self._packed.to_physical()
        places = np.full(int(codes.max() or 0) + 1, len(values))  # type: ignore[arg-type]
        places[self._tally["code"].to_numpy()] = np.arange(len(values))
        return pl.concat([values, values.clear(1)]).gather(places).gather(codes)

    def sample(self) -> "Vocabulary":
        filled = self.cells.drop_nulls()
        step = len(filled) // _SAMPLE
        return replace(self, cells=filled.gather_every(step)) if step > 1 else self
