"""Target statistics: how far the target's mean in a category, or in a pair of them, is from usual.

A training row never sees its own target. The rows are cut into *blocks*, and each block gets the
statistics of the others or, where time matters, of the earlier ones.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from sapwood._core.arrays import Array, Flags, Floats, Integers
from sapwood._data.tokens import Projection, inverse_frequencies, tf_idf

# A key's number and its two values fit one float exactly.
_RADIX = 2.0**22
_LARGEST, _GAP = _RADIX / 2 - 2, _RADIX / 2 - 1
_MANY_LEVELS, _MANY_NUMBERS, _FEW_NUMBERS = 10, 100, 64
_MOST_SINGLES, _MOST_PAIRED, _MOST_PAIRS, _FEWEST_CELLS = 12, 12, 5, 24
_ROWS_IN_A_CELL, _SAMPLE, _SIGNIFICANT = 4, 30_000, 4
_SMOOTHING, _TOKEN_SMOOTHING = (1, 100), 0.5


@dataclass(frozen=True, eq=False)
class Statistics:
    keys: Integers
    """(keys, 2): the columns of each. A column alone is paired with itself."""
    cells: Floats
    """The sorted `_cell_numbers` of what was seen."""
    effects: Floats
    """(cells, outputs)"""

    @classmethod
    def join(cls, parts: Sequence["Statistics"]) -> "Statistics":
        firsts = np.cumsum([0, *(len(part.keys) for part in parts)])
        return cls(
            np.concat([part.keys for part in parts]),
            np.concat([part.cells + n * _RADIX**2 for part, n in zip(parts, firsts, strict=False)]),
            np.concat([part.effects for part in parts]),
        )

    def transform(self, X: Floats) -> Floats:
        """(rows, keys x outputs), zero for what was not seen."""
        wanted = _cell_numbers(X[:, self.keys]) + np.arange(len(self.keys)) * _RADIX**2
        places = np.minimum(np.searchsorted(self.cells, wanted), len(self.cells) - 1)
        found = self.effects[places] * (self.cells[places] == wanted)[..., None]
        return found.reshape(len(X), len(self.keys) * self.effects.shape[1])


def _cell_numbers(pairs: Floats) -> Floats:
    values = np.where(abs(pairs) <= _LARGEST, pairs, _GAP)
    return values[..., 0] * _RADIX + values[..., 1]


class Lesson(NamedTuple):
    """The training rows of one fold."""

    rows: Integers
    targets: Floats
    """(rows, outputs), with a mean of zero."""
    weights: Floats
    blocks: Integers
    in_order: bool
    lanes: int = 1
    """Blocks to a period, if in order. A group keeps to a lane, and sees only other lanes."""

    @property
    def n_blocks(self) -> int:
        return int(self.blocks.max() // self.lanes + 1) * self.lanes

    def from_others(self, by_block: Floats) -> Floats:
        """From each block's sums, those that it may see."""
        if not self.in_order:
            return by_block.sum(axis=0) - by_block
        by_period = by_block.reshape(-1, self.lanes, *by_block.shape[1:])
        past = by_period.cumsum(axis=0) - by_period
        if self.lanes > 1:
            past = past.sum(axis=1, keepdims=True) - past
        return past.reshape(by_block.shape)


