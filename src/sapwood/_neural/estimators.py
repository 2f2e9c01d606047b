"""The two networks."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from scipy.special import expit, log_expit
from sklearn.base import ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import column_or_1d

from sapwood._cluster.partitions import by_partition
from sapwood._core.arrays import Array, Floats
from sapwood._core.checks import check_target
from sapwood._core.links import log_probabilities, probabilities
from sapwood._core.parameters import Rule, one_of
from sapwood._data.classes import classes_of_stream, encode_classes, find_classes
from sapwood._neural.network import PARAMETERS, Network, Targets

_Link = Callable[[Floats], Floats]

_PARAMETERS = """\
hidden_layer_sizes : int or sequence of int, default=(100,)
    The units in each hidden layer.
activation : {"identity", "logistic", "tanh", "relu"}, default="relu"
solver : {"adam", "sgd", "lbfgs"}, default="adam"
    The first two step through batches. "lbfgs" takes all rows at once, and suits small tables.
alpha : float, default=0.0001
    The L2 penalty on the weights of the standardised problem, divided by the size of a batch.
batch_size : int or "auto", default="auto"
    "auto" is 200, or all the rows if they are fewer.
learning_rate : {"constant", "invscaling", "adaptive"}, default="constant"
    The schedule of "sgd". "invscaling" divides the rate by `(t_ + 1) ** power_t`. "adaptive"
    divides it by 5 whenever progress stalls, and stops below 1e-6.
learning_rate_init : float, default=0.001
power_t : float, default=0.5
max_iter : int, default=200
    The most epochs, or iterations of "lbfgs". Reaching it raises a `ConvergenceWarning`.
shuffle : bool, default=True
    Whether each epoch takes the rows in a new order.
random_state : int, RandomState or None, default=None
    Decides the first weights, the order of the rows and the held-out rows.
tol : float, default=1e-4
    The least gain, in standardised loss or held-out score, that counts as progress. For "lbfgs",
    the size of gradient at which to stop.
verbose : bool, default=False
    Print the loss of each epoch.
warm_start : bool, default=False
    Let `fit` go on from `coefs_` and `intercepts_`, with the scaling that it has.
momentum : float, default=0.9
nesterovs_momentum : bool, default=True
    Both for "sgd".
early_stopping : bool, default=False
    Judge progress by the score of held-out rows, and keep the best epoch. Not for "lbfgs".
validation_fraction : float, default=0.1
    The share of rows to hold out.
beta_1, beta_2, epsilon : float, default=0.9, 0.999 and 1e-8
    For "adam": the decay of its two moments, and the term that keeps its divisor from zero.
n_iter_no_change : int, default=10
    Stop after more than this many epochs in a row without progress.
max_fun : int, default=15000
    The most times that "lbfgs" computes the loss.
n_jobs : int, default=None
    Threads; None means every usable core. The result does not depend on it."""

_ATTRIBUTES = """\
coefs_, intercepts_ : list of ndarray
    Each layer's weights, of shape (inputs, units), and biases, in the units of `X` and `y`.
loss_ : float
    The last loss of the standardised problem, with its penalty.
loss_curve_ : list of float
    That loss in each epoch. This and the next three are not set by "lbfgs".
best_loss_ : float or None
    Its least, without early stopping.
validation_scores_ : list of float or None
best_validation_score_ : float or None
    With early stopping, the held-out score of each epoch and the best.
n_iter_ : int
    The epochs or iterations of the last call.
t_ : int
    The rows that all epochs have visited.
n_layers_, n_outputs_, n_features_in_ : int
out_activation_ : str
    The function of the last layer.
feature_names_in_ : ndarray of shape (n_features,)
    Only after a fit to a frame whose column names are all text."""


@dataclass(eq=False, repr=False)
class MLPClassifier(ClassifierMixin, Network):
    __doc__ = f"""A multi-layer perceptron that minimises the log loss. Columns need no scaling.

Parameters
----------
{_PARAMETERS}

