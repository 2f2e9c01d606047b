"""Sending a node's rows to its children."""

from typing import Any

from sapwood._core.bits import count_ones
from sapwood._core.borrowing import tail
from sapwood._core.compile import inline, step
from sapwood._core.lanes import LANES, compress, lane_numbers, load, mask_bits, store, store_where
from sapwood._data.ranks import Ranks
from sapwood._trees.fitted.packed import goes_right
from sapwood._trees.growing.entries import gather_values
from sapwood._trees.growing.workspace import Workspace


@step
def partition(ranks: Ranks, work: Workspace, node: Any, begin: int) -> int:
    """Move the rows that go left to the front, keeping their order. Returns how many."""
    here, rows, lefts, rights = work.state[0], work.rows, work.keys, work.bins
    count, threshold, rule = node.count, node.threshold, node.rule
    seen = tail(work.seen, work.stride - here.in_use)
    if here.best_first or here.kept != node.column:
        gather_values(ranks, work, ranks.columns[node.column], begin, count, seen)
    if rule > 0:  # a comparison alone would send all but the greater numbers left
        subsets = work.subsets
        for i in range(count):
            seen[i] = goes_right(seen[i], threshold, rule, subsets, 0)
        threshold = 0.5
    n_left = n_right = 0
    for i in range(0, count, LANES):
        these, live = load(rows, begin + i), mask_bits(lane_numbers() < count - i)
        right = mask_bits(load(seen, i) > threshold) & live
        store(lefts, n_left, compress(these, live ^ right))
        store(rights, n_right, compress(these, right))
        n_left, n_right = n_left + count_ones(live ^ right), n_right + count_ones(right)
    _copy(lefts, n_left, rows, begin)
    _copy(rights, n_right, rows, begin + n_left)
    return n_left


@inline
def _copy(source: Any, count: int, rows: Any, begin: int) -> None:
    for i in range(0, count, LANES):
        store_where(rows, begin + i, load(source, i), lane_numbers() < count - i)
