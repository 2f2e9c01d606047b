"""What each command does with its flags."""

import logging
import os
import re
import stat
import sys
import tempfile
import warnings
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, BinaryIO

import polars as pl

import sapwood
from sapwood._auto.posing.request import model_key
from sapwood._cli.display import print_json, print_result
from sapwood._storage.atomic import replacing
from sapwood._table.findings import FAILURES
from sapwood._table.formats.files import STANDARD_INPUT
from sapwood._table.new_rows import NewRows
from sapwood._table.output import MARK, answer_columns, csv_file, csv_rows
from sapwood._table.sheet import Options

if TYPE_CHECKING:
    from sapwood._auto.model.table_model import TableModel


def compare(table: str, out: Path, as_json: bool, save: list[str], **options: Any) -> bool:
    """Returns whether Ctrl-C ended the run early."""
    names = "report.html", "leaderboard.csv", "out_of_fold.csv", "model.sapwood"
    outputs = [out / name for name in names]
    extras = {
        name: out / f"{'-'.join(re.findall(r'[a-z]+', name.lower()))}.sapwood" for name in save
    }
    _check_outputs([*outputs, *extras.values()], inputs=[table, *filter(None, [options["test"]])])
    if not sys.stderr.isatty():  # a terminal gets a progress bar instead
        logging.basicConfig(format="%(message)s")
        logging.getLogger("sapwood").setLevel(logging.INFO)
    result = sapwood.compare(table, **options)

    # These are slow to import.
    from sapwood._auto.comparison import without_report
    from sapwood._storage.archive import write_model

    try:
        report = result.report()
    except Exception as error:
        result = without_report(result, error)
        report = result.report()
    models = {outputs[-1]: result.model}
    by_key = {model_key(name): model for name, model in result.models.items()}
    for name, path in extras.items():
        if model_key(name) in by_key:
            models[path] = by_key[model_key(name)]
        else:
            warnings.warn(f"Did not save {name!r}, which is not on the leaderboard.", stacklevel=1)
    out.mkdir(parents=True, exist_ok=True)
    # No file takes its place until all are written, so old results are never mixed with new.
    with ExitStack() as drafts:
        tables = map(csv_file, (result.leaderboard, result.out_of_fold))
        for path, data in zip(outputs, [report.encode(), *tables], strict=False):
            (file := drafts.enter_context(replacing(path))).write(data)
            file.flush()
        for path, model in models.items():
            write_model(model, file := drafts.enter_context(replacing(path)))
            file.flush()
    if as_json:
        print_json(result)
    else:
        print_result(result, [*outputs[:-1], *models])
    kinds = {finding.kind for finding in result.findings}
    if kinds.intersection(FAILURES):
        raise ValueError(f"Part of the run failed. What was finished is in {out}.")
    return "interrupted" in kinds


def predict(
    model_file: Path,
    table: str,
    out: Path | None,
    identifier: str | None,
    threshold: float | None,
    interval: float | None,
    explain: int | None,
    **options: Any,
) -> None:
    _check_outputs([out] if out else [], inputs=[str(model_file), table])
    from sapwood._auto.model.table_model import TableModel  # slow to import

    model = sapwood.load(model_file)
    if not isinstance(model, TableModel):
        raise ValueError(
            f"{model_file} holds a {type(model).__name__}, not a model from 'sapwood compare'. "
            "Use it from Python, with sapwood.load."
        )
    model.check_request(threshold, interval, explain)
    if explain and model.explained_by != model.name:
        message = (
            f"The reasons come from {model.explained_by!r}, as a network cannot be taken apart."
        )
        print("sapwood:", message, file=sys.stderr)
    write = partial(_write_predictions, model, threshold, interval, explain)
    with model.reading(table, Options(**options), *filter(None, [identifier])) as new:
        if out is None:
            # A program at the end of a pipe has no use for the mark that Excel needs.
            status = _status(sys.stdout)
            is_file = status is not None and stat.S_ISREG(status.st_mode) and not status.st_size
            write(new, sys.stdout.buffer, for_excel=is_file)
        else:
            out.parent.mkdir(parents=True, exist_ok=True)
            with replacing(out) as file:
                write(new, file, for_excel=True)
    for finding in new.findings():
        warnings.warn(finding.message, stacklevel=1)


def warmup() -> None:
    from sapwood._cli.warmup import warm_up  # slow to import

    print("Compiling for this processor, and for its whole family. That takes minutes.", flush=True)
    print(f"The cache is in {warm_up()}. A program finds it there, even if it is read-only.")


def _write_predictions(
    model: "TableModel",
    threshold: float | None,
    level: float | None,
    n_reasons: int | None,
    new: NewRows,
    file: BinaryIO,
    *,
    for_excel: bool,
) -> None:
    labels = [] if model.classes_ is None else model.classes_.tolist()
    quoted = list(dict.fromkeys([*new.carried, *(new.columns if n_reasons else ())]))
    if for_excel and not (f"{labels}{quoted}".isascii() and new.has_only_ascii(quoted)):
        file.write(MARK)
    for number, (rows, cells) in enumerate(new):
        carried = {name: cells[name] for name in new.carried}
        values = model.answer(rows)
        codes = None if model.decision is None else model.decision.choose(values, threshold)
        answers = answer_columns(values, codes, model.classes_)
        if level is not None and model.residuals is not None:
            lower, upper = model.residuals.interval(values, level).T
            answers |= {"lower": pl.Series(lower), "upper": pl.Series(upper)}
        if n_reasons:
            answers |= model.reasons(rows, cells, new, n_reasons)
        if clash := set(carried).intersection(answers):
            raise ValueError(f"The output has a column {clash.pop()!r} of its own. Rename yours.")
        file.write(csv_rows(carried | answers, header=number == 0))


def _status(stream: IO[str]) -> os.stat_result | None:
    with suppress(OSError, ValueError, AttributeError):
        return os.fstat(stream.fileno())
    return None


def _check_outputs(outputs: list[Path], inputs: list[str]) -> None:
    """Refuse now what would otherwise fail, or destroy an input, after the work is done."""
    found = (_status(sys.stdin) if name == STANDARD_INPUT else Path(name).stat() for name in inputs)
    sources = [status for status in found if status and stat.S_ISREG(status.st_mode)]
    if (printed := _status(sys.stdout)) and any(os.path.samestat(printed, s) for s in sources):
        raise ValueError("Will not write standard output into an input.")
    for path in outputs:
        if path.is_dir():
            raise ValueError(f"Cannot write {path}: it is a folder.")
        if path.is_file() and any(os.path.samestat(path.stat(), each) for each in sources):
            raise ValueError(f"Will not overwrite the input {path}. Choose another --out.")
        if path.is_file() or not path.exists():
            folder = next(parent for parent in path.resolve().parents if parent.exists())
            try:
                tempfile.TemporaryFile(dir=folder).close()
            except OSError as error:
                raise ValueError(f"Cannot write {path}: {error.strerror}.") from None
