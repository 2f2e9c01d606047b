"""`GridSearchCV` and `RandomizedSearchCV`.

They replace the fit of scikit-learn's classes, and inherit the passing on of calls to the winner.
"""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from numbers import Integral
from time import perf_counter
from typing import Any, Self

import numpy as np
from scipy.stats import rankdata
from sklearn import model_selection
from sklearn.metrics import check_scoring
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if

from sapwood._cluster.partitions import by_partition
from sapwood._core import parameters as allow
from sapwood._core.arrays import Array, Floats
from sapwood._core.caller import warn
from sapwood._core.checks import forget_fit, is_routed, refuse_dask, whole_or_unchanged
from sapwood._core.executor import ThreadExecutor
from sapwood._core.parameters import check_parameters
from sapwood._data.sharing import varied
from sapwood._search.descriptions import described
from sapwood._search.evaluation import Evaluation, Results
from sapwood._search.plan import Entry, learns_by_ours
from sapwood._search.requests import RULES, Routes, Table
from sapwood._search.scoring import SINGLE, is_several, name_metrics

_RULES = RULES | {
    "refit": allow.BOOLEAN | allow.instance("a metric's name", str) | allow.FUNCTION,
    "return_train_score": allow.BOOLEAN,
}


def _passed_on(name: str) -> Any:
    """scikit-learn's method, for Dask's data too: the winner might gather it."""

    def theirs(search: Any) -> Any:
        try:
            return getattr(super(_Search, search), name)
        except AttributeError as error:
            raise error.__cause__ or error from None  # which says why

    def method(self: Any, X: Any) -> Any:
        return theirs(self)(X)

    method.__name__, method.__doc__ = name, f"Call `{name}` of `best_estimator_`."
    return available_if(theirs)(by_partition(method))


