"""`BlendingClassifier` and `BlendingRegressor`."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import MetadataRouter

from sapwood._combine import descriptions as docs
from sapwood._combine.layers import LAYER_RULES, Layered, LayeredClassifier, LayeredRegressor
from sapwood._combine.schedule import Schedule
from sapwood._combine.targets import Target
from sapwood._core import parameters as allow
from sapwood._core.arrays import Floats, Integers
from sapwood._core.checks import check_flat_target, check_weights
from sapwood._core.keys import draw_seed, generator
from sapwood._data.classes import find_classes
from sapwood._data.folds import Fold, hold_out
from sapwood._search.rows import count_rows, take

_SPLIT = """\
validation_fraction : float or int, default=0.2
    The share or count of the rows to hold out at random, unless `fit` is given `X_val`.
random_state : int or RandomState, default=None
    It picks those rows. The members keep their own seeds."""
_TOP_UP = 3


class _Blending(Layered):
    _rules: ClassVar = LAYER_RULES | {
        "validation_fraction": allow.share(ends="()") | allow.integer(1),
        "random_state": allow.RANDOM_STATE,
    }

    validation_fraction: float
    random_state: Any

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
        **params: Any,
    ) -> Self:
        if (X_val is None) != (y_val is None) or (X_val is None and sample_weight_val is not None):
            raise ValueError("A hold-out set needs both X_val and y_val.")
        with self._fitting(X, y) as (X, target):
            self._plan_layers(X)
            weights = check_weights(sample_weight, len(target.values))
            if X_val is None:
                train, rows = self._split(target, weights)
                X_val, held_weights = take(X, rows), take(weights, rows)
                held = target._replace(values=target.values[rows])
            else:
                train, held = None, self._read_held(y_val, count_rows(X_val), target)
                held_weights = check_weights(sample_weight_val, len(held.values))
            members = self._members(target, self._route(params, sample_weight=weights))
            self.estimators_ = Schedule(members, X, target, self.n_jobs, self.verbose).fit(train)
            self._fit_final(self._answers(X_val, self.stack_method_), X_val, held, held_weights)
        return self

    fit.__doc__ = docs.FIT.format(
        summary="Fit the members, and then the final model to their answers on held-out rows.",
        more="\nX_val, y_val, sample_weight_val : optional\n"
        "    The hold-out set. With it, the members learn from all of `X`.",
    )

    def get_metadata_routing(self) -> MetadataRouter:
        """Where the arguments of `fit` and `predict` go under scikit-learn's metadata routing."""
        return super().get_metadata_routing().add_self_request(self)

    def _read_held(self, y: Any, n_rows: int, target: Target) -> Target:
        y = check_flat_target(self, y, n_rows, numeric=target.classes is None)
        if target.classes is None:
            return Target(y)
        if unknown := set(y.tolist()) - set(target.classes.tolist()):
            raise ValueError(f"y_val holds classes that y lacks: {sorted(unknown, key=str)[:10]}.")
        return target._replace(values=find_classes(target.classes, y))

    def _split(self, target: Target, weights: Floats | None) -> Fold:
        if get_tags(self).input_tags.pairwise:
            raise ValueError("With a precomputed kernel, give the hold-out set as X_val and y_val.")
        every = np.arange(len(target.values))
        rows = every if weights is None else np.flatnonzero(weights)
        classes = np.zeros_like(rows) if target.classes is None else target.values[rows]
        held = rows[_hold_out(classes, self.validation_fraction, draw_seed(self.random_state))]
        train = np.delete(every, held)
        if target.classes is not None and len(target.present(held)) == 1:
            # The other classes have one row each. Both layers need a second class, so they share.
            held = np.union1d(held, rows[np.bincount(classes)[classes] == 1])
        return Fold(train, held)


def _hold_out(classes: Integers, size: float, seed: int) -> Integers:
    """Rows alike from each class, and at least one of each that has two."""
    try:
        held = hold_out(classes, size, seed).test
    except ValueError:
        raise ValueError(
            f"validation_fraction={size} leaves too few of n_samples={len(classes)} rows to learn "
            "from."
        ) from None
    missed = np.setdiff1d(np.flatnonzero(np.bincount(classes) > 1), classes[held])
    random = generator(seed, _TOP_UP)
    extra = [random.choice(np.flatnonzero(classes == label)) for label in missed]
    return np.union1d(held, np.array(extra, held.dtype))


@dataclass(eq=False, repr=False)
class BlendingClassifier(_Blending, LayeredClassifier):
    __doc__ = f"""A classifier that learns from its members' answers on a hold-out set.

Each member is fitted once, where a stack fits it six times, and never sees the held-out rows. A set
that is split off takes its share of each class, and at least one row of each that has two.

Parameters
----------
{docs.MEMBERS}
final_estimator : classifier, default=None
    None means sapwood's `LogisticRegression`.
{_SPLIT}
{docs.STACK_METHOD}
{docs.PASSTHROUGH}
{docs.RUNNING}

Attributes
----------
{docs.LAYERS_FITTED}
classes_ : ndarray
    The models inside know each class by its place here.

Examples
--------
>>> from sapwood import BlendingClassifier, DecisionTreeClassifier, LinearSVC
>>> blend = BlendingClassifier([("svm", LinearSVC()), ("tree", DecisionTreeClassifier())])
>>> blend.fit([[0], [1], [8], [9]] * 5, list("aabb") * 5).predict([[9]])
array(['b'], dtype='<U1')
"""

    estimators: Any
    final_estimator: Any = None
    _: KW_ONLY
    validation_fraction: float = 0.2
    random_state: Any = None
    stack_method: str = "auto"
    n_jobs: int | None = None
    passthrough: bool = False
    verbose: int = 0


@dataclass(eq=False, repr=False)
class BlendingRegressor(_Blending, LayeredRegressor):
    __doc__ = f"""A regressor that learns from its members' answers on a hold-out set.

Each member is fitted once, where a stack fits it six times, and never sees the held-out rows.

Parameters
----------
{docs.MEMBERS}
final_estimator : regressor, default=None
    None means sapwood's `RidgeCV`.
{_SPLIT}
{docs.PASSTHROUGH}
{docs.RUNNING}

Attributes
----------
{docs.LAYERS_FITTED}

Examples
--------
>>> from sapwood import BlendingRegressor, LinearRegression, Ridge
>>> blend = BlendingRegressor([("line", LinearRegression()), ("ridge", Ridge())], random_state=0)
>>> blend.fit([[x] for x in range(50)], range(50)).predict([[60]]).round()
array([60.])
"""

    estimators: Any
    final_estimator: Any = None
    _: KW_ONLY
    validation_fraction: float = 0.2
    random_state: Any = None
    n_jobs: int | None = None
    passthrough: bool = False
    verbose: int = 0
