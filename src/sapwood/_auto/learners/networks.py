"""Networks of rectified units."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from sapwood._auto.fitting.bench import Bench
from sapwood._auto.fitting.race import Stages
from sapwood._auto.learners.encoded import Encoded, encode
from sapwood._auto.model.bags import Layers
from sapwood._core.arrays import Array
from sapwood._core.keys import generator
from sapwood._core.threads import blocks, count_threads
from sapwood._data.lines import Lines
from sapwood._neural.job import ADAM, Rules
from sapwood._neural.trainer import Trainer, assign
from sapwood._neural.units import IDENTITY, LOGISTIC, RELU, SOFTMAX
from sapwood._neural.weights import draw

_BATCHES_IN_A_PASS, _PASSES_IN_A_STAGE, _MOST_STAGES = 30, 4, 150
_MOMENTUM, _BETA_2, _EPSILON = 0.9, 0.99, 1e-8
# The running mean gives most of its weight to the last of so many parts of the training.
_RECENCY = 4
_CELLS_AT_ONCE = 2**15


def network(
    bench: Bench,
    fold: int,
    seed: int,
    *,
    hidden: tuple[int, ...],
    knots: int,
    rate: float,
    penalty: float,
    statistics: bool,
    logs: bool = False,
) -> Stages:
    """Each stage's weights are a running mean of Adam's, which does what a falling rate would."""
    encoded = encode(bench, fold, seed, knots, logs, statistics)
    n_rows, sizes = len(encoded.y), [len(encoded.encoder.terms), *hidden, bench.n_outputs]
    batch = int(np.clip(n_rows // 100, min(32, n_rows), 256))
    output = SOFTMAX if bench.n_classes > 2 else LOGISTIC if bench.n_classes else IDENTITY
    rules = Rules(
        RELU, output, ADAM, batch, penalty * batch / n_rows, _MOMENTUM, False, _BETA_2, _EPSILON
    )
    # Encoded rows are many times as wide as the table's, so the trainer holds a pass at a time.
    size = min(batch * _BATCHES_IN_A_PASS, n_rows)
    X, y, weights = (
        np.zeros((size, sizes[0]), np.float32),
        np.zeros(size, np.float32),
        np.ones(size),
    )
    split = np.arange(size), np.arange(0)
    with Trainer(
        sizes, rules, Lines.of(X), y[:, None], weights, split, count_threads(None)
    ) as trainer:
        assign(trainer.weights, draw(sizes, "relu", seed))
        mean, passes = (
            [np.zeros(w.shape) for w in trainer.weights],
            _load(encoded, seed, X, y, weights),
        )
        for count in range(_MOST_STAGES * _PASSES_IN_A_STAGE):
            next(passes)
            trainer.shuffle(seed, count)
            if not np.isfinite(trainer.learn(rate)):
                return
            for layer, latest in zip(mean, trainer.weights, strict=True):
                layer += _RECENCY / (count + _RECENCY) * (latest - layer)
            if (count + 1) % _PASSES_IN_A_STAGE == 0:
                coefs, intercepts = [w[:-1].copy() for w in mean], [w[-1].copy() for w in mean]
                layers = Layers(encoded.encoder, coefs, intercepts)
                yield encoded.stage(replace(encoded.empty, layers=(layers,)))


def _load(encoded: Encoded, seed: int, X: Array, y: Array, weights: Array) -> Iterator[None]:
    """Each step fills the arrays with the next rows, epoch after shuffled epoch."""
    random, waiting = generator(seed), encoded.shuffled
    while True:
        if len(waiting) < len(y):
            waiting = np.concat([waiting, random.permutation(len(encoded.y))])
        places, waiting = np.sort(waiting[: len(y)]), waiting[len(y) :]
        y[:], weights[:] = encoded.y[places], encoded.weights[places]
        matrix = encoded.matrix(places)
        for part in blocks(len(y), _CELLS_AT_ONCE // X.shape[1] + 1):
            X[part] = encoded.encoder.transform(matrix[part])
        yield
        while len(y) == len(encoded.y):  # they all fit, and the trainer shuffles them
            yield
