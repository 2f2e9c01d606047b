"""Figures as Markdown. A ratio is the peer's figure over ours, so above 1 is in our favour."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean, geometric_mean
from typing import NamedTuple

from benchmarks.cases import Case
from benchmarks.measure import Figures

_COSTS = ("Fit", "Predict a batch", "Predict one row", "Peak memory", "Model size")
_TIME_UNITS = {"s": 1.0, "ms": 1e-3, "µs": 1e-6}
_SIZE_UNITS = {"GB": 1e9, "MB": 1e6, "kB": 1e3}
_LEAST_MEMORY = 1e6  # resident memory is too coarse to compare below this


class Result(NamedTuple):
    case: Case
    threads: int
    contender: str
    figures: Figures
    ours: Figures | None  # None if these are ours, or if ours failed

    def ratios(self) -> list[float]:
        def costs(figures: Figures) -> Sequence[float]:
            return figures._replace(memory=max(figures.memory, _LEAST_MEMORY))[: len(_COSTS)]

        if self.ours is None:
            return []
        return [a / b for a, b in zip(costs(self.figures), costs(self.ours), strict=True)]

    def saving(self) -> float:
        """How much lower our objective is, as a share of it."""
        return self.figures.objective / self.ours.objective - 1 if self.ours else math.nan


def heading() -> str:
    return _heading("Case", "Threads", "Library", *_COSTS, "Score", "Objective")


def line(result: Result) -> str:
    *times, memory, size, score, objective = result.figures
    cells = [_amount(time, _TIME_UNITS) for time in times]
    cells += [_amount(memory, _SIZE_UNITS), _amount(size, _SIZE_UNITS)]
    for index, ratio in enumerate(result.ratios()):
        cells[index] += f" ({_times(ratio)})"
    reached = f"{objective:.7g}" + (f" ({result.saving():+.0e})" if result.ours else "")
    cells += [f"{score:.4f}", "" if math.isnan(objective) else reached]
    return _row(result.case.name, result.threads, result.contender, *cells)


def summary(results: Sequence[Result]) -> Iterator[str]:
    """For each job, thread count and peer: the geometric mean and the least of its ratios."""
    groups = defaultdict(list)
    for result in [*results, *_best_of_peers(results)]:
        if result.ours:
            gain = result.ours.score - result.figures.score
            groups[result.case.job, result.threads, result.contender].append(
                (*result.ratios(), gain, result.saving())
            )
    yield "Geometric means of the ratios, and mean gain in score. The least is in brackets."
    yield "Under Objective is the least share by which the peer's is above ours.\n"
    yield _heading("Job", "Threads", "Peer", "Tables", *_COSTS, "Score", "Objective")
    for key, rows in groups.items():
        *costs, gains, savings = zip(*rows, strict=True)
        cells = [f"{_times(geometric_mean(cost))} ({_times(min(cost))})" for cost in costs]
        cells.append(f"{fmean(gains):+.4f} ({min(gains):+.4f})")
        yield _row(
            *key, len(rows), *cells, "" if math.isnan(savings[0]) else f"{min(savings):+.0e}"
        )


def _best_of_peers(results: Sequence[Result]) -> Iterator[Result]:
    """For each case with several peers, one that has the best of each of their figures."""
    peers = defaultdict(list)
    for result in results:
        if result.ours:
            peers[result.case.name, result.threads].append(result)
    for rivals in peers.values():
        if len(rivals[0].case.contenders) > 2:
            *costs, scores, objectives = zip(*(rival.figures for rival in rivals), strict=True)
            best = Figures(*map(min, costs), max(scores), min(objectives))
            yield rivals[0]._replace(contender="best of them", figures=best)


def _amount(value: float, units: dict[str, float]) -> str:
    if math.isnan(value):
        return "n/a"
    unit = next((unit for unit, size in units.items() if value >= size), list(units)[-1])
    return f"{_digits(value / units[unit])} {unit}"


def _times(ratio: float) -> str:
    return "n/a" if math.isnan(ratio) else f"{_digits(ratio)}x"


def _digits(value: float) -> str:
    return f"{value:.{0 if value >= 100 else 1 if value >= 10 else 2}f}"


def _row(*cells: object) -> str:
    return f"| {' | '.join(map(str, cells))} |"


def _heading(*titles: str) -> str:
    return f"{_row(*titles)}\n{_row(*['---'] * len(titles))}"
