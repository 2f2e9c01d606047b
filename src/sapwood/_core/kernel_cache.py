"""Where kernels' machine code is kept between runs.

Numba's own cache watches only the file that defines a function, so it serves stale code after a
callee changes, and it takes no lock.
"""

import hashlib
import os
import pickle
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core import caching

_SOURCE_ROOT = Path(__file__).parent.parent.parent
_IMPORT = re.compile(rb"^(?:from|import) (sapwood\.[\w.]+)", re.MULTILINE)
_LOCK_SECONDS = 10
_UNUSABLE = (OSError, EOFError, pickle.UnpicklingError)


@cache
def _read_source(path: Path) -> tuple[bytes, tuple[Path, ...]]:
    """A module's text, and the files of ours that it imports."""
    text = path.read_bytes()
    imported: list[Path] = []
    for name in _IMPORT.findall(text):
        target = _SOURCE_ROOT.joinpath(*name.decode().split("."))
        imported += target.glob("*.py") if target.is_dir() else [target.with_suffix(".py")]
    return text, tuple(imported)


@cache
def _fingerprint(path: Path) -> str:
    """A hash of all the source that a kernel in this file could reach."""
    reached, waiting = {path}, [path]
    while waiting:
        found = set(_read_source(waiting.pop())[1]) - reached
        reached |= found
        waiting += found
    digest = hashlib.sha256(f"{numba.__version__} {numba.config.BOUNDSCHECK}".encode())
    for source in sorted(reached):
        digest.update(_read_source(source)[0])
    return digest.hexdigest()[:16]


class _Locator(caching.UserWideCacheLocator):
    """Names a kernel's folder after its sources, so that changed code never meets old files."""

    def __init__(self, function: Callable[..., Any], file: str) -> None:
        super().__init__(function, file)
        root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir()
        self._cache_path = str(Path(root, "sapwood", _fingerprint(Path(file))))


class _Files(caching.CompileResultCacheImpl):
    _locator_classes = (_Locator,)


class KernelCache(caching.FunctionCache):
    """Two processes that save at once could otherwise point one signature at another's code."""

    _impl_class = _Files

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except _UNUSABLE:  # say, cut short by a power failure
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        from filelock import FileLock  # slow to import, and needed only after a compile

        # A full disk or a stuck lock costs the next process a compile, and this one nothing.
        with suppress(*_UNUSABLE), FileLock(Path(self.cache_path, "lock"), timeout=_LOCK_SECONDS):
            super().save_overload(signature, compiled)
