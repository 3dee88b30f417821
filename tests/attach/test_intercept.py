"""The interceptor on the wire."""

import json
import socket
import threading
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path

import httpx2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import orkas_lab as ol
from orkas_lab.attach import exchange
from orkas_lab.attach.apis import APIS
from orkas_lab.attach.apis.base import labelled
from orkas_lab.models.base import Progress
from tests.attach.loop import ask, converse, http, in_thread
from tests.connectors.peers import free_port
from tests.models.mock_api import Fail, Hang, MockApi, Raw, Say
from tests.shop import eventually

HELLO = [{"role": "user", "content": "Hello"}]
LOOK, PAY = ("look", {"order": 7}), ("pay", {"order": 7, "amount": 40})


def test_keys_headers_and_unknown_fields_pass_through_and_no_key_is_stored():
    key = "plain-words-as-a-key"
    reply = {"id": "1", "choices": [{"message": {"role": "assistant", "content": f"Key: {key}"}}], "new": [1]}
    answer = Raw(json.dumps(reply, indent=3).encode(), headers={"x-request-id": "r1"})
    with MockApi(answer, strict=False) as api, ol.intercept(api.openai_url) as proxy:
        headers = {"authorization": f"Bearer {key}", "x-own": "kept"}
        body = {"model": "m", "messages": HELLO, "novel": {"a": 1}}
        response = http.post(f"{proxy.base_url}/chat/completions?v=2", json=body, headers=headers)
        run = proxy.next_run().wait()
    [seen] = api.requests
    assert (seen.body, seen.path) == (body, "/v1/chat/completions?v=2")
    assert headers.items() <= seen.headers.items()
    assert (response.content, response.headers["x-request-id"]) == (answer.body, "r1")
    assert run.outcome == "finished"
    assert key not in repr(ol.Journal().run(run.id).events)
    assert proxy.base_url.split("/")[3] not in repr(proxy)
    assert Path(".orkas/journal.db").stat().st_mode & 0o077 == 0


def test_a_credential_that_the_upstream_repeats_is_not_stored_however_it_was_sent():
    names = ("cookie", "ocp-apim-subscription-key", "x-client-secret")
    headers = {name: f"planted-in-{name}" for name in names} | {"idempotency-key": "an-ordinary-value"}
    server = {"type": "mcp", "server_label": "crm", "authorization": "planted-token", "headers": {"x": "planted-too"}}

    def repeat(request):
        return Fail(401, " ".join([request.path, *(request.headers[name] for name in headers)]))

    with MockApi(repeat, strict=False) as api, ol.intercept(api.openai_url) as proxy:
        body = {"model": "m", "messages": HELLO, "tools": [server]}
        response = http.post(f"{proxy.base_url}/chat/completions?key=planted-in-query", json=body, headers=headers)
        run = proxy.next_run().wait()
    assert response.text.count("planted") == 4
    assert "an-ordinary-value" in run.reason
    assert "planted" not in repr(ol.Journal().run(run.id).events)


def test_json_too_deep_to_read_passes_unrecorded_but_never_in_a_fork():
    deep = '{"model": "m", "messages": [], "own": ' + "[" * 100_000 + "]" * 100_000 + "}"
    with silent_upstream() as (upstream, proxy), sent(proxy, body=deep), upstream.accept()[0]:
        assert proxy.runs == []
    with MockApi("Hi") as api, ol.intercept(api.openai_url) as proxy:
        ask(proxy.base_url, HELLO)
        proxy.next_run().wait().fork(0)
        assert http.post(f"{proxy.base_url}/chat/completions", content=deep).status_code == 400
        assert len(api.requests) == 1


def test_an_error_passes_through_and_its_retry_joins_the_run():
    with MockApi(Fail(429, "Slow down", headers={"retry-after": "3"}), "Hi") as api, ol.intercept(api.openai_url) as p:
        failed = ask(p.base_url, HELLO)
        assert (failed.status_code, failed.headers["retry-after"]) == (429, "3")
        assert failed.json()["error"]["message"] == "Slow down"
        assert "429" in p.next_run().wait().reason
        ask(p.base_url, HELLO)
        [run] = p.runs
        assert (run.wait().output, run.usage.input_tokens) == ("Hi", 100)


def test_a_stream_passes_before_its_end_and_a_broken_one_stays_broken():
    chunk = {"id": "1", "choices": [{"index": 0, "delta": {"content": "So far "}}]}
    with MockApi(Raw([chunk], then="hang"), Raw([chunk], then="break")) as api, ol.intercept(api.openai_url) as proxy:
        body = {"model": "m", "messages": HELLO, "stream": True}
        with http.stream("POST", f"{proxy.base_url}/chat/completions", json=body) as response:
            lines = response.iter_lines()
            assert "So far" in next(lines)
            run = proxy.next_run()
            assert run.streaming == "So far "
        assert run.wait().outcome == "cancelled"
        with pytest.raises(httpx2.RemoteProtocolError):
            ask(proxy.base_url, HELLO, stream=True)
        assert proxy.next_run().wait().outcome == "failed"


