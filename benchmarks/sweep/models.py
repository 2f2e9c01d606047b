"""Each model of the sweep, made from either library with the same settings."""

from collections.abc import Callable, Iterator, Mapping
from importlib import import_module
from inspect import signature
from typing import Any, NamedTuple

THREADS = 2
_MODULES = "tree", "ensemble", "linear_model", "svm", "neural_network", "model_selection"
# scikit-learn gives these no threads but BLAS's, or slows down with them.
_WITHOUT_JOBS = "LogisticRegression", "LinearRegression"


def find(library: str, name: str) -> Any:
    modules = (import_module(f"{library}.{module}") for module in _MODULES)
    return next(getattr(module, name) for module in modules if hasattr(module, name))


class Model(NamedTuple):
    name: str
    settings: Mapping[str, Any] = {}
    tables: tuple[str, ...] | None = None
    """None for all that it can take."""
    members: Callable[[str], list[Any]] = lambda library: []

    def __str__(self) -> str:
        chosen = (f"{self.settings[key]}" for key in _VARIED if key in self.settings)
        return " ".join([self.name, *chosen])

    def build(self, library: str) -> Any:
        known = signature(kind := find(library, self.name)).parameters
        usual = {"random_state": 0} | ({} if self.name in _WITHOUT_JOBS else {"n_jobs": THREADS})
        usual = {name: value for name, value in usual.items() if name in known}
        return kind(*self.members(library), **usual | self.settings)


_VARIED = "criterion", "loss", "l1_ratio", "solver", "positive"
_SMALL, _MIDDLING = ("2,000 x 20",), ("2,000 x 20", "weights")
_SOME = "100 x 10", "30,000 x 20", "wide", "sparse", "weights", "40 classes"
_NOT_LARGE = (
    *_SOME[:1],
    *_SOME[2:],
    "2,000 x 20",
    "float32",
    "Fortran",
    "integers",
    "pandas with text",
)


def _trees(task: str) -> Iterator[Model]:
    yield Model(f"DecisionTree{task}", {"min_samples_leaf": 3})
    yield Model(f"ExtraTree{task}", {}, _SOME)
    for forest in ("RandomForest", "ExtraTrees"):
        yield Model(forest + task, {"n_estimators": 16}, (*_NOT_LARGE, "polars with text"))
        yield Model(forest + task, {"n_estimators": 2, "max_depth": 14}, ("1,000,000 x 8",))
    for criterion in ("absolute_error", "poisson") if task == "Regressor" else ("entropy",):
        yield Model(f"DecisionTree{task}", {"criterion": criterion}, _MIDDLING)
        yield Model(f"RandomForest{task}", {"criterion": criterion, "n_estimators": 16}, _SMALL)
    yield Model(f"Bagging{task}", {}, _SOME)


def _boosters(task: str) -> Iterator[Model]:
    exact, binned = {"n_estimators": 10}, {"max_iter": 30, "early_stopping": False}
    yield Model(f"GradientBoosting{task}", exact, _NOT_LARGE)
    yield Model(f"HistGradientBoosting{task}", binned)
    for loss in (
        ("absolute_error", "huber", "quantile") if task == "Regressor" else ("exponential",)
    ):
        yield Model(f"GradientBoosting{task}", exact | {"loss": loss}, _MIDDLING)
    for loss in ("absolute_error", "poisson", "gamma", "quantile") if task == "Regressor" else ():
        settings = binned | {"loss": loss, "quantile": 0.8}
        yield Model("HistGradientBoostingRegressor", settings, ("30,000 x 20", "weights"))


def _composites(task: str) -> Iterator[Model]:
    linear = Model("Ridge" if task == "Regressor" else "LogisticRegression")
    tree = Model(f"DecisionTree{task}", {"max_depth": 6})

    def both(library: str) -> list[Any]:
        return [[("linear", linear.build(library)), ("tree", tree.build(library))]]

    def grid(library: str) -> list[Any]:
        return [tree.build(library), {"min_samples_leaf": [1, 10, 50], "max_features": [0.5, 1.0]}]

    yield Model(f"Voting{task}", {"voting": "soft"} if task == "Classifier" else {}, _SOME, both)
    yield Model(f"Stacking{task}", {}, _SOME, both)
    name = "GridSearchCV" if task == "Classifier" else "RandomizedSearchCV"
    yield Model(name, {"cv": 3} | ({} if task == "Classifier" else {"n_iter": 4}), _MIDDLING, grid)


def _linear() -> Iterator[Model]:
    for name in ("LinearRegression", "Ridge", "LogisticRegression"):
        yield Model(name)
    yield Model("LinearSVC", {}, (*_NOT_LARGE, "30,000 x 20"))
    yield Model("LinearSVC", {"loss": "hinge"}, _MIDDLING)
    yield Model("LinearRegression", {"positive": True}, ("30,000 x 20", "weights"))
    yield Model("Lasso", {"alpha": 0.01})
    yield Model("ElasticNet", {"alpha": 0.01}, _SOME)
    yield Model("RidgeCV", {}, (*_SOME[:3], "weights", "1,000,000 x 8"))
    yield Model("LassoCV", {"alphas": 20, "eps": 0.01}, _SOME)
    yield Model("ElasticNetCV", {"alphas": 20, "eps": 0.01}, _MIDDLING)
    yield Model("LogisticRegressionCV", {"Cs": 4, "cv": 3}, _SOME)
    yield Model("LogisticRegression", {"l1_ratio": 1, "solver": "liblinear"}, _SOME[:5])
    yield Model("LogisticRegression", {"l1_ratio": 0.5, "solver": "saga"}, _MIDDLING)
    steady = {"max_iter": 5, "tol": None}
    yield Model("SGDRegressor", steady)
    yield Model("SGDClassifier", steady)
    for loss in ("huber", "epsilon_insensitive", "squared_epsilon_insensitive"):
        yield Model("SGDRegressor", steady | {"loss": loss}, ("30,000 x 20",))
    for loss in ("log_loss", "modified_huber", "squared_hinge", "perceptron"):
        yield Model("SGDClassifier", steady | {"loss": loss}, ("30,000 x 20",))


def _networks(task: str) -> Iterator[Model]:
    yield Model(f"MLP{task}", {"max_iter": 5}, (*_NOT_LARGE, "30,000 x 20"))
    for solver in ("sgd", "lbfgs"):
        yield Model(f"MLP{task}", {"max_iter": 10, "solver": solver}, _MIDDLING)


MODELS = [
    model
    for task in ("Regressor", "Classifier")
    for family in (_trees, _boosters, _composites, _networks)
    for model in family(task)
] + list(_linear())
