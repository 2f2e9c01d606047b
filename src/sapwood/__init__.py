"""Regression, trees and ensembles for tables, with scikit-learn's API."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from sapwood._auto.compare import compare as compare
    from sapwood._storage.archive import load as load
    from sapwood._storage.archive import save as save
    from sapwood._table.reading import read_table as read_table
    from sapwood.ensemble import *  # noqa: F403
    from sapwood.linear_model import *  # noqa: F403
    from sapwood.model_selection import GridSearchCV as GridSearchCV
    from sapwood.model_selection import RandomizedSearchCV as RandomizedSearchCV
    from sapwood.neural_network import *  # noqa: F403
    from sapwood.svm import *  # noqa: F403
    from sapwood.tree import *  # noqa: F403

# Importing scikit-learn and Numba takes over a second, so each name loads on first use.
_NAMES = {
    "_auto.compare": ["compare"],
    "_storage.archive": ["load", "save"],
    "_table.reading": ["read_table"],
    "ensemble": [
        "BaggingClassifier",
        "BaggingRegressor",
        "BlendingClassifier",
        "BlendingRegressor",
        "ExtraTreesClassifier",
        "ExtraTreesRegressor",
        "GradientBoostingClassifier",
        "GradientBoostingRegressor",
        "HistGradientBoostingClassifier",
        "HistGradientBoostingRegressor",
        "RandomForestClassifier",
        "RandomForestRegressor",
        "StackingClassifier",
        "StackingRegressor",
        "VotingClassifier",
        "VotingRegressor",
    ],
    "linear_model": [
        "ElasticNet",
        "ElasticNetCV",
        "GradientDescentRegressor",
        "Lasso",
        "LassoCV",
        "LinearRegression",
        "LogisticRegression",
        "LogisticRegressionCV",
        "Ridge",
        "RidgeCV",
        "SGDClassifier",
        "SGDRegressor",
    ],
    "model_selection": ["GridSearchCV", "RandomizedSearchCV"],
    "neural_network": ["MLPClassifier", "MLPRegressor"],
    "svm": ["LinearSVC"],
    "tree": [
        "DecisionTreeClassifier",
        "DecisionTreeRegressor",
        "ExtraTreeClassifier",
        "ExtraTreeRegressor",
    ],
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names}
_MODULES = (
    "ensemble",
    "linear_model",
    "metrics",
    "model_selection",
    "neural_network",
    "plot",
    "svm",
    "tree",
)

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"sapwood.{name}")
    if name in _HOMES:
        return getattr(import_module(f"sapwood.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'sapwood' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_MODULES]
