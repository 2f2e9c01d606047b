"""A table as the layers read it: by rows, and without its zeros if they are most of it."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from sapwood._core.arrays import Array, Floats, Integers, Matrix, read_only
from sapwood._core.compile import kernel
from sapwood._core.threads import blocks, run
from sapwood._data.lines import Lines
from sapwood._data.numeric import shifted

_BLOCK_CELLS, _LEAST_BLOCK_ROWS, _CELLS_A_THREAD = 100_000, 128, 500_000
# Under this share of values, skipping zeros is faster. Either way gives the same bits.
_THIN, _ROWS_TO_JUDGE_BY = 0.25, 32


def standardise(X: Matrix, origin: Floats, inverse: Floats, dtype: type, threads: int) -> Lines:
    """`(X - origin) * inverse`, in the faster form, whichever form `X` has."""
    if not _is_thin(X, origin):
        scaled: Array = np.empty(X.shape, dtype)
        by_blocks(X, threads, lambda block, part: _scale(block, origin, inverse, scaled[part]))
        return Lines.of(scaled)
    if isinstance(X, np.ndarray):
        return _without_zeros(X, origin, inverse, dtype, threads)
    if origin.any():
        X = shifted(X, origin)
        X.sort_indices()
    values: Array = np.empty(X.nnz, dtype)
    for part in blocks(X.nnz, _BLOCK_CELLS):
        values[part] = X.data[part] * inverse[X.indices[part]]
    return Lines.of(sparse.csr_array((values, X.indices, X.indptr), X.shape))


def _is_thin(X: Matrix, origin: Floats) -> bool:
    if not isinstance(X, np.ndarray):
        return bool(X.nnz < _THIN * X.shape[0] * X.shape[1])
    sample = X[:: max(1, len(X) // _ROWS_TO_JUDGE_BY)]
    return bool(np.count_nonzero(sample != origin) < _THIN * sample.size)


def _without_zeros(X: Array, origin: Floats, inverse: Floats, dtype: type, threads: int) -> Lines:
    starts = np.zeros(len(X) + 1, np.int64)
    by_blocks(X, threads, lambda block, part: _count_away(block, origin, starts[1:][part]))
    np.cumsum(starts, out=starts)
    values: Array = np.empty(starts[-1], dtype)
    places = np.empty(starts[-1], np.uint32)
    by_blocks(
        X,
        threads,
        lambda block, part: _compress(block, origin, inverse, starts[part.start :], values, places),
    )
    return Lines(read_only(values), read_only(places), read_only(starts), *X.shape)


def by_blocks(X: Matrix, threads: int, work: Callable[[Floats, slice], Any]) -> list[Any]:
    """Each block is handed over as C-ordered float64, which for such an `X` takes no copy."""
    n_rows, width = X.shape

    def serve(part: slice) -> Any:
        block = X[part] if isinstance(X, np.ndarray) else X[part].toarray()
        return work(read_only(np.ascontiguousarray(block, np.float64)), part)

    parts = blocks(n_rows, max(_BLOCK_CELLS // width, _LEAST_BLOCK_ROWS))
    return run(serve, parts, min(threads, 1 + n_rows * width // _CELLS_A_THREAD))


@kernel
def _scale(block: Floats, origin: Floats, inverse: Floats, scaled: Array) -> None:
    for row in range(len(block)):
        for column in range(len(origin)):
            scaled[row, column] = (block[row, column] - origin[column]) * inverse[column]


@kernel
def _count_away(block: Floats, origin: Floats, counts: Integers) -> None:
    for row in range(len(block)):
        count = 0
        for column in range(len(origin)):
            count += block[row, column] != origin[column]
        counts[row] = count


@kernel
def _compress(
    block: Floats, origin: Floats, inverse: Floats, starts: Integers, values: Array, places: Array
) -> None:
    for row in range(len(block)):
        # Without a branch: each cell is written, and overwritten if it was at the origin.
        at, end, column = np.uint64(starts[row]), np.uint64(starts[row + 1]), np.uint64(0)
        while at < end and column < np.uint64(len(origin)):
            distance = block[row, column] - origin[column]
            values[at], places[at] = distance * inverse[column], column
            at, column = at + np.uint64(distance != 0), column + np.uint64(1)
