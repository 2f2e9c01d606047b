"""Each cell as the number of its bin, laid out for histograms.

A column has `n_bins` bins for its values, in order, and one more for missing values. Those of a
category are its levels. In a histogram, each bin of each column has one *slot*.
"""

from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse

from sapwood._core.arrays import Array, Floats, Integers, Matrix
from sapwood._core.bits import only_if
from sapwood._core.borrowing import borrow, tail
from sapwood._core.compile import kernel, step
from sapwood._core.threads import blocks, run
from sapwood._data.edges import merge_repeats, place_edges
from sapwood._data.ranks import WORD_PADDING, check_size, column_blocks, put_rank

MOST_BINS = 255
# Places of columns that are not in `by_row`: mostly in one bin, or with too many bins for a byte.
LISTED, WIDE = -1, -2

COLUMN = np.dtype(
    [
        ("start", np.int64),  # of its bins in `by_column`; it, `mask` and `stride` are as for ranks
        ("mask", np.int64),
        ("stride", np.int64),
        ("n_bins", np.int32),
        ("slot", np.int32),  # of its first bin
        ("common", np.int32),  # its fullest bin
        ("rare", np.int32),  # how many rows are in the others
        ("has_missing", np.bool_),
        ("is_category", np.bool_),
    ],
    align=True,
)

BUNDLE = np.dtype(
    [(name, np.int32) for name in ("place", "low", "high", "radix", "n_highs")], align=True
)
"""What one addition to a histogram serves: the column `low`, or with few bins `high` as well.

Their byte, at `place` in a row of `by_row`, is low's bin + `radix` x high's. `high` may be -1.
"""

# Leaving out a column's fullest bin pays if few rows are elsewhere, and a row is spared enough.
_LISTED_SHARE, _LEAST_SPARED = 0.25, 16
# A column's slots begin on a cache line, so that threads on different columns share none.
_SLOTS_IN_A_LINE = 4
_BATCH, _BLOCK_CELLS = 256, 2**18


class Bins(NamedTuple):
    columns: Array
    bundles: Array
    """Listed columns come last."""
    n_slots: int
    edges: Floats
    """For each slot of a numeric column, the greatest value of its bin."""
    by_column: Array
    by_row: Array
    """(rows, width): a byte for each bundle that has a place."""
    width: int
    list_starts: Integers
    lists: Integers
    """For each row, twice its slots in the listed columns, other than their fullest bins."""


class Part(NamedTuple):
    """Some rows of a table, in the order wanted, or with None all of them."""

    X: Matrix
    rows: Integers | None = None

    @property
    def n_rows(self) -> int:
        return self.X.shape[0] if self.rows is None else len(self.rows)

    def select(self) -> Matrix:
        return self.X if self.rows is None else self.X[self.rows]

    def copy_columns(self, columns: slice, out: Floats) -> None:
        block = self.X[:, columns]
        block = block.toarray() if issparse(block) else block
        out[:] = (block if self.rows is None else block[self.rows]).T


