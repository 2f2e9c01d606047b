"""From probabilities to a class."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from sapwood._core.arrays import Floats, Integers

if TYPE_CHECKING:
    from sapwood._auto.fitting.splits import Split


@dataclass(frozen=True, eq=False)
class Decision:
    positive: int = 0
    threshold: float | None = None
    """For two classes."""
    factors: Floats | None = None
    """For more: what each probability is multiplied by."""

    def choose(self, probabilities: Floats, threshold: float | None = None) -> Integers:
        if self.threshold is None:
            factors = 1 if self.factors is None else self.factors
            return (probabilities * factors).argmax(axis=1)
        limit = self.threshold if threshold is None else threshold
        return np.where(probabilities[:, self.positive] > limit, self.positive, 1 - self.positive)


def decide(
    split: "Split", held_out: Floats, prior: Floats, metric: str, positive: int
) -> tuple[Decision, Integers]:
    """The decision to keep, and the held-out classes as their juries would have them."""
    if len(prior) > 2 and metric == "balanced_accuracy":
        # A sample of the rows may lack a class.
        chosen = [Decision(factors=1 / np.where(p > 0, p, 1)) for p in split.priors(prior)]
    elif metric in ("f1", "balanced_accuracy"):
        order = np.argsort(-held_out[:, positive], kind="stable")
        shares, is_positive = held_out[order, positive], split.truth[order] == positive
        votes = (jury[split.fold_of[order]] * split.weights[order] for jury in split.juries)
        chosen = [
            Decision(positive, _best_threshold(shares, is_positive, each, metric)) for each in votes
        ]
    else:
        chosen = [Decision() if len(prior) > 2 else Decision(positive, 0.5)] * len(split.juries)
    parts = zip(chosen, split.by_fold(held_out), strict=False)
    return chosen[-1], np.concat([decision.choose(part) for decision, part in parts])


def _best_threshold(falling: Floats, is_positive: Floats, weights: Floats, metric: str) -> float:
    counted = weights > 0
    falling, is_positive, weights = falling[counted], is_positive[counted], weights[counted]
    hits, alarms = np.cumsum(weights * is_positive), np.cumsum(weights * (1 - is_positive))
    if not (hits[-1] and alarms[-1]):
        return 0.5
    scores = (
        hits / (hits + alarms + hits[-1])
        if metric == "f1"
        else hits / hits[-1] - alarms / alarms[-1]
    )
    following = np.append(falling[1:], 0)
    best = np.where(falling > following, scores, -np.inf).argmax()
    return float(falling[best] + following[best]) / 2
