import itertools

import numpy as np
import pandas as pd
import pytest
from compare_tables import PENGUINS
from matplotlib import pyplot
from numpy.testing import assert_allclose
from PIL import Image

import sapwood
from sapwood import plot
from sapwood.tree import plot_tree, split_curve

x, y = np.arange(8.0), np.array([1.0, 2, 1, 2, 8, 9, 12, 11])


def test_nodes_show_the_rule_the_error_the_rows_and_the_mean():
    tree = sapwood.DecisionTreeRegressor(max_depth=1).fit(pd.DataFrame({"t": x}), y)
    assert [box.get_text().split("\n") for box in plot_tree(tree)] == [
        ["t ≤ 3.5", "squared_error = 19.438", "samples = 8", "value = 5.75"],
        ["squared_error = 0.25", "samples = 4", "value = 1.5"],
        ["squared_error = 2.5", "samples = 4", "value = 10"],
    ]


def test_missing_values_are_marked_where_they_join_the_smaller_side():
    gaps = np.where(np.arange(8) == 7, np.nan, x)[:, None]
    tree = sapwood.DecisionTreeRegressor(max_depth=1).fit(gaps, [0, 0, 0, 0, 0, 0, 5, 5])
    assert "no, missing" in [text.get_text() for text in plot_tree(tree)[0].axes.texts]


@pytest.mark.parametrize("size", [None, (7, 4)])
def test_no_box_overlaps_another_or_leaves_the_figure(size):
    table = pd.read_csv(PENGUINS).dropna(subset="body_mass_g")
    X = table.drop(columns="sex").add_prefix("a very long name that goes on for the ")
    tree = sapwood.DecisionTreeClassifier(random_state=0).fit(X, table.sex.fillna("unknown"))
    given = size and pyplot.figure(figsize=size)
    boxes = plot_tree(tree)
    (figure := boxes[0].figure).canvas.draw()
    assert given in (None, figure)
    assert any("splits further" in box.get_text() for box in boxes)
    frames = [box.get_bbox_patch().get_window_extent() for box in boxes]
    assert not any(a.overlaps(b) for a, b in itertools.combinations(frames, 2))
    assert all(figure.bbox.contains(*corner) for frame in frames for corner in frame.corners())


def test_the_curve_and_its_winner():
    curve = split_curve(np.c_[x % 2, x], y)
    best, other = plot.split_curve(curve)
    assert_allclose(best.lines[0].get_xydata(), np.c_[x[1:] - 0.5, curve["x1"].score])
    assert_allclose(best.lines[1].get_xydata(), [[3.5, 1 - 11 / 155.5]])
    assert (best.lines[1].get_marker(), other.lines[1].get_marker()) == ("*", "o")


def test_the_fit_of_any_cut_has_the_two_means():
    poor, empty = plot.split_fit(split_curve(x, y), [1, -5])
    left, right, cut = (each.get_xydata() for each in poor.lines)
    assert_allclose([left[1], right[0]], [[1, 1.5], [1, 43 / 6]])
    assert cut[0, 0] == 1
    assert empty.get_title() == "x ≤ -5\nR² 0.0000"


def test_the_animation_has_a_frame_for_each_cut(tmp_path):
    animation = plot.animate_split(split_curve(x, y, cuts=range(-1, 4)))
    assert [frame.n_left for frame in animation.frames] == [0, 1, 2, 3, 4]
    animation.save(tmp_path / "sweep.gif")
    with Image.open(tmp_path / "sweep.gif") as gif:
        assert gif.n_frames == 5
    assert animation._repr_html_().startswith("<img")
    assert not pyplot.get_fignums()
    with pytest.raises(ValueError, match=r"\.gif or \.html"):
        animation.save(tmp_path / "sweep.mp4")


def test_a_long_sweep_keeps_the_winner():
    curve = split_curve(*np.random.default_rng(0).normal(size=(2, 5000)))
    frames = plot.animate_split(curve).frames
    assert len(frames) <= 42
    assert curve.best in frames


def test_a_category_s_name_is_drawn_as_it_is_written():
    X = pd.DataFrame({"pay": ["<=5", "<=9"] * 4}, dtype="category")
    tree = sapwood.DecisionTreeRegressor().fit(X, [0, 1] * 4)
    assert "in {<=" in plot_tree(tree)[0].get_text()
