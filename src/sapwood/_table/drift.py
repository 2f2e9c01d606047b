"""Whether a column's new values lie far from those of training, as after a change of units."""

import numpy as np

from sapwood._core.arrays import Floats
from sapwood._table.columns import QUANTILES, TableColumn
from sapwood._table.findings import Finding

# The median of n new values has a rank in training within about 0.5 / sqrt(n) of the middle.
_BY_CHANCE, _LEAST_SHIFT = 1.5, 0.25
_FAR_FOR_MANY, _FAR_FOR_FEW = 1.8, 10


def far_bounds(column: TableColumn, n_values: int) -> tuple[float, float]:
    """The median of so many new values is far from training if it lies outside these."""
    if len(set(column.quantiles)) <= 2:  # flags and tiny counts have no unit
        return -np.inf, np.inf
    least, lower, _, median, _, upper, greatest = column.quantiles
    shift = max(_BY_CHANCE / n_values**0.5, _LEAST_SHIFT)
    low, high = np.interp([0.5 - shift, 0.5 + shift], QUANTILES, column.quantiles).tolist()
    spread = upper - lower or greatest - least
    below, above = low - spread, high + spread
    if shift >= 0.5:
        return max(below, least / _FAR_FOR_FEW) if least > 0 else below, 2 * above - high
    if low > 0:  # amounts, which a unit multiplies
        below = max(below, min(low, median / _FAR_FOR_MANY))
        above = min(above, max(high, median * _FAR_FOR_MANY))
    return below, above


def drift(column: TableColumn, values: Floats) -> Finding | None:
    """`values` is a sample of the new ones, without zeros and gaps."""
    if not len(values):
        return None
    below, above = far_bounds(column, len(values))
    if below <= (median := np.quantile(values, 0.5, method="nearest")) <= above:
        return None
    _, low, *_, high, _ = column.quantiles
    message = (
        f"Column {column.name!r} has moved far from training: its median is {median:,.6g}, and "
        f"most values were {low:,.6g} to {high:,.6g}. Has its unit changed?"
    )
    return Finding("drift", column.name, message)
