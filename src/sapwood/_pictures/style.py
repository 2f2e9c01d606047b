"""One look for every picture, set on its own axes and never in matplotlib's settings."""

import textwrap
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
from matplotlib import dates, font_manager
from matplotlib.axes import Axes
from matplotlib.text import Text

from sapwood._core.arrays import Array
from sapwood._data.variables import Variable
from sapwood._table.findings import shortened

# Okabe and Ito's colours, which stay apart in every kind of colour blindness.
COLOURS = BLUE, RED, GREEN, ORANGE, PINK, SKY = (
    "#0072b2",
    "#d55e00",
    "#009e73",
    "#e69f00",
    "#cc79a7",
    "#56b4e9",
)
# Four darker ones, so that each of ten classes has a colour of its own.
_CLASS_COLOURS = *COLOURS, "#332288", "#999933", "#882255", "#555555"
INK, GREY = "#1d2327", "#7a858d"
_DASHES, _MARKERS = ("-", "--", ":", "-.", (0, (5, 1, 1, 1, 1, 1))), "os^DvPX"
SIZE = 5.6, 3.8
_PANEL = 3.6, 3.2
_LONGEST_LABEL, _MOST_LEVELS = 40, 20
# matplotlib's own font has no Hangul. The first of these that is installed fills the gaps.
_KOREAN_FONTS = (
    "Malgun Gothic",
    "Apple SD Gothic Neo",
    "AppleGothic",
    "Noto Sans CJK KR",
    "Noto Sans KR",
    "Noto Sans CJK JP",  # the name by which matplotlib knows the whole collection
    "NanumGothic",
    "NanumBarunGothic",
    "Source Han Sans KR",
    "UnDotum",
    "Baekmuk Gulim",
    "Arial Unicode MS",
)


def one_panel(ax: Axes | None, size: tuple[float, float] = SIZE) -> Axes:
    return panels(1, ax, size)[0]


