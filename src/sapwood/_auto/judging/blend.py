"""A weighted mean of models, built up one pick at a time (Caruana and others, 2004).

Picks on one set of rows chase its noise. So they are made on several resamples, and averaged.
"""

from collections.abc import Iterable

import numpy as np

from sapwood._auto.fitting.splits import Split
from sapwood._auto.metrics import Metric
from sapwood._auto.model.table_model import mix
from sapwood._core.arrays import Array, Floats
from sapwood._core.keys import generator

_RANDOM_STREAM = 12
_RESAMPLES, _MOST_ROWS, _PICKS = 8, 6_000, 8
# A smaller share gains next to nothing, and costs as much to predict with as a large one.
_LEAST_WEIGHT = 0.04


def blend(
    split: Split, metric: Metric, held_out: list[Floats], *, mixes: bool
) -> tuple[Floats, Floats]:
    """The weights to keep, and the held-out answers as their juries would have blended them.

    Unless it `mixes`, all the weight goes to the best.
    """
    truth = split.truth[split.sample]
    relevant = np.array([metric.relevant(truth, each[split.sample]) for each in held_out])
    chosen = []
    for votes in split.votes:
        random, seen = generator(split.seed, _RANDOM_STREAM), np.flatnonzero(votes)
        draws = [random.choice(seen, min(len(seen), _MOST_ROWS)) for _ in range(_RESAMPLES)]
        weights = np.mean(
            [
                _pick(metric, truth[rows], relevant[:, rows], votes[rows], _PICKS if mixes else 1)
                for rows in (draws if mixes else [seen])
            ],
            axis=0,
        )
        weights[weights < min(_LEAST_WEIGHT, weights.max())] = 0
        chosen.append(weights / weights.sum())
    by_fold = zip(*map(split.by_fold, held_out), strict=True)
    blended = [mix(_used(*pair)) for pair in zip(chosen, by_fold, strict=False)]
    return chosen[-1], np.concat(blended)


def _used(weights: Floats, answers: Iterable[Floats]) -> list[tuple[float, Floats]]:
    return [pair for pair in zip(weights.tolist(), answers, strict=True) if pair[0]]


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
