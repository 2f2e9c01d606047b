"""What `sapwood compare` and `sapwood predict` do with their flags."""

import logging
import sys
import tempfile
from pathlib import Path
from typing import Any

import polars as pl

import sapwood
from sapwood._auto.model import TableModel
from sapwood._cli.display import print_json, print_result
from sapwood._storage.atomic import replacing
from sapwood._table.output import to_csv


def compare(table: Path, out: Path, as_json: bool, **options: Any) -> None:
    leaderboard_file, model_file = outputs = [out / "leaderboard.csv", out / "model.sapwood"]
    _check_outputs(outputs, inputs=[table])
    if not sys.stderr.isatty():  # a terminal gets a progress bar instead
        logging.basicConfig(format="%(message)s")
        logging.getLogger("sapwood").setLevel(logging.INFO)
    result = sapwood.compare(table, **options)

    out.mkdir(parents=True, exist_ok=True)
    # Nested, so that a failure to save the model leaves the old leaderboard beside the old model.
    with replacing(leaderboard_file) as file:
        file.write(to_csv(result.leaderboard))
        file.flush()
        sapwood.save(result.model, model_file)
    if as_json:
        print_json(result)
    else:
        print_result(result, options["cv"], outputs)


def predict(model_file: Path, table: Path, out: Path | None) -> None:
    table.stat()  # before the model, which is slow to load
    if out is not None:
        _check_outputs([out], inputs=[model_file, table])
    model = sapwood.load(model_file)
    if not isinstance(model, TableModel):
        raise ValueError(
            f"{model_file} holds a {type(model).__name__}, not a model from 'sapwood compare'. "
            "Use it from Python, with sapwood.load."
        )
    predictions = model.predict(table)
    if predictions.dtype == object:
        predictions = predictions.astype(str)
    text = to_csv(pl.DataFrame({"prediction": predictions}))
    if out is None:
        sys.stdout.buffer.write(text)
        return
    out.parent.mkdir(parents=True, exist_ok=True)
    with replacing(out) as file:
        file.write(text)


def _check_outputs(outputs: list[Path], inputs: list[Path]) -> None:
    """Refuse now what would otherwise fail, or destroy an input, after the work is done."""
    for path in outputs:
        if path.is_dir():
            raise ValueError(f"Cannot write {path}: it is a folder.")
        if path.is_file() and any(map(path.samefile, inputs)):
            raise ValueError(f"Will not overwrite the input {path}. Choose another --out.")
        if path.is_file() or not path.exists():
            folder = next(parent for parent in path.resolve().parents if parent.exists())
            try:
                tempfile.TemporaryFile(dir=folder).close()
            except OSError as error:
                raise ValueError(f"Cannot write {path}: {error.strerror}.") from None
