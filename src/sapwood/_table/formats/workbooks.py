"""One sheet of an Excel or OpenDocument workbook."""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any
from zipfile import ZipFile, is_zipfile

import polars as pl
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from sapwood._table import limits
from sapwood._table.cells.numbers import from_plain, in_either_style
from sapwood._table.cells.words import plain_spelling
from sapwood._table.findings import Finding, listing
from sapwood._table.formats.body import as_block, tidy
from sapwood._table.formats.header import HEAD_ROWS, find_header
from sapwood._table.names import count_found
from sapwood._table.sheet import Batch, Form, Options, Sheet

_EXACT_INTEGERS = 2**53


def open_workbook(path: Path, options: Options, wanted: Sequence[str]) -> Sheet:
    if is_zipfile(path):
        _check_size(path)
    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        name, values, findings = _choose_sheet(book, options.sheet, wanted)
    except CalamineError as error:
        raise ValueError(f"it is not a workbook that can be opened ({error}).") from None
    rows = [list(map(_as_text, row)) for row in values]
    header = find_header(rows[:HEAD_ROWS], wanted, options.header_row)
    names, body = header.names(len(rows[0])), rows[header.start :]
    findings += header.findings
    (cells,) = tidy(
        [as_block(body, len(names), [None] * len(body))], header, names, options.labels, findings
    )
    # A number that Excel holds as one is in no doubt, whatever the text in other columns is like.
    for column, held in zip(names, zip(*values[header.start :], strict=True), strict=False):
        if float in set(map(type, held)):
            cells[column] = _as_numbers(cells[column], held)

    def batches(some: Sequence[str]) -> Iterator[Batch]:
        yield {column: cells[column] for column in some}

    return Sheet(Form("Excel", sheet=name), names, batches, findings)


def _check_size(path: Path) -> None:
    with ZipFile(path) as archive:
        expanded = sum(member.file_size for member in archive.infolist())
    limits.check_expansion(expanded, path.stat().st_size)
    limits.check_memory(4 * expanded)


def _choose_sheet(
    book: Any, given: str | int | None, wanted: Sequence[str]
) -> tuple[str, list[list[Any]], list[Finding]]:
    """By default the first that shows, and that has the most of the `wanted` columns."""
    sheets = [each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
    names = [each.name for each in sheets]
    load = partial(book.get_sheet_by_name, load_merged_cells=True)
    if given is not None:
        by_name = {str(number): name for number, name in enumerate(names, 1)}
        by_name |= {plain_spelling(name): name for name in names}
        if (name := by_name.get(plain_spelling(str(given)))) is None:
            raise ValueError(f"it has no sheet {given!r}. Its sheets are {listing(names)}.")
        return name, _values(load(name)), []
    shown = [each.name for each in sheets if each.visible == SheetVisibleEnum.Visible]
    filled = [sheet for sheet in map(load, shown) if sheet.height]
    if not filled:
        raise ValueError("it is empty.")

    def worth(sheet: Any) -> tuple[int, bool]:
        head = sheet.to_python(nrows=HEAD_ROWS)
        found = max(count_found(wanted, map(str, row)) for row in head)
        return found, min(sheet.height, sheet.width) > 1

    sheet = max(filled, key=worth)
    others = [each.name for each in filled if each is not sheet]
    message = f"Read sheet {sheet.name!r}, and not {listing(others)}. --sheet overrules that."
    return sheet.name, _values(sheet), [Finding("layout", None, message)] if others else []


def _values(sheet: Any) -> list[list[Any]]:
    """A cell that is merged down some rows holds for each of them."""
    rows = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        for row in rows[top + 1 : bottom + 1] if rows and left < len(rows[0]) else ():
            row[left] = rows[top][left]
    return rows


def _as_text(value: Any) -> str:
    if type(value) is float:
        return (
            str(int(value)) if value.is_integer() and abs(value) < _EXACT_INTEGERS else repr(value)
        )
    if type(value) is timedelta:
        minutes, seconds = divmod(value.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}"
    return str(value).upper() if type(value) is bool else str(value)


def _as_numbers(text: pl.Series, held: Sequence[Any]) -> pl.Series:
    """The numbers, if the sheet `held` none of the cells as text."""
    typed = {cell for cell in held if isinstance(cell, str)}
    filled = text.set(text == "", None)
    numbers = filled.cast(pl.Float64, strict=False)
    if numbers.count() < filled.count() or filled.is_in(list(typed)).any():
        return text.replace({repr(n): in_either_style(n) for n in held if type(n) is float})
    return from_plain(filled)
