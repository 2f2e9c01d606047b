"""Every candidate on the same folds, and what comes of it."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from sapwood._auto.estimate import Estimate, choose_smoothing, judge
from sapwood._auto.model import TableModel
from sapwood._auto.portfolio import Candidate, Entrant, candidates
from sapwood._auto.problem import Problem
from sapwood._auto.progress import progress_bar
from sapwood._core.arrays import Floats, Integers
from sapwood._data.folds import Fold, make_folds
from sapwood._search.engine import run_trials, whole
from sapwood._search.plan import Entry
from sapwood._search.trials import Trial
from sapwood._table.findings import Finding
from sapwood._table.sheet import Form

_log = logging.getLogger("sapwood")


@dataclass(frozen=True, eq=False)
class Comparison:
    """What `sapwood.compare` found.

    Attributes
    ----------
    task : {"regression", "classification"}
    n_rows : int
        The rows that had a target.
    estimate : Estimate
        The score to expect of `model` on unseen rows. It is the one to quote: the leaderboard's
        best score is flattered by having been picked as the best.
    leaderboard : polars.DataFrame
        `model`, `metric`, `score` and `fit_seconds`, best first.
    findings : list of Finding
        What was dropped, repaired or suspected.
    model : TableModel
        The chosen model, fitted to all rows.
    models : dict of str to TableModel
        Every model of the leaderboard by name, fitted to all rows.
    form : Form
        The table's `format`, and its `encoding`, `separator` or `sheet`.
    """

    task: str
    n_rows: int
    estimate: Estimate
    leaderboard: pl.DataFrame
    findings: list[Finding]
    model: TableModel
    models: dict[str, TableModel]
    form: Form


class _Entry(NamedTuple):
    model: TableModel
    held_out: Floats
    """Each row's prediction by the fit that did not see it."""
    fit_seconds: float


def run_contest(problem: Problem, n_folds: int, n_jobs: int | None, seed: int) -> Comparison:
    target, metric = problem.target, problem.metric
    strata = None if target.classes is None else target.values
    folds = make_folds(problem.groups, n_folds, seed, strata)
    entries = _enter_all(candidates(target, seed), problem, folds, n_jobs)
    if target.classes is not None:
        entries[1:] = [_smoothed(entry, target.values, folds) for entry in entries[1:]]
    held_out = [entry.held_out for entry in entries]
    best, estimate = judge(metric, target.values, held_out, folds, problem.groups, seed)

    leaderboard = pl.DataFrame(
        {
            "model": [entry.model.name for entry in entries],
            "metric": metric.name,
            "score": [metric.score(target.values, predicted) for predicted in held_out],
            "fit_seconds": [round(entry.fit_seconds, 4) for entry in entries],
        }
    ).sort("score", descending=metric.higher_is_better, maintain_order=True)
    by_name = {entry.model.name: entry.model for entry in entries}
    models = {name: by_name[name] for name in leaderboard["model"]}
    model, findings = entries[best].model, list(problem.findings)
    if not estimate.beats_baseline:
        message = f"No model is clearly better than the baseline at predicting {target.name!r}."
        findings.insert(0, Finding("no_signal", None, message))
    if model.name != leaderboard["model"][0]:
        message = f"Chose {model.name} by log loss, which is steadier than {metric.name}."
        findings.append(Finding("choice", None, message))
    return Comparison(
        target.task, len(target.rows), estimate, leaderboard, findings, model, models, problem.form
    )


def _enter_all(
    portfolio: list[Candidate], problem: Problem, folds: list[Fold], n_jobs: int | None
) -> list[_Entry]:
    entries = []
    with progress_bar() as bar:
        task = bar.add_task("", total=len(portfolio) * (len(folds) + 1))
        for candidate in portfolio:
            bar.update(task, description=candidate.name)
            entries.append(_enter(candidate, problem, folds, n_jobs, partial(bar.advance, task)))
            _log.info("Scored %s (%d of %d)", candidate.name, len(entries), len(portfolio))
    return entries


def _enter(
    candidate: Candidate,
    problem: Problem,
    folds: list[Fold],
    n_jobs: int | None,
    advance: Callable[[int], None],
) -> _Entry:
    """One fit for each fold, and one to all rows, which is the model that is kept."""
    features, entrant = problem.features, Entrant(candidate, problem.columns, problem.target)
    table = features, problem.target.values, [*folds, whole(len(features))]
    ((*fits, final),) = run_trials(
        [Entry(entrant)], *table, _observe, n_jobs=n_jobs, advance=advance
    )
    held_out = np.empty((len(features), *fits[0].value.shape[1:]))
    for fold, fit in zip(folds, fits, strict=True):
        held_out[fold.test] = fit.value
    return _Entry(replace(final.value, habits=problem.habits), held_out, final.fit_seconds)


def _observe(trial: Trial) -> Floats | TableModel:
    # A fold's forest is large, and has served its purpose once it has answered.
    return trial.response("predict", trial.test) if len(trial.test.rows) else trial.model.model


def _smoothed(entry: _Entry, truth: Integers, folds: list[Fold]) -> _Entry:
    smoothing, held_out = choose_smoothing(truth, entry.held_out, entry.model.prior, folds)
    return entry._replace(model=replace(entry.model, smoothing=smoothing), held_out=held_out)
