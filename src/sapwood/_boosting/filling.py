"""Adding a node's rows to its histogram: the hottest loop of a fit."""

from typing import Any

from sapwood._boosting.job import BATCH, TRAY_COLUMN, Job, rows_of
from sapwood._core.borrowing import prefetch, tail
from sapwood._core.compile import inline, step
from sapwood._core.lane_math import to_integers
from sapwood._core.lanes import (
    LANES,
    add_pair,
    lane_numbers,
    lane_sum,
    load,
    load_pairs,
    maximum,
    pick,
    spread,
    store,
    store_pairs,
    where,
)
from sapwood._data.bins import LISTED, WIDE
from sapwood._data.ranks import rank_at

_CACHE_LINE = 64


@inline
def words_of(column: Any) -> tuple[int, int]:
    """A column's words of a histogram. They fill whole lanes."""
    return 2 * column.slot, 2 * column.slot + ((2 * column.n_bins + 2 + LANES - 1) & -LANES)


@step
def fill(job: Job, seat: int, at: int, shards: tuple[int, int], first: int, last: int) -> None:
    """Fill the columns `work.chosen[first:last]` of the histogram at `at`, from some shards.

    A range with any listed column must have them all. The rows' sums go to `work.totals`.
    """
    bins, work, built = job.bins, job.work, job.work.state[0].built
    work.totals[seat * LANES] = work.totals[seat * LANES + 1] = size = 0
    for place in range(first, last):
        begin, end = words_of(bins.columns[work.chosen[place]])
        for word in range(at + begin, at + end, LANES):
            store(work.histograms, word, 0)
    for shard in range(shards[0], shards[1]):
        start, count = rows_of(work, shard, built).start, rows_of(work, shard, built).count
        while count:
            taken = min(count, BATCH - size)
            _gather(job, seat, start, taken, size, max(bins.columns[work.chosen[first]].place, 0))
            start, count, size = start + taken, count - taken, size + taken
            if size == BATCH:
                _add_batch(job, seat, at, size, first, last)
                size = 0
    if size:
        _add_batch(job, seat, at, size, first, last)


@inline
def _gather(job: Job, seat: int, start: int, count: int, size: int, first_byte: int) -> None:
    work, floats, by_row, width = job.work, job.response.pairs, job.bins.by_row, job.bins.width
    rows, batch_rows = tail(work.rows, start), tail(work.batch_rows, seat * BATCH + size)
    gathered, last_byte = (
        tail(work.gathered, 2 * (seat * BATCH + size)),
        min(first_byte + _CACHE_LINE, width) - 1,
    )
    for i in range(count):
        batch_rows[i] = row = rows[i]
        gathered[2 * i], gathered[2 * i + 1] = floats[2 * row], floats[2 * row + 1]
        prefetch(by_row, row * width + first_byte)
        prefetch(by_row, row * width + last_byte)


@step
def _add_batch(job: Job, seat: int, at: int, size: int, first: int, last: int) -> None:
    bins, work, n_direct = job.bins, job.work, job.work.state[0].n_direct
    rows, pairs = tail(work.batch_rows, seat * BATCH), tail(work.pairs, 2 * seat * BATCH)
    histogram = tail(work.histograms, at)
    _put_on_grid(job, seat, size, pairs)
    if last > n_direct:
        _add_lists(job, rows, pairs, size, histogram)
    last = min(last, n_direct)
    n_groups = (last - first + LANES - 1) // LANES
    for group in range(n_groups):
        begin, end = (
            first + (last - first) * (group + 0) // n_groups,
            first + (last - first) * (group + 1) // n_groups,
        )
        places, n_columns, tray = (
            tail(work.places, seat * LANES),
            0,
            tail(work.tray, seat * LANES * TRAY_COLUMN),
        )
        for place in range(begin, end):
            column = bins.columns[work.chosen[place]]
            if column.place == WIDE:
                _add_wide(job, column, rows, pairs, size, histogram)
            else:
                places[n_columns], n_columns = column.place, n_columns + 1
        if n_columns == LANES:  # constants, so that each loop is unrolled with no test in it
            _add_to_tray(job, rows, pairs, size, places, LANES, tray)
        elif n_columns == 7:
            _add_to_tray(job, rows, pairs, size, places, 7, tray)
        elif n_columns == 6:
            _add_to_tray(job, rows, pairs, size, places, 6, tray)
        else:
            _add_to_tray(job, rows, pairs, size, places, n_columns, tray)
        own = 0
        for place in range(begin, end):
            column = bins.columns[work.chosen[place]]
            if column.place != WIDE:
                low, high = words_of(column)
                for word in range(0, high - low, LANES):
                    store(
                        histogram, low + word, load(histogram, low + word) + load(tray, own + word)
                    )
                    store(tray, own + word, 0)
                own += TRAY_COLUMN


