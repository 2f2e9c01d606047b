"""A `scoring` argument, applied to trials."""

import math
import traceback
from collections.abc import Mapping
from numbers import Number
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import check_scoring

from sapwood._core.caller import warn
from sapwood._core.checks import is_routed, refuse_dask, score_with_weights
from sapwood._search.plan import is_ours
from sapwood._search.quick_scores import QUICK, Scored, Truth
from sapwood._search.rows import Side, duplicate
from sapwood._search.trials import Trial

SINGLE = "score"
Scores = dict[str, Any]

_USUAL_METHODS = {RegressorMixin.score: "r2", ClassifierMixin.score: "accuracy"}


def is_several(scoring: Any) -> bool:
    return isinstance(scoring, list | tuple | set | dict)


def name_metrics(scoring: Any) -> dict[str, Any]:
    """Each metric by the name that its results go under."""
    if isinstance(scoring, list | tuple | set):
        return {str(name): name for name in scoring}
    return dict(scoring) if isinstance(scoring, dict) else {SINGLE: scoring}


class Scoring:
    """`arguments` are for all rows. A scorer that fails gives `error_score`, or raises."""

    def __init__(
        self,
        estimator: Any,
        scoring: Any,
        truth: Truth,
        arguments: Mapping[str, Any],
        error_score: Any,
    ) -> None:
        self.metrics, self.is_several = name_metrics(scoring), is_several(scoring)
        self.truth, self.arguments, self.error_score = truth, dict(arguments), error_score
        self.scorer = check_scoring(estimator, scoring, raise_exc=error_score == "raise")
        self._is_routed = bool(arguments) and is_routed()
        weights = self.arguments.get("sample_weight")
        refuse_dask("A scorer", weights)
        self._weights = None if weights is None else np.asarray(weights, float)
        # Routing tells several scorers apart by their requests, which only scikit-learn's heed.
        self._is_quick = not arguments or (
            self.arguments.keys() == {"sample_weight"}
            and np.shape(self.arguments["sample_weight"]) == getattr(truth.values, "shape", None)
            and not (self._is_routed and self.is_several)
        )

    def __call__(self, trial: Trial, side: Side) -> Scores | Any:
        """Scores by name or, if a scorer that might have named them failed, `error_score`."""
        scores = {name: self._quickly(metric, trial, side) for name, metric in self.metrics.items()}
        slow = {name: self.metrics[name] for name in scores if not math.isfinite(scores[name])}
        if not slow:
            return scores
        if not self.is_several:
            return self._slowly(self.scorer, trial, side)
        if self.arguments and not self._is_routed:  # some may take weights and others not
            for name, metric in slow.items():
                found = self._slowly(check_scoring(trial.model, metric), trial, side)
                scores[name] = found[SINGLE] if isinstance(found, dict) else found
            return scores
        together = check_scoring(trial.model, slow, raise_exc=self.error_score == "raise")
        found = self._slowly(together, trial, side)
        return scores | (found if isinstance(found, dict) else dict.fromkeys(slow, found))

    def _quickly(self, metric: Any, trial: Trial, side: Side) -> float:
        metric = metric or _usual_metric(trial.last)
        if not (
            self._is_quick and isinstance(metric, str) and metric in QUICK and len(side.rows) > 1
        ):
            return math.nan
        weights = np.ones(len(side.rows)) if self._weights is None else self._weights[side.rows]
        try:
            return (
                QUICK[metric](Scored(trial, side, self.truth, weights))
                if weights.any()
                else math.nan
            )
        except Exception:  # scikit-learn's scorer will meet the same, and say it in its own words
            return math.nan

    def _slowly(self, scorer: Any, trial: Trial, side: Side) -> Scores | Any:
        model, arguments = trial.model, side.cut(self.arguments)
        X, y = side.own_X(), duplicate(side.y)  # a scorer may change them
        try:
            if arguments and not self._is_routed:
                found = score_with_weights(scorer, arguments["sample_weight"], model, X, y)
            else:
                found = scorer(model, *([X] if y is None else [X, y]), **arguments)
        except Exception:
            if self.error_score == "raise":
                raise
            return self._warn(traceback.format_exc())
        # Among several, scikit-learn gives a failed scorer's traceback in place of its score.
        return {
            name: self._warn(score)
            if self.is_several and isinstance(score, str)
            else _as_number(score, name)
            for name, score in (found if isinstance(found, dict) else {SINGLE: found}).items()
        }

    def _warn(self, details: str) -> Any:
        warn(
            "Scoring failed. The score on this train-test partition for these parameters will be "
            f"set to {self.error_score}. Details: \n{details}",
        )
        return self.error_score


def _usual_metric(model: Any) -> str | None:
    """The name of what its `score` method measures, if that is known."""
    method = getattr(type(model), "score", None)
    return _USUAL_METHODS.get(method) or (
        getattr(model, "_metric", None) if is_ours(model) else None
    )


def _as_number(score: Any, name: str) -> Any:
    score = score.item() if getattr(score, "size", None) == 1 else score
    if not isinstance(score, Number):
        raise ValueError(f"scoring must return a number, got {score!r} instead. (scorer={name})")
    return score