@dataclass(eq=False, repr=False)
class _Search:
    estimator: Any
    _: KW_ONLY
    scoring: Any = None
    n_jobs: int | None = None
    refit: Any = True
    cv: Any = None
    verbose: int = 0
    pre_dispatch: Any = "2*n_jobs"
    error_score: Any = np.nan
    return_train_score: bool = False
    client: Any = None

    predict, predict_proba = _passed_on("predict"), _passed_on("predict_proba")
    predict_log_proba = _passed_on("predict_log_proba")
    decision_function, transform = _passed_on("decision_function"), _passed_on("transform")

    def __sklearn_clone__(self) -> Self:
        """A connection cannot be copied, so clones share it."""
        twin = super(_Search, varied(self, {"client": None})).__sklearn_clone__()  # type: ignore[misc]
        twin.client = self.client
        return twin

    def __getstate__(self) -> dict[str, Any]:
        """Nor can it be pickled, and the search then runs wherever it is loaded."""
        return super().__getstate__() | {"client": None}  # type: ignore[operator]

    def _candidates(self) -> list[dict[str, Any]]:
        raise NotImplementedError

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Score every candidate on every fold, and fit the best to all rows.

        Parameters
        ----------
        X : array, data frame, sparse matrix or list of shape (n_samples, n_features)
        y : array-like of shape (n_samples,) or (n_samples, n_outputs), default=None
        **params
            `groups` goes to the splitter, and the rest to the estimator's `fit`. `sample_weight`
            also weighs the scores. Under metadata routing, each goes to whatever requests it.

        Returns
        -------
        self
        """
        check_parameters(self, _RULES)
        if self._is_customised():
            refuse_dask("A search", X, y, *params.values())
            with whole_or_unchanged(self):
                forget_fit(self)
                return super().fit(X, y, **params)  # type: ignore[misc]
        running = self.n_jobs, self.verbose, self.pre_dispatch, self.error_score, self.client
        evaluation = Evaluation(self.estimator, self.scoring, *running)
        check_scoring(self.estimator, self.scoring)
        if is_several(self.scoring):
            self._check_refit(name_metrics(self.scoring))
        routes = self._route(params)
        table = Table.split(self.estimator, X, y, self.cv, routes.split)
        if not (candidates := self._candidates()):
            raise ValueError("No fits were performed. Were there no candidates?")
        if self.verbose:
            n_folds, n = len(table.folds), len(candidates)
            print(
                f"Fitting {n_folds} folds for each of {n} candidates, totalling {n_folds * n} fits"
            )
        results = evaluation.run(candidates, table, routes, train_scores=self.return_train_score)
        with whole_or_unchanged(self):
            forget_fit(self)
            self.n_splits_, self.cv_results_ = len(table.folds), _tabulate(candidates, results)
            self.multimetric_ = is_several(self.scoring) or list(results.test) != [SINGLE]
            if self.multimetric_:
                self._check_refit(results.test)
            if self.refit or not self.multimetric_:
                self._choose()
            if self.refit:
                self._fit_best(table, routes)
        return self

    def _is_customised(self) -> bool:
        """Callbacks, and a subclass's own `_run_search`, hook into scikit-learn's loop of fits."""
        search = type(self)._run_search  # type: ignore[attr-defined]
        if hasattr(self, "_skl_callbacks") or not search.__module__.startswith(
            "sklearn.model_selection._"
        ):
            if self.client is not None:
                raise ValueError("A search with callbacks or its own _run_search takes no client.")
            return True
        return False

    @cached_property
    def scorer_(self) -> Any:
        """Made on demand, as a model file cannot hold it."""
        self.cv_results_  # noqa: B018 - raises unless fitted
        scorers = {
            name: check_scoring(self.estimator, metric)
            for name, metric in name_metrics(self.scoring).items()
        }
        return scorers if is_several(self.scoring) else scorers[SINGLE]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.input_tags.allow_nan = get_tags(self.estimator).input_tags.allow_nan
        return tags

    def _route(self, params: dict[str, Any]) -> Routes:
        if is_routed():
            return Routes.by_request(self, params) if params else Routes({}, {}, {})
        groups, weights = params.pop("groups", None), params.get("sample_weight")
        return Routes(
            params, {"groups": groups}, {} if weights is None else {"sample_weight": weights}
        )

    def _check_refit(self, metrics: Mapping[str, Any]) -> None:
        if self.refit is not False and not callable(self.refit) and self.refit not in metrics:
            raise ValueError(
                "For multi-metric scoring, the parameter refit must be set to a scorer key, a "
                f"callable or False. The keys are {list(metrics)}, and {self.refit!r} was passed."
            )

    def _choose(self) -> None:
        results = self.cv_results_
        if callable(self.refit):
            index = self.refit(results)
            if not isinstance(index, Integral):
                raise TypeError("best_index_ returned is not an integer")
            if not 0 <= int(index) < len(results["params"]):
                raise IndexError("best_index_ index out of range")
        else:
            metric = self.refit if self.multimetric_ else SINGLE
            index = results[f"rank_test_{metric}"].argmin()
            self.best_score_ = results[f"mean_test_{metric}"][index]
        self.best_index_, self.best_params_ = index, results["params"][index]

    def _fit_best(self, table: Table, routes: Routes) -> None:
        entry, start = Entry(self.estimator, self.best_params_), perf_counter()
        self.best_estimator_ = model = entry.build()

        def fit() -> None:
            model.fit(*([table.X] if table.y is None else table[:2]), **routes.fit)

        ThreadExecutor(self.n_jobs).alone(fit) if learns_by_ours(entry) else fit()
        self.refit_time_ = perf_counter() - start
        if hasattr(model, "feature_names_in_"):
            self.feature_names_in_ = model.feature_names_in_


def _tabulate(candidates: list[dict[str, Any]], results: Results) -> dict[str, Any]:
    table: dict[str, Any] = {}

    def summarise(name: str, values: Floats) -> None:
        with np.errstate(invalid="ignore"):
            table[f"mean_{name}"], table[f"std_{name}"] = values.mean(axis=1), values.std(axis=1)

    summarise("fit_time", results.fit_seconds)
    summarise("score_time", results.score_seconds)
    for name in dict.fromkeys(name for candidate in candidates for name in candidate):
        table[f"param_{name}"] = _column(name, candidates)
    table["params"] = candidates
    for metric in results.test:
        for side, scores in ("test", results.test), ("train", results.train):
            if not scores:
                continue
            name = f"{side}_{metric}"
            table |= {f"split{k}_{name}": column for k, column in enumerate(scores[metric].T)}
            summarise(name, scores[metric])
            if not np.isfinite(means := table[f"mean_{name}"]).all():
                warn(f"One or more of the {side} scores are non-finite: {means}")
            if side == "test":
                ranks = rankdata(-np.where(np.isnan(means), -np.inf, means), method="min")
                table[f"rank_{name}"] = ranks.astype(np.int32)
    return table


def _column(name: str, candidates: Sequence[Mapping[str, Any]]) -> Array:
    """A parameter's values, masked where a candidate does not set it."""
    values = {place: each[name] for place, each in enumerate(candidates) if name in each}
    are_numbers = all(
        isinstance(value, int | float | np.number | np.bool_) for value in values.values()
    )
    kind = np.array(list(values.values())).dtype if are_numbers else np.dtype(object)
    cells, mask = (
        np.full(len(candidates), None if kind.hasobject else 0, kind),
        np.ones(len(candidates), bool),
    )
    for place, value in values.items():
        cells[place], mask[place] = value, False
    return np.ma.MaskedArray(cells, mask)


@described
@dataclass(eq=False, repr=False)
class GridSearchCV(_Search, model_selection.GridSearchCV):
    """Try every combination of some parameters, by cross-validation.

    The results are those of separate fits. With sapwood's models, one fit serves many candidates.

    Parameters
    ----------
    estimator : estimator
    param_grid : dict or list of dicts
        A list of values under each parameter's name.
    {SCORING}
    {FOLDS}
    {SEARCH}
    """

    param_grid: Any

    def _candidates(self) -> list[dict[str, Any]]:
        return list(model_selection.ParameterGrid(self.param_grid))


@described
@dataclass(eq=False, repr=False)
class RandomizedSearchCV(_Search, model_selection.RandomizedSearchCV):
    """Try random combinations of some parameters, by cross-validation.

    The results are those of separate fits. With sapwood's models, one fit serves many candidates.

    Parameters
    ----------
    estimator : estimator
    param_distributions : dict or list of dicts
        A list of values, or a SciPy distribution, under each parameter's name.
    n_iter : int, default=10
        The number of candidates.
    random_state : int or RandomState, default=None
        It draws the same candidates as in scikit-learn.
    {SCORING}
    {FOLDS}
    {SEARCH}
    """

    param_distributions: Any
    _: KW_ONLY
    n_iter: int = 10
    random_state: Any = None

    def _candidates(self) -> list[dict[str, Any]]:
        check_parameters(self, {"n_iter": allow.integer(1), "random_state": allow.RANDOM_STATE})
        drawn = self.param_distributions, self.n_iter
        return list(model_selection.ParameterSampler(*drawn, random_state=self.random_state))
