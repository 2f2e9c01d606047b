"""The boosting loop's one round, for any loss and either kind of tree."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from sapwood._boosting.objectives import Objective, quantile
from sapwood._core.arrays import Floats, Integers
from sapwood._core.lanes import LANES, aligned
from sapwood._core.losses import GIVEN, SOFTMAX, Response
from sapwood._data.bins import Part
from sapwood._trees.fitted.packed import PackedTrees

DIVERGED = (
    "The loss's derivatives are no longer finite. Lower the learning rate or add regularisation, "
    "or if the loss is your own function, check what it returns."
)

LeafValue = Callable[[Integers], float]


class Rows(NamedTuple):
    """Rows to train on or to validate by. All have weight."""

    part: Part
    y: Floats
    weights: Floats | None


class Learner(Protocol):
    """Grows trees on the training rows of a `Response`, which its validation rows follow."""

    def add_round(
        self, key: int, leaf_value: LeafValue | None, given: list[Floats] | None
    ) -> list[PackedTrees]:
        """Grow a tree for each output, and add them to the raw predictions of all rows.

        A leaf takes a Newton step, or `leaf_value` of its sampled rows, times the learning rate.
        `given` are the gradients and hessians of a user's own loss.
        """

    def normalise(self) -> None: ...

    def sum_losses(self, which: int) -> float:
        """Over the training rows (0) or the validation rows (1)."""

    def close(self) -> None: ...


def relative_tolerance(tol: float, first_score: float) -> float:
    """A score may have the target's units, in which a fixed tolerance could exceed all of it."""
    return tol * min(abs(first_score), 1.0)


def make_response(objective: Objective, sets: list[Rows], starts: list[Floats]) -> Response:
    """The sets one after another. Each has raw predictions, (rows, outputs), to start from."""
    bounds = np.cumsum([0, *(len(rows.y) for rows in sets)])
    stride, n_outputs = (bounds[-1] + 2 * LANES) & -LANES, starts[0].shape[1]
    is_weighted = any(rows.weights is not None for rows in sets)
    response = Response(
        kind=objective.kind,
        parameter=np.array([objective.parameter or 0.0]),
        y=aligned(stride),
        weights=aligned(stride * is_weighted),
        raw=aligned(n_outputs * stride).reshape(n_outputs, stride),
        log_total=aligned(stride * (objective.kind == SOFTMAX)),
        pairs=aligned(2 * stride).reshape(stride, 2),
    )
    for rows, start, own in zip(sets, starts, map(slice, bounds, bounds[1:]), strict=True):
        response.y[own], response.raw[:, own] = rows.y, start.T
        response.weights[own] = 1.0 if rows.weights is None else rows.weights
    return response


class Rounds:
    def __init__(
        self, objective: Objective, response: Response, learner: Learner, sets: list[Rows]
    ) -> None:
        self.learner = learner
        self._objective = objective
        self._response = response
        self._sets = sets
        self._totals = [
            len(rows.y) if rows.weights is None else rows.weights.sum() for rows in sets
        ]
        self._adapt()
        self._refresh()

    def play(self, key: int) -> list[PackedTrees]:
        """Add a tree for each output, all from the derivatives that the round began with."""
        objective = self._objective
        self._adapt()
        given = (
            objective.ask_function(self._sets[0].y, self.raw(0))
            if objective.kind == GIVEN
            else None
        )
        trees = self.learner.add_round(
            key, self._leaf_value if objective.sets_leaves else None, given
        )
        self._refresh()
        return trees

    def raw(self, which: int) -> Floats:
        """(rows, outputs), of the training rows (0) or the validation rows (1)."""
        begin = which * len(self._sets[0].y)
        return self._response.raw[:, begin : begin + len(self._sets[which].y)].T

    def mean_loss(self, which: int) -> float:
        rows = self._sets[which]
        if self._objective.kind != GIVEN:
            return self.learner.sum_losses(which) / self._totals[which]
        _, _, *losses = self._objective.ask_function(rows.y, self.raw(which))
        if not losses:
            raise ValueError(
                "To stop early by a loss function, have it return each row's loss as a third "
                "value. Or set `scoring`, or `early_stopping=False`."
            )
        return float(np.average(losses[0], weights=rows.weights))

    def _adapt(self) -> None:
        if self._objective.parameter is None:
            train = self._sets[0]
            errors = abs(train.y - self.raw(0)[:, 0])
            delta = quantile(errors, self._objective.outlier_quantile, train.weights)
            # Were it zero, as when most rows are fitted exactly, the rest would never be.
            self._response.parameter[0] = delta or errors.max()

    def _refresh(self) -> None:
        if self._objective.kind == SOFTMAX:
            self.learner.normalise()

    def _leaf_value(self, rows: Integers) -> float:
        response = self._response
        weights = response.weights[rows] if self._sets[0].weights is not None else None
        residuals = response.y[rows] - response.raw[0][rows]
        return self._objective.leaf_value(residuals, weights, response.parameter[0])
