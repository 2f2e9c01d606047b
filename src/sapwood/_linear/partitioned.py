"""Least squares, ridge, lasso and elastic net on data that Dask holds.

One pass merges the partitions' moments. Where those leave the answer in doubt, the solver asks for
more passes just as it does in memory, so the accuracy is the same.
"""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from sapwood._cluster.partitions import partitions_of, reduce_partitions
from sapwood._core.arrays import Floats, Matrix
from sapwood._core.checks import forget_fit, whole_or_unchanged
from sapwood._data.moments import Moments
from sapwood._data.numeric import OutOfRange, refuse_column
from sapwood._data.samples import Samples

_MOST_COLUMNS = 10_000


class _Summary(NamedTuple):
    moments: Moments
    n_rows: int
    no_rows: Samples
    flat_y: bool
    columns: dict[str, Any]
    """The attributes that reading them leaves on a model."""

    @property
    def header(self) -> tuple[int, list[str]]:
        """The count of columns, and their labels if they have any."""
        labels = self.columns.get("feature_names_in_", self.columns.get("_column_labels"))
        return self.no_rows.n_features, [] if labels is None else list(labels)

    def merge(self, other: "_Summary") -> "_Summary":
        if self.header != other.header:
            raise ValueError("The partitions of X must have the same columns, in the same order.")
        return self._replace(
            moments=self.moments + other.moments, n_rows=self.n_rows + other.n_rows
        )


@dataclass(frozen=True)
class _PartitionedSamples(Samples):
    """`X` and `Y` have no rows, and only `total_of_blocks` reaches the real ones."""

    n_rows: int
    reduce: Callable[..., Any]

    def __len__(self) -> int:
        return self.n_rows

    def total_of_blocks(
        self,
        work: Callable[[Matrix], Any],
        origin: Floats,
        threads: int,
        combine: Callable[[Any, Any], Any] = operator.add,
        **sizes: int,
    ) -> Any:
        def of_partition(samples: Samples, *_: Any) -> Any:
            return samples.total_of_blocks(work, origin, 1, combine, **sizes)

        return self.reduce(of_partition, combine)


def fit_partitions(model: Any, X: Any, y: Any, sample_weight: Any) -> None:
    partitions, blank = partitions_of(X, y, sample_weight), clone(model)
    if X.shape[1] > _MOST_COLUMNS:
        raise ValueError(
            f"X has {X.shape[1]:,} columns. A fit to Dask's data takes up to {_MOST_COLUMNS:,}, "
            "as each worker holds the products of all pairs."
        )

    def reduce(work: Callable[..., Any], combine: Callable[..., Any]) -> Any:
        return reduce_partitions(partial(_read, blank, work), partitions, combine)

    if (whole := reduce(_summarise, _Summary.merge)) is None:
        raise ValueError("X has no rows with weight.")
    samples = _PartitionedSamples(
        whole.no_rows.X, whole.no_rows.Y, None, None, whole.n_rows, reduce
    )
    with whole_or_unchanged(model):
        forget_fit(model)
        vars(model).update(whole.columns)
        try:
            model._learn_each([model], samples, whole.moments, whole.flat_y)
        except OutOfRange as error:
            refuse_column(model, samples.X, error.column)


def _read(blank: Any, work: Callable[..., Any], X: Any, y: Any, weights: Any) -> Any:
    """`work(samples, flat_y, columns)`, or None for a partition that counts for nothing."""
    for other in (y, weights):
        if np.ndim(other) and other.shape[0] != X.shape[0]:
            raise ValueError(
                f"A partition of X has {X.shape[0]:,} rows, and that of y or the weights has "
                f"{other.shape[0]:,}. Take them all from one Dask frame, or rechunk them alike."
            )
    if not X.shape[0] or (weights is not None and not np.any(weights)):
        return None
    reader, found = clone(blank), []

    def learn(samples: Samples, flat_y: bool) -> None:
        columns = {name: value for name, value in vars(reader).items() if name not in vars(blank)}
        found.append(work(samples, flat_y, columns))

    reader._fit_with(learn, X, y, weights)
    return found[0]


def _summarise(samples: Samples, flat_y: bool, columns: dict[str, Any]) -> _Summary:
    X, Y = (np.empty((0, each.shape[1]), each.dtype) for each in (samples.X, samples.Y))
    return _Summary(Moments.of(samples), len(samples), Samples(X, Y, None, None), flat_y, columns)
