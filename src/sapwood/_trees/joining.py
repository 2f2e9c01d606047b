"""Packed trees joined as they arrive, so that a forest is never in memory twice."""

import threading
from collections.abc import Sequence

import numpy as np

from sapwood._core.arrays import Array
from sapwood._trees.packed import PackedTrees

_ARRAYS = "splits", "values", "subsets", "counts", "weights", "impurities", "inner_values"
# Room beyond the expected size. Pages that are never touched cost nothing.
_SPARE = 1.25
# Boosting may stop long before its last round, so no more than this many times as much is expected.
_FORESIGHT = 2000


class Joiner:
    """Joins parts with `n_trees` in all. Any thread may add one, in any order."""

    def __init__(self, n_trees: int) -> None:
        self._n_trees, self._n_parts, self._lock = n_trees, 0, threading.Lock()
        self._early: dict[int, PackedTrees] = {}
        self._starts = [np.zeros((1, 3), np.int64)]
        self._arrays: dict[str, Array] = {}
        self._sizes, self._n_added = dict.fromkeys(_ARRAYS, 0), 0

    def add(self, place: int, part: PackedTrees) -> None:
        with self._lock:
            self._early[place] = part
            while self._n_parts in self._early:
                self._append(self._early.pop(self._n_parts))
                self._n_parts += 1

    def _append(self, part: PackedTrees) -> None:
        self._last, self._n_added = part, self._n_added + len(part)
        self._starts.append(self._starts[-1][-1] + part.starts[1:])
        for name, size in self._sizes.items():
            new: Array = getattr(part, name)
            whole, end = self._arrays.get(name, new[:0]), size + len(new)
            if end > len(whole) or not np.can_cast(new.dtype, whole.dtype):
                room = int(end + _SPARE * end * min(self._n_trees / self._n_added - 1, _FORESIGHT))
                larger = np.empty((room, *new.shape[1:]), np.result_type(whole, new))
                larger[:size], whole = whole[:size], larger
            _copy(new, whole[size:end])
            self._arrays[name], self._sizes[name] = whole, end

    def result(self) -> PackedTrees:
        arrays = {name: self._arrays[name][:size] for name, size in self._sizes.items()}
        if len(arrays["inner_values"]) != len(arrays["splits"]):  # kept for all trees or for none
            arrays["inner_values"] = arrays["inner_values"][:0]
        last, starts = self._last, np.concatenate(self._starts)
        return PackedTrees(last.n_columns, last.has_categories, starts, **arrays)


def _copy(source: Array, target: Array) -> None:
    if source.dtype.names:  # NumPy would copy records field by field
        source, target = source.view(np.uint8), target.view(np.uint8)
    target[...] = source


def join(parts: Sequence[PackedTrees]) -> PackedTrees:
    joiner = Joiner(sum(map(len, parts)))
    for place, part in enumerate(parts):
        joiner.add(place, part)
    return joiner.result()
