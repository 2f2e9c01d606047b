"""What a cut is worth, where it is placed, and which cut wins. Every search ends here."""

from typing import Any

from sapwood._core.compile import inline
from sapwood._core.keys import fractions
from sapwood._core.lane_math import log
from sapwood._core.lanes import Lanes, load, maximum, minimum, spread, where
from sapwood._trees.growing.workspace import NO_GAIN, SQUARES, WINDOW, Rules, Targets, Workspace

# Labels under a node's key. Its children's are 0 and 1, and each column's cut has its own.
SHUFFLE_LABEL, ORDER_LABEL, CUT_LABELS = 2, 3, 4

_LARGEST = 1.7976931348623157e308


@inline
def left_weight(targets: Targets, here: Any, sums: Any, at: int, stride: int) -> Lanes:
    """The weight in eight cells of `sums`, whose tallies are `stride` apart."""
    if not len(targets.labels):
        return load(sums, at + here.n_scored * stride)
    weight = load(sums, at)
    for index in range(1, here.n_scored):
        weight += load(sums, at + index * stride)
    return weight


@inline
def allowed(rules: Rules, work: Workspace, here: Any, at: int, weight: Lanes) -> Lanes:
    """Which of eight cuts of `work.left` leave enough on both sides."""
    enough = minimum(weight, here.weight - weight) > here.min_weight
    if rules.min_rows_leaf > 1:
        count = load(work.left, at + (here.n_tallies - 1) * WINDOW)
        enough &= minimum(count, here.count - count) >= rules.min_rows_leaf
    return enough


@inline
def in_order(here: Any, left: Lanes, right: Lanes, direction: Lanes) -> Lanes:
    """Whether children with these values would keep to a monotonic constraint."""
    bounded = (minimum(left, right) >= here.lower) & (maximum(left, right) <= here.upper)
    return (direction == 0.0) | (bounded & ((right - left) * direction >= 0.0))


@inline
def score_cuts(
    targets: Targets, rules: Rules, work: Workspace, here: Any, at: int, direction: Lanes
) -> Lanes:
    """The gains of eight cuts of `work.left`, in `gain_unit`, or `NO_GAIN` if forbidden.

    Both formulas give the same bits with the sides swapped, so that such cuts tie.
    """
    sums, tallies = work.left, work.tallies
    weight_left = left_weight(targets, here, sums, at, WINDOW)
    weight_right = here.weight - weight_left
    valid, gain = allowed(rules, work, here, at, weight_left), spread(0.0)
    if rules.criterion == SQUARES:
        for index in range(here.n_scored):
            left = load(sums, at + index * WINDOW)
            contrast = left * weight_right - (tallies[index].total - left) * weight_left
            gain += contrast * contrast
        gain /= weight_left * weight_right
    else:
        per_left, per_right = here.weight / weight_left, here.weight / weight_right
        for index in range(here.n_scored):
            left, total = load(sums, at + index * WINDOW), tallies[index].total
            right, inverse = total - left, 1 / total if total > 0 else 0.0
            gain += left * log(left * per_left * inverse) + right * log(right * per_right * inverse)
            if rules.needs_positive_sums:
                valid &= minimum(left, right) > 0.0
        gain = maximum(gain, 0.0)
    if rules.constrained:
        last = here.n_scored - 1
        left = load(sums, at + last * WINDOW)
        value_left = here.origin + here.scale * (left / weight_left)
        value_right = here.origin + here.scale * ((tallies[last].total - left) / weight_right)
        valid &= in_order(here, value_left, value_right, direction)
    return where(valid, gain, NO_GAIN)


@inline
def gain_unit(rules: Rules, here: Any) -> float:
    if rules.criterion == SQUARES:
        return rules.impurity_unit * here.scale * here.scale / here.weight
    return rules.impurity_unit * here.scale


@inline
def take_lead(here: Any, gain: float, turn: int) -> bool:
    """Record a gain if it is the best so far. A tie goes to the column that was drawn first."""
    if gain > here.gain or (gain == here.gain and turn < here.turn):
        here.gain, here.turn = gain, turn
        return True
    return False


@inline
def cut_fractions(here: Any, columns: Lanes) -> Lanes:
    """Where a node's random cuts of some columns fall, from 0 to 1."""
    return fractions(here.key, columns + CUT_LABELS)


@inline
def random_threshold(low: Lanes, high: Lanes, fraction: Lanes) -> Lanes:
    """Uniform in [low, high). An infinite end is cut off by itself."""
    threshold = minimum(_LARGEST, low * (1.0 - fraction) + high * fraction)
    return where((threshold >= low) & (threshold < high), threshold, low)


@inline
def note_constant(work: Workspace, here: Any, column: int) -> None:
    """Depth-first, nodes come from left to right: any that starts within this one is under it."""
    work.constant_until[column] = (here.start + here.count) * (not here.best_first)
