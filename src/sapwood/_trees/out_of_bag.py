"""Predicting each training row by the trees that did not see it."""

import numpy as np

from sapwood._core.arrays import Floats, Matrix
from sapwood._core.threads import blocks, count_threads, run
from sapwood._trees.fitted.packed import PackedTrees
from sapwood._trees.fitted.prediction import add_values
from sapwood._trees.origins import Origin, times_drawn


class OutOfBag:
    """Running sums over a forest's trees, which may be added a few at a time."""

    def __init__(self, X: Matrix, width: int) -> None:
        self._X, self._sums = X, np.zeros((X.shape[0], width))
        self._n_unseen = np.zeros((X.shape[0], 1), np.int64)

    def add(
        self, trees: PackedTrees, sources: list[tuple[Origin, int]], n_jobs: int | None
    ) -> None:
        def eight_trees(block: slice) -> np.ndarray:
            seen = [times_drawn(*source) > 0 for source in sources[block]]
            return np.packbits(seen, axis=0, bitorder="little")[0]

        in_bag = np.column_stack(run(eight_trees, blocks(len(sources), 8), count_threads(n_jobs)))
        # The kernel checks no shapes.
        if (len(in_bag), len(sources)) != (len(self._sums), len(trees)):
            raise ValueError("The forest's samples do not match its trees and rows.")
        n_seen = np.bitwise_count(in_bag).sum(axis=1, dtype=np.int64, keepdims=True)
        self._n_unseen += len(sources) - n_seen
        add_values(trees, self._X, self._sums, n_jobs, left_out=in_bag)

    def means(self) -> Floats:
        """(rows, width): the mean prediction, or NaN for a row that is in every tree's sample."""
        return self._sums / np.where(self._n_unseen, self._n_unseen, np.nan)
