"""The models that `compare` tries, in the order of their expected worth."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from sapwood._auto.bags import Bag, Outlet
from sapwood._auto.bench import Bench
from sapwood._auto.learners import smooth, trees
from sapwood._auto.race import Stage, Stages
from sapwood._auto.request import model_key
from sapwood._table.findings import listing

FASTEST_RATE = 0.12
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
    train, test = bench.folds[fold]
    truth, weights = bench.truth[train], bench.weights[train]
    if not bench.n_classes:
        is_median = bench.metric.name == "mae"
        median = partial(np.quantile, q=0.5, method="inverted_cdf")
        bag = Bag(
            Outlet("plain"),
            np.array([(median if is_median else np.average)(truth, weights=weights)]),
        )
    elif bench.split.times is None:
        # Stratifying gives every fold these shares but for rounding, and a pooled AUC would take
        # that rounding for skill, or for its opposite.
        bag = Bag(Outlet("shares"), bench.prior)
    else:
        counts = np.bincount(truth, weights, bench.n_classes) + 0.5
        bag = Bag(Outlet("shares"), counts / counts.sum())
    yield Stage(bag.answer(bench.inputs(test)), lambda: bag)


BASELINE = Candidate("baseline", "baseline", _baseline, share=np.inf, cost=0, refits=True)


def _booster(
    name: str, share: float, cost: float, rate: float, leaves: int, **more: Any
) -> Candidate:
    settings = {"learning_rate": rate, "max_leaf_nodes": leaves, "statistics": True}
    settings |= {"min_samples_leaf": 5, "l2_regularization": 1.0} | more
    return Candidate(f"{name} boosting", "boosting", trees.boosting, settings, share, cost)


def _linear(name: str, **settings: Any) -> Candidate:
    refits = not settings
    return Candidate(name, "linear", smooth.linear, settings, 0.2, 60, 2, refits)


def _forest(name: str, **settings: Any) -> Candidate:
    return Candidate(name, "forest", trees.forest, {"statistics": True} | settings, 0.25, 60, None)


def _network(name: str, share: float, **settings: Any) -> Candidate:
    return Candidate(name, "network", smooth.network, settings, share, 150, 8)


QUICK = _booster("quick", 0.75, 1, FASTEST_RATE, 31, max_features=0.5, min_samples_leaf=10)
PROBE = _booster("probe", 0, 1, 0.25, 16, max_features=0.6, min_samples_leaf=3, most_stages=40)


def plan(bench: Bench) -> list[Candidate]:
    """Every model that suits the table, after the baseline."""
    n_classes, logs = bench.n_classes, bench.is_skewed
    regression = "logistic regression" if n_classes else "linear regression"
    columns = "sqrt" if n_classes else 0.5
    candidates = [
        _linear("linear on words", knots=4, words=True)
        if bench.shared.tokens is not None
        else None,
        QUICK,
        _linear("splines", knots=12),
        _linear("splines in logs", knots=12, logs=True) if logs else None,
        _forest("extra trees", random_cuts=True, max_features=columns),
        _linear(regression),
        Candidate(
            "small tree", "tree", trees.small_tree, share=0.1, cost=30, patience=2, refits=True
        ),
        _booster(
            "random-cut",
            0.5,
            1,
            0.018,
            39,
            min_samples_leaf=3,
            max_features=0.46,
            subsample=0.88,
            l1_regularization=0.24,
            l2_regularization=0.36,
            splitter="random",
            logs=logs,
        ),
        _network("network", 0.5, hidden=(128, 128), knots=8, rate=0.002, penalty=1.0),
        _booster("deep", 0.6, 2, 0.02, 84, max_features=0.53),
        _booster("shallow", 0.6, 0.6, 0.05, 6, max_features=0.3, subsample=0.8),
        _forest("random forest", random_cuts=False, max_features=columns),
        None if n_classes else _linear("lasso", knots=0, lasso=True),
    ]
    most = {"boosting": _MOST_BOOSTED_CLASSES, "linear": _MOST_LINEAR_CLASSES}
    return [each for each in candidates if each and n_classes <= most.get(each.family, n_classes)]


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
