"""Features for the models that need complete, scaled numbers."""

from dataclasses import dataclass

import numpy as np

from sapwood._core.arrays import Floats, Integers

# Indicators for one column of categories: as many as the two budgets allow, within these limits.
_FEWEST_INDICATORS, _MOST_INDICATORS = 4, 100
_INDICATOR_BUDGET = 2000
_CELL_BUDGET = 2**25
_NO_SLOT = -1
_MOST_DEVIATIONS = 1e100  # a new value may be any distance away, and its square must stay finite


@dataclass(frozen=True)
class Encoder:
    """Imputes and standardises numbers, and turns categories into indicators.

    It reads a matrix in which a category is its code and a missing value is NaN. It writes the
    numbers, then an indicator for each number that had gaps, then the categories' indicators.
    """

    numbers: Integers
    """The columns that hold numbers. The next four arrays have an entry for each."""
    lows: Floats
    highs: Floats
    means: Floats
    scales: Floats
    gappy: Integers
    """The columns of numbers that had missing values."""
    slots: dict[int, Integers]
    """For each column of categories, the indicator that each code sets, then that of a gap."""

    @classmethod
    def learn(cls, values: Floats, level_counts: Integers) -> "Encoder":
        """`level_counts` is the number of codes of each column, and zero for a number."""
        numbers, categories = np.flatnonzero(level_counts == 0), np.flatnonzero(level_counts)
        summaries = np.array([_summarise(values[:, index]) for index in numbers]).reshape(-1, 4)
        gappy = np.intersect1d(numbers, np.flatnonzero(np.isnan(values).any(axis=0)))
        budget = min(_INDICATOR_BUDGET, _CELL_BUDGET // len(values)) // max(len(categories), 1)
        most = min(max(budget, _FEWEST_INDICATORS), _MOST_INDICATORS)
        slots = {
            index: _assign_slots(values[:, index], level_counts[index], most)
            for index in categories.tolist()
        }
        lows, highs, means, scales = summaries.T.copy()
        return cls(numbers, lows, highs, means, scales, gappy, slots)

    def transform(self, values: Floats) -> Floats:
        widths = [slots.max() + 1 for slots in self.slots.values()]
        start = len(self.numbers) + len(self.gappy)
        # Categories of one level need no indicator, but a learner needs a column.
        encoded = np.zeros((len(values), max(start + sum(widths), 1)))
        numbers = values[:, self.numbers]
        np.copyto(numbers, self.means, where=np.isnan(numbers))
        if (infinite := np.isinf(numbers)).any():
            np.clip(numbers, self.lows, self.highs, out=numbers, where=infinite)
        with np.errstate(over="ignore"):  # in halves, as the whole difference can overflow
            scaled = (numbers / 2 - self.means / 2) / self.scales * 2
        encoded[:, : len(self.numbers)] = scaled.clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)
        encoded[:, len(self.numbers) : start] = np.isnan(values[:, self.gappy])
        for (index, slots), width in zip(self.slots.items(), widths, strict=True):
            chosen = slots[_codes(values[:, index], len(slots) - 1)]
            rows = np.flatnonzero(chosen != _NO_SLOT)
            encoded[rows, start + chosen[rows]] = 1
            start += width
        return encoded

    def check(self) -> None:
        if any(slots.max() >= len(slots) for slots in self.slots.values()):
            raise ValueError("an encoder has more indicators than categories")


def _summarise(column: Floats) -> tuple[float, float, float, float]:
    """The lowest and highest finite values, their mean, and their spread."""
    finite = column[np.isfinite(column)]
    if not len(finite):
        return 0, 0, 0, 1
    low, high = finite.min(), finite.max()
    if low == high:  # the mean could be off by rounding, and scaling would blow that up
        return low, high, low, max(abs(low), 1)
    # Scaling by a power of two is exact, and keeps sums and squares in range.
    _, exponent = np.frexp(max(-low, high))
    scaled = np.ldexp(finite, -exponent)
    mean, spread = np.ldexp([scaled.mean(), scaled.std()], exponent)
    return low, high, mean, spread or high - low


def _codes(column: Floats, n_levels: int) -> Integers:
    return np.where(np.isnan(column), n_levels, column).astype(np.int64)


def _assign_slots(column: Floats, n_levels: int, most: int) -> Integers:
    """The commonest level sets no indicator, and the rarest share the last of `most`."""
    counts = np.bincount(_codes(column, n_levels), minlength=n_levels + 1)
    slots = np.empty(n_levels + 1, np.int64)
    slots[np.argsort(-counts, kind="stable")] = np.minimum(np.arange(n_levels + 1), most) - 1
    # A level that these rows lack counts as missing, and a gap that they lack as the commonest.
    slots[counts == 0] = slots[-1] if counts[-1] else _NO_SLOT
    return slots
