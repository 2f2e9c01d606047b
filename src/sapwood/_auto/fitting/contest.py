"""As much of the plan as the time allows."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from sapwood._auto.clock import Clock
from sapwood._auto.fitting.bench import Bench
from sapwood._auto.fitting.entries import Entry, enter
from sapwood._auto.fitting.portfolio import BASELINE, FASTEST_RATE, QUICK, Candidate
from sapwood._auto.fitting.progress import progress_bar
from sapwood._auto.judging.suspicions import Detective
from sapwood._auto.learners.trees import rounds_in_a_stage
from sapwood._core.caller import warn
from sapwood._core.executor import Executor, delay
from sapwood._core.memory import release_memory
from sapwood._core.threads import count_threads
from sapwood._table.findings import Finding, listing

_log = logging.getLogger("sapwood")

# A booster that was cut short would have needed at least so many times as long.
_UNFINISHED = 2
_SLACK, _MOST_ROUNDS = 1.3, 2000
# Trees with random thresholds need about so many times the rounds.
_RANDOM_CUTS = 2.5
# Seconds for blending, scoring and saving.
_JUDGING_AN_ENTRY, _JUDGING_AN_ANSWER = 0.04, 1e-7


class _Heat(NamedTuple):
    """A unit of work: one candidate on all folds. Times are in seconds from when it is sent."""

    candidate: Candidate
    allowance: float
    left: float
    is_needed: bool


class _Finish(NamedTuple):
    entry: Entry | None
    compiling: float


def _run_heat(bench: Bench, heat: _Heat) -> _Finish:
    clock = Clock(heat.left - delay.seconds)
    with clock.sparing_compiles():
        threads = count_threads(None)
        entry = enter(heat.candidate, bench, clock, heat.allowance, threads, needed=heat.is_needed)
    release_memory()
    return _Finish(entry, clock.spared())


@dataclass
class Contest:
    bench: Bench
    clock: Clock
    executor: Executor
    entries: list[Entry] = field(default_factory=list)
    """In the plan's order, whatever order they finished in. The baseline is first."""
    suspicions: list[Finding] = field(default_factory=list)
    was_interrupted: bool = False
    _cluster_failure: str | None = None
    _hurried: list[str] = field(default_factory=list)
    _cut_short: list[str] = field(default_factory=list)
    _running: dict[str, float] = field(default_factory=dict)
    """For each, what the clock had spared when it was sent."""
    _quick: Entry | None = None
    """The quick booster, by whose pace the others are judged."""

    def run(self, plan: list[Candidate], detective: Detective) -> None:
        """Ctrl-C or a failing cluster ends it as the time limit would, once there is a model."""
        self._plan = plan
        try:
            with progress_bar() as self._bar:
                self._task = self._bar.add_task("checking columns", total=len(plan) + 1)
                first = _Heat(BASELINE, self.clock.limit, self.clock.limit, is_needed=True)
                self._running[BASELINE.name] = self.clock.spared()
                self._record(first, _run_heat(self.bench, first))
                self.suspicions = detective.findings()
                self.executor.map(_run_heat, self.bench, self._heats(), self._record)
        except KeyboardInterrupt:
            if len(self.entries) < 2:
                raise
            self.was_interrupted = True
        except (ConnectionError, ChildProcessError) as error:
            if len(self.entries) < 2:
                raise
            self._cluster_failure = str(error)
            warn(f"{error} The models that had finished are kept.")

    def _heats(self) -> Iterator[_Heat | None]:
        waiting = list(self._plan)
        while waiting:
            ready = (c for c in waiting if c.family != "boosting" or QUICK not in self._running)
            # A running heat may yet give back its time for compiling, or fail though it is needed.
            is_undecided = self._running and self.clock.left() <= 0
            if is_undecided or (candidate := next(ready, None)) is None:
                yield None
                continue
            waiting.remove(candidate)
            if (heat := self._heat(candidate, len(waiting))) is None:
                self._bar.advance(self._task)
                continue
            self._running[candidate.name] = self.clock.spared()
            self._bar.update(self._task, description=candidate.name)
            yield heat

    def _heat(self, candidate: Candidate, n_waiting: int) -> _Heat | None:
        """None if there is no time for it."""
        left, n_machines = self.clock.left(), self.executor.n_machines
        is_needed = len(self.entries) + len(self._running) < 2
        # Machines have time of their own, but the other boosters wait for the quick one.
        share = candidate.share * (1 if candidate.name == QUICK else n_machines)
        is_last = not n_waiting or (candidate.name != QUICK and n_waiting < n_machines)
        allowance = max(left, 1e-3) * (1.0 if is_last else min(share, 1.0))
        if not is_needed and (left <= 0 or self._least_seconds(candidate) > allowance):
            return None
        if candidate.family == "boosting" and self._quick is not None:
            candidate = self._paced(candidate, self._quick, allowance)
        return _Heat(candidate, allowance, left, is_needed)

    def _record(self, heat: _Heat, finish: _Finish) -> None:
        name, entry = heat.candidate.name, finish.entry
        self.clock.spare_in_all(self._running.pop(name) + finish.compiling)
        self._bar.advance(self._task)
        if entry is None:
            return
        names = [each.name for each in (BASELINE, *self._plan)]
        self.entries = sorted([*self.entries, entry], key=lambda e: names.index(e.member.name))
        self.clock.reserve += _JUDGING_AN_ENTRY + _JUDGING_AN_ANSWER * entry.held_out.size
        if not entry.is_complete:
            self._cut_short.append(name)
        if name == QUICK:
            self._quick = entry
        _log.info("Scored %s (%d of %d)", name, names.index(name) + 1, len(names))
        if entry.member.bag.needs_statistics:
            self.bench.all_features()  # while any other machines work, and not after the limit

    def _paced(self, booster: Candidate, quick: Entry, allowance: float) -> Candidate:
        """At a rate that should converge in the time, and in few enough rounds to predict fast."""
        slowness = _RANDOM_CUTS if booster.settings.get("splitter") == "random" else 1
        least = FASTEST_RATE * slowness * _rounds(quick) / _MOST_ROUNDS
        planned = max(booster.settings["learning_rate"], least)
        in_time = FASTEST_RATE * _SLACK * _converging_seconds(quick) * booster.cost / allowance
        if planned < min(in_time, FASTEST_RATE):
            self._hurried.append(booster.name)
        rate = min(max(planned, in_time), FASTEST_RATE)
        return replace(booster, settings=booster.settings | {"learning_rate": rate})

    def _least_seconds(self, candidate: Candidate) -> float:
        if (quick := self._quick) is None:
            return 0.0
        if candidate.family == "boosting":
            return _converging_seconds(quick) * candidate.cost / 3
        return quick.seconds / _rounds(quick) * candidate.cost / self.bench.n_outputs

    def shortfalls(self) -> list[Finding]:
        """What the time limit, Ctrl-C or a failing cluster did to the plan."""
        done = {entry.member.name for entry in self.entries}
        effects = {
            "left out": [each.name for each in self._plan if each.name not in done],
            "cut short": self._cut_short,
            "raised the learning rate of": [name for name in self._hurried if name in done],
        }
        said = "; ".join(f"{what} {listing(names)}" for what, names in effects.items() if names)
        ended = f"ended the run early, and {said or 'cost nothing'}."
        if self._cluster_failure is not None:
            return [Finding("cluster_failure", None, f"{self._cluster_failure} That {ended}")]
        if self.was_interrupted:
            return [Finding("interrupted", None, f"Ctrl-C {ended}")]
        return [Finding("time_limit", None, f"The time limit {said}.")] if said else []


def _rounds(quick: Entry) -> int:
    return quick.n_stages * rounds_in_a_stage(FASTEST_RATE)


def _converging_seconds(quick: Entry) -> float:
    return quick.seconds * (1 if quick.is_complete else _UNFINISHED)
