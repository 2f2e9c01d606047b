"""What every format is read into, and what the user may say about the reading."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral
from typing import TypeAlias

import polars as pl

from sapwood._table.findings import Finding

Batch: TypeAlias = dict[str, pl.Series]
"""Some rows, by column. Not a frame, in which polars takes some names for patterns."""

SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "bar": "|", "space": " "}


@dataclass(frozen=True)
class Options:
    """The user's word on what would otherwise be guessed. See `read_table`."""

    encoding: str | None = None
    separator: str | None = None
    sheet: str | int | None = None
    header_row: int | None = None
    types: Mapping[str, str] | None = None
    labels: frozenset[str] = frozenset()
    """A model's categories in lower case, so that a last row of "Total" is not taken for totals."""

    def __post_init__(self) -> None:
        if not ((row := self.header_row) is None or (isinstance(row, Integral) and row >= 0)):
            raise ValueError(f"header_row counts from 1, or is 0 for none. Got {row!r}.")
        if self.types is not None:  # a frame's labels may be numbers, and a sheet's names are text
            types = {str(name): str(kind) for name, kind in self.types.items()}
            object.__setattr__(self, "types", types)


@dataclass(frozen=True)
class Form:
    """How a table was saved.

    Attributes
    ----------
    format : {"CSV", "Excel", "Parquet", "JSON", "frame"}
    encoding, separator, sheet : str or None
        Where the format has one.
    """

    format: str
    encoding: str | None = None
    separator: str | None = None
    sheet: str | None = None

    def __str__(self) -> str:
        words = {mark: f"{word}s" for word, mark in SEPARATORS.items()}
        marks = self.separator and words.get(self.separator, repr(self.separator))
        parts = [
            self.format,
            self.encoding and f"encoded in {self.encoding}",
            marks and f"separated by {marks}",
            self.sheet and f"sheet {self.sheet!r}",
        ]
        return ", ".join(filter(None, parts))


@dataclass(frozen=True)
class Sheet:
    """A table's cells, before anything is known of what they mean."""

    form: Form
    names: list[str]
    batches: Callable[[Sequence[str]], Iterator[Batch]]
    """These columns, in one batch or more. Each call starts again from the first row."""
    findings: list[Finding] = field(default_factory=list)
    """It grows as the batches are read."""
    size: int = 0
    """The bytes that the whole table is known to need, at the least."""

    def notes(self) -> list[Finding]:
        return list(dict.fromkeys(self.findings))
