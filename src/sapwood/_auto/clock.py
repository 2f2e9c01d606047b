"""The time limit, which stands still while a kernel is compiled."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class Clock:
    def __init__(self, limit: float | None) -> None:
        self.limit = math.inf if limit is None else limit
        self.reserve = 0.0
        """Kept back for what must follow the fits."""
        self._start, self._lock = time.monotonic(), threading.Lock()
        self._made_at, self._n_compiling, self._stopped_at = self._start, 0, 0.0

    def now(self) -> float:
        with self._lock:
            return (self._stopped_at if self._n_compiling else time.monotonic()) - self._start

    def spared(self) -> float:
        """The seconds that it has not counted."""
        with self._lock:
            standing = time.monotonic() - self._stopped_at if self._n_compiling else 0.0
            return self._start - self._made_at + standing

    def spare_in_all(self, seconds: float) -> None:
        """Raise `spared` to this, for a compile on another machine that may overlap others."""
        more = max(seconds - self.spared(), 0)
        with self._lock:
            self._start += more

    def left(self) -> float:
        return self.limit - self.reserve - self.now()

    @contextmanager
    def sparing_compiles(self) -> Iterator[None]:
        from numba.core import event

        note = self._note

        class Listener(event.Listener):
            def on_start(self, _: Any) -> None:
                note(1)

            def on_end(self, _: Any) -> None:
                note(-1)

        with event.install_listener("numba:compile", Listener()):
            yield

    def _note(self, change: int) -> None:
        with self._lock:
            if not self._n_compiling:
                self._stopped_at = time.monotonic()
            self._n_compiling = max(self._n_compiling + change, 0)
            if not self._n_compiling:
                self._start += time.monotonic() - self._stopped_at
