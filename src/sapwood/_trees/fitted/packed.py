"""The one format of fitted trees: a few flat arrays for any number of them.

Node 0 of a tree is its root, and the children of its split `s` are nodes `2s + 1` and `2s + 2`. A
split's `left` and `right` are *links*: a positive one leads that many splits ahead, and a negative
one is a leaf whose prediction is row `~link` of the values. All numbers count from the start of
their own tree, so trees are joined and taken apart without rewriting them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sapwood._core.arrays import Array, Floats, Integers
from sapwood._core.bits import bits_float, float_bits, only_if
from sapwood._core.compile import inline, step

SPLIT = np.dtype(
    [
        ("threshold", "<f8"),
        ("column", "<i4"),
        ("rule", "<i4"),  # 2 x its form, plus 1 if missing values go right
        ("left", "<i4"),
        ("right", "<i4"),
    ]
)

# The forms of a split. One of a category lists the levels that do not go with the missing values.
COMPARISON = 0
"""Values greater than `threshold` go right."""
MASK, MASK_BITS = 1, 62
"""The bits of `threshold` are the list. Leaving out the top two keeps it a finite number."""
BLOCK_BITS = 32
"""Any greater form lists form - 1 rising words of `subsets`, from `threshold` on. Each has a block
number in its upper half, and in its lower half a bit for each level of that block."""

# Columns of `PackedTrees.starts`
SPLITS, VALUES, SUBSETS = range(3)

_NARROW = [np.uint8, np.uint16, np.uint32]


@inline
def compares_right(value: float, threshold: float, rule: int) -> int:
    """1 if a split that is a `COMPARISON` sends `value` right, otherwise 0."""
    return (value > threshold) | ((value != value) & rule)


@inline
def goes_right(value: float, threshold: float, rule: int, subsets: Integers, offset: int) -> int:
    """The same for any split. `offset` is where the tree's subsets start."""
    form = rule >> 1
    if form <= MASK:  # the two forms alternate at random, so both are worked out
        code = int(abs(value) if abs(value) < MASK_BITS else MASK_BITS)
        listed = float_bits(threshold) >> code
        return ((listed ^ rule) & form) | (compares_right(value, threshold, rule) & ~form)
    code = int(value if 0 <= value < 2.0**31 else -1.0)
    at, length, block = offset + int(threshold), form - 1, code >> 5
    while length > 1:
        half = length >> 1
        at += only_if(subsets[at + half] >> BLOCK_BITS <= block, half)
        length -= half
    listed = (subsets[at] >> BLOCK_BITS == block) & (subsets[at] >> (code & BLOCK_BITS - 1))
    return (listed ^ rule) & 1


@step
def encode_subset(levels: Integers, count: int, subsets: Integers, at: int, split: Any) -> int:
    """Make `split`, whose rule is just its missing side, list the first `count` of rising `levels`.

    Returns how many words of `subsets` that took, from `at` on.
    """
    size, block, mask = 0, -1, 0
    if not count or levels[count - 1] < MASK_BITS:
        for i in range(count):
            mask |= 1 << levels[i]
        split.threshold, split.rule = bits_float(mask), 2 * MASK + split.rule
        return 0
    for i in range(count):
        if levels[i] >> 5 != block:
            block, size = levels[i] >> 5, size + 1
            subsets[at + size - 1] = block << BLOCK_BITS
        subsets[at + size - 1] |= 1 << (levels[i] & BLOCK_BITS - 1)
    split.threshold, split.rule = at, 2 * (size + 1) + split.rule
    return size


