"""A file of text, gzipped or not, in blocks of whole lines."""

import gzip
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO, Any

from sapwood._table import limits

BLOCK = 2**23
"""In characters."""
_SAMPLE_LINES = 2000
_USUAL_ENCODINGS = (
    "ascii utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 cp1252 cp949 cp932 gb18030 big5 "
    "cp1250 cp1251 cp1253 cp1254"
)


@dataclass(frozen=True)
class TextFile:
    path: Path
    encoding: str

    @contextmanager
    def open(self) -> Iterator["Reader"]:
        try:
            with _open(self.path, "rt", encoding=self.encoding) as stream:
                yield Reader(stream, self.path.stat().st_size)
        except UnicodeError:
            raise ValueError(not_text(self.encoding)) from None


@dataclass
class Reader:
    """Any line end reads as a line feed."""

    stream: IO[str]
    file_size: int
    n_read: int = 0

    def line(self) -> str:
        line = self._counted(self.stream.readline(limits.MOST_LINE_LENGTH + 1))
        if len(line) > limits.MOST_LINE_LENGTH:
            raise ValueError(
                f"a line is longer than the limit of {limits.MOST_LINE_LENGTH:,} characters."
            )
        return line

    def block(self) -> str:
        return self._counted(self.stream.read(BLOCK)) + self.line()

    def _counted(self, text: str) -> str:
        self.n_read += len(text)
        limits.check_expansion(self.n_read, self.file_size)
        return text


def guess_encoding(path: Path) -> str:
    with _open(path, "rb") as stream:
        sample = _telling_cells(stream.read(BLOCK) + stream.readline(BLOCK))
    if not sample:
        return "utf-8"
    import chardet  # slow to import

    guess = chardet.detect(sample, include_encodings=_USUAL_ENCODINGS.split(), compat_names=False)
    return guess["encoding"] or "utf-8"


def _telling_cells(head: bytes) -> bytes:
    """Digits and English words say nothing of an encoding, and drown the few cells that do."""
    if b"\0" in head:
        return head[:BLOCK]
    lines = islice((line for line in head.splitlines() if not line.isascii()), _SAMPLE_LINES)
    cells = re.split(b"[,;\t]", b",".join(lines))
    return b" ".join(dict.fromkeys(cell for cell in cells if not cell.isascii()))


def not_text(encoding: str) -> str:
    return (
        f"it is not Parquet, a workbook, or text in {encoding}. If it is text, name its encoding, "
        "as in --encoding cp949 or --encoding cp1252."
    )


def _open(path: Path, mode: str, **options: Any) -> IO[Any]:
    with path.open("rb") as file:
        opener: Any = gzip.open if file.read(2) == b"\x1f\x8b" else open
    return opener(path, mode, **options)
