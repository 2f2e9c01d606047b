"""A bag of any estimators: their fits, and the sum of their answers."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from functools import partial, reduce
from operator import attrgetter
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_array, has_fit_parameter

from sapwood._combine.bagging.samples import Batch
from sapwood._combine.targets import certain_answer, widened
from sapwood._core.arrays import Array, Floats, Integers
from sapwood._core.checks import as_matrix, check_columns, check_indices, is_plain, is_routed
from sapwood._core.threads import blocks, count_threads, run
from sapwood._data.folds import whole
from sapwood._data.frames import from_other_library, is_frame
from sapwood._search.engine import run_trials
from sapwood._search.plan import Entry, learns_by_ours
from sapwood._search.rows import Side, take
from sapwood._search.trials import guarded
from sapwood._trees.estimators import DecisionTreeClassifier

# Answers are summed in this many runs of members, whatever the threads.
_RUNS = 16
_CELLS_FOR_THREADS = 20_000

Respond = Callable[[Any, Any], Floats]
"""From a member and its columns of some rows, what it adds to the bag's answer."""


def as_table(bag: Any, X: Any, *, reset: bool) -> Any:
    """`X` in a form whose rows and columns can be cut. Its cells are the members' to judge."""
    if issparse(X):
        check_indices(X)
        X = X if X.format == "csc" else X.tocsr()
    elif np.ma.isMaskedArray(X):
        X = as_matrix(bag, X)
    elif not (is_plain(X) or is_frame(X) or is_frame(X := from_other_library(X))):
        X = check_array(X, dtype=None, ensure_all_finite=False, estimator=bag, input_name="X")
    check_columns(bag, X, reset=reset)
    return X


def is_pairwise(estimator: Any) -> bool:
    return hasattr(estimator, "__sklearn_tags__") and get_tags(estimator).input_tags.pairwise


def take_columns(X: Any, columns: Integers | None) -> Any:
    """A frame keeps its names, and the second copy of "a" is "a#2"."""
    if columns is None:
        return X
    if not is_frame(X):
        return X[:, columns]
    seen: Counter[int] = Counter()
    names, labels = [], list(X.columns)
    for column in columns.tolist():
        seen[column] += 1
        is_renamed = seen[column] > 1 and isinstance(labels[column], str)
        names.append(f"{labels[column]}#{seen[column]}" if is_renamed else labels[column])
    if hasattr(X, "iloc"):
        return X.iloc[:, columns].set_axis(names, axis=1)
    return type(X)(dict(zip(names, map(X.to_series, columns.tolist()), strict=True)))


def _takes_weights(estimator: Any) -> bool:
    if is_pairwise(estimator):  # its columns are its draws, repeats included
        return False
    if is_routed():
        return bool(get_routing_for_object(estimator).consumes("fit", ["sample_weight"]))
    return has_fit_parameter(estimator, "sample_weight")


class _Order(NamedTuple):
    """What the fits of a batch share."""

    batch: Batch
    arguments: Mapping[str, Any]
    takes_weights: bool
    n_classes: int
    """Zero in regression."""


@dataclass(eq=False, repr=False)
class _Sampler(BaseEstimator):
    """What the engine fits for one member: it is given the whole table, and cuts out the sample."""

    estimator: Any
    """Tells the engine whether to use threads."""
    order: _Order
    place: int

    def __sklearn_clone__(self) -> Self:
        return copy(self)

    def fit(self, X: Any, y: Array) -> Self:
        batch, _, takes_weights, n_classes = self.order
        seed = int(batch.seeds[self.place])
        if takes_weights:
            rows, weights = batch.sampling.weighted_rows(seed)
        else:
            rows, weights = batch.sampling.rows(seed), None
            if not is_pairwise(batch.estimator):  # whose columns are in the order of the draws
                # A member's own folds then keep time in order, and a row's copies together.
                rows = np.sort(rows)
        n_missing = n_classes and n_classes - np.count_nonzero(np.bincount(y[rows]))
        if n_missing and n_missing == n_classes - 1:  # which most classifiers refuse
            sample = take_columns(take(X, rows), batch.columns_of(self.place))
            self.member = DecisionTreeClassifier(random_state=seed).fit(sample, y[rows])
            return self
        try:
            self.member = self._fit_rows(X, y, rows, weights)
        except ValueError:
            if weights is None or not n_missing:
                raise
            # Some need every class, such as those with priors. A row without weight shows them one.
            shown = np.delete(np.unique(y, return_index=True)[1], y[rows])
            rows, weights = np.append(rows, shown), np.append(weights, np.zeros(len(shown)))
            self.member = self._fit_rows(X, y, rows, weights)
        return self

    def _fit_rows(self, X: Any, y: Array, rows: Integers, weights: Floats | None) -> Any:
        batch, side = self.order.batch, Side(X, y, rows)
        member, arguments = batch.build(self.place), side.cut(self.order.arguments)
        if weights is not None and (weights != 1).any():
            arguments["sample_weight"] = weights
        X, y = take_columns(side.X, batch.columns_of(self.place)), side.y
        if side.is_whole:
            X, y = guarded(X, member), guarded(y, member)
        member.fit(X, y, **arguments)
        return member


