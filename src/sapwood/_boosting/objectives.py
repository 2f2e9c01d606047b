"""A loss as the boosting loop sees it: where to start, and what a leaf should predict."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from sapwood._core.arrays import Floats
from sapwood._core.losses import (
    ABSOLUTE,
    EXPONENTIAL,
    GIVEN,
    HUBER,
    LOGISTIC,
    QUANTILE,
    SOFTMAX,
    SQUARED,
    TWEEDIE,
)

_LEAST_SHARE = np.finfo(np.float64).eps
_WIDEST_SEARCH = 1e100


def quantile(values: Floats, share: float, weights: Floats | None) -> float:
    """The value below which `share` of the weight lies; between two, their mean."""
    if weights is None:
        place = share * len(values)
        ends = sorted(
            {
                max(int(np.ceil(place * (1 - 1e-14))) - 1, 0),
                min(int(place * (1 + 1e-14)), len(values) - 1),
            }
        )
        low, high = np.partition(values, ends)[[ends[0], ends[-1]]]
    else:
        order = np.argsort(values)
        below = np.cumsum(weights[order])
        places = np.searchsorted(below, share * below[-1] * np.array([1 - 1e-14, 1 + 1e-14]))
        low, high = values[order[places.clip(max=len(values) - 1)]]
    return float(low + (high - low) / 2)


def to_raw(probabilities: Floats, link: str) -> Floats:
    """(rows, outputs), from a probability for each class."""
    logs = np.log(probabilities.clip(_LEAST_SHARE))
    if logs.shape[1] > 2:
        return logs - logs.mean(axis=1, keepdims=True)
    return (logs[:, -1:] - logs[:, :1]) / (2 if link == "half logit" else 1)


@dataclass(frozen=True)
class Objective:
    kind: int
    parameter: float | None = 0.0
    """As in `Response`. For Huber's loss, None means each round's `outlier_quantile` error."""
    outlier_quantile: float = 0.9
    function: Callable[..., Any] | None = None
    """The user's own loss."""

    @property
    def sets_leaves(self) -> bool:
        """Whether it has no curvature to take a Newton step by."""
        return self.kind in (ABSOLUTE, QUANTILE, HUBER)

    @property
    def link(self) -> str:
        """What a raw prediction is of the answer: "plain" also covers log odds."""
        return {TWEEDIE: "log", EXPONENTIAL: "half logit"}.get(self.kind, "plain")

    def check_targets(self, y: Floats, name: str, *, is_training: bool) -> None:
        if self.kind != TWEEDIE:
            return
        if self.parameter == 2 and y.min() <= 0:
            raise ValueError(f"loss={name!r} requires strictly positive y.")
        if y.min() < 0 or (is_training and not y.any()):
            raise ValueError(f"loss={name!r} requires non-negative y and sum(y) > 0.")

    def baseline(self, y: Floats, weights: Floats | None, n_outputs: int) -> Floats:
        """The best raw prediction that ignores the features."""
        if self.kind in (LOGISTIC, EXPONENTIAL, SOFTMAX):
            totals = np.bincount(y.astype(np.int64), weights, max(n_outputs, 2))
            return to_raw(totals[None] / totals.sum(), self.link)[0]
        if self.kind == GIVEN:
            return np.full(n_outputs, self._best_constant(y, weights) if n_outputs == 1 else 0.0)
        if self.sets_leaves:
            return np.array([quantile(y, self._leaf_quantile, weights)])
        mean = y[0] + np.average(y - y[0], weights=weights)
        return np.array([mean if self.kind == SQUARED else np.log(mean)])

    def leaf_value(self, residuals: Floats, weights: Floats | None, delta: float) -> float:
        """Where `sets_leaves`. For Huber's loss it is Friedman's one step from the median."""
        centre = quantile(residuals, self._leaf_quantile, weights)
        if self.kind == HUBER:
            centre += np.average((residuals - centre).clip(-delta, delta), weights=weights)
        return centre

    @property
    def _leaf_quantile(self) -> float:
        return self.parameter if self.kind == QUANTILE and self.parameter else 0.5

    def ask_function(self, y: Floats, raw: Floats) -> list[Floats]:
        """The user's gradients and hessians, shaped like `raw`, and each row's loss if it says."""
        assert self.function is not None
        given = raw[:, 0] if raw.shape[1] == 1 else raw
        answer = self.function(y.copy(), given.copy())
        if not isinstance(answer, tuple | list) or len(answer) not in (2, 3):
            raise ValueError(
                "A loss function must return (gradient, hessian), and may add the loss."
            )
        parts = [np.asarray(part, np.float64) for part in answer]
        shapes = [part.shape for part in parts]
        if (
            shapes[0] != given.shape
            or shapes[1] not in (given.shape, ())
            or shapes[2:] not in ([], [y.shape])
        ):
            raise ValueError(
                f"The loss function returned shapes {shapes} for a `raw` of {given.shape}."
            )
        derivatives = [np.broadcast_to(part, given.shape).reshape(raw.shape) for part in parts[:2]]
        return derivatives + parts[2:]

    def _best_constant(self, y: Floats, weights: Floats | None) -> float:
        """Where the gradients cancel. If they never do, boosting starts from zero."""
        from scipy.optimize import brentq  # slow to import

        def slope(constant: float) -> float:
            gradients = self.ask_function(y, np.full((len(y), 1), constant))[0]
            return float(np.average(gradients[:, 0], weights=weights))

        with np.errstate(all="ignore"):
            near, direction = 0.0, -np.sign(slope(0.0))
            far = direction
            while 0 < abs(far) < _WIDEST_SEARCH and np.isfinite(there := slope(far)):
                if there * direction >= 0:
                    return float(brentq(slope, near, far, xtol=1e-300, rtol=1e-12, disp=False))
                near, far = far, far * (2 if abs(far) < 256 else 32)
        return 0.0
