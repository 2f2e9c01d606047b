"""Columns' names: making them distinct, and finding the one that was meant."""

import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

from sapwood._table.cells.words import plain_spelling
from sapwood._table.findings import listing

UNNAMED = "Unnamed: "
"""With its position, the name of a column that has none. Twins, too, are named as pandas would."""


def distinct_names(cells: Sequence[str]) -> list[str]:
    names = [
        unicodedata.normalize("NFC", cell.strip()) or f"{UNNAMED}{at}"
        for at, cell in enumerate(cells)
    ]
    taken, seen = set(names), Counter[str]()
    for at, name in enumerate(names):
        while seen[name] and (twin := f"{name}.{seen[name]}") in taken:
            seen[name] += 1
        if seen[name]:
            names[at] = twin
        seen[name] += 1
    return names


def with_twins(names: Sequence[str]) -> tuple[str, ...]:
    """The names that stood over more than one column."""
    present = set(names)
    return tuple(name for name in names if f"{name}.1" in present)


def find_columns(wanted: Iterable[str], names: Sequence[str]) -> list[str]:
    """The table's name for each wanted one, forgiving case and spaces.

    Raises `ValueError`, with the nearest name as a hint, unless each has exactly one.
    """
    wanted, present = list(wanted), set(names)
    if present.issuperset(wanted):
        return wanted
    free: dict[str, list[str]] = {}
    for name in sorted(present.difference(wanted)):
        free.setdefault(_forgiving(name), []).append(name)
    found: dict[str, str] = {}
    for name in dict.fromkeys(wanted):
        match [name] if name in present else free.pop(_forgiving(name), []):
            case [only]:
                found[name] = only
            case [_, *_] as several:
                raise ValueError(f"Column {name!r} could be any of {listing(several)}.")
    if missing := [name for name in wanted if name not in found]:
        nearest = difflib.get_close_matches(_forgiving(missing[0]), free, n=1)
        advice = (
            f"Did you mean {free[nearest[0]][0]!r}?"
            if nearest
            else f"Its columns are {listing(names)}."
        )
        raise ValueError(f"The table has no column {listing(missing)}. {advice}")
    return [found[name] for name in wanted]


def count_found(wanted: Iterable[str], cells: Iterable[str]) -> int:
    return len(set(map(_forgiving, wanted)).intersection(map(_forgiving, cells)))


def _forgiving(name: str) -> str:
    return re.sub("[_ ]", "", plain_spelling(name))
