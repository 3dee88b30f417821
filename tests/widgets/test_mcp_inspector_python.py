"""What the McpInspector shows and does, as plain Python."""

import json
import sys
import threading

import pytest

import orkas_lab as ol
from orkas_lab.widgets.inspecting.forms import Form
from tests.analysis.mcp.traffic import answer, call, load, opening, progress, server

SCHEMA = {
    "properties": {
        "query": {"type": "string"},
        "limit": {"anyOf": [{"type": "integer"}, {"type": "null"}], "default": None},
        "order": {"$ref": "#/$defs/Order"},
        "exact": {"type": ["boolean", "null"]},
        "tags": {"type": "array"},
    },
    "required": ["query"],
    "$defs": {"Order": {"type": "string", "enum": ["new", "old"]}},
}


@pytest.fixture(scope="module")
def notes():
    with ol.mcp([sys.executable, "-m", "orkas_lab.demo.mcp_server"]) as connector:
        yield connector


@pytest.fixture
def inspect():
    opened = []
    yield lambda *arguments, **options: opened.append(ol.McpInspector(*arguments, **options)) or opened[-1]
    for inspector in opened:
        inspector.close()


def test_filters_keep_rows_by_any_of_their_frames(inspect):
    logged = server(method="notifications/message", params={"level": "info", "data": "cold"})
    calls = [
        call(2, token=1),
        progress(1, 1),
        answer(2, json.dumps({"city": "Zürich"})),
        call(3),
        answer(3, isError=True),
    ]
    inspector = inspect(load([*opening(), *calls, ("stderr", "Cold cache"), logged]))
    for wanted, frames in [
        ({}, [0, 2, 3, 5, 8, 10, 11]),
        ({"query": "zürich"}, [5]),
        ({"query": "notifications/progress"}, [5]),
        ({"query": "cold"}, [10, 11]),
        ({"show": "problems"}, [8]),
        ({"show": "logs"}, [10, 11]),
        ({"show": "tools", "query": "found"}, [8]),
        ({"method": "tools/list"}, [3]),
        ({"server": "other"}, []),
    ]:
        inspector.filter(**wanted)
        assert inspector.shown == frames, wanted
    inspector.select(9)
    assert (inspector.selected, len(inspector.shown)) == (9, 7)
    with pytest.raises(ol.InputError, match="no frame 99"):
        inspector.select(99)
    with pytest.raises(ol.InputError, match="show is one of"):
        inspector.filter(show="bugs")


def test_a_frame_has_three_layers():
    trace = load([*opening(), call(2, token="t"), server(id=2, error={"code": 1, "message": "no"})])
    request, response = trace.layers(5), trace.layers(6)
    assert request == {
        "envelope": {
            "time": 1.8e9,
            "source": "client",
            "destination": "server",
            "id": 2,
            "revision": "2025-06-18",
            "meta": {"progressToken": "t"},
        },
        "intent": "tools/call find",
        "payload": {"name": "find", "arguments": {"id": 1}},
    }
    assert (response["intent"], response["payload"]) == ("error of tools/call find", {"code": 1, "message": "no"})
    assert [tool["name"] for tool in trace.servers()["notes"]["tools"]] == ["find", "count"]
    assert trace.servers()["notes"]["prompts"] is None


def test_a_form_gives_back_exactly_the_values_that_it_was_filled_with():
    form = Form(SCHEMA)
    values = {"query": '"007"\n', "limit": 2**63 - 1, "order": "old", "exact": False, "tags": [1, "a"]}
    fields = form.fields(values)
    assert [(one["type"], one["choices"]) for one in fields] == [
        *[("string", None), ("integer", None), ("string", ['"new"', '"old"'])],
        *[("boolean", ["true", "false"]), ("array", None)],
    ]
    assert form.read({one["name"]: one["text"] for one in fields}) == values
    with pytest.raises(ol.InputError, match=r"^limit: "):
        form.read({"limit": "five"})


