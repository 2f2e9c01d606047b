"""The metrics of `compare`, in a form that a bootstrap can reweight cheaply.

`truth` holds numbers or class codes, and `predicted` numbers or a row of probabilities each.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from sapwood._core.arrays import Array, Floats

Task: TypeAlias = Literal["regression", "classification"]
Loss: TypeAlias = Callable[[Array, Floats], Floats]
Scorer: TypeAlias = Callable[[Floats], float]
"""The score of fixed predictions, given a weight for each row."""


@dataclass(frozen=True)
class Metric:
    name: str
    task: Task
    scorer: Callable[[Array, Floats], Scorer]
    loss: Loss
    """Each row's loss, by which models are chosen."""
    higher_is_better: bool = False
    limits: tuple[float, float] = (0.0, np.inf)

    def score(self, truth: Array, predicted: Floats) -> float:
        return self.scorer(truth, predicted)(np.ones(len(truth)))


def squared_error(truth: Array, predicted: Floats) -> Floats:
    return (truth - predicted) ** 2


def absolute_error(truth: Array, predicted: Floats) -> Floats:
    return np.abs(truth - predicted)


def surprise(truth: Array, predicted: Floats) -> Floats:
    return -np.log(predicted[np.arange(len(truth)), truth])


def mistake(truth: Array, predicted: Floats) -> Floats:
    return (predicted.argmax(axis=1) != truth).astype(np.float64)


def _mean(values: Floats, weights: Floats) -> float:
    return float((values * weights).sum() / weights.sum())


def _averaging(
    loss: Loss, finish: Callable[[float], float] = float
) -> Callable[[Array, Floats], Scorer]:
    def scorer(truth: Array, predicted: Floats) -> Scorer:
        losses = loss(truth, predicted)
        return lambda weights: finish(_mean(losses, weights))

    return scorer


def _r2(truth: Array, predicted: Floats) -> Scorer:
    errors = squared_error(truth, predicted)

    def score(weights: Floats) -> float:
        variance = _mean((truth - _mean(truth, weights)) ** 2, weights)
        return 1 - _mean(errors, weights) / variance if variance else np.nan

    return score


def _roc_auc(truth: Array, predicted: Floats) -> Scorer:
    ranks = np.unique(predicted[:, 1], return_inverse=True)[1]

    def score(weights: Floats) -> float:
        positive = np.bincount(ranks, weights * truth)
        negative = np.bincount(ranks, weights * (1 - truth))
        pairs = positive.sum() * negative.sum()
        ordered = (positive * (negative.cumsum() - negative / 2)).sum()
        return float(ordered / pairs) if pairs else np.nan

    return score


_ALL = [
    Metric("rmse", "regression", _averaging(squared_error, lambda mean: mean**0.5), squared_error),
    Metric("mae", "regression", _averaging(absolute_error), absolute_error),
    Metric("r2", "regression", _r2, squared_error, True, (-np.inf, 1.0)),
    Metric("log_loss", "classification", _averaging(surprise), surprise),
    Metric(
        "accuracy", "classification", _averaging(mistake, lambda m: 1 - m), mistake, True, (0, 1)
    ),
    # AUC is too noisy to choose by.
    Metric("roc_auc", "classification", _roc_auc, surprise, True, (0, 1)),
]
METRICS = {metric.name: metric for metric in _ALL}
DEFAULT_METRICS = {"regression": METRICS["rmse"], "classification": METRICS["log_loss"]}
