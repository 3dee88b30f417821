import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import orkas_lab as ol
from tests.analysis.mcp.traffic import answer, call, hello, load, opening, write
from tests.traces.making import FORMATS, write_lines

INITIALIZE, GREETING, _ = (json.dumps(message, separators=(",", ":")) for _, message in hello())
LIST = '{"jsonrpc":"2.0","id":1,"method":"tools/list"}'
CLAUDE = f"""\
2026-04-07T03:35:53.000Z [my notes] [info] Initializing server... {{ metadata: undefined }}
2026-04-07T03:35:53.001Z [my notes] [info] Using MCP server command: node with args and path: {{
  metadata: {{ paths: [ '/bin' ] }}
}} %o
2026-04-07T03:35:53.100Z [my notes] [info] Message from client: {INITIALIZE} {{ metadata: undefined }}
Notes server running on stdio
2026-04-07T03:35:53.350Z [my notes] [info] Message from server: {GREETING} {{ metadata: undefined }}
2026-04-07T03:35:53.400Z [my notes] [info] Message from client: {LIST} {{ metadata: undefined }}
2026-04-07T03:35:53.554Z [my notes] [info] Message from server: \
{{"result":{{"tools":[{{"id":7,"na...[2706 chars truncated]...x"}}]}},"jsonrpc":"2.0","id":1}} {{ metadata: undefined }}
2026-04-07T03:40:00.000Z [my notes] [info] Shutting down server... {{ metadata: undefined }}
2026-04-07T03:41:00.000Z [my notes] [info] Initializing server... {{ metadata: undefined }}
2026-04-07T03:41:00.100Z [my notes] [info] Message from client: {INITIALIZE} {{ metadata: undefined }}
Error: Cannot find module 'notes'
2026-04-07T03:41:00.200Z [my notes] [info] Server transport closed unexpectedly, this is likely due to the process
"""
CLAUDE_SUMMARIES = """\
2026-07-20T10:00:00.000Z [info] [notes] Message from client: method="tools/call" id=1 params
2026-07-20T10:00:00.001Z [info] [files] Message from client: method="tools/call" id=1 params
2026-07-20T10:00:00.020Z [info] [files] Message from server: id=1 error(code=-32603)
2026-07-20T10:00:00.500Z [info] [notes] Message from server: id=1 result(2 blocks)
"""
VS_CODE = f"""\
2026-07-24 02:03:14.000 [info] Starting server notes
2026-07-24 02:03:14.089 [debug] [editor -> server] {LIST}
2026-07-24 02:03:14.151 [debug] [server -> editor] {{"jsonrpc":"2.0","id":1,"result":{{"tools":[]}}}}
2026-07-24 02:03:15.000 [warning] Failed to parse message: "Loaded 3 notes\\n"
2026-07-24 02:03:15.722 [warning] [server stderr] could not open the database
2026-07-24 02:03:15.732 [info] Connection state: Error Process exited with code 1
"""
EXPORT = json.dumps(
    [
        {
            "id": "b",
            "timestamp": "2026-07-24T02:03:15.000Z",
            "direction": "request",
            "origin": "client",
            "message": call(3)[1],
            "response": answer(3, isError=True)[1],
            "duration": 250,
        },
        {"id": "a", "timestamp": "2026-07-24T02:03:14.000Z", "direction": "request", "message": call(2)[1]},
    ],
    indent=2,
)
OWN = "".join(
    json.dumps({"ts": 1.8e9 + at, "direction": direction, "raw": json.dumps(message)}) + "\n"
    for at, (direction, message) in enumerate([*opening(), call(2), answer(2)])
)


def read(text, name="mcp.log"):
    Path(name).write_bytes(text.encode())
    return ol.load_mcp(name)


def test_a_claude_desktop_log_with_two_launches_and_a_cut_message():
    trace = read(CLAUDE)
    calls = trace.calls
    assert list(zip(calls.id, calls.status, strict=True)) == [(0, "ok"), (1, "ok"), (0, "unanswered")]
    assert list(calls.seconds[:2]) == pytest.approx([0.25, 0.154], abs=1e-5)
    assert set(calls.server) == {"my notes"}
    (found,) = trace.findings().itertuples()
    assert (found.code, found.line) == ("server-exit", 14)
    assert "Cannot find module" in found.message
    assert (trace.frames.kind == "stderr").sum() == 2
    assert "1 of the messages only in part" in trace.notes[0]


def test_a_log_of_summaries_keeps_servers_apart_and_does_not_guess_at_results():
    trace = read(CLAUDE_SUMMARIES)
    assert list(zip(trace.calls.server, trace.calls.status, strict=True)) == [("notes", "ok"), ("files", "error")]
    assert trace.calls.error_code[1] == -32603
    assert trace.summary() == {"requests": 2, "responses": 2, "errors": 1, "is_error_results": None, "tool_calls": 2}
    assert trace.findings().empty


