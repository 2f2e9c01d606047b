"""Giving each entry of a column its bin in the node's histogram. Missing values take the last."""

import math
from typing import Any

from sapwood._core.arrays import Floats
from sapwood._core.bits import count_ones
from sapwood._core.compile import inline, step
from sapwood._core.lanes import (
    LANES,
    Lanes,
    lane_max,
    lane_min,
    lane_numbers,
    load,
    mask_bits,
    maximum,
    minimum,
    pick,
    spread,
    store,
    where,
)
from sapwood._data.edges import midpoint
from sapwood._data.ranks import Ranks
from sapwood._trees.growing.gains import random_threshold
from sapwood._trees.growing.workspace import Workspace


@step
def bin_at_random(
    work: Workspace, seen: Floats, entries: int, fraction: Lanes
) -> tuple[int, bool, float]:
    """Draw a threshold for the values `seen`, and bin them by their side of it.

    Returns the number of bins (0 for a constant column), whether any is missing, and the threshold.
    """
    bins = work.bins
    store(seen, entries, seen[0])  # fills the last lanes harmlessly
    lows, highs, gaps = spread(math.inf), spread(-math.inf), 0
    for i in range(0, entries, LANES):
        values = load(seen, i)
        lows, highs = minimum(values, lows), maximum(values, highs)
        gaps |= mask_bits(values != values)
    low, high, has_missing = lane_min(lows), lane_max(highs), gaps != 0
    if low > high or (low == high and not has_missing):
        return 0, has_missing, 0.0
    threshold = math.inf
    if low < high:
        threshold = pick(random_threshold(spread(low), spread(high), fraction), 0)
    left = lane_numbers() * 0
    for i in range(0, entries, LANES):
        values = load(seen, i)
        store(bins, i, where(values != values, 2, where(values > threshold, 1, left)))
    return 2 + has_missing, has_missing, threshold


@step
def bin_by_rank(work: Workspace, entries: int, missing: int, n_tallies: int) -> tuple[int, bool]:
    """Give each rank in `work.keys` a bin, in order. Some bins may stay empty.

    Returns the number of bins (0 for a constant column), and whether any entry is missing.
    """
    keys, bins = work.keys, work.bins
    store(keys, entries, keys[0])  # fills the last lanes harmlessly
    lows = tops = load(keys, 0)
    highs = where(lows == missing, -1, lows)
    for i in range(LANES, entries, LANES):
        ranks = load(keys, i)
        lows, tops = minimum(ranks, lows), maximum(ranks, tops)
        highs = maximum(where(ranks == missing, -1, ranks), highs)
    low, has_missing = lane_min(lows), mask_bits(tops == missing) != 0
    span = lane_max(highs) - low + has_missing
    if span <= 0:
        return 0, has_missing
    if span * n_tallies > 4 * entries + 64:
        return _renumber(work, entries, low, span), has_missing
    for i in range(0, entries, LANES):
        store(bins, i, minimum(load(keys, i) - low, span))
    return span + 1, has_missing


@inline
def _renumber(work: Workspace, entries: int, low: int, span: int) -> int:
    """Close the gaps between ranks without sorting: set a bit for each, and count those below it.

    Where even the bits would be mostly zeros, the upper part of the ranks is renumbered first.
    """
    keys, bins, words, before = work.keys, work.bins, work.words, work.bits_before
    shift, n_words = 0, (span >> 6) + 1
    while n_words > 2 * entries:
        shift, n_words = shift + 6, ((n_words - 1) >> 6) + 1
    for i in range(0, entries, LANES):
        store(bins, i, minimum(load(keys, i) - low, span) >> shift)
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
            word, lower_bits = bins[i] >> 6, ~(-1 << (bins[i] & 63))
            bins[i] = before[word] + count_ones(words[word] & lower_bits)
        if not shift:
            return n_bins
        shift, n_words = shift - 6, n_bins
        for i in range(0, entries, LANES):
            next_bits = minimum(load(keys, i) - low, span) >> shift & 63
            store(bins, i, load(bins, i) << 6 | next_bits)


@inline
def threshold_after(ranks: Ranks, work: Workspace, column: Any, entries: int, cut: int) -> float:
    """Halfway between the node's values on either side of a cut."""
    keys, bins, top = work.keys, work.bins, column.levels - 1
    last_left = lane_numbers() * 0
    first_right = last_left + top
    for i in range(0, entries, LANES):
        live, levels, places = lane_numbers() < entries - i, load(keys, i), load(bins, i)
        last_left = maximum(where(live & (places <= cut), levels, 0), last_left)
        first_right = minimum(where(live & (places > cut), levels, top), first_right)
    values, first = ranks.values, column.first
    return midpoint(values[first + lane_max(last_left)], values[first + lane_min(first_right)])
