"""`LinearRegression` and `Ridge`."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from sapwood._core import parameters as allow
from sapwood._core.arrays import Floats, is_dask
from sapwood._core.caller import warn
from sapwood._core.parameters import check_parameters
from sapwood._core.threads import count_threads, interruptibly
from sapwood._data.moments import Moments
from sapwood._data.samples import Samples
from sapwood._linear.partitioned import fit_partitions
from sapwood._linear.sharing import SharingRegressor
from sapwood._linear.squares.problem import Problem, Settings
from sapwood._linear.squares.routes import is_long, pose, solve

_SHARED_RULES = {
    "fit_intercept": allow.BOOLEAN,
    "copy_X": allow.BOOLEAN,
    "positive": allow.BOOLEAN,
    "n_jobs": allow.N_JOBS,
}
_PLAIN_RULES = _SHARED_RULES | {"tol": allow.NONE | allow.number(0)}
_RIDGE_RULES = _SHARED_RULES | {
    "alpha": allow.number(0) | allow.SEQUENCE,
    "max_iter": allow.NONE | allow.integer(1),
    "tol": allow.number(0),
    "solver": allow.one_of("auto", "svd", "cholesky", "lsqr", "sparse_cg", "sag", "saga", "lbfgs"),
    "random_state": allow.RANDOM_STATE,
}
_TIGHTEST = 1e-14


class _LeastSquares(SharingRegressor):
    positive: bool

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Find the coefficients.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (n_samples, n_features)
            Finite numbers. A Dask array or frame is read partition by partition.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            The targets.
        sample_weight : array-like of shape (n_samples,), default=None
            A weight of k counts as k copies of the row.

        Returns
        -------
        self
        """
        check_parameters(self, self._rules)
        if is_dask(X):
            fit_partitions(self, X, y, sample_weight)
        else:
            self._fit_with(self._learn, X, y, sample_weight)
        return self

    def _learn(self, samples: Samples, flat_y: bool, problem: Problem | None = None) -> None:
        """`problem` is that of `samples`, if it has been posed."""
        raise NotImplementedError

    def _settings(self) -> Settings:
        raise NotImplementedError

    def _solve(
        self, samples: Samples, alpha: float | Floats, problem: Problem | None
    ) -> tuple[Problem, Floats, Floats]:
        if problem is None:
            return solve(samples, self._settings(), alpha, positive=self.positive)
        return problem, *problem.fit(alpha, positive=self.positive)

    def _learn_each(
        self, models: list[Any], samples: Samples, moments: Moments | None, flat_y: bool
    ) -> None:
        problem: Problem | None = None
        if moments is not None or len(models) > 1:
            work = partial(pose, samples, self._settings(), moments)
            problem = interruptibly(work, long=is_long(samples))
        for model in models:
            model._learn(samples, flat_y, problem)


@dataclass(eq=False, repr=False, kw_only=True)
class LinearRegression(_LeastSquares):
    """Ordinary least squares.

    Columns may have any units and offsets. Where several answers fit equally well, it gives the
    one of smallest norm, in the columns' own units and without the intercept.

    Parameters
    ----------
    fit_intercept : bool, default=True
        Whether to fit an intercept.
    copy_X : bool, default=True
        Has no effect: `X` is never changed.
    tol : float, default=None
        A column counts as dependent when the others explain all but this share of its spread.
        None means as little as rounding can account for. Where a large sparse `X` is solved by
        iteration, this is the scaled gradient to reach, as a share of the first; None is 1e-10.
    n_jobs : int, default=None
        The number of threads. None means every usable core. It does not change the result.
    positive : bool, default=False
        Whether to keep every coefficient at zero or above.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
        The coefficients.
    intercept_ : float or ndarray of shape (n_targets,)
        The intercept, or 0.0 if none is fitted.
    rank_ : int
        The rank of the centred `X`. Only for dense `X` without `positive`.
    singular_ : ndarray of shape (min(n_samples, n_features),)
        The singular values of the centred, weighted `X`; zero beyond `rank_`. Set with `rank_`.
    n_features_in_ : int
        The number of columns in the fit.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they all had text names.

    Examples
    --------
    >>> from sapwood.linear_model import LinearRegression
    >>> LinearRegression().fit([[0, 0], [1, 1], [2, 2]], [1, 3, 5]).coef_
    array([1., 1.])
    """

    fit_intercept: bool = True
    copy_X: bool = True
    tol: float | None = None
    n_jobs: int | None = None
    positive: bool = False

    _rules = _PLAIN_RULES

    def _settings(self) -> Settings:
        tolerance = Settings.tolerance if self.tol is None else max(self.tol, _TIGHTEST)
        return Settings(self.fit_intercept, count_threads(self.n_jobs), self.tol or 0, tolerance)

    def _learn(self, samples: Samples, flat_y: bool, problem: Problem | None = None) -> None:
        has_rank = not (self.positive or sparse.issparse(samples.X))

        def work(posed: Problem | None) -> tuple[Problem, Floats, Floats, Floats | None]:
            solved, coef, intercept = self._solve(samples, 0.0, posed)
            return solved, coef, intercept, solved.singular_values() if has_rank else None

        problem, coef, intercept, singular = interruptibly(
            partial(work, problem), long=is_long(samples)
        )
        warn_if_short(problem)
        self._keep(coef, intercept, flat_y=flat_y, flat_coef=flat_y)
        if singular is not None:
            self.rank_ = len(singular)
            self.singular_ = np.zeros(min(max(len(samples), len(samples.Y)), samples.n_features))
            self.singular_[: self.rank_] = singular


