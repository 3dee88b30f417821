"""MCP over stdio: the protocol, and servers that misbehave."""

import json
import os
import signal
from pathlib import Path

import psutil
import pytest

import orkas_lab as ol
from orkas_lab import background
from orkas_lab.connectors.mcp.connector import REVISIONS
from tests.connectors.peers import NOTES, ODD, is_gone
from tests.shop import eventually


def received(server, method):
    return [message for message in server.call("received")["messages"] if message.get("method") == method]


@pytest.mark.parametrize("revision", REVISIONS)
def test_every_revision(revision, closing):
    notes = closing(ol.mcp(NOTES, protocol_version=revision, trace="notes.jsonl"))
    capabilities = notes.capabilities()
    assert capabilities.protocol_version == revision
    assert [capabilities.operations[name].effect for name in ("read_note", "add_note")] == ["read", "write"]
    assert notes.call("read_note", {"note_id": 2})["title"] == "Shipping"
    with pytest.raises(ol.ToolError, match="There is no note 9"):
        notes.call("read_note", {"note_id": 9})
    progress = []
    assert notes.call("reindex", {"seconds": 0}, on_chunk=progress.append) == "Indexed 3 notes."
    assert [(one["progress"], one["total"]) for one in progress] == [(1, 3), (2, 3), (3, 3)]
    [resource] = notes.resources()
    assert notes.read_resource(resource["uri"])[0]["text"].startswith("Refund policy")
    assert [prompt["name"] for prompt in notes.prompts()] == ["summarize"]
    assert "about tax" in notes.get_prompt("summarize", {"topic": "tax"})[0]["content"]["text"]
    assert notes.resource_templates() == []
    assert notes.healthy()
    notes.close()
    assert ol.load_mcp("notes.jsonl").findings().empty


def test_all_pages_are_listed_and_one_malformed_tool_costs_only_itself(odd, caplog):
    operations = odd("malformed_tool").capabilities().operations
    assert len(operations) == 18 and "ask" in operations
    assert "Left out the tool 'malformed'" in caplog.text


def test_a_list_that_never_ends_is_refused(odd):
    with pytest.raises(ol.ToolError, match="repeats a cursor"):
        odd("cursor_loop").capabilities()


def test_an_announced_change_refreshes_the_tools_and_a_restart_undoes_it(odd):
    server = odd()
    assert "grown" not in server.capabilities().operations
    server.call("grow")
    assert "grown" in server.capabilities().operations
    with pytest.raises(ol.OutcomeUnknownError):
        server.call("crash")
    server.call("echo")
    assert "grown" not in server.capabilities().operations


def test_giving_up_cancels_the_request_and_keeps_the_server(odd):
    server = odd()
    call = background.submit(server.acall("hang"))
    [request] = eventually(lambda: [one for one in received(server, "tools/call") if one["params"]["name"] == "hang"])
    call.cancel()
    eventually(
        lambda: request["id"] in [one["params"]["requestId"] for one in received(server, "notifications/cancelled")]
    )
    with pytest.raises(ol.OutcomeUnknownError, match="did not answer hang"):
        server.call("hang", timeout=0.05)
    assert server.call("echo") == {} and server.metrics()["connections"] == 1


def test_a_death_fails_every_pending_call_and_the_next_call_restarts(odd):
    server = odd(timeout=3600)
    first = server.call("pid")["pid"]
    pending = [background.submit(server.acall("hang")) for _ in range(3)]
    eventually(lambda: len(received(server, "tools/call")) and server.metrics()["in_flight"] == 3)
    pending.append(background.submit(server.acall("crash")))
    for call in pending:
        with pytest.raises(ol.OutcomeUnknownError, match=r"(?s)exited with code 3.*out of widgets"):
            call.result()
    assert server.call("pid")["pid"] != first
    assert received(server, "tools/list") == []


def test_a_server_killed_while_idle_is_restarted_unnoticed(odd):
    server = odd()
    pid = server.call("pid")["pid"]
    # Its keeper holds its input open until it has settled down to wait.
    eventually(lambda: psutil.Process(pid).parent().status() == psutil.STATUS_SLEEPING)
    os.kill(pid, signal.SIGKILL)
    eventually(lambda: is_gone(pid))
    assert server.call("write", {"n": 1}) == {"n": 1}


def test_a_server_that_closes_its_output_fails_the_call(odd):
    with pytest.raises(ol.OutcomeUnknownError, match="exited"):
        odd(timeout=3600).call("mute")


@pytest.mark.parametrize("quirk", ["noisy", "exit_on_discover", "ignore_discover", "revision=2024-11-05"])
def test_servers_with_bad_habits_still_work(odd, quirk):
    arguments = {"text": "naïve 汉字\n\u2028", "nothing": None, "nested": {"nothing": None}, "huge": 2**70}
    assert odd(quirk).call("echo", arguments) == arguments


def test_failures_to_start_say_why(odd):
    with pytest.raises(ol.ToolError, match=r"(?s)did not start: it exited with code 1.*DATABASE_URL"):
        odd("broken").capabilities()
    with pytest.raises(ol.ToolError, match="There is no program no-such-server"):
        ol.mcp("no-such-server --flag").capabilities()
    with pytest.raises(ol.ToolError, match=r"did not connect within 0.3 s"):
        odd("silent", connect_timeout=0.3).capabilities()
    with pytest.raises(ol.ToolError, match=r"version 2019-01-01, and this side speaks 2024-11-05.*2026-07-28"):
        odd("revision=2019-01-01").capabilities()


def test_a_health_check_is_a_real_ping(odd):
    server = odd()
    assert server.healthy() and len(received(server, "ping")) == 1
    assert not odd("deaf", timeout=0.1).healthy()


