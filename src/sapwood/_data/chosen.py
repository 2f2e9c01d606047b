"""Columns that a parameter chooses, by name, position or mask."""

from typing import Any

import numpy as np

from sapwood._core.arrays import Flags
from sapwood._core.parameters import NONE, SEQUENCE, one_of

CATEGORICAL = NONE | one_of("from_dtype") | SEQUENCE


def places_of(model: Any, names: list[Any], parameter: str) -> list[int]:
    known = {name: place for place, name in enumerate(getattr(model, "feature_names_in_", ()))}
    if unknown := [name for name in names if name not in known]:
        reason = "X has no such columns" if known else "X has no column names"
        raise ValueError(f"{parameter} names {unknown}, but {reason}.")
    return [known[name] for name in names]


def choose_categories(model: Any) -> Flags | None:
    """The columns that `categorical_features` makes categories, or None to go by their types."""
    if isinstance(model.categorical_features, str):
        return None
    given = np.asarray([] if model.categorical_features is None else model.categorical_features)
    chosen = np.zeros(model.n_features_in_, bool)
    if given.dtype == bool and given.shape == chosen.shape:
        return given
    if given.dtype.kind in "OU":
        chosen[places_of(model, given.tolist(), "categorical_features")] = True
    elif given.dtype.kind in "iu" and np.isin(given, range(len(chosen))).all():
        chosen[given] = True
    elif given.size:
        raise ValueError(
            f"categorical_features must hold names, positions under {len(chosen)}, or a boolean "
            f"for each column. Got {model.categorical_features!r}."
        )
    return chosen


def plain_choice(model: Any) -> Any:
    """`categorical_features` as a value that can be compared and saved."""
    return np.asarray(model.categorical_features).tolist()
