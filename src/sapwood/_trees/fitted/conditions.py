"""A split in words."""

from collections.abc import Callable

import numpy as np

from sapwood._data.calendar import write_date
from sapwood._data.schema import Column
from sapwood._trees.fitted.packed import COMPARISON, PackedTrees

_MOST_LEVELS = 12


def conditions(
    tree: PackedTrees,
    split: int,
    column: Column,
    write_number: Callable[[float], str],
    most_levels: int = _MOST_LEVELS,
) -> tuple[str, str]:
    """What follows the column's name to say which rows go left, and which right."""
    threshold, rule = tree.splits["threshold"][split], tree.splits["rule"][split]
    if rule >> 1 != COMPARISON:
        levels = [str(column.levels[code]) for code in tree.listed_levels(np.array([split]))[1]]
        if len(levels) > most_levels:
            levels[most_levels:] = [f"and {len(levels) - most_levels} more"]
        listed, others = (f"{word} {{{', '.join(levels)}}}" for word in ("in", "not in"))
        return (listed, others) if rule & 1 else (others, listed)
    if threshold == np.inf:
        return "is not missing", "is missing"
    limit = write_date(threshold) if column.kind == "date" else write_number(threshold)
    return f"<= {limit}", f">  {limit}"
