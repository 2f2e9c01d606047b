"""What logistic regression and the support vector machine share."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from sapwood._core import parameters as allow
from sapwood._core.arrays import Floats, Integers, Matrix
from sapwood._core.caller import warn
from sapwood._core.checks import check_flat_target, check_weights
from sapwood._data.classes import encode_classes, weigh_classes
from sapwood._data.design import Design
from sapwood._data.samples import Samples
from sapwood._linear.base import LinearClassifier
from sapwood._linear.convex.objective import Outcome

RULES = {
    "tol": allow.number(0),
    "fit_intercept": allow.BOOLEAN,
    "intercept_scaling": allow.number(0, ends="()"),
    "class_weight": allow.NONE | allow.one_of("balanced") | allow.instance("a dict", dict),
    "random_state": allow.RANDOM_STATE,
    "max_iter": allow.integer(0),
    "verbose": allow.VERBOSE,
    "n_jobs": allow.N_JOBS,
}
_SMALL_CELLS = 20_000
_LONG_CELLS = 2_000_000


class ConvexClassifier(LinearClassifier):
    class_weight: Any
    intercept_scaling: float
    max_iter: int

    def _label(self, X: Matrix, y: Any, sample_weight: Any) -> tuple[Samples, Floats | None]:
        """Set `classes_`. Returns rows whose target is the place of their class there, and whose
        weights include its weight; and the weights as they were given."""
        y = check_flat_target(self, y, X.shape[0], numeric=False)
        given = check_weights(sample_weight, len(y))
        (self.classes_,), codes = encode_classes(y[:, None])
        weights = weigh_classes(self.class_weight, [self.classes_], codes, given)
        present = self.classes_[np.bincount(codes[:, 0], weights) > 0]
        if len(present) < 2:
            raise ValueError(
                f"{type(self).__name__} needs rows of at least 2 classes, but those with weight "
                f"are of only one class: {present.tolist()[0]!r}."
            )
        return Samples.of(X, codes, weights), given

    def _intercept_factor(self, *, is_penalised: bool) -> float | None:
        return is_penalised / self.intercept_scaling if self.fit_intercept else None

    def _warn_if_short(self, outcomes: Iterable[Outcome]) -> None:
        if not all(outcome.converged for outcome in outcomes):
            warn(
                f"{type(self).__name__} failed to converge to tol within max_iter={self.max_iter} "
                "steps. Raise max_iter, or lower C.",
                ConvergenceWarning,
            )


def prepare(
    samples: Samples, intercept_factor: float | None, threads: int
) -> tuple[Design, Integers]:
    """The design of some rows, and their classes."""
    X, codes, weights = samples.gather()
    if sparse.issparse(X) and X.shape[0] * X.shape[1] < _SMALL_CELLS:
        X = X.toarray()
    design = Design.pruned(X, weights, threads, shift=intercept_factor == 0)
    return design, codes[:, 0].astype(int)


def is_long(samples: Samples) -> bool:
    """Whether one Newton step could outlast a Ctrl-C. Each class adds to its cost."""
    return bool(samples.X.size * (samples.Y.max() + 1) > _LONG_CELLS)
