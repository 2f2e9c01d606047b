"""What `sapwood compare` and `sapwood predict` do with their flags."""

import logging
import os
import stat
import sys
import tempfile
import warnings
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, BinaryIO

import polars as pl

import sapwood
from sapwood._auto.model import TableModel
from sapwood._cli.display import print_json, print_result
from sapwood._storage.atomic import replacing
from sapwood._table.files import STANDARD_INPUT
from sapwood._table.new_rows import NewRows
from sapwood._table.output import MARK, csv_file, csv_rows
from sapwood._table.sheet import Options


def compare(table: str, out: Path, as_json: bool, **options: Any) -> None:
    leaderboard_file, model_file = outputs = [out / "leaderboard.csv", out / "model.sapwood"]
    _check_outputs(outputs, inputs=[table])
    if not sys.stderr.isatty():  # a terminal gets a progress bar instead
        logging.basicConfig(format="%(message)s")
        logging.getLogger("sapwood").setLevel(logging.INFO)
    result = sapwood.compare(table, **options)

    out.mkdir(parents=True, exist_ok=True)
    # Nested, so that a failure to save the model leaves the old leaderboard beside the old model.
    with replacing(leaderboard_file) as file:
        file.write(csv_file(result.leaderboard))
        file.flush()
        sapwood.save(result.model, model_file)
    if as_json:
        print_json(result)
    else:
        print_result(result, options["cv"], outputs)


def predict(
    model_file: Path, table: str, out: Path | None, identifier: str | None, **options: Any
) -> None:
    _check_outputs([out] if out else [], inputs=[str(model_file), table])
    model = sapwood.load(model_file)
    if not isinstance(model, TableModel):
        raise ValueError(
            f"{model_file} holds a {type(model).__name__}, not a model from 'sapwood compare'. "
            "Use it from Python, with sapwood.load."
        )
    with model.reading(table, Options(**options), *filter(None, [identifier])) as new:
        if out is None:
            # A program at the end of a pipe has no use for the mark that Excel needs.
            status = _status(sys.stdout)
            is_file = status is not None and stat.S_ISREG(status.st_mode) and not status.st_size
            _write_predictions(model, new, sys.stdout.buffer, for_excel=is_file)
        else:
            out.parent.mkdir(parents=True, exist_ok=True)
            with replacing(out) as file:
                _write_predictions(model, new, file, for_excel=True)
    for finding in new.findings():
        warnings.warn(finding.message, stacklevel=1)


def _write_predictions(model: TableModel, new: NewRows, file: BinaryIO, *, for_excel: bool) -> None:
    labels = [] if model.classes_ is None else model.classes_.tolist()
    if for_excel and not (f"{labels}{new.carried}".isascii() and new.carries_only_ascii()):
        file.write(MARK)
    for number, (rows, carried) in enumerate(new):
        predictions = model.decide(model.answer(rows.values))
        answers = {"prediction": pl.Series(predictions.astype(str) if labels else predictions)}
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
