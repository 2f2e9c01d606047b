"""Units of work as tasks on a Dask cluster. Dask places them, and repeats any whose worker dies."""

import math
import pickle
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue
from typing import Any

import cloudpickle
from distributed import Client, Future, KilledWorker
from distributed.client import FutureCancelledError, FuturesCancelledError
from distributed.comm import CommClosedError

from sapwood._cluster.parcels import Parcel, Sweeper, perform
from sapwood._cluster.versions import check_version, version_finder
from sapwood._core.executor import Result, Shared, Unit

# A message of Dask's holds under 2 GB.
_PARCEL_BYTES = 2**28
_POLL_SECONDS, _STARTING_SECONDS, _DESERTED_SECONDS = 0.5, 5, 60


class ClusterExecutor:
    """An `Executor`. It is checked when it is made, so that a mistake shows before any work."""

    def __init__(self, client: Client) -> None:
        if client.status != "running" or client.asynchronous:
            raise ConnectionError("The Dask client must be connected, and not asynchronous.")
        self._client, self._address = client, client.scheduler.address
        with self._explaining():
            self._await_workers(_STARTING_SECONDS)
            found = client.run(version_finder(), on_error="ignore")
            found = {f"The worker {address}": version for address, version in found.items()}
            found["The scheduler"] = client.run_on_scheduler(version_finder())
            self._clock_gap = client.run_on_scheduler(lambda: time.time()) - time.time()
        self._version = version_finder()()
        for who, version in found.items():
            check_version(who, version, self._version)

    @property
    def n_machines(self) -> int:
        return len(self._threads)

    @property
    def threads(self) -> int:
        return sum(self._threads)

    def map(
        self,
        work: Callable[[Any, Unit], Result],
        shared: Shared,
        units: Sequence[Unit] | Iterator[Unit | None],
        on_done: Callable[[Unit, Result], None] | None = None,
        prepare: Callable[[Shared], Any] = lambda shared: shared,
    ) -> list[Result]:
        results: dict[int, Result] = {}
        running: dict[Future, tuple[int, Unit]] = {}
        finished = SimpleQueue[Future]()
        is_listed, waiting = isinstance(units, Sequence), iter(units)
        side_by_side = math.ceil(len(units) / self.n_machines) if isinstance(units, Sequence) else 1

        def submit(names: list[str]) -> None:
            while (is_listed or len(running) < self.n_machines) and (
                unit := next(waiting, None)
            ) is not None:
                place, now = len(results) + len(running), time.time() + self._clock_gap
                # As bytes, or Dask would look inside for tasks and keys of its own.
                task = perform, names, cloudpickle.dumps(unit), side_by_side, now
                key = f"sapwood-{uuid.uuid4().hex}"
                running[future := self._client.submit(*task, key=key, priority=-place)] = (
                    place,
                    unit,
                )
                future.add_done_callback(finished.put)

        with self._explaining(), self._delivered((work, prepare, shared), running) as names:
            submit(names)
            while running:
                place, unit = running[future := self._next(finished)]
                results[place] = pickle.loads(future.result())
                del running[future]
                if on_done is not None:
                    on_done(unit, results[place])
                submit(names)
        return [results[place] for place in range(len(results))]

    @contextmanager
    def _delivered(self, contents: Any, running: Iterable[Future]) -> Iterator[list[str]]:
        """While the workers hold `contents`. Taking it back ends any unit that is still running."""
        client, data, run = self._client, cloudpickle.dumps(contents), f"sapwood-{uuid.uuid4().hex}"
        starts = range(0, len(data), _PARCEL_BYTES)
        names = [f"{run}-{start}" for start in starts]
        try:
            client.register_plugin(Sweeper(client.id, names), name=run)
            for name, start in zip(names, starts, strict=True):
                parcel = Parcel(data[start : start + _PARCEL_BYTES], self._version)
                with suppress(OSError):  # from a worker that has just died
                    client.register_plugin(parcel, name=name)
            del data, parcel
            yield names
        finally:
            if client.status == "running":
                with suppress(OSError, KeyError, ValueError):
                    client.cancel(list(running))
                    client.unregister_scheduler_plugin(run)
                    client.run_on_scheduler(Sweeper(client.id, names).sweep)

    def _next(self, finished: SimpleQueue[Future]) -> Future:
        while True:
            try:
                return finished.get(timeout=_POLL_SECONDS)
            except Empty:
                self._await_workers(_DESERTED_SECONDS)

    def _await_workers(self, seconds: float) -> None:
        try:
            if not (threads := self._client.nthreads()):
                self._client.wait_for_workers(1, seconds)
                threads = self._client.nthreads()
        except TimeoutError:
            message = f"The Dask cluster at {self._address} has had no worker for {seconds} s."
            raise ConnectionError(message) from None
        self._threads: list[int] = list(threads.values()) or [1]

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except KilledWorker as error:
            raise ChildProcessError(
                f"{error.allowed_failures + 1} workers died on the same unit of work. They may "
                "have too little memory for the table."
            ) from error
        except (FutureCancelledError, FuturesCancelledError, CommClosedError) as error:
            message = f"Lost the Dask scheduler at {self._address}, or it cancelled the work."
            raise ConnectionError(message) from error
