import functools

import numpy as np
import pandas as pd
import pytest
from compare_tables import compare, signal
from numpy.testing import assert_allclose, assert_array_equal
from public_estimators import ALL, COMPOSITES, make, standard_problem, target
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import sapwood
from sapwood.model_selection import cross_val_score

dask, da, dd = (pytest.importorskip(f"dask{part}") for part in ("", ".array", ".dataframe"))
PARTITIONED = [sapwood.LinearRegression, sapwood.Ridge, sapwood.Lasso, sapwood.ElasticNet]
METHODS = [
    "predict",
    "predict_proba",
    "predict_log_proba",
    "predict_contributions",
    "decision_function",
    "transform",
    "apply",
]


def build(kind):
    if kind in ALL:
        return make(kind, n_estimators=3, max_iter=20)
    is_classifier = kind.__name__.endswith("Classifier")
    tree = sapwood.DecisionTreeClassifier() if is_classifier else sapwood.DecisionTreeRegressor()
    if kind.__name__.endswith("SearchCV"):
        return kind(
            make_pipeline(StandardScaler(), sapwood.Ridge()), {"ridge__alpha": range(1, 11)}
        )
    return kind([("tree", tree), ("stump", type(tree)(max_depth=1))])


def tables(name):
    random = np.random.default_rng(0)
    X = random.normal(size=(900, 5))
    y = X @ np.arange(5.0) + random.normal(size=900)
    if name == "offsets and units":
        X = np.sort(X, axis=0) * [1e-6, 1, 1e6, 1, 1] + [0, 1.7e9, 0, 0, 0]
    elif name == "powers":
        X = np.linspace(0, 1, 900)[:, None] ** np.arange(1, 11)
    elif name == "tied":
        X = np.column_stack([X, X[:, 0] + X[:, 1], np.ones(900)])
    elif name == "wide":
        X, y = random.normal(size=(30, 60)), y[:30]
    return X, np.column_stack([y, -y]) if name == "two targets" else y


