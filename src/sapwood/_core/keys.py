"""Keyed random choices.

A choice is a hash of a key and of what is being chosen, never the next number of a stream. It
therefore cannot depend on the order in which choices are made, or on the thread that makes them.
"""

import hashlib
from numbers import Integral
from typing import Any

import numpy as np

from sapwood._core.arrays import Integers
from sapwood._core.bits import high_product
from sapwood._core.compile import inline
from sapwood._core.lane_math import to_floats
from sapwood._core.lanes import Lanes, wrapping_product

SEED_LIMIT = 2**32
_STEP, _FIRST_MIX, _SECOND_MIX = (
    word - 2**64 for word in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB)
)
_MULTIPLIER = 0xF1357AEA2E62A9C5 - 2**64  # odd, with well-mixed bits


def draw_seed(random_state: Any) -> int:
    """The seed that a `random_state` parameter stands for. An integer stands for itself."""
    if isinstance(random_state, Integral):
        return int(random_state)
    from sklearn.utils import check_random_state  # slow to import, and `predict` has no need

    return int(check_random_state(random_state).randint(SEED_LIMIT, dtype=np.int64))


def generator(seed: int, *purpose: int) -> np.random.Generator:
    """A NumPy generator that serves one purpose, such as shuffling the folds."""
    return np.random.default_rng([seed, *purpose])


def member_seed(seed: int, index: int) -> int:
    """The seed of one member of an ensemble, whatever the number of members."""
    digest = hashlib.blake2b(f"{seed} {index}".encode(), digest_size=4).digest()
    return int.from_bytes(digest, "little")


@inline
def derive(key: int, label: int) -> int:
    """The key of the choice that `label` names under `key`: SplitMix64's mixing function.

    Labels may be lanes. The masks make signed shifts act as unsigned ones.
    """
    bits = key ^ wrapping_product(label + 1, _STEP)
    bits = wrapping_product(bits ^ (bits >> 30 & 2**34 - 1), _FIRST_MIX)
    bits = wrapping_product(bits ^ (bits >> 27 & 2**37 - 1), _SECOND_MIX)
    return bits ^ (bits >> 31 & 2**33 - 1)


@inline
def fractions(key: int, labels: Lanes) -> Lanes:
    """A uniform number in [0, 1) for each of some int64 labels."""
    return to_floats(derive(key, labels) & 2**50 - 1) * 2.0**-50


@inline
def next_draw(state: int, limit: int) -> tuple[int, int]:
    """A cheap run of integers under limits, for one choice that takes many, such as a shuffle."""
    state = wrapping_product(state | 1, _MULTIPLIER)
    return state, high_product(state, limit)


@inline
def deal(rows: Integers, order: Integers, count: int, key: int) -> None:
    """Put the first `count` of `rows` at the front of `order`, shuffled."""
    for place in range(count):
        key, other = next_draw(key, place + 1)
        order[place] = order[other]
        order[other] = rows[place]


@inline
def fraction(key: int) -> float:
    """A uniform number in [0, 1)."""
    return (key & (2**53 - 1)) * 2.0**-53


@inline
def below(key: int, limit: int) -> int:
    """An integer in [0, limit): `fraction(key) * limit`, rounded down."""
    return high_product(key << 11, limit)
