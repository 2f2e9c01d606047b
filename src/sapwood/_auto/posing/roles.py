"""The columns that weight the rows, date them, or tie them together."""

import numpy as np

from sapwood._core.arrays import Array, Floats, Integers
from sapwood._table.cells.kinds import Reading
from sapwood._table.cells.styles import type_flag
from sapwood._table.cells.words import as_text
from sapwood._table.columns import as_floats

_LEAST_WEIGHT = 1e-30


def read_weights(name: str, reading: Reading, rows: Integers) -> Floats:
    if reading.kind not in ("number", "boolean", "time"):
        raise ValueError(f"The weights in {name!r} must be numbers.")
    return check_weights(name, as_floats(reading.values)[rows], rows)


def check_weights(name: str, weights: Floats, rows: Integers) -> Floats:
    if len(odd := np.flatnonzero(~((weights >= 0) & (weights < np.inf)))):
        found = "missing" if np.isnan(weights[odd[0]]) else f"{weights[odd[0]]:g}"
        raise ValueError(
            f"The weight in {name!r} is {found} in row {rows[odd[0]] + 1:,}. "
            "Each must be a number, zero or more."
        )
    return weights


def relative_weights(weights: Floats) -> Floats:
    """With a mean of 1, and none so small that it would round to zero in a fit."""
    weights = (weights / weights.max()).clip(_LEAST_WEIGHT)
    return weights / weights.mean()


def effective_count(weights: Array) -> float:
    """How many equal weights would give a mean as sure as these do (Kish)."""
    return float(weights.sum() ** 2 / (weights**2).sum())


def read_times(name: str, reading: Reading) -> Floats:
    if reading.kind not in ("number", "date", "time"):
        raise ValueError(
            f"--time needs dates or numbers, and {name!r} holds neither. If it should, pass "
            f"{type_flag(name, 'date')} or {type_flag(name, 'number')}."
        )
    return as_floats(reading.values)


def read_groups(reading: Reading, rows: Integers) -> Integers:
    """A row without a group is one of its own. Ranks do not depend on how labels are spelled."""
    cells = reading.values.gather(rows)
    cells = cells.fill_nan(None) if cells.dtype.is_float() else cells
    cells = as_text(cells).str.to_lowercase() if reading.kind == "category" else cells
    ranks = (
        (as_text(cells) if reading.kind == "code" else cells).rank("dense").fill_null(0).to_numpy()
    )
    return np.where(ranks > 0, ranks, len(rows) + 1 + np.arange(len(rows))).astype(np.int64)


def joined(first: Integers, second: Integers) -> Integers:
    """Labels that rows share if they are linked through either of these."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    size = first.max() + second.max() + 2
    links = coo_array((np.ones(len(first)), (first, first.max() + 1 + second)), (size, size))
    return connected_components(links, directed=False)[1][first].astype(np.int64)
