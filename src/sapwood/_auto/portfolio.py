"""The models that `compare` tries, in the order of their expected worth."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from sapwood._auto.bags import Bag, Outlet
from sapwood._auto.bench import Bench
from sapwood._auto.learners import linear, networks, trees
from sapwood._auto.race import Stage, Stages
from sapwood._auto.request import model_key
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


def _booster(
    name: str, share: float, cost: float, rate: float, leaves: int, **more: Any
) -> Candidate:
    settings = {"learning_rate": rate, "max_leaf_nodes": leaves, "l2_regularization": 1.0} | more
    return Candidate(name, "boosting", trees.boosting, settings, share, cost)


def _linear(name: str, **settings: Any) -> Candidate:
    return Candidate(name, "linear", linear.linear, settings, 0.15, 60, 2, refits=not settings)


def _forest(name: str, **settings: Any) -> Candidate:
    return Candidate(name, "forest", trees.forest, settings, 0.2, 60, patience=None)


def _network(name: str, share: float, hidden: tuple[int, ...], **settings: Any) -> Candidate:
    return Candidate(
        name, "network", networks.network, settings | {"hidden": hidden}, share, 150, 8
    )


QUICK = "quick boosting"
PROBE = _booster("probe", 0, 1, 0.25, 16, max_features=0.6, min_samples_leaf=3, most_stages=40)


def plan(bench: Bench) -> list[Candidate]:
    """Every model that suits the table, after the baseline."""
    n_classes, logs, has_text = bench.n_classes, bench.is_skewed, bench.shared.tokens is not None
    # Statistics are noisy, and mislead trees that can find the same on their own.
    needed = has_text or bool(bench.level_counts.max() > trees.MANY_LEVELS)
    loss = {"loss": "absolute_error"} if bench.metric.name == "mae" else {}
    quick = _booster(
        QUICK,
        0.4 if n_classes > 2 else 0.75 if len(bench.truth) < _LARGE else 0.95,
        1,
        FASTEST_RATE,
        31,
        statistics=needed,
        max_features=0.5,
        min_samples_leaf=10,
    )
    random_cut = _booster(
        "random-cut boosting",
        0.4,
        1,
        0.018,
        39,
        statistics=True,
        logs=logs,
        splitter="random",
        min_samples_leaf=3,
        max_features=0.46,
        subsample=0.88,
        l1_regularization=0.24,
        l2_regularization=0.36,
    )
    deep = _booster(
        "deep boosting",
        0.6,
        1.8,
        0.011,
        84,
        statistics=needed,
        **loss,
        max_features=0.53,
        min_samples_leaf=8,
    )
    shallow = _booster(
        "shallow boosting",
        0.7,
        0.8,
        0.04,
        6,
        statistics=True,
        max_features=0.3,
        **loss,
        min_samples_leaf=5,
        subsample=0.8,
    )
    network = _network(
        "spline network",
        0.35,
        (128, 128),
        statistics=True,
        logs=logs,
        knots=16,
        rate=0.005,
        penalty=0.3,
    )
    wide = _network(
        "wide network", 0.5, (256, 128), statistics=needed, knots=0, rate=0.004, penalty=1.0
    )
    layered = _network(
        "deep network", 0.35, (96, 96, 96), statistics=needed, knots=4, rate=0.003, penalty=0.1
    )
    extra = _forest(
        "extra trees",
        random_cuts=True,
        megabytes=7,
        statistics=needed,
        max_features=0.3 if n_classes else 0.7,
    )
    forest = _forest(
        "random forest",
        random_cuts=False,
        megabytes=3,
        statistics=True,
        max_features="sqrt" if n_classes else 0.5,
        min_samples_leaf=2,
    )
    splines = [_linear("splines", knots=12)] + [
        _linear("splines in logs", knots=12, logs=True)
    ] * logs
    readable = [
        _linear("logistic regression" if n_classes else "linear regression"),
        Candidate(
            "small tree", "tree", trees.small_tree, share=0.1, cost=30, patience=2, refits=True
        ),
    ]
    words = [_linear("linear on words", knots=4, words=True)] * has_text
    if n_classes > 2:  # a booster grows a tree for each class, and a network only an output
        order = [
            extra,
            *words,
            wide,
            quick,
            *readable,
            *splines,
            layered,
            network,
            deep,
            random_cut,
            shallow,
            forest,
        ]
    else:
        order = [
            quick,
            *words,
            network,
            extra,
            *splines,
            *readable,
            layered,
            random_cut,
            deep,
            wide,
            shallow,
            forest,
        ]
    order += [_linear("lasso", knots=0, lasso=True)] * (not n_classes)
    most = {"boosting": _MOST_BOOSTED_CLASSES, "linear": _MOST_LINEAR_CLASSES}
    return [each for each in order if n_classes <= most.get(each.family, n_classes)]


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
