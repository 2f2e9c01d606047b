"""Where kernels' machine code is kept between runs.

Numba's own cache watches only the file that defines a function, so it serves stale code after a
callee changes. It takes no lock, reads no folder that it cannot write, and serves one processor.
"""

import hashlib
import logging
import multiprocessing
import os
import pickle
import platform
import re
import sys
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

_X86_LEVEL_3 = "+avx,+avx2,+bmi,+bmi2,+f16c,+fma,+lzcnt,+movbe,+popcnt,+sse4.2,+xsave"
_IS_X86 = platform.machine().lower() in ("x86_64", "amd64")
PORTABLE_PROCESSOR = ("x86-64-v3", _X86_LEVEL_3) if _IS_X86 else ("generic", "")
"""LLVM's name and features. Nearly every x86 processor since 2015 has these."""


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
        # Machine code names its modules, so a file that has only moved counts as changed.
        digest.update(str(source).removeprefix(str(_SOURCE_ROOT)).encode())
        digest.update(_read_source(source)[0])
    return digest.hexdigest()[:16]


def cache_folder() -> Path:
    return Path(os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir(), "sapwood")


class _Locator(caching.UserWideCacheLocator):
    """Names a kernel's folder after its sources, so that changed code never meets old files."""

    def __init__(self, function: Callable[..., Any], file: str) -> None:
        super().__init__(function, file)
        self._cache_path = str(cache_folder() / _fingerprint(Path(file)))

    @classmethod
    def from_function(cls, function: Callable[..., Any], file: str) -> "_Locator | None":
        return cls(function, file) if Path(file).exists() else None

    def get_source_stamp(self) -> int:
        return 0


class _Files(caching.CompileResultCacheImpl):
    _locator_classes = (_Locator,)


class KernelCache(caching.FunctionCache):
    """Two processes that save at once could otherwise point one signature at another's code."""

    _impl_class = _Files

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            found = super().load_overload(signature, context) or self._load_portable(
                signature, context
            )
        except _UNUSABLE:  # say, cut short by a power failure
            with suppress(OSError):
                self.flush()
            found = None
        if found is None:
            _announce_compiling()
        return found

    def _load_portable(self, signature: Any, context: Any) -> Any:
        """What `sapwood warmup` made for any processor of the family."""
        signature, (system, _, features), code = self._index_key(signature, context.codegen())
        name, needed = PORTABLE_PROCESSOR
        if numba.config.CPU_NAME or not set(needed.split(",")) <= {"", *features.split(",")}:
            return None
        data = self._cache_file.load((signature, (system, name, needed), code))
        return None if data is None else self._impl.rebuild(context, data)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        from filelock import FileLock  # slow to import, and needed only after a compile

        # A full disk or a stuck lock costs the next process a compile, and this one nothing.
        with suppress(*_UNUSABLE), FileLock(Path(self.cache_path, "lock"), timeout=_LOCK_SECONDS):
            super().save_overload(signature, compiled)


@cache
def _announce_compiling() -> None:
    news = "Compiling for this machine. That happens once, and may take up to half a minute."
    is_watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if is_watched and not multiprocessing.parent_process():
        print(f"sapwood: {news}", file=sys.stderr, flush=True)
    else:
        logging.getLogger("sapwood").info(news)
