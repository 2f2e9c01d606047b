"""Prediction intervals from held-out residuals, wider where predictions have been further off."""

from dataclasses import dataclass
from numbers import Real

import numpy as np

from sapwood._auto.posing.roles import effective_count
from sapwood._core.arrays import Floats

_ROWS_IN_A_BAND, _MOST_BANDS, _MOST_KEPT = 150, 8, 2001
_LEAST_SCALE = 0.05


@dataclass(frozen=True, eq=False)
class Residuals:
    centres: Floats
    scales: Floats
    """The mean size of the residuals where the prediction is near each of `centres`."""
    ordered: Floats
    """Residuals in units of their scale, at even steps of weight."""
    count: int
    """Of equally weighted rows that would say as much."""
    floor: float
    """Zero if the target is never below it."""

    @classmethod
    def learn(cls, truth: Floats, predicted: Floats, weights: Floats) -> "Residuals":
        residuals, n_bands = (
            truth - predicted,
            np.clip(len(truth) // _ROWS_IN_A_BAND, 1, _MOST_BANDS),
        )
        bands = np.array_split(np.argsort(predicted, kind="stable"), n_bands)
        centres = np.array([predicted[band[len(band) // 2]] for band in bands])
        scales = np.array(
            [np.average(abs(residuals[band]), weights=weights[band]) for band in bands]
        )
        scales = scales.clip(_LEAST_SCALE * scales.mean() or 1.0)
        order = np.argsort(scaled := residuals / np.interp(predicted, centres, scales))
        ranks = np.linspace(0, len(truth) - 1, min(len(truth), _MOST_KEPT)).round() + 0.5
        kept = order[np.searchsorted(np.cumsum(weights[order] / weights.mean()), ranks)]
        count, floor = round(effective_count(weights)), 0.0 if truth.min() >= 0 else -np.inf
        return cls(centres, scales, scaled[kept], count, floor)

    def check_level(self, level: float) -> None:
        if not (isinstance(level, Real) and 0 < level < 1):
            raise ValueError(f"An interval's level is between 0 and 1, such as 0.9. Got {level!r}.")
        if level > (most := 1 - 2 / (self.count + 1)) + 1e-12:
            most = int(most * 1e4) / 1e4
            raise ValueError(f"{self.count:,} held-out rows cannot vouch for a level over {most}.")

    def interval(self, predicted: Floats, level: float) -> Floats:
        # A new residual is as likely to fall into any of the count + 1 gaps between the old ones.
        ranks = (self.count + 1) * (0.5 + np.array([-level, level]) / 2)
        ends = np.interp(ranks, np.linspace(1, self.count, len(self.ordered)), self.ordered)
        scales = np.interp(predicted, self.centres, self.scales)
        bounds = predicted[:, None] + scales[:, None] * [min(ends[0], 0), max(ends[1], 0)]
        return np.maximum(bounds, np.minimum(self.floor, predicted)[:, None])
