"""Run each contender on each table, and print the errors. Finished runs are kept in `--record`."""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from statistics import geometric_mean
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks import data

TARGETS = data.REGRESSION | data.CLASSIFICATION | {"sms_spam": "type"}
PEERS = ["autogluon 60", "flaml 60", "catboost 0"]
OURS = ["sapwood 10", "sapwood 60"]
Record = dict[str, dict[str, dict[str, float]]]


def write_split(name: str, folder: Path) -> None:
    """Four fifths to train on. Classes are written as text, so that no contender has to guess."""
    table, target = pd.read_parquet(data.FOLDER / f"{name}.parquet"), TARGETS[name]
    if name not in data.REGRESSION:
        table[target] = "class " + table[target].astype(str)
    parts = data.split(table, np.arange(len(table)))
    parts.X.to_parquet(folder / "train.parquet", index=False)
    parts.X_test.to_parquet(folder / "test.parquet", index=False)


def run(contender: str, table: str, python: str, threads: int) -> dict[str, float]:
    with TemporaryDirectory() as folder:
        write_split(table, Path(folder))
        script = Path(__file__).with_name("contender.py")
        job = [python, script, *contender.split(), str(threads), TARGETS[table], folder]
        subprocess.run(job, check=True, stdout=subprocess.DEVNULL)
        return json.loads(Path(folder, "figures.json").read_text())


def print_record(record: Record) -> None:
    names = [name for name in OURS + PEERS if all(name in runs for runs in record.values())]
    print("| Table |", " | ".join(names), "|")
    for table, runs in record.items():
        cells = [f"{runs[name]['error']:.4g} ({runs[name]['fit']:.0f} s)" for name in names]
        print(f"| {table} |", " | ".join(cells), "|")
    for ours in (name for name in OURS if name in names):
        for peer in (name for name in PEERS if name in names):
            errors, rows = (
                [runs[ours][figure] / runs[peer][figure] for runs in record.values()]
                for figure in ("error", "row")
            )
            print(
                f"{ours} / {peer}: error {geometric_mean(errors):.3f}, lower on "
                f"{sum(ratio < 1 for ratio in errors)} of {len(errors)}; one row "
                f"{geometric_mean(rows):.3f} (at most {max(rows):.3f})"
            )
        allowed = [runs[ours]["peak"] / (5 * runs[ours]["table"] + 5e8) for runs in record.values()]
        print(f"{ours}: peak memory at most {max(allowed):.2f} of five tables plus 500 MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--record", type=Path, required=True, help="a JSON file")
    parser.add_argument("--autogluon", default=sys.executable, help="a Python that has it")
    parser.add_argument("--flaml", default=sys.executable, help="a Python that has it")
    parser.add_argument("--contenders", nargs="*", default=OURS + PEERS, metavar='"NAME SECONDS"')
    parser.add_argument("--tables", nargs="+", default=list(TARGETS))
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    record: Record = json.loads(options.record.read_text()) if options.record.exists() else {}
    for contender in options.contenders:
        python = getattr(options, contender.split()[0], sys.executable)
        for table in options.tables:
            if contender not in record.setdefault(table, {}):
                record[table][contender] = run(contender, table, python, options.threads)
                options.record.write_text(json.dumps(record, indent=1))
    print_record({table: record[table] for table in options.tables})


if __name__ == "__main__":
    main()
