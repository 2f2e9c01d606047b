"""A weighted mean of models, built up one pick at a time (Caruana and others, 2004)."""

import numpy as np

from sapwood._auto.metrics import Metric
from sapwood._auto.splits import Split
from sapwood._core.arrays import Array, Floats

_PICKS = 20


def blend(
    split: Split, metric: Metric, held_out: list[Floats], *, mixes: bool
) -> tuple[Floats, Floats]:
    """The weights to keep, and the held-out answers as their juries would have blended them."""
    truth = split.truth[split.sample]
    relevant = np.array([metric.relevant(truth, each[split.sample]) for each in held_out])
    chosen = [
        _pick(metric, truth[v > 0], relevant[:, v > 0], v[v > 0], _PICKS if mixes else 1)
        for v in split.votes
    ]
    by_fold = zip(*map(split.by_fold, held_out), strict=True)
    blended = [
        sum(weight * part for weight, part in zip(weights, parts, strict=True) if weight)
        for weights, parts in zip(chosen, by_fold, strict=False)
    ]
    return chosen[-1], np.concat(blended)


def _pick(metric: Metric, truth: Array, relevant: Floats, weights: Floats, n_picks: int) -> Floats:
    """A model may be picked again, which is how it gains weight. Ties go to the simpler."""
    counts, total = np.zeros(len(relevant)), np.zeros(len(truth))
    best_loss, best_counts = np.inf, counts
    for size in range(1, n_picks + 1):
        losses = metric.loss(truth, (total + relevant) / size) @ weights
        pick = losses.argmin()
        counts[pick] += 1
        total += relevant[pick]
        if losses[pick] < best_loss * (1 - 1e-9):
            best_loss, best_counts = losses[pick], counts.copy()
    return best_counts / best_counts.sum()
