"""Measure one contender on one table, in a process of its own."""

import ctypes
import gc
import math
import multiprocessing
import pickle
import re
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from joblib.externals.loky import get_reusable_executor
from threadpoolctl import threadpool_limits

from benchmarks.cases import Contender, Objective
from benchmarks.data import Split, take

_WARM_UP_ROWS = 300
_SLOW_SECONDS = 2.0


class Figures(NamedTuple):
    fit: float  # seconds, as are the next two
    batch: float
    row: float
    memory: float  # bytes, as is the next
    size: float
    score: float  # R² or accuracy, on the held-out rows
    objective: float  # NaN if the case has none


def measure(
    contender: Contender, data_file: Path, threads: int, objective: Objective | None
) -> Figures:
    """If the fit had to compile, it is measured again in a process that finds the code cached."""

    def attempt(may_retry: bool) -> Any:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            job = contender, data_file, threads, objective, may_retry
            return process.submit(_measure, *job).result()

    return attempt(may_retry=True) or attempt(may_retry=False)


def _measure(
    contender: Contender,
    data_file: Path,
    threads: int,
    objective: Objective | None,
    may_retry: bool,
) -> Figures | None:
    with data_file.open("rb") as file:
        data: Split = pickle.load(file)
    model = contender.build(threads)  # loads the libraries, so that the limit finds them
    with threadpool_limits(threads):
        # A small fit loads the code. A full one would leave memory behind for the next to reuse.
        few = slice(min(_WARM_UP_ROWS, len(data.y) // 2))
        contender.build(threads).fit(take(data.X, few), data.y[few])
        with _compilations() as compiled:
            before = _reset_peak()
            first = _seconds(lambda: model.fit(data.X, data.y))
            memory = _status("VmHWM") - before
        if compiled and may_retry:
            return None
        fit = best_seconds(lambda: contender.build(threads).fit(data.X, data.y), 0.5, first)

        score, row = model.score(data.X_test, data.y_test), take(data.X_test, slice(1)).copy()
        batch = best_seconds(lambda: model.predict(data.X_test), 0.2)
        model.predict(row)
        one_row = best_seconds(lambda: model.predict(row), 0.1)
        reached = objective(model, data) if objective else math.nan
    get_reusable_executor().shutdown()  # or this process would wait for joblib's idle workers
    return Figures(fit, batch, one_row, memory, len(pickle.dumps(model)), float(score), reached)


def _seconds(call: Callable[[], Any]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def best_seconds(call: Callable[[], Any], least_seconds: float, *earlier: float) -> float:
    """The best of at least four runs, counting `earlier` ones, or of fewer if they are slow."""
    times = list(earlier)
    spent = sum(times)
    while spent < 2 * _SLOW_SECONDS and (len(times) < 4 or spent < least_seconds):
        times.append(_seconds(call))
        spent += times[-1]
    return min(times)


@contextmanager
def _compilations() -> Iterator[list[Any]]:
    if "numba" not in sys.modules:
        yield []
        return
    with sys.modules["numba"].core.event.install_recorder("numba:compile") as recorder:
        yield recorder.buffer


def _reset_peak() -> float:
    """Hand freed memory back, restart the high-water mark, and return the resident bytes."""
    gc.collect()
    if sys.platform == "linux":
        getattr(ctypes.CDLL(None), "malloc_trim", int)(0)  # only glibc has it
        Path("/proc/self/clear_refs").write_text("5")
    return _status("VmRSS")


def _status(field: str) -> float:
    """A memory figure of this process. Only Linux can restart the peak, so elsewhere it is NaN."""
    if sys.platform != "linux":
        return math.nan
    return 1024 * float(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])
