import _thread
import threading
import time

import pytest
from threadpoolctl import threadpool_info

from sapwood._core.executor import ThreadExecutor
from sapwood._core.threads import count_threads, raise_if_stopped


def test_results_keep_their_order_and_each_is_reported():
    def work(offset, unit):
        time.sleep(0.002 * (unit % 3))
        return offset + unit

    heard = {}
    assert ThreadExecutor(3).map(work, 100, range(11), heard.__setitem__) == list(range(100, 111))
    assert heard == {unit: 100 + unit for unit in range(11)}
    assert ThreadExecutor(3).map(work, 100, []) == []


@pytest.mark.parametrize(
    ("threads", "shares"),
    [(1, [1, 1]), (2, [1, 1, 1, 1, 2]), (8, [2, 2, 2, 2, 8]), (16, [3] * 5), (4, [4])],
)
def test_each_unit_gets_its_share_of_the_threads(threads, shares):
    assert ThreadExecutor(threads).map(lambda *_: count_threads(None), None, shares) == shares


@pytest.mark.parametrize("threads", [1, 2, 3, 7])
def test_the_threads_in_use_never_exceed_those_asked_for(threads):
    running = {}

    def work(_, unit):
        running[unit] = count_threads(None)
        time.sleep(0.005)
        busy = sum(running.copy().values())
        del running[unit]
        return busy

    assert max(ThreadExecutor(threads).map(work, None, range(12))) <= threads


def test_blas_adds_no_threads_of_its_own():
    (pools,) = ThreadExecutor(2).map(lambda *_: threadpool_info(), None, [0])
    assert all(pool["num_threads"] == 1 for pool in pools if pool["user_api"] == "blas")


def fail():
    raise ZeroDivisionError


@pytest.mark.parametrize(
    ("mishap", "error"), [(fail, ZeroDivisionError), (_thread.interrupt_main, KeyboardInterrupt)]
)
def test_a_failure_or_ctrl_c_stops_the_other_units(mishap, error):
    if threading.current_thread() is not threading.main_thread():
        pytest.skip("Ctrl-C reaches only the main thread")
    started, both_running, stopped = [], threading.Barrier(2), threading.Event()

    def work(_, unit):
        started.append(unit)
        both_running.wait(10)
        if unit == 0:
            mishap()
        try:
            for _ in range(10_000):
                time.sleep(0.001)
                raise_if_stopped()
        except BaseException:
            stopped.set()
            raise

    with pytest.raises(error):
        ThreadExecutor(2).map(work, None, range(10))
    assert stopped.wait(10)
    assert sorted(started) == [0, 1]
