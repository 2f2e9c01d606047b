"""Adding a node's rows to its histogram: the hottest loop of a fit."""

from typing import Any

from sapwood._boosting.histogram.job import BATCH, TRAY_BUNDLE, Job, rows_of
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
from sapwood._core.losses import UNIT_HESSIANS
from sapwood._data.bins import WIDE
from sapwood._data.ranks import rank_at

_CACHE_LINE, _MOST_PREFETCHED = 64, 128
# Adding a word takes two thirds of the time of a pair, which repays widening after so many rows.
_ROWS_TO_GO_NARROW, _COUNT_BITS = 256, BATCH.bit_length()


@inline
def words_of(column: Any) -> tuple[int, int]:
    """A column's words of a histogram. They fill whole lanes."""
    return 2 * column.slot, 2 * column.slot + ((2 * column.n_bins + 2 + LANES - 1) & -LANES)


@inline
def count_members(bundle: Any) -> int:
    return 1 + (bundle.high >= 0)


@inline
def member_of(bundle: Any, member: int) -> int:
    return bundle.high if member else bundle.low


@step
def fill(job: Job, seat: int, at: int, shards: tuple[int, int], first: int, last: int) -> None:
    """Fill the bundles `work.chosen[first:last]` of the histogram at `at`, from some shards.

    A range with any listed column must have them all. The rows' sums go to `work.totals`.
    """
    bins, work, built = job.bins, job.work, job.work.state[0].built
    work.totals[seat * LANES] = work.totals[seat * LANES + 1] = size = 0
    for place in range(first, last):
        for member in range(count_members(work.chosen[place])):
            begin, end = words_of(bins.columns[member_of(work.chosen[place], member)])
            for word in range(at + begin, at + end, LANES):
                store(work.histograms, word, 0)
    first_byte, last_byte = max(work.chosen[first].place, 0), work.chosen[last - 1].place
    last_byte = min(last_byte if last_byte >= 0 else bins.width - 1, first_byte + _MOST_PREFETCHED)
    for shard in range(shards[0], shards[1]):
        start, count = rows_of(work, shard, built).start, rows_of(work, shard, built).count
        while count:
            taken = min(count, BATCH - size)
            _gather(job, seat, start, taken, size, first_byte, last_byte)
            start, count, size = start + taken, count - taken, size + taken
            if size == BATCH:
                _add_batch(job, seat, at, size, first, last)
                size = 0
    if size:
        _add_batch(job, seat, at, size, first, last)


@inline
def _gather(
    job: Job, seat: int, start: int, count: int, size: int, first_byte: int, last_byte: int
) -> None:
    work, floats, by_row, width = job.work, job.response.pairs, job.bins.by_row, job.bins.width
    rows, batch_rows = tail(work.rows, start), tail(work.batch_rows, seat * BATCH + size)
    gathered = tail(work.gathered, 2 * (seat * BATCH + size))
    for i in range(count):
        batch_rows[i] = row = rows[i]
        gathered[2 * i], gathered[2 * i + 1] = floats[2 * row], floats[2 * row + 1]
        prefetch(by_row, row * width + first_byte)
        prefetch(by_row, row * width + last_byte)
        if last_byte - first_byte > _CACHE_LINE:
            prefetch(by_row, row * width + first_byte + _CACHE_LINE)


