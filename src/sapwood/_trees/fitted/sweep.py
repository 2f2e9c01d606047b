"""Rows through many small trees.

A block of rows is reduced to *codes*, a byte for each row, and then every split is applied to every
row, whether or not the row has reached it. That is more work than a walk, but one instruction does
it for up to 64 rows.

A numeric code is a value's place among up to 254 of its column's thresholds, or 0 if it is missing.
A category's code has a bit for each of up to eight of its column's splits.
"""

from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numba import uint8

from sapwood._core.arrays import Array, Floats, Integers
from sapwood._core.bits import only_if
from sapwood._core.borrowing import borrow, tail
from sapwood._core.compile import kernel, step
from sapwood._core.lanes import aligned
from sapwood._trees.fitted.packed import COMPARISON, SPLITS, PackedTrees

_BLOCK, _MOST_SPLITS, _MOST_THRESHOLDS = 512, 127, 254
# Planning takes as long as walking the first number of rows. With a plan, the second already pays.
_ROWS_TO_PLAN, _ROWS_TO_SWEEP, _LEAST_TREES = 384, 48, 8
_MOST_TABLE_BYTES, _WIDEST_VALUE = 2**24, 8

_CODE = np.dtype(
    [("column", np.int64), ("start", np.int64), ("size", np.int64), ("is_category", np.bool_)],
    align=True,
)
# A row at `node` goes to `left`, or one further if (code + shift) & mask > cut.
_TEST = np.dtype(
    [("code", np.int32), *((name, np.uint8) for name in ("node", "left", "shift", "mask", "cut"))],
    align=True,
)


class Sweep(NamedTuple):
    codes: Array
    thresholds: Floats
    """For each numeric code, a power of two of them, padded with inf."""
    tables: Array
    """For each category's code, its byte for each level and then one for all others."""
    tests: Array
    split_starts: Integers
    node_values: Floats
    """(width of a prediction, nodes)"""

    def add(self, X: Floats, sums: Floats) -> None:
        room = aligned((len(self.codes) + 1) * _BLOCK, np.uint8)
        _sweep(
            self, X, sums, room, np.empty((sums.shape[1] + 1, _BLOCK)), np.empty(_BLOCK, np.int64)
        )


_plans: WeakKeyDictionary[PackedTrees, Sweep | None] = WeakKeyDictionary()


def find_sweep(trees: PackedTrees, n_rows: int, width: int) -> Sweep | None:
    """The trees' sweep, if they can have one and it would be faster."""
    own = trees.values.shape[1]
    if n_rows < _ROWS_TO_SWEEP or own > _WIDEST_VALUE or len(trees) * own < _LEAST_TREES * width:
        return None
    if trees not in _plans and n_rows >= _ROWS_TO_PLAN:
        is_small = np.diff(trees.starts[:, SPLITS]).max() <= _MOST_SPLITS
        _plans[trees] = _plan(trees) if is_small else None
    return _plans.get(trees)


def _plan(trees: PackedTrees) -> Sweep | None:
    splits, links, tree_of = trees.splits, trees.links(), trees.tree_of_split()
    tests, inner = np.zeros(len(splits), _TEST), np.flatnonzero(links >= 0)
    tests["node"][links[inner]] = inner - trees.node_starts[tree_of[links[inner]]]
    tests["left"] = 2 * (np.arange(len(splits)) - trees.starts[tree_of, SPLITS]) + 1
    is_numeric = splits["rule"] >> 1 == COMPARISON
    numeric_codes, thresholds = _plan_comparisons(splits, np.flatnonzero(is_numeric), tests)
    planned = _plan_subsets(trees, np.flatnonzero(~is_numeric), tests)
    if planned is None:
        return None
    tests["code"][~is_numeric] += len(numeric_codes)
    codes = np.concatenate([numeric_codes, planned[0]], dtype=_CODE)
    node_values = trees.values.T.take(np.where(links < 0, ~links, 0), axis=1)
    return Sweep(codes, thresholds, planned[1], tests, trees.starts[:, SPLITS].copy(), node_values)


def _share_codes(columns: Integers, most: int) -> tuple[Array, Integers, Integers]:
    """Codes for items in order of column, up to `most` in each; and each item's code and place."""
    places = (np.arange(len(columns)) - np.searchsorted(columns, columns)) % most
    codes = np.zeros(np.count_nonzero(places == 0), _CODE)
    codes["column"] = columns[places == 0]
    return codes, np.cumsum(places == 0) - 1, places


