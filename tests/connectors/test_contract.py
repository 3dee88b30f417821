"""What every connector gets, seen through one that a user might write."""

import asyncio
import json
import sys
import time
from itertools import pairwise
from pathlib import Path

import pytest

import orkas_lab as ol
from orkas_lab import background
from tests.connectors.peers import is_gone
from tests.shop import eventually

NUMBER = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}


class Peer(ol.Connector):
    operations = (ol.Operation("double", schema=NUMBER, effect="read"), ol.Operation("hold"), ol.Operation("fail"))

    def __init__(self, *, refusals=0, says=None, **options):
        super().__init__("peer", **{"backoff": 0} | options)
        self.refusals, self.says = refusals, says or {}
        self.attempts, self.sent = [], []
        self.handshakes = self.disconnects = self.active = self.most_active = 0
        self.gate = asyncio.Event()
        self.well = True

    async def connect(self):
        self.attempts.append((time.monotonic(), self.credentials))
        await asyncio.sleep(0)
        if len(self.attempts) <= self.refusals:
            raise ConnectionRefusedError("not up yet")

    async def disconnect(self):
        self.disconnects += 1

    async def handshake(self):
        self.handshakes += 1
        return ol.Capabilities.of(*self.operations, **self.says)

    async def send(self, request):
        self.sent.append(request)
        self.active += 1
        self.most_active = max(self.most_active, self.active)

    async def receive(self, request):
        try:
            await (self.gate.wait() if request.operation == "hold" else asyncio.sleep(0))
        finally:
            self.active -= 1
        if request.operation == "fail":
            raise ol.ToolError("It refused.")
        return 2 * request.arguments.get("n", 0)

    async def health_check(self):
        return self.well

    def release(self):
        background.loop().call_soon_threadsafe(self.gate.set)


class Multiplexer(Peer):
    multiplexes = True


class Shouter(ol.Connector):
    """Only the five methods, over a program that answers line by line."""

    operations = (ol.Operation("shout", effect="read"),)
    script = "import sys\nfor line in sys.stdin: sys.exit('bad word') if 'die' in line else print(line.upper(), end='')"

    async def connect(self):
        self.child = await self.spawn([sys.executable, "-uS", "-c", self.script])

    async def disconnect(self):
        pass

    async def send(self, request):
        await self.child.send(request.arguments["text"].encode() + b"\n")

    async def receive(self, request):
        return (await self.child.readline()).decode()

    async def health_check(self):
        await self.child.send(b"ok\n")
        return await self.child.readline() == b"OK"


def together(*calls):
    async def gather():
        return await asyncio.gather(*calls, return_exceptions=True)

    return asyncio.run(gather())


def test_five_methods_make_a_tool_whose_dead_peer_is_restarted(closing):
    shouter = closing(Shouter())
    run = ol.Agent(ol.ScriptedModel([ol.Call("shout", {"text": "hi"}), "Done"]), [shouter]).run("Shout")
    assert run.steps[0].calls[0].result == "HI"
    with pytest.raises(ol.OutcomeUnknownError, match=r"(?s)exited with code 1.*bad word"):
        shouter.call("shout", {"text": "die"})
    assert shouter.call("shout", {"text": "again"}) == "AGAIN"
    assert shouter.healthy()


def test_concurrent_connects_make_one_connection():
    peer = Multiplexer()
    results = together(*(peer.connect() for _ in range(5)), *(peer.acall("double", {"n": n}) for n in range(3)))
    assert results == [None] * 5 + [0, 2, 4]
    assert (len(peer.attempts), peer.handshakes) == (1, 1)


def test_a_peer_that_cannot_multiplex_gets_one_request_at_a_time():
    peer = Peer()
    assert together(*(peer.acall("double", {"n": n}) for n in range(9))) == list(range(0, 18, 2))
    assert peer.most_active == 1


def test_a_full_buffer_pauses_dispatch():
    peer = Multiplexer(max_pending=3)
    calls = [background.submit(peer.acall("hold")) for _ in range(8)]
    eventually(lambda: peer.metrics()["waiting"] == 5 and len(peer.sent) == 3)
    assert peer.metrics()["buffer_level"] == 1
    peer.release()
    assert [call.result() for call in calls] == [0] * 8
    assert (peer.most_active, peer.metrics()["buffer_level"]) == (3, 0)


