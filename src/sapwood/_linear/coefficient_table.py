"""How a linear model's coefficients and its error change with the penalty."""

from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import clone

from sapwood._core.arrays import Floats
from sapwood._core.parameters import check_parameters
from sapwood._data.samples import Samples
from sapwood._data.sharing import varied
from sapwood._linear.convex.path import mean_squared_errors
from sapwood._linear.elastic_net import ElasticNet, Lasso
from sapwood._linear.least_squares import Ridge, read_alphas
from sapwood._linear.validation import Folds, split_samples

if TYPE_CHECKING:
    import polars as pl


def coefficient_table(
    model: Ridge | Lasso | ElasticNet,
    X: Any,
    y: Any,
    alphas: Any,
    *,
    cv: Any = 5,
    sample_weight: Any = None,
    groups: Any = None,
) -> "pl.DataFrame":
    """For each penalty, the cross-validated error and the coefficients.

    The coefficients are in the columns' own units, so their sizes rank the columns only if those
    have been scaled alike.

    Parameters
    ----------
    model : Ridge, Lasso or ElasticNet
        Its other parameters, such as `l1_ratio`, are kept. It is not changed.
    X : array, data frame or sparse matrix of shape (n_samples, n_features)
    y : array-like of shape (n_samples,)
    alphas : array-like of shape (n_alphas,)
    cv : int, splitter or iterable of (train, test), default=5
        A count of folds takes the rows in order. For a sorted table, pass a splitter that shuffles.
    sample_weight : array-like of shape (n_samples,), default=None
        The rows' weights, in the fits and in the errors.
    groups : array-like of shape (n_samples,), default=None
        Passed to the splitter in `cv`.

    Returns
    -------
    polars.DataFrame
        A row for each of `alphas`, in their order. The columns are `alpha`; `cv_rmse`, the mean of
        the folds' root mean squared errors; `intercept`; and then a coefficient for each column of
        `X`, fitted to all rows. Where `X` uses one of the first three names, ours gains a `_`.

    Examples
    --------
    >>> from sapwood.linear_model import Ridge, coefficient_table
    >>> coefficient_table(Ridge(), [[0], [2], [1], [3]], [1, 5, 3, 7], [0, 5], cv=2).columns
    ['alpha', 'cv_rmse', 'intercept', 'x0']
    """
    import polars as pl  # slow to import

    if not isinstance(model, Ridge | Lasso | ElasticNet):
        raise TypeError(f"model must be sapwood's Ridge(), Lasso() or ElasticNet(). Got {model!r}.")
    model = clone(model)
    columns: dict[str, Floats] = {}

    def tabulate(samples: Samples, flat_y: bool) -> None:
        if samples.Y.shape[1] > 1:
            raise ValueError(f"coefficient_table takes one target. Got {samples.Y.shape[1]}.")
        folds = split_samples(cv, samples, samples.Y[:, 0], groups)
        coefs, intercepts, errors = _fits(model, samples, folds, penalties)
        names = getattr(model, "feature_names_in_", model._column_labels)
        names = [f"x{j}" for j in range(samples.n_features)] if names is None else list(names)
        ours = {
            "alpha": penalties,
            "cv_rmse": np.sqrt(errors).mean(axis=0),
            "intercept": intercepts,
        }
        for name, values in ours.items():
            while name in names:
                name += "_"
            columns[name] = values
        columns.update(zip(names, coefs.T, strict=True))

    model.alphas = alphas
    penalties = read_alphas(model, "alphas")
    check_parameters(model, model._rules)
    model._fit_with(tabulate, X, y, sample_weight)
    return pl.DataFrame(columns)


def _fits(
    model: Any, samples: Samples, folds: Folds, alphas: Floats
) -> tuple[Floats, Floats, Floats]:
    """Coefficients and intercepts by alpha, and mean squared errors by fold and alpha."""

    def along(rows: Samples) -> tuple[Floats, Floats]:
        fits = [varied(model, {"alpha": alpha}) for alpha in alphas]
        model._learn_each(fits, rows, None, True)
        return np.array([fit.coef_ for fit in fits]), np.array([fit.intercept_ for fit in fits])

    errors = [mean_squared_errors(test, *along(train)) for train, test in folds]
    return *along(samples), np.array(errors)
