import numpy as np
import pytest
from numpy.testing import assert_array_equal

from sapwood._data.bins import Part, bin_columns


def binned(x, most_bins=255, weights=None):
    bins = bin_columns([Part(x[:, None])], weights, np.zeros(1, int), most_bins, 1)
    return bins.by_column[: len(x)], bins.edges[: bins.columns["n_bins"][0]]


@pytest.mark.parametrize("seed", range(40))
def test_bins_follow_their_edges_and_lose_nothing_needlessly(seed):
    rng = np.random.default_rng(seed)
    n, most_bins = rng.choice([3, 300, 20_000]), int(rng.choice([2, 7, 64, 255]))
    x = (rng.standard_cauchy(n) * rng.choice([1e-200, 1, 30])).round(rng.choice([0, 300]))
    x = np.where(rng.random(n) < 0.02, rng.choice([np.nan, np.inf, -np.inf], n), x)
    codes, edges = binned(x, most_bins, rng.lognormal(size=n) ** 4 if seed % 2 else None)
    assert_array_equal(codes, np.searchsorted(edges, x))
    n_distinct = len(np.unique(x[~np.isnan(x)]))
    assert len(np.unique(codes[~np.isnan(x)])) == len(edges) <= most_bins
    assert len(edges) == n_distinct or (n_distinct > most_bins and len(edges) >= 0.75 * most_bins)


def test_a_single_rare_value_among_millions_keeps_its_bin():
    x = np.arange(2_000_000) % 200 * 1.0
    x[1_234_567] = 77.5
    codes, _ = binned(x)
    assert (codes == codes[1_234_567]).sum() == 1


def test_plain_columns_get_even_bins():
    counts = np.bincount(binned(np.random.default_rng(0).normal(size=255_000))[0])
    assert (len(counts), counts.min() > 990, counts.max() < 1010) == (255, True, True)


def test_heavy_values_take_one_bin_each_and_leave_the_rest():
    x = np.r_[np.zeros(50_000), np.full(30_000, 0.5), np.random.default_rng(0).random(2530), -0.001]
    codes, _ = binned(x)
    counts = np.bincount(codes)
    assert counts[codes[0]] == 50_000
    assert counts[codes[50_000]] == 30_000
    assert np.sort(counts)[-3] <= 12


def test_weights_place_edges_as_copies_do():
    rng = np.random.default_rng(0)
    x, weights = rng.exponential(size=3000).round(3), rng.integers(1, 9, 3000)
    assert_array_equal(binned(x, weights=weights * 1.0)[1], binned(x.repeat(weights))[1])