def test_a_vs_code_log():
    trace = read(VS_CODE)
    assert trace.calls.seconds[0] == pytest.approx(0.062, abs=1e-5)
    assert list(trace.findings().code) == ["stdout-noise", "server-exit"]
    assert "could not open the database" in trace.findings().message[1]


def test_a_log_pasted_from_a_web_page():
    assert list(read(VS_CODE.replace(" ", "\xa0")).findings().code) == ["stdout-noise", "server-exit"]


@pytest.mark.parametrize(("duration", "seconds"), [("250", 0.25), ('"250"', 0.25), ("null", float("nan"))])
def test_an_inspector_export(duration, seconds):
    calls = read(EXPORT.replace("250", duration), "history.json").calls
    assert list(zip(calls.id, calls.status, strict=True)) == [(2, "unanswered"), (3, "tool_error")]
    assert calls.seconds[1] == pytest.approx(seconds, nan_ok=True)


@pytest.mark.parametrize("text", [OWN, CLAUDE, CLAUDE_SUMMARIES, VS_CODE, EXPORT], ids=len)
def test_a_file_saved_on_windows_with_blank_lines_reads_the_same(text):
    clean, saved = read(text), read("\ufeff\r\n" + text.replace("\n", "\r\n\r\n"), "saved.txt")
    assert saved.calls.equals(clean.calls)
    assert list(saved.findings().message) == list(clean.findings().message)


def test_a_cut_off_line_is_reported_and_the_rest_is_kept():
    trace = read(OWN + OWN[:50])
    assert len(trace.frames) == 7
    assert trace.notes == ["Line 8 was skipped: Input data was truncated."]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "is empty"),
        ("name,age\n", "no MCP traffic in a known form"),
        ('[{"id": 1', "Export it again"),
        ("[1, 2]", "no MCP traffic"),
        ("2026-07-24 02:03:14.000 [info] Discovered 3 tools\n", "Debug or Trace"),
        ('{"ts": 1, "direction": "start", "raw": "", "format": 99}', "Upgrade"),
    ],
)
def test_a_file_that_cannot_be_read_names_the_cause(text, words):
    with pytest.raises(ol.InputError, match=words):
        read(text)


@pytest.mark.parametrize(("source", "words"), [("missing.jsonl", "No such file"), (".", "is a folder"), (3, "int")])
def test_what_is_no_file_names_the_cause(source, words):
    with pytest.raises(ol.InputError, match=words):
        ol.load_mcp(source)


def test_a_followed_file_grows_by_whole_lines():
    trace = ol.load_mcp("trace.jsonl", follow=True)
    assert trace.frames.empty
    whole = write([*opening(), call(2), answer(2)], "whole.jsonl", start=4e9).read_text()
    Path("trace.jsonl").write_text(whole[:-20])
    assert list(trace.calls.status) == ["ok", "ok", "pending"]
    assert trace.findings().empty
    Path("trace.jsonl").write_text(whole)
    assert list(trace.calls.status) == ["ok"] * 3


def test_a_request_on_a_live_link_stalls_without_a_further_frame():
    path = write([*opening(), call(2)], start=1e9)
    assert list(ol.load_mcp(path, follow=True).findings().code) == ["stall"]
    assert list(load([*opening(), call(2)]).findings().code) == ["unanswered-request"]


@settings(max_examples=100)
@given(st.sampled_from([OWN, CLAUDE, CLAUDE_SUMMARIES, VS_CODE, EXPORT]), st.data())
def test_a_damaged_file_is_read_or_refused_with_a_message(text, data):
    for _ in range(3):
        at = data.draw(st.integers(0, len(text)))
        patch = data.draw(st.sampled_from(["", '"', "\n", "9" * 30, "null", "[", "}", "\\ud800", "\0", "-", "长"]))
        text = text[:at] + patch + text[at + data.draw(st.integers(0, 12)) :]
    try:
        trace = read(text)
    except ol.InputError as error:
        assert "mcp.log" in str(error)
    else:
        assert len(trace.calls) == trace.summary()["requests"]
        assert set(trace.findings().frame) <= set(trace.frames.frame)


def test_every_form_is_told_apart_in_a_folder_of_agent_traces():
    write_lines("mixed/runs.jsonl", FORMATS["openai-chat"](1))
    chatty = CLAUDE + '{"role": "user", "content": "printed by the server"}\n'
    forms = [OWN, CLAUDE, CLAUDE_SUMMARIES, VS_CODE, EXPORT, chatty, "\ufeff" + VS_CODE.replace(" [", "\xa0[")]
    for number, text in enumerate([*forms, "2026-07-24 02:03:14.000 [info] Starting server on port 80\n"]):
        Path(f"mixed/{number}.log").write_text(text)
    traces = ol.load("mixed")
    assert len(traces) == 1
    assert traces.report.sort_values("source").code.tolist() == ["mcp_trace"] * len(forms) + ["not_a_trace"]
