"""Awkward tables, and plain NumPy versions of the convex objectives."""

import numpy as np
from scipy import sparse
from scipy.special import log_softmax

SHAPES = ["badly scaled", "correlated", "wide", "sparse", "sparse with offsets", "one-hot", "tall"]


def table(shape, seed):
    """Columns, a signal of unit deviation in them, and weights."""
    rng = np.random.default_rng([seed, SHAPES.index(shape)])
    n, d = {"wide": (90, 400), "tall": (6000, 30)}.get(
        shape, (700, 300 if "sparse" in shape else 24)
    )
    if seed % 2 and shape in ("badly scaled", "correlated"):
        n, d = 1500, 150
    Z = rng.normal(size=(n, d))
    if shape == "correlated":
        Z = rng.normal(size=(n, 1)) + Z * 10.0 ** rng.uniform(-3, 0, d)
    if "sparse" in shape:
        Z = np.abs(Z) * (rng.random((n, d)) < 0.03 * rng.random(d))
    if shape == "one-hot":
        Z = np.hstack([np.eye(8)[np.minimum(rng.geometric(0.5, n) - 1, 7)] for _ in range(3)])
    signal = Z @ (rng.normal(size=d) * (rng.random(d) < 10 / d))
    X = Z
    if shape in ("badly scaled", "tall"):
        X = (Z + rng.choice([0, 3, 100], d)) * 10.0 ** rng.integers(-3, 8, d)
    if shape == "sparse with offsets":
        X[:, :2] = [2000, 1.8e9] + rng.normal(size=(n, 2)) * [10, 1e7]
    signal = signal / signal.std() + 0.5 * rng.normal(size=n)
    weights = rng.integers(0, 4, n).astype(float) if seed % 3 else np.ones(n)
    return sparse.csr_array(X) if "sparse" in shape else X, signal, weights


def classes_of(signal, count):
    return np.digitize(signal, np.quantile(signal, np.linspace(0.2, 1, count + 1)[1:-1]))


def dense(X):
    return X.toarray() if sparse.issparse(X) else X


def log_losses(raw, y):
    """Each row's loss, and its gradients."""
    full = np.column_stack([0 * raw, raw]) if raw.shape[1] == 1 else raw
    logs, truth = log_softmax(full, axis=1), np.eye(full.shape[1])[y]
    return -(logs * truth).sum(axis=1), (np.exp(logs) - truth)[:, -raw.shape[1] :]


def violations(coef, slopes, l1, l2, positive=False):
    """How far each coefficient is from meeting the optimality conditions."""
    slopes = slopes + l2 * coef
    at_zero = np.maximum((-slopes if positive else np.abs(slopes)) - l1, 0)
    return np.where(coef == 0, at_zero, np.abs(slopes + l1 * np.sign(coef)))
