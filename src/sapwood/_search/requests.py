"""The arguments that every cross-validation takes, checked and sent where they belong."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import check_scoring
from sklearn.model_selection import check_cv
from sklearn.utils import indexable
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing

from sapwood._core import parameters as allow
from sapwood._core.caller import warn
from sapwood._core.checks import check_indices, is_routed, refuse_dask
from sapwood._data.folds import Fold
from sapwood._search.quick_scores import Truth
from sapwood._search.rows import count_rows
from sapwood._search.scoring import name_metrics

_METRIC = allow.NONE | allow.instance("a scorer's name", str) | allow.FUNCTION
RULES = {
    "scoring": allow.Rule(
        f"{_METRIC.wording}, or several",
        lambda scoring: all(map(_METRIC.allows, name_metrics(scoring).values())),
    ),
    "estimator": allow.Rule("an estimator with a fit method", lambda value: hasattr(value, "fit")),
    "n_jobs": allow.N_JOBS,
    "verbose": allow.VERBOSE,
    "pre_dispatch": allow.integer(1) | allow.instance("an expression", str),
    "error_score": allow.one_of("raise") | allow.instance("a number", int, float, np.number),
}


class Routes(NamedTuple):
    """Keyword arguments, for all rows."""

    fit: Mapping[str, Any]
    split: Mapping[str, Any]
    score: Mapping[str, Any]

    @classmethod
    def by_request(cls, router: Any, arguments: Mapping[str, Any]) -> "Routes":
        routed = process_routing(router, "fit", **arguments)
        scoring = routed.scorer.score if "scorer" in routed else {}
        return cls(routed.estimator.fit, routed.splitter.split, scoring)


def route(
    owner: str, estimator: Any, cv: Any, scoring: Any, groups: Any, params: Mapping[str, Any] | None
) -> Routes:
    """For a function. `scoring` is False if it scores nothing."""
    if not is_routed():
        return Routes(params or {}, {"groups": groups}, {})
    if groups is not None:
        raise ValueError(
            "`groups` can only be passed if metadata routing is not enabled. When it is, pass "
            "them in `params`."
        )
    if not params:
        return Routes({}, {}, {})
    router = MetadataRouter(owner=owner)
    parts = {"splitter": (cv, "split"), "estimator": (estimator, "fit")}
    if scoring is not False:
        parts["scorer"] = check_scoring(estimator, scoring), "score"
    for name, (part, callee) in parts.items():
        router.add(**{name: part}, method_mapping=MethodMapping().add(caller="fit", callee=callee))
    return Routes.by_request(router, params)


class Table(NamedTuple):
    X: Any
    y: Any
    truth: Truth
    folds: list[Fold]

    @classmethod
    def split(
        cls, estimator: Any, X: Any, y: Any, cv: Any, arguments: Mapping[str, Any]
    ) -> "Table":
        refuse_dask("A search or a cross-validation", X, y, *arguments.values())
        check_indices(X)
        X, y = indexable(X, y)
        every = np.arange(count_rows(X))  # indexing it checks folds, and turns masks into numbers
        classifies = hasattr(estimator, "__sklearn_tags__") and is_classifier(estimator)
        splits = check_cv(cv, y, classifier=classifies).split(X, y, **arguments)
        folds = [
            Fold(*(every[side] if len(side) else every[:0] for side in split)) for split in splits
        ]
        if not folds:
            raise ValueError("No fits were performed. Was the CV iterator empty?")
        table = cls(X, y, Truth(y), folds)
        if classifies and table.truth.labels:
            _warn_of_missing_classes(*table.truth.labels, folds)
        return table


def _warn_of_missing_classes(classes: Any, codes: Any, folds: list[Fold]) -> None:
    is_missed = np.zeros(len(classes), bool)
    for fold in folds:
        is_missed |= np.bincount(codes[fold.train], minlength=len(classes)) == 0
    if is_missed.any():
        warn(
            f"The classes {classes[is_missed].tolist()[:10]} are missing from some training fold, "
            "whose model then gives them a probability of 0.",
            RuntimeWarning,
        )
