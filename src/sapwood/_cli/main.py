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
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        from sapwood._cli import commands

        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            getattr(commands, command)(**options)
        sys.stdout.flush()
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
    flag = commands.add_parser("compare", help=purpose, description=purpose).add_argument
    flag("table", type=Path, metavar="TABLE", help="a CSV or Parquet file")
    flag("--target", required=True, metavar="COLUMN", help="the column to predict")
    flag("--task", help="regression or classification (default: from the metric or the target)")
    flag("--metric", help="rmse (default), mae or r2; log_loss (default), accuracy or roc_auc")
    flag("--cv", type=int, default=5, metavar="FOLDS", help="the number of folds (default: 5)")
    columns: dict[str, Any] = {"action": "extend", "nargs": "+", "default": [], "metavar": "COLUMN"}
    flag("--drop", **columns, help="columns that the models must not use")
    flag("--keep", **columns, help="columns to use even if they look like identifiers or leaks")
    flag("--n-jobs", type=int, metavar="N", help="the number of threads (default: every core)")
    flag("--random-state", type=int, default=0, metavar="SEED", help="the seed (default: 0)")
    flag(
        "--out",
        type=Path,
        default=Path("sapwood-out"),
        metavar="DIR",
        help="where to write leaderboard.csv and model.sapwood (default: sapwood-out)",
    )
    flag("--json", action="store_true", dest="as_json", help="print the result as one JSON object")

    purpose = "apply a saved model to new rows"
    flag = commands.add_parser("predict", help=purpose, description=purpose).add_argument
    flag("model_file", type=Path, metavar="MODEL", help="a model.sapwood from 'sapwood compare'")
    flag("table", type=Path, metavar="TABLE", help="a CSV or Parquet file")
    flag("--out", type=Path, metavar="FILE", help="the CSV to write (default: standard output)")
    return parser