@step
def _add_batch(job: Job, seat: int, at: int, size: int, first: int, last: int) -> None:
    bins, work, n_direct = job.bins, job.work, job.work.state[0].n_direct
    rows, pairs = tail(work.batch_rows, seat * BATCH), tail(work.pairs, 2 * seat * BATCH)
    histogram = tail(work.histograms, at)
    _put_on_grid(job, seat, size, pairs)
    if last > n_direct:
        _add_lists(job, rows, pairs, size, histogram)
    last = min(last, n_direct)
    while last > first and work.chosen[last - 1].place == WIDE:
        last -= 1
        _add_wide(job, bins.columns[work.chosen[last].low], rows, pairs, size, histogram)
    tray = tail(work.tray, seat * LANES * TRAY_BUNDLE)
    narrow_tray = tail(work.narrow_tray, seat * LANES * TRAY_BUNDLE // 2)
    is_narrow = (
        job.response.kind in UNIT_HESSIANS
        and not len(job.response.weights)
        and size > _ROWS_TO_GO_NARROW
    )
    for i in range(0, size, LANES):  # from here on, where each row starts in `by_row`
        store(rows, i, load(rows, i) * bins.width)
    places = tail(work.places, seat * LANES)
    for begin in range(first, last, LANES):
        n_lanes = min(LANES, last - begin)
        for lane in range(n_lanes):
            places[lane] = work.chosen[begin + lane].place
        _add_to_tray(
            bins.by_row,
            rows,
            pairs,
            size,
            places,
            n_lanes,
            narrow_tray if is_narrow else tray,
            is_narrow,
        )
        for lane in range(n_lanes):
            bundle, own = work.chosen[begin + lane], tail(tray, lane * TRAY_BUNDLE)
            if is_narrow:
                _widen(
                    tail(narrow_tray, lane * TRAY_BUNDLE // 2),
                    own,
                    bundle.radix * bundle.n_highs,
                    pairs[1],
                )
            _empty_tray(job, bundle, own, histogram)


@inline
def _widen(narrow: Any, tray: Any, n_slots: int, one_row: int) -> None:
    for slot in range(0, n_slots, LANES):
        both = load(narrow, slot)
        store_pairs(
            tray, 2 * slot, both >> _COUNT_BITS, (both & ((1 << _COUNT_BITS) - 1)) * one_row
        )
        store(narrow, slot, 0)


@inline
def _empty_tray(job: Job, bundle: Any, tray: Any, histogram: Any) -> None:
    """Move a bundle's slots to the histogram. They are a table, and its two margins are wanted."""
    lows, row_words = tail(histogram, 2 * job.bins.columns[bundle.low].slot), 2 * bundle.radix
    high_slot = job.bins.columns[max(bundle.high, 0)].slot
    for high in range(bundle.n_highs):
        total = spread(0)
        for word in range(0, row_words, LANES):
            slots = load(tray, high * row_words + word)
            store(tray, high * row_words + word, 0)
            store(lows, word, load(lows, word) + slots)
            total += slots
        if bundle.high >= 0:
            gradient = pick(total, 0) + pick(total, 2) + pick(total, 4) + pick(total, 6)
            hessian = pick(total, 1) + pick(total, 3) + pick(total, 5) + pick(total, 7)
            add_pair(histogram, 2 * (high_slot + high), gradient, hessian)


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


@step
def _add_to_tray(
    cells: Any,
    starts: Any,
    pairs: Any,
    size: int,
    places: Any,
    n_lanes: int,
    tray: Any,
    is_narrow: bool,
) -> None:
    """Each case is compiled alone, with constants, so that its loop fits in the registers."""
    if is_narrow and n_lanes == LANES:
        _add_rows(cells, starts, pairs, size, places, LANES, tray, True)
    elif is_narrow:
        _add_rows(cells, starts, pairs, size, places, n_lanes, tray, True)
    elif n_lanes == LANES:
        _add_rows(cells, starts, pairs, size, places, LANES, tray, False)
    else:
        _add_rows(cells, starts, pairs, size, places, n_lanes, tray, False)


@inline
def _add_rows(
    cells: Any,
    starts: Any,
    pairs: Any,
    size: int,
    places: Any,
    n_lanes: int,
    tray: Any,
    is_narrow: bool,
) -> None:
    offsets = load(places, 0)
    for i in range(size):
        row, gradient, hessian = starts[i], pairs[2 * i], pairs[2 * i + 1]
        for lane in range(LANES):  # a fixed count, so that it is unrolled
            if lane < n_lanes:
                slot = lane * (TRAY_BUNDLE // 2) + cells[row + pick(offsets, lane)]
                if is_narrow:
                    tray[slot] += gradient << _COUNT_BITS | 1
                else:
                    add_pair(tray, 2 * slot, gradient, hessian)


@inline
def _add_wide(job: Job, column: Any, rows: Any, pairs: Any, size: int, histogram: Any) -> None:
    cells = job.bins.by_column
    start = column.start
    stride = column.stride
    mask = column.mask
    slot = column.slot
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
def complete(job: Job, column: Any, n_shares: int, is_listed: bool) -> None:
    """Merge a column's shares, restore its fullest bin if it is listed, and subtract."""
    work, state, size = job.work, job.work.state[0], 2 * job.bins.n_slots
    node, histograms = work.shoots[state.built], work.histograms
    (begin, end), own = words_of(column), node.histogram
    for word in range(begin, end if n_shares > 1 else 0, LANES):
        total = load(histograms, word)
        for other in range(size, n_shares * size, size):
            total += load(histograms, other + word)
        store(histograms, own + word, total)
    if is_listed:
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
