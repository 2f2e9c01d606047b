"""The models that `compare` tries, and how one of them is fitted to some rows."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import KFold

from sapwood._auto.model import TableModel, estimator_inputs
from sapwood._auto.target import Target
from sapwood._boosting.histogram_estimators import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)
from sapwood._core.arrays import Array, Floats
from sapwood._data.encoders import Encoder
from sapwood._linear.elastic_net_cv import LassoCV
from sapwood._linear.least_squares import LinearRegression
from sapwood._linear.logistic_cv import LogisticRegressionCV
from sapwood._linear.ridge_cv import RidgeCV
from sapwood._table.columns import TableColumn
from sapwood._trees.estimators import DecisionTreeClassifier, DecisionTreeRegressor
from sapwood._trees.forests import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)

_RIDGE_PENALTIES = np.logspace(-2, 5, 15)
_LASSO_PENALTIES, _LOGISTIC_CS, _INNER_FOLDS = 30, np.logspace(-3, 2, 6), 3
_MOST_LOGISTIC_CLASSES = 50
_TREE_LEAF_ROWS = 5
_MOST_ROUNDS, _MOST_BOOSTED_TREES, _ROWS_TO_STOP_EARLY = 500, 10_000, 100


@dataclass(frozen=True)
class Candidate:
    name: str
    estimator: Any = None
    needs_encoder: bool = False


@dataclass(eq=False, repr=False)
class Entrant:
    """A candidate for one table, in the shape of an estimator, which the search engine wants."""

    candidate: Candidate
    columns: tuple[TableColumn, ...]
    target: Target

    def __sklearn_clone__(self) -> "Entrant":
        return replace(self)

    def fit(self, features: Floats, truth: Array) -> Self:
        """Learn from these rows, and from others only the classes' shares."""
        candidate, target, columns = self.candidate, self.target, self.columns
        if target.classes is None:
            prior = np.array(truth.mean())
        else:
            # Stratifying gives every fold these shares but for rounding, and a pooled AUC would
            # take that rounding for skill, or for its opposite.
            prior = np.bincount(target.values) / len(target.values)
        estimator, encoder = None, None
        # Rows of a single class can only teach the prior.
        if candidate.estimator is not None and (target.classes is None or np.ptp(truth)):
            if candidate.needs_encoder:
                encoder = Encoder.learn(
                    features, np.array([len(column.levels) for column in columns])
                )
            estimator = clone(candidate.estimator).fit(
                estimator_inputs(features, columns, encoder), truth
            )
        self.model = TableModel(
            candidate.name, target.name, columns, target.classes, prior, estimator, encoder
        )
        return self

    def predict(self, features: Floats) -> Floats:
        """Numbers or probabilities."""
        return self.model.answer(features)


def candidates(target: Target, seed: int) -> list[Candidate]:
    """The baseline, then the rest from the simplest up, which is how ties are settled."""
    inner = KFold(_INNER_FOLDS, shuffle=True, random_state=seed)
    if target.classes is None:
        return [
            Candidate("baseline"),
            Candidate("linear regression", LinearRegression(), needs_encoder=True),
            Candidate("ridge", RidgeCV(alphas=_RIDGE_PENALTIES), needs_encoder=True),
            Candidate("lasso", LassoCV(alphas=_LASSO_PENALTIES, cv=inner), needs_encoder=True),
            *_trees(DecisionTreeRegressor, RandomForestRegressor, ExtraTreesRegressor, seed),
            _boosting(HistGradientBoostingRegressor, target, seed),
        ]
    logistic = LogisticRegressionCV(Cs=_LOGISTIC_CS, cv=inner, scoring="neg_log_loss", tol=1e-3)
    linear = [Candidate("logistic regression", logistic, needs_encoder=True)]
    return [
        Candidate("baseline"),
        *(linear if len(target.classes) <= _MOST_LOGISTIC_CLASSES else []),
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
