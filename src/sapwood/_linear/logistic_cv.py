"""`LogisticRegressionCV`, which chooses its own penalty."""

import math
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any, Self

import numpy as np

from sapwood._core import parameters as allow
from sapwood._core.arrays import Array, Floats
from sapwood._core.parameters import check_parameters
from sapwood._core.threads import count_threads, interruptibly, run
from sapwood._data.numeric import fitting, learn_numbers
from sapwood._data.samples import Samples
from sapwood._linear.classifiers import is_long
from sapwood._linear.convex.descriptions import CLASSES, CLASSES_FITTED, LOGISTIC_SOLVER
from sapwood._linear.logistic import LOGISTIC_RULES, Fit, Logistic, LogisticRegression
from sapwood._linear.validation import Folds, Validating, scorer_for, split_samples

_UNSET = allow.one_of("warn")
_RULES = LOGISTIC_RULES | {
    "penalty": allow.one_of("l1", "l2", "elasticnet", "deprecated"),
    "Cs": allow.integer(1) | allow.several(allow.number(0, ends="(]")),
    "alphas": allow.integer(1) | allow.several(allow.number(0)),
    "l1_ratios": allow.NONE | _UNSET | allow.several(allow.number(0, 1, "[]")),
    "scoring": allow.NONE | allow.instance("a scorer's name", str) | allow.FUNCTION,
    "refit": allow.BOOLEAN,
    "use_legacy_attributes": allow.BOOLEAN | _UNSET,
}
_DEFAULT_COUNT = 10
_LEAST_LOG = math.log(np.finfo(float).eps)  # where scikit-learn clips
_WORTH_THREADS = 100_000  # cells x outputs
_METRICS_OF_PROBABILITIES = {
    "neg_brier_score": "brier_score_loss",
    "d2_brier_score": "d2_brier_score",
    "d2_log_loss_score": "d2_log_loss_score",
}


def _told_the_classes(scoring: Any, classes: Array) -> Any:
    """A scorer that needs every class is given them, as a fold may lack some."""
    if not isinstance(scoring, str) or scoring not in _METRICS_OF_PROBABILITIES:
        return scoring
    from sklearn import metrics  # slow to import

    return metrics.make_scorer(
        getattr(metrics, _METRICS_OF_PROBABILITIES[scoring]),
        response_method="predict_proba",
        greater_is_better=not scoring.startswith("neg_"),
        labels=classes,
    )


