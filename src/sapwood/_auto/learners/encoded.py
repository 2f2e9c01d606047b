"""A fold as linear models and networks see it."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from sapwood._auto.fitting.bench import Bench, round_unit
from sapwood._auto.fitting.race import Stage
from sapwood._auto.model.bags import Bag, Outlet
from sapwood._auto.model.features import Inputs
from sapwood._core.arrays import Array, Floats, Integers
from sapwood._core.keys import generator
from sapwood._data.encoders import Encoder

_RANDOM_STREAM = 8
WIDTH = 600
_ENCODER_ROWS, _ENCODER_CELLS, _CORRECTING_ROWS = 20_000, 2_000_000, 4_000


class Encoded(NamedTuple):
    encoder: Encoder
    matrix: Callable[[Integers], Floats]
    """For places among the training rows."""
    shuffled: Integers
    y: Array
    weights: Floats
    test: Inputs
    empty: Bag
    wants_mean: bool

    def stage(self, bag: Bag) -> Stage:
        # The exponential of a mean logarithm is near the median, and falls short of the mean.
        if bag.outlet.link == "log" and self.wants_mean:
            some = self.shuffled[:_CORRECTING_ROWS]
            fitted = bag.layers[0].raw(self.matrix(some))[:, 0].clip(-50, bag.outlet.ceiling)
            means = self.weights[some] @ np.exp(np.column_stack([self.y[some], fitted]))
            bag = replace(bag, start=bag.start + np.log(means[0] / means[1]))
        return Stage(bag.answer(self.test), partial(replace, bag))


def encode(
    bench: Bench, fold: int, seed: int, knots: int | None, logs: bool, statistics: bool
) -> Encoded:
    train, matrix = bench.folds[fold].train, partial(bench.training, fold, statistics)
    shuffled, level_counts = (
        generator(seed, _RANDOM_STREAM).permutation(len(train)),
        bench.levels(fold, statistics),
    )
    sample = shuffled[: max(min(_ENCODER_ROWS, _ENCODER_CELLS // len(level_counts)), 1000)]
    encoder = Encoder.learn(matrix(sample), level_counts, WIDTH, knots)
    outlet, y = bench.outlet, bench.truth[train]
    if logs:
        # Zeros need a shift, and the largest amounts a ceiling.
        typical = round_unit(np.median(bench.truth[bench.truth > 0]))
        shift = typical / 8 if bench.truth.min() < typical / 8 else 0.0
        ceiling = math.ceil(np.log(2 * (bench.truth.max() + shift) / typical))
        outlet = Outlet("log", -shift, typical, ceiling, floor=0.0)
        y = np.log((y + shift) / typical)
    elif not bench.n_classes:
        y = (y - outlet.origin) / outlet.scale
    empty = Bag(outlet, np.zeros(bench.n_outputs), needs_statistics=statistics)
    rows = shuffled, y, bench.weights[train], bench.testing(fold, statistics)
    return Encoded(encoder, matrix, *rows, empty, wants_mean=bench.metric.name != "mae")
