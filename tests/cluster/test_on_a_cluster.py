"""Classes and functions are made inside the tests, so that they travel to the workers as code."""

import _thread
import json
import os
import pickle
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pandas as pd
import pytest
from clusters import eventually, is_clean, two_workers
from compare_tables import PENGUINS, compare, scores, signal
from numpy.testing import assert_array_equal
from sklearn import model_selection as theirs
from sklearn.base import clone
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import sapwood
from sapwood import model_selection
from sapwood._cli.main import main
from sapwood._core.threads import count_threads, raise_if_stopped

TABLE = signal(600)
X, y = TABLE.drop(columns="y"), TABLE.y
TREE = sapwood.DecisionTreeRegressor(random_state=0)
GRID = {"max_depth": [2, 4, None], "max_features": [1, 2, 3]}


def without_times(search):
    return pd.DataFrame(search.cv_results_).filter(regex="score$|params")


@pytest.mark.parametrize(
    ("model", "grid", "weighted"),
    [
        (sapwood.RandomForestRegressor(5, random_state=0), GRID, True),
        (make_pipeline(StandardScaler(), sapwood.Ridge()), {"ridge__alpha": [1, 10, 100]}, False),
        (sapwood.Lasso(), {"alpha": [0.01, 0.1], "fit_intercept": [True, False]}, True),
        (KNeighborsRegressor(), {"n_neighbors": [3, 9]}, False),
    ],
)
def test_a_search_gives_the_bits_of_a_local_one(client, model, grid, weighted):
    options = {
        "scoring": ["r2", "neg_mean_absolute_error"],
        "refit": "r2",
        "return_train_score": True,
    }
    weights = {"sample_weight": np.arange(600) % 3} if weighted else {}
    here, there = (
        sapwood.GridSearchCV(model, grid, client=each, **options).fit(X, y, **weights)
        for each in (None, client)
    )
    pd.testing.assert_frame_equal(without_times(there), without_times(here), check_exact=True)
    assert_array_equal(there.predict(X), here.predict(X))
    assert is_clean(client)


def test_cross_validation_runs_there_by_client_or_by_address(client):
    for name in ("cross_val_score", "cross_val_predict"):
        function = getattr(model_selection, name)
        assert_array_equal(
            function(TREE, X, y, client=client.scheduler.address), function(TREE, X, y)
        )
    curve = {"param_name": "max_depth", "param_range": [1, 3]}
    curves = (
        model_selection.validation_curve(TREE, X, y, client=c, **curve) for c in (None, client)
    )
    assert_array_equal(*curves)
    scoring = {"pid": lambda *_: os.getpid(), "threads": lambda *_: count_threads(None)}
    found = model_selection.cross_validate(TREE, X, y, cv=9, scoring=scoring, client=client)
    assert set(found["test_pid"]) <= set(client.run(os.getpid).values())
    assert set(found["test_threads"]) == {1}


def test_a_search_with_a_client_clones_pickles_and_saves(client, tmp_path):
    search = sapwood.RandomizedSearchCV(TREE, GRID, n_iter=3, random_state=0, client=client)
    assert clone(search).client is client
    sapwood.save(search.fit(X, y), tmp_path / "search.sapwood")
    for loaded in (pickle.loads(pickle.dumps(search)), sapwood.load(tmp_path / "search.sapwood")):
        assert loaded.client is None
        assert_array_equal(loaded.predict(X), search.predict(X))


def test_the_table_is_read_once_by_each_worker_and_in_pieces_if_large(
    client, tmp_path, monkeypatch
):
    monkeypatch.setattr("sapwood._cluster.executor._PARCEL_BYTES", 9000)

    class Stowaway:
        def __call__(self, model, X, y):
            return model.score(X, y)

        def __setstate__(self, state):
            with (tmp_path / "arrivals").open("a") as file:
                print(os.getpid(), file=file)

        def __getstate__(self):
            return True

    search = sapwood.GridSearchCV(TREE, GRID, scoring=Stowaway(), client=client).fit(X, y)
    assert search.best_score_ == sapwood.GridSearchCV(TREE, GRID).fit(X, y).best_score_
    arrivals = (tmp_path / "arrivals").read_text().split()
    assert len(arrivals) == len(set(arrivals)) > 0


def test_errors_and_progress_are_as_at_home(client, capsys):
    with pytest.raises(ValueError, match="max_depth"):
        sapwood.GridSearchCV(TREE, {"max_depth": [-1]}, error_score="raise", client=client).fit(
            X, y
        )
    sapwood.GridSearchCV(TREE, GRID, verbose=1, client=client).fit(X, y)
    assert "45 of 45 fits" in capsys.readouterr().err


def test_a_worker_that_dies_costs_only_its_unit(client, tmp_path):
    def score(model, X, y):
        with (tmp_path / "scored").open("ab", buffering=0) as file:
            file.write(b".")
            if file.tell() == 20:
                os._exit(1)
        return model.score(X, y)

    before = set(client.run(os.getpid).values())
    search = sapwood.GridSearchCV(TREE, GRID, scoring=score, client=client).fit(X, y)
    pd.testing.assert_frame_equal(
        without_times(search), without_times(sapwood.GridSearchCV(TREE, GRID).fit(X, y))
    )
    # Answers that were not yet collected are lost too, so only starting afresh would cost all 20.
    assert 45 < (tmp_path / "scored").stat().st_size < 45 + 20
    client.wait_for_workers(2, timeout=120)
    assert set(client.run(os.getpid).values()) != before


def stalling(started):
    """A scorer that outlasts any `eventually` unless it is stopped, and yet cannot hang a run."""

    def score(*_):
        started.touch()
        for _ in range(1500):
            time.sleep(0.05)
            raise_if_stopped()
        raise TimeoutError("It was not stopped.")

    return score


