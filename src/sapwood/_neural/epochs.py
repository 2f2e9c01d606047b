"""The training kernel, for the leader of a team and for its helpers.

Threads share a chunk's rows in the first phase and the weights in the second. No sum is split
between them, so their number cannot change a bit.
"""

import math

from sapwood._core.arrays import Integers
from sapwood._core.borrowing import borrow
from sapwood._core.compile import inline, kernel, step
from sapwood._core.keys import deal, derive
from sapwood._core.team import await_finish, await_task, claim, finish, open_phase
from sapwood._neural.forward import go_back, go_forward, keep_answers
from sapwood._neural.job import ADAM, Job
from sapwood._neural.products import ROW_STEP
from sapwood._neural.updates import transpose, update_share

ASSIST, LEARN, ANSWER, _UPDATE = range(4)


@kernel
def perform(job: Job, request: int, first: int, n_chunks: int) -> int:
    """Learn from, or answer for, the rows from place `first` of the order. Returns where it ended.

    A helper gives its seat as `first`.
    """
    job = borrow(job)
    if request == ASSIST:
        while await_task(job.board, first):
            _serve(job, first)
            finish(job.board, first)
        return first
    if first == 0:
        for index in range(1, len(job.layers)):
            transpose(job, index, 0, job.layers[index].fan_in)
    end = job.problem.n_train if request == LEARN else len(job.problem.order)
    while first < end and n_chunks:
        job.state[0].first = first
        if request == LEARN:
            _learn(job)
        else:
            job.state[0].count = min(len(job.losses), end - first)
            _run(job, ANSWER)
        first, n_chunks = first + job.state[0].count, n_chunks - 1
    return first


@kernel
def shuffle(order: Integers, rows: Integers, seed: int, label: int) -> None:
    """Put `rows` at the front of `order`, in a sequence that only the seed and label decide."""
    deal(rows, order, len(rows), derive(seed, label))


@inline
def _learn(job: Job) -> None:
    rules, state = job.rules, job.state[0]
    begin = state.first - state.first % rules.batch_size
    end = min(begin + rules.batch_size, job.problem.n_train)
    state.count = min(len(job.losses), end - state.first)
    state.opens, state.closes = state.first == begin, state.first + state.count == end
    if state.closes:
        state.n_steps += 1
        state.share, state.step_size = 1 / (end - begin), state.rate
        if rules.solver == ADAM:
            age = float(state.n_steps)
            state.step_size *= math.sqrt(1 - rules.beta_2**age) / (1 - rules.momentum**age)
    _run(job, LEARN)
    _run(job, _UPDATE)
    loss = 0.0
    for row in range(state.count):
        loss += job.losses[row]
    for strip in range(len(job.squares) if state.closes else 0):
        loss += 0.5 * rules.penalty * job.squares[strip]
    state.loss += loss
    if state.closes and state.n_steps == 1:
        state.first_loss = state.loss * state.share


@step
def _run(job: Job, duty: int) -> None:
    job.state[0].duty = duty
    if job.n_tasks > 1:
        open_phase(job.board, job.n_tasks)
    for task in range(job.n_tasks):
        if not task or claim(job.board, task):
            _serve(job, task)
            if task:
                finish(job.board, task)
    for task in range(1, job.n_tasks):
        await_finish(job.board, task)


@step
def _serve(job: Job, task: int) -> None:
    state = job.state[0]
    if state.duty == _UPDATE:
        update_share(job, task)
        return
    n_tiles = (state.count + ROW_STEP - 1) // ROW_STEP
    begin = n_tiles * task // job.n_tasks * ROW_STEP
    end = min(n_tiles * (task + 1) // job.n_tasks * ROW_STEP, state.count)
    go_forward(job, begin, end)
    if state.duty == LEARN:
        go_back(job, begin, end)
    else:
        keep_answers(job, begin, end)
