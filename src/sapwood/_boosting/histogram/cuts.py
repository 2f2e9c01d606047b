"""The best cut of one column's histogram."""

import math
from typing import Any

from sapwood._boosting.histogram.job import Job, Rules
from sapwood._core.bits import lowest_one, power_of_two
from sapwood._core.borrowing import tail
from sapwood._core.compile import inline, step
from sapwood._core.keys import below, derive
from sapwood._core.lane_math import clip, to_floats
from sapwood._core.lanes import (
    LANES,
    Lanes,
    as_bits,
    from_bits,
    lane_max,
    lane_numbers,
    load_pairs,
    mask_bits,
    maximum,
    minimum,
    pick,
    running_sum,
    spread,
    where,
)
from sapwood._core.ordering import sort_ends

# Gains are compared at float32's precision, so that rounding on the grid does not settle a tie.
_KEPT_BITS = -(1 << 29)
# A gain under this share of the node's own score is rounding too.
_LEAST_SHARE = 1e-12
_LEAST_CURVE = 1e-150


@inline
def count_of(node: Any, hessian: int) -> int:
    return hessian & ((1 << node.shift) - 1)


@inline
def shrink(gradient: Lanes, l1: float) -> Lanes:
    return maximum(gradient - l1, 0.0) + minimum(gradient + l1, 0.0)


@inline
def set_totals(rules: Rules, node: Any) -> None:
    node.total_gradient = node.gradient * node.gradient_unit
    node.total_hessian = (node.hessian >> node.shift) * node.hessian_unit
    set_value(rules, node)


@step
def set_value(rules: Rules, node: Any) -> None:
    gradient = pick(shrink(spread(node.total_gradient), rules.l1), 0)
    curve = node.total_hessian + rules.l2
    node.scale = 1 / power_of_two(math.sqrt(max(curve, _LEAST_CURVE)))
    node.value = min(
        max(-gradient / curve if curve > _LEAST_CURVE else 0.0, node.lower), node.upper
    )


@inline
def score_of(rules: Rules, node: Any) -> float:
    """Twice what the node's own value takes off the loss."""
    gradient = pick(shrink(spread(node.total_gradient), rules.l1), 0)
    return -node.value * (2 * gradient + (node.total_hessian + rules.l2) * node.value)


@inline
def beats(gain: float, column: int, best: Any) -> bool:
    """A tie goes to the first column, in whatever order they were searched."""
    return gain > best.gain or (gain == best.gain > 0 and column < best.column)


@inline
def _bar(score: float, best: Any) -> float:
    """Below this, the children's scores cannot even tie with `best`."""
    return score - abs(score) * _LEAST_SHARE + best.gain * (1 - _LEAST_SHARE)


@inline
def _may_gain(job: Job, node: Any, score: float, at: int, best: Any) -> bool:
    """For the one cut of a column with two bins. Penalties and constraints only lower the gain."""
    left = job.work.histograms[at] * node.gradient_unit
    left_hessian = (job.work.histograms[at + 1] >> node.shift) * node.hessian_unit
    right = node.gradient * node.gradient_unit - left
    right_hessian = (node.hessian >> node.shift) * node.hessian_unit - left_hessian
    return left * (left / left_hessian) + right * (right / right_hessian) >= _bar(score, best)


@inline
def search_column(job: Job, seat: int, node: Any, score: float, index: int, best: Any) -> None:
    """Put the column's best split in `best`, if it gains more than what is there."""
    column, histograms, min_rows = job.bins.columns[index], job.work.histograms, job.rules.min_rows
    at, n_bins = node.histogram + 2 * column.slot, column.n_bins
    if count_of(node, histograms[at + 2 * column.common + 1]) > node.count - min_rows:
        return
    if column.is_category:
        length = order_levels(job, seat, node, index)
        for variant in range(2):
            n_cuts = min(length, job.rules.most_levels[index])
            at = _arrange(job, seat, node, column, length, n_cuts, variant)
            _scan(job, node, score, index, variant, job.work.arranged, at, n_cuts, 0, 0, best)
        return
    if n_bins == 2 and not column.has_missing and not _may_gain(job, node, score, at, best):
        return
    gradient, hessian = histograms[at + 2 * n_bins], histograms[at + 2 * n_bins + 1]
    _scan(job, node, score, index, 0, histograms, at, n_bins, 0, 0, best)
    if hessian:
        _scan(job, node, score, index, 1, histograms, at, n_bins - 1, gradient, hessian, best)


