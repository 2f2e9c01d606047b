"""Linear models."""

from sapwood._linear.gradient_descent import GradientDescentRegressor
from sapwood._linear.least_squares import LinearRegression, Ridge
from sapwood._linear.ridge_cv import RidgeCV
from sapwood._linear.sgd import SGDClassifier, SGDRegressor

__all__ = [
    "GradientDescentRegressor",
    "LinearRegression",
    "Ridge",
    "RidgeCV",
    "SGDClassifier",
    "SGDRegressor",
]
