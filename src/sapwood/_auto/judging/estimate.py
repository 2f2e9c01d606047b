"""A score with its doubt, and whether one model is really better than another."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from sapwood._auto.fitting.splits import Split
from sapwood._auto.metrics import Answers, Metric
from sapwood._auto.posing.roles import effective_count
from sapwood._core.arrays import Array, Floats, Integers
from sapwood._core.keys import generator

_RANDOM_STREAM = 2
_RESAMPLES, _MOST_ROWS, _FEWEST_UNITS = 200, 30_000, 200
_TAILS, _PARTS = (0.05, 0.95), 10
WIDENING = 1.5
"""A bootstrap of fixed predictions misses how the fit itself varies, and covers too seldom."""
# With no mistake in n rows the bootstrap sees no doubt, yet the rate may well be 3 / n.
_UNSEEN_MISTAKES = 3


@dataclass(frozen=True)
class Estimate:
    """How well the whole procedure, with all that it chooses, does on unseen rows.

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


class Exam(NamedTuple):
    """Rows to score answers on."""

    metric: Metric
    truth: Array
    weights: Floats
    units: Integers
    """Numbered from 0. Rows whose errors may go together share one."""

    @classmethod
    def of(cls, split: Split, metric: Metric) -> "Exam":
        units = np.unique(split.independent_units(), return_inverse=True)[1]
        return cls(metric, split.truth[split.scored], split.weights[split.scored], units)

    def score(self, answers: Answers) -> float:
        return self.metric.scorer(self.truth, answers)(self.weights)

    def is_better(self, first: Answers, second: Answers) -> bool:
        """Whether a paired test of their losses says so, at the 5% level."""
        losses = (self.metric.losses(self.truth, each.values) for each in (second, first))
        return self._is_gain(np.subtract(*losses))

    def is_ahead(self, first: Answers, second: Answers) -> bool:
        """The same by the metric itself. One that is no mean of losses is paired part by part."""
        if self.metric.name in ("rmse", "mae", "r2", "log_loss"):
            return self.is_better(first, second)
        parts, sign = self.units % _PARTS, 1 if self.metric.higher_is_better else -1
        scorers = [self.metric.scorer(self.truth, each) for each in (first, second)]
        # The jackknife: how the lead changes when each part is left out.
        with np.errstate(invalid="ignore"):
            weights = (self.weights * (parts != part) for part in range(parts.max() + 1))
            leads = np.array([sign * (scorers[0](each) - scorers[1](each)) for each in weights])
        leads = leads[~np.isnan(leads)]
        doubt = leads.std() * (len(leads) - 1) ** 0.5 if len(leads) > 1 else np.inf
        return bool(len(leads) > 1 and leads.mean() > stdtrit(len(leads) - 1, _TAILS[1]) * doubt)

    def _is_gain(self, by_row: Floats) -> bool:
        gains = np.bincount(self.units, self.weights * by_row)
        sizes = np.bincount(self.units, self.weights)
        # A unit that outweighs the rest is the mean, and would seem to leave no doubt of it.
        if (freedom := effective_count(sizes) - 1) < 1 or gains.sum() <= 0:
            return False
        gains = gains / abs(gains).max()
        doubt = np.sqrt(((gains - sizes * gains.sum() / sizes.sum()) ** 2).sum())
        return bool(gains.sum() > stdtrit(freedom, _TAILS[1]) * doubt)

    def estimate(self, answers: Answers, baseline: Answers, widening: float, seed: int) -> Estimate:
        metric, value = self.metric, self.score(answers)
        below, above = widening * self._doubt(answers, seed)
        least = self._least_doubt() if metric.task == "classification" else 0
        low, high = np.clip([value + min(below, -least), value + max(above, least)], *metric.limits)
        verdict = self.score(baseline), self.is_better(answers, baseline)
        return Estimate(metric.name, value, float(low), float(high), *verdict)

    def _least_doubt(self) -> float:
        """What a few more mistakes would cost. Some metrics rest on the rarest class's rows."""

        def rate(rows: Array | slice) -> float:
            weights = self.weights[rows]
            n_units = effective_count(np.bincount(self.units[rows], weights))
            return _UNSEEN_MISTAKES / max(n_units, effective_count(weights) / 5)

        if self.metric.name in ("log_loss", "accuracy"):
            return rate(slice(None))
        present = np.flatnonzero(counts := np.bincount(self.truth))
        rarest = rate(self.truth == present[counts[present].argmin()])
        return rarest / 2 if self.metric.needs_two_classes else min(rarest, 1) / len(present)

    def _doubt(self, answers: Answers, seed: int) -> Floats:
        """How far the score of resampled units falls below and above. Many are judged by some."""
        random, n_units = generator(seed, _RANDOM_STREAM), self.units.max() + 1
        n_kept = min(n_units, max(n_units * _MOST_ROWS // len(self.truth), _FEWEST_UNITS))
        units = random.permutation(n_units)[self.units]
        rows = np.flatnonzero(units < n_kept)
        if (step := len(rows) // (2 * _MOST_ROWS) + 1) > 1:  # the units are large
            rows = rows[::step]
        units, weights = units[rows], self.weights[rows]
        scorer = self.metric.scorer(self.truth[rows], answers.take(rows))
        draws = (random.integers(n_kept, size=n_kept) for _ in range(_RESAMPLES))
        with np.errstate(invalid="ignore"):
            scores = np.array(
                [scorer(weights * np.bincount(d, minlength=n_kept)[units]) for d in draws]
            )
        if np.isnan(scores).all():
            return np.array([-np.inf, np.inf])
        return (np.nanquantile(scores, _TAILS) - scorer(weights)) * (n_kept / n_units) ** 0.5
