"""What forests share with bags of any estimator."""

from typing import Any

import numpy as np

from sapwood._core.arrays import Floats, Integers
from sapwood._core.caller import warn
from sapwood._core.keys import draw_seed, member_seed


class Indexable:
    """An ensemble as the list of its `estimators_`."""

    def __len__(self: Any) -> int:
        return len(self.estimators_)

    def __getitem__(self: Any, index: Any) -> Any:
        return self.estimators_[index]

    def __bool__(self) -> bool:
        return True


def new_seeds(ensemble: Any, n_kept: int) -> list[int]:
    """The seeds of the members that a fit adds to those of a warm start. Called by `fit`."""
    if ensemble.n_estimators < n_kept:
        raise ValueError(
            f"n_estimators={ensemble.n_estimators} must be larger or equal to "
            f"len(estimators_)={n_kept} when warm_start==True"
        )
    if ensemble.n_estimators == n_kept:
        warn(
            "Warm-start fitting without increasing n_estimators does not fit new trees.",
        )
    seed = draw_seed(ensemble.random_state)
    return [member_seed(seed, index) for index in range(n_kept, ensemble.n_estimators)]


def rows_to_score(means: Floats, rows: Integers) -> Integers:
    """Those of `rows` that have out-of-bag `means`."""
    scored = rows[~np.isnan(means[rows, 0])]
    if len(scored) < len(rows):
        warn(
            f"Some inputs do not have OOB scores: every member saw {len(rows) - len(scored)} "
            "of the rows, and the score leaves those out. Raise n_estimators.",
        )
    return scored
