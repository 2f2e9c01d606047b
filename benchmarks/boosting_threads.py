"""How one histogram fit uses threads: two of them, and more than there are cores."""

import os
import time

from benchmarks import data
from sapwood import HistGradientBoostingClassifier


def seconds(table: data.Split, threads: int) -> float:
    model, times = HistGradientBoostingClassifier(early_stopping=False, n_jobs=threads), []
    while len(times) < 1 or sum(times) < 2:
        start = time.perf_counter()
        model.fit(table.X, table.y)
        times.append(time.perf_counter() - start)
    return min(times)


if __name__ == "__main__":
    crowds = [factor * (os.cpu_count() or 1) for factor in (2, 8)]
    print(f"| Rows | One thread | Two | Serial share | {crowds[0]} threads | {crowds[1]} threads |")
    for n_rows in (20_000, 200_000, 2_000_000):
        table = data.nonlinear(n_rows, 28, classes=2)
        HistGradientBoostingClassifier(max_iter=1).fit(table.X[:99], table.y[:99])
        one, two, *crowded = (seconds(table, threads) for threads in (1, 2, *crowds))
        # By Amdahl's law. It counts the cost of sharing as serial, so it is an upper bound.
        cells = [f"{one:.3f} s", f"{one / two:.2f}x", f"{2 * two / one - 1:.0%}"]
        cells += [f"{one / time:.2f}x" for time in crowded]
        print(f"| {n_rows:,} | {' | '.join(cells)} |", flush=True)
