"""Rows that occur more than once."""

import numpy as np

from sapwood._core.arrays import Floats, Integers

_TIMES_CHANCE = 4
_COMMON_ROWS = 10
_COMMON_SHARE = 0.01


def first_equal_row(values: Floats) -> Integers:
    """For each row, the number of the first row with the same values. NaN equals NaN."""
    # Rows are compared as bytes, so there must be only one NaN and one zero.
    cells = np.add(values, 0.0, order="C")
    cells[np.isnan(cells)] = np.nan
    rows = cells.view(f"V{cells.itemsize * cells.shape[1]}").ravel()
    seen: dict[bytes, int] = {}  # several times as fast as sorting the rows
    return np.fromiter(map(seen.setdefault, rows.tolist(), range(len(rows))), np.int64, len(rows))


def group_copies(features: Floats) -> Integers:
    """For each row, the number of the first row of which it is a copy, or else its own.

    A copy on the far side of a split rewards memory. But a table of a few coarse columns repeats
    itself by nature, as its future rows will, and holding out a whole combination would hide what
    the model is meant to learn. So equal rows count as copies only if they are not common, and far
    outnumber what independent columns would give. The target is not consulted: that would leave
    exactly the rows that contradict a held-out row to train on.
    """
    n_rows = len(features)
    first = first_equal_row(features)
    sizes = np.bincount(first)[first]
    suspects = np.flatnonzero((sizes > 1) & (sizes <= max(_COMMON_ROWS, _COMMON_SHARE * n_rows)))
    twins, by_chance = sizes[suspects] - 1, np.full(len(suspects), n_rows - 1.0)
    for column in features.T:
        if (twins > _TIMES_CHANCE * by_chance).all():
            break  # further columns can only make chance less likely
        distinct, counts = np.unique(column, return_counts=True)
        by_chance *= counts[np.searchsorted(distinct, column[suspects])] / n_rows
    groups, copies = np.arange(n_rows), suspects[twins > _TIMES_CHANCE * by_chance]
    groups[copies] = first[copies]
    return groups
