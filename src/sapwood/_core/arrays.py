"""Names for the array types in signatures."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.integer[Any]]
Flags: TypeAlias = NDArray[np.bool_]
Matrix: TypeAlias = Any
"""A two-dimensional NumPy array or SciPy sparse matrix of numbers."""


def is_dask(data: Any) -> bool:
    return type(data).__module__.startswith("dask.")


def read_only(array: Array) -> Array:
    """A view that cannot be written.

    Numba compiles once for writable and once for read-only arrays, so a kernel that takes the
    caller's data is always handed this kind. The caller's own flags stay as they are.
    """
    view = array.view()
    view.flags.writeable = False
    return view
