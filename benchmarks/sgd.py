"""Stochastic gradient descent for a fixed number of epochs, on standardised columns."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from benchmarks import data
from benchmarks.cases import Case, namesakes

_MARGIN_LOSSES = {
    "hinge": lambda margins: np.maximum(1 - margins, 0),
    "log_loss": lambda margins: np.logaddexp(0, -margins),
}


def objective(model: Any, split: data.Split) -> float:
    """The mean loss plus the penalty, summed over the classes that are told from the rest."""
    if hasattr(model, "classes_"):
        scores = model.decision_function(split.X).reshape(len(split.y), -1)
        signs = np.where(split.y[:, None] == model.classes_[-scores.shape[1] :], 1, -1)
        loss = _MARGIN_LOSSES[model.loss](signs * scores).mean(axis=0).sum()
    else:
        loss = np.mean((model.predict(split.X) - split.y) ** 2) / 2
    l1_ratio = {"l2": 0, "l1": 1, "elasticnet": model.l1_ratio}[model.penalty]
    l1, l2 = np.abs(model.coef_).sum(), np.square(model.coef_).sum() / 2
    return float(loss + model.alpha * (l1_ratio * l1 + (1 - l1_ratio) * l2))


def _standardised(load: Callable[[], data.Split], signs: bool = False) -> data.Split:
    split = data.standardised(load())
    return split._replace(y=split.y > 0, y_test=split.y_test > 0) if signs else split


_tall = partial(data.linear, 200_000, 100)
_SHARED = {
    "hiva": partial(_standardised, partial(data.table, "hiva")),
    "mnist": partial(_standardised, partial(data.mnist, 10_000)),
    "sms_spam": partial(_standardised, data.sms_spam),
}
_NUMBERS = {
    "200,000 x 100": partial(_standardised, _tall),
    "protein": partial(_standardised, partial(data.table, "protein")),
} | _SHARED
_CLASSES = {
    "200,000 x 100": partial(_standardised, _tall, signs=True),
    "adult, one-hot": partial(_standardised, partial(data.table, "adult", "one-hot", fill=0)),
} | _SHARED
_JOBS: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
    "SGDRegressor": (_NUMBERS, {}),
    "SGDClassifier": (_CLASSES, {}),
    "SGDClassifier, log loss, elastic net": (
        {name: _SHARED[name] for name in ("hiva", "sms_spam")},
        {"loss": "log_loss", "penalty": "elasticnet"},
    ),
}

CASES = [
    Case(
        job,
        name,
        load,
        namesakes(
            f"linear_model.{job.partition(',')[0]}", max_iter=10, tol=None, random_state=0, **given
        ),
        objective,
    )
    for job, (tables, given) in _JOBS.items()
    for name, load in tables.items()
]
