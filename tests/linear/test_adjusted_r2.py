import numpy as np
import pytest

from sapwood.metrics import adjusted_r2_score


def test_it_is_one_minus_a_ratio_of_unbiased_variances():
    y, noise = np.random.default_rng(0).normal(size=(2, 30, 2))
    expected = 1 - (noise**2).sum(axis=0) / (30 - 4 - 1) / y.var(axis=0, ddof=1)
    assert adjusted_r2_score(y, y + noise, 4, multioutput="raw_values") == pytest.approx(expected)
    assert adjusted_r2_score(y, y + noise, 4) == pytest.approx(expected.mean())


def test_rows_of_weight_zero_do_not_count():
    found = adjusted_r2_score([1, 2, 3, 4, 9], [1, 2, 3, 5, 0], 1, sample_weight=[0.1] * 4 + [0])
    assert found == pytest.approx(0.7)


def test_small_integers_are_widened():
    y, predicted = np.array([[0, 100, 200, 250], [50, 100, 150, 250]], np.uint8)
    assert adjusted_r2_score(y, predicted, 1) == pytest.approx(1 - (5000 / 2) / (36875 / 3))


@pytest.mark.parametrize("n_features", [-1, 1.5, 3])
def test_impossible_counts_are_refused(n_features):
    with pytest.raises(ValueError, match="n_features"):
        adjusted_r2_score([1, 2, 3, 4], [1, 2, 3, 5], n_features)
