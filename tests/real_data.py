"""The real tables, which lie in `../shared/data` beside the checkout and are not part of it."""

import os
from pathlib import Path

import pytest

FOLDER = Path(__file__).parent.parent.parent / "shared" / "data"


def path(name):
    """A file of the folder. Without it the test is skipped, except in CI, where it fails."""
    file = FOLDER / name
    if not file.exists():
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up(f"needs ../shared/data/{name}")
    return file


def boston():
    import pandas as pd

    table = pd.read_csv(path("boston.csv"))
    return table.drop(columns="MEDV"), table["MEDV"]
