"""CSV and its kin. polars parses a block that is regular, and Python's `csv` any other.

polars alone would pad a short row in silence, and join the rows between two stray quotation marks.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice, pairwise
from typing import Any

import numpy as np
import polars as pl

from sapwood._core.arrays import Integers
from sapwood._table import limits
from sapwood._table.findings import Finding, counted
from sapwood._table.formats.body import BLANK_LINE, FAULT, as_block, tidy
from sapwood._table.formats.header import HEAD_ROWS, find_header
from sapwood._table.formats.text import BLOCK, Reader, TextFile, not_text
from sapwood._table.sheet import SEPARATORS, Form, Options, Sheet

_DIALECT_SAMPLE = 30_000
_LINES_IN_A_CELL = 1000
_ANNOUNCED = re.compile(r'"?sep=(.)"?\n')
_ONE_NUMBER = re.compile(r"\D{0,3}\d[\d. ]*(,\d+)*[\d.]*\D{0,3}")
_ODD_QUOTING = re.compile(r"""\\"|^'""", re.MULTILINE)
_ZLIB = b"x^", b"x\x01"  # polars tries to unpack what starts so
_LINE_FEED = ord("\n")


@dataclass(frozen=True)
class _Dialect:
    separator: str
    quote: str | None = '"'
    escape: str | None = None

    def rows(self, lines: Iterable[str], *, strict: bool) -> Any:
        csv.field_size_limit(max(csv.field_size_limit(), limits.MOST_CELL_LENGTH))
        mark = re.escape(self.separator)
        # Spaces after a closing quotation mark, and not after a doubled one within a cell.
        padded = re.compile(f'((?<!")"(?:"")*|(?<![^ {mark}])"") +(?={mark}|$)')
        return csv.reader(
            (
                padded.sub(r"\1", line) if '" ' in line and self.separator != " " else line
                for line in lines
            ),
            delimiter=self.separator,
            quotechar=self.quote,
            escapechar=self.escape,
            quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            skipinitialspace=True,
            strict=strict,
        )


def open_delimited(file: TextFile, options: Options, wanted: Sequence[str]) -> Sheet:
    with file.open() as reader:
        lines = _head(reader)
    if lines and "\0" in lines[0]:
        raise ValueError(not_text(file.encoding))
    dialect = _choose_dialect(lines, options.separator)
    rows, ends = [], [0]
    try:
        for row in islice(parsed := dialect.rows(lines, strict=False), HEAD_ROWS):
            rows.append(row)
            ends.append(parsed.line_num)
    except csv.Error as error:
        raise _broken(error, ends[-1] + 1) from None
    header = find_header(rows, wanted, options.header_row)
    width, findings = _width(header.cells, rows[header.start :]), list(header.findings)
    starts = [lines[end] for end in ends[:-1]]
    if header.start and _has_row_names(width, rows[header.start - 1 :], starts[header.start - 1 :]):
        header, width = replace(header, cells=["", *header.cells]), width + 1
        findings.append(Finding("layout", None, "Took the first column for R's row names."))

    def blocks() -> Iterator[pl.DataFrame]:
        with file.open() as reader:
            for _ in range(ends[header.start]):
                reader.line()
            yield from _blocks(reader, dialect, width, ends[header.start])

    form = Form("CSV", file.encoding, dialect.separator)
    names, size = header.names(width), file.path.stat().st_size
    batches = partial(tidy, header=header, labels=options.labels, findings=findings)
    return Sheet(form, names, lambda some: batches(blocks(), columns=some), findings, size)


def _head(reader: Reader) -> list[str]:
    lines: list[str] = []
    while len(lines) < 2 * HEAD_ROWS and reader.n_read < limits.MOST_LINE_LENGTH:
        if not (line := reader.line()):
            break
        lines.append(_as_text(line).lstrip("\ufeff"))
    return lines


