"""Histogram trees for the boosting loop: the Python side of `growth.perform`."""

import math

import numpy as np

from sapwood._boosting.histogram.growth import ASSIST, GROW, GROW_AND_ADD, perform
from sapwood._boosting.histogram.job import Job, Rules, allocate
from sapwood._boosting.histogram.phases import ADD_TREE, NORMALISE, SCORE
from sapwood._boosting.rounds import DIVERGED, LeafValue
from sapwood._core.arrays import Array, Floats
from sapwood._core.losses import Response
from sapwood._core.team import Team
from sapwood._core.threads import raise_if_stopped, run, stop_flag, with_threads
from sapwood._data.bins import Bins
from sapwood._trees.fitted.packed import PackedTrees
from sapwood._trees.growing.packing import pack

_CELLS_FOR_A_THREAD = 10_000
# Cells of the binned table x levels of the tree. A larger one could keep Ctrl-C waiting.
_VISITS_OF_A_BRIEF_TREE = 5 * 10**8
_ROWS_FOR_SETTING_LEAVES_IN_THREADS = 100_000


class HistogramLearner:
    def __init__(
        self, bins: Bins, rules: Rules, response: Response, n_train: int, threads: int
    ) -> None:
        cells = n_train * len(bins.columns)
        threads = max(min(threads, cells // _CELLS_FOR_A_THREAD), 1)
        self._team = Team(threads, lambda seat: perform(self._job, ASSIST, seat, 0))
        self._job = Job(
            bins, rules, response, allocate(bins, rules, n_train, threads, self._team.board)
        )
        self._is_long = cells * math.log2(rules.max_leaves + 1) > _VISITS_OF_A_BRIEF_TREE
        self._is_category = bins.columns["is_category"].copy()

    def add_round(
        self, key: int, leaf_value: LeafValue | None, given: list[Floats] | None
    ) -> list[PackedTrees]:
        pairs, trees = self._job.response.pairs[: self._job.work.n_train], []
        for output in range(len(self._job.response.raw)):
            if given is not None:
                pairs[:, 0], pairs[:, 1] = given[0][:, output], given[1][:, output].clip(0)
            trees.append(self._add_tree(output, key, leaf_value))
        return trees

    def _add_tree(self, output: int, key: int, leaf_value: LeafValue | None) -> PackedTrees:
        work = self._job.work
        n_nodes = self._lead(GROW_AND_ADD if leaf_value is None else GROW, output, key)
        if math.isnan(n_nodes):
            raise ValueError(DIVERGED)
        nodes, values = work.nodes[: int(n_nodes)], work.values[: int(n_nodes)]
        if leaf_value is not None:
            self._set_leaves(nodes, values[:, 0], leaf_value)
            self._lead(ADD_TREE)
        subsets = work.subsets[: work.state["n_subsets"][0]]
        return pack(nodes, values, subsets, self._is_category, share_pure=False, keep_inner=False)

    def _set_leaves(self, nodes: Array, values: Floats, leaf_value: LeafValue) -> None:
        work, rules = self._job.work, self._job.rules
        leaves = np.flatnonzero((nodes["child"] < 0) & (nodes["count"] > 0))

        def value_of(leaf: int) -> float:
            parts = [
                work.rows[start : start + count]
                for start, _, count, _ in work.ranges[:, leaf].tolist()
            ]
            # In one order, so that sums round alike for any number of shards.
            return leaf_value(parts[0] if len(parts) == 1 else np.sort(np.concatenate(parts)))

        threads = work.threads if work.n_train > _ROWS_FOR_SETTING_LEAVES_IN_THREADS else 1
        values[leaves] = run(value_of, leaves.tolist(), threads)
        if rules.constrained:
            _make_monotonic(nodes, values, rules.directions)
        values[leaves] *= rules.rate

    def normalise(self) -> None:
        self._lead(NORMALISE)

    def sum_losses(self, which: int) -> float:
        return self._lead(SCORE, which)

    def close(self) -> None:
        self._team.dismiss()

    def _lead(self, request: int, which: int = 0, round_key: int = 0) -> float:
        self._team.rouse()
        if not self._is_long:
            return perform(self._job, request, which, round_key)

        def until_stopped() -> float:
            job = self._job._replace(work=self._job.work._replace(stop=stop_flag()))
            answer = perform(job, request, which, round_key)
            raise_if_stopped()
            return answer

        return with_threads(until_stopped, 1, long=True)


def _make_monotonic(nodes: Array, values: Floats, directions: Array) -> None:
    """Clip the leaves' values as the grower does. The inner nodes' are overwritten.

    The grower's own bounds will not do: they are in the units of the gradients, such as signs.
    """
    weights, children = nodes["weight"], nodes["child"]
    inner = np.flatnonzero(children >= 0).tolist()
    for node in reversed(inner):
        pair = slice(children[node], children[node] + 2)
        values[node] = (weights[pair] * values[pair]).sum() / weights[pair].sum()
    lower, upper = np.full(len(nodes), -np.inf), np.full(len(nodes), np.inf)
    for node in inner:
        left, direction = children[node], directions[nodes["column"][node]]
        pair = slice(left, left + 2)
        lower[pair], upper[pair] = lower[node], upper[node]
        values[pair] = values[pair].clip(lower[node], upper[node])
        if direction:
            low, high = (left, left + 1) if direction > 0 else (left + 1, left)
            upper[low] = lower[high] = middle = values[low] / 2 + values[high] / 2
            values[low], values[high] = min(values[low], middle), max(values[high], middle)
