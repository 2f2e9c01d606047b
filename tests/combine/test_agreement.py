import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import accuracy_score

from sapwood.metrics import agreement

random = np.random.default_rng(0)
VOTES = {name: random.choice(["cat", "dog", "emu"], 50) for name in "abcd"}


@pytest.mark.parametrize("form", [dict, pd.DataFrame, pl.DataFrame, lambda v: list(v.values())])
@pytest.mark.parametrize("weights", [None, random.random(50)])
def test_each_pair_is_scored_as_if_one_were_the_truth(form, weights):
    expected = [
        [accuracy_score(a, b, sample_weight=weights) for b in VOTES.values()]
        for a in VOTES.values()
    ]
    assert_allclose(agreement(form(VOTES), sample_weight=weights), expected)
    assert agreement(VOTES["a"], VOTES["c"], sample_weight=weights) == pytest.approx(expected[0][2])


def test_labels_are_compared_by_value():
    assert agreement([0, 1, 2, 2], np.array([0.0, 1.0, 1.0, 1.0])) == 0.5
    assert agreement(np.arange(600), np.arange(600) % 256) == 256 / 600
    assert agreement(pd.Series(["a", "b"], index=[1, 0]), pd.Series(["a", "b"])) == 1


def test_several_outputs_must_all_agree():
    assert agreement([[0, 1], [1, 1]], [[0, 1], [1, 0]]) == 0.5


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([0, 1], [0, 1, 1]), "inconsistent"),
        (([0, 1], ["0", "1"]), "text"),
        (([0.5, 1.2], [0.5, 1.3]), "continuous"),
        (([0, np.nan], [0, 1]), "NaN"),
        ((np.zeros((3, 4)),), "as rows or as columns"),
        (([0, 1],), "two models"),
        (({},), "two models"),
    ],
)
def test_what_cannot_be_compared_is_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        agreement(*arguments)
