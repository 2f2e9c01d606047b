"""Pictures of data, models and their scores, on matplotlib.

Each function takes `ax=`, and returns the axes that it drew on: one, or an array if there are
several panels. None changes matplotlib's settings.
"""

from sapwood._pictures.complexity import bias_variance, search_scores, validation_curve
from sapwood._pictures.data import features, scatter, target
from sapwood._pictures.descent import descent, loss_curve, loss_surface
from sapwood._pictures.diagnostics import (
    agreement,
    calibration,
    confusion,
    predicted_against_actual,
    residuals,
)
from sapwood._pictures.fits import decision_boundary, fit
from sapwood._pictures.splits import animate_split, split_curve, split_fit
from sapwood._pictures.trees import plot_tree
from sapwood._pictures.weights import coefficient_path, coefficients, importances, pixel_importances
from sapwood._report.explorer import explore_split

__all__ = [
    "agreement",
    "animate_split",
    "bias_variance",
    "calibration",
    "coefficient_path",
    "coefficients",
    "confusion",
    "decision_boundary",
    "descent",
    "explore_split",
    "features",
    "fit",
    "importances",
    "loss_curve",
    "loss_surface",
    "pixel_importances",
    "plot_tree",
    "predicted_against_actual",
    "residuals",
    "scatter",
    "search_scores",
    "split_curve",
    "split_fit",
    "target",
    "validation_curve",
]
