"""From a posed problem to the result: the contest, the blend, and what is said of them."""

import time
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from sapwood._auto.clock import Clock
from sapwood._auto.comparison import Comparison, without_report
from sapwood._auto.fitting.bench import Bench
from sapwood._auto.fitting.contest import Contest
from sapwood._auto.fitting.entries import Entry
from sapwood._auto.fitting.portfolio import BASELINE, narrow, plan
from sapwood._auto.fitting.splits import Split, make_split
from sapwood._auto.judging.blend import blend
from sapwood._auto.judging.estimate import WIDENING, Exam
from sapwood._auto.judging.holdout import Holdout
from sapwood._auto.judging.influence import influence_seconds, measure_influence
from sapwood._auto.judging.outcome import settle
from sapwood._auto.judging.suspicions import Detective
from sapwood._auto.metrics import Answers
from sapwood._auto.model.calibration import Calibration, calibrate
from sapwood._auto.model.table_model import Member, TableModel
from sapwood._auto.posing.problem import Problem
from sapwood._auto.summary.whole import summarise
from sapwood._core.arrays import Floats
from sapwood._core.executor import Executor, ThreadExecutor
from sapwood._core.threads import count_threads, one_blas_thread, with_threads
from sapwood._table.findings import Finding, figure, listing
from sapwood._table.output import answer_columns

BLEND = "blend"
_IMPORTANCES = {"column": pl.String, "importance": pl.Float64, "standard_error": pl.Float64}
_TIMED_ROWS = 200
_LEAST_TO_STAND_IN = 0.15
# What judging takes, besides each entry's own part: at the least, and for each held-out answer.
_JUDGING_SECONDS, _JUDGING_A_CELL = 0.35, 4e-7


class _Finalist(NamedTuple):
    model: TableModel
    answers: Answers
    """For the scored rows."""
    fit_seconds: float


def run_comparison(
    problem: Problem, holdout: Holdout | None, clock: Clock, cluster: Executor | None
) -> Comparison:
    request, target = problem.request, problem.target
    seed, threads = int(request.random_state), count_threads(request.n_jobs)
    split = make_split(
        target.values, problem.weights, problem.groups, problem.times, int(request.cv), seed
    )
    if np.ptp(split.truth[split.scored]) == 0:  # only folds by time leave rows out
        raise ValueError(
            f"The target {target.name!r} has only one value in the later rows by {request.time!r}, "
            "which are those to test on. Leave out --time, or rows whose outcome is still open."
        )
    with one_blas_thread(), clock.sparing_compiles():
        bench = Bench(problem.columns, problem.rows, split, problem.metric, target.n_classes)
        candidates = plan(bench) if request.models is None else narrow(plan(bench), request.models)
        clock.reserve = _JUDGING_SECONDS + _JUDGING_A_CELL * len(split.rows) * bench.n_outputs
        clock.reserve += influence_seconds(clock.limit, threads)
        if holdout is not None and request.time_limit:
            # Predicting a row takes about a tenth of the time of learning from one.
            share = min(0.1 * len(holdout.exam.truth) / len(split.rows), 0.5)
            clock.reserve += max(clock.left(), 0) * share
        contest = Contest(bench, clock, cluster or ThreadExecutor(threads))
        contest.run(candidates, Detective(problem, clock, threads))
        while True:
            try:
                return with_threads(lambda: _conclude(problem, contest, holdout), threads)
            except KeyboardInterrupt:  # the first keeps the models, however late it comes
                if contest.was_interrupted:
                    raise
                contest.was_interrupted = True


def _conclude(problem: Problem, contest: Contest, holdout: Holdout | None) -> Comparison:
    bench, entries, split = contest.bench, contest.entries, contest.bench.split
    finalists = [
        _finalist(problem, bench, e.member.name, (e.member,), e.held_out, e.seconds)
        for e in entries
    ]
    chosen = _blended(problem, bench, entries)
    if len(chosen.model.members) > 1:
        finalists.append(chosen)
        model = chosen.model
    else:
        model = next(f.model for f in finalists if f.model.name == chosen.model.members[0].name)
    exam, baseline = Exam.of(split, problem.metric), finalists[0]
    estimate = exam.estimate(chosen.answers, baseline.answers, WIDENING, split.seed)
    leaderboard = _leaderboard(finalists, model, exam, problem)

    findings = [each for each in contest.suspicions if each.kind == "leak"]
    if not estimate.beats_baseline:
        message = f"No model is clearly better than the baseline at predicting {model.target!r}."
        findings.insert(0, Finding("no_signal", None, message))
    findings += [each for each in contest.suspicions if each.kind != "leak"]
    findings += problem.findings + _stranded_classes(problem, split) + contest.shortfalls()
    findings += holdout.findings if holdout else []
    if problem.metric.name in ("f1", "balanced_accuracy") and model.threshold is not None:
        message = (
            f"Predicts {model.positive!r} where its probability is over {figure(model.threshold)}."
        )
        findings.append(Finding("threshold", model.target, message))
    by_name = {each.model.name: each.model for each in finalists}
    models = {name: by_name[name] for name in leaderboard["model"]}
    model = models[model.name] = _with_stand_in(model, models)
    result = Comparison(
        problem.target.task,
        len(problem.target.rows),
        _describe_folds(problem, len(split.folds)),
        estimate,
        None if holdout is None else holdout.score(model, baseline.model, split.seed),
        leaderboard,
        _out_of_fold(problem, bench, chosen.answers),
        findings,
        model,
        models,
        problem.form,
        pl.DataFrame(schema=_IMPORTANCES),
        {},
    )
    try:
        influence = measure_influence(model, entries, bench, contest.clock.limit)
        names = [model.columns[at].name for at in influence.columns]
        measured = [names, influence.rises, influence.doubts]
        result = replace(result, importances=pl.DataFrame(measured, _IMPORTANCES, orient="col"))
        return replace(result, summary=summarise(result, problem, bench, chosen.answers, influence))
    except Exception as error:
        return without_report(result, error)


