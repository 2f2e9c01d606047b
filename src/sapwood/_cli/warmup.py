"""Filling the compile cache, by using each learner on the usual kinds of table."""

import os
import subprocess
import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack
from inspect import isclass, signature
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import numpy as np
import polars as pl
from llvmlite.binding import get_host_cpu_name
from numba.core.codegen import get_host_cpu_features
from scipy import sparse
from sklearn.base import is_classifier

import sapwood
from sapwood._core.kernel_cache import PORTABLE_PROCESSOR, cache_folder

_ROWS = 600
_METHODS = "predict", "predict_proba", "predict_contributions"


def warm_up() -> Path:
    """Returns the cache's folder. A process compiles for one processor, so this takes two."""
    (folder := cache_folder()).mkdir(parents=True, exist_ok=True)
    TemporaryFile(dir=folder).close()  # a kernel that cannot be saved says nothing
    # With -P, a project's own `random.py` in the working folder cannot hide the real one.
    command = [sys.executable, "-P", "-m", __name__]
    with ExitStack() as stack:
        running = []
        for target in _targets():
            log = stack.enter_context(TemporaryFile())  # on a terminal, each would give the notice
            process = subprocess.Popen(command, env=os.environ | target, stderr=log)
            running.append((stack.enter_context(process), log))
        for process, log in running:
            if status := process.wait():
                log.seek(0)
                said = log.read().decode(errors="replace")
                raise ChildProcessError(f"Compiling failed with status {status}.\n{said}".strip())
    return folder


def _targets() -> list[dict[str, str]]:
    """Numba's settings for each processor. Naming our own keeps the family's code from serving."""
    own = {"NUMBA_CPU_NAME": os.environ.get("NUMBA_CPU_NAME") or get_host_cpu_name()}
    name, features = PORTABLE_PROCESSOR
    # The code is run as well as compiled, and an old or emulated processor would crash on it.
    if features and not set(features.split(",")) <= set(get_host_cpu_features().split(",")):
        warnings.warn("This processor lacks AVX2, so the cache will serve no other.", stacklevel=1)
        return [own]
    return [own, {"NUMBA_CPU_NAME": name, "NUMBA_CPU_FEATURES": features}]


def _use_everything() -> None:
    X = np.random.default_rng(0).normal(size=(_ROWS, 6))
    y = X[:, 0] + np.sin(3 * X[:, 1])
    for model, rows, target in _fits(X, y):
        model.fit(rows, target)
        for method in filter(lambda name: hasattr(model, name), _METHODS):
            getattr(model, method)(rows), getattr(model, method)(rows[:1])
    table = pl.DataFrame(X).with_columns(
        kind=pl.Series([f"k{row % 70}" for row in range(_ROWS)]),
        note=pl.Series([f"row {row} of a table with some words" for row in range(_ROWS)]),
    )
    for target in (np.exp(y), y > 0, np.digitize(y, [-1, 1]).astype(str)):
        for rows in (table, table.drop("kind", "note")):
            model = sapwood.compare(rows.with_columns(y=target), "y", cv=2, time_limit=None).model
            model.predict(rows), model.explain(rows[:9])


def _fits(X: Any, y: Any) -> Iterator[tuple[Any, Any, Any]]:
    few = {"n_estimators": 10, "max_iter": 10}
    forms = X, np.asfortranarray(X), X.astype(np.float32), sparse.csr_array(X * (X > 1))
    for kind in filter(isclass, (getattr(sapwood, name) for name in sapwood.__all__)):
        known = signature(kind).parameters
        if all(each.default is not each.empty for each in known.values()):
            model = kind(**{name: count for name, count in few.items() if name in known})
            for target in (y > 0, np.digitize(y, [-1, 1])) if is_classifier(model) else (y,):
                yield from ((model, rows, target) for rows in forms)
    yield sapwood.Ridge(), sparse.eye_array(len(y), format="csr"), y  # wide enough to iterate


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # these fits are too short to converge
    _use_everything()
