"""Predictions against the truth, and against each other. Give these held-out predictions."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.ticker import AutoLocator
from sklearn.calibration import calibration_curve
from sklearn.metrics import ConfusionMatrixDisplay, PredictionErrorDisplay, confusion_matrix

from sapwood._combine.agreement import agreement as share_agreed
from sapwood._core.arrays import Array
from sapwood._data.classes import encode_classes
from sapwood._pictures import style
from sapwood._pictures.data import MOST_POINTS

_MOST_WRITTEN = 15
_PALE = LinearSegmentedColormap.from_list("pale", ["white", style.SKY])


def predicted_against_actual(y_true: Any, y_pred: Any, *, ax: Axes | None = None) -> Axes:
    """Actual values over predicted ones, with the line of a perfect model.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,)
    ax : Axes, default=None
    """
    return _errors(y_true, y_pred, "actual_vs_predicted", "actual", style.one_panel(ax, (4.2, 4)))


def residuals(y_true: Any, y_pred: Any, *, ax: Axes | None = None) -> Axes:
    """The errors against the predictions. A curve means a missed shape, and a fan uneven noise.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,)
    ax : Axes, default=None
    """
    label = "actual minus predicted"
    return _errors(y_true, y_pred, "residual_vs_predicted", label, style.one_panel(ax))


def _paired(y_true: Any, y_pred: Any) -> tuple[Array, Array]:
    y_true, y_pred = np.ravel(y_true), np.ravel(y_pred)
    if len(y_true) != len(y_pred):
        raise ValueError(f"There are {len(y_pred):,} predictions for {len(y_true):,} values.")
    return y_true, y_pred


def _errors(y_true: Any, y_pred: Any, kind: Any, label: str, ax: Axes) -> Axes:
    pairs = np.array(_paired(y_true, y_pred), np.float64)
    y_true, y_pred = pairs[:, np.isfinite(pairs).all(axis=0)]
    if not len(y_true):
        raise ValueError("No row has both a value and a prediction.")
    PredictionErrorDisplay.from_predictions(
        y_true,
        y_pred,
        kind=kind,
        subsample=MOST_POINTS,
        random_state=0,
        ax=ax,
        scatter_kwargs={"color": style.BLUE} | style.dot_style(len(y_true)),
        line_kwargs={"color": style.INK, "linewidth": 1},
    )
    for axis in (ax.xaxis, ax.yaxis):  # in place of ticks at the least and greatest values
        axis.set_major_locator(AutoLocator())
    style.note_sample(ax, min(len(y_true), MOST_POINTS), pairs.shape[1])
    return style.finish(ax, xlabel="predicted", ylabel=label)


def confusion(
    y_true: Any, y_pred: Any, *, normalize: str | None = None, ax: Axes | None = None
) -> Axes:
    """The rows of each actual class, by the class that was predicted.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,)
    normalize : {"true", "pred", "all"}, default=None
        Shares of each row, of each column or of all, in place of counts.
    ax : Axes, default=None
    """
    # Numbering the labels first is many times faster, where they are text.
    (classes,), codes = encode_classes(np.concat(_paired(y_true, y_pred))[:, None])
    matrix = confusion_matrix(*np.split(codes[:, 0], 2), normalize=normalize)
    side, is_written = (
        float(np.clip(2 + 0.45 * len(classes), 3.6, 8)),
        len(classes) <= _MOST_WRITTEN,
    )
    ax = style.one_panel(ax, (side + 0.4, side))
    ConfusionMatrixDisplay(matrix).plot(
        ax=ax,
        cmap=_PALE if is_written else "Blues",
        include_values=is_written,
        colorbar=not is_written,
        values_format=".0%" if normalize else ",d",
        im_kw={"vmin": 0},
        text_kw={"color": style.INK},
    )
    for axis in (ax.xaxis, ax.yaxis):
        style.label_levels(axis, classes.tolist(), most=40)
    return style.finish(ax, xlabel="predicted", ylabel="actual")


def calibration(
    y_true: Any,
    probabilities: Any,
    *,
    pos_label: Any = None,
    n_bins: int = 10,
    ax: Axes | None = None,
) -> Axes:
    """How often the positive class occurs, against the probability that it was given.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,), with two classes
    probabilities : array-like of shape (n_samples,) or (n_samples, 2), or a dict of them by label
        Of the positive class, or as `predict_proba` returns them.
    pos_label : label, default=None
        By default the second of the sorted classes.
    n_bins : int, default=10
        Each holds as many rows.
    ax : Axes, default=None
    """
    (classes,), codes = encode_classes(np.ravel(y_true)[:, None])
    if len(classes) != 2 or pos_label not in (None, *classes.tolist()):
        raise ValueError(f"y_true must have two classes, of which pos_label is one. Got {classes}.")
    positive = 1 if pos_label is None else classes.tolist().index(pos_label)
    titled = probabilities if isinstance(probabilities, Mapping) else {"": probabilities}
    ax = style.one_panel(ax, (4.2, 4))
    ax.plot([0, 1], [0, 1], color=style.GREY, lw=1, ls="--")
    for number, (title, given) in enumerate(titled.items()):
        chances = np.asarray(given)[:, positive] if np.ndim(given) == 2 else given
        shares, means = calibration_curve(
            codes[:, 0] == positive, chances, n_bins=n_bins, strategy="quantile"
        )
        looks = style.marker_style(number) | style.named(title or "model")
        ax.plot(means, shares, markersize=4, **looks)
    style.legend(ax)
    ax.get_legend().set_visible(len(titled) > 1)  # type: ignore[union-attr]
    label = classes[positive]
    return style.finish(ax, xlabel=f"predicted probability of {label}", ylabel="observed share")


def agreement(predictions: Any, *, ax: Axes | None = None) -> Axes:
    """For each pair of models, the share of rows on which they predict the same class.

    Parameters
    ----------
    predictions : dict by name, list or frame
        An entry or a column for each model, as for `sapwood.metrics.agreement`.
    ax : Axes, default=None
    """
    shares = share_agreed(predictions)
    is_named = isinstance(predictions, Mapping) or hasattr(predictions, "columns")
    names = getattr(predictions, "columns", predictions) if is_named else range(1, len(shares) + 1)
    style.heat_map(ax := style.one_panel(ax), shares, list(names), list(names), form=".1%")
    return style.finish(ax, "Rows on which two models agree")
