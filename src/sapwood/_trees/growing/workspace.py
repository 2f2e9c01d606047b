"""The grower's terms, settings and memory.

A *tally* is one sum over a node's rows: the weight of a class, the weighted target of an output,
the weight itself or the row count. Each is a range of the node's rows with an *amount* for each
row, which is all that the search knows of regression and classification. The rows of a class lie
together, so a class's tally covers only those.

Amounts are rounded to a grid on which every sum is exact. So a cut's gain depends only on the rows
that it separates: not on their order, on the column, or on the method that found it.
"""

from typing import NamedTuple

import numpy as np

from sapwood._core.arrays import Array, Floats, Integers
from sapwood._core.lanes import LANES, aligned
from sapwood._data.ranks import Ranks

# Criteria. Squared error on a one-hot target is Gini impurity, and Poisson deviance is entropy.
SQUARES, LOGS, MEDIANS = range(3)

NO_GAIN = -1.0
TILE_ROWS = 384
# How many cuts `Workspace.left` holds at once. The odd eight keep its rows off one cache set.
WINDOW = 256 + LANES
# A `rule` of a split whose node had no missing value, until its heavier child is known.
UNDECIDED = -1


class Targets(NamedTuple):
    values: Floats
    """(rows, outputs): what is averaged. Unused if there are `labels`."""
    labels: Integers
    """Each row's class, or empty."""
    width: int
    """How many numbers a node predicts."""


class Sample(NamedTuple):
    """The rows of one tree: those of `rows` that have weight."""

    rows: Integers
    """In order of class."""
    weights: Floats
    """One for every row of the table."""


class Limits(NamedTuple):
    """The `Rules` that decide whether a node is split, but never how."""

    max_depth: int
    max_leaves: int
    min_rows_split: int
    min_decrease: float


class Rules(NamedTuple):
    criterion: int
    impurity_unit: float
    needs_positive_sums: bool
    random_cuts: bool
    tries: int
    max_depth: int
    max_leaves: int
    min_rows_split: int
    min_rows_leaf: int
    min_weight_share: float
    min_decrease: float
    constrained: bool
    directions: Array
    """For each column: 1 or -1 if predictions must rise or fall with it, otherwise 0."""
    crowded: Array
    """For each column: whether it is a category with enough levels to need a guard."""


NODE = np.dtype(
    [
        ("weight", np.float64),
        ("impurity", np.float64),
        ("gain", np.float64),  # the fall in weight x impurity that its split brings, or NO_GAIN
        ("threshold", np.float64),  # `threshold`, `column` and `rule` are as in `packed.SPLIT`
        ("column", np.int32),
        ("rule", np.int32),
        ("count", np.int32),
        ("child", np.int32),  # the left child, or -1; the right one follows it
    ],
    align=True,
)

PLACE = np.dtype(
    [
        ("priority", np.float64),
        ("key", np.int64),
        ("node", np.int64),
        ("start", np.int64),  # of its rows in `Workspace.rows`
        ("depth", np.int64),
        ("lower", np.float64),  # bounds on its value, from monotonic constraints above it
        ("upper", np.float64),
    ],
    align=True,
)

TALLY = np.dtype(
    [("begin", np.int64), ("end", np.int64), ("amounts", np.int64), ("total", np.float64)],
    align=True,
)

STATE = np.dtype(
    [
        # The tree
        ("unit_weights", np.bool_),
        ("whole_weights", np.bool_),
        ("total_weight", np.float64),
        ("min_weight", np.float64),
        ("min_gain", np.float64),
        ("best_first", np.bool_),
        ("n_subsets", np.int64),
        # The open node
        ("start", np.int64),
        ("count", np.int64),
        ("key", np.int64),
        ("indexed", np.bool_),
        ("stamp", np.int64),  # `Workspace.position` of its first row
        ("weight", np.float64),
        ("weights", np.int64),  # where its rows' weights are in `Workspace.amounts`
        ("n_scored", np.int64),  # tallies that enter the gain; weight and count may follow
        ("n_tallies", np.int64),
        ("origin", np.float64),  # a target is origin + scale x amount / weight
        ("scale", np.float64),
        ("lower", np.float64),
        ("upper", np.float64),
        ("loss", np.float64),  # its absolute error, in units of `scale`
        # Its search
        ("varied", np.bool_),
        ("gain", np.float64),
        ("in_use", np.int64),  # where the next column's values go in `Workspace.seen`
        ("kept", np.int64),  # the column whose values are in the other stretch, or -1
        ("turn", np.int64),  # when the best column so far was drawn
    ],
    align=True,
)


