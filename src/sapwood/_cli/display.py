"""The result of `sapwood compare`, for people and for programs."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from sapwood._auto.metrics import METRICS
from sapwood._table.findings import GRAVE, counted, figure, notes
from sapwood._table.reading import describe_kinds

if TYPE_CHECKING:
    from sapwood._auto.comparison import Comparison
    from sapwood._auto.judging.estimate import Estimate


def print_json(result: "Comparison") -> None:
    summary = {
        "task": result.task,
        "model": result.model.name,
        "table": asdict(result.form),
        "estimate": asdict(result.estimate),
        "test": result.test and asdict(result.test),
        "folds": result.folds,
        "positive": result.model.positive,
        "threshold": result.model.threshold,
        "leaderboard": result.leaderboard.to_dicts(),
        "importances": result.importances.to_dicts(),
        "findings": [asdict(finding) for finding in result.findings],
        "columns": [{"name": column.name, "kind": column.kind} for column in result.model.columns],
    }
    # JSON has no NaN, which a score is where it has no meaning.
    print(json.dumps(json.loads(json.dumps(summary), parse_constant=lambda _: None), indent=2))


def print_result(result: "Comparison", outputs: list[Path]) -> None:
    # The user's own text passes through here, and must not be read as markup.
    say = Console(markup=False, emoji=False, highlight=False, soft_wrap=True).print
    model, estimate = result.model, result.estimate
    task = "regression" if model.classes_ is None else f"{len(model.classes_)} classes"
    if model.threshold is not None:  # scores and --threshold depend on which it is
        task += f", {model.positive!r} positive"
    say(
        Text(f"Predicting {model.target!r}", "bold"),
        f"({task}) from {counted(len(model.columns), 'column')}:",
        f"{result.n_rows:,} rows in {result.folds}",
    )
    say(Text(f"Read {result.form}.", "dim"))
    for line in describe_kinds({column.name: column.kind for column in model.columns}):
        say(Text(line, "dim"))
    say(_leaderboard(result))
    say()
    for finding in result.findings:
        if finding.kind in GRAVE:
            say(Text(finding.message, "bold yellow"))
    say(
        Text(f"Expect {estimate.metric} {figure(estimate.value)} on new rows", "bold"),
        _doubt(estimate),
    )
    if result.test is not None:
        say(f"On the test table it is {figure(result.test.value)}", _doubt(result.test))
    say()
    for note in notes(result.findings):
        say(Text("*", "yellow"), note)
    say(f"Wrote {', '.join(path.name for path in outputs)} in {outputs[0].parent}")


def _doubt(estimate: "Estimate") -> str:
    low, high, baseline = map(figure, (estimate.low, estimate.high, estimate.baseline))
    return f"(90% interval {low} to {high}; baseline {baseline})"


def _leaderboard(result: "Comparison") -> Table:
    metric = METRICS[result.estimate.metric]
    direction = "higher" if metric.higher_is_better else "lower"
    caption = f"{direction.capitalize()} is better. = marks a tie with the best."
    table = Table("model", box=box.SIMPLE_HEAD, caption=caption, caption_justify="left")
    for heading in (metric.name, "", "share", "fit", "predict a row"):
        table.add_column(heading, justify="right")
    for row in result.leaderboard.iter_rows(named=True):
        is_chosen = row["model"] == result.model.name
        table.add_row(
            row["model"],
            figure(row["score"]),
            "=" if row["tied"] else "",
            "chosen" if is_chosen else f"{row['weight']:.0%}" if row["weight"] else "",
            f"{row['fit_seconds']:.2f} s",
            f"{row['predict_microseconds']:.1f} us",
            style="bold green" if is_chosen else None,
        )
    return table