def bin_columns(
    parts: Sequence[Part],
    weights: Floats | None,
    level_counts: Integers,
    most_bins: int,
    threads: int,
) -> Bins:
    """Bin the rows of `parts`, one after another, by edges that the first part alone decides."""
    for part in parts:
        check_size(part.X)
    parts = [part._replace(X=part.X.tocsc()) if issparse(part.X) else part for part in parts]
    bounds = np.cumsum([0, *(part.n_rows for part in parts)]).tolist()
    n_rows, n_columns = bounds[-1], len(level_counts)
    columns = np.zeros(n_columns, COLUMN)
    columns["is_category"], columns["n_bins"] = level_counts > 0, level_counts
    columns["stride"] = 1 << np.digitize(level_counts, [2**8, 2**16])
    columns["mask"] = (1 << (8 * columns["stride"])) - 1
    sizes = n_rows * columns["stride"]
    columns["start"] = np.cumsum(sizes) - sizes
    by_column = np.empty(sizes.sum() + WORD_PADDING, np.uint8)
    edges = np.full((n_columns, MOST_BINS + 1), np.inf)

    def bin_block(block: slice, table: Floats, ordered: Floats, repeats: Floats) -> None:
        for index, part in enumerate(parts):
            part.copy_columns(block, table[:, bounds[index] : bounds[index + 1]])
        for index, values in enumerate(table, block.start):
            if not level_counts[index]:
                _sort(values[: bounds[1]], weights, ordered, repeats)
            counts = np.zeros(max(level_counts[index], MOST_BINS) + 1 + _BATCH, np.int64)
            own = columns[index : index + 1]
            _bin_column(
                values,
                ordered,
                repeats,
                weights is not None,
                most_bins,
                own,
                edges[index],
                counts,
                by_column,
            )

    threads = threads if n_rows * n_columns > _BLOCK_CELLS else 1
    pieces = column_blocks(n_rows, n_columns)
    # Allocated here, since what a helper thread allocates and frees stays with that thread.
    rooms = list(np.empty((min(threads, len(pieces)), 2 + pieces[0].stop, n_rows)))

    def bin_in_a_room(block: slice) -> None:
        room = rooms.pop()
        bin_block(block, room[2 : 2 + block.stop - block.start], *room[:2, : bounds[1]])
        rooms.append(room)

    run(bin_in_a_room, pieces, threads, long=n_rows * n_columns > 10**8)
    rooms.clear()
    return _lay_out(columns, edges, by_column, n_rows, threads)


def _sort(values: Floats, weights: Floats | None, ordered: Floats, repeats: Floats) -> None:
    """Write the values to `ordered`, and any weights beside them to `repeats`."""
    if weights is None:
        ordered[:] = values
        ordered.sort()
    else:
        order = np.argsort(values)
        ordered[:], repeats[:] = values[order], weights[order]


