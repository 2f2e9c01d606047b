"""Under- and overfitting, and the scores of a search."""

from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from sklearn.base import is_classifier

from sapwood._core.arrays import Floats
from sapwood._core.keys import draw_seed, generator
from sapwood._data.folds import Fold
from sapwood._data.variables import as_table, read_target
from sapwood._pictures import style
from sapwood._search import validation
from sapwood._search.engine import run_trials
from sapwood._search.plan import Entry
from sapwood._search.trials import Trial

_JUDGED_ROWS, _WIDE_RANGE = 5000, 100


def validation_curve(
    model: Any, X: Any, y: Any, param_name: str, param_range: Any, *, ax: Any = None, **options: Any
) -> Axes:
    """The score on the training rows and on held-out rows, for each value of a parameter.

    Each line is the mean of the folds, and its band their middle half. The best is ringed.

    Parameters
    ----------
    model : estimator
    X, y : the data
    param_name : str
        Such as "max_depth", or "polynomialfeatures__degree" in a pipeline.
    param_range : array-like
    ax : Axes, default=None
    **options
        `cv`, `scoring` and the rest of `sapwood.model_selection.validation_curve`. A "neg_" score
        is drawn as the error that it is.
    """
    values = list(param_range)
    both = validation.validation_curve(
        model, as_table(X), y, param_name=param_name, param_range=values, **options
    )
    name, sign = _score_name(options.get("scoring"), model)
    ax = style.one_panel(ax)
    places = _place_values(ax, values)
    for number, (label, scores) in enumerate(zip(("training", "held out"), both, strict=True)):
        _draw_scores(ax, places, sign * scores, number, label)
    _ring_best(ax, places, both[1].mean(axis=1), sign)
    _log_if_wide(ax, sign * np.concat([scores.mean(axis=1) for scores in both]), sign < 0)
    style.legend(ax)
    return style.finish(ax, xlabel=_short(param_name), ylabel=name)


