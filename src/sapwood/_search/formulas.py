"""Metrics without checks, in a form that can be reweighted cheaply.

`truth` holds numbers or class codes, and `predicted` numbers or a row of probabilities each.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from sapwood._core.arrays import Array, Floats

Loss: TypeAlias = Callable[[Array, Floats], Floats]
Scorer: TypeAlias = Callable[[Floats], float]
"""The score of fixed predictions, given a weight for each row. NaN where there is none."""
Formula: TypeAlias = Callable[[Array, Floats], Scorer]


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


def averaging(loss: Loss, finish: Callable[[float], float] = float) -> Formula:
    def scorer(truth: Array, predicted: Floats) -> Scorer:
        losses = loss(truth, predicted)
        return lambda weights: finish(_mean(losses, weights))

    return scorer


def r2(truth: Array, predicted: Floats) -> Scorer:
    errors = squared_error(truth, predicted)

    def score(weights: Floats) -> float:
        variance = _mean((truth - _mean(truth, weights)) ** 2, weights)
        return 1 - _mean(errors, weights) / variance if variance else np.nan

    return score


def roc_auc(truth: Array, predicted: Floats) -> Scorer:
    ranks = np.unique(predicted[:, -1], return_inverse=True)[1]

    def score(weights: Floats) -> float:
        positive = np.bincount(ranks, weights * truth)
        negative = np.bincount(ranks, weights * (1 - truth))
        pairs = positive.sum() * negative.sum()
        ordered = (positive * (negative.cumsum() - negative / 2)).sum()
        return float(ordered / pairs) if pairs else np.nan

    return score
