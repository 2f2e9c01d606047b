"""Decision trees with exact splits."""

from typing import TYPE_CHECKING, Any

from sapwood._trees.curves import split_curve
from sapwood._trees.estimators import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreeClassifier,
    ExtraTreeRegressor,
)
from sapwood._trees.export import export_graphviz, export_text

if TYPE_CHECKING:
    from sapwood._pictures.trees import plot_tree

__all__ = [
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "ExtraTreeClassifier",
    "ExtraTreeRegressor",
    "export_graphviz",
    "export_text",
    "plot_tree",
    "split_curve",
]


def __getattr__(name: str) -> Any:
    if name != "plot_tree":
        raise AttributeError(f"module 'sapwood.tree' has no attribute {name!r}")
    from sapwood._pictures.trees import plot_tree  # matplotlib is slow to import

    return plot_tree
