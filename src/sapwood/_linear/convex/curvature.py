"""The Hessian of the loss, from the rows that add something to it."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from sapwood._core.arrays import Array, Floats, Integers, Matrix
from sapwood._core.borrowing import borrow, prefetch, tail
from sapwood._core.compile import kernel
from sapwood._core.threads import blocks, raise_if_stopped
from sapwood._data.design import total_in_parts
from sapwood._data.lines import Lines, extent, is_dense
from sapwood._linear.convex.objective import Objective

BLAS_COST = 0.1
"""A multiplication inside a matrix product, as a share of one in a pass over the rows."""

_BLOCK_CELLS, _LEAST_BLOCK_ROWS = 60_000, 256
_THIN = 0.04
_TINY = np.finfo(float).tiny
# Within a row, a class is only thinned out below this share of what a whole row must add.
_CLASS_SHARE = 1 / 8
_GOLDEN = (5**0.5 - 1) / 2


class Curvature(NamedTuple):
    """With one output, the Hessian is `X[rows].T @ diag(weights[0]) @ X[rows]`.

    With several, a row's Hessian over its outputs is `diag(a) - outer(a, a) / sum(a)`, where `a`
    is its column of `weights`.
    """

    rows: Integers
    weights: Floats

    @classmethod
    def of(
        cls, objective: Objective, sizes: Floats | None = None, wanted: float = 0
    ) -> "Curvature":
        """Of every row or, given the rows' `sizes`, of a sample worth `wanted` rows an output."""
        response, n_rows = objective.response, len(objective.rows)
        if len(response.raw) == 1:
            weights = own = np.ascontiguousarray(response.pairs[:n_rows, 1])[None]
        else:
            # In place, as with many classes fresh memory costs more than the arithmetic.
            own = response.raw[:, :n_rows] - response.log_total[:n_rows]
            weights = np.exp(own, out=own) * response.weights[:n_rows]
            np.multiply(weights, np.subtract(1, own, out=own), out=own)
        if sizes is not None:
            least = own @ sizes / wanted
            places, kept = np.empty(n_rows, np.int64), np.empty(weights.shape[::-1])
            count = _sample(weights, own, sizes, 1 / np.maximum(least, 1e-300), places, kept)
            return cls(objective.rows[places[:count]], np.ascontiguousarray(kept[:count].T))
        if (is_curved := own.any(axis=0)).all():
            return cls(objective.rows, weights)
        return cls(objective.rows[is_curved], weights.compress(is_curved, axis=1))

    def masses(self) -> Floats:
        """The sums of `diagonal_weights`, to within the rounding of the largest weights."""
        weights, masses = self.weights, self.weights.sum(axis=1)
        if len(weights) > 1:
            totals = np.maximum(weights.sum(axis=0), _TINY)  # or an inverse could overflow
            masses -= np.einsum("ki,ki,i->k", weights, weights, 1 / totals)
        return np.maximum(masses, 0)

    def diagonal_weights(self) -> Floats:
        """The weights of the block of the Hessian that belongs to each output alone."""
        if len(weights := self.weights) == 1:
            return weights
        # For a class with nearly all of a row's weight, subtraction would leave only rounding.
        totals = weights.sum(axis=0)
        is_minor = weights <= totals / 2
        others = np.where(is_minor, totals - weights, (weights * is_minor).sum(axis=0))
        return weights * (others / totals)

    def gram(self, objective: Objective, chosen: Integers, known: int = 0) -> Floats:
        """The Hessian for centred columns, at `chosen[known:]` by `chosen`: places in `coef`."""
        design = objective.design
        size = max(_BLOCK_CELLS // len(chosen), _LEAST_BLOCK_ROWS, len(chosen))
        outputs, columns = np.divmod(chosen, len(objective.factors))
        is_thin = design.is_sparse and design.X.nnz < _THIN * design.n_rows * design.n_features
        if is_thin := is_thin and len(self.rows) > size:
            size = len(self.rows)

        def multiply(part: slice) -> Floats:
            raise_if_stopped()
            rows, weights = self.rows[part], self.weights[:, part]
            if len(weights) == 1:
                block = take(objective, rows, columns, np.sqrt(weights[0]), thin=is_thin)
                return _dense((block[:, known:] if known else block).T @ block)
            block = take(objective, rows, columns, np.ones(len(rows)), thin=is_thin)
            return _coupled(block, outputs, Curvature(rows, weights))[known:]

        def add_up(task: slice) -> Floats:
            total = np.zeros((len(chosen) - known, len(chosen)))
            for part in blocks(task.stop - task.start, size):
                total += multiply(slice(task.start + part.start, task.start + part.stop))
            return total

        if len(self.rows) <= size:
            return multiply(slice(None))
        # Each task holds a whole matrix until the end, so wide ones are few.
        n_tasks = min(len(self.rows) // (2 * size), design.cells // (4 * len(chosen) ** 2))
        return total_in_parts(add_up, len(self.rows), n_tasks, design.threads)


def _coupled(block: Matrix, outputs: Integers, curvature: Curvature) -> Floats:
    shares = curvature.weights / np.sqrt(curvature.weights.sum(axis=0))
    if sparse.issparse(block):
        mixed = block.tocoo(copy=True)
        mixed.data *= shares[outputs[mixed.col], mixed.row]
    else:
        mixed = block * shares[outputs].T
    gram = -_dense(mixed.T @ mixed)
    # Within one output, the rest of the Hessian would cancel against this.
    for output, weights in enumerate(curvature.diagonal_weights()):
        own = np.flatnonzero(outputs == output)
        rooted = block[:, own] * np.sqrt(weights)[:, None]
        gram[own[:, None], own] = _dense(rooted.T @ rooted)
    return gram


def _dense(matrix: Matrix) -> Floats:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def take(
    objective: Objective, rows: Integers, columns: Integers, roots: Floats, *, thin: bool = False
) -> Matrix:
    """`roots * (X - centre)` at some rows and columns. The column after the last is all ones."""
    design = objective.design
    if thin:
        block = design.columns[columns].T.tocsr()[rows]
        block.data *= np.repeat(roots, np.diff(block.indptr))
        return block
    block = np.empty((len(rows), len(columns)))
    row = np.zeros(len(objective.factors) if design.is_sparse else 0)
    _take(design.rows, rows, columns, objective.centre[columns], roots, row, block)
    return block


@kernel
def _sample(
    weights: Floats, own: Floats, sizes: Floats, worth: Floats, places: Integers, kept: Floats
) -> int:
    """Keep each row with a probability that follows what it adds, and weigh it up to match.

    Multiples of the golden ratio serve as the random numbers: they are more evenly spread.
    """
    count, draw, class_draw = 0, 0.0, 0.0
    for i in range(len(sizes)):
        chance = 0.0
        for k in range(len(weights)):
            chance = max(chance, own[k, i] * sizes[i] * worth[k])
        draw += _GOLDEN - (draw + _GOLDEN >= 1)
        if draw >= chance:
            continue
        boost = 1 / min(chance, 1.0)
        for k in range(len(weights)):
            weight = weights[k, i] * boost
            share = weight * sizes[i] * worth[k] / _CLASS_SHARE
            if share < 1:
                class_draw += _GOLDEN - (class_draw + _GOLDEN >= 1)
                weight = weight / share if class_draw < share else 0.0
            kept[count, k] = weight
        places[count] = i
        count += 1
    return count


@kernel
def _take(
    given: Lines,
    rows: Integers,
    given_columns: Integers,
    given_centre: Floats,
    roots: Floats,
    given_room: Floats,
    given_block: Array,
) -> None:
    """`room` is a row of zeros, in which a sparse row is laid out."""
    lines, columns, centre = borrow(given), borrow(given_columns), borrow(given_centre)
    room, values, length = borrow(given_room), lines.values, lines.length
    for i in range(len(rows)):
        (first, last), root = extent(lines, rows[i]), roots[i]
        out = tail(borrow(given_block), i * len(columns))
        if is_dense(lines):
            ahead = tail(values, rows[min(i + 2, len(rows) - 1)] * length)
            for c in range(0, len(columns), 4):
                prefetch(ahead, columns[c])
            for c in range(len(columns)):
                cell = values[first + columns[c]] if columns[c] < length else 1.0
                out[c] = (cell - centre[c]) * root
            continue
        room[length] = 1.0
        for at in range(first, last):
            room[lines.places[at]] = values[at]
        for c in range(len(columns)):
            out[c] = room[columns[c]] * root
        for at in range(first, last):
            room[lines.places[at]] = 0.0
