"""Rows through packed trees.

A *walker* is one row in one tree. Hundreds take a step each in turn, and those that reach a leaf
drop out without a branch. So the processor overlaps their cache misses and mispredicts nothing.
"""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import issparse

from sapwood._core.arrays import Array, Floats, Integers, Matrix, read_only
from sapwood._core.borrowing import borrow
from sapwood._core.compile import kernel, step
from sapwood._core.threads import blocks, count_threads, run
from sapwood._trees.packed import SPLITS, SUBSETS, VALUES, PackedTrees, goes_right

_WALKER = np.dtype([("split", np.int64), ("row_start", np.int32), ("seat", np.int32)])
_WALKERS = 512
_LEFT_OUT = -2
# A block of rows should stay in cache while every tree passes over it.
_BLOCK_CELLS, _LEAST_ROWS, _MOST_ROWS = 2**17, 16, 8192
_WALKS_FOR_A_THREAD = 10_000
_WALKS_BETWEEN_INTERRUPTS = 2**21

_NO_SUMS, _NO_LEAVES = np.empty((0, 0)), np.empty((0, 0), np.int64)
_NO_BITS = np.empty((0, 0), np.uint8)


def sum_values(
    trees: PackedTrees, X: Matrix, n_jobs: int | None, left_out: Array | None = None
) -> Floats:
    """(rows, width): the sum of the trees' predictions, added in the order of the trees.

    `left_out` has for each row a bit for each tree, little end first; set bits are not added.
    """
    sums = np.zeros((X.shape[0], trees.values.shape[1]))
    _walk_blocks(trees, X, n_jobs, sums, _NO_LEAVES, _NO_BITS if left_out is None else left_out)
    return sums


def find_leaves(trees: PackedTrees, X: Matrix, n_jobs: int | None) -> Integers:
    """(rows, trees): the node at which each row ends."""
    leaves = np.empty((X.shape[0], len(trees)), np.int64)
    _walk_blocks(trees, X, n_jobs, _NO_SUMS, leaves, _NO_BITS)
    return leaves


