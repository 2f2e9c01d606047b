"""The runner of scikit-learn's tests, which takes a test that did not fail for one that passed."""

import runpy
import subprocess
from pathlib import Path

import pytest

RUNNER = runpy.run_path(str(Path(__file__).parents[1] / "conformance" / "__main__.py"))


def test_a_run_that_was_cut_short_is_not_counted(monkeypatch):
    done = subprocess.CompletedProcess([], pytest.ExitCode.NO_TESTS_COLLECTED, b"no tests ran")
    monkeypatch.setattr(subprocess, "run", lambda *_, **__: done)
    with pytest.raises(SystemExit, match="no tests ran"):
        RUNNER["run"](["tree/tests/test_tree.py::test_absent"])
