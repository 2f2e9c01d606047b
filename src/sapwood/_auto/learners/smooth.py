"""Linear models and networks, which read encoded features."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from sapwood._auto.bags import Bag, Layers, Outlet
from sapwood._auto.bench import Bench
from sapwood._auto.features import Inputs
from sapwood._auto.race import Stage, Stages
from sapwood._core.arrays import Array, Floats, Integers, Matrix
from sapwood._core.keys import generator
from sapwood._core.threads import blocks, count_threads
from sapwood._data.encoders import Encoder
from sapwood._data.folds import Fold
from sapwood._data.lines import Lines
from sapwood._data.tokens import BUCKETS, Projection, inverse_frequencies, tf_idf
from sapwood._linear.elastic_net import Lasso
from sapwood._linear.least_squares import Ridge
from sapwood._linear.logistic import LogisticRegression
from sapwood._neural.job import ADAM, Rules
from sapwood._neural.trainer import Trainer, assign
from sapwood._neural.units import FUNCTIONS, RELU
from sapwood._neural.weights import draw

_SAMPLE = 8
# Beyond so many cells, the fit is to a sample of the rows.
_LINEAR_CELLS, _NETWORK_CELLS, _WIDTH = 2_500_000, 6_000_000, 600
_RIDGE_PENALTIES = [*np.geomspace(1e4, 0.1, 11), 1e-3, 1e-6]
_LASSO_PENALTIES = np.geomspace(0.3, 3e-4, 13).tolist()
_LOGISTIC_CS = np.geomspace(1e-3, 1e3, 13).tolist()
_TEXT_WEIGHT, _ABSENT_CLASS = 10.0, -20.0
_STEPS_IN_A_STAGE, _MOST_NETWORK_STAGES, _AVERAGED_PARTS = 120, 120, 4


class _Lesson(NamedTuple):
    """A fold as these models see it."""

    encoder: Encoder
    X: Floats
    """The fold's own matrix, for the rows to train on."""
    rows: Integers
    y: Array
    weights: Floats
    test: Inputs
    empty: Bag


