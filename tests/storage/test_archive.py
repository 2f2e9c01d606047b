import pickle
import zipfile
from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.linear_model import Ridge as ForeignRidge
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold
from storage.files import rewrite, rewrite_document, round_trip

import sapwood
from sapwood._storage import archive, classes
from sapwood._storage.archive import ModelFileError

X = np.random.default_rng(0).normal(size=(60, 3))
y = X[:, 0] + (X[:, 1] > 0)


@pytest.fixture
def tree():
    return sapwood.DecisionTreeRegressor(max_depth=2).fit(X, y)


def test_every_class_in_the_table_exists_and_every_estimator_is_in_it():
    assert all(classes.find_class(name).__name__ == name for name in classes._HOMES)
    assert {name for name in sapwood.__all__ if name[0].isupper()} <= set(classes._HOMES)


@pytest.mark.parametrize(
    "value",
    [
        [None, True, 2**70, -0.0, 0.1, "매출 \ud800"],
        (float("nan"), float("inf"), (float("-inf"),)),
        {1: 2.0, (0, "a"): None, False: [], "class": "Ridge", np.int64(7): 1},
        [np.float32(0.1), np.float64(2), np.bool_(True), np.str_("a"), np.uint8(3)],
        np.array([["a", None], [1, 2.5]], object),
        np.asfortranarray(np.arange(6.0).reshape(2, 3)),
        np.arange(10)[::3],
        np.array(["2024-01-01"], "datetime64[D]"),
        np.zeros(2, [("left", "i4"), ("threshold", "f8")]),
        np.empty((0, 3)),
        np.array(1.5),
        np.ma.MaskedArray([1.5, 2], [False, True]),
        np.ma.MaskedArray(np.array(["a", None], object), [False, True]),
        [slice("a", None), np.dtype("float32"), np.float32, object, np.log1p],
    ],
    ids=lambda value: type(value).__name__,
)
def test_values_keep_their_types(tree, file, value):
    tree.extra_ = value
    assert repr(round_trip(tree, file).extra_) == repr(value)


@pytest.mark.parametrize(
    "labels",
    [np.array(["no", "yes"]), np.array(["no", "yes"], object), np.array([False, True]), [3, 7]],
)
def test_class_labels_and_their_weights_survive(file, labels):
    labels = np.asarray(labels)
    weights = dict(zip(labels, (1, 2.5), strict=True))
    model = sapwood.RandomForestClassifier(3, class_weight=weights).fit(X, labels[(y > 0) * 1])
    loaded = round_trip(model, file)
    assert loaded.class_weight == weights
    assert_array_equal(loaded.predict(X), model.predict(X), strict=True)


def test_a_random_state_carries_on_where_it_was(file):
    model = sapwood.ExtraTreeRegressor(random_state=np.random.RandomState(1)).fit(X, y)
    loaded = round_trip(model, file)
    assert_array_equal(loaded.random_state.rand(700), model.random_state.rand(700))


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("RandomForestRegressor", {"oob_score": r2_score}),
        ("RidgeCV", {"cv": KFold(3)}),
        ("RidgeCV", {"scoring": lambda model, X, y: model.score(X, y)}),
    ],
)
def test_code_is_left_out_and_is_asked_for_again_by_a_refit(file, name, code):
    model = getattr(sapwood, name)(**code).fit(X, y)
    loaded = round_trip(round_trip(model, file), file)
    assert_array_equal(loaded.predict(X), model.predict(X))
    with pytest.raises(ValueError, match="left out of the model file"):
        clone(loaded).fit(X, y)
    assert loaded.set_params(**code).fit(X, y).score(X, y) > 0.8


def test_equal_models_make_equal_files(tree, file, tmp_path):
    sapwood.save(round_trip(tree, file), tmp_path / "again")
    assert file.read_bytes() == (tmp_path / "again").read_bytes()


def test_what_cannot_be_saved_is_named_and_the_old_file_stays(tree, file):
    class DecisionTreeRegressor(sapwood.DecisionTreeRegressor):
        pass

    sapwood.save(tree, file)
    before, loop = file.read_bytes(), []
    loop.append(loop)
    for model, cause in [
        (ForeignRidge(), "sklearn.*Ridge"),
        (DecisionTreeRegressor(), "locals.*DecisionTreeRegressor"),
        ({"a": 1}, "not a model"),
    ]:
        with pytest.raises(TypeError, match=cause):
            sapwood.save(model, file)
    for value, cause in [([{1}], "extra_.*set"), (Counter(), "Counter"), (loop, "extra_.*nests")]:
        tree.extra_ = value
        with pytest.raises(TypeError, match=cause):
            sapwood.save(tree, file)
    assert file.read_bytes() == before


@pytest.mark.parametrize("data", [b"", b"a,b\n1,2\n", pickle.dumps([1]), b"PK\x05\x06" + bytes(18)])
def test_other_files_are_not_models(file, data):
    file.write_bytes(data)
    with pytest.raises(ModelFileError, match="not a sapwood model"):
        sapwood.load(file)


def test_a_truncated_file_is_refused_at_any_length(tree, file):
    sapwood.save(tree, file)
    data = file.read_bytes()
    for length in [*range(0, len(data), 13), len(data) - 1]:
        file.write_bytes(data[:length])
        with pytest.raises(ModelFileError):
            sapwood.load(file)


