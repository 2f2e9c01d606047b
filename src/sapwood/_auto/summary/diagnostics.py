"""Where the held-out predictions go wrong. Every figure heeds the rows' weights."""

from typing import Any

import numpy as np

from sapwood._auto.fitting.bench import Bench
from sapwood._auto.metrics import Answers
from sapwood._auto.posing.problem import Problem
from sapwood._auto.summary.cells import cell, plain_number
from sapwood._core.arrays import Array, Floats, Integers

_POINTS, _WORST_ROWS, _WORST_COLUMNS, _MOST_CLASSES = 1200, 10, 4, 12
_BANDS, _ROWS_IN_A_BAND, _THRESHOLDS = 10, 20, np.arange(100) / 100


def leading_classes(bench: Bench, most: int) -> list[int]:
    """The outputs worth showing: the only one, the positive class, or the commonest classes."""
    if bench.n_classes <= 2:
        return [bench.metric.positive if bench.n_classes else 0]
    return np.sort(np.argsort(-bench.prior, kind="stable")[:most]).tolist()


def diagnose(problem: Problem, bench: Bench, answers: Answers, ranked: Integers) -> dict[str, Any]:
    """`ranked` are the columns, the most important first."""
    split = bench.split
    truth, weights = split.truth[split.scored], split.weights[split.scored]
    sample = split.scored_sample - split.scored.start
    found = {"n_rows": len(truth), "worst": _worst(problem, bench, answers, ranked)}
    if answers.classes is None:
        return found | _of_numbers(truth[sample], answers.values[sample], weights[sample])
    found |= _of_classes(problem, bench, truth, answers.classes, weights)
    if bench.n_classes > 2:
        sure, is_right = answers.values.max(axis=1), answers.values.argmax(axis=1) == truth
        return found | {"calibration": _calibration(sure, is_right, weights)}
    chances, is_positive = answers.values[:, bench.metric.positive], truth == bench.metric.positive
    return found | {
        "calibration": _calibration(chances, is_positive, weights),
        "thresholds": _thresholds(chances, is_positive, weights),
    }


def _of_numbers(truth: Floats, predicted: Floats, weights: Floats) -> dict[str, Any]:
    some = np.linspace(0, len(truth) - 1, min(len(truth), _POINTS)).astype(int)
    half, most = np.quantile(
        abs(truth - predicted), [0.5, 0.9], weights=weights, method="inverted_cdf"
    )
    return {
        "actual": truth[some].tolist(),
        "predicted": predicted[some].tolist(),
        "half_within": float(half),
        "most_within": float(most),
    }


def _of_classes(
    problem: Problem, bench: Bench, truth: Integers, called: Integers, weights: Floats
) -> dict[str, Any]:
    assert problem.target.classes is not None
    kept = leading_classes(bench, _MOST_CLASSES) if bench.n_classes > 2 else [0, 1]
    labels = [str(label) for label in problem.target.classes[kept].tolist()]
    places = np.full(bench.n_classes, len(kept))
    places[kept] = range(len(kept))
    size, totals = places.max() + 1, np.bincount(truth, weights)
    cells = np.bincount(places[truth] * size + places[called], weights, size * size)
    return {
        "accuracy": float(np.average(truth == called, weights=weights)),
        "commonest": str(problem.target.classes.tolist()[totals.argmax()]),
        "commonest_share": float(totals.max() / totals.sum()),
        "labels": labels,
        "n_other_classes": bench.n_classes - len(kept),
        "confusion": cells.reshape(size, size).tolist(),
    }


def _calibration(chances: Floats, happened: Array, weights: Floats) -> dict[str, list[float]]:
    """In bands of equal width, without those that have too few rows to say."""
    bands = np.minimum((chances * _BANDS).astype(int), _BANDS - 1)
    totals, said, seen = (np.bincount(bands, weights * each) for each in (1, chances, happened))
    is_full = np.bincount(bands) >= min(_ROWS_IN_A_BAND, len(bands) // (10 * _BANDS) + 1)
    return {
        "predicted": (said[is_full] / totals[is_full]).tolist(),
        "observed": (seen[is_full] / totals[is_full]).tolist(),
    }


def _thresholds(chances: Floats, is_positive: Array, weights: Floats) -> list[dict[str, float]]:
    exceeded, size = np.searchsorted(_THRESHOLDS, chances), len(_THRESHOLDS) + 1
    flagged, hits = (
        np.bincount(exceeded, weights * each, size)[::-1].cumsum()[::-1][1:]
        for each in (1, is_positive)
    )
    positives = weights @ is_positive or 1.0
    return [
        {
            "threshold": float(threshold),
            "flagged": float(count / weights.sum()),
            "precision": float(right / count),
            "recall": float(right / positives),
        }
        for threshold, count, right in zip(_THRESHOLDS, flagged, hits, strict=True)
        if count
    ]


def _worst(problem: Problem, bench: Bench, answers: Answers, ranked: Integers) -> dict[str, Any]:
    split, classes, columns = bench.split, problem.target.classes, ranked[:_WORST_COLUMNS].tolist()
    truth, rows = split.truth[split.scored], split.rows[split.scored]
    losses = bench.metric.losses(truth, answers.values)
    worst = np.argpartition(-losses, min(_WORST_ROWS, len(losses) - 1))[:_WORST_ROWS]

    def describe(place: int) -> dict[str, Any]:
        row, value = rows[place], answers.values[place]
        facts = {
            "row": int(problem.target.rows[row]) + 1,
            "cells": [cell(problem.columns, problem.rows, row, at) for at in columns],
        }
        if classes is None or answers.classes is None:
            return facts | {"actual": plain_number(truth[place]), "predicted": plain_number(value)}
        actual, predicted = map(str, classes[[truth[place], answers.classes[place]]].tolist())
        chance = float(value[truth[place]])
        return facts | {"actual": actual, "predicted": predicted, "chance": chance}

    return {
        "columns": [problem.columns[at].name for at in columns],
        "rows": [describe(place) for place in worst[np.lexsort((worst, -losses[worst]))]],
    }
