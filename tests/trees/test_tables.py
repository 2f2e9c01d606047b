"""Frames as people have them: text, categories, dates and gaps."""

from datetime import date, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone

import sapwood
from sapwood import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreesRegressor,
    RandomForestRegressor,
)


@pytest.fixture
def mixed():
    rng, n = np.random.default_rng(0), 300

    def holed(cells):
        return [None if rng.random() < 0.1 else cell for cell in cells]

    days = rng.integers(400, size=n).tolist()
    columns = {
        "text": holed(rng.choice(["가", "b", "", "D"], n).tolist()),
        "flag": holed((rng.random(n) < 0.5).tolist()),
        "count": holed(rng.integers(9, size=n).tolist()),
        "day": holed([date(2024, 1, 1) + timedelta(day) for day in days]),
        "wait": holed([timedelta(seconds=int(s)) for s in rng.integers(999, size=n)]),
        "price": holed([Decimal(int(cents)) / 4 for cents in rng.integers(999, size=n)]),
        "nothing": [None] * n,
    }
    return columns, rng.normal(size=n)


def test_every_spelling_of_a_table_gives_one_model(mixed):
    columns, y = mixed
    typed = {"text": "category", "flag": "boolean", "count": "Int64", "day": "datetime64[ns]"}
    frames = [
        pl.DataFrame(columns),
        pl.DataFrame(columns).cast({"text": pl.Categorical, "day": pl.Datetime("ms", "UTC")}),
        pd.DataFrame(columns),
        pd.DataFrame(columns, dtype=object),
        pd.DataFrame(columns).astype(typed),
        pl.DataFrame(columns).to_pandas(use_pyarrow_extension_array=True),
    ]
    models = [DecisionTreeRegressor(min_samples_leaf=2, random_state=0).fit(f, y) for f in frames]
    expected = models[0].predict(frames[0])
    assert models[0].feature_importances_[:6].min() > 0
    for model in models:
        for frame in frames:
            assert_array_equal(model.predict(frame), expected)
    one_by_one = [
        models[0].predict(pd.DataFrame({k: v[i : i + 1] for k, v in columns.items()}))
        for i in range(40)
    ]
    assert_array_equal(np.concatenate(one_by_one), expected[:40])


def test_an_array_of_objects_is_read_like_a_frame(mixed):
    columns, y = mixed
    frame = pd.DataFrame(columns, dtype=object)
    from_frame, from_array = (
        DecisionTreeRegressor(max_depth=5, random_state=0).fit(X, y).predict(X)
        for X in (frame, frame.to_numpy())
    )
    assert_array_equal(from_array, from_frame)


def test_numbered_categories_match_after_losing_their_type():
    X = pd.DataFrame({"zone": pd.Categorical([7, 3, 5] * 9)})
    model = DecisionTreeRegressor().fit(X, [1, 1, 2] * 9)
    assert model.get_n_leaves() == 2
    assert model.predict(pd.DataFrame({"zone": [5.0, 3.0, np.nan]})).tolist() == [2, 1, 1]


@pytest.mark.parametrize(
    ("fitted", "given"),
    [(["1", "2"], [1, 2]), ([1, 2], ["1", "two"]), ([date(2024, 1, 1)] * 2, [20240101] * 2)],
)
def test_a_column_of_another_kind_is_refused(fitted, given):
    model = DecisionTreeRegressor().fit(pd.DataFrame({"code": fitted}), [0, 1])
    with pytest.raises(ValueError, match="column 'code' held"):
        model.predict(pd.DataFrame({"code": given}))


def test_a_category_cannot_be_monotonic():
    with pytest.raises(ValueError, match="'size'"):
        DecisionTreeRegressor(monotonic_cst=[1]).fit(pd.DataFrame({"size": ["s", "m"]}), [0, 1])
    ordered = pd.DataFrame({"size": pd.Categorical(["s", "m"], ordered=True)})
    with pytest.raises(ValueError, match="even ordered ones"):
        DecisionTreeRegressor(monotonic_cst=[1]).fit(ordered, [0, 1])


@pytest.mark.parametrize("n_levels", [40, 63, 700])
def test_a_subset_of_many_levels_is_found_in_one_split(n_levels):
    rng = np.random.default_rng(0)
    chosen, codes = rng.random(n_levels) < 0.3, np.arange(20 * n_levels) % n_levels
    X = pd.DataFrame({"level": [f"{code:03}" for code in codes]})
    model = DecisionTreeClassifier().fit(X, chosen[codes])
    assert_array_equal(model.tree_.subset(0), np.flatnonzero(chosen))
    assert (model.get_n_leaves(), model.score(X, chosen[codes])) == (2, 1)
    assert not model.predict(pd.DataFrame({"level": ["new", None]})).any()


