"""Fetching one column's cells for the rows of a node.

An *entry* is a row that is looked at. Where most of a column holds one level, only the other rows
are entries, with one more that stands for all the rest and gets its tallies by subtraction.
"""

from typing import Any

from sapwood._core.arrays import Floats
from sapwood._core.compile import inline, step
from sapwood._core.lanes import (
    LANES,
    store,
)
from sapwood._data.ranks import Ranks, locate, rank_at
from sapwood._trees.growing.workspace import Rules, Workspace


@inline
def is_mostly_common(ranks: Ranks, rules: Rules, here: Any, column: Any) -> bool:
    """Whether leaving out the commonest level saves time."""
    if _is_worth_listing(column, here.count):
        return True
    return not rules.random_cuts and column.levels > 4 and 2 * column.rare < ranks.n_rows


@step
def gather_values(
    ranks: Ranks, work: Workspace, column: Any, begin: int, count: int, seen: Floats
) -> None:
    """Put the values of some of `work.rows` in `seen`."""
    cells, values, rows = ranks.cells, ranks.values, work.rows
    (start, stride, mask), first = locate(ranks, column, count), column.first
    for i in range(count):
        seen[i] = values[first + rank_at(cells, start, stride, mask, rows[begin + i])]


@step
def gather_ranks(ranks: Ranks, work: Workspace, here: Any, column: Any) -> None:
    """Put the ranks of all the node's rows in `work.keys`."""
    cells, rows, keys, begin = ranks.cells, work.rows, work.keys, here.start
    start, stride, mask = locate(ranks, column, here.count)
    for i in range(here.count):
        keys[i] = rank_at(cells, start, stride, mask, rows[begin + i])


@inline
def _is_worth_listing(column: Any, count: int) -> bool:
    """Whether to go through the column's list of rare rows, and not through the node's rows."""
    return column.listed & (column.rare < 2 * count)


@step
def gather_rare(ranks: Ranks, work: Workspace, here: Any, column: Any) -> int:
    """Put the rows off the common level in `work.picked`, and their ranks in `work.keys`."""
    cells, rows, keys, picked, begin = ranks.cells, work.rows, work.keys, work.picked, here.start
    (start, stride, mask), common = locate(ranks, column, here.count), column.common
    found = 0
    if not here.indexed:
        _index_rows(work, here)
    if _is_worth_listing(column, here.count):
        rare_rows, position, stamp = ranks.rare_rows, work.position, here.stamp
        for at in range(column.first_rare, column.first_rare + 2 * column.rare, 2):
            picked[found] = place = position[rare_rows[at]] - stamp
            keys[found] = rare_rows[at + 1]
            found += place >= 0
    else:
        for i in range(here.count):
            rank = rank_at(cells, start, stride, mask, rows[begin + i])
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
