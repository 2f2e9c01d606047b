"""What a fitted model predicts, over the data."""

from collections.abc import Callable, Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.dates import date2num

from sapwood._core.arrays import Array, Floats
from sapwood._data.schema import Column
from sapwood._data.variables import Variable, as_table, read_target, read_variables
from sapwood._pictures import style
from sapwood._pictures.data import MOST_POINTS, draw_points, read_pair
from sapwood._search.validation import cross_val_score
from sapwood._table.findings import figure

_STEPS, _CELLS, _MARGIN, _MOST_NAMED = 1500, 300, 0.05, 12
_MSE = "neg_mean_squared_error"


def fit(
    models: Any,
    X: Any,
    y: Any,
    *,
    truth: Callable[[Floats], Any] | None = None,
    cv: Any = None,
    ax: Any = None,
) -> Axes | Array:
    """A model's curve or steps over the data, or several side by side.

    The view is set by the data, so a curve that swings wildly leaves it.

    Parameters
    ----------
    models : fitted model, or a list of them, or a dict of them by title
        Regressors, or classifiers of two classes, whose probability is drawn.
    X : array-like, series or frame of one column
    y : array-like of shape (n_samples,)
    truth : function, default=None
        The true curve, which is drawn dashed.
    cv : int or splitter, default=None
        If given, each title has the mean squared error or the accuracy over these folds, and its
        deviation.
    ax : Axes or array of them, default=None
    """
    titled, (x, aim) = style.by_title(models), read_pair(X, y)
    grid = x.shown(_span(x, _STEPS, 0))
    axes = style.panels(len(titled), ax, sharex=True, sharey=True)
    for each, (title, model) in zip(axes, titled.items(), strict=True):
        if (classes := getattr(model, "classes_", None)) is not None:
            aim = _as_outcome(aim, y, classes)
        draw_points(each, x, aim)
        curve = _predict(model, _like(X, model, [x], [grid]))
        low, high = each.get_ylim()
        each.plot(grid, curve, color=style.RED, **style.named("model"))
        if truth is not None:
            each.plot(grid, truth(grid), "--", color=style.INK, lw=1.2, **style.named("truth"))
            style.legend(each)
        ends = np.nanmin(aim.values), np.nanmax(aim.values)
        room = (ends[1] - ends[0]) / 4
        low, high = (
            min(low, max(curve.min(), ends[0] - room)),
            max(high, min(curve.max(), ends[1] + room)),
        )
        each.set_ylim(low, high)
        if cv is not None:
            rows = as_table(X) if hasattr(model, "feature_names_in_") else x.values[:, None]
            name, scoring = ("MSE", _MSE) if classes is None else ("accuracy", "accuracy")
            scores = abs(cross_val_score(model, rows, y, cv=cv, scoring=scoring))
            title = f"{title}\nCV {name} {figure(scores.mean())} ± {figure(scores.std())}"
        style.finish(each, title)
    return style.returned(axes)


def _as_outcome(aim: Variable, y: Any, classes: Array) -> Variable:
    """The classes at 0 and 1, whatever their labels, so that a probability runs between them."""
    if len(classes) != 2:
        raise ValueError("A curve is for numbers or two classes. Try decision_boundary.")
    values = np.where(np.isnan(aim.values), np.nan, np.ravel(y) == classes[1])
    return Variable(aim.name, values, Column("category", tuple(classes.tolist())))


def _predict(model: Any, rows: Any) -> Floats:
    if (classes := getattr(model, "classes_", None)) is None:
        return np.ravel(model.predict(rows))
    if hasattr(model, "predict_proba"):
        return model.predict_proba(rows)[:, 1]
    return (model.predict(rows) == classes[1]).astype(float)


def decision_boundary(models: Any, X: Any, y: Any, *, ax: Any = None) -> Axes | Array:
    """The class that a model predicts at each point of a plane, under the data.

    Parameters
    ----------
    models : fitted classifier, or a list of them, or a dict of them by title
    X : array-like or frame of two columns of numbers
    y : array-like of shape (n_samples,)
    ax : Axes or array of them, default=None
    """
    titled, variables = style.by_title(models), read_variables(X)
    if len(variables) != 2:
        raise ValueError(f"X must have two columns, and has {len(variables)}.")
    aim, (first, second) = read_target(y, len(variables[0].values)), variables
    rows = first._replace(values=first.values + second.values).some_rows(MOST_POINTS // 2)
    labels = np.ravel(np.asarray(y))[rows]
    plane = np.meshgrid(*(each.shown(_span(each, _CELLS, _MARGIN)) for each in variables))
    axes = style.panels(len(titled), ax, sharex=True, sharey=True)
    for each, (title, model) in zip(axes, titled.items(), strict=True):
        if (classes := getattr(model, "classes_", None)) is None:
            raise ValueError(f"A decision boundary needs a fitted classifier. Got {title}.")
        grid = [values.ravel() for values in plane]
        predicted = np.searchsorted(classes, model.predict(_like(X, model, variables, grid)))
        colours = [style.marker_style(at)["color"] for at in range(len(classes))]
        each.pcolormesh(
            *map(_placed, plane),
            predicted.reshape(plane[0].shape),
            cmap=ListedColormap(colours),
            vmin=-0.5,
            vmax=len(classes) - 0.5,
            alpha=0.2,
            rasterized=True,
        )
        for at, label in enumerate(classes):
            own, looks = rows[labels == label], style.dot_style(len(rows)) | style.marker_style(at)
            across, up = (_placed(v.shown(v.values[own])) for v in variables)
            each.scatter(across, up, **looks, **style.named(label))
        if each is axes[0] and len(classes) <= _MOST_NAMED:
            style.legend(each, title=style.plain(aim.name), frameon=True, markerscale=1.5)
        style.note_sample(each, len(rows), len(aim.values))
        style.label_axis(each.xaxis, first)
        style.label_axis(each.yaxis, second)
        style.finish(each, title)
    return style.returned(axes)


def _placed(values: Array) -> Floats:
    """Dates as matplotlib's numbers, or it would convert each cell of a mesh to place a legend."""
    return date2num(values) if values.dtype.kind == "M" else values


def _span(variable: Variable, count: int, margin: float) -> Floats:
    finite = variable.values[np.isfinite(variable.values)]
    if variable.column.levels or not len(finite):
        raise ValueError(f"{variable.name!r} must hold numbers or dates.")
    room = margin * (np.ptp(finite) or 1)
    return np.linspace(finite.min() - room, finite.max() + room, count)


def _like(X: Any, model: Any, variables: Sequence[Variable], columns: Sequence[Array]) -> Any:
    """New rows in the form that the model was fitted to."""
    if (names := getattr(model, "feature_names_in_", None)) is None:
        return np.column_stack(columns)
    frame = nw.from_native(X, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        named = {each.name: values for each, values in zip(variables, columns, strict=True)}
        return nw.from_dict(named, backend=frame.implementation).to_native()
    return nw.from_dict(dict(zip(names, columns, strict=False)), backend="polars").to_native()