def test_an_upstream_that_is_down_is_named():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with ol.intercept(f"http://127.0.0.1:{unused.getsockname()[1]}/v1") as proxy:
            assert ask(proxy.base_url, HELLO).status_code == http.get(f"{proxy.base_url}/models").status_code == 502
            assert "connection to 127.0.0.1" in proxy.next_run().wait().reason


def test_the_port_needs_the_token_and_refuses_web_pages(api):
    with ol.intercept(api.url) as proxy:
        origin = "/".join(proxy.base_url.split("/")[:3])
        assert [ask(url, HELLO).status_code for url in (origin, f"{origin}/v1", f"{origin}/wrong/0")] == [404] * 3
        page = http.post(f"{proxy.base_url}/chat/completions", json={}, headers={"origin": "http://localhost:3000"})
        assert (page.status_code, api.requests, proxy.runs) == (403, [], [])
        assert origin.startswith("http://127.0.0.1:")


@contextmanager
def silent_upstream():
    with socket.create_server(("127.0.0.1", 0)) as upstream:
        upstream.settimeout(60)
        with ol.intercept(f"http://127.0.0.1:{upstream.getsockname()[1]}") as proxy:
            yield upstream, proxy


def sent(proxy, path="/chat/completions", body=None):
    """An open connection with a request on it. Closing it is what a client does when it times out."""
    url = httpx2.URL(proxy.base_url)
    connection = HTTPConnection(url.host, url.port, timeout=60)
    connection.request("POST", url.path + path, body or json.dumps({"model": "m", "messages": HELLO}))
    return closing(connection)


def test_a_client_that_times_out_in_a_pause_and_asks_again_pays_once():
    with MockApi(Say(calls=[PAY]), "Never asked") as api, ol.intercept(api.openai_url, paused=True) as proxy:
        with sent(proxy):
            run = proxy.next_run()
        held = run._relay.latest
        eventually(lambda: held.is_awaiting_retry)
        with sent(proxy):
            eventually(lambda: not held.is_awaiting_retry)
            run.breakpoints.add("ACTING")
            assert run.resume().held == "decision"
        eventually(lambda: held.is_awaiting_retry)
        run.start()
        with sent(proxy) as connection:
            assert json.load(connection.getresponse())["choices"][0]["finish_reason"] == "tool_calls"
        assert (len(api.requests), proxy.runs) == (1, [run])


def test_the_retry_of_a_call_that_the_upstream_never_answers_goes_out():
    with MockApi(Hang(), "Hi") as api, ol.intercept(api.openai_url) as proxy:
        with sent(proxy):
            run = proxy.next_run()
            eventually(lambda: api.requests)
        eventually(lambda: run._relay.latest.is_awaiting_retry)
        with sent(proxy) as connection:
            assert json.load(connection.getresponse())["choices"][0]["message"]["content"] == "Hi"
        assert (proxy.runs, run.wait().output) == ([run], "Hi")
        assert [event.event_type for event in run.events].count("ModelRetried") == 1


def test_a_retry_joins_a_slow_call_whose_time_a_pause_has_used_up():
    go = threading.Event()
    with MockApi(lambda _: go.wait(60) and "Slow", "Paid twice") as api, ol.intercept(api.openai_url, paused=True) as p:
        with sent(p):
            run = p.next_run()
            run.start()
            eventually(lambda: api.requests)
        held = run._relay.latest
        eventually(lambda: held.is_awaiting_retry)
        with sent(p) as connection:
            eventually(lambda: not held.is_awaiting_retry)
            go.set()
            assert json.load(connection.getresponse())["choices"][0]["message"]["content"] == "Slow"
        assert len(api.requests) == 1


def test_a_client_that_gives_up_on_another_endpoint_frees_the_upstreams_connection():
    with silent_upstream() as (upstream, proxy):
        with sent(proxy, "/embeddings"):
            connection, _ = upstream.accept()
            connection.settimeout(60)
            assert connection.recv(5) == b"POST "
        with connection, connection.makefile("rb") as received:
            assert received.read().startswith(b"/embeddings")  # It returns only once the connection is closed.


def test_nothing_is_paid_for_a_client_that_has_gone(api, monkeypatch):
    monkeypatch.setattr(exchange, "RETRY_SECONDS", 0)
    with ol.intercept(api.url, paused=True) as proxy:
        with sent(proxy):
            run = proxy.next_run()
        assert eventually(lambda: run.outcome) == "cancelled"
        assert api.requests == []


def test_conversations_with_the_same_opening_and_call_ids_stay_apart(api):
    api.model = ol.ScriptedModel(
        [ol.Call("look", {}, "same"), ol.Call("look", {}, "same"), lambda p: p.messages[2].content]
    )
    together = threading.Barrier(8)

    def talk(url, number):
        def look():
            together.wait(60)
            return f"seen by {number}"

        return converse(url, [look])

    with ol.intercept(api.url) as proxy:
        answers = [future.result() for future in [in_thread(talk, proxy.base_url, n) for n in range(8)]]
        runs = [run.wait() for run in proxy.runs]
    assert sorted(run.output for run in runs) == answers == [f"seen by {n}" for n in range(8)]
    assert all([seen.result for seen in run.state.observations] == [run.output] * 2 for run in runs)


