"""Recipes for the steps that hold other estimators, which are saved in their turn."""

from collections import defaultdict
from copy import copy
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.dummy import DummyRegressor
from sklearn.preprocessing import FunctionTransformer

from sapwood._core.arrays import Array
from sapwood._storage.left_out import LeftOut, LeftOutSelector, as_data
from sapwood._storage.steps.recipe import Allowance, Learnt, Recipe, fit_as, swapped


class Holder(Recipe):
    """Something with no output setting of its own, and no fitted state but what its parts have."""

    def is_fitted(self, step: Any) -> bool:
        return False

    def output(self, step: Any) -> None:
        return None

    def acts_alike(self, step: Any, remade: Any) -> bool:
        return True


class Selector(Holder):
    def parameters(self, step: Any) -> dict[str, Any]:
        return as_data({name: getattr(step, name) for name in self.defaults()}, keep_code=True)


class Chain(Holder):
    def parameters(self, step: Any) -> dict[str, Any]:
        """`memory` is a folder of pickles that a refit would run, so no file may choose it."""
        return {name: given for name, given in super().parameters(step).items() if name != "memory"}

    def defaults(self) -> dict[str, Any]:
        return {name: given for name, given in super().defaults().items() if name != "memory"}


class Target(Holder):
    def is_fitted(self, step: Any) -> bool:
        return hasattr(step, "regressor_")

    def read(self, step: Any) -> Learnt:
        # The target's dimensions show in what becomes of a one-column prediction.
        plain = copy(step)
        plain.transformer_ = FunctionTransformer()
        plain.regressor_ = DummyRegressor().fit([[0]], [0])
        parts = {"regressor_": step.regressor_, "transformer_": step.transformer_}
        return parts | {"is_flat": plain.predict([[0]]).ndim == 1}

    def restore(self, step: Any, learnt: Learnt, allowance: Allowance) -> None:
        y = np.zeros(1 if learnt["is_flat"] else (1, 1))
        fit_as(step, self.defaults() | {"regressor": DummyRegressor()}, np.zeros((1, 1)), y)
        step.regressor_, step.transformer_ = learnt["regressor_"], learnt["transformer_"]
        if hasattr(step.regressor_, "feature_names_in_"):
            step.feature_names_in_ = step.regressor_.feature_names_in_


class Columns(Recipe):
    plain_parameters = {"transformers": [], "remainder": "passthrough"}  # noqa: RUF012

    def parameters(self, step: Any) -> dict[str, Any]:
        return super().parameters(step) | {"transformers": _with_plain_columns(step.transformers)}

    def is_fitted(self, step: Any) -> bool:
        return hasattr(step, "transformers_")

    def read(self, step: Any) -> Learnt:
        return super().read(step) | {
            "transformers_": _with_plain_columns(step.transformers_),
            "positions": _positions(step),
            "borrowed_names": _borrowed_names(step),
        }

    def rehearse(self, step: Any, width: int, learnt: Learnt, allowance: Allowance) -> None:
        parts, borrowed = {}, learnt["borrowed_names"]
        allowance.spend(len(learnt["positions"]), width + len(borrowed or ()))
        for (name, part, _), at in zip(learnt["transformers_"], learnt["positions"], strict=True):
            if at.ndim != 1:
                raise ValueError("the columns of ColumnTransformer are not lists")
            stand_in = "drop" if part == "drop" else "passthrough"
            if borrowed is not None and stand_in != "drop":
                stand_in = _giving(borrowed[learnt["output_indices_"][name]])
            parts[name] = name, stand_in, at.tolist()
        _, remainder, _ = parts.pop("remainder", (None, "drop", None))
        stand_ins = self.defaults() | {"transformers": [*parts.values()], "remainder": remainder}
        with config_context(transform_output="default" if borrowed is None else "polars"):
            fit_as(step, stand_ins, np.zeros((1, width)))

    def acts_alike(self, step: Any, remade: Any) -> bool:
        same_inputs = all(map(np.array_equal, _positions(step), _positions(remade)))
        return same_inputs and _borrowed_names(step) == _borrowed_names(remade)

    def set_output(self, step: Any, output: str) -> None:
        """Of the step alone, as its parts have settings of their own."""
        empty = {"transformers": [], "transformers_": [], "remainder": "drop"}
        with swapped(step, {name: empty[name] for name in empty.keys() & vars(step)}):
            step.set_output(transform=output)


def _with_plain_columns(parts: list[tuple[str, Any, Any]]) -> list[tuple[str, Any, Any]]:
    def plain(columns: Any) -> Any:
        columns = as_data(columns)
        return LeftOutSelector(columns.name) if isinstance(columns, LeftOut) else columns

    return [(name, part, plain(columns)) for name, part, columns in parts]


def _positions(step: Any) -> list[Array]:
    """Each part's columns, however they were chosen: the names that it would pass through."""
    found = defaultdict(list)

    def note(name: str, feature: str) -> str:
        found[name].append(int(feature))
        return feature

    plain, same = copy(step), FunctionTransformer(feature_names_out="one-to-one")
    vars(plain).pop("feature_names_in_", None)
    plain.transformers_ = [(name, same, columns) for name, _, columns in step.transformers_]
    plain.verbose_feature_names_out = note
    plain.get_feature_names_out(np.arange(step.n_features_in_).astype(str))
    return [np.array(found[name], np.int32) for name, _, _ in step.transformers_]


def _borrowed_names(step: Any) -> list[str] | None:
    """If a part cannot name its output, the names that the step took from the parts' frames."""
    if all(
        isinstance(p, str) or hasattr(p, "get_feature_names_out") for _, p, _ in step.transformers_
    ):
        return None
    plain = copy(step)
    plain.transformers_ = [
        (name, part if part == "drop" else FunctionTransformer(), columns)
        for name, part, columns in step.transformers_
    ]
    plain.verbose_feature_names_out = lambda name, feature: str(feature)
    try:
        return list(plain.get_feature_names_out())
    except (AttributeError, TypeError):  # the parts gave no frames, or frames without names
        return None


def _giving(names: list[str]) -> Any:
    import polars as pl

    return FunctionTransformer(lambda _: pl.DataFrame({name: [0] for name in names}))
