"""Rows through packed trees, in blocks and on threads, by the method that suits the trees."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from weakref import WeakKeyDictionary

import numpy as np
from scipy.sparse import issparse

from sapwood._core.arrays import Array, Floats, Integers, Matrix, read_only
from sapwood._core.compile import kernel
from sapwood._core.threads import blocks, count_threads, run
from sapwood._data.lines import Lines
from sapwood._trees.fitted.chains import GROUP, find_chains
from sapwood._trees.fitted.packed import PackedTrees
from sapwood._trees.fitted.sweep import find_sweep
from sapwood._trees.fitted.walk import walk

# A block of rows should stay in cache while the trees pass over it. But each block fetches every
# tree again, so larger trees get larger blocks.
_LEAST_CELLS, _CELLS_FOR_A_SPLIT, _MOST_CELLS = 2**15, 16, 2**19
_LEAST_ROWS, _MOST_ROWS, _FEW_COLUMNS = 32, 2**14, 64
# A sweep takes about a tenth of the time of a walk.
_SWEEPS_IN_A_WALK, _SWEPT_ROWS = 8, 2**11
_WALKS_FOR_A_THREAD = 10_000
_WALKS_BETWEEN_INTERRUPTS = 2**21

_NO_SUMS, _NO_LEAVES = np.empty((0, 0)), np.empty((0, 0), np.int64)
_NO_BITS = np.empty((0, 0), np.uint8)


def add_values(
    trees: PackedTrees, X: Matrix, sums: Floats, n_jobs: int | None, left_out: Array = _NO_BITS
) -> None:
    """Add the trees' predictions to `sums`, in the order of the trees.

    If `sums` is several times as wide as a prediction, the trees take turns over its parts.
    `left_out` has for each row a bit for each tree, little end first; set bits are not added.
    """
    if not sums.shape[1] or sums.shape[1] % trees.values.shape[1]:
        raise ValueError("The model is malformed: its trees do not predict its outputs.")
    trees, X = narrowed(trees, X)
    if not len(left_out) and (sweep := find_sweep(trees, X.shape[0], sums.shape[1])):
        size = max(min(_SWEPT_ROWS, 8 * _MOST_CELLS // X.shape[1]), _LEAST_ROWS)
        cost = len(trees) // _SWEEPS_IN_A_WALK + 1
        for_blocks(trees, X, n_jobs, size, cost, lambda rows, block: sweep.add(block, sums[rows]))
        return
    _descend(trees, X, n_jobs, sums, _NO_LEAVES, left_out)


def find_leaves(trees: PackedTrees, X: Matrix, n_jobs: int | None) -> Integers:
    """(rows, trees): the node at which each row ends."""
    leaves = np.empty((X.shape[0], len(trees)), np.int64)
    _descend(*narrowed(trees, X), n_jobs, _NO_SUMS, leaves, _NO_BITS)
    return leaves


def _descend(
    trees: PackedTrees,
    X: Matrix,
    n_jobs: int | None,
    sums: Floats,
    leaves: Integers,
    left_out: Array,
) -> None:
    def walk_block(rows: slice, block: Floats) -> None:
        walk(trees, block, sums[rows], leaves[rows], left_out[rows])

    if not len(left_out) and (chains := find_chains(trees, X)):
        skim = partial(chains.skim, _sparse_rows(X), sums=sums, leaves=leaves)
        _for_shares(trees, X, n_jobs, len(trees), skim)
    else:
        for_blocks(trees, X, n_jobs, _rows_to_walk(trees), len(trees), walk_block)


_narrow: WeakKeyDictionary[PackedTrees, tuple[PackedTrees, Integers]] = WeakKeyDictionary()


def narrowed(trees: PackedTrees, X: Matrix) -> tuple[PackedTrees, Matrix]:
    """Both without the columns of a sparse `X` that no split reads, as blocks are made dense."""
    is_worthwhile = issparse(X) and X.shape[0] * X.shape[1] > _LEAST_CELLS + 8 * len(trees.splits)
    if not (is_worthwhile and X.shape[1] == trees.n_columns > _FEW_COLUMNS):
        return trees, X
    if len(trees) <= GROUP and find_chains(trees, X):  # they pass over the rows only once
        return trees, X
    if trees not in _narrow:
        # The most visited first, so that a row's visits fall on few lines of the cache.
        links, columns, splits = trees.links(), trees.splits["column"], trees.splits.copy()
        visits = np.bincount(columns[links[links >= 0]], trees.weights[links >= 0], trees.n_columns)
        used = np.unique(columns) if len(columns) else np.zeros(1, int)
        kept = used[np.argsort(-visits[used], kind="stable")]
        places = np.zeros(trees.n_columns, np.int32)
        places[kept] = np.arange(len(kept))
        splits["column"] = places[columns]
        _narrow[trees] = replace(trees, n_columns=len(kept), splits=splits), kept
    narrow, wanted = _narrow[trees]
    return narrow, X.tocsr()[:, wanted]


def _rows_to_walk(trees: PackedTrees) -> int:
    cells = min(
        max(_LEAST_CELLS, _CELLS_FOR_A_SPLIT * len(trees.splits) // len(trees)), _MOST_CELLS
    )
    return min(max(cells // trees.n_columns, _LEAST_ROWS), _MOST_ROWS)


def for_blocks(
    trees: PackedTrees,
    X: Matrix,
    n_jobs: int | None,
    size: int,
    walks_a_row: int,
    work: Callable[[slice, Floats], None],
) -> None:
    table = _sparse_rows(X) if issparse(X) else X

    def do_share(share: slice) -> None:
        for rows, block in _dense_blocks(table, share, size):
            work(rows, read_only(block))

    _for_shares(trees, X, n_jobs, walks_a_row, do_share)


def _for_shares(
    trees: PackedTrees,
    X: Matrix,
    n_jobs: int | None,
    walks_a_row: int,
    do_share: Callable[[slice], None],
) -> None:
    n_rows, n_columns = X.shape
    if n_columns != trees.n_columns:
        raise ValueError(f"X has {n_columns} columns, but the trees expect {trees.n_columns}.")
    if n_rows * walks_a_row < 2 * _WALKS_FOR_A_THREAD:
        do_share(slice(0, n_rows))
        return
    # Rows do not affect each other, so unlike sums over rows these shares may follow the threads.
    threads = min(count_threads(n_jobs), n_rows * walks_a_row // _WALKS_FOR_A_THREAD)
    most_rows = max(_WALKS_BETWEEN_INTERRUPTS // walks_a_row, _LEAST_ROWS)
    n_shares = threads * -(-n_rows // (threads * most_rows))
    run(do_share, blocks(n_rows, -(-n_rows // n_shares)), threads)


def _sparse_rows(X: Matrix) -> Lines:
    rows = Lines.of(X.tocsr())
    return rows._replace(values=read_only(np.asarray(rows.values, np.float64)))


def _dense_blocks(X: Array | Lines, share: slice, size: int) -> Iterator[tuple[slice, Floats]]:
    """Some rows of `X`, `size` at a time, as C-ordered float64."""
    starts = range(share.start, share.stop, size)
    parts = (slice(start, min(start + size, share.stop)) for start in starts)
    if not isinstance(X, Lines):
        yield from ((rows, np.ascontiguousarray(X[rows], np.float64)) for rows in parts)
        return
    blank = np.zeros((min(size, share.stop - share.start), X.length))
    for rows in parts:
        _write(X, rows.start, block := blank[: rows.stop - rows.start], False)
        yield rows, block
        _write(X, rows.start, block, True)


@kernel
def _write(X: Lines, first: int, block: Floats, erase: bool) -> None:
    for row in range(len(block)):
        for at in range(X.starts[first + row], X.starts[first + row + 1]):
            column = X.places[at]
            block[row, column] = 0.0 if erase else block[row, column] + X.values[at]
