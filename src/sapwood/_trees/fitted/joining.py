"""Packed trees joined as they arrive, so that a forest is never in memory twice."""

import threading
from collections.abc import Sequence

import numpy as np

from sapwood._core.arrays import Array
from sapwood._trees.fitted.packed import PackedTrees

_ARRAYS = "splits", "values", "subsets", "counts", "weights", "impurities", "inner_values"
# Room beyond the expected size. Pages that are never touched cost nothing.
_SPARE = 1.25
# Boosting may stop long before its last round, so no more than this many times as much is expected.
_FORESIGHT = 200
_GROWTH_UNFORESEEN = 0.5
_NODES_WORTH_COPYING = 10_000


class Joiner:
    """Joins parts with `n_trees` in all. Any thread may add one, in any order."""

    def __init__(self, n_trees: int) -> None:
        self._n_trees, self._n_parts, self._lock = n_trees, 0, threading.Lock()
        self._early: dict[int, PackedTrees] = {}
        self._ready: list[PackedTrees] = []
        self._starts, self._n_ready_nodes, self._n_copied = [np.zeros((1, 3), np.int64)], 0, 0
        self._arrays: dict[str, Array] = {}
        self._sizes = dict.fromkeys(_ARRAYS, 0)

    def add(self, place: int, part: PackedTrees) -> None:
        with self._lock:
            self._early[place] = part
            while self._n_parts in self._early:
                self._ready.append(self._early.pop(self._n_parts))
                self._n_parts += 1
                self._n_ready_nodes += len(self._ready[-1].weights)
            if self._n_ready_nodes > _NODES_WORTH_COPYING:
                self._copy_ready()

    def _copy_ready(self) -> None:
        parts, self._ready, self._n_ready_nodes = self._ready, [], 0
        self._last = parts[-1]
        sizes = np.concatenate([part.starts[1:] - part.starts[:-1] for part in parts])
        self._starts.append(self._starts[-1][-1] + sizes.cumsum(axis=0))
        self._n_copied += len(sizes)
        growth = _SPARE * min(self._n_trees / self._n_copied - 1, _FORESIGHT)
        growth = _GROWTH_UNFORESEEN if growth < 0 else growth
        for name, size in self._sizes.items():
            new = [getattr(part, name) for part in parts]
            whole, end = self._arrays.get(name, new[0][:0]), size + sum(map(len, new))
            dtype = np.result_type(whole, *{array.dtype for array in new})
            if end > len(whole) or dtype != whole.dtype:
                larger = np.empty((int(end * (1 + growth)), *whole.shape[1:]), dtype)
                larger[:size], whole = whole[:size], larger
            if dtype.names:  # NumPy would copy records field by field
                np.concatenate(
                    [array.view(np.uint8) for array in new], out=whole[size:end].view(np.uint8)
                )
            else:
                np.concatenate(new, out=whole[size:end])
            self._arrays[name], self._sizes[name] = whole, end

    def result(self) -> PackedTrees:
        if self._ready:
            self._copy_ready()
        arrays = {name: self._arrays[name][:size] for name, size in self._sizes.items()}
        if len(arrays["inner_values"]) != len(arrays["splits"]):  # kept for all trees or for none
            arrays["inner_values"] = arrays["inner_values"][:0]
        self._starts = [np.concatenate(self._starts)]
        return PackedTrees(
            self._last.n_columns, self._last.has_categories, self._starts[0], **arrays
        )


def join(parts: Sequence[PackedTrees]) -> PackedTrees:
    joiner = Joiner(sum(map(len, parts)))
    for place, part in enumerate(parts):
        joiner.add(place, part)
    return joiner.result()
