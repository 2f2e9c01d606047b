"""The learner: prepared data, a sample of its rows and settings in, a packed tree out."""

import itertools
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from sapwood._core.threads import raise_if_stopped, run, stop_flag
from sapwood._data.ranks import Ranks
from sapwood._trees.growth import OUT_OF_ROOM, grow
from sapwood._trees.joining import Joiner
from sapwood._trees.packed import PackedTrees
from sapwood._trees.packing import pack
from sapwood._trees.pruning import prune
from sapwood._trees.workspace import MEDIANS, Rules, Sample, Targets, allocate, allocate_medians

# Rows x tried columns. Below the first, a tree takes less time than passing the GIL around.
_CELLS_FOR_THREADS, _CELLS_OF_A_BRIEF_TREE = 1_000, 10_000


@dataclass(frozen=True)
class Plan:
    """What all the trees of one fit share."""

    ranks: Ranks
    targets: Targets
    rules: Rules
    ccp_alpha: float


def grow_trees(
    plan: Plan,
    seeds: Sequence[int],
    draw: Callable[[int], Sample],
    threads: int,
    report: Callable[[int], None] | None = None,
) -> PackedTrees:
    """A tree for each seed, on the sample that `draw` gives for it. `report` hears the count."""
    own, done, joiner = threading.local(), itertools.count(1), Joiner(len(seeds))

    def grow_one(place: int) -> None:
        if not hasattr(own, "grower"):
            own.grower = Grower(plan)
        tree = own.grower.grow(draw(seeds[place]), seeds[place])
        if place == len(seeds) - 1:
            del own.grower  # a single tree's copy then needs no more memory than its growth did
        joiner.add(place, tree)
        if report:
            report(next(done))

    cells = plan.ranks.n_rows * plan.rules.tries
    threads = threads if cells > _CELLS_FOR_THREADS else 1
    run(grow_one, range(len(seeds)), threads, long=cells > _CELLS_OF_A_BRIEF_TREE)
    return joiner.result()


class Grower:
    """Grows the trees of a plan one after another, on one thread."""

    def __init__(self, plan: Plan) -> None:
        ranks, targets, rules = plan.ranks, plan.targets, plan.rules
        self._plan, self._is_category = plan, ranks.columns["is_category"].copy()
        subset_room = ranks.n_rows * (4 if self._is_category.any() else 1)
        self._work = allocate(ranks, targets, rules, subset_room)
        self._medians = allocate_medians(ranks, targets) if rules.criterion == MEDIANS else None

    def grow(self, sample: Sample, seed: int) -> PackedTrees:
        plan, self._work = self._plan, self._work._replace(stop=stop_flag())
        while (
            n_nodes := grow(
                plan.ranks, plan.targets, plan.rules, self._work, self._medians, sample, seed
            )
        ) == OUT_OF_ROOM:
            self._work = self._work._replace(
                subsets=np.empty(4 * len(self._work.subsets), np.int64)
            )
        raise_if_stopped()
        work = self._work
        nodes, values = work.nodes[:n_nodes], work.node_values[:n_nodes]
        if plan.ccp_alpha:
            nodes, values = prune(nodes, values, plan.ccp_alpha)
        return pack(
            nodes,
            values,
            work.subsets[: work.state["n_subsets"][0]],
            self._is_category,
            share_pure=len(plan.targets.labels) > 0,
            keep_inner=plan.rules.constrained or plan.rules.criterion == MEDIANS,
        )
