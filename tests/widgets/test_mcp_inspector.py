from playwright.sync_api import expect

from tests.analysis.mcp.traffic import FIND, answer, call, hello, listing, opening, write

MARKUP = "<img src=x onerror='window.injected = true'>"
NOTES = "import sys, orkas_lab as ol\nnotes = ol.mcp([sys.executable, '-m', 'orkas_lab.demo.mcp_server'])\n"
SELECTED = ".ol-mcp-list:visible .ol-row[aria-selected=true]"


def test_a_long_trace_is_searched_and_walked_by_keyboard_and_its_text_stays_text(lab):
    calls = [step for id in range(2, 3_000) for step in (call(id), 0.5, answer(id, f"note {id}.", isError=id == 2_500))]
    hostile = FIND | {"name": MARKUP, "description": MARKUP}
    write([*hello(), *listing(1, FIND, hostile), *calls, ("server_to_client", MARKUP)])
    output = lab.run("import orkas_lab as ol\ninspector = ol.McpInspector('trace.jsonl')\ninspector")
    detail, keys = output.locator(".ol-mcp-detail"), lab.page.keyboard
    expect(detail).to_contain_text("Send prints, logs and banners to stderr")
    expect(output.locator(SELECTED)).to_contain_text(MARKUP)
    assert output.locator(".ol-row").count() < 60

    output.locator(SELECTED).click()
    keys.press("E")
    expect(detail).to_contain_text("note 2500.")
    expect(output.locator(SELECTED)).to_contain_text("tool error")
    expect(detail).to_contain_text("500 ms")
    expect(detail).to_contain_text("one end was timed")
    keys.press("r")
    expect(detail).to_contain_text('{"jsonrpc": "2.0", "id": 2500')

    keys.press("/")
    keys.type("NOTE 1234.")
    expect(output.locator(".ol-mcp-list:visible .ol-row")).to_have_count(1)
    keys.press("Escape")
    keys.press("j")
    expect(detail.locator("mark")).to_have_text("note 1234.")
    assert lab.value("inspector.trace.message(inspector.selected)['id']") == 1234

    keys.press("2")
    expect(output.locator(SELECTED)).to_contain_text("stdout-noise")
    keys.press("3")
    output.locator(".ol-mcp-offers .ol-row").last.click()
    expect(output.get_by_role("button", name="Send")).to_be_disabled()
    lab.execute("inspector.select(5)")
    expect(detail).to_contain_text("note 2.")
    expect(output.get_by_role("searchbox")).to_have_value("")
    assert lab.page.evaluate("window.injected") is None


def test_two_traces_are_set_side_by_side(lab):
    write([*opening(), call(2), answer(2, "before")], "a.jsonl")
    write([*opening(), call(2), answer(2, "after")], "b.jsonl")
    output = lab.run("import orkas_lab as ol\nol.McpInspector('a.jsonl')")
    output.get_by_role("tab", name="Findings").click()
    expect(output.get_by_text("No findings")).to_be_visible()
    output.get_by_role("tab", name="Compare").click()
    output.get_by_label("Path of another trace").fill("b.jsonl")
    lab.page.keyboard.press("Enter")
    expect(output.get_by_text('content[0].text: "before" → "after"')).to_be_visible()
    expect(output.locator(".ol-mcp-sides > *")).to_contain_text(["before", "after"])


def test_a_live_server_is_called_from_its_form_and_an_edited_call_is_resent(lab):
    output = lab.run(NOTES + "inspector = ol.McpInspector(notes)\ninspector")
    output.get_by_role("tab", name="Server").click()
    output.get_by_role("option", name="read_note").click()
    outcome = output.locator(".ol-mcp-outcome:visible")
    output.get_by_label("note_id", exact=True).fill('"one"')
    output.get_by_role("button", name="Send", exact=True).click()
    expect(outcome).to_contain_text("Not sent. note_id: got")
    output.get_by_role("button", name="Send anyway").click()
    expect(outcome).to_contain_text("tool error")
    output.get_by_label("note_id", exact=True).fill("1")
    lab.page.keyboard.press("Control+Enter")
    expect(outcome).to_contain_text("Refund policy")

    output.get_by_role("tab", name="Timeline").click()
    calls = output.get_by_role("listbox", name="Timeline").get_by_role("option", name="read_note")
    expect(calls).to_have_count(2)
    calls.last.click()
    output.get_by_role("button", name="Resend").click()
    dialog = output.get_by_role("dialog")
    expect(dialog.get_by_label("note_id", exact=True)).to_have_value("1")
    dialog.get_by_role("button", name="Edit as JSON").click()
    dialog.get_by_label("JSON", exact=True).fill('{"note_id": 2}')
    dialog.get_by_role("button", name="Send", exact=True).click()
    expect(dialog).to_contain_text("Shipping")
    expect(calls).to_have_count(3)
    assert lab.value("list(inspector.trace.findings().code)") == ["invalid-arguments"]
    lab.execute("notes.close()")


def test_frames_appear_while_a_cell_is_busy(lab, tmp_path):
    output = lab.run("import orkas_lab as ol\nol.McpInspector('trace.jsonl', follow=True)")
    expect(output.get_by_text("No frames yet")).to_be_visible()
    wait = "import os, time\nprint('busy', flush=True)\nwhile not os.path.exists('done'): time.sleep(0.01)"
    try:
        expect(lab.run(wait, wait=False)).to_contain_text("busy")
        write([*opening(), call(2)], start=4e9)
        expect(output.get_by_role("option", name="find")).to_contain_text("pending")
    finally:
        (tmp_path / "done").touch()


def test_a_call_in_the_debugger_leads_to_its_frame_and_back(lab):
    lab.execute(
        NOTES + "reads = [ol.Call('read_note', {'note_id': 2}), ol.Call('read_note', {'note_id': 3})]\n"
        "model = ol.ScriptedModel([ol.Call('search_notes', {'query': 'refund'}), reads, 'Done'])\n"
        "run = ol.Agent(model, tools=[notes]).run('Read')\n"
        "notes.close()"
    )
    output = lab.run("debugger = ol.Debugger(run, step=2)\ndebugger")
    expect(output.get_by_role("button", name="Show frames")).to_have_count(2)
    output.get_by_role("button", name="Show frames").last.click()
    below = output.locator(".ol-below")
    expect(below.locator(".ol-mcp-detail")).to_contain_text("Opening hours")
    expect(below.locator(SELECTED)).to_contain_text("read_note")
    below.get_by_role("button", name="Resend").click()
    dialog = below.get_by_role("dialog")
    dialog.get_by_label("note_id", exact=True).fill("2")
    dialog.get_by_role("button", name="Send", exact=True).click()
    expect(dialog).to_contain_text("Shipping")
    lab.page.keyboard.press("Escape")
    lab.execute("notes.close()")
    below.get_by_role("option", name="search_notes").click()
    below.get_by_role("button", name="Step 1").click()
    lab.wait_until("debugger.step_number == 1")
    expect(output.locator(".ol-root").first).to_be_focused()

    output = lab.run("inspector = ol.McpInspector(run, step=2)\ninspector")
    output.get_by_role("button", name="Step 2").click()
    expect(output.locator(".ol-below").get_by_role("button", name="Show frames")).to_have_count(2)
    assert lab.value("inspector.below.step_number") == 2
