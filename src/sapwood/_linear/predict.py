"""The predictions of a linear model."""

import numpy as np

from sapwood._core.arrays import Array, Floats, Matrix
from sapwood._core.compile import kernel
from sapwood._core.threads import blocks, count_threads, one_blas_thread, run
from sapwood._data.numeric import OutOfRange

_TASK_CELLS = 1_000_000
_FEW_TARGETS = 3
_TILE = 2048


def predict(X: Matrix, coef: Floats, intercept: Floats, n_jobs: int | None) -> Floats:
    """`X @ coef.T + intercept`, of shape (rows, targets). Raises `OutOfRange` for NaN or inf."""
    n_rows, n_targets = X.shape[0], len(coef)
    if not isinstance(X, np.ndarray):
        predictions = ((X @ coef[0])[:, None] if n_targets == 1 else X @ coef.T) + intercept
        is_finite = np.isfinite(predictions).all()
    else:
        predictions = np.empty((n_rows, n_targets))
        fill = _fill_by_rows if n_targets <= _FEW_TARGETS else _fill_by_blas

        def work(part: slice) -> bool:
            return fill(X, part.start, part.stop, coef, intercept, predictions)

        if X.size <= _TASK_CELLS:
            is_finite = fill(X, 0, n_rows, coef, intercept, predictions)
        else:
            parts = blocks(n_rows, max(64, _TASK_CELLS // X.shape[1]))
            is_finite = all(run(work, parts, count_threads(n_jobs)))
    if not is_finite:  # NaN and inf always reach the prediction, so X needs no pass of its own
        row = int(np.isfinite(predictions).all(axis=1).argmin())
        cells = X[row] if isinstance(X, np.ndarray) else X[[row]].toarray()[0]
        raise OutOfRange(int(np.abs(cells).argmax()))
    return predictions


def _fill_by_blas(
    X: Array, start: int, stop: int, coef: Floats, intercept: Floats, predictions: Floats
) -> bool:
    with one_blas_thread(), np.errstate(over="ignore", invalid="ignore"):
        part = predictions[start:stop]
        np.matmul(np.ascontiguousarray(X[start:stop], float), coef.T, out=part)
        part += intercept
    return bool(np.isfinite(part).all())


@kernel
def _fill_by_rows(
    X: Array, start: int, stop: int, coef: Floats, intercept: Floats, predictions: Floats
) -> bool:
    """Each row is summed in column order, so neither batch nor layout can change its bits."""
    n_features, sums, poison = X.shape[1], np.empty(min(_TILE, stop - start) + 4), 0.0
    for first in range(start, stop, _TILE):
        size, base = min(_TILE, stop - first), np.uint64(first)
        for target in range(len(coef)):
            if abs(X.strides[1]) <= abs(X.strides[0]):
                # Four rows at once hide the latency of addition.
                for i in range(0, size, 4):
                    a, b = first + i, min(first + i + 1, stop - 1)
                    c, d = min(first + i + 2, stop - 1), min(first + i + 3, stop - 1)
                    sum_a = sum_b = sum_c = sum_d = 0.0
                    for j in range(n_features):
                        sum_a += X[a, j] * coef[target, j]
                        sum_b += X[b, j] * coef[target, j]
                        sum_c += X[c, j] * coef[target, j]
                        sum_d += X[d, j] * coef[target, j]
                    sums[i], sums[i + 1], sums[i + 2], sums[i + 3] = sum_a, sum_b, sum_c, sum_d
            else:
                for i in range(size):
                    sums[i] = 0.0
                for j in range(n_features):
                    weight = coef[target, j]
                    for i in range(size):
                        sums[i] += X[base + np.uint64(i), j] * weight
            for i in range(size):
                predictions[first + i, target] = sums[i] + intercept[target]
                poison += sums[i] * 0.0
    return poison == 0.0
