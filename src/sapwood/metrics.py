"""Scores that scikit-learn lacks. For the others, use `sklearn.metrics`."""

from sapwood._combine.agreement import agreement
from sapwood._linear.scores import adjusted_r2_score

__all__ = ["adjusted_r2_score", "agreement"]
