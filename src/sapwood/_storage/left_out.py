"""Parameters as data: code that only `fit` needs gives way to a marker."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from sapwood._storage.constants import name_constant

# How to tell a function, a splitter, a generator and a distribution.
_SIGNS_OF_CODE = "__call__", "get_n_splits", "__next__", "rvs"


@dataclass(frozen=True)
class LeftOut:
    """Stands for a parameter that was code, such as a scorer or a splitter.

    Prediction never needs it. `fit` refuses it, where a default would change the fit in silence.
    """

    name: str

    def __repr__(self) -> str:
        return f"<{self.name}, which was left out of the model file>"


class LeftOutSelector(LeftOut):
    """Stands for a function that chose columns. scikit-learn calls it without checking it."""

    def __call__(self, table: Any) -> NoReturn:
        raise ValueError(f"Cannot choose columns with {self!r}. Set `transformers` again.")


def name_of(code: Any) -> str:
    code = getattr(code, "dist", code)  # a frozen distribution
    return str(getattr(code, "__name__", getattr(code, "name", type(code).__name__)))


def parameters_as_data(parameters: dict[str, Any]) -> dict[str, Any]:
    """A search forgives a scorer or a candidate that fails, and would go on without one that was
    left out. So the whole group that holds it is left out, which a search does refuse.
    """

    def whole(group: Any) -> Any:
        code = next(_find_code(group), None)
        return group if code is None else LeftOut(name_of(code))

    def by_name(grid: Any) -> Any:
        if isinstance(grid, dict):
            return {name: whole(values) for name, values in grid.items()}
        return type(grid)(map(by_name, grid)) if type(grid) in (list, tuple) else grid

    changes = {"scoring": whole, "param_grid": by_name, "param_distributions": by_name}
    changes["client"] = lambda _: None
    changed = {name: changes[name](parameters[name]) for name in changes.keys() & parameters}
    return as_data(parameters | changed)


def _find_code(value: Any) -> Iterator[Any]:
    if isinstance(value, LeftOut) or _is_code(value):
        yield value
    elif hasattr(value, "get_params"):
        yield from _find_code(value.get_params(deep=False))
    elif isinstance(value, dict):
        yield from _find_code(list(value.values()))
    elif isinstance(value, list | tuple) or getattr(value, "dtype", None) == np.object_:
        for item in value:
            yield from _find_code(item)


def _is_code(value: Any) -> bool:
    """Leaving aside code that a file can name, and a selector, which is just its parameters."""
    return (
        any(hasattr(value, sign) for sign in _SIGNS_OF_CODE)
        and not name_constant(value)
        and type(value).__name__ != "make_column_selector"
    )


def as_data(parameter: Any, *, keep_code: bool = False) -> Any:
    """With `keep_code`, code stays where it is, so that saving refuses it."""

    def inner(value: Any) -> Any:
        return as_data(value, keep_code=keep_code)

    if isinstance(parameter, dict):
        return {key: inner(value) for key, value in parameter.items()}
    if isinstance(parameter, range | set | frozenset):
        return list(parameter)
    if type(parameter) in (list, tuple):
        return type(parameter)(map(inner, parameter))
    if isinstance(parameter, np.ma.MaskedArray):
        return np.ma.MaskedArray(inner(parameter.data), parameter.mask)
    if isinstance(parameter, np.ndarray) and parameter.dtype == object:
        cells = np.fromiter(map(inner, parameter.flat), object, parameter.size)
        return cells.reshape(parameter.shape)
    if _is_code(parameter) and not keep_code:
        return LeftOut(name_of(parameter))
    return parameter.to_numpy() if hasattr(parameter, "to_numpy") else parameter
