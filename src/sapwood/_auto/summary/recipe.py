"""The command and the call that repeat a run."""

import shlex
from dataclasses import asdict, fields
from typing import Any

from sapwood._auto.posing.request import Request
from sapwood._table.findings import flag

_USUAL_LIMIT = 60


def recipe(request: Request) -> dict[str, Any]:
    """`command` is None unless the tables were files."""
    options: dict[str, Any] = {
        each.name: value
        for each in fields(request)
        if each.name not in ("table", "options", "time_limit")
        and (value := getattr(request, each.name)) is not each.default
        and value != each.default
    }
    options |= {
        name: value for name, value in asdict(request.options).items() if value or value == 0
    }
    options |= {} if request.time_limit == _USUAL_LIMIT else {"time_limit": request.time_limit}
    options = {name: _plain(value) for name, value in options.items()}
    arguments = [
        repr(request.table) if request.table else "frame",
        *(
            f"{name}={repr(value) if value != '' else 'test_frame'}"
            for name, value in options.items()
        ),
    ]
    flags = [each for name, value in options.items() for each in _flags(name, value)]
    is_typable = request.table and request.test != ""
    command = " ".join(["sapwood compare", shlex.quote(request.table or ""), *flags])
    return {
        "command": command if is_typable else None,
        "call": f"sapwood.compare({', '.join(arguments)})",
        "is_timed": request.time_limit is not None,
    }


def _plain(value: Any) -> Any:
    """Without NumPy's and pandas' types, whose text would not run."""
    value = value.item() if hasattr(value, "item") else value
    return list(value) if isinstance(value, tuple) else value


def _flags(name: str, value: Any) -> list[str]:
    if name == "types":
        return [flag("type", f"{column}={kind}") for column, kind in value.items()]
    if name == "time_limit":
        return [flag("time-limit", "none" if value is None else f"{value:g}")]
    words = [*map(str, value if isinstance(value, list) else [value])]
    if any(word.startswith("-") for word in words):  # it would be taken for a flag
        return [shlex.quote(f"--{name.replace('_', '-')}={word}") for word in words]
    return [flag(name.replace("_", "-"), *words)]
