"""Whether 1,200 is over a thousand and 01/02/2024 in January: settled once for each column.

A column's own cells speak first, then the file's other columns, then the training file's habits,
and then what is usual with the file's separator. Where none of them does, the user must.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import polars as pl

from sapwood._table.cells import dates, numbers
from sapwood._table.cells.numbers import COMMA, POINT
from sapwood._table.findings import flag

STYLES = {"number": numbers.STYLES, "date": dates.STYLES}
WORDING = {
    POINT: "a decimal point",
    COMMA: "a decimal comma",
    dates.DAY_FIRST: "the day first",
    dates.MONTH_FIRST: "the month first",
    dates.YEAR_FIRST: "the year first",
}
_PARSERS = {"number": numbers.parse, "date": dates.parse}
_WITNESSES = 200
# The share of cells that may be typing mistakes which another style happens to read.
_SLIPS = 0.01


@dataclass(frozen=True)
class Evidence:
    """What a column's different cells say of its style."""

    kind: str
    text: pl.Series
    parts: pl.DataFrame
    """A column for each style, null where that style cannot read the cell."""

    @classmethod
    def of(cls, kind: str, text: pl.Series) -> "Evidence":
        return cls(kind, text, _PARSERS[kind](text))

    @property
    def readable(self) -> pl.Series:
        return self.parts.select(pl.coalesce(STYLES[self.kind]).is_not_null()).to_series()

    def possible(self) -> list[str]:
        """The styles that read the most cells, or none if the cells are of different styles."""
        counts = {style: self.parts[style].count() for style in STYLES[self.kind]}
        most = max(counts.values())
        if (lost := self.readable.sum() - most) and lost > _SLIPS * self._n_telling():
            return []
        return [style for style, count in counts.items() if count == most]

    def disputed(self, styles: Iterable[str]) -> str | None:
        """A cell that these styles read differently."""
        first, *others = (pl.col(style) for style in styles)
        differs = pl.any_horizontal(pl.lit(False), *(first.ne_missing(other) for other in others))
        cells = self.text.filter(self.parts.with_columns(differs=differs)["differs"])
        return cells[0] if len(cells) else None

    def witnesses(self) -> pl.Series:
        """A few cells that say all that these do."""
        first, *others = styles = STYLES[self.kind]
        verdict = pl.struct(
            *(pl.col(style).is_null() for style in styles),
            *((pl.col(style) == pl.col(first)).alias(f"as {style}") for style in others),
        )
        place = self.parts.select(pl.int_range(pl.len()).over(verdict)).to_series()
        return self.text.filter(place < _WITNESSES)

    def _n_telling(self) -> int:
        every = pl.all_horizontal(pl.col(*STYLES[self.kind]).is_not_null())
        return int(self.readable.sum() - self.parts.select(every.sum()).item())


def proven_style(evidence: Evidence) -> str | None:
    """The style that the column proves its file to have."""
    possible = evidence.possible()
    return possible[0] if len(possible) == 1 else None


def settle(
    name: str,
    evidence: Evidence,
    proven: set[str],
    separator: str | None,
    recall: Callable[[list[str], str | None], str | None] = lambda _, usual: usual,
) -> str:
    """The column's style. `proven` has the styles that the file's columns have between them.

    `recall` is told the styles that are left and the usual one, and may know better.
    """
    if not (possible := evidence.possible()):
        raise ValueError(_mixed(name, evidence))
    if evidence.disputed(possible) is None:
        return possible[0]
    if len(shared := proven.intersection(possible)) == 1:
        return shared.pop()
    if style := recall(possible, _usual(evidence, possible, separator)):
        return style
    raise ValueError(
        f"In column {name!r}, {evidence.disputed(possible)!r} could have "
        f"{' or '.join(WORDING[style] for style in possible)}. {_advice(name, possible)}"
    )


def _usual(evidence: Evidence, possible: list[str], separator: str | None) -> str | None:
    if evidence.kind == "date":
        first, *others = hinted = dates.hinted_styles(evidence.parts, possible)
        return None if others and evidence.disputed(hinted) else first
    if separator == ",":
        return POINT
    if hint := numbers.hinted_style(evidence.parts):
        return hint
    has_commas = evidence.text.str.contains(",", literal=True).any()
    return None if separator == ";" or (separator and has_commas) else POINT


def _mixed(name: str, evidence: Evidence) -> str:
    parts = evidence.parts
    best, *others = sorted(STYLES[evidence.kind], key=lambda style: parts[style].null_count())
    rival = max(
        others, key=lambda style: (parts[style].is_not_null() & parts[best].is_null()).sum()
    )

    def example(style: str, other: str) -> str:
        cell = evidence.text.filter(parts[style].is_not_null() & parts[other].is_null())[0]
        return f"{cell!r} has {WORDING[style]}"

    return (
        f"In column {name!r}, {example(best, rival)} but {example(rival, best)}. Correct it, or "
        f"have the odd cells taken as missing. {_advice(name, [best, rival])}"
    )


def _advice(name: str, styles: list[str]) -> str:
    return f"Say which with {' or '.join(type_flag(name, style) for style in styles)}."


def type_flag(name: str, kind: str) -> str:
    return flag("type", f"{name}={kind}")
