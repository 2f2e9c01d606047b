"""Threads that share the short phases of one kernel.

Handing work to a pool takes longer than such a phase does. So helpers wait inside the kernel and
claim tasks on a shared *board*. A phase has at most one task for each seat, and each thread goes
for its own, so that data stays in one core's cache from phase to phase. The leader then takes
whatever is unclaimed. It can therefore finish alone, however few helpers get a core.
"""

import ctypes
import sys
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any

import llvmlite.binding
import numpy as np
from numba import types
from numba.extending import intrinsic

from sapwood._core.arrays import Integers
from sapwood._core.borrowing import address
from sapwood._core.compile import inline
from sapwood._core.lanes import aligned
from sapwood._core.threads import start_thread

# The board's words, a cache line or more apart. A phase is announced in one word: its number above
# its count of tasks. Each task has a line that holds the last phases to claim and to finish it.
_PHASE, _DISMISSED, _LINE, _TASK_BITS = 0, 1, 16, 20
_CLAIMED, _FINISHED = 0, 1

# A waiting thread offers its core to others after a few microseconds, so that a team with more
# threads than free cores slows down only in proportion. A helper leaves after some milliseconds.
_SPINS_BEFORE_YIELDING, _SPINS_BEFORE_LEAVING = 10_000, 15_000

if sys.platform == "win32":
    _system_yield = ctypes.windll.kernel32.SwitchToThread
else:
    _system_yield = ctypes.CDLL(None).sched_yield
llvmlite.binding.add_symbol("sapwood_yield", ctypes.cast(_system_yield, ctypes.c_void_p).value)
_yield = types.ExternalFunction("sapwood_yield", types.intc())


class Team:
    """The helpers of a leader. `assist(seat)` runs a kernel that waits in `await_task`."""

    def __init__(self, threads: int, assist: Callable[[int], object]) -> None:
        self.board = aligned((threads + 1) * _LINE, np.int64)
        self._assist = assist
        self._helpers: list[Future[Any] | None] = [None] * (threads - 1)

    def rouse(self) -> None:
        """Call before leading, to bring back helpers that left for want of work."""
        for index, helper in enumerate(self._helpers):
            if helper is None or helper.done():
                self._helpers[index] = start_thread(self._assist, index + 1)

    def dismiss(self) -> None:
        self.board[_DISMISSED] = 1
        wait([helper for helper in self._helpers if helper and not helper.cancel()])
        del self._assist  # it usually refers back to the team's owner


@intrinsic
def _read(typing_context: Any, board: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load_atomic(address(context, builder, signature.args, args), "acquire", 8)

    return types.int64(board, types.int64), emit


@intrinsic
def _write(typing_context: Any, board: Any, index: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store_atomic(args[2], address(context, builder, signature.args, args), "release", 8)

    return types.none(board, types.int64, types.int64), emit


@intrinsic
def _replace(typing_context: Any, board: Any, index: Any, old: Any, new: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        at = address(context, builder, signature.args, args)
        return builder.extract_value(builder.cmpxchg(at, args[2], args[3], "acq_rel", "acquire"), 1)

    return types.boolean(board, types.int64, types.int64, types.int64), emit


@inline
def open_phase(board: Integers, n_tasks: int) -> None:
    """Whatever the leader wrote before is visible to the phase's tasks."""
    _write(board, _PHASE, ((board[_PHASE] >> _TASK_BITS) + 1) << _TASK_BITS | n_tasks)


@inline
def claim(board: Integers, task: int) -> bool:
    """Whether this thread is to perform a task of the open phase, and then call `finish`."""
    phase, at = _read(board, _PHASE), (task + 1) * _LINE + _CLAIMED
    if task >= phase & ((1 << _TASK_BITS) - 1):
        return False
    # A phase cannot end with its task unclaimed, so one that is over fails this test.
    last = _read(board, at)
    return last < phase and _replace(board, at, last, phase)


@inline
def finish(board: Integers, task: int) -> None:
    _write(board, (task + 1) * _LINE + _FINISHED, _read(board, _PHASE))


@inline
def await_finish(board: Integers, task: int) -> None:
    spins = 0
    while _read(board, (task + 1) * _LINE + _FINISHED) < board[_PHASE]:
        spins = _pause(spins)


@inline
def await_task(board: Integers, seat: int) -> bool:
    """Wait for a helper's own task and claim it. Returns False if the helper is to leave."""
    spins = 0
    while not claim(board, seat):
        if spins > _SPINS_BEFORE_LEAVING or _read(board, _DISMISSED):
            return False
        spins = _pause(spins)
    return True


@inline
def _pause(spins: int) -> int:
    if spins > _SPINS_BEFORE_YIELDING:
        _yield()
    return spins + 1