@pytest.mark.parametrize("name", ["offsets and units", "powers", "tied", "wide", "two targets"])
@pytest.mark.parametrize(
    "model",
    [
        sapwood.LinearRegression(),
        sapwood.LinearRegression(positive=True),
        sapwood.Ridge(fit_intercept=False),
        sapwood.Lasso(0.05, tol=1e-12),
        sapwood.ElasticNet(0.05, l1_ratio=0),
    ],
    ids=repr,
)
def test_a_fit_by_partitions_is_the_fit_in_memory(model, name):
    X, y = tables(name)
    weights = np.where(np.arange(len(y)) < len(y) // 8, 0, np.arange(len(y)) % 3 + 1.0)
    expected = model.fit(X, y, weights).predict(X), model.coef_, getattr(model, "rank_", None)
    model.fit(da.from_array(X, (len(y) // 11, 3)), da.from_array(y, 17), weights)
    assert_allclose(model.predict(X), expected[0], atol=1e-5)
    assert_allclose(model.coef_, expected[1], rtol=1e-5, atol=1e-8)
    assert getattr(model, "rank_", None) == expected[2]


@pytest.mark.parametrize("kind", PARTITIONED)
def test_a_frame_on_a_cluster_with_an_empty_partition(client, kind):
    table = signal().assign(day=pd.date_range("2024-01-01", periods=500), n=range(500))
    lazy = dd.from_pandas(table, 5).query("n < 100 or n >= 200")
    here, names = table.query("n < 100 or n >= 200"), ["a", "b", "day"]
    expected = make(kind, alpha=0.01).fit(here[names], here.y)
    with dask.config.set(scheduler=client):
        for y in (lazy.y, here.y, lazy.y.repartition(npartitions=2)):
            model = make(kind, alpha=0.01).fit(lazy[names], y)
            assert_allclose(model.predict(lazy[names]).compute(), expected.predict(here[names]))
    assert list(model.feature_names_in_) == names


def test_bad_partitions_are_named_and_leave_the_last_fit():
    table, model = signal(), sapwood.Ridge().fit([[0], [1]], [0, 1])
    lazy = dd.from_pandas(table.assign(b=table.b.mask(table.index == 400)), 5)
    with pytest.raises(ValueError, match="NaN in column 'b'"):
        model.fit(lazy[["a", "b"]], lazy.y)
    with pytest.raises(ValueError, match="A partition of X has"):
        model.fit(lazy[["a"]], lazy.y[lazy.a > 0])
    with pytest.raises(ValueError, match="inconsistent numbers"):
        model.fit(lazy[["a"]], table.y[1:])
    assert model.n_features_in_ == 1


@pytest.mark.parametrize("labels", [[0, 1, 2, 3], [f"x{j}" for j in range(1002)]], ids=len)
def test_partitions_whose_columns_change_places_are_refused(labels):
    table, middle = pd.DataFrame(np.eye(3, len(labels)), columns=labels), len(labels) // 2
    swapped = [*labels[: middle - 1], labels[middle], labels[middle - 1], *labels[middle + 1 :]]
    parts = [dask.delayed(part) for part in (table, table[swapped])]
    lazy = dd.from_delayed(parts, meta=table[:0], verify_meta=False)
    with pytest.raises(ValueError, match="same columns, in the same order"):
        sapwood.Ridge().fit(lazy, np.arange(6.0))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ALL + COMPOSITES, ids=lambda kind: kind.__name__)
def test_every_model_answers_partition_by_partition(kind):
    (X, y), model = standard_problem(90), build(kind)
    model.fit(X, target(model, y))
    for name in filter(lambda name: hasattr(model, name), METHODS):
        lazy, expected = getattr(model, name)(da.from_array(X, (40, 2))), getattr(model, name)(X)
        assert (lazy.chunks[0], lazy.shape, lazy.dtype) == (
            (40, 40, 10),
            expected.shape,
            expected.dtype,
        )
        (assert_allclose if expected.dtype.kind == "f" else assert_array_equal)(
            lazy.compute(), expected
        )


def test_compare_s_model_offsets_and_several_outputs():
    table = signal().assign(kind=lambda t: np.where(t.b > 0, "p", "q"))
    lazy, model = dd.from_pandas(table, 3), compare(table).model
    assert_allclose(lazy.assign(p=model.predict(lazy)).compute().p, model.predict(table))
    booster = sapwood.HistGradientBoostingRegressor().fit(table[["a"]], table.y, offset=table.c)
    expected = booster.predict(table[["a"]], offset=table.c)
    assert_array_equal(booster.predict(lazy[["a"]], offset=lazy.c).compute(), expected)
    tree = sapwood.DecisionTreeClassifier(max_depth=2).fit(table[["a"]], table[["b", "y"]] > 0)
    assert_array_equal(
        dask.compute(*tree.predict_proba(lazy[["a"]])), tree.predict_proba(table[["a"]])
    )


def test_lazy_answers_are_those_of_the_model_when_it_was_asked():
    X, y = tables("plain")
    model = sapwood.Ridge().fit(X, y)
    expected, lazy = model.predict(X), model.predict(da.from_array(X, 300))
    model.fit(X, -y)
    assert_allclose(lazy.compute(), expected)


def test_what_is_no_table_is_named():
    X, y = tables("plain")
    model = sapwood.Ridge().fit(X, y)
    for wrong in (dd.from_pandas(signal(), 2).a, da.ones(900), dask.delayed(X)):
        for call in (model.predict, functools.partial(model.fit, y=y)):
            with pytest.raises(ValueError, match=f"two dimensions. Got a {type(wrong).__name__}"):
                call(wrong)


def untouchable(*shape):
    return da.from_delayed(dask.delayed(pytest.fail)("it was gathered"), shape, float)


@pytest.mark.parametrize("kind", ALL + COMPOSITES, ids=lambda kind: kind.__name__)
def test_other_learners_refuse_by_name_and_gather_nothing(kind):
    (X, y), model = standard_problem(90), build(kind)
    y, frame = target(model, y), dd.from_dask_array(untouchable(90, 3), columns=list("abc"))
    given = [(X, untouchable(90))] + [(untouchable(90, 3), y), (frame, y)] * (
        kind not in PARTITIONED
    )
    for pair in given:
        with pytest.raises(ValueError, match=f"({kind.__name__}|search).* Dask array or frame"):
            model.fit(*pair)


def test_functions_refuse_too():
    local = standard_problem(90)
    frame = dd.from_dask_array(untouchable(90, 3), columns=list("abc"))
    for call in (
        lambda: cross_val_score(sapwood.Ridge(), frame, frame.a),
        lambda: sapwood.compare(frame, "a"),
        lambda: cross_val_score(sapwood.Ridge(), *local, groups=frame.a),
        lambda: cross_val_score(sapwood.Ridge(), *local, params={"sample_weight": frame.a}),
        lambda: sapwood.GridSearchCV(sapwood.Ridge(), {}).fit(*local, sample_weight=frame.a),
        lambda: sapwood.HistGradientBoostingRegressor().fit(*local, offset=frame.a),
        lambda: sapwood.metrics.adjusted_r2_score(frame.a, frame.b, n_features=1),
        lambda: sapwood.linear_model.lasso_path(untouchable(90, 3), np.ones(90)),
    ):
        with pytest.raises(ValueError, match="Dask"):
            call()
