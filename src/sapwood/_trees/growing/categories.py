"""Splitting a category's levels into two subsets.

With one output or two classes, the best of all subsets is a cut in the order of the levels' means.
With more, no order is sure to hold it, and that of each of several classes is tried.
"""

import math
from typing import Any

from sapwood._core.compile import inline, step
from sapwood._core.keys import below, derive
from sapwood._core.lanes import LANES, load, store
from sapwood._core.ordering import sort_pairs
from sapwood._data.ranks import Ranks
from sapwood._trees.fitted.packed import encode_subset
from sapwood._trees.growing.gains import ORDER_LABEL, left_weight
from sapwood._trees.growing.workspace import Rules, Targets, Workspace

_MOST_ORDERS = 8
_ABSENT = -1.0
_DOUBT, _LEAST_RELIABILITY = 0.5, 1e-6


@inline
def count_orders(targets: Targets, rules: Rules, here: Any) -> int:
    if rules.random_cuts or (len(targets.labels) and here.n_scored == 2):
        return 1
    return min(here.n_scored, _MOST_ORDERS)


@step
def order_levels(
    targets: Targets, work: Workspace, here: Any, n_bins: int, stride: int, attempt: int
) -> int:
    """Put the occupied bins in `work.order`, by the mean of one tally. Returns how many."""
    histogram, means, order = work.histogram, work.order_keys, work.order
    tally = below(derive(here.key, ORDER_LABEL), here.n_scored) + attempt
    own = (tally if tally < here.n_scored else tally - here.n_scored) * stride
    for first in range(0, n_bins, LANES):
        weights = left_weight(targets, here, histogram, first, stride)
        store(work.bin_weights, first, weights)
        store(means, first, load(histogram, own + first) / weights)
    length = 0
    for at in range(n_bins):
        mean = means[at]
        means[length], order[length] = mean, at
        length += not math.isnan(mean)
    sort_pairs(means, order, length)
    return length


@step
def reliability(work: Workspace, here: Any, stride: int) -> float:
    """The share of the spread between a category's levels that is more than chance, from 0 to 1.

    Even a useless column of many levels has a subset that gains a lot. An analysis of variance
    tells them apart by how much rows of the same level differ. Follows `order_levels`.
    """
    amounts, bins, histogram, weights = work.amounts, work.bins, work.histogram, here.weights
    # Per unit of noise: the spread that chance puts between levels, and what one mean takes up.
    by_chance = one_mean = 0.0
    for i in range(here.count):
        square = amounts[weights + i] * amounts[weights + i]
        by_chance += square / work.bin_weights[bins[i]]
        one_mean += square / here.weight
    total = between = 0.0
    for index in range(here.n_scored):
        tally = work.tallies[index]
        total -= tally.total * tally.total / here.weight
        between -= tally.total * tally.total / here.weight
        for i in range(tally.begin, tally.end):
            amount = amounts[tally.amounts + i]
            total += amount * amount / amounts[weights + i]
            between += amount * histogram[index * stride + bins[i]] / work.bin_weights[bins[i]]
    # Where few rows share a level, the noise is taken to be nearly all of the variance.
    doubt = by_chance * _DOUBT
    variance = total / (here.weight - one_mean)
    noise = (total - between + doubt * variance) / (here.weight - by_chance + doubt)
    share = 1 - noise * (by_chance - one_mean) / between
    return min(share, 1.0) if between > 0 and share > _LEAST_RELIABILITY else 0.0


@step
def record_subset(
    ranks: Ranks,
    work: Workspace,
    node: Any,
    column: Any,
    entries: int,
    n_bins: int,
    length: int,
    cut: int,
    has_missing: bool,
) -> None:
    """Write a cut in `work.order` as a split, with its subset after those already kept.

    The default side is that of the missing values, or else the heavier. Levels that this node never
    saw go there too, so only those of the other side are written.
    """
    here = work.state[0]
    order = work.order
    codes = work.order_keys
    bins = work.bins
    keys = work.keys
    weight_left, missing_right = 0.0, True
    for place in range(cut + 1):
        weight_left += work.bin_weights[order[place]]
        missing_right &= order[place] != n_bins - 1
    default_right = missing_right if has_missing else 2 * weight_left <= here.weight

    for i in range(entries):
        codes[bins[i]] = ranks.values[column.first + keys[i]]
    for place in range(cut + 1 if default_right else 0, length if default_right else cut + 1):
        codes[order[place]] = _ABSENT
    n_listed = 0
    for at in range(n_bins):
        if work.bin_weights[at] > 0 and codes[at] != _ABSENT:
            order[n_listed] = codes[at]
            n_listed += 1
    node.rule = default_right
    encode_subset(order, n_listed, work.subsets, here.n_subsets, node)
