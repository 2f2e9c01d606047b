"""Tables of plain numbers, for linear models and networks, and the columns that they refuse."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

import numpy as np
from scipy import sparse

from sapwood._core.arrays import Array, Flags, Floats, Integers, Matrix, read_only
from sapwood._core.checks import column_name, forget_fit, whole_or_unchanged
from sapwood._core.compile import kernel
from sapwood._data.schema import learn_features, read_features

SMALLEST_SQUARE = 1e-280
_LARGEST_SQUARE = 1e290


class OutOfRange(ArithmeticError):
    """A column of `[X | Y]` is not finite, or its squares overflow or vanish."""

    def __init__(self, column: int) -> None:
        super().__init__(column)
        self.column = column


def check_squares(squares: Floats) -> None:
    if not squares.max() < _LARGEST_SQUARE:
        raise OutOfRange(int(np.argmin(squares < _LARGEST_SQUARE)))


def check_not_vanishing(squares: Floats, is_used: Flags) -> None:
    """Refuse a column that holds something, yet whose squares are lost in rounding to zero."""
    if len(vanishing := np.flatnonzero((squares < SMALLEST_SQUARE) & is_used)):
        raise OutOfRange(int(vanishing[0]))


@contextmanager
def fitting(
    estimator: Any, X: Any, *, afresh: bool = True, in_order: bool = True
) -> Iterator[Matrix]:
    """Around a fit to a table of numbers, which it yields as an array or a CSR matrix.

    `afresh` forgets the last fit; without it, the columns must be that fit's. An `OutOfRange`
    becomes a message that names the column. After any failure the estimator is as it was.
    No sparse cell is stored twice. Without `in_order`, a row's cells may be unsorted, as a text
    vectoriser leaves them; SciPy must then not be given the chance to sort the caller's arrays.
    """
    with whole_or_unchanged(estimator):
        if afresh:
            forget_fit(estimator)
        X = (learn_numbers if afresh else read_numbers)(estimator, X)
        is_untidy = sparse.issparse(X) and not X.has_canonical_format
        if is_untidy and (in_order or X.dtype != np.float64 or _repeats_a_cell(X)):
            X = X.astype(np.float64)  # a copy, as the caller's entries must stay in their order
            X.sum_duplicates()
        try:
            yield X
        except OutOfRange as error:
            refuse_column(estimator, X, error.column)


def _repeats_a_cell(X: Matrix) -> bool:
    return _find_repeat(read_only(X.indices), read_only(X.indptr), np.zeros(X.shape[1], np.int64))


@kernel
def _find_repeat(places: Integers, starts: Integers, last_end: Integers) -> bool:
    for row in range(len(starts) - 1):
        for at in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            column = np.uint64(places[at])
            if last_end[column] == starts[row + 1]:
                return True
            last_end[column] = starts[row + 1]
    return False


def learn_numbers(estimator: Any, X: Any) -> Matrix:
    """The table given to `fit`, as an array or a CSR matrix. NaN and inf are found in passing."""
    X = learn_features(estimator, X)
    for index, column in estimator._schema.special.items():
        if column.kind == "category":
            raise ValueError(
                f"In X, {column_name(estimator, index)} holds text or categories, and "
                f"{type(estimator).__name__} takes only numbers. Encode it first, for example "
                "with scikit-learn's OneHotEncoder."
            )
    return _readable(X)


def read_numbers(estimator: Any, X: Any, *, keep_matrix: bool = False) -> Matrix:
    """New rows, as `learn_numbers` read those of the fit.

    `keep_matrix` leaves a CSR matrix in its own class, as a new one costs more than a prediction.
    """
    X = read_features(estimator, X)
    return X if keep_matrix and getattr(X, "format", None) == "csr" else _readable(X)


def _readable(X: Matrix) -> Matrix:
    if not isinstance(X, np.ndarray):
        return sparse.csr_array(X)
    if X.dtype.isnative and X.dtype.char not in "eg":
        return read_only(X)
    return read_only(X.astype(np.float64))  # Numba has no half, long or byte-swapped numbers


def refuse_column(estimator: Any, X: Matrix, column: int) -> NoReturn:
    """Say what is wrong with the column of an `OutOfRange`."""
    model = type(estimator).__name__
    if column >= X.shape[1]:
        raise ValueError(f"Input y is too large for {model}: its squares overflow. Rescale it.")
    cells = X[:, [column]]
    values = cells.data if sparse.issparse(X) else cells
    where = column_name(estimator, column)
    if np.isnan(values).any():
        raise ValueError(
            f"Input X contains NaN in {where}. {model} does not accept missing values: "
            "impute them, or use a tree or a forest."
        )
    if np.isinf(values).any():
        raise ValueError(f"Input X contains infinity in {where}.")
    raise ValueError(
        f"In X, {where} is too large or too small for {model}: weighted, its values must vary "
        "by between 1e-140 and 1e140. Rescale it."
    )


def rows_with_weight(X: Matrix, y: Array, weights: Floats | None) -> tuple[Matrix, Array, Any]:
    """All three, without the rows of weight zero."""
    if weights is None or weights.all():
        return X, y, weights
    rows = np.flatnonzero(weights)
    return X[rows], y[rows], weights[rows]


def shifted(X: Matrix, move: Floats) -> Matrix:
    """`X` less `move` in every row. A sparse one fills only the columns that move."""
    if isinstance(X, np.ndarray):
        return X - move
    return X - sparse.csr_array(np.ones((X.shape[0], 1))) @ sparse.csr_array(move[None])
