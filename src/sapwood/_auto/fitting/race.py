"""One model's folds, fitted in step.

A fit is a series of *stages*: more rounds, more epochs, a weaker penalty. Each jury follows the
summed loss of its folds, and keeps the stage that was best when that loss stopped falling. As the
folds keep in step, the series can also be cut short at any time.
"""

import threading
from collections import deque
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from sapwood._auto.model.bags import Bag
from sapwood._core.arrays import Floats
from sapwood._core.threads import raise_if_stopped, run

_MOST_LEAD, _WAIT_SECONDS = 2, 0.05
# A fit goes on while it gains this share of its loss within its patience, which grows as it goes.
_LEAST_GAIN, _PATIENCE_GROWTH = 1e-3, 0.1


class Stage(NamedTuple):
    answers: Floats
    """For the fold's test rows."""
    bag: Callable[[], Bag]


Stages: TypeAlias = Generator[Stage, None, None]


@dataclass
class _Jury:
    best_loss: float = np.inf
    mark: float = np.inf
    """The loss when it last fell by enough to go on."""
    marked_stage: int = 0
    is_done: bool = False


class Race:
    """`patience` is the stages without a gain that end the fit, or None if the last is the best."""

    def __init__(
        self,
        folds: Sequence[Stages],
        loss: Callable[[int, Floats], float],
        juries: Floats,
        patience: int | None,
    ) -> None:
        self._folds, self._loss, self._members, self._patience = folds, loss, juries, patience
        self._juries = [_Jury() for _ in juries]
        self._waiting = [deque[tuple[Stage, float]]() for _ in folds]
        self._idle, self._ended = set(range(len(folds))), set[int]()
        self._changed = threading.Condition()
        self.n_stages = 0
        self.answers: dict[int, Floats] = {}
        """Each fold's, at the stage that its jury chose."""
        self.bags: list[Callable[[], Bag]] = []
        """Each fold's, at the stage that all chose."""

    @property
    def is_over(self) -> bool:
        ran_out = any(not self._waiting[fold] for fold in self._ended)
        return ran_out or all(jury.is_done for jury in self._juries)

    def run(self, threads: int, must_stop: Callable[["Race"], bool]) -> None:
        def work(_: int) -> None:
            while (fold := self._claim(must_stop)) is not None:
                self._report(fold, next(self._folds[fold], None))

        run(work, range(min(threads, len(self._folds))), threads, long=True)
        for stages in self._folds:
            stages.close()

    def _claim(self, must_stop: Callable[["Race"], bool]) -> int | None:
        with self._changed:
            while not (self.is_over or must_stop(self)):
                raise_if_stopped()
                ready = [(len(self._waiting[fold]), fold) for fold in self._idle]
                # A fold that got a start on a second stage would only delay the first.
                if ready and (next_up := min(ready))[0] < (_MOST_LEAD if self.n_stages else 1):
                    self._idle.remove(next_up[1])
                    return next_up[1]
                self._changed.wait(_WAIT_SECONDS)
        return None

    def _report(self, fold: int, stage: Stage | None) -> None:
        loss = 0.0 if stage is None else self._loss(fold, stage.answers)
        with self._changed:
            if stage is None:
                self._ended.add(fold)
            else:
                self._waiting[fold].append((stage, loss))
                self._idle.add(fold)
            while all(self._waiting):
                self._judge(*zip(*(waiting.popleft() for waiting in self._waiting), strict=True))
            self._changed.notify_all()

    def _judge(self, stages: Sequence[Stage], losses: Sequence[float]) -> None:
        self.n_stages += 1
        totals = (self._members * losses[: self._members.shape[1]]).sum(axis=1)
        for place, (jury, total) in enumerate(zip(self._juries, totals, strict=True)):
            if jury.is_done:
                continue
            if self._patience is None or total < jury.best_loss:
                jury.best_loss = total
                if place < len(self._juries) - 1:
                    self.answers[place] = stages[place].answers
                else:
                    self.bags = [stage.bag for stage in stages]
            if self._patience is None or total < jury.mark * (1 - _LEAST_GAIN):
                jury.mark, jury.marked_stage = total, self.n_stages
            else:
                patience = self._patience + int(_PATIENCE_GROWTH * jury.marked_stage)
                jury.is_done = self.n_stages - jury.marked_stage >= patience
