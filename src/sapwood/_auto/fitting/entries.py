"""One candidate, raced over the folds and calibrated."""

import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sapwood._auto.clock import Clock
from sapwood._auto.fitting.bench import Bench
from sapwood._auto.fitting.portfolio import BASELINE, Candidate
from sapwood._auto.fitting.race import Race
from sapwood._auto.model.bags import Bag
from sapwood._auto.model.calibration import calibrate
from sapwood._auto.model.table_model import Member
from sapwood._core.arrays import Floats
from sapwood._core.keys import member_seed
from sapwood._core.memory import release_memory


class Entry(NamedTuple):
    member: Member
    held_out: Floats
    """Each held-out row's answer, by the fold that did not see it, as that fold's jury chose."""
    seconds: float
    n_stages: int
    is_complete: bool
    fold_bags: dict[int, Bag]
    """Where the member has seen every row: the witnesses' models, each for its own matrix."""


def enter(
    candidate: Candidate,
    bench: Bench,
    clock: Clock,
    allowance: float,
    threads: int,
    *,
    needed: bool = False,
) -> Entry | None:
    """None if not even one stage was done in time, which a model that is `needed` is given."""
    split, start, kept = bench.split, clock.now(), bench.kept_folds(candidate.refits)
    seed = member_seed(split.seed, sum(candidate.name.encode()))
    folds = [
        candidate.stages(bench, fold, member_seed(seed, fold), **candidate.settings)
        for fold in range(kept[-1] + 1)
    ]

    def must_stop(race: Race) -> bool:
        if not race.n_stages:
            return not needed and clock.left() < 0
        return clock.now() - start > allowance or clock.left() < 0

    race = Race(folds, _fold_loss(bench), split.juries, candidate.patience)
    # A jury has no use for a penalty that is too weak to converge, and will not choose it.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        race.run(threads, must_stop)
    if not race.bags or len(race.answers) < len(split.folds):
        return None
    held_out, calibration = np.concat([race.answers[at] for at in range(len(split.folds))]), None
    if bench.n_classes and candidate is not BASELINE:
        calibration, held_out = calibrate(split, held_out, bench.prior)
    release_memory()
    member = Member(candidate.name, 1.0, bench.average(race.bags, kept), calibration)
    fold_bags = {fold: race.bags[fold]() for fold in split.witnesses if fold not in kept}
    return Entry(member, held_out, clock.now() - start, race.n_stages, race.is_over, fold_bags)


def _fold_loss(bench: Bench) -> Callable[[int, Floats], float]:
    tests = [(bench.truth[fold.test], bench.weights[fold.test]) for fold in bench.folds]

    def loss(fold: int, answers: Floats) -> float:
        truth, weights = tests[fold]
        return float(bench.metric.losses(truth, answers) @ weights)

    return loss
