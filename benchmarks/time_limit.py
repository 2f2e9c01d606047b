"""How long `sapwood compare` takes, start-up and saving included, against its time limit."""

import json
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from benchmarks import data

# Rows, columns, classes (0 for regression), and the limits to try.
_CASES = [
    (100, 10, 0, [60]),
    (10_000, 20, 2, [3, 10]),
    (20_000, 1000, 0, [10]),
    (200_000, 20, 10, [10]),
    (5_000_000, 10, 2, [5]),
    (5_000_000, 10, 0, [10, 60]),
]


def run(table: Path, limit: int) -> tuple[float, dict]:
    flags = "--target", "y", "--time-limit", str(limit), "--out", table.parent, "--json"
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-m", "sapwood", "compare", table, *flags], check=True, capture_output=True
    )
    return time.perf_counter() - start, json.loads(done.stdout)


if __name__ == "__main__":
    print(
        "| Rows x columns | Classes | Limit | Took | Models | Error, as a share of the baseline's |"
    )
    for n_rows, n_columns, classes, limits in _CASES:
        with TemporaryDirectory() as folder:
            X, y, *_ = data.nonlinear(n_rows, n_columns, classes)
            pl.DataFrame(X).with_columns(y=y).write_parquet(table := Path(folder, "table.parquet"))
            for limit in limits:
                seconds, result = run(table, limit)
                share = result["estimate"]["value"] / result["estimate"]["baseline"]
                cells = (
                    f"{n_rows:,} x {n_columns:,}",
                    classes or "",
                    f"{limit} s",
                    f"{seconds:.1f} s",
                )
                print(
                    "",
                    *cells,
                    len(result["leaderboard"]),
                    f"{share:.2f}",
                    "",
                    sep=" | ",
                    flush=True,
                )
