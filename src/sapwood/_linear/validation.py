"""What the models that cross-validate their own penalty share."""

import operator
from collections.abc import Callable
from functools import partial, reduce
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from sklearn.utils.metadata_routing import (
    UNUSED,
    MetadataRouter,
    MethodMapping,
    get_routing_for_object,
)

from sapwood._core.arrays import Array, Integers
from sapwood._core.checks import is_routed, score_with_weights
from sapwood._data.moments import Moments
from sapwood._data.samples import Samples
from sapwood._linear.squares.routes import route_of
from sapwood._linear.squares.tall import Tall

Folds = list[tuple[Samples, Samples]]
"""Each fold's training rows and test rows."""
Scorer = Callable[[Any, Any, Array], float]

_ALWAYS_MERGED_CELLS = 2_000_000
_MOST_MERGED_FOLDS = 50


class Validating:
    """For an estimator with a `cv`, whose `fit` takes `groups`."""

    cv: Any
    __metadata_request__fit: ClassVar = {"groups": UNUSED}  # it is the splitter that asks for them

    def get_metadata_routing(self) -> MetadataRouter:
        """What `fit` asks of scikit-learn's metadata routing: its own requests, and `cv`'s."""
        to_split = MethodMapping().add(caller="fit", callee="split")
        router = MetadataRouter(owner=self).add_self_request(self)
        return router.add(splitter=self.cv, method_mapping=to_split)


def refuse_groups(groups: Any) -> None:
    if groups is not None:
        raise ValueError("groups needs a splitter that takes them, such as cv=GroupKFold().")


def split_samples(
    cv: Any, samples: Samples, y: Array, groups: Any, *, classes: bool = False
) -> Folds:
    """Folds that have weight on both sides. A count of folds shares out the rows with weight."""
    from sklearn.model_selection import check_cv  # slow to import

    X = samples.X
    rows: Integers = np.arange(len(y))
    if cv is None or isinstance(cv, Integral):
        refuse_groups(groups)
        X = rows = samples.row_numbers()
        y = y[rows]
    # Indexing `rows` also checks the folds, and turns masks into numbers.
    splits = check_cv(cv, y, classifier=classes).split(X, y, groups)
    folds = [(samples.take(rows[train]), samples.take(rows[test])) for train, test in splits]
    if not (folds := [(train, test) for train, test in folds if len(train) and len(test)]):
        raise ValueError("No fold of cv has both training and test rows with weight.")
    return folds


def moments_of_test_sets(samples: Samples, folds: Folds, threads: int) -> list[Moments] | None:
    """Each fold's, if `merge` can make those of all rows and of every training set from them."""
    return [Moments.of(test, threads) for _, test in folds] if _can_merge(samples, folds) else None


def tall_moments(samples: Samples, folds: Folds, threads: int) -> list[Moments] | None:
    """The same, but only if least squares would solve every fold from its moments."""
    is_tall = all(route_of(train) is Tall for train, _ in folds)
    return moments_of_test_sets(samples, folds, threads) if is_tall else None


def _can_merge(samples: Samples, folds: Folds) -> bool:
    """Whether the test sets share out the rows, each fold trains on all the other sets, and there
    is room for every set's moments."""
    cells = (len(folds) + 3) * samples.n_columns**2
    if cells > max(_ALWAYS_MERGED_CELLS, samples.X.size) or len(folds) > _MOST_MERGED_FOLDS:
        return False
    owner = np.full(len(samples.Y), -1, np.int8)
    for index, (_, test) in enumerate(folds):
        owner[test.row_numbers()] = index
    if not sum(len(test) for _, test in folds) == np.count_nonzero(owner >= 0) == len(samples):
        return False
    for index, (train, test) in enumerate(folds):
        is_seen = owner == index
        is_seen[train.row_numbers()] = True
        if not len(train) + len(test) == np.count_nonzero(is_seen) == len(samples):
            return False
    return True


def merge(parts: list[Moments], without: int | None = None) -> Moments:
    return reduce(operator.add, (part for index, part in enumerate(parts) if index != without))


def scorer_for(scoring: Any, samples: Samples) -> Scorer:
    """A scikit-learn scorer, with the weights of these rows."""
    from sklearn.metrics import get_scorer  # slow to import

    asked = (
        getattr(get_routing_for_object(get_scorer(scoring)), "score", None) if is_routed() else None
    )
    if samples.weights is None or (asked and asked.requests.get("sample_weight") is False):
        return get_scorer(scoring)
    return partial(score_with_weights, get_scorer(scoring), samples.weights[samples.row_numbers()])
