"""Sparse rows through deep trees, in which nearly every split meets a zero.

A *chain* is the run of nodes that a row of zeros passes, down to a leaf. With each chain laid out
in a line, a row skims it for the next split on a column that it has. Only there can it *turn* off,
to the head of another chain.
"""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from scipy.sparse import issparse

from sapwood._core.arrays import Array, Floats, Integers, Matrix
from sapwood._core.borrowing import borrow
from sapwood._core.compile import inline, kernel
from sapwood._data.lines import Lines
from sapwood._trees.fitted.packed import SUBSETS, PackedTrees, goes_right

_STOP = np.dtype(
    [
        ("node", np.int32),
        ("link", np.int32),  # as in `PackedTrees.links`
        ("turn", np.int32),  # where the chain of its other child begins
        ("side", np.int32),  # the way that zero goes
    ]
)
# A turn is mispredicted, and costs as much as several steps of a walk.
_LEAST_STEPS_A_TURN = 6
# Trees that a row passes together: enough to repay laying the row out, few enough to stay in cache.
GROUP = 2


class Chains(NamedTuple):
    node_starts: Integers
    subset_starts: Integers
    splits: Array
    subsets: Integers
    values: Floats
    columns: Integers
    """For each node, chain after chain. A leaf has the column after the last, which stops a row."""
    stops: Array

    def skim(self, X: Lines, rows: slice, sums: Floats, leaves: Integers) -> None:
        """For some rows, add to `sums` or fill `leaves`, whichever is not empty."""
        cells = np.zeros(X.length + 1)
        cells[-1] = 1.0
        _skim(self, X, rows.start, rows.stop - rows.start, cells, sums[rows], leaves[rows])


_laid: WeakKeyDictionary[PackedTrees, Chains | None] = WeakKeyDictionary()


def find_chains(trees: PackedTrees, X: Matrix) -> Chains | None:
    """The trees' chains, if skimming them would be faster than a walk."""
    if not issparse(X) or len(trees.weights) >= 2**31:
        return None
    if trees not in _laid and X.shape[0] * len(trees) > len(trees.splits):
        columns, stops = np.empty(len(trees.weights), np.int32), np.zeros(len(trees.weights), _STOP)
        arrays = trees.starts[:, SUBSETS].copy(), trees.splits, trees.subsets, trees.values
        chains = Chains(trees.node_starts, *arrays, columns, stops)
        _lay(chains, trees.links(), trees.n_columns)
        weights, is_split = trees.weights[stops["node"]].astype(float), stops["link"] >= 0
        turns = weights[stops["turn"][is_split]].sum()
        _laid[trees] = chains if weights[is_split].sum() > _LEAST_STEPS_A_TURN * turns else None
    return _laid.get(trees)


@inline
def _side(chains: Chains, tree: int, link: int, value: float) -> int:
    split = chains.splits[link]
    offset = chains.subset_starts[tree]
    return goes_right(value, split.threshold, split.rule, chains.subsets, offset)


@kernel
def _lay(given: Chains, links: Integers, n_columns: int) -> None:
    """The stops laid so far are also the queue of splits whose other child is yet to be laid."""
    chains = borrow(given)
    for tree in range(len(chains.node_starts) - 1):
        node = waiting = chains.node_starts[tree]
        for at in range(node, chains.node_starts[tree + 1]):
            if node < 0:
                while chains.stops[waiting].link < 0:
                    waiting += 1
                parent, waiting = chains.stops[waiting], waiting + 1
                parent.turn, node = at, 2 * parent.link + tree + 2 - parent.side
            stop, link = chains.stops[at], links[node]
            stop.node, stop.link = node, link
            chains.columns[at], node = n_columns, -1
            if link >= 0:
                stop.side = _side(chains, tree, link, 0.0)
                chains.columns[at] = chains.splits[link].column
                node = 2 * link + tree + 1 + stop.side


@kernel
def _skim(
    given: Chains, X: Lines, first: int, n_rows: int, cells: Floats, sums: Floats, leaves: Integers
) -> None:
    chains, lines, row_cells = borrow(given), borrow(X), borrow(cells)
    n_trees, width = len(chains.node_starts) - 1, given.values.shape[1]
    for group in range(0, n_trees, GROUP):
        for row in range(n_rows):
            begin, end = lines.starts[first + row], lines.starts[first + row + 1]
            for entry in range(begin, end):
                row_cells[lines.places[entry]] += lines.values[entry]
            for tree in range(group, min(group + GROUP, n_trees)):
                leaf = chains.stops[_find_leaf(chains, tree, row_cells)]
                if len(leaves):
                    leaves[row, tree] = leaf.node - chains.node_starts[tree]
                    continue
                own = tree * width % sums.shape[1]
                for column in range(width):
                    sums[row, own + column] += chains.values[~leaf.link * width + column]
            for entry in range(begin, end):
                row_cells[lines.places[entry]] = 0.0


@inline
def _find_leaf(chains: Chains, tree: int, cells: Floats) -> int:
    at, columns = chains.node_starts[tree], chains.columns
    while True:
        while cells[columns[at]] == 0:
            at += 1
        stop = chains.stops[at]
        if stop.link < 0:
            return at
        is_straight = _side(chains, tree, stop.link, cells[columns[at]]) == stop.side
        at = at + 1 if is_straight else stop.turn
