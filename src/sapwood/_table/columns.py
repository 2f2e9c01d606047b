"""What a model remembers of a column, so that it reads new cells as it read the first."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from sapwood._core.arrays import Floats
from sapwood._data.frames import read_column
from sapwood._table.cells.kinds import KINDS, Reading
from sapwood._table.cells.words import (
    NO_CATEGORY,
    NO_VALUE,
    are_truths,
    as_text,
    plain_spelling,
    truth_of,
)

UNSEEN = -1.0
_EXACT_INTEGERS, _NANOSECOND_CLOCKS = 2**53, 10**18
QUANTILES = (0, 0.1, 0.25, 0.5, 0.75, 0.9, 1)
_SAMPLE = 100_000


@dataclass(frozen=True)
class TableColumn:
    """How a column is read.

    Attributes
    ----------
    name : str
    kind : {"number", "date", "time", "boolean", "category", "text"}
    levels : tuple of str
        The categories.
    exact : bool
        Whether categories that differ only in their spelling are different.
    unit : str
        What was written beside the numbers.
    style : str or None
        How the numbers or dates were written, if that showed: "decimal-comma" or "dmy", say.
    quantiles : tuple of float
        Some quantiles of the numbers other than zero, from the least to the greatest.
    """

    name: str
    kind: str
    levels: tuple[str, ...] = ()
    exact: bool = False
    unit: str = ""
    style: str | None = None
    quantiles: tuple[float, ...] = ()

    @classmethod
    def learn(cls, name: str, reading: Reading, style: str | None = None) -> "TableColumn":
        values, kind = reading.values, reading.kind
        if kind == "object":
            raise ValueError(
                f"Column {name!r} holds {values.dtype}, not numbers, dates or text. --drop it."
            )
        if kind in ("category", "code") or _are_long_codes(values):
            exact, levels = kind != "category", as_text(values.unique()).drop_nulls().to_list()
            # In an order that no spelling changes, and so neither does it change the models.
            return cls(
                name,
                "category",
                tuple(sorted(levels, key=None if exact else plain_spelling)),
                exact,
            )
        if kind != "number":
            return cls(name, kind, style=style)
        sample = usual_values(as_floats(values), _SAMPLE)
        quantiles = np.quantile(sample, QUANTILES, method="nearest") if len(sample) else ()
        return cls(
            name, kind, unit=reading.unit, style=style, quantiles=tuple(map(float, quantiles))
        )

    def check(self) -> None:
        is_sound = (
            self.kind in KINDS
            and isinstance(self.levels, tuple)
            and all(isinstance(text, str) for text in (self.name, self.unit, *self.levels))
            and np.isfinite(self.quantiles).shape in ((0,), (len(QUANTILES),))
        )
        if not is_sound:
            raise ValueError("a column is malformed")

    def encode(self, values: pl.Series) -> Floats:
        """Numbers, seconds, or places in `levels`. NaN where missing, and `UNSEEN` if new."""
        if self.kind != "category":
            return as_floats(values)
        distinct = values.drop_nulls().unique()
        words = as_text(distinct).to_list()
        codes = pl.Series([self.code_of(word) for word in words], dtype=pl.Float64)
        cells = values.replace_strict(distinct, codes, default=None, return_dtype=pl.Float64)
        return cells.to_numpy() if len(distinct) else np.full(len(values), np.nan)

    def code_of(self, word: str | None) -> float:
        if (code := self._codes.get(word)) is not None:
            return code
        if not word or word in NO_CATEGORY:
            return np.nan
        # A spreadsheet turns 00501 into 501, and pandas 7 into 7.0.
        keys: list[str | bool | None] = [word.removesuffix(".0").lstrip("0")]
        keys += [] if self.exact else [plain_spelling(word), truth_of(word)]
        return next((self._aliases[key] for key in keys[::-1] if key in self._aliases), UNSEEN)

    @cached_property
    def _codes(self) -> dict[str | None, float]:
        return {level: float(code) for code, level in enumerate(self.levels)}

    @cached_property
    def _aliases(self) -> dict[str | bool | None, float]:
        """The other keys that lead to one level only."""
        aliases: dict[str | bool | None, float] = {}
        for code, level in enumerate(self.levels):
            keys: set[str | bool | None] = {level.lstrip("0") if level.isdecimal() else None}
            keys |= set() if self.exact else {plain_spelling(level), truth_of(level)}
            for key in keys - {None}:
                aliases[key] = UNSEEN if key in aliases else float(code)
        if not are_truths(level for level in self.levels if level.lower() not in NO_VALUE):
            return {key: code for key, code in aliases.items() if isinstance(key, str)}
        return aliases


def as_floats(values: pl.Series) -> Floats:
    return read_column(values)[0]  # type: ignore[return-value]


def usual_values(values: Floats, most: int) -> Floats:
    """A sample of the values that a change of units would change."""
    sample = values[:: len(values) // most + 1]
    return sample[np.isfinite(sample) & (sample != 0)]


def _are_long_codes(values: pl.Series) -> bool:
    """Whether these integers are too long for floats, other than by a clock's idle digits."""
    if not values.dtype.is_integer():
        return False
    long = values.filter(values.cast(pl.Float64).abs() >= _EXACT_INTEGERS).unique()
    if long.is_empty():
        return False
    is_clock = long.cast(pl.Float64).abs().min() >= _NANOSECOND_CLOCKS  # type: ignore[operator]
    mostly_long = 2 * len(long) > values.drop_nulls().n_unique()
    return long.cast(pl.Float64).n_unique() < len(long) or (mostly_long and not is_clock)
