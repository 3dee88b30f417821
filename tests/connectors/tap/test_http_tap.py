import json
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx2
import pytest

import orkas_lab as ol
from tests.analysis.mcp.traffic import answer, call, progress
from tests.connectors.peers import NOTES, free_port, listening

TOKEN = "notes-token-for-tests"
FIRST_EVENT = f": hello\r\n\r\nevent: message\r\ndata: {json.dumps(progress(1, 1)[1])}\r\n\r\n".encode()
LAST_EVENT = "".join(f"data: {line}\n" for line in json.dumps(answer(1)[1], indent=1).splitlines()).encode() + b"\n"


@contextmanager
def tap(url):
    command = [Path(sys.executable).with_name("orkas-lab"), "mcp", "tap", "--trace", "tap.jsonl", "--url", url]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().split()[-1]
        finally:
            process.terminate()


@pytest.fixture
def streaming():
    """A server that holds back the end of its stream until the test lets it go."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.seen.append((self.path, self.headers, self.rfile.read(int(self.headers["content-length"]))))
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.send_header("Mcp-Session-Id", "session-1")
            self.end_headers()
            self.wfile.write(FIRST_EVENT)
            if self.connection.recv(1) if server.waits_for_hang_up else server.go.wait():
                self.wfile.write(LAST_EVENT)
            server.ended.set()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.go, server.ended, server.waits_for_hang_up = [], threading.Event(), threading.Event(), False
        server.url = f"http://127.0.0.1:{server.server_port}/mcp"
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        yield server
        server.go.set()
        server.shutdown()


def test_a_stream_passes_as_it_comes_and_only_under_the_token(streaming):
    body = json.dumps(call(1, token=1)[1]).encode()
    with tap(streaming.url) as address:
        assert address.startswith("http://127.0.0.1:")
        assert httpx2.post(address.rpartition("/")[0] + "/mcp", content=body, timeout=60).status_code == 404
        with httpx2.stream(
            "POST", address, content=body, headers={"Authorization": f"Bearer {TOKEN}"}, timeout=60
        ) as reply:
            received = b""
            for chunk in reply.iter_raw():
                if (received := received + chunk) == FIRST_EVENT:
                    streaming.go.set()
    assert (received, reply.headers["mcp-session-id"]) == (FIRST_EVENT + LAST_EVENT, "session-1")
    ((path, headers, content),) = streaming.seen
    assert (path, headers["authorization"], content) == ("/mcp", f"Bearer {TOKEN}", body)
    trace = ol.load_mcp("tap.jsonl")
    assert list(trace.frames.kind) == ["start", "request", "notification", "response"]
    assert trace.findings().empty
    assert TOKEN not in Path("tap.jsonl").read_text()


def test_a_client_that_hangs_up_cancels_its_call(streaming):
    streaming.waits_for_hang_up = True
    with tap(streaming.url) as address:
        with httpx2.stream("POST", address, json=call(1, token=1)[1], timeout=60) as reply:
            next(reply.iter_raw())
        assert streaming.ended.wait(60)
    assert list(ol.load_mcp("tap.jsonl").calls.status) == ["cancelled"]


def test_a_server_that_is_down_is_named_to_the_host_and_in_the_trace():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with tap(f"http://127.0.0.1:{closed.getsockname()[1]}/mcp") as address:
            reply = httpx2.post(address, json=call(1)[1], timeout=60)
    assert reply.status_code == 502
    assert "Cannot reach the server" in reply.text
    assert list(ol.load_mcp("tap.jsonl").findings().code) == ["unanswered-request"]


def test_a_real_server_in_both_generations_of_the_protocol():
    port = free_port()
    with (
        listening([*NOTES, "--port", str(port)], port, NOTES_TOKEN=TOKEN),
        tap(f"http://127.0.0.1:{port}/mcp") as address,
    ):
        for revision in ("2025-06-18", "2026-07-28"):
            with ol.mcp(address, headers={"Authorization": f"Bearer {TOKEN}"}, protocol_version=revision) as notes:
                notes.call("reindex", {"seconds": 0.01}, on_chunk=id)
    trace = ol.load_mcp("tap.jsonl")
    calls = trace.calls[trace.calls.method == "tools/call"]
    assert list(calls.status) == ["ok", "ok"]
    assert calls.connection.nunique() == 2
    assert list(trace.findings().message) == []
