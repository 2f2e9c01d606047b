"""Free text as TF-IDF over hashed words and runs of letters, which suit any language."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from sapwood._core.arrays import Array, Floats, Integers
from sapwood._core.compile import inline, kernel
from sapwood._core.keys import derive

BUCKETS = 2**17
_MOST_LETTERS = 5_000
_ZERO, _NINE, _FIRST_SYLLABLE = ord("0"), ord("9"), 0x2E80
_TOKENS_A_LETTER = 3


def count_tokens(columns: Sequence[Sequence[str | None]]) -> Any:
    """A sparse row for each row of these columns of text, holding 1 + log(count)."""
    cells = [
        f" {unicodedata.normalize('NFKC', (cell or '')[:_MOST_LETTERS]).casefold()} "
        for row in zip(*columns, strict=True)
        for cell in row
    ]
    letters = np.frombuffer("".join(cells).encode("utf-32-le", "replace"), np.int32)
    ends, starts = (
        np.cumsum(list(map(len, cells)), dtype=np.int64),
        np.zeros(len(columns[0]) + 1, np.int64),
    )
    room = _TOKENS_A_LETTER * len(letters)
    tokens, counts = np.empty(room, np.int32), np.empty(room, np.float32)
    _count(letters, ends, len(columns), starts, tokens, counts, np.zeros(BUCKETS, np.int32))
    parts = 1 + np.log(counts[: starts[-1]]), tokens[: starts[-1]].copy(), starts.astype(np.int32)
    return sparse.csr_array(parts, (len(starts) - 1, BUCKETS))


@kernel
def _count(
    letters: Integers,
    ends: Integers,
    n_columns: int,
    starts: Integers,
    tokens: Integers,
    counts: Array,
    places: Integers,
) -> None:
    """Each letter ends a run of three and one of four, or of two in Chinese and Korean."""
    size = at = 0
    for cell in range(len(ends)):
        row, salt = cell // n_columns, cell % n_columns
        first, word, one, two, three = starts[row], salt, salt, salt, salt
        while at < ends[cell]:
            letter = _ZERO if _ZERO <= letters[at] <= _NINE else int(letters[at])
            four, three = derive(three, letter), derive(two, letter)
            two, one = derive(one, letter), derive(salt, letter)
            size = _add(three, first, size, tokens, counts, places)
            size = _add(
                two if letter >= _FIRST_SYLLABLE else four, first, size, tokens, counts, places
            )
            if letter >= 128 or letter == _ZERO or ord("a") <= letter <= ord("z"):
                word = derive(word + 1, letter)
            elif word != salt:
                size, word = _add(word, first, size, tokens, counts, places), salt
            at += 1
        starts[row + 1] = size


@inline
def _add(key: int, first: int, size: int, tokens: Integers, counts: Array, places: Integers) -> int:
    """`places` has each token's last place in `tokens`, plus one. The row began at `first`."""
    token = key & BUCKETS - 1
    if places[token] > first:
        counts[places[token] - 1] += 1
        return size
    tokens[size], counts[size], places[token] = token, 1, size + 1
    return size + 1


def inverse_frequencies(counts: Any) -> Array:
    """Zero for a token of only one row, which nothing can be learnt of."""
    n_rows = np.bincount(counts.indices, minlength=BUCKETS)
    return np.where(n_rows > 1, 1 + np.log(counts.shape[0] / n_rows.clip(1)), 0).astype(np.float32)


def tf_idf(counts: Any, idf: Array) -> Any:
    """Rows of length 1."""
    weighted = counts.copy()
    weighted.data *= idf[counts.indices]
    weighted.data /= np.repeat(_lengths(counts, idf[:, None] ** 2)[:, 0], np.diff(counts.indptr))
    return weighted


def _lengths(counts: Any, squares: Array) -> Array:
    squared = sparse.csr_array((counts.data**2, counts.indices, counts.indptr), counts.shape)
    return np.sqrt(squared @ squares).clip(1e-9)


@dataclass(frozen=True, eq=False)
class Projection:
    """Linear functions of TF-IDF rows, for one or more folds' frequencies."""

    squares: Array
    """(tokens, folds): the squares of the inverse frequencies."""
    table: Array
    """(tokens, folds x outputs): the coefficients times the inverse frequencies."""

    @classmethod
    def of(cls, idf: Array, coefficients: Floats) -> "Projection":
        return cls(idf[:, None] ** 2, (coefficients * idf[:, None]).astype(np.float32, order="C"))

    @classmethod
    def join(cls, parts: Sequence["Projection"]) -> "Projection":
        return cls(*(np.hstack([getattr(p, name) for p in parts]) for name in ("squares", "table")))

    def apply(self, counts: Any) -> Floats:
        """(rows, folds, outputs)"""
        lengths, n_folds = _lengths(counts, self.squares), self.squares.shape[1]
        sums = (counts @ self.table).reshape(-1, n_folds, self.table.shape[1] // n_folds)
        return (sums / lengths[:, :, None]).astype(np.float64)
