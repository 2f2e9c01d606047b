"""Linear models."""

from sapwood._linear.least_squares import LinearRegression, Ridge
from sapwood._linear.ridge_cv import RidgeCV

__all__ = ["LinearRegression", "Ridge", "RidgeCV"]
