"""Kernels compiled another way, which takes a process of its own."""

import os
import subprocess
import sys
from pathlib import Path


def checked_digest(test_file, argument):
    """That file's `digest(argument)`, with bounds checks and on a processor with no extensions."""
    file = Path(test_file)
    script = f"from {file.parent.name}.{file.stem} import digest; print(digest({argument}))"
    checked = subprocess.run(
        [sys.executable, "-W", "ignore", "-c", script],
        cwd=Path(__file__).parent,
        env=os.environ | {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CPU_NAME": "generic"},
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    return checked.stdout.strip()
