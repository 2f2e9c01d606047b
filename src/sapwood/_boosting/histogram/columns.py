"""Which columns a tree, and each of its nodes, may try."""

import math

from sapwood._boosting.histogram.job import Job
from sapwood._core.arrays import Array
from sapwood._core.borrowing import tail
from sapwood._core.compile import inline, step
from sapwood._core.keys import below, derive
from sapwood._data.bins import LISTED


@step
def choose_for_tree(job: Job, key: int) -> None:
    """Draw `work.in_tree`, and list in `work.chosen` the bundles that hold those columns."""
    bundles = job.bins.bundles
    work = job.work
    state = job.work.state[0]
    n_columns = len(job.bins.columns)
    wanted, in_tree = job.rules.columns_a_tree, work.in_tree
    for column in range(n_columns):
        in_tree[column] = work.allowed[column] = work.allowed[n_columns + column] = is_drawn = (
            _is_drawn(key, column, wanted, n_columns - column)
        )
        wanted -= is_drawn
    state.n_chosen = state.n_direct = 0
    for index in range(len(bundles)):
        bundle = bundles[index]
        if in_tree[bundle.low] or (bundle.high >= 0 and in_tree[bundle.high]):
            work.chosen[state.n_chosen] = bundle
            state.n_chosen += 1
            state.n_direct += bundle.place != LISTED


@inline
def _is_drawn(key: int, index: int, wanted: int, remaining: int) -> bool:
    """Going through the items in order, this draws a subset of exactly the size wanted."""
    return wanted == remaining or below(derive(key, index), remaining) < wanted


@step
def choose_for_node(job: Job, index: int, which: int) -> None:
    """Fill row `which` of `work.allowed`."""
    rules, work, n_columns = job.rules, job.work, len(job.bins.columns)
    is_restricted = rules.most_interacting < n_columns or len(rules.groups) > 0
    if not is_restricted and rules.column_share_a_node == 1:
        return
    allowed, remaining = tail(work.allowed, which * n_columns), 0
    for column in range(n_columns):
        allowed[column] = not is_restricted
    if is_restricted:
        _allow_partners(job, index, allowed)
    for column in range(n_columns):
        allowed[column] &= work.in_tree[column]
        remaining += allowed[column]
    wanted = math.ceil(rules.column_share_a_node * remaining)
    key = derive(work.shoots[index].key, 2)
    for column in range(n_columns):
        if allowed[column]:
            allowed[column] = is_drawn = _is_drawn(key, column, wanted, remaining)
            wanted, remaining = wanted - is_drawn, remaining - 1


@inline
def _allow_partners(job: Job, index: int, allowed: Array) -> None:
    """Allow the columns that may interact with all those above a node."""
    shoots, groups, n_columns = job.work.shoots, job.rules.groups, len(job.bins.columns)
    above, n_used = shoots[index].parent, 0
    while above >= 0:
        n_used += not allowed[shoots[above].column]
        allowed[shoots[above].column], above = 1, shoots[above].parent
    for column in range(
        n_columns if not len(groups) and n_used < job.rules.most_interacting else 0
    ):
        allowed[column] = 1
    for group in range(0, len(groups), n_columns):
        above = shoots[index].parent
        while above >= 0 and groups[group + shoots[above].column]:
            above = shoots[above].parent
        for column in range(n_columns if above < 0 else 0):
            allowed[column] |= groups[group + column]
