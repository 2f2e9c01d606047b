"""The forward pass in float64, straight from `coefs_` and `intercepts_`."""

from collections.abc import Callable
from functools import lru_cache
from typing import TypeAlias

import numpy as np

from sapwood._core.arrays import Floats, Integers, Matrix, read_only
from sapwood._core.borrowing import borrow, tail
from sapwood._core.compile import kernel
from sapwood._core.lanes import LANES, aligned, lane_sum, spread
from sapwood._core.threads import blocks, count_threads, run
from sapwood._data.lines import Lines
from sapwood._neural.products import ROW_STEP, combine, multiply, round_up, stride_for
from sapwood._neural.units import IDENTITY, activate

# A block's activations stay in the cache from layer to layer. Work counts multiplications.
_BLOCK_CELLS, _LEAST_BLOCK_ROWS, _WORK_A_TASK = 50_000, 128, 10_000_000
_WORK_A_UNIT, _READS_TO_REPAY_A_COPY = 8, 256
_NO_STARTS = read_only(np.empty(0, np.int64))

_Rows: TypeAlias = tuple[Floats, Integers, Integers]


class NotFinite(ArithmeticError):
    """A sum is NaN or infinite, for one of these rows."""

    def __init__(self, rows: slice) -> None:
        super().__init__(rows)
        self.rows = rows


def output_sums(
    X: Matrix, coefs: list[Floats], intercepts: list[Floats], activation: int, n_jobs: int | None
) -> Floats:
    """The last layer's sums, before its function. The shapes must fit together."""
    n_rows, widths = X.shape[0], [len(intercept) for intercept in intercepts]
    n_values = X.shape[1] if isinstance(X, np.ndarray) else X.nnz // n_rows
    size = round_up(max(_BLOCK_CELLS // max(n_values, *widths), _LEAST_BLOCK_ROWS), ROW_STEP)
    read, sums = _reader(X), np.empty((n_rows, widths[-1]))
    n_reads = [n_values, *widths[:-1]]
    matrices = [_for_reading(coef, n_rows * n) for coef, n in zip(coefs, n_reads, strict=True)]
    functions = [activation] * (len(coefs) - 1) + [IDENTITY]
    layers = list(zip(matrices, map(read_only, intercepts), functions, strict=True))

    def serve(task: slice) -> None:
        height = round_up(min(size, task.stop - task.start), ROW_STEP)
        outputs = [np.zeros((height, stride_for(width))) for width in widths]
        for start in range(task.start, task.stop, size):
            part = slice(start, min(start + size, task.stop))
            count, rows = part.stop - start, read(part)
            for layer, output in zip(layers, outputs, strict=True):
                if not _apply(*rows, count, *layer, output):
                    raise NotFinite(part)
                rows = _dense(output)
            sums[part] = outputs[-1][:count, : widths[-1]]

    work = size * sum((n + _WORK_A_UNIT) * width for n, width in zip(n_reads, widths, strict=True))
    tasks = blocks(n_rows, size * max(1, _WORK_A_TASK // work))
    if len(tasks) == 1:
        serve(tasks[0])
    else:
        run(serve, tasks, count_threads(n_jobs))
    return sums


def _for_reading(coef: Floats, n_reads: int) -> Floats:
    """If its rows will be read often, a copy in which they lie well in the cache."""
    (height, width), stride = coef.shape, stride_for(coef.shape[1])
    if n_reads < _READS_TO_REPAY_A_COPY * height:
        return read_only(coef)
    padded = aligned(height * stride).reshape(height, stride)
    padded[:, :width] = coef
    return read_only(padded)


def _reader(X: Matrix) -> Callable[[slice], _Rows]:
    if isinstance(X, np.ndarray):
        return lambda part: _dense(np.ascontiguousarray(X[part], np.float64))
    lines = Lines.of(X.astype(np.float64, copy=False))
    return lambda part: (lines.values[None], lines.places, lines.starts[part.start :])


def _dense(block: Floats) -> _Rows:
    return read_only(block), _every_place(block.shape[1]), _NO_STARTS


@lru_cache(16)
def _every_place(width: int) -> Integers:
    return read_only(np.arange(width, dtype=np.uint32))


@kernel
def _apply(
    inputs: Floats,
    places: Integers,
    starts: Integers,
    n_rows: int,
    coef: Floats,
    intercept: Floats,
    function: int,
    outputs: Floats,
) -> bool:
    """One layer, for rows that are dense if `starts` is empty. Returns whether all was finite."""
    (fan_in, pitch), width, stride = coef.shape, len(intercept), outputs.shape[1]
    reach = min(pitch, (width + LANES - 1) // LANES * LANES)  # whole vectors are faster
    values, weights, sums, biases = borrow(inputs), borrow(coef), borrow(outputs), borrow(intercept)
    if len(starts) or n_rows == 1:  # a lone row would fill only one line of a tile
        columns = borrow(places)
        for row in range(n_rows):
            first, last = (starts[row], starts[row + 1]) if len(starts) else (0, fan_in)
            factors, line = tail(values, first), tail(sums, row * stride)
            combine(line, factors, tail(columns, first), last - first, weights, pitch, reach)
    else:
        shape = n_rows, fan_in, reach
        multiply(sums, stride, values, (inputs.shape[1], 1), weights, pitch, shape)
    poison = spread(0.0)
    for row in range(n_rows):
        poison += activate(function, tail(sums, row * stride), biases, width)
    return lane_sum(poison) == 0
