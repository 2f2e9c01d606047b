"""The phases of a tree. Each is some *duties*, cut into at most one task for each thread."""

from sapwood._boosting.histogram.cuts import beats, score_of, search_column, set_totals
from sapwood._boosting.histogram.filling import complete, count_members, fill, member_of
from sapwood._boosting.histogram.job import CHUNK, Job
from sapwood._boosting.histogram.shards import (
    add_tree,
    divide,
    measure,
    normalise_shard,
    score,
    start_tree,
)
from sapwood._core.compile import inline, step
from sapwood._core.lanes import LANES
from sapwood._core.team import await_finish, await_task, claim, finish, open_phase

START, DIVIDE, DIVIDE_IDLE, MEASURE, ADD_TREE, NORMALISE, SCORE, FILL, SEARCH = (
    1 << bit for bit in range(9)
)

# The least work that is worth a task: in rows, and in additions to a histogram.
_ROWS_FOR_A_TASK, _ADDITIONS_FOR_A_TASK = 256, 3_000
# A share of the rows must add this many times as much as its histogram costs to clear and merge.
_ADDITIONS_FOR_A_SLOT = 4
# A band of columns should stay in the second-level cache from its filling to its search.
_SLOTS_IN_A_BAND = 2**14


@step
def assist(job: Job, seat: int) -> None:
    while await_task(job.work.board, seat):
        _perform(job, seat, seat)
        finish(job.work.board, seat)


@step
def _run(job: Job, duties: int, n_tasks: int) -> None:
    state, board = job.work.state[0], job.work.board
    state.duties, state.n_tasks = duties, n_tasks
    if n_tasks > 1:
        open_phase(board, n_tasks)
    for task in range(n_tasks):
        if not task or claim(board, task):
            _perform(job, task, 0)
            if task:
                finish(board, task)
    for task in range(1, n_tasks):
        await_finish(board, task)


@step
def _perform(job: Job, task: int, seat: int) -> None:
    work, state, duties = job.work, job.work.state[0], job.work.state[0].duties
    if duties & SEARCH:
        _search_columns(job, task, seat)
        return
    shards = work.threads * task // state.n_tasks, work.threads * (task + 1) // state.n_tasks
    for shard in range(shards[0], shards[1]):
        if duties & START:
            start_tree(job, shard)
        if duties & DIVIDE:
            divide(job, shard, False)
        if duties & DIVIDE_IDLE:
            divide(job, shard, True)
        if duties & MEASURE:
            measure(job, shard)
        if duties & ADD_TREE:
            add_tree(job, shard)
        if duties & NORMALISE:
            normalise_shard(job, shard)
        if duties & SCORE:
            score(job, shard)
    if duties & FILL:
        _fill_share(job, task, seat, shards)


@step
def pass_over(job: Job, duties: int, node: int, n_rows: int) -> None:
    """Perform duties on every shard. `n_rows` is about how many rows they will touch."""
    job.work.state[0].node = node
    _run(job, duties, min(max(n_rows // _ROWS_FOR_A_TASK, 1), job.work.threads))


@step
def add_up(job: Job, field: int, n_rows: int) -> float:
    """One of the sums of the last pass, over the chunks of so many rows in their order."""
    total = 0.0
    for chunk in range((n_rows + CHUNK - 1) // CHUNK):
        total += job.work.sums[chunk * LANES + field]
    return total


@step
def search(job: Job, built: int, derived: int, owed: int) -> None:
    """Fill one node's histogram, derive its sibling's unless that is -1, and find their splits.

    `owed` are duties on their parent that must come first. Often they can share a phase.
    """
    bins, work, state = job.bins, job.work, job.work.state[0]
    node, has_lists = work.shoots[built], state.n_direct < state.n_chosen
    slots = bins.n_slots * state.n_chosen // len(bins.bundles) + 1
    additions = node.count * (state.n_direct + has_lists * len(bins.lists) // work.n_rows)
    n_tasks = min(max((additions + 4 * slots) // _ADDITIONS_FOR_A_TASK, 1), work.threads)
    n_shares = min(max(additions // (_ADDITIONS_FOR_A_SLOT * slots), 1), n_tasks)
    # With few rows for so many slots, each thread had better fill the columns that it will search.
    is_by_column = 2 * n_shares <= n_tasks or slots > 2 * _SLOTS_IN_A_BAND * n_tasks
    state.n_shares = n_shares if has_lists or not is_by_column else 0
    state.built, state.derived = built, derived
    if owed and state.n_shares < work.threads:
        pass_over(job, owed, node.parent, work.shoots[node.parent].count)
        owed = 0
    if state.n_shares:
        state.node = node.parent
        _run(job, owed | FILL, state.n_shares)
    if derived < 0 and state.n_shares:
        node.gradient = node.hessian = 0
        for share in range(state.n_shares):
            node.gradient += work.totals[share * LANES + 2]
            node.hessian += work.totals[share * LANES + 3]
        set_totals(job.rules, node)
    elif derived < 0:  # a node without a sibling learns its sums from filling any one column
        fill(job, 0, node.histogram, (0, work.threads), 0, 1)
        node.gradient, node.hessian = work.totals[0], work.totals[1]
        set_totals(job.rules, node)
    n_tasks = min(n_tasks, state.n_chosen)
    _run(job, SEARCH, n_tasks)

    for which in range(2 if derived >= 0 else 1):
        node = work.shoots[derived if which else built]
        for task in range(n_tasks):
            found = work.candidates[2 * task + which]
            if beats(found.gain, found.column, node):
                node.gain, node.column, node.cut = found.gain, found.column, found.cut
                node.variant, node.left_gradient = found.variant, found.left_gradient
                node.left_hessian = found.left_hessian


@inline
def _fill_share(job: Job, share: int, seat: int, shards: tuple[int, int]) -> None:
    work, state = job.work, job.work.state[0]
    at = share * 2 * job.bins.n_slots if state.n_shares > 1 else work.shoots[state.built].histogram
    fill(job, seat, at, shards, 0, state.n_chosen)
    totals = work.totals
    totals[share * LANES + 2], totals[share * LANES + 3] = (
        totals[seat * LANES],
        totals[seat * LANES + 1],
    )


@inline
def _search_columns(job: Job, task: int, seat: int) -> None:
    bins, work, state = job.bins, job.work, job.work.state[0]
    first = state.n_chosen * task // state.n_tasks
    last = state.n_chosen * (task + 1) // state.n_tasks
    work.candidates[2 * task].gain = work.candidates[2 * task + 1].gain = 0.0
    built, derived = work.shoots[state.built], work.shoots[max(state.derived, 0)]
    scores = score_of(job.rules, built), score_of(job.rules, derived)
    wanted = built.is_wanted, state.derived >= 0 and derived.is_wanted
    band = _SLOTS_IN_A_BAND * len(bins.bundles) // bins.n_slots + 1
    filled = last if state.n_shares else first
    for place in range(first, last):
        if place == filled:
            filled = min(place + band, last)
            fill(job, seat, built.histogram, (0, work.threads), place, filled)
        for member in range(count_members(work.chosen[place])):
            index = member_of(work.chosen[place], member)
            complete(job, bins.columns[index], state.n_shares, place >= state.n_direct)
            for which in range(2):
                if wanted[which] and work.allowed[which * len(bins.columns) + index]:
                    node, best = derived if which else built, work.candidates[2 * task + which]
                    search_column(job, seat, node, scores[which], index, best)
