"""A whole table, with each column read as what it holds."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from sapwood._core.caller import warn
from sapwood._core.threads import count_threads, run
from sapwood._table.cells import numbers
from sapwood._table.cells.kinds import (
    KIND_OF_STYLE,
    KINDS,
    Reading,
    Study,
    kind_of,
    study,
    unreadable,
)
from sapwood._table.cells.styles import STYLES, proven_style, settle
from sapwood._table.cells.vocabulary import Vocabulary
from sapwood._table.cells.words import as_text
from sapwood._table.findings import Finding, counted, listing
from sapwood._table.formats.body import is_empty
from sapwood._table.formats.files import open_sheet
from sapwood._table.gathering import gather
from sapwood._table.names import UNNAMED, find_columns
from sapwood._table.sheet import Batch, Form, Options, Sheet

_FEWEST_SUMMED = 5


@dataclass(frozen=True)
class Table:
    form: Form
    height: int
    columns: dict[str, Reading]
    written: Batch
    """The columns that were asked for as they were written."""
    styles: dict[str, str]
    """The style of each column of numbers or dates that showed one."""
    findings: list[Finding]


def read_table(
    source: Any,
    *,
    encoding: str | None = None,
    separator: str | None = None,
    sheet: str | int | None = None,
    header_row: int | None = None,
    types: Mapping[str, str] | None = None,
    verbose: bool = False,
) -> pl.DataFrame:
    """Read a table as people save it, and give each column the type of what it holds.

    Parameters
    ----------
    source : path, "-", DataFrame or dict
        CSV or TSV, gzipped or not; an Excel workbook; Parquet; or JSON Lines. "-" is standard
        input. The text in a frame's columns is read as a file's would be.
    encoding : str, optional
        Such as "cp949". By default it is guessed.
    separator : str, optional
        One character, or "comma", "semicolon", "tab", "bar" or "space". By default it is guessed.
    sheet : str or int, optional
        A sheet's name, or its number from 1. By default the first that shows a table.
    header_row : int, optional
        The row that has the names, counted from 1, or 0 if none does. By default it is found.
    types : dict, optional
        For some columns, the kind to read them as: "number", "date", "time", "boolean",
        "category", "code" or "text". "decimal-point" and "decimal-comma" also say how numbers are
        written, and "dmy", "mdy" and "ymd" how dates are.
    verbose : bool, default=False
        Print each decision in a line. Cells that could not be read give a warning in any case.

    Returns
    -------
    polars.DataFrame

    Raises
    ------
    ValueError
        If the file is damaged, past a limit or truly ambiguous. The message names the cause.

    Examples
    --------
    >>> sapwood.read_table("examples/penguins.csv", types={"year": "category"}).shape
    (344, 8)
    """
    options = Options(encoding, separator, sheet, header_row, types)
    with open_sheet(source, options, list(options.types or ()), whole=True) as opened:
        table = read_sheet(opened, options, opened.names)
    if verbose:
        kinds = {name: reading.kind for name, reading in table.columns.items()}
        lines = [f"Read {table.form}.", *describe_kinds(kinds)]
        print(*lines, *(finding.message for finding in table.findings), sep="\n")
    for finding in table.findings:
        if finding.kind == "unreadable":
            warn(finding.message)
    return pl.DataFrame([reading.values.rename(name) for name, reading in table.columns.items()])


def describe_kinds(kinds: Mapping[str, str]) -> list[str]:
    by_kind = {kind: [name for name in kinds if kinds[name] == kind] for kind in KINDS}
    return [f"As {kind}: {listing(names)}." for kind, names in by_kind.items() if names]


def asked_types(options: Options, names: Sequence[str]) -> dict[str, str]:
    """The user's kind or style for some columns, by the table's own names."""
    types = {name: kind.strip().lower() for name, kind in (options.types or {}).items()}
    for kind in types.values():
        if kind not in (known := [*KINDS, *KIND_OF_STYLE]):
            raise ValueError(f"Unknown type {kind!r}. Choose from {listing(known)}.")
    return dict(zip(find_columns(types, names), types.values(), strict=True))


def read_sheet(
    sheet: Sheet,
    options: Options,
    names: Sequence[str],
    as_written: Collection[str] = (),
    n_jobs: int | None = None,
) -> Table:
    """Read the columns of these `names`."""
    asked, threads = asked_types(options, sheet.names), count_threads(n_jobs)
    named, may_be_untidy = {*asked, *as_written}, sheet.form.format in ("CSV", "Excel")
    cells, has_point = gather(sheet, names, named, threads)
    findings = sheet.notes()
    if may_be_untidy and cells:
        cells = _without_empty_parts(cells, named, findings)

    def look(name: str) -> Study | Reading:
        return _look(name, cells[name], asked.get(name))

    looks = dict(zip(cells, run(look, list(cells), threads), strict=True))
    studies = {name: each for name, each in looks.items() if isinstance(each, Study)}
    styles = _settle_all(studies, asked, has_point, sheet.form)
    read = run(lambda name: studies[name].read(styles.get(name)), list(studies), threads)
    columns = {name: each for name, each in looks.items() if isinstance(each, Reading)}
    columns |= zip(studies, read, strict=True)
    columns = {name: columns[name] for name in cells}
    for name, reading in columns.items():
        findings += reading.findings
        if (unread := reading.unread) is not None:
            examples = unread.unique(maintain_order=True).to_list()
            findings.append(unreadable(name, reading.kind, len(unread), examples))

    shown = {name: style for name, style in styles.items() if _shows_style(studies[name])}
    shown |= dict.fromkeys(has_point, numbers.POINT)
    height = len(next(iter(cells.values()), ()))
    table = Table(sheet.form, height, columns, {n: cells[n] for n in as_written}, shown, findings)
    return _without_sums(table) if may_be_untidy else table


def _without_empty_parts(cells: Batch, needed: set[str], findings: list[Finding]) -> Batch:
    for name in [name for name in cells if name.startswith(UNNAMED) and name not in needed]:
        if len(cells) > 1 and is_empty([cells[name]]).all():
            del cells[name]
    empty = is_empty(list(cells.values()))
    if len(cells) == 1 or not empty.any():
        return cells
    findings.append(Finding("layout", None, f"Skipped {counted(int(empty.sum()), 'empty row')}."))
    return {name: column.filter(~empty) for name, column in cells.items()}


def _look(name: str, cells: pl.Series, asked: str | None) -> Study | Reading:
    held, kind = kind_of(cells), KIND_OF_STYLE.get(asked or "", asked)
    if held == "object" or (held not in (None, "category") and kind in (None, held)):
        return Reading(cells, str(held))
    text = cells if held is None else as_text(cells)
    return Study(Vocabulary(name, text), chosen) if (chosen := kind or held) else study(name, text)


def _settle_all(
    studies: dict[str, Study], asked: dict[str, str], has_point: list[str], form: Form
) -> dict[str, str]:
    styles = {name: asked[name] for name in studies if asked.get(name) in KIND_OF_STYLE}
    open_ones = [name for name in studies if studies[name].kind in STYLES and name not in styles]
    proven = {proven_style(studies[name].evidence) or "" for name in open_ones}
    proven |= {*styles.values(), *([numbers.POINT] if has_point else [])}
    return styles | {
        name: settle(name, studies[name].evidence, proven, form.separator) for name in open_ones
    }


def _shows_style(study: Study) -> bool:
    return study.evidence.disputed(STYLES[study.kind]) is not None


def _without_sums(table: Table) -> Table:
    """Drop a last row that has nothing but the sums of columns, and perhaps a label."""
    last = [each for each in table.columns.values() if table.height and each.values[-1] is not None]
    sums = [each.values for each in last if each.kind == "number"]
    if table.height <= _FEWEST_SUMMED or not sums or len(last) - len(sums) > 1:
        return table
    for values in sums:
        total, others = values[-1], values.head(-1).cast(pl.Float64)
        is_sum = abs(others.sum() - total) <= 1e-6 * abs(total)
        if not is_sum or (others != 0).sum() < _FEWEST_SUMMED:
            return table
    finding = Finding("layout", None, "Skipped the last row, which has the sums of the others.")
    return replace(
        table,
        height=table.height - 1,
        columns={
            n: replace(each, values=each.values.head(-1)) for n, each in table.columns.items()
        },
        written={name: cells.head(-1) for name, cells in table.written.items()},
        findings=[*table.findings, finding],
    )
