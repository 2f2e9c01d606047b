"""Cross-validated scores."""

from typing import Any

import numpy as np

from sapwood._core.arrays import Floats
from sapwood._search.descriptions import described
from sapwood._search.evaluation import Evaluation
from sapwood._search.requests import Table, route
from sapwood._search.scoring import SINGLE, is_several


@described
def cross_validate(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    scoring: Any = None,
    cv: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    params: dict[str, Any] | None = None,
    pre_dispatch: Any = "2*n_jobs",
    return_train_score: bool = False,
    return_estimator: bool = False,
    return_indices: bool = False,
    error_score: Any = np.nan,
    client: Any = None,
) -> dict[str, Any]:
    """Fit a model to each fold, and score it on that fold's held-out rows.

    Parameters
    ----------
    {DATA}
    {SCORING}
    {FOLDS}
    return_train_score, return_estimator, return_indices : bool, default=False

    Returns
    -------
    dict
        With an entry for each fold under `fit_time`, `score_time` and `test_score`, or for several
        metrics `test_<name>`. If asked for, also `train_score`, `estimator` (None where the fit
        failed) and `indices`.
    """
    evaluation = Evaluation(estimator, scoring, n_jobs, verbose, pre_dispatch, error_score, client)
    routes = route("cross_validate", estimator, cv, scoring, groups, params)
    table = Table.split(estimator, X, y, cv, routes.split)
    results = evaluation.run(
        [{}], table, routes, train_scores=return_train_score, models=return_estimator
    )
    found: dict[str, Any] = {
        "fit_time": results.fit_seconds[0],
        "score_time": results.score_seconds[0],
    }
    if return_estimator:
        found["estimator"] = results.models[0]
    if return_indices:
        found["indices"] = dict(zip(("train", "test"), zip(*table.folds, strict=True), strict=True))
    for name, scores in results.test.items():
        found[f"test_{name}"] = scores[0]
        if return_train_score:
            found[f"train_{name}"] = results.train[name][0]
    return found


@described
def cross_val_score(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    scoring: Any = None,
    cv: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    params: dict[str, Any] | None = None,
    pre_dispatch: Any = "2*n_jobs",
    error_score: Any = np.nan,
    client: Any = None,
) -> Floats:
    """Each fold's score by one metric.

    Parameters
    ----------
    {DATA}
    {SCORING}
    {FOLDS}

    Returns
    -------
    ndarray of shape (n_folds,)

    Examples
    --------
    >>> from sapwood.linear_model import LinearRegression
    >>> from sapwood.model_selection import cross_val_score
    >>> cross_val_score(LinearRegression(), [[0], [1], [2], [3]], [1, 3, 5, 7], cv=2).round(6)
    array([1., 1.])
    """
    evaluation = Evaluation(
        estimator, _single(scoring), n_jobs, verbose, pre_dispatch, error_score, client
    )
    routes = route("cross_val_score", estimator, cv, scoring, groups, params)
    table = Table.split(estimator, X, y, cv, routes.split)
    return _only(evaluation.run([{}], table, routes).test)[0]


@described
def validation_curve(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    param_name: str,
    param_range: Any,
    groups: Any = None,
    cv: Any = None,
    scoring: Any = None,
    n_jobs: int | None = None,
    pre_dispatch: Any = "all",
    verbose: int = 0,
    error_score: Any = np.nan,
    params: dict[str, Any] | None = None,
    client: Any = None,
) -> tuple[Floats, Floats]:
    """Scores on the training rows and on the held-out rows, for each value of one parameter.

    Parameters
    ----------
    {DATA}
    param_name : str
    param_range : array-like of shape (n_values,)
    {SCORING}
    {FOLDS}

    Returns
    -------
    train_scores, test_scores : ndarray of shape (n_values, n_folds)
    """
    evaluation = Evaluation(
        estimator, _single(scoring), n_jobs, verbose, pre_dispatch, error_score, client
    )
    routes = route("validation_curve", estimator, cv, scoring, groups, params)
    if not (candidates := [{param_name: value} for value in param_range]):
        raise ValueError("param_range is empty.")
    table = Table.split(estimator, X, y, cv, routes.split)
    results = evaluation.run(candidates, table, routes, train_scores=True)
    return _only(results.train), _only(results.test)


def _single(scoring: Any) -> Any:
    if is_several(scoring):
        raise ValueError(
            "The 'scoring' parameter must be one metric. For several, use cross_validate."
        )
    return scoring


def _only(scores: dict[str, Floats]) -> Floats:
    if SINGLE not in scores:
        raise ValueError(f"scoring must return a number, but it named several: {list(scores)}.")
    return scores[SINGLE]
