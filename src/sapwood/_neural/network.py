"""The shell that both networks share."""

import math
from dataclasses import KW_ONLY, dataclass
from numbers import Integral, Real
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from sapwood._core.arrays import Array, Floats, Integers, Matrix
from sapwood._core.caller import warn
from sapwood._core.checks import check_weights
from sapwood._core.estimator import Estimator
from sapwood._core.keys import draw_seed
from sapwood._core.parameters import (
    BOOLEAN,
    N_JOBS,
    RANDOM_STATE,
    SEQUENCE,
    VERBOSE,
    Rule,
    check_parameters,
    integer,
    number,
    one_of,
)
from sapwood._core.threads import count_threads
from sapwood._data.folds import hold_out
from sapwood._data.numeric import fitting, read_numbers, refuse_column, rows_with_weight
from sapwood._neural.job import SOLVERS, Rules
from sapwood._neural.prediction import NotFinite, output_sums
from sapwood._neural.rows import standardise
from sapwood._neural.scaling import Scaling, measure_columns, measure_targets
from sapwood._neural.solvers import Descent, divergence, run_lbfgs
from sapwood._neural.trainer import Trainer, assign
from sapwood._neural.units import FUNCTIONS
from sapwood._neural.weights import Units, checked, draw

_AUTO_BATCH = 200
_SIZE = integer(1)
_ACTIVATION = {"activation": one_of(*FUNCTIONS[:4])}

PARAMETERS = _ACTIVATION | {
    "hidden_layer_sizes": _SIZE
    | Rule("a sequence of them", lambda v: SEQUENCE.allows(v) and all(map(_SIZE.allows, v))),
    "solver": one_of(*SOLVERS),
    "alpha": number(0),
    "batch_size": one_of("auto") | integer(1),
    "learning_rate": one_of("constant", "invscaling", "adaptive"),
    "learning_rate_init": number(0, ends="()"),
    "power_t": number(0),
    "max_iter": integer(1),
    "shuffle": BOOLEAN,
    "random_state": RANDOM_STATE,
    "tol": number(0),
    "verbose": VERBOSE,
    "warm_start": BOOLEAN,
    "momentum": number(0, 1, "[]"),
    "nesterovs_momentum": BOOLEAN,
    "early_stopping": BOOLEAN,
    "validation_fraction": number(0, 1),
    "beta_1": number(0, 1),
    "beta_2": number(0, 1),
    "epsilon": number(0, ends="()"),
    "n_iter_no_change": integer(1) | Rule("inf", lambda v: isinstance(v, Real) and v == math.inf),
    "max_fun": integer(1),
    "n_jobs": N_JOBS,
}


class Targets(NamedTuple):
    values: Array
    """(rows, outputs), or for a softmax (rows, 1) of class numbers."""
    n_outputs: int
    function: str


