"""When to stop: the loop of epochs for Adam and SGD, and L-BFGS."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.optimize import minimize
from sklearn.exceptions import ConvergenceWarning

from sapwood._core.arrays import Array, Floats
from sapwood._core.caller import warn
from sapwood._core.threads import one_blas_thread
from sapwood._neural.trainer import Trainer, assign
from sapwood._neural.units import EXP, LOGISTIC, SOFTMAX

_LEAST_RATE, _RATE_CUT = 1e-6, 5
# A fit that ends this many times worse than its random start has diverged, even if it is finite.
_HOPELESS = 100


@dataclass
class Descent:
    """The epochs of one call. `model` is read for its parameters only."""

    model: Any
    trainer: Trainer
    seed: int
    rows_seen: int = 0
    n_cuts: int = 0
    """Of the rate, by the adaptive schedule."""
    n_stalls: int = 0
    best_loss: float = math.inf
    best_score: float = -math.inf
    losses: list[float] = field(default_factory=list)
    scores: list[float] = field(default_factory=list)
    _best_weights: list[Array] | None = None

    @property
    def rate(self) -> float:
        model, schedule = self.model, self._schedule
        if schedule == "invscaling":
            return float(model.learning_rate_init * (self.rows_seen + 1.0) ** -model.power_t)
        return float(
            model.learning_rate_init / _RATE_CUT ** (self.n_cuts * (schedule == "adaptive"))
        )

    @property
    def _schedule(self) -> str:
        return str(self.model.learning_rate) if self.model.solver == "sgd" else "constant"

    def run(self) -> None:
        """Take epochs until they stop helping. With early stopping, end at the best weights."""
        model, trainer, is_fresh = self.model, self.trainer, not self.rows_seen
        if model.early_stopping and not is_fresh:
            self._keep_if_best(held_out_score(trainer))
        has_converged = any(self._take_epoch() for _ in range(model.max_iter))
        if self._best_weights is not None:
            assign(trainer.weights, self._best_weights)
        if is_fresh and self.losses[-1] > _HOPELESS * max(trainer.state["first_loss"], 1):
            raise self._divergence()
        if not has_converged:
            warn(
                f"Maximum iterations ({model.max_iter}) reached and the optimization hasn't "
                "converged yet. Raise max_iter or tol.",
                ConvergenceWarning,
            )

    def resume(self, stream: dict[str, Any]) -> dict[str, Any]:
        """Take one epoch from the state that the last such call returned, if there was one."""
        trainer, solver = self.trainer, self.model.solver
        moments, counters = trainer.velocity + trainer.energy, ("n_cuts", "n_stalls", "best_loss")
        if stream.get("solver") == solver:
            assign(moments, stream["moments"])
            trainer.state["n_steps"] = stream["n_steps"]
            for name in counters:
                setattr(self, name, stream[name])
        self._take_epoch()
        state = {"solver": solver, "moments": moments, "n_steps": int(trainer.state["n_steps"])}
        return state | {name: getattr(self, name) for name in counters}

    def _take_epoch(self) -> bool:
        """Returns whether it is time to stop."""
        model, trainer = self.model, self.trainer
        if model.shuffle:
            trainer.shuffle(self.seed, self.rows_seen)
        loss = trainer.learn(self.rate)
        self.rows_seen += len(trainer.train)
        self.losses.append(loss)
        self._say(f"Iteration {len(self.losses)}, loss = {loss:.8f}")
        if not math.isfinite(loss):
            raise self._divergence()
        if model.early_stopping:
            self.scores.append(score := held_out_score(trainer))
            self._say(f"Validation score: {score:f}")
            has_improved = score >= self.best_score + model.tol
            self._keep_if_best(score)
        else:
            has_improved = loss <= self.best_loss - model.tol
            self.best_loss = min(self.best_loss, loss)
        self.n_stalls = 0 if has_improved else self.n_stalls + 1
        return self.n_stalls > model.n_iter_no_change and not self._slow_down()

    def _slow_down(self) -> bool:
        """Cut the rate, if the schedule allows it."""
        measure = "Validation score" if self.model.early_stopping else "Training loss"
        news = f"{measure} did not improve by tol={self.model.tol:g} for {self.n_stalls} epochs."
        if self._schedule != "adaptive" or self.rate <= _LEAST_RATE:
            self._say(f"{news} Stopping.")
            return False
        self.n_cuts, self.n_stalls = self.n_cuts + 1, 0
        self._say(f"{news} Setting the learning rate to {self.rate:g}.")
        return True

    def _keep_if_best(self, score: float) -> None:
        if score > self.best_score:
            self.best_score = score
            self._best_weights = [layer.copy() for layer in self.trainer.weights]

    def _say(self, news: str) -> None:
        if self.model.verbose:
            print(news)

    def _divergence(self) -> ValueError:
        return divergence(
            self.model, f"the loss was {self.losses[-1]:g} in epoch {len(self.losses)}"
        )


def divergence(model: Any, sign: str) -> ValueError:
    return ValueError(
        f"{type(model).__name__} diverged: {sign}. Lower learning_rate_init, which is "
        f"{model.learning_rate_init:g}. If this continues an earlier fit, check that the data is "
        "in the same units."
    )


def held_out_score(trainer: Trainer) -> float:
    """Accuracy, or the mean R² of the targets."""
    sums, function = trainer.answer(), trainer.rules.output
    targets, weights = trainer.targets[trainer.held_out], trainer.row_weights[trainer.held_out]

    def mean(values: Array) -> Floats:
        return (values.T * weights).sum(axis=-1) / weights.sum()

    if function == SOFTMAX:
        return float(mean(sums.argmax(axis=1) == targets[:, 0]))
    if function == LOGISTIC:
        return float(mean(((sums > 0) == targets).all(axis=1)))
    with np.errstate(all="ignore"):
        error = mean((targets - (np.exp(sums) if function == EXP else sums)) ** 2)
        variance = mean((targets - mean(targets)) ** 2)
        return float(np.where(np.ptp(targets, axis=0) > 0, 1 - error / variance, error == 0).mean())


def run_lbfgs(model: Any, trainer: Trainer) -> tuple[float, int]:
    """Returns the loss reached and the number of iterations."""
    ends = np.cumsum([layer.size for layer in trainer.weights])[:-1]

    def move_to(point: Floats) -> None:
        for layer, part in zip(trainer.weights, np.split(point, ends), strict=True):
            layer[...] = part.reshape(layer.shape)

    def loss_and_gradient(point: Floats) -> tuple[float, Floats]:
        move_to(point)
        return trainer.learn(), np.concatenate(trainer.gradient, axis=None)

    def report(intermediate_result: Any) -> None:
        print(f"loss = {intermediate_result.fun:.8f}")

    with one_blas_thread():
        result = minimize(
            loss_and_gradient,
            np.concatenate(trainer.weights, axis=None),
            method="L-BFGS-B",
            jac=True,
            callback=report if model.verbose else None,
            options={"maxfun": model.max_fun, "maxiter": model.max_iter, "gtol": model.tol},
        )
    move_to(result.x)
    if not result.success:
        warn(
            f"lbfgs failed to converge after {result.nit} iterations: {result.message}. "
            "Raise max_iter, max_fun or tol.",
            ConvergenceWarning,
        )
    return float(result.fun), int(result.nit)
