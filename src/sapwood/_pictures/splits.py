"""How a tree finds its split: the score of each cut, and the fit that a cut makes."""

import base64
import io
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from sapwood._core.arrays import Array
from sapwood._data.variables import Variable
from sapwood._pictures import style
from sapwood._pictures.data import draw_points
from sapwood._report.explorer import explore_split
from sapwood._storage.atomic import replacing
from sapwood._trees.curves import SplitCurve
from sapwood._trees.cut_scores import Cut

_MOST_PANELS, _MOST_DRAWN, _FEW_CUTS = 12, 2000, 30


def split_curve(curve: SplitCurve, *, ax: Any = None) -> Axes | Array:
    """The score of each cut, with the winner marked. The best 12 columns get a panel each.

    Parameters
    ----------
    curve : SplitCurve
        From `sapwood.tree.split_curve`.
    ax : Axes or array of them, default=None
    """
    columns = _checked(curve).by_column()[:_MOST_PANELS]
    axes = style.panels(len(columns), ax, sharey=True)
    for each, column in zip(axes, columns, strict=True):
        _draw_scores(each, column, is_best=each is axes[0])
        style.finish(each, _title(column, column.best))
    return style.returned(axes)


def split_fit(curve: SplitCurve, cuts: Any = None, *, ax: Any = None) -> Axes | Array:
    """The data, and what each side of a cut predicts.

    Parameters
    ----------
    curve : SplitCurve
        Its best column is drawn. `curve[name]` picks another.
    cuts : number or list of numbers, default=None
        Any values, with a panel each. By default the winner.
    ax : Axes or array of them, default=None
    """
    column = _checked(curve).by_column()[0]
    chosen = [column.best] if cuts is None else list(column.recut(cuts))
    axes = style.panels(len(chosen), ax, sharex=True, sharey=True)
    for each, cut in zip(axes, chosen, strict=True):
        _Fit(each, column, chosen).show(cut)
    return style.returned(axes)


class SplitAnimation:
    """A cut sweeping across the data. It plays in a notebook.

    Attributes
    ----------
    frames : list of Cut
    """

    def __init__(self, curve: SplitCurve, frames: list[Cut], seconds: float) -> None:
        self.frames, self._curve, self._seconds = frames, curve, seconds

    def save(self, path: str | os.PathLike[str]) -> None:
        """As a .gif, or as an .html page that plays and can also be dragged."""
        suffix = Path(path).suffix.lower()
        if suffix in (".html", ".htm"):
            explore_split(self._curve, play=True).save(path)
        elif suffix == ".gif":
            with replacing(path) as file:
                file.write(self._gif())
        else:
            raise ValueError(f"An animation is saved as .gif or .html, and not as {suffix!r}.")

    def _repr_html_(self) -> str:
        source = f"data:image/gif;base64,{base64.b64encode(self._gif()).decode()}"
        return f'<img alt="A cut sweeping across the data" src="{source}">'

    def _gif(self) -> bytes:
        figure = Figure((9, 3.6), dpi=90, layout="constrained")
        canvas, (left, right) = FigureCanvasAgg(figure), map(style.tidied, figure.subplots(1, 2))
        fit, images = _Fit(left, self._curve, self.frames), list[Image.Image]()
        _draw_scores(right, self._curve, is_best=True)
        (mark,) = right.plot([], [], "o", color=style.RED, zorder=4)
        style.finish(right, f"Best: {self._curve.rule(self._curve.best)}")
        for cut in self.frames:
            fit.show(cut)
            mark.set_data(fit.place(cut), [cut.score])
            canvas.draw()
            figure.set_layout_engine("none")  # or the axes would shift with each title
            image = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
            palette = images[0] if images else None
            images.append(image.quantize(128, palette=palette, dither=Image.Dither.NONE))
        file, duration = io.BytesIO(), 1000 * self._seconds / len(images)
        images[0].save(
            file, "GIF", save_all=True, append_images=images[1:], duration=duration, loop=0
        )
        return file.getvalue()


def animate_split(curve: SplitCurve, *, n_frames: int = 40, seconds: float = 8) -> SplitAnimation:
    """Sweep the cut across the data, with the two means, its score and the curve of all scores.

    Parameters
    ----------
    curve : SplitCurve
        Its best column is drawn. `curve[name]` picks another.
    n_frames : int, default=40
        A curve with more cuts is thinned to about so many, among them the winner.
    seconds : float, default=8
        For one sweep of the GIF.

    Returns
    -------
    SplitAnimation
        It plays in a notebook, and `save(path)` writes a .gif or an .html file.
    """
    if n_frames < 1 or seconds <= 0:
        raise ValueError("n_frames and seconds must be positive.")
    column = _checked(curve).by_column()[0]
    return SplitAnimation(column, [column.at(at) for at in column.spaced(n_frames)], seconds)


class _Fit:
    def __init__(self, ax: Axes, curve: SplitCurve, cuts: Sequence[Cut]) -> None:
        self.ax, self.curve, (self.x,) = ax, curve, curve.variables.values()
        draw_points(ax, self.x, curve.target)
        self.ends = _ends(self.x, [cut.cut for cut in cuts])
        ax.set_xlim(*self.x.shown(self.ends))
        self.means = [ax.plot([], [], color=style.INK, lw=2.5)[0] for _ in range(2)]
        self.line = ax.axvline(self.x.shown(self.ends)[0], color=style.RED)

    def place(self, cut: Cut) -> Array:
        return self.x.shown(np.clip([cut.cut], *self.ends))

    def show(self, cut: Cut) -> None:
        (start, end), (middle,) = self.x.shown(self.ends), self.place(cut)
        left, right = self.curve.heights([cut.mean_left, cut.mean_right])
        self.means[0].set_data([start, middle], [left, left])
        self.means[1].set_data([middle, end], [right, right])
        self.line.set_xdata([middle, middle])
        style.finish(self.ax, _title(self.curve, cut))


def _ends(x: Variable, cuts: Any) -> Array:
    values = np.concat([x.values, cuts])
    low, high = np.quantile(values[np.isfinite(values)], [0, 1])
    room = 0.4 if x.column.levels else (high - low or 1) / 25
    return np.array([low - room, high + room])


def _draw_scores(ax: Axes, curve: SplitCurve, *, is_best: bool) -> None:
    (x,), places = curve.variables.values(), curve.spaced(_MOST_DRAWN)
    ends = _ends(x, curve.cut)
    cuts, marker = x.shown(curve.cut.clip(*ends)), "." if len(places) <= _FEW_CUTS else None
    ax.plot(cuts[places], curve.score[places], color=style.BLUE, marker=marker)
    looks: dict[str, Any] = {"ms": 14, "color": style.RED} if is_best else {"color": style.GREY}
    ax.plot(cuts[[curve.winner]], [curve.best.score], "*" if is_best else "o", **looks)
    ax.update_datalim([(0, 0)], updatex=False)
    style.label_axis(ax.xaxis, x._replace(name=f"cut in {x.name}"))
    ax.set_ylabel(curve.measure)


def _title(curve: SplitCurve, cut: Cut) -> str:
    return f"{curve.rule(cut)}\n{curve.measure} {cut.score:.4f}"


def _checked(curve: Any) -> SplitCurve:
    if not isinstance(curve, SplitCurve):
        raise TypeError(f"Expected what sapwood.tree.split_curve returns. Got {type(curve)}.")
    return curve