@dataclass(frozen=True, eq=False)
class PackedTrees:
    n_columns: int
    has_categories: bool
    starts: Integers
    """(trees + 1, 3): where each tree begins in `splits`, `values` and `subsets`."""
    splits: Array
    values: Floats
    """(rows, width). Leaves of a single class share a row."""
    subsets: Integers
    # For each node. No prediction depends on these, and whole numbers are kept narrow.
    counts: Integers
    weights: Array
    impurities: Floats
    inner_values: Floats
    """(splits, width), or empty if each is the weighted mean of its children's."""

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def node_starts(self) -> Integers:
        return 2 * self.starts[:, SPLITS] + np.arange(len(self.starts))

    def tree(self, index: int) -> "PackedTrees":
        return self.part(index, index + 1)

    def part(self, first: int, last: int) -> "PackedTrees":
        """Some of the trees, sharing this one's memory."""
        ends = self.starts[first : last + 1]
        splits, values, subsets = map(slice, ends[0].tolist(), ends[-1].tolist())
        nodes = slice(2 * splits.start + first, 2 * splits.stop + last)
        return PackedTrees(
            self.n_columns,
            self.has_categories,
            ends - ends[0],
            self.splits[splits],
            self.values[values],
            self.subsets[subsets],
            self.counts[nodes],
            self.weights[nodes],
            self.impurities[nodes],
            self.inner_values[splits],
        )

    def bare(self) -> "PackedTrees":
        """Without the counts and impurities, which only a view of single nodes reads."""
        return replace(self, counts=self.counts[:0], impurities=self.impurities[:0])

    def check(self) -> None:
        """Raise `ValueError` unless kernels, which test no index, can safely follow the arrays."""
        self._check_shapes()
        if len(self.splits):
            self._check_splits()

    def _check_shapes(self) -> None:
        layouts: list[tuple[Array, int, Sequence[object]]] = [
            (self.starts, 2, [np.int64]),
            (self.splits, 1, [SPLIT]),
            (self.values, 2, [np.float64]),
            (self.subsets, 1, [np.int64]),
            (self.counts, 1, _NARROW),
            (self.weights, 1, [*_NARROW, np.float64]),
            (self.impurities, 1, [np.float64]),
            (self.inner_values, 2, [np.float64]),
        ]
        for array, ndim, dtypes in layouts:
            _require(type(array) is np.ndarray and array.flags.c_contiguous, "array layouts")
            _require(array.ndim == ndim and array.dtype in dtypes, "array types")
        _require(type(self.n_columns) is int and self.n_columns > 0, "column count")
        _require(type(self.has_categories) is bool, "flags")
        ends = [len(self.splits), len(self.values), len(self.subsets)]
        _require(len(self.starts) > 1 and self.starts[-1].tolist() == ends, "tree bounds")
        steps = np.diff(self.starts, axis=0)
        _require(self.starts.min() == self.starts[0].max() == 0, "tree bounds")
        _require((steps >= (0, 1, 0)).all(), "tree bounds")
        n_nodes, width = self.node_starts[-1], self.values.shape[1]
        _require(len(self.weights) == n_nodes, "sizes")
        _require(len(self.counts) == len(self.impurities) in (0, n_nodes), "sizes")
        _require(width and self.inner_values.shape in [(0, width), (ends[0], width)], "sizes")

    def _check_splits(self) -> None:
        splits, counts = self.splits, np.diff(self.starts, axis=0)

        def of_tree(figures: Integers) -> Integers:
            return np.repeat(figures, counts[:, SPLITS])

        places, is_reached = np.arange(len(splits)), np.zeros(len(splits) + 1, bool)
        room, n_values = of_tree(self.starts[1:, SPLITS]) - places, of_tree(counts[:, VALUES])
        n_inner = 0
        for link in (splits["left"].astype(np.int64), splits["right"].astype(np.int64)):
            _require(((link >= -n_values) & (link < room) & (link != 0)).all(), "links")
            is_reached[np.where(link > 0, places + link, -1)] = True
            n_inner += int(np.count_nonzero(link > 0))
        # So each split but a root has exactly one parent.
        n_below = len(splits) - np.count_nonzero(counts[:, SPLITS])
        _require(n_inner == n_below == np.count_nonzero(is_reached[:-1]), "links")
        _require(0 <= splits["column"].min() <= splits["column"].max() < self.n_columns, "columns")
        _require(splits["rule"].min() >= 0, "rules")
        _require(self.has_categories or splits["rule"].max() >> 1 == COMPARISON, "rules")
        lists = np.flatnonzero(splits["rule"] >> 1 > MASK) if self.has_categories else places[:0]
        first, length = splits["threshold"][lists], (splits["rule"][lists] >> 1) - 1
        n_words = counts[np.searchsorted(self.starts[:, SPLITS], lists, "right") - 1, SUBSETS]
        _require(((first >= 0) & (first + length <= n_words)).all(), "subsets")

    def listed_levels(self, chosen: Integers) -> tuple[Integers, Integers]:
        """What some splits of categories list: a place in `chosen` and a code, for each level."""
        thresholds, forms = self.splits["threshold"][chosen], self.splits["rule"][chosen] >> 1
        masks, lists = np.flatnonzero(forms == MASK), np.flatnonzero(forms > MASK)
        mask, code = np.nonzero(
            thresholds[masks].view(np.int64)[:, None] >> np.arange(MASK_BITS) & 1
        )
        first = (
            thresholds[lists].astype(np.int64)
            + self.starts[self.tree_of_split()[chosen[lists]], SUBSETS]
        )
        lengths = forms[lists] - 1
        owners = np.repeat(np.arange(len(lists)), lengths)
        words = self.subsets[
            np.arange(len(owners)) + (first - np.cumsum(lengths) + lengths)[owners]
        ]
        word, bit = np.nonzero(words[:, None] >> np.arange(BLOCK_BITS) & 1)
        codes = (words[word] >> BLOCK_BITS) * BLOCK_BITS + bit
        return np.concatenate([masks[mask], lists[owners[word]]]), np.concatenate([code, codes])

    def tree_of_split(self) -> Integers:
        return np.repeat(np.arange(len(self)), np.diff(self.starts[:, SPLITS]))

    def links(self) -> Integers:
        """For each node: its split's place in `splits`, or for a leaf `~row` of `values`."""
        trees, first = self.tree_of_split(), self.starts[:-1]
        places = np.arange(len(trees))
        links = np.empty(self.node_starts[-1], np.int64)
        has_splits = first[:, SPLITS] < self.starts[1:, SPLITS]
        links[self.node_starts[:-1]] = np.where(has_splits, first[:, SPLITS], ~first[:, VALUES])
        for side, link in enumerate((self.splits["left"], self.splits["right"]), 1):
            links[2 * places + trees + side] = link + np.where(
                link < 0, -first[trees, VALUES], places
            )
        return links


def _require(condition: object, part: str) -> None:
    if not condition:
        raise ValueError(f"the trees have invalid {part}")
