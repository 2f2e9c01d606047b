"""A cheap look at each column, for those that may be leaks, entities or clocks."""

import re
from collections.abc import Sequence

import numpy as np

from sapwood._core.arrays import Array, Floats, Integers
from sapwood._table.columns import TableColumn

_MOST_OF_A_KIND, _LONGEST_CYCLE = 2, 31
# The shares of the target's variance that a column must explain alone to be suspected of leaking.
_LEAK_OF_NUMBERS, _LEAK_OF_RANKS, _LEAK_OF_CLASSES, _LEAK_BY_ABSENCE = 0.95, 0.98, 0.75, 0.5
_FEWEST_ENTITIES, _MANY_ENTITIES, _FEWEST_PAIRS, _FEWEST_TICKS = 10, 40, 20, 6
_ENTITY = re.compile(
    r"(?i)(^|[\W_])(id|no|key|code)$|(?-i:[a-z]I[dD]$)|번호|고객|환자|customer|client|user|patient"
    r"|subject|person|account|device|store|shop|site|household|session|machine|student|group"
)
_CLOCK = re.compile(
    r"(?i)^(year|month|week|day|date|time|period|step|t|연도|년도|일자)$|timestamp|_at$"
)


def leaks(columns: Sequence[TableColumn], sample: Floats, truth: Array) -> dict[int, str]:
    """The columns that nearly give the target away, each with words for how."""
    targets, cells = _as_outputs(truth), np.ascontiguousarray(sample.T)
    others = (at for at, column in enumerate(columns) if column.kind != "text")
    return {
        at: how for at in others if (how := _leak(cells[at], bool(columns[at].levels), targets))
    }


def entities(columns: Sequence[TableColumn], sample: Floats, values: Floats) -> list[int]:
    """Whole numbers or categories that repeat, and are named like keys or fix other columns."""
    found = {}
    for at in np.flatnonzero(~(sample > np.floor(sample)).any(axis=0)).tolist():
        column = columns[at]
        if (
            column.kind not in ("category", "number")
            or _n_distinct(sample[:, at]) < _FEWEST_ENTITIES
        ):
            continue
        if 3 * (count := _n_distinct(values[:, at])) > 2 * len(values):
            continue
        is_named, is_varied = _ENTITY.search(column.name), column.levels and count >= _MANY_ENTITIES
        if signs := 2 * bool(is_named) + bool(is_varied) + _fixes_others(columns, sample, at):
            found[at] = (-signs, -count)
    return sorted(found, key=found.__getitem__)[:_MOST_OF_A_KIND]


def _fixes_others(columns: Sequence[TableColumn], sample: Floats, at: int) -> bool:
    """Whether two or more varied columns are nearly the same wherever this one is."""
    numbers = np.flatnonzero([not each.levels and each is not columns[at] for each in columns])
    order = np.argsort(sample[:, at], kind="stable")
    same = np.flatnonzero(sample[order[1:], at] == sample[order[:-1], at])
    if len(same) < _FEWEST_PAIRS:
        return False
    same = same[:: len(same) // 500 + 1]
    rows, twins = (sample[order[places, None], numbers[:50]] for places in (same, same + 1))
    with np.errstate(over="ignore", invalid="ignore"):
        within = abs(rows - twins).mean(axis=0)
        between = abs(rows - np.roll(rows, len(rows) // 2, axis=0)).mean(axis=0)
    return bool((within < 0.15 * between).sum() >= 2)


def clocks(columns: Sequence[TableColumn], sample: Floats) -> list[int]:
    """Dates, and numbers that are named like them or that the rows are in order of."""
    found = {}
    for at, column in enumerate(columns):
        values = sample[:, at]
        is_sorted = bool((values[1:] >= values[:-1]).all())
        # A month of the year or a day of the month comes round again.
        is_named = _CLOCK.search(column.name) and np.nanmax(values, initial=0) > _LONGEST_CYCLE
        is_like = column.kind == "date" or (column.kind == "number" and (is_sorted or is_named))
        if (
            is_like
            and np.isnan(values).mean() < 0.1
            and (count := _n_distinct(values)) >= _FEWEST_TICKS
        ):
            found[at] = (column.kind != "date", not is_sorted, -count)
    return sorted(found, key=found.__getitem__)[:_MOST_OF_A_KIND]


def _n_distinct(values: Floats) -> int:
    return len(np.unique(values))


def _as_outputs(truth: Array) -> list[tuple[Floats, float]]:
    """Forms of the target as (rows, outputs), each with the share that would make a leak."""
    if truth.dtype.kind == "i":
        commonest = np.argsort(-np.bincount(truth), kind="stable")[:20]
        return [((truth[:, None] == commonest).astype(np.float64), _LEAK_OF_CLASSES)]
    ranks = np.searchsorted(np.sort(truth), truth).astype(np.float64)
    return [(truth[:, None], _LEAK_OF_NUMBERS), (ranks[:, None], _LEAK_OF_RANKS)]


def _leak(values: Floats, is_category: bool, targets: list[tuple[Floats, float]]) -> str | None:
    """How the column gives the target away, if it does."""
    is_gap = np.isnan(values)
    if is_gap.any() and _explained(is_gap.astype(np.int64), targets[0][0]) > _LEAK_BY_ABSENCE:
        return "by where it is missing"
    ordered = np.sort(values[~is_gap])
    edges = np.unique(ordered if is_category else ordered[:: int(len(ordered) ** 0.4) + 1])
    # A value on an edge has a bin of its own, as zero may deserve.
    bins = np.searchsorted(edges, values) + np.searchsorted(edges, values, "right")
    bins[is_gap] = 2 * len(edges) + 1
    if not is_category:  # but not one that only a row or two have
        bins += (np.bincount(bins)[bins] <= 2) & (bins % 2 == 1) & ~is_gap
    return "by itself" if any(_explained(bins, y) > least for y, least in targets) else None


def _explained(codes: Integers, targets: Floats) -> float:
    """The R² of predicting each row by the mean of the others with its code."""
    centred, others = targets - targets.mean(axis=0), (np.bincount(codes)[codes] - 1).clip(1)
    errors = 0.0
    for y in centred.T:
        errors += ((y - (np.bincount(codes, y)[codes] - y) / others) ** 2).sum()
    return 1 - errors / total if (total := (centred**2).sum()) else 0.0
