"""Many trees or forests from one growth, for a search. Each variant names every path parameter."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from copy import copy, deepcopy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from sapwood._core.keys import draw_seed
from sapwood._core.parameters import Rule, check_parameters
from sapwood._core.threads import count_threads, raise_if_stopped, run
from sapwood._data.sharing import Answer, Variant, varied
from sapwood._trees.ensembles import new_seeds
from sapwood._trees.fitted.packed import PackedTrees
from sapwood._trees.fitted.prediction import add_values
from sapwood._trees.growing.grower import Grower, Grown, Plan, make_trees
from sapwood._trees.growing.pruning import Pruner
from sapwood._trees.growing.workspace import Limits
from sapwood._trees.origins import tree_parameters
from sapwood._trees.out_of_bag import OutOfBag
from sapwood._trees.replay import LargeTrees, loosest_first
from sapwood._trees.settings import PARAMETERS, make_limits
from sapwood._trees.sources import FoldSource
from sapwood._trees.tasks import Training

TREE_PATH = {
    name: PARAMETERS[name]
    for name in (
        "max_depth",
        "max_leaf_nodes",
        "min_samples_split",
        "min_impurity_decrease",
        "ccp_alpha",
    )
}

# Trees wait to be answered, in case later variants give the same, until they have so many nodes.
_MOST_WAITING_NODES = 2**17

Groups = dict[Limits, dict[float, list[int]]]
"""The places of variants, by their limits, loosest first, and then by their `ccp_alpha`."""


def own_copy(model: Any, variant: Variant) -> Any:
    """A model to fit in the place of the caller's, whose random state it leaves as it is."""
    return varied(model, {**variant, "random_state": deepcopy(model.random_state)})


def _group(
    model: Any, variants: Sequence[Variant], rules: Mapping[str, Rule], n_rows: int
) -> Groups:
    groups: Groups = defaultdict(lambda: defaultdict(list))
    probe = copy(model)
    for place, variant in enumerate(variants):
        vars(probe).update(variant)
        check_parameters(probe, rules)
        groups[make_limits(probe, n_rows)][probe.ccp_alpha].append(place)
    return {limits: groups[limits] for limits in sorted(groups, key=loosest_first)}


def _with_room(plan: Plan) -> Plan:
    """The plan for a grower that can grow to any limits."""
    return replace(plan, rules=plan.rules._replace(max_leaves=plan.ranks.n_rows))


def answer_trees(model: Any, source: FoldSource, variants: Sequence[Variant]) -> Iterator[Answer]:
    model = own_copy(model, variants[0])
    training = model._begin(source, source.y, source.weights)
    groups = _group(model, variants, TREE_PATH, len(training.rows))
    test = source.read_test(model)
    for places, tree in _distinct_trees(training, draw_seed(model.random_state), groups):
        fitted, responses = varied(model, variants[places[0]]), {}
        fitted._trees = training.plan.pack(tree)
        if test is not None:
            sums = np.zeros((test.shape[0], tree.values.shape[1]))
            add_values(fitted._trees, test, sums, 1)
            responses = fitted._responses(sums)
        yield Answer(places, fitted, responses)


def _distinct_trees(
    training: Training, seed: int, groups: Groups
) -> Iterator[tuple[list[int], Grown]]:
    plan, sample = _with_room(training.plan), training.everything()
    large = LargeTrees(groups, plan.ranks.n_rows)

    def grow(limits: Limits) -> Grown:
        return large.grow(0, limits, Grower(plan), sample, seed)

    waiting: dict[tuple[bytes, bytes], tuple[list[int], Grown]] = {}
    n_waiting = 0
    for limits, by_alpha in groups.items():
        whole = large.cut(0, limits) or run(grow, [limits], 1, long=plan.is_long)[0]
        pruner = Pruner(whole.nodes)
        for alpha, places in sorted(by_alpha.items()):
            raise_if_stopped()
            tree = whole.pruned(pruner, alpha)
            shape = tree.nodes["child"].tobytes(), tree.subsets.tobytes()  # these decide the rest
            if shape not in waiting:
                if n_waiting > _MOST_WAITING_NODES:
                    yield from waiting.values()
                    waiting, n_waiting = {}, 0
                waiting[shape], n_waiting = ([], tree), n_waiting + len(tree.nodes)
            waiting[shape][0].extend(places)
    yield from waiting.values()


def answer_forests(
    model: Any, source: FoldSource, variants: Sequence[Variant], rules: Mapping[str, Rule]
) -> Iterator[Answer]:
    model = own_copy(model, variants[0])
    model._check_parameters()
    X = source.learn(model)
    training = model._begin(source, X, source.y, source.weights)
    model._check_targets(source.y, None)
    groups = _group(model, variants, rules, len(training.rows))
    sizes = [int(variant["n_estimators"]) for variant in variants]
    model.n_estimators = max(sizes)
    seeds, origin = new_seeds(model, 0), model._origin(X, training, [])
    is_alone = sum(map(len, groups.values())) == 1  # then no large tree need be kept
    plan = training.plan if is_alone else _with_room(training.plan)
    draw, large = model._sampler(training, origin["bootstrap"]), LargeTrees(groups, len(training.y))

    def make(limits: Limits, alpha: float, grower: Grower, place: int) -> PackedTrees:
        seed = seeds[place]
        if is_alone:
            return grower.grow(draw(seed), seed)
        tree = large.cut(place, limits) or large.grow(place, limits, grower, draw(seed), seed)
        return plan.pack(tree.pruned(Pruner(tree.nodes), alpha))

    def prefixes(trees: PackedTrees, places: list[int]) -> Iterator[Answer]:
        test, out_of_bag, done = source.read_test(model), OutOfBag(X, plan.targets.width), 0
        sums = np.zeros((0 if test is None else test.shape[0], plan.targets.width))
        for place in sorted(places, key=sizes.__getitem__):
            forest, size = varied(model, variants[place]), sizes[place]
            own = origin | {"parameters": tree_parameters(forest, forest._member.splitter)}
            sources = [(own, seed) for seed in seeds[:size]]
            forest._keep(trees.part(0, size), sources)
            if size > done and test is not None:
                add_values(trees.part(done, size), test, sums, model.n_jobs)
            if size > done and model.oob_score:
                out_of_bag.add(trees.part(done, size), sources[done:], model.n_jobs)
            if model.oob_score:
                forest._score_out_of_bag(out_of_bag.means(), training)
            done = size
            yield Answer([place], forest, {} if test is None else forest._responses(sums / size))

    threads = count_threads(model.n_jobs)
    for limits, by_alpha in groups.items():
        for alpha, places in by_alpha.items():
            n_trees, work = max(sizes[place] for place in places), partial(make, limits, alpha)
            yield from prefixes(
                make_trees(plan, n_trees, work, threads, model._reporter(n_trees)), places
            )
