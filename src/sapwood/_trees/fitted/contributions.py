"""Exact SHAP values of packed trees.

Where a column is unknown, a row goes down both sides of its splits, in the shares of the training
weight. For a leaf and a column on its path, let `z` be the share that those splits let through, and
`s` be 1 if the row itself passes them all. The column's Shapley value from that leaf is

    value * (s - z) * integral over t in [0, 1] of the other columns' product of (z + t * (s - z)).

That is a polynomial, so a few Gauss-Legendre points give it exactly, and at each point the products
and their sums over leaves take one pass down the tree and one back up. A block of rows makes the
pass together, in lanes.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from sapwood._core.arrays import Array, Floats, Integers, Matrix
from sapwood._core.borrowing import borrow
from sapwood._core.compile import inline, kernel, step
from sapwood._core.lanes import LANES, aligned, load, multiply_add, spread, store, where
from sapwood._trees.fitted.packed import SPLITS, SUBSETS, VALUES, PackedTrees, goes_right
from sapwood._trees.fitted.prediction import for_blocks

_ROWS, _WORKING_CELLS, _SPLITS_IN_A_WALK = 64, 2**20, 4

# A node on the path from the root, which is at depth 0.
_STOP = np.dtype(
    [
        ("node", np.int64),
        ("split", np.int64),
        ("next_side", np.int64),
        ("earlier", np.int64),  # the depth last reached by a split of the same column, or 0
        ("share", np.float64),  # z, for the column that led here
    ]
)
# At each point, a factor of the product for rows that failed an earlier split of the column, fail
# this one or pass both. Then the same for the weight of the sums, which is zero in the first case.
_FAILED, _FAILS, _PASSES, _WEIGHT_FAILS, _WEIGHT_PASSES, _N_FACTORS = range(6)


class _Trees(NamedTuple):
    starts: Integers
    splits: Array
    values: Floats
    subsets: Integers
    weights: Floats
    width: int
    n_points: Integers
    """For each tree."""
    first_point: Integers
    points: Floats
    point_weights: Floats


class _Work(NamedTuple):
    size: int
    """Rows, in whole lanes."""
    path: Array
    latest: Integers
    """By column: `earlier`, for its next split."""
    factors: Floats
    """(depths, points, factors)"""
    right: Floats
    passes: Floats
    """Both (depths, size)"""
    products: Floats
    """(depths, points, size)"""
    totals: Floats
    """(depths, width, points, size): over the leaves below, of value times product."""
    effects: Floats
    """(outputs, columns, size)"""
    usual: Floats


def contributions(trees: PackedTrees, X: Matrix, n_outputs: int, n_jobs: int | None) -> Floats:
    """(rows, outputs, columns + 1): the parts of what `add_values` adds. The last is the mean."""
    n_columns, width = trees.n_columns, trees.values.shape[1]
    if n_outputs % width:
        raise ValueError("The model is malformed: its trees do not predict its outputs.")
    depths = np.zeros(len(trees), np.int64)
    _measure_depths(trees.starts, trees.splits, np.ones(len(trees.splits), np.int64), depths)
    rules = _rules(np.minimum(depths, n_columns))
    weights = trees.weights.astype(np.float64)
    arrays = _Trees(trees.starts, trees.splits, trees.values, trees.subsets, weights, width, *rules)
    n_stops, n_points = int(depths.max()) + 1, int(arrays.n_points.max())
    affordable = _WORKING_CELLS // (n_stops * n_points * (width + 1) + n_columns * n_outputs)
    parts = np.empty((X.shape[0], n_outputs, n_columns + 1))

    def explain(rows: slice, block: Floats) -> None:
        size = -(-len(block) // LANES) * LANES
        by_row = 1, 1, n_points, width * n_points
        work = _Work(
            size,
            np.zeros(n_stops, _STOP),
            np.zeros(n_columns, np.int64),
            np.empty(n_stops * n_points * _N_FACTORS),
            *(aligned(n_stops * count * size) for count in by_row),
            aligned(n_outputs * n_columns * size),
            np.zeros(n_outputs),
        )  # type: ignore[call-arg]
        _explain(arrays, block, work)
        effects = work.effects.reshape(n_outputs, n_columns, size)[:, :, : len(block)]
        parts[rows, :, :-1], parts[rows, :, -1] = effects.transpose(2, 0, 1), work.usual

    size = min(max(affordable // LANES * LANES, LANES), _ROWS)
    for_blocks(trees, X, n_jobs, size, len(trees.splits) // _SPLITS_IN_A_WALK + 1, explain)
    return parts


def _rules(path_columns: Integers) -> tuple[Integers, Integers, Floats, Floats]:
    """By trees' columns on a path: how many points each has, where they start, and all rules."""
    lengths, places = np.unique(path_columns, return_inverse=True)
    points, weights = zip(*map(_rule, lengths.tolist()), strict=True)
    counts = np.array([len(each) for each in points])
    return counts[places], (counts.cumsum() - counts)[places], np.concat(points), np.concat(weights)


