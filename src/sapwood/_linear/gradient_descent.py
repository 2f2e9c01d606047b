"""The textbook's gradient descent, for people who are learning it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import repeat
from typing import Any, Self

import numpy as np

from sapwood._core.arrays import Floats, Integers, read_only
from sapwood._core.checks import check_flat_target, check_weights
from sapwood._core.keys import draw_seed
from sapwood._core.parameters import (
    BOOLEAN,
    N_JOBS,
    NONE,
    RANDOM_STATE,
    check_parameters,
    integer,
    number,
)
from sapwood._core.threads import count_threads, one_blas_thread
from sapwood._data.design import Design
from sapwood._data.numeric import fitting, rows_with_weight
from sapwood._linear.base import LinearRegressor
from sapwood._linear.descent.start import check_start
from sapwood._linear.descent.textbook import Bowl, descend, shuffled_batches

_PARAMETERS = {
    "learning_rate": number(0, ends="()"),
    "max_iter": integer(1),
    "batch_size": NONE | integer(1),
    "fit_intercept": BOOLEAN,
    "random_state": RANDOM_STATE,
    "n_jobs": N_JOBS,
}


@dataclass(eq=False, repr=False, kw_only=True)
class GradientDescentRegressor(LinearRegressor):
    """Gradient descent on the mean squared error, exactly as it is taught.

    With `A` the columns of `X` and a column of ones, each step over `n` rows is
    `w -= learning_rate * (2 / n) * A.T @ (A @ w - y)`. Nothing is scaled, and nothing stops early.

    Parameters
    ----------
    learning_rate : float, default=0.01
        For a text that descends on half the mean squared error, halve its rate.
    max_iter : int, default=1000
        The number of steps. All are taken.
    batch_size : int, default=None
        The rows in each step, dealt from a shuffle. None means all of them.
    fit_intercept : bool, default=True
    random_state : int or RandomState, default=None
        For the shuffles.
    n_jobs : int, default=None
        Threads. None means every usable core. It never changes the result.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
    intercept_ : float
    loss_curve_ : ndarray of shape (n_iter_ + 1,)
        The mean squared error over all rows, at the start and after each step.
    coef_path_ : ndarray of shape (len(path_steps_), n_features)
    intercept_path_ : ndarray of shape (len(path_steps_),)
    path_steps_ : ndarray of int
        The steps after which the two paths were recorded: 0, which is the start, and all the
        others. Paths that would exceed ten million numbers keep evenly spaced steps and the last.
    n_iter_ : int
        The steps taken.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Only after a fit to a frame whose columns have text names.
    """

    learning_rate: float = 0.01
    max_iter: int = 1000
    batch_size: int | None = None
    fit_intercept: bool = True
    random_state: Any = None
    n_jobs: int | None = None

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        coef_init: Any = None,
        intercept_init: Any = None,
        batches: Any = None,
    ) -> Self:
        """Take the steps.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), default=None
            The weights of the mean.
        coef_init : array-like of shape (n_features,), default=None
        intercept_init : float, default=None
            Where to start. None means zero.
        batches : sequence of sequences of int, default=None
            The row numbers of each of the `max_iter` steps, in place of `batch_size`.

        Returns
        -------
        self

        Raises
        ------
        ValueError
            If the descent diverges, however slowly. The message gives a rate that works.
        """
        check_parameters(self, _PARAMETERS)
        with fitting(self, X) as X, one_blas_thread():
            y = check_flat_target(self, y, X.shape[0], numeric=True)
            weights = check_weights(sample_weight, len(y))
            if batches is None:  # otherwise the rows must keep their numbers
                X, y, weights = rows_with_weight(X, y, weights)
            design = Design.of(X, weights, count_threads(self.n_jobs), shift=False)
            bowl = Bowl(design, read_only(np.ascontiguousarray(y)), bool(self.fit_intercept))
            start, n_steps = self._start(coef_init, intercept_init), int(self.max_iter)
            rate, (batches, size) = float(self.learning_rate), self._batches(batches, len(y))
            self.loss_curve_, self.path_steps_, points = descend(
                bowl, start, rate, n_steps, batches, size
            )
            self.coef_path_, self.intercept_path_ = points[:, :-1], points[:, -1]
            self.coef_, self.intercept_ = points[-1, :-1].copy(), float(points[-1, -1])
            self.n_iter_ = n_steps
        return self

    def _start(self, coef: Any, intercept: Any) -> Floats:
        start = np.append(*check_start(coef, intercept, (1, self.n_features_in_)))
        if start[-1] and not self.fit_intercept:
            raise ValueError("intercept_init needs fit_intercept=True.")
        return start

    def _batches(self, given: Any, n_rows: int) -> tuple[Iterable[Integers | None], float]:
        """Each step's rows, and the count of rows that each can be trusted to average over."""
        size, n_steps = self.batch_size, int(self.max_iter)
        if given is None:
            if size is None or size >= n_rows:
                return repeat(None, n_steps), math.inf
            return shuffled_batches(n_rows, int(size), n_steps, draw_seed(self.random_state)), size
        batches = [np.asarray(batch) for batch in given]
        if size is not None:
            raise ValueError("Give either batch_size or batches, not both.")
        if len(batches) != n_steps:
            raise ValueError(f"There are {len(batches)} batches for max_iter={n_steps} steps.")
        for step, batch in enumerate(batches):
            is_list = batch.ndim == 1 and batch.size and batch.dtype.kind in "iu"
            if not (is_list and 0 <= batch.min() <= batch.max() < n_rows):
                raise ValueError(f"batches[{step}] must list row numbers from 0 to {n_rows - 1}.")
        return [batch.astype(np.int64) for batch in batches], 1  # they need not be random
