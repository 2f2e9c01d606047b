"""A model as a JSON document and a list of arrays, and back.

JSON's own values stand for themselves. Every JSON object is tagged by its keys, as `_build` lists.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from sapwood._core.arrays import Array
from sapwood._storage.classes import find_class
from sapwood._storage.constants import find_constant, is_constant, name_constant
from sapwood._storage.left_out import as_data, name_of, parameters_as_data

if TYPE_CHECKING:
    from sapwood._storage.steps.table import Steps

MOST_DEPTH = 64
_PLAIN = (type(None), bool, int, str)
_MERSENNE_WORDS = 624
# A search's record of the parameters that it tried, which prediction does not read.
_LISTS_OF_PARAMETERS = "cv_results_", "best_params_"


class _Luggage:
    """What goes along with one document: its arrays, and the handler of scikit-learn's steps."""

    def __init__(self, arrays: list[Array]) -> None:
        self.arrays = dict(enumerate(arrays))

    @cached_property
    def steps(self) -> "Steps":
        from sapwood._storage.steps.table import Steps  # slow, and most files have no steps

        return Steps()


def take_apart(model: Any) -> tuple[Any, list[Array]]:
    """Raises `TypeError`, naming the part, if the model holds what a file cannot."""
    if not _is_model(model):
        raise TypeError(f"Cannot save a {type(model).__name__}: it is not a model.")
    luggage = _Luggage([])
    return _describe(model, ("model",), luggage), list(luggage.arrays.values())


def put_together(document: Any, arrays: list[Array]) -> Any:
    model = _build(document, 1, _Luggage(arrays))
    if not _is_model(model):
        raise ValueError("it holds no model")
    return model


def _is_model(value: Any) -> bool:
    return not isinstance(value, type) and (hasattr(value, "fit") or hasattr(value, "predict"))


def _describe(value: Any, path: tuple[str, ...], luggage: _Luggage) -> Any:
    def part(inner: Any, step: str = "") -> Any:
        return _describe(inner, (*path, step), luggage)

    def named(parts: dict[str, Any]) -> dict[str, Any]:
        return {name: part(inner, f".{name}") for name, inner in parts.items()}

    kind, arrays = type(value), luggage.arrays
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
            arrays[len(arrays)] = np.asarray(value)
            return {"scalar" if isinstance(value, np.generic) else "array": len(arrays) - 1}
    if kind is np.ma.MaskedArray:
        return {"masked": [part(value.data), part(np.ma.getmaskarray(value))]}
    if kind is slice:
        return {"slice": [part(value.start), part(value.stop), part(value.step)]}
    if isinstance(value, np.dtype) and value.kind in "biufO":
        return {"dtype": value.name}
    if kind is sparse.csr_matrix:
        return {
            "csr": [part(value.data), part(value.indices), part(value.indptr)],
            "shape": value.shape,
        }
    if kind is np.random.RandomState and value.get_state(False)["bit_generator"] == "MT19937":
        return {"random_state": [part(item) for item in value.get_state()[1:]]}
    if find_class(kind.__name__) is not kind:
        if constant := name_constant(value):
            return {"constant": constant}
        if luggage.steps.covers(kind):
            with _refusing(value, path):
                meaning = luggage.steps.read(value)
            learnt = meaning["learnt"]
            node = {"step": kind.__name__, **meaning, "parameters": named(meaning["parameters"])}
            node["learnt"] = None if learnt is None else named(learnt)
            with _refusing(value, path):
                luggage.steps.verify(value, meaning)
            return node
        what = f"a {kind.__module__}.{kind.__qualname__}"
        if callable(value):
            what = f"the code {name_of(value)} ({what})"
        raise TypeError(f"Cannot save {''.join(path)}: a model file cannot hold {what}.")
    if _is_record(kind):
        contents = {field.name: getattr(value, field.name) for field in fields(value)}
        return {"class": kind.__name__, "fields": named(contents)}
    parameters = value.get_params(deep=False)
    return {
        "class": kind.__name__,
        "parameters": named(parameters_as_data(parameters)),
        "state": named(_state(value, parameters)),
    }


def _is_record(kind: type) -> bool:
    """Each class in the table is an estimator, or else a frozen dataclass of plain data."""
    return not hasattr(kind, "get_params")


@contextmanager
def _refusing(step: Any, path: tuple[str, ...]) -> Iterator[None]:
    try:
        yield
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        reason = str(error).rstrip(".")
        place = f"{''.join(path)}, a {type(step).__name__}"
        raise TypeError(f"Cannot save {place}, as it would not load the same: {reason}.") from error


def _state(estimator: Any, parameters: dict[str, Any]) -> dict[str, Any]:
    kind: type = type(estimator)
    state = {}
    for name, value in vars(estimator).items():
        cached = isinstance(_class_attributes(kind).get(name), cached_property)
        # What `set_fit_request` leaves is a pipeline's wiring, and no part of the model.
        if name in parameters or cached or name == "_metadata_request":
            continue
        if not _is_free(kind, name):
            raise TypeError(f"Cannot save {name!r}: it hides an attribute of {kind.__name__}.")
        state[name] = as_data(value) if name in _LISTS_OF_PARAMETERS else value
    return state


def _is_free(kind: type, name: str) -> bool:
    """Whether an instance can hold this name without changing how its class behaves."""
    return not name.startswith("__") and name not in _class_attributes(kind)


@cache
def _class_attributes(kind: type) -> dict[str, Any]:
    """With no descriptor run."""
    return {name: value for base in kind.__mro__[::-1] for name, value in vars(base).items()}


def _build(node: Any, depth: int, luggage: _Luggage) -> Any:
    """Each array serves once, so a small file cannot ask for much memory or checking."""

    def part(inner: Any) -> Any:
        return _build(inner, depth + 1, luggage)

    def named(parts: dict[str, Any]) -> dict[str, Any]:
        return {name: part(inner) for name, inner in parts.items()}

    unused = luggage.arrays
    if depth > MOST_DEPTH:
        raise ValueError(f"it nests over {MOST_DEPTH} deep")
    match node:
        case None | int() | float() | str():
            return node
        case list():
            return [part(item) for item in node]
        case {"float": str(spelling)}:
            return np.nan if spelling == "nan" else float(spelling)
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
        case {"masked": [cells, mask]}:
            cells, mask = part(cells), part(mask)
            if cells.shape == mask.shape:
                return np.ma.MaskedArray(cells, mask)
        case {"slice": [start, stop, step]}:
            return slice(part(start), part(stop), part(step))
        case {"dtype": str(name)} if name.isalnum():
            return np.dtype(name)
        case {"constant": str(name)} if is_constant(name):
            return find_constant(name)
        case {"step": str(name), "parameters": dict(parameters), "learnt": None | dict() as learnt}:
            learnt = None if learnt is None else named(learnt)
            rest = node["at_default"], node["output"], learnt
            return luggage.steps.remake(name, named(parameters), *rest)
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