def _walk_blocks(
    trees: PackedTrees,
    X: Matrix,
    n_jobs: int | None,
    sums: Floats,
    leaves: Integers,
    left_out: Array,
) -> None:
    n_rows, n_columns = X.shape
    if n_columns != trees.n_columns:
        raise ValueError(f"X has {n_columns} columns, but the trees expect {trees.n_columns}.")
    X = X.tocsr() if issparse(X) else X
    size = min(_BLOCK_CELLS // n_columns, _WALKS_BETWEEN_INTERRUPTS // len(trees), _MOST_ROWS)
    size = max(size, _LEAST_ROWS)

    def walk(share: slice) -> None:
        for rows, block in _dense_blocks(X, share, size):
            _walk(
                trees.starts,
                trees.splits,
                trees.values,
                trees.subsets,
                read_only(block),
                sums[rows],
                leaves[rows],
                left_out[rows],
                np.empty(max(len(block), _WALKERS), _WALKER),
                np.empty((2, max(len(block), _WALKERS)), np.int64),
            )

    if n_rows * len(trees) < 2 * _WALKS_FOR_A_THREAD:
        walk(slice(0, n_rows))
        return
    # Rows do not affect each other, so unlike sums over rows these shares may follow the threads.
    threads = min(count_threads(n_jobs), n_rows * len(trees) // _WALKS_FOR_A_THREAD)
    most = max(size, _WALKS_BETWEEN_INTERRUPTS // len(trees))
    n_shares = threads * -(-n_rows // (threads * most))
    run(walk, blocks(n_rows, -(-n_rows // n_shares)), threads)


def _dense_blocks(X: Matrix, share: slice, size: int) -> Iterator[tuple[slice, Floats]]:
    """Some rows of `X`, `size` at a time, as C-ordered float64."""
    blank = np.zeros((min(size, share.stop - share.start), X.shape[1])) if issparse(X) else None
    for start in range(share.start, share.stop, size):
        rows = slice(start, min(start + size, share.stop))
        if blank is None:
            yield rows, np.ascontiguousarray(X[rows], np.float64)
            continue
        bounds = X.indptr[rows.start : rows.stop + 1]
        entries = slice(bounds[0], bounds[-1])
        cells = np.repeat(np.arange(len(bounds) - 1) * X.shape[1], np.diff(bounds))
        cells += X.indices[entries]
        np.add.at(blank.ravel(), cells, X.data[entries])
        yield rows, blank[: len(bounds) - 1]
        blank.ravel()[cells] = 0


@kernel
def _walk(
    starts: Integers,
    splits: Array,
    values: Floats,
    subsets: Integers,
    X: Floats,
    sums: Floats,
    leaves: Integers,
    left_out: Array,
    walkers: Array,
    seats: Integers,
) -> None:
    """Add to `sums` or fill `leaves`, whichever is not empty.

    Each walker has a seat in both rows of `seats`: for its node, counted over all trees' children,
    and for the start of its tree's subsets.
    """
    (n_rows, n_columns), n_trees, width = X.shape, len(starts) - 1, values.shape[1]
    n_seats, bytes_a_row = seats.shape[1], left_out.shape[1]
    starts, splits, values, subsets = (
        borrow(starts),
        borrow(splits),
        borrow(values),
        borrow(subsets),
    )
    X, sums, leaves, left_out = borrow(X), borrow(sums), borrow(leaves), borrow(left_out)
    walkers, seats = borrow(walkers), borrow(seats)
    group = n_seats // n_rows
    for first_tree in range(0, n_trees, group):
        last_tree, active = min(first_tree + group, n_trees), 0
        for tree in range(first_tree, last_tree):
            root, first_seat = starts[3 * tree + SPLITS], (tree - first_tree) * n_rows
            has_splits = root < starts[3 * tree + 3 + SPLITS]
            for row in range(n_rows):
                walker, seat, wanted = walkers[active], first_seat + row, True
                if bytes_a_row:
                    wanted = not left_out[row * bytes_a_row + (tree >> 3)] >> (tree & 7) & 1
                walker.split, walker.row_start, walker.seat = root, row * n_columns, seat
                seats[seat] = 2 * root - 1 if wanted else _LEFT_OUT
                seats[n_seats + seat] = starts[3 * tree + SUBSETS]
                active += wanted & has_splits
        while active:
            active = _step(splits, subsets, X, walkers, seats, n_seats, active)
        for tree in range(first_tree, last_tree):
            root, first_seat = starts[3 * tree + SPLITS], (tree - first_tree) * n_rows
            for row in range(n_rows):
                child = seats[first_seat + row]
                if len(leaves):
                    leaves[row * n_trees + tree] = child - 2 * root + 1
                elif child != _LEFT_OUT:
                    link = -1
                    if child >= 2 * root:
                        link = splits[child >> 1].right if child & 1 else splits[child >> 1].left
                    at = (starts[3 * tree + VALUES] + ~link) * width
                    for column in range(width):
                        sums[row * width + column] += values[at + column]


@step
def _step(
    splits: Array,
    subsets: Integers,
    X: Floats,
    walkers: Array,
    seats: Integers,
    n_seats: int,
    active: int,
) -> int:
    """Move every walker down one level. Returns how many go on."""
    kept = 0
    for index in range(active):
        at, row_start, seat = walkers[index].split, walkers[index].row_start, walkers[index].seat
        split = splits[at]
        value, left, right = X[row_start + split.column], split.left, split.right
        side = goes_right(value, split.threshold, split.rule, subsets, seats[n_seats + seat])
        link = left + side * (right - left)
        seats[seat] = 2 * at + side
        walker = walkers[kept]
        walker.split, walker.row_start, walker.seat = at + link, row_start, seat
        kept += link > 0
    return kept
