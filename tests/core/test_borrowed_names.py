"""Cached kernels from different processes must not lend each other their steps."""

import os
import subprocess
import sys

# The step is long and called twice, so that it stays a function with a name of its own.
PROGRAM = """
import sys

import numpy as np

from sapwood._core.borrowing import borrow
from sapwood._core.compile import kernel
from sapwood._data.lines import Lines
from sapwood._linear.convex.products import multiply_rows


@kernel
def multiply(lines, rows, vector, out):
    multiply_rows(borrow(lines), borrow(rows), len(rows), borrow(vector), 0.0, borrow(out))
    multiply_rows(borrow(lines), borrow(rows), len(rows) // 2, borrow(vector), 1.0, borrow(out))


for kind in sys.argv[1:]:
    X, out = np.arange(64, dtype=kind).reshape(8, 8), np.empty(4)
    multiply(Lines.of(X), np.arange(4), np.ones(8), out)
    print(out)
"""


def test_tuples_that_differ_only_in_their_fields_types(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)

    def run(*kinds):
        command = [sys.executable, tmp_path / "program.py", *kinds]
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        return subprocess.check_output(command, env=environment, text=True)

    assert run("float64") + run("float32") == run("float64", "float32")
