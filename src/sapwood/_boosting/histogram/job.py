"""The histogram grower's settings and memory, which all its threads share.

A histogram slot is two int64: the sum of its rows' gradients, and the sum of their hessians above
their count. Integer sums are the same in any order, so threads may divide the rows as they like,
and a sibling's histogram is exactly its parent's minus its own.

A *shard* is the rows that one thread keeps for the whole fit. Only histograms pass between cores.

The *grid* says what a unit of each is worth. It is chosen for each root so that no sum can
overflow, and again for any node whose sums have become too small for it.
"""

from typing import Any, NamedTuple

import numpy as np

from sapwood._core.arrays import Array, Floats, Integers
from sapwood._core.compile import inline
from sapwood._core.lanes import LANES, aligned
from sapwood._core.losses import Response
from sapwood._data.bins import Bins
from sapwood._trees.growing.workspace import NODE

# The table's rows are dealt to the shards in chunks. Sums of floats are taken chunk by chunk, so
# they do not depend on the number of shards.
CHUNK = 1024
# The rows whose pairs one thread holds while it passes over the columns.
BATCH = 2048
# The words for one bundle in a thread's tray. The odd slots keep its bundles off one cache set.
TRAY_BUNDLE = 2 * (256 + LANES)
_MOST_HISTOGRAM_BYTES = 2**29

BY_GAIN, BY_LEVEL, DEEPEST_FIRST = range(3)


class Rules(NamedTuple):
    order: int
    max_leaves: int
    max_depth: int
    min_rows: int
    min_hessian: float
    min_hessian_rows: float
    min_gain: float
    l1: float
    l2: float
    rate: float
    row_share: float
    columns_a_tree: int
    column_share_a_node: float
    random_cuts: bool
    category_smoothing: float
    """As a weight."""
    category_rows: float
    """A level with this many rows has enough support, however light they are."""
    category_l2: float
    most_levels: Integers
    """For each column, the most levels that a split may set apart."""
    constrained: bool
    directions: Array
    most_interacting: int
    """How many different columns a branch may use."""
    groups: Array
    """(groups, columns), or empty: the columns of a branch must all be in one group."""


SPLIT = [
    ("gain", np.float64),
    ("column", np.int64),
    ("cut", np.int64),  # the last bin on the left, or for a category the last place in its order
    ("variant", np.int64),  # 1 if missing values go left, or if a category's order is reversed
    ("left_gradient", np.int64),
    ("left_hessian", np.int64),
]
# One a cache line, since each is written by another thread.
CANDIDATE = np.dtype([*SPLIT, ("padding", np.int64, 2)], align=True)

SHOOT = np.dtype(
    [
        *SPLIT,
        ("count", np.int64),
        ("parent", np.int64),
        ("depth", np.int64),
        ("key", np.int64),
        ("histogram", np.int64),  # where it is in `Work.histograms`, or -1
        ("is_wanted", np.bool_),  # whether it may be split
        ("gradient", np.int64),
        ("hessian", np.int64),
        ("shift", np.int64),  # the grid: bits of the count, and the two units
        ("gradient_unit", np.float64),
        ("hessian_unit", np.float64),
        ("total_gradient", np.float64),
        ("total_hessian", np.float64),
        ("weight", np.float64),
        ("value", np.float64),
        ("scale", np.float64),  # a power of two near 1 / √hessian
        ("lower", np.float64),  # bounds on its value, from monotonic constraints above it
        ("upper", np.float64),
    ],
    align=True,
)
"""A node while its tree grows."""

ROWS = np.dtype(
    [(name, np.int64) for name in ("start", "idle_start", "count", "idle_count")], align=True
)
"""Where a node's rows of one shard are in `Work.rows`. Idle rows only follow the splits: those for
validation, and those left out of the sample."""

WAITING = np.dtype([("priority", np.float64), ("key", np.int64), ("node", np.int64)], align=True)

STATE = np.dtype(
    [
        # The tree
        ("output", np.int64),
        ("key", np.int64),
        ("n_nodes", np.int64),
        ("n_subsets", np.int64),
        ("n_free", np.int64),  # histograms that nodes gave back
        ("n_unused", np.int64),
        ("n_chosen", np.int64),  # its bundles, in `Work.chosen`
        ("n_direct", np.int64),  # how many of them, the first, are not listed
        # The phase
        ("duties", np.int64),
        ("n_tasks", np.int64),
        ("node", np.int64),  # being split or measured; or 0 or 1 to score training or validation
        ("built", np.int64),  # the node whose histogram is being filled
        ("derived", np.int64),  # its sibling, which gets one by subtraction, or -1
        ("n_shares", np.int64),  # of the shards, each filled on its own before the search, or 0
    ],
    align=True,
)


