"""Stochastic gradient descent: prepare a batch of rows, and share its learners among threads."""

import math
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from sapwood._core.arrays import Floats, Integers, Matrix, read_only
from sapwood._core.lanes import LANES, aligned
from sapwood._core.threads import blocks, raise_if_stopped, run, stop_flag
from sapwood._data.design import by_rows
from sapwood._data.folds import Fold
from sapwood._data.lines import Lines
from sapwood._data.numeric import SMALLEST_SQUARE, OutOfRange
from sapwood._linear.descent.epochs import run_epochs
from sapwood._linear.descent.job import (
    DIVERGED,
    NO_CLASS,
    WAITING,
    Learners,
    Plan,
    Position,
    Scratch,
    Table,
)
from sapwood._linear.descent.retreat import retreat
from sapwood._linear.descent.row_losses import OF_CLASSES
from sapwood._linear.descent.scaling import LEAST_SHARE, Scaling, about_centre, measure
from sapwood._linear.descent.schedules import choose_schedule, rate_unit

_LEAST_BLOCK_ROWS = 32
_CELLS_A_COLUMN = 3  # with so many stored values, a pass over the columns hardly shows
_FARTHEST_MEAN = 1e3
_LEAST_ADAPTIVE_RATE = 1e-6
_CELLS_A_ROW = 50
_THREADED_CELLS, _LONG_CELLS = 1e6, 2e8
_NEVER = 2**62
_NO_ROWS, _NOTHING = np.zeros(0, np.int64), np.zeros(0)


class Settings(Protocol):
    """The estimators' parameters that the descent reads."""

    loss: str
    penalty: str | None
    alpha: float
    l1_ratio: float | None
    fit_intercept: bool
    max_iter: int
    tol: float | None
    shuffle: bool
    verbose: int
    epsilon: float
    learning_rate: str
    eta0: float
    power_t: float
    n_iter_no_change: int
    average: bool | int


class Batch(NamedTuple):
    X: Matrix
    y: Floats
    """For classes, their numbers."""
    weights: Floats | None
    """All above zero, or None for equal ones."""
    labels: Floats
    """Each learner's class, or `NO_CLASS`."""
    fold: Fold | None
    """To stop early by its test rows."""


@dataclass(frozen=True)
class Progress:
    """All that one call leaves for the next."""

    latest: Position
    mean: Position | None
    """Of the last `n_averaged` steps, if there are any."""
    n_averaged: int
    next_step: int
    scaling: Scaling


class Outcome(NamedTuple):
    progress: Progress
    n_epochs: int
    has_settled: bool


