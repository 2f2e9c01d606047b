"""Columns that may make the score look better than the model is: leaks, entities and clocks.

A cheap look at each column finds the suspects. A *probe*, which is a quick booster on a sample of
the rows, then measures what difference each makes.
"""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sapwood._auto.bench import Bench
from sapwood._auto.clock import Clock
from sapwood._auto.entries import enter
from sapwood._auto.estimate import Exam
from sapwood._auto.metrics import Answers
from sapwood._auto.outcome import settle
from sapwood._auto.portfolio import BASELINE, PROBE
from sapwood._auto.problem import Problem
from sapwood._auto.splits import make_split
from sapwood._core.arrays import Array, Floats, Integers
from sapwood._core.keys import generator
from sapwood._table.findings import Finding, figure, flag, listing

_SAMPLE = 11
_PROBE_ROWS, _PROBE_CELLS, _PROBE_SHARE, _PROBE_FOLDS = 8_000, 400_000, 0.04, 3
_FEWEST_ROWS, _MOST_OF_A_KIND = 40, 2
# The shares of the target's variance that a column must explain alone to be suspected of leaking.
_LEAK_OF_NUMBERS, _LEAK_OF_RANKS, _LEAK_OF_CLASSES, _LEAK_BY_ABSENCE = 0.95, 0.98, 0.75, 0.5
_FEWEST_ENTITIES, _MANY_ENTITIES, _FEWEST_TICKS = 10, 40, 6
_MUCH_WORSE, _OF_THE_GAIN = 1.15, 0.1
_ENTITY = re.compile(
    r"(?i)(^|[\W_])(id|no|key|code)$|(?-i:[a-z]I[dD]$)|번호|고객|환자|customer|client|user|patient"
    r"|subject|person|account|device|store|shop|site|household|session|machine|student|group"
)
_CLOCK = re.compile(
    r"(?i)^(year|month|week|day|date|time|period|step|t|연도|년도|일자)$|timestamp|_at$"
)


class _Probe(NamedTuple):
    score: float
    losses: Floats
    """For each row of the sample. NaN where it was not scored."""
    baseline_losses: Floats


