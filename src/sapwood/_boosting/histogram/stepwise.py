"""Histogram boosting a few rounds at a time, so that several folds can keep in step."""

import itertools
from collections.abc import Generator
from contextlib import closing

import numpy as np

from sapwood._boosting.histogram.estimators import HistogramBooster
from sapwood._boosting.histogram.learner import HistogramLearner
from sapwood._boosting.histogram.settings import make_rules
from sapwood._boosting.rounds import Rounds, Rows, make_response
from sapwood._core.arrays import Floats
from sapwood._core.keys import member_seed
from sapwood._core.threads import count_threads, raise_if_stopped
from sapwood._data.bins import Bins
from sapwood._trees.fitted.packed import PackedTrees


def boost_stepwise(
    model: HistogramBooster, bins: Bins, sets: list[Rows], start: Floats, size: int
) -> Generator[tuple[list[PackedTrees], Floats], None, None]:
    """The trees of each `size` rounds, and the raw predictions of the second of the `sets`.

    `model` gives the settings, and must know the columns. It is not changed.
    """
    objective, train = model._objective(), sets[0]
    starts = [np.broadcast_to(start, (len(rows.y), len(start))) for rows in sets]
    response, rules = make_response(objective, sets, starts), make_rules(model, train)
    learner = HistogramLearner(bins, rules, response, len(train.y), count_threads(model.n_jobs))
    with closing(learner):
        rounds = Rounds(objective, response, learner, sets)
        keys = (member_seed(model.random_state, index) for index in itertools.count())
        while True:
            trees = []
            for key in itertools.islice(keys, size):
                raise_if_stopped()
                trees += rounds.play(key)
            yield trees, rounds.raw(1)
