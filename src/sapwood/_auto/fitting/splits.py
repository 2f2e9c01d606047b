"""The folds, and who chooses for each.

Whatever is chosen (a number of rounds, a penalty, a blend, a threshold) is chosen once for each
fold by its *jury*: the other folds or, where time matters, the earlier ones. So no row helps to
choose what it is scored by. A last jury of all folds chooses for the model that is kept.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sapwood._core.arrays import Array, Floats, Integers
from sapwood._core.keys import generator
from sapwood._data.folds import Fold, cut_by_time, forward_folds, make_folds

_RANDOM_STREAM = 7
_JURY_ROWS = 20_000
_INNER_FOLDS, _INNER_PERIODS, _INNER_LANES, _PERIODS_A_FOLD = 5, 12, 3, 5


@dataclass(frozen=True, eq=False)
class Split:
    """*Held-out* arrays have an entry for each of `rows`: the folds' test rows, fold after fold."""

    folds: list[Fold]
    groups: Integers
    """Rows with the same label share a fold."""
    times: Floats | None
    all_truth: Array
    all_weights: Floats
    seed: int

    @cached_property
    def rows(self) -> Integers:
        return np.concat([fold.test for fold in self.folds])

    @cached_property
    def fold_of(self) -> Integers:
        return np.repeat(np.arange(len(self.folds)), [len(fold.test) for fold in self.folds])

    @cached_property
    def truth(self) -> Array:
        return self.all_truth[self.rows]

    @cached_property
    def weights(self) -> Floats:
        return self.all_weights[self.rows]

    @cached_property
    def scored(self) -> slice:
        """The first period has no earlier one to choose for it, and only serves on juries."""
        return slice(0 if self.times is None else len(self.folds[0].test), None)

    @cached_property
    def witnesses(self) -> range:
        """The folds whose models stand for the one that is kept. In time, that is the latest."""
        return range(0 if self.times is None else len(self.folds) - 1, len(self.folds))

    @cached_property
    def juries(self) -> Floats:
        """(folds + 1, folds): 1 where a fold serves on a jury."""
        size = len(self.folds)
        if self.times is None:
            return 1 - np.eye(size + 1, size)
        juries = np.tri(size + 1, size, -1)
        juries[0, 0] = 1
        return juries

    @cached_property
    def sample(self) -> Integers:
        """The held-out places that juries look at."""
        places = generator(self.seed, _RANDOM_STREAM).permutation(len(self.rows))
        return np.sort(places[:_JURY_ROWS])

    @cached_property
    def scored_sample(self) -> Integers:
        return self.sample[self.sample >= self.scored.start]

    @cached_property
    def votes(self) -> Floats:
        """(juries, sample): the weight that each jury gives each place."""
        return self.juries[:, self.fold_of[self.sample]] * self.weights[self.sample]

    def by_fold(self, held_out: Array) -> list[Array]:
        return np.split(held_out, np.cumsum([len(fold.test) for fold in self.folds[:-1]]))

    def independent_units(self) -> Integers:
        """A label for each scored place, the same for those whose errors may go together."""
        rows = self.rows[self.scored]
        if self.times is None:
            return self.groups[rows]
        return cut_by_time(self.times[rows], _PERIODS_A_FOLD * len(self.folds))

    def priors(self, prior: Floats) -> Floats:
        """(juries, classes): the classes' shares as each may know them, which is not from later."""
        priors = np.tile(prior, (len(self.juries), 1))
        for known, (train, _) in zip(
            priors, () if self.times is None else self.folds, strict=False
        ):
            counts = np.bincount(self.all_truth[train], self.all_weights[train], len(prior))
            # Smoothing by a class's share of nothing would leave it all but impossible.
            counts[counts == 0] = counts.mean()
            known[:] = counts / counts.sum()
        return priors

    def inner_blocks(self, train: Integers) -> tuple[Integers, int]:
        """A `Lesson`'s blocks and lanes: target statistics must respect what the folds do."""
        groups = np.unique(self.groups[train], return_inverse=True)[1]
        shuffled = generator(self.seed, _RANDOM_STREAM).permutation(groups.max() + 1)[groups]
        if self.times is None:
            return shuffled % _INNER_FOLDS, 1
        lanes = _INNER_LANES if groups.max() + 1 < len(train) else 1
        return cut_by_time(self.times[train], _INNER_PERIODS) * lanes + shuffled % lanes, lanes


def make_split(
    truth: Array,
    weights: Floats,
    groups: Integers,
    times: Floats | None,
    n_folds: int,
    seed: int,
) -> Split:
    """`truth` holds numbers or, as integers, classes."""
    if times is None:
        folds = make_folds(groups, n_folds, seed, truth if truth.dtype.kind == "i" else None)
    else:
        is_grouped = len(np.unique(groups)) < len(groups)
        folds = forward_folds(times, n_folds + 1, seed, groups if is_grouped else None)
        if len(folds) < 2:
            raise ValueError(
                "Too few different times or groups to train on the past and test on two later "
                "periods. Leave out --time."
            )
    return Split(folds, groups, times, truth, weights, seed)