class Workspace(NamedTuple):
    """One thread's memory, reused from tree to tree. Pages that are never touched cost nothing."""

    state: Array
    stop: Integers
    # The tree
    nodes: Array
    node_values: Floats
    subsets: Integers
    stack: Array
    heap: Array
    rows: Integers
    """The sample. Each node's rows lie together, in order of class."""
    row_weights: Floats
    # The open node
    tallies: Array
    amounts: Floats
    """Stretches of `stride`: ones, the weights, then each output."""
    stride: int
    origins: Floats
    tally_of: Integers
    position: Integers
    # Its columns
    undrawn: Integers
    swaps: Integers
    tile_rows: Integers
    """For each column, the largest node in which a tile searches it."""
    for_tiles: Integers
    for_histograms: Integers
    turns: Integers
    """For each column, when it was drawn."""
    constant_until: Integers
    """For each column, the end of the rows in which it was last found to be constant."""
    tile: Floats
    # One column
    seen: Floats
    """Two stretches of `stride`, so that the best column's values are there for the partition."""
    keys: Integers
    picked: Integers
    bins: Integers
    words: Integers
    bits_before: Integers
    histogram: Floats
    arranged: Floats
    order: Integers
    order_keys: Floats
    bin_weights: Floats
    left: Floats
    """For each tally, its sum on the left of each cut in a window."""


class Medians(NamedTuple):
    """More memory, for absolute error alone. The other criteria do not compile its code."""

    by_target: Integers
    place: Integers
    ordered: Floats
    sums: Floats
    head: Integers
    link: Integers
    loss: Floats
    left: Floats
    right: Floats


def allocate(ranks: Ranks, targets: Targets, rules: Rules, subset_room: int) -> Workspace:
    n_columns, stride = len(ranks.columns), _stride(ranks)
    n_tallies = targets.width + 2
    n_outputs = 0 if len(targets.labels) else targets.width
    columns, max_nodes = ranks.columns, 2 * min(ranks.n_rows, rules.max_leaves)
    most_bins = _most_bins(ranks)
    return Workspace(
        state=np.zeros(1, STATE),
        stop=np.zeros(1, np.int64),
        nodes=np.empty(max_nodes, NODE),
        node_values=np.empty((max_nodes, targets.width)),
        subsets=np.empty(subset_room, np.int64),
        stack=np.empty(max_nodes // 2 + 3, PLACE),
        heap=np.empty(max_nodes // 2 + 3, PLACE),
        rows=np.empty(stride, np.int32),
        row_weights=np.empty(ranks.n_rows),
        tallies=np.empty(n_tallies, TALLY),
        amounts=aligned((2 + n_outputs) * stride),
        stride=stride,
        origins=np.empty(targets.width),
        tally_of=np.empty(stride, np.int32),
        position=np.zeros(ranks.n_rows, np.int64),
        undrawn=np.arange(n_columns, dtype=np.int32),
        swaps=np.empty(n_columns, np.int32),
        tile_rows=_tile_rows(columns, rules),
        for_tiles=np.zeros(n_columns + LANES, np.int64),
        for_histograms=np.zeros(n_columns + LANES, np.int64),
        turns=np.empty(n_columns, np.int32),
        constant_until=np.empty(n_columns, np.int32),
        tile=aligned(TILE_ROWS * LANES),
        seen=aligned(2 * stride),
        keys=aligned(stride, np.int32),
        picked=np.empty(stride, np.int32),
        bins=aligned(stride, np.int32),
        words=np.empty(most_bins, np.int64),
        bits_before=np.empty(most_bins, np.int32),
        histogram=aligned(n_tallies * most_bins),
        arranged=np.empty(n_tallies * most_bins),
        order=np.empty(most_bins, np.int32),
        order_keys=np.empty(most_bins),
        bin_weights=np.empty(most_bins),
        left=aligned(n_tallies * WINDOW),
    )


def _stride(ranks: Ranks) -> int:
    return (ranks.n_rows + 3 * LANES) & -LANES


def _most_bins(ranks: Ranks) -> int:
    """Some rows of a larger table keep its levels, which may then outnumber them."""
    return int(ranks.columns["levels"].max()) + 2 * LANES


def _tile_rows(columns: Array, rules: Rules) -> Integers:
    # The best cut takes a pass for each distinct value, which pays while many columns share it.
    passes = TILE_ROWS if rules.random_cuts else 6 + 2 * min(rules.tries, LANES)
    rows = np.where(2 * columns["levels"] <= passes, max(passes, TILE_ROWS // 4), passes)
    rows = np.where(columns["listed"], np.minimum(rows, columns["rare"] // 2), rows)
    plain = ~columns["is_category"] & (rules.criterion != MEDIANS)
    return (rows * plain).astype(np.int32)


def allocate_medians(ranks: Ranks, targets: Targets) -> Medians:
    stride, most_bins = _stride(ranks), _most_bins(ranks)
    return Medians(
        by_target=np.empty(stride, np.int32),
        place=np.empty((targets.width, stride), np.int32),
        ordered=np.empty((targets.width, stride)),
        sums=np.empty((stride, 2)),
        head=np.empty(most_bins, np.int32),
        link=np.empty(stride, np.int32),
        loss=np.zeros(max(stride, most_bins)),
        left=np.zeros(most_bins),
        right=np.zeros(most_bins),
    )