def test_a_flipped_bit_is_refused_or_changes_nothing(tree, file, tmp_path):
    sapwood.save(tree, file)
    data, random, refused = file.read_bytes(), np.random.default_rng(0), 0
    for position in random.integers(len(data), size=400):
        damaged = bytearray(data)
        damaged[position] ^= 1 << random.integers(8)
        file.write_bytes(damaged)
        try:
            sapwood.save(sapwood.load(file), tmp_path / "again")
            assert (tmp_path / "again").read_bytes() == data
        except ModelFileError:
            refused += 1
    assert refused > 300


def test_an_edit_with_a_zip_tool_is_noticed(tree, file):
    sapwood.save(tree, file)
    rewrite_document(file, lambda doc: doc["model"]["parameters"].update(max_depth=3), reseal=False)
    with pytest.raises(ModelFileError, match="altered: its checksum"):
        sapwood.load(file)


def test_a_newer_format_asks_for_an_upgrade(tree, file):
    sapwood.save(tree, file)
    rewrite_document(file, lambda doc: doc.update(format_version=2, model=None), reseal=False)
    with pytest.raises(ModelFileError, match=r"has format 2.*Upgrade"):
        sapwood.load(file)


@pytest.mark.parametrize(
    "layout",
    [["<f8", [10**12]], ["<f8", [-1]], ["<f8", [2**62, 4]], ["<U0", [10**12]], ["|O", [1]]],
    ids=str,
)
def test_an_array_must_be_plain_data_within_the_file(tree, file, layout):
    sapwood.save(tree, file)
    rewrite_document(file, lambda doc: doc["arrays"].insert(1, [*layout, "C"]))
    with pytest.raises(ModelFileError, match="array 1 is not as"):
        sapwood.load(file)


def test_arrays_load_aligned_writable_and_in_their_order(tree, file):
    table = np.asfortranarray(np.arange(6.0).reshape(2, 3))
    tree.extra_ = [np.arange(3, dtype="u1"), table, np.arange(3, dtype=">i4")]
    _, loaded, swapped = round_trip(tree, file).extra_
    assert (loaded.flags.aligned, loaded.flags.writeable, loaded.flags.fnc) == (True, True, True)
    assert_array_equal(swapped, np.arange(3, dtype="i4"), strict=True)


def document(model):
    return '{"format_version":1,"arrays":[],"model":' + model + "}"


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        ({"arrays.bin": b""}, "array 0"),
        ({"model.json": "[" * 100_000}, "recursion|overflow"),
        ({"model.json": document("[" * 99 + "]" * 99)}, "nests"),
        ({"model.json": document("[1]")}, "no model"),
    ],
)
def test_malformed_members_are_refused(tree, file, members, cause):
    sapwood.save(tree, file)
    rewrite(file, lambda old: old.update(members))
    with pytest.raises(ModelFileError, match=cause):
        sapwood.load(file)


def test_nothing_is_ever_decompressed(tree, file):
    sapwood.save(tree, file)
    rewrite(file, lambda old: old.update({"arrays.bin": bytes(10**7)}), zipfile.ZIP_DEFLATED)
    with pytest.raises(ModelFileError, match="compressed"):
        sapwood.load(file)


def test_the_limit_on_text_holds_both_ways(tree, file, monkeypatch):
    sapwood.save(tree, file)
    monkeypatch.setattr(archive, "MOST_JSON_BYTES", 100)
    with pytest.raises(ValueError, match="MiB of text"):
        sapwood.save(tree, file)
    with pytest.raises(ModelFileError, match="MiB of text"):
        sapwood.load(file)


@pytest.mark.parametrize(
    ("state", "cause"),
    [
        ({"predict": 1}, "replace 'predict'"),
        ({"tree_": 1}, "replace 'tree_'"),
        ({"__dict__": {"dict": []}}, "replace '__dict__'"),
        ({"max_depth": 9}, "replace 'max_depth'"),
        ({"extra_": {"class": "Popen", "parameters": {}, "state": {}}}, "class 'Popen'"),
        ({"extra_": {"class": "LeftOut", "parameters": {}, "state": {}}}, "not an estimator"),
        ({"extra_": {"constant": "numpy.load"}}, "no known form"),
        ({"extra_": {"dtype": "(99999,99999)f8"}}, "no known form"),
        ({"extra_": {"array": 0}}, "no known form"),
        ({"extra_": {"random_state": [[1] * 624, 10**6, 0, 0.0]}}, "no known form"),
        ({"extra_": {"objects": [], "shape": [10**12]}}, "reshape"),
    ],
)
def test_a_file_sets_only_data(tree, file, state, cause):
    sapwood.save(tree, file)
    rewrite_document(file, lambda doc: doc["model"]["state"].update(state))
    with pytest.raises(ModelFileError, match=cause):
        sapwood.load(file)


def test_a_record_is_checked_as_it_loads(tree, file):
    sapwood.save(tree, file)
    rewrite(file, lambda old: old.update({"arrays.bin": bytes(len(old["arrays.bin"]))}))
    with pytest.raises(ModelFileError, match=r"damaged.*trees have invalid"):
        sapwood.load(file)