def test_many_classes_of_levels():
    rng = np.random.default_rng(0)
    classes, codes = rng.integers(12, size=30), rng.integers(30, size=2000)
    X = pd.DataFrame({"level": codes.astype(str)})
    model = DecisionTreeClassifier().fit(X, classes[codes])
    assert (model.score(X, classes[codes]), model.get_n_leaves()) == (1, len(set(classes)))


def test_subsets_may_outgrow_their_first_room():
    codes = np.arange(16_000) // 2 * 37 % 8000
    X, y = (
        pd.DataFrame({"level": pd.Categorical(codes)}),
        np.random.default_rng(0).normal(size=8000)[codes],
    )
    model = DecisionTreeRegressor(splitter="random", random_state=0).fit(X, y)
    assert model.score(X, y) > 0.99


def crowded_problem(n_levels, effect):
    rng, n = np.random.default_rng(0), 8000
    X = pd.DataFrame(rng.normal(size=(n, 3)), columns=list("abc"))
    codes = rng.integers(n_levels, size=n)
    y = X["a"] + effect * rng.normal(size=n_levels)[codes] + rng.normal(size=n)
    X["level"] = codes.astype(str)
    return X[: n // 2], y[: n // 2], X[n // 2 :], y[n // 2 :]


@pytest.mark.parametrize("kind", [RandomForestRegressor, ExtraTreesRegressor])
@pytest.mark.parametrize(
    ("n_levels", "effect", "least_gain"), [(2000, 0, -0.01), (10**7, 0, -0.01), (300, 1, 0.15)]
)
def test_many_levels_are_used_only_when_they_matter(kind, n_levels, effect, least_gain):
    X, y, new, truth = crowded_problem(n_levels, effect)
    model = kind(40, random_state=0)
    without = model.fit(X[list("abc")], y).score(new[list("abc")], truth)
    assert model.fit(X, y).score(new, truth) - without > least_gain
    assert effect or model.feature_importances_.argmin() == 3


@pytest.mark.filterwarnings("error")
def test_the_view_reads_rows_as_its_model_does():
    y = np.arange(90) % 3
    X = pd.DataFrame({"zone": pd.Categorical(10 * y + 10)})
    model = DecisionTreeRegressor().fit(X, y)
    tree, leaves, paths = model.tree_, model.apply(X), model.decision_path(X)
    model.fit(y[:, None], y)
    for rows in X, X.to_numpy(np.float32):
        assert_array_equal(tree.predict(rows)[:, 0], y)
        assert_array_equal(tree.apply(rows), leaves)
        assert (tree.decision_path(rows) != paths).nnz == 0


@pytest.mark.parametrize("chosen", [["code"], [1], [False, True]])
@pytest.mark.parametrize("kind", ["DecisionTreeRegressor", "RandomForestRegressor"])
def test_chosen_columns_are_read_as_a_category_type_is(kind, chosen, tmp_path):
    random = np.random.default_rng(0)
    X = pd.DataFrame({"x": random.normal(size=200), "code": random.integers(9, size=200)})
    y, typed = X["code"] % 2 + X["x"] / 100, X.astype({"code": "category"})
    plain = getattr(sapwood, kind)(max_depth=1, random_state=0)
    model = clone(plain).set_params(categorical_features=chosen)
    sapwood.save(model.fit(X, y), tmp_path / "model")
    found = sapwood.load(tmp_path / "model").predict(X)
    np.testing.assert_array_equal(found, plain.fit(typed, y).predict(typed))
    assert abs(found - y).max() < 0.1
    assert model.is_categorical_.tolist() == plain.is_categorical_.tolist() == [False, True]
    assert plain.fit(X, y).is_categorical_ is None
    search = sapwood.GridSearchCV(plain, {"categorical_features": [None, chosen]}).fit(X, y)
    assert search.best_index_ == 1
    assert sapwood.BaggingRegressor(model, 3).fit(X, y).score(X, y) > 0.99


def test_a_warm_start_keeps_its_categories():
    X, y = np.arange(20)[:, None] % 4, np.arange(20) % 2
    forest = sapwood.RandomForestClassifier(2, warm_start=True, categorical_features=[0]).fit(X, y)
    assert len(forest.set_params(n_estimators=3).fit(X, y).estimators_) == 3
    with pytest.raises(ValueError, match="categorical_features"):
        forest.set_params(n_estimators=4, categorical_features=None).fit(X, y)
