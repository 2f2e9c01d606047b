"""The shell that the linear regressors share."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from sapwood._core.arrays import Floats
from sapwood._core.checks import check_target, check_weights, whole_or_unchanged
from sapwood._data.numeric import OutOfRange, Samples, learn_numbers, read_numbers, refuse_column
from sapwood._linear.predict import predict
from sapwood._linear.problem import Problem


class LinearRegressor(MultiOutputMixin, RegressorMixin, BaseEstimator):
    n_jobs: int | None
    fit_intercept: bool

    def predict(self, X: Any) -> Floats:
        """Predict the target of each row.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (n_samples, n_features)
            Finite numbers, in the columns of the fit.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_targets)
            The predictions, as float64.
        """
        if not hasattr(self, "coef_"):
            check_is_fitted(self, "coef_")
        X = read_numbers(self, X)
        # Users set these attributes by hand, and the kernel checks no shapes.
        coef = np.array(self.coef_, np.float64, order="C", ndmin=2)
        if coef.shape[1:] != X.shape[1:]:
            raise ValueError(f"coef_ has shape {coef.shape}, but X has {X.shape[1]} features.")
        intercept = np.empty(len(coef))
        intercept[:] = self.intercept_
        try:
            predictions = predict(X, coef, intercept, self.n_jobs)
        except OutOfRange as error:
            refuse_column(self, X, error.column)
        return predictions[:, 0] if np.ndim(self.coef_) == 1 else predictions

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _fit_with(
        self, learn: Callable[[Samples, bool], None], X: Any, y: Any, sample_weight: Any
    ) -> None:
        """Check the input and call `learn(samples, y is flat)`. A failure leaves the last fit."""
        with whole_or_unchanged(self):
            for name in list(vars(self)):
                if name.endswith("_"):
                    delattr(self, name)
            X = learn_numbers(self, X)
            y = check_target(self, y, X.shape[0], numeric=True)
            samples = Samples.of(X, y, check_weights(sample_weight, len(y)))
            try:
                learn(samples, y.ndim == 1)
            except OutOfRange as error:
                refuse_column(self, X, error.column)

    def _keep(self, coef: Floats, intercept: Floats, *, flat_y: bool, flat_coef: bool) -> None:
        """Set `coef_` and `intercept_` in scikit-learn's shapes."""
        self.coef_ = coef[:, 0].copy() if flat_coef else coef.T.copy()
        self.intercept_: Any = intercept[0] if flat_y else intercept
        if not self.fit_intercept:
            self.intercept_ = 0.0


def warn_if_short(problem: Problem) -> None:
    if not problem.converged:
        warnings.warn(
            "Conjugate gradients stopped short of the tolerance: the columns are nearly dependent. "
            "Use Ridge with a larger alpha or max_iter, or pass X as a dense array.",
            ConvergenceWarning,
            stacklevel=5,
        )