def _plan_comparisons(splits: Array, chosen: Integers, tests: Array) -> tuple[Array, Floats]:
    chosen = chosen[np.lexsort((splits["threshold"][chosen], splits["column"][chosen]))]
    columns, limits = splits["column"][chosen], splits["threshold"][chosen]
    is_new = np.ones(len(chosen), bool)
    is_new[1:] = (columns[1:] != columns[:-1]) | (limits[1:] != limits[:-1])
    codes, code_of, places = _share_codes(columns[is_new], _MOST_THRESHOLDS)
    codes["size"] = 1 << np.frexp(np.bincount(code_of))[1]
    codes["start"] = np.cumsum(codes["size"]) - codes["size"]
    thresholds = np.full(codes["size"].sum(), np.inf)
    thresholds[codes["start"][code_of] + places] = limits[is_new]
    # Where missing values go right, 255 is added: their code wraps around to the greatest.
    distinct, missing_right = np.cumsum(is_new) - 1, splits["rule"][chosen] & 1
    tests["code"][chosen] = code_of[distinct]
    tests["cut"][chosen] = places[distinct] + 1 - missing_right
    tests["shift"][chosen], tests["mask"][chosen] = 255 * missing_right, 255
    return codes, thresholds


def _plan_subsets(trees: PackedTrees, chosen: Integers, tests: Array) -> tuple[Array, Array] | None:
    chosen = chosen[np.argsort(trees.splits["column"][chosen], kind="stable")]
    codes, code_of, places = _share_codes(trees.splits["column"][chosen], 8)
    bits, (listing, levels) = (1 << places).astype(np.uint8), trees.listed_levels(chosen)
    sizes = np.ones(len(codes), np.int64)
    np.maximum.at(sizes, code_of[listing], levels + 2)
    if sizes.sum() > _MOST_TABLE_BYTES or levels.min(initial=0) < 0:
        return None
    codes["size"], codes["start"], codes["is_category"] = sizes, np.cumsum(sizes) - sizes, True
    defaults = np.bincount(code_of, bits * (trees.splits["rule"][chosen] & 1)).astype(np.uint8)
    tables = np.repeat(defaults, sizes)
    np.bitwise_xor.at(tables, codes["start"][code_of[listing]] + levels, bits[listing])
    tests["code"][chosen], tests["mask"][chosen] = code_of, bits
    return codes, tables


@kernel
def _sweep(
    sweep: Sweep, X: Floats, sums: Floats, room: Array, floats: Floats, places: Integers
) -> None:
    """`room` is for the rows' nodes and their codes; `floats` for one column and for the sums."""
    (n_rows, n_columns), width = X.shape, sums.shape[1]
    own, n_nodes = sweep.node_values.shape
    sweep = borrow(sweep)
    X = borrow(X)
    sums = borrow(sums)
    room = borrow(room)
    floats = borrow(floats)
    for first in range(0, n_rows, _BLOCK):
        size = min(_BLOCK, n_rows - first)
        for index in range(len(sweep.codes)):
            code = sweep.codes[index]
            if not index or code.column != sweep.codes[index - 1].column:
                at = first * n_columns + code.column
                for i in range(size):
                    floats[i] = X[at + i * n_columns]
            _encode(sweep, code, floats, size, borrow(places), tail(room, (index + 1) * _BLOCK))
        for output in range(width):
            for i in range(size):
                floats[(output + 1) * _BLOCK + i] = sums[(first + i) * width + output]
        for turn in range(width // own):
            for tree in range(turn, len(sweep.split_starts) - 1, width // own):
                _find_nodes(sweep, tree, room, size)
                root = 2 * sweep.split_starts[tree] + tree
                for part in range(own):
                    values = tail(sweep.node_values, part * n_nodes + root)
                    totals = tail(floats, (turn * own + part + 1) * _BLOCK)
                    for i in range(size):
                        totals[i] += values[room[i]]
        for output in range(width):
            for i in range(size):
                sums[(first + i) * width + output] = floats[(output + 1) * _BLOCK + i]


@step
def _encode(
    sweep: Sweep, code: Any, values: Floats, size: int, places: Integers, found: Array
) -> None:
    start, last = code.start, code.size - 1
    if code.is_category:
        tables = sweep.tables
        for i in range(size):
            found[i] = tables[start + int(abs(values[i]) if abs(values[i]) < last else last)]
        return
    # Binary searches side by side, so that none waits for its own last step.
    thresholds, half = tail(sweep.thresholds, start), code.size >> 1
    middle = thresholds[half - 1]
    for i in range(size):
        places[i] = half * (middle < values[i])
    while half > 1:
        half >>= 1
        for i in range(size):
            places[i] += only_if(thresholds[places[i] + half - 1] < values[i], half)
    for i in range(size):
        found[i] = (places[i] + 1) * (values[i] == values[i])


@step
def _find_nodes(sweep: Sweep, tree: int, room: Array, size: int) -> None:
    """Leave each row's leaf at the start of `room`."""
    first, last, rounded = sweep.split_starts[tree], sweep.split_starts[tree + 1], (size + 63) & -64
    for i in range(rounded):
        room[i] = 0
    for index in range(first, last):
        test = sweep.tests[index]
        codes = tail(room, (test.code + 1) * _BLOCK)
        node = test.node
        shift = test.shift
        mask = test.mask
        cut = test.cut
        left, right = test.left, uint8(test.left + 1)
        for i in range(rounded):
            child = right if uint8(uint8(codes[i] + shift) & mask) > cut else left
            room[i] = child if room[i] == node else room[i]