def test_a_further_turn_with_a_trimmed_history_continues_the_run():
    with MockApi("One", "Two", "Three") as api, ol.intercept(api.openai_url) as proxy:
        said = list(HELLO)
        for window in (9, 9, 3):
            said += [
                ask(proxy.base_url, said[-window:]).json()["choices"][0]["message"],
                {"role": "user", "content": "On"},
            ]
        [run] = proxy.runs
        assert [message.content for message in run.wait().prompt_at(3).messages] == ["On", "Two", "On"]


@pytest.mark.parametrize("stream", [False, True])
def test_one_of_two_calls_is_rejected_in_a_form_that_anthropic_accepts(till, stream):
    import anthropic

    def talk(url):
        client, said = anthropic.Anthropic(base_url=url, api_key="a-key-of-ours"), list(HELLO)
        tools = [{"name": name, "input_schema": {"type": "object"}} for name in ("look", "pay")]
        while True:
            settings = {"model": "m", "max_tokens": 99, "messages": said, "tools": tools}
            if stream:
                with client.messages.stream(**settings) as events:
                    reply = events.get_final_message()
            else:
                reply = client.messages.create(**settings)
            if reply.stop_reason != "tool_use":
                return reply.content[0].text
            calls = [block for block in reply.content if block.type == "tool_use"]
            ran = [(call.id, till.tools[call.name == "pay"](**call.input)) for call in calls]
            said.append({"role": "assistant", "content": reply.content})
            said.append(
                {"role": "user", "content": [{"type": "tool_result", "tool_use_id": i, "content": r} for i, r in ran]}
            )

    with MockApi(Say(calls=[PAY, LOOK], thinking="Hm."), "Not paid") as api:
        debugger = ol.debug(talk, api.anthropic_url)
        debugger.break_on(tool="pay")
        debugger.resume()
        debugger.reject("No.")
    assert (debugger.run.result, till.looked, till.paid, api.faults) == ("Not paid", [7], [], [])
    _, reply, results = api.requests[1].body["messages"]
    assert [block["type"] for block in reply["content"]] == ["thinking", "tool_use", "tool_use"]
    assert [block.get("is_error") for block in results["content"]] == [True, None]


def test_a_stored_response_is_followed_and_written_out_once_it_is_edited(api):
    api.model = ol.ScriptedModel(lambda prompt: "Fine")

    def talk():
        first = http.post(f"{api.url}/responses", json={"model": "m", "input": "One"}).json()
        http.post(f"{api.url}/responses", json={"model": "m", "input": "Two", "previous_response_id": first["id"]})

    run = ol.debug(talk).run.resume()
    assert [message.content for message in run.prompt_at(2).messages] == ["One", "Fine", "Two"]
    assert "previous_response_id" in api.requests[1]
    run.fork(1, messages={0: "Uno"})
    assert "previous_response_id" not in api.requests[2]
    assert [item["role"] for item in api.requests[2]["input"]] == ["user", "assistant", "user"]
    assert api.requests[2]["input"][0]["content"] == "Uno"


def test_a_program_elsewhere_is_forked_by_starting_it_again(api, till):
    with ol.intercept(api.url, read_only=["look"]) as proxy:
        converse(proxy.base_url, till.tools)
        fork = proxy.next_run().wait().fork(2, result="paid nothing")
        again = in_thread(converse, proxy.base_url, till.tools)
        [call] = fork.wait().pending
        assert "already made" in call.message
        fork.supply(call, "paid 40")
        assert (again.result(), till.paid, len(api.requests)) == ("Done: paid nothing", [40], 4)


def test_closing_refuses_what_is_held_and_a_cell_run_again_takes_its_port_back(api):
    port = free_port()
    first = ol.intercept(api.url, paused=True, port=port)
    held = in_thread(ask, first.base_url, HELLO)
    run = first.next_run()
    with ol.intercept(api.url, port=port):
        assert (held.result().status_code, run.outcome) == (400, "cancelled")
    with pytest.raises(ol.InputError, match="base URL"):
        ol.intercept("gemini")


texts = st.text(max_size=12).filter(lambda text: "<think>" not in text)
calls = st.builds(ol.Call, st.sampled_from(["a", "b"]), st.dictionaries(texts, texts | st.integers(0, 9), max_size=2))


@pytest.mark.parametrize("dialect", APIS, ids=lambda api: api.name)
@settings(max_examples=40)
@given(texts, st.lists(calls, max_size=3))
def test_a_decision_survives_being_written_and_streamed(dialect, text, asked):
    decision, reader = ol.Decision(text, labelled(asked)), dialect.reader(Progress())
    for event in dialect.events(dialect.with_decision(dialect.blank_reply("m"), decision), {}):
        if event != "[DONE]":
            reader.add_event(json.loads(json.dumps(event)))
    assert (reader.decision().text, reader.decision().calls) == (text, decision.calls)
    assert dialect.reply_entry(reader.body()).message.calls == decision.calls
