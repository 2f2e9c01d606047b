"""Class labels as codes, and the weights of classes."""

from typing import Any

import numpy as np
from sklearn.utils.multiclass import check_classification_targets

from sapwood._core.arrays import Array, Floats, Integers


def encode_classes(y: Array, *, quiet: bool = False) -> tuple[list[Array], Integers]:
    """For `y` of shape (rows, outputs): each output's sorted classes, and each cell's place."""
    classes, codes = [], np.empty(y.shape, np.int32)
    for output, labels in enumerate(y.T):
        distinct, codes[:, output] = _distinct(labels)
        classes.append(distinct)
        # scikit-learn's check is slow, so it sees only labels that it might refuse or warn of.
        if not _plainly_classes(distinct) or (2 * len(distinct) > len(labels) and not quiet):
            check_classification_targets(labels)
    return classes, codes


def find_classes(classes: Array, y: Array) -> Integers:
    """The place of each cell of `y` among the classes of an earlier fit."""
    places = {label: place for place, label in enumerate(classes.tolist())}
    distinct, codes = _distinct(y.ravel())
    if unknown := [label for label in distinct.tolist() if label not in places]:
        raise ValueError(f"The classes {unknown} are not among those of the fit, {list(places)}.")
    return np.array([places[label] for label in distinct.tolist()])[codes].reshape(y.shape)


def classes_of_stream(known: Array | None, given: Any) -> Array:
    """For `partial_fit`, whose first call must name every class."""
    if given is None:
        if known is None:
            raise ValueError("classes must be passed on the first call to partial_fit.")
        return known
    given = np.unique(np.asarray(given))
    if known is not None and given.tolist() != known.tolist():
        raise ValueError(f"classes={given} is not the same as on the first call: {known}.")
    return given


def _plainly_classes(distinct: Array) -> bool:
    if distinct.dtype.kind == "f":
        return bool((distinct == distinct.round()).all())
    return distinct.dtype.kind in "iub" or isinstance(distinct[0], str)


def _distinct(labels: Array) -> tuple[Array, Integers]:
    if labels.dtype.kind == "i" and 0 <= labels.min() <= labels.max() < len(labels):
        is_present = np.bincount(labels) > 0  # counting is several times faster than hashing
        return np.flatnonzero(is_present).astype(labels.dtype), (is_present.cumsum() - 1)[labels]
    if labels.dtype != object:
        distinct = np.unique(labels)
        return distinct, np.searchsorted(distinct, labels)
    # Hashing Python objects is many times faster than sorting them.
    cells = labels.tolist()
    try:
        ordered = sorted(set(cells))
    except TypeError:
        kinds = sorted({type(cell).__name__ for cell in cells})
        raise ValueError(f"The labels in y must be of one type. Got {kinds}.") from None
    places = {label: place for place, label in enumerate(ordered)}
    return np.array(ordered, object), np.fromiter(map(places.get, cells), np.int32, len(cells))


def weigh_classes(
    class_weight: Any, classes: list[Array], codes: Integers, weights: Floats | None
) -> Floats | None:
    """The rows' weights, multiplied by those of their classes."""
    if class_weight is None:
        return weights
    if isinstance(class_weight, str):
        return balance(codes, np.ones(len(codes)) if weights is None else weights)
    tables = class_weight if isinstance(class_weight, list) else [class_weight]
    if len(tables) != len(classes) or not all(isinstance(table, dict) for table in tables):
        raise ValueError(
            f"class_weight must have one dict for each output, and y has {len(classes)}. "
            "For multi-output, pass a list of dicts."
        )
    product = np.ones(len(codes)) if weights is None else weights.copy()
    for table, labels, column in zip(tables, classes, codes.T, strict=True):
        product *= _look_up(table, labels.tolist())[column]
    if not (np.isfinite(product).all() and product.min() >= 0 and product.any()):
        raise ValueError(
            "class_weight must be finite and not negative, and leave some row a weight."
        )
    return product


def _look_up(table: dict[Any, float], labels: list[Any]) -> Floats:
    """A fold may lack a class. But a spare key beside a class without one is likely misspelt."""
    unweighted = [label for label in labels if label not in table]
    if unweighted and len(labels) - len(unweighted) < len(table):
        raise ValueError(
            f"The classes, {unweighted}, are not in class_weight, whose keys are {list(table)}."
        )
    return np.array([table.get(label, 1) for label in labels], np.float64)


def balance(codes: Integers, weights: Floats) -> Floats:
    """Weights under which every class that has any weighs the same."""
    balanced = weights.copy()
    for column in codes.T:
        totals = np.bincount(column, weights)
        present = totals > 0
        totals[present] = totals.sum() / (present.sum() * totals[present])
        balanced *= totals[column]
    return balanced