@cache
def _rule(n_columns: int) -> tuple[Floats, Floats]:
    # Half as many points as factors are exact. But the error of n falls as exp(-4 n² / factors),
    # and on very long paths is below rounding well before that.
    count = min(n_columns / 2, 3.5 * math.sqrt(n_columns))
    points, weights = np.polynomial.legendre.leggauss(max(math.ceil(count), 1))
    return (points + 1) / 2, weights / 2


@kernel
def _measure_depths(starts: Integers, splits: Array, below: Integers, depths: Integers) -> None:
    """`below` starts as ones, and takes the depth of each split's children."""
    for tree in range(len(depths)):
        for at in range(starts[tree, SPLITS], starts[tree + 1, SPLITS]):
            for link in (splits[at].left, splits[at].right):
                if link > 0:
                    below[at + link] = below[at] + 1
            depths[tree] = max(depths[tree], below[at])


@kernel
def _explain(trees: _Trees, X: Floats, work: _Work) -> None:
    for tree in range(len(trees.n_points)):
        _explain_tree(borrow(trees), tree, borrow(X), len(X), borrow(work))


@step
def _explain_tree(trees: _Trees, tree: int, X: Floats, n_rows: int, work: _Work) -> None:
    root, first_value = trees.starts[3 * tree + SPLITS], trees.starts[3 * tree + VALUES]
    first_node, first_output = 2 * root + tree, tree * trees.width % len(work.usual)
    if root == trees.starts[3 * tree + 3 + SPLITS]:
        _add_to_usual(trees, first_value, 1.0, work, first_output)
        return
    n_points, path, depth = trees.n_points[tree], work.path, 0
    for at in range(work.size):
        work.passes[at] = 1
    for at in range(n_points * work.size):
        work.products[at] = 1
    path[0].node, path[0].share = first_node, 1.0
    _open_split(trees, tree, root, X, n_rows, work, 0)
    while depth or path[0].next_side < 2:
        here = path[depth]
        if here.next_side == 2:
            _go_up(trees, n_points, work, depth, first_output)
            depth -= 1
            continue
        side, split, child = here.next_side, trees.splits[here.split], path[depth + 1]
        here.next_side, depth = side + 1, depth + 1
        child.node = first_node + 2 * (here.split - root) + 1 + side
        _go_down(trees, tree, side, work, depth)
        link = split.right if side else split.left
        if link > 0:
            _open_split(trees, tree, here.split + link, X, n_rows, work, depth)
        else:
            _open_leaf(trees, first_value + ~link, n_points, work, depth)
            share = trees.weights[child.node] / trees.weights[first_node]
            _add_to_usual(trees, first_value + ~link, share, work, first_output)


@inline
def _add_to_usual(trees: _Trees, leaf: int, share: float, work: _Work, first_output: int) -> None:
    for output in range(trees.width):
        work.usual[first_output + output] += share * trees.values[leaf * trees.width + output]


