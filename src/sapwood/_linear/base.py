"""The shells that the linear models share."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from sapwood._cluster.partitions import by_partition
from sapwood._core.arrays import Array, Floats, read_only
from sapwood._core.checks import check_target, check_weights
from sapwood._core.estimator import Estimator
from sapwood._data.numeric import OutOfRange, fitting, read_numbers, refuse_column
from sapwood._data.samples import Samples
from sapwood._linear.predict import predict


class LinearModel(Estimator):
    n_jobs: int | None
    fit_intercept: bool
    coef_: Any
    intercept_: Any

    def _raw(self, X: Any) -> Floats:
        """`X @ coef_.T + intercept_`, of shape (rows, outputs)."""
        if not hasattr(self, "coef_"):
            check_is_fitted(self, "coef_")
        X = read_numbers(self, X, keep_matrix=True)
        # Users set these attributes by hand, and the kernel checks no shapes.
        coef = np.array(self._dense_coef(), np.float64, order="C", ndmin=2, copy=None)
        if coef.shape[1:] != X.shape[1:]:
            raise ValueError(f"coef_ has shape {coef.shape}, but X has {X.shape[1]} features.")
        intercept = np.empty(len(coef))
        intercept[:] = self.intercept_
        try:
            return predict(X, read_only(coef), intercept, self.n_jobs)
        except OutOfRange as error:
            refuse_column(self, X, error.column)

    def _dense_coef(self) -> Any:
        return self.coef_.toarray() if hasattr(self.coef_, "toarray") else self.coef_

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class Sparsifiable(LinearModel):
    def sparsify(self) -> Self:
        """Hold `coef_` as a sparse matrix, which is smaller if a penalty has left mostly zeros."""
        check_is_fitted(self, "coef_")
        self.coef_ = sparse.csr_matrix(self.coef_)
        return self

    def densify(self) -> Self:
        """Undo `sparsify`."""
        check_is_fitted(self, "coef_")
        self.coef_ = self._dense_coef()
        return self


class LinearRegressor(RegressorMixin, LinearModel):
    @by_partition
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
        predictions = self._raw(X)
        return predictions[:, 0] if np.ndim(self._dense_coef()) == 1 else predictions

    def _dense_coef(self) -> Any:
        """A sparse matrix holds one target's flat coefficients as a row."""
        coef = super()._dense_coef()
        return coef if coef is self.coef_ or len(coef) > 1 else coef.ravel()


class SquaresRegressor(MultiOutputMixin, LinearRegressor):
    """One that minimises squared errors, and so takes several targets as easily as one."""

    def _fit_with(
        self, learn: Callable[[Samples, bool], None], X: Any, y: Any, sample_weight: Any
    ) -> None:
        """Check the input and call `learn(samples, y is flat)`. A failure leaves the last fit."""
        with fitting(self, X) as X:
            y = check_target(self, y, X.shape[0], numeric=True)
            learn(Samples.of(X, y, check_weights(sample_weight, len(y))), y.ndim == 1)

    def _keep(self, coef: Floats, intercept: Floats, *, flat_y: bool, flat_coef: bool) -> None:
        """Set `coef_` and `intercept_` in scikit-learn's shapes."""
        self.coef_ = coef[:, 0].copy() if flat_coef else coef.T.copy()
        self.intercept_ = intercept[0] if flat_y else intercept
        if not self.fit_intercept:
            self.intercept_ = 0.0


class LinearClassifier(ClassifierMixin, Sparsifiable):
    classes_: Array

    @by_partition
    def decision_function(self, X: Any) -> Floats:
        """Each row's score for each class, or with two classes for the second.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (n_samples, n_features)
            Finite numbers, in the columns of the fit.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_classes)
        """
        raw = self._raw(X)
        return raw[:, 0] if raw.shape[1] == 1 else raw

    @by_partition
    def predict(self, X: Any) -> Array:
        """The class of the highest score, for each row.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (n_samples, n_features)
            Finite numbers, in the columns of the fit.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        raw = self.decision_function(X)
        return self.classes_.take(raw > 0 if raw.ndim == 1 else raw.argmax(axis=1))
