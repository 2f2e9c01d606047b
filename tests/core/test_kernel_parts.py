import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats

from sapwood._core.borrowing import borrow
from sapwood._core.keys import below, derive, fraction
from sapwood._core.lane_math import log
from sapwood._core.lanes import LANES, load, store
from sapwood._data.ranks import rank_columns


def test_logarithm():
    @numba.njit
    def logarithms(x, out):
        for i in range(0, len(x), LANES):
            store(borrow(out), i, log(load(borrow(x), i)))

    x = np.r_[
        np.geomspace(1e-300, 1e300, 4000), np.linspace(0.5, 2, 4000), 1 + np.arange(8) * 1e-15
    ]
    logarithms(x, out := np.empty_like(x))
    assert_allclose(out, np.log(x), rtol=7e-16)


def test_keyed_choices_are_uniform_and_unrelated():
    @numba.njit
    def choices(n):
        return [
            (below(derive(key, 0), 7), below(derive(key + 1, 0), 7), fraction(derive(0, key)))
            for key in range(n)
        ]

    first, second, fractions = np.array(choices(20_000)).T
    assert (
        stats.chisquare(np.bincount((7 * first + second).astype(int), minlength=49)).pvalue > 1e-3
    )
    assert stats.kstest(fractions, "uniform").pvalue > 1e-3


@pytest.mark.parametrize("form", [np.asarray, sparse.csc_array])
def test_ranks_are_numpys(form):
    rng, n = np.random.default_rng(0), 70_000
    odd = rng.choice([-np.inf, -1, -0.0, 0.0, 5e-324, np.inf, np.nan], n)
    X = np.column_stack(
        [
            rng.normal(size=n),
            np.arange(n) % 256,
            np.arange(n) % 257,
            np.arange(n) % 65_537,
            odd,
            np.zeros(n),
            np.full(n, np.nan),
            np.where(rng.random(n) < 0.1, odd, 0),
        ]
    )
    ranks = rank_columns(form(X), np.zeros(X.shape[1], bool), threads=2)
    for x, column in zip(X.T, ranks.columns, strict=True):
        levels, expected, counts = np.unique(x, return_inverse=True, return_counts=True)
        width = column["stride"]
        assert width == np.min_scalar_type(len(levels) - 1).itemsize
        assert_array_equal(ranks.cells[column["start"] :][: n * width].view(f"<u{width}"), expected)
        assert_array_equal(ranks.values[column["first"] :][: column["levels"]], levels)
        assert (column["common"], column["rare"]) == (counts.argmax(), n - counts.max())
        if column["listed"]:
            rare_rows = ranks.rare_rows[column["first_rare"] :][: 2 * column["rare"] : 2]
            assert_array_equal(rare_rows, np.flatnonzero(expected != counts.argmax()))
