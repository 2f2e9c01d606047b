"""What a new user waits for, from a wheel and from a git URL, in fresh environments elsewhere."""

import os
import shutil
import subprocess
import sys
import time
import venv
from pathlib import Path
from tempfile import TemporaryDirectory

from sapwood._core.kernel_cache import PORTABLE_PROCESSOR

_CHECKOUT = Path(__file__).resolve().parent.parent
_COMPARE = "sapwood compare penguins.csv --target species"
_PREDICT = "sapwood predict sapwood-out/model.sapwood few.csv --out predictions.csv"


def install(source: str, folder: Path) -> None:
    venv.create(folder / "env", with_pip=True)
    subprocess.run([folder / "env/bin/pip", "install", "-q", source], check=True)
    lines = Path(shutil.copy(_CHECKOUT / "examples/penguins.csv", folder)).read_text().splitlines()
    (folder / "few.csv").write_text("\n".join(lines[:101]))


def report(label: str, command: str, folder: Path, cache: str = "cache", **settings: str) -> None:
    program, *arguments = command.split()
    settings |= {"PATH": os.defpath, "HOME": str(folder), "NUMBA_CACHE_DIR": str(folder / cache)}
    start, path = time.perf_counter(), folder / "env/bin" / program
    subprocess.run([path, *arguments], cwd=folder, env=settings, check=True, capture_output=True)
    print(f"| {label} | {time.perf_counter() - start:.2f} s |", flush=True)


def first_minute(folder: Path) -> None:
    report("sapwood --help", "sapwood --help", folder)
    report("import sapwood", "python -c __import__('sapwood')", folder)
    report("compare, with nothing cached", _COMPARE, folder)
    report("compare again", _COMPARE, folder)
    report("predict, 100 rows", _PREDICT, folder)
    assert "Predicting species" in (folder / "sapwood-out/report.html").read_text(encoding="utf-8")


def warmed_up(folder: Path) -> None:
    report("warmup", "sapwood warmup", folder, "image")
    files = sorted((folder / "image").rglob("*.nbc"))
    print(f"It leaves {sum(file.stat().st_size for file in files) / 1e6:.0f} MB")
    report("compare after it", _COMPARE, folder, "image")
    # Numba then takes this for a processor of another kind.
    other = {"NUMBA_CPU_FEATURES": f"{PORTABLE_PROCESSOR[1]},+sse"}
    report("the same as another processor", _COMPARE, folder, "image", **other)
    report("predict there", f"{_PREDICT} --explain 3", folder, "image", **other)
    print(f"Those compiled {len(set((folder / 'image').rglob('*.nbc')) - set(files))} kernels")


if __name__ == "__main__":
    with TemporaryDirectory() as first, TemporaryDirectory() as second:
        build = [sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", first, _CHECKOUT]
        subprocess.run(build, check=True)
        install(str(next(Path(first).glob("*.whl"))), Path(first))
        first_minute(Path(first))
        warmed_up(Path(first))
        install(f"git+{_CHECKOUT.as_uri()}", Path(second))
        first_minute(Path(second))
