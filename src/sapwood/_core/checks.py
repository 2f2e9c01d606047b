"""Checks of what `fit` and `predict` are given, shared by every estimator.

Each has a short route for plain arrays, since scikit-learn's general checks take longer than a
small fit or a one-row prediction. Whatever looks unusual goes to scikit-learn, whose wording its
users and its estimator checks expect.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.utils.validation import check_array, column_or_1d, validate_data

from sapwood._core.arrays import Array, Floats, Matrix, is_dask
from sapwood._core.caller import warn


@contextmanager
def whole_or_unchanged(estimator: Any) -> Iterator[None]:
    """Around a fit. If it fails or is interrupted, the estimator stays as it was, not half new."""
    before = dict(vars(estimator))
    try:
        yield
    except BaseException:
        vars(estimator).clear()
        vars(estimator).update(before)
        raise


def forget_fit(estimator: Any) -> None:
    """Remove the public fitted attributes, so that none outlives the fit that set it."""
    for name in [name for name in vars(estimator) if name.endswith("_")]:
        delattr(estimator, name)


def is_routed() -> bool:
    return bool(get_config()["enable_metadata_routing"])


def refuse_dask(who: Any, *given: Any) -> None:
    """`who` is an estimator, or words. NumPy would gather such data without a word."""
    if any(map(is_dask, given)):
        raise ValueError(
            f"{who if isinstance(who, str) else type(who).__name__} needs its data in memory here, "
            "and was given a Dask array or frame. If that fits, call .compute() on it. Only "
            "LinearRegression, Ridge, Lasso and ElasticNet are fitted partition by partition."
        )


def is_plain(X: Any) -> bool:
    """Whether `X` is a two-dimensional NumPy array of real numbers, and not empty."""
    return type(X) is np.ndarray and X.ndim == 2 and X.dtype.kind in "fiub" and X.size > 0


def _is_plain_csr(X: Any) -> bool:
    is_csr = type(X) in (sparse.csr_array, sparse.csr_matrix) and X.dtype == np.float64
    return is_csr and X.ndim == 2 and min(X.shape) > 0


def check_indices(X: Any) -> None:
    """SciPy builds a CSR or CSC matrix without looking at its indices, and kernels test none."""
    if not (sparse.issparse(X) and X.format in ("csr", "csc") and X.ndim == 2):
        return
    line, length = ("column", X.shape[1]) if X.format == "csr" else ("row", X.shape[0])
    if (X.indptr[1:] < X.indptr[:-1]).any():
        raise ValueError("X is a malformed sparse matrix: its indptr must never fall.")
    places = X.indices[: X.indptr[-1]]
    # As unsigned numbers, negative ones are too great, so one pass finds both.
    if len(places) and places.view(f"u{places.itemsize}").max() >= length:
        raise ValueError(
            f"X is a malformed sparse matrix: its {line} indices run from {places.min()} to "
            f"{places.max()}, and must be from 0 to {length - 1}."
        )


def as_matrix(estimator: Any, X: Any) -> Matrix:
    """`X` as a NumPy array or a CSR or CSC matrix, in its own number type. NaN and inf pass."""
    if is_plain(X):
        return X
    check_indices(X)
    if _is_plain_csr(X):
        return X
    refuse_dask(estimator, X)
    if np.ma.isMaskedArray(X):
        X = np.ma.filled(X.astype(np.float64), np.nan)
    return check_array(
        X,
        accept_sparse=("csr", "csc"),
        dtype=(np.float64, np.float32),
        ensure_all_finite=False,
        estimator=estimator,
        input_name="X",
    )


def check_columns(estimator: Any, X: Any, *, reset: bool) -> None:
    """Record the count and names of the columns of a frame or matrix, or check them."""
    names = getattr(estimator, "feature_names_in_", None)
    labels = list(X.columns) if hasattr(X, "columns") else None
    if reset:
        # scikit-learn forgets labels that are not text, and would let such columns swap places.
        numbered = labels is not None and not all(isinstance(label, str) for label in labels)
        estimator._column_labels = list(map(str, labels)) if labels and numbered else None
        if labels is None and names is None:
            estimator.n_features_in_ = X.shape[1]
            return
    elif labels is None:
        if names is None and X.shape[1] == getattr(estimator, "n_features_in_", None):
            return
    elif names is not None:
        if labels == names.tolist():
            return
    elif (known := getattr(estimator, "_column_labels", None)) is not None:
        given = list(map(str, labels))
        if len(given) == len(known) and set(known) & {
            new for new, old in zip(given, known, strict=True) if new != old
        }:
            raise ValueError(f"The columns must be in the order of the fit, {known}. Got {given}.")
    validate_data(estimator, X, reset=reset, skip_check_array=True)


def column_name(estimator: Any, index: int) -> str:
    """A column as a message should name it."""
    names = getattr(estimator, "feature_names_in_", None)
    return f"column {index}" if names is None else f"column {names[index]!r}"


def check_target(estimator: Any, y: Any, n_rows: int, *, numeric: bool) -> Array:
    """`y` with one or two dimensions, as given, and no gaps. If `numeric`, as float64."""
    if y is None:
        raise ValueError(
            f"This {type(estimator).__name__} estimator requires y to be passed, "
            "but the target y is None."
        )
    plain = type(y) is np.ndarray and y.dtype.kind in "fiub" and y.ndim in (1, 2) and y.size > 0
    if not (plain and np.isfinite(y).all()):
        refuse_dask(estimator or "This function", y)
        if np.ma.is_masked(y):
            raise ValueError("Input y contains masked values.")
        cells = _own_values(y)
        if cells.dtype.kind in "OmM" and cells.ndim and _has_gaps(cells):
            raise ValueError("Input y contains a missing value: NaN, None, NA or NaT.")
        y = check_array(
            cells if cells.dtype.kind in "iub" else y,
            ensure_2d=False,
            dtype=np.float64 if numeric else None,
            estimator=estimator,
            input_name="y",
        )
    if len(y) != n_rows:
        raise ValueError(
            f"Found input variables with inconsistent numbers of samples: [{n_rows}, {len(y)}]"
        )
    return np.asarray(y, np.float64) if numeric else y


def check_flat_target(estimator: Any, y: Any, n_rows: int, *, numeric: bool) -> Array:
    """`check_target`, for a model of one target. A single column is taken with a warning."""
    y = check_target(estimator, y, n_rows, numeric=numeric)
    return y if y.ndim == 1 else column_or_1d(y, warn=True)


def _own_values(y: Any) -> Array:
    """scikit-learn turns pandas' nullable integers into floats, which merges long labels."""
    if hasattr(y, "iloc") and y.ndim == 2 and y.size:
        columns = [np.asarray(column) for _, column in y.items()]
        if len({column.dtype.kind for column in columns}) == 1:
            return np.column_stack(columns)
    return np.asarray(y)


