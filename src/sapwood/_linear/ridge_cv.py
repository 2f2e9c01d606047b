"""`RidgeCV`: ridge regression that chooses its own penalty."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin

from sapwood._core import parameters as allow
from sapwood._core.arrays import Floats
from sapwood._core.parameters import check_parameters
from sapwood._core.threads import count_threads, interruptibly
from sapwood._data.numeric import learn_numbers
from sapwood._data.samples import Samples
from sapwood._linear.base import SquaresRegressor
from sapwood._linear.least_squares import Ridge, read_alphas, warn_if_short
from sapwood._linear.squares.problem import Problem, Settings
from sapwood._linear.squares.routes import is_long, pose
from sapwood._linear.validation import (
    Folds,
    Scorer,
    Validating,
    merge,
    refuse_groups,
    scorer_for,
    split_samples,
    tall_moments,
)

_RULES = {
    "alphas": allow.number(0) | allow.SEQUENCE,
    "fit_intercept": allow.BOOLEAN,
    "scoring": allow.NONE | allow.instance("a scorer's name", str) | allow.FUNCTION,
    "gcv_mode": allow.NONE | allow.one_of("auto", "svd", "eigen"),
    "store_cv_results": allow.BOOLEAN,
    "alpha_per_target": allow.BOOLEAN,
    "n_jobs": allow.N_JOBS,
}


@dataclass(eq=False, repr=False, kw_only=True)
class RidgeCV(Validating, SquaresRegressor):
    """Ridge regression with `alpha` chosen by cross-validation.

    By default each row is left out in turn, which takes one more pass over the data and no refits.

    Parameters
    ----------
    alphas : array-like of shape (n_alphas,), default=(0.1, 1.0, 10.0)
        The penalties to try. The first of equals wins. Zero is allowed only with `cv`.
    fit_intercept : bool, default=True
        Whether to fit an intercept, which is not penalised.
    scoring : str or callable, default=None
        A scikit-learn scorer or its name. None is negative mean squared error when leaving one
        out, and R² with `cv`.
    cv : int, splitter or iterable of (train, test), default=None
        The folds. None leaves out one row at a time, with all of its weight.
    gcv_mode : {"auto", "svd", "eigen"}, default=None
        Has no effect: the route is chosen by shape and conditioning.
    store_cv_results : bool, default=False
        Whether to keep `cv_results_`. Only without `cv`.
    alpha_per_target : bool, default=False
        Whether each target chooses its own penalty. Only without `cv`.
    n_jobs : int, default=None
        The number of threads. None means every usable core. It does not change the result.

    Attributes
    ----------
    alpha_ : float or ndarray of shape (n_targets,)
        The chosen penalty.
    best_score_ : float or ndarray of shape (n_targets,)
        Its score.
    cv_results_ : ndarray of shape (n_samples, n_alphas) or (n_samples, n_targets, n_alphas)
        Each left-out row's weighted squared error or, with `scoring`, its prediction. A row of
        weight zero has an error of 0 and a prediction of NaN.
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
        The coefficients, fitted to all rows.
    intercept_ : float or ndarray of shape (n_targets,)
        The intercept, or 0.0 if none is fitted.
    n_features_in_ : int
        The number of columns in the fit.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they all had text names.

    Examples
    --------
    >>> from sapwood.linear_model import RidgeCV
    >>> RidgeCV().fit([[0], [1], [2], [3]], [1, 3, 5, 7]).alpha_
    0.1
    """

    alphas: Any = field(default=(0.1, 1.0, 10.0), kw_only=False)
    fit_intercept: bool = True
    scoring: Any = None
    cv: Any = None
    gcv_mode: str | None = None
    store_cv_results: bool = False
    alpha_per_target: bool = False
    n_jobs: int | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Choose the penalty, and find the coefficients.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (n_samples, n_features)
            Finite numbers.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            The targets.
        sample_weight : array-like of shape (n_samples,), default=None
            The rows' weights, in the fits and in the scores.
        groups : array-like of shape (n_samples,), default=None
            Passed to the splitter in `cv`.

        Returns
        -------
        self
        """
        check_parameters(self, _RULES)
        alphas = read_alphas(self, "alphas")
        if self.cv is not None:
            for name in ("store_cv_results", "alpha_per_target"):
                if getattr(self, name):
                    raise ValueError(f"cv!=None and {name}=True are incompatible")
        elif not alphas.all():
            raise ValueError(
                "Every one of alphas must be > 0.0 to leave one out. Pass cv to try 0."
            )
        else:
            refuse_groups(groups)
        self._fit_with(partial(self._learn, alphas, groups), X, y, sample_weight)
        return self

    def _learn(self, alphas: Floats, groups: Any, samples: Samples, flat_y: bool) -> None:
        settings = Settings(self.fit_intercept, count_threads(self.n_jobs))
        if self.cv is None:
            problem, scores = self._leave_one_out(samples, settings, alphas, flat_y)
        else:
            problem, scores = self._cross_validate(samples, settings, alphas, flat_y, groups)
        if np.isnan(scores).all(axis=1).any():
            raise ValueError("No alpha has a score: the scorer gave NaN for every one.")
        best, best_scores = alphas[np.nanargmax(scores, axis=1)], np.nanmax(scores, axis=1)
        coef, intercept = interruptibly(partial(problem.fit, best), long=is_long(samples))
        warn_if_short(problem)
        self._keep(coef, intercept, flat_y=flat_y, flat_coef=len(intercept) == 1)
        self.alpha_ = best if len(best) > 1 else float(best[0])
        self.best_score_ = best_scores if len(best) > 1 else float(best_scores[0])

    def _leave_one_out(
        self, samples: Samples, settings: Settings, alphas: Floats, flat_y: bool
    ) -> tuple[Problem, Floats]:
        """The problem, and a row of scores by alpha for each choice that is to be made."""
        if len(samples) < 2:
            raise ValueError("RidgeCV needs 2 samples with weight to leave one out; got 1 sample.")
        is_kept = self.store_cv_results or self.scoring is not None
        errors = np.zeros((len(samples.Y) if is_kept else 0, samples.Y.shape[1], len(alphas)))

        def record(part: slice, part_errors: Floats) -> None:
            errors[samples.row_numbers(part)] = part_errors

        def solve() -> tuple[Problem, Floats]:
            problem = pose(samples, settings, factored=True)
            return problem, problem.leave_one_out(alphas, record if is_kept else None)

        problem, squares = interruptibly(solve, long=is_long(samples))
        if self.scoring is None:
            results, scores = np.square(errors, out=errors), -squares / len(samples)
            if not self.alpha_per_target:
                scores = scores.mean(axis=0, keepdims=True)
        else:
            if samples.weights is not None:
                with np.errstate(invalid="ignore"):
                    errors /= np.sqrt(samples.weights)[:, None, None]
            results = np.subtract(samples.Y[:, :, None], errors, out=errors)
            score, rows = self._scorer(samples), samples.row_numbers()
            choices: Any = range(len(squares)) if self.alpha_per_target or flat_y else [slice(None)]
            scores = np.array(
                [
                    [
                        score(_Echo(), results[rows, choice, k], samples.Y[rows, choice])
                        for k in range(len(alphas))
                    ]
                    for choice in choices
                ]
            )
        if self.store_cv_results:
            self.cv_results_ = results[:, 0] if flat_y else results
        return problem, scores

    def _cross_validate(
        self, samples: Samples, settings: Settings, alphas: Floats, flat_y: bool, groups: Any
    ) -> tuple[Problem, Floats]:
        folds = split_samples(self.cv, samples, samples.Y[:, 0] if flat_y else samples.Y, groups)
        problems = _fold_problems(samples, settings, folds)
        whole, scores = interruptibly(partial(next, problems), long=is_long(samples)), []
        for _, test in folds:
            problem = interruptibly(partial(next, problems), long=is_long(samples))
            fits = [
                interruptibly(partial(problem.fit, alpha), long=is_long(samples))
                for alpha in alphas
            ]
            whole.converged &= problem.converged
            scores.append(self._score_fold(test, alphas, fits, flat_y))
        return whole, np.mean(scores, axis=0)[None]

    def _score_fold(
        self, test: Samples, alphas: Floats, fits: list[tuple[Floats, Floats]], flat_y: bool
    ) -> list[float]:
        rows, score, scores = test.row_numbers(), self._scorer(test), []
        X, y = test.X[rows], test.Y[rows, 0] if flat_y else test.Y[rows]
        for alpha, (coef, intercept) in zip(alphas, fits, strict=True):
            model = Ridge(alpha, fit_intercept=self.fit_intercept, n_jobs=self.n_jobs)
            model._keep(coef, intercept, flat_y=flat_y, flat_coef=len(intercept) == 1)
            learn_numbers(model, X)
            scores.append(score(model, X, y))
        return scores

    def _scorer(self, samples: Samples) -> Scorer:
        return scorer_for(self.scoring or "r2", samples)


class _Echo(RegressorMixin, BaseEstimator):
    """Lets a scorer, which wants a model, score predictions that are already made."""

    def predict(self, predictions: Floats) -> Floats:
        return predictions


def _fold_problems(samples: Samples, settings: Settings, folds: Folds) -> Iterator[Problem]:
    """The problem on all rows, and then that on each fold's training rows."""
    parts = tall_moments(samples, folds, settings.threads)
    yield pose(samples, settings, merge(parts) if parts else None)
    for k, (train, _) in enumerate(folds):
        yield pose(train, settings, merge(parts, without=k) if parts else None)
