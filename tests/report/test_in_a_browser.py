import shutil

import numpy as np
import pandas as pd
import pytest
from compare_tables import compare, signal

from sapwood import plot
from sapwood.tree import split_curve

ATTACK = (
    '</title></style></script>"><script>window.ran=1</script><img src=http://127.0.0.1:9/x> $a$'
)
SECTIONS = "verdict findings leaderboard influence diagnostics readable columns recipe"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens what `save` writes. The page must log nothing, and ask for nothing but itself."""
    page, complaints, file = browser.new_page(), [], tmp_path / "page.html"
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", complaints.append)
    page.on("request", lambda request: request.url == file.as_uri() or complaints.append(request))

    def open_page(save):
        save(file)
        page.goto(file.as_uri())
        return page

    yield open_page
    assert page.evaluate("window.ran") is None
    page.close()
    assert complaints == []


@pytest.mark.parametrize("n_classes", [0, 2, 5])
def test_a_report_opens_on_a_phone_with_the_user_s_text_as_text(visit, n_classes):
    table = signal().rename(columns={"a": f"면적 {ATTACK}"})
    table["kind"] = np.where(table.b > 0, ATTACK, "مرحبا")
    if n_classes:
        table["y"] = [f"{ATTACK}{n}" for n in pd.qcut(table.y, n_classes, labels=False)]
    table = table.drop(columns="b").rename(columns={"y": ATTACK})
    result = compare(table, ATTACK, models=["tree", "linear"])
    page = visit(result.save_report)
    assert page.title() == page.inner_text("h1") == f"Predicting {ATTACK}"
    assert [each.get_attribute("id") for each in page.query_selector_all("section")] == [
        f"sapwood-{name}" for name in SECTIONS.split()
    ]
    assert page.inner_text("#sapwood-influence tbody th") == f"면적 {ATTACK}"
    assert f"{result.estimate.value:.4f}" in page.inner_text("#sapwood-verdict")
    assert ("Choosing a threshold" in page.inner_text("body")) == (n_classes == 2)
    assert not page.query_selector_all("script, img")
    page.set_viewport_size({"width": 340, "height": 600})
    assert page.evaluate("document.documentElement.scrollWidth") == 340
    assert page.pdf().startswith(b"%PDF")


def test_doubts_come_first_and_a_notebook_keeps_its_own_style(visit):
    result = compare(signal().assign(receipt=lambda t: t.y + t.c / 100))
    notebook = f"<h1 id=own>Notes</h1>{result._repr_html_()}"
    page = visit(lambda file: file.write_text(f"<meta charset=utf-8>{notebook}", encoding="utf-8"))
    assert "too good to hold, because of receipt" in page.inner_text("#sapwood-verdict p")
    assert page.evaluate("getComputedStyle(own).fontSize") == "32px"


@pytest.fixture
def curve():
    x = np.arange(10.0)
    return split_curve(pd.DataFrame({ATTACK: x, "odd": x % 2}), pd.Series(x**2, name=ATTACK))


def test_dragging_the_cut_updates_the_fit_and_the_curve(visit, curve):
    page = visit(plot.explore_split(curve).save)
    assert page.inner_text("#rule") == f"{ATTACK} ≤ {curve.best.cut}"

    def centre(selector, at=0):
        box = page.locator(selector).nth(at).bounding_box()
        return np.array([box["x"] + box["width"] / 2, box["y"] + box["height"] / 2])

    assert centre("#mark") == pytest.approx(centre("#winner"))
    page.mouse.move(*centre("#data .cut"))
    page.mouse.down()
    page.mouse.move(*(centre("#points circle", 2) + centre("#points circle", 3)) / 2, steps=5)
    page.mouse.up()
    assert page.inner_text("#score") == f"{curve.score[2]:.4f}"
    assert page.inner_text("#sides") == "Left: 3 rows, mean 1.667. Right: 7 rows, mean 40.00."
    assert page.locator("#points .right").count() == 7
    assert centre("#mark")[0] == pytest.approx(centre("#data .cut")[0], abs=1)
    # The points at 6 and 7 are 36 and 49 high, and the mean lies between them.
    heights = centre("#points circle", 6)[1], centre("#points circle", 7)[1]
    assert centre("#right")[1] == pytest.approx(np.interp(40, [36, 49], heights), abs=1)
    page.select_option("#column", index=1)
    assert page.inner_text("#rule") == "odd ≤ 0.5"


def test_an_animation_plays_as_a_page(visit, curve):
    page = visit(plot.animate_split(curve).save)
    page.locator("#rule", has_text="≤ 1.5").wait_for()
    page.click("#best")
    assert page.inner_text("#play") == "Play"


def test_the_explorer_works_inside_a_notebook(visit, curve):
    shown = plot.explore_split(curve)._repr_html_()
    page = visit(lambda file: file.write_text(f"<meta charset=utf-8>{shown}", encoding="utf-8"))
    assert page.frame_locator("iframe").locator("#score").inner_text() == f"{curve.best.score:.4f}"
