"""Coefficients and importances."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from sapwood._core.arrays import Array, Floats
from sapwood._pictures import style

_OWN_COLUMNS = 3  # of a coefficient table: alpha, cv_rmse and intercept
_NAMED_PATHS = 6


def coefficients(
    models: Any, *, feature_names: Sequence[str] | None = None, most: int = 20, ax: Any = None
) -> Axes | Array:
    """Sorted bars of linear models' coefficients, on one axis that holds them all.

    Their sizes rank the columns only if those were scaled alike.

    Parameters
    ----------
    models : fitted model, a list of them, a dict of them by title, or a coefficient table
        A pipeline may end in the model. A table from `coefficient_table` gives a panel for each
        penalty, and a model of several classes one for each class.
    feature_names : sequence of str, default=None
    most : int, default=20
        Only so many of the largest are drawn.
    ax : Axes or array of them, default=None
    """
    found: dict[str, tuple[list[str], Floats]] = {}
    if hasattr(models, "columns"):
        alphas, names, rows = _read_table(models)
        found = {
            f"alpha = {alpha:g}": (names, row) for alpha, row in zip(alphas, rows, strict=True)
        }
    for title, model in ({} if found else style.by_title(models)).items():
        names, rows = _learnt(model, "coef_", feature_names)
        if len(rows := np.atleast_2d(rows)) == 1:
            found[title] = names, rows[0]
        else:
            kind = "class" if hasattr(model, "classes_") else "output"
            outputs = zip(getattr(model, "classes_", range(len(rows))), rows, strict=True)
            found |= {f"{title}\n{kind} {output}": (names, row) for output, row in outputs}
    height = _height(min(most, max(len(names) for names, _ in found.values())))
    size = style.SIZE[0] if len(found) == 1 else 3.0, height
    axes = style.panels(len(found), ax, size, across=5, sharex=True)
    for each, (title, (names, values)) in zip(axes, found.items(), strict=True):
        _draw_bars(each, names, values, most)
        style.finish(each, title, xlabel="coefficient")
    return style.returned(axes)


def coefficient_path(table: Any, *, ax: Axes | None = None) -> Axes:
    """Each coefficient against the penalty. The six largest are named, and the best alpha marked.

    Parameters
    ----------
    table : frame
        From `sapwood.linear_model.coefficient_table`.
    ax : Axes, default=None
    """
    alphas, names, rows = _read_table(table)
    ax, order = style.one_panel(ax, (6.8, style.SIZE[1])), np.argsort(alphas)
    largest = np.argsort(-abs(rows).max(axis=0), kind="stable")
    for number, at in enumerate(largest[:_NAMED_PATHS]):
        looks = style.line_style(number) | style.named(names[at])
        ax.plot(alphas[order], rows[order, at], zorder=3, **looks)
    ax.plot(alphas[order], rows[order][:, largest[_NAMED_PATHS:]], color=style.GREY, lw=0.6)
    best = alphas[np.argmin(np.asarray(table[table.columns[1]]))]
    ax.axvline(best, color=style.INK, lw=0.8, ls=":", **style.named("least held-out error"))
    style.log_x(ax, alphas)
    style.legend(ax, loc="upper left", bbox_to_anchor=(1, 1))
    return style.finish(ax, xlabel="alpha", ylabel="coefficient")


def importances(
    source: Any,
    *,
    feature_names: Sequence[str] | None = None,
    most: int = 20,
    ax: Axes | None = None,
) -> Axes:
    """Sorted bars of the columns' importances.

    Parameters
    ----------
    source : fitted model, array-like, dict by name, or the result of `compare`
        A model needs `feature_importances_`. Also takes what scikit-learn's
        `permutation_importance` returns.
    feature_names : sequence of str, default=None
    most : int, default=20
    ax : Axes, default=None
    """
    doubts = None
    if hasattr(source, "importances_mean"):
        source, doubts = source.importances_mean, source.importances_std
    elif hasattr(source, "leaderboard"):
        feature_names, source, doubts = (each.to_numpy() for each in source.importances)
    elif isinstance(source, Mapping) or hasattr(source, "iloc"):
        feature_names, source = zip(*source.items(), strict=True)
    names, values = _learnt(source, "feature_importances_", feature_names)
    ax = style.one_panel(ax, (style.SIZE[0], _height(min(most, len(values)))))
    _draw_bars(ax, names, values, most, doubts)
    return style.finish(ax, xlabel="importance")


def pixel_importances(
    source: Any, shape: tuple[int, int] | None = None, *, ax: Axes | None = None
) -> Axes:
    """The importances of an image's pixels, as an image.

    Parameters
    ----------
    source : fitted model with `feature_importances_`, or array-like
    shape : (rows, columns), default=None
        By default a square.
    ax : Axes, default=None
    """
    values = _learnt(source, "feature_importances_", None)[1].ravel()
    shape = shape or (round(len(values) ** 0.5),) * 2
    if shape[0] * shape[1] != len(values):
        raise ValueError(f"{len(values):,} pixels do not fill {shape}. Give the image's shape.")
    ax = style.one_panel(ax, (4.6, style.SIZE[1]))
    image = ax.imshow(values.reshape(shape), cmap="cividis")
    ax.figure.colorbar(image, ax=ax, label="importance")
    ax.set_axis_off()
    return style.finish(ax)


def _read_table(table: Any) -> tuple[Floats, list[str], Floats]:
    if not str(next(iter(getattr(table, "columns", [])), "")).startswith("alpha"):
        raise ValueError("Expected a table from sapwood.linear_model.coefficient_table.")
    numbers = table.to_numpy()
    return numbers[:, 0], list(table.columns)[_OWN_COLUMNS:], numbers[:, _OWN_COLUMNS:]


def _learnt(source: Any, attribute: str, names: Any) -> tuple[list[str], Floats]:
    """The columns' names and numbers, from a model, a search's best or a pipeline's last step."""
    source = getattr(source, "best_estimator_", source)
    if hasattr(source, "steps"):
        before, source = source[:-1], source[-1]
        if (
            names is None
            and len(before)
            and all(hasattr(s, "get_feature_names_out") for s in before)
        ):
            names = before.get_feature_names_out()
    if hasattr(source, "fit") and not hasattr(source, attribute):
        raise ValueError(f"{type(source).__name__} has no {attribute}. Is it fitted?")
    values = np.asarray(getattr(source, attribute, source), np.float64)
    if names is None:
        plain_names = [f"x{at}" for at in range(values.shape[-1])]
        names = getattr(source, "feature_names_in_", plain_names)
    if len(names) != values.shape[-1]:
        raise ValueError(f"There are {len(names)} names for {values.shape[-1]} columns.")
    return list(names), values


def _height(n_bars: int) -> float:
    return max(1.1 + 0.22 * n_bars, 2.2)


def _draw_bars(
    ax: Axes, names: list[str], values: Floats, most: int, doubts: Floats | None = None
) -> None:
    kept = np.argsort(-abs(values), kind="stable")[:most][::-1]
    kept = kept[np.argsort(values[kept], kind="stable")]
    colours = np.where(values[kept] < 0, style.RED, style.BLUE).tolist()
    whiskers = None if doubts is None else doubts[kept]
    ax.barh(range(len(kept)), values[kept], color=colours, xerr=whiskers, ecolor=style.INK)
    ax.set_yticks(range(len(kept)), [style.plain(names[at], 30) for at in kept])
    ax.axvline(0, color=style.GREY, lw=0.8)
    ax.margins(y=0.02)
    if len(kept) < len(values):
        ax.set_ylabel(f"the largest {len(kept)} of {len(values):,}", color=style.GREY)
