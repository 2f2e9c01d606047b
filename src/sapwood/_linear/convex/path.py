"""Squared errors under an elastic-net penalty, for one strength or a falling run of them."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from sapwood._core.arrays import Floats, Integers
from sapwood._core.losses import SQUARED
from sapwood._data.design import Design
from sapwood._data.moments import Moments
from sapwood._data.numeric import check_squares
from sapwood._data.samples import Samples
from sapwood._linear.convex.coordinates import Limits, descend_on_gram
from sapwood._linear.convex.objective import Loss, Objective, Outcome
from sapwood._linear.convex.penalty import Penalty
from sapwood._linear.convex.proximal import Proximal

_NARROW, _NARROW_FOR_A_PATH = 128, 2000
_LEAST_CREDIT = 1e6
# Moments give a sum of squared errors by cancellation, which leaves a smaller share too few digits.
_LEAST_UNEXPLAINED = 1e-7
_TIGHTEST, _LOOSEST = 1e-14, 1e-2


class Settings(NamedTuple):
    fit_intercept: bool
    positive: bool
    tol: float
    max_iter: int
    threads: int


class Path(NamedTuple):
    """Each with an entry for each alpha."""

    coefs: Floats
    intercepts: Floats
    gaps: Floats
    steps: Integers
    converged: bool


class Tracer(ABC):
    """Minimises the weighted mean of `error**2 / 2` plus a penalty. Hold BLAS to one thread."""

    weight: float

    def __init__(self, settings: Settings) -> None:
        self.settings, self.tolerance = settings, min(max(settings.tol, _TIGHTEST), _LOOSEST)

    @abstractmethod
    def first_slopes(self, target: int) -> Floats:
        """The slopes of the summed loss where every coefficient is zero."""

    @abstractmethod
    def trace(self, target: int, alphas: Floats, l1_ratio: float, start: Floats | None) -> Path:
        """Each alpha starts from the last one's answer, and the first from `start`."""

    @abstractmethod
    def errors(
        self, alphas: Floats, l1_ratio: float, test: Samples, moments: Moments | None
    ) -> tuple[Floats, bool]:
        """The mean squared errors along a path on other rows, whose moments may be known.

        Also whether every fit converged. It is for a single target.
        """

    def penalties(self, alphas: Floats, l1_ratio: float) -> list[Penalty]:
        strengths = (alphas * self.weight).tolist()
        return [Penalty.mixed(each, l1_ratio, self.settings.positive) for each in strengths]

    def _feasible(self, start: Floats) -> Floats:
        return np.maximum(start, 0) if self.settings.positive else start


def suits_moments(samples: Samples, *, many: bool) -> bool:
    """Whether all products of columns cost less than finding the few that matter."""
    n_rows, width = len(samples), samples.n_features
    if width <= _NARROW:
        return True
    stored = samples.X.nnz if sparse.issparse(samples.X) else n_rows * width
    return many and width**2 <= stored and width <= _NARROW_FOR_A_PATH


def tracer_for(samples: Samples, settings: Settings, *, many: bool) -> Tracer:
    """`many` says that it will serve many alphas or targets."""
    if suits_moments(samples, many=many):
        return ByMoments(Moments.of(samples, settings.threads), settings, samples.Y.shape[1])
    return ByRows(samples, settings)


class ByMoments(Tracer):
    def __init__(self, moments: Moments, settings: Settings, n_targets: int = 1) -> None:
        super().__init__(settings)
        self.moments = moments if settings.fit_intercept else moments.about_zero()
        self.weight, self.scatter = moments.weight, self.moments.scatter
        self.n_features = len(self.scatter) - n_targets

    def first_slopes(self, target: int) -> Floats:
        return -self.scatter[self.n_features + target, : self.n_features]

    def trace(self, target: int, alphas: Floats, l1_ratio: float, start: Floats | None) -> Path:
        n, slopes = self.n_features, self.first_slopes(target)
        loss, coef = self.scatter[n + target, n + target] / 2, np.zeros(n)
        limits = Limits(self.tolerance * loss, self.settings.max_iter, _LEAST_CREDIT + 20.0 * n**2)
        if start is not None:
            coef += self._feasible(start)
            bent = self.scatter[:n, :n] @ coef
            loss, slopes = loss + coef @ (slopes + bent / 2), slopes + bent
        penalties = self.penalties(alphas, l1_ratio)
        coefs, _, gaps, sweeps = descend_on_gram(
            self.scatter, slopes, coef, loss, penalties, limits
        )
        origin, offset = self.moments.centre
        intercepts = (
            origin[n + target] - coefs @ origin[:n] + (offset[n + target] - coefs @ offset[:n])
        )
        return Path(coefs, intercepts, gaps / self.weight, sweeps, bool(gaps.max() <= limits.goal))

    def errors(
        self, alphas: Floats, l1_ratio: float, test: Samples, moments: Moments | None
    ) -> tuple[Floats, bool]:
        path = self.trace(0, alphas, l1_ratio, None)
        if moments is not None:
            mixes = np.column_stack([-path.coefs, np.ones(len(alphas))])
            squares = np.einsum("ij,ij->i", mixes @ moments.scatter, mixes)
            terms = (abs(mixes) @ np.sqrt(abs(moments.scatter.diagonal()))) ** 2
            if (squares > _LEAST_UNEXPLAINED * terms).all():
                means = mixes @ moments.centre.mean - path.intercepts
                return squares / moments.weight + means**2, path.converged
        return mean_squared_errors(test, path.coefs, path.intercepts), path.converged


