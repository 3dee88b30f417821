"""MCP over Streamable HTTP."""

import json
from pathlib import Path

import pytest

import orkas_lab as ol
from orkas_lab import background
from orkas_lab.connectors.mcp.connector import REVISIONS
from tests.connectors.peers import NOTES, free_port, listening, on_loopback
from tests.shop import eventually

TOKEN = "planted-notes-7731"
SIGNED = {"Authorization": f"Bearer {TOKEN}"}


def notes_server(port):
    return listening([*NOTES, "--port", str(port)], port, NOTES_TOKEN=TOKEN)


def address(port):
    return f"http://127.0.0.1:{port}/mcp"


@pytest.fixture(scope="module")
def url():
    with notes_server(port := free_port()):
        yield address(port)


@pytest.mark.parametrize("revision", REVISIONS)
def test_every_revision_with_frames_linked_and_no_header_recorded(url, revision, closing):
    notes = closing(ol.mcp(url, headers=SIGNED, protocol_version=revision, trace="http.jsonl"))
    calls = [ol.Call("read_note", {"note_id": 2}), ol.Call("reindex", {"seconds": 0.03})]
    run = ol.Agent(ol.ScriptedModel([calls, "Done"]), [notes]).run("Go")
    assert notes.capabilities().protocol_version == revision and notes.healthy()
    assert run.steps[0].calls[0].result["title"] == "Shipping"
    own = [event.span_id for event in run.events if event.event_type == "McpFrame" and "setup" not in event.payload]
    assert (own.count("1.0"), own.count("1.1")) == (2, 2 + 3)
    notes.close()
    assert TOKEN not in Path("http.jsonl").read_text()
    assert ol.load_mcp("http.jsonl").findings().empty


@pytest.mark.parametrize("revision", ["2025-11-25", "2026-07-28"])
def test_elicitation_cancellation_and_large_answers(url, revision, closing):
    notes = closing(ol.mcp(url, headers=SIGNED, protocol_version=revision, ask=lambda *_: {"confirm": True}))
    note = notes.call("add_note", {"title": "汉字", "text": "é" * 600_000})
    assert len(note["text"]) == 600_000
    assert notes.call("delete_note", {"note_id": note["id"]}) == "Deleted 汉字."
    call = background.submit(notes.acall("reindex", {"seconds": 600}))
    eventually(lambda: any('"seconds":600' in frame["raw"] for frame in notes.frames))
    call.cancel()
    eventually(lambda: any(one["direction"] == "abandon" or "/cancelled" in one["raw"] for one in notes.frames))
    assert notes.healthy()


def test_a_missing_token_is_explained(url, closing):
    with pytest.raises(ol.ToolError, match=r"HTTP 401 Unauthorized.*headers="):
        closing(ol.mcp(url)).capabilities()
    with pytest.raises(ol.ToolError, match="HTTP 404"):
        closing(ol.mcp(url + "/elsewhere", headers=SIGNED)).capabilities()


def test_credentials_are_refreshed_on_connecting_and_after_a_401(url, closing):
    answers = [{"Authorization": "Bearer expired"}, SIGNED, SIGNED]
    notes = closing(ol.mcp(url, refresh_credentials=lambda: answers.pop(0), backoff=0))
    assert notes.healthy() and len(answers) == 1
    notes.credentials = {"Authorization": "Bearer expired"}
    run = ol.Agent(ol.ScriptedModel([ol.Call("read_note", {"note_id": 2}), "Done"]), [notes]).run("Go")
    assert (run.steps[0].calls[0].result["id"], run.steps[0].calls[0].retries, answers) == (2, 1, [])


def test_a_server_that_goes_away_and_comes_back(closing):
    port = free_port()
    connectors = [
        closing(ol.mcp(address(port), revision, headers=SIGNED, protocol_version=revision, backoff=0))
        for revision in ("2025-11-25", "2026-07-28")
    ]
    with pytest.raises(ol.ToolError, match=r"tried 3 times.*cannot be reached"):
        connectors[0].capabilities()
    with notes_server(port):
        calls = [background.submit(one.acall("reindex", {"seconds": 600})) for one in connectors]
        eventually(lambda: all(one.metrics()["in_flight"] for one in connectors))
        assert all(one.healthy() for one in connectors)
    for call in calls:
        with pytest.raises(ol.OutcomeUnknownError):
            call.result()
    with notes_server(port):
        assert [one.call("add_note", {"title": "a", "text": "b"})["id"] for one in connectors] == [4, 5]


def test_the_real_everything_server(closing):
    port = free_port()
    with listening([*on_loopback("mcp-server-everything"), "streamableHttp"], port, PORT=str(port)):
        server = closing(ol.mcp(address(port), trace="everything.jsonl"))
        assert server.call("echo", {"message": "hi"}) == "Echo: hi"
        assert "image/png" in json.dumps(server.call("get-tiny-image"))
        assert server.resources() and server.prompts() and server.resource_templates()
        server.close()
    assert ol.load_mcp("everything.jsonl").findings().empty
