"""How much the suspect columns flatter the score.

A *probe*, which is a quick booster on some of the rows, measures the difference that each makes.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sapwood._auto.clock import Clock
from sapwood._auto.fitting.bench import Bench
from sapwood._auto.fitting.entries import enter
from sapwood._auto.fitting.portfolio import BASELINE, PROBE
from sapwood._auto.fitting.splits import Split, make_split
from sapwood._auto.judging import suspects
from sapwood._auto.judging.estimate import Exam
from sapwood._auto.judging.outcome import settle
from sapwood._auto.learners.trees import needs_statistics
from sapwood._auto.posing.problem import Problem
from sapwood._core.arrays import Floats, Integers
from sapwood._core.keys import generator
from sapwood._table.findings import Finding, figure, flag, listing
from sapwood._table.new_rows import Rows

_RANDOM_STREAM = 11
_FEWEST_ROWS, _MOST_ROWS, _MOST_CELLS, _FOLDS, _SHARE_OF_TIME = 40, 6_000, 300_000, 3, 0.04
_ENOUGH_ENTITIES = 100
_MUCH_WORSE, _OF_THE_GAIN = 1.15, 0.1
_WORDING = {
    "group": ("a repeated entity", "keep each in one fold", "other entities"),
    "time": ("a clock", "train only on the past", "later times"),
}


class _Probe(NamedTuple):
    score: float
    losses: Floats
    """For each row of the sample. NaN where it was not scored."""
    baseline_losses: Floats


class Detective:
    def __init__(self, problem: Problem, clock: Clock, threads: int) -> None:
        self._problem, self._clock, self._threads = problem, clock, threads
        n_rows, n_columns = problem.rows.values.shape
        size = min(_MOST_ROWS, _MOST_CELLS // n_columns) // max(problem.target.n_classes // 3, 1)
        self._order = generator(problem.request.random_state, _RANDOM_STREAM).permutation(n_rows)
        self._sample = np.sort(self._order[: max(size, 1000)])

    def findings(self) -> list[Finding]:
        problem, request = self._problem, self._problem.request
        if len(self._sample) < _FEWEST_ROWS:
            return []
        columns, values = problem.columns, problem.rows.values
        sample = values[self._sample]
        truth, groups = problem.target.values[self._sample], problem.groups[self._sample]
        findings = self._leaks(suspects.leaks(columns, sample, truth, groups))
        for at in suspects.entities(columns, sample, values) if request.group is None else ():
            # As with --group, a row without a name is an entity of its own.
            labels = np.unique(values[:, at], return_inverse=True, equal_nan=False)[1]
            # A number stays: if it is a count and no name, it serves as well for unseen values.
            others = [n for n in range(len(columns)) if n != at or not columns[n].levels] or [at]
            plain = self._probe(rows := self._whole_entities(labels))
            findings += self._report(at, "group", plain, self._probe(rows, others, groups=labels))
        for at in suspects.clocks(columns, sample) if request.time is None else ():
            if any((each.kind, each.column) == ("group", columns[at].name) for each in findings):
                continue  # the rows are in order of an entity
            plain = self._probe(rows := self._sample[~np.isnan(sample[:, at])])
            findings += self._report(at, "time", plain, self._probe(rows, times=values[:, at]))
        return findings

    def _leaks(self, leaks: dict[int, str]) -> list[Finding]:
        columns, metric = self._problem.columns, self._problem.metric.name
        if not leaks or not (others := [at for at in range(len(columns)) if at not in leaks]):
            return []
        names, effect = [columns[at].name for at in leaks], ""
        full, without = (self._probe(self._sample, some, needed=True) for some in (None, others))
        if full and without:
            them = "it" if len(names) == 1 else f"all of {listing(names)}"
            scores = f"{figure(full.score)} with {them}, and {figure(without.score)} without"
            effect = f" A quick model scores {metric} {scores}."
        advice = f"If it is not known before the target is, pass {flag('drop', *names)}."
        return [
            Finding(
                "leak",
                name,
                f"Column {name!r} nearly gives the target away {how}.{effect} {advice}",
            )
            for name, how in zip(names, leaks.values(), strict=True)
        ]

    def _whole_entities(self, labels: Integers) -> Integers:
        """A sample of entities with their rows, since one of rows would hide that they repeat."""
        size, shuffled = len(self._sample), self._order
        turns = shuffled[labels[shuffled]]  # a random number for each entity
        order = np.argsort(turns, kind="stable")
        place_within = np.arange(len(order)) - np.searchsorted(turns[order], turns[order])
        most = size // min(labels.max() + 1, _ENOUGH_ENTITIES) if size < len(order) else size
        return np.sort(shuffled[order[place_within < most][:size]])

    def _report(
        self, at: int, role: str, plain: _Probe | None, strict: _Probe | None
    ) -> list[Finding]:
        if not (plain and strict and _is_much_worse(strict, plain)):
            return []
        name, (likeness, rule, future) = self._problem.columns[at].name, _WORDING[role]
        message = (
            f"Column {name!r} looks like {likeness}. A quick model scores "
            f"{self._problem.metric.name} {figure(plain.score)} on folds like these, but "
            f"{figure(strict.score)} on folds that {rule}. If new rows will be of {future}, pass "
            f"{flag(role, name)}."
        )
        return [Finding(role, name, message)]

    def _probe(
        self,
        rows: Integers,
        columns: list[int] | None = None,
        groups: Integers | None = None,
        times: Floats | None = None,
        *,
        needed: bool = False,
    ) -> _Probe | None:
        problem, clock = self._problem, self._clock
        if (clock.left() <= 0 and not needed) or not (split := self._split(rows, groups, times)):
            return None
        columns = columns or list(range(len(problem.columns)))
        values, texts = problem.rows.take(rows)
        texts = {columns.index(at): cells for at, cells in texts.items() if at in columns}
        table = tuple(problem.columns[at] for at in columns), Rows(values[:, columns], texts)
        bench = Bench(*table, split, problem.metric, problem.target.n_classes)
        probe = replace(PROBE, settings=PROBE.settings | {"statistics": needs_statistics(bench)})
        baseline, fitted = (
            enter(each, bench, clock, _SHARE_OF_TIME * clock.limit, self._threads, needed=True)
            for each in (BASELINE, probe)
        )
        if baseline is None or fitted is None:
            return None
        exam, losses = Exam.of(split, problem.metric), np.full((2, len(rows)), np.nan)
        for entry, found in zip((fitted, baseline), losses, strict=True):
            answers = entry.held_out[split.scored]
            found[split.rows[split.scored]] = problem.metric.losses(exam.truth, answers)
        return _Probe(
            exam.score(settle(bench, fitted.held_out).answers.take(split.scored)), *losses
        )

    def _split(self, rows: Integers, groups: Integers | None, times: Floats | None) -> Split | None:
        """By the problem's own groups and times, unless others are given."""
        problem, request = self._problem, self._problem.request
        if groups is None:  # copies are kept together only where time is not
            is_free = times is not None and request.group is None
            groups = np.arange(len(problem.groups)) if is_free else problem.groups
        times = problem.times if times is None else times
        labels = groups[rows], None if times is None else times[rows]
        try:
            known = problem.target.values[rows], problem.weights[rows]
            return make_split(*known, *labels, _FOLDS, request.random_state)
        except ValueError:  # too few groups or times
            return None


def _is_much_worse(strict: _Probe, plain: _Probe) -> bool:
    both = ~np.isnan(strict.losses + plain.losses)
    if both.sum() < _FEWEST_ROWS // 2:
        return False
    extra, usual = (strict.losses - plain.losses)[both], plain.losses[both].mean()
    gain = plain.baseline_losses[both].mean() - usual
    least = max((_MUCH_WORSE - 1) * usual, _OF_THE_GAIN * gain, 3 * extra.std() / len(extra) ** 0.5)
    return bool(gain > 0 and extra.mean() > least)
