"""Folds, as arrays of row numbers."""

from typing import NamedTuple

import numpy as np

from sapwood._core.arrays import Floats, Integers
from sapwood._core.keys import generator

_SHUFFLE, _HOLD_OUT = 1, 2


class Fold(NamedTuple):
    train: Integers
    test: Integers


def whole(n_rows: int) -> Fold:
    """The fold that trains on every row."""
    return Fold(np.arange(n_rows), np.arange(0))


def make_folds(
    groups: Integers, n_folds: int, seed: int, classes: Integers | None = None
) -> list[Fold]:
    """Deal rows into folds, so that each row is held out once.

    `groups` has a label for each row, and rows with the same label share a fold; `arange` leaves
    every row free. Each of the `classes` is spread as evenly as its groups allow, however rare.
    """
    _, group_of_row, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    if len(sizes) < n_folds:
        raise ValueError(f"Cannot make {n_folds} folds from {len(sizes)} different rows or groups.")
    shuffled = generator(seed, _SHUFFLE).permutation(len(sizes))
    strata = np.zeros(len(sizes), np.int64)
    if classes is not None:  # a group goes by its rarest class, which may be in any of its rows
        commonest_first = np.argsort(-np.bincount(classes), kind="stable")
        np.maximum.at(strata, group_of_row, np.argsort(commonest_first)[classes])
        strata = commonest_first[strata]
    # Like cards from a deck sorted by class and size: every fold gets its share of each.
    deck = np.lexsort((shuffled, sizes, strata))
    fold_of_group = np.empty(len(sizes), np.int64)
    fold_of_group[deck] = np.arange(len(sizes)) % n_folds
    fold_of_row = fold_of_group[group_of_row]
    return [
        Fold(np.flatnonzero(fold_of_row != fold), np.flatnonzero(fold_of_row == fold))
        for fold in range(n_folds)
    ]


def hold_out(classes: Integers, size: float, seed: int) -> Fold:
    """Hold out a count or a share of the rows, alike from each class, but never all of one."""
    n_rows, counts = len(classes), np.bincount(classes)
    wanted = size if size >= 1 else np.ceil(size * n_rows)
    if wanted >= n_rows or counts.max() < 2:
        raise ValueError(f"Cannot hold out {wanted:g} of n_samples={n_rows} rows to stop early by.")
    quotas = np.diff(np.round(np.cumsum(counts) * wanted / n_rows), prepend=0)
    quotas = np.minimum(quotas, counts - 1).clip(0).astype(np.int64)
    if not quotas.any():  # the few wanted rows fell to classes that cannot spare one
        quotas[counts.argmax()] = 1
    random, is_held = generator(seed, _HOLD_OUT), np.zeros(n_rows, bool)
    for label in np.flatnonzero(quotas):
        members = np.flatnonzero(classes == label)
        is_held[random.choice(members, quotas[label], replace=False, shuffle=False)] = True
    return Fold(np.flatnonzero(~is_held), np.flatnonzero(is_held))


def cut_by_time(times: Floats, n_blocks: int) -> Integers:
    """Each row's block. Blocks follow one another, are of like sizes, and never part a time."""
    _, tick_of_row, sizes = np.unique(times, return_inverse=True, return_counts=True)
    if len(sizes) <= n_blocks:
        return tick_of_row
    middles = (np.cumsum(sizes) - sizes / 2) / len(times)
    return np.unique((middles * n_blocks).astype(np.int64), return_inverse=True)[1][tick_of_row]


def forward_folds(times: Floats, n_folds: int, seed: int, groups: Integers | None) -> list[Fold]:
    """Up to `n_folds` that test one period after another, each trained on what came before it.

    The oldest third is never tested. Each of the `groups` is tested in one period at most, and
    that fold is trained without it.
    """
    blocks = cut_by_time(times, n_folds + (n_folds + 1) // 2)
    first, may_test = max(blocks.max() + 1 - n_folds, 1), np.ones(len(times), bool)
    if groups is not None:
        shuffled = generator(seed, _SHUFFLE).permutation(np.flatnonzero(blocks >= first))
        period = np.zeros(groups.max() + 1, np.int64)
        names, places = np.unique(groups[shuffled], return_index=True)
        period[names] = blocks[shuffled[places]]
        may_test = period[groups] == blocks
    folds = []
    for block in range(first, blocks.max() + 1):
        test, is_past = np.flatnonzero((blocks == block) & may_test), blocks < block
        is_free = is_past if groups is None else is_past & ~np.isin(groups, groups[test])
        folds.append(Fold(np.flatnonzero(is_free), test))
    return [fold for fold in folds if len(fold.train) > 1 and len(fold.test)]
