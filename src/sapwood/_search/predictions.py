"""Each row's prediction by a model that did not see it."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from sapwood._core.arrays import Array
from sapwood._search.descriptions import described
from sapwood._search.engine import run_trials
from sapwood._search.evaluation import Evaluation
from sapwood._search.plan import Entry
from sapwood._search.requests import Table, route
from sapwood._search.rows import count_rows
from sapwood._search.trials import Trial

_BY_CLASS = "predict_proba", "predict_log_proba", "decision_function"


def _held_out_response(trial: Trial, method: str, classes: Sequence[Array] | None) -> Any:
    """A method's answer on the test rows, with a column for each of every output's `classes`."""
    answer = trial.response(method, trial.test)
    if method not in _BY_CLASS or classes is None or not hasattr(trial.last, "classes_"):
        return answer
    if isinstance(answer, list):
        parts = zip(answer, trial.last.classes_, classes, strict=True)
        return [_with_every_class(*part, method) for part in parts]
    if len(classes) > 1:  # a column for each label of a multilabel target
        return answer
    return _with_every_class(answer, trial.last.classes_, classes[0], method)


def _with_every_class(answer: Array, known: Array, classes: Array, method: str) -> Array:
    if len(known) == len(classes):
        return answer
    if answer.shape[1:] != (len(known),):
        raise ValueError(
            f"Only {len(known)} class/es in training fold, but {len(classes)} in overall dataset, "
            f"and {method} does not give a column for each. Use stratified folds."
        )
    absent = 0 if method == "predict_proba" else np.finfo(answer.dtype).min
    full = np.full((len(answer), len(classes)), absent, answer.dtype)
    full[:, np.searchsorted(classes, known)] = answer
    return full


@described
def cross_val_predict(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    cv: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    params: dict[str, Any] | None = None,
    pre_dispatch: Any = "2*n_jobs",
    method: str = "predict",
    client: Any = None,
) -> Any:
    """Each row's prediction by the model of the fold that held it out.

    Parameters
    ----------
    {DATA}
    method : str, default="predict"
        Or "predict_proba", "predict_log_proba" or "decision_function".
    {FOLDS}

    Returns
    -------
    ndarray
        In the order of the rows, and with a column for each class of `y` in sorted order. A class
        that a fold lacks gets a probability of 0 there.
    """
    Evaluation(estimator, None, n_jobs, verbose, pre_dispatch, "raise", client)  # for its checks
    routes = route("cross_val_predict", estimator, cv, False, groups, params)
    X, y, _, folds = Table.split(estimator, X, y, cv, routes.split)
    rows = np.concatenate([fold.test for fold in folds])
    if len(rows) != count_rows(X) or np.bincount(rows).max() > 1:
        raise ValueError("cross_val_predict only works for partitions: each row held out once.")
    classes = None
    if method in _BY_CLASS and y is not None and not sparse.issparse(y):
        classes = [np.unique(labels) for labels in np.asarray(y).reshape(len(rows), -1).T]
    (outcomes,) = run_trials(
        [Entry(estimator, {}, routes.fit)],
        X,
        y,
        folds,
        partial(_held_out_response, method=method, classes=classes),
        n_jobs=n_jobs,
        verbose=bool(verbose),
        pre_dispatch=pre_dispatch,
        client=client,
    )
    return _in_order([outcome.value for outcome in outcomes], np.argsort(rows))


def _in_order(parts: Sequence[Any], order: Array) -> Any:
    if sparse.issparse(parts[0]):
        return sparse.vstack(parts, "csr")[order].asformat(parts[0].format)
    if isinstance(parts[0], list) and np.ndim(parts[0][0]) == 2:  # one array for each output
        return [_in_order(output, order) for output in zip(*parts, strict=True)]
    return np.concatenate(parts)[order]
