"""From a histogram booster's parameters to its grower's rules."""

import math
from numbers import Integral
from typing import Any

import numpy as np

from sapwood._boosting.histogram.job import BY_GAIN, BY_LEVEL, DEEPEST_FIRST, Rules
from sapwood._boosting.rounds import Rows
from sapwood._core.arrays import Array, Integers
from sapwood._core.parameters import (
    BOOLEAN,
    FUNCTION,
    N_JOBS,
    NONE,
    RANDOM_STATE,
    SEQUENCE,
    VERBOSE,
    instance,
    integer,
    number,
    one_of,
    share,
)
from sapwood._data.bins import MOST_BINS
from sapwood._data.chosen import CATEGORICAL, places_of
from sapwood._trees.settings import check_directions

MOST_ROWS = 2**28
_SUBSET_OF_MANY = 32

PARAMETERS = {
    "learning_rate": number(0, ends="()"),
    "max_iter": integer(1),
    "max_leaf_nodes": NONE | integer(2),
    "max_depth": NONE | integer(1),
    "min_samples_leaf": integer(1),
    "l2_regularization": number(0),
    "max_features": share(),
    "max_bins": integer(2, MOST_BINS),
    "categorical_features": CATEGORICAL,
    "monotonic_cst": NONE | SEQUENCE | instance("a dict", dict),
    "interaction_cst": NONE | one_of("pairwise", "no_interactions") | SEQUENCE,
    "warm_start": BOOLEAN,
    "early_stopping": BOOLEAN | one_of("auto"),
    "scoring": NONE | instance("a scorer's name", str) | FUNCTION,
    "validation_fraction": NONE | integer(1) | share(ends="()"),
    "n_iter_no_change": integer(1),
    "tol": number(0),
    "verbose": VERBOSE,
    "random_state": RANDOM_STATE,
    "grow_policy": one_of("leafwise", "depthwise"),
    "splitter": one_of("best", "random"),
    "subsample": number(0, 1, "(]"),
    "colsample_bytree": number(0, 1, "(]"),
    "l1_regularization": number(0),
    "min_split_gain": number(0),
    "min_hessian_leaf": number(0),
    "min_hessian_rows": number(0),
    "category_smoothing": number(0),
    "category_l2": number(0),
    "max_category_subset": NONE | one_of("auto") | integer(1),
    "n_jobs": N_JOBS,
}


def make_rules(model: Any, train: Rows) -> Rules:
    n_rows, n_columns = len(train.y), model.n_features_in_
    if n_rows > MOST_ROWS:
        raise ValueError(f"X has {n_rows:,} rows, and boosting takes at most {MOST_ROWS:,}.")
    most_leaves = min(n_rows // model.min_samples_leaf, 2 ** min(model.max_depth or 30, 30))
    max_leaves = max(min(model.max_leaf_nodes or n_rows, most_leaves), 1)
    order = BY_GAIN if model.grow_policy == "leafwise" else BY_LEVEL
    # Limits are meant for rows of weight 1, and would stop all growth if every weight were tiny.
    weight_unit = 1.0 if train.weights is None else min(float(train.weights.mean()), 1.0)
    has_light_rows = train.weights is not None and train.weights.min() < 1
    directions = check_directions(model, _directions_by_position(model), n_columns)
    most_interacting, groups = _interactions(model.interaction_cst, n_columns)
    return Rules(
        # Where the limit cannot bind, every order gives the same tree. This one holds least memory.
        order=order if max_leaves < most_leaves else DEEPEST_FIRST,
        max_leaves=int(max_leaves),
        max_depth=int(min(model.max_depth or n_rows, n_rows)),
        min_rows=int(min(model.min_samples_leaf, n_rows)),
        min_hessian=float(model.min_hessian_leaf) * weight_unit,
        min_hessian_rows=model.min_hessian_rows * (1 - 1e-9),  # so that equal rows meet it
        min_gain=float(model.min_split_gain),
        l1=float(model.l1_regularization),
        l2=float(model.l2_regularization),
        rate=float(model.learning_rate),
        row_share=float(model.subsample),
        columns_a_tree=math.ceil(model.colsample_bytree * n_columns * (1 - 1e-12)),
        column_share_a_node=float(model.max_features),
        random_cuts=model.splitter == "random",
        category_smoothing=float(model.category_smoothing) * weight_unit,
        category_rows=float(model.category_smoothing) if has_light_rows else math.inf,
        category_l2=float(model.category_l2),
        most_levels=_most_levels(model),
        constrained=bool(directions.any()),
        directions=directions,
        most_interacting=most_interacting,
        groups=groups,
    )


def _most_levels(model: Any) -> Integers:
    counts = model._schema.level_counts() + 1
    if isinstance(model.max_category_subset, str):
        # The best subset of thousands of levels is mostly chance.
        return np.where(counts > MOST_BINS + 1, _SUBSET_OF_MANY, counts)
    return np.minimum(counts, min(model.max_category_subset or MOST_ROWS, MOST_ROWS))


def _directions_by_position(model: Any) -> Any:
    if not isinstance(model.monotonic_cst, dict):
        return model.monotonic_cst
    directions = [0] * model.n_features_in_
    places = places_of(model, list(model.monotonic_cst), "monotonic_cst")
    for place, direction in zip(places, model.monotonic_cst.values(), strict=True):
        directions[place] = direction
    return directions


def _interactions(constraint: Any, n_columns: int) -> tuple[int, Array]:
    if constraint is None or isinstance(constraint, str):
        most = {None: n_columns, "no_interactions": 1, "pairwise": 2}[constraint]
        return most, np.empty((0, n_columns), np.uint8)
    groups = np.zeros((len(constraint) + 1, n_columns), np.uint8)
    for members, group in zip(constraint, groups, strict=False):
        if not (
            np.iterable(members)
            and all(isinstance(x, Integral) and x in range(n_columns) for x in members)
        ):
            raise ValueError(
                f"interaction_cst must be a sequence of groups of positions under {n_columns}. "
                f"Got the group {members!r}."
            )
        group[list(members)] = 1
    groups[-1] = ~groups.any(axis=0)  # the columns in no group make one of their own
    return n_columns, groups
