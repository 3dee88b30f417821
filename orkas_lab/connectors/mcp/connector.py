"""The connector to one MCP server."""

import asyncio
import inspect
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, ExitStack
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any, Unpack

from orkas_lab import background
from orkas_lab.connectors.base import Connector
from orkas_lab.connectors.contract import Capabilities, Operation, Options, Request, StaleConnectionError
from orkas_lab.connectors.mcp.config import Server
from orkas_lab.connectors.mcp.frames import Cause, FrameRouter
from orkas_lab.connectors.mcp.results import tool_result
from orkas_lab.connectors.recorder import notify
from orkas_lab.connectors.trace import Direction
from orkas_lab.errors import InputError, ToolError
from orkas_lab.gateway.defaults import defaults_of

if TYPE_CHECKING:
    from orkas_lab.connectors.mcp.session import Session
    from orkas_lab.connectors.process import Child

Json = dict[str, Any]
Ask = Callable[[str, Json], Any]
"""Takes a server's question and the schema of its answer. Returns the answer, or None to decline."""

REVISIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", "2026-07-28")
SIGN_IN_SECONDS = 330.0

_ANY_REQUEST = Operation("request")
_LOOKING_AROUND = {
    "ping",
    "server/discover",
    "tools/list",
    "prompts/list",
    "resources/list",
    "resources/templates/list",
}


