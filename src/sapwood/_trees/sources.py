"""Where a fit gets its table: as the user gave it, or as a fold of one that a search shares.

A fit asks its *source* for the numbers, the ranks and whatever else is costly to make. A fold keeps
these for its next candidate, and takes them from the whole table if that gives the same model.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, TypeVar
from weakref import WeakValueDictionary

import numpy as np
from scipy.sparse import issparse
from sklearn.utils import _safe_indexing  # documented as public, despite its name

from sapwood._core.arrays import Array, Integers, Matrix
from sapwood._core.checks import check_weights
from sapwood._data.folds import Fold
from sapwood._data.ranks import Ranks, rank_columns, take_rows
from sapwood._data.schema import Schema, empty_columns, read_features
from sapwood._data.sharing import Answer, Variant

Made = TypeVar("Made")

_COLUMN_ATTRIBUTES = "_schema", "_column_labels", "n_features_in_", "feature_names_in_"


def column_attributes(model: Any) -> dict[str, Any]:
    """What reading a table has left on a model."""
    return {name: vars(model)[name] for name in _COLUMN_ATTRIBUTES if name in vars(model)}


class Source:
    """The table of a plain fit. It keeps nothing, so that the fit can free what it is done with."""

    def __init__(self, X: Any) -> None:
        self._X = X

    def given(self) -> Any:
        """The rows in the user's own form."""
        return self._X

    def learn(self, model: Any) -> Matrix:
        """The rows as numbers. The model learns the columns."""
        return model._learn_features(self._X)

    def rank(
        self, model: Any, X: Matrix, rows: Integers | None, threads: int, values_only: bool
    ) -> Ranks:
        """The ranks of `X`, which holds these `rows` of what `learn` gave, or with None all."""
        return rank_columns(X, model._schema.level_counts() > 0, threads, values_only=values_only)

    def keep(self, purpose: str, inputs: Sequence[Any], make: Callable[[], Made]) -> Made:
        """What `make` gives, which must follow from the table and the plain values or arrays."""
        return make()


@dataclass
class _Slot:
    inputs: list[Any]
    made: Any = None
    lock: Any = field(default_factory=threading.Lock)


def _are_equal(first: Any, second: Any) -> bool:
    return first is second or np.array_equal(first, second)


class _Memo:
    """The latest thing made for each purpose. Threads that want the same one wait for it."""

    def __init__(self) -> None:
        self._slots: dict[str, _Slot] = {}
        self._lock = threading.Lock()

    def keep(self, purpose: str, inputs: Sequence[Any], make: Callable[[], Made]) -> Made:
        with self._lock:
            slot = self._slots.get(purpose)
            if slot is None or not all(map(_are_equal, slot.inputs, inputs)):
                slot = self._slots[purpose] = _Slot(list(inputs))
        with slot.lock:
            if slot.made is None:
                slot.made = make()
            return slot.made


class _Reading(NamedTuple):
    attributes: dict[str, Any]
    X: Matrix
    whole: Matrix | None = None
    """The numbers of the whole table, if `X` is rows of them."""


def _read(model: Any, X: Any) -> _Reading:
    reader = copy(model)
    numbers = reader._learn_features(X)
    return _Reading(column_attributes(reader), numbers.tocsr() if issparse(numbers) else numbers)


def _has_every_level(schema: Schema, X: Array) -> bool:
    """Whether some rows, read alone, would give the columns the kinds and levels of `schema`."""
    for index, column in schema.special.items():
        cells = X[~np.isnan(X[:, index]), index]
        if not len(cells):
            return False
        if column.levels and not np.bincount(cells.astype(int), minlength=len(column.levels)).all():
            return False
    return True


class _Whole(NamedTuple):
    X: Any
    memo: _Memo
    is_worth_preparing: bool


