"""From a classifier's raw outputs to probabilities. A single output is the second class's logit."""

import math

import numpy as np

from sapwood._core.arrays import Floats, Integers, read_only
from sapwood._core.compile import kernel


def probabilities(raw: Floats) -> Floats:
    shares = np.empty((len(raw), max(raw.shape[1], 2)))
    if raw.shape[1] == 1:
        _fill_two(read_only(raw.ravel()), shares)
        return shares
    # NumPy is slow along short rows, and quick at exponentials.
    _fill_less_the_greatest(read_only(raw), shares)
    _scale_to_one(np.exp(shares, out=shares))
    return shares


def likeliest(shares: Floats) -> Integers:
    """The place of each row's first greatest share. `argmax` is slow for two columns."""
    if shares.shape[1] == 2:
        return (shares[:, 1] > shares[:, 0]).view(np.uint8)
    return shares.argmax(axis=1)


def log_probabilities(raw: Floats) -> Floats:
    """They stay finite where `probabilities` round to zero."""
    if raw.shape[1] == 1:
        return -np.logaddexp(0, np.hstack([raw, -raw]))
    raw = raw - raw.max(axis=1, keepdims=True)
    return raw - np.log(np.exp(raw).sum(axis=1, keepdims=True))


@kernel
def _fill_two(logits: Floats, shares: Floats) -> None:
    for row in range(len(logits)):
        odds, likelier = math.exp(-abs(logits[row])), int(logits[row] > 0)
        shares[row, likelier], shares[row, 1 - likelier] = 1 / (1 + odds), odds / (1 + odds)


@kernel
def _fill_less_the_greatest(raw: Floats, out: Floats) -> None:
    for row in range(len(raw)):
        greatest = -math.inf
        for column in range(raw.shape[1]):
            greatest = max(greatest, raw[row, column])
        for column in range(raw.shape[1]):
            out[row, column] = raw[row, column] - greatest


@kernel
def _scale_to_one(shares: Floats) -> None:
    for row in range(len(shares)):
        total = 0.0
        for column in range(shares.shape[1]):
            total += shares[row, column]
        for column in range(shares.shape[1]):
            shares[row, column] /= total
