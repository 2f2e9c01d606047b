"""Keyed random choices.

A choice is a hash of a key and of what is being chosen, never the next number of a stream. It
therefore cannot depend on the order in which choices are made, or on the thread that makes them.
"""

from numbers import Integral
from typing import Any

import numpy as np
from numba import int64, uint64
from sklearn.utils import check_random_state

from sapwood._core.bits import high_product
from sapwood._core.compile import inline

SEED_LIMIT = 2**32


def draw_seed(random_state: Any) -> int:
    """The seed that a `random_state` parameter stands for. An integer stands for itself."""
    if isinstance(random_state, Integral):
        return int(random_state)
    return int(check_random_state(random_state).randint(SEED_LIMIT, dtype=np.int64))


def generator(seed: int, *purpose: int) -> np.random.Generator:
    """A NumPy generator that serves one purpose, such as shuffling the folds."""
    return np.random.default_rng([seed, *purpose])


def member_seeds(seed: int, count: int) -> list[int]:
    """Seeds for the members of an ensemble. A longer list begins with the shorter one."""
    return generator(seed).integers(SEED_LIMIT, size=count).tolist()


@inline
def derive(key: int, label: int) -> int:
    """The key of the choice that `label` names under `key`: SplitMix64's mixing function."""
    bits = uint64(key) + uint64(label + 1) * uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> uint64(27))) * uint64(0x94D049BB133111EB)
    return int64(bits ^ (bits >> uint64(31)))


@inline
def fraction(key: int) -> float:
    """A uniform number in [0, 1)."""
    return (key & (2**53 - 1)) * 2.0**-53


@inline
def below(key: int, limit: int) -> int:
    """An integer in [0, limit): `fraction(key) * limit`, rounded down."""
    return high_product(key << 11, limit)
