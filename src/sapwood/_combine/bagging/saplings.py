"""Many trees from one call of a kernel, for samples so small that a call outlasts the growth."""

import threading
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sapwood._combine.bagging.samples import Batch
from sapwood._core.arrays import Array, Floats, Integers
from sapwood._core.compile import kernel
from sapwood._core.threads import blocks, run
from sapwood._data.ranks import Ranks
from sapwood._trees.fitted.joining import Joiner
from sapwood._trees.fitted.packed import SPLIT, SPLITS, VALUES, PackedTrees
from sapwood._trees.growing.grower import Plan
from sapwood._trees.growing.growth import grow
from sapwood._trees.growing.packing import link_nodes, narrow
from sapwood._trees.growing.workspace import MEDIANS, Rules, Sample, Targets, Workspace, allocate

# Fewer trees, or more rows x tried columns in each, would not repay compiling the kernel.
_LEAST_TREES, _MOST_CELLS = 50, 20_000
_DRAWS_OF_A_BLOCK = 2**14


class _Orders(NamedTuple):
    """For each tree of a block."""

    seeds: Integers
    rows: Integers
    """In order of class and then of row, so that repeats lie together."""
    columns: Integers


class _Table(NamedTuple):
    """Of every column. A tree's own are copied from here."""

    columns: Array
    tile_rows: Integers


class _Room(NamedTuple):
    """The arrays of `PackedTrees`, as long as they could get, and some for one tree's use."""

    starts: Integers
    splits: Array
    values: Floats
    counts: Integers
    weights: Floats
    impurities: Floats
    sources: Integers
    pure_rows: Integers


def are_saplings(plan: Plan, batch: Batch) -> bool:
    """Whether the trees are many, small, and packed with neither subsets nor inner values."""
    rules, sampling = plan.rules, batch.sampling
    is_plain = not (plan.ccp_alpha or rules.constrained or rules.criterion == MEDIANS)
    is_brief = sampling.n_draws * rules.tries <= _MOST_CELLS and not sampling.takes_all
    return is_plain and is_brief and len(batch) >= _LEAST_TREES and not plan.is_category.any()


def grow_saplings(
    plan: Plan,
    batch: Batch,
    in_order: Callable[[Integers], Integers],
    threads: int,
    advance: Callable[[int], None] | None,
) -> PackedTrees:
    """`in_order` sorts each line of drawn rows by class. Each tree numbers its own columns."""
    own, joiner = threading.local(), Joiner(len(batch))
    parts = blocks(len(batch), max(_DRAWS_OF_A_BLOCK // batch.sampling.n_draws, 1))
    n_columns = len(plan.ranks.columns) if batch.columns is None else batch.columns.shape[1]

    def grow_part(place: int) -> None:
        if not hasattr(own, "nursery"):
            own.nursery = _Nursery(plan, n_columns, batch.sampling.n_draws)
        seeds = batch.seeds[parts[place]]
        columns = np.empty((0, 0), np.int64) if batch.columns is None else batch.columns
        orders = _Orders(seeds, in_order(batch.sampling.draws(seeds)), columns[parts[place]])
        joiner.add(place, own.nursery.grow(orders))
        if advance:
            advance(len(seeds))

    run(grow_part, range(len(parts)), threads)
    return joiner.result()


class _Nursery:
    """One thread's memory."""

    def __init__(self, plan: Plan, n_columns: int, n_draws: int) -> None:
        ranks, work = plan.ranks, allocate(plan.ranks, plan.targets, plan.rules, plan.ranks.n_rows)
        self._plan, self._table = plan, _Table(ranks.columns, work.tile_rows)
        self._ranks = ranks._replace(columns=ranks.columns[:n_columns].copy())
        self._work = work._replace(
            undrawn=work.undrawn[:n_columns], tile_rows=work.tile_rows[:n_columns].copy()
        )
        self._sample = Sample(np.empty(n_draws, np.int64), np.empty(ranks.n_rows))

    def grow(self, orders: _Orders) -> PackedTrees:
        targets, rules = self._plan.targets, self._plan.rules
        n_trees, n_draws = orders.rows.shape
        n_leaves = n_trees * min(n_draws, rules.max_leaves)
        room = _Room(
            starts=np.zeros((n_trees + 1, 3), np.int64),
            splits=np.empty(n_leaves, SPLIT),
            values=np.empty((n_leaves, targets.width)),
            counts=np.empty(2 * n_leaves, np.uint32),
            weights=np.empty(2 * n_leaves),
            impurities=np.empty(2 * n_leaves),
            sources=np.empty(n_draws, np.int64),
            pure_rows=np.empty(targets.width if len(targets.labels) else 0, np.int64),
        )
        _grow_many(self._ranks, targets, rules, self._work, self._sample, self._table, orders, room)
        n_splits, n_values, _ = room.starts[-1].tolist()
        nodes = slice(2 * n_splits + n_trees)
        return PackedTrees(
            len(self._ranks.columns),
            False,
            room.starts,
            room.splits[:n_splits],
            room.values[:n_values],
            np.empty(0, np.int64),
            narrow(room.counts[nodes], n_draws),
            narrow(room.weights[nodes], n_draws),
            room.impurities[nodes],
            room.values[:0],
        )


@kernel
def _grow_many(
    ranks: Ranks,
    targets: Targets,
    rules: Rules,
    work: Workspace,
    sample: Sample,
    table: _Table,
    orders: _Orders,
    room: _Room,
) -> None:
    """Fill `room`, overwriting `sample` and the columns of `ranks` for each tree."""
    for tree in range(len(orders.seeds)):
        for at in range(orders.columns.shape[1]):
            column = orders.columns[tree, at]
            ranks.columns[at], work.tile_rows[at] = table.columns[column], table.tile_rows[column]
        count = 0
        for at in range(orders.rows.shape[1]):
            row = orders.rows[tree, at]
            if not count or row != sample.rows[count - 1]:
                sample.rows[count], sample.weights[row] = row, 0.0
                count += 1
            sample.weights[row] += 1
        own = Sample(sample.rows[:count], sample.weights)
        n_nodes = grow(ranks, targets, rules, work, None, own, orders.seeds[tree])

        first_split, first_value = room.starts[tree, SPLITS], room.starts[tree, VALUES]
        first_node = 2 * first_split + tree
        for label in range(len(room.pure_rows)):
            room.pure_rows[label] = -1
        n_values, _ = link_nodes(
            work.nodes[:n_nodes],
            work.node_values,
            room.splits[first_split:],
            room.sources,
            room.pure_rows,
            room.counts[first_node:],
            room.weights[first_node:],
            room.impurities[first_node:],
        )
        for at in range(n_values):
            for part in range(targets.width):
                room.values[first_value + at, part] = work.node_values[room.sources[at], part]
        room.starts[tree + 1, SPLITS] = first_split + n_nodes // 2
        room.starts[tree + 1, VALUES] = first_value + n_values
