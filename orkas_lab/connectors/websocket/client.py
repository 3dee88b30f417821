"""The connector to another agent."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Unpack

import msgspec
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.protocol import State

from orkas_lab.arguments import explains_arguments
from orkas_lab.connectors.base import Connector
from orkas_lab.connectors.contract import (
    MAX_MESSAGE_BYTES,
    TOO_LARGE,
    Capabilities,
    Operation,
    Options,
    Request,
    StaleConnectionError,
    version_mismatch,
)
from orkas_lab.connectors.credentials import guard_url, guard_values
from orkas_lab.connectors.http_failures import status_failure
from orkas_lab.connectors.link import detached
from orkas_lab.connectors.message import PROTOCOL_VERSION, Format, Message, RecentIds
from orkas_lab.connectors.recorder import notify
from orkas_lab.connectors.trace import Direction
from orkas_lab.connectors.websocket import protocol
from orkas_lab.errors import InputError, OutcomeUnknownError

Replies = asyncio.Queue[Message | None]
"""The replies to one message. None means that the connection has ended."""


@explains_arguments
class WebSocketConnector(Connector):
    """The tools or the agent that `serve` offers at a ws:// or wss:// URL."""

    multiplexes = True
    records_frames = True

    def __init__(
        self,
        url: str,
        name: str = "peer",
        *,
        token: str | None = None,
        headers: Mapping[str, str] | None = None,
        format: Format = "json",
        source: str = "orkas-lab",
        **options: Unpack[Options],
    ) -> None:
        if format not in ("json", "msgpack"):
            raise InputError(f'format is "json" or "msgpack", not {format!r}.')
        super().__init__(name, target=guard_url(url, "ws", "wss"), **options)
        self.trace_fields = {"protocol": "orkas"}
        self._url, self._format, self._source = url, format, source
        self._headers = guard_values(
            {**(headers or {}), **({"Authorization": f"Bearer {token}"} if token else {})}, "headers"
        )
        self._socket: ClientConnection | None = None
        self._awaited: dict[str, Replies] = {}
        self._seen = RecentIds()
        self._digest: str | None = None
        self._operations: list[Operation] = []

    async def connect(self) -> None:
        try:
            self._socket = await connect(
                self._url,
                additional_headers=self._headers | self.credentials,
                max_size=MAX_MESSAGE_BYTES,
                compression=None,
                open_timeout=None,
                close_timeout=1,
            )
        except InvalidStatus as error:
            raise status_failure(error.response.status_code, self.name) from None
        self._reader = detached(self._read(self._socket))
        self.link.expire()  # Each connection opens with a query. The operations come again only if they have changed.

    async def disconnect(self) -> None:
        socket, self._socket = self._socket, None
        if socket:
            await socket.close()
            await self._reader

    async def handshake(self) -> Capabilities:
        answer = await self._ask(protocol.QUERY, protocol.Query(PROTOCOL_VERSION, self._digest))
        if (theirs := protocol.read(answer, protocol.Version).protocol_version) != PROTOCOL_VERSION:
            raise version_mismatch(self.name, theirs, [PROTOCOL_VERSION])
        offer = protocol.read(answer, protocol.Offer)
        if offer.operations is not None:
            self._operations = [Operation(**msgspec.structs.asdict(one)) for one in offer.operations]
            self._digest = offer.digest
        return Capabilities.of(
            *self._operations, protocol_version=theirs, rate_limit=offer.rate_limit, peer_version=offer.version
        )

    def prepare(self, request: Request) -> None:
        call = request.call
        trace = {"trace_id": call.run_id, "span_id": f"{call.step}.{call.index}"} if call else {}
        request.state = self._new(protocol.CALL, protocol.Call(request.operation, request.arguments), **trace)

    async def send(self, request: Request) -> None:
        await self._post(request.state)

    async def receive(self, request: Request) -> Any:
        sent: Message = request.state
        chunks, size = [], 0
        try:
            while (reply := await self._reply_to(sent)).envelope.more:
                if (size := size + len(reply.encoded_payload)) > MAX_MESSAGE_BYTES:
                    self._cancel(sent)
                    raise OutcomeUnknownError(f"{self.name} {TOO_LARGE}.")
                chunks.append(reply.payload)
                notify(request.on_chunk, chunks[-1])
        except asyncio.CancelledError:
            self._cancel(sent)
            raise
        finally:
            del self._awaited[sent.envelope.id]
        if reply.intent == protocol.END:
            return chunks
        return [*chunks, reply.payload] if chunks else reply.payload

    async def health_check(self) -> bool:
        return (await self._ask(protocol.HEALTH_QUERY, None)).intent == protocol.HEALTH_RESPONSE

    def _new(self, intent: str, payload: Any, **envelope: Any) -> Message:
        return Message.new(intent, payload, format=self._format, source=self._source, destination=self.name, **envelope)

    async def _ask(self, intent: str, payload: Any) -> Message:
        await self._post(sent := self._new(intent, payload))
        try:
            return await self._reply_to(sent)
        finally:
            del self._awaited[sent.envelope.id]

    async def _post(self, message: Message) -> None:
        self._awaited[message.envelope.id] = Replies()
        try:
            await self._write(message)
        except BaseException:
            del self._awaited[message.envelope.id]
            raise

    async def _write(self, message: Message) -> None:
        if self._socket is None or self._socket.state is not State.OPEN:
            raise StaleConnectionError(f"{self.name} has closed the connection.")
        data = message.encode()
        self._note("client_to_server", message, data)
        await self._socket.send(data, text=message.format == "json")

    def _cancel(self, sent: Message) -> None:
        detached(self._write(self._new(protocol.CANCEL, None, reply_to=sent.envelope.id)))

    async def _reply_to(self, sent: Message) -> Message:
        reply = await self._awaited[sent.envelope.id].get()
        if reply is None:
            raise OutcomeUnknownError(f"{self.name} closed the connection before it answered{self._farewell}")
        if reply.intent == protocol.ERROR:
            raise protocol.read(reply, protocol.Failure).as_error()
        return reply

    async def _read(self, socket: ClientConnection) -> None:
        self._farewell = "."
        try:
            while True:
                self._take(await socket.recv(decode=False))
        except ConnectionClosed as error:
            self._farewell = f": {error}."
        finally:
            for replies in self._awaited.values():
                replies.put_nowait(None)
            if socket is self._socket:
                self.link.lose(f"closed the connection{self._farewell}")

    def _take(self, data: bytes) -> None:
        try:
            message = Message.decode(data)
        except InputError:
            self.record("server_to_client", data)
            return
        self._note("server_to_client", message, data)
        if self._seen.is_repeat(message):
            return
        if message.intent == protocol.CHANGED:
            self.link.expire()
        elif replies := self._awaited.get(message.envelope.reply_to or ""):
            replies.put_nowait(message)

    def _note(self, direction: Direction, message: Message, data: bytes) -> None:
        """A trace is text, so it holds MessagePack as the JSON that says the same."""
        with suppress(ValueError, TypeError):
            data = message.encode("json") if message.format == "msgpack" else data
        self.record(direction, data)


websocket = WebSocketConnector
