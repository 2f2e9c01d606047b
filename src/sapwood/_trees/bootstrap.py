"""Keyed bootstrap samples."""

from dataclasses import dataclass
from functools import cached_property
from numbers import Integral

import numpy as np

from sapwood._core.arrays import Floats, Integers
from sapwood._core.borrowing import borrow, is_raised
from sapwood._core.caller import warn
from sapwood._core.compile import inline, kernel
from sapwood._core.keys import below, derive, fraction
from sapwood._core.threads import raise_if_stopped, stop_flag

_MOST_DRAWS = 2**31


@dataclass(frozen=True, eq=False)
class Bootstrap:
    """`n_draws` of `n_rows` with replacement, in proportion to `weights` if there are any."""

    n_rows: int
    n_draws: int
    weights: Floats | None

    @cached_property
    def _table(self) -> tuple[Integers, Floats, Integers]:
        """The rows with weight; unless those are equal, their shares' ends and a guide to them."""
        weights = np.ones(self.n_rows) if self.weights is None else self.weights
        rows = np.flatnonzero(weights)
        if weights[rows].min() == weights.max():
            return rows, np.empty(0), rows[:0]
        ends = np.cumsum(weights[rows])
        ends /= ends[-1]
        return rows, ends, np.searchsorted(ends, np.arange(len(rows)) / len(rows))

    def counts(self, seed: int) -> Floats:
        """How often each row is drawn."""
        counts = np.zeros(self.n_rows)
        _draw(*self._table, self.n_draws, seed, stop_flag(), counts)
        raise_if_stopped()
        return counts

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_table"}

    def check(self) -> None:
        if not (type(self.n_rows) is type(self.n_draws) is int and self.n_rows > 0):
            raise ValueError("the bootstrap has invalid sizes")
        weights = self.weights
        if weights is not None and not (
            isinstance(weights, np.ndarray)
            and (weights.dtype, weights.shape) == (np.float64, (self.n_rows,))
            and weights.min() >= 0
            and 0 < weights.sum() < np.inf
        ):
            raise ValueError("the bootstrap has invalid weights")


def plan_bootstrap(n_rows: int, max_samples: float | None, weights: Floats | None) -> Bootstrap:
    """The bootstrap that a `max_samples` parameter asks for."""
    n_weighted = n_rows if weights is None else int(np.count_nonzero(weights))
    if max_samples is None or isinstance(max_samples, Integral):
        n_draws = int(max_samples or n_weighted)
    else:
        total = n_rows if weights is None else weights.sum()
        n_draws = max(int(max_samples * total), 1)
        if n_draws < max(10, n_weighted ** (1 / 3)):
            warn(
                f"Using the fractional value max_samples={max_samples!r} when the total weight is "
                f"{total:g} results in a low number ({n_draws}) of bootstrap samples. Pass "
                "`max_samples` as an integer instead.",
            )
    if n_draws > _MOST_DRAWS:
        raise ValueError(
            f"max_samples={max_samples!r} means {n_draws:,} draws for each tree, and the limit is "
            f"{_MOST_DRAWS:,}. A float is a share of the total weight; an integer is a count."
        )
    return Bootstrap(n_rows, n_draws, None if weights is None else weights.copy())


@kernel
def _draw(
    rows: Integers,
    ends: Floats,
    guide: Integers,
    n_draws: int,
    seed: int,
    stop: Integers,
    counts: Floats,
) -> None:
    rows, ends, guide, counts = borrow(rows), borrow(ends), borrow(guide), borrow(counts)
    for draw in range(n_draws):
        counts[drawn_row(rows, ends, guide, seed, draw)] += 1
        if is_raised(borrow(stop)):
            return


@inline
def drawn_row(rows: Integers, ends: Floats, guide: Integers, seed: int, draw: int) -> int:
    """One draw of the sample with this seed, from a bootstrap's table."""
    key = derive(derive(seed, 1), draw)  # the tree's root takes label 0
    at = below(key, len(rows))
    if len(ends):
        at = guide[at]
        while ends[at] <= fraction(key):
            at += 1
    return rows[at]
