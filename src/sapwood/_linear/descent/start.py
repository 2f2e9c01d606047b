"""Where a descent starts."""

from typing import Any

import numpy as np

from sapwood._core.arrays import Floats


def check_start(coef: Any, intercept: Any, shape: tuple[int, int]) -> tuple[Floats, Floats]:
    """Coefficients of that shape, (models, features), and their intercepts. None means zeros."""
    return _checked(coef, shape, "coef"), _checked(intercept, shape[:1], "intercept")


def _checked(given: Any, shape: tuple[int, ...], name: str) -> Floats:
    if given is None:
        return np.zeros(shape)
    values = np.asarray(given, np.float64)
    if values.shape != shape and (1, *values.shape) != shape:
        raise ValueError(
            f"{name}_init, or the {name}_ to go on from, does not match the data: "
            f"its shape is {values.shape}, and should be {shape}."
        )
    if not np.isfinite(values).all():
        raise ValueError(f"{name}_init, or the {name}_ to go on from, contains NaN or infinity.")
    return values.reshape(shape)
