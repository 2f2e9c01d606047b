"""Published searches, with their published results."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from real_data import boston
from sklearn.datasets import make_moons
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MinMaxScaler,
    PolynomialFeatures,
    StandardScaler,
)

from sapwood.linear_model import ElasticNet, Lasso, Ridge
from sapwood.model_selection import (
    GridSearchCV,
    cross_val_score,
    train_test_split,
    validation_curve,
)
from sapwood.tree import DecisionTreeClassifier

RMSE = "neg_root_mean_squared_error"


def assert_digits(actual, printed, decimals=6):
    assert_allclose(actual, np.array(printed.split(), float), rtol=0, atol=0.51 * 10.0**-decimals)


@pytest.mark.parametrize(
    ("model", "alphas", "errors"),
    [
        (Ridge(), [0, 0.1, 1, 10, 100], "5.828659 5.788487 5.652571 5.518166 5.329590"),
        (Lasso(), [0.07, 0.1, 0.5, 1, 3], "5.612267 5.615110 5.669155 5.775964 6.188688"),
        (
            ElasticNet(l1_ratio=0.7),
            [0.07, 0.1, 0.5, 1, 3],
            "5.541620 5.525926 5.466785 5.596822 6.068124",
        ),
    ],
)
def test_penalties_on_boston(model, alphas, errors):
    search = GridSearchCV(model, {"alpha": alphas}, scoring=RMSE).fit(*boston())
    assert_digits(-search.cv_results_["mean_test_score"], errors)
    curve = validation_curve(model, *boston(), param_name="alpha", param_range=alphas, scoring=RMSE)
    assert_digits(-curve[1].mean(axis=1), errors)


def test_ridge_folds_on_boston():
    errors = -cross_val_score(Ridge(10), *boston(), scoring="neg_mean_squared_error")
    assert_digits(errors, "11.422 24.294 28.144 74.599 28.517", 3)


def test_transforms_by_penalties_on_boston():
    pipeline = Pipeline([("scale", None), ("powers", None), ("ridge", Ridge())])
    alphas, squares = {"ridge__alpha": [0.1, 1, 10, 100]}, PolynomialFeatures(include_bias=False)
    grid = [
        {"scale": [scale], "powers": powers, **alphas}
        for scale, powers in [
            (None, [None]),
            (StandardScaler(), [None, squares]),
            (MinMaxScaler(), [None, squares]),
            (FunctionTransformer(np.log1p), [None]),
        ]
    ]
    search = GridSearchCV(pipeline, grid, scoring=RMSE).fit(*boston())
    assert_digits(
        -search.cv_results_["mean_test_score"],
        """5.788487 5.652571 5.518166 5.329590  5.826573 5.808277 5.665091 5.404732
        8.939779 7.390735 6.413889 4.916828  5.770877 5.494654 5.734649 7.588867
        5.447324 4.335260 5.199146 6.514828  4.770430 4.676227 4.836440 6.240916""",
    )
    assert search.best_index_ == 17


def test_the_grid_of_294_trees_on_moons():
    X, X_test, y, y_test = train_test_split(
        *make_moons(10_000, noise=0.4, random_state=42), test_size=0.2, random_state=42
    )
    grid = {"max_leaf_nodes": range(2, 100), "min_samples_split": [2, 3, 4]}
    search = GridSearchCV(DecisionTreeClassifier(random_state=42), grid, cv=3).fit(X, y)
    results = search.cv_results_
    assert search.best_params_ == {"max_leaf_nodes": 17, "min_samples_split": 2}
    assert_digits(
        [results[f"split{k}_test_score"][search.best_index_] for k in range(3)],
        "0.851894 0.857518 0.857089",
    )
    by_leaves = results["mean_test_score"][::3]
    assert_digits(
        by_leaves[np.array([2, 4, 10, 17, 18, 19]) - 2],
        "0.771126 0.852500 0.851501 0.855500 0.855375 0.855000",
    )
    assert_allclose(by_leaves[[48, 97]], [0.852875, 0.846126], atol=0.002)
    assert search.score(X_test, y_test) == 0.8695
