"""Which route a least-squares problem takes."""

from dataclasses import replace

from scipy import sparse

from sapwood._core.arrays import Floats
from sapwood._data.moments import Moments
from sapwood._data.samples import Samples
from sapwood._linear.squares.iterative import Iterative
from sapwood._linear.squares.problem import Problem, Settings
from sapwood._linear.squares.tall import Tall
from sapwood._linear.squares.wide import Wide

_ALWAYS_FACTORED = 300
_NEVER_FACTORED = 5000
_MOST_DENSE_CELLS = 20_000_000
_FLOPS_A_CELL = 20_000  # about what iterating would spend on each stored cell
_FLOPS_A_STEP = 60  # the factoring that one step on one stored cell could have paid for
_STEPS_FOR_MOMENTS = 50
_QUICK_CELLS = 500_000


def solve(
    samples: Samples, settings: Settings, alpha: float | Floats, *, positive: bool
) -> tuple[Problem, Floats, Floats]:
    """One fit: the problem as it was solved, its coefficients and its intercepts."""
    route, side = route_of(samples), min(len(samples), samples.n_features)
    if (
        route is not Iterative
        and sparse.issparse(samples.X)
        and side > _ALWAYS_FACTORED
        and not positive
    ):
        # Well-conditioned sparse data needs few steps, so spend on them what factoring would cost.
        steps = (
            _STEPS_FOR_MOMENTS + side**3 // (_FLOPS_A_STEP * samples.X.nnz)
        ) // samples.Y.shape[1]
        trial = Iterative(samples, replace(settings, max_iter=1 + steps), on_trial=True)
        coef, intercept = trial.fit(alpha)
        if trial.converged:
            return trial, coef, intercept
    problem = route(samples, settings)
    return problem, *problem.fit(alpha, positive=positive)


def pose(
    samples: Samples, settings: Settings, moments: Moments | None = None, *, factored: bool = False
) -> Problem:
    """The problem, from its `moments` if known, or else on the route that suits many alphas.

    `factored` rules out iteration.
    """
    if moments is not None:
        return Tall(samples, settings, moments)
    return route_of(samples, factored=factored)(samples, settings)


def route_of(samples: Samples, *, factored: bool = False) -> type[Problem]:
    n_rows, n_features = len(samples), samples.n_features
    if sparse.issparse(samples.X) and not factored:
        side = min(n_rows, n_features)
        worthwhile = side < _NEVER_FACTORED and side**3 < _FLOPS_A_CELL * samples.X.nnz
        # The stable route of a wide problem holds it as a dense matrix.
        fits = n_rows > n_features or n_rows * n_features < _MOST_DENSE_CELLS
        if not (fits and (side <= _ALWAYS_FACTORED or worthwhile)):
            return Iterative
    return Tall if n_rows > n_features else Wide


def is_long(samples: Samples) -> bool:
    """Whether one factorisation could outlast a Ctrl-C."""
    return min(len(samples), samples.n_features) * samples.n_features >= _QUICK_CELLS
