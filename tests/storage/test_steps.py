"""A loaded step does what scikit-learn's original does, bit for bit."""

import warnings
from copy import deepcopy

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn import clone, config_context
from sklearn.compose import (
    ColumnTransformer,
    TransformedTargetRegressor,
    make_column_selector,
    make_column_transformer,
)
from sklearn.decomposition import PCA
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MaxAbsScaler,
    MinMaxScaler,
    OneHotEncoder,
    OrdinalEncoder,
    PolynomialFeatures,
    RobustScaler,
    StandardScaler,
)
from sklearn.utils import estimator_html_repr
from storage.files import rewrite_document, round_trip

import sapwood
from sapwood._storage.archive import ModelFileError
from sapwood._storage.steps import recipe

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def table(seed, colours):
    random = np.random.default_rng(seed)
    shares = 0.5 ** np.arange(len(colours))
    return pd.DataFrame(
        {
            "size": random.lognormal(size=80),
            "gaps": np.where(random.random(80) < 0.2, np.nan, random.normal(size=80)),
            "count": random.poisson(2 + seed, 80),
            "colour": random.choice(np.array(colours, object), 80, p=shares / shares.sum()),
            "flag": random.random(80) < 0.5,
        }
    )


OLD, NEW = table(0, ["red", None, "blå", "tan", "ash"]), table(1, ["tan", "new", "red", None])
NUMBERS, LEVELS = ["size", "gaps", "count"], ["colour", "count", "flag"]
y = OLD["size"].to_numpy() + 1

FORMS = {
    "frame": lambda frame: frame,
    "polars": pl.from_pandas,
    "array": lambda frame: frame.to_numpy(),
}
NUMBER_FORMS = FORMS | {
    "float32": lambda frame: frame.to_numpy(np.float32),
    "sparse": lambda frame: sparse.csr_matrix(frame.to_numpy()),
}


def outcome(step, method, *arguments):
    try:
        return getattr(step, method)(*deepcopy(arguments))  # some steps write to their input
    except (AttributeError, IndexError, TypeError, ValueError) as error:
        return f"{type(error).__name__}: {error}"


def assert_same(found, expected):
    assert type(found) is type(expected), found
    if hasattr(expected, "columns"):
        assert list(found.columns) == list(expected.columns)
        assert list(found.dtypes) == list(expected.dtypes)
    found, expected = (
        np.asarray(x.toarray() if sparse.issparse(x) else x) for x in (found, expected)
    )
    assert found.dtype == expected.dtype
    assert repr(found.tolist()) == repr(expected.tolist())


def check(step, file, old, *tables):
    unfitted = round_trip(step, file)
    step = clone(step)
    expected = step.fit_transform(old)
    loaded = round_trip(step, file)
    saved = file.read_bytes()
    assert_same(*(outcome(each, "get_feature_names_out") for each in (loaded, step)))
    assert repr(loaded.get_params()) == repr(step.get_params())
    assert {k for k in vars(loaded) if k[-1] == "_"} == {k for k in vars(step) if k[-1] == "_"}
    assert_same(loaded.transform(old), step.transform(old))
    for new in tables:
        assert_same(*(outcome(each, "transform", new) for each in (loaded, step)))
    assert_same(*(outcome(each, "inverse_transform", expected) for each in (loaded, step)))
    sapwood.save(loaded, file)
    assert file.read_bytes() == saved
    for again in unfitted, clone(loaded), loaded:
        assert_same(again.fit_transform(old), expected)


@pytest.mark.parametrize("form", NUMBER_FORMS)
@pytest.mark.parametrize(
    "step",
    [
        StandardScaler(with_mean=False),
        MaxAbsScaler(),
        RobustScaler(with_centering=False, quantile_range=(10, 80), unit_variance=True),
        SimpleImputer(add_indicator=True),
        SimpleImputer(strategy="constant", fill_value=0.1),
        make_pipeline(SimpleImputer(strategy="median"), "passthrough", PolynomialFeatures((2, 3))),
    ],
    ids=str,
)
def test_steps_on_numbers_in_any_form(file, step, form):
    tables = [convert(NEW[NUMBERS]) for convert in NUMBER_FORMS.values()]
    check(step, file, NUMBER_FORMS[form](OLD[NUMBERS]), *tables, NEW[NUMBERS[::-1]])


