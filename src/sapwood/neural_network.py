"""Multi-layer perceptrons."""

from sapwood._neural.estimators import MLPClassifier, MLPRegressor

__all__ = ["MLPClassifier", "MLPRegressor"]
