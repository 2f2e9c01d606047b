"""`ElasticNet` and `Lasso`."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.utils.metadata_routing import UNUSED

from sapwood._core.arrays import Floats, is_dask
from sapwood._core.parameters import BOOLEAN, Rule, check_parameters, number
from sapwood._core.threads import interruptibly
from sapwood._data.moments import Moments
from sapwood._data.samples import Samples
from sapwood._linear.base import SquaresRegressor
from sapwood._linear.convex.descriptions import ELASTIC, ELASTIC_FITTED, WARM_START
from sapwood._linear.convex.path import ByMoments, Path, tracer_for
from sapwood._linear.least_squares import Ridge
from sapwood._linear.partitioned import fit_partitions
from sapwood._linear.paths import SOLVER_RULES, enet_path, lasso_path, settings_of, warn_if_open
from sapwood._linear.sharing import SharingRegressor
from sapwood._linear.squares.routes import is_long

_RULES = SOLVER_RULES | {"alpha": number(0), "l1_ratio": number(0, 1, "[]"), "warm_start": BOOLEAN}


@dataclass(eq=False, repr=False, kw_only=True)
class Elastic(SquaresRegressor):
    fit_intercept: bool = True
    precompute: Any = False
    copy_X: bool = True
    max_iter: int = 1000
    tol: float = 1e-4
    positive: bool = False
    random_state: Any = None
    selection: str = "cyclic"
    n_jobs: int | None = None

    def _keep_fits(self, fits: list[Path], *, flat_y: bool, step: int = -1) -> None:
        """One step of each target's path."""
        warn_if_open(all(fit.converged for fit in fits))
        last = [
            (fit.coefs[step], fit.intercepts[step], fit.gaps[step], fit.steps[step]) for fit in fits
        ]
        coefs, intercepts, gaps, steps = map(np.array, zip(*last, strict=True))
        self._keep(coefs.T, intercepts, flat_y=flat_y, flat_coef=len(fits) == 1)
        self.dual_gap_ = gaps if len(fits) > 1 else gaps[0]
        self.n_iter_ = steps.tolist() if len(fits) > 1 else int(steps[0])


@dataclass(eq=False, repr=False, kw_only=True)
class _AtOneAlpha(Elastic, SharingRegressor):
    alpha: float = field(default=1.0, kw_only=False)
    warm_start: bool = False

    __metadata_request__fit: ClassVar = {"check_input": UNUSED}
    _rules: ClassVar[dict[str, Rule]] = _RULES
    _path_parameters = frozenset({"alpha"})

    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        """Find the coefficients.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (n_samples, n_features)
            Finite numbers. A Dask array or frame is read partition by partition.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            Each target is fitted on its own.
        sample_weight : array-like of shape (n_samples,), default=None
            A weight of k counts as k copies of the row.
        check_input : bool, default=True
            Has no effect.

        Returns
        -------
        self
        """
        check_parameters(self, self._rules)
        start = getattr(self, "coef_", None) if self.warm_start else None
        if is_dask(X):
            fit_partitions(self, X, y, sample_weight)
        else:
            self._fit_with(partial(self._learn, start), X, y, sample_weight)
        return self

    @property
    def sparse_coef_(self) -> Any:
        """`coef_` as a sparse matrix."""
        return sparse.csr_matrix(np.atleast_2d(self.coef_))

    def _learn(self, start: Floats | None, samples: Samples, flat_y: bool) -> None:
        shape = samples.Y.shape[1], samples.n_features
        if start is not None and (start := np.array(start, float, ndmin=2)).shape != shape:
            raise ValueError(f"warm_start needs coef_ of shape {shape}. Got {start.shape}.")
        self._keep_fits(self._trace(samples, np.array([self.alpha], float), start), flat_y=flat_y)

    def _learn_each(
        self, models: list[Any], samples: Samples, moments: Moments | None, flat_y: bool
    ) -> None:
        alphas = np.array([model.alpha for model in models], float)
        falling = np.argsort(-alphas)
        for places in filter(len, np.split(falling, [np.count_nonzero(alphas)])):
            paths = self._trace(samples, alphas[places], None, moments)
            for step, place in enumerate(places):
                models[place]._keep_fits(paths, flat_y=flat_y, step=step)

    def _trace(
        self, samples: Samples, alphas: Floats, start: Floats | None, moments: Moments | None = None
    ) -> list[Path]:
        """For each target."""
        l1_ratio, targets = self.l1_ratio, range(samples.Y.shape[1])
        if not alphas[0] * l1_ratio:
            return self._trace_ridge(samples, alphas, moments)

        def work() -> list[Path]:
            settings, many = settings_of(self), len(targets) * len(alphas) > 2
            tracer = (
                ByMoments(moments, settings, len(targets))
                if moments
                else tracer_for(samples, settings, many=many)
            )
            starts = [None] * len(targets) if start is None else start
            return [tracer.trace(k, alphas, l1_ratio, starts[k]) for k in targets]

        return interruptibly(work, long=is_long(samples))

    def _trace_ridge(self, samples: Samples, alphas: Floats, moments: Moments | None) -> list[Path]:
        """With no L1 term, least squares has surer routes."""
        weight = moments.weight if moments else len(samples)
        if not moments and samples.weights is not None:
            weight = samples.weights[samples.row_numbers()].sum()
        ridge = Ridge(fit_intercept=self.fit_intercept, positive=self.positive, n_jobs=self.n_jobs)
        coefs, intercepts = ridge._trace(samples, alphas * weight, moments)
        rest = np.zeros(len(alphas)), np.ones(len(alphas), int), True
        return [Path(coefs[..., k], intercepts[:, k], *rest) for k in range(samples.Y.shape[1])]


@dataclass(eq=False, repr=False, kw_only=True)
class ElasticNet(_AtOneAlpha):
    __doc__ = f"""Least squares with an L1 and an L2 penalty. Columns need no scaling for its sake.

It minimises ``mean(error**2) / 2 + alpha * (r * sum(|coef|) + (1 - r) * sum(coef**2) / 2)``,
where r is `l1_ratio`.

Parameters
----------
alpha : float, default=1.0
l1_ratio : float, default=0.5
{WARM_START}
{ELASTIC}

Attributes
----------
{ELASTIC_FITTED}

Examples
--------
>>> from sapwood.linear_model import ElasticNet
>>> ElasticNet(alpha=1.0).fit([[-1], [1]], [-2, 2]).coef_.round(6)
array([1.])
"""

    l1_ratio: float = 0.5
    path = staticmethod(enet_path)


@dataclass(eq=False, repr=False, kw_only=True)
class Lasso(_AtOneAlpha):
    __doc__ = f"""Least squares with an L1 penalty, which leaves the less useful columns at zero.

It minimises ``mean(error**2) / 2 + alpha * sum(|coef|)``. Columns need no scaling for its sake.

Parameters
----------
alpha : float, default=1.0
{WARM_START}
{ELASTIC}

Attributes
----------
{ELASTIC_FITTED}

Examples
--------
>>> from sapwood.linear_model import Lasso
>>> Lasso(alpha=0.5).fit([[-1, 0], [1, 0.1]], [-2, 2]).coef_.round(6)
array([1.5, 0. ])
"""

    l1_ratio: ClassVar[float] = 1.0
    path = staticmethod(lasso_path)
