"""From the grower's nodes to the packed format."""

import numpy as np

from sapwood._core.arrays import Array, Floats, Integers
from sapwood._core.borrowing import borrow
from sapwood._core.compile import kernel
from sapwood._trees.fitted.packed import SPLIT, PackedTrees


def pack(
    nodes: Array,
    node_values: Floats,
    subsets: Integers,
    is_category: Array,
    *,
    share_pure: bool,
    keep_inner: bool,
) -> PackedTrees:
    """Pack one tree, copying what it keeps. With `share_pure`, the values are class shares."""
    n_splits, width = len(nodes) // 2, node_values.shape[1]
    splits, sources = np.empty(n_splits, SPLIT), np.empty(n_splits + 1, np.int64)
    counts, weights, impurities = np.empty(len(nodes), np.uint32), *np.empty((2, len(nodes)))
    pure_rows = np.full(width * share_pure, -1)
    n_values, is_whole = link_nodes(
        nodes, node_values, splits, sources, pure_rows, counts, weights, impurities
    )
    inner_values = np.empty((n_splits * keep_inner, width))
    if keep_inner:
        inner = nodes["child"] >= 0
        inner_values[nodes["child"][inner] // 2] = node_values[inner]
    return PackedTrees(
        len(is_category),
        bool(is_category.any()),
        np.array([[0, 0, 0], [n_splits, n_values, len(subsets)]], np.int64),
        splits,
        node_values.take(sources[:n_values], axis=0),
        subsets.copy(),
        narrow(counts, counts[0]),
        narrow(weights, weights[0]) if is_whole else weights,
        impurities,
        inner_values,
    )


def narrow(amounts: Array, greatest: float) -> Array:
    """Whole numbers in the narrowest type that holds them."""
    return amounts.astype(np.min_scalar_type(int(greatest)), copy=False)


@kernel
def link_nodes(
    nodes: Array,
    node_values: Floats,
    splits: Array,
    sources: Integers,
    pure_rows: Integers,
    counts: Integers,
    weights: Floats,
    impurities: Floats,
) -> tuple[int, bool]:
    """Fill the arrays, listing in `sources` the nodes whose values are kept.

    Returns how many those are, and whether uint32 can hold the weights.
    """
    nodes, node_values, splits = borrow(nodes), borrow(node_values), borrow(splits)
    sources, pure_rows = borrow(sources), borrow(pure_rows)
    counts, weights, impurities = borrow(counts), borrow(weights), borrow(impurities)
    n_values, n_classes, is_whole = 0, len(pure_rows), nodes[0].weight < 2**32
    for index in range(len(nodes)):
        node, parent = nodes[index], (index - 1) >> 1
        counts[index], weights[index], impurities[index] = node.count, node.weight, node.impurity
        is_whole &= node.weight == np.floor(node.weight)
        if node.child >= 0:
            split, link = splits[node.child >> 1], (node.child >> 1) - parent
            split.threshold, split.column, split.rule = node.threshold, node.column, node.rule
        else:
            row, only_class = n_values, -1
            for label in range(n_classes):
                only_class = label if node_values[index * n_classes + label] == 1 else only_class
            if only_class >= 0:
                row = pure_rows[only_class] if pure_rows[only_class] >= 0 else row
                pure_rows[only_class] = row
            sources[n_values], link = index, ~row
            n_values += row == n_values
        if index & 1:
            splits[parent].left = link
        elif index:
            splits[parent].right = link
    return n_values, is_whole
