"""Each cell's place among its column's distinct values, so that no tree ever sorts a column.

A *level* is one of a column's distinct values and a *rank* is its number, from 0 in rising order.
NaN is the last level. Ranks hold only order, so one set serves any subset of the rows.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import int64, uint64
from scipy.sparse import issparse

from sapwood._core.arrays import Array, Floats, Integers, Matrix
from sapwood._core.bits import float_bits
from sapwood._core.borrowing import borrow, read_word
from sapwood._core.compile import inline, kernel, step
from sapwood._core.threads import blocks, run

MOST_ROWS = 2**30
MOST_SPARSE_CELLS = 2**32

COLUMN = np.dtype(
    [
        ("start", np.int64),  # of its ranks in `cells`, in bytes
        ("first", np.int64),  # of its levels in `values`
        ("first_rare", np.int64),  # of its rows in `rare_rows`
        ("mask", np.int64),  # keeps one rank out of four bytes
        ("row_start", np.int64),  # as `start` and `stride`, for the copy that goes row by row
        ("row_stride", np.int64),
        ("stride", np.int64),  # the bytes that a rank takes
        ("levels", np.int32),
        ("missing", np.int32),  # the rank of NaN, or -1
        ("common", np.int32),  # the rank of the commonest level
        ("rare", np.int32),  # how many rows hold any other level
        ("listed", np.bool_),  # whether those rows are in `rare_rows`
        ("is_category", np.bool_),
    ],
    align=True,
)

_BLOCK_CELLS, _SAMPLE_ROWS, _ROWS_OF_A_BRIEF_SORT = 2**16, 512, 10**7
_LEAST_ROWS_TO_LEAVE = 64
# A column's rare rows are listed if at most one row in so many is one.
_LISTED_SHARE = 6
WORD_PADDING = 3
_BYTES_IN_CACHE, _FEW_ROWS_SHARE = 2**22, 16


class Ranks(NamedTuple):
    n_rows: int
    columns: Array
    cells: Array
    """Bytes: column after column, each in the narrowest of 1, 2 or 4 bytes a rank."""
    values: Floats
    rare_rows: Integers
    """For each listed column, a pair for each of its rare rows: the row and its rank."""
    few_rows: int = 0
    """Up to this many rows are read faster from a second copy of the ranks, row by row."""


@inline
def rank_at(cells: Array, start: int, stride: int, mask: int, row: int) -> int:
    """One rank, from fields of its `COLUMN`. The same code reads every width, with no branch."""
    return read_word(cells, start + row * stride) & mask


@inline
def locate(ranks: Ranks, column: Any, count: int) -> tuple[int, int, int]:
    """The arguments of `rank_at` that best suit reading `count` rows of a column."""
    if count <= ranks.few_rows:
        return column.row_start, column.row_stride, column.mask
    return column.start, column.stride, column.mask


def rank_columns(
    X: Matrix, is_category: Array, threads: int, *, values_only: bool = False, by_row: bool = True
) -> Ranks:
    """Rank every column, unless the learner needs `values_only`, and not their order.

    Then a column whose values hardly repeat is left as it is: `values` ends with a table of such
    columns, and a row's "rank" leads to its row there. That saves the sort and many cache misses.
    Ranks that serve only `take_rows` need no second copy `by_row`.
    """
    n_rows, n_columns = X.shape
    check_size(X)
    is_left = np.zeros(n_columns, bool)
    if issparse(X):
        X = X.tocsc(copy=True)
        X.sum_duplicates()
    elif values_only and n_rows >= _LEAST_ROWS_TO_LEAVE and _BLOCK_CELLS // 2 < X.size < 2**32:
        is_left = _hardly_repeats(X) & ~is_category
    left, ranked = np.flatnonzero(is_left), np.flatnonzero(~is_left)
    threads, long = threads if X.size > 2 * _BLOCK_CELLS else 1, n_rows > _ROWS_OF_A_BRIEF_SORT
    parts = run(
        lambda block: _rank_block(X[:, ranked[block] if len(left) else block]),
        column_blocks(n_rows // 16 + 1 if issparse(X) else n_rows, len(ranked)),
        threads,
        long=long,
    )
    ranks = _join(
        [*parts, _number_rows(n_rows, len(left))] if len(left) else parts, len(left) * n_rows
    )
    if len(left):
        table = ranks.values[-len(left) * n_rows :].reshape(n_rows, len(left))
        pieces = blocks(n_rows, max(_BLOCK_CELLS // n_columns, 8))
        run(lambda rows: np.add(X[rows, left], 0.0, out=table[rows]), pieces, threads)
        ranks.columns[np.concatenate([ranked, left])] = ranks.columns.copy()
    ranks.columns["is_category"] = is_category
    return _copy_by_row(ranks, ranked, threads) if by_row and not issparse(X) else ranks


def take_rows(ranks: Ranks, rows: Integers, threads: int) -> Ranks:
    """The ranks of some rows, in any order and perhaps repeated, with no sorting.

    Levels that they lack stay in `values`, which changes no tree. Not for `values_only`.
    """
    columns, n_rows = ranks.columns.copy(), len(rows)
    sizes = n_rows * columns["stride"]
    columns["start"] = np.cumsum(sizes) - sizes
    cells = np.empty(sizes.sum() + WORD_PADDING, np.uint8)
    run(
        lambda block: _take(ranks.columns[block], ranks.cells, rows, columns[block], cells),
        column_blocks(n_rows, len(columns)),
        threads if len(cells) > 2 * _BLOCK_CELLS else 1,
    )
    columns["listed"] = columns["rare"] <= n_rows // _LISTED_SHARE
    sizes = 2 * columns["rare"].astype(np.int64) * columns["listed"]
    columns["first_rare"] = np.cumsum(sizes) - sizes
    rare_rows = np.empty(sizes.sum() + 2, np.int32)
    _list_rare_rows(columns, cells, n_rows, rare_rows)
    taken = Ranks(n_rows, columns, cells, ranks.values, rare_rows)
    return _copy_by_row(taken, np.arange(len(columns)), threads)


@kernel
def _take(
    old_columns: Array, old_cells: Array, rows: Integers, columns: Array, cells: Array
) -> None:
    old_cells, rows, cells = borrow(old_cells), borrow(rows), borrow(cells)
    for index in range(len(columns)):
        column, source = borrow(columns)[index], borrow(old_columns)[index].start
        start, stride, mask, common = column.start, column.stride, column.mask, column.common
        rare = 0
        for i in range(len(rows)):
            rank = rank_at(old_cells, source, stride, mask, rows[i])
            put_rank(cells, start, stride, i, rank)
            rare += rank != common
        column.rare = rare


@kernel
def _list_rare_rows(columns: Array, cells: Array, n_rows: int, rare_rows: Integers) -> None:
    cells, rare_rows = borrow(cells), borrow(rare_rows)
    for index in range(len(columns)):
        column = borrow(columns)[index]
        start, stride, mask, common = column.start, column.stride, column.mask, column.common
        at = column.first_rare
        for row in range(n_rows * column.listed):
            rank = rank_at(cells, start, stride, mask, row)
            rare_rows[at], rare_rows[at + 1] = row, rank
            at += 2 * (rank != common)


def _copy_by_row(ranks: Ranks, chosen: Integers, threads: int) -> Ranks:
    """A small node's rows lie far apart. By row, one fetch from memory serves many columns."""
    columns, size = ranks.columns, len(ranks.cells)
    if size <= _BYTES_IN_CACHE or len(chosen) < 2:
        return ranks
    strides = columns["stride"][chosen]
    columns["row_start"], columns["row_stride"] = columns["start"], columns["stride"]
    columns["row_start"][chosen] = size + np.cumsum(strides) - strides
    columns["row_stride"][chosen] = row_size = int(strides.sum())
    cells = np.empty(size + ranks.n_rows * row_size + WORD_PADDING, np.uint8)
    cells[:size] = ranks.cells
    pieces = blocks(ranks.n_rows, max(_BLOCK_CELLS // row_size, 64))
    run(lambda rows: _copy_rows(columns, chosen, cells, rows.start, rows.stop), pieces, threads)
    return ranks._replace(cells=cells, few_rows=ranks.n_rows // _FEW_ROWS_SHARE)


@kernel
def _copy_rows(columns: Array, chosen: Integers, cells: Array, begin: int, end: int) -> None:
    cells = borrow(cells)
    for index in chosen:
        column = borrow(columns)[index]
        stride, row_stride = column.stride, column.row_stride
        for byte in range(stride):
            source, target = column.start + byte, column.row_start + byte
            for row in range(begin, end):
                cells[target + row * row_stride] = cells[source + row * stride]


def column_blocks(n_rows: int, n_columns: int) -> list[slice]:
    """Columns to copy at a time. Several share the cache lines of a row-major table."""
    return blocks(n_columns, max(_BLOCK_CELLS // n_rows, min(8, n_columns // 16), 1))


def _hardly_repeats(X: Array) -> Array:
    """Which columns seem, from a sample, to have at least half as many levels as rows."""
    size = min(_SAMPLE_ROWS, len(X) // 4)
    sample = np.sort(X[:: len(X) // size][:size].T)
    return (sample[:, 1:] == sample[:, :-1]).sum(axis=1) <= size**2 / len(X)


def _number_rows(n_rows: int, n_columns: int) -> Ranks:
    """Columns whose shared ranks lead to the rows of one table. Their values are yet to come."""
    columns = np.zeros(n_columns, COLUMN)
    columns["first"] = np.arange(n_columns)
    columns["levels"] = n_rows
    columns["rare"] = n_rows
    columns["stride"], columns["mask"] = 4, 2**32 - 1
    cells = np.arange(0, n_rows * n_columns, n_columns, dtype="<u4").view(np.uint8)
    return Ranks(n_rows, columns, cells, np.empty(0), np.empty(0, np.int32))


def check_size(X: Matrix) -> None:
    n_rows, n_columns = X.shape
    if n_rows > MOST_ROWS:
        raise ValueError(f"X has {n_rows:,} rows, and trees take at most {MOST_ROWS:,}.")
    if issparse(X) and n_rows * n_columns > MOST_SPARSE_CELLS:
        raise ValueError(
            f"X is a sparse matrix of {n_rows:,} x {n_columns:,}. Trees keep at least a byte for "
            f"every cell, zeros too, and take at most {MOST_SPARSE_CELLS:,} cells. Use fewer "
            "columns or a linear model."
        )


def _rank_block(X: Matrix) -> Ranks:
    """Column `c` has the entries `bounds[c]:bounds[c + 1]`. If `X` is dense, every row is one."""
    n_rows, n_columns = X.shape
    if issparse(X):
        entries, bounds = X.data.astype(np.float64), X.indptr.astype(np.int64)
        rows, ordered = X.indices.astype(np.int32), entries.copy()
        for column in np.flatnonzero(np.diff(bounds) > 1).tolist():
            ordered[bounds[column] : bounds[column + 1]].sort()
    else:
        table = np.array(X.T, np.float64, order="C")
        entries, bounds = table.ravel(), np.arange(n_columns + 1) * n_rows
        rows, ordered = np.empty(0, np.int32), np.sort(table).ravel()
    columns, values = np.zeros(n_columns, COLUMN), np.empty(len(entries) + n_columns)
    n_bytes, n_values, n_rare = _find_levels(ordered, bounds, n_rows, columns, values)
    del ordered
    ranks = Ranks(
        n_rows,
        columns,
        np.zeros(n_bytes + WORD_PADDING, np.uint8),
        values[:n_values].copy(),
        np.empty(n_rare + 2, np.int32),
    )
    slots = np.empty(2 << int(columns["levels"].max()).bit_length(), np.int32)
    _write_ranks(entries, rows, bounds, ranks, slots)
    return ranks


def _join(parts: list[Ranks], more_values: int) -> Ranks:
    if len(parts) == 1 and not more_values:
        return parts[0]
    columns = np.concatenate([part.columns for part in parts], dtype=COLUMN)
    widths = [len(part.columns) for part in parts]

    def joined(name: str, offset: str, room: int = 0) -> Array:
        arrays = [getattr(part, name) for part in parts]
        sizes = np.array([len(array) for array in arrays])
        columns[offset] += np.repeat(np.cumsum(sizes) - sizes, widths)
        whole = np.empty(sizes.sum() + room, arrays[0].dtype)
        np.concatenate(arrays, out=whole[: sizes.sum()])
        return whole

    cells, values = joined("cells", "start"), joined("values", "first", more_values)
    return Ranks(parts[0].n_rows, columns, cells, values, joined("rare_rows", "first_rare"))


@kernel
def _find_levels(
    ordered: Floats, bounds: Integers, n_rows: int, columns: Array, values: Floats
) -> tuple[int, int, int]:
    """Describe each column from its sorted entries. Returns the sizes of the arrays of `Ranks`."""
    n_bytes = n_values = n_rare = 0
    for index in range(len(columns)):
        column = borrow(columns)[index]
        column.start, column.first, column.first_rare = n_bytes, n_values, n_rare
        _describe(borrow(ordered), bounds[index], bounds[index + 1], n_rows, column, borrow(values))
        column.stride = 1 << ((column.levels > 2**8) + (column.levels > 2**16))
        column.mask = (1 << (8 * column.stride)) - 1
        column.listed = column.rare <= n_rows // _LISTED_SHARE
        n_bytes += n_rows * column.stride
        n_values += column.levels
        n_rare += 2 * column.rare * column.listed
    return n_bytes, n_values, n_rare


@step
def _describe(ordered: Floats, at: int, end: int, n_rows: int, column: Any, values: Floats) -> None:
    zeros = n_rows - (end - at)  # those that a sparse column leaves out
    levels = most = 0
    while at < end or zeros:
        value, repeats = 0.0, 0
        if zeros and (at == end or not ordered[at] < 0):
            repeats, zeros = zeros, 0
        else:
            value = ordered[at] + 0.0  # turns -0.0 into 0.0
        stop = at if value == value else end
        while stop < end and ordered[stop] == value:
            stop += 1
        repeats, at = repeats + stop - at, stop
        if repeats > most:
            most, column.common = repeats, levels
        values[column.first + levels] = value
        levels += 1
    last = values[column.first + levels - 1]
    column.levels, column.rare = levels, n_rows - most
    column.missing = -1 if last == last else levels - 1


@kernel
def _write_ranks(
    entries: Floats, rows: Integers, bounds: Integers, ranks: Ranks, slots: Integers
) -> None:
    for index in range(len(ranks.columns)):
        column = borrow(ranks.columns)[index]
        start, end = bounds[index], bounds[index + 1]
        _write_column(
            borrow(entries), borrow(rows), start, end, borrow(ranks), column, borrow(slots)
        )


@step
def _write_column(
    entries: Floats,
    rows: Integers,
    start: int,
    end: int,
    ranks: Ranks,
    column: Any,
    slots: Integers,
) -> None:
    """Look up each entry's rank in a hash table, which `slots` holds."""
    values, cells, rare_rows = ranks.values, ranks.cells, ranks.rare_rows
    first, common, missing = column.first, column.common, column.missing
    bits = 1
    while 1 << bits < min(8 * column.levels, len(slots)):
        bits += 1
    wrap = (1 << bits) - 1
    for slot in range(wrap + 1):
        slots[slot] = -1
    zero = 0
    for rank in range(column.levels):
        slot = _hash(values[first + rank], bits)
        while slots[slot] >= 0:
            slot = (slot + 1) & wrap
        slots[slot] = rank
        zero = rank if values[first + rank] == 0 else zero

    base, stride, is_sparse = column.start, column.stride, end - start < ranks.n_rows
    for row in range(ranks.n_rows if is_sparse and zero else 0):
        put_rank(cells, base, stride, row, zero)
    # The rows that a sparse column leaves out can be listed only by leaving them out.
    column.listed &= not is_sparse or common == zero
    next_rare, listed = column.first_rare, column.listed
    for at in range(start, end):
        value, rank = entries[at] + 0.0, missing
        if value == value:
            slot = _hash(value, bits)
            while values[first + slots[slot]] != value:
                slot = (slot + 1) & wrap
            rank = slots[slot]
        row = rows[at] if len(rows) else at - start
        put_rank(cells, base, stride, row, rank)
        if listed:
            rare_rows[next_rare], rare_rows[next_rare + 1] = row, rank
            next_rare += 2 * (rank != common)


@inline
def _hash(value: float, bits: int) -> int:
    word = float_bits(value)
    return int64(uint64(word ^ (word >> 32)) * uint64(0x9E3779B97F4A7C15) >> uint64(64 - bits))


@inline
def put_rank(cells: Array, start: int, stride: int, row: int, rank: int) -> None:
    at = start + row * stride
    cells[at] = rank
    if stride > 1:
        cells[at + 1] = rank >> 8
        if stride > 2:
            cells[at + 2] = rank >> 16
            cells[at + 3] = rank >> 24
