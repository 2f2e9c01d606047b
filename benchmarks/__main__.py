"""Run suites, and print their figures as Markdown."""

import argparse
import os
import pickle
import sys
from collections.abc import Iterator, Sequence
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import report
from benchmarks.cases import Case
from benchmarks.measure import measure
from benchmarks.report import Result

_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="+", metavar="SUITE", help="such as linear or trees")
    parser.add_argument("--threads", nargs="+", type=int, default=[1], metavar="N")
    parser.add_argument("--only", default="", metavar="TEXT", help="cases with this in their name")
    arguments = parser.parse_args()
    try:
        suites = [import_module(f"benchmarks.{name}").CASES for name in arguments.suites]
    except (ModuleNotFoundError, AttributeError) as error:
        parser.error(f"no such suite: {error}")
    cases = [case for suite in suites for case in suite if arguments.only in case.name]
    if not cases:
        parser.error(f"no case has {arguments.only!r} in its name")

    results: list[Result] = []
    notes: list[str] = []
    print(report.heading())
    for case in cases:
        for result in run_case(case, arguments.threads, notes):
            results.append(result)
            print(report.line(result), flush=True)
    print("", *report.summary(results), "", *dict.fromkeys(notes), sep="\n")
    return any(note.startswith("- Failed") for note in notes)


def run_case(case: Case, thread_counts: Sequence[int], notes: list[str]) -> Iterator[Result]:
    """Measure each contender in turn. Whatever is left out is added to `notes`."""
    with TemporaryDirectory() as folder:
        data_file = Path(folder, "data.pickle")
        try:
            data_file.write_bytes(pickle.dumps(case.load(), protocol=5))
        except FileNotFoundError as error:
            notes.append(f"- Skipped {case.table}: there is no {error.filename}.")
            return
        for threads in thread_counts:
            os.environ.update(dict.fromkeys(_THREAD_LIMITS, str(threads)))
            ours = None
            for contender in case.contenders:
                if not contender.is_installed:
                    notes.append(f"- Skipped {contender.name}: it is not installed.")
                    continue
                try:
                    figures = measure(contender, data_file, threads, case.objective)
                except Exception as error:
                    notes.append(f"- Failed: {contender.name} on {case.name}: {error!r}")
                    continue
                yield Result(case, threads, contender.name, figures, ours)
                if contender is case.contenders[0]:
                    ours = figures


if __name__ == "__main__":
    sys.exit(main())
