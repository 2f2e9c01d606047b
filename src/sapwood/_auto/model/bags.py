"""An entry of the leaderboard as plain arrays: its folds' models, averaged in raw outputs."""

from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np

from sapwood._auto.model.features import Inputs
from sapwood._core.arrays import Floats
from sapwood._core.links import probabilities
from sapwood._core.threads import blocks, count_threads, run
from sapwood._data.encoders import Encoder
from sapwood._data.tokens import Projection
from sapwood._neural.prediction import output_sums
from sapwood._neural.units import RELU
from sapwood._trees.fitted.packed import PackedTrees
from sapwood._trees.fitted.prediction import add_values

Link: TypeAlias = Literal["plain", "log", "logit", "shares"]
_CELLS_AT_ONCE = 2**18


@dataclass(frozen=True)
class Outlet:
    """From raw outputs to numbers in the target's units, or to probabilities."""

    link: Link
    origin: float = 0.0
    scale: float = 1.0
    ceiling: float = np.inf
    """Of a raw logarithm, whose exponential would magnify any wild guess."""
    floor: float = -np.inf

    def answer(self, raw: Floats) -> Floats:
        if self.link == "shares":
            return raw
        if self.link == "logit":
            return probabilities(raw)
        values = np.exp(np.minimum(raw[:, 0], self.ceiling)) if self.link == "log" else raw[:, 0]
        return np.maximum(self.origin + self.scale * values, self.floor)


@dataclass(frozen=True, eq=False)
class Layers:
    """A network of rectified units, or with a single layer a linear model."""

    encoder: Encoder
    coefs: list[Floats]
    intercepts: list[Floats]
    usual: Floats | None = None
    """Of a linear model: the terms' means in training, from which their effects are counted."""

    def raw(self, X: Floats) -> Floats:
        # Encoded rows can be many times as wide as the table's.
        size = _CELLS_AT_ONCE // len(self.encoder.terms) + 1
        if len(X) > size:
            return np.concat(
                run(lambda part: self.raw(X[part]), blocks(len(X), size), count_threads(None))
            )
        return output_sums(self.encoder.transform(X), self.coefs, self.intercepts, RELU, None)

    def check(self) -> None:
        width = len(self.encoder.terms)
        if self.usual is not None and self.usual.shape != (width,):
            raise ValueError("a linear model's terms do not fit together")
        for coef, intercept in zip(self.coefs, self.intercepts, strict=True):
            is_plain = all(
                a.dtype == np.float64 and a.flags.c_contiguous for a in (coef, intercept)
            )
            if (
                not is_plain
                or intercept.ndim != 1
                or coef.shape != (width, width := len(intercept))
            ):
                raise ValueError("a network's layers do not fit together")


@dataclass(frozen=True, eq=False)
class Bag:
    outlet: Outlet
    start: Floats
    """The raw output before anything is added. The baseline has nothing else."""
    trees: PackedTrees | None = None
    """Those of all folds, with the averaging multiplied in."""
    layers: tuple[Layers, ...] = ()
    words: Projection | None = None
    needs_statistics: bool = False

    def answer(self, inputs: Inputs) -> Floats:
        X, raw = inputs.X, np.empty((len(inputs.X), len(self.start)))
        raw[:] = self.start
        if len(X) and self.trees is not None:
            add_values(self.trees, X[:, : self.trees.n_columns], raw, None)
        for network in self.layers if len(X) else ():
            raw += network.raw(X) / len(self.layers)
        if self.words is not None:
            raw += self.words.apply(inputs.tokens).mean(axis=1)
        return self.outlet.answer(raw)

    @property
    def can_be_taken_apart(self) -> bool:
        return all(len(each.coefs) == 1 for each in self.layers)

    def of_fold(self, number: int, n_folds: int) -> "Bag":
        """One of the models that were averaged."""
        trees, words = self.trees, self.words
        if trees is not None:
            trees = trees.part(*(len(trees) // n_folds * at for at in (number, number + 1)))
            trees = replace(trees, values=trees.values * n_folds)
        if words is not None:
            words = Projection(
                *(np.hsplit(a, n_folds)[number] for a in (words.squares, words.table))
            )
        return replace(self, trees=trees, layers=self.layers[number : number + 1], words=words)
