"""Sorting and a heap for kernels. Numba's own take seconds to compile, and they allocate."""

from typing import Any

from sapwood._core.arrays import Floats, Integers
from sapwood._core.compile import step


@step
def sort_pairs(keys: Floats, items: Integers, count: int) -> None:
    """Shell-sort the first `count` of both by key, and equal keys by item."""
    gap = count
    while gap > 1:
        gap = gap * 4 // 9 if gap > 12 else 1
        for i in range(gap, count):
            key, item, at = keys[i], items[i], i
            while at >= gap and (
                (keys[at - gap] > key) | ((keys[at - gap] == key) & (items[at - gap] > item))
            ):
                keys[at], items[at] = keys[at - gap], items[at - gap]
                at -= gap
            keys[at], items[at] = key, item


@step
def sort_ends(keys: Floats, items: Integers, count: int, wanted: int) -> None:
    """As `sort_pairs`, but only the first and last `wanted` end up in place."""
    if count <= 4 * wanted:
        sort_pairs(keys, items, count)
        return
    _gather_end(keys, items, 0, 1, count, wanted)
    _gather_end(keys, items, count - 1, -1, count - wanted, wanted)


@step
def _gather_end(
    keys: Floats, items: Integers, end: int, sign: int, count: int, wanted: int
) -> None:
    """Insert each of `count` pairs, counted from one end, among the `wanted` that belong there."""
    for i in range(1, count):
        key, item, at = keys[end + sign * i], items[end + sign * i], i
        while at:
            nearer = end + sign * (min(at, wanted) - 1)
            if sign * key > sign * keys[nearer] or (
                key == keys[nearer] and sign * item > sign * items[nearer]
            ):
                break
            keys[end + sign * at], items[end + sign * at] = keys[nearer], items[nearer]
            keys[nearer], items[nearer], at = key, item, min(at, wanted) - 1


# A heap is a span of records with the fields `priority` and `key`; the greater comes out first.
# Its items are heap[1:size + 1], and heap[0] is the hand through which they pass in and out.


@step
def _precedes(first: Any, second: Any) -> bool:
    if first.priority == second.priority:
        return first.key > second.key
    return first.priority > second.priority


@step
def push(heap: Any, size: int) -> None:
    """Add `heap[0]` to a heap that held `size` items."""
    at = size + 1
    while at > 1 and _precedes(heap[0], heap[at >> 1]):
        heap[at] = heap[at >> 1]
        at >>= 1
    heap[at] = heap[0]


@step
def pop(heap: Any, size: int) -> None:
    """Move the first of `size` items to `heap[0]`."""
    heap[0] = heap[1]
    at = 1
    while 2 * at < size:
        child = 2 * at + (2 * at + 1 < size and _precedes(heap[2 * at + 1], heap[2 * at]))
        if not _precedes(heap[child], heap[size]):
            break
        heap[at] = heap[child]
        at = child
    heap[at] = heap[size]