class Keys:
    """The columns of a table that can serve as categories. Nothing here knows the target."""

    def __init__(self, X: Floats, level_counts: Integers) -> None:
        self._X, self._level_counts = X, level_counts
        self._numbered = cache(self._number_cells)

    @cached_property
    def _sizes(self) -> dict[int, int]:
        sample = self._X[:: len(self._X) // _SAMPLE + 1]
        is_whole: Flags = ~((sample != sample.round()) | (abs(sample) > _LARGEST))
        is_key = (is_whole | np.isnan(sample)).all(axis=0)
        is_key &= (self._level_counts > 0) | ((sample > 1) | (sample < 0)).any(axis=0)
        return {at: len(np.unique(sample[:, at])) for at in np.flatnonzero(is_key).tolist()}

    def _number_cells(self, key: tuple[int, int]) -> tuple[Floats, Integers]:
        cells, codes = np.unique(_cell_numbers(self._X[:, key]), return_inverse=True)
        return cells, codes.astype(np.int32)

    def learn(self, lesson: Lesson) -> tuple[Statistics, Array]:
        """The statistics, and their values for the lesson's own rows."""
        keys, width = self._choose(lesson), lesson.targets.shape[1]
        parts = [Statistics(np.empty((0, 2), np.int64), np.empty(0), np.empty((0, width)))]
        own = np.empty((len(lesson.rows), len(keys), width), np.float32)
        for place, key in enumerate(keys):
            cells, codes = self._numbered(key)
            effects, own[:, place] = _effects(codes[lesson.rows], len(cells), lesson)
            parts.append(Statistics(np.array([key]), cells, effects))
        return Statistics.join(parts), own.reshape(len(own), len(keys) * width)

    def _choose(self, lesson: Lesson) -> list[tuple[int, int]]:
        """Columns of many levels, and the pairs that say the most beyond their two columns."""
        step = len(lesson.rows) // _SAMPLE + 1
        rows, targets = lesson.rows[::step], lesson.targets[::step]
        singles, paired = [], []
        for at, size in self._sizes.items():
            is_category = self._level_counts[at] > 0
            if size >= _MANY_LEVELS if is_category else _MANY_NUMBERS <= size <= len(rows) / 8:
                singles.append(at)
            # For several classes, pairs of numbers were found to mislead the trees.
            if is_category or (size <= _FEW_NUMBERS and targets.shape[1] == 1):
                paired.append(at)
        codes = {at: _dense(self._X[rows, at]) for at in {*singles, *paired}}
        gains = {at: _gain(codes[at], targets) for at in codes}
        singles.sort(key=lambda at: (self._level_counts[at] == 0, -gains[at]))
        paired.sort(key=lambda at: -gains[at])
        found = {}
        for first, second in combinations(paired[:_MOST_PAIRED], 2):
            cells = _dense(codes[first] * (codes[second].max() + 1) + codes[second])
            n_cells, n_parts = cells.max() + 1, max(codes[first].max(), codes[second].max()) + 1
            if max(_FEWEST_CELLS, 2 * n_parts) <= n_cells <= len(lesson.rows) / _ROWS_IN_A_CELL:
                rest = _without(codes[second], _without(codes[first], targets))
                if (gain := _gain(cells, rest)) > _SIGNIFICANT * (2 * n_cells) ** 0.5:
                    found[first, second] = gain
        pairs = sorted(found, key=lambda pair: -found[pair])
        return [(at, at) for at in singles[:_MOST_SINGLES]] + pairs[:_MOST_PAIRS]


def _dense(values: Any) -> Integers:
    return np.unique(values, return_inverse=True)[1]


def _sums(codes: Integers, values: Floats, length: int = 0) -> Floats:
    return np.column_stack([np.bincount(codes, column, length) for column in values.T])


def _without(codes: Integers, targets: Floats) -> Floats:
    return targets - (_sums(codes, targets) / np.bincount(codes)[:, None])[codes]


def _gain(codes: Integers, targets: Floats) -> float:
    """The squares that the cells' means explain beyond chance, in units of the variance."""
    total = (targets**2).sum()
    explained = (_sums(codes, targets) ** 2 / np.bincount(codes)[:, None]).sum()
    return float(explained / total * len(codes) - codes.max()) if total else 0.0


def _effects(codes: Integers, n_cells: int, lesson: Lesson) -> tuple[Floats, Floats]:
    """For each cell, and for each row from the blocks that it may see."""
    weights, n_blocks = lesson.weights[:, None], lesson.n_blocks
    places, values = lesson.blocks * n_cells + codes, np.hstack([weights, weights * lesson.targets])
    by_block = _sums(places, values, n_blocks * n_cells).reshape(n_blocks, n_cells, -1)
    totals = by_block.sum(axis=0)
    # The weight of the prior is the variance within cells over that between them.
    is_seen, variance = totals[:, 0] > 0, (values[:, 1:] * lesson.targets).sum() / len(codes)
    explained = (totals[is_seen, 1:] ** 2 / totals[is_seen, :1]).sum()
    between = (explained - is_seen.sum() * variance) / len(codes)
    smoothing = np.clip(variance / between - 1 if between > 0 else np.inf, *_SMOOTHING)
    seen = lesson.from_others(by_block).reshape(n_blocks * n_cells, -1)
    overall, own = (sums[:, 1:] / (sums[:, :1] + smoothing) for sums in (totals, seen))
    return overall, own[places]


def learn_words(counts: Any, lesson: Lesson) -> tuple[Projection, Floats]:
    """As `Keys.learn`, for text: a row's tokens' effects, summed by their TF-IDF."""
    counts, weights = counts[lesson.rows], lesson.weights[:, None]
    idf, values = inverse_frequencies(counts), np.hstack([weights, weights * lesson.targets])
    weighted = tf_idf(counts, idf)
    members = [np.flatnonzero(lesson.blocks == block) for block in range(lesson.n_blocks)]
    by_block = np.array([weighted[rows].T @ values[rows] for rows in members])
    own = np.empty(lesson.targets.shape)
    for rows, sums in zip(members, lesson.from_others(by_block), strict=True):
        own[rows] = weighted[rows] @ (sums[:, 1:] / (sums[:, :1] + _TOKEN_SMOOTHING))
    totals = by_block.sum(axis=0)
    return Projection.of(idf, totals[:, 1:] / (totals[:, :1] + _TOKEN_SMOOTHING)), own
