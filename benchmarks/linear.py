"""Least squares and ridge regression. Classes serve as numbers, and missing values are zero."""

from collections.abc import Callable
from functools import partial

import numpy as np

from benchmarks import data
from benchmarks.cases import Case, namesakes

_BOTH = ("scikit-learn", "intelex")
_PLAIN = namesakes("linear_model.LinearRegression", _BOTH)
_RIDGE = namesakes("linear_model.Ridge", _BOTH)
_RIDGE_CV = namesakes("linear_model.RidgeCV")
_JOBS = {"LinearRegression": _PLAIN, "Ridge": _RIDGE, "RidgeCV": _RIDGE_CV}

_tall = partial(data.linear, 300_000, 100)
_GENERATED: dict[str, Callable[[], data.Split]] = {
    "300,000 x 100": _tall,
    "float32 300,000 x 100": partial(_tall, np.float32),
    "frame 300,000 x 100": lambda: data.as_frames(_tall()),
    "small 400 x 10": partial(data.linear, 400, 10),
    "wide 500 x 10,000": partial(data.linear, 500, 10_000),
    "sparse 100,000 x 1,000": partial(data.linear, 100_000, 1000, density=0.01),
}
_REAL: dict[str, Callable[[], data.Split]] = {
    name: partial(data.table, name, fill=0) for name in [*data.REGRESSION, "hiva", "sylva"]
} | {
    "ames_housing, one-hot": partial(data.table, "ames_housing", "one-hot", fill=0),
    "adult, one-hot": partial(data.table, "adult", "one-hot", fill=0),
    "mnist": partial(data.mnist, 25_000),
    "sms_spam": data.sms_spam,
}
_VARIANTS = {
    "RidgeCV, 20 alphas": namesakes("linear_model.RidgeCV", alphas=np.logspace(-3, 3, 20)),
    "RidgeCV, 5 folds": namesakes("linear_model.RidgeCV", cv=5),
    "LinearRegression, positive": namesakes("linear_model.LinearRegression", positive=True),
}

CASES = [
    Case(f"{job}, {kind}", name, load, contenders)
    for kind, tables in (("generated", _GENERATED), ("real", _REAL))
    for job, contenders in _JOBS.items()
    for name, load in tables.items()
] + [Case(job, "300,000 x 100", _tall, contenders) for job, contenders in _VARIANTS.items()]
