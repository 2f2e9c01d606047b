"""Running many fits, with the cores shared between the fits and within each."""

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from sapwood._core.threads import count_threads, one_blas_thread, run, with_threads

Shared = TypeVar("Shared")
Unit = TypeVar("Unit")
Result = TypeVar("Result")

# Fits side by side scale better than threads within a fit, which is worth a few idle cores.
_LEAST_BUSY_SHARE = 0.75


@dataclass(frozen=True)
class Executor:
    """Runs units of work on this machine's threads.

    `map` takes the data that all units need apart from the units themselves, so that an executor
    on other machines can send that data once.
    """

    n_jobs: int | None = None

    def map(
        self,
        work: Callable[[Shared, Unit], Result],
        shared: Shared,
        units: Sequence[Unit],
        on_done: Callable[[Unit, Result], None] | None = None,
    ) -> list[Result]:
        """`[work(shared, unit) for unit in units]`.

        Inside `work`, `n_jobs=None` means that unit's share of the threads. `on_done` hears of
        each unit as it ends, one call at a time, on any thread. The first failure, or Ctrl-C,
        stops the other units and is raised here.
        """
        threads, reporting = count_threads(self.n_jobs), threading.Lock()

        def perform(unit: Unit) -> Result:
            result = work(shared, unit)
            if on_done is not None:
                with reporting:
                    on_done(unit, result)
            return result

        results: list[Result] = []
        with one_blas_thread():
            for wave in _waves(len(units), threads):
                results += run(perform, units[wave], threads, long=True)
        return results

    def alone(self, work: Callable[[], Result]) -> Result:
        """Do one piece of work here, in which `n_jobs=None` means all of these threads."""
        with one_blas_thread():
            return with_threads(work, count_threads(self.n_jobs))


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