def test_the_handshake_is_reused_on_reconnecting_until_it_is_old():
    for ttl, handshakes in ((300, 1), (0, 2)):
        peer = Peer(capabilities_ttl=ttl)
        peer.call("double", {"n": 1})
        asyncio.run(peer.disconnect())
        peer.call("double", {"n": 1})
        assert (len(peer.attempts), peer.disconnects, peer.handshakes) == (2, 1, handshakes)


def test_each_call_is_checked_against_the_handshake():
    peer = Peer()
    with pytest.raises(ol.InputError, match=r"double was not sent.*integer"):
        peer.call("double", {"n": "two"})
    with pytest.raises(ol.InputError, match=r"no operation 'triple'. It offers: double, hold, fail"):
        peer.call("triple")
    assert peer.sent == []
    peer.operations = (ol.Operation("triple"),)
    assert peer.call("triple") == 0


def test_a_version_mismatch_names_both_versions_and_is_not_retried():
    peer = Peer(says={"protocol_version": "3"})
    peer.protocol_versions = ("1", "2")
    with pytest.raises(ol.ToolError, match="speaks protocol version 3, and this side speaks 1, 2"):
        peer.call("hold")
    assert (len(peer.attempts), peer.disconnects) == (1, 1)


def test_allowed_operations_hide_and_refuse_the_rest():
    peer = Peer(allowed_operations=["double"])
    with pytest.raises(ol.InputError, match="allowed_operations"):
        peer.call("fail")
    with pytest.raises(ol.InputError, match="allowed_operations"):
        peer.tool("fail")
    assert [tool.name for tool in asyncio.run(peer.list_tools())] == ["double"]
    assert asyncio.run(Peer(allowed_operations=[]).list_tools()) == []
    assert peer.sent == []


def test_connecting_is_retried_with_backoff_and_fresh_credentials():
    tokens = iter("abc")
    peer = Peer(refusals=2, backoff=0.01, refresh_credentials=lambda: {"Token": next(tokens)})
    assert peer.call("double", {"n": 2}) == 4
    times, credentials = zip(*peer.attempts, strict=True)
    assert [one["Token"] for one in credentials] == ["a", "b", "c"]
    first, second = (later - earlier for earlier, later in pairwise(times))
    assert first >= 0.009 and second >= 0.019


def test_retries_do_not_multiply():
    peer = Peer()
    double = peer.tool("double", backoff=0)
    peer.close()
    peer.refusals, peer.attempts = 99, []
    run = ol.Agent(ol.ScriptedModel([ol.Call("double", {"n": 1}), "Done"]), [double]).run("Go")
    assert "tried 3 times: ConnectionRefusedError" in run.steps[0].calls[0].error["message"]
    assert len(peer.attempts) == 3


def test_only_the_gateway_retries_an_operation():
    peer = Multiplexer(timeout=0.02)
    with pytest.raises(ol.OutcomeUnknownError, match=r"did not answer hold within 0.02 s"):
        peer.call("hold")
    assert len(peer.sent) == 1
    ol.Agent(ol.ScriptedModel([ol.Call("hold", {}), "Done"]), [peer.tool("hold", effect="read", backoff=0)]).run("Go")
    assert len(peer.sent) == 1 + 3


def test_the_shorter_timeout_wins():
    peer = Peer()
    assert (peer.settings.connect_timeout, peer.settings.timeout) == (30, 60)
    for tool in (peer.tool("double", timeout=20), peer.tool("double", timeout=900), peer):
        ol.Agent(ol.ScriptedModel([ol.Call("double", {"n": 1}), "Done"]), [tool]).run("Go")
    peer.call("double", {"n": 1}, timeout=5)
    assert [request.timeout for request in peer.sent] == [20, 60, 60, 5]


def test_a_timeout_drops_a_link_on_which_the_late_answer_would_be_misread():
    peer = Peer()
    with pytest.raises(ol.OutcomeUnknownError):
        peer.call("hold", timeout=0.01)
    assert peer.call("double", {"n": 4}) == 8
    assert (len(peer.attempts), peer.disconnects) == (2, 1)


