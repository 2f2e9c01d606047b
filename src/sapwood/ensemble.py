"""Ensembles of trees, and of any estimators."""

from sapwood._boosting.exact.estimators import GradientBoostingClassifier, GradientBoostingRegressor
from sapwood._boosting.histogram.estimators import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)
from sapwood._combine.bagging.estimators import BaggingClassifier, BaggingRegressor
from sapwood._combine.blending import BlendingClassifier, BlendingRegressor
from sapwood._combine.stacking import StackingClassifier, StackingRegressor
from sapwood._combine.voting import VotingClassifier, VotingRegressor
from sapwood._trees.forests import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)

__all__ = [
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
]
