"""Linear models fitted by stochastic gradient descent."""

import math
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import log_expit
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.metaestimators import available_if

from sapwood._cluster.partitions import by_partition
from sapwood._core.arrays import Array, Floats, Matrix
from sapwood._core.caller import warn
from sapwood._core.checks import check_flat_target, check_weights
from sapwood._core.keys import draw_seed
from sapwood._core.links import log_probabilities, probabilities
from sapwood._core.parameters import (
    BOOLEAN,
    N_JOBS,
    NONE,
    RANDOM_STATE,
    VERBOSE,
    Rule,
    check_parameters,
    instance,
    integer,
    number,
    one_of,
)
from sapwood._core.threads import count_threads
from sapwood._data.classes import classes_of_stream, encode_classes, find_classes, weigh_classes
from sapwood._data.folds import hold_out
from sapwood._data.numeric import OutOfRange, fitting, rows_with_weight
from sapwood._linear.base import LinearClassifier, LinearRegressor, Sparsifiable
from sapwood._linear.descent.descriptions import CLASSIFIER, REGRESSOR
from sapwood._linear.descent.job import NO_CLASS, Position
from sapwood._linear.descent.row_losses import OF_CLASSES, OF_NUMBERS
from sapwood._linear.descent.scaling import Scaling
from sapwood._linear.descent.start import check_start
from sapwood._linear.descent.stochastic import Batch, Progress, descend

_LARGEST_TARGET = 1e145
_PARAMETERS = {
    "penalty": one_of("l2", "l1", "elasticnet") | NONE,
    "alpha": number(0),
    "l1_ratio": number(0, 1, "[]") | NONE,
    "fit_intercept": BOOLEAN,
    "max_iter": integer(1),
    "tol": number(0) | NONE,
    "shuffle": BOOLEAN,
    "verbose": VERBOSE,
    "epsilon": number(0),
    "n_jobs": N_JOBS,
    "random_state": RANDOM_STATE,
    "learning_rate": one_of("constant", "optimal", "invscaling", "adaptive", "pa1", "pa2"),
    "eta0": number(0, ends="()"),
    "power_t": number(0),
    "early_stopping": BOOLEAN,
    "validation_fraction": number(0, 1, "()"),
    "n_iter_no_change": integer(1),
    "warm_start": BOOLEAN,
    "average": BOOLEAN | integer(0),
}