def test_a_connection_that_never_opens_times_out():
    class Stuck(Peer):
        async def connect(self):
            await self.gate.wait()

    peer = Stuck(connect_timeout=0.02)
    with pytest.raises(ol.ToolError, match=r"did not connect within 0.02 s"):
        peer.call("hold")
    assert peer.disconnects == 1


def test_closing_fails_what_is_in_flight():
    peer = Multiplexer()
    call = background.submit(peer.acall("hold"))
    eventually(lambda: peer.sent)
    peer.close()
    with pytest.raises(ol.OutcomeUnknownError, match="closed from this side"):
        call.result()


def test_an_answer_that_came_before_the_loss_outlasts_a_stall_of_the_loop():
    class Stalled(Peer):
        async def receive(self, request):
            self.link.lose("hung up.")
            for _ in range(3):
                time.sleep(0.06)  # As when the machine is busy with something else.
                await asyncio.sleep(0)
            return "done"

    assert Stalled().call("hold") == "done"


@pytest.mark.parametrize("options", [{"says": {"rate_limit": 100}}, {"says": {"rate_limit": 1e6}, "rate_limit": 100}])
def test_the_lower_rate_limit_spaces_requests(options):
    peer = Multiplexer(**options)
    started = time.monotonic()
    together(*(peer.acall("double", {"n": 1}) for _ in range(6)))
    assert time.monotonic() - started >= 0.049


def test_health_is_the_peers_own_answer():
    peer = Peer()
    assert peer.healthy() and asyncio.run(peer.health_check())
    peer.well = False
    assert not peer.healthy()
    down = Peer(refusals=99)
    assert not down.healthy()
    assert "not up yet" in down.health_problem


def test_hooks_and_metrics_see_each_request_and_a_failing_hook_fails_nothing(caplog):
    responses = []
    peer = Peer(on_request=lambda request: 1 / 0, on_response=responses.append)
    assert peer.metrics()["error_rate"] is None
    together(*(peer.acall("double", {"n": 1}) for _ in range(3)), peer.acall("fail"))
    assert [(one.result, one.error and str(one.error)) for one in responses] == [(2, None)] * 3 + [
        (None, "It refused.")
    ]
    assert caplog.text.count("ZeroDivisionError") == 4
    metrics = peer.metrics()
    assert (metrics["requests"], metrics["errors"], metrics["error_rate"]) == (4, 1, 0.25)
    assert metrics["latency_ms"]["max"] == 1000 * max(one.seconds for one in responses)


def test_errors_show_frames_only_when_asked():
    [plain, verbose] = together(*(Peer(verbose_errors=on).acall("fail", {"note": "details"}) for on in (False, True)))
    assert str(plain) == "It refused."
    assert '"note":"details"' in str(verbose)


def test_a_trace_is_private_masked_and_versioned():
    with Peer(trace="traces/peer.jsonl") as peer:
        peer.call("double", {"n": 1, "password": "hunter2hunter2"})
    path = Path("traces/peer.jsonl")
    frames = [json.loads(line) for line in path.read_text().splitlines()]
    assert frames == peer.frames
    assert [frame["direction"] for frame in frames] == ["start", "client_to_server", "server_to_client", "close"]
    assert frames[0]["format"] == 1
    assert "hunter2" not in path.read_text()
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_trace_never_overwrites_another_file():
    Path("notes.txt").write_text("mine")
    with pytest.raises(ol.InputError, match="something other than a trace"):
        Peer(trace="notes.txt")
    assert Path("notes.txt").read_text() == "mine"


def test_a_program_started_by_a_failed_connect_is_stopped():
    class HalfOpen(Shouter):
        async def connect(self):
            self.pid = int(await (await self.spawn(["sh", "-c", "echo $$; exec cat"])).readline())
            raise ol.ToolError("No luck.")

    connector = HalfOpen()
    with pytest.raises(ol.ToolError, match="No luck"):
        connector.capabilities()
    assert is_gone(connector.pid)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"timout": 3}, "timout is not an option"),
        ({"timeout": 0}, "above 0"),
        ({"timeout": None}, "above 0"),
        ({"connect_retries": -1}, "at least 0"),
        ({"allowed_operations": "double"}, "list of names"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ol.InputError, match=message):
        Peer(**options)