def test_ctrl_c_ends_even_the_fits_that_are_running(client, tmp_path):
    def interrupt():
        eventually(lambda: started.exists() or has_ended, 300)
        if not has_ended:
            _thread.interrupt_main()

    started, has_ended = tmp_path / "started", False
    options = {"scoring": stalling(started), "error_score": "raise", "client": client}
    with ThreadPoolExecutor() as aside:
        aside.submit(interrupt)
        try:
            with pytest.raises(KeyboardInterrupt):
                model_selection.cross_val_score(TREE, X, y, **options)
        finally:
            has_ended = True
    eventually(lambda: is_clean(client) and not any(client.processing().values()))


def test_a_client_that_is_killed_leaves_nothing_behind(client, tmp_path):
    import cloudpickle

    program = (
        "import pickle, sys; from sapwood.model_selection import cross_val_score;"
        "*given, scoring = pickle.load(sys.stdin.buffer);"
        "cross_val_score(*given, scoring=scoring, client=sys.argv[1])"
    )
    command, started = (
        [sys.executable, "-c", program, client.scheduler.address],
        tmp_path / "started",
    )
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        try:
            with process.stdin:
                cloudpickle.dump((TREE, X, y, stalling(started)), process.stdin)
            eventually(lambda: started.exists() or process.poll() is not None, 300)
        finally:
            process.kill()
    assert started.exists()
    eventually(lambda: is_clean(client))


def test_two_searches_share_a_client_and_one_nests_in_another(client):
    def nested(client):
        search = sapwood.GridSearchCV(TREE, GRID, cv=2, client=client)
        return model_selection.cross_val_score(search, X, y, cv=2)

    with ThreadPoolExecutor() as aside:
        for found in aside.map(nested, [client, client]):
            assert_array_equal(found, nested(None))
    assert is_clean(client)


@pytest.mark.parametrize("options", [{}, {"time": "year"}], ids=["shuffled", "in time"])
def test_compare_gives_the_bits_of_a_local_run(client, options):
    table = pd.read_csv(PENGUINS).assign(year=np.arange(344) * 7 % 40)
    here, there = (
        compare(table, "body_mass_g", models=None, client=c, **options) for c in (None, client)
    )
    assert scores(there) == scores(here)
    assert (there.estimate, there.findings) == (here.estimate, here.findings)
    assert there.importances.equals(here.importances)
    assert_array_equal(there.model.predict(table), here.model.predict(table))


def test_the_command_keeps_a_model_under_a_limit_that_binds(client, tmp_path, capsys):
    signal(20_000).to_csv(table := tmp_path / "table.csv", index=False)
    flags = f"--target y --time-limit 0.5 --json --cluster {client.scheduler.address}".split()
    assert main(["compare", str(table), "--out", str(tmp_path), *flags]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert printed["estimate"]["beats_baseline"]
    assert "time_limit" in {finding["kind"] for finding in printed["findings"]}


def test_a_worker_of_another_version_is_named(client):
    def pose_as(version):
        sapwood.__version__ = version

    odd = next(iter(client.nthreads()))
    client.run(pose_as, "0.0.1", workers=[odd])
    try:
        with pytest.raises(ValueError, match=f"worker {odd} has sapwood 0.0.1"):
            compare(TABLE, client=client)
    finally:
        client.run(pose_as, sapwood.__version__)


def test_an_unreachable_scheduler_is_a_plain_error(monkeypatch, capsys, tmp_path):
    pytest.importorskip("distributed")
    monkeypatch.setattr("sapwood._cluster.connection._CONNECTING_SECONDS", 0.3)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        flags = f"--target sex --cluster 127.0.0.1:{deaf.getsockname()[1]}".split()
        assert main(["compare", str(PENGUINS), "--out", str(tmp_path), *flags]) == 1
    assert "error: Found no Dask scheduler at '127.0.0.1:" in capsys.readouterr().err


def test_scikit_learn_s_tools_send_our_models_through_joblib(client):
    forest = sapwood.RandomForestRegressor(5, random_state=0)
    here = theirs.GridSearchCV(forest, GRID).fit(X, y)
    with joblib.parallel_config(backend="dask", client=client):
        there = theirs.GridSearchCV(forest, GRID, n_jobs=-1).fit(X, y)
        pids = theirs.cross_val_score(forest, X, y, scoring=lambda *_: os.getpid(), n_jobs=-1)
    pd.testing.assert_frame_equal(without_times(there), without_times(here), check_exact=True)
    assert os.getpid() not in pids


def test_workers_of_several_threads_compile_into_one_empty_cache(tmp_path):
    ridge, threads = sapwood.Ridge(), {"scoring": lambda *_: count_threads(None)}
    with two_workers(threads_per_worker=3, env={"NUMBA_CACHE_DIR": str(tmp_path)}) as client:
        found = model_selection.cross_val_score(ridge, X, y, cv=12, client=client)
        assert set(
            model_selection.cross_val_score(ridge, X, y, cv=2, client=client, **threads)
        ) == {3}
    assert_array_equal(found, model_selection.cross_val_score(ridge, X, y, cv=12))
    compiled = [file.name.partition(".")[::2] for file in tmp_path.rglob("*fill_block*.nbc")]
    assert len(compiled) == len({module for module, _ in compiled}) > 0


def test_nothing_imports_dask_unasked():
    program = (
        "import sys, sapwood; from sapwood.model_selection import cross_val_score;"
        "cross_val_score(sapwood.Ridge(), [[0], [1]] * 9, range(18));"
        "import sapwood._auto.run;"
        "assert not {'dask', 'distributed'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
