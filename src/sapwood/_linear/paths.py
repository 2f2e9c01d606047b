"""`lasso_path` and `enet_path`: the coefficients for a run of penalties."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from sapwood._core import parameters as allow
from sapwood._core.arrays import Floats
from sapwood._core.caller import warn
from sapwood._core.parameters import check_parameters
from sapwood._core.threads import count_threads, interruptibly
from sapwood._data.samples import Samples
from sapwood._linear.base import SquaresRegressor
from sapwood._linear.convex.descriptions import PATH, PATH_RETURNS
from sapwood._linear.convex.grouped import trace_grouped
from sapwood._linear.convex.path import ByRows, Path, Settings, Tracer, tracer_for
from sapwood._linear.least_squares import read_alphas
from sapwood._linear.squares.routes import is_long

_STOPPING_RULES = {
    "max_iter": allow.integer(1),
    "tol": allow.number(0),
    "positive": allow.BOOLEAN,
    "random_state": allow.RANDOM_STATE,
    "selection": allow.one_of("cyclic", "random"),
    "n_jobs": allow.N_JOBS,
}
SOLVER_RULES = _STOPPING_RULES | {
    "fit_intercept": allow.BOOLEAN,
    "precompute": allow.BOOLEAN | allow.one_of("auto") | allow.SEQUENCE,
    "copy_X": allow.BOOLEAN,
}
GRID_RULES = {"eps": allow.number(0, ends="()"), "alphas": allow.integer(1) | allow.SEQUENCE}
_DEFAULT_COUNT = 100


def settings_of(model: Any) -> Settings:
    threads = count_threads(model.n_jobs)
    return Settings(model.fit_intercept, model.positive, model.tol, model.max_iter, threads)


def alpha_grid(model: Any, tracer: Tracer, l1_ratio: float, n_targets: int = 1) -> Floats:
    """The penalties that a model's `alphas` and `eps` stand for, from the largest down."""
    if not isinstance(model.alphas, Integral):
        return np.sort(read_alphas(model, "alphas"))[::-1]
    if not l1_ratio:
        raise ValueError(
            "Automatic alpha grid generation is not supported for l1_ratio=0, as no penalty then "
            "leaves every coefficient at zero. Pass a list as alphas."
        )
    pulls = -np.array([tracer.first_slopes(target) for target in range(n_targets)])
    strongest = pulls.max() if model.positive else np.hypot.reduce(abs(pulls)).max()
    if not strongest > 0:
        return np.full(int(model.alphas), np.finfo(float).resolution)
    first = strongest / (tracer.weight * l1_ratio)
    return np.geomspace(first, first * model.eps, int(model.alphas))


def warn_if_open(converged: bool) -> None:
    if not converged:
        warn(
            "Objective did not converge: the duality gap is still above tol. Raise max_iter, or "
            "use a larger penalty.",
            ConvergenceWarning,
        )


@dataclass(eq=False, repr=False)
class _PathModel(SquaresRegressor):
    """Lends the functions an estimator's checks of parameters and input."""

    l1_ratio: float
    eps: float
    alphas: Any
    positive: bool
    coef_init: Any
    tol: float = 1e-4
    max_iter: int = 1000
    n_jobs: int | None = None
    random_state: Any = None
    selection: str = "cyclic"
    fit_intercept = False

    def trace(self, samples: Samples, flat_y: bool) -> None:
        if self.positive and not flat_y:
            raise ValueError("positive=True is not allowed for multi-output (y.ndim != 1)")
        shape = (samples.Y.shape[1], samples.n_features)[flat_y:]
        start = np.zeros(shape) if self.coef_init is None else np.array(self.coef_init, float)
        if start.shape != shape or not np.isfinite(start).all():
            raise ValueError(f"coef_init must be finite, of shape {shape}. Got {start.shape}.")

        def work() -> tuple[Floats, Path]:
            settings = settings_of(self)
            if flat_y:
                tracer = tracer_for(samples, settings, many=True)
                alphas = alpha_grid(self, tracer, self.l1_ratio)
                return alphas, tracer.trace(0, alphas, self.l1_ratio, start)
            rows = ByRows(samples, settings)
            alphas = alpha_grid(self, rows, self.l1_ratio, len(start))
            return alphas, trace_grouped(rows, alphas, self.l1_ratio, start)

        self.grid, self.found = interruptibly(work, long=is_long(samples))


_PathModel.__name__ = "enet_path"  # as messages name it


def enet_path(
    X: Any,
    y: Any,
    *,
    l1_ratio: float = 0.5,
    eps: float = 1e-3,
    n_alphas: Any = "deprecated",
    alphas: Any = _DEFAULT_COUNT,
    precompute: Any = "auto",
    Xy: Any = None,
    copy_X: bool = True,
    coef_init: Any = None,
    verbose: int = False,
    return_n_iter: bool = False,
    positive: bool = False,
    check_input: bool = True,
    **params: Any,
) -> tuple[Any, ...]:
    if alphas is None or (isinstance(alphas, Integral) and n_alphas != "deprecated"):
        alphas = _DEFAULT_COUNT if n_alphas == "deprecated" else n_alphas
    sample_weight = params.pop("sample_weight", None)
    if unknown := sorted(params.keys() - _STOPPING_RULES.keys()):
        raise ValueError(f"Unexpected parameters in params: {unknown}")
    model = _PathModel(l1_ratio, eps, alphas, positive, coef_init, **params)
    check_parameters(model, _STOPPING_RULES | GRID_RULES | {"l1_ratio": allow.number(0, 1, "[]")})
    model._fit_with(model.trace, X, y, sample_weight)
    warn_if_open(model.found.converged)
    path = model.grid, np.moveaxis(model.found.coefs, 0, -1), model.found.gaps
    return (*path, model.found.steps.tolist()) if return_n_iter else path


def lasso_path(X: Any, y: Any, **params: Any) -> tuple[Any, ...]:
    return enet_path(X, y, l1_ratio=1.0, **params)


_PATH_DOC = f"""The coefficients of `{{}}` for each of a run of penalties.

Parameters
----------
{PATH}{{}}

Returns
-------
{PATH_RETURNS}
"""
enet_path.__doc__ = _PATH_DOC.format("ElasticNet", "\nl1_ratio : float, default=0.5")
lasso_path.__doc__ = _PATH_DOC.format("Lasso", "")
