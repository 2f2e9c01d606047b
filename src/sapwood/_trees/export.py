"""A tree as text, and as Graphviz source."""

import html
import re
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, is_classifier

from sapwood._trees.estimators import Tree
from sapwood._trees.fitted.conditions import conditions
from sapwood._trees.fitted.view import LEAF, TreeView


def export_text(
    decision_tree: Tree,
    *,
    feature_names: Sequence[str] | None = None,
    class_names: Sequence[str] | None = None,
    max_depth: int | None = 10,
    spacing: int = 3,
    decimals: int = 2,
    show_weights: bool = False,
) -> str:
    """The rules of a fitted tree, in the layout of scikit-learn's `export_text`.

    Parameters
    ----------
    decision_tree : fitted tree
    feature_names : sequence of str, default=None
        By default, the names of the frame that it was fitted to, or `feature_0` and so on.
    class_names : sequence of str, default=None
        In the order of `classes_`.
    max_depth : int or None, default=10
        Deeper branches are summarised in a line.
    spacing : int, default=3
        The width of one level of indentation.
    decimals : int, default=2
    show_weights : bool, default=False
        For a classifier, whether to show the weight of each class in a leaf.
    """
    tree = view_of(decision_tree)
    names = column_names(decision_tree, feature_names, "feature_{}")
    labels = class_labels(decision_tree, class_names)
    if spacing < 1 or decimals < 0 or (max_depth or 0) < 0:
        raise ValueError("spacing must be at least 1, and decimals and max_depth at least 0.")

    def leaf(node: int) -> str:
        values = tree.value[node]
        if labels is None:
            return f"value: {_numbers(values[:, 0], decimals)}"
        best = [output[place] for output, place in zip(labels, values.argmax(axis=1), strict=True)]
        weights = values[0] * tree.weighted_n_node_samples[node]
        shown = f"weights: {_numbers(weights, decimals)} " if show_weights else ""
        return f"{shown}class: {', '.join(map(str, best))}"

    lines, heights = [], _heights(tree)
    waiting: list[tuple[int, int, str | None]] = [(0, 0, None)]
    while waiting:
        node, depth, condition = waiting.pop()
        if condition is not None:
            lines.append((depth - 1, condition))
        if tree.children_left[node] == LEAF:
            lines.append((depth, leaf(node)))
        elif max_depth is not None and depth > max_depth:
            lines.append((depth, f"truncated branch of depth {heights[node]}"))
        else:
            left, right = _conditions(decision_tree, tree, node, names, decimals)
            waiting += [
                (tree.children_right[node], depth + 1, right),
                (tree.children_left[node], depth + 1, left),
            ]
    indent, branch = "|" + " " * spacing, "|" + "-" * spacing
    return "".join(f"{indent * depth}{branch} {text}\n" for depth, text in lines)


