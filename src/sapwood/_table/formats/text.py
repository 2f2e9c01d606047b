"""A file of text, gzipped or not, in blocks of whole lines."""

import gzip
import io
import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO, Any

from sapwood._table import limits

BLOCK = 2**23
_START, _SAMPLE_LINES = 2**16, 2000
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
        with _open(self.path) as file:
            start = file.read(_START)
            # Decoding and encoding again would take as long as the parsing does.
            is_ready = self.encoding.startswith("utf-8") and not re.search(b"\r[^\n]", start)
            file.seek(len(BOM_UTF8) if is_ready and start.startswith(BOM_UTF8) else 0)
            stream = file if is_ready else io.TextIOWrapper(file, self.encoding)
            try:
                yield Reader(stream, self.path.stat().st_size)
            except UnicodeError:
                raise ValueError(not_text(self.encoding)) from None


@dataclass
class Reader:
    """It gives UTF-8, whatever the file has."""

    stream: IO[Any]
    file_size: int
    n_read: int = 0

    def line(self) -> bytes:
        line = self._counted(self.stream.readline(limits.MOST_LINE_LENGTH + 1))
        if len(line) > limits.MOST_LINE_LENGTH:
            raise ValueError(
                f"a line is longer than the limit of {limits.MOST_LINE_LENGTH:,} bytes."
            )
        return line

    def block(self) -> bytes:
        return self._counted(self.stream.read(BLOCK)) + self.line()

    def _counted(self, text: str | bytes) -> bytes:
        self.n_read += len(text)
        limits.check_expansion(self.n_read, self.file_size)
        return text.encode() if isinstance(text, str) else text


def guess_encoding(path: Path) -> str:
    with _open(path) as stream:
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
    if head.isascii():
        return b""
    lines = islice((line for line in head.splitlines() if not line.isascii()), _SAMPLE_LINES)
    cells = re.split(b"[,;\t]", b",".join(lines))
    return b" ".join(dict.fromkeys(cell for cell in cells if not cell.isascii()))


def not_text(encoding: str) -> str:
    return (
        f"it is not Parquet, a workbook, or text in {encoding}. If it is text, name its encoding, "
        "as in --encoding cp949 or --encoding cp1252."
    )


def _open(path: Path) -> IO[bytes]:
    with path.open("rb") as file:
        opener: Any = gzip.open if file.read(2) == b"\x1f\x8b" else open
    return opener(path, "rb")
