"""What both adapters do alike."""

import asyncio
import pickle
import subprocess
import sys
import threading

import pytest

from orkas_lab import background
from orkas_lab.errors import InputError
from orkas_lab.journal.prompt import Prompt
from orkas_lab.journal.values import Usage
from orkas_lab.models.anthropic_messages import AnthropicModel
from orkas_lab.models.base import Progress
from orkas_lab.models.openai_chat import OpenAIModel
from orkas_lab.models.prices import list_price
from orkas_lab.models.reply import read_arguments
from orkas_lab.models.resolve import resolve_model
from tests.models.asking import TASK, Heard, answered, ask
from tests.models.mock_api import Hang, Say
from tests.needs import ROOT


@pytest.mark.parametrize("stream", [True, False])
def test_tool_loop(api, make, stream):
    calls = [("find_order", {"order_id": 7, "note": "订单 😀"}), ("find_order", {})]
    api.script += [Say("Let me look.", calls, thinking="Need the order.", cached_tokens=60), "It has shipped."]
    model, heard = make(api, stream=stream), Heard()

    first = ask(model, progress=heard)
    assert [(call.tool, call.arguments) for call in first.calls] == calls
    assert first.text == "".join(heard.deltas) == "Let me look."
    assert len(heard.deltas) == (3 if stream else 1)
    assert [block.text for block in first.reasoning] == ["Need the order."]
    assert first.usage == Usage(100, 20, 60)
    assert (first.model, first.problem) == ("test-model", None)

    assert ask(model, [TASK, *answered(first)]).text == "It has shipped."
    assert "Need the order." in str(api.requests[1].body)
    assert all(call.id in str(api.requests[1].body) for call in first.calls)
    assert not api.faults


@pytest.mark.parametrize("text", ["{'order_id': 7}", '{"order_id": 7', "[7]", "7", '{"a": NaN}', "[" * 3000])
def test_arguments_that_are_no_object_stay_text_and_go_back_valid(api, make, text):
    api.script += [Say(calls=[("find_order", text)]), "Sorry."]
    decision = ask(make(api))
    assert decision.calls[0].arguments == text
    assert ask(make(api), [TASK, *answered(decision)]).text == "Sorry."


def test_cut_off_reply_runs_no_call(api, make):
    api.script += [Say("Refunding.", [("refund", '{"amount": 1')], thinking="Hm", cut_off=True), "Done."]
    decision = ask(make(api))
    assert "cut off" in decision.problem
    assert (decision.calls, decision.text) == ((), 'Refunding.\nrefund({"amount": 1)')
    assert decision.usage.output_tokens == 20
    assert ask(make(api), [TASK, *answered(decision)]).text == "Done."


@pytest.mark.parametrize("reply", [Say(), Say(" \n"), Say(thinking="Only thought.")])
def test_empty_reply_is_a_problem(api, make, reply):
    api.script.append(reply)
    assert "empty" in ask(make(api)).problem


def test_settings_pass_through_and_are_recorded_without_secrets(api, make):
    api.script += ["One.", "Two."]
    settings = {"max_tokens": 50, "made_up": {"a": [1]}, "tool_choice": "auto"}
    model = make(api, api_key="a-key-of-mine", headers={"X-Team": "blue-team-7"}, extra_body={"timeout": 3}, **settings)
    ask(model)
    ask(model, tools=())
    assert api.requests[0].body.items() >= {**settings, "timeout": 3}.items()
    assert "tool_choice" not in api.requests[1].body
    assert model.settings == {"base_url": model.settings["base_url"], "timeout": 3, **settings}
    assert "a-key-of-mine" not in repr(model)


def test_steps_and_models_share_one_connection(api, make, monkeypatch):
    monkeypatch.setattr("orkas_lab.models.transport.DRAIN_TIMEOUT", 60)  # A stream whose end comes late is dropped.
    api.script += ["One.", "Two.", "Three."]
    model = make(api)
    for same in (model, make(api), pickle.loads(pickle.dumps(model))):
        ask(same)
    assert api.connections == 1


def test_cancelling_stops_the_wait(api, make):
    arrived = threading.Event()
    api.script += [lambda _: arrived.set() or Hang(), "Awake."]

    async def cancel():
        task = asyncio.create_task(make(api).decide(Prompt(1, "", (), lambda: [TASK]), Progress()))
        await asyncio.to_thread(arrived.wait, 120)
        task.cancel()
        await asyncio.wait([task])
        return task.cancelled()

    assert background.wait(cancel())
    assert ask(make(api)).text == "Awake."


def test_a_local_server_has_no_list_price_unless_told_whose(api, make):
    api.script += [Say("Hi", input_tokens=1000, cached_tokens=400, output_tokens=100)] * 2
    assert ask(make(api, "gpt-4o")).usage.cost is None
    cost = ask(make(api, "gpt-4o", priced_as="openai")).usage.cost
    assert cost == pytest.approx((600 * 2.5 + 400 * 1.25 + 100 * 10) / 1e6)


def test_list_prices_follow_the_address():
    usage = Usage(1000, 100, cache_read_tokens=200, cache_write_tokens=300)
    claude = {"names": ["unheard-of", "claude-haiku-4-5"], "url": AnthropicModel.provider.url}
    assert list_price(usage, **claude) == pytest.approx((500 + 200 * 0.1 + 300 * 1.25 + 100 * 5) / 1e6)
    assert list_price(usage, **claude, long_cache_write_tokens=300) == pytest.approx((500 + 20 + 300 * 2 + 500) / 1e6)
    assert list_price(usage, ["unheard-of"], url=OpenAIModel.provider.url) is None
    assert list_price(usage, ["gpt-4o"], url="https://models.example/v1") is None
    assert list_price(Usage(input_tokens=5), ["gpt-4o"], url=OpenAIModel.provider.url) is None


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({"tool_calls": "xml"}, '"native" or "json"'),
        ({"timeout": 0}, "above 0"),
        ({"max_retries": 2}, "Write retries="),
        ({"default_headers": {}}, "Write headers="),
        ({"http_client": object()}, "must be JSON"),
        ({"base_url": ""}, "base_url is empty"),
    ],
)
def test_bad_options(options, advice):
    with pytest.raises(InputError, match=advice):
        OpenAIModel("m", **options)


def test_names_resolve():
    model = resolve_model("OpenAI: ft:gpt-4o:shop")
    assert (type(model), model.name) == (OpenAIModel, "openai:ft:gpt-4o:shop")
    assert type(resolve_model("anthropic:claude-haiku-4-5")) is AnthropicModel
    assert resolve_model(model) is model
    for wrong in ("gpt-4o", "openai:", "ollama:llama3", None):
        with pytest.raises(InputError, match="base_url"):
            resolve_model(wrong)


def test_building_a_model_loads_no_sdk():
    code = (
        "import sys; from orkas_lab.models.resolve import resolve_model as r; r('openai:a'); r('anthropic:b');"
        "print(sorted({'openai', 'anthropic', 'httpx2', 'genai_prices', 'pydantic'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).strip() == "[]"


@pytest.mark.parametrize("text", ['{"amount": 1, "amount": 100}', '{"items": [{"id": 1, "id": 2}]}'])
def test_arguments_that_repeat_a_key_are_left_for_the_gateway_to_judge(text):
    assert read_arguments(text) == text
    assert read_arguments('{"id": {"id": 1}}') == {"id": {"id": 1}}
