"""Which columns a tree, and each of its nodes, may try."""

import math

from sapwood._boosting.job import Job
from sapwood._core.arrays import Array
from sapwood._core.borrowing import tail
from sapwood._core.compile import inline, step
from sapwood._core.keys import below, derive
from sapwood._data.bins import LISTED


@step
def choose_for_tree(job: Job, key: int) -> None:
    """Draw `work.chosen`: first the others and then the listed columns, each in their order."""
    columns, work, state = job.bins.columns, job.work, job.work.state[0]
    state.n_chosen = 0
    for is_listed in range(2):
        state.n_direct, wanted = state.n_chosen, job.rules.columns_a_tree
        for index in range(len(columns)):
            column, is_drawn = columns[index], _is_drawn(key, index, wanted, len(columns) - index)
            wanted -= is_drawn
            if is_drawn and (column.place == LISTED) == is_listed:
                work.chosen[state.n_chosen] = index
                state.n_chosen += 1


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
    allowed, chosen, n_chosen = (
        tail(work.allowed, which * n_columns),
        work.chosen,
        work.state[0].n_chosen,
    )
    for column in range(n_columns):
        allowed[column] = not is_restricted
    if is_restricted:
        _allow_partners(job, index, allowed)
    remaining = 0
    for place in range(n_chosen):
        remaining += allowed[chosen[place]]
    wanted, key = (
        math.ceil(rules.column_share_a_node * remaining),
        derive(work.shoots[index].key, 2),
    )
    for place in range(n_chosen):
        if allowed[chosen[place]]:
            allowed[chosen[place]] = is_drawn = _is_drawn(key, chosen[place], wanted, remaining)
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
