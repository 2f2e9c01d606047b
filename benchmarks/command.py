"""Seconds for the whole of `sapwood compare` and `sapwood predict`, with the kernels cached."""

import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import data

_TARGETS = {Path(__file__).parent.parent / "examples" / "penguins.csv": "species"} | {
    data.FOLDER / f"{name}.parquet": (data.REGRESSION | data.CLASSIFICATION)[name]
    for name in ("ames_housing", "letter", "adult")
}


def seconds(*arguments: str | Path) -> float:
    """Of a second run, since the first may compile."""
    command = [Path(sys.executable).with_name("sapwood"), *arguments]
    subprocess.run(command, check=True, capture_output=True)
    start = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - start


if __name__ == "__main__":
    for table, target in _TARGETS.items():
        with TemporaryDirectory() as out:
            comparing = seconds("compare", table, "--target", target, "--out", out)
            predicting = seconds("predict", Path(out, "model.sapwood"), table)
        print(f"| {table.stem} | {comparing:.1f} s | {predicting:.1f} s |", flush=True)
