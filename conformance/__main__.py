"""Run the tests, and count the failures by cause. It fails if one has no cause in `causes.toml`."""

import os
import re
import subprocess
import sys
import tomllib
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from xml.etree import ElementTree

import sklearn

_HERE = Path(__file__).resolve().parent
_MODULES = {
    "tree": "tree export monotonic_tree split",
    "ensemble": "bagging common forest gradient_boosting stacking voting",
    "ensemble/_hist_gradient_boosting": "gradient_boosting monotonic_constraints warm_start",
    "linear_model": "base common coordinate_descent sparse_coordinate_descent logistic ridge sgd",
    "svm": "svm sparse bounds",
    "neural_network": "mlp",
    "model_selection": "search validation",
}
_PRIVATE = re.compile(r"has no attribute '_|hasattr\(.*, '_")


def run(tests: Iterable[str], *flags: str) -> tuple[set[str], dict[str, str]]:
    """The tests that called sapwood and passed, and the message of each that failed."""
    with TemporaryDirectory() as folder:
        log = Path(folder, "log.xml")
        options = f"-c {os.devnull} --rootdir . -p no:cacheprovider -p conformance.swap -n auto"
        done = subprocess.run(
            [sys.executable, "-m", "pytest", *options.split(), *flags, *tests, f"--junitxml={log}"],
            cwd=Path(sklearn.__file__).parent,
            env=os.environ | {"PYTHONPATH": str(_HERE.parent), "MPLBACKEND": "agg"},
            stdout=subprocess.PIPE,
        )
        if done.returncode not in (0, 1):  # a run cut short would seem to have few failures
            sys.exit(f"pytest did not finish:\n{done.stdout[-2000:].decode(errors='replace')}")
        cases = list(ElementTree.parse(log).iter("testcase"))
    passed, failed = set(), {}
    for case in cases:
        name = f"{case.attrib['classname'].replace('.', '/')}.py::{case.attrib['name']}"
        if problems := [*case.iter("failure"), *case.iter("error")]:
            failed[name] = problems[0].get("message", "")
        elif case.find("skipped") is None and case.find("properties") is not None:
            passed.add(name)
    return passed, failed


def cause_of(test: str, message: str, causes: dict[str, dict[str, str]]) -> str | None:
    module, name = re.findall(r"test_(\w+)\.py::test_(\w+)", test)[0]
    listed = (cause for cause, tests in causes.items() if name in tests.get(module, "").split())
    return next(listed, "private" if _PRIVATE.search(message) else None)


def main() -> int:
    files = [
        f"{at}/tests/test_{name}.py" for at, names in _MODULES.items() for name in names.split()
    ]
    passed, failed = run(files)
    # Again, so that a message in other words cannot hide what the rest of a test would find.
    _, remaining = run({test.partition("[")[0] for test in failed}, "--lenient")
    causes = tomllib.loads((_HERE / "causes.toml").read_text())
    found = {
        test: cause_of(test, remaining[test], causes) if test in remaining else "wording"
        for test in failed
    }
    for test in sorted(test for test, cause in found.items() if cause is None):
        print(f"No cause for {test}: {' '.join(remaining[test].split())[:150]}")
    counts = Counter(found.values())
    for cause, count in counts.most_common():
        print(f"| {cause} | {count} |")
    public = len(passed) + len(failed) - counts["private"]
    print(
        f"{len(passed):,} of {len(passed) + len(failed):,} pass. Of {public:,} public ones, "
        f"{len(passed) / public:.1%} do, and {(len(passed) + counts['wording']) / public:.1%} "
        "if wording is ignored."
    )
    return None in counts


if __name__ == "__main__":
    sys.exit(main())
