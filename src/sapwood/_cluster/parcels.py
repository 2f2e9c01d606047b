"""What the cluster holds for one run.

The shared data is a worker plugin, and not a scattered future. Dask then gives it once to each
worker, to late ones too, and neither drops spare copies nor loses it when a worker dies.
"""

import asyncio
import pickle
import threading
import time
from contextlib import nullcontext, suppress
from typing import Any

import cloudpickle
from distributed import SchedulerPlugin, WorkerPlugin, get_worker

from sapwood._cluster.versions import check_version, version_finder

_ARRIVING_SECONDS = 60


class Parcel(WorkerPlugin):
    """A piece of the pickled work, `prepare` and shared data. The first opens them all."""

    def __init__(self, data: bytes, version: str | None) -> None:
        self.data, self.version = data, version

    def setup(self, worker: Any) -> None:
        self.lock, self.whole_worker, self.opened = threading.Lock(), threading.Lock(), list[Any]()
        self.stop_flags, self.is_withdrawn = list[Any](), False

    def teardown(self, worker: Any) -> None:
        self.is_withdrawn = True
        for flag in self.stop_flags:
            flag[0] = 1

    def open(self, pieces: list["Parcel"], address: str) -> list[Any]:
        with self.lock:
            if not self.opened:
                check_version(f"The worker {address}", version_finder()(), self.version)
                work, prepare, shared = pickle.loads(b"".join(piece.data for piece in pieces))
                self.opened = [work, prepare(shared)]
                for piece in pieces:
                    piece.data = b""
        return self.opened


class Courier(SchedulerPlugin):
    """Hands out one run's parcels, and takes them back even if their client goes without a word."""

    def __init__(self, name: str, client: str) -> None:
        self.name, self.client, self.parcels = name, client, list[str]()

    def start(self, scheduler: Any) -> None:
        # Or taking a parcel back could overtake it on its way, and leave it on a worker for good.
        self.errand = asyncio.Lock()

    def remove_client(self, scheduler: Any, client: str) -> None:
        if client == self.client:
            self.recalling = asyncio.ensure_future(recall(self.name, scheduler))


async def deliver(run: str, name: str, parcel: bytes, dask_scheduler: Any) -> None:
    if (courier := dask_scheduler.plugins.get(run)) is not None:
        courier.parcels.append(name)
        async with courier.errand:
            with suppress(OSError):  # from a worker that has just died
                await dask_scheduler.register_worker_plugin(None, parcel, name, idempotent=False)


async def recall(run: str, dask_scheduler: Any) -> None:
    if (courier := dask_scheduler.plugins.pop(run, None)) is not None:
        async with courier.errand:
            for name in courier.parcels:
                with suppress(OSError):
                    await dask_scheduler.unregister_worker_plugin(None, name)


def perform(names: list[str], unit: bytes, side_by_side: int, sent_at: float) -> bytes:
    """On a worker, which may have `side_by_side` units. `sent_at` is by the scheduler's clock."""
    from sapwood._core import executor, threads  # slow to import, and the scheduler has no need

    worker, deadline = get_worker(), time.monotonic() + _ARRIVING_SECONDS
    # A worker that has just joined may get its first task before its parcels.
    while not all(hasattr(worker.plugins.get(name), "is_withdrawn") for name in names):
        if time.monotonic() > deadline or not _is_wanted(worker):
            raise ConnectionError(f"The table did not reach the worker {worker.address}.")
        time.sleep(0.05)
    pieces: list[Any] = [worker.plugins[name] for name in names]
    parcel: Parcel = pieces[0]

    def serve() -> bytes:
        parcel.stop_flags.append(flag := threads.stop_flag())
        flag[0] = parcel.is_withdrawn
        work, shared = parcel.open(pieces, worker.address)
        # Dask counts a task as one thread, and so may start two that each want all of them.
        with parcel.whole_worker if side_by_side == 1 else nullcontext():
            threads.raise_if_stopped()
            executor.delay.seconds = max(time.time() + worker.scheduler_delay - sent_at, 0)
            return cloudpickle.dumps(work(shared, pickle.loads(unit)))

    try:
        with threads.one_blas_thread():
            return threads.with_threads(serve, max(worker.state.nthreads // side_by_side, 1))
    except threads.Stopped:
        return b""


def _is_wanted(worker: Any) -> bool:
    task = worker.state.tasks.get(worker.get_current_task())
    return task is not None and task.state != "cancelled"
