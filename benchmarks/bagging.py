"""Bags of each library's own trees, and of a scikit-learn estimator.

scikit-learn's bag averages probabilities, which for leaves of one class is the same as a vote.
"""

from functools import partial
from importlib import import_module
from typing import Any

from benchmarks import data
from benchmarks.cases import Case, Contender, namesakes


def moons() -> data.Split:
    from sklearn.datasets import make_moons

    return data.split(*make_moons(10_000, noise=0.4, random_state=42))


def bag(
    library: str = "sapwood",
    member: str = "sapwood.tree.DecisionTreeClassifier",
    settings: dict[str, Any] | None = None,
    **given: Any,
) -> Any:
    """The member is named by its path, so that only the contender's own process imports it."""
    module, _, name = member.rpartition(".")
    estimator = getattr(import_module(module), name)(**settings or {})
    return import_module(f"{library}.ensemble").BaggingClassifier(estimator, **given)


def _bags(member: str, settings: dict[str, Any], ours: dict[str, Any], **given: Any) -> list:
    """`member` may have a gap for the library's name."""
    return [
        Contender(
            name,
            "benchmarks.bagging.bag",
            {"library": library, "member": member.format(library), "settings": settings}
            | {"random_state": 0, **given, **own},
        )
        for name, library, own in (("sapwood", "sapwood", ours), ("scikit-learn", "sklearn", {}))
    ]


def _full_trees(task: str) -> list:
    given = {"n_estimators": 100, "random_state": 0}
    forest = f"sapwood.ensemble.RandomForest{task}"
    return [
        *namesakes(f"ensemble.Bagging{task}", **given),
        Contender("sapwood forest", forest, given | {"max_features": None}),
    ]


_PASTED = {"n_estimators": 1000, "max_samples": 100, "bootstrap": False}
_NUMBERS, _CLASSES = (partial(data.nonlinear, 5000, 10, classes) for classes in (0, 3))

CASES = [
    Case(
        "1,000 pasted trees",
        "moons",
        moons,
        _bags(
            "{}.tree.DecisionTreeClassifier", {"max_leaf_nodes": 17}, {"voting": "hard"}, **_PASTED
        ),
    ),
    Case("100 bagged trees", "numbers, 5,000 x 10", _NUMBERS, _full_trees("Regressor")),
    Case("100 bagged trees", "classes, 5,000 x 10", _CLASSES, _full_trees("Classifier")),
    Case(
        "100 trees on half the columns",
        "classes, 5,000 x 10",
        _CLASSES,
        namesakes("ensemble.BaggingClassifier", n_estimators=100, max_features=0.5, random_state=0),
    ),
    Case(
        "100 of scikit-learn's logistic regressions",
        "classes, 5,000 x 10",
        _CLASSES,
        _bags("sklearn.linear_model.LogisticRegression", {}, {}, n_estimators=100),
    ),
]