class ByRows(Tracer):
    def __init__(self, samples: Samples, settings: Settings) -> None:
        super().__init__(settings)
        X, Y, weights = samples.gather()
        self.design = Design.pruned(X, weights, settings.threads, shift=settings.fit_intercept)
        self.weight, self.y_origin = float(self.design.weights.sum()), np.zeros(Y.shape[1])
        shares = self.design.weights / self.weight
        with np.errstate(over="ignore", invalid="ignore"):
            if settings.fit_intercept:
                self.y_origin = Y[0] + shares @ (Y - Y[0])
            self.Y = Y - self.y_origin
            self.first_losses = self.design.weights @ self.Y**2 / 2
        check_squares(np.append(np.zeros(samples.n_features), self.first_losses))

    def _objective(self, target: int, start: Floats | None) -> Objective:
        design, fit_intercept = self.design, self.settings.fit_intercept
        loss = Loss(SQUARED, self.Y[:, target], design.weights)
        objective = Objective(design, loss, Penalty(1.0, 0.0), 0.0 if fit_intercept else None)
        if start is None:
            objective.refresh()
        else:
            coef = self._feasible(design.narrowed(start))
            objective.move_to(np.append(coef, -(design.mean @ coef) * fit_intercept)[None])
        return objective

    def first_slopes(self, target: int) -> Floats:
        objective = self._objective(target, None)
        return self.design.widened(objective.centred(objective.slopes)[0, :-1])

    def trace(self, target: int, alphas: Floats, l1_ratio: float, start: Floats | None) -> Path:
        coefs, intercepts, outcomes = zip(*self._fits(target, alphas, l1_ratio, start), strict=True)
        steps, gaps, converged = map(np.array, zip(*outcomes, strict=True))
        found = np.array(coefs), np.array(intercepts), gaps / self.weight, steps
        return Path(*found, bool(converged.all()))

    def errors(
        self, alphas: Floats, l1_ratio: float, test: Samples, moments: Moments | None
    ) -> tuple[Floats, bool]:
        # One at a time, as a whole path of a very wide table's coefficients outweighs the table.
        (X, Y, weights), errors, converged = test.gather(), [], True
        for coef, intercept, outcome in self._fits(0, alphas, l1_ratio, None):
            errors.append(np.average((X @ coef + intercept - Y[:, 0]) ** 2, weights=weights))
            converged &= outcome.converged
        return np.array(errors), converged

    def _fits(
        self, target: int, alphas: Floats, l1_ratio: float, start: Floats | None
    ) -> Iterator[tuple[Floats, float, Outcome]]:
        objective, first_loss = self._objective(target, start), self.first_losses[target]
        solver = Proximal(objective)
        for objective.penalty in self.penalties(alphas, l1_ratio):
            outcome = solver.minimise(self.tolerance, self.settings.max_iter, first_loss)
            (coef,), (intercept,) = objective.answer()
            yield coef, self.y_origin[target] + intercept, outcome


def mean_squared_errors(test: Samples, coefs: Floats, intercepts: Floats) -> Floats:
    """Of several models of one target."""

    def add_up(part: slice) -> Floats:
        X, Y, weights = test.take(test.row_numbers(part)).gather()
        weights = np.ones(len(Y)) if weights is None else weights
        return np.append(weights @ (X @ coefs.T + intercepts - Y) ** 2, weights.sum())

    sums = test.total(add_up, 1)
    return sums[:-1] / sums[-1]
