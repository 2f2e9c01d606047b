"""Random tables and folds, and the check that a tree model's shared fits equal separate ones."""

from dataclasses import fields, is_dataclass

import numpy as np
import pandas as pd
import polars as pl
from scipy.sparse import csc_matrix
from sklearn.base import BaseEstimator, clone
from sklearn.utils import _safe_indexing

from sapwood._data.folds import Fold

FORMS = "array", "sparse", "pandas", "polars"


def pick(random, *options):
    return options[random.integers(len(options))]


def random_table(random, form, n_classes):
    """Six columns, and a target that holds numbers if `n_classes` is 0."""
    n_rows = int(random.integers(60, 500))
    X = random.normal(size=(n_rows, 6))
    X[:, 1] = X[:, 1].round()
    X[:, 2] *= random.random(n_rows) < 0.1
    X[:, 4] = random.integers(4, size=n_rows)
    X[:, 5] = random.integers(pick(random, 3, 40, 90), size=n_rows)
    y = X[:, 0] + X[:, 1] * X[:, 3] + X[:, 2] + X[:, 5] % 3 + random.normal(size=n_rows)
    if n_classes:
        y = np.searchsorted(np.quantile(y, np.arange(1, n_classes) / n_classes), y)
        y[0] = n_classes if n_classes > 2 else y[0]  # a class that some fold lacks
        y = pick(random, y, np.array(list("abcdef"))[y])
    X[random.random(n_rows) < pick(random, 0, 0.2), 3] = np.nan
    if random.random() < 0.2:
        X[1:, 2] = np.nan  # a column that is empty in some fold
    if form in ("array", "sparse"):
        return X if form == "array" else csc_matrix(X), y
    columns = {name: X[:, index] for index, name in enumerate("abcd")}
    columns |= {name: [f"level {code:g}" for code in X[:, at]] for at, name in ((4, "e"), (5, "f"))}
    return (pd if form == "pandas" else pl).DataFrame(columns), y


def random_weights(random, n_rows):
    return pick(random, None, random.integers(4, size=n_rows), random.exponential(size=n_rows))


def random_folds(random, n_rows):
    """One in order, one small and shuffled, and one with repeats and no test rows."""
    rows, third = random.permutation(n_rows), n_rows // 3
    return [
        Fold(np.arange(third, n_rows), np.arange(third)),
        Fold(rows[:third], rows[third:]),
        Fold(random.integers(n_rows, size=n_rows), rows[:0]),
    ]


def take(data, rows):
    return _safe_indexing(data.tocsr() if hasattr(data, "tocsr") else data, rows)


def state(value):
    """As plain data that `np.testing.assert_equal` can compare."""
    if isinstance(value, BaseEstimator):
        return state(vars(value))
    if isinstance(value, np.random.RandomState):
        return "a random state"
    if is_dataclass(value):
        return {field.name: state(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, dict):
        return {name: state(item) for name, item in value.items()}
    if isinstance(value, list):
        return [*map(state, value)]
    return value.tobytes() if isinstance(value, np.ndarray) and value.dtype.names else value


def check_fold(shared, model, variants, X, y, weights, folds, index):
    """Compare all state and all responses. Returns the answers."""
    (train, test), before = folds[index], state(model)
    answers = list(shared.fit(model, index, variants))
    np.testing.assert_equal(state(model), before)
    assert sorted(at for answer in answers for at in answer.variants) == [*range(len(variants))]
    for answer in answers:
        assert bool(answer.responses) == bool(len(test))
        for place in answer.variants:
            alone = clone(model).set_params(**variants[place])
            alone.fit(take(X, train), y[train], None if weights is None else weights[train])
            expected = state(alone)
            if place != answer.variants[0]:
                expected |= {name: getattr(answer.model, name) for name in model._path_parameters}
            np.testing.assert_equal(state(answer.model), expected)
        for method, response in answer.responses.items():
            np.testing.assert_equal(response, getattr(alone, method)(take(X, test)))
    return answers


def check_shared_fits(random, models, variants, X, y):
    """Several models take turns on each fold of one shared table."""
    weights, folds = random_weights(random, len(y)), random_folds(random, len(y))
    shared = models[0]._share(X, y, weights, folds)
    for index in range(len(folds)):
        for model in models:
            check_fold(shared, model, variants, X, y, weights, folds, index)


def check_held_out_rows_are_unseen(random, model, variants, form, n_classes):
    X, y = random_table(random, "pandas", n_classes)
    folds, weights = random_folds(random, len(y)), random.exponential(size=len(y))
    test = folds[1].test
    other_X, other_y, other_weights = X.copy(), y.copy(), weights.copy()
    other_X.loc[test, ["a", "b", "c"]] = random.normal(size=(len(test), 3)) * 3
    other_X.loc[test[0], ["a", "e"]] = np.nan, "a new level"
    other_y[test], other_weights[test] = y[test[::-1]], 1000.0
    other_y[test[0]] = "z" if y.dtype.kind == "U" else 10**6
    models = []
    for table, *rest in (X, y, weights), (other_X, other_y, other_weights):
        table = table if form == "pandas" else table[list("abcd")].to_numpy()
        answers = model._share(table, *rest, folds).fit(model, 1, variants)
        models.append([state(answer.model) for answer in answers])
    np.testing.assert_equal(*models)
