import re
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import expect

from orkas_lab.widgets.bundle import STATIC, bundle
from orkas_lab.widgets.trees import Trees
from tests.widgets.sample import MARKUP, Sample

SHOW = "from tests.widgets.sample import Sample\nwidget = Sample()\nwidget"


def test_a_table_of_millions_reaches_every_row_by_keyboard(lab):
    output = lab.run(SHOW)
    output.get_by_text("row 2 <img").click()
    expect(output.locator(".ol-json")).to_contain_text("9223372036854775807")
    lab.page.keyboard.press("End")
    expect(output.get_by_text("row 4999999 ")).to_be_in_viewport()
    lab.page.keyboard.press("ArrowUp")
    expect(output.locator(".ol-json")).to_contain_text("4999998")
    assert output.locator(".ol-row").count() < 50
    assert lab.page.evaluate("window.injected") is None

    output.get_by_role("button", name="103 more characters").click()
    expect(output.locator(".ol-json")).to_contain_text("长end")


def test_keys_stay_in_the_widget_and_errors_show_in_it(lab):
    output = lab.run(SHOW)
    output.get_by_text("row 2 <img").click()
    lab.page.keyboard.press("x")  # JupyterLab's key for cutting the cell
    expect(output.locator(".ol-row[aria-selected=true]")).to_contain_text("row 3 ")
    lab.page.keyboard.press("?")
    expect(output.get_by_role("dialog")).to_contain_text("Next row")
    lab.page.keyboard.press("Escape")
    output.get_by_role("button", name="Fail").click()
    expect(output.get_by_role("alert")).to_have_text("That cannot work. Try the other button.")
    lab.execute("handler = widget._handler; widget._handler = lambda name: dict if name == 'fail' else handler(name)")
    output.get_by_role("button", name="Fail").click()
    expect(output.locator(".ol-banner")).to_be_empty()


def test_a_flood_of_updates_ends_on_the_last_one(lab):
    output = lab.run(SHOW)
    lab.execute("import threading; threading.Thread(target=widget.tick, args=[100_000]).start()")
    expect(output.locator(".ol-statusbar")).to_have_text("ticks: 100000")
    assert lab.value("widget.snapshots") < 1_000


def test_a_widget_opens_another_below_itself(lab):
    output = lab.run(SHOW)
    output.get_by_role("button", name="Open").click()
    expect(output.locator(".ol-below .ol-row")).to_have_count(3)
    lab.execute("opened = widget.below")
    output.get_by_role("button", name="Close and go back").click()
    expect(output.locator(".ol-root")).to_have_count(1)
    assert lab.value("opened.comm is None")


def test_a_failing_snapshot_is_shown_and_not_raised():
    widget, shown = Sample(), threading.Event()
    widget.observe(lambda _: shown.set(), "_problem")
    del widget.total
    widget.tick(1)
    assert shown.wait(60)
    assert widget._problem.startswith("AttributeError")


def test_the_fallback_is_bounded_and_inert():
    data, _ = Sample()._repr_mimebundle_()
    assert len(data["text/html"]) < 30_000
    assert "4,999,960 more" in data["text/html"]
    assert "<img" not in data["text/html"]
    assert MARKUP[:10] in data["text/plain"]
    assert "\x1b" not in data["text/plain"]


@pytest.mark.parametrize(
    ("source", "message"),
    [('import { a } from "./view.js";', "import each other"), ("export default {};", "only named imports")],
)
def test_modules_that_cannot_be_joined_are_named(tmp_path, source, message):
    (tmp_path / "view.js").write_text(source)
    with pytest.raises(ImportError, match=message):
        bundle(str(tmp_path / "view.js"))


def rebuild(trees, node):
    if not isinstance(node, dict):
        return node
    if "number" in node:
        return int(node["number"])
    rest = rebuild(trees, trees.more(node["more"])) if "more" in node else None
    if "text" in node:
        return node["text"] + rest
    if "items" in node:
        return [rebuild(trees, item) for item in node["items"]] + (rest or [])
    return {name: rebuild(trees, item) for name, item in node["fields"]} | (rest or {})


LEAVES = st.none() | st.booleans() | st.integers() | st.text().map(lambda text: text * 300)
LONG_LISTS = st.integers(0, 350).map(lambda size: [[index] for index in range(size)])


@given(st.recursive(LEAVES | LONG_LISTS, lambda v: st.lists(v) | st.dictionaries(st.text(), v), max_leaves=5))
def test_following_every_cut_gives_the_whole_value(value):
    trees = Trees()
    assert rebuild(trees, trees.node(value)) == value


def test_a_huge_or_deep_value_makes_a_small_node():
    deep = []
    for _ in range(100_000):
        deep = [deep]
    assert len(str(Trees().node({"deep": deep, "wide": [["x" * 10_000] * 1_000] * 1_000}))) < 400_000


@pytest.mark.parametrize(
    "view", ["debugger/debugger", "explorer/explorer", "mcp/inspector", "tuner/tuner", "experiment/experiment"]
)
def test_a_view_brings_the_style_of_every_class_that_it_uses(view):
    """A missing rule hides whenever another view on the page has brought it."""
    script, style = bundle(f"{view}.js")
    used = set(re.findall(r"ol-[a-z-]+", script))
    absent = "\n".join(text for sheet in STATIC.rglob("*.css") if (text := sheet.read_text()) not in style)
    assert not used.intersection(re.findall(r"^\.(ol-[a-z-]+) \{", absent, re.MULTILINE))
