"""Fits of many models on many folds, with the work and the cores shared among them."""

import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from time import perf_counter
from typing import Any

import joblib
from sklearn import config_context, get_config
from sklearn.utils.parallel import Parallel, delayed

from sapwood._cluster.connection import connected
from sapwood._core.checks import refuse_dask
from sapwood._core.executor import Executor, ThreadExecutor
from sapwood._core.threads import blocks, count_threads
from sapwood._data.folds import Fold
from sapwood._data.sharing import Shared
from sapwood._search.plan import Entry, Group, make_groups
from sapwood._search.progress import counting
from sapwood._search.trials import Trial
from sapwood._search.units import Job, Outcome, Unit, perform, table_key

# Fits that are mostly Python get in each other's way, so on a small table the first is timed.
_CELLS_FOR_THREADS, _SECONDS_FOR_THREADS = 200_000, 0.003
_UNITS_A_PROCESS = 4


def run_trials(
    entries: Sequence[Entry],
    X: Any,
    y: Any,
    folds: Sequence[Fold],
    observe: Callable[[Trial], Any],
    *,
    n_jobs: int | None = None,
    catch: bool = False,
    verbose: bool = False,
    pre_dispatch: Any = "2*n_jobs",
    advance: Callable[[int], None] | None = None,
    announce: Callable[[int, int, Outcome], None] | None = None,
    client: Any = None,
) -> list[list[Outcome]]:
    """Fit each entry to each fold's training rows. Returns the outcomes by entry and then by fold.

    A model is kept only until `observe` has seen it, which may be on any thread or in another
    process. sapwood's models run on threads, where `n_jobs=None` means every core. Others go
    through joblib, where it means one. With a `client`, all go to its cluster. `advance` or
    `announce` takes the place of the count on the terminal.
    """
    refuse_dask(
        "A search or an ensemble", *(v for each in entries for v in each.fit_arguments.values())
    )
    groups = make_groups(entries)
    ours, others = ([group for group in groups if group.is_ours == flag] for flag in (True, False))
    outcomes: list[list[Any]] = [[None] * len(folds) for _ in entries]
    job = Job(X, y, observe, catch, get_config(), announce=announce)
    with connected(client) as cluster, counting(len(entries) * len(folds), verbose) as count:
        count = None if announce else advance or count
        if cluster is not None:
            done = list(_on_cluster(job, groups, folds, cluster, count))
        else:
            done = [*_on_threads(replace(job, advance=count), ours, folds, n_jobs)] if ours else []
            for pair in _through_joblib(job, others, folds, n_jobs, pre_dispatch) if others else ():
                done.append(pair)
                if count:
                    count(len(pair[1]))
    for unit, found in done:
        for place, outcome in found.items():
            outcomes[place][unit.number] = outcome
    return outcomes


def _on_threads(
    job: Job, groups: list[Group], folds: Sequence[Fold], n_jobs: int | None
) -> Iterable[tuple[Unit, dict[int, Outcome]]]:
    executor, start = ThreadExecutor(n_jobs), perf_counter()
    job = replace(job, tables=executor.alone(lambda: _prepare(job, groups, folds)))
    preparing = perf_counter() - start
    units = _make_units(groups, folds, count_threads(n_jobs))
    is_small = math.prod(getattr(job.X, "shape", [0])) < _CELLS_FOR_THREADS
    start, found = perf_counter(), []
    if is_small:
        found.append(executor.alone(lambda: perform(job, units[0])))
    rest, seconds = units[len(found) :], perf_counter() - start
    if is_small and seconds < _SECONDS_FOR_THREADS * len(found[0]):
        found += executor.alone(lambda: [perform(job, unit) for unit in rest])
    else:
        found += executor.map(perform, job, rest)
    distinct = {id(outcome): outcome for each in found for outcome in each.values()}
    for outcome in distinct.values():
        outcome.fit_seconds += preparing / sum(map(len, found))
    return zip(units, found, strict=True)


def _on_cluster(
    job: Job,
    groups: list[Group],
    folds: Sequence[Fold],
    cluster: Executor,
    count: Callable[[int], None] | None,
) -> Iterable[tuple[Unit, dict[int, Outcome]]]:
    """A unit holds its fold's rows and its models' weights, so a task names it only by number."""
    units = _make_units(groups, folds, cluster.threads * _UNITS_A_PROCESS)

    def prepare(job: Job) -> Job:
        with config_context(**job.config):
            return replace(job, tables=_prepare(job, groups, folds))

    def report(_: int, found: dict[int, Outcome]) -> None:
        if count:
            count(len(found))

    numbers = range(len(units))
    found = cluster.map(lambda job, at: perform(job, units[at]), job, numbers, report, prepare)
    return zip(units, found, strict=True)


def _prepare(job: Job, groups: list[Group], folds: Sequence[Fold]) -> dict[Hashable, Shared]:
    entries = {
        table_key(group): group.last for group in groups if group.can_share and not group.steps
    }
    tables = {}
    for key, entry in entries.items():
        with suppress(Exception):  # each plain fit then says what is wrong, if anything is
            weights = entry.fit_arguments.get("sample_weight")
            tables[key] = entry.build()._share(job.X, job.y, weights, folds)
    return tables


def _through_joblib(
    job: Job, groups: list[Group], folds: Sequence[Fold], n_jobs: int | None, pre_dispatch: Any
) -> Iterable[tuple[Unit, dict[int, Outcome]]]:
    workers = joblib.effective_n_jobs(n_jobs)
    units = _make_units(groups, folds, workers * _UNITS_A_PROCESS if workers > 1 else 1)
    streams = joblib.parallel.get_active_backend()[0].supports_return_generator
    parallel = Parallel(
        n_jobs, pre_dispatch=pre_dispatch, return_as="generator" if streams else "list"
    )
    return zip(units, parallel(delayed(perform)(job, unit) for unit in units), strict=True)


def _make_units(groups: list[Group], folds: Sequence[Fold], least: int) -> list[Unit]:
    """Groups that begin with the same step stay together, if that leaves `least` units."""

    def first_step(group: Group) -> Hashable:
        return group.steps[0].key() if group.steps else id(group)

    families = [list(family) for _, family in groupby(groups, first_step)]
    pieces = math.ceil(least / (len(families) * len(folds)))
    parts = [
        family[part]
        for family in families
        for part in blocks(len(family), math.ceil(len(family) / pieces))
    ]
    return [Unit(number, fold, part) for number, fold in enumerate(folds) for part in parts]
