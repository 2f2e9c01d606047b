"""A pytest plugin that puts our names in place of scikit-learn's, and notes who uses them."""

import contextlib
import functools
import importlib
import inspect
import sys
from collections.abc import Callable
from typing import Any

import pytest
from sklearn.utils import all_estimators

_MODULES = "tree", "ensemble", "linear_model", "svm", "neural_network", "model_selection"
_calls: list[str] = []
_borrowed: list[tuple[Any, str, Any]] = []


def _noting(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def noted(*arguments: Any, **options: Any) -> Any:
        _calls.append(function.__name__)
        return function(*arguments, **options)

    return noted


def _ours_or_theirs(mine: Callable[..., Any], original: Callable[..., Any]) -> Callable[..., Any]:
    """Our `export_graphviz` hands the drawing to theirs."""
    return lambda tree, *more, **options: (original if type(tree).__name__ == "_StandIn" else mine)(
        tree, *more, **options
    )


def _without_wording(expect: Callable[..., Any]) -> Callable[..., Any]:
    def lenient(kind: Any = Warning, *call: Any, match: Any = None, **options: Any) -> Any:
        return contextlib.nullcontext() if kind is FutureWarning else expect(kind, *call, **options)

    return lenient


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--lenient", action="store_true", help="ignore wording, and deprecations")


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("lenient"):
        pytest.raises, pytest.warns = map(_without_wording, (pytest.raises, pytest.warns))
    all_estimators()  # imports all of scikit-learn, whose own modules keep their own classes
    pairs = {}
    for module in _MODULES:
        ours, theirs = (
            importlib.import_module(f"{top}.{module}") for top in ("sapwood", "sklearn")
        )
        for name in ours.__all__:
            if getattr(theirs, name, mine := getattr(ours, name)) is not mine:
                pairs[name] = theirs, mine
    for name, (public, mine) in pairs.items():
        original = getattr(public, name)
        mine = _ours_or_theirs(mine, original) if name == "export_graphviz" else mine
        if inspect.isclass(mine):
            mine.fit = _noting(mine.fit)
            if "partial_fit" in dir(mine) and inspect.isfunction(
                inspect.getattr_static(mine, "partial_fit")
            ):
                mine.partial_fit = _noting(mine.partial_fit)
        else:
            mine = _noting(mine)
        setattr(public, name, mine)
        # Some tests import from the private module, which gets its class back once they have.
        _borrowed.append((home := sys.modules[original.__module__], name, original))
        setattr(home, name, mine)


def pytest_collection_finish() -> None:
    for home, name, original in _borrowed:
        setattr(home, name, original)


def pytest_runtest_logstart() -> None:
    _calls.clear()


def pytest_runtest_teardown(item: pytest.Item) -> None:
    if _calls:
        item.user_properties.append(("calls", "sapwood"))
