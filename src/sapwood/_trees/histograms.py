"""One column of one node as a histogram: ranks to bins, and bins to tallies.

An *entry* is a row that is looked at. Where most of a column holds one level, only the other rows
are entries, with one more that stands for all the rest and gets its tallies by subtraction.
"""

from typing import Any

from sapwood._core.bits import count_ones
from sapwood._core.compile import inline, step
from sapwood._core.lanes import (
    LANES,
    lane_max,
    lane_min,
    lane_numbers,
    lane_sum,
    load,
    mask_bits,
    maximum,
    minimum,
    spread,
    store,
    where,
)
from sapwood._data.ranks import Ranks, rank_at
from sapwood._trees.workspace import Targets, Workspace

# With so few bins, a vector pass for each beats one pass that scatters.
_FEW_BINS = 4


@step
def gather_all(ranks: Ranks, work: Workspace, here: Any, column: Any) -> None:
    cells, rows, keys, begin = ranks.cells, work.rows, work.keys, here.start
    start, shift, mask = column.start, column.shift, column.mask
    for i in range(here.count):
        keys[i] = rank_at(cells, start, shift, mask, rows[begin + i])


@inline
def is_worth_listing(column: Any, count: int) -> bool:
    """Whether to go through the column's list of rare rows, and not through the node's rows."""
    return column.listed & (column.rare < 2 * count)


@step
def gather_rare(ranks: Ranks, work: Workspace, here: Any, column: Any) -> int:
    """Put the rows off the common level in `work.picked`, and their ranks in `work.keys`."""
    cells, rows, keys, picked, begin = ranks.cells, work.rows, work.keys, work.picked, here.start
    start, shift, mask, common = column.start, column.shift, column.mask, column.common
    found = 0
    if not here.indexed:
        _index_rows(work, here)
    if is_worth_listing(column, here.count):
        rare_rows, position, stamp = ranks.rare_rows, work.position, here.stamp
        for at in range(column.first_rare, column.first_rare + column.rare):
            place = position[rare_rows[at]] - stamp
            picked[found] = place
            found += place >= 0
        for j in range(found):
            keys[j] = rank_at(cells, start, shift, mask, rows[begin + picked[j]])
    else:
        for i in range(here.count):
            rank = rank_at(cells, start, shift, mask, rows[begin + i])
            keys[found], picked[found] = rank, i
            found += rank != common
    keys[found] = common
    return found


@inline
def _index_rows(work: Workspace, here: Any) -> None:
    """Let a row's number lead to its place in the node, and that to its class's tally."""
    rows, position, begin = work.rows, work.position, here.start
    # Stamps only rise, so the rows of other nodes come out negative.
    here.indexed, here.stamp = True, (stamp := here.stamp + len(position))
    for i in range(here.count):
        position[rows[begin + i]] = stamp + i
    for index in range(here.n_scored):
        for i in range(work.tallies[index].begin, work.tallies[index].end, LANES):
            store(work.tally_of, i, index)


@inline
def rank_range(work: Workspace, entries: int, missing: int) -> tuple[int, int, bool]:
    """The least rank, the greatest that is not `missing` (or -1), and whether that one occurs."""
    keys = work.keys
    store(keys, entries, keys[0])  # fills the last lanes harmlessly
    low = top = load(keys, 0)
    high = where(low == missing, -1, low)
    for i in range(LANES, entries, LANES):
        ranks = load(keys, i)
        low, top = minimum(ranks, low), maximum(ranks, top)
        high = maximum(where(ranks == missing, -1, ranks), high)
    return lane_min(low), lane_max(high), mask_bits(top == missing) != 0


@inline
def bin_by_side(work: Workspace, entries: int, last_left: int, high: int) -> None:
    """Bin 0 up to the rank `last_left`, 1 up to `high`, and 2 for missing values."""
    keys, bins, zero = work.keys, work.bins, lane_numbers() * 0
    for i in range(0, entries, LANES):
        ranks = load(keys, i)
        store(bins, i, where(ranks > high, 2, where(ranks > last_left, 1, zero)))


@step
def bin_by_rank(work: Workspace, entries: int, low: int, span: int, n_tallies: int) -> int:
    """Give each rank a bin, in order; any beyond `low + span` takes the last. Returns how many."""
    keys, bins, words, before = work.keys, work.bins, work.words, work.bits_before
    shift, n_words = 0, (span >> 6) + 1
    while n_words > 2 * entries:
        shift, n_words = shift + 6, ((n_words - 1) >> 6) + 1
    dense = span * n_tallies <= 4 * entries + 64
    for i in range(0, entries, LANES):
        store(bins, i, minimum(load(keys, i) - low, span) >> (0 if dense else shift))
    if dense:
        return span + 1
    # Ranks far apart are renumbered without sorting: set a bit for each, and count the bits below
    # it. Where even the bits would be mostly zeros, the upper part of the ranks goes first.
    while True:
        for word in range(0, n_words, LANES):
            store(words, word, 0)
        for i in range(entries):
            words[bins[i] >> 6] |= 1 << (bins[i] & 63)
        n_bins = 0
        for word in range(n_words):
            before[word] = n_bins
            n_bins += count_ones(words[word])
        for i in range(entries):
            word, lower_bits = bins[i] >> 6, (1 << (bins[i] & 63)) - 1
            bins[i] = before[word] + count_ones(words[word] & lower_bits)
        if not shift:
            return n_bins
        shift, n_words = shift - 6, n_bins
        for i in range(0, entries, LANES):
            next_bits = minimum(load(keys, i) - low, span) >> shift & 63
            store(bins, i, load(bins, i) << 6 | next_bits)


@step
def tally_all(work: Workspace, here: Any, n_bins: int, stride: int) -> None:
    """Fill `work.histogram`, a stretch of `stride` for each tally, when every row is an entry."""
    histogram, amounts, bins = work.histogram, work.amounts, work.bins
    for index in range(here.n_tallies):
        tally, own = work.tallies[index], index * stride
        begin, end, at = tally.begin, tally.end, tally.amounts
        if n_bins > _FEW_BINS or end - begin < n_bins * LANES:
            for i in range(begin, end):
                histogram[own + bins[i]] += amounts[at + i]
            continue
        rest = tally.total
        for wanted in range(n_bins - 1):
            sums = spread(0.0)
            for i in range(begin, end, LANES):
                inside = (load(bins, i) == wanted) & (lane_numbers() < end - i)
                sums += where(inside, load(amounts, at + i), 0.0)
            histogram[own + wanted] = total = lane_sum(sums)
            rest -= total
        histogram[own + n_bins - 1] = rest


@step
def tally_rare(targets: Targets, work: Workspace, here: Any, found: int, stride: int) -> None:
    """As `tally_all`, from the `found` rows of `gather_rare`."""
    histogram, amounts, bins, picked = work.histogram, work.amounts, work.bins, work.picked
    classes = here.n_scored if len(targets.labels) else 0
    if classes:
        tally_of, at = work.tally_of, here.weights
        for j in range(found):
            histogram[tally_of[picked[j]] * stride + bins[j]] += amounts[at + picked[j]]
    for index in range(here.n_tallies):
        tally, own, sums = work.tallies[index], index * stride, spread(0.0)
        at = tally.amounts
        for j in range(found if index >= classes else 0):
            histogram[own + bins[j]] += amounts[at + picked[j]]
        for cell in range(own, own + stride, LANES):
            sums += load(histogram, cell)
        histogram[own + bins[min(found, here.count - 1)]] += tally.total - lane_sum(sums)
