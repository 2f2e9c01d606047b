"""The arguments of stochastic descent's kernel, grouped by how long they stay the same.

A *learner* is one linear model: the regressor, or one class against the rest. A *block* is a run of
steps that share their rates, and that take the penalty together. A column's *pace* is its own rate.
Vectors over the columns are padded with zeros to whole lanes.
"""

from typing import NamedTuple

from sapwood._core.arrays import Floats, Integers
from sapwood._data.lines import Lines

NO_CLASS = -1.0
WAITING, SETTLED, DIVERGED = range(3)


class Position(NamedTuple):
    """Models in the user's units, of shapes (learners, features) and (learners,)."""

    coef: Floats
    intercept: Floats


class Table(NamedTuple):
    rows: Lines
    y: Floats
    """For classes, their numbers."""
    weights: Floats
    """Their mean is about 1. Empty if all are 1."""
    train: Integers
    held: Integers
    """The rows to stop early by, if any."""
    centre: Floats
    gain: Floats
    """What the rate is multiplied by in each column: about one over its variance."""


class Schedule(NamedTuple):
    """Step t has the rate `min(start / t**power, late / t)`, on standardised columns."""

    start: float
    power: float
    late: float
    plain: float
    """`start` as the user gave it, for columns as they are."""


class Plan(NamedTuple):
    loss: int
    epsilon: float
    l2: float
    l1: float
    fit_intercept: bool
    schedule: Schedule
    is_pa2: bool
    block_rows: int
    first_step: int
    average_from: int
    """The first step of the average, which lies before `first_step` if it goes on from there."""
    smooths: bool
    """Whether the learners' mean is instead that of the blocks that end each epoch."""
    shuffle: bool
    seed: int
    tol: float
    """NaN never stops."""
    patience: int
    least_slowdown: float
    """At a standstill, the rate is cut and the descent goes on, until it is cut this far."""
    held_scale: float
    """What makes the held rows' errors into one minus their R² or accuracy."""


class Learners(NamedTuple):
    """Those of one thread. Each field has a number or a vector for each, or is empty if unused."""

    label: Floats
    coef: Floats
    level: Floats
    """The prediction at the centre."""
    mean_coef: Floats
    mean_level: Floats
    l1_allowed: Floats
    """How far the L1 penalty could have moved each coefficient so far."""
    l1_moved: Floats
    loss: Floats
    """Summed over the latest epoch."""
    objective: Floats
    first_objective: Floats
    best: Floats
    waits: Floats
    slowdown: Floats
    epochs: Floats
    status: Floats


class Scratch(NamedTuple):
    order: Integers
    pace: Floats
    lag: Floats
    """Each step of the block times the count of steps before it: what their average lacks."""
