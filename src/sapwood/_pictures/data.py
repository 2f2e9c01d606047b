"""The data, before any model."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from scipy.special import stdtrit

from sapwood._core.arrays import Array
from sapwood._data.variables import Variable, read_target, read_variables
from sapwood._pictures import style

MOST_POINTS = 5000
_MOST_PANELS, _BAND, _MOST_BARS = 24, 0.975, 30


def read_pair(X: Any, y: Any) -> tuple[Variable, Variable]:
    x, *others = read_variables(X)
    if others:
        raise ValueError(f"X must be one column, and has {len(others) + 1}.")
    return x, read_target(y, len(x.values))


def draw_points(ax: Axes, x: Variable, y: Variable, colour: str = style.BLUE) -> None:
    """All of them, or a sample that is noted in the corner."""
    both = x._replace(values=np.where(np.isfinite(y.values), x.values, np.nan))
    rows = both.some_rows(MOST_POINTS)
    places = x.shown(x.jittered(rows, 0)), y.shown(y.jittered(rows, 1))
    ax.scatter(*places, color=colour, **style.dot_style(len(rows)))
    style.note_sample(ax, len(rows), len(x.values))
    style.label_axis(ax.xaxis, x)
    style.label_axis(ax.yaxis, y)


def scatter(X: Any, y: Any, *, ax: Axes | None = None) -> Axes:
    """The target against one column. Of over 5,000 rows, a sample is drawn.

    Parameters
    ----------
    X : array-like, series or frame of one column
    y : array-like of shape (n_samples,)
    ax : Axes, default=None
    """
    pair = read_pair(X, y)
    draw_points(ax := style.one_panel(ax), *pair)
    return style.finish(ax)


def features(X: Any, y: Any, *, columns: Any = None, ax: Any = None) -> Axes | Array:
    """The target against each column, with the least-squares line and its 95% band.

    A category gets the mean of each level instead, with its 95% interval. These come from all
    rows, whatever sample is drawn.

    Parameters
    ----------
    X : array-like or frame of shape (n_samples, n_features)
    y : array-like of shape (n_samples,)
    columns : list of str or int, default=None
        Up to 24. By default, all.
    ax : array of Axes, default=None
    """
    variables = read_variables(X, columns)
    if len(variables) > _MOST_PANELS:
        raise ValueError(f"X has {len(variables):,} columns. Choose up to 24 with columns=.")
    aim = read_target(y, len(variables[0].values))
    axes = style.panels(len(variables), ax, (3.2, 2.8) if len(variables) > 1 else None, sharey=True)
    for each, x in zip(axes, variables, strict=True):
        draw_points(each, x, aim)
        is_known = np.isfinite(x.values) & np.isfinite(aim.values)
        if aim.column.kind == "number" or len(aim.column.levels) == 2:
            draw = _draw_means if x.column.levels else _draw_line
            draw(each, x._replace(values=x.values[is_known]), aim.values[is_known])
        if ax is None and not each.get_subplotspec().is_first_col():  # type: ignore[union-attr]
            each.set_ylabel("")
        style.finish(each)
    return style.returned(axes)


def _draw_line(ax: Axes, x: Variable, y: Array) -> None:
    if len(y) < 3 or np.ptp(x.values) == 0:
        return
    apart, grid = x.values - x.values.mean(), np.linspace(x.values.min(), x.values.max(), 100)
    slope, offsets = apart @ (y - y.mean()) / (apart @ apart), grid - x.values.mean()
    variance = ((y - y.mean() - slope * apart) ** 2).sum() / (len(y) - 2)
    doubt = np.sqrt(variance * (1 / len(y) + offsets**2 / (apart @ apart)))
    line, reach = y.mean() + slope * offsets, stdtrit(len(y) - 2, _BAND) * doubt
    ax.plot(x.shown(grid), line, color=style.RED)
    ax.fill_between(x.shown(grid), line - reach, line + reach, color=style.RED, alpha=0.25, lw=0)


def _draw_means(ax: Axes, x: Variable, y: Array) -> None:
    levels, codes, counts = np.unique(x.values, return_inverse=True, return_counts=True)
    means, freedom = np.bincount(codes, y) / counts, np.maximum(counts - 1, 1)
    doubts = np.sqrt(np.bincount(codes, (y - means[codes]) ** 2) / freedom / counts)
    ax.errorbar(levels, means, stdtrit(freedom, _BAND) * doubts, fmt="D", ms=5, color=style.RED)


def target(y: Any, *, bins: Any = None, ax: Axes | None = None) -> Axes:
    """A histogram of numbers, or the count of each of the 30 commonest classes.

    Parameters
    ----------
    y : array-like of shape (n_samples,)
    bins : int or array-like, default=None
        As for `numpy.histogram`. By default up to 40, and one for each of a few whole numbers.
    ax : Axes, default=None
    """
    aim = read_target(y)
    values, ax = aim.values[np.isfinite(aim.values)], style.one_panel(ax)
    if levels := aim.column.levels:
        counts = np.bincount(values.astype(int), minlength=len(levels))
        order = np.argsort(-counts, kind="stable")[:_MOST_BARS][::-1]
        ax.barh(range(len(order)), counts[order], color=style.BLUE)
        ax.set_yticks(range(len(order)), [style.plain(levels[at]) for at in order])
        return style.finish(ax, xlabel="rows", ylabel=aim.name)
    if bins is None and len(values) and np.ptp(values) < 40 and (values == values.round()).all():
        bins = np.arange(values.min() - 0.5, values.max() + 1)
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    counts, edges = np.histogram(
        values, min(int(len(values) ** 0.5) + 1, 40) if bins is None else bins
    )
    ends = aim.shown(edges)
    ax.bar(ends[:-1], counts, np.diff(ends), align="edge", color=style.BLUE, edgecolor="white")
    style.label_axis(ax.xaxis, aim)
    return style.finish(ax, ylabel="rows")
