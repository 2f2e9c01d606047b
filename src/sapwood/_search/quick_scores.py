"""scikit-learn's commonest scorers, without its checks, which cost more than a shared fit.

Whatever is unusual gives NaN here, and is then left to scikit-learn's own scorer.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from sapwood._core.arrays import Array, Floats, Integers
from sapwood._data.classes import encode_classes
from sapwood._search.formulas import Formula, absolute_error, averaging, r2, roc_auc, squared_error
from sapwood._search.rows import Side
from sapwood._search.trials import Trial


class Truth:
    """The target of all rows, checked once. Its classes are fixed here, whatever a fold lacks."""

    def __init__(self, y: Any) -> None:
        self.values: Array | None = None
        with suppress(ValueError):  # a ragged list
            self.values = values if (values := np.asarray(y)).ndim == 1 else None

    @cached_property
    def numbers(self) -> Floats | None:
        if self.values is None or self.values.dtype.kind not in "fiub":
            return None
        return self.values.astype(float, copy=False) if np.isfinite(self.values).all() else None

    @cached_property
    def labels(self) -> tuple[Array, Integers] | None:
        """The classes, and each row's place among them."""
        if self.values is not None and (self.values.dtype.kind != "f" or self.numbers is not None):
            with suppress(ValueError, TypeError):
                (classes,), codes = encode_classes(self.values[:, None], quiet=True)
                return classes, codes[:, 0]
        return None


class Scored(NamedTuple):
    trial: Trial
    side: Side
    truth: Truth
    weights: Floats


def _of_numbers(formula: Formula, scored: Scored) -> float:
    trial, side, truth, weights = scored
    predicted = np.asarray(trial.response("predict", side))
    if truth.numbers is None or predicted.shape != side.rows.shape or predicted.dtype.kind != "f":
        return math.nan
    return formula(truth.numbers[side.rows], predicted)(weights)


def _of_classes(formula: Callable[[Scored, Array, Integers], float], scored: Scored) -> float:
    if not (hasattr(scored.trial.last, "classes_") and scored.truth.labels):
        return math.nan
    classes, codes = scored.truth.labels
    return formula(scored, classes, codes[scored.side.rows])


def _accuracy(scored: Scored, classes: Array, codes: Integers) -> float:
    predicted = np.asarray(scored.trial.response("predict", scored.side))
    if predicted.shape != codes.shape:
        return math.nan
    return float(scored.weights @ (predicted == classes[codes]) / scored.weights.sum())


def _from_counts(
    formula: Callable[[Array, Array, Array], Floats],
    average: str,
    scored: Scored,
    classes: Array,
    codes: Integers,
) -> float:
    """`formula` takes each class's weight of right answers, of rows and of answers."""
    predicted = np.asarray(scored.trial.response("predict", scored.side))
    answers = np.searchsorted(classes, predicted).clip(max=len(classes) - 1)
    if predicted.shape != codes.shape or (classes[answers] != predicted).any():
        return math.nan
    rows, answered = (np.bincount(each, scored.weights, len(classes)) for each in (codes, answers))
    right = np.bincount(codes, scored.weights * (codes == answers), len(classes))
    with np.errstate(invalid="ignore"):
        scores = formula(right, rows, answered)
    if average == "binary":
        return float(scores[1]) if len(classes) == 2 and classes[1] == 1 else math.nan
    return float(np.average(scores, weights=rows if average == "weighted" else None))


def _log_likelihood(scored: Scored, classes: Array, codes: Integers) -> float:
    trial, side = scored.trial, scored.side
    shares, known = np.asarray(trial.response("predict_proba", side)), trial.last.classes_
    if shares.shape != (len(codes), len(known)) or not np.isin(known, classes).all():
        return math.nan
    columns = np.full(len(classes), -1)
    columns[np.searchsorted(classes, known)] = np.arange(len(known))
    own = np.where(columns[codes] < 0, 0, shares[np.arange(len(codes)), columns[codes]])
    least = np.finfo(shares.dtype).eps  # where scikit-learn clips
    return float(np.average(np.log(own.clip(least, 1 - least)), weights=scored.weights))


def _roc_auc(scored: Scored, classes: Array, codes: Integers) -> float:
    trial = scored.trial
    if len(classes) != 2 or not np.array_equal(trial.last.classes_, classes):
        return math.nan
    method = "decision_function" if hasattr(trial.last, "decision_function") else "predict_proba"
    scores = np.asarray(trial.response(method, scored.side)).reshape(len(codes), -1)
    return roc_auc(codes, scores)(scored.weights) if np.isfinite(scores).all() else math.nan


_BY_CLASS: dict[str, Callable[[Array, Array, Array], Floats]] = {
    "precision": lambda right, rows, answered: right / answered,
    "recall": lambda right, rows, answered: right / rows,
    "f1": lambda right, rows, answered: 2 * right / (rows + answered),
}
_OF_CLASSES: dict[str, Callable[[Scored, Array, Integers], float]] = {
    "accuracy": _accuracy,
    "balanced_accuracy": partial(_from_counts, _BY_CLASS["recall"], "macro"),
    "neg_log_loss": _log_likelihood,
    "roc_auc": _roc_auc,
    **{
        name + suffix: partial(_from_counts, formula, suffix[1:] or "binary")
        for name, formula in _BY_CLASS.items()
        for suffix in ("", "_macro", "_weighted")
    },
}
_OF_NUMBERS = {
    "r2": r2,
    "neg_mean_squared_error": averaging(squared_error, lambda mean: -mean),
    "neg_root_mean_squared_error": averaging(squared_error, lambda mean: -(mean**0.5)),
    "neg_mean_absolute_error": averaging(absolute_error, lambda mean: -mean),
}
QUICK: dict[str, Callable[[Scored], float]] = {
    **{name: partial(_of_classes, formula) for name, formula in _OF_CLASSES.items()},
    **{name: partial(_of_numbers, formula) for name, formula in _OF_NUMBERS.items()},
}