def _with_stand_in(chosen: TableModel, ranked: dict[str, TableModel]) -> TableModel:
    """A network gives no reasons, so the best other model does: for a small file, a member."""
    others = [
        model
        for name, model in ranked.items()
        if model.explained_by is not None and name != BASELINE.name
    ]
    if chosen.explained_by is not None or not others:
        return chosen
    places = {member.name: at for at, member in enumerate(chosen.members)}
    weighty = {member.name for member in chosen.members if member.weight >= _LEAST_TO_STAND_IN}
    best = next((model for model in others if model.name in weighty), others[0])
    features = best.features if best.members[0].bag.needs_statistics else chosen.features
    return replace(chosen, stand_in=places.get(best.name, best.members[0]), features=features)


def _stranded_classes(problem: Problem, split: Split) -> list[Finding]:
    """Those with rows enough, but in so few groups or periods that the score cannot judge them."""
    target, truth, size = problem.target, split.all_truth, problem.target.n_classes
    if target.classes is None:
        return []
    is_judged = np.zeros(size, bool)
    for train, test in split.folds[split.fold_of[split.scored.start] :]:
        learnt, tested = (np.bincount(truth[rows], minlength=size) > 0 for rows in (train, test))
        is_judged |= learnt & tested
    if not (
        names := target.classes[~is_judged & (np.bincount(truth) >= problem.request.cv)].tolist()
    ):
        return []
    message = f"No fold both trains on and tests {listing(names)}: too few groups or times have it."
    return [Finding("rare_class", target.name, message)]


def _finalist(
    problem: Problem,
    bench: Bench,
    name: str,
    members: tuple[Member, ...],
    held_out: Floats,
    seconds: float,
    calibration: Calibration | None = None,
) -> _Finalist:
    is_learnt = any(member.bag.needs_statistics for member in members)
    answers, *last = settle(bench, held_out)
    if name == BASELINE.name and bench.metric.name in ("roc_auc", "average_precision"):
        # Its shares may differ by fold, which is no ranking of the rows.
        answers = answers._replace(values=np.broadcast_to(held_out.mean(axis=0), held_out.shape))
    table = problem.target.name, problem.columns, problem.target.classes
    features = bench.all_features() if is_learnt else bench.features
    model = TableModel(name, *table, members, problem.habits, features, calibration, *last)  # type: ignore[arg-type]
    return _Finalist(model, answers.take(bench.split.scored), seconds)


def _blended(problem: Problem, bench: Bench, entries: list[Entry]) -> _Finalist:
    # One model that was asked for by name is wanted whole, unless the baseline is better.
    mixes = len(entries) > 2
    weights, held_out = blend(bench.split, bench.metric, [e.held_out for e in entries], mixes=mixes)
    picked = [
        (entry, weight) for entry, weight in zip(entries, weights.tolist(), strict=True) if weight
    ]
    members, calibration = tuple(replace(e.member, weight=weight) for e, weight in picked), None
    if bench.n_classes and mixes:  # whatever the last jury picked, as it has seen every row
        calibration, held_out = calibrate(bench.split, held_out, bench.prior)
    seconds = sum(entry.seconds for entry, _ in picked)
    return _finalist(problem, bench, BLEND, members, held_out, seconds, calibration)


def _leaderboard(
    finalists: list[_Finalist], chosen: TableModel, exam: Exam, problem: Problem
) -> pl.DataFrame:
    metric, scores = exam.metric, np.array([exam.score(each.answers) for each in finalists])
    order = np.argsort(-scores if metric.higher_is_better else scores, kind="stable")
    ranked, weights = [finalists[at] for at in order], {m.name: m.weight for m in chosen.members}
    some, costs = problem.rows.take(slice(_TIMED_ROWS)), dict[str, float]()
    for each in finalists:  # the blend is last
        start = time.perf_counter()
        if each.model.name == BLEND:
            costs[BLEND] = sum(costs[name] for name in weights)
        else:
            each.model.answer(some)
            costs[each.model.name] = 1e6 * (time.perf_counter() - start) / len(some.values)
    return pl.DataFrame(
        {
            "model": [each.model.name for each in ranked],
            "metric": metric.name,
            "score": scores[order],
            "tied": [not exam.is_ahead(ranked[0].answers, each.answers) for each in ranked],
            "weight": [weights.get(each.model.name) for each in ranked],
            "fit_seconds": [round(each.fit_seconds, 3) for each in ranked],
            "predict_microseconds": [round(costs[each.model.name], 2) for each in ranked],
        },
        schema_overrides={"weight": pl.Float64},
    )


def _out_of_fold(problem: Problem, bench: Bench, answers: Answers) -> pl.DataFrame:
    split, classes = bench.split, problem.target.classes
    rows, truth = problem.target.rows[split.rows[split.scored]], split.truth[split.scored]
    folds = split.fold_of[split.scored]
    columns = {
        "row": pl.Series(rows + 1),
        "fold": pl.Series(folds - folds.min() + 1),
        "actual": answer_columns(truth, None if classes is None else truth, classes)["prediction"],
    }
    return pl.DataFrame(columns | answer_columns(*answers, classes)).sort("row")


def _describe_folds(problem: Problem, n_folds: int) -> str:
    request = problem.request
    apart = "" if request.group is None else f", each {request.group!r} in one"
    if request.time is not None:
        return f"{n_folds - 1} folds that train on the past by {request.time!r}{apart}"
    return f"{n_folds} shuffled folds{apart}"
