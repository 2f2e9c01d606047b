"""The only classes that a model file may name.

A file holds a bare class name and never a module, so classes can move, and a file cannot choose
what is imported. Modules are imported on first use, which also lets this table name classes from
the layers above.
"""

from functools import lru_cache
from importlib import import_module

_CLASSES = {
    "_auto.model.bags": ["Bag", "Layers", "Outlet"],
    "_auto.model.calibration": ["Calibration"],
    "_auto.model.decisions": ["Decision"],
    "_auto.model.features": ["Features"],
    "_auto.model.intervals": ["Residuals"],
    "_auto.model.table_model": ["Member", "TableModel"],
    "_boosting.exact.estimators": ["GradientBoostingClassifier", "GradientBoostingRegressor"],
    "_boosting.histogram.estimators": [
        "HistGradientBoostingClassifier",
        "HistGradientBoostingRegressor",
    ],
    "_combine.bagging.estimators": ["BaggingClassifier", "BaggingRegressor"],
    "_combine.bagging.samples": ["Batch", "Sampling"],
    "_combine.blending": ["BlendingClassifier", "BlendingRegressor"],
    "_combine.stacking": ["StackingClassifier", "StackingRegressor"],
    "_combine.voting": ["VotingClassifier", "VotingRegressor"],
    "_data.encoders": ["Encoder"],
    "_data.schema": ["Column", "Schema"],
    "_data.statistics": ["Statistics"],
    "_data.tokens": ["Projection"],
    "_linear.descent.scaling": ["Scaling"],
    "_storage.left_out": ["LeftOut", "LeftOutSelector"],
    "_table.columns": ["TableColumn"],
    "_table.new_rows": ["Habits"],
    "_trees.bootstrap": ["Bootstrap"],
    "_trees.estimators": [
        "DecisionTreeClassifier",
        "DecisionTreeRegressor",
        "ExtraTreeClassifier",
        "ExtraTreeRegressor",
    ],
    "_trees.forests": [
        "ExtraTreesClassifier",
        "ExtraTreesRegressor",
        "RandomForestClassifier",
        "RandomForestRegressor",
    ],
    "_trees.fitted.packed": ["PackedTrees"],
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
}
_HOMES = {name: module for module, names in _CLASSES.items() for name in names}


@lru_cache
def find_class(name: str) -> type | None:
    return getattr(import_module(f"sapwood.{_HOMES[name]}"), name) if name in _HOMES else None
