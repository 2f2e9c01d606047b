"""What the user asked of `compare`, checked before any file is read."""

import math
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from sapwood._auto.metrics import DEFAULT_METRICS, METRICS, Task
from sapwood._table.findings import listing
from sapwood._table.sheet import Options


@dataclass(frozen=True)
class Request:
    """See `compare` for each field."""

    target: str
    task: Task | None = None
    metric: str | None = None
    cv: int = 5
    group: str | None = None
    time: str | None = None
    weight: str | None = None
    drop: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    positive: Any = None
    models: tuple[str, ...] | None = None
    time_limit: float | None = None
    n_jobs: int | None = None
    random_state: int = 0
    options: Options = Options()  # noqa: RUF009 - it is frozen
    table: str | None = None
    test: str | None = None
    """Both as the user named them, for the report. Empty for a frame."""

    def __post_init__(self) -> None:
        cv, n_jobs, seed, limit = self.cv, self.n_jobs, self.random_state, self.time_limit
        if not (isinstance(cv, Integral) and cv >= 2):
            raise ValueError(f"cv must be a number of folds, 2 or more. Got {cv!r}.")
        if not (n_jobs is None or (isinstance(n_jobs, Integral) and n_jobs != 0)):
            raise ValueError(f"n_jobs must be a non-zero integer. Got {n_jobs!r}.")
        if not (isinstance(seed, Integral) and 0 <= seed < 2**32):
            raise ValueError(f"random_state must be an integer in [0, 2**32). Got {seed!r}.")
        if not (limit is None or (isinstance(limit, Real) and 0 < limit < math.inf)):
            raise ValueError(f"time_limit must be a number of seconds, or None. Got {limit!r}.")
        if self.task not in (None, *DEFAULT_METRICS):
            tasks = listing(list(DEFAULT_METRICS))
            raise ValueError(f"Unknown task {self.task!r}. Choose from {tasks}.")
        if self.metric not in (None, *METRICS):
            raise ValueError(
                f"Unknown metric {self.metric!r}. Choose from {listing(list(METRICS))}."
            )
        if self.metric and self.task not in (None, implied := METRICS[self.metric].task):
            raise ValueError(f"{self.metric} is a metric for {implied}, not for {self.task}.")

    @property
    def settled_task(self) -> Task | None:
        if self.metric is not None:
            return METRICS[self.metric].task
        return self.task or (None if self.positive is None else "classification")

    @property
    def roles(self) -> dict[str, str]:
        """The columns that are not plain features, by their part."""
        roles = {
            "target": self.target,
            "group": self.group,
            "time": self.time,
            "weight": self.weight,
        }
        return {role: name for role, name in roles.items() if name is not None}


def model_key(name: str) -> str:
    """What is left of a model's name without case, spaces and hyphens."""
    return "".join(filter(str.isalnum, name.lower()))
