"""An honest score: each fold is judged with the choices that the other folds would have made."""

from dataclasses import dataclass

import numpy as np

from sapwood._auto.metrics import Metric
from sapwood._auto.model import smooth
from sapwood._core.arrays import Array, Floats, Integers
from sapwood._core.keys import generator
from sapwood._data.folds import Fold

_RESAMPLE = 2
_RESAMPLES = 300
_TAILS = (0.05, 0.95)
# A bootstrap of fixed predictions misses how the fit itself varies, and covers too seldom.
_WIDENING = 1.5
# With no mistake in n rows the bootstrap sees no doubt, yet the rate may well be 3 / n.
_UNSEEN_MISTAKES = 3
_SMOOTHINGS, _MOST_SMOOTHING = 24, 0.9


@dataclass(frozen=True)
class Estimate:
    """How well the whole procedure, the choice of a model included, does on unseen rows.

    Attributes
    ----------
    metric : str
    value : float
    low, high : float
        A 90% interval for `value`.
    baseline : float
        The score of a model that ignores the features.
    beats_baseline : bool
        Whether the gain over the baseline is too large to be luck.
    """

    metric: str
    value: float
    low: float
    high: float
    baseline: float
    beats_baseline: bool


def choose(losses: Floats, folds: list[Fold]) -> tuple[int, Integers]:
    """The best of some options, given the held-out loss of each (a row) on each row (a column).

    Returns the best over all rows, and for each row the best over the other folds.
    """
    for_row = np.empty(losses.shape[1], np.int64)
    for fold in folds:
        for_row[fold.test] = losses[:, fold.train].sum(axis=1).argmin()
    return int(losses.sum(axis=1).argmin()), for_row


def choose_smoothing(
    truth: Integers, probabilities: Floats, prior: Floats, folds: list[Fold]
) -> tuple[float, Floats]:
    """The weight of the prior that gives the best log loss, and the probabilities to be scored."""
    # So many rows cannot vouch for odds much longer than their number.
    options = np.geomspace(1 / len(truth), _MOST_SMOOTHING, _SMOOTHINGS)[:, None]
    losses = -np.log(smooth(probabilities[np.arange(len(truth)), truth], prior[truth], options))
    best, for_row = choose(losses, folds)
    return options[best].item(), smooth(probabilities, prior, options[for_row])


def judge(
    metric: Metric,
    truth: Array,
    held_out: list[Floats],
    folds: list[Fold],
    groups: Integers,
    seed: int,
) -> tuple[int, Estimate]:
    """The best model and the estimate, from each model's predictions, the baseline's first."""
    losses = np.array([metric.loss(truth, predicted) for predicted in held_out])
    best, for_row = choose(losses, folds)
    pooled = np.empty_like(held_out[0])
    for index, predicted in enumerate(held_out):
        pooled[for_row == index] = predicted[for_row == index]
    gains = losses[0] - metric.loss(truth, pooled)

    scorer, random = metric.scorer(truth, pooled), generator(seed, _RESAMPLE)
    group_of_row = np.unique(groups, return_inverse=True)[1]
    n_groups = group_of_row.max() + 1
    scores, total_gains = np.empty((2, _RESAMPLES))
    for draw in range(_RESAMPLES):
        counts = np.bincount(random.integers(n_groups, size=n_groups), minlength=n_groups)
        weights = counts.astype(np.float64)[group_of_row]
        scores[draw], total_gains[draw] = scorer(weights), (gains * weights).sum()

    value = metric.score(truth, pooled)
    least = _UNSEEN_MISTAKES / n_groups if metric.task == "classification" else 0
    below, above = _WIDENING * (np.nanquantile(scores, _TAILS) - value)
    low, high = np.clip([value + min(below, -least), value + max(above, least)], *metric.limits)
    baseline = metric.score(truth, held_out[0])
    beats_baseline = bool(np.quantile(total_gains, _TAILS[0]) > 0)
    return best, Estimate(metric.name, value, float(low), float(high), baseline, beats_baseline)