def fit_members(
    bag: Any, batch: Batch, X: Any, y: Array, arguments: Mapping[str, Any]
) -> list[Any]:
    estimator, sampling = batch.estimator, batch.sampling
    order = _Order(batch, arguments, _takes_weights(estimator), getattr(bag, "n_classes_", 0))
    if sampling.takes_all and sampling.is_weighted and not order.takes_weights:
        raise ValueError(
            f"sample_weight would be ignored: every member gets every row, and "
            f"{type(estimator).__name__} takes no weights. Set bootstrap=True."
        )
    entries = [Entry(_Sampler(estimator, order, place)) for place in range(len(batch))]
    observe = attrgetter("last.member")
    outcomes = run_trials(
        entries, X, y, [whole(len(y))], observe, n_jobs=bag.n_jobs, verbose=bool(bag.verbose)
    )
    return [outcome.value for [outcome] in outcomes]


class Seat(NamedTuple):
    """A fitted member, and how it was made."""

    member: Any
    columns: Integers | None
    unseen: Callable[[], Integers] | None = None
    """Gives the only rows that it answers for."""


def sum_answers(
    seats: Sequence[Seat], X: Any, respond: Respond, n_jobs: int | None, add: Any = np.add
) -> Floats:
    """The same bits for any `n_jobs`."""
    runs = [seats[part] for part in blocks(len(seats), -(-len(seats) // _RUNS))]
    work = partial(_sum_run, X, respond, add)
    sums: Iterable[Floats]
    if n_jobs == 1 or (X.shape[0] * X.shape[1] < _CELLS_FOR_THREADS and n_jobs is None):
        sums = map(work, runs)
    elif learns_by_ours(Entry(seats[0].member)):
        is_large = X.shape[0] * X.shape[1] >= _CELLS_FOR_THREADS
        sums = run(work, runs, count_threads(n_jobs) if is_large else 1)
    else:
        sums = Parallel(n_jobs)(map(delayed(work), runs))
    return reduce(add, sums)


def _sum_run(X: Any, respond: Respond, add: Any, seats: Sequence[Seat]) -> Floats:
    return reduce(add, (_answer(X, respond, seat) for seat in seats))


def _answer(X: Any, respond: Respond, seat: Seat) -> Floats:
    member, columns, unseen = seat
    if unseen is None:
        own = guarded(X, member) if columns is None else take_columns(X, columns)
        return np.asarray(respond(member, own), np.float64)
    rows = unseen()
    # One row tells the shape of an answer.
    answer = respond(member, take_columns(take(X, rows if len(rows) else np.arange(1)), columns))
    spread = np.zeros((X.shape[0], *np.shape(answer)[1:]))
    spread[rows] = answer[: len(rows)]
    return spread


def _unseen_rows(batch: Batch, place: int) -> Integers:
    return np.flatnonzero(batch.sampling.counts(int(batch.seeds[place])) == 0)


def predict_unseen(
    members: Sequence[Any], batch: Batch, X: Any, respond: Respond, n_jobs: int | None
) -> Floats:
    """(rows, width): each training row's mean over the members that lack it, or NaN."""
    seats = [
        Seat(member, batch.columns_of(place), partial(_unseen_rows, batch, place))
        for place, member in enumerate(members)
    ]
    sums = sum_answers(seats, X, respond, n_jobs).reshape(X.shape[0], -1)
    n_unseen = sum(batch.sampling.counts(seed) == 0 for seed in batch.seeds.tolist())
    return sums / np.where(n_unseen, n_unseen, np.nan)[:, None]


@dataclass(frozen=True)
class Question:
    """A `Respond` that calls a method, and gives every class of the bag its column."""

    method: str
    arguments: Mapping[str, Any]
    n_classes: int = 0

    def __call__(self, member: Any, X: Any) -> Floats:
        n_rows, n_classes = X.shape[0], self.n_classes
        classes = np.asarray(getattr(member, "classes_", range(n_classes)), np.int64)
        if len(classes) == 1 < n_classes:
            return self._certain(classes[0], n_rows)
        answer = np.asarray(getattr(member, self.method)(X, **self.arguments))
        if n_classes and self.method == "predict":
            return (answer.reshape(n_rows, 1) == np.arange(n_classes)).astype(np.float64)
        if not n_classes or len(classes) == n_classes:
            return answer
        is_paired = getattr(member, "decision_function_shape", None) == "ovo"
        if is_paired and self.method == "decision_function":
            raise ValueError(
                "A member lacks a class, so its scores for pairs of classes cannot be "
                "averaged. Set decision_function_shape='ovr'."
            )
        return widened(answer, self.method, classes, n_classes, margin=0)

    def _certain(self, label: int, n_rows: int) -> Floats:
        """The answer of a member that knows one class."""
        method = self.method if self.method == "decision_function" else "predict_proba"
        answer = certain_answer(method, label, n_rows, self.n_classes)
        return np.where(answer, 0.0, -np.inf) if self.method == "predict_log_proba" else answer
