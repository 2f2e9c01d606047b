"""How a forest's trees were grown, which its present parameters and rows may no longer tell."""

import zlib
from typing import Any, TypedDict

import numpy as np
from scipy.sparse import issparse

from sapwood._core.arrays import Array, Floats, Matrix
from sapwood._trees.bootstrap import Bootstrap
from sapwood._trees.settings import PARAMETERS

_PRINTED_CELLS = 2**16


class Origin(TypedDict):
    """What the trees of one call of `fit` share."""

    parameters: dict[str, Any]
    """Those of a single tree."""
    n_rows: int | None
    fingerprint: int | None
    """Of the rows. Both are None for a tree that was fitted outside a forest."""
    bootstrap: Bootstrap | None


def tree_parameters(model: Any, splitter: str) -> dict[str, Any]:
    names = ["criterion", *(name for name in PARAMETERS if name != "random_state")]
    parameters = {name: getattr(model, name) for name in names}
    # As lists of their own, which the caller cannot change and a model file can hold.
    for name in ("monotonic_cst", "categorical_features"):
        parameters[name] = np.asarray(parameters[name]).tolist()
    return parameters | {"splitter": splitter}


def fingerprint(X: Matrix, y: Array) -> int:
    """Tells other rows, or another order, by all targets and the features of evenly spaced rows."""
    step = 1 + X.shape[0] * X.shape[1] // _PRINTED_CELLS
    some = X[::step].toarray() if issparse(X) else X[::step]
    features = np.nan_to_num(np.ascontiguousarray(some, np.float64)) + 0.0  # one NaN, one zero
    return zlib.crc32(features.data, zlib.crc32(np.ascontiguousarray(y).data))


def times_drawn(origin: Origin, seed: int) -> Floats:
    """How often each row is in the sample of the tree with this seed."""
    if origin["n_rows"] is None:
        raise ValueError("A tree in estimators_ was fitted outside a forest, to unknown rows.")
    bootstrap = origin["bootstrap"]
    return np.ones(origin["n_rows"]) if bootstrap is None else bootstrap.counts(seed)
