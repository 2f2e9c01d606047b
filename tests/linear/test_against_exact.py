"""Seeded random problems, against answers in rational arithmetic."""

from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from sapwood.linear_model import LinearRegression, Ridge, RidgeCV

rational = np.vectorize(Fraction, otypes=[object])


def exact_ridge(X, y, weights, alpha, fit_intercept):
    """Coefficients and intercept. A penalty of 1e-200 stands for the smallest norm."""
    X, y, weights = rational(X), rational(y), rational(weights.astype(float))
    x_mean, y_mean = (fit_intercept * (weights @ part) / weights.sum() for part in (X, y))
    X, y = X - x_mean, y - y_mean
    system = (X.T * weights) @ np.column_stack([X, y])
    for k in range(len(system)):
        system[k, k] += Fraction(alpha) or Fraction(1, 10**200)
    for k in range(len(system)):
        pivot_row = system[k] / system[k, k]
        system -= np.outer(system[:, k], pivot_row)
        system[k] = pivot_row
    return system[:, -1], y_mean - x_mean @ system[:, -1]


def awkward_problem(seed):
    """Copies, sums, constants and one-hot sets, in mixed units that keep them exact."""
    random = np.random.default_rng(seed)
    n_rows = random.choice([4, 7, 30, 250])
    columns = list(random.integers(-99, 100, (random.integers(1, 5), n_rows)))
    for kind in random.integers(4, size=random.integers(4)):
        first, second = (columns[k] for k in random.integers(len(columns), size=2))
        one_hot = list(np.eye(3)[:, random.integers(3, size=n_rows)])
        columns += [[first], [first - 3 * second], [np.full(n_rows, 7)], one_hot][kind]
    X = random.permutation(np.array(columns, float)).T
    y = X @ random.normal(size=X.shape[1]) + random.normal(size=n_rows)
    fit_intercept = bool(seed % 3)
    if fit_intercept:
        X += random.choice([0, 0, 1e3, 1e9], X.shape[1])
    X *= 2.0 ** random.choice([[0], [-5, 0, 5], [-30, 0, 30]][seed // 3 % 3], X.shape[1])
    weights = random.integers(0, 4, n_rows) if seed % 2 else np.ones(n_rows)
    weights[:3] = 1
    return X, y, weights, fit_intercept


def assert_same_answer(model, X, y, exact, slack=0):
    """Each coefficient is right both in norm and in its effect on the predictions."""
    error, spread = model.coef_ - exact.astype(float), np.ptp(X, axis=0)
    assert (np.abs(error) <= 1e-7 * float(np.abs(exact).max()) + slack + 1e-30).all()
    assert np.abs(error * spread).max() <= 1e-7 * (np.abs(model.coef_) @ spread + np.ptp(y))


@pytest.mark.parametrize("seed", [*range(150), 260])
def test_least_squares_has_the_smallest_norm(seed):
    X, y, weights, fit_intercept = awkward_problem(seed)
    coef, intercept = exact_ridge(X, y, weights, 0, fit_intercept)
    for given in (X, sparse.csr_array(X)):
        model = LinearRegression(fit_intercept=fit_intercept).fit(given, y, weights)
        assert_same_answer(model, X, y, coef)
        size = np.abs(X[0]) @ np.abs(model.coef_) + np.abs(y).max()
        assert_allclose(model.intercept_, float(intercept), atol=1e-7 * size)


@pytest.mark.parametrize("seed", range(150))
def test_ridge(seed):
    X, y, weights, fit_intercept = awkward_problem(seed)
    alpha = [1e-9, 0.5, 1e3, 1e12][seed // 9 % 4]
    model = Ridge(alpha, fit_intercept=fit_intercept).fit(X, y, weights)
    # Rounding y in its last place moves each coefficient about this far.
    spread = np.linalg.norm(X - fit_intercept * X.mean(axis=0), axis=0)
    slack = 1e-14 * np.linalg.norm(y) * spread / (spread**2 + alpha)
    assert_same_answer(model, X, y, exact_ridge(X, y, weights, alpha, fit_intercept)[0], slack)


@pytest.mark.parametrize("seed", [*range(60), 116, 142, 196, 350])
def test_leave_one_out(seed):
    X, y, weights, fit_intercept = awkward_problem(seed)
    alphas = [0.01, 3.0, 1e4]
    model = RidgeCV(alphas, fit_intercept=fit_intercept, store_cv_results=True).fit(X, y, weights)
    for row in range(2):
        for k, alpha in enumerate(alphas):
            others = weights * (np.arange(len(y)) != row)
            coef, intercept = exact_ridge(X, y, others, alpha, fit_intercept)
            error = abs(float(Fraction(y[row]) - rational(X[row]) @ coef - intercept))
            found = np.sqrt(model.cv_results_[row, k])
            assert_allclose(found, error, rtol=1e-5, atol=1e-7 * np.ptp(y))


@pytest.mark.parametrize("closeness", 10.0 ** -np.arange(1, 12))
def test_nearly_dependent_columns_are_solved_as_well_as_their_conditioning_allows(closeness):
    random = np.random.default_rng(0)
    X = random.normal(size=(900, 1)) + closeness * random.normal(size=(900, 3))
    y = X @ [1, -2, 3]
    model = LinearRegression().fit(X, y)
    assert model.rank_ == 3
    exact = exact_ridge(X, y, np.ones(900), 0, True)[0].astype(float)
    assert_allclose(model.coef_, exact, rtol=max(1e-14 / closeness, 1e-12))
