"""Which columns a model leans on, and how, measured on rows that its folds did not see."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sapwood._auto.fitting.bench import Bench
from sapwood._auto.fitting.entries import Entry
from sapwood._auto.model.table_model import TableModel
from sapwood._core.arrays import Floats, Integers
from sapwood._core.keys import generator
from sapwood._table.columns import TableColumn
from sapwood._table.new_rows import Rows

_RANDOM_STREAM = 9
# The work is a number of rows to predict, so that it does not depend on the clock.
_ROWS_A_SECOND, _LEAST_WORK, _MOST_WORK, _SECONDS_A_ROW = 1500, 2000, 80_000, 2e-5
_USUAL_LETTERS, _USUAL_COLUMNS, _USUAL_CLASSES = 200, 300, 8
_MOST_MEASURED, _ROWS_TO_SHORTLIST, _FEWEST_ROWS, _MOST_SHUFFLES = 40, 16, 50, 3
_MOST_SHAPES, _POINTS, _LEVELS, _SHAPE_ROWS, _TAIL = 6, 16, 8, (10, 150), 0.01


class Shape(NamedTuple):
    column: int
    values: Floats
    answers: Floats
    """(values, outputs): the mean answer if every row had that value."""
    n_rows: int


class Influence(NamedTuple):
    measure: str
    """The error that rises: rmse, mae or log_loss."""
    error: float
    n_rows: int
    columns: Integers
    """Those that were measured, the most important first."""
    rises: Floats
    """In the error, when a column's cells are swapped for those of other rows."""
    doubts: Floats
    """Their standard errors."""
    shapes: list[Shape]


def influence_seconds(limit: float, threads: int) -> float:
    """About what measuring will take."""
    return _work(limit) * _SECONDS_A_ROW / min(threads, 2)


def _work(limit: float) -> float:
    return min(max(_ROWS_A_SECOND * limit, _LEAST_WORK), _MOST_WORK)


def measure_influence(
    model: TableModel, entries: Sequence[Entry], bench: Bench, limit: float
) -> Influence:
    letters = sum(len(cell or "") for cells in bench.rows.texts.values() for cell in cells[:100])
    dearness = 1 + letters / 100 / _USUAL_LETTERS + len(model.columns) / _USUAL_COLUMNS
    work = _work(limit) / (dearness + bench.n_outputs / _USUAL_CLASSES)
    witness = _Witness(model, entries, bench)
    columns = _shortlist(model, bench.rows.take(witness.rows[:1000]))
    influence = _rises(witness, columns, max(int(work / (len(columns) + 1)), _FEWEST_ROWS))
    is_clear = influence.rises > 2 * influence.doubts
    shaped = [at for at in influence.columns[is_clear] if model.columns[at].kind != "text"]
    n_rows = int(np.clip(work / 4 / (_MOST_SHAPES * _POINTS), *_SHAPE_ROWS))
    return influence._replace(shapes=_shapes(witness, shaped[:_MOST_SHAPES], n_rows))


class _Witness:
    """Answers for altered rows, each from the model of the fold that held the row out."""

    def __init__(self, model: TableModel, entries: Sequence[Entry], bench: Bench) -> None:
        self.model, self.bench, split = model, bench, bench.split
        self._entries = {entry.member.name: entry for entry in entries}
        places = np.flatnonzero(np.isin(split.fold_of, split.witnesses))
        places = generator(split.seed, _RANDOM_STREAM).permutation(places)[:_MOST_WORK]
        self.rows, self._folds = split.rows[places], split.fold_of[places]

    def answers(self, places: Integers, changes: Sequence[tuple[int, Integers]]) -> Floats:
        """(changes, places, ...). A change is a column, with a row to copy for each place."""
        bench, shape = self.bench, (self.bench.n_classes,) if self.bench.n_classes else ()
        answers = np.empty((len(changes), len(places), *shape))
        for fold in np.unique(self._folds[places]).tolist():
            own = np.flatnonzero(self._folds[places] == fold)
            model, plain = self._model_of(fold), bench.rows.take(self.rows[places[own]])
            values = np.tile(plain.values, (len(changes), 1, 1))
            texts = {at: [list(cells)] * len(changes) for at, cells in plain.texts.items()}
            for number, (column, donors) in enumerate(changes):
                values[number, :, column] = bench.rows.values[donors[own], column]
                if column in texts:
                    texts[column][number] = [bench.rows.texts[column][row] for row in donors[own]]
            joined = {at: [cell for each in texts[at] for cell in each] for at in texts}
            found = model.answer(Rows(values.reshape(-1, values.shape[2]), joined))
            answers[:, own] = found.reshape(len(changes), len(own), *shape)
        return answers

    def _model_of(self, fold: int) -> TableModel:
        model, bench, members = self.model, self.bench, []
        for member in model.members:
            own = self._entries[member.name].fold_bags.get(fold)
            bag = own or member.bag.of_fold(fold, len(bench.split.folds))
            members.append(replace(member, bag=bag))
        is_own = bench.split.times is not None and model.features is not bench.features
        features = bench.fold_features(fold) if is_own else model.features
        return replace(model, members=tuple(members), features=features)


