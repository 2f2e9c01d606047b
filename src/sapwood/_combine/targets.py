"""The target as an ensemble's members see it.

They learn class numbers from 0 up, none skipped, as regressors and some libraries take no other.
"""

from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from sapwood._core.arrays import Array, Floats, Integers
from sapwood._data.classes import encode_classes, weigh_classes


class Target(NamedTuple):
    values: Array
    classes: Array | None = None
    """What the values stand for, if they are class numbers."""

    @classmethod
    def of_labels(cls, y: Array) -> "Target":
        (classes,), numbers = encode_classes(y[:, None])
        return cls(numbers[:, 0].astype(np.int64), classes)

    def present(self, rows: Integers) -> Integers:
        """The class numbers that occur in some rows."""
        return np.flatnonzero(np.bincount(self.values[rows]))

    def narrowed(self, present: Integers) -> "Target":
        """Numbered anew among the `present` classes. Rows of other classes are not for training."""
        return Target(np.searchsorted(present, self.values).clip(max=len(present) - 1), present)

    def adapt(self, estimator: Any) -> Any:
        """An unfitted copy, whose class weights go by these numbers."""
        model = clone(estimator)
        if self.classes is None:
            return model
        changes = {
            name: self._renumbered(name, value)
            for name, value in model.get_params().items()
            if name.endswith(("class_weight", "param_grid", "param_distributions"))
            and isinstance(value, dict | list)
        }
        return model.set_params(**changes) if changes else model

    def _renumbered(self, name: str, value: Any) -> Any:
        if isinstance(value, list):
            return [self._renumbered(name, item) for item in value]
        if isinstance(value, dict) and name.endswith("class_weight"):
            return self._class_weights(value)
        if isinstance(value, dict) and name.endswith(("param_grid", "param_distributions")):
            return {key: self._renumbered(key, item) for key, item in value.items()}
        return value

    def _class_weights(self, table: dict[Any, float]) -> dict[int, float]:
        labels = np.asarray(self.classes)
        numbers = np.arange(len(labels))
        if table.keys().isdisjoint(labels.tolist()) and table.keys() <= set(numbers.tolist()):
            labels = numbers  # as scikit-learn's ensembles need them
        weights = weigh_classes(table, [labels], numbers[:, None], None)
        return dict(enumerate(np.asarray(weights).tolist()))


def is_frozen(model: Any) -> bool:
    """Whether it keeps the classes of an earlier fit."""
    return (
        is_frozen(model[-1]) if isinstance(model, Pipeline) else isinstance(model, FrozenEstimator)
    )


def class_numbers(model: Any, predictions: Any) -> Array:
    """A model fitted elsewhere answers with labels. Each becomes its place among that model's."""
    predictions = np.asarray(predictions)
    if not is_classifier(model) or not hasattr(model, "classes_"):
        return predictions
    if predictions.shape[1:] not in ((), (1,)):
        return predictions
    order = np.argsort(classes := np.asarray(model.classes_))
    return order[np.searchsorted(classes, predictions.ravel(), sorter=order)]


def widened(
    answer: Array, method: str, present: Integers, n_classes: int, margin: float = 1
) -> Array:
    """The answer of a model that knows only the `present` classes, in terms of them all.

    An absent class scores `margin` below the row's last, and not so far as to upset a next model.
    """
    if len(present) == n_classes:
        return answer
    if method == "predict":  # a regressor's may lie between the numbers
        is_class = answer.dtype.kind in "iu"
        return present[answer] if is_class else np.interp(answer, range(len(present)), present)
    if answer.ndim == 1:
        answer = np.column_stack([-answer, answer])
    if answer.shape[1] != len(present):
        raise ValueError(
            f"Some training rows hold only {len(present)} of the {n_classes} classes, and "
            f"{method} does not give a column for each class."
        )
    full = np.full((len(answer), n_classes), -np.inf if method == "predict_log_proba" else 0.0)
    if method == "decision_function":
        full += answer.min(axis=1, keepdims=True) - margin
    full[:, present] = answer
    return full


def certain_answer(method: str, number: int, n_rows: int, n_classes: int) -> Array:
    """What rows of a single class teach. Many models refuse to be fitted to them."""
    if method == "predict":
        return np.full(n_rows, number)
    shares: Floats = np.tile(np.arange(n_classes) == number, (n_rows, 1)).astype(float)
    if method == "predict_proba":
        return shares
    return 2 * (shares[:, 1] if n_classes == 2 else shares) - 1
