"""The main job: the best model for a table, and how good it really is."""

from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import TYPE_CHECKING, Any

from sapwood._auto.metrics import Task
from sapwood._auto.problem import pose
from sapwood._table.sheet import Options

if TYPE_CHECKING:
    from sapwood._auto.contest import Comparison


def compare(
    table: Any,
    target: str,
    *,
    task: Task | None = None,
    metric: str | None = None,
    cv: int = 5,
    drop: str | Iterable[str] = (),
    keep: str | Iterable[str] = (),
    n_jobs: int | None = None,
    random_state: int = 0,
    types: Mapping[str, str] | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    sheet: str | int | None = None,
    header_row: int | None = None,
) -> "Comparison":
    """Score a baseline, linear models, a tree and forests on the same folds, and keep the best.

    Parameters
    ----------
    table : path, pandas.DataFrame or polars.DataFrame
        Anything that `read_table` reads. Text, dates and missing values need no preparation.
    target : str
        The column to predict. Rows without it are dropped and counted.
    task : {"regression", "classification"}, optional
        By default it follows from `metric`, or else from the target's values.
    metric : {"rmse", "mae", "r2", "log_loss", "accuracy", "roc_auc"}, optional
        By default "rmse" for regression and "log_loss" for classes.
    cv : int, default=5
        The number of folds. They are shuffled and stratified, and keep repeated rows together.
    drop : str or list of str, optional
        Columns that the models must not use.
    keep : str or list of str, optional
        Columns to use even if they look like identifiers, constants or copies of the target.
    n_jobs : int, optional
        The number of threads. None and -1 mean every usable core. It never changes the result.
    random_state : int, default=0
        The seed of the folds and of the models.
    types, encoding, separator, sheet, header_row : optional
        As for `read_table`.

    Returns
    -------
    Comparison
        With `estimate`, `leaderboard`, `findings`, `model` and `models`.

    Raises
    ------
    ValueError
        If the table cannot be read or judged. The message names the cause.

    Examples
    --------
    >>> result = sapwood.compare("examples/penguins.csv", target="species")
    >>> sapwood.save(result.model, "penguins.sapwood")
    """
    if not (isinstance(cv, Integral) and cv >= 2):
        raise ValueError(f"cv must be a number of folds, 2 or more. Got {cv!r}.")
    if not (n_jobs is None or (isinstance(n_jobs, Integral) and n_jobs != 0)):
        raise ValueError(f"n_jobs must be a non-zero integer. Got {n_jobs!r}.")
    if not (isinstance(random_state, Integral) and 0 <= random_state < 2**32):
        raise ValueError(f"random_state must be an integer in [0, 2**32). Got {random_state!r}.")
    options = Options(encoding, separator, sheet, header_row, types)
    named = _names(drop), _names(keep)
    problem = pose(table, str(target), task, metric, int(cv), *named, options, n_jobs)

    from sapwood._auto.contest import run_contest  # the learners take over a second to import

    return run_contest(problem, int(cv), n_jobs, int(random_state))


def _names(given: str | Iterable[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(map(str, given))