@pytest.mark.parametrize("output", [None, "default", "pandas", "polars"])
@pytest.mark.parametrize(
    "step",
    [
        StandardScaler(),
        StandardScaler(with_mean=False, with_std=False),
        MinMaxScaler((-1, 2), clip=True),
        RobustScaler(),
        make_pipeline(
            FunctionTransformer(np.arcsinh, np.sinh, feature_names_out="one-to-one"), None
        ),
        make_pipeline(make_pipeline(SimpleImputer()), PolynomialFeatures(interaction_only=True)),
        make_column_transformer((StandardScaler(), ["size"]), remainder="passthrough"),
        make_column_transformer((FunctionTransformer(np.log), ["size"]), remainder=SimpleImputer()),
    ],
    ids=lambda step: type(step).__name__,
)
def test_the_kind_of_output_is_kept(file, step, output):
    step = clone(step) if output is None else clone(step).set_output(transform=output)
    check(step, file, OLD[NUMBERS], NEW[NUMBERS])
    step.fit(OLD[NUMBERS])
    with config_context(transform_output="polars"):
        loaded = round_trip(step, file)
        assert_same(*(outcome(each, "transform", NEW[NUMBERS]) for each in (loaded, step)))


def test_parts_keep_outputs_of_their_own(file):
    step = make_column_transformer((StandardScaler(), [0])).set_output(transform="pandas")
    step.transformers[0][1].set_output(transform="default")
    loaded = round_trip(step.fit(OLD), file)
    assert isinstance(loaded.transform(NEW), pd.DataFrame)
    assert isinstance(loaded["standardscaler"].transform(NEW[["size"]]), np.ndarray)


@pytest.mark.parametrize(
    ("step", "old"),
    [
        (SimpleImputer(strategy="most_frequent", add_indicator=True), OLD),
        (SimpleImputer(strategy="constant"), OLD[["colour"]]),
        (
            SimpleImputer(strategy="constant", missing_values="red", fill_value="?"),
            OLD[["colour"]].dropna(),
        ),
        (SimpleImputer(strategy="constant", missing_values=1, add_indicator=True), OLD[["count"]]),
        (SimpleImputer(strategy="most_frequent", missing_values=2), OLD[["count"]].astype("u1")),
        (SimpleImputer(strategy="most_frequent", missing_values=None), np.array([["a"], [None]])),
        (SimpleImputer(missing_values=pd.NA, add_indicator=True), OLD[NUMBERS].convert_dtypes()),
        (SimpleImputer(), OLD[NUMBERS].assign(size=np.nan)),
        (SimpleImputer(keep_empty_features=True), OLD[NUMBERS].assign(size=np.nan)),
    ],
)
def test_imputers(file, step, old):
    new = NEW[old.columns] if hasattr(old, "columns") else old
    check(step, file, old, new, np.full((1, old.shape[1]), np.nan), np.ones((1, old.shape[1]), int))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "step",
    [
        OneHotEncoder(),
        OneHotEncoder(handle_unknown="ignore", drop="if_binary", dtype=np.int8),
        OneHotEncoder(handle_unknown="infrequent_if_exist", min_frequency=0.1, drop="first"),
        OneHotEncoder(handle_unknown="warn", max_categories=3, drop=["red", 2, True]),
        OneHotEncoder(handle_unknown="infrequent_if_exist", max_categories=1, sparse_output=False),
        OneHotEncoder(handle_unknown="ignore", categories=[["tan", "x"], [1, 2], [False, True]]),
        OrdinalEncoder(),
        OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1, min_frequency=9),
        OrdinalEncoder(max_categories=2, encoded_missing_value=-2, dtype=int),
    ],
    ids=str,
)
def test_encoders(file, step, form):
    check(step, file, FORMS[form](OLD[LEVELS]), *(to(NEW[LEVELS]) for to in FORMS.values()))


@pytest.mark.parametrize(
    "values",
    [
        np.array(["b", "a", "a", "ccc"]),
        np.array([2.5, np.nan, np.nan, 1], np.float32),
        np.array(["a", None, np.nan, "a"], object),
        np.array(["2020-01-01", "2021-01-01", "2020-01-01"], "datetime64[ns]"),
        np.array([np.nan, np.nan]),
    ],
)
@pytest.mark.parametrize("kind", [OneHotEncoder, OrdinalEncoder])
def test_categories_of_any_type(file, kind, values):
    for least in None, 2:
        check(kind(min_frequency=least), file, values[:, None], values[::-1, None])