@dataclass(eq=False, repr=False)
class Network(Estimator):
    """`coefs_` and `intercepts_` are the whole model. Other state only serves to train it on."""

    hidden_layer_sizes: Any = (100,)
    activation: str = "relu"
    _: KW_ONLY
    solver: str = "adam"
    alpha: float = 0.0001
    batch_size: Any = "auto"
    learning_rate: str = "constant"
    learning_rate_init: float = 0.001
    power_t: float = 0.5
    max_iter: int = 200
    shuffle: bool = True
    random_state: Any = None
    tol: float = 1e-4
    verbose: bool = False
    warm_start: bool = False
    momentum: float = 0.9
    nesterovs_momentum: bool = True
    early_stopping: bool = False
    validation_fraction: float = 0.1
    beta_1: float = 0.9
    beta_2: float = 0.999
    epsilon: float = 1e-8
    n_iter_no_change: float = 10
    max_fun: int = 15000
    n_jobs: int | None = None

    _rules: ClassVar[dict[str, Rule]] = PARAMETERS

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train the network.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (n_samples, n_features)
            Finite numbers, in any units.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            For a classifier, several columns of 0 and 1 are labels that may occur together.
        sample_weight : array-like of shape (n_samples,), default=None
            A weight of k counts, on average, as k copies of the row.

        Returns
        -------
        self
        """
        return self._fit(X, y, sample_weight, is_partial=False)

    def _read_targets(self, y: Any, n_rows: int, classes: Any, *, is_partial: bool) -> Targets:
        raise NotImplementedError

    def _takes_steps(self) -> bool:
        if self.solver == "lbfgs":
            raise AttributeError("partial_fit needs the solver 'adam' or 'sgd', not 'lbfgs'.")
        return True

    def _fit(
        self, X: Any, y: Any, sample_weight: Any, classes: Any = None, *, is_partial: bool
    ) -> Self:
        check_parameters(self, self._rules)
        if is_partial and self.early_stopping:
            raise ValueError("partial_fit does not support early_stopping=True")
        goes_on = (is_partial or self.warm_start) and hasattr(self, "coefs_")
        if goes_on and not hasattr(self, "_inputs"):
            raise ValueError(
                "Cannot go on from coefs_ that were set before any fit, as the network has not "
                "measured the columns. Fit it once to a fair sample, and then set them."
            )
        with fitting(self, X, afresh=not goes_on) as X:
            targets = self._read_targets(y, X.shape[0], classes, is_partial=is_partial)
            weights = check_weights(sample_weight, X.shape[0])
            X, values, weights = rows_with_weight(X, targets.values, weights)
            weights = np.ones(len(values)) if weights is None else weights
            if not goes_on:
                self._begin()
            self._train(X, targets._replace(values=values), weights, is_partial=is_partial)
        return self

    def _begin(self) -> None:
        self._seed, self.t_ = draw_seed(self.random_state), 0
        self._inputs: Array | None = None
        self._targets: Array | None = None
        self._stream: dict[str, Any] = {}

    def _train(self, X: Matrix, targets: Targets, weights: Floats, *, is_partial: bool) -> None:
        threads, hidden = count_threads(self.n_jobs), np.atleast_1d(self.hidden_layer_sizes)
        sizes = [X.shape[1], *map(int, hidden), targets.n_outputs]
        if isinstance(self.random_state, Integral):
            self._seed = draw_seed(self.random_state)
        # What `partial_fit` carries from call to call. `fit` starts its solver anew.
        stream = dict(self._stream) if is_partial else {}
        earlier = self._earlier_units(sizes, targets.function)
        units = self._measure(X, targets, weights / weights.mean(), earlier)
        if earlier and earlier.has_constant_targets and not units.has_constant_targets:
            earlier, stream = None, {}  # they taught nothing, while the penalty wore weights away

        split = train, _ = self._split(targets)
        # Against the mean of all calls, or a stream of single rows would lose its weights.
        total = stream.get("weight", 0) + float(weights[train].sum())
        count = stream.get("rows", 0) + len(train)
        dtype = np.float64 if self.solver == "lbfgs" else np.float32
        rows = standardise(X, units.inputs.origin, units.inputs.inverse, dtype, threads)
        problem = rows, units.standard_targets(targets.values), weights / (total / count), split
        rules, descent = self._make_rules(targets.function, weights[train]), None
        with Trainer(sizes, rules, *problem, threads) as trainer:
            assign(trainer.weights, self._first_weights(sizes, earlier, units))
            if self.solver == "lbfgs":
                self.loss_, self.n_iter_ = run_lbfgs(self, trainer)
            else:
                descent = Descent(self, trainer, self._seed, self.t_)
                if is_partial:
                    stream = descent.resume(stream) | {"weight": total, "rows": count}
                else:
                    descent.run()
        if not all(np.isfinite(layer).all() for layer in trainer.weights):
            raise divergence(self, "the weights are not finite")

        self.coefs_, self.intercepts_ = units.to_users(trainer.weights)
        self.n_layers_, self.n_outputs_ = len(sizes), sizes[-1]
        self.out_activation_, self._stream = targets.function, stream
        self._inputs = np.array(units.inputs)
        self._targets = None if units.targets is None else np.array(units.targets)
        if descent is not None:
            self._record(descent)

    def _earlier_units(self, sizes: list[int], function: str) -> Units | None:
        """Those of the fit that is to go on, if there is one."""
        if self._inputs is None:
            return None
        before = [self.n_features_in_, *map(len, self.intercepts_)]
        if (before, self.out_activation_) != (sizes, function):
            raise ValueError(
                f"Cannot go on from layers of {before} units with {self.out_activation_} output: "
                f"hidden_layer_sizes, loss and y now ask for {sizes} with {function} output."
            )
        targets = None if self._targets is None else _scaling(self._targets, sizes[-1])
        return Units(_scaling(self._inputs, sizes[0]), targets, function)

    def _measure(
        self, X: Matrix, targets: Targets, weights: Floats, earlier: Units | None
    ) -> Units:
        inputs, outputs, function = earlier or (None, None, targets.function)
        inputs = measure_columns(X, weights, count_threads(self.n_jobs), inputs)
        if not is_classifier(self):
            outputs = measure_targets(targets.values, weights, outputs, counts=function == "exp")
        return Units(inputs, outputs, function)

    def _first_weights(self, sizes: list[int], earlier: Units | None, units: Units) -> list[Array]:
        if earlier is None:
            layers = draw(sizes, self.activation, self._seed)
        else:
            # A column whose scale has grown keeps its standard weights, and so loses the say that
            # a narrow view gave it. A target's new scale changes no prediction.
            kept = units._replace(inputs=earlier.inputs)
            layers = kept.to_standard(*checked(self.coefs_, self.intercepts_, sizes[0]))
            if len(woken := np.flatnonzero((earlier.inputs.scale == 0) & (units.inputs.scale > 0))):
                layers[0][woken] = draw(sizes[:2], self.activation, self._seed)[0][woken]
        units.silence_constants(layers)
        return layers

    def _split(self, targets: Targets) -> tuple[Integers, Integers]:
        """The rows to train on, and those to stop early by."""
        n_rows, width = targets.values.shape
        if not self.early_stopping or self.solver == "lbfgs":
            return np.arange(n_rows), np.arange(0)
        if math.ceil(self.validation_fraction * n_rows) < 2:
            raise ValueError(
                f"The validation set is too small, with n_samples={n_rows}. Increase "
                "'validation_fraction' or the size of your dataset."
            )
        strata = targets.values[:, 0] if is_classifier(self) and width == 1 else np.zeros(n_rows)
        return hold_out(strata.astype(np.int64), self.validation_fraction, self._seed)

    def _make_rules(self, function: str, weights: Floats) -> Rules:
        n_rows, asked = len(weights), self.batch_size
        if self.solver == "lbfgs":
            asked = math.inf
        elif asked == "auto":
            asked = _AUTO_BATCH
        elif asked > n_rows:
            warn(
                f"batch_size={asked} is more than the {n_rows} rows. It is going to be clipped.",
            )
        batch_size = int(min(asked, n_rows))
        return Rules(
            activation=FUNCTIONS.index(self.activation),
            output=FUNCTIONS.index(function),
            solver=SOLVERS.index(self.solver),
            batch_size=batch_size,
            # As strong beside the mean loss as it would be in a batch of the rows' copies.
            penalty=float(self.alpha * batch_size / min(asked, weights.sum())),
            momentum=float(self.beta_1 if self.solver == "adam" else self.momentum),
            nesterov=bool(self.nesterovs_momentum),
            beta_2=float(self.beta_2),
            epsilon=float(self.epsilon),
        )

    def _record(self, descent: Descent) -> None:
        self.loss_, self.n_iter_ = descent.losses[-1], len(descent.losses)
        self.t_, is_scored = descent.rows_seen, self.early_stopping
        scores = getattr(self, "validation_scores_", None) or []
        self.validation_scores_ = scores + descent.scores if is_scored else None
        self.best_validation_score_ = descent.best_score if is_scored else None
        self.best_loss_ = None if is_scored else descent.best_loss
        # In place, as a stream may make millions of calls. Nothing can fail after this.
        self.loss_curve_: list[float] = getattr(self, "loss_curve_", [])
        self.loss_curve_ += descent.losses

    def _output_sums(self, X: Any) -> Floats:
        if not hasattr(self, "coefs_"):
            check_is_fitted(self, "coefs_")
        check_parameters(self, _ACTIVATION)
        X = read_numbers(self, X)
        coefs, intercepts = checked(self.coefs_, self.intercepts_, X.shape[1])
        try:
            return output_sums(X, coefs, intercepts, FUNCTIONS.index(self.activation), self.n_jobs)
        except NotFinite as error:
            if not all(np.isfinite(part).all() for part in coefs + intercepts):
                raise ValueError("coefs_ or intercepts_ contains NaN or infinity.") from None
            sizes = abs(X[error.rows]).max(axis=0)
            column = np.argmax(sizes if isinstance(X, np.ndarray) else sizes.toarray())
            refuse_column(self, X, int(column))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coefs_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _scaling(stored: Array, width: int) -> Scaling:
    """A model file may be malformed, and kernels check no lengths."""
    return Scaling(*np.array(stored, np.float64).reshape(len(Scaling._fields), width))
