import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from sapwood._data.moments import Moments
from sapwood._data.samples import Samples


@pytest.mark.parametrize("n_features", [1, 22, 23, 30, 47, 222, 223])
@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("in_slabs", [False, True])
def test_moments_of_some_rows_and_of_merged_parts(n_features, convert, in_slabs, monkeypatch):
    monkeypatch.setattr("sapwood._data.moments.blas_has_small_kernels", lambda: in_slabs)
    random = np.random.default_rng(n_features)
    table = random.integers(99, size=(2500, n_features + 1)) * (random.random((2500, 1)) < 0.02)
    weights, rows = random.integers(4, size=2500).astype(float), random.permutation(2500)[:2000]
    mean = np.average(table[rows], axis=0, weights=weights[rows])
    scatter = (table[rows] - mean).T * weights[rows] @ (table[rows] - mean)

    shift = np.eye(n_features + 1)[0] * 1e12
    samples = Samples.of(convert((table + shift)[:, :-1]), table[:, -1] * 1.0, weights)
    a, b, c = (Moments.of(samples.take(part)) for part in np.split(rows, [10, 700]))
    for moments in (Moments.of(samples.take(rows), threads=2), a + b + c):
        assert moments.weight == pytest.approx(weights[rows].sum())
        assert_allclose((moments.centre.origin - shift) + moments.centre.offset, mean, rtol=1e-12)
        assert_allclose(moments.scatter, scatter, rtol=1e-11)


def test_a_misleading_first_origin_costs_no_digits():
    x, weights = np.random.default_rng(0).normal(size=3000), np.ones(3000)
    x[::200], weights[::200] = 1e9, 1e-30  # the very rows from which the origin is guessed
    moments = Moments.of(Samples.of(x[:, None], x, weights))
    assert_allclose(moments.scatter, np.cov(x, aweights=weights, ddof=0) * weights.sum(), 1e-12)
