"""A least-squares problem reduced to a triangle, with its dependent columns set apart.

Terms: a column's *spread* is its centred norm, and its *noise* is the part of that which rounding
could account for. The *basis* is a set of independent columns. Every other column is constant, or
*tied*: a combination of the basis, to within noise. Rank is thus free of the columns' units,
while everything held here is in the user's units, where norms and penalties are measured.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import linalg

from sapwood._core.arrays import Floats, Integers
from sapwood._core.threads import raise_if_stopped
from sapwood._linear.squares.triangles import back_solve, invert, row_squares, triangle

_LARGEST_TIE = 32
_NEGLIGIBLE = 1e-10


@dataclass(frozen=True)
class Factor:
    """Up to a constant, the loss is `|upper @ (w[basis] + ties @ w[tied] - solution)|^2`."""

    basis: Integers
    tied: Integers
    upper: Floats  # (basis, basis)
    ties: Floats  # (basis, tied)
    solution: Floats  # (basis, targets): least squares on the basis alone
    spread: Floats  # for every feature
    noise: Floats

    @classmethod
    def of_rows(cls, rows: Floats, spread: Floats, noise: Floats) -> "Factor":
        """The stable route: pivoted QR of centred `[X | Y]`, or of its triangle."""
        varying, targets = np.flatnonzero(spread > noise), rows[:, len(spread) :]
        if not (len(varying) and len(rows)):
            none, empty = varying[:0], np.empty((0, 0))
            return cls(none, none, empty, empty, targets[:0], spread, noise)
        turned, upper, order = linalg.qr_multiply(
            rows[:, varying] / noise[varying], targets.T, pivoting=True, overwrite_a=True
        )
        # In units of noise, a column is independent if the combination that isolates it from
        # those before has a norm under 1: the noise in that combination cannot explain it.
        rank = _leading(np.abs(upper.diagonal()) > 1)
        with np.errstate(over="ignore", invalid="ignore"):
            rank = _leading(row_squares(invert(upper[:rank, :rank]).T) < 1)
        order = varying[order]
        rows = np.hstack([upper[:rank] * noise[order], turned.T[:rank]])
        return cls._of_triangle(rows, order, spread, noise).settled()

    @classmethod
    def _of_triangle(cls, rows: Floats, order: Integers, spread: Floats, noise: Floats) -> "Factor":
        rank = len(rows)
        upper = np.asfortranarray(rows[:, :rank])
        ties, solution = np.hsplit(back_solve(upper, rows[:, rank:]), [len(order) - rank])
        return cls(order[:rank], order[rank:], upper, ties, solution, spread, noise)

    @property
    def columns(self) -> Integers:
        """The basis and then the tied columns."""
        return np.concatenate([self.basis, self.tied])

    def for_targets(self, targets: Integers) -> "Factor":
        is_all = len(targets) == self.solution.shape[1]
        return self if is_all else replace(self, solution=self.solution[:, targets])

    def rows(self) -> Floats:
        """One row for each rank that stands in for the data in `columns`."""
        return np.hstack([self.upper, self.upper @ self.ties]) if len(self.tied) else self.upper

    def tie_noise(self) -> Floats:
        """How far from exact each tie may be."""
        carried = row_squares(self.ties.T * self.noise[self.basis] / self.noise[self.tied, None])
        return self.noise[self.tied] * np.sqrt(1 + carried)

    def settled(self) -> "Factor":
        """The same problem, with ties fit for finding the smallest norm."""
        if not len(self.tied):
            return self
        clean = self._without_false_ties()
        places = clean._places_with_small_ties()
        if places is None:
            return clean
        rows = triangle(np.hstack([clean.rows()[:, places], clean.upper @ clean.solution]))
        swapped = self._of_triangle(rows, clean.columns[places], self.spread, self.noise)
        return swapped._without_false_ties()

    def _without_false_ties(self) -> "Factor":
        """Zero the ties that are only rounding.

        Otherwise the rounding between two copies of a huge column would pass for a cheap way to
        express a tiny one, and the smallest norm would take it.
        """
        allowed, spread = self.tie_noise(), self.spread
        doubt = np.multiply.outer(np.sqrt(row_squares(invert(self.upper))), allowed)
        false = np.where(np.abs(self.ties) <= doubt, self.ties, 0)
        ties = self.ties - false
        for j in np.flatnonzero(np.sqrt(row_squares((self.upper @ false).T)) > allowed):
            # In an ill-conditioned basis the true ties share the error, and must be fitted again.
            kept, ties[:, j] = np.flatnonzero(ties[:, j]), self.ties[:, j]
            harm = np.abs(false[:, j]) * spread[self.tied[j]] / spread[self.basis]
            if harm.max() > _NEGLIGIBLE:
                raise_if_stopped()
                rows = triangle(np.column_stack([self.upper[:, kept], self.upper @ ties[:, j]]))
                if abs(rows[-1, -1]) <= allowed[j]:
                    ties[:, j] = 0
                    ties[kept, j] = back_solve(rows[:-1, :-1], rows[:-1, -1])
        return replace(self, ties=ties)

    def _places_with_small_ties(self) -> Integers | None:
        """A reordering of `columns` that puts the large ones in the basis, if one is needed."""
        if np.abs(self.ties).max() <= _LARGEST_TIE:
            return None
        rank, ties = len(self.basis), np.array(self.ties, order="C")
        places, spread = np.arange(len(self.columns)), self.spread[self.columns]
        swapping = True
        while swapping:  # each swap multiplies the basis's volume by over _LARGEST_TIE, so it ends
            swapping = False
            for k in np.argsort(spread[places[:rank]]):
                size = np.abs(ties[k])
                size[size * spread[places[k]] < _NEGLIGIBLE * spread[places[rank:]]] = 0
                if size[j := int(size.argmax())] > _LARGEST_TIE:
                    raise_if_stopped()
                    _pivot(ties, k, j)
                    places[[k, rank + j]] = places[[rank + j, k]]
                    swapping = True
        return places

    @cached_property
    def _sharing(self) -> tuple[Integers, Floats]:
        """The basis columns with ties, and for them the inverse factor of `I + ties @ ties.T`."""
        shared = np.flatnonzero(self.ties.any(axis=1))
        # With the identity on top, no rounding passes between groups that share no tie.
        return shared, invert(triangle(np.vstack([np.eye(len(shared)), self.ties[shared].T])))

    def norm_root(self) -> Floats:
        """`|norm_root() @ b|` is the norm of `spread_out(b)`."""
        root, (shared, inverse) = np.eye(len(self.basis)), self._sharing
        root[np.ix_(shared, shared)] = inverse.T
        return root

    def spread_out(self, on_basis: Floats) -> Floats:
        """The coefficients of smallest norm that predict what `on_basis` does."""
        coef = np.zeros((len(self.spread), on_basis.shape[1]))
        coef[self.basis] = on_basis
        if len(self.tied):
            shared, inverse = self._sharing
            coef[self.tied] = self.ties[shared].T @ (inverse @ (inverse.T @ on_basis[shared]))
            coef[self.basis] -= self.ties @ coef[self.tied]
        return coef

    def penalised(self, alpha: float) -> Floats:
        """The triangle `[upper | targets]` of ridge regression on the basis."""
        top = np.hstack([np.sqrt(alpha) * self.norm_root(), np.zeros_like(self.solution)])
        rows = np.vstack([top, np.hstack([self.upper, self.upper @ self.solution])])
        return triangle(rows)[: len(self.basis)]

    def solve(self, alpha: float) -> Floats:
        """Ridge coefficients, of shape (features, targets)."""
        if not alpha:
            return self.spread_out(self.solution)
        return self.spread_out(back_solve(*np.hsplit(self.penalised(alpha), [len(self.basis)])))

    def singular_values(self) -> Floats:
        """Those above zero, of the centred features, largest first."""
        if not len(self.basis):
            return np.empty(0)
        rows, pivots = self.rows(), np.abs(self.upper.diagonal())
        # Eigenvalues come three times as fast, but lose what is small beside the largest.
        if len(rows) > 100 and pivots.min() > 1e-3 * self.spread.max():
            squares = np.linalg.eigvalsh(rows @ rows.T)[::-1]
            if squares[-1] > 1e-9 * squares[0]:
                return np.sqrt(squares)
        return np.linalg.svdvals(rows[:, np.argsort(-self.spread[self.columns])].T)


def _leading(flags: np.ndarray) -> int:
    """How many flags are set before the first that is not."""
    return len(flags) if flags.all() else int(flags.argmin())


def _pivot(ties: Floats, k: int, j: int) -> None:
    """Rewrite `ties` for basis column `k` and tied column `j` changing places."""
    column, row = ties[:, j].copy(), ties[k] / ties[k, j]
    ties[:, j], row[j] = 0, 1 / column[k]
    touched = np.flatnonzero(column)
    ties[touched] -= np.multiply.outer(column[touched], row)
    ties[k] = row
