"""The kernel cache, in fresh processes, on a copy of the core with two small modules added."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import sapwood

CALLEE = """
from sapwood._core.compile import step
FACTOR = {}
@step
def scaled(x):
    return FACTOR * x
"""
CALLER = """
from sapwood._core.compile import kernel
from sapwood._core.callee import scaled
@kernel
def answer(x):
    return scaled(x)
"""
ASK = """
import numpy as np
from sapwood._core.caller import answer
print(*[answer(x) for x in ({},)], sum(answer.stats.cache_hits.values()))
"""


@pytest.fixture
def start(tmp_path):
    core = tmp_path / "sapwood" / "_core"
    shutil.copytree(Path(sapwood.__file__).parent / "_core", core)
    (core.parent / "__init__.py").touch()
    (core / "callee.py").write_text(CALLEE.format(2))
    (core / "caller.py").write_text(CALLER)

    def start(arguments, cache=tmp_path / "cache"):
        return subprocess.Popen(
            [sys.executable, "-B", "-c", ASK.format(arguments)],
            cwd=tmp_path,
            env=os.environ | {"NUMBA_CACHE_DIR": str(cache)},
            stdout=subprocess.PIPE,
            text=True,
        )

    return start


def printed(process):
    return process.communicate()[0].split()


def test_is_reused_until_a_callee_in_another_file_changes(start, tmp_path):
    assert printed(start("5")) == ["10", "0"]
    assert printed(start("5")) == ["10", "1"]
    (tmp_path / "sapwood/_core/callee.py").write_text(CALLEE.format(3))
    assert printed(start("5")) == ["15", "0"]


def test_processes_may_compile_at_once(start):
    arguments = ["5", "0.25", "1j", "np.float32(4)"]
    answers = ["10", "0.5", "2j", "8.0"]
    together = [start(argument) for argument in arguments]
    assert [printed(process)[0] for process in together] == answers
    assert printed(start(", ".join(arguments))) == [*answers, "4"]


def test_works_where_nothing_can_be_written(start, tmp_path):
    (tmp_path / "file").touch()  # not even root can make a folder inside a file
    assert printed(start("5", cache=tmp_path / "file" / "cache")) == ["10", "0"]


def test_a_damaged_cache_is_compiled_again(start, tmp_path):
    printed(start("5"))
    for suffix in ("nbc", "nbi"):
        for file in (tmp_path / "cache").rglob(f"*.{suffix}"):
            file.write_bytes(file.read_bytes()[:40])
        assert printed(start("5")) == ["10", "0"]
        assert printed(start("5")) == ["10", "1"]
