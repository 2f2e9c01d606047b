"""The manual's programs run, and its pages are those that they make."""

import doctest
import inspect
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import sapwood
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


PAGES = [
    page
    for page in [DOCS.parent / "README.md", *sorted(DOCS.glob("*.md"))]
    if not page.with_suffix(".py").exists()
]


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_page_s_examples_run(page, tmp_path):
    text = page.read_text(encoding="utf-8")
    if "distributed" in text:
        pytest.importorskip("distributed")
    shutil.copytree(DOCS.parent / "examples", tmp_path / "examples")
    program = "\n".join(re.findall(r"```python\n(.*?)```", text, flags=re.DOTALL))
    (tmp_path / "page.py").write_text(program, encoding="utf-8")
    commands = re.findall(r"(?:\$ |bin/)sapwood (.*examples/.*)", text)
    for arguments in [["page.py"], *(["-m", "sapwood", *each.split()] for each in commands)]:
        done = subprocess.run([sys.executable, *arguments], cwd=tmp_path, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()


@pytest.mark.parametrize("page", [*PAGES, *DOCS.glob("*/*.md")], ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text(encoding="utf-8")):
        other = page.parent / (name or page.name)
        assert other.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", other.read_text(encoding="utf-8"), flags=re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]


def public_objects():
    modules = [getattr(sapwood, name) for name in dir(sapwood) if name not in sapwood.__all__]
    found = {getattr(module, name) for module in [sapwood, *modules] for name in module.__all__}
    return sorted(
        (each for each in found if each.__module__.startswith("sapwood")),
        key=lambda each: (each.__name__, each.__module__),
    )


@pytest.mark.parametrize("item", public_objects(), ids=lambda item: item.__name__)
def test_a_docstring_names_every_parameter_and_its_examples_hold(item):
    words = set(re.findall(r"\w+", item.__doc__))
    assert [name for name in inspect.signature(item).parameters if name not in words] == []
    if item is not sapwood.compare:  # whose example the pages run
        test = doctest.DocTestParser().get_doctest(item.__doc__, {"sapwood": sapwood}, "", "", 0)
        assert doctest.DocTestRunner().run(test).failed == 0
