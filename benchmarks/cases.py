"""What a suite is made of."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from benchmarks.data import Split

Objective = Callable[[Any, Split], float]
"""What a fitted model was meant to minimise, on the training rows. It must pickle."""

_LIBRARIES = {"sapwood": "sapwood", "scikit-learn": "sklearn", "intelex": "sklearnex"}


@dataclass(frozen=True)
class Contender:
    """An estimator, named by its path so that only its own process imports it."""

    name: str
    path: str  # such as "lightgbm.LGBMRegressor"
    parameters: Mapping[str, Any] = field(default_factory=dict)
    threads_parameter: str = "n_jobs"

    @property
    def is_installed(self) -> bool:
        return find_spec(self.path.partition(".")[0]) is not None

    def build(self, threads: int) -> Any:
        module, _, name = self.path.rpartition(".")
        estimator = getattr(import_module(module), name)
        takes_threads = self.threads_parameter in estimator().get_params()
        limit = {self.threads_parameter: threads} if takes_threads else {}
        return estimator(**self.parameters, **limit)


@dataclass(frozen=True)
class Case:
    """One job on one table. The first contender is ours, and the ratios are to it."""

    job: str  # cases of the same job are averaged together
    table: str
    load: Callable[[], Split]
    contenders: Sequence[Contender]
    objective: Objective | None = None

    @property
    def name(self) -> str:
        return f"{self.job}: {self.table}"


def namesakes(path: str, peers: Sequence[str] = ("scikit-learn",), **given: Any) -> list[Contender]:
    """Our estimator at `path`, such as "ensemble.RandomForestRegressor", and the peers' own."""
    return [Contender(name, f"{_LIBRARIES[name]}.{path}", given) for name in ("sapwood", *peers)]