@pytest.mark.parametrize("form", ["frame", "polars"])
@pytest.mark.parametrize(
    "columns",
    [
        ["count", "size"],
        [-3, 0],
        [True, False, True, False, False],
        np.array([True, False, True, False, False]),
        slice("size", "count"),
        slice(None, 3, 2),
        [],
    ],
    ids=str,
)
def test_ways_to_choose_columns(file, columns, form):
    parts = [
        ("scaled", StandardScaler(), columns),
        ("levels", OneHotEncoder(handle_unknown="ignore"), ["colour"]),
        ("unused", "drop", "flag"),
    ]
    step = ColumnTransformer(parts, remainder="passthrough", transformer_weights={"scaled": 2})
    tables = NEW, NEW[NEW.columns[::-1]], NEW.drop(columns="flag"), NEW[NUMBERS], NEW.to_numpy()
    check(step, file, FORMS[form](OLD), pl.from_pandas(NEW), *tables)


@pytest.mark.parametrize("threshold", [0, 1])
def test_columns_chosen_by_type(file, threshold):
    step = make_column_transformer(
        (SimpleImputer(), make_column_selector(dtype_include=np.number)),
        (OneHotEncoder(handle_unknown="ignore"), make_column_selector("ou", dtype_exclude=[float])),
        ("passthrough", pd.Index(["size"])),
        sparse_threshold=threshold,
    )
    loaded = round_trip(step.fit(OLD), file)
    assert vars(loaded.transformers[1][2]) == vars(step.transformers[1][2])
    assert loaded.output_indices_ == step.output_indices_
    assert "OneHotEncoder" in estimator_html_repr(loaded)
    for each in loaded, clone(loaded).fit(OLD):
        assert_same(each.transform(NEW), step.transform(NEW))


@pytest.mark.parametrize("target", [y, y[:, None], np.c_[y, 2 * y]], ids=["flat", "column", "two"])
@pytest.mark.parametrize(
    "change", [{"func": np.log, "inverse_func": np.exp}, {"transformer": StandardScaler()}]
)
def test_a_transformed_target(file, change, target):
    ridge = make_pipeline(SimpleImputer(), sapwood.Ridge())
    model = TransformedTargetRegressor(ridge, **change)
    unfitted = round_trip(model, file)
    loaded = round_trip(model.fit(OLD[NUMBERS], target), file)
    assert list(loaded.feature_names_in_) == NUMBERS
    for each in loaded, unfitted.fit(OLD[NUMBERS], target):
        assert_same(each.predict(NEW[NUMBERS]), model.predict(NEW[NUMBERS]))


def test_a_loaded_scaler_goes_on_learning(file):
    for step in StandardScaler(), MinMaxScaler(), MaxAbsScaler():
        loaded = round_trip(step.fit(OLD[NUMBERS]), file)
        assert_same(*(each.partial_fit(NEW[NUMBERS]).scale_ for each in (loaded, step)))


@pytest.mark.parametrize(
    "step",
    [SimpleImputer(strategy=np.max), make_column_transformer((SimpleImputer(), lambda _: [0, 1]))],
)
def test_code_that_only_fitting_needs_is_left_out(file, step):
    loaded = round_trip(round_trip(step.fit(OLD[NUMBERS]), file), file)
    assert_same(loaded.transform(NEW[NUMBERS]), step.transform(NEW[NUMBERS]))
    with pytest.raises(ValueError, match="left out of the model file"):
        clone(loaded).fit(OLD[NUMBERS])


def test_saving_and_loading_give_no_warnings(file):
    step = make_pipeline(SimpleImputer(), FunctionTransformer(np.log)).fit(
        OLD[NUMBERS] * [np.nan, 1, 1]
    )
    with warnings.catch_warnings(action="error"):
        assert len(round_trip(step, file)) == 2


