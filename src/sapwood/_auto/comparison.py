"""The result of `compare`."""

import os
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from sapwood._auto.judging.estimate import Estimate
from sapwood._auto.model.table_model import TableModel
from sapwood._core.caller import warn
from sapwood._report.pages import render
from sapwood._storage.atomic import replacing
from sapwood._table.findings import Finding
from sapwood._table.sheet import Form


@dataclass(frozen=True, eq=False)
class Comparison:
    """What `sapwood.compare` found. A notebook shows it as the report.

    Attributes
    ----------
    task : {"regression", "classification"}
    n_rows : int
        The rows that were used.
    folds : str
        How they were split, in words.
    estimate : Estimate
        The score to expect of `model` on unseen rows. It is the one to quote: the leaderboard's
        best score is flattered by having been picked as the best.
    test : Estimate or None
        The score on the table that was given as `test`.
    leaderboard : polars.DataFrame
        Best first: `model`, `metric`, `score`; whether it is `tied` with the best; its `weight` in
        the chosen model; `fit_seconds` for all folds, and `predict_microseconds` for a row.
    out_of_fold : polars.DataFrame
        The predictions behind `estimate`: `row` (from 1), `fold`, `actual`, `prediction`, and each
        class's probability.
    findings : list of Finding
        What was dropped, repaired or suspected, the gravest first.
    model : TableModel
        The chosen model, which is usually a blend.
    models : dict of str to TableModel
        Every model of the leaderboard by name.
    form : Form
        The table's `format`, and its `encoding`, `separator` or `sheet`.
    importances : polars.DataFrame
        For up to 40 columns, the greatest first: the `column`; its `importance`, which is the rise
        in the held-out RMSE, MAE or log loss when it is shuffled; and the `standard_error` of that.
    summary : dict
        All that the report shows, as plain data. Its layout may change between releases.
    """

    task: str
    n_rows: int
    folds: str
    estimate: Estimate
    test: Estimate | None
    leaderboard: pl.DataFrame
    out_of_fold: pl.DataFrame
    findings: list[Finding]
    model: TableModel
    models: dict[str, TableModel]
    form: Form
    importances: pl.DataFrame
    summary: dict[str, Any] = field(repr=False)

    def report(self) -> str:
        """The report, as a web page in one piece."""
        return render("report.html", self.summary)

    def save_report(self, path: str | os.PathLike[str]) -> None:
        """Write the report. It needs no network, and quotes cells of the ten worst rows."""
        with replacing(path) as file:
            file.write(self.report().encode())

    def _repr_html_(self) -> str:
        return render("sections.html", self.summary)


def without_report(result: Comparison, error: Exception) -> Comparison:
    """The result, with a report that says only why it could not be made."""
    message = (
        f"The report could not be made ({type(error).__name__}: {error}). The models and their "
        "scores are not affected."
    )
    warn(message)
    findings = [*result.findings, Finding("report_failure", None, message)]
    summary = {"target": result.model.target, "failure": message}
    return replace(result, findings=findings, summary=summary)
