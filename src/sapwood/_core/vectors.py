"""Sums over spans of any length, for kernels. Whatever they read counts as float64."""

from sapwood._core.arrays import Array, Floats
from sapwood._core.compile import inline
from sapwood._core.lanes import (
    LANES,
    lane_sum,
    load_first,
    load_floats,
    multiply_add,
    spread,
    store,
    store_first,
)


@inline
def dot(first: Array, second: Array, count: int) -> float:
    a = b = c = d = spread(0.0)  # four sums hide the latency of addition
    at = 0
    while at + 4 * LANES <= count:
        a = multiply_add(load_floats(first, at), load_floats(second, at), a)
        b = multiply_add(load_floats(first, at + LANES), load_floats(second, at + LANES), b)
        at += 2 * LANES
        c = multiply_add(load_floats(first, at), load_floats(second, at), c)
        d = multiply_add(load_floats(first, at + LANES), load_floats(second, at + LANES), d)
        at += 2 * LANES
    while at < count:
        a = multiply_add(load_first(first, at, count - at), load_first(second, at, count - at), a)
        at += LANES
    return lane_sum((a + b) + (c + d))


@inline
def add_scaled(target: Floats, factor: float, source: Array, count: int) -> None:
    """`target[:count] += factor * source[:count]`"""
    at = 0
    while at + LANES <= count:
        store(target, at, multiply_add(load_floats(source, at), factor, load_floats(target, at)))
        at += LANES
    if at < count:
        rest = count - at
        total = multiply_add(load_first(source, at, rest), factor, load_first(target, at, rest))
        store_first(target, at, rest, total)