def _choose_dialect(lines: list[str], given: str | None) -> _Dialect:
    if lines and (announced := _ANNOUNCED.fullmatch(lines[0])):
        given, lines[0] = given or announced[1], "\n"
    given = given and (SEPARATORS | {"\\t": "\t"}).get(given.lower(), given)
    if given is not None and (len(given) != 1 or given in '"\r\n' or not given.isascii()):
        raise ValueError(f"the separator must be one character, or one of {', '.join(SEPARATORS)}.")
    sample = "".join(lines)[:_DIALECT_SAMPLE]
    sample = sample[: sample.rfind("\n") + 1] or sample
    marks = [given] if given else _likely_separators(sample)
    if marks in ([], [","], [";"]) and not _ODD_QUOTING.search(sample):  # saves a slow import
        dialect = _Dialect("".join(marks) or ",")
    else:
        dialect = _detect(sample, marks or [","])
    is_one = not given and (_is_one_column(lines) or _are_phrases(sample, dialect.separator))
    return replace(dialect, separator="\t") if is_one else dialect


def _likely_separators(sample: str) -> list[str]:
    """A tab or semicolon that every line has equally often beats commas, which may be decimal."""
    lines = _bare_lines(sample)
    for mark in "\t;":
        if len(lines) > 1 and mark in lines[0] and len({line.count(mark) for line in lines}) == 1:
            return [mark]
    return [mark for mark in ",;\t|" if mark in sample]