def test_what_would_not_load_the_same_is_refused_by_name(file):
    class Scaler(StandardScaler):
        pass

    X = OLD[["size", "count"]]
    patched = StandardScaler().fit(X)
    patched.transform = np.log1p
    sapwood.save(sapwood.Ridge(), file)
    before = file.read_bytes()
    for model, cause in [
        (make_pipeline(FunctionTransformer(lambda X: X), sapwood.Ridge()), r"\.func: .*<lambda>"),
        (FunctionTransformer(np.tan), "the code tan"),
        (
            TransformedTargetRegressor(sapwood.Ridge(), func=np.log, inverse_func=abs),
            "inverse_func",
        ),
        (TransformedTargetRegressor().fit(X, y), "regressor_.*sklearn.*LinearRegression"),
        (OneHotEncoder(feature_name_combiner=max), "feature_name_combiner"),
        (make_pipeline(PCA(), sapwood.Ridge()), "PCA"),
        (Scaler(), "locals.*Scaler"),
        (PolynomialFeatures().fit(X).set_params(degree=3), "PolynomialFeatures.*its terms"),
        (OneHotEncoder().fit(X).set_params(drop="first"), "OneHotEncoder.*its columns"),
        (patched, "StandardScaler.*do not explain"),
    ]:
        with pytest.raises(TypeError, match=cause):
            sapwood.save(model, file)
    assert file.read_bytes() == before


def test_a_file_cannot_choose_a_cache_folder(file):
    assert round_trip(Pipeline([("a", StandardScaler())], memory="cache"), file).memory is None
    rewrite_document(file, lambda doc: doc["model"]["parameters"].update(memory="cache"))
    with pytest.raises(ModelFileError, match="memory"):
        sapwood.load(file)


def test_an_unused_parameter_of_another_release_is_passed_over(file):
    def add_parameter(document):
        document["model"]["parameters"]["retired"] = 1
        document["model"]["at_default"].append("retired")

    step = StandardScaler().fit(OLD[NUMBERS])
    sapwood.save(step, file)
    rewrite_document(file, add_parameter)
    assert_array_equal(sapwood.load(file).mean_, step.mean_)


@pytest.mark.parametrize(
    ("step", "part", "edit", "cause"),
    [
        (StandardScaler(), "learnt", {"columns": 10**12}, "not a list"),
        (StandardScaler(), "learnt", {"mean_": [1.0]}, "mean_"),
        (SimpleImputer(), "learnt", {"dtype": "(99999,99999)f8"}, "SimpleImputer"),
        (OneHotEncoder(), "learnt", {"categories_": []}, "categories_"),
        (OneHotEncoder(), "learnt", {"dropped": [0, 0]}, "its columns"),
        (PolynomialFeatures(), "parameters", {"degree": 10**9}, "degree"),
        (PolynomialFeatures(), "parameters", {"degree": {"tuple": [0, 10**99]}}, "degree"),
        (FunctionTransformer(), "parameters", {"func": {"constant": "os.system"}}, "no known"),
    ],
)
def test_malformed_steps_are_refused(file, step, part, edit, cause):
    sapwood.save(step.fit(OLD[["size", "count"]]), file)
    rewrite_document(file, lambda doc: doc["model"][part].update(edit))
    with pytest.raises(ModelFileError, match=cause):
        sapwood.load(file)


def test_the_limit_on_made_up_tables_holds_both_ways(file, monkeypatch):
    X = np.zeros((200, 100))
    X[:, 0] = np.arange(200)
    step = OneHotEncoder(min_frequency=1).fit(X)
    sapwood.save(step, file)
    monkeypatch.setattr(recipe, "MOST_SPARE_CELLS", 1000)
    with pytest.raises(TypeError, match="over 1000 cells"):
        sapwood.save(step, file)
    with pytest.raises(ModelFileError, match="over 1000 cells"):
        sapwood.load(file)


def test_frozen_models_stay_frozen(file):
    X = np.random.default_rng(0).normal(size=(60, 3))
    y = np.where(X[:, 0] > 0, "high", "low")
    scaler = FrozenEstimator(StandardScaler().fit(X + 1))
    line = FrozenEstimator(sapwood.LogisticRegression().fit(X, y))
    vote = sapwood.VotingClassifier([("old", make_pipeline(scaler, line))], voting="soft").fit(X, y)
    loaded = round_trip(vote, file)
    assert_array_equal(loaded.predict_proba(X), vote.predict_proba(X))
    assert_array_equal(loaded.fit(-X, y).predict_proba(X), vote.predict_proba(X))