def _shortlist(model: TableModel, rows: Rows) -> Integers:
    """Of a wide table, the columns that look the most promising."""
    if len(model.columns) <= _MOST_MEASURED:
        return np.arange(len(model.columns))
    if model.explained_by is not None:
        sizes = abs(model.take_apart(rows.take(slice(_ROWS_TO_SHORTLIST)))).sum(axis=(0, 1))[:-1]
    else:
        answers = model.answer(rows).reshape(len(rows.values), -1)
        ranks = rows.values.argsort(axis=0).argsort(axis=0)
        sizes = abs(ranks.T @ (answers - answers.mean(axis=0))).sum(axis=1)
    return np.sort(np.argsort(-sizes, kind="stable")[:_MOST_MEASURED])


def _rises(witness: _Witness, columns: Integers, n_answers: int) -> Influence:
    bench, n_rows = witness.bench, min(n_answers, len(witness.rows))
    n_shuffles, random = min(n_answers // n_rows, _MOST_SHUFFLES), generator(0, _RANDOM_STREAM)
    places = np.tile(np.arange(n_rows), n_shuffles)
    rows, metric = witness.rows[places], bench.metric
    changes = [(at, random.choice(witness.rows, len(rows))) for at in columns.tolist()]
    answers = witness.answers(places, [(0, rows), *changes])
    losses = np.array([metric.losses(bench.truth[rows], each) for each in answers])
    losses = losses.reshape(len(answers), n_shuffles, n_rows).mean(axis=1)
    shares = bench.weights[rows[:n_rows]] / bench.weights[rows[:n_rows]].sum()
    extra, scale = losses[1:] - losses[0], losses.max() or 1.0
    doubts = scale * np.linalg.norm((extra - (extra @ shares)[:, None]) / scale * shares, axis=1)
    measure = "log_loss" if bench.n_classes else "mae" if metric.name == "mae" else "rmse"
    finish: Callable[[Floats], Floats] = np.sqrt if measure == "rmse" else np.positive
    errors = finish(losses @ shares)
    rises = errors[1:] - errors[0]
    if measure == "rmse":
        doubts /= (errors[1:] + errors[0]).clip(1e-300)
    order = np.argsort(-rises, kind="stable")
    return Influence(
        measure, float(errors[0]), n_rows, columns[order], rises[order], doubts[order], []
    )


def _shapes(witness: _Witness, columns: list[int], n_rows: int) -> list[Shape]:
    bench, n_rows = witness.bench, min(n_rows, len(witness.rows))
    # So few rows, if drawn at random, would often be far too high or low, or all of a few classes.
    order = np.argsort(bench.truth[witness.rows], kind="stable")
    places = order[((np.arange(n_rows) + 0.5) * len(order) / n_rows).astype(int)]
    values, weights = bench.rows.values, bench.weights[witness.rows[places]]
    donors = {at: _typical(bench.columns[at], values[witness.rows, at]) for at in columns}
    changes = [
        (at, np.full(len(places), row)) for at in columns for row in witness.rows[donors[at]]
    ]
    if not changes:
        return []
    means = np.average(witness.answers(places, changes), axis=1, weights=weights)
    each = np.split(means.reshape(len(changes), -1), np.cumsum([*map(len, donors.values())]))
    shapes = (
        Shape(int(at), values[witness.rows[donors[at]], at], answers, n_rows)
        for at, answers in zip(columns, each, strict=False)
    )
    return [shape for shape in shapes if len(shape.values) > 1]


def _typical(column: TableColumn, values: Floats) -> Integers:
    """The places of some values to try: the commonest levels, or evenly spaced quantiles."""
    known = np.flatnonzero(np.isfinite(values))
    _, firsts, counts = np.unique(values[known], return_index=True, return_counts=True)
    if column.kind == "category":
        return known[firsts[np.argsort(-counts, kind="stable")[:_LEVELS]]]
    if len(firsts) <= _POINTS:
        return known[firsts]
    # A value that fills most rows, as zero often does, would take every point.
    below = np.minimum(counts, max(len(firsts) // 4, np.median(counts))).cumsum()
    ranks = np.linspace(_TAIL, 1 - _TAIL, _POINTS) * below[-1]
    return known[firsts[np.unique(np.searchsorted(below, ranks))]]
