"""Taking back what a stream learnt from too narrow a view of a column.

A file sorted by place shows one town first. Scaled to that town, longitude takes steps that are
huge for the whole country, and the smaller steps that follow would need many epochs to undo them.
"""

import numpy as np

from sapwood._core.arrays import Floats, Matrix, read_only
from sapwood._core.compile import kernel
from sapwood._linear.descent.block import target_of
from sapwood._linear.descent.job import Plan, Position, Table
from sapwood._linear.descent.row_losses import judge
from sapwood._linear.descent.scaling import Outgrown
from sapwood._linear.predict import predict


def retreat(
    position: Position,
    outgrown: Outgrown,
    X: Matrix,
    labels: Floats,
    table: Table,
    plan: Plan,
    threads: int,
) -> None:
    """Shrink the outgrown columns' coefficients in place, in each learner whose loss that lowers.

    Predictions at the columns' old centre stay as they were.
    """
    coef, intercept = position.coef.copy(), position.intercept.copy()
    removed = coef[:, outgrown.columns] * (1 - outgrown.ratio)
    coef[:, outgrown.columns] -= removed
    intercept += (removed * outgrown.centre).sum(axis=1)
    before, after = (
        _losses(table, plan, labels, predict(X, read_only(slopes), levels, threads))
        for slopes, levels in (position, (coef, intercept))
    )
    helps = after < before
    position.coef[helps], position.intercept[helps] = coef[helps], intercept[helps]


@kernel
def _losses(table: Table, plan: Plan, labels: Floats, predictions: Floats) -> Floats:
    totals = np.zeros(len(labels))
    for row in range(len(predictions)):
        weight = table.weights[row] if len(table.weights) else 1.0
        for learner in range(len(labels)):
            y = target_of(table, row, labels[learner])
            totals[learner] += (
                weight * judge(plan.loss, plan.epsilon, y, predictions[row, learner])[0]
            )
    return totals