def _lesson(
    bench: Bench, fold: int, seed: int, cells: int, knots: int | None, logs: bool, statistics: bool
) -> _Lesson:
    (X, level_counts), (train, test) = bench.matrix(fold, statistics), bench.folds[fold]
    shuffled = generator(seed, _SAMPLE).permutation(train)
    encoder = Encoder.learn(X[shuffled[:20_000]], level_counts, _WIDTH, knots)
    rows = np.sort(shuffled[: cells // min(len(encoder.terms), _WIDTH)])
    outlet, y = bench.outlet, bench.truth[rows]
    if logs:
        # Zeros need a shift, and the largest amounts a ceiling.
        typical = float(2 ** np.round(np.log2(np.median(bench.truth[bench.truth > 0]))))
        shift = typical / 8 if bench.truth.min() < typical / 8 else 0.0
        outlet = Outlet(
            "log", -shift, typical, math.ceil(np.log(2 * (bench.truth.max() + shift) / typical))
        )
        y = np.log((y + shift) / typical)
    elif not bench.n_classes:
        y = (y - outlet.origin) / outlet.scale
    empty = Bag(outlet, np.zeros(bench.n_outputs), needs_statistics=statistics)
    inputs = Inputs(X[test], bench.inputs(test).tokens)
    return _Lesson(encoder, X[rows], rows, y, bench.weights[rows], inputs, empty)


def _stage(lesson: _Lesson, bag: Bag, fitted: Floats | None) -> Stage:
    """`fitted` are raw outputs for the first training rows, if they are logarithms."""
    if fitted is not None:  # the exponential of a mean logarithm falls short of the mean
        y, weights = lesson.y[: len(fitted)], lesson.weights[: len(fitted)]
        shortfall = weights @ np.exp(y) / (weights @ np.exp(fitted.clip(-50, bag.outlet.ceiling)))
        bag = replace(bag, start=bag.start + np.log(shortfall))
    return Stage(bag.answer(lesson.test), partial(replace, bag))


def linear(
    bench: Bench,
    fold: int,
    seed: int,
    *,
    knots: int | None = None,
    logs: bool = False,
    lasso: bool = False,
    words: bool = False,
) -> Stages:
    """A stage is a weaker penalty."""
    lesson = _lesson(bench, fold, seed, _LINEAR_CELLS, knots, logs, bool(knots))
    X: Matrix = lesson.encoder.transform(lesson.X)
    n_terms, lesson = X.shape[1], lesson._replace(X=np.empty(0))
    if words:
        counts = bench.shared.tokens[lesson.rows]
        known = np.flatnonzero(idf := inverse_frequencies(counts))
        text = _TEXT_WEIGHT * tf_idf(counts, idf)[:, known]
        X = sparse.hstack([sparse.csr_array(X), text], format="csr", dtype=np.float64)
    path = _logistic(X, lesson, bench.n_classes) if bench.n_classes else _squares(X, lesson, lasso)
    for coef, intercept in path:
        layer = Layers(lesson.encoder, [np.ascontiguousarray(coef[:n_terms])], [intercept])
        bag = replace(lesson.empty, layers=(layer,))
        if words:
            table = np.zeros((BUCKETS, coef.shape[1]))
            table[known] = _TEXT_WEIGHT * coef[n_terms:]
            bag = replace(bag, words=Projection.of(idf, table))
        yield _stage(lesson, bag, X @ coef[:, 0] + intercept if logs else None)


def _squares(X: Matrix, lesson: _Lesson, lasso: bool) -> Iterator[tuple[Floats, Floats]]:
    model: Any = Lasso(tol=1e-3) if lasso else Ridge(tol=1e-3 if sparse.issparse(X) else 1e-4)
    variants = [{"alpha": alpha} for alpha in (_LASSO_PENALTIES if lasso else _RIDGE_PENALTIES)]
    shared = model._share(X, lesson.y, lesson.weights, [Fold(np.arange(X.shape[0]), np.arange(0))])
    # A penalty's fit by iteration takes a while, and the weakest are seldom wanted.
    size = 1 if sparse.issparse(X) else 4 if lasso else len(variants)
    for part in blocks(len(variants), size):
        for _, fitted, _ in shared.fit(model, 0, variants[part]):
            yield fitted.coef_[:, None], np.array([fitted.intercept_])


def _logistic(X: Matrix, lesson: _Lesson, n_classes: int) -> Iterator[tuple[Floats, Floats]]:
    model, present = LogisticRegression(tol=1e-3, max_iter=30, warm_start=True), np.unique(lesson.y)
    for C in _LOGISTIC_CS:
        coef, intercept = np.zeros((X.shape[1], n_classes)), np.full(n_classes, _ABSENT_CLASS)
        intercept[present] = 0
        if len(present) > 1:
            model.set_params(C=C).fit(X, lesson.y, lesson.weights)
            outputs = present[len(present) - len(model.coef_) :]
            coef[:, outputs], intercept[outputs] = model.coef_.T, model.intercept_
        yield (coef, intercept) if n_classes > 2 else (np.diff(coef), np.diff(intercept))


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
    lesson = _lesson(bench, fold, seed, _NETWORK_CELLS, knots, logs, statistics)
    n_rows, some = len(lesson.y), lesson.X[:2000].copy()
    X = np.empty((n_rows, len(lesson.encoder.terms)), np.float32)
    for part in blocks(n_rows, 2**12):
        X[part] = lesson.encoder.transform(lesson.X[part])
    lesson, sizes = lesson._replace(X=np.empty(0)), [X.shape[1], *hidden, bench.n_outputs]
    batch = int(np.clip(n_rows // 100, min(32, n_rows), 256))
    output = "softmax" if bench.n_classes > 2 else "logistic" if bench.n_classes else "identity"
    rules = Rules(
        RELU, FUNCTIONS.index(output), ADAM, batch, penalty * batch / n_rows, 0.9, False, 0.99, 1e-8
    )
    problem = Lines.of(X), lesson.y[:, None], lesson.weights, (np.arange(n_rows), np.arange(0))
    with Trainer(sizes, rules, *problem, count_threads(None)) as trainer:
        assign(trainer.weights, draw(sizes, "relu", seed))
        mean, passes = (
            [np.zeros(layer.shape) for layer in trainer.weights],
            _passes(trainer, seed, rate),
        )
        for count in range(_MOST_NETWORK_STAGES * _AVERAGED_PARTS):
            next(passes)
            share = 4 / (count + 4)
            for layer, latest in zip(mean, trainer.weights, strict=True):
                layer += share * (latest - layer)
            if not all(np.isfinite(layer).all() for layer in mean):
                return
            if (count + 1) % _AVERAGED_PARTS == 0:
                coefs, intercepts = [w[:-1].copy() for w in mean], [w[-1].copy() for w in mean]
                layers = Layers(lesson.encoder, coefs, intercepts)
                fitted = layers.raw(some)[:, 0] if logs else None
                yield _stage(lesson, replace(lesson.empty, layers=(layers,)), fitted)


def _passes(trainer: Trainer, seed: int, rate: float) -> Iterator[None]:
    """Each step learns from some more of the rows, epoch after epoch."""
    n_rows, epoch = len(trainer.train), 0
    size = trainer.rules.batch_size * _STEPS_IN_A_STAGE // _AVERAGED_PARTS
    while True:
        trainer.shuffle(seed, epoch := epoch + 1)
        for part in blocks(n_rows, size):
            trainer.learn(rate, part)
            yield