def _has_gaps(cells: Array) -> bool:
    try:
        return bool((cells != cells).any() or (cells.dtype == object and None in cells))
    except TypeError:  # pandas' NA is neither equal nor unequal
        return True


def check_weights(sample_weight: Any, n_rows: int) -> Floats | None:
    """One finite, non-negative float64 a row, or None for equal weights."""
    if sample_weight is None:
        return None
    refuse_dask("sample_weight", sample_weight)
    if isinstance(sample_weight, Real):
        sample_weight = np.full(n_rows, sample_weight)
    weights = np.asarray(sample_weight, np.float64)
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight.shape == {weights.shape}, expected {(n_rows,)}!")
    if not np.isfinite(weights).all():
        raise ValueError("Input sample_weight contains NaN or infinity.")
    if weights.min() < 0:
        raise ValueError("Negative values in data passed to `sample_weight`.")
    if weights.max() > 1e290:
        raise ValueError("sample_weight is so large that its sum would overflow. Scale it.")
    if not weights.any():
        raise ValueError("Sample weights must contain at least one non-zero number.")
    return weights


def score_with_weights(scorer: Any, weights: Any, model: Any, X: Any, y: Any) -> Any:
    # Only a call can tell: scikit-learn's scorers all take weights, but not all their metrics do.
    try:
        return scorer(model, X, y, sample_weight=weights)
    except (TypeError, ValueError) as error:
        # The second is from the `score` of a search, which takes them only by metadata routing.
        refusals = "unexpected keyword argument 'sample_weight'", "Passing extra keyword arguments"
        if not any(refusal in str(error) for refusal in refusals):
            raise
    warn(
        f"The scoring {scorer} does not support sample_weight, so only the fits are weighted.",
    )
    return scorer(model, X, y)
