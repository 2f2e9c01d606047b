"""The lasso, the elastic net, logistic regression and the linear SVM, on standardised columns.

Every library has its default tolerance, and the peers have enough iterations to meet it.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import log_softmax

from benchmarks import data
from benchmarks.cases import Case, Contender, namesakes


def _generated(n_rows: int, n_features: int, density: float = 1.0) -> data.Split:
    X, y, X_test, y_test = data.linear(n_rows, n_features, density=density)
    return data.Split(
        X, (y > np.median(y)).astype(int), X_test, (y_test > np.median(y)).astype(int)
    )


_TABLES: dict[str, Callable[[], data.Split]] = {
    "300,000 x 100": partial(_generated, 300_000, 100),
    "adult, one-hot": partial(data.table, "adult", "one-hot", fill=0),
    "sylva": partial(data.table, "sylva"),
    "hiva": partial(data.table, "hiva"),
    "mnist": partial(data.mnist, 12_500),
    "sms_spam": data.sms_spam,
}


def _classes(name: str) -> data.Split:
    """TF-IDF is left as it is, since it is scaled already."""
    return _TABLES[name]() if name == "sms_spam" else data.standardised(_TABLES[name]())


def _numbers(name: str) -> data.Split:
    """Classes serve as numbers, in units that make 1 the least alpha to give an empty lasso."""
    X, y, X_test, y_test = _classes(name)
    unit = np.abs(X.T @ (y - y.mean())).max() / len(y)
    return data.Split(X, y / unit, X_test, y_test / unit)


def _elastic(model: Any, split: data.Split) -> float:
    """A cross-validated model is judged at its own alpha."""
    alpha, ratio = getattr(model, "alpha_", None) or model.alpha, getattr(model, "l1_ratio", 1)
    penalty = ratio * np.abs(model.coef_).sum() + (1 - ratio) * (model.coef_**2).sum() / 2
    return float(np.mean((model.predict(split.X) - split.y) ** 2) / 2 + alpha * penalty)


def _logistic(model: Any, split: data.Split) -> float:
    raw = np.asarray(split.X @ model.coef_.T + model.intercept_)
    logs = log_softmax(raw if raw.shape[1] > 1 else np.hstack([0 * raw, raw]), axis=1)
    return float((model.coef_**2).sum() / 2 - logs[np.arange(len(raw)), split.y].sum())


def _squared_hinge(model: Any, split: data.Split) -> float:
    raw = np.asarray(split.X @ model.coef_.T + model.intercept_)
    signs = np.where(split.y[:, None] == model.classes_[-raw.shape[1] :], 1, -1)
    penalty = ((model.coef_**2).sum() + (model.intercept_**2).sum()) / 2
    return float((np.maximum(1 - signs * raw, 0) ** 2).sum() + penalty)


def _with_skglm(name: str, alpha: float) -> list[Contender]:
    skglm = Contender("skglm", f"skglm.{name}", {"alpha": alpha})
    return [*namesakes(f"linear_model.{name}", alpha=alpha), skglm]


_LOGISTIC = namesakes("linear_model.LogisticRegression", ("scikit-learn", "intelex"), max_iter=5000)
_TIGHT_LOGISTIC = [_LOGISTIC[0], replace(_LOGISTIC[1], parameters={"max_iter": 5000, "tol": 1e-6})]
_OTHER_TABLES: dict[str, Callable[[], data.Split]] = {
    "400 x 10": partial(_generated, 400, 10),
    "500 x 10,000": partial(_generated, 500, 10_000),
    "sparse 100,000 x 20,000": partial(_generated, 100_000, 20_000, 0.001),
    "frame 100,000 x 50": lambda: data.as_frames(_generated(100_000, 50)),
}
_JOBS = {
    "Lasso, alpha 0.1": (_numbers, _with_skglm("Lasso", 0.1), _elastic),
    "Lasso, alpha 0.01": (_numbers, _with_skglm("Lasso", 0.01), _elastic),
    "ElasticNet, alpha 0.06": (_numbers, _with_skglm("ElasticNet", 0.06), _elastic),
    "LassoCV": (_numbers, namesakes("linear_model.LassoCV"), _elastic),
    "ElasticNetCV": (_numbers, namesakes("linear_model.ElasticNetCV"), _elastic),
    "LogisticRegression": (_classes, _LOGISTIC, _logistic),
    "LogisticRegression, peer at tol 1e-6": (_classes, _TIGHT_LOGISTIC, _logistic),
    "LinearSVC": (_classes, namesakes("svm.LinearSVC"), _squared_hinge),
}

CASES = [
    Case(job, name, partial(load, name), contenders, objective)
    for job, (load, contenders, objective) in _JOBS.items()
    for name in _TABLES
]
CASES += [
    Case(f"{job}, other shapes", name, load, *_JOBS[job][1:])
    for job in ("LogisticRegression", "LinearSVC")
    for name, load in _OTHER_TABLES.items()
]
