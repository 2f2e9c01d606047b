"""The one thread pool, and how many of its threads a call may use."""

import itertools
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

import joblib
import numpy as np
from threadpoolctl import OpenBLASController, ThreadpoolController

from sapwood._core.arrays import Integers

Item = TypeVar("Item")
Result = TypeVar("Result")

# Threads start on demand. The pool is never full, so a task that waits for others cannot deadlock.
_MOST_THREADS = 4096
# Windows delivers Ctrl-C only between waits.
_WAIT_SECONDS = 0.1


class Stopped(BaseException):
    """Unwinds a task whose caller has given up. Like Ctrl-C, it passes `except Exception`."""


class _Task(threading.local):
    """What a thread knows of the `run` that it is serving."""

    stop: Integers | None = None
    threads: int | None = None


class _Process:
    """Everything that a forked child must not inherit: threads do not survive `fork`."""

    def __init__(self) -> None:
        self.pool = ThreadPoolExecutor(_MOST_THREADS, thread_name_prefix="sapwood")
        self.task = _Task()
        self.blas_lock = threading.Lock()
        self.blas_holders = 0
        self.blas_limit: Any = None


_process = _Process()


def _start_afresh() -> None:
    global _process
    if _process.blas_holders:
        with _controlling_blas():
            _process.blas_limit.restore_original_limits()
    _process = _Process()
    _cores.cache_clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh)


@cache
def _cores() -> int:
    return int(joblib.cpu_count())  # heeds affinity and container quotas


def _usable_cores() -> int:
    if _process.task.threads is not None:
        return _process.task.threads
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if asked.isdecimal() and int(asked) > 0:  # joblib sets it in its worker processes
        return min(int(asked), _cores())
    in_joblib_worker = joblib.parallel.get_active_backend()[0].nesting_level
    return 1 if in_joblib_worker else _cores()


def count_threads(n_jobs: int | None) -> int:
    """The threads that `n_jobs` asks for: None and -1 mean every usable core, -2 all but one."""
    if n_jobs is not None and n_jobs > 0:
        return int(n_jobs)
    return max(1, _usable_cores() + 1 + (n_jobs or -1))


def stop_flag() -> Integers:
    """One int64 that turns non-zero when the running task should end. Long kernels poll it."""
    stop = _process.task.stop
    return np.zeros(1, np.int64) if stop is None else stop


def raise_if_stopped() -> None:
    """Call after a kernel that polls `stop_flag`, before trusting what it made."""
    if stop_flag()[0]:
        raise Stopped


def run(
    work: Callable[[Item], Result], items: Sequence[Item], threads: int, *, long: bool = False
) -> list[Result]:
    """`[work(item) for item in items]` on up to `threads` threads.

    Python handles Ctrl-C only on the main thread and only between kernels. So either each item
    takes a fraction of a second, or `long` is set: the main thread then only waits, and an
    interrupt raises `stop_flag` for the kernels. Inside `work`, `n_jobs=None` means that item's
    share of `threads`.
    """
    task, pool = _process.task, _process.pool
    team = min(threads, len(items))
    caller_waits = long and threading.current_thread() is threading.main_thread()
    results: list[Any] = [None] * len(items)
    failures: list[BaseException] = []
    tickets, stop = itertools.count(), stop_flag()
    # A nested run shares its caller's flag, and must not raise it for a failure of its own.
    owns_stop = task.stop is None

    def drain() -> None:
        outer = task.stop, task.threads
        task.stop, task.threads = stop, threads // max(team, 1)
        try:
            while not failures and (ticket := next(tickets)) < len(items):
                raise_if_stopped()
                results[ticket] = work(items[ticket])
        except BaseException as error:
            give_up(error)
        finally:
            task.stop, task.threads = outer

    def give_up(error: BaseException) -> None:
        failures.append(error)
        stop[0] |= owns_stop

    helpers: list[Future[None]] = []
    try:
        for _ in range(team if caller_waits else team - 1):
            helpers.append(pool.submit(drain))
        if not caller_waits:
            drain()
        while helpers and wait(helpers, _WAIT_SECONDS).not_done:
            pass
    except BaseException as error:
        give_up(error)
        wait(helpers, _WAIT_SECONDS)
    if failures:
        raise failures[0]
    return results


def start_thread(function: Callable[..., Result], *arguments: Any) -> Future[Result]:
    return _process.pool.submit(function, *arguments)


def blocks(length: int, size: int) -> list[slice]:
    """Cut `range(length)` into slices of `size`. Size them by the data, never by the threads."""
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401 - its BLAS must be loaded to be found

    return ThreadpoolController().select(user_api="blas")


@cache
def blas_has_small_kernels() -> bool:
    """Whether small matrices are multiplied in place, as by OpenBLAS with AVX-512."""
    kinds = {library.get("architecture") for library in _blas().info()}
    return bool(kinds & {"SkylakeX", "Cooperlake", "SapphireRapids"})


@contextmanager
def _controlling_blas() -> Iterator[None]:
    """threadpoolctl heeds only the first thread to set a limit, and ignores others in silence."""
    OpenBLASController.clear_controlling_thread(force=True)
    try:
        yield
    finally:
        OpenBLASController.clear_controlling_thread()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Hold BLAS to one thread, so that its sums do not depend on the thread count.

    The limit is process-wide, so it is counted: the last holder to leave lifts it.
    """
    process = _process
    with process.blas_lock:
        if not process.blas_holders:
            with _controlling_blas():
                process.blas_limit = _blas().limit(limits=1)
        process.blas_holders += 1
    try:
        yield
    finally:
        with process.blas_lock:
            process.blas_holders -= 1
            if not process.blas_holders:
                with _controlling_blas():
                    process.blas_limit.restore_original_limits()


def with_threads(work: Callable[[], Result], threads: int, *, long: bool = False) -> Result:
    """`run` for one piece of work, in which `n_jobs=None` means all of `threads`."""
    return run(lambda _: work(), [None], threads, long=long)[0]


def interruptibly(work: Callable[[], Result], *, long: bool) -> Result:
    """Do `work` with BLAS on one thread, and aside if one of its calls could outlast a Ctrl-C."""

    def guarded() -> Result:
        with one_blas_thread():
            return work()

    return with_threads(guarded, _usable_cores(), long=True) if long else guarded()
