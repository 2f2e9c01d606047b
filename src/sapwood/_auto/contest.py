"""As much of the plan as the time allows."""

import logging
from dataclasses import dataclass, field, replace

from sapwood._auto.bench import Bench
from sapwood._auto.clock import Clock
from sapwood._auto.entries import Entry, enter
from sapwood._auto.portfolio import BASELINE, FASTEST_RATE, QUICK, Candidate
from sapwood._auto.progress import progress_bar
from sapwood._auto.suspicions import Detective
from sapwood._core.memory import release_memory
from sapwood._table.findings import Finding, listing

_log = logging.getLogger("sapwood")

# A booster that was cut short would have needed at least so many times as long.
_UNFINISHED = 2
_SLACK = 1.3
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
    _round_seconds: float = 0.0
    _boosting_seconds: float = 0.0
    """What a booster of the quick one's size takes to converge, times its rate."""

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
        planned = candidate.settings.get("learning_rate")
        if (
            planned
            and (rate := _SLACK * self._boosting_seconds * candidate.cost / allowance) > planned
        ):
            candidate = replace(
                candidate, settings=candidate.settings | {"learning_rate": min(rate, FASTEST_RATE)}
            )
        entry = enter(candidate, self.bench, clock, allowance, self.threads, needed=is_needed)
        release_memory()
        if entry is None:
            return False
        self.entries.append(entry)
        clock.reserve += _JUDGING_AN_ENTRY + _JUDGING_AN_ANSWER * entry.held_out.size
        if candidate.settings.get("learning_rate") != planned:
            self._hurried.append(candidate.name)
        if not entry.is_complete:
            self._cut_short.append(candidate.name)
        if candidate.name == QUICK:
            self._round_seconds = entry.seconds / entry.n_stages / 4
            self._boosting_seconds = (
                entry.seconds * FASTEST_RATE * (1 if entry.is_complete else _UNFINISHED)
            )
        return True

    def _least_seconds(self, candidate: Candidate) -> float:
        if candidate.family == "boosting":
            return self._boosting_seconds * candidate.cost / FASTEST_RATE / 2
        return self._round_seconds * candidate.cost / self.bench.n_outputs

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
