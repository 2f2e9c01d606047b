"""The search of a small node: eight numeric columns at once, one in each lane.

Most nodes are small, and there the fixed cost of visiting a column outweighs its rows. This finds
exactly the splits that `column_search` would.
"""

import math
from typing import Any

from sapwood._core.bits import lowest_one
from sapwood._core.compile import inline, step
from sapwood._core.lanes import (
    LANES,
    Lanes,
    lane_max,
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
from sapwood._data.ranks import Ranks, locate, rank_at
from sapwood._trees.growing.gains import (
    cut_fractions,
    note_constant,
    random_threshold,
    score_cuts,
    take_lead,
)
from sapwood._trees.growing.workspace import NO_GAIN, UNDECIDED, WINDOW, Rules, Targets, Workspace


@step
def search_tile(
    ranks: Ranks,
    targets: Targets,
    rules: Rules,
    work: Workspace,
    node: Any,
    first: int,
    n_lanes: int,
) -> None:
    """Try `n_lanes` of `work.for_tiles`, from `first` on, and put a new best split in `node`."""
    here = work.state[0]
    direction = _fill_tile(ranks, rules, work, here, first, n_lanes)
    low, high, gaps = _survey(work, here)
    gaps &= lane_numbers() < n_lanes
    varying = (lane_numbers() < n_lanes) & (low < high)
    usable = varying | (gaps & (low == high))
    constant = mask_bits(usable) ^ ((1 << n_lanes) - 1)
    while constant:
        note_constant(work, here, work.for_tiles[first + lowest_one(constant)])
        constant &= constant - 1
    if not mask_bits(usable):
        return
    here.varied = True

    first_cut = low
    if rules.random_cuts:
        first_cut = random_threshold(low, high, cut_fractions(here, load(work.for_tiles, first)))
    best, best_cut, best_above, best_rule = spread(NO_GAIN), low, high, low
    for missing_left in range(1 + (mask_bits(gaps & varying) != 0)):
        cut, above, live = first_cut, high, usable
        if missing_left:
            live = gaps & varying
            _lower_missing(work, here)
        while mask_bits(live):
            if not rules.random_cuts:
                above = _next_value(work, here, cut)
            _tally_left(work, here, cut)
            gain = score_cuts(targets, rules, work, here, 0, direction)
            better = live & (gain > best)
            best, best_cut = where(better, gain, best), where(better, cut, best_cut)
            best_above = where(better, above, best_above)
            best_rule = where(better, where(gaps, 1 - missing_left, UNDECIDED), best_rule)
            # A cut at the greatest value sets the missing values apart.
            live &= (above < high) | ((cut < high) & gaps & (not missing_left))
            cut = above

    top = lane_max(best)
    lane = lowest_one(mask_bits(best == top))
    index = work.for_tiles[first + lane]
    if top >= 0 and take_lead(here, top, work.turns[index]):
        node.column = index
        node.rule = pick(best_rule, lane)
        node.threshold = pick(best_cut, lane)
        if node.threshold == pick(high, lane):
            node.threshold = math.inf
        elif not rules.random_cuts:
            node.threshold = midpoint(node.threshold, pick(best_above, lane))


@inline
def _fill_tile(
    ranks: Ranks, rules: Rules, work: Workspace, here: Any, first_draw: int, n_lanes: int
) -> Lanes:
    """Copy the node's values. Returns each column's monotonic direction."""
    tile, rows, cells, values = work.tile, work.rows, ranks.cells, ranks.values
    begin, count, direction = here.start, here.count, spread(0.0)
    for lane in range(n_lanes):
        index = work.for_tiles[first_draw + lane]
        column = ranks.columns[index]
        (start, stride, mask), first = locate(ranks, column, count), column.first
        for i in range(count):
            rank = rank_at(cells, start, stride, mask, rows[begin + i])
            tile[i * LANES + lane] = values[first + rank]
        if rules.constrained:
            wanted = rules.directions[index]
            direction = where(lane_numbers() == lane, wanted, direction)
    return direction


@inline
def _survey(work: Workspace, here: Any) -> tuple[Lanes, Lanes, Lanes]:
    """Each column's least and greatest number, and whether it has missing values."""
    tile, low, high = work.tile, spread(math.inf), spread(-math.inf)
    gaps = low < high
    for i in range(here.count):
        row = load(tile, i * LANES)
        low, high, gaps = minimum(row, low), maximum(row, high), gaps | (row != row)
    return low, high, gaps


@inline
def _lower_missing(work: Workspace, here: Any) -> None:
    """NaN is right of every cut. This puts it on the left."""
    tile = work.tile
    for i in range(here.count):
        store(tile, i * LANES, maximum(load(tile, i * LANES), -math.inf))


@inline
def _next_value(work: Workspace, here: Any, cut: Lanes) -> Lanes:
    tile, above = work.tile, spread(math.inf)
    for i in range(here.count):
        row = load(tile, i * LANES)
        above = minimum(where(row > cut, row, math.inf), above)
    return above


@inline
def _tally_left(work: Workspace, here: Any, cut: Lanes) -> None:
    tile, amounts, index = work.tile, work.amounts, 0
    while index < here.n_tallies:
        # Two tallies over the same rows share a pass. A lone one is simply taken twice.
        tally, partner = work.tallies[index], min(index + 1, here.n_tallies - 1)
        is_alike = (work.tallies[partner].begin == tally.begin) & (
            work.tallies[partner].end == tally.end
        )
        partner = partner if is_alike else index
        at, partner_at = tally.amounts, work.tallies[partner].amounts
        total = partner_total = spread(0.0)
        for i in range(tally.begin, tally.end):
            is_left = load(tile, i * LANES) <= cut
            total += where(is_left, amounts[at + i], 0.0)
            partner_total += where(is_left, amounts[partner_at + i], 0.0)
        store(work.left, index * WINDOW, total)
        store(work.left, partner * WINDOW, partner_total)
        index = partner + 1
