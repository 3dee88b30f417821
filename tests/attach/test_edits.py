"""`result=` means the same in another program's request as in a fork of our own run."""

import pytest

import orkas_lab as ol
from tests.attach.loop import http
from tests.models.mock_api import MockApi, Say


def look() -> str:
    return "paid"


def program(url, failed):
    def ask(messages):
        body = {"model": "m", "max_tokens": 99, "messages": messages}
        body["tools"] = [{"name": "look", "input_schema": {"type": "object"}}]
        return http.post(f"{url}/v1/messages", json=body).raise_for_status().json()["content"]

    task = {"role": "user", "content": "Look"}
    asked = ask([task])
    result = {"type": "tool_result", "tool_use_id": asked[-1]["id"], "content": look(), "is_error": failed}
    return ask([task, {"role": "assistant", "content": asked}, {"role": "user", "content": [result]}])[0]["text"]


@pytest.mark.parametrize("failed", [False, True])
@pytest.mark.parametrize(
    ("result", "expected"),
    [(TimeoutError("no answer"), ("Error: TimeoutError: no answer", True)), ({"error": 1}, ('{"error":1}', False))],
)
def test_an_edited_result_is_a_failure_only_if_it_is_an_exception(result, expected, failed):
    own = ol.Agent(ol.ScriptedModel([ol.Call("look", {}), "Done"]), [look]).run("Look").fork(1, result=result)
    with MockApi(Say(calls=[("look", {})]), "Done", "Forked") as api:
        run = ol.debug(lambda url: program(url, failed), api.anthropic_url).run.resume()
        fork = run.fork(1, result=result, read_only=["look"])
    assert (fork.result, api.faults) == ("Forked", [])
    for branch in (own, fork):
        shown = branch.prompt_at(2).messages[-1]
        assert (shown.content, shown.is_error) == expected
    [sent] = api.requests[2].body["messages"][-1]["content"]
    assert (sent["content"], sent["is_error"]) == expected
