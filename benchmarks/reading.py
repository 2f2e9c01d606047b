"""Seconds and peak memory to read a clean CSV, beside pandas and polars, each in a new process."""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from benchmarks import data

_SIZES = 50_000_000, 500_000_000
_READERS = {
    "sapwood": "import sapwood; read = sapwood.read_table",
    "pandas": "from pandas import read_csv as read",
    "polars": "from polars import read_csv as read",
    # By default both leave dates as text.
    "pandas, with dates": "from pandas import read_csv as r; "
    "read = lambda f: r(f, parse_dates=[c for c in r(f, nrows=0) if c in ('date', 'at')])",
    "polars, with dates": "from polars import read_csv as r; "
    "read = lambda f: r(f, try_parse_dates=True)",
}
_MEASURE = """
import re, sys, time
start = time.perf_counter()
read(sys.argv[1])
print(time.perf_counter() - start)
print(re.findall(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[0])
"""


def mixed(n_rows: int) -> pl.DataFrame:
    """A row number, measurements, counts, gaps, categories, dates and quoted text."""
    random = np.random.default_rng(0)
    towns = pl.Series([f"Town {at}, Upper" if at % 9 == 0 else f"Town {at}" for at in range(300)])
    return pl.DataFrame(
        {
            "id": np.arange(n_rows),
            **{f"x{at}": random.normal(size=n_rows).round(2 + at) for at in range(6)},
            **{f"n{at}": random.integers(10 ** (at + 1), size=n_rows) for at in range(3)},
            "gaps": pl.Series(random.gamma(2, 500, n_rows).round(2)).scatter(
                np.arange(0, n_rows, 9), None
            ),
            "town": towns.gather(random.integers(len(towns), size=n_rows)),
            "size": pl.Series(["small", "medium", "large"]).gather(random.integers(3, size=n_rows)),
            "date": pl.Series(random.integers(15_000, 20_000, n_rows)).cast(pl.Date),
        }
    )


def events(n_rows: int) -> pl.DataFrame:
    """A log: a key that never repeats, an instant, a category and two numbers."""
    random = np.random.default_rng(0)
    instants = pl.Series(random.integers(16 * 10**11, 17 * 10**11, n_rows)).cast(pl.Datetime("ms"))
    return mixed(n_rows).select(
        "size",
        "x0",
        "n2",
        key="order-" + pl.Series(random.integers(2**62, size=n_rows)).cast(pl.String),
        at=instants.dt.strftime("%FT%T%.3fZ"),
    )


def floats(n_rows: int) -> pl.DataFrame:
    return pl.DataFrame(np.random.default_rng(0).normal(size=(n_rows, 20)))


def flights(n_rows: int) -> pl.DataFrame:
    table = pl.read_parquet(data.FOLDER / "nyc_flights.parquet")
    return table.sample(n_rows, with_replacement=True, seed=0)


def measure(reader: str, file: Path) -> tuple[float, float]:
    """The best of three runs, and the peak in bytes."""
    command = [sys.executable, "-c", _READERS[reader] + _MEASURE, file]
    seconds, peak = min(
        tuple(map(float, subprocess.check_output(command).split())) for _ in range(3)
    )
    return seconds, 1024 * peak


if __name__ == "__main__":
    print(f"| Table | Size | {' | '.join(_READERS)} | Peak memory, in sizes |")
    for make in (mixed, floats, flights, events):
        bytes_in_a_row = len(make(10_000).write_csv()) / 10_000
        for size in _SIZES:
            with TemporaryDirectory() as folder:
                make(int(size / bytes_in_a_row)).write_csv(file := Path(folder, "table.csv"))
                figures = [measure(reader, file) for reader in _READERS]
                size = file.stat().st_size
            times = " | ".join(f"{seconds:.2f} s" for seconds, _ in figures)
            memory = figures[0][1] / size
            print(f"| {make.__name__} | {size / 1e6:.0f} MB | {times} | {memory:.1f} |", flush=True)
