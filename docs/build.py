"""Run the tutorials and the gallery, and write each as a page with its output and figures.

    python docs/build.py [SCRIPT ...]

A script is cut into cells at each `# %%`. The comment that opens a cell is its text.
"""

import contextlib
import io
import itertools
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from matplotlib import pyplot
from PIL import Image

DOCS = Path(__file__).resolve().parent
SCRIPTS = [*sorted(DOCS.glob("tutorials/*.py")), DOCS / "gallery.py"]
_DOTS_AN_INCH = 90


def cells(script: Path) -> Iterator[tuple[str, str]]:
    """The text and the code of each."""
    for cell in script.read_text(encoding="utf-8").split("# %%\n")[1:]:
        lines = cell.splitlines()
        text = [line[2:] for line in itertools.takewhile(lambda line: line[:1] == "#", lines)]
        yield "\n".join(text), "\n".join(lines[len(text) :]).strip()


def build(script: Path, folder: Path) -> str:
    """Returns the page, and leaves its figures in `folder`."""
    pyplot.switch_backend("agg")
    names: dict[str, Any] = {"__name__": "__main__", "__file__": str(script)}
    parts, numbers = [f"<!-- Made by docs/build.py from {script.name}. -->"], itertools.count(1)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        for text, code in cells(script):
            with contextlib.redirect_stdout(io.StringIO()) as printed:
                exec(compile(code.replace("plt.show()", ""), script, "exec"), names)
            parts += [text, code and f"```python\n{code}\n```"]
            parts += [f"```text\n{printed.getvalue()}```"] if printed.getvalue() else []
            for suffix, data in _pictures():
                name = f"{script.stem}-{next(numbers)}{suffix}"
                (folder / name).write_bytes(data)
                parts.append(f"![What the code above draws]({folder.name}/{name})")
    return "\n\n".join(filter(None, parts)) + "\n"


def _pictures() -> Iterator[tuple[str, bytes]]:
    for number in pyplot.get_fignums():
        pyplot.figure(number).savefig(full := io.BytesIO(), dpi=_DOTS_AN_INCH)
        few_colours = Image.open(full).convert("RGB").quantize(method=Image.Quantize.FASTOCTREE)
        few_colours.save(small := io.BytesIO(), "PNG", optimize=True)
        yield ".png", small.getvalue()
    pyplot.close("all")
    for animation in sorted(Path().glob("*.gif")):
        yield ".gif", animation.read_bytes()
        animation.unlink()


if __name__ == "__main__":
    for script in [Path(name).resolve() for name in sys.argv[1:]] or SCRIPTS:
        for old in (script.parent / "figures").glob(f"{script.stem}-*"):
            old.unlink()
        page = build(script, script.parent / "figures")
        script.with_suffix(".md").write_text(page, encoding="utf-8")
