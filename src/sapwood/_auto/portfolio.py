"""The models that `compare` tries, and how one of them is fitted to some rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from sapwood._auto.model import TableModel, estimator_inputs
from sapwood._auto.problem import Problem
from sapwood._auto.target import Target
from sapwood._boosting.histogram_estimators import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)
from sapwood._core.arrays import Integers
from sapwood._data.encoders import Encoder
from sapwood._linear.least_squares import LinearRegression
from sapwood._linear.ridge_cv import RidgeCV
from sapwood._trees.estimators import DecisionTreeClassifier, DecisionTreeRegressor
from sapwood._trees.forests import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)

_RIDGE_PENALTIES = np.logspace(-2, 5, 15)
_TREE_LEAF_ROWS = 5
_MOST_ROUNDS, _MOST_BOOSTED_TREES, _ROWS_TO_STOP_EARLY = 500, 10_000, 100


@dataclass(frozen=True)
class Candidate:
    name: str
    estimator: Any = None
    needs_encoder: bool = False

    def fit(self, problem: Problem, rows: Integers) -> TableModel:
        """A model that has learnt from these rows, and from others only the classes' shares."""
        target = problem.target
        truth = target.values[rows]
        if target.classes is None:
            prior = np.array(truth.mean())
        else:
            # Stratifying gives every fold these shares but for rounding, and a pooled AUC would
            # take that rounding for skill, or for its opposite.
            prior = np.bincount(target.values) / len(target.values)
        estimator, encoder = None, None
        if self.estimator is not None:
            features = problem.features[rows]
            if self.needs_encoder:
                level_counts = np.array([len(column.levels) for column in problem.columns])
                encoder = Encoder.learn(features, level_counts)
            inputs = estimator_inputs(features, problem.columns, encoder)
            estimator = clone(self.estimator).fit(inputs, truth)
        return TableModel(
            self.name, target.name, problem.columns, target.classes, prior, estimator, encoder
        )


def candidates(target: Target, seed: int) -> list[Candidate]:
    """The baseline, then the rest from the simplest up, which is how ties are settled."""
    if target.task == "regression":
        return [
            Candidate("baseline"),
            Candidate("linear regression", LinearRegression(), needs_encoder=True),
            Candidate("ridge", RidgeCV(alphas=_RIDGE_PENALTIES), needs_encoder=True),
            *_trees(DecisionTreeRegressor, RandomForestRegressor, ExtraTreesRegressor, seed),
            _boosting(HistGradientBoostingRegressor, target, seed),
        ]
    return [
        Candidate("baseline"),
        *_trees(DecisionTreeClassifier, RandomForestClassifier, ExtraTreesClassifier, seed),
        _boosting(HistGradientBoostingClassifier, target, seed),
    ]


def _trees(tree: type, forest: type, extra_trees: type, seed: int) -> list[Candidate]:
    return [
        Candidate("decision tree", tree(min_samples_leaf=_TREE_LEAF_ROWS, random_state=seed)),
        Candidate("random forest", forest(random_state=seed)),
        Candidate("extra trees", extra_trees(random_state=seed)),
    ]


def _boosting(kind: type, target: Target, seed: int) -> Candidate:
    n_classes = 1 if target.classes is None else len(target.classes)
    stops_early = len(target.values) >= max(_ROWS_TO_STOP_EARLY, 4 * n_classes)
    booster = kind(
        max_iter=min(_MOST_ROUNDS, _MOST_BOOSTED_TREES // n_classes) if stops_early else 100,
        min_samples_leaf=10,
        min_hessian_rows=10,
        l2_regularization=1.0,
        max_features=0.5,
        early_stopping=stops_early,
        n_iter_no_change=20,
        random_state=seed,
    )
    return Candidate("gradient boosting", booster)
