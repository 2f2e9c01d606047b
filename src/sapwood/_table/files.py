"""Reading a clean CSV or Parquet file. Any other is refused with the cause, never guessed at."""

import csv
import io
from pathlib import Path

import polars as pl

_OTHER_SEPARATORS = {";": "semicolons", "\t": "tabs", "|": "vertical bars"}
_TOTALS = r"(?i)^\s*((grand |sub)?totals?|sum):?\s*$"
_ADVICE = "Save it as comma-separated UTF-8, with the column names on the first line."
UNNAMED = "Unnamed: 0"
"""The name of a first column that has none, which is how pandas and R write their row labels."""


def read_file(path: Path) -> pl.DataFrame:
    """A Parquet file with its own types, or a CSV file with every column as text."""
    data = path.read_bytes()
    try:
        if data.startswith(b"PAR1\x15"):
            return pl.read_parquet(data)
        return _read_csv(_decode(data))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        reason = str(error).partition("\n")[0][:200]
        raise ValueError(f"Cannot read {path}: {reason}") from None
    except ValueError as error:
        raise ValueError(f"Cannot read {path}: {error}") from None


def _decode(data: bytes) -> str:
    try:
        text = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig").read()
    except UnicodeDecodeError:
        text = None
    if text is None or "\0" in text:
        raise ValueError(f"it is neither Parquet nor text in the UTF-8 encoding. {_ADVICE}")
    if not text or text.isspace():
        raise ValueError("it is empty.")
    return text


def _read_csv(text: str) -> pl.DataFrame:
    data = text.lstrip("\n").encode()
    first_line = data.partition(b"\n")[0].decode()
    for separator, wording in _OTHER_SEPARATORS.items():
        if first_line.count(separator) > first_line.count(","):
            raise ValueError(f"its separator seems to be {wording}, not commas. {_ADVICE}")
    filled = _check_lines(data, skipped=len(text) - len(text.lstrip("\n")))
    try:
        cells = pl.read_csv(data, has_header=False, infer_schema=False)
    except pl.exceptions.ComputeError:
        cells = pl.DataFrame()
    if cells.height != len(filled):  # the two readers differ only over such marks
        raise ValueError('a cell holds a quotation mark (") but is not itself quoted.')
    # In a file of one column, a blank line is a missing value.
    table = _take_header(cells.filter(pl.Series(filled)) if cells.width > 1 else cells)
    _refuse_totals(table)
    return table


def _check_lines(data: bytes, skipped: int) -> list[bool]:
    """Whether each row is more than a blank line. polars alone would pad a short row in silence."""
    reader = csv.reader(io.TextIOWrapper(io.BytesIO(data), encoding="utf-8"), strict=True)
    try:
        width, filled = len(next(reader)), [True]
        for row in reader:
            blank = len(row) <= 1 and not "".join(row).strip()
            if len(row) != width and not blank:
                raise ValueError(
                    f"line {skipped + reader.line_num} has {len(row)} cells, but the first line "
                    f"has {width}. Remove any title or note, and quote cells that hold commas."
                )
            filled.append(not blank)
    except csv.Error as error:
        line = skipped + reader.line_num
        raise ValueError(f"the quoting is broken at or before line {line} ({error}).") from None
    return filled


def _take_header(cells: pl.DataFrame) -> pl.DataFrame:
    columns: dict[str, pl.Series] = {}
    for position, column in enumerate(cells):
        name, body = (column[0] or "").strip(), column.slice(1)
        if not name and (body.fill_null("") == "").all():
            continue
        if not name and position:
            raise ValueError(
                f"column {position + 1} has no name on the first line. "
                "Name it, or remove any title or empty row above the names."
            )
        if name in columns:
            raise ValueError(f"two columns are named {name!r}.")
        columns[name or UNNAMED] = body
    return pl.DataFrame(columns)


def _refuse_totals(table: pl.DataFrame) -> None:
    label = next((cell for cell in table.row(-1) if cell), None) if table.height > 1 else None
    if label and pl.Series([label]).str.contains(_TOTALS).item():
        is_category = any((column.head(-1) == label).any() for column in table)
        if not is_category:
            raise ValueError(f"its last row, {label!r}, seems to hold totals. Remove that row.")