def panels(
    count: int, ax: Any, size: tuple[float, float] | None = None, across: int = 4, **sharing: Any
) -> list[Axes]:
    """The user's axes, or new ones of `size` each, in rows of up to `across`."""
    if ax is not None:
        if len(given := np.ravel(ax).tolist()) < count:
            raise ValueError(f"This picture needs {count} axes, and ax has {len(given)}.")
        return given[:count]
    from matplotlib import pyplot  # it picks a backend, which drawing on given axes must not

    height = -(-count // across)
    width, (each_wide, each_high) = -(-count // height), size or (SIZE if count == 1 else _PANEL)
    figsize = width * each_wide, height * each_high
    grid = pyplot.subplots(
        height, width, figsize=figsize, layout="constrained", squeeze=False, **sharing
    )[1].ravel()
    for spare in grid[count:]:
        spare.remove()
    return [tidied(axes) for axes in grid[:count]]


def tidied(ax: Axes) -> Axes:
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(GREY)
    ax.tick_params(color=GREY)
    return ax


def returned(axes: Sequence[Axes]) -> Axes | Array:
    return axes[0] if len(axes) == 1 else np.array(axes, object)


def line_style(number: int) -> dict[str, Any]:
    """Lines differ by more than their colour, for print in grey."""
    return {"color": COLOURS[number % len(COLOURS)], "linestyle": _DASHES[number % len(_DASHES)]}


def marker_style(number: int) -> dict[str, Any]:
    colour = _CLASS_COLOURS[number % len(_CLASS_COLOURS)]
    return {"color": colour, "marker": _MARKERS[number % len(_MARKERS)]}


def dot_style(count: int) -> dict[str, Any]:
    size, alpha = (22, 0.75) if count < 300 else (10, 0.45) if count < 2000 else (6, 0.3)
    return {"s": size, "alpha": alpha, "linewidths": 0}


def plain(text: Any, longest: int = _LONGEST_LABEL) -> str:
    """The user's text as a label. matplotlib would read what is between two $ as a formula."""
    return shortened(" ".join(str(text).split()), longest).replace("$", r"\$")


def wrapped(text: Any, width: int) -> str:
    """Each line is cut short by itself, so that a long name does not push out a score."""
    wrap = textwrap.TextWrapper(width, max_lines=4, placeholder="…").wrap
    return "\n".join(plain(part, width) for line in str(text).splitlines() for part in wrap(line))


def by_title(models: Any) -> dict[str, Any]:
    """One model, a list of them or a dict by title, as the last."""
    if isinstance(models, Mapping):
        titled = {str(title): model for title, model in models.items()}
    else:
        listed = models if isinstance(models, list | tuple) else [models]
        names = [_title(model) for model in listed]
        is_clear = len(set(names)) == len(names)
        names = names if is_clear else [f"{at} {name}".strip() for at, name in enumerate(names, 1)]
        titled = dict(zip(names, listed, strict=True))
    if not titled:
        raise ValueError("Give at least one model.")
    return titled


def _title(model: Any) -> str:
    if hasattr(model, "steps"):
        return ", ".join(filter(None, (_title(step) for _, step in model.steps)))
    return " ".join(repr(model).split()) if hasattr(model, "fit") else ""


def legend(ax: Axes, **options: Any) -> None:
    # By name, since matplotlib would leave out a label that begins with an underscore.
    drawn = [each for each in [*ax.lines, *ax.collections] if each.get_gid() == "named"]
    options = {"loc": "best", "frameon": False, "fontsize": "small", **options}
    ax.legend(drawn, [str(each.get_label()) for each in drawn], **options)


def named(text: Any) -> dict[str, Any]:
    """Keywords that put a line or some points into the `legend`."""
    return {"label": plain(text), "gid": "named"}


def label_axis(axis: Any, variable: Variable) -> None:
    axis.set_label_text(plain(variable.name))
    if variable.column.levels:
        label_levels(axis, variable.column.levels)
    elif variable.column.kind == "date":
        axis.set_major_locator(dates.AutoDateLocator(minticks=2, maxticks=6))
        axis.set_major_formatter(dates.ConciseDateFormatter(axis.get_major_locator()))


def label_levels(axis: Any, levels: Sequence[Any], most: int = _MOST_LEVELS) -> None:
    places = range(0, len(levels), -(-len(levels) // most))
    labels = [plain(levels[at], 20) for at in places]
    is_crowded = axis.axis_name == "x" and len(labels) * max(map(len, labels)) > 36
    slant = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
    axis.set_ticks(places, labels, **slant)


def log_x(ax: Axes, values: Array) -> None:
    """A penalty of zero gets a place too."""
    if values.min() > 0:
        ax.set_xscale("log")
    elif values.max() > 0:
        ax.set_xscale("symlog", linthresh=values[values > 0].min())


def finish(ax: Axes, title: Any = None, **labels: str) -> Axes:
    """`labels` are `xlabel` and `ylabel`. Call it last, as it also finds fonts for the text."""
    if title is not None:
        width = ax.get_position().width * ax.figure.bbox.width / ax.figure.dpi
        ax.set_title(wrapped(title, max(int(13 * width), 20)), fontsize="medium")
    ax.set(**{name: plain(text, 60) for name, text in labels.items()})
    lend_font(ax.findobj(Text))
    return ax


def lend_font(texts: Sequence[Text]) -> None:
    if (spare := _korean_font(len(font_manager.fontManager.ttflist))) is not None:
        for text in texts:
            text.set_fontfamily(list(dict.fromkeys([*text.get_fontfamily(), spare])))


@cache
def _korean_font(n_fonts: int) -> str | None:
    """It looks again when the number of fonts changes."""
    installed = font_manager.get_font_names()
    return next((name for name in _KOREAN_FONTS if name in installed), None)


def note_sample(ax: Axes, shown: int, total: int) -> None:
    if shown < total:
        note = f"{shown:,} of {total:,} rows"
        ax.text(1, 0.01, note, transform=ax.transAxes, ha="right", size="x-small", color=GREY)


def heat_map(
    ax: Axes, values: Array, *labels: Sequence[Any], form: str, flipped: bool = False
) -> None:
    """`labels` are for across and down. Darker is greater, unless `flipped`."""
    image: Any = ax.imshow(values, cmap="Blues_r" if flipped else "Blues", aspect="auto")
    for axis, names in zip((ax.xaxis, ax.yaxis), labels, strict=True):
        label_levels(axis, names)
    if max(values.shape) <= 12:
        for (row, column), value in np.ndenumerate(values):
            colour = "white" if abs(flipped - image.norm(value)) > 0.6 else INK
            text = "" if np.isnan(value) else format(value, form)
            ax.text(column, row, text, ha="center", va="center", size="small", color=colour)
    else:
        ax.figure.colorbar(image, ax=ax)
