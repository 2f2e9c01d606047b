"""The result of `sapwood compare`, for people and for programs."""

import json
import math
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from sapwood._auto.metrics import METRICS
from sapwood._table.findings import counted
from sapwood._table.reading import describe_kinds

if TYPE_CHECKING:
    from sapwood._auto.contest import Comparison

_DIGITS = 4
_FINDINGS_OF_A_KIND = 12


def print_json(result: "Comparison") -> None:
    summary = {
        "task": result.task,
        "model": result.model.name,
        "table": asdict(result.form),
        "estimate": asdict(result.estimate),
        "leaderboard": result.leaderboard.to_dicts(),
        "findings": [asdict(finding) for finding in result.findings],
        "columns": [{"name": column.name, "kind": column.kind} for column in result.model.columns],
    }
    print(json.dumps(summary, indent=2))


def print_result(result: "Comparison", n_folds: int, outputs: list[Path]) -> None:
    # The user's own text passes through here, and must not be read as markup.
    say = Console(markup=False, emoji=False, highlight=False, soft_wrap=True).print
    model, estimate = result.model, result.estimate
    task = "regression" if model.classes_ is None else f"{len(model.classes_)} classes"
    say(
        Text(f"Predicting {model.target!r}", "bold"),
        f"({task}) from {counted(len(model.columns), 'column')}:",
        f"{result.n_rows:,} rows in {n_folds} shuffled folds",
    )
    say(Text(f"Read {result.form}.", "dim"))
    for line in describe_kinds({column.name: column.kind for column in model.columns}):
        say(Text(line, "dim"))
    say(_leaderboard(result))
    value, low, high, baseline = map(
        _figure, (estimate.value, estimate.low, estimate.high, estimate.baseline)
    )
    say(
        Text(f"Expect {estimate.metric} {value} on new rows", "bold"),
        f"(90% interval {low} to {high}; baseline {baseline})\n",
    )
    for note in _notes(result):
        say(Text("*", "yellow"), note)
    say(f"Wrote {outputs[0]} and {outputs[1]} ({model.name})")


def _leaderboard(result: "Comparison") -> Table:
    metric = METRICS[result.estimate.metric]
    table = Table("model", box=box.SIMPLE_HEAD)
    direction = "higher" if metric.higher_is_better else "lower"
    table.add_column(f"{metric.name} ({direction} is better)", justify="right")
    table.add_column("fit time", justify="right")
    table.add_column()
    for row in result.leaderboard.iter_rows(named=True):
        chosen = row["model"] == result.model.name
        cells = row["model"], _figure(row["score"]), f"{row['fit_seconds']:.2f} s"
        table.add_row(*cells, "chosen" if chosen else "", style="bold green" if chosen else None)
    return table


def _notes(result: "Comparison") -> list[str]:
    """The findings, but not hundreds of one kind."""
    by_kind: dict[str, list[str]] = {}
    for finding in result.findings:
        by_kind.setdefault(finding.kind, []).append(finding.message)
    notes = []
    for messages in by_kind.values():
        notes += messages[:_FINDINGS_OF_A_KIND]
        if rest := messages[_FINDINGS_OF_A_KIND:]:
            notes.append(f"And {len(rest):,} more like that, which --json lists.")
    return notes


def _figure(value: float) -> str:
    """Four significant digits, and all those before the point."""
    if not 1e-4 <= abs(value) < 1e12:
        return f"{value:.{_DIGITS}g}"
    before_point = max(math.floor(math.log10(abs(value))) + 1, -1)
    return f"{value:,.{max(_DIGITS - before_point, 0)}f}"
