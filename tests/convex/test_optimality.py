"""Each solver meets the optimality conditions on raw columns, judged in standardised units."""

import numpy as np
import pytest
from convex_problems import SHAPES, classes_of, dense, log_losses, table, violations
from scipy.optimize import linprog, lsq_linear

from sapwood.linear_model import ElasticNet, LogisticRegression
from sapwood.svm import LinearSVC

pytestmark = [
    pytest.mark.filterwarnings("error"),
    pytest.mark.parametrize("shape", SHAPES),
    pytest.mark.parametrize("seed", range(2)),
]


def worst_violation(X, weights, gradients, coef, l1, l2, *, centre, positive=False):
    """As a share of the largest slope that a column of its size could have."""
    X = dense(X) - centre * np.average(dense(X), axis=0, weights=weights)
    slopes = (gradients * weights[:, None]).T @ X
    sizes = np.sqrt(weights.sum() * (weights @ X**2 + l2)) + 1e-300
    return (violations(coef, slopes, l1, l2, positive) / sizes).max()


@pytest.mark.parametrize(
    ("l1_ratio", "positive", "fit_intercept"),
    [(1, False, True), (0.5, False, True), (1, True, True), (0.9, False, False)],
)
@pytest.mark.parametrize("alpha", [0.03, 0.001])
def test_elastic_net(shape, seed, alpha, l1_ratio, positive, fit_intercept):
    X, y, weights = table(shape, seed)
    model = ElasticNet(alpha, l1_ratio=l1_ratio, positive=positive, fit_intercept=fit_intercept)
    errors = model.set_params(tol=1e-9).fit(X, y, weights).predict(X) - y
    l1, l2 = alpha * weights.sum() * np.array([l1_ratio, 1 - l1_ratio])
    conditions = errors[:, None], model.coef_[None], l1, l2
    assert worst_violation(X, weights, *conditions, centre=fit_intercept, positive=positive) < 1e-6
    assert not fit_intercept or abs(np.average(errors, weights=weights)) < 1e-7
    assert not positive or model.coef_.min() >= 0


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    ("l1_ratio", "fit_intercept"), [(0, True), (0, False), (1, True), (0.5, True)]
)
@pytest.mark.parametrize("C", [0.1, 30])
def test_logistic(shape, seed, C, l1_ratio, fit_intercept, n_classes):
    X, signal, weights = table(shape, seed)
    y, l1, l2 = classes_of(signal, n_classes), l1_ratio / C, (1 - l1_ratio) / C

    def fitted(**more):
        model = LogisticRegression(C=C, l1_ratio=l1_ratio, fit_intercept=fit_intercept, **more)
        coef = model.fit(X, y, weights).coef_
        losses, gradients = log_losses(X @ coef.T + model.intercept_, y)
        return coef, gradients, weights @ losses + l1 * abs(coef).sum() + l2 * (coef**2).sum() / 2

    coef, gradients, least = fitted(tol=1e-9)
    # The objective is within 1e-9 of its least, and near there it varies as the slopes squared.
    assert worst_violation(X, weights, gradients, coef, l1, l2, centre=fit_intercept) < 3e-5
    assert not fit_intercept or abs(np.average(gradients, axis=0, weights=weights)).max() < 3e-5
    assert fitted()[2] <= least * (1 + 3e-4)


def with_intercept(X, model):
    scaling = model.intercept_scaling
    columns = np.column_stack([dense(X), np.full(X.shape[0], scaling)])
    return columns, np.column_stack([model.coef_, model.intercept_ / scaling])


@pytest.mark.parametrize("penalty", ["l1", "l2"])
@pytest.mark.parametrize("C", [0.1, 10])
@pytest.mark.parametrize("kind", ["squared_hinge", "liblinear"])
def test_with_a_penalised_intercept(shape, seed, kind, C, penalty):
    X, signal, weights = table(shape, seed)
    y, l1, l2 = classes_of(signal, 2), (penalty == "l1") / C, (penalty == "l2") / C

    def fitted(**more):
        more |= {"C": C, "intercept_scaling": 1 + seed}
        if kind == "liblinear":
            model = LogisticRegression(penalty, solver="liblinear", **more)
        else:
            model = LinearSVC(penalty, **more)
        columns, coef = with_intercept(X, model.fit(X, y, weights))
        losses, gradients = log_losses(columns @ coef.T, y)
        if kind != "liblinear":
            shortfalls = np.maximum(1 - (2 * y - 1) * (columns @ coef[0]), 0)
            losses, gradients = shortfalls**2, (-2 * (2 * y - 1) * shortfalls)[:, None]
        value = weights @ losses + l1 * abs(coef).sum() + l2 * (coef**2).sum() / 2
        return worst_violation(columns, weights, gradients, coef, l1, l2, centre=False), value

    worst, least = fitted(tol=1e-9)
    assert worst < 1e-5
    assert fitted()[1] <= least * (1 + 3e-4)


def test_the_hinge_with_l2(shape, seed):
    X, signal, weights = table(shape, seed)
    signs = 2 * classes_of(signal, 2) - 1
    columns, (coef,) = with_intercept(X, LinearSVC(loss="hinge", tol=1e-9).fit(X, signs, weights))
    # The rows on the margin must be able to make up what the others' pulls leave of coef.
    pulls, shortfalls = (columns * (signs * weights)[:, None]).T, 1 - signs * (columns @ coef)
    sizes, on_margin = np.sqrt((pulls**2).sum(axis=1) + 1), abs(shortfalls) < 1e-5
    rest = coef - pulls @ (shortfalls >= 1e-5)
    left = lsq_linear(pulls[:, on_margin] / sizes[:, None], rest / sizes, (0, 1), "bvls").fun
    assert abs(left).max() < 1e-3


def test_the_hinge_with_l1(shape, seed):
    X, signal, weights = table(shape, seed)
    X, signs, weights = X[:400], 2 * classes_of(signal, 2)[:400] - 1, weights[:400]
    columns, (coef,) = with_intercept(X, LinearSVC("l1", "hinge").fit(X, signs, weights))
    ours = weights @ np.maximum(1 - signs * (columns @ coef), 0) + abs(coef).sum()
    sizes = np.linalg.norm(columns, axis=0) + 1e-9
    signed = signs[:, None] * columns / sizes
    costs, margins = (
        np.r_[1 / sizes, 1 / sizes, weights],
        np.c_[signed, -signed, np.eye(len(signs))],
    )
    least = linprog(costs, -margins, -np.ones(len(signs))).fun
    assert ours == pytest.approx(least, rel=3e-4)
