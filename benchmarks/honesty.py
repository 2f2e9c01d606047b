"""Whether what `compare` reports is true: on pure noise, and against fresh rows."""

import argparse
from collections.abc import Callable

import numpy as np
import polars as pl
from sklearn import metrics

import sapwood

_NOISE_TABLES, _SIGNAL_TABLES, _FRESH_ROWS = 30, 50, 20_000
Maker = Callable[[int], pl.DataFrame]


def noise(seed: int) -> pl.DataFrame:
    """300 rows of ten numbers and two categories, and a coin's toss."""
    random = np.random.default_rng([1, seed])
    levels = {f"of {count}": random.integers(count, size=300).astype(str) for count in (4, 30)}
    return pl.DataFrame(random.normal(size=(300, 10))).with_columns(
        **{name: "level " + pl.Series(codes) for name, codes in levels.items()},
        y=random.random(300) < 0.5,
    )


def world(seed: int) -> Maker:
    """A source of rows with linear, curved, joint and category effects. Odd seeds give classes."""
    random = np.random.default_rng([2, seed])
    width, n_levels = random.integers(4, 15), random.integers(3, 30)
    slopes = random.normal(size=width) * (random.random(width) < 0.6)
    effects, (curve, joint) = random.normal(size=n_levels) / 2, random.uniform(0, 1.5, 2)
    spread, fans_out = random.uniform(0.5, 2), random.random() < 0.5

    def make(n_rows: int) -> pl.DataFrame:
        X, levels = random.normal(size=(n_rows, width)), random.integers(n_levels, size=n_rows)
        mean = (
            X @ slopes + curve * np.sin(2 * X[:, 0]) + joint * X[:, 1] * X[:, 2] + effects[levels]
        )
        y = mean + spread * random.normal(size=n_rows)
        y = y > seed % 3 if seed % 2 else np.exp(y / 6) if fans_out else y
        return pl.DataFrame(X).with_columns(level="level " + pl.Series(levels.astype(str)), y=y)

    return make


def on_noise(first_seed: int) -> None:
    seeds = range(first_seed, first_seed + _NOISE_TABLES)
    found = [sapwood.compare(noise(seed), "y", metric="roc_auc").estimate for seed in seeds]
    mean, denied = np.mean([e.value for e in found]), sum(not e.beats_baseline for e in found)
    print(f"Noise: mean AUC {mean:.3f}; no better than the baseline on {denied} of {len(found)}")


def on_signal(first_seed: int) -> None:
    covered, ratios, shares = [], [], []
    for seed in range(first_seed, first_seed + _SIGNAL_TABLES):
        make = world(seed)
        result = sapwood.compare(make((200, 500, 1000, 2000, 300)[seed % 5]), "y")
        model, estimate, fresh = result.model, result.estimate, make(_FRESH_ROWS)
        y = fresh["y"].to_numpy()
        if model.classes_ is None:
            earned = metrics.root_mean_squared_error(y, model.predict(fresh))
            lower, upper = model.predict_interval(fresh, 0.9).T
            shares.append(np.mean((lower <= y) & (y <= upper)))
        else:
            earned = metrics.log_loss(y, model.predict_proba(fresh))
        covered.append(estimate.low <= earned <= estimate.high)
        ratios.append(earned / estimate.value)
    print(
        f"Signal: the interval covers the score on {sum(covered)} of {len(covered)}; the error on "
        f"fresh rows is {np.mean(ratios):.3f} of the estimate on average"
    )
    print(
        f"90% prediction intervals cover {np.mean(shares):.1%} on average, and "
        f"{min(shares):.1%} to {max(shares):.1%} by table"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=0)
    first = parser.parse_args().first_seed
    on_noise(first)
    on_signal(first)
