"""Each pass over the rows, for one shard."""

from typing import Any

from sapwood._boosting.histogram.job import CHUNK, Job, rows_of
from sapwood._core.bits import count_ones
from sapwood._core.borrowing import tail
from sapwood._core.compile import inline, step
from sapwood._core.keys import derive, fraction
from sapwood._core.lanes import LANES, compress, load, store
from sapwood._core.losses import differentiate, normalise, sum_losses
from sapwood._data.ranks import rank_at

# The fields of `Work.sums`
SIZE, HESSIAN, GRADIENT, WEIGHT = range(4)
LOSS = 0


@inline
def _own_chunks(job: Job, shard: int, begin: int, end: int) -> Any:
    return range(begin + shard * CHUNK, end, job.work.threads * CHUNK)


@step
def start_tree(job: Job, shard: int) -> None:
    """Take the derivatives, draw the sample, and list the root's rows."""
    work, state, share = job.work, job.work.state[0], job.rules.row_share
    first, key = shard * (len(work.rows) // work.threads), state.key
    rows, idle, count, n_idle = tail(work.rows, first), tail(work.spare_rows, first), 0, 0
    for begin in _own_chunks(job, shard, 0, work.n_train):
        end, at = min(begin + CHUNK, work.n_train), begin // CHUNK * LANES
        work.sums[at + SIZE], work.sums[at + HESSIAN] = differentiate(
            job.response, state.output, begin, end
        )
        if share == 1:
            for i in range(end - begin):
                rows[count + i] = begin + i
            count += end - begin
        for row in range(begin, end if share < 1 else 0):
            rows[count] = idle[n_idle] = row
            is_drawn = fraction(derive(key, row)) < share
            count, n_idle = count + is_drawn, n_idle + (not is_drawn)
    _copy(idle, tail(rows, count), n_idle)
    for begin in _own_chunks(job, shard, work.n_train, work.n_rows):
        for row in range(begin, min(begin + CHUNK, work.n_rows)):
            rows[count + n_idle] = row
            n_idle += 1
    root = rows_of(work, shard, 0)
    root.start, root.count, root.idle_start, root.idle_count = first, count, first + count, n_idle


@step
def measure(job: Job, shard: int) -> None:
    """Fill all four sums, for the rows of `state.node`."""
    work, pairs, weights = job.work, job.response.pairs, job.response.weights
    own, rows = rows_of(work, shard, work.state[0].node), work.rows
    i, end = own.start, own.start + own.count
    for begin in _own_chunks(job, shard, 0, work.n_train):
        size = hessian = gradient = weight = 0.0
        while i < end and rows[i] < begin + CHUNK:
            row, i = rows[i], i + 1
            size, hessian = size + abs(pairs[2 * row]), hessian + pairs[2 * row + 1]
            gradient = gradient + pairs[2 * row]
            weight = weight + (weights[row] if len(weights) else 1.0)
        sums = tail(work.sums, begin // CHUNK * LANES)
        sums[SIZE], sums[HESSIAN], sums[GRADIENT], sums[WEIGHT] = size, hessian, gradient, weight


@step
def normalise_shard(job: Job, shard: int) -> None:
    for begin in _own_chunks(job, shard, 0, job.work.n_rows):
        normalise(job.response, begin, min(begin + CHUNK, job.work.n_rows))


@inline
def scored_rows(job: Job) -> tuple[int, int]:
    work = job.work
    return (work.n_train, work.n_rows) if work.state[0].node else (0, work.n_train)


@step
def score(job: Job, shard: int) -> None:
    first, last = scored_rows(job)
    for begin in _own_chunks(job, shard, first, last):
        loss = sum_losses(job.response, job.response.weights, begin, min(begin + CHUNK, last))
        job.work.sums[(begin - first) // CHUNK * LANES + LOSS] = loss


@step
def divide(job: Job, shard: int, is_idle: bool) -> None:
    """Send the sampled or the idle rows of `state.node` to its children, by `work.sides`."""
    work, index = job.work, job.work.state[0].node
    own, column = rows_of(work, shard, index), job.bins.columns[work.shoots[index].column]
    left = rows_of(work, shard, work.nodes[index].child)
    right = rows_of(work, shard, work.nodes[index].child + 1)
    start, count = (own.idle_start, own.idle_count) if is_idle else (own.start, own.count)
    rows = tail(work.rows, start)
    spare = tail(work.spare_rows, shard * (len(work.rows) // work.threads))
    n_left = _partition(job, column, rows, count, spare)
    if is_idle:
        left.idle_start, left.idle_count = start, n_left
        right.idle_start, right.idle_count = start + n_left, count - n_left
    else:
        left.start = start
        left.count = n_left
        right.start = start + n_left
        right.count = count - n_left


@inline
def _partition(job: Job, column: Any, rows: Any, count: int, spare: Any) -> int:
    """Stable, so that each node's rows keep rising. Returns how many go left."""
    cells = tail(job.bins.by_column, column.start)
    sides = job.work.sides
    stride = column.stride
    mask = column.mask
    n_right, whole = 0, count & -LANES if stride == 1 else 0
    for i in range(0, whole, LANES):
        right = 0
        for lane in range(LANES - 1, -1, -1):
            right = 2 * right + sides[cells[rows[i + lane]]]
        these = load(rows, i)
        store(rows, i - n_right, compress(these, ~right))
        store(spare, n_right, compress(these, right))
        n_right += count_ones(right)
    for i in range(whole, count):
        rows[i - n_right] = spare[n_right] = row = rows[i]
        n_right += sides[rank_at(cells, 0, stride, mask, row)]
    _copy(spare, tail(rows, count - n_right), n_right)
    return count - n_right


@step
def _copy(source: Any, target: Any, count: int) -> None:
    for i in range(0, count & -LANES, LANES):
        store(target, i, load(source, i))
    for i in range(count & -LANES, count):
        target[i] = source[i]


@step
def add_tree(job: Job, shard: int) -> None:
    """Add the leaves' values to the raw predictions."""
    work, state, rows = job.work, job.work.state[0], job.work.rows
    raw = tail(job.response.raw, state.output * len(job.response.y))
    for index in range(state.n_nodes):
        if work.nodes[index].child < 0:
            own, value = rows_of(work, shard, index), work.values[index]
            for i in range(own.start, own.start + own.count):
                raw[rows[i]] += value
            for i in range(own.idle_start, own.idle_start + own.idle_count):
                raw[rows[i]] += value
