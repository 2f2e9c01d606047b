"""The learner: prepared data, a sample of its rows and settings in, a packed tree out."""

import itertools
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sapwood._core.arrays import Array, Flags, Floats, Integers
from sapwood._core.threads import raise_if_stopped, run, stop_flag
from sapwood._data.ranks import Ranks
from sapwood._trees.fitted.joining import Joiner
from sapwood._trees.fitted.packed import PackedTrees
from sapwood._trees.growing.growth import OUT_OF_ROOM, grow
from sapwood._trees.growing.packing import pack
from sapwood._trees.growing.pruning import Pruner
from sapwood._trees.growing.workspace import (
    MEDIANS,
    Limits,
    Rules,
    Sample,
    Targets,
    allocate,
    allocate_medians,
)

# Of `Plan.cells`. Below the first, a tree takes less time than passing the GIL around.
_CELLS_FOR_THREADS, _CELLS_OF_A_BRIEF_TREE = 1_000, 10_000


class Grown(NamedTuple):
    """A tree as the grower leaves it, with all that is known of each node."""

    nodes: Array
    values: Floats
    subsets: Integers
    weight: float
    """Of its sample, before any rounding."""

    def pruned(self, pruner: Pruner, alpha: float) -> "Grown":
        if not alpha:
            return self
        nodes, kept = pruner.prune(alpha)
        return self._replace(nodes=nodes, values=self.values.take(kept, axis=0))


@dataclass(frozen=True)
class Plan:
    """What all the trees of one fit share."""

    ranks: Ranks
    targets: Targets
    rules: Rules
    ccp_alpha: float

    @property
    def cells(self) -> int:
        """Rows x tried columns: the measure of a tree's cost."""
        return self.ranks.n_rows * self.rules.tries

    @property
    def is_long(self) -> bool:
        return self.cells > _CELLS_OF_A_BRIEF_TREE

    @cached_property
    def is_category(self) -> Flags:
        return self.ranks.columns["is_category"].copy()

    def pack(self, tree: Grown) -> PackedTrees:
        return pack(
            tree.nodes,
            tree.values,
            tree.subsets,
            self.is_category,
            share_pure=len(self.targets.labels) > 0,
            keep_inner=self.rules.constrained or self.rules.criterion == MEDIANS,
        )


def grow_trees(
    plan: Plan,
    seeds: Sequence[int],
    draw: Callable[[int], Sample],
    threads: int,
    report: Callable[[int], None] | None = None,
) -> PackedTrees:
    """A tree for each seed, on the sample that `draw` gives for it. `report` hears the count."""

    def make(grower: Grower, place: int) -> PackedTrees:
        return grower.grow(draw(seeds[place]), seeds[place])

    return make_trees(plan, len(seeds), make, threads, report)


def make_trees(
    plan: Plan,
    n_trees: int,
    make: Callable[["Grower", int], PackedTrees],
    threads: int,
    report: Callable[[int], None] | None,
) -> PackedTrees:
    """The tree that `make` gives for each place, with a grower for each thread."""
    own, done, joiner = threading.local(), itertools.count(1), Joiner(n_trees)

    def grow_one(place: int) -> None:
        if not hasattr(own, "grower"):
            own.grower = Grower(plan)
        tree = make(own.grower, place)
        if place == n_trees - 1:
            del own.grower  # a single tree's copy then needs no more memory than its growth did
        joiner.add(place, tree)
        if report:
            report(next(done))

    threads = threads if plan.cells > _CELLS_FOR_THREADS else 1
    run(grow_one, range(n_trees), threads, long=plan.is_long)
    return joiner.result()


class Grower:
    """Grows the trees of a plan one after another, on one thread."""

    def __init__(self, plan: Plan) -> None:
        ranks, targets, rules = plan.ranks, plan.targets, plan.rules
        self._plan = plan
        subset_room = ranks.n_rows * (4 if plan.is_category.any() else 1)
        self._work = allocate(ranks, targets, rules, subset_room)
        self._medians = allocate_medians(ranks, targets) if rules.criterion == MEDIANS else None

    def grow(self, sample: Sample, seed: int) -> PackedTrees:
        tree = self.grow_nodes(sample, seed)
        return self._plan.pack(tree.pruned(Pruner(tree.nodes), self._plan.ccp_alpha))

    def grow_nodes(self, sample: Sample, seed: int, limits: Limits | None = None) -> Grown:
        """Unpruned, in memory that the next tree reuses, which has room for the plan's leaves."""
        plan, self._work = self._plan, self._work._replace(stop=stop_flag())
        assert limits is None or limits.max_leaves <= plan.rules.max_leaves
        rules = plan.rules if limits is None else plan.rules._replace(**limits._asdict())
        while (
            n_nodes := grow(
                plan.ranks, plan.targets, rules, self._work, self._medians, sample, seed
            )
        ) == OUT_OF_ROOM:
            self._work = self._work._replace(
                subsets=np.empty(4 * len(self._work.subsets), np.int64)
            )
        raise_if_stopped()
        work, state = self._work, self._work.state[0]
        subsets, weight = work.subsets[: state["n_subsets"]], float(state["total_weight"])
        return Grown(work.nodes[:n_nodes], work.node_values[:n_nodes], subsets, weight)
