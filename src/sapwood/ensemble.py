"""Ensembles of trees."""

from sapwood._boosting.exact_estimators import GradientBoostingClassifier, GradientBoostingRegressor
from sapwood._boosting.histogram_estimators import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)
from sapwood._trees.forests import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)

__all__ = [
    "ExtraTreesClassifier",
    "ExtraTreesRegressor",
    "GradientBoostingClassifier",
    "GradientBoostingRegressor",
    "HistGradientBoostingClassifier",
    "HistGradientBoostingRegressor",
    "RandomForestClassifier",
    "RandomForestRegressor",
]
