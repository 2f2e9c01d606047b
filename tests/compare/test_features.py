"""The features that `compare` makes, against slow and obvious versions."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_extraction.text import TfidfTransformer

from sapwood._data.calendar import date_parts
from sapwood._data.encoders import Encoder
from sapwood._data.statistics import Keys, Lesson, Statistics, learn_words
from sapwood._data.tokens import Projection, count_tokens, inverse_frequencies, tf_idf

nan = np.nan


def test_date_parts_agree_with_pandas():
    seconds = np.random.default_rng(0).uniform(-4e9, 4e9, 500)
    when = pd.to_datetime(seconds, unit="s")
    expected = [when.year, when.month, when.day, when.day_of_week, when.day_of_year, when.hour]
    assert_array_equal(date_parts(seconds), np.transpose(expected))
    assert np.isnan(date_parts(np.array([nan, np.inf]))).all()


def test_the_encoder_standardises_fills_and_indicates():
    train = np.array([[1, 0], [2, 1], [3, 1], [nan, 1]])
    new = np.array([[2, 0], [nan, 1], [4, nan], [1e308, 2], [-np.inf, 1]])
    step = 1 / np.std([1, 2, 3])
    expected = [[0, 0, 0, 1], [1, 0, 1, 0], [0, 2 * step, 1, 0], [0, 1e100, 0, 0], [0, -step, 1, 0]]
    assert_allclose(Encoder.learn(train, np.array([0, 3]), 100).transform(new), expected)


def test_ramps_span_every_broken_line_through_the_knots():
    x = np.repeat([0.0, 1, 3, 4, 9], 3)[:, None]
    between = np.linspace(0, 9, 19)[:, None]
    y, encoder = np.sin(x[:, 0]), Encoder.learn(x, np.array([0]), 100, knots=4)

    def design(values):
        return np.column_stack([np.ones(len(values)), encoder.transform(values)])

    fitted = design(between) @ np.linalg.lstsq(design(x), y)[0]
    assert_allclose(fitted, np.interp(between[:, 0], x[:, 0], y), atol=1e-9)


def lesson(y, in_order=False):
    rows = np.arange(len(y))
    return Lesson(rows, y[:, None] - y.mean(), 1.0 + rows % 3, rows % 5, in_order)


@pytest.mark.parametrize("in_order", [False, True])
def test_target_statistics_are_smoothed_means_of_the_blocks_that_a_row_may_see(in_order):
    random = np.random.default_rng(0)
    level = np.where(random.random(600) < 0.1, nan, random.integers(20, size=600))
    taught = lesson(np.nan_to_num(np.sin(level)) + random.normal(size=600), in_order)
    statistics, own = Keys(level[:, None], np.array([20])).learn(taught)
    codes, y, weights = np.nan_to_num(level, nan=-1), taught.targets[:, 0], taught.weights

    def mean(rows, smoothing):
        return weights[rows] @ y[rows] / (weights[rows].sum() + smoothing)

    found = statistics.transform(np.array([[3], [4], [nan], [77]]))[:, 0]
    smoothing = weights[codes == 3] @ y[codes == 3] / found[0] - weights[codes == 3].sum()
    assert_allclose(found[1:], [mean(codes == 4, smoothing), mean(codes == -1, smoothing), 0])
    for row, block in enumerate(taught.blocks):
        seen = taught.blocks < block if in_order else taught.blocks != block
        assert own[row, 0] == pytest.approx(mean(seen & (codes == codes[row]), smoothing), abs=1e-6)
    both = Statistics.join([statistics, statistics]).transform(level[:, None])
    assert_array_equal(both, np.tile(statistics.transform(level[:, None]), 2))


def test_only_the_pair_that_matters_gets_statistics():
    random = np.random.default_rng(0)
    X = random.integers(6, size=(3000, 4))
    y = X.sum(axis=1) + random.normal(size=(6, 6))[X[:, 1], X[:, 3]] + random.normal(size=3000)
    statistics, _ = Keys(X.astype(float), np.full(4, 6)).learn(lesson(y))
    assert [sorted(key) for key in statistics.keys.tolist()] == [[1, 3]]


TEXTS = [
    "Win £100 now",
    "WIN £250 NOW",
    "see you now",
    "서울 날씨 좋다",
    "서울 날씨",
    None,
    "see see",
]


def test_tf_idf_agrees_with_scikit_learn():
    counts = count_tokens([TEXTS])
    assert (counts[[0]] != counts[[1]]).nnz == 0
    idf = inverse_frequencies(counts)
    known = np.flatnonzero(idf)
    expected = TfidfTransformer(smooth_idf=False).fit_transform(counts[:, known]).toarray()
    assert_allclose(tf_idf(counts, idf)[:, known].toarray(), expected, rtol=1e-5)
    assert expected[3] @ expected[4] > 0.8 > 0.3 > expected[3] @ expected[0]
    coefficients = np.random.default_rng(0).normal(size=(len(idf), 2))
    found = Projection.join([Projection.of(idf, coefficients)] * 2).apply(counts)
    assert_allclose(found[:, 1], expected @ coefficients[known], atol=1e-5)


def test_a_row_s_own_target_is_not_in_its_text_s_score():
    counts, y = count_tokens([TEXTS * 10]), np.random.default_rng(0).normal(size=70)
    taught = lesson(y)
    changed = taught._replace(targets=taught.targets + 9 * (taught.blocks == 2)[:, None])
    first, second = (learn_words(counts, each)[1] for each in (taught, changed))
    assert_array_equal(np.isclose(first, second)[:, 0], taught.blocks == 2)
