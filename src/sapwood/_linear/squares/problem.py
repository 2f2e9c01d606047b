"""What every route to a least-squares answer has in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from sapwood._core.arrays import Flags, Floats, Integers, Matrix
from sapwood._core.threads import raise_if_stopped
from sapwood._data.moments import Centre
from sapwood._data.numeric import OutOfRange
from sapwood._data.samples import Samples
from sapwood._linear.squares.factor import Factor
from sapwood._linear.squares.nonnegative import solve_nonnegative
from sapwood._linear.squares.triangles import triangle

# Normal equations magnify rounding by about the trace of their scaled inverse.
REFINE_ABOVE = 1e3
REFINE_TWICE_ABOVE = 1e8
MOST_MAGNIFICATION = 1e11
# Where one minus a row's leverage is smaller, the short cut to its left-out error is rounding.
LEAST_SLACK = 1e-11

_EPSILON = float(np.finfo(np.float64).eps)
_ARITHMETIC_NOISE = 100 * _EPSILON
_SMALLEST_SPREAD = 1e-140

Recorder = Callable[[slice, Floats], None]
"""Takes the weighted leave-one-out errors of some rows, of shape (rows, targets, alphas)."""


@dataclass(frozen=True)
class Settings:
    fit_intercept: bool = True
    threads: int = 1
    cut_off: float = 0.0  # a share of each column's spread to count as noise
    tolerance: float = 1e-10  # for iterations: the scaled gradient, as a share of the first
    max_iter: int | None = None


class Problem(ABC):
    """Minimise `sum(weight * (y - X @ coef - intercept)**2) + alpha * |coef|^2`.

    One problem serves many alphas and shares its work among them. Hold BLAS to one thread.
    """

    centre: Centre
    weight: float
    spread: Floats  # the centred norm of each feature
    drift: Floats  # for each feature, zero if it is constant; it holds no squares

    def __init__(self, samples: Samples, settings: Settings) -> None:
        self.samples, self.settings = samples, settings
        self.n_features, self.n_targets = samples.n_features, samples.Y.shape[1]
        self.method = "cholesky"
        self.iterations: Integers | None = None
        self.converged = True

    def fit(self, alpha: float | Floats, *, positive: bool = False) -> tuple[Floats, Floats]:
        """Coefficients (features, targets) and intercepts, for one alpha or one a target."""
        alphas = np.full(self.n_targets, alpha)
        if not alphas.all():
            self._check_not_vanishing()
        coef = np.empty((self.n_features, self.n_targets))
        solve = self.solve_positive if positive else self.solve
        for value in sorted(set(alphas.tolist())):
            targets = np.flatnonzero(alphas == value)
            coef[:, targets] = solve(value, targets)
        return coef, self.centre.intercept(coef)

    @abstractmethod
    def solve(self, alpha: float, targets: Integers) -> Floats:
        """Coefficients for some of the targets."""

    def solve_positive(self, alpha: float, targets: Integers) -> Floats:
        coef = solve_nonnegative(self.factor.for_targets(targets), alpha)
        self.method = "active_set"  # last, as finding the factor may name its own route
        return coef

    def solve_stably(self, alpha: float, targets: Integers) -> Floats:
        return self.factor.for_targets(targets).solve(alpha)

    def singular_values(self) -> Floats:
        """One for each rank of the centred features."""
        return self.factor.singular_values()

    def leave_one_out(self, alphas: Floats, record: Recorder | None) -> Floats:
        """Weighted sums of squared leave-one-out errors, of shape (targets, alphas)."""
        raise NotImplementedError(f"{type(self).__name__} problems have no leave-one-out errors.")

    def refit_without(self, part: slice, doubtful: Flags, alphas: Floats, errors: Floats) -> None:
        """Overwrite the `errors` that are `doubtful` (rows, alphas) by really leaving rows out."""
        samples, every = self.samples, self.samples.row_numbers()
        for place in np.flatnonzero(doubtful.any(axis=1)):
            raise_if_stopped()
            row = every[part][place]
            others = type(self)(samples.take(every[every != row]), self.settings)
            root, x, y = samples.take(np.array([row])).pieces(slice(None), others.centre.origin)
            x_offset, y_offset = np.split(root * others.centre.offset, [self.n_features])
            for k in np.flatnonzero(doubtful[place]):
                coef, _ = others.fit(alphas[k])
                errors[place, :, k] = (y - y_offset) - (x @ coef - x_offset @ coef)

    @cached_property
    def noise(self) -> Floats:
        """For each feature, the norm that rounding could have: in our sums, and in storing it."""
        single = self.samples.X.dtype == np.float32
        rounding = float(np.finfo(np.float32).eps) / 2 if single else 2 * _EPSILON
        size = np.abs(self.centre.mean[: self.n_features]) * np.sqrt(self.weight) + self.spread
        return (_ARITHMETIC_NOISE + self.settings.cut_off) * self.spread + rounding * size

    @cached_property
    def factor(self) -> Factor:
        return self.factor_by_qr()

    def factor_by_qr(self) -> Factor:
        self.method = "qr"
        samples, fit_intercept = self.samples, self.settings.fit_intercept

        def reduce_block(block: Matrix) -> Floats:
            block = block.toarray() if sparse.issparse(block) else block
            return triangle(block if fit_intercept else block[:, 1:])

        rows = samples.total_of_blocks(
            reduce_block,
            self.centre.origin,
            self.settings.threads,
            lambda first, second: triangle(np.vstack([first, second])),
            least_rows=max(768, 4 * samples.n_columns),
        )
        # Eliminating the leading column of ones has centred the others.
        centred = rows[1:, 1:] if fit_intercept else rows
        return Factor.of_rows(centred, self.spread, self.noise)

    def _check_not_vanishing(self) -> None:
        """A column whose squares underflow would pass for a constant."""
        if self.spread.min() < _SMALLEST_SPREAD:
            varies = (self.spread > 0) | (self.drift != 0)
            vanishing = np.flatnonzero(varies & (self.noise < _ARITHMETIC_NOISE * _SMALLEST_SPREAD))
            if len(vanishing):
                raise OutOfRange(int(vanishing[0]))