def _lay_out(columns: Array, edges: Floats, by_column: Array, n_rows: int, threads: int) -> Bins:
    sizes = (columns["n_bins"] + _SLOTS_IN_A_LINE) & -_SLOTS_IN_A_LINE
    columns["slot"] = np.cumsum(sizes) - sizes
    slot_edges = np.zeros(sizes.sum())
    index, place = np.nonzero(np.arange(edges.shape[1]) < columns["n_bins"][:, None])
    slot_edges[columns["slot"][index] + place] = edges[index, place]

    is_listed = (columns["rare"] <= _LISTED_SHARE * n_rows) & (columns["stride"] == 1)
    is_listed &= (1 - 2 * columns["rare"][is_listed] / n_rows).sum() > _LEAST_SPARED
    bundles = _bundle(columns, is_listed)
    width = int((bundles["place"] >= 0).sum())
    bins = Bins(
        columns,
        bundles,
        len(slot_edges),
        slot_edges,
        by_column,
        np.empty((n_rows, width), np.uint8),
        width,
        np.zeros((n_rows + 1) * is_listed.any(), np.int64),
        np.empty(columns["rare"][is_listed].sum(dtype=np.int64), np.int32),
    )
    pieces = blocks(n_rows, max(_BLOCK_CELLS // len(columns), _BATCH))
    run(lambda rows: _fill_rows(bins, rows.start, rows.stop), pieces, threads)
    if len(bins.lists):
        np.cumsum(bins.list_starts, out=bins.list_starts)
        run(
            lambda rows: _fill_lists(bins, rows.start, bins.list_starts[rows].copy()),
            pieces,
            threads,
        )
    return bins


def _bundle(columns: Array, is_listed: Array) -> Array:
    """Pair each of the columns with most bins with the one with fewest, if a byte holds both."""
    used = (columns["n_bins"] + columns["has_missing"]).tolist()
    narrow = np.flatnonzero(~is_listed & (columns["stride"] == 1)).tolist()
    waiting = deque(sorted(narrow, key=used.__getitem__))
    bundles: list[tuple[int, ...]] = []
    while waiting:
        low = waiting.pop()
        radix = (used[low] + _SLOTS_IN_A_LINE - 1) & -_SLOTS_IN_A_LINE
        high = waiting.popleft() if waiting and radix * used[waiting[0]] <= MOST_BINS + 1 else -1
        bundles.append((len(bundles), low, high, radix, used[high] if high >= 0 else 1))
    for place, chosen in (WIDE, ~is_listed & (columns["stride"] > 1)), (LISTED, is_listed):
        bundles += [(place, index, -1, 0, 0) for index in np.flatnonzero(chosen).tolist()]
    return np.array(bundles, BUNDLE)


@kernel
def _bin_column(
    values: Floats,
    ordered: Floats,
    weights: Floats,
    is_weighted: bool,
    most_bins: int,
    columns: Array,
    edges: Floats,
    counts: Integers,
    by_column: Array,
) -> None:
    """Fill in `columns[0]`, its edges and its bins. `counts` ends with room for a batch of bins."""
    column = borrow(columns)[0]
    values = borrow(values)
    edges = borrow(edges)
    counts = borrow(counts)
    if not column.is_category:
        n_distinct = merge_repeats(borrow(ordered), borrow(weights), is_weighted)
        column.n_bins = place_edges(borrow(ordered), borrow(weights), n_distinct, most_bins, edges)
    for first in range(0, len(values), _BATCH):
        _bin_batch(
            values,
            first,
            min(_BATCH, len(values) - first),
            column,
            edges,
            counts,
            borrow(by_column),
        )
    for at in range(column.n_bins + 1):
        column.common = at if counts[at] > counts[column.common] else column.common
    column.rare, column.has_missing = len(values) - counts[column.common], counts[column.n_bins] > 0


@step
def _bin_batch(
    values: Floats,
    first: int,
    size: int,
    column: Any,
    edges: Floats,
    counts: Integers,
    by_column: Array,
) -> None:
    found, missing, start, stride = len(counts) - _BATCH, column.n_bins, column.start, column.stride
    for i in range(size):
        value = values[first + i]
        counts[found + i] = int(value) if column.is_category and value == value else 0
    # Binary searches side by side, so that none waits for its own last step.
    half = 0 if column.is_category else (MOST_BINS + 1) // 2
    while half:
        for i in range(size if half < missing else 0):
            counts[found + i] += only_if(
                edges[counts[found + i] + half - 1] < values[first + i], half
            )
        half >>= 1
    for i in range(size):
        at = counts[found + i] if values[first + i] == values[first + i] else missing
        put_rank(by_column, start, stride, first + i, at)
        counts[at] += 1


@kernel
def _fill_rows(bins: Bins, begin: int, end: int) -> None:
    """Fill `by_row`, and put the length of each row's list where the next row's start goes."""
    bins = borrow(bins)
    by_row, width, lengths = bins.by_row, bins.width, tail(bins.list_starts, 1)
    for index in range(len(bins.bundles)):
        bundle = bins.bundles[index]
        column = bins.columns[bundle.low]
        place = bundle.place
        radix = bundle.radix * (bundle.high >= 0)
        lows = tail(bins.by_column, column.start)
        highs = tail(bins.by_column, bins.columns[max(bundle.high, 0)].start)
        common = column.common
        for row in range(begin, end if place >= 0 else 0):
            by_row[row * width + place] = lows[row] + radix * highs[row]
        for row in range(begin, end if place == LISTED else 0):
            lengths[row] += lows[row] != common


@kernel
def _fill_lists(bins: Bins, begin: int, cursors: Integers) -> None:
    bins, cursors = borrow(bins), borrow(cursors)
    lists = bins.lists
    for index in range(len(bins.bundles)):
        column = bins.columns[bins.bundles[index].low]
        cells, slot, common = tail(bins.by_column, column.start + begin), column.slot, column.common
        for i in range(len(cursors) if bins.bundles[index].place == LISTED else 0):
            if cells[i] != common:
                lists[cursors[i]] = 2 * (slot + cells[i])
                cursors[i] += 1
