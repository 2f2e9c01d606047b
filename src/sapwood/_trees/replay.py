"""The tree that stricter limits would have grown, cut from a larger one.

A node's split depends only on its rows and its key, and limits only decide whether it is made. So
going through the grower's motions, with each search looked up, gives the same nodes in the same
order.
"""

import math
from collections import defaultdict
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from sapwood._core.arrays import Array, Integers
from sapwood._core.borrowing import borrow
from sapwood._core.compile import inline, kernel
from sapwood._core.keys import derive
from sapwood._core.ordering import pop, push
from sapwood._trees.growing.grower import Grower, Grown
from sapwood._trees.growing.growth import NEARLY, subset_words
from sapwood._trees.growing.workspace import NODE, PLACE, Limits, Sample

_TOO_SMALL = -1
# Beyond this, further trees of a forest are grown again for each variant.
_MOST_KEPT_BYTES = 2**29


class _Large(NamedTuple):
    tree: Grown
    limits: Limits
    seed: int


class LargeTrees:
    """For each place in a forest, the trees grown so far. Threads may work on different places.

    Limits are best asked for in order of `loosest_first`. A tree is grown only when none at hand
    holds the answer, and then to the very limits asked, as a separate fit would grow it. Only once
    that has cost as much as a tree without limits is one grown that holds every answer.
    """

    def __init__(self, wanted: Collection[Limits], n_rows: int) -> None:
        depths, _, least_rows, decreases = zip(*wanted, strict=True)
        self._envelope = Limits(max(depths), n_rows, min(least_rows), min(decreases))
        self._trees: defaultdict[int, list[_Large]] = defaultdict(list)
        self._n_bytes = 0

    def cut(self, place: int, limits: Limits) -> Grown | None:
        """The tree for these limits, unless it has yet to be grown."""
        for large in reversed(self._trees[place]):
            if (tree := _cut(large, limits)) is not None:
                return tree
        return None

    def grow(self, place: int, limits: Limits, grower: Grower, sample: Sample, seed: int) -> Grown:
        """The tree for these limits. It may last only until the grower's next."""
        earlier = self._trees[place]
        if self._n_bytes > _MOST_KEPT_BYTES and place:
            return grower.grow_nodes(sample, seed, limits)
        n_rows = earlier[0].tree.nodes["count"][0].item() if earlier else 2
        rows_passed = sum(large.tree.nodes["count"].sum() for large in earlier)
        used = self._envelope if rows_passed > 2 * n_rows * math.log2(n_rows) else limits
        *arrays, weight = grower.grow_nodes(sample, seed, used)
        nodes, values, subsets = (array.copy() for array in arrays)
        self._n_bytes += nodes.nbytes + values.nbytes
        earlier.append(_Large(Grown(nodes, values, subsets, weight), used, seed))
        tree = _cut(earlier[-1], limits)
        assert tree is not None
        return tree


def loosest_first(limits: Limits) -> tuple[float, ...]:
    return -limits.max_depth, limits.min_rows_split, limits.min_decrease, -limits.max_leaves


def _cut(large: _Large, limits: Limits) -> Grown | None:
    tree, own, seed = large
    if limits == own:
        return tree
    if (
        limits.max_depth > own.max_depth
        or limits.min_rows_split < own.min_rows_split
        or limits.min_decrease < own.min_decrease
    ):
        return None
    size = min(len(tree.nodes), 2 * limits.max_leaves)
    nodes, sources = np.empty(size, NODE), np.empty(size, np.int64)
    subsets, places = np.empty_like(tree.subsets), np.empty((2, size // 2 + 3), PLACE)
    n_nodes, n_subsets = _replay(
        tree.nodes, tree.subsets, tree.weight, seed, *limits, nodes, sources, subsets, places
    )
    if n_nodes == _TOO_SMALL:
        return None
    values = tree.values.take(sources[:n_nodes], axis=0)
    return Grown(nodes[:n_nodes], values, subsets[:n_subsets], tree.weight)


@kernel
def _replay(
    large: Array,
    large_subsets: Integers,
    weight: float,
    seed: int,
    max_depth: int,
    max_leaves: int,
    min_rows_split: int,
    min_decrease: float,
    nodes: Array,
    sources: Integers,
    subsets: Integers,
    places: Array,
) -> tuple[int, int]:
    """Fill `nodes`, their numbers in `large` and `subsets` in the order that `growth.grow` would.

    Returns how many nodes and words of subsets there are, or `_TOO_SMALL` nodes.
    """
    large, nodes, sources = borrow(large), borrow(nodes), borrow(sources)
    stack, heap = borrow(places[0]), borrow(places[1])
    best_first, min_gain = max_leaves < large[0].count, NEARLY * min_decrease * weight
    n_new, n_ranked, n_nodes, n_subsets = 1, 0, 1, 0
    stack[0].node, stack[0].key, stack[0].depth, sources[0] = 0, derive(seed, 0), 0, 0
    while True:
        if n_new:
            n_new -= 1
            place = stack[n_new]
            nodes[place.node] = large[sources[place.node]]
            node = nodes[place.node]
            node.child = -1
            if node.count < min_rows_split or place.depth >= max_depth or node.gain < min_gain:
                continue
            n_subsets += _copy_subset(node, borrow(large_subsets), borrow(subsets), n_subsets)
            if best_first:
                place.priority = node.gain
                heap[0] = place
                push(heap, n_ranked)
                n_ranked += 1
                continue
        elif n_ranked and n_nodes + 1 < 2 * max_leaves:
            pop(heap, n_ranked)
            stack[0], n_ranked = heap[0], n_ranked - 1
        else:
            return n_nodes, n_subsets
        right, left = stack[n_new], stack[n_new + 1]
        child, key = large[sources[right.node]].child, right.key
        if child < 0:
            return _TOO_SMALL, 0
        nodes[right.node].child, sources[n_nodes], sources[n_nodes + 1] = n_nodes, child, child + 1
        left.node, left.key = n_nodes, derive(key, 0)
        right.node, right.key = n_nodes + 1, derive(key, 1)
        left.depth = right.depth = right.depth + 1
        n_new, n_nodes = n_new + 2, n_nodes + 2


@inline
def _copy_subset(node: Any, old: Integers, subsets: Integers, at: int) -> int:
    """Move a split's words of subsets, if it has any, to `at`. Returns how many."""
    length = subset_words(node)
    for i in range(length):
        subsets[at + i] = old[int(node.threshold) + i]
    node.threshold = at if length else node.threshold
    return length
