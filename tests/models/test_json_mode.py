import json
import re

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from orkas_lab.journal.values import Call, Decision, ToolSpec
from orkas_lab.models.json_mode import ask_for_json, read_json_decision
from tests.models.asking import FIND, TASK, answered, anthropic, ask, openai
from tests.models.mock_api import Fail, Say

CALL = '{"action": {"tool": "find_order", "arguments": {"order_id": 7}}}'
ANSWER = '{"action": {"answer": "Shipped."}}'
FOUND = (Call("find_order", {"order_id": 7}),)


def test_tool_loop(api, make):
    api.script += [CALL, ANSWER]
    model = make(api, tool_calls="json")
    first = ask(model)
    assert (first.text, first.calls) == ("", FOUND)
    assert ask(model, [TASK, *answered(first)]).text == "Shipped."

    body = api.requests[1].body
    assert "tools" not in body
    assert "Look up an order." in str(body.get("system") or body["messages"][0])
    assert json.dumps(CALL) in json.dumps(body["messages"][-2])
    assert "Result of find_order:\\nshipped" in json.dumps(body["messages"][-1])
    held_to = (body.get("response_format", {}).get("json_schema") or body["output_config"]["format"])["schema"]
    validator = jsonschema.Draft202012Validator(held_to)
    assert [validator.is_valid(json.loads(text)) for text in (CALL, ANSWER, CALL.replace("7", '"x"'))] == [1, 1, 0]


@pytest.mark.parametrize(
    ("text", "said", "calls"),
    [
        (f"```json\n{CALL}\n```", "", FOUND),
        (f"Let me look.\n{CALL}", "Let me look.", FOUND),
        ('{"tool": "find_order", "arguments": "{\\"order_id\\": 7}"}', "", FOUND),
        ('{"action": {"tool": "now"}}', "", (Call("now"),)),
        ('{"action": {"tool": "now", "arguments": [1]}}', "", (Call("now", "[1]"),)),
        ('{"answer": "Use ```x``` and\n{y}."}', "Use ```x``` and\n{y}.", ()),
        ('{"action": {"answer": 42}}', "42", ()),
    ],
)
def test_replies_from_a_server_that_ignores_the_schema(text, said, calls):
    assert read_json_decision(Decision(text)) == Decision(said, calls)


@pytest.mark.parametrize(
    "text",
    [
        "It has shipped.",
        CALL[:-1],
        CALL + CALL,
        '{"action": {"answer": " "}}',
        '{"tool": "refund", "amount": 5}',
        '{"tool": "refund", "answer": "Done"}',
        '{"action": {"answer": "Done"}, "tool": "refund"}',
        '{"a":' * 5000,
    ],
    ids=lambda text: text[:40],
)
def test_anything_else_is_a_problem_and_keeps_its_text(text):
    decision = read_json_decision(Decision(text))
    assert decision.problem
    assert (decision.text, decision.calls) == (text, ())


@given(st.lists(st.sampled_from([*'{}[]:,7 "', '"action"', '"tool"', '"answer"', '"arguments"', "```", "null"])))
def test_any_reply_gives_a_call_an_answer_or_a_problem(pieces):
    decision = read_json_decision(Decision("".join(pieces)))
    assert decision.problem or decision.calls or decision.text.strip()


def test_a_cut_off_reply_says_so(api, make):
    api.script.append(Say(CALL[:20], cut_off=True))
    assert "cut off" in ask(make(api, tool_calls="json")).problem


def test_without_tools_the_reply_is_plain_text(api, make):
    api.script.append("A summary.")
    decision = ask(make(api, tool_calls="json"), tools=())
    assert (decision.text, decision.problem) == ("A summary.", None)


def test_tools_keep_their_own_definitions():
    def tool(name, kind):
        properties = {"item": {"$ref": "#/$defs/Item"}, "more": {"$ref": "#"}}
        return ToolSpec(name, "", {"properties": properties, "$defs": {"Item": {"type": kind}}})

    schema = ask_for_json("", [], [tool("count", "integer"), tool("name", "string")]).reply_schema
    for name, valid in (("count", True), ("name", False)):
        reply = {"action": {"tool": name, "arguments": {"more": {"item": 1}}}}
        assert jsonschema.Draft202012Validator(schema).is_valid(reply) is valid


def test_a_server_without_schemas_gets_the_prompt_alone(api):
    api.script += [Fail(400, "This response_format type is unavailable now"), CALL]
    assert ask(openai(api, tool_calls="json")).calls == FOUND
    assert "response_format" not in api.requests[1].body


def test_a_schema_that_would_shut_out_valid_arguments_is_not_sent(api):
    api.script.append(ANSWER)
    free = ToolSpec("tag", "", {"properties": {"labels": {"type": "object"}}})
    ask(anthropic(api, tool_calls="json", output_config={"effort": "low"}), tools=[FIND, free])
    assert api.requests[0].body["output_config"] == {"effort": "low"}


def test_the_prompt_holds_no_answer_that_a_model_could_copy():
    assert not re.search(r'"answer": *"', ask_for_json("", [], [FIND]).system)
