"""A fitted model with its fold, as whoever asked for the fits gets to see it."""

from collections.abc import Mapping
from copy import copy
from functools import cached_property
from typing import Any

from sapwood._core.arrays import Array
from sapwood._search.plan import Entry, is_ours
from sapwood._search.rows import Side, duplicate


def guarded(X: Any, model: Any) -> Any:
    """Input that others will use too, for a model that may change it in place."""
    return X if is_ours(model) else duplicate(X)


class Stage:
    """A fold as it leaves some fitted first steps of a pipeline, which may be none."""

    def __init__(self, train: Side, test: Side) -> None:
        self.train, self.test = train, test
        self.steps: tuple[Any, ...] = ()
        self._before: Stage | None = None
        self._inputs: dict[Side | None, Any] = {}

    def input(self, side: Side | None, model: Any) -> Any:
        """A side's rows, or with None those to fit. They differ after a target encoder, for one.

        Another library's model may change them in place, so it gets its own.
        """
        if self._before is None:
            return (side or self.train).X if is_ours(model) else (side or self.train).own_X()
        if side not in self._inputs:
            X, step = self._before.input(side, self.steps[-1]), self.steps[-1]
            self._inputs[side] = step.transform(X) if hasattr(step, "fit") else X
        return guarded(self._inputs[side], model)

    def then(self, entry: Entry) -> "Stage":
        step, after, y = entry.build(), Stage(self.train, self.test), self.train.y
        X, arguments = self.input(None, step), self.train.cut(entry.fit_arguments)
        if hasattr(step, "fit_transform"):
            X = step.fit_transform(X, y, **arguments)
        elif step not in (None, "passthrough"):
            X = step.fit(X, y, **arguments).transform(X)
        after.steps, after._before, after._inputs[None] = (*self.steps, step), self, X
        return after

    def fit(self, model: Any, arguments: Mapping[str, Any]) -> Any:
        X, y = self.input(None, model), self.train.y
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
            X = self._stage.input(side, self.last)
            self._responses[method, side] = getattr(self.last, method)(X)
        return self._responses[method, side]
