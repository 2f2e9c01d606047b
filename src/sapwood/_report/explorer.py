"""The page on which a cut is dragged across the data."""

import html
import os
from dataclasses import dataclass
from typing import Any

import numpy as np

from sapwood._report.charts import Scale, span, ticks
from sapwood._report.pages import render
from sapwood._storage.atomic import replacing
from sapwood._table.findings import counted, figure
from sapwood._trees.curves import SplitCurve

_MOST_COLUMNS, _POINTS, _CUTS, _MOST_LABELS, _LONGEST_LABEL = 12, 1000, 500, 8, 8


@dataclass(frozen=True, repr=False)
class Page:
    """A web page in one piece. A notebook shows it.

    Attributes
    ----------
    html : str
    """

    html: str

    def save(self, path: str | os.PathLike[str]) -> None:
        with replacing(path) as file:
            file.write(self.html.encode())

    def _repr_html_(self) -> str:
        return (
            f'<iframe sandbox="allow-scripts" srcdoc="{html.escape(self.html)}" '
            'style="width: 100%; height: 760px; border: 0"></iframe>'
        )


def explore_split(curve: SplitCurve, *, play: bool = False) -> Page:
    """A page on which dragging the cut updates the two-level fit and its score.

    It needs no network. It offers the best 12 columns, each with up to 500 of its cuts and 1,000
    of its rows. The figures are those of all rows.

    Parameters
    ----------
    curve : SplitCurve
        From `sapwood.tree.split_curve`.
    play : bool, default=False
        Whether the cut sweeps across by itself until it is touched.

    Returns
    -------
    Page
        It displays itself in a notebook, and has `save(path)`.
    """
    columns = [_describe(each) for each in curve.by_column()[:_MOST_COLUMNS]]
    facts = {"target": curve.target.name, "measure": curve.measure, "plays": play}
    return Page(render("explorer.html", facts | {"columns": columns}))


def _describe(curve: SplitCurve) -> dict[str, Any]:
    (variable,), target, places = curve.variables.values(), curve.target, curve.spaced(_CUTS)
    rows = variable.some_rows(_POINTS)
    rows = rows[np.argsort(variable.values[rows])]
    xs, ys = variable.values[rows], target.jittered(rows, 1)
    heights = [curve.heights(means[places]) for means in (curve.mean_left, curve.mean_right)]
    across, up = span(xs, curve.cut[places]), span(ys, *heights)
    scores = span([0], curve.score[places])

    def down(scale: Scale, value: float) -> float | None:
        return None if np.isnan(value) else scale.depth(value)

    def describe(place: int, left: float, right: float) -> dict[str, Any]:
        cut = curve.at(place)
        sides = (("Left", cut.n_left, cut.mean_left), ("Right", cut.n_right, cut.mean_right))
        return {
            "x": across.place(min(cut.cut, across.high), 3),
            "y": down(scores, cut.score),
            "left": down(up, left),
            "right": down(up, right),
            "n_points_left": int(np.searchsorted(xs, cut.cut, side="right")),
            "rule": curve.rule(cut),
            "score": f"{cut.score:.4f}",
            "sides": " ".join(_side(curve, *side) for side in sides),
        }

    return {
        "name": variable.name,
        "choice": f"{variable.name[:60]} (best {curve.best.score:.3f})",
        "points": [(across.place(x), down(up, y)) for x, y in zip(xs, ys, strict=True)],
        "cuts": list(map(describe, places.tolist(), *heights)),
        "winner": places.tolist().index(curve.winner),
        "x_ticks": [(across.place(at), label) for at, label in _ticks(across, variable.column)],
        "y_ticks": [(down(up, at), label) for at, label in _ticks(up, target.column)],
        "score_ticks": [(down(scores, at), label) for at, label in ticks(scores, "number")],
    }


def _side(curve: SplitCurve, name: str, count: int, mean: Any) -> str:
    if not count:
        return f"{name}: no rows."
    if not (classes := curve.target.column.levels):
        return f"{name}: {counted(count, 'row')}, mean {figure(mean)}."
    return f"{name}: {counted(count, 'row')}, {max(mean):.0%} {classes[int(np.argmax(mean))]}."


def _ticks(scale: Scale, column: Any) -> list[tuple[float, str]]:
    if not column.levels:
        return ticks(scale, column.kind)
    labels = [(float(at), str(level)[:_LONGEST_LABEL]) for at, level in enumerate(column.levels)]
    return labels[:: -(-len(labels) // _MOST_LABELS)]