@inline
def _put_on_grid(job: Job, seat: int, size: int, pairs: Any) -> None:
    work, node = job.work, job.work.shoots[job.work.state[0].built]
    gathered, shift = tail(work.gathered, 2 * seat * BATCH), node.shift
    gradient_scale, hessian_scale = 1 / node.gradient_unit, 1 / node.hessian_unit
    gradients = hessians = spread(0)
    for i in range(0, size, LANES):
        gradient, hessian = load_pairs(gathered, 2 * i)
        whole_gradient = to_integers(gradient * gradient_scale)
        # A hessian of zero would make rows that are too light for the grid look free to move.
        whole_hessian = to_integers(maximum(hessian * hessian_scale, 1.0)) << shift | 1
        store_pairs(pairs, 2 * i, whole_gradient, whole_hessian)
        live = lane_numbers() < size - i
        gradients += where(live, whole_gradient, 0)
        hessians += where(live, whole_hessian, 0)
    add_pair(work.totals, seat * LANES, lane_sum(gradients), lane_sum(hessians))


@inline
def _add_to_tray(
    job: Job, rows: Any, pairs: Any, size: int, places: Any, n_columns: int, tray: Any
) -> None:
    by_row, width, offsets = job.bins.by_row, job.bins.width, load(places, 0)
    for i in range(size):
        row, gradient, hessian = rows[i] * width, pairs[2 * i], pairs[2 * i + 1]
        for lane in range(LANES):
            if lane < n_columns:
                add_pair(
                    tray,
                    lane * TRAY_COLUMN + 2 * by_row[row + pick(offsets, lane)],
                    gradient,
                    hessian,
                )


@inline
def _add_wide(job: Job, column: Any, rows: Any, pairs: Any, size: int, histogram: Any) -> None:
    cells, start, stride, mask, slot = (
        job.bins.by_column,
        column.start,
        column.stride,
        column.mask,
        column.slot,
    )
    for i in range(size):
        word = 2 * (slot + rank_at(cells, start, stride, mask, rows[i]))
        add_pair(histogram, word, pairs[2 * i], pairs[2 * i + 1])


@inline
def _add_lists(job: Job, rows: Any, pairs: Any, size: int, histogram: Any) -> None:
    starts, lists = job.bins.list_starts, job.bins.lists
    for i in range(size):
        row, gradient, hessian = rows[i], pairs[2 * i], pairs[2 * i + 1]
        prefetch(lists, starts[rows[min(i + 4, size - 1)]])
        for entry in range(starts[row], starts[row + 1]):
            add_pair(histogram, lists[entry], gradient, hessian)


@inline
def complete(job: Job, column: Any, n_shares: int) -> None:
    """Finish a filled column: merge the shares, restore a listed one's fullest bin, and subtract."""
    work, state, size = job.work, job.work.state[0], 2 * job.bins.n_slots
    node, histograms = work.shoots[state.built], work.histograms
    (begin, end), own = words_of(column), node.histogram
    for word in range(begin, end if n_shares > 1 else 0, LANES):
        total = load(histograms, word)
        for other in range(size, n_shares * size, size):
            total += load(histograms, other + word)
        store(histograms, own + word, total)
    if column.place == LISTED:
        gradient, hessian = node.gradient, node.hessian
        for word in range(own + begin, own + begin + 2 * column.n_bins + 2, 2):
            gradient, hessian = gradient - histograms[word], hessian - histograms[word + 1]
        add_pair(histograms, own + begin + 2 * column.common, gradient, hessian)
    if state.derived >= 0:
        other = work.shoots[state.derived].histogram
        for word in range(begin, end, LANES):
            store(
                histograms,
                other + word,
                load(histograms, other + word) - load(histograms, own + word),
            )
