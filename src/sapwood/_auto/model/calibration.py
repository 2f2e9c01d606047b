"""Making probabilities as sure as they deserve to be."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from sapwood._core.arrays import Floats

if TYPE_CHECKING:
    from sapwood._auto.fitting.splits import Split

_POWERS = (1.0, 0.7, 0.85, 1.1, 1.25, 1.5, 1.8, 2.2, 2.8, 3.5)
_SMOOTHINGS, _MOST_SMOOTHING = 8, 0.5
# What a choice other than the plainest must gain, in log likelihood, to be more than luck.
_PRICE = 2.0
_MOST_CELLS = 500_000


@dataclass(frozen=True, eq=False)
class Calibration:
    power: float
    smoothing: float
    """The weight of `prior`, which keeps probabilities above zero."""
    prior: Floats

    def apply(self, probabilities: Floats) -> Floats:
        return (
            _sharpened(probabilities, self.power) * (1 - self.smoothing)
            + self.smoothing * self.prior
        )


def _sharpened(probabilities: Floats, power: float) -> Floats:
    if power == 1:
        return probabilities
    powers = probabilities**power
    return powers / powers.sum(axis=1, keepdims=True)


def calibrate(split: "Split", held_out: Floats, prior: Floats) -> tuple[Calibration, Floats]:
    """The calibration to keep, and the held-out probabilities as their juries would have them."""
    step = len(split.sample) * len(prior) // _MOST_CELLS + 1
    sample, votes = split.sample[::step], split.votes[:, ::step]
    truth, probabilities = split.truth[sample], held_out[sample]
    # So many rows cannot vouch for odds much longer than their number.
    smoothings = np.geomspace(1 / len(split.rows), _MOST_SMOOTHING, _SMOOTHINGS)[:, None]
    priors = split.priors(prior)
    usual = priors[split.fold_of[sample], truth]
    losses = np.empty((len(votes), len(_POWERS), _SMOOTHINGS))
    for place, power in enumerate(_POWERS):
        own = _sharpened(probabilities, power)[np.arange(len(truth)), truth]
        losses[:, place] = votes @ -np.log(own + smoothings * (usual - own)).T
    losses[:, 1:] += _PRICE
    losses[:, :, 1:] += _PRICE
    chosen = [
        Calibration(_POWERS[best // _SMOOTHINGS], smoothings[best % _SMOOTHINGS].item(), known)
        for best, known in zip(losses.reshape(len(votes), -1).argmin(axis=1), priors, strict=True)
    ]
    parts = zip(chosen, split.by_fold(held_out), strict=False)
    return chosen[-1], np.concat([calibration.apply(part) for calibration, part in parts])
