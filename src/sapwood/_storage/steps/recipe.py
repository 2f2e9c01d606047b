"""What a file keeps of a fitted step, and how the step is made again.

A step's private state comes from scikit-learn's own `fit`, on a small made-up table. Its public
fitted attributes are then set. Whatever has no public attribute is found by trying the step out.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from inspect import signature
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import clone, config_context

from sapwood._core.arrays import Array
from sapwood._storage.left_out import as_data

Learnt = dict[str, Any]

MOST_SPARE_CELLS = 2**23
_FREE_CELLS_A_LINE = 32


class Allowance:
    """A file pays for a made-up table's height and width in bytes, but not for their product."""

    def __init__(self) -> None:
        self.cells = MOST_SPARE_CELLS

    def spend(self, height: int, width: int) -> None:
        self.cells -= max(0, height * width - _FREE_CELLS_A_LINE * (height + width))
        if self.cells < 0:
            raise ValueError(f"its steps need tables of over {MOST_SPARE_CELLS} cells to remake")


class Recipe:
    """This one serves a transformer whose `attributes` each hold a number for every column."""

    plain_parameters: dict[str, Any] = {}  # noqa: RUF012 - never changed
    """What it takes, beyond the defaults, to turn a small array into a dense one."""

    def __init__(self, kind: type, *attributes: str) -> None:
        self.kind, self.attributes = kind, attributes

    def parameters(self, step: Any) -> dict[str, Any]:
        """Code stays, and so is refused, unless a recipe knows that prediction can do without."""
        return as_data(step.get_params(deep=False), keep_code=True)

    def defaults(self) -> dict[str, Any]:
        return {name: each.default for name, each in signature(self.kind).parameters.items()}

    def is_fitted(self, step: Any) -> bool:
        return hasattr(step, "n_features_in_")

    def read(self, step: Any) -> Learnt:
        # Even bare positions are listed, so that a file cannot claim a width that it does not have.
        columns = getattr(step, "feature_names_in_", np.arange(step.n_features_in_, dtype=np.int32))
        present = [name for name in self.attributes if hasattr(step, name)]
        return {"columns": columns} | {name: getattr(step, name) for name in present}

    def restore(self, step: Any, learnt: Learnt, allowance: Allowance) -> None:
        """Make a new `step`, which has its parameters, into a fitted one."""
        columns = learnt["columns"]
        if not isinstance(columns, np.ndarray) or columns.ndim != 1:
            raise ValueError(f"the columns of {self.kind.__name__} are not a list")
        self.rehearse(step, len(columns), learnt, allowance)
        if columns.dtype == object:
            step.feature_names_in_ = columns
        for name in self.attributes:
            if name in learnt:
                setattr(step, name, learnt[name])

    def rehearse(self, step: Any, width: int, learnt: Learnt, allowance: Allowance) -> None:
        """Fit the step to a made-up table."""
        for name in self.attributes:
            shapes = [(), (width,)] if name == "n_samples_seen_" else [(width,)]
            if learnt[name] is not None and np.shape(learnt[name]) not in shapes:
                raise ValueError(f"{name} of {self.kind.__name__} does not match its columns")
        fit_as(step, self.defaults(), np.zeros((1, width)))

    def trials(self, step: Any) -> Iterator[Array]:
        """Tables on which a remade step must do what `step` does."""
        yield np.linspace(0.3, 1.7, step.n_features_in_)[np.newaxis]

    def acts_alike(self, step: Any, remade: Any) -> bool:
        return all(_outcome(step, X) == _outcome(remade, X) for X in self.trials(step))

    def output(self, step: Any) -> str | None:
        """What `set_output` was given. Nothing public tells, but a clone inherits it."""
        plain = copy(step)
        vars(plain).update(self.defaults() | self.plain_parameters)
        plain = clone(plain)

        def library(fallback: str) -> str:
            with config_context(transform_output=fallback):
                return type(plain.fit_transform(np.ones((1, 1)))).__module__.partition(".")[0]

        with warnings.catch_warnings(action="ignore"):
            if (found := library("default")) != "numpy":
                return found
            return "default" if library("polars") == "numpy" else None

    def set_output(self, step: Any, output: str) -> None:
        step.set_output(transform=output)


@contextmanager
def swapped(step: Any, stand_ins: dict[str, Any]) -> Iterator[None]:
    own = {name: getattr(step, name) for name in stand_ins}
    vars(step).update(stand_ins)
    yield
    vars(step).update(own)


def fit_as(step: Any, stand_ins: dict[str, Any], *data: Any) -> None:
    """Fit with other parameters, and put the step's own back."""
    with swapped(step, stand_ins):
        step.fit(*data)


def _outcome(step: Any, X: Array) -> Any:
    """The output of `transform` or its kind of refusal, in a form that `==` compares exactly."""
    try:
        with warnings.catch_warnings(action="ignore"):
            result = step.transform(X.copy())
    except (TypeError, ValueError) as error:
        return type(error)
    parts = sparse.find(result) if sparse.issparse(result) else [np.asarray(result)]
    cells = [repr(part.tolist()) if part.dtype == object else part.tobytes() for part in parts]
    return type(result), result.shape, parts[-1].dtype, cells
