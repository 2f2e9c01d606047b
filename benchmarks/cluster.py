"""Two one-thread workers against one, the bytes that they are sent, and a fit past their memory."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import dask.array
import numpy as np
import psutil
from distributed import Client, LocalCluster

import sapwood
from benchmarks import data
from sapwood.model_selection import cross_val_score

_GRID = {
    "learning_rate": [0.02, 0.04, 0.08],
    "max_leaf_nodes": [15, 31, 63],
    "min_samples_leaf": [5, 20, 80],
    "max_iter": [250, 500, 1000],
}
_MEMORY_LIMIT, _COLUMNS, _PARTITION_ROWS = 1e9, 50, 100_000


@contextmanager
def workers(count: int, **options: Any) -> Iterator[Client]:
    settings = {"threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"} | options
    with LocalCluster(n_workers=count, **settings) as cluster, Client(cluster) as client:
        yield client


def timed(call: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[float, Any]:
    start, result = time.perf_counter(), call(*arguments, **options)
    return time.perf_counter() - start, result


def speed() -> None:
    table, booster = data.table("protein"), sapwood.HistGradientBoostingRegressor(random_state=0)
    booster.set_params(early_stopping=False)
    path, scores = data.FOLDER / "bank_marketing.parquet", set()
    for count in (0, 1, 2):
        with workers(max(count, 1)) as client:
            there = {"client": client if count else None, "n_jobs": 1}
            for _ in range(2):  # the workers import and load their kernels
                sapwood.compare("examples/penguins.csv", "sex", **there)
            search = sapwood.GridSearchCV(booster, _GRID, refit=False, **there)
            searching, _ = timed(search.fit, table.X, table.y)
            comparing, result = timed(sapwood.compare, path, "y", time_limit=None, **there)
            limited, _ = timed(sapwood.compare, path, "y", time_limit=6, **there)
            scores.add((search.best_score_, result.estimate))
        print(
            f"| {count or 'No'} workers | {searching:.1f} s | {comparing:.1f} s | {limited:.1f} s |"
        )
    print("The results are", "the same." if len(scores) == 1 else "DIFFERENT.")


def costs() -> None:
    """Loopback carries each byte twice: to the scheduler, and on to a worker."""
    X, ridge = np.random.default_rng(0).normal(size=(200_000, 50)), sapwood.Ridge()
    y = X[:, 0].copy()
    with workers(2) as client:
        cross_val_score(ridge, X[:99], y[:99], cv=20, client=client)
        few, many = (
            min(
                timed(cross_val_score, ridge, X[:400], y[:400], cv=n, client=client)[0]
                for _ in "abc"
            )
            for n in (2, 200)
        )
        print(f"A call costs {few:.2f} s, and a unit {1e3 * (many - few) / 198:.1f} ms")
        for count in (5, 50, 500):
            grid = {"alpha": np.geomspace(1, 1e4, count)}
            search = sapwood.GridSearchCV(ridge, grid, refit=False, client=client)
            before = psutil.net_io_counters(pernic=True)["lo"].bytes_sent
            seconds, _ = timed(search.fit, X, y, sample_weight=np.ones(len(y)))
            sent = psutil.net_io_counters(pernic=True)["lo"].bytes_sent - before
            print(f"| {count} candidates | {sent / 1e6:.1f} MB | {seconds:.1f} s |")


def past_memory() -> None:
    n_rows, truth = int(4 * 2 * _MEMORY_LIMIT / 8 / _COLUMNS), np.arange(float(_COLUMNS))
    random = dask.array.random.default_rng(0)
    X = random.random((n_rows, _COLUMNS), chunks=(_PARTITION_ROWS, -1))
    y = X @ truth + random.normal(size=n_rows, chunks=_PARTITION_ROWS)
    with workers(2, memory_limit=_MEMORY_LIMIT) as client:
        before = client.run(os.getpid)
        seconds, model = timed(sapwood.Ridge().fit, X, y)
        peak = max(client.run(_peak_memory).values())
        assert client.run(os.getpid) == before, "a worker was restarted"
    print(
        f"Ridge on {X.nbytes / 1e9:.0f} GB: {seconds:.1f} s, {peak / 1e6:.0f} MB a worker at most, "
        f"and coefficients within {abs(model.coef_ - truth).max():.4f} of the truth"
    )


def _peak_memory() -> float:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(1024 * float(line.split()[1]) for line in lines if line.startswith("VmHWM"))


if __name__ == "__main__":
    past_memory()
    costs()
    speed()
