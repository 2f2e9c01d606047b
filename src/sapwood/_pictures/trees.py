"""A tree as a diagram."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgb
from matplotlib.text import Annotation

from sapwood._pictures import style
from sapwood._table.findings import typeset
from sapwood._trees.estimators import Tree
from sapwood._trees.export import class_labels, column_names, view_of
from sapwood._trees.fitted.conditions import conditions
from sapwood._trees.fitted.view import LEAF, TreeView

_MOST_ENDS, _LETTERS, _MOST_LEVELS, _MOST_VALUES = 16, 22, 5, 6
_FONT, _LARGEST_FONT, _WIDEST = 9.0, 13.0, 200.0
# Of a box's place, the share that it may fill. The rest is for the lines and their labels.
_FILLS = np.array([0.86, 0.62])


def plot_tree(
    decision_tree: Tree,
    *,
    max_depth: int | None = None,
    feature_names: Sequence[str] | None = None,
    class_names: Sequence[str] | bool | None = None,
    label: str = "all",
    filled: bool = True,
    impurity: bool = True,
    node_ids: bool = False,
    proportion: bool = False,
    rounded: bool = True,
    precision: int = 3,
    ax: Axes | None = None,
    fontsize: float | None = None,
) -> list[Annotation]:
    """Draw a fitted tree. Rows that meet a node's condition go left.

    Missing values go with the greater number of rows, unless a branch is marked "missing".

    Parameters
    ----------
    decision_tree : fitted tree
    max_depth : int, default=None
        Deeper branches are summed up in a line. By default, as deep as 16 boxes side by side allow.
    feature_names : sequence of str, default=None
        By default, those of the frame that it was fitted to.
    class_names : sequence of str, default=None
        In the order of `classes_`.
    label : {"all", "root", "none"}, default="all"
        Where figures are named.
    filled : bool, default=True
        Whether a node's colour shows its value, or its class and purity.
    impurity, node_ids, proportion, rounded : bool
        Whether to show impurities, numbers of nodes, shares in place of counts, and round corners.
    precision : int, default=3
        Decimals, or significant digits for a small number.
    ax : Axes, default=None
        By default the current figure if it is empty, and otherwise a new one of a fitting size.
    fontsize : float, default=None
        By default the largest at which no boxes overlap.

    Returns
    -------
    list of Annotation
        The nodes' boxes, from the root down the left.
    """
    tree = view_of(decision_tree)
    if label not in ("all", "root", "none") or precision < 0 or (max_depth or 0) < 0:
        raise ValueError(
            'label is "all", "root" or "none"; precision and max_depth are at least 0.'
        )
    names = column_names(decision_tree, feature_names, "x[{}]")
    given = None if isinstance(class_names, bool) else class_names
    labels = class_labels(decision_tree, given)
    writer = _Writer(decision_tree, tree, names, labels, impurity, node_ids, proportion, precision)
    places = _lay_out(tree, _fitting_depth(tree) if max_depth is None else max_depth)
    slots = np.max(list(places.values()), axis=0) + 1
    ax, is_new = _axes(ax)
    ax.set(xlim=(-0.5, slots[0] - 0.5), ylim=(slots[1] - 0.5, -0.5))
    ax.set_axis_off()
    boxes, notes, branches = [], [], []
    for node, place in places.items():
        is_named = label == "all" or (label == "root" and not node)
        has_children = tree.children_left[node] in places
        frame = {
            "boxstyle": "round,pad=0.35" if rounded else "square,pad=0.35",
            "fc": writer.colour(node) if filled else "white",
            "ec": style.GREY,
        }
        text = writer.text(node, is_named, has_children)
        looks: dict[str, Any] = {"ha": "center", "va": "center", "color": style.INK}
        boxes.append(ax.annotate(text, place, size=_FONT, bbox=frame, **looks))
        for side, word in enumerate(writer.branch_words(node) if has_children else ()):
            below = places[tree.children_left[node] + side]
            branches.append([place, below])
            if word:
                gap = {"fc": "white", "ec": "none", "pad": 1}
                across, down = np.mean([place, below], axis=0)
                notes.append(ax.text(across, down, word, bbox=gap, **looks))
    ax.add_collection(LineCollection(branches, color=style.GREY, lw=1, zorder=1), autolim=False)
    style.lend_font([*boxes, *notes])
    fitting = _fit_font(ax, boxes, slots, resize=is_new)
    for box in boxes:
        box.set_fontsize(fontsize or fitting)
    for note in notes:
        note.set_fontsize(0.9 * (fontsize or fitting))
    return boxes


def _axes(ax: Axes | None) -> tuple[Axes, bool]:
    """And whether the figure is ours to resize. People size one and then call this."""
    pyplot = sys.modules.get("matplotlib.pyplot")
    if ax is None and pyplot and pyplot.get_fignums():
        current = pyplot.gcf()
        if not current.axes or not (current.gca().has_data() or current.gca().texts):
            return current.gca(), False
    return style.one_panel(ax), ax is None


def _fit_font(ax: Axes, boxes: list[Annotation], slots: Any, *, resize: bool) -> float:
    inches = np.max([box.get_window_extent().size for box in boxes], axis=0) / ax.figure.dpi
    needed = slots * inches / _FILLS
    if resize:
        ax.figure.set_layout_engine("none")  # type: ignore[union-attr]
        ax.figure.set_size_inches(np.minimum(needed, _WIDEST))  # type: ignore[union-attr]
        ax.set_position((0, 0, 1, 1))
    return min(
        _FONT * float((np.array(ax.bbox.size) / ax.figure.dpi / needed).min()), _LARGEST_FONT
    )


def _fitting_depth(tree: TreeView) -> int:
    depths = tree.compute_node_depths() - 1
    splits = np.bincount(depths[tree.children_left != LEAF])
    return int(np.count_nonzero(1 + splits.cumsum() <= _MOST_ENDS))


def _lay_out(tree: TreeView, max_depth: int) -> dict[int, tuple[float, int]]:
    """Each end of a branch has a place of its own, and a parent is midway above its children."""
    depths, order, waiting = tree.compute_node_depths() - 1, [], [0]
    left, across = tree.children_left.tolist(), dict[int, float]()
    while waiting:
        order.append(node := waiting.pop())
        if left[node] == LEAF or depths[node] == max_depth:
            across[node] = len(across)
        else:
            waiting += [left[node] + 1, left[node]]
    for node in reversed(order):
        if node not in across:
            across[node] = (across[left[node]] + across[left[node] + 1]) / 2
    return {node: (across[node], int(depths[node])) for node in order}


@dataclass
class _Writer:
    model: Tree
    tree: TreeView
    names: list[str]
    classes: list[Any] | None
    impurity: bool
    node_ids: bool
    proportion: bool
    precision: int

    def __post_init__(self) -> None:
        self._range = self.tree.value.min(), self.tree.value.max()

    def text(self, node: int, is_named: bool, has_children: bool) -> str:
        tree, count = self.tree, self.tree.n_node_samples[node]
        facts = {"node": f"#{node}"} if self.node_ids else {}
        if self.impurity:
            facts[self.model.criterion] = self._number(tree.impurity[node])
        facts["samples"] = (
            f"{count / tree.n_node_samples[0]:.1%}" if self.proportion else f"{count:,}"
        )
        facts |= self._prediction(node)
        lines = [f"{name} = {fact}" if is_named else fact for name, fact in facts.items()]
        if has_children:
            column = self.model._schema[tree.feature[node]]
            split = tree.children_left[node] // 2
            test = conditions(tree._tree, split, column, self._number, _MOST_LEVELS)[0]
            name, test = style.wrapped(self.names[tree.feature[node]], _LETTERS), typeset(test)
            gap = " " if len(name) + len(test) < _LETTERS + 4 else "\n"
            return "\n".join([name + gap + style.wrapped(test, _LETTERS + 4), *self._wrap(lines)])
        return "\n".join(
            self._wrap(lines + ["(splits further)"] * bool(tree.children_left[node] != LEAF))
        )

    def _wrap(self, lines: list[str]) -> list[str]:
        return [style.wrapped(line, _LETTERS + 8) for line in lines]

    def _prediction(self, node: int) -> dict[str, str]:
        values = self.tree.value[node]
        if self.classes is None:
            return {"value": ", ".join(map(self._number, values[:_MOST_VALUES, 0]))}
        best = [
            str(names[at]) for names, at in zip(self.classes, values.argmax(axis=1), strict=True)
        ]
        if values.size > _MOST_VALUES or len(values) > 1:
            return {"class": ", ".join(best), "share": f"{values.max(axis=1).mean():.0%}"}
        amounts = values[0] * (1 if self.proportion else self.tree.weighted_n_node_samples[node])
        return {"value": f"[{', '.join(map(self._number, amounts))}]", "class": best[0]}

    def _number(self, value: float) -> str:
        if abs(value) >= 1e9 or 0 < abs(value) < 0.1:
            return f"{value:.{max(self.precision, 1) + 9 * (abs(value) > 1)}g}"
        return np.format_float_positional(value, self.precision, trim="-")

    def branch_words(self, node: int) -> list[str]:
        tree, words = self.tree, ["", ""] if node else ["yes", "no"]
        gaps = 1 - int(tree.missing_go_to_left[node])
        counts = tree.n_node_samples[tree.children_left[node] :][:2]
        if tree.threshold[node] != np.inf and counts[gaps] < counts[1 - gaps]:
            words[gaps] = ", ".join(filter(None, [words[gaps], "missing"]))
        return words

    def colour(self, node: int) -> tuple[float, ...]:
        values, (low, high) = self.tree.value[node, 0], self._range
        if self.classes is None:
            base, strength = style.BLUE, (values[0] - low) / (high - low or 1)
        else:
            base = style.marker_style(int(values.argmax()))["color"]
            strength = np.diff(np.sort(np.append(values, 0))[-2:])[0]
        return tuple(1 - 0.5 * strength * (1 - np.array(to_rgb(base))))