class FoldSource(Source):
    """A fold's training rows, as if they had been sliced out and given to `fit`."""

    def __init__(self, whole: _Whole, fold: Fold, y: Any, weights: Array | None) -> None:
        self._whole, self._fold, self._memo = whole, fold, _Memo()
        self.y = _safe_indexing(y, fold.train)
        self.weights = None if weights is None else weights[fold.train]

    def given(self) -> Any:
        return _safe_indexing(self._whole.X, self._fold.train)

    def given_test(self) -> Any:
        return _safe_indexing(self._whole.X, self._fold.test)

    def keep(self, purpose: str, inputs: Sequence[Any], make: Callable[[], Made]) -> Made:
        return self._memo.keep(purpose, inputs, make)

    def learn(self, model: Any) -> Matrix:
        reading = self._reading(model)
        vars(model).update(reading.attributes)
        return reading.X

    def read_test(self, model: Any) -> Matrix | None:
        """The test rows, if there are any, as a model that was fitted to this fold reads them."""

        def read() -> Matrix:
            whole = self._reading(model).whole
            X = read_features(model, self.given_test()) if whole is None else whole[self._fold.test]
            return X if issparse(X) else np.ascontiguousarray(X, np.float64)

        return self.keep("test", [model._reading_key()], read) if len(self._fold.test) else None

    def rank(
        self, model: Any, X: Matrix, rows: Integers | None, threads: int, values_only: bool
    ) -> Ranks:
        key, whole = model._reading_key(), self._reading(model).whole
        rank = partial(rank_columns, is_category=model._schema.level_counts() > 0, threads=threads)

        def make() -> Ranks:
            # A sparse table is ranked faster than its cells are copied, and values need no sort.
            if whole is None or issparse(X) or values_only:
                return rank(X, values_only=values_only)
            ranks = self._whole.memo.keep("ranks", [key], lambda: rank(whole, by_row=False))
            train = self._fold.train
            return take_rows(ranks, train if rows is None else train[rows], threads)

        return self.keep("ranks", [key, rows, values_only], make)

    def _reading(self, model: Any) -> _Reading:
        key, whole = model._reading_key(), self._whole

        def read() -> _Reading:
            if whole.is_worth_preparing:
                attributes, numbers, _ = whole.memo.keep("X", [key], lambda: _read(model, whole.X))
                X, schema = numbers[self._fold.train], attributes["_schema"]
                if _has_every_level(schema, X):
                    schema = replace(schema, empty=empty_columns(X))
                    return _Reading(attributes | {"_schema": schema}, X, numbers)
            return _read(model, self.given())

        return self.keep("X", [key], read)


class SharedTable:
    """The `Shared` of all tree models. It holds the folds in use, and the last one asked for."""

    def __init__(self, X: Any, y: Any, sample_weight: Any, folds: Sequence[Fold]) -> None:
        self._n_rows = X.shape[0] if hasattr(X, "shape") else len(X)
        self._y, self._weights = y, check_weights(sample_weight, self._n_rows)
        self._folds, self._lock = folds, threading.Lock()
        overlap = sum(len(fold.train) for fold in folds) > self._n_rows
        self._whole = _Whole(X.tocsr() if issparse(X) else X, _Memo(), overlap)
        self._in_use: WeakValueDictionary[int, FoldSource] = WeakValueDictionary()

    def fit(self, model: Any, fold: int, variants: Sequence[Variant]) -> Iterator[Answer]:
        own = {name: getattr(model, name) for name in model._path_parameters}
        complete = [{**own, **variant} for variant in variants]
        return model._fit_variants(self._source(fold), complete) if variants else iter(())

    def _source(self, fold: int) -> FoldSource:
        with self._lock:
            if (source := self._in_use.get(fold)) is None:
                every_row = np.arange(self._n_rows)  # kernels take no negative or excessive row
                rows = Fold(*(every_row.take(side) for side in self._folds[fold]))
                source = self._in_use[fold] = FoldSource(self._whole, rows, self._y, self._weights)
            self._latest = source
            return source
