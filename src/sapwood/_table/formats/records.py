"""The formats that have types of their own: Parquet, and JSON with an object for each row."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import polars as pl

from sapwood._table import limits
from sapwood._table.formats.text import TextFile
from sapwood._table.sheet import Batch, Form, Sheet

_CELLS_IN_A_BATCH = 2**22
_NOT_FINITE = {b"NaN": b"null", b"Infinity": b'"inf"', b"-Infinity": b'"-inf"'}
_STRING_OR_NOT_FINITE = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|NaN|-?Infinity')
_OPENING = re.compile(rb'\s*(\[\s*)?\{\s*"[^\n]*?"\s*:')


def open_parquet(path: Path) -> Sheet:
    rows = pl.scan_parquet(path.absolute(), glob=False)
    names, height = rows.collect_schema().names(), rows.select(pl.len()).collect().item()
    limits.check_columns(len(names))
    place = {name: at for at, name in enumerate(names)}

    def batches(some: Sequence[str]) -> Iterator[Batch]:
        chosen = rows.select(pl.nth([place[name] for name in some]))
        size = max(_CELLS_IN_A_BATCH // len(some), 1)
        parts = chosen.collect_batches(chunk_size=size) if height > size else [chosen.collect()]
        for part in parts:
            yield _checked(dict(zip(some, part.get_columns(), strict=True)))

    return Sheet(Form("Parquet"), names, batches, size=8 * height * len(names))


def is_json(file: TextFile) -> bool:
    with file.open() as reader:
        return _OPENING.match(reader.line() + reader.line() + reader.line()) is not None


def open_json(file: TextFile) -> Sheet:
    """A key may first appear in any line, so a file of several blocks is read twice."""
    first = list(islice(_json_blocks(file), 2))
    blocks = (lambda: iter(first)) if len(first) == 1 else (lambda: _json_blocks(file))
    names = list(dict.fromkeys(name for block in blocks() for name in block))
    limits.check_columns(len(names))

    def batches(some: Sequence[str]) -> Iterator[Batch]:
        for block in blocks():
            absent = pl.repeat(None, len(next(iter(block.values()))), eager=True)
            yield _checked({name: block.get(name, absent) for name in some})

    return Sheet(Form("JSON", file.encoding), names, batches)


def _json_blocks(file: TextFile) -> Iterator[Batch]:
    with file.open() as reader:
        text = reader.block().lstrip()
        if text.startswith(b"["):
            limits.check_memory(4 * reader.file_size)
            text = b"".join([text, *iter(reader.block, b"")])
            yield _flat(pl.read_json(_strict(text), infer_schema_length=None))
            return
        while text:
            if not text.isspace():
                yield _flat(pl.read_ndjson(_strict(text), infer_schema_length=None))
            text = reader.block()


def _strict(text: bytes) -> bytes:
    """Python writes NaN and Infinity, which are not JSON."""
    if b"NaN" not in text and b"Infinity" not in text:
        return text
    return _STRING_OR_NOT_FINITE.sub(lambda found: _NOT_FINITE.get(found[0], found[0]), text)


def _flat(frame: pl.DataFrame, prefix: str = "") -> Batch:
    """`{"a": {"b": 1}}` has the column "a.b"."""
    columns: Batch = {}
    for cells in frame.get_columns():
        name = prefix + cells.name
        is_nested = cells.dtype == pl.Struct
        columns |= (
            _flat(cells.rename("").struct.unnest(), f"{name}.") if is_nested else {name: cells}
        )
    return columns


def _checked(batch: Batch) -> Batch:
    batch = {name: cells.rename("") for name, cells in batch.items()}
    for cells in batch.values():
        if cells.dtype == pl.String:
            limits.check_cell(cells.str.len_chars().max() or 0)  # type: ignore[arg-type]
    return batch
