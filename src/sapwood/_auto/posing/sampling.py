"""How many rows a time limit can serve."""

import numpy as np

from sapwood._auto.posing.target import Target
from sapwood._core.arrays import Floats, Integers
from sapwood._table.reading import Table

_RANDOM_STREAM = 9
# Seconds of one thread for a row, and for each of its cells, to be checked and then boosted to good
# effect in all folds.
_A_ROW, _A_CELL, _A_TEXT = 16e-6, 2e-6, 300e-6
_LOADING_SECONDS, _MOST_USEFUL_THREADS = 1.0, 8
_FEWEST_ROWS, _MANY_ROWS, _FEWEST_OF_A_CLASS = 2_000, 300_000, 20


def affordable_rows(seconds: float, threads: int, table: Table, target: Target) -> float:
    n_texts = sum(reading.kind == "text" for reading in table.columns.values())
    n_outputs = target.n_classes if target.n_classes > 2 else 1
    cost = (_A_ROW + _A_CELL * len(table.columns)) * n_outputs**0.7 + _A_TEXT * n_texts
    supply = max(seconds - _LOADING_SECONDS, seconds / 4, 0) * min(threads, _MOST_USEFUL_THREADS)
    rows = supply / cost
    # Beyond many rows, more time is worth as much for more rounds as for more rows.
    return max(min(rows, (rows * _MANY_ROWS) ** 0.5), _FEWEST_ROWS)


def sample_rows(target: Target, size: float, seed: int) -> tuple[Integers, Floats]:
    """About `size` places among the target's rows, and the weights that undo their chances.

    Even the rarest class gets some rows, as do the few that differ in a nearly constant number.
    """
    from sapwood._core.keys import generator  # slow to import

    values, share = target.values, size / len(target.rows)
    kinds = (
        values if target.classes is not None else (values != np.median(values[:999])).view(np.int8)
    )
    chances = np.clip(_FEWEST_OF_A_CLASS / np.bincount(kinds).clip(1), share, 1)[kinds]
    kept = np.flatnonzero(generator(seed, _RANDOM_STREAM).random(len(values)) < chances)
    return kept, share / chances[kept]
