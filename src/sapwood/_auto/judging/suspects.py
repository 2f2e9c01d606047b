"""A cheap look at each column, for those that may be leaks, entities or clocks."""

import re
from collections.abc import Sequence

import numpy as np

from sapwood._core.arrays import Array, Floats, Integers
from sapwood._table.columns import TableColumn

_MOST_OF_A_KIND, _LONGEST_CYCLE, _MOST_LAG = 2, 31, 0.07
# The shares of the target's variance that a column must explain alone to be suspected of leaking.
_LEAK_OF_NUMBERS, _LEAK_OF_RANKS, _LEAK_OF_CLASSES, _LEAK_BY_ABSENCE = 0.95, 0.98, 0.75, 0.5
# The best of many cuts is flattered, and must explain more.
_LEAK_BY_A_CUT, _FEWEST_OF_A_CLASS = 0.85, 5
_FEWEST_ENTITIES, _MANY_ENTITIES, _FEWEST_PAIRS, _FEWEST_TICKS = 10, 40, 20, 6
_ENTITY = re.compile(
    r"(?i)(^|[\W_])(id|no|key|code)$|(?-i:[a-z]I[dD]$)|번호|고객|환자|customer|client|user|patient"
    r"|subject|person|account|device|store|shop|site|household|session|machine|student|group"
)
_CLOCK = re.compile(
    r"(?i)^(year|month|week|day|date|time|period|step|t|연도|년도|일자)$|timestamp|_at$"
)
_BIRTH = re.compile(r"(?i)birth|(^|[\W_])(born|dob)($|[\W_])|생년|생일")
_OF_TIME = re.compile(r"(?i)year|month|week|day|date|time|period|step|hour|minute|second|elapsed")


def leaks(
    columns: Sequence[TableColumn], sample: Floats, truth: Array, groups: Integers
) -> dict[int, str]:
    """The columns that nearly give the target away, each with words for how."""
    targets, cells = _as_outputs(truth), np.ascontiguousarray(sample.T)
    groups = np.unique(groups, return_inverse=True)[1]
    found = (_leak(*each, targets, groups) for each in zip(columns, cells, strict=True))
    return {at: how for at, how in enumerate(found) if how}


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
        is_running = is_sorted and bool(
            _OF_TIME.search(column.name)
            or (not _ENTITY.search(column.name) and _keeps_pace(values))
        )
        # A month of the year or a day of the month comes round again.
        is_named = _CLOCK.search(column.name) and np.nanmax(values, initial=0) > _LONGEST_CYCLE
        is_like = column.kind == "date" or (column.kind == "number" and (is_running or is_named))
        if (
            is_like
            and not _BIRTH.search(column.name)
            and np.isnan(values).mean() < 0.1
            and (count := _n_distinct(values)) >= _FEWEST_TICKS
        ):
            found[at] = (column.kind != "date", not is_sorted, -count)
    return sorted(found, key=found.__getitem__)[:_MOST_OF_A_KIND]


def _keeps_pace(ordered: Floats) -> bool:
    """A file may be sorted by a measurement too, but that thins out towards its ends."""
    low, high = ordered[[0, -1]].tolist()
    if not 0 < high - low < np.inf:
        return False
    lags = (ordered - low) / (high - low) - np.linspace(0, 1, len(ordered))
    # Years and timestamps are far from zero for their range.
    return bool(abs(lags).mean() < _MOST_LAG or low > 5 * (high - low))


def _n_distinct(values: Floats) -> int:
    return len(np.unique(values))


def _as_outputs(truth: Array) -> list[tuple[Floats, float]]:
    """Forms of the target as (rows, outputs), each with the share that would make a leak."""
    if truth.dtype.kind == "i":
        commonest = np.argsort(-np.bincount(truth), kind="stable")[:20]
        return [((truth[:, None] == commonest).astype(np.float64), _LEAK_OF_CLASSES)]
    ranks = np.searchsorted(np.sort(truth), truth).astype(np.float64)
    return [(truth[:, None], _LEAK_OF_NUMBERS), (ranks[:, None], _LEAK_OF_RANKS)]


def _leak(
    column: TableColumn, values: Floats, targets: list[tuple[Floats, float]], groups: Integers
) -> str | None:
    """How the column gives the target away, if it does."""
    is_gap, is_category, plain = np.isnan(values), bool(column.levels), targets[0][0]
    if is_gap.any() and _explained(is_gap.astype(np.int64), plain, groups) > _LEAK_BY_ABSENCE:
        return "by where it is missing"
    if column.kind == "text":
        return None
    if not is_category and plain.shape[1] == 2 and _is_cut_off(values, plain[:, 1], groups):
        return "by itself"
    ordered = np.sort(values[~is_gap])
    edges = np.unique(ordered if is_category else ordered[:: int(len(ordered) ** 0.4) + 1])
    # A value on an edge has a bin of its own, as zero may deserve.
    bins = np.searchsorted(edges, values) + np.searchsorted(edges, values, "right")
    bins[is_gap] = 2 * len(edges) + 1
    if not is_category:  # but not one that only a row or two have
        bins += (np.bincount(bins)[bins] <= 2) & (bins % 2 == 1) & ~is_gap
    return "by itself" if any(_explained(bins, y, groups) > least for y, least in targets) else None


def _is_cut_off(values: Floats, is_rare: Floats, groups: Integers) -> bool:
    """Whether one cut parts two classes. The rarer may be too small to fill a bin."""
    if np.count_nonzero(np.bincount(groups, is_rare)) < _FEWEST_OF_A_CLASS:
        return False
    for signed in (values, -values):  # gaps sort last, and so stay with the common class
        order, size = np.argsort(signed), len(values)
        counts = np.flatnonzero(signed[order[:-1]] < signed[order[1:]]) + 1
        excess = np.cumsum(is_rare[order])[counts - 1] / size - counts / size * is_rare.mean()
        spreads = counts / size * (1 - counts / size) * is_rare.var()
        if (excess**2 > _LEAK_BY_A_CUT * spreads).any():
            return True
    return False


def _explained(codes: Integers, targets: Floats, groups: Integers) -> float:
    """The R² of predicting each row by the mean of those with its code in other groups."""
    own = groups
    if groups.max() + 1 < len(groups):
        own = np.unique(codes * len(groups) + groups, return_inverse=True)[1]
    centred, errors = targets - targets.mean(axis=0), 0.0
    others = (np.bincount(codes)[codes] - np.bincount(own)[own]).clip(1)
    for y in centred.T:
        sums = np.bincount(codes, y)[codes] - np.bincount(own, y)[own]
        errors += ((y - sums / others) ** 2).sum()
    return 1 - errors / total if (total := (centred**2).sum()) else 0.0
