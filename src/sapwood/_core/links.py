"""From a classifier's raw outputs to probabilities. A single output is the second class's logit."""

import math

import numpy as np

from sapwood._core.arrays import Floats, read_only
from sapwood._core.compile import kernel


def probabilities(raw: Floats) -> Floats:
    if raw.shape[1] == 1:
        _fill_two(read_only(raw.ravel()), shares := np.empty((len(raw), 2)))
        return shares
    shares = raw - raw.max(axis=1, keepdims=True)
    np.exp(shares, out=shares)
    return np.divide(shares, shares.sum(axis=1, keepdims=True), out=shares)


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