class Detective:
    def __init__(self, problem: Problem, clock: Clock, threads: int) -> None:
        self._problem, self._clock, self._threads = problem, clock, threads
        n_rows, n_columns = problem.rows.values.shape
        n_classes = 1 if problem.target.classes is None else len(problem.target.classes)
        size = max(min(_PROBE_ROWS, _PROBE_CELLS // n_columns) // max(n_classes // 3, 1), 1000)
        self._order = generator(problem.request.random_state, _SAMPLE).permutation(n_rows)
        self._sample, self._size = np.sort(self._order[:size]), size
        self._values, self._truth = (
            problem.rows.values[self._sample],
            problem.target.values[self._sample],
        )

    def findings(self) -> list[Finding]:
        request = self._problem.request
        if len(self._sample) < _FEWEST_ROWS:
            return []
        findings = self._leaks()
        for at in self._entities() if request.group is None else ():
            findings += self._try_folds(at, "group", "a repeated entity", "keep each in one fold")
        for at in self._clocks() if request.time is None else ():
            findings += self._try_folds(at, "time", "a clock", "train only on the past")
        return findings

    def _leaks(self) -> list[Finding]:
        columns, metric, how = self._problem.columns, self._problem.metric.name, {}
        targets = _as_outputs(self._truth)
        for at, values in enumerate(np.ascontiguousarray(self._values.T)):
            if columns[at].kind != "text" and (
                way := _leak(values, bool(columns[at].levels), targets)
            ):
                how[at] = way
        if not how or len(how) == len(columns):
            return []
        names, others = (
            [columns[at].name for at in how],
            [at for at in range(len(columns)) if at not in how],
        )
        scores = [self._probe(self._sample, some, needed=True) for some in (None, others)]
        them = "it" if len(names) == 1 else f"all of {listing(names)}"
        effect = (
            f" A quick model scores {metric} {figure(scores[0].score)} with {them}, and "
            f"{figure(scores[1].score)} without."
            if scores[0] and scores[1]
            else ""
        )
        return [
            Finding(
                "leak",
                name,
                f"Column {name!r} nearly gives the target away{way.removeprefix('alone')}.{effect} "
                f"If it is not known before the target is, pass {flag('drop', *names)}.",
            )
            for name, way in zip(names, how.values(), strict=True)
        ]

    def _entities(self) -> list[int]:
        """Whole numbers or categories that repeat, and are named like keys or fix other columns."""
        problem, found = self._problem, {}
        for at, column in enumerate(problem.columns):
            if (
                column.kind not in ("category", "number")
                or _n_distinct(self._values[:, at]) < _FEWEST_ENTITIES
            ):
                continue
            values = problem.rows.values[:, at]
            if (self._values[:, at] % 1 > 0).any() or 3 * (count := _n_distinct(values)) > 2 * len(
                values
            ):
                continue
            signs = 2 * bool(_ENTITY.search(column.name)) + bool(
                column.levels and count >= _MANY_ENTITIES
            )
            if signs := signs + self._fixes_others(at):
                found[at] = (-signs, -count)
        return sorted(found, key=found.__getitem__)[:_MOST_OF_A_KIND]

    def _fixes_others(self, at: int) -> bool:
        """Whether some varied column is nearly the same wherever this one is."""
        ordered = self._values[np.argsort(self._values[:, at], kind="stable")[:2000]]
        same = np.flatnonzero(ordered[1:, at] == ordered[:-1, at])
        if len(same) < _FEWEST_ROWS // 2:
            return False
        numbers = np.flatnonzero([not column.levels for column in self._problem.columns])
        with np.errstate(over="ignore", invalid="ignore"):
            within = abs(ordered[same + 1] - ordered[same]).mean(axis=0)
            between = abs(ordered - np.roll(ordered, len(ordered) // 2 + 1, axis=0)).mean(axis=0)
        return bool((within < 0.15 * between)[numbers[numbers != at]].sum() >= 2)

    def _clocks(self) -> list[int]:
        """Dates, and numbers that are named like them or that the rows are in order of."""
        found = {}
        for at, column in enumerate(self._problem.columns):
            values = self._values[:, at]
            is_named = column.kind == "number" and _CLOCK.search(column.name)
            is_sorted = column.kind == "number" and bool((values[1:] >= values[:-1]).all())
            if (column.kind == "date" or is_named or is_sorted) and not np.isnan(
                values
            ).mean() > 0.1:
                found[at] = (column.kind != "date", not is_sorted, -_n_distinct(values))
        ranked = sorted(found, key=found.__getitem__)
        return [at for at in ranked if -found[at][2] >= _FEWEST_TICKS][:_MOST_OF_A_KIND]

    def _try_folds(self, at: int, role: str, likeness: str, rule: str) -> list[Finding]:
        problem, values = self._problem, self._problem.rows.values[:, at]
        rows, labels = self._sample[~np.isnan(values[self._sample])], None
        if role == "group":  # whole entities, or the sample would hide that they repeat
            labels = np.unique(values, return_inverse=True)[1]
            by_entity = np.argsort(self._order[labels], kind="stable")
            rank = np.arange(len(labels)) - np.searchsorted(
                np.sort(self._order[labels]), self._order[labels[by_entity]]
            )
            rows = np.sort(
                by_entity[rank < max(self._size // min(labels.max() + 1, 100), 2)][: self._size]
            )
        plain = self._probe(rows)
        others = [other for other in range(len(problem.columns)) if other != at]
        if role == "group":
            strict = plain and self._probe(rows, others or None, groups=labels)
        else:
            strict = plain and self._probe(rows, times=values)
        if not (plain and strict and _is_much_worse(strict, plain)):
            return []
        name = problem.columns[at].name
        message = (
            f"Column {name!r} looks like {likeness}. A quick model scores {problem.metric.name} "
            f"{figure(plain.score)} on these folds, but {figure(strict.score)} on folds that {rule}. "
            f"If new rows will be of {'other entities' if role == 'group' else 'later times'}, "
            f"pass {flag(role, name)}."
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
        if clock.left() <= 0 and not needed:
            return None
        columns = list(range(len(problem.columns))) if columns is None else columns
        values, texts = problem.rows.take(rows)
        texts = {columns.index(at): cells for at, cells in texts.items() if at in columns}
        times = problem.times if times is None else times
        if groups is None:  # copies are kept together only where time is not
            groups = (
                problem.groups
                if times is None or problem.request.group
                else np.arange(len(problem.groups))
            )
        labels = groups[rows], None if times is None else times[rows]
        try:
            split = make_split(
                problem.target.values[rows],
                problem.weights[rows],
                *labels,
                _PROBE_FOLDS,
                problem.request.random_state,
            )
        except ValueError:  # too few groups or times
            return None
        chosen = tuple(problem.columns[at] for at in columns)
        some = problem.rows._replace(values=values[:, columns], texts=texts)
        bench = Bench(chosen, some, split, problem.metric, problem.target.n_classes)
        allowance = np.inf if needed and clock.left() > 2 else _PROBE_SHARE * clock.limit
        probe = replace(PROBE, settings=PROBE.settings | {"statistics": bool(texts)})
        entries = [
            enter(each, bench, clock, allowance, self._threads, needed=needed)
            for each in (probe, BASELINE)
        ]
        if entries[0] is None or entries[1] is None:
            return None
        exam, losses = Exam.of(split, problem.metric), np.full((2, len(rows)), np.nan)
        for entry, found in zip(entries, losses, strict=True):
            assert entry is not None
            found[split.rows[split.scored]] = problem.metric.losses(
                exam.truth, entry.held_out[split.scored]
            )
        answers: Answers = settle(bench, entries[0].held_out).answers
        return _Probe(exam.score(answers.take(split.scored)), *losses)


def _is_much_worse(strict: _Probe, plain: _Probe) -> bool:
    both = ~np.isnan(strict.losses + plain.losses)
    if both.sum() < _FEWEST_ROWS // 2:
        return False
    extra, usual = (strict.losses - plain.losses)[both], plain.losses[both].mean()
    gain = plain.baseline_losses[both].mean() - usual
    least = max((_MUCH_WORSE - 1) * usual, _OF_THE_GAIN * gain, 3 * extra.std() / len(extra) ** 0.5)
    return bool(gain > 0 and extra.mean() > least)


def _n_distinct(values: Floats) -> int:
    return len(np.unique(values))


def _as_outputs(truth: Array) -> list[tuple[Floats, float]]:
    """Forms of the target as (rows, outputs), each with the share that would make a leak."""
    if truth.dtype.kind == "i":
        commonest = np.argsort(-np.bincount(truth), kind="stable")[:20]
        return [((truth[:, None] == commonest).astype(np.float64), _LEAK_OF_CLASSES)]
    ranks = np.searchsorted(np.sort(truth), truth).astype(np.float64)
    return [(truth[:, None], _LEAK_OF_NUMBERS), (ranks[:, None], _LEAK_OF_RANKS)]


def _leak(values: Floats, is_category: bool, targets: list[tuple[Floats, float]]) -> str | None:
    """How the column gives the target away, if it does."""
    is_gap = np.isnan(values)
    if is_gap.any() and _explained(is_gap.astype(np.int64), targets[0][0]) > _LEAK_BY_ABSENCE:
        return "alone, by where it is missing"
    ordered = np.sort(values[~is_gap])
    edges = np.unique(ordered if is_category else ordered[:: int(len(ordered) ** 0.4) + 1])
    # A value on an edge has a bin of its own, as zero may deserve.
    bins = np.searchsorted(edges, values) + np.searchsorted(edges, values, "right")
    bins[is_gap] = 2 * len(edges) + 1
    if not is_category:  # but not one that only a row or two have
        bins += (np.bincount(bins)[bins] <= 2) & (bins % 2 == 1) & ~is_gap
    return "alone" if any(_explained(bins, y) > least for y, least in targets) else None


def _explained(codes: Integers, targets: Floats) -> float:
    """The R² of predicting each row by the mean of the others with its code."""
    centred, others = targets - targets.mean(axis=0), (np.bincount(codes)[codes] - 1).clip(1)
    errors = 0.0
    for y in centred.T:
        errors += ((y - (np.bincount(codes, y)[codes] - y) / others) ** 2).sum()
    return 1 - errors / total if (total := (centred**2).sum()) else 0.0
