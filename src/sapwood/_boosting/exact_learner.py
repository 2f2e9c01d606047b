"""Exact trees for the boosting loop, as Friedman has them: split on the gradients by least squares."""

from functools import partial

import numpy as np

from sapwood._boosting.rounds import DIVERGED, LeafValue
from sapwood._core.arrays import Floats, Matrix
from sapwood._core.borrowing import borrow
from sapwood._core.compile import kernel
from sapwood._core.keys import generator
from sapwood._core.losses import SOFTMAX, SQUARED, Response, differentiate, normalise, sum_losses
from sapwood._core.threads import run
from sapwood._trees.grower import Grower, Plan
from sapwood._trees.packed import PackedTrees
from sapwood._trees.prediction import find_leaves
from sapwood._trees.workspace import Sample

_LEAST_CURVE = 1e-150
_CELLS_OF_A_BRIEF_TREE = 10**6


class ExactLearner:
    """`X` has the response's rows. `plan` is for the training rows, whose targets it overwrites."""

    def __init__(
        self, X: Matrix, plan: Plan, response: Response, rate: float, row_share: float, threads: int
    ) -> None:
        self._X, self._targets, self._rate, self._threads = (
            X,
            plan.targets.values[:, 0],
            rate,
            threads,
        )
        self._grower, self._rows = Grower(plan), np.arange(plan.ranks.n_rows)
        self._is_long = len(self._rows) * plan.rules.tries > _CELLS_OF_A_BRIEF_TREE
        # The grower applies the weights itself.
        self._response, n_train = response._replace(weights=np.empty(0)), len(self._rows)
        self._weights = response.weights if len(response.weights) else np.ones(len(response.y))
        self._n_drawn = max(int(row_share * n_train), 1)
        self.bag = self._weights
        """The weights of the last round's sample."""

    def add_tree(self, output: int, key: int, leaf_value: LeafValue | None) -> PackedTrees:
        response, n_train = self._response, len(self._rows)
        if self._n_drawn < n_train and output == 0:
            self.bag = self.draw_bag(key)
        if not np.isfinite(_differentiate(response, output, n_train)):
            raise ValueError(DIVERGED)
        np.negative(response.pairs[:n_train, 0], out=self._targets)
        grow = partial(self._grower.grow, Sample(self._rows, self.bag))
        (tree,) = run(grow, [key + output], 1, long=self._is_long)
        leaves = (~tree.links())[find_leaves(tree, self._X, self._threads)[:, 0]]
        values, weights = tree.values[:, 0], self.bag[:n_train]
        if leaf_value is not None:
            drawn = np.flatnonzero(weights)
            drawn = drawn[
                np.argsort(leaves[drawn].astype(np.min_scalar_type(len(values))), kind="stable")
            ]
            values[:] = [
                *map(leaf_value, np.split(drawn, np.cumsum(np.bincount(leaves[drawn]))[:-1]))
            ]
        elif response.kind != SQUARED:
            n_outputs, own = len(response.raw), leaves[:n_train]
            curve = np.bincount(own, weights * response.pairs[:n_train, 1]) / np.bincount(
                own, weights
            )
            values /= np.where(curve > _LEAST_CURVE, curve, np.inf)
            values *= (n_outputs - 1) / n_outputs if response.kind == SOFTMAX else 1
        values *= self._rate
        response.raw[output, : len(leaves)] += values[leaves]
        return tree

    def draw_bag(self, key: int) -> Floats:
        bag = np.zeros(len(self._weights))
        drawn = generator(key).choice(len(self._rows), self._n_drawn, replace=False, shuffle=False)
        bag[drawn] = self._weights[drawn]
        return bag

    def bag_losses(self, bag: Floats) -> list[float]:
        """The mean loss of the training rows that are in a sample, and of the others."""
        n_train = len(self._rows)
        return [
            _sum_losses(self._response, weights, 0, n_train) / (weights[:n_train].sum() or np.nan)
            for weights in (bag, self._weights - bag)
        ]

    def normalise(self) -> None:
        _normalise(self._response, self._X.shape[0])

    def sum_losses(self, begin: int, end: int) -> float:
        return _sum_losses(self._response, self._weights, begin, end)

    def close(self) -> None:
        pass


@kernel
def _differentiate(response: Response, output: int, count: int) -> float:
    gradients, hessians = differentiate(borrow(response), output, 0, count)
    return gradients + hessians


@kernel
def _normalise(response: Response, count: int) -> None:
    normalise(borrow(response), 0, count)


@kernel
def _sum_losses(response: Response, weights: Floats, begin: int, end: int) -> float:
    return sum_losses(borrow(response), borrow(weights), begin, end)