class Work(NamedTuple):
    state: Array
    stop: Integers
    board: Integers
    threads: int
    n_train: int
    n_rows: int
    """With the rows for validation, which come last."""
    # The tree
    nodes: Array
    values: Floats
    subsets: Integers
    shoots: Array
    waiting: Array
    in_tree: Array
    chosen: Array
    allowed: Array
    """(2, columns): which ones the built node and the derived one may try."""
    # Its rows
    rows: Integers
    spare_rows: Integers
    ranges: Array
    """(shards, nodes)"""
    sides: Array
    """For each bin of the column being split, 1 if it goes right."""
    sums: Floats
    """(chunks, 8): four sums, and padding to a cache line."""
    # Its histograms
    histograms: Integers
    """One for each share, and then those that nodes hold."""
    free: Integers
    totals: Integers
    """(threads, 8): the sums of a seat's last `fill`, those of a share, and padding."""
    candidates: Array
    """(tasks, 2): the best split that each found for the built node and for the derived one."""
    # For each thread
    batch_rows: Integers
    gathered: Floats
    pairs: Integers
    places: Integers
    tray: Integers
    """Eight bundles' slots, which stay in the first-level cache while a batch is added to them."""
    narrow_tray: Integers
    """The same where all hessians are equal: a slot is one word, the gradient above the count."""
    most_levels: int
    level_keys: Floats
    level_order: Integers
    arranged: Integers


class Job(NamedTuple):
    bins: Bins
    rules: Rules
    response: Response
    work: Work


@inline
def rows_of(work: Work, shard: int, node: int) -> Any:
    return work.ranges[shard * len(work.nodes) + node]


def allocate(bins: Bins, rules: Rules, n_train: int, threads: int, board: Integers) -> Work:
    (n_rows, _), columns = bins.by_row.shape, bins.columns
    max_nodes, n_chunks = 2 * rules.max_leaves, n_rows // CHUNK + 2
    shard_size = (n_chunks // threads + 2) * CHUNK + 2 * LANES
    most_levels = int(columns["n_bins"].max()) + 2 * LANES
    size = 2 * bins.n_slots
    n_held = max(min(rules.max_leaves, _MOST_HISTOGRAM_BYTES // (8 * size)), 3)
    subset_words = (most_levels // 32 + 1) * int(columns["is_category"].any())
    return Work(
        state=np.zeros(1, STATE),
        stop=np.zeros(1, np.int64),
        board=board,
        threads=threads,
        n_train=n_train,
        n_rows=n_rows,
        nodes=np.empty(max_nodes, NODE),
        values=np.empty((max_nodes, 1)),
        subsets=np.empty(rules.max_leaves * subset_words, np.int64),
        shoots=np.empty(max_nodes, SHOOT),
        waiting=np.empty(rules.max_leaves + 2, WAITING),
        in_tree=np.empty(len(columns), np.uint8),
        chosen=np.empty_like(bins.bundles),
        allowed=np.ones((2, len(columns)), np.uint8),
        rows=np.empty(threads * shard_size, np.int32),
        spare_rows=np.empty(threads * shard_size, np.int32),
        ranges=np.empty((threads, max_nodes), ROWS),
        sides=np.zeros(most_levels, np.uint8),
        sums=aligned(n_chunks * LANES),
        histograms=aligned((threads + n_held) * size + 2 * LANES, np.int64),
        free=np.empty(n_held, np.int64),
        totals=np.empty((threads, LANES), np.int64),
        candidates=np.empty((threads, 2), CANDIDATE),
        batch_rows=aligned(threads * BATCH, np.int64),
        gathered=aligned(threads * 2 * BATCH),
        pairs=aligned(threads * 2 * BATCH, np.int64),
        places=aligned(threads * LANES, np.int64),
        tray=aligned(threads * LANES * TRAY_BUNDLE, np.int64),
        narrow_tray=aligned(threads * LANES * TRAY_BUNDLE // 2, np.int64),
        most_levels=most_levels,
        level_keys=np.empty((threads, most_levels)),
        level_order=np.empty((threads, most_levels), np.int32),
        arranged=np.zeros((threads, 2 * most_levels), np.int64),
    )
