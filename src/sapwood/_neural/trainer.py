"""A network in training: it owns the kernel's memory and threads."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from sapwood._core.arrays import Array, Floats, Integers
from sapwood._core.lanes import aligned
from sapwood._core.team import Team
from sapwood._core.threads import raise_if_stopped
from sapwood._data.lines import Lines
from sapwood._neural.epochs import ANSWER, ASSIST, LEARN, perform, shuffle
from sapwood._neural.job import (
    ADAM,
    GRADIENT_ONLY,
    STATE,
    STRIP,
    Columns,
    Job,
    Problem,
    Rules,
    lay_out,
    matrices,
)
from sapwood._neural.products import ROW_STEP, round_up

# Each chunk visits every weight, so wide rows, which are mostly sparse, come in larger ones.
_LEAST_CHUNK, _MOST_CHUNK, _FEATURES_A_ROW = 256, 4096, 4
# Work is counted in multiplications of a dense product.
_WORK_A_STORED_VALUE, _WORK_A_WEIGHT = 3, 16
# A task must be worth the traffic: every step moves weights and activations between cores.
_WORK_A_TASK, _WORK_A_CALL = 6_000_000, 1_000_000_000


class Trainer:
    """Use it in a `with` block. It computes in the number type of `rows`.

    `weights`, `velocity`, `energy` and `gradient` are lists of views into the kernel's memory: a
    matrix for each layer, whose last row belongs to the biases.
    """

    def __init__(
        self,
        sizes: Sequence[int],
        rules: Rules,
        rows: Lines,
        targets: Array,
        row_weights: Floats,
        split: tuple[Integers, Integers],
        threads: int,
    ) -> None:
        self.train, self.held_out = split
        dtype, is_dense = rows.values.dtype, not len(rows.starts)
        self.targets, self.row_weights, self.rules = targets, row_weights, rules
        chunk = min(max(sizes[0] // _FEATURES_A_ROW, _LEAST_CHUNK), _MOST_CHUNK, rules.batch_size)
        chunk = round_up(chunk, ROW_STEP)
        records = lay_out(sizes, chunk, is_dense=is_dense)
        layers, total = records[:-1], records[-1]
        work = _work(layers, rows, chunk)
        n_tasks = max(1, min(threads, work // _WORK_A_TASK))
        self._chunks_a_call = max(1, _WORK_A_CALL // work)
        self._team = Team(n_tasks, lambda seat: perform(self._job, ASSIST, seat, 0))

        def like_weights(is_needed: bool) -> Array:
            return aligned(total["weights"] if is_needed else 0, dtype)

        takes_steps = rules.solver != GRADIENT_ONLY
        order = np.concatenate(split, dtype=np.int64)
        targets = np.ascontiguousarray(targets, dtype).reshape(-1)
        self._job = job = Job(
            rules=rules,
            problem=Problem(rows, targets, row_weights, order, len(self.train)),
            layers=layers,
            weights=like_weights(True),
            transposed=aligned(total["transposed"], dtype),
            velocity=like_weights(takes_steps),
            energy=like_weights(rules.solver == ADAM),
            gradient=like_weights(not takes_steps or rules.batch_size > chunk),
            units=aligned(total["outputs"], dtype),
            strips=aligned(n_tasks * STRIP * layers["stride"].max(), dtype),
            columns=_room_for_columns(rows, chunk, n_tasks),
            one=np.ones(1, dtype),
            losses=np.zeros(chunk),
            squares=np.zeros(total["squares"]),
            answers=np.zeros((len(self.held_out), sizes[-1]), dtype),
            state=np.zeros(1, STATE),
            board=self._team.board,
            n_tasks=int(n_tasks),
        )
        self.state = job.state[0]
        self.weights, self.velocity, self.energy, self.gradient = (
            matrices(layers, flat) if len(flat) else []
            for flat in (job.weights, job.velocity, job.energy, job.gradient)
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: Any) -> None:
        self._team.dismiss()

    def shuffle(self, seed: int, label: int) -> None:
        shuffle(self._job.problem.order, self.train, seed, label)

    def learn(self, rate: float = 0.0) -> float:
        """Pass over the training rows once. Returns their mean loss, with the penalty."""
        self.state["rate"], self.state["loss"] = rate, 0
        self._perform(LEARN, 0, len(self.train))
        return float(self.state["loss"]) / len(self.train)

    def answer(self) -> Floats:
        """The output sums of the held-out rows."""
        self._perform(ANSWER, len(self.train), len(self._job.problem.order))
        return self._job.answers.astype(np.float64)

    def _perform(self, request: int, first: int, end: int) -> None:
        while first < end:
            raise_if_stopped()
            self._team.rouse()
            first = perform(self._job, request, first, self._chunks_a_call)


def _work(layers: Array, rows: Lines, chunk: int) -> int:
    """Of one chunk."""
    cells = layers["fan_in"] * layers["stride"]
    values = len(rows.values) / rows.n_lines * (_WORK_A_STORED_VALUE if len(rows.starts) else 1)
    a_row = 2 * values * layers["stride"][0] + 3 * cells[1:].sum()
    return int(chunk * a_row + _WORK_A_WEIGHT * cells.sum())


def _room_for_columns(rows: Lines, chunk: int, n_tasks: int) -> Columns:
    most = int(np.sort(np.diff(rows.starts))[-chunk:].sum()) if len(rows.starts) else 0
    return Columns(
        np.empty(rows.length + STRIP * n_tasks if len(rows.starts) else 0, np.int64),
        np.empty(most * n_tasks, np.uint32),
        np.empty(most * n_tasks, rows.values.dtype),
    )


def assign(targets: list[Array], sources: Sequence[Array]) -> None:
    """Copy matrices into a trainer's views."""
    for target, source in zip(targets, sources, strict=True):
        target[...] = source
