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

from sapwood._cluster.parcels import Courier, Parcel, deliver, perform, recall
from sapwood._cluster.versions import check_version, version_finder
from sapwood._core.executor import Result, Shared, Unit

# A message of Dask's holds under 2 GB.
_PARCEL_BYTES = 2**28
_POLL_SECONDS, _STARTING_SECONDS, _DESERTED_SECONDS = 0.5, 5, 60
_CANCELLED = FutureCancelledError, FuturesCancelledError, CommClosedError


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
        waiting, most_running, side_by_side = iter(units), 0, 1
        if isinstance(units, Sequence):
            most_running, side_by_side = len(units), math.ceil(len(units) / self.n_machines)

        def submit(names: list[str]) -> None:
            while len(running) < (most_running or self.n_machines):
                if (unit := next(waiting, None)) is None:
                    return
                place, now = len(results) + len(running), time.time() + self._clock_gap
                # As bytes, or Dask would look inside for tasks and keys of its own.
                task = perform, names, cloudpickle.dumps(unit), side_by_side, now
                future = self._client.submit(*task, key=_new_name(), priority=-place)
                running[future] = place, unit
                future.add_done_callback(finished.put)

        with self._explaining(), self._delivered((work, prepare, shared), running) as names:
            submit(names)
            while running:
                place, unit = running.pop(future := self._next(finished))
                results[place] = pickle.loads(future.result())
                if on_done is not None:
                    on_done(unit, results[place])
                submit(names)
        return [results[place] for place in range(len(results))]

    @contextmanager
    def _delivered(self, contents: Any, running: Iterable[Future]) -> Iterator[list[str]]:
        """While the workers hold `contents`. Taking it back ends any unit that is still running."""
        client, data, run = self._client, cloudpickle.dumps(contents), _new_name()
        starts = range(0, len(data), _PARCEL_BYTES)
        names = [f"{run}-{start}" for start in starts]
        try:
            client.register_plugin(Courier(run, client.id), name=run)
            for name, start in zip(names, starts, strict=True):
                parcel = pickle.dumps(Parcel(data[start : start + _PARCEL_BYTES], self._version))
                client.run_on_scheduler(deliver, run, name, parcel)
            del data, parcel
            yield names
        finally:
            if client.status == "running":
                with suppress(OSError):
                    client.cancel(list(running))
                    client.run_on_scheduler(recall, run)

    def _next(self, finished: SimpleQueue[Future]) -> Future:
        while True:
            try:
                future = finished.get(timeout=_POLL_SECONDS)
                break
            except Empty:
                self._await_workers(_DESERTED_SECONDS)
        # Its answer may have died with its worker, and Dask would wait for another without end.
        while not future.done():
            time.sleep(_POLL_SECONDS)
            self._await_workers(_DESERTED_SECONDS)
        return future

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
        lost = f"Lost the Dask scheduler at {self._address}, or it cancelled the work."
        if self._client.status != "running":
            raise ConnectionError(lost)
        try:
            yield
        except KilledWorker as error:
            raise ChildProcessError(
                f"{error.allowed_failures + 1} workers died on the same unit of work. They may "
                "have too little memory for the table."
            ) from error
        except Exception as error:
            # A client without its scheduler fails in many ways.
            if isinstance(error, _CANCELLED) or self._client.status != "running":
                raise ConnectionError(lost) from error
            raise


def _new_name() -> str:
    return f"sapwood-{uuid.uuid4().hex}"
