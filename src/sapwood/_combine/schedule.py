"""The fits of an ensemble's members, as work for the search engine."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier

from sapwood._combine.targets import Target, certain_answer, class_numbers, is_frozen, widened
from sapwood._core.arrays import Array, Floats, Integers
from sapwood._data.folds import Fold, whole
from sapwood._search.engine import run_trials
from sapwood._search.plan import Entry, learns_by_ours
from sapwood._search.progress import counting
from sapwood._search.trials import Trial, guarded

METHODS = "predict_proba", "decision_function", "predict"


class Member(NamedTuple):
    model: Any
    arguments: Mapping[str, Any]
    """For its `fit`, on all rows."""

    def entry(self) -> Entry:
        return Entry(self.model, {}, self.arguments)


def choose_method(model: Any, wanted: str) -> str:
    return wanted if wanted != "auto" else next(filter(partial(hasattr, model), METHODS), "predict")


def respond(model: Any, method: str, X: Any) -> Array:
    return _as_array(model, method, getattr(model, method)(guarded(X, model)))


def _as_array(model: Any, method: str, answer: Any) -> Array:
    if method == "predict":
        return class_numbers(model, answer)
    if isinstance(answer, list):  # one array for each label of a multilabel target
        parts = zip(answer, model.classes_, strict=True)
        highest = max(classes[-1] for classes in model.classes_)
        return np.column_stack([shares @ (classes == highest) for shares, classes in parts])
    return np.asarray(answer)


def _observe(wanted: str, trial: Trial) -> Any:
    """The model, if no rows were held out for it to answer."""
    if not len(trial.test.rows):
        return trial.model
    method = choose_method(trial.entry.estimator, wanted)
    return _as_array(trial.last, method, trial.response(method, trial.test))


class Schedule(NamedTuple):
    members: list[Member]
    X: Any
    target: Target
    n_jobs: int | None
    verbose: int

    def fit(self, rows: Integers | None = None) -> list[Any]:
        """Each member, fitted once to some rows or to all.

        sapwood's take the threads in turn. Side by side, a forest would be left with its share of
        them long after a linear model had finished.
        """
        fold = whole(len(self.target.values))
        folds = [fold if rows is None else fold._replace(train=rows)]
        entries = [member.entry() for member in self.members]
        turns = defaultdict(list)
        for place, entry in enumerate(entries):
            turns[place if learns_by_ours(entry) else None].append(place)
        models: dict[int, Any] = {}
        with counting(len(entries), bool(self.verbose)) as count:
            for places in turns.values():
                found = self._run([entries[place] for place in places], folds, "auto", count)
                models |= {place: model for place, (model,) in zip(places, found, strict=True)}
        return [models[place] for place in range(len(entries))]

    def cross_fit(
        self, folds: Sequence[Fold], wanted: str, weights: Floats | None
    ) -> tuple[list[Any], Integers, list[Array]]:
        """The members fitted to all rows, the rows ever held out, and their answers there."""
        every = [whole(len(self.target.values)), *folds]  # the longest fits start first
        by_classes = defaultdict(list)
        for number, fold in enumerate(every):
            by_classes[self._classes_taught(fold, weights)].append(number)
        found: list[list[Any]] = [[None] * len(every) for _ in self.members]
        with counting(len(self.members) * len(every), bool(self.verbose)) as count:
            for present, numbers in by_classes.items():
                some = self._run_among(present, [every[k] for k in numbers], wanted, count)
                for all_folds, values in zip(found, some, strict=True):
                    for number, value in zip(numbers, values, strict=True):
                        all_folds[number] = value
        rows = np.concatenate([fold.test for fold in folds])
        answers = [
            _one_a_row(
                np.concatenate(parts),
                rows,
                is_classifier(model) and choose_method(member.model, wanted) == "predict",
            )
            for member, (model, *parts) in zip(self.members, found, strict=True)
        ]
        return [model for model, *_ in found], np.unique(rows), answers

    def _classes_taught(self, fold: Fold, weights: Floats | None) -> tuple[int, ...] | None:
        """None if all of them."""
        if self.target.classes is None or not len(fold.test):
            return None
        rows = fold.train if weights is None else fold.train[weights[fold.train] > 0]
        present = self.target.present(rows)
        return None if len(present) == len(self.target.classes) else tuple(present.tolist())

    def _run_among(
        self, present: tuple[int, ...] | None, folds: list[Fold], wanted: str, count: Any
    ) -> list[list[Any]]:
        """`_run`, for folds that teach only the `present` classes."""
        if present is None or self.target.classes is None:
            return self._run([member.entry() for member in self.members], folds, wanted, count)
        if not present:
            raise ValueError("A fold of cv has no training rows with any weight.")
        n_classes, known = len(self.target.classes), np.array(present)
        methods = [choose_method(member.model, wanted) for member in self.members]
        if len(present) == 1:
            if count:
                count(len(methods) * len(folds))
            return [
                [certain_answer(method, present[0], len(fold.test), n_classes) for fold in folds]
                for method in methods
            ]
        is_taught, target = np.isin(self.target.values, known), self.target.narrowed(known)
        folds = [Fold(train[is_taught[train]], test) for train, test in folds]
        entries = [Entry(target.adapt(model), {}, arguments) for model, arguments in self.members]
        found = self._replace(target=target)._run(entries, folds, wanted, count)
        return [
            answers
            if is_frozen(entry.estimator)  # the fold taught it nothing
            else [widened(answer, method, known, n_classes) for answer in answers]
            for entry, method, answers in zip(entries, methods, found, strict=True)
        ]

    def _run(
        self, entries: list[Entry], folds: list[Fold], wanted: str, count: Any
    ) -> list[list[Any]]:
        """What was observed, by entry and then by fold."""
        table, observe = (self.X, self.target.values), partial(_observe, wanted)
        outcomes = run_trials(entries, *table, folds, observe, n_jobs=self.n_jobs, advance=count)
        return [[outcome.value for outcome in by_fold] for by_fold in outcomes]


def _one_a_row(answers: Array, rows: Integers, are_classes: bool) -> Array:
    """In the rows' order. Of several answers for a row: their mean, or the first class."""
    order = np.argsort(rows, kind="stable")
    _, starts, counts = np.unique(rows[order], return_index=True, return_counts=True)
    if are_classes or len(starts) == len(rows):
        return answers[order[starts]]
    return (np.add.reduceat(answers[order], starts).T / counts).T
