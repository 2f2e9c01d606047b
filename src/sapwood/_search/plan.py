"""From a list of models to try, the groups of them that one fit can serve."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import Pipeline

from sapwood._core.checks import is_routed
from sapwood._data.sharing import Sharing, Variant


class Entry(NamedTuple):
    """A model to try. Entries share work only if they have the same `estimator` object."""

    estimator: Any
    changes: Mapping[str, Any] = {}
    fit_arguments: Mapping[str, Any] = {}
    """For all rows."""

    def build(self) -> Any:
        """Unfitted, and sharing nothing that a fit could change."""
        if self.estimator is None or isinstance(self.estimator, str):  # a step that is left out
            return self.estimator
        model = clone(self.estimator)
        return model.set_params(**clone(dict(self.changes), safe=False)) if self.changes else model

    def key(self) -> Hashable:
        changes = frozenset((name, _token(value)) for name, value in self.changes.items())
        return id(self.estimator), changes, _token(tuple(self.fit_arguments.items()))


class Member(NamedTuple):
    place: int
    entry: Entry
    variant: Variant


class Group(NamedTuple):
    """Entries that differ only in the path parameters of their last step."""

    steps: tuple[Entry, ...]
    """The first steps, if the entries are a pipeline that was taken apart."""
    last: Entry
    members: list[Member]
    is_ours: bool

    @property
    def can_share(self) -> bool:
        return _offers_sharing(self.last)


def is_ours(model: Any) -> bool:
    """Then it leaves its input alone, and frees the GIL. A user's subclass may do neither."""
    return type(model).__module__.startswith("sapwood.")


def make_groups(entries: Sequence[Entry]) -> list[Group]:
    """Those that begin with the same steps are next to each other."""
    groups: dict[tuple[Hashable, ...], Group] = {}
    for place, entry in enumerate(entries):
        *steps, last = _take_apart(entry)
        path = last.estimator._path_parameters if _offers_sharing(last) else ()
        variant = {name: value for name, value in last.changes.items() if name in path}
        last = last._replace(changes={k: v for k, v in last.changes.items() if k not in path})
        # Equal entries with no path are still separate fits, as their random choices may differ.
        key = *(step.key() for step in steps), (last.key(), frozenset(variant) if path else place)
        if key not in groups:
            groups[key] = Group(tuple(steps), last, [], learns_by_ours(last))
        groups[key].members.append(Member(place, entry, variant))
    first_seen: dict[Hashable, int] = {}

    def order(key: tuple[Hashable, ...]) -> list[int]:
        return [
            first_seen.setdefault(key[: depth + 1], len(first_seen)) for depth in range(len(key))
        ]

    return [groups[key] for key in sorted(groups, key=order)]


def _offers_sharing(entry: Entry) -> bool:
    is_sharing = isinstance(entry.estimator, Sharing) and is_ours(entry.estimator)
    return is_sharing and entry.fit_arguments.keys() <= {"sample_weight"}


def _take_apart(entry: Entry) -> list[Entry]:
    """The steps of a plain pipeline, or else the entry itself."""
    pipeline, changes, arguments = entry
    if type(pipeline) is not Pipeline or pipeline.memory or pipeline.verbose:
        return [entry]
    # The default of scikit-learn 1.10 acts only on routed arguments, which are ruled out below.
    if pipeline.transform_input not in (None, ("X_val",)):
        return [entry]
    names = [name for name, _ in pipeline.steps]
    owners = {key.partition("__")[0] for key in [*changes, *arguments]}
    has_plain_names = owners <= set(names) and 1 < len(names) == len(set(names))
    if (arguments and is_routed()) or not has_plain_names:
        return [entry]
    steps = [
        Entry(changes.get(name, step), _under(name, changes), _under(name, arguments))
        for name, step in pipeline.steps
    ]
    return steps if hasattr(steps[-1].estimator, "fit") else [entry]


def _under(name: str, values: Mapping[str, Any]) -> dict[str, Any]:
    prefix = f"{name}__"
    return {
        key.removeprefix(prefix): value for key, value in values.items() if key.startswith(prefix)
    }


def learns_by_ours(entry: Entry) -> bool:
    """Whether every predictor in it is sapwood's, apart from those that only wrap one."""
    model = entry.estimator
    inner = model.get_params().values() if hasattr(model, "get_params") else ()
    parts = [part for part in [model, *inner, *entry.changes.values()] if hasattr(part, "fit")]
    predictors = [
        part
        for part in parts
        if hasattr(part, "predict") and type(part) not in (Pipeline, TransformedTargetRegressor)
    ]
    return bool(predictors) and all(map(is_ours, predictors))


def _token(value: Any) -> Any:
    """Equal for values that are surely the same. 1 and 1.0 are not: one is a count, one a share."""
    if isinstance(value, tuple):
        return tuple(map(_token, value))
    return (type(value), value) if isinstance(value, str | int | float | np.number) else id(value)
