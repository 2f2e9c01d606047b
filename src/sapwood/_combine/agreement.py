"""How often models give the same answer."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from sapwood._core.arrays import Array, Floats
from sapwood._core.checks import check_target, check_weights
from sapwood._data.classes import encode_classes


def agreement(predictions: Any, other: Any = None, *, sample_weight: Any = None) -> Any:
    """The share of rows on which two models predict the same class, for one pair or for all.

    Members that are each accurate, yet often disagree, gain the most from an ensemble.

    Parameters
    ----------
    predictions : array-like of shape (n_samples,), or a list, dict or data frame of them
        One model's classes, if `other` is given. Otherwise an entry or a column for each model.
        With several outputs, two models agree on a row only if they do in all.
    other : array-like of shape (n_samples,), default=None
        A second model's classes, for the same rows.
    sample_weight : array-like of shape (n_samples,), default=None

    Returns
    -------
    float, or without `other` an ndarray of shape (n_models, n_models)

    Examples
    --------
    >>> from sapwood.metrics import agreement
    >>> agreement(list("aabb"), list("abbb"))
    0.75
    >>> agreement({"tree": [0, 0, 1, 1], "svm": [0, 1, 1, 1]})
    array([[1.  , 0.75],
           [0.75, 1.  ]])
    """
    if other is not None:
        return float(agreement([predictions, other], sample_weight=sample_weight)[0, 1])
    numbers = _as_numbers(_by_model(predictions))
    weights = check_weights(sample_weight, numbers.shape[2])
    same: Floats = np.empty((len(numbers), len(numbers)))
    for place, own in enumerate(numbers):
        matches = (numbers[place:] == own).all(axis=1)
        counts = matches.sum(axis=1) if weights is None else (matches * weights).sum(axis=1)
        same[place, place:] = same[place:, place] = counts
    return same / same[0, 0]


def _by_model(predictions: Any) -> list[Any]:
    if hasattr(predictions, "columns"):
        return [predictions[name] for name in predictions.columns]
    if isinstance(predictions, Mapping) and predictions:
        return list(predictions.values())
    if isinstance(predictions, list | tuple) and predictions and np.ndim(predictions[0]):
        return list(predictions)
    raise ValueError(
        "agreement takes two models' predictions, or a list, dict or data frame of several. An "
        "array may have its models as rows or as columns, so pass list(array) or list(array.T)."
    )


def _as_numbers(by_model: list[Any]) -> Array:
    """Class numbers in the narrowest type, of shape (models, outputs, rows)."""
    n_rows = len(by_model[0])
    tables = [check_target(None, each, n_rows, numeric=False) for each in by_model]
    tables = [table.reshape(n_rows, -1) for table in tables]
    if len({table.shape for table in tables}) > 1:
        raise ValueError("The models must predict the same number of outputs.")
    if len({isinstance(table.flat[0], str) for table in tables}) > 1:
        raise ValueError("Some models predict text and others numbers, which can never agree.")
    classes, numbers = encode_classes(np.concatenate(tables), quiet=True)
    narrowest = np.min_scalar_type(max(map(len, classes)))
    return numbers.reshape(len(tables), n_rows, -1).transpose(0, 2, 1).astype(narrowest, "C")
