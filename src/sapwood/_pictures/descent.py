"""Gradient descent: its loss step by step, and its path over the loss."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from sapwood._core.arrays import Floats
from sapwood._data.variables import read_target, read_variables
from sapwood._pictures import style
from sapwood._table.findings import counted

_GRID, _LEVELS, _MOST_MARKS = 120, 14, 40
_FAR = 1e6


def loss_curve(models: Any, *, ax: Axes | None = None) -> Axes:
    """The loss after each step or epoch, on a log scale if it falls a hundredfold.

    Parameters
    ----------
    models : fitted model or sequence of losses, or a list of models, or a dict by label
        A model needs `loss_curve_`, as gradient descent and the networks have.
    ax : Axes, default=None
    """
    is_losses = isinstance(models, list | tuple) and all(map(np.isscalar, models))
    titled, curves = style.by_title(np.array(models) if is_losses else models), {}
    for title, model in titled.items():
        if hasattr(model, "fit") and not hasattr(model, "loss_curve_"):
            raise ValueError(f"{title} has no loss_curve_. Fit it, or pass the losses themselves.")
        curves[title] = np.asarray(getattr(model, "loss_curve_", model), np.float64)
    ax, every = style.one_panel(ax), np.concat(list(curves.values()))
    for number, (title, losses) in enumerate(curves.items()):
        ax.plot(losses, **style.line_style(number), **style.named(title))
    if 0 < 100 * every.min() < every.max():
        ax.set_yscale("log")
    if len(curves) > 1:
        style.legend(ax)
    return style.finish(ax, xlabel="step", ylabel="loss")


def loss_surface(model: Any, X: Any, y: Any, *, ax: Axes | None = None) -> Axes:
    """The path of a `GradientDescentRegressor` over contours of the mean squared error.

    The plane is that of the slope and the intercept, or of the first two coefficients if there are
    several. The other weights are held at their last values.

    Parameters
    ----------
    model : fitted GradientDescentRegressor
    X : array-like or frame of shape (n_samples, n_features)
    y : array-like of shape (n_samples,)
    ax : Axes, default=None
    """
    if not hasattr(model, "coef_path_"):
        raise ValueError("loss_surface needs a fitted GradientDescentRegressor.")
    variables = read_variables(X)
    if len(variables) != model.n_features_in_:
        raise ValueError(f"X has {len(variables)} columns, and the model {model.n_features_in_}.")
    aim = read_target(y, len(variables[0].values)).values
    design = np.column_stack([*(each.values for each in variables), np.ones(len(aim))])
    points = np.column_stack([model.coef_path_, model.intercept_path_])
    moving, rest = design[:, :2], aim - design[:, 2:] @ points[-1, 2:]
    lowest = np.linalg.lstsq(moving, rest)[0]
    floor, bowl = np.mean((rest - moving @ lowest) ** 2), moving.T @ moving / len(aim)

    def loss(first: Floats, second: Floats) -> Floats:
        apart = np.stack([first - lowest[0], second - lowest[1]], axis=-1)
        return floor + (apart @ bowl * apart).sum(axis=-1)

    ax = style.one_panel(ax)
    _draw_contours(ax, loss, np.vstack([points[:, :2], lowest]))
    _draw_path(ax, points[:, 0], points[:, 1], 1, "path")
    ax.plot(*lowest, "+", color=style.INK, ms=12, **style.named("least squares"))
    style.legend(ax, frameon=True)
    names = [f"coefficient of {each.name}" for each in variables[:2]] + ["intercept"]
    return style.finish(ax, "Mean squared error", xlabel=names[0], ylabel=names[1])


def descent(
    loss: Callable[..., Any],
    starts: Any,
    *,
    learning_rate: float = 0.1,
    n_steps: int = 50,
    ax: Axes | None = None,
) -> Axes:
    """Gradient descent on any smooth function of one or two numbers, convex or not.

    Parameters
    ----------
    loss : function
        `loss(w)` or `loss(w1, w2)`. It must also take arrays. Its slope is found numerically.
    starts : number, list of numbers, or list of pairs
        A path is drawn from each. One that diverges ends where it has gone a million times as far.
    learning_rate : float, default=0.1
    n_steps : int, default=50
    ax : Axes, default=None
    """
    points = np.asarray(starts, np.float64)
    points = points.reshape(-1, 1) if points.ndim < 2 else points
    if not (points.ndim == 2 and points.size and points.shape[1] <= 2):
        raise ValueError("starts must be a number, a list of numbers, or a list of pairs.")
    try:
        loss(*points[0])
    except (TypeError, IndexError) as error:
        raise ValueError(
            f"loss could not be called with {counted(points.shape[1], 'number')} ({error}). For "
            "loss(w), starts is a list of numbers. For loss(w1, w2), it is a list of pairs, such "
            "as [(3, 1)]."
        ) from error
    paths, ax = [_descend(loss, p, learning_rate, n_steps) for p in points], style.one_panel(ax)
    if is_flat := points.shape[1] == 1:
        (grid,) = _around(np.vstack(paths), 0.1 if len(paths) > 1 else 0.5)
        ax.plot(grid, loss(grid), color=style.GREY)
    else:
        _draw_contours(ax, loss, np.vstack(paths))
    for number, path in enumerate(paths):
        heights = loss(path[:, 0]) if is_flat else path[:, 1]
        label = f"from {', '.join(f'{value:g}' for value in path[0])}"
        _draw_path(ax, path[:, 0], heights, number + 1, label)
    style.legend(ax, frameon=not is_flat)
    return style.finish(ax, xlabel="w" if is_flat else "w1", ylabel="loss" if is_flat else "w2")


def _descend(loss: Callable[..., Any], start: Floats, rate: float, n_steps: int) -> Floats:
    path = [start]
    while len(path) <= n_steps:
        here, size = path[-1], 1e-6 * (1 + abs(path[-1]).max())
        rises = [
            loss(*(here + nudge)) - loss(*(here - nudge)) for nudge in size * np.eye(len(here))
        ]
        point = here - rate * np.array(rises) / (2 * size)
        if not abs(point).max() < _FAR * (1 + abs(start).max()):
            break
        path.append(point)
    return np.array(path)


def _around(points: Floats, reach: float = 0.5) -> list[Floats]:
    """For each coordinate, a grid that reaches well past the last point too."""
    widths = np.where(np.ptp(points, axis=0) > 0, np.ptp(points, axis=0), 1)
    lows = np.minimum(points.min(axis=0) - widths / 12, points[-1] - widths * reach)
    highs = np.maximum(points.max(axis=0) + widths / 12, points[-1] + widths * reach)
    return list(np.linspace(lows, highs, _GRID).T)


def _draw_contours(ax: Axes, loss: Callable[..., Any], points: Floats) -> None:
    plane = np.meshgrid(*_around(points))
    heights = np.asarray(loss(*plane))
    # Levels that rise as squares are evenly spaced rings around a minimum.
    rings = np.linspace(0, 1, _LEVELS + 1) ** 2
    levels = np.nanmin(heights) + (np.nanmax(heights) - np.nanmin(heights) or 1) * rings
    shaded = ax.contourf(*plane, heights, levels, cmap="Greys", alpha=0.35)
    ax.contour(*plane, heights, levels, colors=style.GREY, linewidths=0.4, linestyles="solid")
    ax.figure.colorbar(shaded, ax=ax, format="%.3g")


def _draw_path(ax: Axes, xs: Floats, ys: Floats, number: int, label: str) -> None:
    colour, every = style.line_style(number)["color"], len(xs) // _MOST_MARKS // 2 + 1
    ax.plot(xs, ys, "o-", color=colour, ms=3, lw=1.2, markevery=every, **style.named(label))
    ax.plot(xs[0], ys[0], "o", color=colour, ms=8, mfc="white")
    ax.plot(xs[-1], ys[-1], "*", color=colour, ms=12)