@step
def _scan(
    job: Job,
    node: Any,
    score: float,
    index: int,
    variant: int,
    slots: Any,
    at: int,
    n_cuts: int,
    first_gradient: int,
    first_hessian: int,
    best: Any,
) -> None:
    """Try the cut after each of `n_cuts` slots. The two sums are on the left of all of them."""
    rules, shift, count_mask = job.rules, node.shift, (1 << node.shift) - 1
    l2 = rules.l2 + rules.category_l2 * job.bins.columns[index].is_category
    # Gains are the same with gradients x scale and hessians x scale², and cannot overflow.
    gradient_unit = node.gradient_unit * node.scale
    l1 = rules.l1 * node.scale
    square = node.scale * node.scale
    hessian_unit, l2 = node.hessian_unit * square, l2 * square
    total_gradient = node.gradient * gradient_unit
    total_hessian = (node.hessian >> shift) * hessian_unit
    least_rows, most_rows = rules.min_rows, node.count - rules.min_rows
    constrained, direction = rules.constrained, rules.directions[index]
    min_hessian = max(
        rules.min_hessian * square, rules.min_hessian_rows * total_hessian / node.count
    )
    first_cut = 0
    if rules.random_cuts and n_cuts > 1:
        # Unless the next slot has rows, the last cut would leave none on the right.
        skips_last = variant == 0 and slots[at + 2 * n_cuts + 1] == 0
        first_cut = below(derive(node.key, 3 + index), n_cuts - skips_last)
        n_cuts = first_cut + 1
    bar = _bar(score, best)
    gradients_before, hessians_before = spread(first_gradient), spread(first_hessian)
    for first in range(0, n_cuts, LANES):
        gradients, hessians = load_pairs(slots, at + 2 * first)
        gradients, hessians = running_sum(gradients), running_sum(hessians)
        gradient_step, hessian_step = pick(gradients, LANES - 1), pick(hessians, LANES - 1)
        gradients, hessians = gradients + gradients_before, hessians + hessians_before
        gradients_before = gradients_before + gradient_step
        hessians_before = hessians_before + hessian_step

        counts = hessians & count_mask
        left = to_floats(gradients) * gradient_unit
        left_hessian = to_floats(hessians >> shift) * hessian_unit
        right, right_hessian = total_gradient - left, total_hessian - left_hessian
        if l1:
            left, right = shrink(left, l1), shrink(right, l1)
        left_curve, right_curve = left_hessian + l2, right_hessian + l2
        valid = (counts >= least_rows) & (counts <= most_rows)
        if constrained:
            low = clip((0.0 - left) / left_curve, node.lower / node.scale, node.upper / node.scale)
            high = clip(
                (0.0 - right) / right_curve, node.lower / node.scale, node.upper / node.scale
            )
            valid &= (high - low) * direction >= 0.0
            loss = low * (2.0 * left + left_curve * low) + high * (2.0 * right + right_curve * high)
            above, beneath = 0.0 - loss, spread(1.0)
        else:
            above = left * left * right_curve + right * right * left_curve
            beneath = left_curve * right_curve
        # Few cuts beat the best so far, and only those pay for a division.
        valid &= above > beneath * bar
        if mask_bits(valid):
            cuts = lane_numbers() + first
            valid &= (cuts >= first_cut) & (cuts < n_cuts)
            valid &= minimum(left_hessian, right_hessian) >= min_hessian
            gains = from_bits(as_bits(above / beneath - score) & _KEPT_BITS)
            gains = where(valid & (gains > _LEAST_SHARE * abs(score)), gains, 0.0)
            top = lane_max(gains)
            if beats(top, index, best):
                lane = lowest_one(mask_bits(gains == top))
                best.gain, best.column, best.cut, best.variant = top, index, first + lane, variant
                best.left_gradient, best.left_hessian = pick(gradients, lane), pick(hessians, lane)
                bar = _bar(score, best)
        if pick(counts, LANES - 1) > most_rows:
            break


@step
def order_levels(job: Job, seat: int, node: Any, index: int) -> int:
    """Put the levels with enough support in this thread's `level_order`, by their smoothed value.

    Returns how many. A subset is some of the first of them, or in variant 1 of the last.
    """
    column = job.bins.columns[index]
    work, histograms, at = job.work, job.work.histograms, node.histogram + 2 * column.slot
    keys = tail(work.level_keys, seat * work.most_levels)
    order = tail(work.level_order, seat * work.most_levels)
    # Smoothing is stated in rows, and each of the node's rows brings this much hessian.
    smoothing = job.rules.category_smoothing / node.weight
    prior, length = smoothing * (node.hessian >> node.shift), 0
    for level in range(column.n_bins + 1):
        hessian = histograms[at + 2 * level + 1] >> node.shift
        keys[length], order[length] = histograms[at + 2 * level] / (hessian + prior), level
        has_rows = count_of(node, histograms[at + 2 * level + 1]) >= job.rules.category_rows
        length += (hessian > 0) & (has_rows | (hessian * (1 + 1e-6) >= prior))
    sort_ends(keys, order, length, job.rules.most_levels[index])
    return length


@inline
def _arrange(
    job: Job, seat: int, node: Any, column: Any, length: int, n_cuts: int, variant: int
) -> int:
    """Copy a category's slots in their order. Returns where they are in `work.arranged`."""
    work, at, own = job.work, node.histogram + 2 * column.slot, seat * job.work.most_levels
    arranged, histograms, order = work.arranged, work.histograms, work.level_order
    for place in range(n_cuts):
        word = at + 2 * order[own + (length - 1 - place if variant else place)]
        arranged[2 * (own + place)] = histograms[word]
        arranged[2 * (own + place) + 1] = histograms[word + 1]
    arranged[2 * (own + n_cuts) + 1] = n_cuts < length
    return 2 * own
