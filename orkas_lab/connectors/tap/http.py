"""The tap for a Streamable HTTP server: a loopback proxy to that one address."""

import secrets
import signal
from collections.abc import Callable
from contextlib import aclosing, suppress
from functools import partial
from pathlib import Path
from typing import Any

import anyio
import httpx2
import msgspec
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse
from starlette.types import Receive, Scope, Send

from orkas_lab.connectors import loopback
from orkas_lab.connectors.tap.bodies import Body, Head, head_of
from orkas_lab.connectors.tap.recorder import Recorder
from orkas_lab.errors import InputError
from orkas_lab.journal.masking import mask_text

_SESSION_HEADER = "mcp-session-id"


class HttpTap:
    """The token is the path, because the Authorization header belongs to the server."""

    def __init__(self, url: httpx2.URL, token: str, recorder: Recorder, start: Callable[[], str]) -> None:
        self._url, self._path, self._recorder, self._start = url, f"/{token}".encode(), recorder, start
        self._client = loopback.forwarding_client()
        self._connections: dict[str, str] = {}
        self._greeted: set[str] = set()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not secrets.compare_digest(scope["raw_path"].removesuffix(b"/"), self._path):
            await PlainTextResponse("Use the address that the tap printed.", 404)(scope, receive, send)
            return
        request = Request(scope, receive)
        with suppress(ClientDisconnect):
            await self._exchange(request, await request.body(), send)

    async def _exchange(self, request: Request, content: bytes, send: Send) -> None:
        loopback.guard_headers(request.headers.raw)
        head = head_of(content)
        connection = self._connection(request, head)
        if content:
            self._recorder.record("client_to_server", content, connection)
        elif request.method == "DELETE":
            self._recorder.record("close", b"DELETE", connection)
        body = Body(self._recorder, connection, head)
        async with anyio.create_task_group() as tasks:

            async def watch_for_hang_up() -> None:
                await request.receive()
                if not body.is_complete and head.method is not None and head.id is not None:
                    self._recorder.record("abandon", msgspec.json.encode(head.id), connection)
                tasks.cancel_scope.cancel()

            tasks.start_soon(watch_for_hang_up)
            try:
                await self._forward(request, content, body, send)
            except httpx2.HTTPError as error:
                problem = mask_text(f"Cannot reach the server: {str(error) or type(error).__name__}")
                self._recorder.record("stderr", problem.encode(errors="replace"), connection)
                body.is_complete = True
                if body.status is None:
                    await PlainTextResponse(problem, 502)(request.scope, request.receive, send)
            tasks.cancel_scope.cancel()

    async def _forward(self, request: Request, content: bytes, body: Body, send: Send) -> None:
        headers = loopback.onward_headers(request.headers.raw)
        url = self._url.copy_merge_params(request.url.query) if request.url.query else self._url
        outgoing = httpx2.Request(request.method, url, headers=headers, content=content)
        outgoing.extensions["timeout"] = self._client.timeout.as_dict()
        async with aclosing(await self._client.send(outgoing, stream=True)) as response:
            if session := response.headers.get(_SESSION_HEADER):
                self._connections[session] = body.connection
            if response.is_success:
                self._greeted.add(body.connection)
            body.begin(response)
            kept = loopback.returned_headers(response)
            await send({"type": "http.response.start", "status": response.status_code, "headers": kept})
            async for chunk in response.aiter_raw():
                body.feed(chunk)
                await send({"type": "http.response.body", "body": chunk, "more_body": True})
            body.end()
        await send({"type": "http.response.body"})

    def _connection(self, request: Request, head: Head) -> str:
        """Clients are told apart by their session. Without one, a request belongs to its program's last handshake."""
        session = request.headers.get(_SESSION_HEADER)
        key = session or f"program {request.headers.get('user-agent')}"
        known = self._connections.get(key)
        if known is None or (head.method in ("initialize", "server/discover") and known in self._greeted):
            known = self._connections[key] = self._start()
        return known


def tap_http(
    url: str, target: str, port: int, token: str, path: Path, name: str, announce: Callable[[str], Any]
) -> None:
    """Serve until interrupted. `target` is the URL as it may be recorded. `announce` is given the host's address."""
    try:
        address = httpx2.URL(url)
    except httpx2.InvalidURL as error:
        raise InputError(f"The server's address cannot be used: {error}.") from None
    listener = loopback.listen(port, "--port")
    recorder = Recorder(path)
    server = loopback.quiet_server(HttpTap(address, token, recorder, partial(recorder.start, target, name, "http")))
    # Uvicorn raises the signal again once it has stopped, and the last frames must still be written.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt):
            announce(f"http://127.0.0.1:{listener.getsockname()[1]}/{token}")
            server.run([listener])
    finally:
        recorder.close()