def test_errors_are_failures_and_their_data_needs_verbose_errors(odd):
    with pytest.raises(ol.ToolError, match=r"^The disk is full\.$"):
        odd().call("fail")
    with pytest.raises(ol.ToolError, match=r"^No\. \(error -32603 from odd\)$"):
        odd().call("refuse")
    with pytest.raises(ol.ToolError, match="a stack trace"):
        odd(verbose_errors=True).call("refuse")
    with pytest.raises(ol.OutcomeUnknownError, match="not valid MCP: content"):
        odd().call("raw", {"result": {"content": "not a list"}})


def test_results_become_the_plainest_value_that_loses_nothing(odd):
    def text(*texts):
        return [{"type": "text", "text": one} for one in texts]

    image = {"type": "image", "data": "AA==", "mimeType": "image/png"}
    both = {"content": "Two rows", "structuredContent": {"rows": 2}}
    for result, value in [
        ({"content": text("a", "b")}, "a\nb"),
        ({"content": []}, ""),
        ({"content": text('{"rows": 2}'), "structuredContent": {"rows": 2}}, {"rows": 2}),
        ({"content": text("1", "2"), "structuredContent": {"result": [1, 2]}}, [1, 2]),
        ({"content": text("Two rows"), "structuredContent": {"rows": 2}}, both),
        ({"content": [*text("a"), image]}, [*text("a"), image]),
    ]:
        assert odd().call("raw", {"result": result}) == value


def test_half_an_emoji_and_nan_do_not_lose_the_answer(odd):
    run = ol.Agent(ol.ScriptedModel([ol.Call("echo", {"untidy": True}), "Done"]), [odd()]).run("Go")
    assert run.steps[0].calls[0].result["structuredContent"]["text"].startswith("cut")


def test_an_answer_that_is_not_json_fails_its_own_call_at_once(odd):
    server = odd()
    for line in (
        '{"jsonrpc": "2.0", "id": ID, "result": {"content": [{"type": "te',
        '{"id":ID,"jsonrpc":"2.0","error":{"message":"a "quoted" word"}}',
        '{"result":{"id":0,"deep":' + "[" * 20_000 + "]" * 20_000 + '},"jsonrpc":"2.0","id":ID}\r',
    ):
        with pytest.raises(ol.OutcomeUnknownError, match="Failed to parse the answer"):
            server.call("echo", {"line": line})


def test_a_broken_line_that_may_not_be_the_answer_fails_no_call(odd):
    server = odd()
    for line in (
        'DEBUG sending {"jsonrpc":"2.0","id":ID,"result":{}}',
        '{"result":{"rows":[{"name":"cut off","id":ID}',
        '{"jsonrpc":"2.0","id":ID,"method":"ping","params":{',
        '{"jsonrpc":"2.0","id":ID000,"result":{',
    ):
        assert server.call("echo", {"line": line, "then_answer": True}) == "answered"


def test_what_a_server_does_not_offer_is_an_empty_list(odd):
    assert odd().resources() == odd().prompts() == []


def test_a_raw_request_that_is_not_json_is_not_sent(odd):
    with pytest.raises(ol.InputError, match="was not sent"):
        odd().request("tools/call", {"name": "echo", "arguments": {"a": object()}})


def test_a_large_result_arrives_whole(odd):
    assert len(odd().call("big", {"size": 20_000_000})) == 20_000_000


def test_raw_requests_obey_allowed_operations(odd):
    server = odd(allowed_operations=["received"])
    for method, params in (("tools/call", {"name": "write"}), ("resources/read", {"uri": "file:///a"})):
        with pytest.raises(ol.InputError, match="allowed_operations"):
            server.request(method, params)
    assert [call["params"]["name"] for call in received(server, "tools/call")] == ["received"]


@pytest.mark.parametrize(
    ("ask", "answer"),
    [
        (None, {"action": "cancel"}),
        (lambda message, schema: None, {"action": "decline"}),
        (lambda message, schema: {}, {"action": "accept", "content": {"colour": "red"}}),
        (lambda message, schema: {"colour": message}, {"action": "accept", "content": {"colour": "Which colour?"}}),
    ],
)
def test_questions_outside_a_run_go_to_ask(odd, ask, answer):
    assert odd(ask=ask).call("ask") == answer


def test_a_server_gets_only_the_environment_it_is_given_and_no_trace_holds_it(odd, monkeypatch):
    monkeypatch.setenv("OTHER_API_KEY", "not-for-this-server")
    server = odd(env={"SERVICE_TOKEN": "planted-0451-value"}, trace="odd.jsonl")
    environment = server.call("environment")
    assert environment["SERVICE_TOKEN"] == "planted-0451-value" and "OTHER_API_KEY" not in environment
    assert "SERVICE_TOKEN" in Path("odd.jsonl").read_text()
    assert "planted-0451" not in Path("odd.jsonl").read_text() + json.dumps(server.frames) + repr(server)


def test_running_a_cell_again_starts_no_second_process(odd):
    pid = odd().call("pid")["pid"]
    assert odd().call("pid")["pid"] == pid
    beside = odd(name="second").call("pid")["pid"]
    assert odd(timeout=50).call("pid")["pid"] != pid
    eventually(lambda: is_gone(pid))
    assert not is_gone(beside)


def test_an_edited_script_is_started_afresh(closing):
    script = Path("server.py")
    script.write_text(Path(ODD[-1]).read_text())
    command = [*ODD[:-1], script]
    assert "renamed" not in closing(ol.mcp(command)).capabilities().operations
    script.write_text(script.read_text().replace('"big"]', '"renamed"]'))
    os.utime(script, (0, 0))
    assert "renamed" in closing(ol.mcp(command)).capabilities().operations
