"""Where a table starts, below any title, and what its columns are called."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, zip_longest

from sapwood._table import limits
from sapwood._table.cells.numbers import CURRENCY_CODES
from sapwood._table.cells.words import NO_VALUE
from sapwood._table.findings import Finding, counted, listing
from sapwood._table.names import count_found, distinct_names

HEAD_ROWS = 200
"""The names must be among so many rows from the top."""
_MOST_PREAMBLE, _SHORT_UNIT, _FEW_DETAILS = 30, 3, 2
_A_VALUE = re.compile(rf"(?:(?:{CURRENCY_CODES}) |[A-Z]{{1,2}}\$)?[\s(+\-\u2212$€£₩¥₹\\.]*\d")
_A_BOUND = re.compile(r"[<>≤≥~]")
# As SQL clients and Markdown draw it. A few dashes alone may be missing values.
_A_RULE = re.compile(r"(?=.*(----|:-|-:|-\+-)|\|---)[-+:|]+")
_A_NUMBER = re.compile(r"[-+]?[\d.,]+")
_A_YEAR = re.compile(r"(19|20)[0-9]{2}")
_A_UNIT = re.compile(r"\(.*\)|\[.*\]|-|")

Row = Sequence[str]


@dataclass(frozen=True)
class Header:
    cells: list[str]
    start: int
    """The place of the first row of values."""
    findings: list[Finding]

    def names(self, width: int) -> list[str]:
        limits.check_columns(width)
        return distinct_names([*self.cells, *[""] * width][:width])


def find_header(head: Sequence[Row], wanted: Sequence[str], given: int | None) -> Header:
    """`wanted` are names that the table should have. `given` counts from 1, or is 0 for none."""
    limits.check_columns(max(map(len, head), default=0))
    rows = [[cell.strip() for cell in row] for row in head]
    if not any(map(any, rows)):
        raise ValueError("it is empty.")
    if given == 0:
        return Header([], 0, [])
    if given and given > HEAD_ROWS:
        raise ValueError(
            f"the names must be in its first {HEAD_ROWS} rows, and not in row {given}."
        )
    if given and given > len(rows):
        raise ValueError(f"it has no row {given} to take the names from.")
    shape = _Shape(rows)
    at = given - 1 if given else _choose(rows, shape, wanted)
    cells, findings = rows[at], []
    if title := [" ".join(filter(None, row)) for row in rows[:at] if any(row)]:
        message = (
            f"Took the names from row {at + 1}, and skipped {counted(len(title), 'row')} above it: "
            f"{listing(title, 2)}. --header-row overrules that."
        )
        findings.append(Finding("layout", None, message))
    if twins := [name for name, count in Counter(filter(None, cells)).items() if count > 1]:
        message = f"Several columns are named {listing(twins)}. The later ones got '.1', '.2', ..."
        findings.append(Finding("layout", None, message))
    has_units = at + 2 < len(rows) and shape.holds_units(rows[at + 1], cells)
    has_rule = at + 1 < len(rows) and _A_RULE.fullmatch("|".join(rows[at + 1])) is not None
    if has_rule:
        findings.append(Finding("layout", None, f"Skipped row {at + 2}, which is a ruled line."))
    elif has_units:
        units = listing(list(filter(None, rows[at + 1])), 4)
        findings.append(Finding("layout", None, f"Skipped row {at + 2}, which has units: {units}."))
    return Header(cells, at + 1 + (has_rule or has_units), findings)


class _Shape:
    """What the rows of values are like, judged by the lower part of the head."""

    def __init__(self, rows: list[list[str]]) -> None:
        filled = [row for row in rows if any(row)]
        lower = filled[min(len(filled) // 2, _MOST_PREAMBLE) :]
        columns = [
            [cell for cell in column if cell.lower() not in NO_VALUE and cell]
            for column in zip_longest(*lower, fillvalue="")
        ]
        self.numeric = {
            at
            for at, cells in enumerate(columns)
            if cells and sum(map(_is_value, cells)) > 0.8 * len(cells)
        }
        self.length = Counter(map(len, lower)).most_common(1)[0][0]
        commonest = max((n, count) for count, n in Counter(map(_n_filled, lower)).items())[1]
        # A ragged row or a note at the side must not pass for the table's width.
        self.half = sum(2 * len(cells) > 0.1 * len(lower) for cells in columns) // 2
        self.full = min(max(commonest, self.half + 1), max(map(_n_filled, filled)))

    def has_values(self, row: Row) -> bool:
        return any(_is_value(cell) for at, cell in enumerate(row) if at in self.numeric)

    def has_names(self, row: Row) -> bool:
        """Whether it has words wherever the table has numbers."""
        return bool(self.numeric) and self.numeric <= set(_worded(row))

    def has_odd_names(self, row: Row) -> bool:
        """Whether it has names that start with digits, as "1st floor" among words, or years."""
        cells = [cell for at, cell in enumerate(row) if at in self.numeric]
        years = [int(cell) for cell in cells if _A_YEAR.fullmatch(cell)]
        are_years = len(years) > 2 and {abs(b - a) for a, b in pairwise(years)} == {1}
        return are_years or 2 * len(_worded(cells)) > len(cells)

    def holds_units(self, row: Row, names: Row) -> bool:
        units = [row[at] for at in self.numeric.intersection(_worded(row))]
        if not units or self.has_values(row) or any(map(_A_BOUND.match, units)):
            return False
        # A name that is merged down over the row of units is in both.
        others = (c for at, c in enumerate(row) if at not in self.numeric and c not in names)
        are_bracketed = all(map(_A_UNIT.fullmatch, units))
        are_several = len(units) > 1 or (len(row) > 2 and len(units[0]) <= _SHORT_UNIT)
        return (are_bracketed or are_several) and all(map(_A_UNIT.fullmatch, others))


def _choose(rows: list[list[str]], shape: _Shape, wanted: Sequence[str]) -> int:
    at = _by_shape(rows, shape)
    found = [count_found(wanted, row) for row in rows[:_MOST_PREAMBLE]]
    best = found.index(max(found))
    is_likely = not shape.has_names(rows[at]) or (best < at and shape.has_names(rows[best]))
    if found[best] > count_found(wanted, rows[at]) and is_likely:
        return best
    cells = list(filter(None, rows[at]))
    are_numbers = all(map(_A_NUMBER.fullmatch, cells)) and not count_found(wanted, cells)
    # Frames are often saved with columns named 0, 1, 2, and tables by year have years.
    steps = {int(b) - int(a) for a, b in pairwise(cells) if (a + b).isdecimal()}
    if are_numbers and steps != {1}:
        raise ValueError(
            f"row {at + 1} has numbers where the names should be. Pass --header-row 0 if the "
            f"columns have no names, or --header-row {at + 1} if these are they."
        )
    return at


def _by_shape(rows: list[list[str]], shape: _Shape) -> int:
    filled = [at for at, row in enumerate(rows) if any(row) and not _is_comment(row, shape)]
    full = [at for at in filled if _n_filled(rows[at]) >= shape.full] or filled or [0]
    first = full[0]
    # Details of an export are as wide as a narrow table, but are set off from it.
    for n_between, at in enumerate(full[1:]):
        if n_between > _FEW_DETAILS and all(
            shape.has_values(rows[a]) for a in full[1:][:n_between]
        ):
            break  # those are the table's rows, and a later gap is only an empty row
        is_set_off = at < _MOST_PREAMBLE and not any(rows[at - 1]) and rows[at] != rows[first]
        if is_set_off and shape.has_names(rows[at]) and at != filled[-1]:
            return at
    above = [at for at in filled if at < first]
    if shape.has_names(rows[first]) and not (
        above and shape.holds_units(rows[first], rows[above[-1]])
    ):
        return first
    if shape.has_values(rows[first]) and shape.has_odd_names(rows[first]):
        return first
    # A frame's index has no name.
    top = rows[above[0]] if above else []
    if not shape.numeric and len(top) == shape.length > 2 and not top[0] and all(top[1:]):
        return above[0]
    # The first full row has values, so the names are above it, with a blank among them.
    for at in above[::-1]:
        row = rows[at]
        is_title = _n_filled(row) == 1 and (bool(row[0]) or len(row) > 2)
        if not is_title and _n_filled(row) >= shape.half and not shape.has_values(row):
            return at if shape.numeric or at == first - 1 else first
    return first


def _is_comment(row: Row, shape: _Shape) -> bool:
    return bool(row) and row[0].startswith(("#", "```")) and len(row) != shape.length


def has_words(row: Row) -> bool:
    return any(any(map(str.isalpha, row[at])) for at in _worded(row))


def _is_value(cell: str) -> bool:
    return _A_VALUE.match(cell) is not None


def _n_filled(row: Row) -> int:
    return sum(map(bool, row))


def _worded(row: Row) -> list[int]:
    return [
        at
        for at, cell in enumerate(row)
        if cell and not _is_value(cell) and cell.lower() not in NO_VALUE
    ]
