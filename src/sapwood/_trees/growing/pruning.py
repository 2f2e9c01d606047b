"""Minimal cost-complexity pruning, by cutting the weakest link again and again."""

from functools import cached_property

import numpy as np

from sapwood._core.arrays import Array, Floats, Integers
from sapwood._core.borrowing import borrow
from sapwood._core.compile import kernel
from sapwood._core.ordering import pop, push

_BRANCH = np.dtype(
    [
        ("parent", np.int64),
        ("child", np.int64),
        ("risk", np.float64),  # its share of the weight x its impurity, were it a leaf
        ("leaf_risk", np.float64),  # the sum of that over its leaves
        ("n_splits", np.int64),
    ]
)
_LINK = np.dtype([("priority", np.float64), ("key", np.int64)])


def weakest_links(
    child: Integers, weights: Array, impurities: Floats
) -> tuple[Integers, Floats, Floats]:
    """The nodes in the order that they are cut, and the pruning path.

    The path is each cut's alpha and the tree's impurity after it, beginning with the whole tree.
    """
    branches = np.zeros(len(child), _BRANCH)
    branches["child"], branches["risk"] = child, weights / weights[0] * impurities
    steps = len(child) // 2 + 1
    order, alphas, risks = np.empty(steps, np.int64), np.zeros(steps), np.empty(steps)
    count = _cut_links(branches, np.empty(steps + 1, _LINK), order, alphas, risks)
    return order[1:count], np.maximum.accumulate(alphas[:count]), risks[:count]


class Pruner:
    """Prunes the grower's nodes at any number of alphas, from one ranking of their links."""

    def __init__(self, nodes: Array) -> None:
        self._nodes = nodes

    @cached_property
    def _alphas(self) -> tuple[Floats, Floats]:
        """For each node, the alpha at which it goes with its parent's link, and that of its own."""
        nodes, child = self._nodes, self._nodes["child"]
        order, alphas, _ = weakest_links(child, nodes["weight"], nodes["impurity"])
        above, own = np.full((2, len(nodes)), np.inf)
        own[order], level = alphas[1:], np.zeros(1, np.int64)
        while len(inner := level[child[level] >= 0]):
            left = child[inner]
            above[left] = above[left + 1] = np.minimum(above[inner], own[inner])
            level = np.concatenate([left, left + 1])
        return above, own

    def prune(self, alpha: float) -> tuple[Array, Integers]:
        """The nodes without the links of strength up to `alpha`, in order; and which they are."""
        above, own = self._alphas
        kept = np.flatnonzero(above > alpha)
        nodes = self._nodes.take(kept)
        is_inner = (nodes["child"] >= 0) & (own[kept] > alpha)
        nodes["child"] = np.where(is_inner, np.searchsorted(kept, nodes["child"]), -1)
        return nodes, kept


@kernel
def _cut_links(branches: Array, heap: Array, order: Integers, alphas: Floats, risks: Floats) -> int:
    branches, heap = borrow(branches), borrow(heap)
    hand, size = heap[0], 0
    branches[0].parent = -1
    for index in range(len(branches) - 1, -1, -1):
        branch = branches[index]
        branch.leaf_risk = branch.risk
        if branch.child >= 0:
            left, right = branches[branch.child], branches[branch.child + 1]
            left.parent = right.parent = index
            branch.leaf_risk = left.leaf_risk + right.leaf_risk
            branch.n_splits = left.n_splits + right.n_splits + 1
            hand.key, hand.priority = index, (branch.leaf_risk - branch.risk) / branch.n_splits
            push(heap, size)
            size += 1

    risks[0], count = branches[0].leaf_risk, 1
    while branches[0].n_splits:
        pop(heap, size)
        branch = branches[hand.key]
        # A cut only strengthens the links above it, so their places in the heap are mended late.
        priority = (branch.leaf_risk - branch.risk) / branch.n_splits
        if priority < hand.priority:
            hand.priority = priority
            push(heap, size - 1)
            continue
        size -= 1
        above = branch.parent
        while above >= 0 and branches[above].n_splits:
            above = branches[above].parent
        if above >= 0:  # it went with an ancestor
            continue
        branch.leaf_risk, branch.n_splits = branch.risk, 0
        while branch.parent >= 0:
            branch = branches[branch.parent]
            left, right = branches[branch.child], branches[branch.child + 1]
            branch.leaf_risk = left.leaf_risk + right.leaf_risk
            branch.n_splits = left.n_splits + right.n_splits + 1
        order[count], alphas[count], risks[count] = hand.key, -priority, branches[0].leaf_risk
        count += 1
    return count
