"""One unit of work: some groups of models, on one fold."""

import traceback
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
from sklearn import config_context
from sklearn.utils import get_tags

from sapwood._core.threads import raise_if_stopped
from sapwood._data.folds import Fold
from sapwood._data.sharing import Answer, Shared, varied
from sapwood._search.plan import Entry, Group, Member
from sapwood._search.rows import Side
from sapwood._search.trials import Stage, Trial


@dataclass(frozen=True)
class Job:
    """What all units need."""

    X: Any
    y: Any
    observe: Callable[[Trial], Any]
    catches: bool
    """Whether a fit that fails becomes an outcome."""
    config: Mapping[str, Any]
    """scikit-learn's, which belongs to a thread."""
    tables: Mapping[Hashable, Shared] = field(default_factory=dict)
    advance: Callable[[int], None] | None = None
    announce: "Callable[[int, int, Outcome], None] | None" = None
    """Hears of each entry's place, the fold's number and the outcome, wherever the fit ran."""


class Unit(NamedTuple):
    number: int
    """Of the fold."""
    fold: Fold
    groups: list[Group]


@dataclass(slots=True)
class Outcome:
    value: Any = None
    """What was observed."""
    failure: str | None = None
    """The traceback, if the fit failed."""
    fit_seconds: float = 0.0
    """Work that served several models is split evenly among them."""
    observe_seconds: float = 0.0


def table_key(group: Group) -> Any:
    """Groups with the same key use the same prepared table."""
    return type(group.last.estimator), id(group.last.fit_arguments.get("sample_weight"))


def perform(job: Job, unit: Unit) -> dict[int, Outcome]:
    """By the place of each entry."""
    with config_context(**job.config):
        worker = _Worker(job, unit)
        for group in unit.groups:
            worker.serve(group)
    return worker.outcomes


def _takes_distances(group: Group) -> bool:
    """Whether `X` has a column for each row. A candidate's own parameters may decide that."""
    entry = group.members[0].entry
    model = entry.build() if entry.changes else entry.estimator
    return hasattr(model, "__sklearn_tags__") and get_tags(model).input_tags.pairwise


class _Worker:
    def __init__(self, job: Job, unit: Unit) -> None:
        self.job, self.unit = job, unit
        self.outcomes: dict[int, Outcome] = {}
        is_square = len(set(getattr(job.X, "shape", ()))) < 2
        # Asking costs as much as a small shared fit. The other groups begin with the same step.
        is_pairwise = (is_square or not unit.groups[0].is_ours) and _takes_distances(unit.groups[0])
        if is_pairwise and len(set(np.shape(job.X))) != 1:
            raise ValueError("X should be a square kernel matrix")
        columns = unit.fold.train if is_pairwise else None
        # The stages of the pipeline in hand, and the key of the step that led to each.
        self._stages = [Stage(*(Side(job.X, job.y, rows, columns) for rows in unit.fold))]
        self._keys: list[Hashable] = []

    def serve(self, group: Group) -> None:
        start = perf_counter()
        for members, stage, answer in self._answers(group):
            self._observe(members, stage, answer)
        for member in group.members:
            if member.place not in self.outcomes:
                self._fit_plainly(member)
        outcomes = [self.outcomes[member.place] for member in group.members]
        fitting = perf_counter() - start - sum(outcome.observe_seconds for outcome in outcomes)
        for outcome in outcomes:
            outcome.fit_seconds = fitting / len(outcomes)

    def _answers(self, group: Group) -> Iterator[tuple[list[Member], Stage, Answer]]:
        """As many as come by shared work. After any failure, plain fits find whose it was."""
        try:
            stage = self._stage_after(group.steps)
            for answer in self._fit_last_step(group, stage):
                yield [group.members[place] for place in answer.variants], stage, answer
        except Exception:
            return

    def _fit_last_step(self, group: Group, stage: Stage) -> Iterator[Answer]:
        last, variants = group.last, [member.variant for member in group.members]
        if not group.steps:
            if group.can_share and (table := self.job.tables.get(table_key(group))):
                yield from table.fit(last.build(), self.unit.number, variants)
        elif len(variants) > 1:
            model, every = last.build(), np.arange(len(stage.train.rows))
            weights = stage.train.cut(last.fit_arguments).get("sample_weight")
            table = model._share(
                stage.input(None, model), stage.train.y, weights, [Fold(every, every[:0])]
            )
            yield from (answer._replace(responses={}) for answer in table.fit(model, 0, variants))
        else:
            yield Answer([0], stage.fit(varied(last.build(), variants[0]), last.fit_arguments))

    def _stage_after(self, steps: tuple[Entry, ...]) -> Stage:
        for depth, step in enumerate(steps):
            if self._keys[depth : depth + 1] != [step.key()]:
                del self._keys[depth:], self._stages[depth + 1 :]
                self._stages.append(self._stages[depth].then(step))
                self._keys.append(step.key())
        return self._stages[len(steps)]

    def _fit_plainly(self, member: Member) -> None:
        model, stage = member.entry.build(), self._stages[0]
        try:
            stage.fit(model, member.entry.fit_arguments)
        except Exception:
            if not self.job.catches:
                raise
            self._record([member], Outcome(failure=traceback.format_exc()))
        else:
            self._observe([member], stage, Answer([0], model))

    def _observe(self, members: list[Member], stage: Stage, answer: Answer) -> None:
        for count, member in enumerate(members):
            start = perf_counter()
            model = varied(answer.model, member.variant) if count else answer.model
            trial = Trial(member.entry, stage, model, answer.responses)
            value = self.job.observe(trial)
            # What came from its responses alone holds for every member that has this model.
            served = [member] if trial.was_inspected else members[count:]
            self._record(served, Outcome(value, None, 0.0, (perf_counter() - start) / len(served)))
            if not trial.was_inspected:
                return

    def _record(self, members: list[Member], outcome: Outcome) -> None:
        raise_if_stopped()  # or a thread would go on through its candidates after Ctrl-C
        self.outcomes.update(dict.fromkeys((member.place for member in members), outcome))
        if self.job.announce:
            for member in members:
                self.job.announce(member.place, self.unit.number, outcome)
        if self.job.advance:
            self.job.advance(len(members))
