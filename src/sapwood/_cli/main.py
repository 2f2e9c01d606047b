"""The `sapwood` command: its flags, and how it ends. Slow imports wait until they are needed."""

import argparse
import io
import os
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from sapwood import __version__

_FAILED, _MISUSED, _INTERRUPTED, _PIPE_CLOSED = 1, 2, 130, 141
_TABLE = "a CSV, TSV, Excel, Parquet or JSON Lines file, or - for standard input"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        _say(f"error: {message}. See '{self.prog} --help'.")
        self.exit(_MISUSED)


def main(arguments: Sequence[str] | None = None) -> int:
    parser = _parser()
    options = vars(parser.parse_args(arguments))
    command = options.pop("command")
    if command is None:
        parser.print_help(sys.stderr)
        return _MISUSED
    for flag in filter(options.get, ("models", "save")):
        options[flag] = [name for name in ",".join(options[flag]).split(",") if name.strip()]
    options |= {"types": dict(options["types"])} if "types" in options else {}
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        from sapwood._cli import commands

        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            was_interrupted = getattr(commands, command)(**options)
        sys.stdout.flush()
        if was_interrupted:
            raise KeyboardInterrupt
    except KeyboardInterrupt:
        _say("interrupted")
        os._exit(_INTERRUPTED)  # a normal exit would wait for any thread that is compiling
    except BrokenPipeError:
        os._exit(_PIPE_CLOSED)  # a normal exit would flush standard output, and fail again
    except (OSError, ValueError, MemoryError) as error:
        _say(f"error: {_explain(error)}")
        return _FAILED
    return 0


def _explain(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return "Out of memory." if isinstance(error, MemoryError) else str(error)


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    _say(f"warning: {message}")


def _say(message: str) -> None:
    print("sapwood:", *message.splitlines(), file=sys.stderr, flush=True)


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="sapwood", description="Regression, trees and ensembles for tables.")
    parser.add_argument("--version", action="version", version=f"sapwood {__version__}")
    commands = parser.add_subparsers(dest="command", title="commands", metavar="COMMAND")

    purpose = "find the best model for a table, and how good it is"
    flag = _add_command(commands, "compare", purpose)
    flag("table", metavar="TABLE", help=_TABLE)
    flag("--target", required=True, metavar="COLUMN", help="the column to predict")
    flag("--task", help="regression or classification (default: from the metric or the target)")
    flag(
        "--metric",
        help="rmse (default), mae or r2; log_loss (default), accuracy, balanced_accuracy, roc_auc, "
        "average_precision or f1",
    )
    flag(
        "--positive", metavar="CLASS", help="of two classes, that of interest (default: the rarer)"
    )
    flag(
        "--time-limit",
        type=_seconds,
        default=60.0,
        metavar="SECONDS",
        help="or 'none' to run the whole plan, reproducibly (default: 60)",
    )
    flag("--group", metavar="COLUMN", help="an entity, such as a customer, to keep in one fold")
    flag("--time", metavar="COLUMN", help="dates or numbers: each fold trains only on the past")
    flag("--weight", metavar="COLUMN", help="weights for the fits, the blend and the scores")
    flag("--test", metavar="FILE", help="labelled rows to score the chosen model on as well")
    names: dict[str, Any] = {"action": "extend", "metavar": "NAME"}
    flag(
        "--models",
        **names,
        nargs="+",
        help="only these models, or families: linear, tree, forest, boosting, network",
    )
    flag("--save", **names, nargs="+", default=[], help="models to save besides the chosen one")
    flag("--cv", type=int, default=5, metavar="FOLDS", help="the number of folds (default: 5)")
    columns: dict[str, Any] = {"action": "extend", "nargs": "+", "default": [], "metavar": "COLUMN"}
    flag("--drop", **columns, help="columns that the models must not use")
    flag("--keep", **columns, help="columns to use even if they look like identifiers or leaks")
    flag("--n-jobs", type=int, metavar="N", help="the number of threads (default: every core)")
    flag("--cluster", dest="client", metavar="ADDRESS", help="a Dask scheduler, to fit models on")
    flag("--random-state", type=int, default=0, metavar="SEED", help="the seed (default: 0)")
    flag(
        "--out",
        type=Path,
        default=Path("sapwood-out"),
        metavar="DIR",
        help="where to write the report and the model (default: sapwood-out)",
    )
    flag("--json", action="store_true", dest="as_json", help="print the result as one JSON object")

    purpose = "apply a saved model to new rows"
    flag = _add_command(commands, "predict", purpose)
    flag("model_file", type=Path, metavar="MODEL", help="a model.sapwood from 'sapwood compare'")
    flag("table", metavar="TABLE", help=_TABLE)
    flag("--out", type=Path, metavar="FILE", help="the CSV to write (default: standard output)")
    flag("--id", dest="identifier", metavar="COLUMN", help="a column to copy into the output")
    flag("--threshold", type=float, metavar="P", help="predict the positive class over this")
    flag(
        "--interval", type=float, metavar="LEVEL", help="add bounds that hold this share: 0.9, say"
    )
    flag("--explain", type=int, metavar="N", help="add each row's N main reasons: 3, say")

    purpose = "compile the learners now, as when building a container image"
    commands.add_parser("warmup", help=purpose, description=purpose)
    return parser


def _add_command(commands: Any, name: str, purpose: str) -> Any:
    """A command with the flags for reading a table. Returns the function that adds others."""
    command = commands.add_parser(name, help=purpose, description=purpose)
    flag = command.add_argument_group("reading the table, where a guess is wrong").add_argument
    flag("--encoding", metavar="NAME", help="such as utf-8, cp949 or cp1252")
    flag(
        "--separator", metavar="MARK", help="one character, or comma, semicolon, tab, bar or space"
    )
    flag("--sheet", metavar="NAME", help="a workbook's sheet, by name or by number from 1")
    flag("--header-row", type=int, metavar="N", help="the row of the names, or 0 if there is none")
    flag(
        "--type",
        action="append",
        type=_column_and_kind,
        default=[],
        dest="types",
        metavar="COLUMN=KIND",
        help="number, date, time, boolean, category, code or text; decimal-point or decimal-comma "
        "for numbers written so; dmy, mdy or ymd for dates in that order (may be repeated)",
    )
    return command.add_argument


def _seconds(text: str) -> float | None:
    try:
        return None if text.lower() == "none" else float(text.removesuffix("s"))
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected seconds or 'none', not {text!r}") from None


def _column_and_kind(text: str) -> tuple[str, str]:
    column, _, kind = text.rpartition("=")
    if not column:
        raise argparse.ArgumentTypeError(f"expected COLUMN=KIND, such as zip=code, not {text!r}")
    return column, kind
