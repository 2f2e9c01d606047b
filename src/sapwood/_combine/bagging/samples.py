"""The rows and columns that each member of a bag gets."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import clone

from sapwood._core.arrays import Floats, Integers
from sapwood._core.borrowing import borrow
from sapwood._core.caller import warn
from sapwood._core.compile import kernel
from sapwood._core.keys import SEED_LIMIT, generator, member_seed
from sapwood._core.parameters import SEQUENCE
from sapwood._trees.bootstrap import Bootstrap, drawn_row

# A sample of under one row in so many is listed, and a larger one counted over the whole table.
_LISTED_SHARE = 16
_NO_ROW = -1


@dataclass(frozen=True, eq=False)
class Sampling(Bootstrap):
    """A bootstrap, or without `replace` a pasting, in which each draw is from the rows left."""

    replace: bool

    @property
    def n_eligible(self) -> int:
        return len(self._table[0])

    @property
    def takes_all(self) -> bool:
        return not self.replace and self.n_draws == self.n_eligible

    @property
    def is_weighted(self) -> bool:
        """Whether some eligible rows are likelier than others."""
        return len(self._table[1]) > 0

    @property
    def is_small(self) -> bool:
        return self.n_draws * _LISTED_SHARE < self.n_rows and not self.takes_all

    def draws(self, seeds: Integers) -> Integers:
        """(seeds, draws), in time that follows the draws and not the rows."""
        if self.takes_all:
            return np.tile(self._table[0], (len(seeds), 1))
        drawn = np.full((len(seeds), self.n_draws), _NO_ROW, np.int64)
        n_slots = 0 if self.replace else 1 << min(4 * self.n_draws, self.n_rows).bit_length()
        _draw_many(*self._table, seeds.astype(np.int64), np.empty(n_slots, np.int64), drawn)
        for at in np.flatnonzero(drawn[:, -1] == _NO_ROW).tolist():
            self._finish(drawn[at], int(seeds[at]))
        return drawn

    def _finish(self, drawn: Integers, seed: int) -> None:
        """The rows left race each other, at speeds that are their weights."""
        found = drawn[drawn != _NO_ROW]
        left = np.setdiff1d(self._table[0], found, assume_unique=True)
        times = generator(seed).gumbel(size=len(left))
        times += 0 if self.weights is None else np.log(self.weights[left])
        drawn[len(found) :] = left[np.argsort(-times)[: len(drawn) - len(found)]]

    def rows(self, seed: int) -> Integers:
        return self.draws(np.array([seed]))[0]

    def counts(self, seed: int) -> Floats:
        if self.replace:
            return super().counts(seed)
        return np.bincount(self.rows(seed), minlength=self.n_rows).astype(np.float64)

    def amounts(self, seed: int) -> Floats:
        """Each row's weight in a member's fit. Weights that no draw has used are passed on."""
        return self.weights if self.takes_all and self.weights is not None else self.counts(seed)

    def weighted_rows(self, seed: int) -> tuple[Integers, Floats]:
        """The rows that have `amounts`, in order, and those."""
        if self.is_small:
            rows, counts = np.unique(self.rows(seed), return_counts=True)
            return rows, counts.astype(np.float64)
        amounts = self.amounts(seed)
        return np.flatnonzero(amounts), amounts[amounts > 0]

    def check(self) -> None:
        super().check()
        if not (type(self.replace) is bool and self.n_draws > 0):
            raise ValueError("the sampling has invalid settings")


@kernel
def _draw_many(
    rows: Integers, ends: Floats, guide: Integers, seeds: Integers, slots: Integers, drawn: Integers
) -> None:
    """With `slots`, a hash table, repeats are passed over. Too many leave a sample unfinished."""
    n_draws, wrap = drawn.shape[1], len(slots) - 1
    rows, ends, guide = borrow(rows), borrow(ends), borrow(guide)
    slots, drawn = borrow(slots), borrow(drawn)
    for member in range(len(seeds)):
        for slot in range(len(slots)):
            slots[slot] = _NO_ROW
        found = draw = 0
        while found < n_draws and draw < 3 * n_draws + 100:
            row, draw = drawn_row(rows, ends, guide, seeds[member], draw), draw + 1
            if len(slots):
                slot = (row + 7919 * (row // len(slots))) & wrap
                while slots[slot] != _NO_ROW and slots[slot] != row:
                    slot = (slot + 1) & wrap
                if slots[slot] == row:
                    continue
                slots[slot] = row
            drawn[member * n_draws + found] = row
            found += 1


def plan_rows(bootstrap: Bootstrap, replace: bool) -> Sampling:
    sampling = Sampling(bootstrap.n_rows, bootstrap.n_draws, bootstrap.weights, replace)
    if replace or sampling.takes_all:
        return sampling
    if sampling.n_draws > sampling.n_eligible:
        raise ValueError(
            f"Effective max_samples={sampling.n_draws} must be <= n_samples={sampling.n_eligible} "
            "to be able to sample without replacement. Only rows with weight count, and a float "
            "is a share of the total weight."
        )
    if sampling.is_weighted:
        warn(
            "With sample_weight it is recommended to use bootstrap=True. Without replacement, no "
            "row is drawn twice, however heavy.",
        )
    return sampling


def draw_columns(n_columns: int, most: Any, replace: bool, seeds: Integers) -> Integers | None:
    """(seeds, columns), each in order; or None if every member gets them all."""
    size = int(most) if isinstance(most, Integral) else max(int(most * n_columns), 1)
    if size > n_columns:
        raise ValueError(f"max_features must be <= n_features. Got {size} and {n_columns}.")
    sampling = Sampling(n_columns, size, None, replace)
    return None if sampling.takes_all else np.sort(sampling.draws(seeds + SEED_LIMIT))


@dataclass(frozen=True, eq=False)
class Batch:
    """How the members of one call of `fit` were made. A warm start adds another."""

    estimator: Any
    sampling: Sampling
    seeds: Integers
    columns: Integers | None
    """(members, columns), or None if each has them all."""

    def __len__(self) -> int:
        return len(self.seeds)

    def columns_of(self, place: int) -> Integers | None:
        return None if self.columns is None else self.columns[place]

    def build(self, place: int) -> Any:
        """A member, unfitted."""
        member, seed = clone(self.estimator), int(self.seeds[place])
        parameters = member.get_params()
        changes: dict[str, Any] = {
            name: seed if name == "random_state" else member_seed(seed, number)
            for number, name in enumerate(parameters)
            if name.rpartition("__")[2] == "random_state"
        }
        if self.columns is not None and SEQUENCE.allows(parameters.get("monotonic_cst")):
            directions = np.asarray(parameters["monotonic_cst"])
            changes["monotonic_cst"] = directions[self.columns[place]].tolist()
        return member.set_params(**changes) if changes else member

    def check(self) -> None:
        def is_whole(array: Any, ndim: int) -> bool:
            return type(array) is np.ndarray and (array.dtype, array.ndim) == (np.int64, ndim)

        columns = self.columns
        if not (
            type(self.sampling) is Sampling
            and is_whole(self.seeds, 1)
            and (columns is None or (is_whole(columns, 2) and len(columns) == len(self)))
        ):
            raise ValueError("the bag has invalid samples")


def list_members(batches: list[Batch]) -> list[tuple[Batch, int]]:
    """Each member's batch, and its place there."""
    return [(batch, place) for batch in batches for place in range(len(batch))]
