"""Random settings on awkward tables: threads, predictors and bounds checks must all agree."""

import hashlib

import numpy as np
import pandas as pd
import pytest
from checked_process import checked_digest
from numpy.testing import assert_array_equal

import sapwood


def random_fit(seed, n_jobs):
    rng = np.random.default_rng(seed)
    n, classes = int(rng.choice([4, 50, 1100, 9000])), int(rng.choice([0, 0, 2, 4]))
    mostly_zero = rng.random() < 0.3

    def pick(*options):
        return options[rng.integers(len(options))]

    def column():
        values = rng.integers(pick(1, 2, 9, 70, 300, 10**6), size=n).astype(float)
        values[rng.random(n) < (0.9 if mostly_zero else pick(0, 0.6))] = 1
        values[rng.random(n) < pick(0, 0, 0.1)] = np.nan
        return pd.Categorical(values) if rng.random() < 0.2 else values

    X = pd.DataFrame(
        {f"x{j}": column() for j in range(pick(1, 5, 19, 45, 300 if n < 2000 else 30))}
    )
    y = np.arange(n) % classes if classes else rng.gamma(2, size=n)
    losses = "squared_error", "absolute_error", "huber", "poisson", "tweedie"
    model = getattr(sapwood, "HistGradientBoosting" + ("Classifier" if classes else "Regressor"))(
        "log_loss" if classes else pick(*losses),
        max_iter=9,
        max_leaf_nodes=pick(2, 31, 31, None),
        max_depth=pick(None, 5),
        min_samples_leaf=pick(1, 20),
        grow_policy=pick("leafwise", "depthwise"),
        splitter=pick("best", "random"),
        subsample=pick(1.0, 0.5, 0.01),
        colsample_bytree=pick(1.0, 0.4),
        max_features=pick(1.0, 0.4),
        max_bins=pick(255, 255, 5),
        interaction_cst=pick(None, None, "pairwise", [[0]]),
        early_stopping=n > 4 and pick(True, False),
        random_state=seed,
        n_jobs=n_jobs,
    )
    return model.fit(X, y, pick(None, rng.lognormal(size=n) ** 5)), X


def raw(model, X):
    return getattr(model, "decision_function", model.predict)(X)


def digest(n_jobs):
    fits = (random_fit(seed, n_jobs) for seed in range(120))
    return hashlib.sha256(
        b"".join(raw(m, X).tobytes() + m.train_score_.tobytes() for m, X in fits)
    ).hexdigest()


def test_any_threads_and_any_processor_give_the_same_bits_with_every_index_in_range():
    assert checked_digest(__file__, 3) == digest(1) == digest(2) == digest(7)


@pytest.mark.parametrize("seed", range(60))
def test_a_sweep_equals_a_walk(seed):
    model, X = random_fit(seed, 1)
    model._trees.check()
    many = X.iloc[np.arange(1100) % len(X)]
    swept = raw(model, many)
    assert np.isfinite(swept).all()
    assert_array_equal(swept[-40:], raw(model, many[-40:]))


def test_a_sweep_of_more_thresholds_than_a_byte_holds():
    rng = np.random.default_rng(0)
    x = np.where(
        rng.random((3000, 1)) < 0.05,
        rng.choice([np.nan, np.inf, -np.inf], (3000, 1)),
        rng.random((3000, 1)),
    )
    model = sapwood.GradientBoostingRegressor(max_depth=6).fit(x, rng.normal(size=3000))
    assert len(np.unique(model._trees.splits["threshold"])) > 600
    assert_array_equal(
        model.predict(x), np.concatenate([model.predict(part) for part in np.split(x, 100)])
    )
