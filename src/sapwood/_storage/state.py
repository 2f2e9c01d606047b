"""A model as a JSON document and a list of arrays, and back.

JSON's own values stand for themselves. Every JSON object is tagged by its keys, as `_build` lists.
"""

import math
from dataclasses import dataclass, fields
from functools import cached_property
from inspect import getattr_static
from typing import Any

import numpy as np
from scipy import sparse

from sapwood._core.arrays import Array
from sapwood._storage.classes import find_class

MOST_DEPTH = 64
_PLAIN = (type(None), bool, int, str)
_MERSENNE_WORDS = 624
_ABSENT = object()


@dataclass(frozen=True)
class LeftOut:
    """Stands for a parameter that was code, such as a scorer or a splitter.

    Prediction never needs it. `fit` refuses it, where a default would change the fit in silence.
    """

    name: str

    def __repr__(self) -> str:
        return f"<{self.name}, which was left out of the model file>"


def take_apart(model: Any) -> tuple[Any, list[Array]]:
    """Raises `TypeError`, naming the part, if the model holds what a file cannot."""
    if not hasattr(model, "predict"):
        raise TypeError(f"Cannot save a {type(model).__name__}: it is not a model.")
    arrays: list[Array] = []
    return _describe(model, ("model",), arrays), arrays


def put_together(document: Any, arrays: list[Array]) -> Any:
    model = _build(document, 1, dict(enumerate(arrays)))
    if not hasattr(model, "predict"):
        raise ValueError("it holds no model")
    return model


def _describe(value: Any, path: tuple[str, ...], arrays: list[Array]) -> Any:
    def part(inner: Any, step: str = "") -> Any:
        return _describe(inner, (*path, step), arrays)

    def named(parts: dict[str, Any]) -> dict[str, Any]:
        return {name: part(inner, f".{name}") for name, inner in parts.items()}

    kind = type(value)
    if len(path) > MOST_DEPTH:
        raise TypeError(f"Cannot save {''.join(path[:3])}: it nests over {MOST_DEPTH} deep.")
    if kind in _PLAIN:
        return value
    if kind is float:
        return value if math.isfinite(value) else {"float": repr(value)}
    if kind is list:
        return [part(item) for item in value]
    if kind is tuple:
        return {"tuple": [part(item) for item in value]}
    if kind is dict:
        return {"dict": [[part(key), part(item)] for key, item in value.items()]}
    if kind in (np.ndarray, np.memmap) or isinstance(value, np.generic):
        if value.dtype == object:
            return {"objects": [part(item) for item in value.flat], "shape": value.shape}
        if not value.dtype.hasobject:
            arrays.append(np.asarray(value))
            return {"scalar" if isinstance(value, np.generic) else "array": len(arrays) - 1}
    if kind is sparse.csr_matrix:
        return {
            "csr": [part(value.data), part(value.indices), part(value.indptr)],
            "shape": value.shape,
        }
    if kind is np.random.RandomState and value.get_state(False)["bit_generator"] == "MT19937":
        return {"random_state": [part(item) for item in value.get_state()[1:]]}
    if find_class(kind.__name__) is not kind:
        raise TypeError(
            f"Cannot save {''.join(path)}: a model file cannot hold a "
            f"{kind.__module__}.{kind.__qualname__}."
        )
    if _is_record(kind):
        contents = {field.name: getattr(value, field.name) for field in fields(value)}
        return {"class": kind.__name__, "fields": named(contents)}
    parameters = value.get_params(deep=False)
    return {
        "class": kind.__name__,
        "parameters": named({name: _as_data(given) for name, given in parameters.items()}),
        "state": named(_state(value, parameters)),
    }


def _is_record(kind: type) -> bool:
    """Each class in the table is an estimator, or else a frozen dataclass of plain data."""
    return not hasattr(kind, "get_params")


def _as_data(parameter: Any) -> Any:
    if callable(parameter) or hasattr(parameter, "get_n_splits") or hasattr(parameter, "__next__"):
        return LeftOut(getattr(parameter, "__name__", type(parameter).__name__))
    if isinstance(parameter, dict):
        return dict(parameter)
    if isinstance(parameter, range | set | frozenset):
        return list(parameter)
    if type(parameter) in (list, tuple):
        return type(parameter)(map(_as_data, parameter))
    return parameter.to_numpy() if hasattr(parameter, "to_numpy") else parameter


def _state(estimator: Any, parameters: dict[str, Any]) -> dict[str, Any]:
    kind, state = type(estimator), {}
    for name, value in vars(estimator).items():
        cached = isinstance(getattr_static(kind, name, None), cached_property)
        # What `set_fit_request` leaves is a pipeline's wiring, and no part of the model.
        if name in parameters or cached or name == "_metadata_request":
            continue
        if not _is_free(kind, name):
            raise TypeError(f"Cannot save {name!r}: it hides an attribute of {kind.__name__}.")
        state[name] = value
    return state


def _is_free(kind: type, name: str) -> bool:
    """Whether an instance can hold this name without changing how its class behaves."""
    return not name.startswith("__") and getattr_static(kind, name, _ABSENT) is _ABSENT


def _build(node: Any, depth: int, unused: dict[int, Array]) -> Any:
    """Each array serves once, so a small file cannot ask for much memory or checking."""

    def part(inner: Any) -> Any:
        return _build(inner, depth + 1, unused)

    def named(parts: dict[str, Any]) -> dict[str, Any]:
        return {name: part(inner) for name, inner in parts.items()}

    if depth > MOST_DEPTH:
        raise ValueError(f"it nests over {MOST_DEPTH} deep")
    match node:
        case None | int() | float() | str():
            return node
        case list():
            return [part(item) for item in node]
        case {"float": str(spelling)}:
            return float(spelling)
        case {"tuple": list(items)}:
            return tuple(map(part, items))
        case {"dict": list(pairs)}:
            return {part(key): part(item) for key, item in pairs}
        case {"array": int(index)} if index in unused:
            return unused.pop(index)
        case {"scalar": int(index)} if index in unused:
            return unused.pop(index)[()]
        case {"objects": list(items), "shape": list(shape)}:
            return np.fromiter(map(part, items), object, len(items)).reshape(shape)
        case {"csr": [values, columns, starts], "shape": [int(height), int(width)]}:
            matrix = sparse.csr_matrix((part(values), part(columns), part(starts)), (height, width))
            matrix.check_format()
            return matrix
        # NumPy would read past the words from a position that it is given.
        case {"random_state": [words, int(at), cached, normal]} if 0 <= at <= _MERSENNE_WORDS:
            random_state = np.random.RandomState()
            random_state.set_state(("MT19937", part(words), at, cached, normal))
            return random_state
        case {"class": str(name), "fields": dict(contents)} if _is_record(_known(name)):
            record = _known(name)(**named(contents))
            if hasattr(record, "check"):
                record.check()
            return record
        case {"class": str(name), "parameters": dict(parameters), "state": dict(state)}:
            return _build_estimator(_known(name), named(parameters), named(state))
    raise ValueError("it holds an entry of no known form")


def _known(name: str) -> type:
    if (kind := find_class(name)) is None:
        raise ValueError(f"it names the class {name!r}, which this version does not have")
    return kind


def _build_estimator(kind: type, parameters: dict[str, Any], state: dict[str, Any]) -> Any:
    if _is_record(kind):
        raise ValueError(f"{kind.__name__} is not an estimator")
    estimator = kind(**parameters)
    for name in state:
        if name in parameters or not _is_free(kind, name):
            raise ValueError(f"it would replace {name!r} of {kind.__name__}")
    vars(estimator).update(state)
    return estimator
