"""The score, counts and means of any cuts of one column, from running sums in its order."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import xlogy

from sapwood._core.arrays import Floats
from sapwood._data.schema import Column
from sapwood._data.variables import Variable, read_variables

FOR_NUMBERS = {"squared_error": "R²", "friedman_mse": "R²", "poisson": "Deviance decrease"}
FOR_CLASSES = {"gini": "Gini decrease"} | dict.fromkeys(["entropy", "log_loss"], "Entropy decrease")


class Cut(NamedTuple):
    """One entry of each array of a `SplitCurve`."""

    column: Any
    cut: Any
    score: Any
    n_left: Any
    n_right: Any
    mean_left: Any
    mean_right: Any
    missing_left: Any


class Scorer:
    def __init__(self, target: Variable, weights: Floats, criterion: str) -> None:
        self.target, self.criterion = target, criterion
        y, self.n_classes = target.values[:, None], len(target.column.levels)
        self.is_squares = FOR_NUMBERS.get(criterion) == "R²"
        # Sums of a centred target do not cancel, wherever its origin is.
        self.origin = np.average(y[:, 0], weights=weights) if self.is_squares else 0.0
        y = y == np.arange(self.n_classes) if self.n_classes else y - self.origin
        # For each row: 1, its weight, and its weighted target.
        self.tallies = np.column_stack([np.ones(len(y)), weights, weights[:, None] * y])
        self.total = self.tallies.sum(axis=0)
        self.unit = (weights @ y[:, 0] ** 2 if self.is_squares else self.total[1]) or 1.0

    def in_order(self, variable: Variable) -> Variable:
        """Categories get new codes, in the order of their means."""
        if variable.column.kind != "category":
            return variable
        is_known = ~np.isnan(variable.values)
        present, codes = np.unique(variable.values[is_known].astype(int), return_inverse=True)
        tallies, leading = self.tallies[is_known], 2 + self.total[2:].argmax()
        means = np.bincount(codes, tallies[:, leading]) / np.bincount(codes, tallies[:, 1])
        order, values = np.argsort(means, kind="stable"), variable.values.copy()
        values[is_known] = np.argsort(order)[codes]
        levels = tuple(variable.column.levels[code] for code in present[order])
        return Variable(variable.name, values, Column("category", levels))

    def score(self, variable: Variable, given: Any) -> Cut:
        """With an array in each field."""
        is_missing = np.isnan(variable.values)
        order = np.argsort(variable.values)[: len(is_missing) - is_missing.sum()]
        values = variable.values[order]
        cuts = _midpoints(values, is_missing.any()) if given is None else _read_cuts(given)
        sums = np.zeros((len(order) + 1, len(self.total)))
        np.cumsum(self.tallies[order], axis=0, out=sums[1:])
        left = sums[np.searchsorted(values, cuts, side="right")]
        scores, missing_left = self._gains(left), np.zeros(len(cuts), bool)
        if is_missing.any():
            missing = self.tallies[is_missing].sum(axis=0)
            missing_left = (others := self._gains(left + missing)) > scores
            scores, left = np.maximum(scores, others), left + missing_left[:, None] * missing
        sides = left, self.total - left
        counts, names = (side[:, 0].astype(int) for side in sides), np.empty(len(cuts), object)
        names.fill(variable.name)
        return Cut(names, cuts, scores, *counts, *map(self._means, sides), missing_left)  # type: ignore[call-arg]

    def _means(self, side: Floats) -> Floats:
        means = side[:, 2:] / np.where(side[:, :1] > 0, side[:, 1:2], np.nan) + self.origin
        return means if self.n_classes else means[:, 0]

    def _gains(self, left: Floats) -> Floats:
        def fit(side: Floats) -> Floats:
            sums, weight = side[:, 2:], side[:, 1:2]
            if self.is_squares or self.criterion == "gini":
                return (sums * sums / weight).sum(axis=1)
            sums = sums.clip(0)  # rounding may leave less than nothing
            return xlogy(sums, sums / weight).sum(axis=1) / (np.log(2) if self.n_classes else 1)

        with np.errstate(divide="ignore", invalid="ignore"):
            gains = (fit(left) + fit(self.total - left) - fit(self.total[None])) / self.unit
        # Each side needs rows, and for Poisson a count other than zero.
        need = 2 if self.criterion == "poisson" else 0
        least = np.minimum(left[:, need], self.total[need] - left[:, need])
        return np.where((least > 1e-12 * self.total[need]) & (gains > 0), gains, 0)


def _midpoints(values: Floats, has_missing: Any) -> Floats:
    steps = np.flatnonzero(values[:-1] < values[1:])
    below, above = values[steps], values[steps + 1]
    with np.errstate(invalid="ignore"):
        middles = below / 2 + above / 2
    cuts = np.where(middles < above, middles, below)
    return np.append(cuts, np.inf) if has_missing and len(values) else cuts


def _read_cuts(given: Any) -> Floats:
    (cuts,) = read_variables(np.ravel(given))
    if cuts.column.kind == "category" or np.isnan(cuts.values).any():
        raise ValueError("cuts must be numbers or dates, and none may be missing.")
    return cuts.values
