"""The forward pass in float64, straight from `coefs_` and `intercepts_`."""

from typing import Any

import numpy as np

from sapwood._core.arrays import Floats, Integers, Matrix, read_only
from sapwood._core.borrowing import borrow, tail
from sapwood._core.compile import kernel
from sapwood._core.lanes import LANES, lane_sum, spread
from sapwood._core.threads import blocks, count_threads, run
from sapwood._data.lines import Lines
from sapwood._neural.products import ROW_STEP, combine, multiply, round_up
from sapwood._neural.units import IDENTITY, activate

# A block's activations stay in the cache from layer to layer. Work counts multiplications.
_BLOCK_CELLS, _LEAST_BLOCK_ROWS, _WORK_A_TASK = 50_000, 64, 10_000_000
_DENSE = Lines.of(np.empty((0, 0)))


class NotFinite(ArithmeticError):
    """A sum is NaN or infinite, for one of these rows."""

    def __init__(self, rows: slice) -> None:
        super().__init__(rows)
        self.rows = rows


def output_sums(
    X: Matrix, coefs: list[Floats], intercepts: list[Floats], activation: int, n_jobs: int | None
) -> Floats:
    """The last layer's sums, before its function. The shapes must fit together."""
    (n_rows, n_features), widths = X.shape, [len(intercept) for intercept in intercepts]
    lines = _DENSE if isinstance(X, np.ndarray) else Lines.of(X.astype(np.float64, copy=False))
    n_values = n_features if lines is _DENSE else X.nnz // n_rows
    size = round_up(max(_BLOCK_CELLS // max(n_values, *widths), _LEAST_BLOCK_ROWS), ROW_STEP)
    functions = [activation] * (len(coefs) - 1) + [IDENTITY]
    layers = list(zip(map(read_only, coefs), map(read_only, intercepts), functions, strict=True))
    sums = np.empty((n_rows, widths[-1]))

    def serve(task: slice) -> None:
        height = round_up(min(size, task.stop - task.start), ROW_STEP)
        outputs = [np.zeros((height, round_up(width, LANES))) for width in widths]
        for start in range(task.start, task.stop, size):
            part = slice(start, min(start + size, task.stop))
            count, rows = part.stop - start, _rows(X, lines, part)
            for layer, output in zip(layers, outputs, strict=True):
                if not _apply(*rows, count, *layer, output):
                    raise NotFinite(part)
                rows = _dense(output)
            sums[part] = outputs[-1][:count, : widths[-1]]

    work = size * (n_values * widths[0] + sum(coef.size for coef in coefs[1:]) + 8 * sum(widths))
    tasks = blocks(n_rows, size * max(1, _WORK_A_TASK // work))
    if len(tasks) == 1:
        serve(tasks[0])
    else:
        run(serve, tasks, count_threads(n_jobs))
    return sums


def _rows(X: Matrix, lines: Lines, part: slice) -> tuple[Any, ...]:
    if lines is _DENSE:
        return _dense(np.ascontiguousarray(X[part], np.float64))
    return lines.values[None], lines.places, lines.starts[part.start :]


def _dense(block: Floats) -> tuple[Any, ...]:
    return read_only(block), _DENSE.places, _DENSE.starts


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
    (fan_in, width), stride = coef.shape, outputs.shape[1]
    values, weights, sums, biases = borrow(inputs), borrow(coef), borrow(outputs), borrow(intercept)
    if len(starts):
        columns = borrow(places)
        for row in range(n_rows):
            first, line = starts[row], tail(sums, row * stride)
            count = starts[row + 1] - first
            combine(line, tail(values, first), tail(columns, first), count, weights, width, width)
    else:
        shape = n_rows, fan_in, width
        multiply(sums, stride, values, (inputs.shape[1], 1), weights, width, shape)
    poison = spread(0.0)
    for row in range(n_rows):
        poison += activate(function, tail(sums, row * stride), biases, width)
    return lane_sum(poison) == 0
