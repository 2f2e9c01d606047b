"""From the columns that a table has to those that its models read.

The matrix has the table's own columns, then the parts of its dates and the gaps between them, which
all folds share. Each fold's target statistics follow, and last each fold's scores of the text.
"""

from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from sapwood._core.arrays import Floats, Integers
from sapwood._data.calendar import PARTS, date_parts
from sapwood._data.statistics import Statistics
from sapwood._data.tokens import Projection, count_tokens
from sapwood._table.columns import TableColumn
from sapwood._table.new_rows import Rows

_MOST_PAIRED_DATES = 6
_PART_NAMES = [f"{part} (Monday is 0)" if part == "weekday" else part for part in PARTS]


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

    def owners(self, n_columns: int) -> sparse.csr_array:
        """(features, columns): each column's share in each feature. Text scores have none."""
        singles = np.concat([np.arange(n_columns), self.dates[self.parts // len(PARTS)]])
        halves = np.concat([np.column_stack([singles, singles]), self.gaps])
        quarters = [halves.repeat(2, axis=1)]
        if self.statistics is not None:
            keys = self.statistics.keys.repeat(self.statistics.effects.shape[1], axis=0)
            quarters.append(halves[keys].reshape(-1, 4))
        columns = np.concat(quarters).ravel()
        height = len(columns) // 4 + (0 if self.words is None else self.words.table.shape[1])
        places = np.arange(len(columns)) // 4, columns
        return sparse.csr_array((np.full(len(columns), 0.25), places), (height, n_columns))

    def described(self, columns: tuple[TableColumn, ...]) -> list[TableColumn]:
        """A name and a kind for each of the features that all folds share."""
        names = [column.name for column in columns]
        own = [
            TableColumn(f"length of {each.name}", "number") if each.kind == "text" else each
            for each in columns
        ]
        dates, parts = np.divmod(self.parts, len(PARTS))
        derived = [
            f"{_PART_NAMES[part]} of {names[at]}"
            for at, part in zip(self.dates[dates], parts, strict=True)
        ]
        derived += [f"seconds from {names[start]} to {names[end]}" for start, end in self.gaps]
        return own + [TableColumn(name, "number") for name in derived]