def bias_variance(
    model: Any,
    X: Any,
    y: Any,
    param_name: str,
    param_range: Any,
    *,
    truth: Callable[[Any], Any] | None = None,
    n_samples: int = 30,
    random_state: Any = 0,
    n_jobs: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """A regressor's squared error as bias and variance, for each value of a parameter.

    The model is fitted to many random halves of the rows, and judged at the rows that each left
    out. Variance is how far those fits differ, and bias how far their mean is off.

    Parameters
    ----------
    model : regressor
    X, y : the data
    param_name : str
    param_range : array-like
    truth : function, default=None
        Gives the true mean for `X`. Without it, the noise cannot be told from the bias.
    n_samples : int, default=30
        The number of halves.
    random_state : int, default=0
    n_jobs : int, default=None
    ax : Axes, default=None
    """
    aim, values = read_target(y), list(param_range)
    if is_classifier(model) or aim.column.levels or n_samples < 4 or not values:
        raise ValueError(
            "bias_variance needs a regressor, some values, and n_samples of 4 or more."
        )
    random, n_rows, folds = generator(draw_seed(random_state)), len(aim.values), []
    judged = np.sort(random.permutation(n_rows)[:_JUDGED_ROWS])
    for _ in range(n_samples // 2):  # in pairs, so that every row is left out equally often
        is_first = random.permutation(n_rows) < n_rows // 2
        folds += [
            Fold(np.flatnonzero(each), judged[~each[judged]]) for each in (is_first, ~is_first)
        ]
    entries = [Entry(model, {param_name: value}) for value in values]
    outcomes = run_trials(entries, as_table(X), aim.values, folds, _held_out, n_jobs=n_jobs)
    answers = np.empty((len(values), len(folds) // 2, len(judged)))
    for place, row in enumerate(outcomes):
        for number, (fold, outcome) in enumerate(zip(folds, row, strict=True)):
            answers[place, number // 2, np.searchsorted(judged, fold.test)] = outcome.value
    wanted = (aim.values if truth is None else np.ravel(truth(X)))[judged]
    variance = answers.var(axis=1, ddof=1).mean(axis=1)
    # Taking the variance from the whole, since the mean of a few fits still carries some.
    bias = (((answers - wanted) ** 2).mean(axis=(1, 2)) - variance).clip(0)
    parts = {"bias² and noise" if truth is None else "bias²": bias, "variance": variance}
    if truth is not None:
        parts["noise"] = np.full(len(values), np.mean((aim.values[judged] - wanted) ** 2))
    ax, total = style.one_panel(ax), np.sum(list(parts.values()), axis=0)
    places = _place_values(ax, values)
    ax.plot(places, total, color=style.INK, lw=2, **style.named("total"))
    for number, (label, part) in enumerate(parts.items()):
        ax.plot(places, part, marker=".", **style.line_style(number), **style.named(label))
    _ring_best(ax, places, -total, -1)
    _log_if_wide(ax, total, True)
    style.legend(ax)
    return style.finish(ax, xlabel=_short(param_name), ylabel="mean squared error")


def _held_out(trial: Trial) -> Floats:
    return np.ravel(trial.response("predict", trial.test))


def search_scores(
    search: Any,
    x: str | None = None,
    y: str | None = None,
    *,
    metric: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """A fitted search's held-out scores: a curve over one parameter, or a heat map over two.

    Each point is the best candidate with those values, whatever its other parameters.

    Parameters
    ----------
    search : fitted GridSearchCV or RandomizedSearchCV, ours or scikit-learn's
    x, y : str, default=None
        Parameters. By default, the two that took the most values. Give `x` alone for a curve.
    metric : str, default=None
        Of several, by default the one that chose the best.
    ax : Axes, default=None
    """
    if not hasattr(search, "cv_results_"):
        raise ValueError("search_scores needs a fitted search.")
    results, candidates = search.cv_results_, search.cv_results_["params"]
    metrics = [key.removeprefix("mean_test_") for key in results if key.startswith("mean_test_")]
    metric = metric or (search.refit if search.refit in metrics else metrics[0])
    parameters = dict.fromkeys(name for each in candidates for name in each)
    tried = {name: _values_of(candidates, name) for name in parameters}
    for given, known in ((metric, metrics), (x, tried), (y, tried)):
        if given is not None and given not in known:
            raise ValueError(f"The search has no {given!r}. Choose from {list(known)}.")
    if x is None:
        x, *others = sorted(tried.keys() - {y}, key=lambda name: (-len(tried[name]), name))
        y = y or next((name for name in others[:1] if _is_grid(candidates, x, name)), None)
    if y is not None and not any(x in each and y in each for each in candidates):
        raise ValueError(f"No candidate sets both {x!r} and {y!r}. Give one alone for a curve.")
    scoring = search.scoring.get(metric) if isinstance(search.scoring, dict) else search.scoring
    name, sign = _score_name(metric if isinstance(scoring, list | tuple) else scoring, search)
    across, down = tried[x], tried[y] if y else {"": None}
    means, best = results[f"mean_test_{metric}"], np.full((len(down), len(across)), -1)
    for at in np.argsort(np.nan_to_num(means, nan=-np.inf), kind="stable"):
        if x in candidates[at] and (y is None or y in candidates[at]):
            row = list(down).index(repr(candidates[at][y])) if y else 0
            best[row, list(across).index(repr(candidates[at][x]))] = at
    scores, ax = np.append(means, np.nan)[best], style.one_panel(ax)
    if y is None:
        folds = [results[f"split{fold}_test_{metric}"][best[0]] for fold in range(search.n_splits_)]
        places = _place_values(ax, list(across.values()))
        _draw_scores(ax, places, sign * np.column_stack(folds), 0, name)
        _ring_best(ax, places, scores[0], sign)
        return style.finish(ax, xlabel=_short(x), ylabel=name)
    labels = ([_written(value) for value in each.values()] for each in (across, down))
    style.heat_map(ax, sign * scores, *labels, form=".3g" if sign < 0 else ".3f", flipped=sign < 0)
    row, column = divmod(int(np.nanargmax(scores)), len(across))
    corners = np.array([[-1, 1, 1, -1, -1], [-1, -1, 1, 1, -1]]) / 2
    ax.plot(column + corners[0], row + corners[1], color=style.RED, lw=2, clip_on=False)
    return style.finish(ax, name, xlabel=_short(x), ylabel=_short(y))


def _values_of(candidates: Sequence[dict[str, Any]], name: str) -> dict[str, Any]:
    """By their text, since not all can be hashed."""
    values = {repr(each[name]): each[name] for each in candidates if name in each}
    is_numbers = all(isinstance(value, Real) for value in values.values())
    return dict(sorted(values.items(), key=lambda pair: pair[1])) if is_numbers else values


def _is_grid(candidates: Sequence[dict[str, Any]], x: str, y: str) -> bool:
    """Whether the candidates fill half of a heat map that has several rows."""
    across, down = (len(_values_of(candidates, name)) for name in (x, y))
    return down > 1 and across * down <= 2 * sum(x in each and y in each for each in candidates)


def _written(value: Any) -> str:
    return f"{value:.3g}" if isinstance(value, float) else str(value)


def _short(parameter: str) -> str:
    return parameter.rpartition("__")[2]


def _score_name(scoring: Any, model: Any) -> tuple[str, int]:
    """And the sign that it is drawn with."""
    if scoring is None:
        return "accuracy" if is_classifier(model) else "R²", 1
    if not isinstance(scoring, str):
        return "score", 1
    return scoring.removeprefix("neg_").replace("_", " "), -1 if scoring.startswith("neg_") else 1


def _place_values(ax: Axes, values: list[Any]) -> Floats:
    if not all(isinstance(value, Real) and not isinstance(value, bool) for value in values):
        style.label_levels(ax.xaxis, [_written(value) for value in values])
        return np.arange(len(values), dtype=float)
    places = np.array(values, float)
    least = places[places > 0].min(initial=np.inf)
    if places.min() >= 0 and least * _WIDE_RANGE <= places.max() > 4 * np.median(places):
        style.log_x(ax, places)
    elif (places == places.round()).all():
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    return places


def _draw_scores(ax: Axes, places: Floats, scores: Floats, number: int, label: str) -> None:
    looks, order = style.line_style(number), np.argsort(places)
    ax.plot(places[order], scores[order].mean(axis=1), marker=".", **looks, **style.named(label))
    band = np.quantile(scores[order], [0.25, 0.75], axis=1)
    ax.fill_between(places[order], *band, color=looks["color"], alpha=0.15, lw=0)


def _ring_best(ax: Axes, places: Floats, scores: Floats, sign: int) -> None:
    best = np.nanargmax(scores)
    ax.plot(places[best], sign * scores[best], "o", ms=12, mfc="none", color=style.INK)


def _log_if_wide(ax: Axes, values: Floats, is_error: bool) -> None:
    """An overfitted model's score can be vast, and would flatten the rest."""
    if is_error and np.nanmax(values) > 10 * np.nanmedian(values) > 0:
        ax.set_yscale("log", nonpositive="mask")
    elif not is_error and np.nanmin(values) < -1 < np.nanmax(values) <= 1:
        ax.set_ylim(-1.05, 1.05)
