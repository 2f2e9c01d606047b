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
from sapwood._core.compile import inline, kernel, step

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
_FAULTS = "", "links", "columns", "rules", "subsets"
_SOUND, _BAD_LINK, _BAD_COLUMN, _BAD_RULE, _BAD_SUBSET = range(len(_FAULTS))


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
        parents = np.zeros(len(self.splits), np.uint8)
        fault = _find_fault(self.starts, self.splits, self.n_columns, self.has_categories, parents)
        _require(not fault, _FAULTS[fault])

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
        _require(type(self.n_columns) is int and 0 < self.n_columns < 2**31, "column count")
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


@kernel
def _find_fault(
    starts: Integers, splits: Array, n_columns: int, has_categories: bool, parents: Array
) -> int:
    """Links only lead ahead, so a split's parents have been counted by the time it is met."""
    for tree in range(len(starts) - 1):
        first, end = starts[tree, SPLITS], starts[tree + 1, SPLITS]
        n_values = starts[tree + 1, VALUES] - starts[tree, VALUES]
        n_words = starts[tree + 1, SUBSETS] - starts[tree, SUBSETS]
        for at in range(first, end):
            split = splits[at]
            if parents[at] != (at > first):
                return _BAD_LINK
            for link in (split.left, split.right):
                if (link < -n_values) | (link == 0) | (link >= end - at):
                    return _BAD_LINK
                child = at + max(link, 0)  # for a leaf, the split itself, which is done with
                parents[child] = min(parents[child] + 1, 2)
            form = split.rule >> 1
            if not 0 <= split.column < n_columns:
                return _BAD_COLUMN
            if form < 0 or not (has_categories or form == COMPARISON):
                return _BAD_RULE
            if form > MASK and not 0 <= split.threshold <= n_words - (form - 1):
                return _BAD_SUBSET
    return _SOUND


def _require(condition: object, part: str) -> None:
    if not condition:
        raise ValueError(f"the trees have invalid {part}")