Attributes
----------
classes_ : ndarray of shape (n_classes,)
{_ATTRIBUTES}
"""

    loss: ClassVar[str] = "log_loss"

    @available_if(Network._takes_steps)
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None, classes: Any = None) -> Self:
        """Train for one epoch on these rows. The first call fixes the columns' scaling.

        Parameters
        ----------
        X, y, sample_weight
            As for `fit`.
        classes : array-like, default=None
            Every class that will occur. The first call needs it.

        Returns
        -------
        self
        """
        return self._fit(X, y, sample_weight, classes, is_partial=True)

    @by_partition
    def predict(self, X: Any) -> Array:
        """The likeliest class of each row, or for several labels whether each is likelier than not.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_labels)
        """
        sums = self._output_sums(X)
        if self.out_activation_ == "softmax":
            return self.classes_.take(sums.argmax(axis=1))
        return self.classes_.take(sums[:, 0] > 0) if sums.shape[1] == 1 else (sums > 0).astype(int)

    @by_partition
    def predict_proba(self, X: Any) -> Floats:
        """The probability of each class or label, in the order of `classes_`.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
        """
        return self._linked(X, probabilities, expit)

    @by_partition
    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithm of `predict_proba`, which stays finite where that rounds to zero.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
        """
        return self._linked(X, log_probabilities, log_expit)

    def _linked(self, X: Any, for_classes: _Link, for_labels: _Link) -> Floats:
        sums = self._output_sums(X)
        if self.out_activation_ == "logistic":
            return for_classes(sums) if sums.shape[1] == 1 else for_labels(sums)
        # An only class is certain.
        return for_classes(sums) if sums.shape[1] > 1 else for_labels(sums + np.inf)

    def _read_targets(self, y: Any, n_rows: int, classes: Any, *, is_partial: bool) -> Targets:
        y = _columns(self, y.toarray() if sparse.issparse(y) else y, n_rows, numeric=False)
        known: Any = getattr(self, "classes_", None)
        if is_partial and (known is None or y.shape[1] == 1):
            known = classes_of_stream(known, classes)
        if y.shape[1] > 1:
            if y.dtype.kind not in "biuf" or not ((y == 0) | (y == 1)).all():
                raise ValueError(
                    "Multioutput target data is not supported: y with several columns must be "
                    "multilabel, and hold only 0 and 1."
                )
            self.classes_: Array = np.arange(y.shape[1])
            return Targets(y, y.shape[1], "logistic")
        [present], _ = encode_classes(y)
        self.classes_ = known = present if known is None else known
        if not is_partial and present.tolist() != known.tolist():
            raise ValueError(
                "warm_start can only be used where `y` has the same classes as in the previous "
                f"call to fit. Previously got {known}, `y` has {present}"
            )
        codes = find_classes(known, y)
        return Targets(codes, *((1, "logistic") if len(known) == 2 else (len(known), "softmax")))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


@dataclass(eq=False, repr=False)
class _LossFirst:
    """A dataclass takes its fields from its last base first, and `loss` must lead."""

    loss: str = "squared_error"


@dataclass(eq=False, repr=False)
class MLPRegressor(MultiOutputMixin, RegressorMixin, Network, _LossFirst):
    __doc__ = f"""A multi-layer perceptron for numbers. Neither columns nor targets need scaling.

Parameters
----------
loss : {{"squared_error", "poisson"}}, default="squared_error"
    "poisson" is for counts and rates: `y` may not be negative, and predictions are positive.
{_PARAMETERS}

Attributes
----------
{_ATTRIBUTES}
"""

    _rules: ClassVar[dict[str, Rule]] = PARAMETERS | {"loss": one_of("squared_error", "poisson")}

    @available_if(Network._takes_steps)
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train for one epoch on these rows. The first call fixes the scaling of `X` and `y`.

        Parameters
        ----------
        X, y, sample_weight
            As for `fit`.

        Returns
        -------
        self
        """
        return self._fit(X, y, sample_weight, is_partial=True)

    @by_partition
    def predict(self, X: Any) -> Floats:
        """Predict the target of each row.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_targets)
        """
        sums = self._output_sums(X)
        sums = sums[:, 0] if sums.shape[1] == 1 else sums
        return np.exp(sums) if self.out_activation_ == "exp" else sums

    def _read_targets(self, y: Any, n_rows: int, classes: Any, *, is_partial: bool) -> Targets:
        y = _columns(self, y, n_rows, numeric=True)
        if self.loss == "poisson" and y.min() < 0:
            raise ValueError("With loss='poisson', y may not be negative.")
        return Targets(y, y.shape[1], "exp" if self.loss == "poisson" else "identity")


def _columns(model: Network, y: Any, n_rows: int, *, numeric: bool) -> Array:
    y = check_target(model, y, n_rows, numeric=numeric)
    if y.shape[1:] == (1,) and not numeric:
        y = column_or_1d(y, warn=True)
    return np.ascontiguousarray(y.reshape(n_rows, -1))
