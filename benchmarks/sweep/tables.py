"""Generated tables that no other benchmark uses: skewed, coarse and correlated columns."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import polars as pl
from scipy import sparse


class Table(NamedTuple):
    X: Any
    y: np.ndarray
    labels: np.ndarray
    weights: np.ndarray | None = None


def _with_targets(X: Any, n_classes: int = 2) -> Table:
    random = np.random.default_rng(X.shape)
    sums = X @ (random.normal(size=(X.shape[1], 2)) / np.arange(1, X.shape[1] + 1)[:, None] ** 0.5)
    first, second = ((sums - sums.mean(axis=0)) / sums.std(axis=0)).T
    y = first + np.tanh(first * second) + 0.5 * random.standard_t(5, X.shape[0])
    y -= y.min() - 0.1
    return Table(X, y, np.digitize(y, np.quantile(y, np.arange(1, n_classes) / n_classes)))


def dense(n_rows: int, n_columns: int, n_classes: int = 2) -> Table:
    X = np.random.default_rng(n_rows).normal(size=(n_rows, n_columns))
    X[:, 1:] += 0.5 * X[:, :-1]
    X[:, 1::4], X[:, 2::4] = np.exp(X[:, 1::4] / 2), X[:, 2::4].round()
    return _with_targets((X - X.mean(axis=0)) / X.std(axis=0), n_classes)


def counts(n_rows: int, n_columns: int, a_row: int) -> Table:
    """Like words: a few columns are common, and most are rare."""
    random = np.random.default_rng(n_columns)
    columns = (n_columns ** random.random(n_rows * a_row)).astype(np.int32) - 1
    places = np.repeat(np.arange(n_rows, dtype=np.int32), a_row), columns
    return _with_targets(
        sparse.csr_matrix((random.random(len(columns)), places), (n_rows, n_columns))
    )


def _changed(change: Callable[[np.ndarray], Any]) -> Callable[[], Table]:
    return lambda: (table := dense(10_000, 20))._replace(X=change(table.X))


def _with_text(X: np.ndarray) -> dict[str, Any]:
    columns = {f"x{at}": column for at, column in enumerate(X.T)}
    return columns | {
        f"x{at}": (3 * X[:, at]).astype(int).astype(str).tolist() for at in (0, 3, 4, 7)
    }


TABLES: dict[str, Callable[[], Table]] = {
    "100 x 10": lambda: dense(100, 10),
    "2,000 x 20": lambda: dense(2000, 20),
    "30,000 x 20": lambda: dense(30_000, 20),
    "1,000,000 x 8": lambda: dense(1_000_000, 8),
    "wide": lambda: dense(300, 3000),
    "sparse": lambda: counts(10_000, 10_000, 20),
    "float32": _changed(lambda X: X.astype(np.float32)),
    "Fortran": _changed(np.asfortranarray),
    "integers": _changed(lambda X: (2 * X).round().astype(np.int64)),
    "weights": lambda: dense(10_000, 20)._replace(weights=np.arange(10_000) % 7 / 3 + 0.1),
    "40 classes": lambda: dense(4000, 20, 40),
    "pandas with text": _changed(lambda X: pd.DataFrame(_with_text(X))),
    "polars with text": _changed(lambda X: pl.DataFrame(_with_text(X))),
}
