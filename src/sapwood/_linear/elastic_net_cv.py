"""`ElasticNetCV` and `LassoCV`, which choose their own penalty."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import column_or_1d

from sapwood._core import parameters as allow
from sapwood._core.arrays import Floats
from sapwood._core.parameters import check_parameters
from sapwood._core.threads import count_threads, interruptibly, run
from sapwood._data.moments import Moments
from sapwood._data.samples import Samples
from sapwood._linear.convex.descriptions import (
    ELASTIC,
    ELASTIC_CV,
    ELASTIC_CV_FITTED,
    ELASTIC_FITTED,
)
from sapwood._linear.convex.path import ByMoments, Path, Settings, suits_moments, tracer_for
from sapwood._linear.elastic_net import Elastic
from sapwood._linear.paths import (
    GRID_RULES,
    SOLVER_RULES,
    alpha_grid,
    enet_path,
    lasso_path,
    settings_of,
)
from sapwood._linear.squares.routes import is_long
from sapwood._linear.validation import Folds, Validating, merge, moments_of_test_sets, split_samples

_RULES = SOLVER_RULES | GRID_RULES | {"verbose": allow.VERBOSE}
_RATIO = allow.number(0, 1, "[]")
_WORTH_THREADS = 50  # columns


@dataclass(eq=False, repr=False, kw_only=True)
class _ElasticCV(Validating, Elastic):
    eps: float = 1e-3
    alphas: Any = 100
    precompute: Any = "auto"
    cv: Any = None
    verbose: int = 0

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Choose the penalty, and find the coefficients.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (n_samples, n_features)
            Finite numbers.
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), default=None
            The rows' weights, in the fits and in the errors.
        groups : array-like of shape (n_samples,), default=None
            Passed to the splitter in `cv`.

        Returns
        -------
        self
        """
        check_parameters(self, _RULES)
        self._fit_with(partial(self._learn, self._l1_ratios(), groups), X, y, sample_weight)
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = False
        return tags

    def _l1_ratios(self) -> list[float]:
        return [1.0]

    def _learn(self, l1_ratios: list[float], groups: Any, samples: Samples, flat_y: bool) -> None:
        if samples.Y.shape[1] > 1:
            raise ValueError(f"{type(self).__name__} takes one target, not multi-task outputs.")
        y = samples.Y[:, 0] if flat_y else column_or_1d(samples.Y, warn=True)
        folds = split_samples(self.cv, samples, y, groups)
        work = partial(self._choose, samples, folds, l1_ratios)
        grids, errors, l1_ratio, fit = interruptibly(work, long=is_long(samples))
        self._keep_fits([fit], flat_y=True)
        self.mse_path_ = np.squeeze(np.moveaxis(errors, 0, -1))
        is_shared = len(l1_ratios) == 1 or np.ndim(self.alphas)
        self.alphas_ = grids[0] if is_shared else grids
        if isinstance(self, ElasticNetCV):
            self.l1_ratio_ = l1_ratio

    def _choose(
        self, samples: Samples, folds: Folds, l1_ratios: list[float]
    ) -> tuple[Floats, Floats, float, Path]:
        settings, parts = settings_of(self), None
        if suits_moments(samples, many=True):
            parts = moments_of_test_sets(samples, folds, settings.threads)
        whole = (
            ByMoments(merge(parts), settings)
            if parts
            else tracer_for(samples, settings, many=False)
        )
        grids = np.array([alpha_grid(self, whole, l1_ratio) for l1_ratio in l1_ratios])
        errors, converged = _fold_errors(folds, parts, settings, grids, l1_ratios)
        best = np.unravel_index(errors.mean(axis=0).argmin(), grids.shape)
        self.alpha_, l1_ratio = float(grids[best]), l1_ratios[best[0]]
        # With the moments at hand, the path down to an answer is the cheapest way to it.
        alphas = grids[best[0], (0 if parts else best[1]) : best[1] + 1]
        fit = whole.trace(0, alphas, l1_ratio, None)
        return grids, errors, l1_ratio, fit._replace(converged=fit.converged and converged)


def _fold_errors(
    folds: Folds,
    parts: list[Moments] | None,
    settings: Settings,
    grids: Floats,
    ratios: list[float],
) -> tuple[Floats, bool]:
    """Mean squared errors by fold, L1 ratio and alpha, and whether every fit converged."""

    def validate(index: int) -> list[tuple[Floats, bool]]:
        (train, test), own = folds[index], settings._replace(threads=count_threads(None))
        tracer = ByMoments(merge(parts, index), own) if parts else tracer_for(train, own, many=True)
        known = parts[index] if parts else None
        return [tracer.errors(*pair, test, known) for pair in zip(grids, ratios, strict=True)]

    is_trivial = parts and folds[0][0].n_features < _WORTH_THREADS
    results = run(validate, range(len(folds)), 1 if is_trivial else settings.threads)
    errors = np.array([[errors for errors, _ in fold] for fold in results])
    return errors, all(converged for fold in results for _, converged in fold)


@dataclass(eq=False, repr=False, kw_only=True)
class ElasticNetCV(_ElasticCV):
    __doc__ = f"""`ElasticNet`, with `alpha` and `l1_ratio` chosen by cross-validation.

Parameters
----------
l1_ratio : float or list of float, default=0.5
    The L1 shares to try.
{ELASTIC_CV}
{ELASTIC}

Attributes
----------
l1_ratio_ : float
    The chosen share.
{ELASTIC_CV_FITTED}
{ELASTIC_FITTED}
"""

    l1_ratio: Any = 0.5
    path = staticmethod(enet_path)

    def _l1_ratios(self) -> list[float]:
        check_parameters(self, {"l1_ratio": _RATIO | allow.several(_RATIO)})
        return [float(ratio) for ratio in np.ravel(self.l1_ratio)]


@dataclass(eq=False, repr=False, kw_only=True)
class LassoCV(_ElasticCV):
    __doc__ = f"""`Lasso`, with `alpha` chosen by cross-validation.

Parameters
----------
{ELASTIC_CV}
{ELASTIC}

Attributes
----------
{ELASTIC_CV_FITTED}
{ELASTIC_FITTED}

Examples
--------
>>> from sapwood.linear_model import LassoCV
>>> LassoCV(alphas=[1, 0.01], cv=2).fit([[0], [2], [1], [3]], [1, 5, 3, 7]).alpha_
0.01
"""

    path = staticmethod(lasso_path)
