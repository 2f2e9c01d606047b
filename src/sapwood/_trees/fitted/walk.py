"""Rows through trees of any size.

A *walker* is one row in one tree. Hundreds take a step each in turn, and now and then those that
reached a leaf drop out. So the processor overlaps their cache misses and mispredicts nothing.
"""

from typing import NamedTuple

import numpy as np

from sapwood._core.arrays import Array, Floats, Integers
from sapwood._core.borrowing import borrow, prefetch
from sapwood._core.compile import inline, kernel, step
from sapwood._trees.fitted.packed import (
    SPLITS,
    SUBSETS,
    VALUES,
    PackedTrees,
    compares_right,
    goes_right,
)

_WALKER = np.dtype(
    [
        ("split", np.int64),
        ("link", np.int64),
        ("row_start", np.int64),
        ("seat", np.int32),
        ("tree", np.int32),
    ]
)
_WALKERS, _LEAST_SEATS, _STEPS_BETWEEN_DROPS = 128, 4096, 4
_AT_ROOT, _LEFT_OUT = -1, -2
# A split as int32 words: how many, and which is `left`. Indexing its links cannot become a branch.
_WORDS, _LEFT = 6, 4


class _Trees(NamedTuple):
    has_categories: bool
    starts: Integers
    splits: Array
    words: Integers
    values: Floats
    subsets: Integers


def walk(trees: PackedTrees, X: Floats, sums: Floats, leaves: Integers, left_out: Array) -> None:
    splits, words = trees.splits, trees.splits.view(np.int32)
    arrays = _Trees(trees.has_categories, trees.starts, splits, words, trees.values, trees.subsets)
    walkers, exits = np.empty(_WALKERS, _WALKER), np.empty(max(len(X), _LEAST_SEATS), np.int64)
    _walk(arrays, X, sums, leaves, left_out, walkers, exits)


@kernel
def _walk(
    trees: _Trees,
    X: Floats,
    sums: Floats,
    leaves: Integers,
    left_out: Array,
    walkers: Array,
    exits: Integers,
) -> None:
    """Add to `sums` or fill `leaves`, whichever is not empty, for as many trees at once as fit.

    Each row has a seat in `exits` for each of those: the place in `trees.words` of its leaf's link.
    """
    (n_rows, n_columns), width = X.shape, trees.values.shape[1]
    n_trees, group = len(trees.starts) - 1, len(exits) // n_rows
    trees, exits = borrow(trees), borrow(exits)
    for first in range(0, n_trees, group):
        last = min(first + group, n_trees)
        _find_exits(
            trees,
            first,
            last,
            borrow(X),
            n_rows,
            n_columns,
            borrow(left_out),
            borrow(walkers),
            exits,
        )
        for tree in range(first, last):
            if len(leaves):
                _name_leaves(trees, tree, exits, (tree - first) * n_rows, n_rows, borrow(leaves))
            else:
                _add_values(
                    trees, tree, exits, (tree - first) * n_rows, n_rows, width, borrow(sums)
                )


@step
def _find_exits(
    trees: _Trees,
    tree: int,
    last: int,
    X: Floats,
    n_rows: int,
    n_columns: int,
    left_out: Array,
    walkers: Array,
    exits: Integers,
) -> None:
    starts, bytes_a_row = trees.starts, len(left_out) // n_rows
    active = seat = next_row = 0
    while active or tree < last:
        while active < len(walkers) and tree < last:
            root, end = starts[3 * tree + SPLITS], min(next_row + len(walkers) - active, n_rows)
            has_splits = root < starts[3 * tree + 3 + SPLITS]
            for row in range(next_row, end):
                walker, wanted = walkers[active], True
                if bytes_a_row:
                    wanted = not left_out[row * bytes_a_row + (tree >> 3)] >> (tree & 7) & 1
                walker.split, walker.row_start, walker.tree = root, row * n_columns, tree
                walker.seat, exits[seat] = seat, _AT_ROOT if wanted else _LEFT_OUT
                active, seat = active + (wanted & has_splits), seat + 1
            tree, next_row = (tree, end) if end < n_rows else (tree + 1, 0)
        for _ in range(_STEPS_BETWEEN_DROPS):
            if trees.has_categories:  # a constant, so that each case is compiled alone
                _advance(trees, X, walkers, active, True)
            else:
                _advance(trees, X, walkers, active, False)
        active = _drop_arrived(trees.words, walkers, exits, active)


@inline
def _advance(trees: _Trees, X: Floats, walkers: Array, active: int, has_categories: bool) -> None:
    """Move every walker to its next split. One whose link leads to a leaf stays."""
    splits, words, starts, subsets = trees.splits, trees.words, trees.starts, trees.subsets
    for index in range(active):
        walker = walkers[index]
        at = walker.split
        split = splits[at]
        value, threshold, rule = X[walker.row_start + split.column], split.threshold, split.rule
        if has_categories:
            side = goes_right(value, threshold, rule, subsets, starts[3 * walker.tree + SUBSETS])
        elif value == value:
            side = compares_right(value, threshold, 0)
        else:
            side = compares_right(value, threshold, rule)
        walker.link = link = at * _WORDS + _LEFT + side
        walker.split = at = at + max(words[link], 0)
        prefetch(splits, at)


@inline
def _drop_arrived(words: Integers, walkers: Array, exits: Integers, active: int) -> int:
    kept = 0
    for index in range(active):
        walker, moved = walkers[index], walkers[kept]
        exits[walker.seat] = link = walker.link
        moved.split, moved.row_start = walker.split, walker.row_start
        moved.seat, moved.tree = walker.seat, walker.tree
        kept += words[link] > 0
    return kept


@inline
def _name_leaves(
    trees: _Trees, tree: int, exits: Integers, seat: int, n_rows: int, leaves: Integers
) -> None:
    root, n_trees = trees.starts[3 * tree + SPLITS], len(leaves) // n_rows
    for row in range(n_rows):
        link = exits[seat + row]
        node = 2 * (link // _WORDS - root) + 1 + (link % _WORDS - _LEFT)
        leaves[row * n_trees + tree] = 0 if link == _AT_ROOT else node


@inline
def _add_values(
    trees: _Trees, tree: int, exits: Integers, seat: int, n_rows: int, width: int, sums: Floats
) -> None:
    words, values, first = trees.words, trees.values, trees.starts[3 * tree + VALUES]
    stride = len(sums) // n_rows
    own = tree * width % stride
    for row in range(n_rows):
        link = exits[seat + row]
        if link != _LEFT_OUT:
            at = (first + (0 if link == _AT_ROOT else ~words[link])) * width
            for column in range(width):
                sums[row * stride + own + column] += values[at + column]
