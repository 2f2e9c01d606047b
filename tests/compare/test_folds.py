import numpy as np
import pytest
from numpy.testing import assert_array_equal

from sapwood._data.folds import make_folds
from sapwood._data.repeats import first_equal_row, group_copies


@pytest.mark.parametrize("seed", range(20))
def test_folds_hold_each_row_out_once_and_spread_every_class(seed):
    random = np.random.default_rng(seed)
    n_rows, n_folds = random.integers(10, 200), random.integers(2, 8)
    classes = random.geometric(0.5, n_rows)  # the later classes are very rare
    folds = make_folds(np.arange(n_rows), n_folds, seed, classes)
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(n_rows))
    assert all(sorted([*fold.train, *fold.test]) == list(range(n_rows)) for fold in folds)
    counts = np.array([np.bincount(classes[fold.test], minlength=30) for fold in folds])
    assert np.ptp(counts, axis=0).max() <= 1
    assert np.ptp(counts.sum(axis=1)) <= 1


def test_the_seed_decides_the_shuffle():
    first, again, other = (make_folds(np.arange(100), 5, seed)[0].test for seed in (1, 1, 2))
    assert_array_equal(first, again)
    assert len(np.intersect1d(first, other)) < 12
    assert np.ptp(first) > 60


def test_a_group_is_never_split():
    groups = np.random.default_rng(0).integers(60, size=400) * 7
    for fold in make_folds(groups, 5, 0, classes=groups % 2):
        assert not set(groups[fold.train]) & set(groups[fold.test])
        assert 65 < len(fold.test) < 95


def test_too_few_groups():
    with pytest.raises(ValueError, match="5 folds from 3 different rows"):
        make_folds(np.arange(30) % 3, 5, 0)


def test_equal_rows_are_equal_whatever_their_bits():
    rows = np.array([[0.0, np.nan], [1, 2], [-0.0, -np.nan], [1, 2 + 1e-15], [1, 2]], order="F")
    assert first_equal_row(rows).tolist() == [0, 1, 0, 3, 1]


@pytest.mark.parametrize("digits", [0, 9])
def test_copies_share_a_group(digits):
    rows = np.random.default_rng(0).normal(size=(150, 8)).round(digits)
    groups = group_copies(np.tile(rows, (4, 1))).reshape(4, 150)
    assert (groups == groups[0]).all()
    assert len(set(groups[0])) == len(np.unique(rows, axis=0))


def test_rows_that_coarse_columns_repeat_by_nature_stay_free():
    random = np.random.default_rng(0)
    shop = random.integers(20, size=(1000, 1))
    for table in (
        random.integers(3, size=(1000, 4)),
        random.integers(150, size=(1000, 1)),
        np.hstack([shop, shop * 2, shop % 7]),
    ):
        assert len(set(group_copies(table.astype(float)))) == 1000


@pytest.mark.parametrize("seed", range(3))
def test_groups_are_spread_by_their_rarest_class(seed):
    groups, classes = np.arange(400) // 4, np.zeros(400, np.int64)
    classes[3::80] = 1  # at the last of four visits
    assert [classes[fold.test].sum() for fold in make_folds(groups, 5, seed, classes)] == [1] * 5
