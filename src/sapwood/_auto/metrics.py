"""The metrics of `compare`."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from sapwood._core.arrays import Array, Floats, Integers
from sapwood._search.formulas import (
    Formula,
    Scorer,
    absolute_error,
    averaging,
    r2,
    roc_auc,
    squared_error,
    surprise,
)

Task: TypeAlias = Literal["regression", "classification"]
_LEAST_PROBABILITY = 1e-7


class Answers(NamedTuple):
    values: Floats
    """Numbers, or a row of probabilities each."""
    classes: Integers | None = None

    def take(self, places: Integers | slice) -> "Answers":
        return Answers(self.values[places], None if self.classes is None else self.classes[places])


@dataclass(frozen=True)
class Metric:
    name: str
    task: Task
    formula: Formula
    higher_is_better: bool = False
    limits: tuple[float, float] = (0.0, np.inf)
    reads: Literal["values", "classes"] = "values"
    needs_two_classes: bool = False
    positive: int = 1

    def scorer(self, truth: Array, answers: Answers) -> Scorer:
        predicted = getattr(answers, self.reads)
        if self.needs_two_classes and not self.positive:  # the formulas take 1 for the positive
            truth, predicted = (
                1 - truth,
                predicted[:, ::-1] if predicted.ndim == 2 else 1 - predicted,
            )
        return self.formula(truth, predicted)

    def relevant(self, truth: Array, values: Floats) -> Floats:
        """All that `loss` needs of each answer. It can be averaged over models as answers can."""
        return values if self.task == "regression" else values[np.arange(len(truth)), truth]

    def loss(self, truth: Array, relevant: Floats) -> Floats:
        """What models are chosen by. For classes it is the log loss, as others are too noisy."""
        if self.task == "classification":
            return -np.log(np.maximum(relevant, _LEAST_PROBABILITY))
        return (absolute_error if self.name == "mae" else squared_error)(truth, relevant)

    def losses(self, truth: Array, values: Floats) -> Floats:
        return self.loss(truth, self.relevant(truth, values))


def _ratio(top: float | Floats, bottom: float | Floats) -> float:
    return float(top / bottom) if bottom else np.nan


def _average_precision(truth: Array, predicted: Floats) -> Scorer:
    ranks = np.unique(-predicted[:, 1], return_inverse=True)[1]

    def score(weights: Floats) -> float:
        hits, called = np.bincount(ranks, weights * truth), np.bincount(ranks, weights).cumsum()
        return _ratio((hits * hits.cumsum() / called.clip(1e-300)).sum(), hits.sum())

    return score


def _f1(truth: Array, classes: Floats) -> Scorer:
    return lambda weights: _ratio(2 * weights @ (truth * classes), weights @ (truth + classes))


def _balanced_accuracy(truth: Array, classes: Floats) -> Scorer:
    def score(weights: Floats) -> float:
        hits, totals = np.bincount(truth, weights * (truth == classes)), np.bincount(truth, weights)
        return float((hits[totals > 0] / totals[totals > 0]).mean())

    return score


def _share(name: str, formula: Formula, reads: Literal["values", "classes"], two: bool) -> Metric:
    return Metric(name, "classification", formula, True, (0, 1), reads, two)


_ALL = [
    Metric("rmse", "regression", averaging(squared_error, lambda mean: mean**0.5)),
    Metric("mae", "regression", averaging(absolute_error)),
    Metric("r2", "regression", r2, True, (-np.inf, 1.0)),
    Metric("log_loss", "classification", averaging(surprise)),
    _share("accuracy", averaging(np.equal), "classes", two=False),
    _share("balanced_accuracy", _balanced_accuracy, "classes", two=False),
    _share("f1", _f1, "classes", two=True),
    _share("roc_auc", roc_auc, "values", two=True),
    _share("average_precision", _average_precision, "values", two=True),
]
METRICS = {metric.name: metric for metric in _ALL}
DEFAULT_METRICS = {"regression": METRICS["rmse"], "classification": METRICS["log_loss"]}
