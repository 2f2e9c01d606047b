"""Dask arrays and frames, as lists of partitions that are never gathered."""

import copy
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from sapwood._core.arrays import is_dask
from sapwood._core.threads import with_threads

Method = TypeVar("Method", bound=Callable[..., Any])
_MERGED_AT_ONCE = 8


def partitions_of(X: Any, *by_row: Any) -> list[tuple[Any, ...]]:
    """For each partition of `X`: it and the same rows of the others, which may be None or local."""
    import dask.array

    if not hasattr(type(X), "to_delayed") or X.ndim != 2:  # a `Delayed` claims every attribute
        raise ValueError(
            f"X must be a Dask frame or a Dask array of two dimensions. Got a {type(X).__name__}"
            ". For one column, use frame[[name]] or array[:, None]."
        )
    parts, lengths = _in_rows(X), functools.cache(lambda: _lengths(X))

    def alike(other: Any) -> Sequence[Any]:
        if other is None or np.isscalar(other):
            return [other] * len(parts)
        are_counted = all(is_dask(each) and _is_counted(each) for each in (X, other))
        # Counting rows takes a pass, so partitions that pair up are checked when they are read.
        if is_dask(other) and not are_counted and len(own := _in_rows(other)) == len(parts):
            return own
        if not is_dask(other):
            other = dask.array.from_array(np.asarray(other), -1, name=False)
        elif not hasattr(other, "chunks"):
            other = other.to_dask_array(lengths=True)
        elif not _is_counted(other):
            other = other.copy().compute_chunk_sizes()
        if (counts := [sum(lengths()), len(other)])[0] != counts[1]:
            raise ValueError(
                f"Found input variables with inconsistent numbers of samples: {counts}"
            )
        return _in_rows(other.rechunk({0: lengths()}))

    return list(zip(parts, *map(alike, by_row), strict=True))


def _in_rows(data: Any) -> list[Any]:
    # Optimised apart, X and y would each repeat what they share, even a shuffle.
    if hasattr(data, "chunks"):
        whole_rows = data.rechunk(dict.fromkeys(range(1, data.ndim), -1))
        return whole_rows.to_delayed(optimize_graph=False).ravel().tolist()
    return data.to_delayed(optimize_graph=False)


def _is_counted(data: Any) -> bool:
    return hasattr(data, "chunks") and not math.isnan(data.shape[0])


def _lengths(data: Any) -> tuple[int, ...]:
    import dask

    return (
        data.chunks[0]
        if _is_counted(data)
        else dask.compute(*map(dask.delayed(len), _in_rows(data)))
    )


def reduce_partitions(
    work: Callable[..., Any], partitions: Sequence[tuple[Any, ...]], combine: Callable[..., Any]
) -> Any:
    """Combine each `work(*partition)` that is not None, in an order that no timing changes."""
    import dask

    def merge(*results: Any) -> Any:
        found = [result for result in results if result is not None]
        return functools.reduce(combine, found) if found else None

    level = [dask.delayed(_on_one_thread(work))(*partition) for partition in partitions]
    while len(level) > 1:
        starts = range(0, len(level), _MERGED_AT_ONCE)
        level = [dask.delayed(merge)(*level[at : at + _MERGED_AT_ONCE]) for at in starts]
    return level[0].compute()


def _on_one_thread(work: Callable[..., Any]) -> Callable[..., Any]:
    """Dask already runs a task on each of its threads."""

    def sapwood(*arguments: Any) -> Any:
        return with_threads(lambda: work(*arguments), 1)

    return sapwood


def by_partition(method: Method) -> Method:
    """Let a fitted model's method answer a Dask array or frame with a Dask array."""

    @functools.wraps(method)
    def answer(self: Any, *arguments: Any, **options: Any) -> Any:
        if is_dask(arguments[0] if arguments else options.get("X", options.get("table"))):
            X = arguments[0] if arguments else options.pop("X" if "X" in options else "table")
            return _map(self, method.__name__, X, arguments[1:], options)
        return method(self, *arguments, **options)

    return answer  # type: ignore[return-value]


def _map(model: Any, method: str, X: Any, arguments: Any, options: dict[str, Any]) -> Any:
    import dask.array

    partitions = partitions_of(X, options.pop("offset", None))
    # One task holds the model, so that it reaches each worker once. It is a copy, as the model may
    # be fitted again before the answers are computed.
    held = dask.delayed(copy.deepcopy(model), traverse=False)

    def respond(model: Any, empty: Any, rows: Any, offset: Any) -> Any:
        if not rows.shape[0]:
            return empty
        given = options if offset is None else options | {"offset": offset}
        answers = getattr(model, method)(rows, *arguments, **given)
        return answers if isinstance(answers, list) else np.asarray(answers)

    def try_out(model: Any, rows: Any, offset: Any) -> Any:
        first = respond(model, None, rows[:1], offset if np.ndim(offset) == 0 else offset[:1])
        if first is None:
            return None
        return [each[:0] for each in first] if isinstance(first, list) else first[:0]

    # The first row tells the answers' type and shape, and shows a mistake at once.
    trials = (dask.delayed(try_out)(held, *partition).compute() for partition in partitions)
    if (empty := next((each for each in trials if each is not None), None)) is None:
        raise ValueError("X has no rows.")
    parts = [dask.delayed(_on_one_thread(respond))(held, empty, *each) for each in partitions]
    lengths = X.chunks[0] if hasattr(X, "chunks") else [math.nan] * len(parts)

    def join(pieces: list[Any], like: Any) -> Any:
        shapes = ((length, *like.shape[1:]) for length in lengths)
        arrays = map(functools.partial(dask.array.from_delayed, meta=like), pieces, shapes)
        return dask.array.concatenate(list(arrays))

    if isinstance(empty, list):  # one for each output
        return [join([part[at] for part in parts], like) for at, like in enumerate(empty)]
    return join(parts, empty)
