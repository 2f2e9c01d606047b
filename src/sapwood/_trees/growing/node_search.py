"""The search of one node: which columns it tries, and by which method."""

from typing import Any

from sapwood._core.borrowing import is_raised
from sapwood._core.compile import inline, step
from sapwood._core.keys import derive, next_draw
from sapwood._core.lanes import LANES
from sapwood._data.ranks import Ranks
from sapwood._trees.growing.column_search import search_column
from sapwood._trees.growing.gains import SHUFFLE_LABEL
from sapwood._trees.growing.tile_search import search_tile
from sapwood._trees.growing.workspace import NO_GAIN, Medians, Rules, Targets, Workspace


@step
def search_node(
    ranks: Ranks,
    targets: Targets,
    rules: Rules,
    work: Workspace,
    medians: Medians | None,
    node: Any,
) -> None:
    """Try `rules.tries` columns, and more until one varies. The best split goes in `node`."""
    here, n_columns = work.state[0], len(work.undrawn)
    here.varied, here.indexed, here.gain, here.turn = False, False, NO_GAIN, 0
    here.kept = -1
    # Every cut of two rows is the same cut, so the first column that varies wins the tie.
    tries = 1 if here.count == 2 and not rules.constrained else rules.tries
    turn, shuffle = 0, derive(here.key, SHUFFLE_LABEL)
    while turn < n_columns and not here.varied:
        n_tiled, n_others, shuffle = _draw_columns(work, here, turn, max(turn + 1, tries), shuffle)
        turn = max(turn + 1, tries)
        for first in range(0, n_tiled, LANES):
            search_tile(ranks, targets, rules, work, node, first, min(n_tiled - first, LANES))
        for index in range(n_others):
            if not is_raised(work.stop):
                search_column(
                    ranks, targets, rules, work, medians, node, work.for_histograms[index]
                )
    undrawn, swaps = work.undrawn, work.swaps
    for index in range(turn):
        undrawn[swaps[index]] = swaps[index]


@inline
def _draw_columns(
    work: Workspace, here: Any, begin: int, end: int, shuffle: int
) -> tuple[int, int, int]:
    """Take some turns of a shuffle, and list each column that may vary for its method."""
    undrawn, swaps, turns, tile_rows = work.undrawn, work.swaps, work.turns, work.tile_rows
    for_tiles = work.for_tiles
    for_histograms = work.for_histograms
    constant_until = work.constant_until
    start, count, n_tiled, n_others = here.start, here.count, 0, 0
    for turn in range(begin, end):
        shuffle, ahead = next_draw(shuffle, len(undrawn) - turn)
        swaps[turn] = drawn = turn + ahead
        column, undrawn[drawn] = undrawn[drawn], undrawn[turn]
        turns[column], for_tiles[n_tiled], for_histograms[n_others] = turn, column, column
        wanted, fits = start >= constant_until[column], count <= tile_rows[column]
        n_tiled, n_others = n_tiled + (wanted & fits), n_others + (wanted & (not fits))
    return n_tiled, n_others, shuffle
