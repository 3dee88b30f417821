import asyncio
import json
import threading
from contextlib import contextmanager

import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect
from websockets.sync.server import serve

import orkas_lab as ol
from orkas_lab import background
from tests.shop import eventually


@ol.tool(effect="read")
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


def count(n: int):
    yield from range(n)


async def fail(how: str):
    raise {"plain": ValueError, "transient": ol.TransientError, "unknown": TimeoutError, "exit": SystemExit}[how]("no")


@pytest.fixture
def pair(closing):
    def make(served, **options):
        server = closing(ol.serve(served))
        return server, closing(ol.websocket(server.url, token=server.token, **options))

    return make


@contextmanager
def foreign_peer(handler):
    with serve(handler, "127.0.0.1", 0) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"ws://127.0.0.1:{server.socket.getsockname()[1]}"


def dial(server):
    return connect(server.url, additional_headers={"Authorization": f"Bearer {server.token}"})


def message(intent, payload=None):
    return ol.Message.new(intent, payload, source="test", destination="peer").encode()


def messages(connector):
    return [json.loads(frame["raw"]) for frame in connector.frames if "_to_" in frame["direction"]]


@pytest.mark.parametrize("format", ["json", "msgpack"])
def test_calls_and_chunks(pair, format):
    _, peer = pair([add, count], format=format)
    assert peer.call("add", {"a": 1, "b": 2}) == 3
    chunks = []
    assert peer.call("count", {"n": 3}, on_chunk=chunks.append) == chunks == [0, 1, 2]
    assert peer.call("count", {"n": 0}) == [] and peer.healthy()
    query, response, call, result, *_ = messages(peer)
    assert (query["intent"], response["intent"]) == ("capability.query", "capability.response")
    assert call["envelope"]["time_ns"] <= result["envelope"]["received_ns"] <= result["envelope"]["time_ns"]
    operations = peer.capabilities().operations
    assert [(one.description, one.effect) for one in operations.values()] == [
        ("Add two numbers.", "read"),
        ("", "write"),
    ]
    assert ol.load_mcp(peer).findings().empty


def test_one_agent_asks_another_and_their_runs_are_linked(pair):
    helper = ol.Agent(ol.ScriptedModel([ol.Call("add", {"a": 2, "b": 3}), "It is 5."]), [add], journal="helper.db")
    _, peer = pair(helper)
    run = ol.Agent(ol.ScriptedModel([ol.Call("ask", {"task": "2 + 3?"}), "Done"]), [peer], grant=["ask"]).run("Go")
    assert run.steps[0].calls[0].result == "It is 5."
    [served] = ol.Journal("helper.db").runs()
    assert served.events[0].parent_trace_id == run.id


def test_a_served_agent_that_waits_for_a_person_is_no_answer(pair):
    _, peer = pair(ol.Agent(ol.ScriptedModel([ol.Call("add", {"a": 2, "b": 3})]), [ol.tool(add, effect="write")]))
    with pytest.raises(ol.OutcomeUnknownError, match="waits for a person"):
        peer.call("ask", {"task": "Go"})


@pytest.mark.parametrize(
    ("how", "kind"),
    [
        ("plain", ol.ToolError),
        ("transient", ol.TransientError),
        ("unknown", ol.OutcomeUnknownError),
        ("exit", ol.ToolError),
    ],
)
def test_a_failure_keeps_its_meaning(pair, how, kind):
    with pytest.raises(ol.ToolError, match="no") as caught:
        pair([fail])[1].call("fail", {"how": how})
    assert type(caught.value) is kind


def test_a_token_is_required(pair, closing):
    server, _ = pair([add])
    for token in (None, "not-the-token"):
        with pytest.raises(ol.ToolError, match="401"):
            closing(ol.websocket(server.url, token=token)).capabilities()
    assert server.token not in repr(server)


def test_operations_are_sent_again_only_when_they_change(pair):
    server, peer = pair([add])
    peer.capabilities()
    asyncio.run(peer.disconnect())
    assert peer.call("add", {"a": 1, "b": 1}) == 2
    offers = [one["payload"]["operations"] for one in messages(peer) if one["intent"] == "capability.response"]
    assert [offer is None for offer in offers] == [False, True]
    server.offer([count])
    eventually(lambda: list(peer.capabilities().operations) == ["count"])


def test_giving_up_cancels_a_read_but_not_a_write(pair):
    gate, log = asyncio.Event(), []

    async def wait(label: str):
        log.append(f"{label} began")
        try:
            await gate.wait()
            log.append(f"{label} finished")
        finally:
            log.append(f"{label} ended")

    _, peer = pair([ol.tool(wait, name=effect, effect=effect) for effect in ("write", "read")])
    calls = [background.submit(peer.acall(effect, {"label": effect})) for effect in ("write", "read")]
    eventually(lambda: len(log) == 2)
    for call in calls:
        call.cancel()
    eventually(lambda: "read ended" in log)
    background.loop().call_soon_threadsafe(gate.set)
    eventually(lambda: "write finished" in log)
    assert "read finished" not in log


def test_a_peer_that_goes_away_and_comes_back(pair, closing):
    began = threading.Event()

    @ol.tool(effect="read")
    async def hang():
        began.set()
        await asyncio.Event().wait()

    server, peer = pair([hang, add])
    call = background.submit(peer.acall("hang"))
    assert began.wait(60)
    server.close()
    with pytest.raises(ol.OutcomeUnknownError, match="closed the connection"):
        call.result()
    closing(ol.serve([add], port=int(server.url.rpartition(":")[2]), token=server.token))
    assert peer.call("add", {"a": 1, "b": 1}) == 2


def test_the_server_drops_a_repeat_and_refuses_what_is_out_of_turn(pair):
    ran = []
    server, _ = pair([ol.tool(lambda: ran.append(1), name="note")])
    call = {"operation": "note"}
    with dial(server) as socket:
        repeated = message("operation.call", call)
        for sent, intent in [
            ([message("operation.call", call)], "operation.error"),
            ([message("capability.query", {"protocol_version": "1"})], "capability.response"),
            ([repeated], "operation.result"),
            ([repeated, message("health.query")], "health.response"),
            ([message("operation.call", [1])], "operation.error"),
            ([message("operation.call", call | {"arguments": {"extra": 1}})], "operation.error"),
        ]:
            for data in sent:
                socket.send(data)
            assert ol.Message.decode(socket.recv()).intent == intent
        socket.send("hello")
        with pytest.raises(ConnectionClosed, match="not an Orkas Lab message"):
            socket.recv()
    assert ran == [1]


def test_the_client_drops_repeats_behind_a_relay_that_decodes_no_payload(pair, closing):
    server, _ = pair([count])

    def relay_twice(client):
        with dial(server) as onward:
            for data in client:
                onward.send(ol.Message.decode(data).encode())
                more = True
                while more:
                    reply = ol.Message.decode(onward.recv())
                    client.send(reply.encode())
                    client.send(reply.encode())
                    more = reply.envelope.more

    with foreign_peer(relay_twice) as url, ol.websocket(url, format="msgpack") as peer:
        assert peer.call("count", {"n": 3}) == [0, 1, 2]
        assert peer.healthy()


def test_a_version_mismatch_names_both():
    def newer(socket):
        for data in socket:
            offer = {"protocol_version": "2", "operations": "in another shape"}
            socket.send(ol.Message.decode(data).reply("capability.response", offer).encode())

    with foreign_peer(newer) as url, pytest.raises(ol.ToolError, match="version 2, and this side speaks 1"):
        ol.websocket(url).capabilities()
