"""From the columns that a table has to those that its models read.

The matrix has the table's own columns, then the parts of its dates and the gaps between them, which
all folds share. Each fold's target statistics follow, and last each fold's scores of the text.
"""

from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from sapwood._core.arrays import Floats, Integers
from sapwood._data.calendar import PARTS, date_parts
from sapwood._data.statistics import Statistics
from sapwood._data.tokens import Projection, count_tokens
from sapwood._table.columns import TableColumn
from sapwood._table.new_rows import Rows

_MOST_PAIRED_DATES = 6


class Inputs(NamedTuple):
    X: Floats
    tokens: Any
    """Sparse counts, or None if there is no free text."""


@dataclass(frozen=True, eq=False)
class Features:
    dates: Integers
    """The columns that hold dates."""
    parts: Integers
    """Those of their parts that vary, as places among all."""
    gaps: Integers
    """(gaps, 2): pairs of columns."""
    statistics: Statistics | None = None
    words: Projection | None = None

    @classmethod
    def plan(cls, columns: tuple[TableColumn, ...], rows: Rows) -> "Features":
        dates = np.flatnonzero([column.kind == "date" for column in columns])
        parts = date_parts(rows.values[:, dates]).reshape(len(rows.values), -1)
        varies = np.fmax.reduce(parts) > np.fmin.reduce(parts)
        gaps = np.array(list(combinations(dates[:_MOST_PAIRED_DATES], 2)), np.int64)
        return cls(dates, np.flatnonzero(varies), gaps.reshape(-1, 2))

    def make(self, rows: Rows) -> Inputs:
        X, tokens = rows.values, None
        if len(self.dates):
            parts = date_parts(X[:, self.dates]).reshape(len(X), len(self.dates) * len(PARTS))
            gaps = X[:, self.gaps[:, 1]] - X[:, self.gaps[:, 0]]
            X = np.hstack([X, parts[:, self.parts], gaps])
        if rows.texts:
            X, tokens = X.copy(), count_tokens(list(rows.texts.values()))
            for at, cells in rows.texts.items():
                X[:, at] = [len(cell or "") for cell in cells]
        return self.with_learnt(Inputs(X, tokens))

    def with_learnt(self, inputs: Inputs) -> Inputs:
        X, tokens = inputs
        learnt = []
        if self.statistics is not None and len(self.statistics.keys):
            learnt.append(self.statistics.transform(X))
        if self.words is not None:
            learnt.append(self.words.apply(tokens).reshape(len(X), self.words.table.shape[1]))
        return Inputs(np.hstack([X, *learnt]) if learnt else X, tokens)