@pytest.mark.parametrize("values", [{"query": 7}, {"query": ""}, {"order": "any"}, {"exact": 1}, {"extra": 1}, []])
def test_a_form_declines_values_that_it_would_change(values):
    assert Form(SCHEMA).fields(values) is None


def test_a_recorded_call_is_resent_with_edits_but_never_with_a_mask(inspect, notes):
    secret = call(3, "add_note", {"title": "key", "text": "sk-" + "A1b2" * 8})
    trace = load([*opening(), call(2, "read_note", {"note_id": 1}), secret])
    with pytest.raises(ol.InputError, match="connector="):
        inspect(trace).resend(5)
    inspector = inspect(trace, connector=notes)
    assert inspector.resend(5, note_id=2)["structuredContent"]["title"] == "Shipping"
    with pytest.raises(ol.InputError, match="a mask is never sent"):
        inspector.resend(6)
    with pytest.raises(ol.InputError, match="handshake"):
        inspector.resend(0)
    assert inspector.call("search_notes", {"query": "key"})["structuredContent"] == {"result": []}


def test_a_run_leads_from_a_call_to_its_frame_and_back(inspect, notes):
    reads = [ol.Call("read_note", {"note_id": 2}), ol.Call("read_note", {"note_id": 3})]
    run = ol.Agent(ol.ScriptedModel([ol.Call("reindex", {"seconds": 0}), reads, "Done"]), tools=[notes]).run("Read")
    visited = []
    inspector = inspect(run, step=2, index=1, on_step=lambda *place: visited.append(place))
    assert inspector.trace.message(inspector.selected)["params"]["arguments"] == {"note_id": 3}
    inspector.show_step()
    assert visited == [(2, 1)]
    assert inspector.trace.findings().empty
    stored = ol.load_mcp(ol.Journal(".orkas/journal.db").run(run.id)).calls.dropna(subset="step")
    assert sorted(zip(stored.step, stored["index"], strict=True)) == [(1, 0), (2, 0), (2, 1)]
    with pytest.raises(ol.InputError, match="Step 3 sent no MCP request"):
        inspect(run, step=3)


def test_a_saved_notebook_keeps_the_findings_as_text(inspect):
    data, _ = inspect(load([*opening(), ("server_to_client", "<script>\x1b[2J")]))._repr_mimebundle_()
    assert "stdout-noise" in data["text/plain"]
    assert "&lt;script&gt;" in data["text/html"]
    assert "\x1b" not in data["text/plain"]


def test_closing_a_live_inspector_ends_its_thread():
    before = set(threading.enumerate())
    inspector = ol.McpInspector("later.jsonl", follow=True)
    (follower,) = (thread for thread in set(threading.enumerate()) - before if "inspector" in thread.name)
    inspector.close()
    follower.join(60)
    assert not follower.is_alive()


def test_a_run_resends_through_the_connector_that_its_agent_has_for_that_server(inspect, notes):
    with ol.mcp([sys.executable, "-m", "orkas_lab.demo.mcp_server"], "spare", prefix="spare_") as spare:
        calls = [ol.Call("read_note", {"note_id": 1}), ol.Call("spare_read_note", {"note_id": 1})]
        agent = ol.Agent(ol.ScriptedModel([*calls, "Done"]), [notes, spare])
        run = agent.run("Read")
        inspector, before = inspect(run, step=2), (len(notes.frames), len(spare.frames), run.events)
        assert "Shipping" in json.dumps(inspector.resend(inspector.selected, note_id=2))
        assert (len(notes.frames), len(spare.frames) - 2, run.events) == before

        stored = inspect(agent.journal.run(run.id), step=2)
        with pytest.raises(ol.InputError, match="connector="):
            stored.resend(stored.selected)
        spare.name = notes.name
        twins = inspect(run, step=1)
        with pytest.raises(ol.InputError, match="several servers named"):
            twins.resend(twins.selected)
