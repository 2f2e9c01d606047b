"""Linear models: plain, on splines, or on words."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from sapwood._auto.fitting.bench import Bench
from sapwood._auto.fitting.race import Stages
from sapwood._auto.learners.encoded import WIDTH, encode
from sapwood._auto.model.bags import Layers
from sapwood._core.arrays import Array, Floats, Matrix
from sapwood._core.threads import blocks
from sapwood._data.folds import whole
from sapwood._data.tokens import BUCKETS, Projection, inverse_frequencies, tf_idf
from sapwood._linear.elastic_net import Lasso
from sapwood._linear.least_squares import Ridge
from sapwood._linear.logistic import LogisticRegression

# Beyond so many cells, the fit is to a sample of the rows.
_CELLS = 2_000_000
_RIDGE_PENALTIES = [*np.geomspace(1e4, 0.1, 11), 1e-3, 1e-6]
_LASSO_PENALTIES = np.geomspace(0.3, 3e-4, 13).tolist()
_LOGISTIC_CS = np.geomspace(1e-3, 1e3, 13).tolist()
_TEXT_WEIGHT, _ABSENT_CLASS = 10.0, -20.0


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
    encoded = encode(bench, fold, seed, knots, logs, statistics=bool(knots))
    n_terms = len(encoded.encoder.terms)
    places = np.sort(encoded.shuffled[: _CELLS // min(n_terms, WIDTH)])
    X: Matrix = encoded.encoder.transform(encoded.matrix(places))
    usual = encoded.weights[places] @ X / encoded.weights[places].sum()
    if words:
        counts = bench.shared.tokens[bench.folds[fold].train[places]]
        known = np.flatnonzero(idf := inverse_frequencies(counts))
        text = _TEXT_WEIGHT * tf_idf(counts, idf)[:, known]
        X = sparse.hstack([sparse.csr_array(X), text], format="csr", dtype=np.float64)
    rows = X, encoded.y[places], encoded.weights[places]
    path = _logistic(*rows, bench.n_classes) if bench.n_classes else _squares(*rows, lasso)
    for coef, intercept in path:
        layer = Layers(encoded.encoder, [np.ascontiguousarray(coef[:n_terms])], [intercept], usual)
        bag = replace(encoded.empty, layers=(layer,))
        if words:
            table = np.zeros((BUCKETS, coef.shape[1]))
            table[known] = _TEXT_WEIGHT * coef[n_terms:]
            bag = replace(bag, words=Projection.of(idf, table))
        yield encoded.stage(bag)


def _squares(X: Matrix, y: Array, weights: Floats, lasso: bool) -> Iterator[tuple[Floats, Floats]]:
    model: Any = Lasso(tol=1e-3) if lasso else Ridge(tol=1e-3 if sparse.issparse(X) else 1e-4)
    variants = [{"alpha": alpha} for alpha in (_LASSO_PENALTIES if lasso else _RIDGE_PENALTIES)]
    shared = model._share(X, y, weights, [whole(X.shape[0])])
    # A penalty's fit by iteration takes a while, and the weakest are seldom wanted.
    size = 1 if sparse.issparse(X) else 4 if lasso else len(variants)
    for part in blocks(len(variants), size):
        for _, fitted, _ in shared.fit(model, 0, variants[part]):
            yield fitted.coef_[:, None], np.array([fitted.intercept_])


def _logistic(
    X: Matrix, y: Array, weights: Floats, n_classes: int
) -> Iterator[tuple[Floats, Floats]]:
    model, present = LogisticRegression(tol=1e-3, max_iter=30, warm_start=True), np.unique(y)
    for C in _LOGISTIC_CS:
        coef, intercept = np.zeros((X.shape[1], n_classes)), np.full(n_classes, _ABSENT_CLASS)
        intercept[present] = 0
        if len(present) > 1:
            model.set_params(C=C).fit(X, y, weights)
            outputs = present[len(present) - len(model.coef_) :]
            coef[:, outputs], intercept[outputs] = model.coef_.T, model.intercept_
        yield (coef, intercept) if n_classes > 2 else (np.diff(coef), np.diff(intercept))
