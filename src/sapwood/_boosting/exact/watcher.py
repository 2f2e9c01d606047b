"""An exact booster's scores, early stopping and monitor."""

from time import monotonic
from typing import Any

import numpy as np

from sapwood._boosting.rounds import Rounds, relative_tolerance
from sapwood._core.losses import LOGISTIC, SQUARED


class ExactWatcher:
    """Keeps the scores that scikit-learn's boosters have, and stops as they do."""

    def __init__(self, model: Any, monitor: Any) -> None:
        self._model, self._monitor, self.needs_trees = model, monitor, monitor is not None
        # scikit-learn's squared and logistic losses are twice ours.
        self._factor = 2 if model._objective().kind in (SQUARED, LOGISTIC) else 1
        names = "train_score_", "oob_scores_", "oob_improvement_"
        self._scores = {name: list(getattr(model, name, ())) for name in names}
        self._rates, self._validation = list(model._rates), [np.inf] * (model.n_iter_no_change or 0)

    def begin(self, rounds: Any, key: int) -> None:
        self._started, self._earlier = monotonic(), len(self._rates)
        if self._model.verbose:
            bagging = ["OOB Improve"] * (self._model.subsample < 1)
            _print_row("Iter", "Train Loss", *bagging, "Remaining Time")
        if self._validation:
            self._tol = relative_tolerance(self._model.tol, self._factor * rounds.mean_loss(1))
        if self._model.subsample < 1:
            earlier = self._scores["oob_scores_"]
            first = self._factor * rounds.learner.bag_losses(rounds.learner.draw_bag(key))[1]
            self._last_oob = earlier[-1] if len(earlier) == len(self._rates) > 0 else first

    def should_stop(self, rounds: Any, index: int) -> bool:
        model, scores = self._model, self._scores
        self._rates.append(float(model.learning_rate))
        if model.subsample < 1:
            inside, outside = (
                self._factor * loss for loss in rounds.learner.bag_losses(rounds.learner.bag)
            )
            for name, score in (
                ("oob_scores_", outside),
                ("oob_improvement_", self._last_oob - outside),
            ):
                scores[name] += [0.0] * (index - len(scores[name])) + [score]
            self._last_oob = outside
        else:
            inside = self._factor * rounds.mean_loss(0)
        scores["train_score_"].append(inside)
        if model.verbose:
            self._print_round(index + 1)
        if self._monitor is not None:
            self.publish()
            if self._monitor(index, model, {"raw_predictions": rounds.raw(0).copy()}):
                return True
        return self._is_stale(rounds)

    def _print_round(self, number: int) -> None:
        """At `verbose=1`, only the rounds 1, 2, ... 10, 20, ... 100, 200, ... of this fit."""
        model, done = self._model, number - self._earlier
        if model.verbose > 1 or len(str(done).rstrip("0")) == 1:
            names = ["train_score_"] + ["oob_improvement_"] * (model.subsample < 1)
            left = (monotonic() - self._started) / done * (model.n_estimators - number)
            _print_row(number, *(f"{self._scores[name][-1]:.5g}" for name in names), f"{left:.2f}s")

    def _is_stale(self, rounds: Rounds) -> bool:
        if not self._validation:
            return False
        loss, worst = self._factor * rounds.mean_loss(1), max(self._validation)
        self._validation = [*self._validation[1:], loss]
        return not loss + self._tol < worst

    def publish(self, n_rounds: int | None = None) -> None:
        """Give the model the records of all rounds, or of the first few."""
        self._model._rates = self._rates[:n_rounds]
        for name, scores in self._scores.items():
            if scores:
                setattr(self._model, name, np.array(scores[:n_rounds]))
        if self._scores["oob_scores_"]:
            self._model.oob_score_ = self._scores["oob_scores_"][:n_rounds][-1]


def _print_row(first: object, *rest: str) -> None:
    print(f"{first:>10}", *(cell.rjust(16) for cell in rest))