@dataclass(eq=False, repr=False, kw_only=True)
class Ridge(_LeastSquares):
    """Least squares with a penalty: minimises ``|y - X @ coef - intercept|^2 + alpha * |coef|^2``.

    Parameters
    ----------
    alpha : float or array-like of shape (n_targets,), default=1.0
        The penalty, for all targets or for each. Zero gives `LinearRegression`'s answer.
    fit_intercept : bool, default=True
        Whether to fit an intercept, which is not penalised.
    copy_X : bool, default=True
        Has no effect: `X` is never changed.
    max_iter : int, default=None
        The most steps for each target, where a large sparse `X` is solved by iteration.
    tol : float, default=1e-4
        Iteration ends when the scaled gradient has fallen to ``tol**2`` of the first.
    solver : str, default="auto"
        Any of scikit-learn's names. All reach the same optimum by the route that suits the data.
    positive : bool, default=False
        Whether to keep every coefficient at zero or above.
    random_state : int or RandomState, default=None
        Has no effect: no route is random.
    n_jobs : int, default=None
        The number of threads. None means every usable core. It does not change the result.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
        The coefficients.
    intercept_ : float or ndarray of shape (n_targets,)
        The intercept, or 0.0 if none is fitted.
    n_iter_ : ndarray of shape (n_targets,)
        The steps taken for each target. A direct solve counts as one.
    solver_ : {"cholesky", "qr", "sparse_cg", "active_set"}
        The route that was taken.
    n_features_in_ : int
        The number of columns in the fit.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they all had text names.

    Examples
    --------
    >>> from sapwood.linear_model import Ridge
    >>> Ridge(alpha=2.0).fit([[0], [1], [2]], [1, 3, 5]).coef_
    array([1.])
    """

    alpha: Any = field(default=1.0, kw_only=False)
    fit_intercept: bool = True
    copy_X: bool = True
    max_iter: int | None = None
    tol: float = 1e-4
    solver: str = "auto"
    positive: bool = False
    random_state: Any = None
    n_jobs: int | None = None

    _rules = _RIDGE_RULES
    _path_parameters = frozenset({"alpha"})

    def _learn(self, samples: Samples, flat_y: bool, problem: Problem | None = None) -> None:
        alphas, n_targets = read_alphas(self, "alpha"), samples.Y.shape[1]
        if len(alphas) not in (1, n_targets):
            raise ValueError(
                "Number of targets and number of penalties do not correspond: "
                f"{len(alphas)} != {n_targets}"
            )
        work = partial(self._solve, samples, alphas, problem)
        problem, coef, intercept = interruptibly(work, long=is_long(samples))
        warn_if_short(problem)
        self._keep(coef, intercept, flat_y=flat_y, flat_coef=n_targets == 1)
        self.solver_ = problem.method
        steps = problem.iterations
        self.n_iter_ = np.ones(n_targets, np.int32) if steps is None else steps.copy()

    def _settings(self) -> Settings:
        threads, tolerance = count_threads(self.n_jobs), max(self.tol**2, _TIGHTEST)
        return Settings(self.fit_intercept, threads, 0.0, tolerance, self.max_iter)

    def _trace(
        self, samples: Samples, alphas: Floats, moments: Moments | None = None
    ) -> tuple[Floats, Floats]:
        """Coefficients (alphas, features, targets) and intercepts (alphas, targets)."""

        def work() -> tuple[Problem, list[tuple[Floats, Floats]]]:
            problem = pose(samples, self._settings(), moments)
            return problem, [problem.fit(alpha, positive=self.positive) for alpha in alphas]

        problem, fits = interruptibly(work, long=is_long(samples))
        warn_if_short(problem)
        coefs, intercepts = zip(*fits, strict=True)
        return np.array(coefs), np.array(intercepts)


def read_alphas(estimator: Any, name: str) -> Floats:
    """A parameter that holds one penalty or several."""
    value = getattr(estimator, name)
    alphas = np.ravel(value)
    if not (
        len(alphas) and alphas.dtype.kind in "fiub" and 0 <= alphas.min() <= alphas.max() < np.inf
    ):
        raise allow.ParameterError(
            f"The {name!r} parameter of {type(estimator).__name__} must hold finite numbers of at "
            f"least 0. Got {value!r} instead."
        )
    return alphas.astype(np.float64)


def warn_if_short(problem: Problem) -> None:
    if not problem.converged:
        warn(
            "Conjugate gradients stopped short of the tolerance: the columns are nearly dependent. "
            "Use Ridge with a larger alpha or max_iter, or pass X as a dense array.",
            ConvergenceWarning,
        )
