"""Recipes for the transformers that hold no other estimator."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.preprocessing import OneHotEncoder

from sapwood._core.arrays import Array
from sapwood._storage.left_out import as_data
from sapwood._storage.steps.recipe import Allowance, Learnt, Recipe, fit_as

MOST_DEGREE = 1000
_TRIAL_ROWS = 32
_UNSEEN = "\0unseen"


class Function(Recipe):
    plain_parameters = {"feature_names_out": "one-to-one"}  # noqa: RUF012

    def rehearse(self, step: Any, width: int, learnt: Learnt, allowance: Allowance) -> None:
        fit_as(step, self.defaults(), np.zeros((1, width)))


class Polynomial(Recipe):
    def rehearse(self, step: Any, width: int, learnt: Learnt, allowance: Allowance) -> None:
        if np.max(step.degree) > MOST_DEGREE:  # merely counting the terms would take long
            raise ValueError(f"the degree of PolynomialFeatures is over {MOST_DEGREE}")
        step.fit(np.zeros((1, width)))
        if step.n_output_features_ != learnt["n_output_features_"]:
            raise ValueError("the parameters of PolynomialFeatures do not give its terms")


class Imputer(Recipe):
    """The type of the training table matters, as gaps are filled with values rounded to it."""

    TYPES = "float64", "float32", "object", "int64", "uint64", "float16"

    def parameters(self, step: Any) -> dict[str, Any]:
        return super().parameters(step) | {"strategy": as_data(step.strategy)}

    def read(self, step: Any) -> Learnt:
        flagged = None if step.indicator_ is None else step.indicator_.features_
        learnt = super().read(step) | {"flagged": flagged}
        output = self.output(step)
        for dtype in self.TYPES:
            remade = self.kind(**self.parameters(step)).set_output(transform=output)
            self.restore(remade, learnt | {"dtype": dtype}, Allowance())
            if self.acts_alike(step, remade):
                return learnt | {"dtype": dtype}
        raise ValueError("it fills gaps in a way that its public attributes do not explain")

    def rehearse(self, step: Any, width: int, learnt: Learnt, allowance: Allowance) -> None:
        if np.shape(learnt["statistics_"]) != (width,) or learnt["dtype"] not in self.TYPES:
            raise ValueError("statistics_ of SimpleImputer does not match its columns")
        flagged = learnt["flagged"]
        # This strategy takes a table of any type as it is.
        stand_ins: dict[str, Any] = {"strategy": "constant", "fill_value": None}
        stand_ins |= {"keep_empty_features": True, "add_indicator": flagged is not None}
        is_text = isinstance(step.missing_values, str | None)
        if is_text and learnt["dtype"] != "object":
            stand_ins["missing_values"] = np.nan
        fit_as(step, stand_ins, np.ones((1, width), learnt["dtype"]))
        if flagged is not None:
            step.indicator_.features_ = np.arange(width)[np.ravel(flagged)]

    def trials(self, step: Any) -> Iterator[Array]:
        shape = 1, step.n_features_in_
        yield np.full(shape, step.missing_values, object)
        is_number = isinstance(step.missing_values, int | float | np.number)
        yield np.full(shape, step.missing_values if is_number else np.nan, np.float64)
        yield np.ones(shape, np.int64)
        yield np.ones(shape, np.uint64)


class Encoder(Recipe):
    """Given its categories, an encoder finds infrequent just those that a table lacks."""

    def __init__(self, kind: type, *attributes: str) -> None:
        super().__init__(kind, *attributes)
        self.lenient: dict[str, Any] = {"handle_unknown": "use_encoded_value", "unknown_value": -1}
        if kind is OneHotEncoder:
            self.lenient = {"handle_unknown": "ignore"}
            self.plain_parameters = {"sparse_output": False}

    def read(self, step: Any) -> Learnt:
        return super().read(step) | self._grouping(step)

    def rehearse(self, step: Any, width: int, learnt: Learnt, allowance: Allowance) -> None:
        if len(learnt["categories_"]) != width or any(c.ndim != 1 for c in learnt["categories_"]):
            raise ValueError(f"categories_ of {self.kind.__name__} does not match its columns")
        categories = [each.astype(object) for each in learnt["categories_"]]
        for each in categories:
            each[each != each] = np.nan  # scikit-learn 1.10 counts no NaN but this very object
        infrequent = learnt["infrequent"]
        if infrequent is None:
            shown = [each[:1] for each in categories]
        else:
            shown = [np.delete(each, at) for each, at in zip(categories, infrequent, strict=True)]
        height = max(1, *map(len, shown))
        allowance.spend(height, width)
        table = np.empty((height, width), object)
        for column, values in zip(table.T, shown, strict=True):
            column[:] = np.resize(values, height) if len(values) else _UNSEEN
        stand_ins = self.lenient | {"categories": categories, "max_categories": None}
        fit_as(step, stand_ins | {"min_frequency": None if infrequent is None else 1}, table)
        if any(_listed(found) != _listed(learnt[k]) for k, found in self._grouping(step).items()):
            raise ValueError(f"the parameters of {self.kind.__name__} do not give its columns")

    def trials(self, step: Any) -> Iterator[Array]:
        spread = np.linspace(0, 1, _TRIAL_ROWS)
        picks = [each[(spread * (len(each) - 1)).astype(int)] for each in step.categories_]
        yield np.column_stack([each.astype(object) for each in picks])

    @staticmethod
    def _grouping(step: Any) -> Learnt:
        """The places, among each column's categories, of the infrequent and the dropped."""
        infrequent = None
        if hasattr(step, "infrequent_categories_"):
            pairs = zip(step.categories_, step.infrequent_categories_, strict=True)
            infrequent = [_places(some, every) for every, some in pairs]
        dropped = getattr(step, "drop_idx_", None)
        if dropped is not None:
            dropped = [None if place is None else int(place) for place in dropped]
        return {"infrequent": infrequent, "dropped": dropped}


def _places(some: Array | None, every: Array) -> Array:
    chosen = set() if some is None else set(map(repr, some))  # as NaN equals nothing
    return np.flatnonzero([repr(each) in chosen for each in every])


def _listed(places: list[Any] | None) -> list[Any] | None:
    return None if places is None else [np.ravel(each).tolist() for each in places]
