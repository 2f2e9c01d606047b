"""Grid searches: sapwood's over its models, and scikit-learn's over its own or LightGBM's.

With several threads, the peers search on that many processes of one thread each.
"""

import os
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from benchmarks import data
from benchmarks.cases import Case, Contender


def _transforms(ridge: Any) -> tuple[Any, Any]:
    from sklearn import preprocessing as steps
    from sklearn.pipeline import Pipeline

    scalers, alphas = (
        [steps.StandardScaler(), steps.MinMaxScaler()],
        {"ridge__alpha": [0.1, 1, 10, 100]},
    )
    return Pipeline([("scale", None), ("powers", None), ("ridge", ridge)]), [
        {"scale": [None, steps.FunctionTransformer(np.log1p)], **alphas},
        {
            "scale": scalers,
            "powers": [None, steps.PolynomialFeatures(include_bias=False)],
            **alphas,
        },
    ]


def search(
    library: str = "sapwood",
    model: str = "sapwood.linear_model.Ridge",
    settings: dict[str, Any] | None = None,
    grid: dict[str, Any] | None = None,
    cv: int = 5,
    n_jobs: int = 1,
) -> Any:
    """With no `grid`, it tries transforms of the features before a ridge."""
    module, _, name = model.rpartition(".")
    estimator = getattr(import_module(module), name)(**settings or {})
    if module.partition(".")[0] != "sapwood":
        os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")  # for joblib's workers
    job = _transforms(estimator) if grid is None else (estimator, grid)
    return import_module(f"{library}.model_selection").GridSearchCV(*job, cv=cv, n_jobs=n_jobs)


def _contender(name: str, library: str, model: str, **job: Any) -> Contender:
    return Contender(
        name, "benchmarks.searches.search", {"library": library, "model": model, **job}
    )


def _both(model: str, **job: Any) -> list[Contender]:
    return [
        _contender(name, library, f"{library}.{model}", **job)
        for name, library in [("sapwood", "sapwood"), ("scikit-learn", "sklearn")]
    ]


def _moons() -> data.Split:
    from sklearn.datasets import make_moons
    from sklearn.model_selection import train_test_split

    moons = make_moons(10_000, noise=0.4, random_state=42)
    X, X_test, y, y_test = train_test_split(*moons, test_size=0.2, random_state=42)
    return data.Split(X, y, X_test, y_test)


def _boston() -> data.Split:
    table = np.loadtxt(data.FOLDER / "boston.csv", delimiter=",", skiprows=1)
    return data.Split(*[table[:, :-1].copy(), table[:, -1].copy()] * 2)


_tall = partial(data.linear, 300_000, 100)
_SEEDED = {"random_state": 0}
_TREES = {"max_leaf_nodes": list(range(2, 100)), "min_samples_split": [2, 3, 4]}
_SIZES, _RATES = [25, 50, 100, 200], [0.05, 0.1, 0.2]
_FORESTS = {
    "Forest, size by max_features": {"n_estimators": [10, 25, 50, 100], "max_features": [0.3, 0.6]},
    "Forest, size by max_depth": {"n_estimators": [10, 25, 50, 100], "max_depth": [6, None]},
}


def _boosters(task: str) -> list[Contender]:
    lightgbm = _contender(
        "LightGBM",
        "sklearn",
        f"lightgbm.LGBM{task}",
        settings={"n_jobs": 1, "verbose": -1},
        grid={"n_estimators": _SIZES, "learning_rate": _RATES},
        cv=3,
    )
    job = {
        "settings": {"early_stopping": False},
        "grid": {"max_iter": _SIZES, "learning_rate": _RATES},
    }
    return [*_both(f"ensemble.HistGradientBoosting{task}", cv=3, **job), lightgbm]


_TABLES = {"Regressor": "bike_sharing", "Classifier": "bank_marketing"}
_FOREIGN = {
    "model": "sklearn.tree.DecisionTreeClassifier",
    "settings": _SEEDED,
    "grid": {"max_depth": list(range(1, 21))},
}

CASES = [
    Case(
        "294 trees",
        "moons",
        _moons,
        _both("tree.DecisionTreeClassifier", settings=_SEEDED, grid=_TREES, cv=3),
    ),
    Case(
        "Ridge",
        "300,000 x 100",
        _tall,
        _both("linear_model.Ridge", grid={"alpha": np.logspace(-2, 4, 10)}),
    ),
    Case(
        "Lasso",
        "300,000 x 100",
        _tall,
        _both("linear_model.Lasso", grid={"alpha": np.logspace(-3, 0, 10)}),
    ),
    Case("Transforms and ridge", "boston", _boston, _both("linear_model.Ridge")),
    *(
        Case(
            job,
            name,
            partial(data.table, name),
            _both(f"ensemble.RandomForest{task}", settings=_SEEDED, grid=grid, cv=3),
        )
        for job, grid in _FORESTS.items()
        for task, name in _TABLES.items()
    ),
    *(
        Case("Boosting", name, partial(data.table, name), _boosters(task))
        for task, name in _TABLES.items()
    ),
    Case(
        "A scikit-learn tree",
        "moons",
        _moons,
        [
            _contender("sapwood", "sapwood", **_FOREIGN),
            _contender("scikit-learn", "sklearn", **_FOREIGN),
        ],
    ),
]