@dataclass(eq=False, repr=False, kw_only=True)
class StochasticModel(Sparsifiable):
    loss: str = field(kw_only=False)
    penalty: str | None = "l2"
    alpha: float = 0.0001
    l1_ratio: float | None = 0.15
    fit_intercept: bool = True
    max_iter: int = 1000
    tol: float | None = 1e-3
    shuffle: bool = True
    verbose: int = 0
    epsilon: float = 0.1
    n_jobs: int | None = None
    random_state: Any = None
    learning_rate: str
    eta0: float = 0.01
    power_t: float
    early_stopping: bool = False
    validation_fraction: float = 0.1
    n_iter_no_change: int = 5
    warm_start: bool = False
    average: bool | int = False

    _rules: ClassVar[dict[str, Rule]]
    _passive_aggressive_loss: ClassVar[str]

    def fit(
        self,
        X: Any,
        y: Any,
        coef_init: Any = None,
        intercept_init: Any = None,
        sample_weight: Any = None,
    ) -> Self:
        """Descend until the objective stops improving.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (n_samples, n_features)
            Finite numbers, in any units.
        y : array-like of shape (n_samples,)
        coef_init, intercept_init : array-like, default=None
            Where to start, in the shapes of `coef_` and `intercept_`.
        sample_weight : array-like of shape (n_samples,), default=None
            A weight of k counts, on average, as k copies of the row.

        Returns
        -------
        self
        """
        self._check_parameters()
        if self.warm_start and hasattr(self, "coef_"):
            coef_init = self._dense_coef() if coef_init is None else coef_init
            if intercept_init is None and self.fit_intercept:
                intercept_init = self.intercept_
        with fitting(self, X, in_order=False) as X:
            y, weights = self._read_target(y, check_weights(sample_weight, X.shape[0]), X.shape)
            start = Progress(self._start(coef_init, intercept_init), None, 0, 1, Scaling.blank())
            has_settled = self._descend(X, y, weights, start, is_whole=True)
        if self.tol is not None and not has_settled:
            warn(
                f"{type(self).__name__} had not met tol={self.tol:g} after "
                f"max_iter={self.max_iter} epochs. Raise max_iter to improve the fit.",
                ConvergenceWarning,
            )
        return self

    def _partial_fit(self, X: Any, y: Any, sample_weight: Any, classes: Any = None) -> Self:
        self._check_parameters()
        if self.early_stopping:
            raise ValueError("early_stopping should be False with partial_fit.")
        with fitting(self, X, afresh=not hasattr(self, "coef_"), in_order=False) as X:
            self.n_features_in_ = X.shape[1]  # a model that was built by hand has only `coef_`
            self._learn_classes(classes)
            y, weights = self._read_target(y, check_weights(sample_weight, X.shape[0]), X.shape)
            self._descend(X, y, weights, self._progress(), is_whole=False)
        return self

    def _check_parameters(self) -> None:
        check_parameters(self, self._rules)
        schedule, needed = self.learning_rate, self._passive_aggressive_loss
        if schedule == "optimal" and self.alpha == 0:
            raise ValueError("alpha must be > 0 since learning_rate is 'optimal', which uses it.")
        if schedule in ("pa1", "pa2") and self.loss != needed:
            raise ValueError(f"learning_rate={schedule!r} only works with loss {needed!r}.")
        if self.penalty == "elasticnet" and self.l1_ratio is None:
            raise ValueError("l1_ratio must be set when penalty is 'elasticnet'.")

    def _start(self, coef: Any, intercept: Any) -> Position:
        shape = len(self._labels()), self.n_features_in_
        start = Position(*check_start(coef, intercept, shape))
        if intercept is None and self.fit_intercept:
            start.intercept[:] = math.nan
        return start

    def _progress(self) -> Progress:
        """Where the last call ended. Attributes that were set by hand since then are heeded."""
        if not hasattr(self, "coef_"):
            return Progress(self._start(None, None), None, 0, 1, Scaling.blank())
        shown = self._start(self._dense_coef(), getattr(self, "intercept_", None))
        scaling, step = getattr(self, "_scaling", Scaling.blank()), getattr(self, "t_", 1)
        n_averaged = getattr(self, "_n_averaged", 0)
        if not (scaling.fits(self.n_features_in_) and 0 <= n_averaged < step < 2**53):
            raise ValueError("This model's t_ or its record of past rows is damaged. Fit it anew.")
        if not n_averaged:
            return Progress(shown, None, 0, int(step), scaling)
        return Progress(self._start(*self._latest), shown, n_averaged, int(step), scaling)

    def _descend(
        self, X: Matrix, y: Array, weights: Floats | None, start: Progress, *, is_whole: bool
    ) -> bool:
        X, y, weights = rows_with_weight(X, y, weights)
        seed, labels, fold = draw_seed(self.random_state), self._labels(), None
        if self.early_stopping:
            strata = np.zeros(len(y), np.int64) if labels[0] == NO_CLASS else y
            fold = hold_out(strata, self.validation_fraction, seed)
        batch, threads = Batch(X, y, weights, labels, fold), count_threads(self.n_jobs)
        outcome = descend(self, batch, start, seed, threads, is_whole=is_whole)
        progress, self.n_iter_, has_settled = outcome
        coef, self.intercept_ = progress.mean or progress.latest
        self.coef_ = coef[0] if labels[0] == NO_CLASS else coef
        self.t_ = float(progress.next_step)
        self._scaling, self._n_averaged = progress.scaling, progress.n_averaged
        self._latest = tuple(progress.latest) if progress.mean else ()
        return has_settled

    def _labels(self) -> Floats:
        """The class that each learner tells from the rest."""
        return np.array([NO_CLASS])

    def _learn_classes(self, classes: Any) -> None:
        pass

    def _read_target(
        self, y: Any, weights: Floats | None, shape: tuple[int, int]
    ) -> tuple[Array, Floats | None]:
        y = check_flat_target(self, y, shape[0], numeric=True)
        if max(y.max(), -y.min()) > _LARGEST_TARGET:
            raise OutOfRange(shape[1])
        return y, weights