@dataclass(eq=False, repr=False, kw_only=True)
class LogisticRegressionCV(Validating, Logistic):
    __doc__ = f"""`LogisticRegression`, with `C` and `l1_ratio` chosen by cross-validation.

Parameters
----------
Cs : int or array-like, default=10
    The values of `C` to try, or how many: they then rise by equal factors from 1e-4 to 1e4.
alphas : int or array-like, default=10
    Another way to give `Cs`, as their inverses. Set only one of the two.
l1_ratios : array-like, default=None
    The L1 shares to try. None means only 0.
cv : int, splitter or iterable of (train, test), default=None
    The folds. None means 5, stratified, in the order of the rows.
scoring : str or callable, default=None
    A scikit-learn scorer or its name, which `score` uses too. None is accuracy.
refit : bool, default=True
    Whether to fit all rows at the best mean score. If not, each fold's best model is averaged.
use_legacy_attributes : bool, default=True
    Whether the attributes take scikit-learn's older shapes, given in brackets below.
{LOGISTIC_SOLVER}
{CLASSES}

Attributes
----------
C_, l1_ratio_ : float
    The chosen values; the first of equals wins. (Repeated for each row of `coef_`.)
alpha_ : float
    The inverse of the chosen `C`. Without `refit`, the mean of the inverses of the folds' choices.
Cs_, alphas_, l1_ratios_ : ndarray
    The values that were tried.
scores_, n_iter_ : ndarray of shape (n_folds, n_l1_ratios, n_cs)
    Each fit's score and steps. (By fold, C and, if `l1_ratios` is given, ratio. `scores_` has
    that array under each class of `coef_`, and `n_iter_` has a first axis of length 1.)
coefs_paths_ : ndarray of shape (n_folds, n_l1_ratios, n_cs, n_classes, n_features + 1)
    Each fit's coefficients, and then its intercept if it has one. (By class, as `scores_` is.)
{CLASSES_FITTED}
"""

    Cs: Any = _DEFAULT_COUNT
    alphas: Any = _DEFAULT_COUNT
    l1_ratios: Any = "warn"
    cv: Any = None
    scoring: Any = "warn"
    refit: bool = True
    use_legacy_attributes: Any = "warn"

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Choose the penalty, and find the coefficients.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (n_samples, n_features)
            Finite numbers.
        y : array-like of shape (n_samples,)
            The classes.
        sample_weight : array-like of shape (n_samples,), default=None
            The rows' weights, in the fits and in the scores.
        groups : array-like of shape (n_samples,), default=None
            Passed to the splitter in `cv`.

        Returns
        -------
        self
        """
        check_parameters(self, _RULES)
        Cs, alphas = self._grid()
        has_ratios = self.l1_ratios is not None and not isinstance(self.l1_ratios, str)
        asked = list(self.l1_ratios) if has_ratios else [None]
        ratios = np.array([self._ratio_in_effect(ratio) for ratio in asked], float)
        with fitting(self, X) as X:
            samples, given = self._label(X, y, sample_weight)
            # Class weights shape the fits, and not the scores.
            scored = Samples.of(X, samples.Y, given)
            folds = split_samples(
                self.cv, scored, self.classes_[samples.Y[:, 0]], groups, classes=True
            )
            folds = [(samples.take(train.row_numbers()), test) for train, test in folds]
            work = partial(self._validate, folds, Cs, ratios)
            paths, scores, fits = interruptibly(work, long=is_long(samples))
            if np.isnan(scores.mean(axis=0)).all():
                raise ValueError("No C has a score: the scorer gave NaN for every one.")
            if self.refit:
                self._warn([*fits, self._refit(samples, paths, scores, Cs, alphas, ratios)])
            else:
                self._average(paths, scores, Cs, alphas, ratios)
                self._warn(fits)
            steps = np.reshape([fit.outcome.steps for fit in fits], scores.shape).astype(np.int32)
            self.Cs_, self.alphas_, self.l1_ratios_ = Cs, alphas, np.array(asked)
            self.coefs_paths_: Any = paths if self.fit_intercept else paths[..., :-1]
            self.scores_: Any = scores
            self.n_iter_ = steps
            if self.use_legacy_attributes:
                self._take_older_shapes(has_ratios)
        return self

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The score that `scoring` names, on these rows."""
        if self._scoring is None:
            return float(super().score(X, y, sample_weight))
        from sklearn.metrics import get_scorer  # slow to import

        weighted = {} if sample_weight is None else {"sample_weight": sample_weight}
        return float(get_scorer(self._scoring)(self, X, y, **weighted))

    def _grid(self) -> tuple[Floats, Floats]:
        """The values of C to try, and their inverses."""
        by_alpha = not np.array_equal(self.alphas, _DEFAULT_COUNT)
        if by_alpha and not np.array_equal(self.Cs, _DEFAULT_COUNT):
            raise ValueError("Set either Cs or alphas, which are 1 / Cs, and not both.")
        given = self.alphas if by_alpha else self.Cs
        if isinstance(given, Integral):
            given, by_alpha = np.logspace(-4, 4, int(given)), False
        with np.errstate(divide="ignore"):
            values, inverses = np.array(given, float), 1 / np.array(given, float)
        return (inverses, values) if by_alpha else (values, inverses)

    @property
    def _scoring(self) -> Any:
        return None if self.scoring == "warn" else self.scoring

    def _validate(
        self, folds: Folds, Cs: Floats, ratios: Floats
    ) -> tuple[Floats, Floats, list[Fit]]:
        """Points and scores by fold, ratio and C, and the fits in that order."""
        rising = np.argsort(Cs)

        def validate(fold: tuple[Samples, Samples]) -> list[tuple[Fit, float]]:
            design, codes = self._prepare(fold[0], count_threads(None))
            fits: list[Fit] = []
            for ratio in ratios:
                path = list(self._trace(design, codes, Cs[rising].tolist(), ratio))
                fits += [path[place] for place in np.argsort(rising)]
            return list(zip(fits, self._score_fits(fits, fold[1]), strict=True))

        n_outputs = len(self.classes_) if len(self.classes_) > 2 else 1
        is_large = folds[0][0].X.size * n_outputs > _WORTH_THREADS
        threads = count_threads(self.n_jobs) if is_large else 1
        fits, scores = zip(
            *(pair for fold in run(validate, folds, threads) for pair in fold), strict=True
        )
        shape = len(folds), len(ratios), len(Cs)
        points = np.array([np.column_stack(fit[:2]) for fit in fits])
        return points.reshape(*shape, *points.shape[1:]), np.reshape(scores, shape), list(fits)

    def _score_fits(self, fits: list[Fit], test: Samples) -> list[float]:
        (X, codes, weights), model = test.gather(), LogisticRegression()
        learn_numbers(model, X)
        # A named scorer may need to know the positive class, which numbers make plain.
        model.classes_ = self.classes_ if callable(self._scoring) else np.arange(len(self.classes_))
        y, scores = model.classes_[codes[:, 0]], []
        scoring = _told_the_classes(self._scoring, model.classes_)
        for model.coef_, model.intercept_, *_ in fits:
            if self._scoring in (None, "accuracy"):
                scores.append(np.average(model.predict(X) == y, weights=weights))
            elif self._scoring == "neg_log_loss":  # scikit-learn's fails where a fold lacks a class
                own = model.predict_log_proba(X)[np.arange(len(y)), y]
                scores.append(np.average(np.maximum(own, _LEAST_LOG), weights=weights))
            else:
                scores.append(scorer_for(scoring, test)(model, X, y))
        return scores

    def _refit(
        self,
        samples: Samples,
        paths: Floats,
        scores: Floats,
        Cs: Floats,
        alphas: Floats,
        ratios: Floats,
    ) -> Fit:
        C, ratio = np.unravel_index(np.nanargmax(scores.mean(axis=0).T), (len(Cs), len(ratios)))
        self.C_: Any = float(Cs[C])
        self.alpha_ = float(alphas[C])
        self.l1_ratio_: Any = float(ratios[ratio])
        start = paths[:, ratio, C].mean(axis=0)

        def work() -> Fit:
            design, codes = self._prepare(samples, count_threads(self.n_jobs))
            return next(
                self._trace(design, codes, [self.C_], self.l1_ratio_, (start[:, :-1], start[:, -1]))
            )

        fit = interruptibly(work, long=is_long(samples))
        self.coef_, self.intercept_ = fit.coef, fit.intercept
        return fit

    def _average(
        self, paths: Floats, scores: Floats, Cs: Floats, alphas: Floats, ratios: Floats
    ) -> None:
        best = np.nanargmax(scores.swapaxes(1, 2).reshape(len(scores), -1), axis=1)
        C, ratio = np.divmod(best, len(ratios))
        self.C_, self.l1_ratio_ = float(Cs[C].mean()), float(ratios[ratio].mean())
        self.alpha_ = float(alphas[C].mean())
        point = paths[np.arange(len(paths)), ratio, C].mean(axis=0)
        self.coef_, self.intercept_ = point[:, :-1].copy(), point[:, -1].copy()

    def _take_older_shapes(self, has_ratios: bool) -> None:
        def by_c(table: Any) -> Any:
            return table.swapaxes(1, 2) if has_ratios else table[:, 0]

        labels = self.classes_[-len(self.coef_) :].tolist()
        paths, scores = by_c(self.coefs_paths_), by_c(self.scores_)
        self.coefs_paths_ = {label: paths[..., k, :] for k, label in enumerate(labels)}
        self.scores_, self.n_iter_ = dict.fromkeys(labels, scores), by_c(self.n_iter_)[None]
        self.C_, self.l1_ratio_ = (
            np.full(len(labels), self.C_),
            np.full(len(labels), self.l1_ratio_),
        )
