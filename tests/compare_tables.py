"""Small tables for `compare`, and quick ways to run it."""

from pathlib import Path

import numpy as np
import pandas as pd

import sapwood
from sapwood._auto.clock import Clock
from sapwood._auto.posing.problem import pose
from sapwood._auto.posing.request import Request

PENGUINS = Path(__file__).parents[1] / "examples" / "penguins.csv"
FEW = "quick boosting", "splines", "extra trees"


def noise(n_rows=500, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(n_rows, 3)), columns=list("abc"))


def signal(n_rows=500, seed=0):
    table = noise(n_rows, seed)
    error = np.random.default_rng([seed, 1]).normal(size=n_rows)
    return table.assign(y=table.a + (table.b > 0) + 0.5 * error)


def compare(table, target="y", **options):
    return sapwood.compare(table, target, **{"time_limit": None, "models": FEW} | options)


def posed(table, target="y", **options):
    return pose(table, Request(target, **options), Clock(None))


def found(result):
    return {(finding.kind, finding.column) for finding in result.findings}


def scores(result):
    return dict(result.leaderboard.select("model", "score").iter_rows())


def visits(n_patients=100, seed=0):
    """Each patient's traits and level of y stay the same, and say nothing of any other's."""
    random, patient = np.random.default_rng(seed), np.repeat(np.arange(n_patients), 6)
    traits = random.normal(size=(n_patients, 4))[patient] + 0.01 * random.normal(
        size=(len(patient), 4)
    )
    table = pd.DataFrame(traits, columns=list("abcy"))
    return table.assign(
        y=table.y + 0.4 * random.normal(size=len(table)), patient=[f"p{n}" for n in patient]
    )
