"""A fitted model with its fold, as whoever asked for the fits gets to see it."""

from collections.abc import Mapping
from copy import copy
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import issparse

from sapwood._core.arrays import Array
from sapwood._search.plan import Entry, is_ours
from sapwood._search.rows import Side


def guarded(X: Any, model: Any) -> Any:
    """Input that others will use too, for a model that may change it in place."""
    if is_ours(model):
        return X
    if isinstance(X, np.ndarray):
        return X.copy("K")
    return X.copy() if issparse(X) or hasattr(X, "iloc") else copy(X)


class Stage:
    """A fold as it leaves some fitted first steps of a pipeline, which may be none."""

    def __init__(self, train: Side, test: Side) -> None:
        self.train, self.test = train, test
        self.steps: tuple[Any, ...] = ()
        self._before: Stage | None = None
        self._inputs: dict[Side | None, Any] = {}

    @property
    def fit_input(self) -> Any:
        """Not always `input(train)`: a target encoder, for one, treats its own rows differently."""
        return self._inputs[None] if self._before else self.train.X

    def input(self, side: Side) -> Any:
        if self._before is None:
            return side.X
        if side not in self._inputs:
            X, step = self._before.input(side), self.steps[-1]
            self._inputs[side] = step.transform(guarded(X, step)) if hasattr(step, "fit") else X
        return self._inputs[side]

    def then(self, entry: Entry) -> "Stage":
        step, X, after = entry.build(), self.fit_input, Stage(self.train, self.test)
        if step is not None and not (isinstance(step, str) and step == "passthrough"):
            arguments = self.train.cut(entry.fit_arguments)
            if hasattr(step, "fit_transform"):
                X = step.fit_transform(guarded(X, step), self.train.y, **arguments)
            else:
                X = step.fit(guarded(X, step), self.train.y, **arguments).transform(
                    guarded(X, step)
                )
        after.steps, after._before, after._inputs[None] = (*self.steps, step), self, X
        return after

    def fit(self, model: Any, arguments: Mapping[str, Any]) -> Any:
        X, y = guarded(self.fit_input, model), self.train.y
        model.fit(*([X] if y is None else [X, guarded(y, model)]), **self.train.cut(arguments))
        return model


class Trial:
    def __init__(
        self, entry: Entry, stage: Stage, last: Any, known: Mapping[str, Array] | None = None
    ) -> None:
        """`last` is the fitted last step, and `known` some of its responses on the test rows."""
        self.entry, self.last, self._stage = entry, last, stage
        self.train, self.test = stage.train, stage.test
        self._responses = {(method, self.test): value for method, value in (known or {}).items()}

    @cached_property
    def model(self) -> Any:
        """The whole fitted model. Scoring by `response` alone is quicker."""
        if not self._stage.steps:
            return self.last
        pipeline, fitted = copy(self.entry.estimator), (*self._stage.steps, self.last)
        pipeline.steps = [
            (name, step) for (name, _), step in zip(pipeline.steps, fitted, strict=True)
        ]
        return pipeline

    @property
    def was_inspected(self) -> bool:
        return "model" in vars(self)

    def response(self, method: str, side: Side) -> Any:
        """What `predict`, or another such method, gives on a side's rows."""
        if (method, side) not in self._responses:
            X = guarded(self._stage.input(side), self.last)
            self._responses[method, side] = getattr(self.last, method)(X)
        return self._responses[method, side]
