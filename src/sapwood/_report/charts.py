"""The geometry of a chart, in percent of its frame, so that it stretches and its text does not."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from sapwood._data.calendar import write_date, write_time

_TICKS, _MARGIN = 4, 0.04
_FARTHEST = 1e300
"""Some files mark a gap with the largest float, on which a scale would overflow."""
_SUFFIXES = ((1e9, "B"), (1e6, "M"), (1e3, "k"))


class Scale(NamedTuple):
    low: float
    high: float

    def place(self, value: float, digits: int = 1) -> float:
        return round(100 * (value - self.low) / (self.high - self.low), digits)

    def depth(self, value: float) -> float:
        """The place from the top, as a page counts it."""
        return round(100 - self.place(value), 1)


def span(*values: Iterable[float], margin: float = _MARGIN) -> Scale:
    """The scale that holds all the values that can be drawn."""
    finite = [value for each in values for value in each if abs(value) < _FARTHEST] or [0.0]
    low, high = min(finite), max(finite)
    if high - low <= 1e-12 * abs(high):
        return Scale(low - (abs(low) / 10 or 1), high + (abs(high) / 10 or 1))
    return Scale(low - margin * (high - low), high + margin * (high - low))


def chart(
    xs: Sequence[float],
    series: Sequence[Sequence[float]],
    across: Scale | None = None,
    up: Scale | None = None,
    x_kind: str = "number",
    y_kind: str = "number",
) -> dict[str, Any]:
    """A kind is "share", "date", "time" or else a number."""
    across, up = across or span(xs), up or span(*series)
    return {
        "x_ticks": [(across.place(at), label) for at, label in ticks(across, x_kind)],
        "y_ticks": [(up.depth(at), label) for at, label in ticks(up, y_kind)],
        "zero": up.depth(0),
        "series": [
            [
                (across.place(x), up.depth(y))
                for x, y in zip(xs, ys, strict=True)
                if abs(x) < _FARTHEST > abs(y)
            ]
            for ys in series
        ],
    }


def ticks(scale: Scale, kind: str) -> list[tuple[float, str]]:
    width = scale.high - scale.low
    if kind in ("date", "time"):
        places = (scale.low + width * np.array([0.15, 0.5, 0.85])).tolist()
        if kind == "time":
            return [(at, write_time(at)[: -3 if width > 600 else None]) for at in places]
        length = 10 if width > 3 * 86_400 else 16
        return [(at, f"{write_date(at)} 00:00"[:length]) for at in places]
    unit = 10.0 ** math.floor(math.log10(width / _TICKS))
    step = next(unit * each for each in (1, 2, 5, 10) if width / (unit * each) <= _TICKS + 1.5)
    places = [
        at * step for at in range(math.ceil(scale.low / step), math.floor(scale.high / step) + 1)
    ]
    if kind == "share":
        return [(at, f"{100 * at:.10g}%") for at in places]
    largest = max(map(abs, places))
    size, suffix = next((each for each in _SUFFIXES if 1e4 <= largest >= each[0]), (1, ""))
    if largest >= 1e12:
        size, suffix = 1, ""
    return [(at, f"{at / size:.13g}{suffix if at else ''}") for at in places]
