"""As much of the plan as the time allows."""

import logging
from dataclasses import dataclass, field, replace

from sapwood._auto.bench import Bench
from sapwood._auto.clock import Clock
from sapwood._auto.entries import Entry, enter
from sapwood._auto.learners.trees import rounds_in_a_stage
from sapwood._auto.portfolio import BASELINE, FASTEST_RATE, QUICK, Candidate
from sapwood._auto.progress import progress_bar
from sapwood._auto.suspicions import Detective
from sapwood._core.memory import release_memory
from sapwood._table.findings import Finding, listing

_log = logging.getLogger("sapwood")

# A booster that was cut short would have needed at least so many times as long.
_UNFINISHED = 2
_SLACK, _MOST_ROUNDS = 1.3, 2000
# Trees with random thresholds need about so many times the rounds.
_RANDOM_CUTS = 2.5
# Seconds for blending, scoring and saving.
_JUDGING_AN_ENTRY, _JUDGING_AN_ANSWER = 0.04, 1e-7


@dataclass
class Contest:
    bench: Bench
    clock: Clock
    threads: int
    entries: list[Entry] = field(default_factory=list)
    """The baseline first."""
    suspicions: list[Finding] = field(default_factory=list)
    was_interrupted: bool = False
    _hurried: list[str] = field(default_factory=list)
    _cut_short: list[str] = field(default_factory=list)
    _quick: Entry | None = None
    """The quick booster, by whose pace the others are judged."""

    def run(self, plan: list[Candidate], detective: Detective) -> None:
        """Ctrl-C ends it as the time limit would, once there is a model to keep."""
        self._plan = plan
        try:
            with progress_bar() as bar:
                task = bar.add_task("", total=len(plan) + 1)
                for place, candidate in enumerate([BASELINE, *plan]):
                    bar.update(task, description=candidate.name, completed=place)
                    if self._enter(candidate, is_last=place == len(plan)):
                        _log.info("Scored %s (%d of %d)", candidate.name, place + 1, len(plan) + 1)
                    if place == 0:
                        bar.update(task, description="checking columns")
                        self.suspicions = detective.findings()
        except KeyboardInterrupt:
            if len(self.entries) < 2:
                raise
            self.was_interrupted = True

    def _enter(self, candidate: Candidate, *, is_last: bool) -> bool:
        clock, is_needed = self.clock, len(self.entries) < 2
        allowance = max(clock.left(), 1e-3) * (1.0 if is_last else candidate.share)
        if not is_needed and (clock.left() <= 0 or self._least_seconds(candidate) > allowance):
            return False
        if candidate.family == "boosting" and self._quick is not None:
            candidate = self._paced(candidate, self._quick, allowance)
        entry = enter(candidate, self.bench, clock, allowance, self.threads, needed=is_needed)
        release_memory()
        if entry is None:
            return False
        self.entries.append(entry)
        clock.reserve += _JUDGING_AN_ENTRY + _JUDGING_AN_ANSWER * entry.held_out.size
        if not entry.is_complete:
            self._cut_short.append(candidate.name)
        if candidate.name == QUICK:
            self._quick = entry
        return True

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
        """What the time limit, or Ctrl-C, did to the plan."""
        done = {entry.member.name for entry in self.entries}
        effects = {
            "left out": [each.name for each in self._plan if each.name not in done],
            "cut short": self._cut_short,
            "raised the learning rate of": self._hurried,
        }
        said = "; ".join(f"{what} {listing(names)}" for what, names in effects.items() if names)
        if self.was_interrupted:
            return [
                Finding(
                    "interrupted",
                    None,
                    f"Ctrl-C ended the run early, and {said or 'cost nothing'}.",
                )
            ]
        return [Finding("time_limit", None, f"The time limit {said}.")] if said else []


def _rounds(quick: Entry) -> int:
    return quick.n_stages * rounds_in_a_stage(FASTEST_RATE)


def _converging_seconds(quick: Entry) -> float:
    return quick.seconds * (1 if quick.is_complete else _UNFINISHED)
