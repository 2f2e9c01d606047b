"""Predicting each training row by the trees that did not see it."""

import numpy as np

from sapwood._core.arrays import Floats, Matrix
from sapwood._core.threads import blocks, count_threads, run
from sapwood._trees.bootstrap import Bootstrap
from sapwood._trees.packed import PackedTrees
from sapwood._trees.prediction import add_values


def predict_out_of_bag(
    trees: PackedTrees, seeds: list[int], sampling: Bootstrap, X: Matrix, n_jobs: int | None
) -> Floats:
    """(rows, width): the mean prediction, or NaN for a row that is in every tree's sample."""
    if X.shape[0] != sampling.n_rows:
        raise ValueError("Out-of-bag scores need the rows on which the trees were grown.")

    def eight_trees(block: slice) -> np.ndarray:
        seen = [sampling.counts(seed) > 0 for seed in seeds[block]]
        return np.packbits(seen, axis=0, bitorder="little")[0]

    in_bag = np.column_stack(run(eight_trees, blocks(len(seeds), 8), count_threads(n_jobs)))
    n_unseen = len(seeds) - np.bitwise_count(in_bag).sum(axis=1, dtype=np.int64, keepdims=True)
    sums = np.zeros((X.shape[0], trees.values.shape[1]))
    add_values(trees, X, sums, n_jobs, left_out=in_bag)
    return sums / np.where(n_unseen, n_unseen, np.nan)
