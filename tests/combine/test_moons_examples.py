"""A vote of 1,000 trees with 100 rows each, and a forest beside it, against published figures."""

import numpy as np
import pytest
from sklearn.datasets import make_moons
from sklearn.model_selection import ShuffleSplit, train_test_split

from sapwood import BaggingClassifier, DecisionTreeClassifier, RandomForestClassifier
from sapwood.metrics import agreement

X, new, y, truth = train_test_split(
    *make_moons(10_000, noise=0.4, random_state=42), test_size=0.2, random_state=42
)
WINNER = DecisionTreeClassifier(max_leaf_nodes=17, random_state=42)


def pasted(seed):
    settings = {"max_samples": 100, "bootstrap": False, "voting": "hard", "random_state": seed}
    return BaggingClassifier(WINNER, 1000, **settings).fit(X, y)


@pytest.mark.parametrize("seed", [42, 0, 1])
def test_a_vote_of_small_trees_beats_each_of_them(seed):
    bag = pasted(seed)
    assert 0.80 <= np.mean([tree.predict(new) == truth for tree in bag.estimators_]) <= 0.81
    assert 0.865 <= bag.score(new, truth) <= 0.880


def test_the_published_subsets_give_the_same_vote():
    splits = ShuffleSplit(1000, test_size=7900, random_state=42).split(X)
    votes = np.array([WINNER.fit(X[rows], y[rows]).predict(new) for rows, _ in splits])
    majority = votes.mean(axis=0) > 0.5
    assert np.mean(votes == truth) == pytest.approx(0.80545, abs=0.002)
    assert 0.865 <= np.mean(majority == truth) <= 0.880
    assert agreement(majority.astype(int), pasted(42).predict(new)) > 0.98


def test_a_forest_agrees_with_the_vote():
    forest = RandomForestClassifier(1000, max_leaf_nodes=17, random_state=42).fit(X, y)
    assert 0.865 <= forest.score(new, truth) <= 0.878
    assert 0.970 <= agreement(forest.predict(new), pasted(42).predict(new)) <= 0.995