def descend(
    settings: Settings, batch: Batch, start: Progress, seed: int, threads: int, *, is_whole: bool
) -> Outcome:
    """Go on from `start`, which is left as it is. A NaN intercept is one to be chosen.

    A part of a fit is one epoch. A whole fit ends on the mean over the end of its last epoch,
    which lacks the noise of the last few steps, unless that would spoil an L1 penalty's zeros.
    """
    table, origin, scaling, row_size = _prepare(settings, batch, start, threads)
    plan = _plan(settings, table, start, scaling, row_size, seed, batch.labels[0] == NO_CLASS)
    plan = plan._replace(smooths=is_whole and not settings.average and not plan.l1)
    max_epochs = int(settings.max_iter) if is_whole else 1
    columns = scaling.columns
    n_learners, n_columns = len(batch.labels), len(origin)
    latest = _copy(start.latest)
    mean = _copy(start.mean or start.latest) if settings.average else None
    outgrown = start.scaling.outgrown_by(scaling, is_centred=settings.fit_intercept)
    if len(outgrown.columns):
        for position in filter(None, (latest, mean)):
            retreat(position, outgrown, batch.X, batch.labels, table, plan, threads)

    def learn(part: slice) -> Learners:
        learners = _new_learners(batch.labels[part], len(table.gain), plan)
        pairs = [(latest, learners.coef, learners.level)]
        if mean:
            pairs.append((mean, learners.mean_coef, learners.mean_level))
        for position, coef, level in pairs:
            coef[:, :n_columns] = position.coef[part].take(columns, axis=1)
            level[:] = position.intercept[part] + (coef[:, :n_columns] * origin).sum(axis=1)
            level[np.isnan(level)] = scaling.target[0]
        _run(table, plan, learners, max_epochs, bool(settings.verbose))
        if plan.smooths:
            pairs = [(latest, learners.mean_coef, learners.mean_level)]
        for position, coef, level in pairs:
            for whole, used in zip(position.coef[part], coef, strict=True):
                whole[columns] = used[:n_columns]
            position.intercept[part] = level - (coef[:, :n_columns] * origin).sum(axis=1)
        return learners

    forced_blocks = min(1, 2 * plan.l2 * plan.schedule.plain)  # by a strong penalty, for each step
    cells = len(table.rows.values) + (_CELLS_A_ROW + forced_blocks * n_columns) * len(table.y)
    cells *= n_learners * max_epochs
    parts = blocks(n_learners, -(-n_learners // (threads if cells > _THREADED_CELLS else 1)))
    teams = run(learn, parts, threads, long=cells > _LONG_CELLS)

    n_epochs = int(max(team.epochs.max() for team in teams))
    next_step = start.next_step + n_epochs * len(table.y)
    last_step = start.next_step + n_epochs * len(table.train) - 1
    n_averaged = max(0, last_step + 1 - plan.average_from)
    if mean and n_averaged:
        # A learner that settled before the average began has only its last step.
        steps = np.concatenate([team.epochs for team in teams]) * len(table.train)
        early = start.next_step + steps <= plan.average_from
        mean.coef[early], mean.intercept[early] = latest.coef[early], latest.intercept[early]
    progress = Progress(latest, mean if n_averaged else None, n_averaged, next_step, scaling)
    return Outcome(progress, n_epochs, not any(WAITING in team.status for team in teams))


def _copy(position: Position) -> Position:
    return Position(position.coef.copy(), position.intercept.copy())


def _run(table: Table, plan: Plan, learners: Learners, max_epochs: int, verbose: bool) -> None:
    width = len(table.gain)
    lag = aligned(width) if plan.average_from < _NEVER else _NOTHING
    scratch = Scratch(np.zeros(len(table.train), np.int64), aligned(width), lag)
    for epochs in blocks(max_epochs, 1) if verbose else [slice(0, max_epochs)]:
        waiting = np.flatnonzero(learners.status == WAITING) if verbose else ()
        run_epochs(table, plan, learners, scratch, epochs.start, epochs.stop, stop_flag())
        raise_if_stopped()
        if DIVERGED in learners.status:
            raise ValueError(
                f"The descent diverged: it overflowed in epoch {learners.epochs.max():.0f}."
                " Rescale X, y and the weights, or start from smaller coefficients."
            )
        for learner in waiting:
            label, objective = learners.label[learner], learners.objective[learner]
            whose = "" if label == NO_CLASS else f", class number {label:.0f}"
            what = "held-out error" if len(table.held) else "objective"
            print(f"Epoch {epochs.stop}{whose}: {what} {objective:.6g}")
        if WAITING not in learners.status:
            return


def _new_learners(labels: Floats, width: int, plan: Plan) -> Learners:
    def vectors(are_used: bool) -> Floats:
        return (aligned(len(labels) * width) if are_used else _NOTHING).reshape(-1, width)

    level, mean_level, *notes = np.zeros((10, len(labels)))
    mean = vectors(plan.smooths or plan.average_from < _NEVER)
    l1 = vectors(plan.l1 > 0), vectors(plan.l1 > 0)
    learners = Learners(labels, vectors(True), level, mean, mean_level, *l1, *notes)
    learners.best[:], learners.slowdown[:] = math.inf, 1
    return learners


def _prepare(
    settings: Settings, batch: Batch, start: Progress, threads: int
) -> tuple[Table, Floats, Scaling, float]:
    """The table; its centre in the user's units; the scaling; a scaled row's mean square length."""
    rows, columns = _used_columns(Lines.of(by_rows(batch.X)), start)
    weights = np.ones(rows.n_lines) if batch.weights is None else np.array(batch.weights)
    try:
        moments = measure(rows, weights, threads)
    except OutOfRange as error:
        raise OutOfRange(int(columns[error.column])) from None
    is_full = moments[2] == 1
    y = read_only(np.ascontiguousarray(batch.y, np.float64))
    is_regression = batch.labels[0] == NO_CLASS
    scaling = start.scaling.after(columns, moments, y if is_regression else None, weights)

    origin, squares = about_centre(scaling.moments, settings.fit_intercept)
    filled = scaling.moments[2]
    varies = squares > SMALLEST_SQUARE
    if not (settings.penalty and settings.alpha):  # a penalty would leave such a column unused
        vanishes = (filled > 0) & ~varies & (origin * origin <= SMALLEST_SQUARE)
        if vanishes.any():
            raise OutOfRange(int(columns[vanishes.argmax()]))
    width = -(-len(columns) // LANES) * LANES
    centre, gain = aligned(2 * width).reshape(2, width)
    centre[: len(columns)], gain[: len(columns)] = origin, 1
    shares = np.minimum(filled / LEAST_SHARE, 1) * varies
    np.divide(shares, squares, out=gain[: len(columns)], where=varies)
    if len(rows.starts):
        # Sparse rows are centred by sums, which a far mean would cancel. Its column has no zeros.
        is_far = is_full & (origin * origin > _FARTHEST_MEAN**2 * squares)
        if is_far.any():
            shift = origin * is_far
            rows = rows._replace(values=read_only(rows.values - shift[rows.places]))
            centre[: len(columns)] -= shift

    # A weight counts as copies of its row, so only its size against the mean weight matters.
    n_rows, total, norm = scaling.weights
    unevenness = n_rows * (norm / total) ** 2
    is_plain = batch.weights is None and n_rows == total
    relative = _NOTHING if is_plain else weights * (n_rows / total)
    train, held = batch.fold or (np.arange(len(y)), _NO_ROWS)
    table = Table(rows, y, relative, train, held, centre, gain)
    return table, origin, scaling, float((1 + shares.sum()) * unevenness)


def _used_columns(rows: Lines, start: Progress) -> tuple[Lines, Integers]:
    """Drop the sparse columns that have never held anything, as most do after hashing."""
    is_narrow = _CELLS_A_COLUMN * rows.length < len(rows.values)
    if not len(rows.starts) or is_narrow or len(start.scaling.columns) == rows.length:
        return rows, np.arange(rows.length)
    is_used = np.logical_or.reduce(start.latest.coef != 0)
    is_used[rows.places] = is_used[start.scaling.columns] = is_used[0] = True
    columns = np.flatnonzero(is_used)
    if len(columns) == rows.length:
        return rows, columns
    renamed = np.empty(rows.length, np.uint32)
    renamed[columns] = np.arange(len(columns))
    return rows._replace(places=read_only(renamed[rows.places]), length=len(columns)), columns


def _plan(
    settings: Settings,
    table: Table,
    start: Progress,
    scaling: Scaling,
    row_size: float,
    seed: int,
    is_regression: bool,
) -> Plan:
    rows, name, epsilon = table.rows, settings.learning_rate, float(settings.epsilon)
    alpha, eta0, power_t = float(settings.alpha), float(settings.eta0), float(settings.power_t)
    strength = alpha if settings.penalty else 0.0
    l1_ratio = settings.l1_ratio if settings.penalty == "elasticnet" else settings.penalty == "l1"
    l1 = strength * float(l1_ratio or 0)
    unit = rate_unit(settings.loss, epsilon, float(scaling.target[1])) if is_regression else 1.0
    average_from = max(int(settings.average), start.next_step) - start.n_averaged
    cells = rows.length * rows.n_lines
    return Plan(
        loss=OF_CLASSES[settings.loss],
        epsilon=epsilon,
        l2=strength - l1,
        l1=l1,
        fit_intercept=bool(settings.fit_intercept),
        schedule=choose_schedule(name, eta0, power_t, alpha, l1 > 0, row_size, unit),
        is_pa2=name == "pa2",
        block_rows=max(_LEAST_BLOCK_ROWS, _CELLS_A_COLUMN * cells // (1 + len(rows.values))),
        first_step=start.next_step,
        average_from=average_from if settings.average else _NEVER,
        smooths=False,
        shuffle=bool(settings.shuffle),
        seed=seed,
        tol=math.nan if settings.tol is None else float(settings.tol),
        patience=int(settings.n_iter_no_change),
        least_slowdown=_LEAST_ADAPTIVE_RATE / eta0 if name == "adaptive" else 1.0,
        held_scale=_held_scale(table, is_regression) if len(table.held) else 1.0,
    )


def _held_scale(table: Table, is_regression: bool) -> float:
    y = table.y[table.held]
    weights = table.weights[table.held] if len(table.weights) else np.ones(len(y))
    if not is_regression:
        return float(weights.sum())
    return float((weights * (y - np.average(y, weights=weights)) ** 2).sum() or table.y.var() or 1)
