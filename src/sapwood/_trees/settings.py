"""From an estimator's parameters to the grower's rules."""

import math
from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np

from sapwood._core.arrays import Array, Integers, Matrix
from sapwood._core.checks import column_name
from sapwood._core.parameters import NONE, RANDOM_STATE, SEQUENCE, integer, number, one_of, share
from sapwood._data.chosen import CATEGORICAL
from sapwood._trees.growing.workspace import LOGS, MEDIANS, SQUARES, Limits, Rules

PARAMETERS = {
    "max_depth": NONE | integer(1),
    "min_samples_split": integer(2) | share(),
    "min_samples_leaf": integer(1) | share(ends="()"),
    "min_weight_fraction_leaf": number(0, 0.5, "[]"),
    "max_features": NONE | integer(1) | share() | one_of("sqrt", "log2"),
    "max_leaf_nodes": NONE | integer(2),
    "min_impurity_decrease": number(0),
    "ccp_alpha": number(0),
    "monotonic_cst": NONE | SEQUENCE,
    "categorical_features": CATEGORICAL,
    "random_state": RANDOM_STATE,
}

CLASS_CRITERIA = {"gini": SQUARES, "entropy": LOGS, "log_loss": LOGS}
NUMBER_CRITERIA = {
    "squared_error": SQUARES,
    "friedman_mse": SQUARES,
    "absolute_error": MEDIANS,
    "poisson": LOGS,
}
_CRITERIA: Mapping[str, int] = CLASS_CRITERIA | NUMBER_CRITERIA

# The best subset of more levels than this gains so much by chance that it needs a guard.
MOST_UNGUARDED_LEVELS = 32


def make_rules(estimator: Any, X: Matrix, rows: Integers, *, random_cuts: bool) -> Rules:
    """`rows` are those that carry weight: limits stated in rows count only them."""
    n_rows, n_columns = len(rows), X.shape[1]
    directions = check_directions(estimator, estimator.monotonic_cst, n_columns)
    in_bits = estimator.criterion in ("entropy", "log_loss")
    return Rules(
        criterion=_CRITERIA[estimator.criterion],
        impurity_unit=1 / estimator.n_outputs_ / (math.log(2) if in_bits else 1),
        needs_positive_sums=estimator.criterion == "poisson",
        random_cuts=random_cuts,
        tries=min(count_tries(estimator.max_features, n_columns), n_columns),
        min_rows_leaf=_count_rows(estimator.min_samples_leaf, n_rows),
        min_weight_share=float(estimator.min_weight_fraction_leaf),
        constrained=bool(directions.any()),
        directions=directions,
        crowded=_crowded(estimator._schema.level_counts(), X, rows),
        **make_limits(estimator, n_rows)._asdict(),
    )


def make_limits(estimator: Any, n_rows: int) -> Limits:
    min_rows_leaf = _count_rows(estimator.min_samples_leaf, n_rows)
    return Limits(
        max_depth=int(min(estimator.max_depth or n_rows, n_rows)),
        max_leaves=int(min(estimator.max_leaf_nodes or n_rows, n_rows)),
        min_rows_split=max(_count_rows(estimator.min_samples_split, n_rows), 2 * min_rows_leaf),
        min_decrease=float(estimator.min_impurity_decrease),
    )


def count_tries(max_features: Any, n_columns: int) -> int:
    if max_features is None:
        return n_columns
    if isinstance(max_features, Integral):
        return int(max_features)
    if isinstance(max_features, str):
        return max(1, int({"sqrt": math.sqrt, "log2": math.log2}[max_features](n_columns)))
    return max(1, int(max_features * n_columns))


def _count_rows(limit: Any, n_rows: int) -> int:
    return min(int(limit), n_rows + 1) if isinstance(limit, Integral) else math.ceil(limit * n_rows)


def _crowded(level_counts: Integers, X: Matrix, rows: Integers) -> Array:
    crowded = level_counts > MOST_UNGUARDED_LEVELS
    for column in np.flatnonzero(crowded):
        codes = X[rows, column]
        crowded[column] = len(np.unique(codes[~np.isnan(codes)])) > MOST_UNGUARDED_LEVELS
    return crowded


def check_directions(estimator: Any, monotonic_cst: Any, n_columns: int) -> Array:
    if monotonic_cst is None:
        return np.zeros(n_columns, np.int8)
    directions = np.asarray(monotonic_cst)
    if getattr(estimator, "n_outputs_", 1) > 1:
        raise ValueError("Monotonicity constraints are not supported with multiple outputs.")
    if directions.shape != (n_columns,):
        raise ValueError(
            f"monotonic_cst has shape {len(directions)} but the input data X has {n_columns} "
            "features."
        )
    if not np.isin(directions, (-1, 0, 1)).all():
        raise ValueError(
            "monotonic_cst must be None or an array-like of -1, 0 or 1, but got "
            f"{np.unique(directions)}"
        )
    if getattr(estimator, "n_classes_", 0) > 2:
        raise ValueError(
            "Monotonicity constraints are not supported with multiclass classification"
        )
    for column in np.flatnonzero(directions * estimator._schema.level_counts()).tolist():
        raise ValueError(
            f"monotonic_cst constrains {column_name(estimator, column)}, but categories, even "
            "ordered ones, are split into any subsets. Encode it as numbers first."
        )
    return directions.astype(np.int8)
