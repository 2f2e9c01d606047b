"""Every public estimator, for the tests of `harness/`. A new one joins by being exported."""

from inspect import isclass, signature

import numpy as np
import pytest
from sklearn.base import is_classifier
from sklearn.utils import get_tags

import sapwood

_CLASSES = [kind for kind in (getattr(sapwood, name) for name in sapwood.__all__) if isclass(kind)]


def _needs_arguments(kind):
    return any(each.default is each.empty for each in signature(kind).parameters.values())


ALL = [kind for kind in _CLASSES if not _needs_arguments(kind)]
COMPOSITES = [kind for kind in _CLASSES if _needs_arguments(kind)]
"""Searches and ensembles of given models, which have tests of their own."""


def make(kind, **wanted):
    """A small, seeded estimator, with whichever of the parameters `wanted` it has."""
    model = kind()
    settings = (
        {"random_state": 0} | ({"n_estimators": 20} if hasattr(model, "bootstrap") else {}) | wanted
    )
    return model.set_params(**{k: v for k, v in settings.items() if k in model.get_params()})


def is_tree_based(model):
    return get_tags(model).input_tags.allow_nan


def steps_by_rows(model):
    """Then a weight equals copies of its row only on average."""
    return type(model).__name__.startswith(("SGD", "MLP"))


def copes_with_any_units(model):
    """Textbook gradient descent promises to scale nothing, so its rate must suit the units."""
    return not isinstance(model, sapwood.GradientDescentRegressor)


def for_each(*conditions):
    """Run a test for each class whose default instance meets the conditions."""
    kinds = [kind for kind in ALL if all(condition(kind()) for condition in conditions)]
    return pytest.mark.parametrize("kind", kinds, ids=lambda kind: kind.__name__)


def target(model, signal):
    """The signal itself for a regressor, and three classes of it for a classifier."""
    if not is_classifier(model):
        return signal
    return np.array(["low", "middle", "top"])[np.digitize(signal, np.quantile(signal, [0.3, 0.7]))]


def answers(model, X):
    """The finest output that a model has."""
    names = "predict_proba", "decision_function", "predict"
    return next(getattr(model, name) for name in names if hasattr(model, name))(X)


def standard_problem(n=500, seed=0):
    """Standard normal columns, and a signal with a slope and a step."""
    X = np.random.default_rng(seed).normal(size=(n, 3))
    return X, X[:, 0] + (X[:, 1] > 0)


def fit_with_threads(kind):
    X = np.random.default_rng(0).normal(size=(30_000, 20))
    model = make(kind, n_jobs=2, n_estimators=2, max_iter=2, max_depth=3)
    return answers(model.fit(X, target(model, X[:, 0])), X)
