"""The search of one node: which columns it tries, and by which method."""

from typing import Any

from sapwood._core.borrowing import is_raised
from sapwood._core.compile import inline, step
from sapwood._core.keys import below
from sapwood._core.lanes import LANES
from sapwood._data.ranks import Ranks
from sapwood._trees.column_search import search_column
from sapwood._trees.gains import column_key, known_constant
from sapwood._trees.tile_search import search_tile
from sapwood._trees.workspace import NO_GAIN, Medians, Rules, Targets, Workspace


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
    # Every cut of two rows is the same cut, so the first column that varies wins the tie.
    tries = 1 if here.count == 2 and not rules.constrained else rules.tries
    turn = 0
    while turn < n_columns and not here.varied:
        n_tiled, n_others = _draw_columns(work, here, turn, max(turn + 1, tries))
        turn = max(turn + 1, tries)
        for first in range(0, n_tiled, LANES):
            search_tile(ranks, targets, rules, work, node, first, min(n_tiled - first, LANES))
        for index in range(n_others):
            draw = work.for_histograms[index]
            if not is_raised(work.stop):
                search_column(ranks, targets, rules, work, medians, node, draw.column, draw.turn)
    undrawn, swaps = work.undrawn, work.swaps
    for index in range(turn):
        undrawn[swaps[index]] = swaps[index]


@inline
def _draw_columns(work: Workspace, here: Any, begin: int, end: int) -> tuple[int, int]:
    """Take some turns of a shuffle, and list each column that may vary for its method."""
    undrawn, swaps, tile_rows = work.undrawn, work.swaps, work.tile_rows
    for_tiles, for_histograms, n_tiled, n_others = work.for_tiles, work.for_histograms, 0, 0
    for turn in range(begin, end):
        swaps[turn] = drawn = turn + below(column_key(here, turn), len(undrawn) - turn)
        column, undrawn[drawn] = undrawn[drawn], undrawn[turn]
        tiled, other = for_tiles[n_tiled], for_histograms[n_others]
        tiled.column, tiled.turn, other.column, other.turn = column, turn, column, turn
        wanted, fits = not known_constant(work, here, column), here.count <= tile_rows[column]
        n_tiled, n_others = n_tiled + (wanted & fits), n_others + (wanted & (not fits))
    return n_tiled, n_others
