"""The summary's sections, in the report's order."""

from dataclasses import asdict
from typing import Any

from sapwood import __version__
from sapwood._auto.comparison import Comparison
from sapwood._auto.fitting.bench import Bench
from sapwood._auto.fitting.portfolio import SMALL_TREE, plain_linear_name, plan
from sapwood._auto.judging.influence import Influence
from sapwood._auto.metrics import Answers
from sapwood._auto.posing.problem import Problem
from sapwood._auto.summary.cells import describe_column, written
from sapwood._auto.summary.diagnostics import diagnose, leading_classes
from sapwood._auto.summary.readable import coefficients, small_tree
from sapwood._auto.summary.recipe import recipe
from sapwood._table.columns import TableColumn
from sapwood._table.findings import GRAVE, notes

_MOST_COLUMNS, _MOST_LINES = 300, 6


def summarise(
    result: Comparison, problem: Problem, bench: Bench, answers: Answers, influence: Influence
) -> dict[str, Any]:
    """`answers` are the chosen model's, for the scored rows."""
    model, classes = result.model, problem.target.classes
    labels = [] if classes is None else [str(label) for label in classes.tolist()]
    shown = leading_classes(bench, _MOST_LINES)
    linear_name = plain_linear_name(bench)
    linear, tree = result.models.get(linear_name), result.models.get(SMALL_TREE)
    return {
        "version": __version__,
        "target": model.target,
        "classes": labels,
        "positive": None if model.threshold is None else labels[bench.metric.positive],
        "shown_classes": [labels[code] for code in shown] if labels else [],
        "threshold": model.threshold,
        "n_rows": result.n_rows,
        "n_columns": len(model.columns),
        "folds": result.folds,
        "weight": problem.request.weight,
        "model": model.name,
        "members": {member.name: member.weight for member in model.members},
        "can_explain": model.explained_by is not None,
        "estimate": asdict(result.estimate),
        "test": result.test and asdict(result.test),
        "higher_is_better": bench.metric.higher_is_better,
        "warnings": [asdict(each) for each in result.findings if each.kind in GRAVE],
        "notes": notes(result.findings),
        "leaderboard": result.leaderboard.to_dicts(),
        "influence": _influence(influence, problem, shown),
        "diagnostics": diagnose(problem, bench, answers, influence.columns),
        "tree": tree and small_tree(tree, bench),
        "linear_name": linear_name,
        "linear_suits": any(each.name == linear_name for each in plan(bench)),
        "linear": linear and coefficients(linear, bench, shown),
        "form": str(result.form),
        "columns": _columns(problem, labels),
        "recipe": recipe(problem.request),
    }


def _influence(influence: Influence, problem: Problem, shown: list[int]) -> dict[str, Any]:
    measured = zip(influence.columns, influence.rises, influence.doubts, strict=True)
    return {
        "measure": influence.measure,
        "error": influence.error,
        "n_rows": influence.n_rows,
        "columns": [
            {"name": problem.columns[at].name, "rise": float(rise), "doubt": float(doubt)}
            for at, rise, doubt in measured
        ],
        "shapes": [
            {
                "name": (column := problem.columns[shape.column]).name,
                "kind": column.kind,
                "n_rows": shape.n_rows,
                "values": shape.values.tolist(),
                "labels": [written(column, value) for value in shape.values],
                "answers": shape.answers[:, shown].T.tolist(),
            }
            for shape in influence.shapes
        ],
    }


def _columns(problem: Problem, labels: list[str]) -> list[dict[str, Any]]:
    """Those with a part of their own or left out, and then the first of those that were used."""
    request, rows = problem.request, problem.rows
    used = {column.name for column in problem.columns}
    others = dict.fromkeys(request.drop, "dropped on request")
    others |= {
        finding.column: f"dropped: {finding.kind.replace('_', ' ')}"
        for finding in problem.findings
        if finding.column and finding.kind in ("identifier", "constant", "target_copy")
    }
    parts = {name: role for role, name in request.roles.items()}
    dropped = [{"name": name, "use": use} for name, use in others.items() if name not in parts]
    if labels:
        target = describe_column(TableColumn(request.target, "category", tuple(labels)), None)
    else:
        target = describe_column(problem.target.column, problem.target.values)
    return [
        target | {"use": parts.pop(request.target)},
        *({"name": name, "use": use} for name, use in parts.items() if name not in used),
        *(
            describe_column(column, rows.values[:, at]) | {"use": parts.get(column.name, "feature")}
            for at, column in enumerate(problem.columns[:_MOST_COLUMNS])
        ),
        *dropped[:_MOST_COLUMNS],
    ]
