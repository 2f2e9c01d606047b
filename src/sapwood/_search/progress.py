"""A line that counts a long run of fits, for a terminal or a notebook."""

import multiprocessing
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from time import monotonic

_QUIET_SECONDS, _SECONDS_BETWEEN = 2.0, 0.2
_display = threading.Lock()  # so that a search inside another stays silent


class _Counter:
    def __init__(self, total: int, verbose: bool) -> None:
        self.total, self.verbose, self.done, self.width = total, verbose, 0, 0
        self.start, self.lock = monotonic(), threading.Lock()
        self.due = self.start + _QUIET_SECONDS * (not verbose)

    @cached_property
    def is_watched(self) -> bool:
        from rich.console import Console  # slow to import

        console = Console(stderr=True)
        return (console.is_terminal or console.is_jupyter) and not multiprocessing.parent_process()

    def advance(self, count: int) -> None:
        with self.lock:
            self.done, now = self.done + count, monotonic()
            if now < self.due and not (self.verbose and self.done == self.total):
                return
            self.due = now + (_SECONDS_BETWEEN if self.is_watched else _QUIET_SECONDS)
            left = (now - self.start) * (self.total / self.done - 1)
            line = f"{self.done:,} of {self.total:,} fits, about {left:,.0f} s left"
            if self.is_watched:
                self.show(line)
            elif self.verbose:
                print(line, file=sys.stderr)

    def show(self, line: str) -> None:
        print(f"\r{line:{self.width}}", end="" if line else "\r", file=sys.stderr, flush=True)
        self.width = len(line)


@contextmanager
def counting(total: int, verbose: bool) -> Iterator[Callable[[int], None] | None]:
    """Yields a function that hears of finished fits. `verbose` reports to a log file too."""
    if not _display.acquire(blocking=False):
        yield None
        return
    counter = _Counter(total, verbose)
    try:
        yield counter.advance
    finally:
        _display.release()
        if counter.width:
            counter.show("")
