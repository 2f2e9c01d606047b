"""The metrics of `compare`."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from sapwood._core.arrays import Array, Floats
from sapwood._search.formulas import (
    Formula,
    Loss,
    absolute_error,
    averaging,
    mistake,
    r2,
    roc_auc,
    squared_error,
    surprise,
)

Task: TypeAlias = Literal["regression", "classification"]


@dataclass(frozen=True)
class Metric:
    name: str
    task: Task
    scorer: Formula
    loss: Loss
    """Each row's loss, by which models are chosen."""
    higher_is_better: bool = False
    limits: tuple[float, float] = (0.0, np.inf)

    def score(self, truth: Array, predicted: Floats) -> float:
        return self.scorer(truth, predicted)(np.ones(len(truth)))


_ALL = [
    Metric("rmse", "regression", averaging(squared_error, lambda mean: mean**0.5), squared_error),
    Metric("mae", "regression", averaging(absolute_error), absolute_error),
    Metric("r2", "regression", r2, squared_error, True, (-np.inf, 1.0)),
    Metric("log_loss", "classification", averaging(surprise), surprise),
    Metric(
        "accuracy", "classification", averaging(mistake, lambda m: 1 - m), mistake, True, (0, 1)
    ),
    # AUC is too noisy to choose by.
    Metric("roc_auc", "classification", roc_auc, surprise, True, (0, 1)),
]
METRICS = {metric.name: metric for metric in _ALL}
DEFAULT_METRICS = {"regression": METRICS["rmse"], "classification": METRICS["log_loss"]}
