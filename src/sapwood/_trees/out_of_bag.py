"""Predicting each training row by the trees that did not see it."""

import numpy as np

from sapwood._core.arrays import Floats, Matrix
from sapwood._core.threads import blocks, count_threads, run
from sapwood._trees.origins import Origin, times_drawn
from sapwood._trees.packed import PackedTrees
from sapwood._trees.prediction import add_values


def predict_out_of_bag(
    trees: PackedTrees, sources: list[tuple[Origin, int]], X: Matrix, n_jobs: int | None
) -> Floats:
    """(rows, width): the mean prediction, or NaN for a row that is in every tree's sample."""

    def eight_trees(block: slice) -> np.ndarray:
        seen = [times_drawn(*source) > 0 for source in sources[block]]
        return np.packbits(seen, axis=0, bitorder="little")[0]

    in_bag = np.column_stack(run(eight_trees, blocks(len(sources), 8), count_threads(n_jobs)))
    if (len(in_bag), len(sources)) != (X.shape[0], len(trees)):  # the kernel checks no shapes
        raise ValueError("The forest's samples do not match its trees and rows.")
    n_unseen = len(sources) - np.bitwise_count(in_bag).sum(axis=1, dtype=np.int64, keepdims=True)
    sums = np.zeros((X.shape[0], trees.values.shape[1]))
    add_values(trees, X, sums, n_jobs, left_out=in_bag)
    return sums / np.where(n_unseen, n_unseen, np.nan)
