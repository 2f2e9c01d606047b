"""Support vector machines."""

from sapwood._linear.svm import LinearSVC

__all__ = ["LinearSVC"]
