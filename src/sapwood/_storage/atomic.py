"""Writing a file so that a reader finds either the old one or the whole new one."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` if the block ends well, and otherwise vanishes."""
    path = Path(path)
    if path.exists() and not path.is_file():
        # A pipe or a device has no old contents to protect, and must never be replaced.
        with path.open("wb") as stream:
            yield stream
        return
    final = path.resolve()  # through a link, as a plain write goes
    draft = final.with_name(f".sapwood-{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            if final.exists():
                shutil.copymode(final, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(final)
    except OSError as error:
        if error.errno and error.filename in (None, str(draft)):
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise
    finally:
        if draft.exists():
            draft.unlink()
