"""Exact trees for the boosting loop. They fit the gradients by least squares."""

import threading
from dataclasses import replace

import numpy as np

from sapwood._boosting.rounds import DIVERGED, LeafValue
from sapwood._core.arrays import Floats, Integers, Matrix
from sapwood._core.borrowing import borrow
from sapwood._core.compile import kernel
from sapwood._core.keys import generator
from sapwood._core.losses import SQUARED, Response, differentiate, normalise, sum_losses
from sapwood._core.threads import run
from sapwood._trees.fitted.packed import PackedTrees
from sapwood._trees.fitted.prediction import find_leaves
from sapwood._trees.growing.grower import Grower, Plan
from sapwood._trees.growing.workspace import Sample

_LEAST_CURVE = 1e-150
_CELLS_FOR_THREADS, _CELLS_OF_A_BRIEF_TREE = 30_000, 10**6


class ExactLearner:
    """`X` has the response's rows, and `plan` its training rows. Outputs share the threads."""

    def __init__(
        self, X: Matrix, plan: Plan, response: Response, rate: float, row_share: float, threads: int
    ) -> None:
        self._X, self._plan, self._rate, self._own = X, plan, rate, threading.local()
        self._rows = np.arange(plan.ranks.n_rows)
        self._threads = threads if plan.cells > _CELLS_FOR_THREADS else 1
        self._is_long = plan.cells > _CELLS_OF_A_BRIEF_TREE
        self._response = response._replace(weights=np.empty(0))  # the grower applies them itself
        self._weights = response.weights if len(response.weights) else np.ones(len(response.y))
        self._n_drawn = max(int(row_share * len(self._rows)), 1)
        self.bag = self._weights
        """The weights of the last round's sample."""

    def add_round(
        self, key: int, leaf_value: LeafValue | None, given: list[Floats] | None
    ) -> list[PackedTrees]:
        if self._n_drawn < len(self._rows):
            self.bag = self.draw_bag(key)
        outputs = range(len(self._response.raw))
        return run(
            lambda output: self._add_tree(output, key, leaf_value),
            outputs,
            self._threads,
            long=self._is_long,
        )

    def _add_tree(self, output: int, key: int, leaf_value: LeafValue | None) -> PackedTrees:
        own, n_train = self._own, len(self._rows)
        if not hasattr(own, "grower"):
            own.targets = self._plan.targets._replace(values=np.empty((n_train, 1)))
            own.grower = Grower(replace(self._plan, targets=own.targets))
            own.response = self._response._replace(pairs=np.empty_like(self._response.pairs))
        if not np.isfinite(_differentiate(own.response, output, n_train)):
            raise ValueError(DIVERGED)
        gradients, hessians = own.response.pairs[:n_train].T
        np.negative(gradients, out=own.targets.values[:, 0])
        tree = own.grower.grow(Sample(self._rows, self.bag), key + output)
        leaves = (~tree.links())[find_leaves(tree, self._X, None)[:, 0]]
        self._set_values(tree.values[:, 0], leaves[:n_train], hessians, leaf_value)
        self._response.raw[output, : len(leaves)] += tree.values[leaves, 0]
        return tree

    def _set_values(
        self, values: Floats, leaves: Integers, hessians: Floats, leaf_value: LeafValue | None
    ) -> None:
        """From the leaves' mean gradients to their steps."""
        weights, n_outputs = self.bag[: len(leaves)], len(self._response.raw)
        if leaf_value is not None:
            drawn = np.flatnonzero(weights)
            drawn = drawn[
                np.argsort(leaves[drawn].astype(np.min_scalar_type(len(values))), kind="stable")
            ]
            values[:] = [
                *map(leaf_value, np.split(drawn, np.bincount(leaves[drawn]).cumsum()[:-1]))
            ]
        elif self._response.kind != SQUARED:
            curve = np.bincount(leaves, weights * hessians) / np.bincount(leaves, weights)
            values /= np.where(curve > _LEAST_CURVE, curve, np.inf)
            values *= (n_outputs - 1) / n_outputs if n_outputs > 1 else 1
        values *= self._rate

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

    def sum_losses(self, which: int) -> float:
        bounds = 0, len(self._rows), self._X.shape[0]
        return _sum_losses(self._response, self._weights, bounds[which], bounds[which + 1])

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
