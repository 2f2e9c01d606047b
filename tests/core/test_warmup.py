"""`sapwood warmup`, with a short program in place of its minutes of fits."""

import subprocess

import pytest

from sapwood._cli import warmup
from sapwood._cli.main import main
from sapwood._core.kernel_cache import PORTABLE_PROCESSOR

NAME, FEATURES = PORTABLE_PROCESSOR
NOTE = "import os, random; open(os.environ['NUMBA_CPU_NAME'] + '.ran', 'w').close()"


@pytest.fixture
def run(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NUMBA_CPU_NAME", "own")
    monkeypatch.setattr(warmup, "cache_folder", lambda: tmp_path / "cache")
    start = subprocess.Popen

    def run(program, features=FEATURES):
        with monkeypatch.context() as patch:
            patch.setattr(warmup, "get_host_cpu_features", lambda: features)
            patch.setattr(
                subprocess, "Popen", lambda words, **how: start([*words[:-2], "-c", program], **how)
            )
            return main(["warmup"]), {file.stem for file in tmp_path.glob("*.ran")}

    return run


def test_compiles_for_two_processors_whatever_the_working_folder_holds(run, tmp_path):
    (tmp_path / "random.py").write_text("raise SystemExit(3)")
    assert run(NOTE) == (0, {"own", NAME})


@pytest.mark.skipif(not FEATURES, reason="every processor of this family can run its code")
@pytest.mark.filterwarnings("default::UserWarning")
def test_an_old_processor_does_not_run_the_family_s_code(run, capfd):
    assert run(NOTE, features="+sse2,-avx2") == (0, {"own"})
    assert "lacks AVX2" in capfd.readouterr().err


def test_a_failure_gives_its_status_and_its_reason_once(run, capfd):
    assert run("raise SystemExit('no room')")[0] == 1
    said = capfd.readouterr().err
    assert "status 1" in said
    assert said.count("no room") == 1
