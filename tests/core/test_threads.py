import os
import signal
import subprocess
import sys
import threading

import joblib
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from sapwood._core.threads import count_threads, interruptibly, one_blas_thread, run, stop_flag


def test_results_keep_their_order_and_threads_really_overlap():
    meeting = threading.Barrier(3, timeout=30)

    def square(number):
        meeting.wait()
        return number**2

    for long in (False, True):
        assert run(square, range(9), 3, long=long) == [number**2 for number in range(9)]


def test_a_failure_stops_the_others_and_reaches_the_caller():
    def work(item):
        if item:
            raise KeyError(item)
        while not stop_flag()[0]:
            pass

    with pytest.raises(KeyError):
        run(work, [0, 1], 2)
    assert run(abs, [-1, -2], 2) == [1, 2]


def test_a_failure_that_a_task_handles_does_not_stop_its_siblings():
    def work(item):
        try:
            return run(lambda divisor: 6 // divisor, [item, item], 2)
        except ZeroDivisionError:
            return None

    assert run(work, [0, 1, 2], 1) == [None, [6, 6], [3, 3]]


def test_tasks_share_their_runs_threads():
    assert run(lambda _: count_threads(None), range(3), 7) == [2, 2, 2]


def test_default_threads_heed_the_environment(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    cores = joblib.cpu_count()
    assert [count_threads(n) for n in (None, -1, -2, 5)] == [cores, cores, max(cores - 1, 1), 5]
    in_workers = joblib.Parallel(2, prefer="threads")(
        joblib.delayed(count_threads)(None) for _ in "ab"
    )
    assert in_workers == [1, 1]
    monkeypatch.setenv("OMP_NUM_THREADS", "1,4")
    assert count_threads(None) == 1


def test_the_last_holder_frees_blas():
    def blas_threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    first, second = one_blas_thread(), one_blas_thread()
    with one_blas_thread():
        pass  # loads every BLAS
    with threadpool_limits(2, "blas"):
        before = blas_threads()
        first.__enter__(), second.__enter__(), first.__exit__(None, None, None)
        assert blas_threads() == {1}
        second.__exit__(None, None, None)
        assert blas_threads() == before


ENDLESS_FIT = """
import signal, threading, numpy as np, sapwood
signal.signal(signal.SIGINT, signal.default_int_handler)
X = np.arange(3e6)[:, None]  # each split peels off one row, so one tree would take hours
model = sapwood.{}
expected = model.fit(X[:99], X[:99, 0] % 2).predict(X[:99])
threading.Timer(1, print, ["busy"], dict(flush=True)).start()
try:
    model.fit(X, X[:, 0] % 2)
except KeyboardInterrupt:
    print((model.predict(X[:99]) == expected).all())
"""


@pytest.mark.skipif(os.name == "nt", reason="sends a POSIX signal")
@pytest.mark.parametrize(
    "model",
    [
        "DecisionTreeClassifier()",
        "GradientBoostingClassifier(max_depth=None, n_estimators=1)",
        "HistGradientBoostingClassifier(max_iter=10**4, early_stopping=False, n_jobs=2)",
        "RandomForestClassifier(4, bootstrap=False, n_jobs=2)",
    ],
)
def test_ctrl_c_ends_a_fit_and_keeps_the_last_model(model):
    command = [sys.executable, "-c", ENDLESS_FIT.format(model)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "busy\n"
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=60)[0] == "True\n"
        finally:
            process.kill()


@pytest.mark.parametrize("long", [False, True])
def test_interruptible_work_keeps_the_callers_cores(long):
    def cores(_):
        return interruptibly(lambda: count_threads(None), long=long)

    assert run(cores, [None], 6) == [6]


def test_blas_is_held_to_one_thread_from_any_thread():
    def limits():
        return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}

    interruptibly(limits, long=True)
    with threadpool_limits(2, "blas"):
        assert limits() == {2}
        assert [interruptibly(limits, long=True) for _ in range(3)] == [{1}] * 3
        assert limits() == {2}


def test_boosting_on_a_small_table_heeds_the_stop_flag():
    from sapwood import HistGradientBoostingRegressor
    from sapwood._core.threads import Stopped, stop_flag, with_threads

    rounds = []

    def callback(model):
        rounds.append(model)
        stop_flag()[0] = 1

    model = HistGradientBoostingRegressor(max_iter=50)
    with pytest.raises(Stopped):
        with_threads(lambda: model.fit([[0], [1]], [0, 1], callback=callback), 1)
    assert len(rounds) == 1
