"""Scores for regression that scikit-learn lacks."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.metrics import r2_score

from sapwood._core.checks import check_weights, refuse_dask


def adjusted_r2_score(
    y_true: Any,
    y_pred: Any,
    n_features: int,
    *,
    sample_weight: Any = None,
    multioutput: Any = "uniform_average",
) -> Any:
    """R², less what `n_features` useless columns would gain on the rows they were fitted to.

    It is ``1 - (1 - R²) * (n - 1) / (n - n_features - 1)`` for `n` rows.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,) or (n_samples, n_targets)
        The targets and their predictions.
    n_features : int
        The number of coefficients in the model, not counting the intercept.
    sample_weight : array-like of shape (n_samples,), default=None
        The rows' weights. `n` counts the rows that have any, so their scale does not matter.
    multioutput : {"uniform_average", "variance_weighted", "raw_values"} or array-like
        How the scores of several targets are combined, as in scikit-learn's `r2_score`.

    Returns
    -------
    float or ndarray of shape (n_targets,)
        The score, at most 1.

    Examples
    --------
    >>> from sapwood.metrics import adjusted_r2_score
    >>> round(adjusted_r2_score([1, 2, 3, 4], [1, 2, 3, 5], n_features=1), 3)
    0.7
    """
    if not isinstance(n_features, Integral) or n_features < 0:
        raise ValueError(f"n_features must be an integer of at least 0. Got {n_features!r}.")
    refuse_dask("adjusted_r2_score", y_true, y_pred)
    y_true, y_pred = np.asarray(y_true, np.float64), np.asarray(y_pred, np.float64)
    weights = check_weights(sample_weight, len(y_true))
    n_rows = len(y_true) if weights is None else int(np.count_nonzero(weights))
    if (freedom := n_rows - int(n_features) - 1) < 1:
        raise ValueError(
            f"Adjusted R² needs at least n_features + 2 = {int(n_features) + 2} rows. Got {n_rows}."
        )
    plain = r2_score(y_true, y_pred, sample_weight=weights, multioutput=multioutput)
    return 1 - (1 - plain) * (n_rows - 1) / freedom