def export_graphviz(
    decision_tree: Tree,
    out_file: Any = None,
    *,
    feature_names: Sequence[str] | None = None,
    class_names: Sequence[str] | bool | None = None,
    special_characters: bool = False,
    **options: Any,
) -> str | None:
    """A fitted tree in Graphviz's DOT language. Returns it, unless it is written to `out_file`.

    Names and levels are shown as they are, whatever characters they hold.

    Parameters
    ----------
    decision_tree : fitted tree
    out_file : path or file, default=None
    feature_names : sequence of str, default=None
        By default, the names of the frame that it was fitted to.
    class_names : sequence of str or bool, default=None
        In the order of `classes_`.
    special_characters : bool, default=False
        Whether labels use Graphviz's HTML, for a true ≤ and subscripts.
    **options
        `max_depth`, `filled` and the rest of scikit-learn's `export_graphviz`, which draws it.
    """
    from sklearn.tree import export_graphviz as draw  # slow to import

    def escape(text: str) -> str:
        # scikit-learn escapes the quotes of a plain label, and nothing else.
        return (html.escape(text) if special_characters else text).replace("\\", "\\\\")

    tree = view_of(decision_tree)
    if feature_names is not None or hasattr(decision_tree, "feature_names_in_"):
        given = column_names(decision_tree, feature_names, "")
        names = [escape(given[column]) for column in tree.feature.clip(0).tolist()]
    else:
        pattern = "x<SUB>{}</SUB>" if special_characters else "x[{}]"
        names = list(map(pattern.format, tree.feature.tolist()))
    if class_names is not None and not isinstance(class_names, bool):
        class_labels(decision_tree, class_names)  # for its check
        class_names = [escape(str(name)) for name in class_names]
    # Each split poses as a column. Unless it compares numbers, its name has its condition too.
    shown = SimpleNamespace(**vars(tree))
    shown.feature, shown.threshold = np.arange(tree.node_count), tree.threshold.copy()
    is_date = np.array([decision_tree._schema[index].kind == "date" for index in tree.feature])
    blank = [""] * tree.n_features
    for node in np.flatnonzero(is_date | ~(tree.threshold < np.inf)).tolist():
        names[node] += escape(_conditions(decision_tree, tree, node, blank, 0)[0])
        shown.threshold[node] = np.nan
    stand_in = _StandIn(shown, decision_tree.criterion, len(names))
    source = draw(
        stand_in,
        feature_names=names,
        class_names=class_names,
        special_characters=special_characters,
        **options,
    )
    source = re.sub(r" (<=|&le;) nan(?=\\n|<br/>)", "", source)
    if isinstance(out_file, str | PathLike):
        Path(out_file).write_text(source, encoding="utf-8")
    elif out_file is not None:
        out_file.write(source)
    return source if out_file is None else None


class _StandIn(BaseEstimator):
    """What scikit-learn's exporter reads of a fitted tree."""

    fit = None

    def __init__(self, nodes: SimpleNamespace, criterion: str, n_names: int) -> None:
        self.tree_, self.criterion, self.n_features_in_ = nodes, criterion, n_names


def view_of(model: Any) -> TreeView:
    if not isinstance(model, Tree):
        raise TypeError(
            f"Expected one of sapwood's trees, and got {type(model).__name__}. For a tree of a "
            "forest, pass an item of its `estimators_`."
        )
    return model.tree_


def column_names(model: Tree, given: Sequence[str] | None, pattern: str) -> list[str]:
    names = getattr(model, "feature_names_in_", None) if given is None else given
    if names is None:
        return [pattern.format(index) for index in range(model.n_features_in_)]
    if len(names) != model.n_features_in_:
        raise ValueError(
            f"feature_names must contain {model.n_features_in_} elements, got {len(names)}"
        )
    return list(map(str, names))


def class_labels(model: Tree, given: Sequence[str] | None) -> list[Any] | None:
    """For each output of a classifier, what to call its classes."""
    if not is_classifier(model):
        return None
    if model.n_outputs_ > 1:
        return model.classes_
    if given is not None and len(given) != model.n_classes_:
        raise ValueError(f"class_names must contain {model.n_classes_} elements, got {len(given)}")
    return [model.classes_ if given is None else list(given)]


def _conditions(
    model: Tree, tree: TreeView, node: int, names: list[str], decimals: int
) -> tuple[str, str]:
    """What sends a row left, and what right."""
    at, split = tree.feature[node], tree.children_left[node] // 2
    left, right = conditions(tree._tree, split, model._schema[at], f"{{:.{decimals}f}}".format)
    return f"{names[at]} {left}", f"{names[at]} {right}"


def _numbers(values: Any, decimals: int) -> str:
    return f"[{', '.join(f'{value:.{decimals}f}' for value in values)}]"


def _heights(tree: TreeView) -> list[int]:
    """The number of levels of the branch under each node."""
    heights, left = [1] * tree.node_count, tree.children_left.tolist()
    for node in reversed(range(tree.node_count)):
        if left[node] != LEAF:
            heights[node] = 1 + max(heights[left[node]], heights[left[node] + 1])
    return heights
