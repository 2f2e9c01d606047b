"""Features for the models that need complete, scaled numbers."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from sapwood._core.arrays import Array, Floats, Integers, read_only
from sapwood._core.compile import kernel

TERM = np.dtype(
    [("column", "<i8"), ("is_indicator", "<i8")]
    + [(name, "<f8") for name in ("squeeze", "origin", "scale", "low", "high", "reach", "gap")]
)
"""An indicator is 1 where the value is `origin`. Any other term is (value - origin) x scale, after
asinh(value x squeeze) if that is not 0. It stays within `reach` of the range from `low` to `high`,
and infinities give the ends of that range. NaN gives `gap`."""

_FEWEST_INDICATORS, _MOST_INDICATORS = 4, 100
_MOST_DEVIATIONS = 1e100  # a new value may be any distance away, and its square must stay finite
_SKEWED, _BEYOND_TRAINING, _SAMPLE = 1.5, 0.5, 20_000

Term = tuple[int, bool, float, float, float, float, float, float, float]


@dataclass(frozen=True, eq=False)
class Encoder:
    """It reads a matrix in which a category is its code and a missing value is NaN."""

    terms: Array

    @classmethod
    def learn(
        cls, values: Floats, level_counts: Integers, width: int, knots: int | None = None
    ) -> "Encoder":
        """Standardised numbers, and indicators of gaps and of categories, about `width` at most.

        With `knots`, skewed numbers are squeezed and none goes far beyond the training range. Each
        also gets up to so many ramps, which together make a linear spline.
        """
        sample, n_categories = values[:: len(values) // _SAMPLE + 1], int((level_counts > 0).sum())
        spare = max(width - len(level_counts), 0)
        most = np.clip(spare // max(2 * n_categories, 1), _FEWEST_INDICATORS, _MOST_INDICATORS)
        n_numbers = max(len(level_counts) - n_categories, 1)
        spare -= int(np.minimum(level_counts, most).sum())
        knots = knots and int(np.clip(spare // n_numbers, 0, knots))
        terms: list[Term] = []
        for at, column in enumerate(np.ascontiguousarray(sample.T)):
            if level_counts[at]:
                terms += _indicators(at, column, int(most))
            else:
                terms += _number_terms(at, column, knots)
        # A learner needs a column.
        return cls(np.array(terms or [(0, False, 0, 0, 0, 0, 0, 0, 0)], TERM))

    def renumbered(self, columns: Integers) -> "Encoder":
        terms = self.terms.copy()
        terms["column"] = columns[terms["column"]]
        return Encoder(terms)

    def transform(self, values: Floats) -> Floats:
        encoded = np.empty((len(values), len(self.terms)))
        _encode(read_only(np.ascontiguousarray(values)), read_only(self.terms), encoded)
        return encoded

    def check(self) -> None:
        if self.terms.dtype != TERM or self.terms.ndim != 1 or self.terms["column"].min() < 0:
            raise ValueError("an encoder is malformed")


def _indicators(at: int, codes: Floats, most: int) -> list[Term]:
    """One for each of the commonest levels. A gap counts as the commonest, if training has none."""
    is_gap = np.isnan(codes)
    levels, counts = np.unique(codes[~is_gap], return_counts=True)
    common = levels[np.argsort(-counts, kind="stable")[:most]].tolist()
    terms: list[Term] = [
        (at, True, 0, level, 0, 0, 0, 0, level == common[0] and not is_gap.any())
        for level in common
    ]
    return terms + _gap_indicator(at, is_gap)


def _gap_indicator(at: int, is_gap: Array) -> list[Term]:
    return [(at, False, 0, 0, 0, 0, 0, 0, 1)] if 0 < is_gap.sum() < len(is_gap) else []


def _number_terms(at: int, column: Floats, knots: int | None) -> list[Term]:
    finite, terms = np.sort(column[np.isfinite(column)]), _gap_indicator(at, np.isnan(column))
    if not len(finite) or finite[0] == finite[-1]:
        return terms
    mean, spread = _mean_and_spread(finite)
    distinct, squeeze, values = finite[np.append(True, finite[1:] > finite[:-1])], 0.0, finite
    if len(distinct) == 2:  # a flag, which standardising would make loud where it is rare
        spread = distinct[1] / 2 - distinct[0] / 2
    elif knots is not None and finite[0] >= 0 and _skew(finite, mean, spread) > _SKEWED:
        squeeze = 1 / np.quantile(finite[finite > 0], 0.05)
        mean, spread = _mean_and_spread(values := np.arcsinh(finite * squeeze))
    low, high = (values[[0, -1]] / 2 - mean / 2) / spread * 2
    reach = _MOST_DEVIATIONS if knots is None else _BEYOND_TRAINING
    terms.append((at, False, squeeze, mean, 1 / spread, low, high, reach, 0))
    if knots and len(distinct) > 2:
        places = np.linspace(0, len(finite) - 1, knots + 1).astype(int)
        ends = distinct if len(distinct) <= 2 * knots else np.unique(finite[places])
        middle = finite[len(finite) // 2]
        for start, end in pairwise(ends.tolist()):
            scale = 0.5 / (end / 2 - start / 2)
            # Zero at the median, so that most rows of most ramps are zeros.
            origin, low = (end, -1) if end <= middle else (start, 0)
            terms.append((at, False, 0, origin, scale, low, low + 1, 0, 0))
    return terms


def _mean_and_spread(ordered: Floats) -> tuple[float, float]:
    # Scaling by a power of two is exact, and keeps sums and squares in range.
    _, exponent = np.frexp(max(-ordered[0], ordered[-1]))
    scaled = np.ldexp(ordered, -exponent)
    mean, spread = np.ldexp([scaled.mean(), scaled.std()], exponent)
    return mean, max(spread, 1e-300)


def _skew(values: Floats, mean: float, spread: float) -> float:
    deviations = (values - mean) / spread
    return float((deviations * deviations * deviations).mean())


@kernel
def _encode(values: Floats, terms: Array, encoded: Floats) -> None:
    for row in range(len(values)):
        for at in range(len(terms)):
            term = terms[at]
            # A model file may name any column.
            value = values[row, term.column] if term.column < values.shape[1] else np.nan
            if value != value:
                result = term.gap
            elif term.is_indicator:
                result = 1.0 if value == term.origin else 0.0
            else:
                reach = 0.0 if np.isinf(value) else term.reach
                value = np.arcsinh(value * term.squeeze) if term.squeeze else value
                # In halves, as the whole difference can overflow.
                result = (value / 2 - term.origin / 2) * term.scale * 2 if term.scale else 0.0
                result = min(max(result, term.low - reach), term.high + reach)
            encoded[row, at] = result