@dataclass(eq=False, repr=False, kw_only=True)
class SGDRegressor(LinearRegressor, StochasticModel):
    __doc__ = REGRESSOR

    loss: str = field(default="squared_error", kw_only=False)
    learning_rate: str = "invscaling"
    power_t: float = 0.25

    _rules = _PARAMETERS | {"loss": one_of(*OF_NUMBERS)}
    _passive_aggressive_loss = "epsilon_insensitive"

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Take one epoch over these rows, from where the model stands.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), default=None
            They count against the mean weight of all the rows so far.

        Returns
        -------
        self
        """
        return self._partial_fit(X, y, sample_weight)


def _has_probabilities(model: "SGDClassifier") -> bool:
    if model.loss not in ("log_loss", "modified_huber"):
        raise AttributeError(f"probability estimates are not available for loss={model.loss!r}")
    return True


@dataclass(eq=False, repr=False, kw_only=True)
class SGDClassifier(LinearClassifier, StochasticModel):
    __doc__ = CLASSIFIER

    loss: str = field(default="hinge", kw_only=False)
    learning_rate: str = "optimal"
    power_t: float = 0.5
    class_weight: Any = None

    _rules = _PARAMETERS | {
        "loss": one_of(*OF_CLASSES),
        "class_weight": NONE | one_of("balanced") | instance("a dict", dict),
    }
    _passive_aggressive_loss = "hinge"

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Take one epoch over these rows, from where the model stands.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        classes : array-like of shape (n_classes,), default=None
            Every class that any call will bring. The first call needs it.
        sample_weight : array-like of shape (n_samples,), default=None
            They count against the mean weight of all the rows so far.

        Returns
        -------
        self
        """
        if self.class_weight == "balanced":
            raise ValueError(
                "class_weight 'balanced' is not supported for partial_fit, which never sees all "
                "the rows. Pass a dict, such as one made with scikit-learn's compute_class_weight."
            )
        return self._partial_fit(X, y, sample_weight, classes)

    @available_if(_has_probabilities)
    @by_partition
    def predict_proba(self, X: Any) -> Floats:
        """Each class's probability, with `loss="log_loss"` or `"modified_huber"`.

        With more than two classes, those of each against the rest are scaled to sum to 1.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
        """
        if self.loss == "log_loss":
            return probabilities(self._logits(X))
        shares = (self._raw(X).clip(-1, 1) + 1) / 2
        if shares.shape[1] == 1:
            return np.hstack([1 - shares, shares])
        shares[~shares.any(axis=1)] = 1
        return shares / shares.sum(axis=1, keepdims=True)

    @available_if(_has_probabilities)
    @by_partition
    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithm of `predict_proba`.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
        """
        if self.loss == "modified_huber":
            with np.errstate(divide="ignore"):
                return np.log(self.predict_proba(X))
        return log_probabilities(self._logits(X))

    def _logits(self, X: Any) -> Floats:
        raw = self._raw(X)
        return raw if raw.shape[1] == 1 else log_expit(raw)

    def _labels(self) -> Floats:
        n_classes = len(self.classes_)
        if n_classes < 2:
            raise ValueError("The number of classes has to be greater than one; got 1 class.")
        return np.ones(1) if n_classes == 2 else np.arange(float(n_classes))

    def _learn_classes(self, classes: Any) -> None:
        self.classes_ = classes_of_stream(getattr(self, "classes_", None), classes)

    def _read_target(
        self, y: Any, weights: Floats | None, shape: tuple[int, int]
    ) -> tuple[Array, Floats | None]:
        y = check_flat_target(self, y, shape[0], numeric=False)
        if hasattr(self, "classes_"):
            codes = find_classes(self.classes_, y[:, None])
        else:
            (self.classes_,), codes = encode_classes(y[:, None])
        return codes[:, 0], weigh_classes(self.class_weight, [self.classes_], codes, weights)
