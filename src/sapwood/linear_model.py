"""Linear models."""

from sapwood._linear.coefficient_table import coefficient_table
from sapwood._linear.elastic_net import ElasticNet, Lasso
from sapwood._linear.elastic_net_cv import ElasticNetCV, LassoCV
from sapwood._linear.gradient_descent import GradientDescentRegressor
from sapwood._linear.least_squares import LinearRegression, Ridge
from sapwood._linear.logistic import LogisticRegression
from sapwood._linear.logistic_cv import LogisticRegressionCV
from sapwood._linear.paths import enet_path, lasso_path
from sapwood._linear.ridge_cv import RidgeCV
from sapwood._linear.sgd import SGDClassifier, SGDRegressor

__all__ = [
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
    "coefficient_table",
    "enet_path",
    "lasso_path",
]
