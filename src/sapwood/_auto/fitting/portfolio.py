"""The models that `compare` tries, in the order of their expected worth."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from sapwood._auto.fitting.bench import Bench
from sapwood._auto.fitting.race import Stage, Stages
from sapwood._auto.learners import linear, networks, trees
from sapwood._auto.model.bags import Bag, Outlet
from sapwood._auto.posing.request import model_key
from sapwood._table.findings import listing

FASTEST_RATE = 0.12
# On a larger table, a booster that is still gaining is worth more than any start on another model.
_LARGE = 100_000
_MOST_BOOSTED_CLASSES, _MOST_LINEAR_CLASSES = 100, 50


@dataclass(frozen=True)
class Candidate:
    name: str
    family: str
    stages: Callable[..., Stages]
    settings: dict[str, Any] = field(default_factory=dict)
    share: float = 0.5
    """The most that it may take of the time that is left."""
    cost: float = 1.0
    """Of a booster's round, against the quick booster's. Of other models' shortest useful fit, in
    those rounds."""
    patience: int | None = 6
    refits: bool = False
    """Whether it is kept as one fit to all rows, which can be read, and not as a bag."""


def _baseline(bench: Bench, fold: int, seed: int) -> Stages:
    train = bench.folds[fold].train
    truth, weights = bench.truth[train], bench.weights[train]
    if not bench.n_classes:
        is_median = bench.metric.name == "mae"
        median = partial(np.quantile, q=0.5, method="inverted_cdf")
        bag = Bag(
            Outlet("plain"),
            np.array([(median if is_median else np.average)(truth, weights=weights)]),
        )
    elif bench.split.times is None and not bench.is_weighted:
        # Stratifying gives every fold these shares but for rounding, and a pooled AUC would take
        # that rounding for skill, or for its opposite.
        bag = Bag(Outlet("shares"), bench.prior)
    else:
        counts = np.bincount(truth, weights, bench.n_classes) + 0.5
        bag = Bag(Outlet("shares"), counts / counts.sum())
    yield Stage(bag.answer(bench.testing(fold, False)), lambda: bag)


BASELINE = Candidate("baseline", "baseline", _baseline, share=np.inf, cost=0, refits=True)


def _booster(name: str, *, share: float, cost: float, **settings: Any) -> Candidate:
    settings = {"l2_regularization": 1.0} | settings
    return Candidate(name, "boosting", trees.boosting, settings, share, cost)


def _linear(name: str, **settings: Any) -> Candidate:
    return Candidate(name, "linear", linear.linear, settings, 0.15, 60, 2, refits=not settings)


def _forest(name: str, **settings: Any) -> Candidate:
    return Candidate(name, "forest", trees.forest, settings, 0.2, 60, patience=None)


def _network(name: str, *, share: float, **settings: Any) -> Candidate:
    return Candidate(name, "network", networks.network, settings, share, 150, patience=8)


QUICK, SMALL_TREE = "quick boosting", "small tree"
PROBE = _booster(
    "probe",
    share=0,
    cost=1,
    learning_rate=0.25,
    max_leaf_nodes=16,
    max_features=0.6,
    min_samples_leaf=3,
    most_stages=40,
)
_ORDER = (
    "quick boosting, linear on words, spline network, extra trees, splines, splines in logs, "
    "linear regression, logistic regression, small tree, deep network, random-cut boosting, "
    "deep boosting, wide network, shallow boosting, random forest, lasso"
)
# A booster grows a tree for each class, and a network only an output.
_ORDER_FOR_MANY_CLASSES = (
    "extra trees, linear on words, wide network, quick boosting, logistic regression, small tree, "
    "splines, deep network, spline network, deep boosting, random-cut boosting, shallow boosting, "
    "random forest"
)


def plan(bench: Bench) -> list[Candidate]:
    """Every model that suits the table, after the baseline."""
    order = (_ORDER_FOR_MANY_CLASSES if bench.n_classes > 2 else _ORDER).split(", ")
    if len(bench.truth) >= _LARGE:
        order.remove("deep boosting")
        order.insert(order.index(QUICK) + 1, "deep boosting")
    needed = trees.needs_statistics(bench)
    candidates = [*_networks(bench, needed), *_exact_trees(bench, needed)]
    candidates += _boosters(bench, needed) if bench.n_classes <= _MOST_BOOSTED_CLASSES else []
    candidates += _linear_models(bench) if bench.n_classes <= _MOST_LINEAR_CLASSES else []
    return sorted(candidates, key=lambda candidate: order.index(candidate.name))


def _boosters(bench: Bench, statistics: bool) -> Iterator[Candidate]:
    loss = {"loss": "absolute_error"} if bench.metric.name == "mae" else {}
    yield _booster(
        QUICK,
        share=0.4 if bench.n_classes > 2 else 0.75 if len(bench.truth) < _LARGE else 0.95,
        cost=1,
        statistics=statistics,
        learning_rate=FASTEST_RATE,
        max_leaf_nodes=31,
        max_features=0.5,
        min_samples_leaf=10,
    )
    yield _booster(
        "random-cut boosting",
        share=0.4,
        cost=1,
        statistics=True,
        logs=bench.is_skewed,
        learning_rate=0.018,
        max_leaf_nodes=39,
        splitter="random",
        max_features=0.46,
        min_samples_leaf=3,
        subsample=0.88,
        l1_regularization=0.24,
        l2_regularization=0.36,
    )
    yield _booster(
        "deep boosting",
        share=0.6,
        cost=1.8,
        statistics=statistics,
        learning_rate=0.011,
        max_leaf_nodes=84,
        max_features=0.53,
        min_samples_leaf=8,
        **loss,
    )
    yield _booster(
        "shallow boosting",
        share=0.7,
        cost=0.8,
        statistics=True,
        learning_rate=0.04,
        max_leaf_nodes=6,
        max_features=0.3,
        min_samples_leaf=5,
        subsample=0.8,
        **loss,
    )


def _networks(bench: Bench, statistics: bool) -> Iterator[Candidate]:
    spline = partial(_network, share=0.35, statistics=True, logs=bench.is_skewed)
    plain = partial(_network, statistics=statistics)
    yield spline("spline network", hidden=(128, 128), knots=16, rate=0.005, penalty=0.3)
    yield plain("wide network", share=0.5, hidden=(256, 128), knots=0, rate=0.004, penalty=1.0)
    yield plain("deep network", share=0.35, hidden=(96, 96, 96), knots=4, rate=0.003, penalty=0.1)


def _exact_trees(bench: Bench, statistics: bool) -> Iterator[Candidate]:
    yield _forest(
        "extra trees",
        random_cuts=True,
        megabytes=7,
        statistics=statistics,
        max_features=0.3 if bench.n_classes else 0.7,
    )
    yield _forest(
        "random forest",
        random_cuts=False,
        megabytes=3,
        statistics=True,
        max_features="sqrt" if bench.n_classes else 0.5,
        min_samples_leaf=2,
    )
    yield Candidate(SMALL_TREE, "tree", trees.small_tree, {}, 0.1, 30, patience=2, refits=True)


def plain_linear_name(bench: Bench) -> str:
    return "logistic regression" if bench.n_classes else "linear regression"


def _linear_models(bench: Bench) -> Iterator[Candidate]:
    yield _linear(plain_linear_name(bench))
    yield _linear("splines", knots=12)
    if bench.is_skewed:
        yield _linear("splines in logs", knots=12, logs=True)
    if bench.shared.tokens is not None:
        yield _linear("linear on words", knots=4, words=True)
    if not bench.n_classes:
        yield _linear("lasso", knots=0, lasso=True)


def narrow(candidates: list[Candidate], wanted: Iterable[str]) -> list[Candidate]:
    """Those of these names or families."""
    keys = {model_key(name): name for name in wanted}
    known = [*dict.fromkeys(name for each in candidates for name in (each.family, each.name))]
    if unknown := [keys[key] for key in keys.keys() - {*map(model_key, known), BASELINE.name}]:
        raise ValueError(
            f"No model for this table is called {listing(sorted(unknown))}. "
            f"Choose from {listing(known, len(known))}."
        )
    return [
        each for each in candidates if {model_key(each.name), model_key(each.family)} & keys.keys()
    ]
