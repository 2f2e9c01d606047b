"""A labelled table of the user's own, on which the chosen model is scored as well."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sapwood._auto.judging.estimate import Estimate, Exam
from sapwood._auto.metrics import Answers
from sapwood._auto.model.table_model import TableModel
from sapwood._auto.posing import roles
from sapwood._auto.posing.problem import Problem
from sapwood._table.columns import TableColumn
from sapwood._table.findings import Finding, counted
from sapwood._table.formats.files import open_sheet
from sapwood._table.names import count_found
from sapwood._table.new_rows import NewRows, Rows
from sapwood._table.sheet import Options


@dataclass(frozen=True)
class Holdout:
    rows: Rows
    exam: Exam
    findings: list[Finding]

    @classmethod
    def read(cls, source: Any, problem: Problem) -> "Holdout":
        request, target, width = problem.request, problem.target, len(problem.columns)
        columns = [*problem.columns, target.column]
        columns += [] if request.weight is None else [TableColumn(request.weight, "number")]
        names = [column.name for column in columns]
        types = {
            n: kind for n, kind in (request.options.types or {}).items() if count_found([n], names)
        }

        def read(options: Options) -> tuple[NewRows, list[Rows]]:
            with open_sheet(source, options, names, whole=True) as sheet:
                new = NewRows(sheet, columns, problem.habits, Options(types=types))
                return new, [rows for rows, _ in new]

        # It is most likely written as the table is, and a guess would go wrong in the same way.
        given = request.options
        alike = Options(given.encoding, given.separator, header_row=given.header_row)
        try:
            try:
                new, parts = read(alike)
            except ValueError:
                if alike == Options():
                    raise
                new, parts = read(Options())
        except ValueError as error:
            raise ValueError(f"In the test table: {error}") from None
        values = np.concat([part.values for part in parts])
        texts = {at: [cell for part in parts for cell in part.texts[at]] for at in parts[0].texts}
        truth = target.translate(values[:, width])
        kept = np.flatnonzero(np.isfinite(truth))
        weights = np.ones(len(kept))
        if request.weight is not None:
            weights = roles.check_weights(request.weight, values[kept, -1], kept)
            kept, weights = kept[weights > 0], weights[weights > 0]
        if not len(kept):
            raise ValueError(f"No row of the test table has a known value for {target.name!r}.")
        findings = new.findings()
        if count := len(truth) - len(kept):
            message = f"Left out {counted(count, 'row')} with no weight or known {target.name!r}."
            findings.append(Finding("missing_target", target.name, message))
        if np.ptp(truth[kept]) == 0:
            message = f"{target.name!r} has only one value, so the score means little or nothing."
            findings.append(Finding("one_value", target.name, message))
        findings = [
            replace(f, kind="test", message=f"In the test table: {f.message}") for f in findings
        ]
        known = truth[kept].astype(target.values.dtype), roles.relative_weights(weights)
        exam = Exam(problem.metric, *known, np.arange(len(kept)))
        return cls(Rows(values[:, :width], texts).take(kept), exam, findings)

    def score(self, model: TableModel, baseline: TableModel, seed: int) -> Estimate:
        return self.exam.estimate(self._answers(model), self._answers(baseline), 1.0, seed)

    def _answers(self, model: TableModel) -> Answers:
        values = model.answer(self.rows)
        return Answers(values, None if model.decision is None else model.decision.choose(values))
