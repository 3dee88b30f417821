"""A content block of an unknown type may have been a call, so the report names it."""

import json

import pytest
from typer.testing import CliRunner

import orkas_lab as ol
from orkas_lab.cli.main import app
from tests.needs import shared
from tests.traces.making import FORMATS, chat, codes, counts, load_lines, span, write_lines

ASKED = {"role": "user", "content": "Go"}
ODD = {"type": "oracle", "id": "1"}


def noted(traces):
    [row] = traces.report.query("code == 'unknown_block'").to_dict("records")
    assert "'oracle'" in row["message"]
    return row["place"], row["count"]


@pytest.mark.parametrize(("name", "known"), [("claude-code", '"tool_use"'), ("codex", '"function_call"')])
def test_in_a_log_it_is_reported_with_its_line(name, known):
    path = write_lines("t.jsonl", FORMATS[name](1))
    lines = path.read_text().splitlines()
    first = next(number for number, line in enumerate(lines, 1) if f'"type": {known}' in line)
    path.write_text("\n".join(lines).replace(f'"type": {known}', '"type": "oracle"'))
    traces = ol.load(path)
    assert (counts(traces, "tool_calls"), noted(traces)) == ({"tool_calls": 0}, (f"line {first}", 9))


@pytest.mark.parametrize(
    "item",
    [
        {"role": "assistant", "content": [ODD]},
        {"role": "user", "content": [ODD]},
        {"role": "model", "parts": [{"oracle": {}}]},
        {"type": "ai", "data": {"content": [ODD]}},
        ODD,
    ],
)
def test_in_a_conversation_it_is_reported_with_its_message(item):
    assert noted(load_lines({"messages": [ASKED, item]})) == ("message 2", 1)


def test_in_spans_it_counts_once_however_many_prompts_repeat_it():
    reply = {"role": "assistant", "parts": [ODD]}
    first = chat(**{"gen_ai.input.messages": json.dumps([ASKED]), "gen_ai.output.messages": json.dumps([reply])})
    second = chat(**{"gen_ai.input.messages": json.dumps([ASKED, reply])})
    assert noted(ol.Traces.from_spans([span("a", None, 0, 1, first), span("b", None, 2, 3, second)])) == ("span a", 1)


def test_text_media_and_a_tools_own_data_are_not_reported():
    blocks = [{"type": kind} for kind in ("Text", "input_text", "image_url", "refusal")] + [{"inlineData": {}}]
    call = {"role": "assistant", "tool_calls": [{"id": "1", "function": {"name": "look"}}]}
    result = {"role": "tool", "tool_call_id": "1", "content": [ODD]}
    assert codes(load_lines({"messages": [{"role": "user", "content": blocks}, call, result]})) == {}


@pytest.mark.parametrize("is_exported", [False, True])
def test_the_summary_command_names_unknown_roles_and_blocks(is_exported):
    traces = load_lines({"messages": [ASKED, {"role": "seer", "content": "x"}, {"role": "ai", "content": [ODD]}]})
    path = traces.to_parquet("tables") if is_exported else "trace.jsonl"
    printed = CliRunner().invoke(app, ["summary", str(path), "--json"])
    role, block = printed.stderr.splitlines()
    assert f"trace.jsonl, run {traces.runs.run_id[0]}, message 2: The role 'seer' is not known." in role
    assert "message 3: The block 'oracle' is not known." in block
    assert json.loads(printed.stdout) == traces.summary()


def test_the_public_traces_have_none():
    assert "unknown_block" not in codes(ol.load(shared("data/traces")))
