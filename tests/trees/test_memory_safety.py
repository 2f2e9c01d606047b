"""Kernels test no index, so these check that none can go astray."""

import dataclasses
import hashlib

import numpy as np
import pandas as pd
import pytest
from checked_process import checked_digest

import sapwood
from sapwood._trees.fitted.prediction import find_leaves
from sapwood._trees.growing import workspace


def random_fits(n_fits):
    """Predictions of small forests with random settings on random awkward tables."""
    for seed in range(n_fits):
        rng = np.random.default_rng(seed)
        n, classes = int(rng.choice([1, 2, 3, 9, 60, 400, 2500])), int(rng.choice([0, 0, 2, 11]))

        def column(n=n, rng=rng):
            values = rng.integers(rng.choice([1, 2, 9, 70, 300, 10**6]), size=n).astype(float)
            values[rng.random(n) < rng.choice([0, 0.6, 0.95])] = 1
            values[rng.random(n) < rng.choice([0, 0, 0.2])] = np.nan
            return pd.Categorical(values) if rng.random() < 0.3 else values

        X = pd.DataFrame({f"x{j}": column() for j in range(rng.integers(1, 20))})
        y = rng.integers(classes or 50, size=(n, rng.choice([1, 1, 3]))) + 1
        criteria = (
            ["gini", "entropy"] if classes else ["squared_error", "absolute_error", "poisson"]
        )
        name = rng.choice(["RandomForest", "ExtraTrees"]) + (
            "Classifier" if classes else "Regressor"
        )
        model = getattr(sapwood, name)(
            3,
            criterion=str(rng.choice(criteria)),
            max_features=[None, 1, "sqrt"][rng.integers(3)],
            max_leaf_nodes=[None, None, 2, 30][rng.integers(4)],
            min_samples_leaf=rng.choice([1, 1, 4]),
            ccp_alpha=rng.choice([0, 0, 0.01]),
            random_state=seed,
        )
        model.fit(X, y[:, 0] if y.shape[1] == 1 else y, [None, rng.lognormal(size=n)][seed % 2])
        model._trees.check()
        yield model.apply(X), model.predict(X)


def digest(n_fits):
    return hashlib.sha256(
        b"".join(a.tobytes() for fit in random_fits(n_fits) for a in fit)
    ).hexdigest()


def test_every_index_is_in_range_and_a_plain_processor_gives_the_same_bits():
    assert checked_digest(__file__, 250) == digest(250)


def test_tiles_find_what_histograms_find(monkeypatch):
    with_tiles = digest(100)
    monkeypatch.setattr(
        workspace, "_tile_rows", lambda columns, _: np.zeros(len(columns), np.int32)
    )
    assert digest(100) == with_tiles


@pytest.fixture(scope="module")
def forest():
    codes = np.arange(2000) % 100
    X = pd.DataFrame({"number": codes % 7, "level": codes.astype(str)})
    return sapwood.RandomForestRegressor(2, random_state=0).fit(X, np.sin(codes))


def with_field(name, value, where=lambda splits: 0):
    def change(splits):
        splits[name][where(splits)] = value
        return splits

    return "splits", change


def a_list(splits):
    return np.flatnonzero(splits["rule"] > 3)[0]


@pytest.mark.parametrize(
    ("field", "change"),
    [
        with_field("left", 0),
        with_field("left", 10**6),
        with_field("right", -(10**6)),
        with_field("right", 1),
        with_field("column", 2),
        with_field("column", -1),
        with_field("rule", -2),
        with_field("rule", 2**30, a_list),
        with_field("threshold", -1, a_list),
        with_field("threshold", np.nan, a_list),
        ("splits", lambda splits: splits[:-1]),
        ("splits", lambda splits: splits.view(np.int64)),
        ("values", lambda values: values[:-1]),
        ("values", lambda values: values[:, :0]),
        ("values", lambda values: values.astype(np.float32)),
        ("subsets", lambda subsets: subsets[:1]),
        ("starts", lambda starts: starts[::-1].copy()),
        ("starts", lambda starts: starts * [[1], [9], [1]]),
        ("starts", lambda starts: starts * [[1], [-1], [1]]),
        ("starts", lambda starts: starts.tolist()),
        ("counts", lambda counts: counts[1:]),
        ("n_columns", lambda _: 1),
        ("has_categories", lambda _: False),
    ],
)
def test_malformed_trees_are_refused_at_loading(forest, field, change, tmp_path, monkeypatch):
    original = getattr(forest._trees, field)
    changed = change(original.copy() if isinstance(original, np.ndarray) else original)
    monkeypatch.setattr(forest, "_trees", dataclasses.replace(forest._trees, **{field: changed}))
    sapwood.save(forest, tmp_path / "model")
    with pytest.raises(ValueError, match="the trees have invalid"):
        sapwood.load(tmp_path / "model")


def test_trees_refuse_rows_of_another_width(forest):
    with pytest.raises(ValueError, match="expecting 2"):
        forest.estimators_[0].tree_.apply(np.zeros((3, 1)))
    with pytest.raises(ValueError, match="expect 2"):
        find_leaves(forest._trees, np.zeros((3, 1)), 1)
