"""Any source of a table, opened by what it holds and not by its name."""

import codecs
import os
import shutil
import sys
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import BadZipFile

import polars as pl

from sapwood._table import limits
from sapwood._table.formats.delimited import open_delimited
from sapwood._table.formats.frames import open_frame
from sapwood._table.formats.records import is_json, open_json, open_parquet
from sapwood._table.formats.text import TextFile, guess_encoding
from sapwood._table.sheet import Batch, Options, Sheet

STANDARD_INPUT = "-"
_WORKBOOKS = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_DAMAGE = pl.exceptions.PolarsError, pl.exceptions.PanicException, EOFError, BadZipFile, zlib.error


@contextmanager
def open_sheet(
    source: Any, options: Options, wanted: Sequence[str] = (), *, whole: bool = False
) -> Iterator[Sheet]:
    """`wanted` are names that the table should have. `whole` says that it must fit in memory."""
    if not isinstance(source, str | os.PathLike):
        yield open_frame(source)
        return
    label = "standard input" if str(source) == STANDARD_INPUT else str(source)
    with _on_disk(source) as path:
        with _naming(label):
            sheet = _open_file(path, options, wanted)
            limits.check_memory(sheet.size if whole else 0)

        def batches(some: Sequence[str]) -> Iterator[Batch]:
            size = 0
            with _naming(label):
                for batch in sheet.batches(some):
                    size += sum(8 * len(cells) for cells in batch.values()) if whole else 0
                    limits.check_memory(size)
                    yield batch

        yield replace(sheet, batches=batches)


def _open_file(path: Path, options: Options, wanted: Sequence[str]) -> Sheet:
    with path.open("rb") as file:
        start = file.read(5)
    if start.startswith(_WORKBOOKS):
        from sapwood._table.formats.workbooks import open_workbook

        return open_workbook(path, options, wanted)
    if options.sheet is not None:
        raise ValueError("it is not a workbook, so --sheet has no meaning.")
    if start == b"PAR1\x15":
        return open_parquet(path)
    try:
        encoding = codecs.lookup(options.encoding or guess_encoding(path)).name
        "a".encode(encoding)  # some codecs are not for text
    except LookupError:
        raise ValueError(f"{options.encoding!r} is not the name of an encoding.") from None
    text = TextFile(path, encoding)
    return open_json(text) if is_json(text) else open_delimited(text, options, wanted)


@contextmanager
def _on_disk(source: str | os.PathLike[str]) -> Iterator[Path]:
    """A pipe is copied to a file, since a table may be read twice."""
    if str(source) != STANDARD_INPUT and (path := Path(source).expanduser()).is_file():
        yield path
        return
    with ExitStack() as stack:
        is_input = str(source) == STANDARD_INPUT
        stream = sys.stdin.buffer if is_input else stack.enter_context(path.open("rb"))
        copy = Path(stack.enter_context(TemporaryDirectory(prefix="sapwood-")), "table")
        with copy.open("wb") as file:
            shutil.copyfileobj(stream, file)
        yield copy


@contextmanager
def _naming(label: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"Cannot read {label}: {error}") from None
    except (*_DAMAGE, OSError) as error:
        if isinstance(error, OSError) and error.filename:
            raise
        reason = str(error).partition("\n")[0][:200].rstrip(".")
        raise ValueError(f"Cannot read {label}: it is damaged or cut short ({reason}).") from None