def _are_phrases(sample: str, separator: str) -> bool:
    """Whether it is one column of text, in which the separator comes and goes."""
    counts = [line.count(separator) for line in _bare_lines(sample)]
    lower = counts[len(counts) // 2 :]
    comes_back = any(later and not earlier for earlier, later in pairwise(lower))
    if not comes_back or counts[0]:
        return False
    return 2 * max(Counter(filter(None, lower)).values()) <= len(lower)


def _bare_lines(sample: str) -> list[str]:
    return [line for line in re.sub('"[^"]*"', "x", sample).split("\n") if line.strip()]


def _detect(sample: str, marks: list[str]) -> _Dialect:
    import clevercsv

    found = clevercsv.Detector().detect(sample.replace("\0", ""), delimiters=marks)
    separator = (found and found.delimiter) or max(marks, key=sample.count)
    if found is None or '"' not in sample:
        return _Dialect(separator, (found and found.quotechar == "'" and "'") or '"')
    escape = "\\" if found.escapechar == "\\" and found.quotechar == '"' else None
    # Only exports with tabs leave a cell that starts with a quotation mark unquoted.
    return _Dialect(separator, None if separator == "\t" and not found.quotechar else '"', escape)


def _is_one_column(lines: list[str]) -> bool:
    """Whether the only commas are those of one column of numbers."""
    name, *cells = [line.strip() for line in lines if line.strip()] or [""]
    is_plain = not re.search('[,;\t|"]', name + "".join(cells).replace(",", ""))
    return is_plain and "," in "".join(cells) and all(map(_ONE_NUMBER.fullmatch, cells))


def _width(names: list[str], rows: list[list[str]]) -> int:
    """That of the names, unless they and the rows differ by a separator at the end."""
    rows = [row for row in rows if "".join(row).strip()]
    if not rows:
        return len(names)
    ((usual, count),) = Counter(map(len, rows)).most_common(1)
    surplus = chain(names[usual:], *(row[len(names) :] for row in rows))
    return usual if not names or (count > 1 and not "".join(surplus).strip()) else len(names)


def _has_row_names(width: int, rows: list[list[str]], lines: list[str]) -> bool:
    """R's `write.table` quotes them and the names, and gives their column no name."""
    is_longer = {len(row) for row in rows[1:] if row} == {width + 1}
    return is_longer and all(line.startswith(('"', "\n")) for line in lines)


def _as_text(line: bytes) -> str:
    return line.decode().replace("\r\n", "\n")


def _blocks(reader: Reader, dialect: _Dialect, width: int, line: int) -> Iterator[pl.DataFrame]:
    data = reader.block()
    if not data:
        yield as_block([], width, [])
    while data:
        quotes = _places(dialect.quote, data)
        if len(quotes) % 2:
            data += _rest_of_cell(reader, str(dialect.quote).encode())
            quotes = _places(dialect.quote, data)
        block, n_lines = _parse_regular(data, quotes, dialect, width)
        if block is None:
            block, n_lines = _parse_any(data, reader, dialect, width, line)
        line += n_lines
        yield block
        data = reader.block()


def _places(mark: str | None, data: bytes) -> Integers:
    if mark is None or mark.encode() not in data:
        return np.empty(0, np.int64)
    return np.flatnonzero(np.frombuffer(data, np.uint8) == ord(mark))


def _rest_of_cell(reader: Reader, quote: bytes) -> bytes:
    lines: list[bytes] = []
    for line in islice(iter(reader.line, b""), _LINES_IN_A_CELL):
        lines.append(line)
        if line.count(quote) % 2:
            break
    return b"".join(lines)


def _parse_regular(
    data: bytes, quotes: Integers, dialect: _Dialect, width: int
) -> tuple[pl.DataFrame | None, int]:
    """The block and its number of lines, unless it has a row of another length or an odd quote."""
    if width == 1 or dialect.escape or dialect.separator == " " or data.startswith(_ZLIB):
        return None, 0
    codes = np.frombuffer(data, np.uint8)
    beside = np.concat([quotes[::2] - 1, quotes[1::2] + 1])
    edges = list(f"{dialect.separator}{dialect.quote or ''}\r\n".encode())
    if len(quotes) % 2 or not np.isin(codes.take(beside, mode="clip"), edges).all():
        return None, 0
    try:
        block = pl.read_csv(
            data,
            has_header=False,
            schema=dict.fromkeys(map(str, range(width)), pl.String),
            separator=dialect.separator,
            quote_char=dialect.quote,
        )
    except pl.exceptions.PolarsError:
        return None, 0
    if block.to_series(-1).has_nulls():  # as it would after a short row
        is_separator = codes == ord(dialect.separator)
        quoted = np.add.reduceat(is_separator, quotes, dtype=np.uint32)[::2].sum()
        if np.count_nonzero(is_separator) - quoted != block.height * (width - 1):
            return None, 0
    n_lines = int(np.count_nonzero(codes == _LINE_FEED))
    span = limits.MOST_CELL_LENGTH // 2
    has_long_line = any(data.find(b"\n", at, at + span) < 0 for at in range(0, len(data), span))
    if has_long_line or n_lines > block.height:
        limits.check_cell(
            block.select(pl.max_horizontal(pl.all().str.len_chars().max())).item() or 0
        )
    return block.with_columns(pl.lit(None, pl.String).alias(FAULT)), n_lines


def _parse_any(
    data: bytes, reader: Reader, dialect: _Dialect, width: int, line: int
) -> tuple[pl.DataFrame, int]:
    lines = io.StringIO(data.decode(), newline=None).readlines()
    parsed = dialect.rows(chain(lines, map(_as_text, iter(reader.line, b""))), strict=True)
    rows, faults, start = [], list[str | None](), line + 1
    try:
        for row in parsed:
            faults.append(None if len(row) == width else _fault(row, width, start, dialect))
            rows.append(row if len(row) == width else [*row, *[""] * width][:width])
            start = line + parsed.line_num + 1
            if parsed.line_num >= len(lines):
                break
    except csv.Error as error:
        raise _broken(error, start) from None
    if width == 1:  # there a blank line is a missing value, unless no value follows
        last = max((at for at, fault in enumerate(faults) if fault is None), default=0)
        last = len(faults) if len(data) >= BLOCK else last
        faults[:last] = [fault or None for fault in faults[:last]]
    return as_block(rows, width, faults), parsed.line_num


def _fault(row: list[str], width: int, line: int, dialect: _Dialect) -> str:
    if not "".join(row).strip():
        return BLANK_LINE
    advice = (
        f"Put quotation marks around cells that hold {dialect.separator!r}, or pass --separator."
        if len(row) > width
        else "Complete it or remove it."
    )
    return f"line {line:,} has {counted(len(row), 'cell')}, but the table has {width}. {advice}"


def _broken(error: csv.Error, line: int) -> ValueError:
    if "field limit" in str(error):
        return ValueError(
            f"a cell on line {line:,} is longer than the limit of {limits.MOST_CELL_LENGTH:,} "
            "characters, or its quotation mark is never closed."
        )
    return ValueError(f"a quotation mark on line {line:,} is not closed where its cell ends.")
