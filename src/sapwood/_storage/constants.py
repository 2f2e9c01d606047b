"""The only functions, types and markers of other libraries that a model file may name."""

import sys
from importlib import import_module
from typing import Any

_CONSTANTS = {
    "builtins": "bool float int object str",
    "numpy": (
        "log log1p log2 log10 exp expm1 exp2 sqrt square cbrt reciprocal absolute sinh arcsinh "
        "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64 "
        "number integer floating object_ str_ datetime64 timedelta64"
    ),
    "pandas": "NA",
    "scipy.special": "exp10 expit logit",
}
_HOMES = {
    f"{module}.{name}": (module, name)
    for module, names in _CONSTANTS.items()
    for name in names.split()
}


def is_constant(name: str) -> bool:
    return name in _HOMES


def find_constant(name: str) -> Any:
    module, attribute = _HOMES[name]
    return getattr(import_module(module), attribute)


def name_constant(value: Any) -> str | None:
    for name, (module, attribute) in _HOMES.items():
        if sys.modules.get(module) and getattr(sys.modules[module], attribute) is value:
            return name
    return None
