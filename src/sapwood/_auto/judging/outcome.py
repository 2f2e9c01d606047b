"""What the held-out answers of a model teach it last: a threshold, or its intervals."""

from typing import NamedTuple

from sapwood._auto.fitting.bench import Bench
from sapwood._auto.metrics import Answers
from sapwood._auto.model.decisions import Decision, decide
from sapwood._auto.model.intervals import Residuals
from sapwood._core.arrays import Floats


class Outcome(NamedTuple):
    answers: Answers
    decision: Decision | None = None
    residuals: Residuals | None = None


def settle(bench: Bench, held_out: Floats) -> Outcome:
    split, metric = bench.split, bench.metric
    if bench.n_classes:
        decision, classes = decide(split, held_out, bench.prior, metric.name, metric.positive)
        return Outcome(Answers(held_out, classes), decision)
    sample = split.scored_sample
    residuals = Residuals.learn(split.truth[sample], held_out[sample], split.weights[sample])
    return Outcome(Answers(held_out), residuals=residuals)
