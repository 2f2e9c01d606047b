import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from sapwood._data.encoders import Encoder


def test_numbers_are_scaled_and_imputed_as_scikit_learn_does():
    random = np.random.default_rng(0)
    values = random.normal([0, 1e9, 5], [1, 10, 1e-9], size=(200, 3))
    values[random.random(200) < 0.2, 1] = np.nan
    peer = make_pipeline(StandardScaler(), SimpleImputer(add_indicator=True)).fit(values[:150])
    encoder = Encoder.learn(values[:150], np.zeros(3, int))
    assert_allclose(encoder.transform(values[150:]), peer.transform(values[150:]), atol=1e-5)


def test_categories_are_indicators_against_the_commonest():
    codes = np.repeat([2.0, 0, 3, 1], [9, 5, 3, 1])[:, None]
    peer = OneHotEncoder(drop=[2], sparse_output=False)
    encoder = Encoder.learn(codes, np.array([4]))
    assert_array_equal(encoder.transform(codes), peer.fit_transform(codes)[:, [0, 2, 1]])


def test_a_level_that_the_training_rows_lack_counts_as_missing():
    new = np.array([[2.0], [np.nan]])
    with_gaps = Encoder.learn(np.array([[0], [0], [0], [1], [1], [np.nan]]), np.array([3]))
    assert with_gaps.transform(new).tolist() == [[0, 1], [0, 1]]
    without_gaps = Encoder.learn(np.array([[0.0], [0], [1]]), np.array([3]))
    assert without_gaps.transform(new).tolist() == [[0], [0]]


def test_thousands_of_levels_stay_narrow():
    codes = np.concatenate([np.arange(5000.0), np.full(50, 7), np.full(20, 4000)])[:, None]
    encoded = Encoder.learn(codes, np.array([5000])).transform(codes)
    assert encoded.shape[1] == 100
    assert_array_equal(encoded[:, 0], codes[:, 0] == 4000)
    assert_array_equal(encoded.sum(axis=1), codes[:, 0] != 7)


def test_constant_empty_and_infinite_columns_give_finite_numbers():
    values = np.array([[0.1, np.nan, -np.inf], [0.1, np.nan, 1], [0.1, np.nan, 3]])
    encoder = Encoder.learn(values, np.zeros(3, int))
    assert encoder.transform(values)[:, :3].tolist() == [[0, 0, -1], [0, 0, -1], [0, 0, 1]]
    assert encoder.transform(np.array([[0.1, np.nan, np.inf]]))[0, 2] == 1