class McpConnector(Connector):
    multiplexes = True
    records_frames = True
    protocol_versions = REVISIONS
    reading_methods = frozenset({*_LOOKING_AROUND, "resources/read", "prompts/get", "completion/complete"})

    def __init__(
        self,
        server: Server,
        *,
        auth: Any = None,
        protocol_version: str | None = None,
        ask: Ask | None = None,
        **options: Unpack[Options],
    ) -> None:
        if protocol_version not in (None, *REVISIONS):
            raise InputError(f"protocol_version is one of {', '.join(REVISIONS)}, not {protocol_version!r}.")
        if auth is not None and not server.url:
            raise InputError("auth is for a URL. A command takes its credentials in env.")
        if auth == "oauth":
            auth = import_module("mcp.client.oauth").BrowserAuth("Orkas Lab")
        elif isinstance(auth, str):
            raise InputError(
                'auth is "oauth" or an httpx2.Auth. A token goes in headers={"Authorization": "Bearer ..."}.'
            )
        if type(auth).__name__ == "BrowserAuth":
            options.setdefault("connect_timeout", SIGN_IN_SECONDS)
        super().__init__(server.name, target=server.target, **options)
        self.trace_fields = {"protocol": "mcp", "transport": "http" if server.url else "stdio"}
        self._server, self._auth, self._wanted, self._ask = server, auth, protocol_version, ask
        self._router = FrameRouter(self)
        self._session: Session | None = None
        self._child: Child | None = None
        self._skip_discovery = self._died_on_discovery = False

    def request(self, method: str, params: Mapping[str, Any] | None = None, *, timeout: float | None = None) -> Json:
        """Send any MCP request as given, and return its result as it came."""
        return background.wait(self.arequest(method, params, timeout=timeout))

    async def arequest(
        self, method: str, params: Mapping[str, Any] | None = None, *, timeout: float | None = None
    ) -> Json:
        if method not in _LOOKING_AROUND:
            self._require_allowed(str((params or {}).get("name")) if method == "tools/call" else method)
        return await self._dispatch(method, params, timeout, raw=True)  # type: ignore[no-any-return]

    def resources(self) -> list[Json]:
        return self._list("resources/list", "resources")

    def resource_templates(self) -> list[Json]:
        return self._list("resources/templates/list", "resourceTemplates")

    def read_resource(self, uri: str) -> list[Json]:
        return list(self.request("resources/read", {"uri": uri})["contents"])

    def prompts(self) -> list[Json]:
        return self._list("prompts/list", "prompts")

    def get_prompt(self, name: str, arguments: Mapping[str, str] | None = None) -> list[Json]:
        return list(self.request("prompts/get", {"name": name, "arguments": dict(arguments or {})})["messages"])

    def record(self, direction: Direction, raw: bytes | str) -> None:
        self._router.aside(direction, raw)

    async def connect(self) -> None:
        try:
            await self._open()
        except ToolError:
            if not self._died_on_discovery:
                raise
            await self.disconnect()
            self.recorder.start(self.target, server=self.name, **self.trace_fields)
            await self._open()
        session, before = self._live, self.link.known
        self._router.revision = session.revision
        self._skip_discovery = not session.is_stateless
        if before and (before.protocol_version, before.details) != (session.revision, session.describe()):
            self.link.expire()
        await session.follow_changes(self.link.expire)

    async def disconnect(self) -> None:
        session, self._session = self._session, None
        if session:
            await session.close()

    async def handshake(self) -> Capabilities:
        session = self._live
        await session.follow_changes(self.link.expire)
        with self._router.listing() as listing, self._explained("tools/list", listing):
            tools = await session.tools()
        details = session.describe()
        return Capabilities.of(
            *map(_operation, tools),
            protocol_version=session.revision,
            peer_version=details["serverInfo"].get("version"),
            details=details,
        )

    def prepare(self, request: Request) -> None:
        if request.raw and (problems := _ANY_REQUEST.problems(request.arguments)):
            raise InputError(f"{request.operation} was not sent. {problems[0]}")

    async def send(self, request: Request) -> None:
        """The SDK sends and waits in one call, so the answer is here already when `receive` reads it."""
        method, params = request.operation, request.arguments
        if not request.raw:
            method, params = "tools/call", {"name": method, "arguments": params}
        wants_progress = request.on_chunk or (request.call and method == "tools/call")
        on_progress = partial(notify, request.on_chunk) if wants_progress else None
        with self._router.calling(request) as cause, self._explained(request.operation, cause):
            request.state = await self._live.request(method, params, on_progress)

    async def receive(self, request: Request) -> Any:
        return request.state if request.raw else tool_result(request.state)

    async def health_check(self) -> bool:
        with self._explained("the health check", Cause()):
            await self._live.ping()
        return True

    @property
    def _live(self) -> "Session":
        if self._session is None:
            raise StaleConnectionError(f"{self.name} lost its connection.")
        return self._session

    def _explained(self, doing: str, cause: Cause) -> AbstractContextManager[None]:
        from orkas_lab.connectors.mcp.failures import explained

        return explained(self.name, doing, cause, self._child, self.settings.verbose_errors)

    async def _open(self) -> None:
        self._died_on_discovery = False
        with self._router.opening() as opening:
            session = await self._start()
            skip_discovery, self._skip_discovery = self._skip_discovery, False
            try:
                with self._explained("the handshake", opening):
                    await session.negotiate(self._wanted, skip_discovery=skip_discovery, child=self._child)
            except ToolError:
                if not self._child or not self._child.ended.done():
                    raise
                # Some older servers exit on a request that they do not know.
                self._skip_discovery = self._died_on_discovery = not skip_discovery and not self._wanted
                raise ToolError(f"{self.name} ({self.target}) did not start: it {self._child.obituary}") from None

    async def _start(self) -> "Session":
        server, router = self._server, self._router
        inbox: asyncio.Queue[Json | None] = asyncio.Queue()

        def on_line(line: bytes) -> None:
            for message in router.received(line) if line and not line.isspace() else ():
                inbox.put_nowait(message)

        self._child = None
        if server.command:
            self._child = await self.spawn(server.command, env=server.environment(), cwd=server.cwd, on_line=on_line)
            self._child.ended.add_done_callback(lambda _: inbox.put_nowait(None))
        # The SDK takes a second to import: let the server start, and other agents run, in the meantime.
        transports, sessions, _ = await asyncio.to_thread(_load_sdk)
        if self._child:
            streams = transports.stdio_streams(self._child, inbox, router)
        else:
            streams = transports.http_streams(server.url, server.headers, lambda: self.credentials, self._auth, router)
        session: Session = sessions.Session(self.name, self._elicit)
        self._session = session
        await session.open(streams, on_end=lambda: self.link.lose("lost its connection."))
        return session

    async def _elicit(self, params: Json) -> Json:
        """Put the server's question to `ask`, or else to whoever reviews the run."""
        cause = self._router.likely_cause()
        request = cause.request if cause else None
        ask = self._ask or (request.call.ask if request and request.call else None)
        if ask is None:
            return {"action": "cancel"}
        schema = params.get("requestedSchema") or {"type": "object", "properties": {}}
        message = params["message"] + (f"\n{params['url']}" if params.get("mode") == "url" else "")
        with ExitStack() as pauses:
            # A server over stdio does not say which call is asking, and may not serve the others meanwhile.
            for one, clock in self.link.in_flight.items():
                if one is request or self._child:
                    pauses.enter_context(clock.paused())
            is_async = inspect.iscoroutinefunction(ask)
            answer = await (ask(message, schema) if is_async else asyncio.to_thread(ask, message, schema))
        if answer is None:
            return {"action": "decline"}
        if params.get("mode") == "url":
            return {"action": "accept"}
        if not isinstance(answer, Mapping):
            raise ToolError(f"The answer to {self.name}'s question must be a dict, not a {type(answer).__name__}.")
        return {"action": "accept", "content": defaults_of(schema) | dict(answer)}

    def _list(self, method: str, key: str) -> list[Json]:
        from orkas_lab.connectors.mcp.session import all_pages

        if method.partition("/")[0] not in self.capabilities().details["capabilities"]:
            return []
        return background.wait(all_pages(partial(self.arequest, method), key))


def _load_sdk() -> list[Any]:
    return [import_module(f"orkas_lab.connectors.mcp.{part}") for part in ("transports", "session", "failures")]


def _operation(tool: Json) -> Operation:
    read_only = tool.get("annotations", {}).get("readOnlyHint") is True
    description = tool.get("description") or tool.get("title", "")
    return Operation(tool["name"], description, tool["inputSchema"], "read" if read_only else "write", details=tool)
