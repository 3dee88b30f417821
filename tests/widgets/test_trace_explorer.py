import shutil

from playwright.sync_api import expect

from tests.analysis.mcp.traffic import call, opening, write
from tests.traces.making import FORMATS, write_lines

MARKUP = "<img src=x onerror='window.injected = true'>"
TIMED = f"""
import orkas_lab as ol
from tests.analysis.traces.made import span, timed

def run(n):
    given = {{"run": f"r{{n}}"}}
    yield span("m1", "model", 0, 1, **given)
    error = {MARKUP!r} if n == 250 else None
    yield span("t", "tool", 1, 2 + n, name={MARKUP!r}, result=f"订单 {{n}}。", error=error, **given)
    yield span("m2", "model", 2 + n, 3 + n, **given)

explorer = ol.TraceExplorer(timed(*(each for n in range(300) for each in run(n))))
explorer
"""
JUDGED = """
import orkas_lab as ol
from tests.analysis.traces.made import chat, chats, timed

def trial(amount):
    calls = ("look", {}, "5"), ("refund", {"amount": amount}, "ok")
    expected = [{"tool": "refund", "arguments": {"amount": 5}}]
    return chat(*calls, "Done", task_id=amount, passed=amount == 5, expected_calls=expected)

explorer = ol.TraceExplorer(timed(), live=True)
explorer
"""


def drag(lab, target, start, stop):
    target.scroll_into_view_if_needed()
    box, mouse = target.bounding_box(), lab.page.mouse
    mouse.move(box["x"] + box["width"] * start, box["y"] + 10)
    mouse.down()
    mouse.move(box["x"] + box["width"] * stop, box["y"] + 10, steps=3)
    mouse.up()


def test_from_a_brush_and_a_search_to_a_bar_and_its_step_in_the_debugger(lab):
    output = lab.run(TIMED)
    count, keys = output.locator(".ol-ex-count"), lab.page.keyboard
    expect(output.locator(".ol-ex-failure")).to_contain_text(MARKUP)
    expect(output.locator(".ol-ex-overview")).to_contain_text("tool 99%")

    drag(lab, output.locator("[data-measure=seconds] .ol-chart"), 0.7, 0.99)
    expect(count).to_contain_text(" of 300 runs")
    lab.wait_until("explorer.selection['seconds'].max() == 302 and explorer.selection['seconds'].min() > 50")
    keys.press("2")
    output.get_by_role("button", name="Duration", exact=True).click()
    expect(output.locator(".ol-ex-waterfall .ol-ex-head")).to_contain_text("r299")
    assert output.locator(".ol-ex-table .ol-row").count() < 40

    keys.press("/")
    keys.insert_text("订单 250。")
    expect(count).to_have_text("1 of 300 runs")
    expect(output.locator(".ol-ex-notes mark")).to_have_text("订单 250。")
    first_bar = output.locator(".ol-ex-bar").first
    assert first_bar.bounding_box()["width"] < 5
    drag(lab, output.locator(".ol-ex-axis"), 0.001, 0.05)
    assert first_bar.bounding_box()["width"] > 10

    output.locator(".ol-ex-span").nth(1).click()
    expect(output.locator(".ol-debugger [role=slider]")).to_have_attribute("aria-valuenow", "1")
    assert lab.value("explorer.below.run.id") == "r250"
    output.get_by_role("button", name="Close and go back").click()
    expect(output.locator(".ol-explorer")).to_be_focused()
    keys.press("x")
    expect(count).to_have_text("300 runs")
    expect(output.get_by_role("searchbox")).to_have_value("")
    assert lab.page.evaluate("window.injected") is None


def test_runs_arrive_and_naming_the_write_tools_leads_to_the_wrong_write(lab):
    output = lab.run(JUDGED)
    expect(output.get_by_text("Waiting for runs")).to_be_visible()
    lab.execute("explorer.update(chats(trial(5), trial(50)))")
    expect(output.locator(".ol-ex-span")).to_have_count(5)

    output.get_by_role("button", name="Name the write tools").click()
    output.get_by_label("refund").check()
    output.get_by_role("button", name="Check the writes").click()
    expect(output.get_by_text("These runs come with expected calls")).to_be_hidden()
    output.get_by_role("tab", name="Findings").click()
    output.get_by_role("listbox", name="Findings").get_by_text("amount is 50, where 5 was expected.").click()
    expect(output.locator(".ol-debugger [role=slider]")).to_have_attribute("aria-valuenow", "2")
    expect(output.locator(".ol-dbg-detail")).to_contain_text("wrong-argument amount is 50, where 5 was expected.")
    expect(output.locator(".ol-dbg-scrubber")).to_contain_text("failed its task")

    output.get_by_role("button", name="SQL").click()
    output.get_by_label("SQL condition").fill("pased")
    lab.page.keyboard.press("Enter")
    expect(output.get_by_role("dialog")).to_contain_text("not found")
    output.get_by_label("SQL condition").fill("passed")
    lab.page.keyboard.press("Enter")
    expect(output.locator(".ol-ex-count")).to_have_text("1 of 2 runs")
    expect(output.get_by_text("No findings", exact=True)).to_be_visible()


def test_mcp_traffic_in_a_mixed_folder_opens_in_its_inspector(lab, tmp_path):
    write_lines("runs.jsonl", FORMATS["openai-chat"](1))
    write([*opening(), call(2)])
    (tmp_path / "notes.txt").write_text("hello")
    output = lab.run("import orkas_lab as ol\nexplorer = ol.TraceExplorer('.')\nexplorer")
    output.get_by_role("button", name="Not read: notes.txt").click()
    expect(output.get_by_role("dialog")).to_contain_text("It is not a trace in any format")
    lab.page.keyboard.press("Escape")
    output.get_by_role("button", name="Open MCP traffic: trace.jsonl").click()
    expect(output.locator(".ol-below").get_by_role("listbox", name="Timeline")).to_contain_text("find")

    shutil.copy("trace.jsonl", "second.jsonl")
    lab.execute("explorer.update(ol.load('.'))")
    output.get_by_role("button", name="Open MCP traffic: 2 files").click()
    output.get_by_role("button", name="second.jsonl").click()
    lab.wait_until("explorer.below.trace.name == 'second.jsonl'")
