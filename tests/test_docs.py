"""The manual's programs run, and its pages are those that they make."""

import re
import runpy
from pathlib import Path

import pytest

from sapwood import plot

DOCS = Path(__file__).parents[1] / "docs"
BUILDER = runpy.run_path(str(DOCS / "build.py"))


def without_output(page):
    """Its last digits may vary by processor."""
    return re.sub(r"```text\n.*?```", "", page, flags=re.DOTALL)


@pytest.mark.slow
@pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")
@pytest.mark.parametrize("script", BUILDER["SCRIPTS"], ids=lambda script: script.stem)
def test_a_script_runs_and_its_page_is_up_to_date(script, tmp_path):
    page = BUILDER["build"](script, tmp_path / "figures")
    kept = script.with_suffix(".md").read_text(encoding="utf-8")
    assert without_output(page) == without_output(kept), "run docs/build.py"
    assert all((script.parent / "figures" / made.name).exists() for made in tmp_path.glob("*/*"))


def test_every_picture_is_in_the_gallery():
    gallery = (DOCS / "gallery.py").read_text(encoding="utf-8")
    assert [name for name in plot.__all__ if f"{name}(" not in gallery] == []
