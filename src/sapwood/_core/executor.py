"""Running many fits: on a cluster, or with this machine's cores shared between and within them."""

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol, TypeVar

from sapwood._core.threads import count_threads, one_blas_thread, run, with_threads

Shared = TypeVar("Shared")
Unit = TypeVar("Unit")
Result = TypeVar("Result")

# Fits side by side scale better than threads within a fit, which is worth a few idle cores.
_LEAST_BUSY_SHARE = 0.75


class _Delay(threading.local):
    seconds = 0.0


delay = _Delay()
"""How long the running unit waited to start, in a queue or on a worker that died."""


class Executor(Protocol):
    @property
    def n_machines(self) -> int: ...

    @property
    def threads(self) -> int:
        """On all of them together."""

    def map(
        self,
        work: Callable[[Any, Unit], Result],
        shared: Shared,
        units: Sequence[Unit] | Iterator[Unit | None],
        on_done: Callable[[Unit, Result], None] | None = None,
        prepare: Callable[[Shared], Any] = ...,
    ) -> list[Result]:
        """`[work(prepare(shared), unit) for unit in units]`, but each machine prepares only once.

        Inside `work`, `n_jobs=None` means that unit's share of the threads. `on_done` hears of
        each unit as it ends, one call at a time, on any thread. The first failure, or Ctrl-C,
        stops the other units and is raised here.

        An iterator is asked for a unit whenever a whole machine is free, so it can heed what
        `on_done` has heard. It may yield None, to be asked again when the next unit ends.
        """


@dataclass(frozen=True)
class ThreadExecutor:
    """An `Executor` on this machine."""

    n_jobs: int | None = None
    n_machines = 1

    @property
    def threads(self) -> int:
        return count_threads(self.n_jobs)

    def map(
        self,
        work: Callable[[Any, Unit], Result],
        shared: Shared,
        units: Sequence[Unit] | Iterator[Unit | None],
        on_done: Callable[[Unit, Result], None] | None = None,
        prepare: Callable[[Shared], Any] = lambda shared: shared,
    ) -> list[Result]:
        threads, reporting = self.threads, threading.Lock()
        prepared = self.alone(lambda: prepare(shared))

        def perform(unit: Unit) -> Result:
            result = work(prepared, unit)
            if on_done is not None:
                with reporting:
                    on_done(unit, result)
            return result

        if not isinstance(units, Sequence):
            return [self.alone(partial(perform, unit)) for unit in units if unit is not None]
        results: list[Result] = []
        with one_blas_thread():
            for wave in _waves(len(units), threads):
                results += run(perform, units[wave], threads, long=True)
        return results

    def alone(self, work: Callable[[], Result]) -> Result:
        """Do one piece of work here, in which `n_jobs=None` means all of these threads."""
        with one_blas_thread():
            return with_threads(work, self.threads)


def _waves(n_units: int, threads: int) -> Iterator[slice]:
    """Whole rounds of one thread a unit, then the rest in teams that keep most threads busy.

    Five units on two threads run as four with a thread each, and then one with both.
    """
    start = n_units - n_units % threads
    if start:
        yield slice(0, start)
    while start < n_units:
        team = n_units - start
        while team * (threads // team) < _LEAST_BUSY_SHARE * threads:
            team -= 1
        yield slice(start, start + team)
        start += team