@step
def _open_split(
    trees: _Trees, tree: int, at: int, X: Floats, n_rows: int, work: _Work, depth: int
) -> None:
    work.path[depth].split, work.path[depth].next_side = at, 0
    split, right, totals, n_columns = trees.splits[at], work.right, work.totals, len(work.latest)
    column, threshold, rule = split.column, split.threshold, split.rule
    subsets, offset, first = trees.subsets, trees.starts[3 * tree + SUBSETS], depth * work.size
    for row in range(n_rows):
        value = X[row * n_columns + column]
        right[first + row] = goes_right(value, threshold, rule, subsets, offset)
    length = trees.width * trees.n_points[tree] * work.size
    for cell in range(depth * length, (depth + 1) * length, LANES):
        store(totals, cell, 0.0)


@inline
def _open_leaf(trees: _Trees, leaf: int, n_points: int, work: _Work, depth: int) -> None:
    work.path[depth].next_side, length = 2, n_points * work.size
    products, totals = work.products, work.totals
    for output in range(trees.width):
        value = trees.values[leaf * trees.width + output]
        first = (depth * trees.width + output) * length
        for cell in range(0, length, LANES):
            store(totals, first + cell, value * load(products, depth * length + cell))


@inline
def _go_down(trees: _Trees, tree: int, side: int, work: _Work, depth: int) -> None:
    """The column's factor for the longer path takes the place of that for the shorter."""
    here, parent, size = work.path[depth], work.path[depth - 1], work.size
    column, n_points = trees.splits[parent.split].column, trees.n_points[tree]
    earlier = here.earlier = work.latest[column]
    work.latest[column], kept = depth, trees.weights[here.node] / trees.weights[parent.node]
    before = work.path[earlier].share
    share = here.share = before * kept
    factors, passes, products, right = work.factors, work.passes, work.products, work.right
    for point in range(n_points):
        t = trees.points[trees.first_point[tree] + point]
        weight = trees.point_weights[trees.first_point[tree] + point]
        old, new = 1 / (before + t * (1 - before)), share + t * (1 - share)
        at = (depth * n_points + point) * _N_FACTORS
        factors[at + _FAILED], factors[at + _FAILS] = kept, share * (1 - t) * old
        factors[at + _PASSES] = new * old
        factors[at + _WEIGHT_FAILS] = weight * (-1 / (1 - t) - (1 - before) * old)
        factors[at + _WEIGHT_PASSES] = weight * ((1 - share) / new - (1 - before) * old)
    for row in range(0, size, LANES):
        passed = load(passes, earlier * size + row) > 0.0
        goes_on = passed & (load(right, (depth - 1) * size + row) == float(side))
        store(passes, depth * size + row, where(goes_on, 1.0, 0.0))
        for point in range(depth * n_points, (depth + 1) * n_points):
            at = point * _N_FACTORS
            stops = where(passed, factors[at + _FAILS], factors[at + _FAILED])
            factor = where(goes_on, factors[at + _PASSES], stops)
            above = load(products, (point - n_points) * size + row)
            store(products, point * size + row, above * factor)


@inline
def _go_up(trees: _Trees, n_points: int, work: _Work, depth: int, first_output: int) -> None:
    earlier, size, n_columns = work.path[depth].earlier, work.size, len(work.latest)
    column, length = trees.splits[work.path[depth - 1].split].column, n_points * work.size
    work.latest[column] = earlier
    factors, passes, totals, effects = work.factors, work.passes, work.totals, work.effects
    for output in range(trees.width):
        own = (depth * trees.width + output) * length
        above, target = own - trees.width * length, (first_output + output) * n_columns + column
        for row in range(0, size, LANES):
            goes_on, effect = load(passes, depth * size + row) > 0.0, spread(0.0)
            for point in range(n_points):
                at, cell = (depth * n_points + point) * _N_FACTORS, point * size + row
                total = load(totals, own + cell)
                weight = where(goes_on, factors[at + _WEIGHT_PASSES], factors[at + _WEIGHT_FAILS])
                effect = multiply_add(total, weight, effect)
                store(totals, above + cell, load(totals, above + cell) + total)
            passed, cell = load(passes, earlier * size + row), target * size + row
            store(effects, cell, multiply_add(effect, passed, load(effects, cell)))
