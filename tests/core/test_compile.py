"""The kernel cache, in fresh processes, on a copy of the core with two small modules added."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import sapwood
from sapwood._core.kernel_cache import PORTABLE_PROCESSOR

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
from sapwood._core.asker import answer
print(*[answer(x) for x in ({},)], sum(answer.stats.cache_hits.values()))
"""


@pytest.fixture
def start(tmp_path):
    core = tmp_path / "sapwood" / "_core"
    shutil.copytree(Path(sapwood.__file__).parent / "_core", core)
    (core.parent / "__init__.py").touch()
    (core / "callee.py").write_text(CALLEE.format(2))
    (core / "asker.py").write_text(CALLER)

    def start(arguments, cache=tmp_path / "cache", before="", **settings):
        return subprocess.Popen(
            [sys.executable, "-B", "-c", before + ASK.format(arguments)],
            cwd=tmp_path,
            env=os.environ | {"NUMBA_CACHE_DIR": str(cache)} | settings,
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


def test_a_file_that_has_only_moved_is_compiled_again(start, tmp_path):
    assert printed(start("5")) == ["10", "0"]
    moved = tmp_path / "sapwood/moved/_core"
    moved.mkdir(parents=True)
    (tmp_path / "sapwood/_core/asker.py").rename(moved / "asker.py")
    redirect = "import sys, sapwood.moved._core.asker as m; sys.modules['sapwood._core.asker'] = m"
    assert printed(start("5", before=redirect)) == ["10", "0"]
    assert len(list((tmp_path / "cache/sapwood").iterdir())) == 2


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


# Permissions do not bind root, so an audit hook stands in for a read-only file system.
READ_ONLY = """
import os, sys
def refuse(event, arguments):
    writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
    if (writes or event == "os.mkdir") and "cache" in str(arguments[0]):
        raise OSError(30, "Read-only file system")
sys.addaudithook(refuse)
"""


def test_a_cache_that_cannot_be_written_is_still_read(start):
    printed(start("5"))
    assert printed(start("5, 0.25", before=READ_ONLY)) == ["10", "0.5", "1"]
    assert printed(start("0.25")) == ["0.5", "0"]


def test_code_for_the_family_serves_this_processor_but_another_s_does_not(start):
    name, features = PORTABLE_PROCESSOR
    printed(start("5", NUMBA_CPU_NAME=name, NUMBA_CPU_FEATURES=features))
    printed(start("0.25", NUMBA_CPU_NAME=name, NUMBA_CPU_FEATURES=f"{features},-fma"))
    assert printed(start("5, 0.25")) == ["10", "0.5", "1"]
    if features:  # a processor that lacks what the family's code needs
        assert printed(start("5", NUMBA_CPU_FEATURES="+sse2")) == ["10", "0"]


def test_the_user_hears_once_of_a_compile(start):
    before = "import logging, sys; logging.basicConfig(level='INFO', stream=sys.stdout)"
    assert printed(start("5, 0.25", before=before)).count("INFO:sapwood:Compiling") == 1
    assert printed(start("5, 0.25", before=before)) == ["10", "0.5", "2"]


def test_the_first_minute_imports_nothing_heavy():
    program = "import sys, sapwood._cli.main; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"numpy", "polars", "numba", "sklearn"} & set(loaded)
