"""A histogram booster's scores, early stopping and callback."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from sapwood._boosting.rounds import Rounds, Rows, relative_tolerance


class HistogramWatcher:
    """`tables` makes the sets' rows as the user gave them, if a scorer needs them."""

    def __init__(
        self,
        model: Any,
        sets: list[Rows],
        tables: Callable[[], list[Any]],
        callback: Callable[[Any], Any] | None,
    ) -> None:
        self._model, self._sets, self._callback = model, sets, callback
        self._scorer = None
        if model.do_early_stopping_ and model.scoring != "loss":
            from sklearn.metrics import check_scoring  # slow to import

            self._scorer, self._tables = check_scoring(model, model.scoring), tables()
        self._scores = [model.train_score_.tolist(), model.validation_score_.tolist()]
        self.needs_trees = callback is not None or callable(model.scoring)

    def begin(self, rounds: Rounds, key: int) -> None:
        model, scores = self._model, self._scores[len(self._sets) - 1]
        if not model.do_early_stopping_:
            return
        last = scores[-1:] if len(scores) > model._n_rounds_done() else []
        if last:
            for each in self._scores[: len(self._sets)]:
                del each[-1:]
        self._record(rounds)
        # After a warm start on other rows, or with another scorer, the earlier scores do not count.
        self._first = 0 if last == scores[-1:] else len(scores) - 1
        self._tol = relative_tolerance(model.tol, scores[self._first])

    def should_stop(self, rounds: Rounds, index: int) -> bool:
        model, is_stale = self._model, False
        if model.do_early_stopping_:
            self._record(rounds)
            scores = self._scores[len(self._sets) - 1]
            reference, *recent = scores[
                max(self._first, len(scores) - model.n_iter_no_change - 1) :
            ]
            is_stale = (
                len(recent) == model.n_iter_no_change and max(recent) <= reference + self._tol
            )
        if model.verbose:
            pairs = zip(("train", "validation"), self._scores, strict=True)
            shown = "".join(f", {name} score {scores[-1]:.5g}" for name, scores in pairs if scores)
            print(f"round {index + 1} of {model.max_iter}{shown}")
        if self._callback is not None:
            self.publish()
            return bool(self._callback(model)) or is_stale
        return is_stale

    def publish(self) -> None:
        self._model.train_score_, self._model.validation_score_ = map(np.array, self._scores)

    def _record(self, rounds: Rounds) -> None:
        for which in range(len(self._sets)):
            score = -rounds.mean_loss(which) if self._scorer is None else self._score(rounds, which)
            self._scores[which].append(float(score))

    def _score(self, rounds: Rounds, which: int) -> float:
        """Through a copy of the model that already knows its answers for these rows."""
        model, rows, table = self._model, self._sets[which], self._tables[which]
        stand_in, raw = copy.copy(model), np.array(rounds.raw(which))
        stand_in._raw = lambda X, offset: raw if X is table else model._raw(X, offset)
        y = model.classes_[rows.y.astype(np.int64)] if is_classifier(model) else rows.y
        weights = {} if rows.weights is None else {"sample_weight": rows.weights}
        assert self._scorer is not None
        return self._scorer(stand_in, table, y, **weights)
