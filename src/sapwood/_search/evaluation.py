"""The scores and times of some candidates on every fold."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import FitFailedWarning

from sapwood._core.arrays import Floats
from sapwood._core.caller import warn
from sapwood._core.parameters import check_parameters
from sapwood._search.engine import run_trials
from sapwood._search.plan import Entry
from sapwood._search.requests import RULES, Routes, Table
from sapwood._search.scoring import SINGLE, Scoring
from sapwood._search.trials import Trial
from sapwood._search.units import Outcome


class Results(NamedTuple):
    """Arrays are (candidates, folds), and scores are by the metric's name."""

    test: dict[str, Floats]
    train: dict[str, Floats]
    fit_seconds: Floats
    score_seconds: Floats
    models: list[list[Any]]
    """None unless they were asked for."""


class _Seen(NamedTuple):
    test: Any
    train: Any
    model: Any


@dataclass(frozen=True)
class _Observer:
    scoring: Scoring
    scores_train: bool
    keeps_model: bool

    def __call__(self, trial: Trial) -> _Seen:
        train = self.scoring(trial, trial.train) if self.scores_train else None
        return _Seen(
            self.scoring(trial, trial.test), train, trial.model if self.keeps_model else None
        )


def _pick(scores: Any, name: str) -> Any:
    """After a failure, one `error_score` stands for all."""
    return scores[name] if isinstance(scores, dict) else scores


def _names(seen: list[_Seen], usual: Iterable[str]) -> Iterable[str]:
    """A function that gives several scores names them only where it succeeds."""
    sides = (side for each in seen for side in (each.test, each.train))
    return next((side for side in sides if isinstance(side, dict)), usual)


def _announce(
    candidates: Sequence[Mapping[str, Any]], n_folds: int, place: int, fold: int, outcome: Outcome
) -> None:
    def shown(name: str, seen: _Seen) -> str:
        test = f"{_pick(seen.test, name):.4g}"
        return test if seen.train is None else f"(train={_pick(seen.train, name):.4g}, test={test})"

    seen = outcome.value
    results = [f"{name}={shown(name, seen)}" for name in _names([seen], [SINGLE])] if seen else []
    settings = ", ".join(f"{name}={value}" for name, value in candidates[place].items())
    parts = "; ".join(filter(None, [settings, *(results or ["failed"])]))
    print(f"[CV {fold + 1}/{n_folds}] {parts}\n", end="", flush=True)  # one write, among threads


@dataclass
class Evaluation:
    estimator: Any
    scoring: Any
    n_jobs: int | None
    verbose: int
    pre_dispatch: Any
    error_score: Any
    client: Any

    def __post_init__(self) -> None:
        check_parameters(self, RULES, owner="a cross-validation")

    def run(
        self,
        candidates: Sequence[Mapping[str, Any]],
        table: Table,
        routes: Routes,
        *,
        train_scores: bool = False,
        models: bool = False,
    ) -> Results:
        scoring = Scoring(self.estimator, self.scoring, table.truth, routes.score, self.error_score)
        outcomes = run_trials(
            [Entry(self.estimator, changes, routes.fit) for changes in candidates],
            table.X,
            table.y,
            table.folds,
            _Observer(scoring, train_scores, models),
            n_jobs=self.n_jobs,
            catch=self.error_score != "raise",
            verbose=self.verbose == 1,
            announce=partial(_announce, candidates, len(table.folds)) if self.verbose > 1 else None,
            pre_dispatch=self.pre_dispatch,
            client=self.client,
        )
        flat, shape = [outcome for row in outcomes for outcome in row], (len(outcomes), -1)
        self._report_failures(flat)
        failed = _Seen(self.error_score, self.error_score, None)
        seen = [outcome.value or failed for outcome in flat]
        names = _names(seen, scoring.metrics)

        def tabulate(scores: list[Any]) -> dict[str, Floats]:
            return {
                name: np.reshape([_pick(each, name) for each in scores], shape).astype(float)
                for name in names
            }

        return Results(
            tabulate([each.test for each in seen]),
            tabulate([each.train for each in seen]) if train_scores else {},
            np.reshape([outcome.fit_seconds for outcome in flat], shape),
            np.reshape([outcome.observe_seconds for outcome in flat], shape),
            [[(outcome.value or failed).model for outcome in row] for row in outcomes],
        )

    def _report_failures(self, outcomes: list[Outcome]) -> None:
        if not (failures := Counter(outcome.failure for outcome in outcomes if outcome.failure)):
            return
        details = "\n".join(
            f"{count} fits failed with the following error:\n{text}"
            for text, count in failures.items()
        )
        advice = f"To debug them, set error_score='raise'.\n\n{details}"
        if failures.total() == len(outcomes):
            raise ValueError(f"All the {len(outcomes)} fits failed. {advice}")
        warn(
            f"{failures.total()} fits failed out of a total of {len(outcomes)}. Their scores will "
            f"be set to {self.error_score}. {advice}",
            FitFailedWarning,
        )
