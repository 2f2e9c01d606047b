"""Rules for constructor parameters, checked at `fit` as scikit-learn's conventions require."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np


class ParameterError(ValueError, TypeError):
    """A parameter has the wrong type or value. Callers may catch either, as in scikit-learn."""


@dataclass(frozen=True)
class Rule:
    """What a parameter may be, in words and as a test. Combine rules with `|`."""

    wording: str
    allows: Callable[[Any], bool]

    def __or__(self, other: "Rule") -> "Rule":
        return Rule(
            f"{self.wording} or {other.wording}",
            lambda value: self.allows(value) or other.allows(value),
        )


def integer(least: int, most: float = math.inf) -> Rule:
    return Rule(
        f"an integer of at least {least}" + (f" and at most {most}" if most < math.inf else ""),
        lambda value: isinstance(value, Integral) and least <= int(value) <= most,
    )


def number(low: float, high: float = math.inf, ends: str = "[)") -> Rule:
    """A number between `low` and `high`; `ends` says which of them are included."""

    def allows(value: Any) -> bool:
        if not isinstance(value, Real):
            return False
        size = float(value)
        return low < size < high or (size, ends[0]) == (low, "[") or (size, ends[1]) == (high, "]")

    return Rule(f"a number in {ends[0]}{low:g}, {high:g}{ends[1]}", allows)


def share(high: float = 1.0, ends: str = "(]") -> Rule:
    """A float above zero, for parameters where an integer means a count."""
    inside = number(0, high, ends)
    return Rule(
        inside.wording.replace("a number", "a float"),
        lambda value: not isinstance(value, Integral) and inside.allows(value),
    )


def one_of(*options: str) -> Rule:
    return Rule(
        " or ".join(map(repr, options)), lambda value: isinstance(value, str) and value in options
    )


def instance(wording: str, *kinds: type) -> Rule:
    return Rule(wording, lambda value: isinstance(value, kinds))


def several(rule: Rule) -> Rule:
    return Rule(
        f"a sequence, each {rule.wording}",
        lambda value: SEQUENCE.allows(value) and len(value) > 0 and all(map(rule.allows, value)),
    )


NONE = Rule("None", lambda value: value is None)
BOOLEAN = instance("True or False", bool, np.bool_)
FUNCTION = Rule("a function", callable)
SEQUENCE = Rule(
    "a sequence", lambda value: hasattr(value, "__len__") and not isinstance(value, str | Mapping)
)
N_JOBS = NONE | Rule("a non-zero integer", lambda value: isinstance(value, Integral) and value != 0)
RANDOM_STATE = (
    NONE
    | Rule(
        "an integer in [0, 2**32)",
        lambda value: isinstance(value, Integral) and 0 <= int(value) < 2**32,
    )
    | instance("a numpy.random.RandomState", np.random.RandomState)
)
VERBOSE = BOOLEAN | integer(0)


def check_parameters(estimator: Any, rules: Mapping[str, Rule], owner: str = "") -> None:
    for name, rule in rules.items():
        value = getattr(estimator, name)
        if not rule.allows(value):
            raise ParameterError(
                f"The {name!r} parameter of {owner or type(estimator).__name__} must be "
                f"{rule.wording}. Got {value!r} instead."
            )
