"""The two models that can be read whole: the small tree, and the plain linear model."""

from typing import Any

import numpy as np

from sapwood._auto.fitting.bench import Bench
from sapwood._auto.model.table_model import TableModel
from sapwood._auto.summary.cells import written
from sapwood._core.arrays import Floats, Integers
from sapwood._data.schema import Column
from sapwood._table.columns import TableColumn
from sapwood._table.findings import typeset
from sapwood._trees.fitted.conditions import conditions
from sapwood._trees.fitted.view import LEAF, unpack

_MOST_LEVELS, _MOST_TERMS = 14, 25
_STEPS = {"date": (86_400, "a day later"), "time": (3600, "an hour more")}
_SAMPLE, _MOST_PARTNERS, _ROWS_A_PARTNER = 2000, 300, 5
_COLLINEAR = 10
"""The variance inflation from which a coefficient says little on its own."""


def small_tree(model: TableModel, bench: Bench) -> dict[str, Any]:
    """Nested nodes. Each has the `condition` that leads to it, and any `branches`."""
    tree, columns = model.members[0].bag.trees, model.features.described(model.columns)
    assert tree is not None
    nodes = unpack(tree, np.array([tree.values.shape[1]]))

    def describe(node: int, condition: dict[str, Any] | None) -> dict[str, Any]:
        values, left = nodes.value[node, 0], nodes.children_left[node]
        output = bench.metric.positive if bench.n_classes == 2 else int(values.argmax())
        facts = {
            "condition": condition,
            "n_rows": int(nodes.n_node_samples[node]),
            "value": float(values[output]),
            "output": output,
        }
        if left == LEAF:
            return facts | {"branches": []}
        column, cells = columns[nodes.feature[node]], bench.shared.X[:, nodes.feature[node]]
        has_gaps = np.isnan(cells).any() and nodes.threshold[node] != np.inf
        gaps_side = 1 - nodes.missing_go_to_left[node]
        tests = _tests(tree, left // 2, column, cells)
        sides = (
            {"name": column.name, "test": test, "or_missing": bool(has_gaps and side == gaps_side)}
            for side, test in enumerate(tests)
        )
        return facts | {"branches": [describe(left + at, side) for at, side in enumerate(sides)]}

    return describe(0, None)


def _tests(tree: Any, split: int, column: TableColumn, cells: Floats) -> tuple[str, ...]:
    if column.kind == "boolean" and tree.splits["threshold"][split] < np.inf:
        return "is no", "is yes"
    kind = Column("category", column.levels) if column.levels else Column("number")
    both = conditions(tree, split, kind, lambda limit: _limit(column, limit, cells), _MOST_LEVELS)
    return tuple(map(typeset, both))


def _limit(column: TableColumn, limit: float, cells: Floats) -> str:
    """With more digits where the usual ones would send a row the wrong way."""
    text, n_left, digits = written(column, limit), np.count_nonzero(cells <= limit), 6
    if column.kind == "number":
        while np.count_nonzero(cells <= float(text.replace(",", ""))) != n_left:
            text = f"{limit:,.{(digits := digits + 1)}g}"
    return text


def coefficients(model: TableModel, bench: Bench, outputs: list[int]) -> dict[str, Any]:
    """The terms that move the answer the most, each with a coefficient for each of `outputs`."""
    bag, columns = model.members[0].bag, model.features.described(model.columns)
    (layer,) = bag.layers
    terms, coefs = layer.encoder.terms, layer.coefs[0] * bag.outlet.scale
    if bench.n_classes <= 2:  # the one output is for the second class
        coefs = -coefs if bench.n_classes and not outputs[0] else coefs
    else:
        coefs = coefs[:, outputs]
    encoded = layer.encoder.transform(bench.shared.X[:: len(bench.truth) // _SAMPLE + 1])
    sizes = encoded.std(axis=0) * abs(coefs).max(axis=1)
    ranked = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    partners = _collinear(encoded, terms["column"], ranked)

    def describe(at: int) -> dict[str, Any]:
        term = terms[at]
        column, is_number = columns[term["column"]], bool(term["scale"])
        unit, step = _STEPS.get(column.kind, (1, None))
        level = term["origin"] if term["is_indicator"] else None
        level = 1 if is_number and column.kind == "boolean" else level
        return {
            "name": column.name,
            "level": None if level is None else written(column, level),
            "is_gap": not (is_number or term["is_indicator"]),
            "step": step,
            "coefficients": (coefs[at] * (term["scale"] * unit if is_number else 1)).tolist(),
            "size": float(sizes[at]),
            "collinear_with": columns[partners[at]].name if at in partners else None,
        }

    return {"n_terms": len(ranked), "terms": [*map(describe, ranked[:_MOST_TERMS].tolist())]}


def _collinear(encoded: Floats, owners: Integers, ranked: Integers) -> dict[int, int]:
    """For each leading term that other columns nearly determine, the column most like it."""
    pool = ranked[: max(min(_MOST_PARTNERS, len(encoded) // _ROWS_A_PARTNER), 2)]
    if len(pool) < 2:
        return {}
    likeness, found = np.atleast_2d(np.corrcoef(encoded[:, pool].T)), {}
    for place, term in enumerate(pool[:_MOST_TERMS].tolist()):
        # A category's indicators determine each other, which is no news.
        others = np.flatnonzero(owners[pool] != owners[term])
        shared, among = likeness[others, place], likeness[np.ix_(others, others)]
        left = 1 - shared @ np.linalg.solve(among + 1e-6 * np.eye(len(others)), shared)
        if left * len(encoded) / (len(encoded) - len(others)) < 1 / _COLLINEAR:
            found[term] = int(owners[pool[others[abs(shared).argmax()]]])
    return found
