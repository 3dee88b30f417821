"""A plain HTTP API as a connector: each endpoint is an operation."""

import base64
import re
from collections.abc import AsyncIterator, Mapping
from contextlib import aclosing, suppress
from dataclasses import dataclass
from functools import partial
from http import HTTPStatus
from typing import Any, Unpack
from urllib.parse import quote

import httpx2
import msgspec

from orkas_lab.arguments import explains_arguments
from orkas_lab.connectors.base import Connector
from orkas_lab.connectors.contract import MAX_MESSAGE_BYTES, TOO_LARGE, Operation, Options, Request, UnreachableError
from orkas_lab.connectors.credentials import guard_url, guard_values
from orkas_lab.connectors.http_failures import network_failure, status_failure
from orkas_lab.connectors.output import Output
from orkas_lab.connectors.placeholders import as_text, fill, names_in, schema_for
from orkas_lab.errors import InputError, OutcomeUnknownError, ToolError
from orkas_lab.journal.values import Effect

MAX_REDIRECTS = 5

_ROUTE = re.compile(r"(GET|HEAD|OPTIONS|POST|PUT|PATCH|DELETE) +(/\S*)", re.I)
_READS = ("GET", "HEAD", "OPTIONS")
_WITH_BODY = ("POST", "PUT", "PATCH")
_TEXT = re.compile(r"^$|^text/|json|xml|yaml|javascript|urlencoded")


@dataclass(frozen=True)
class Endpoint:
    """A route such as "GET /orders/{id}". Arguments that it does not name go in the query, or in a JSON body."""

    route: str
    description: str = ""
    schema: dict[str, Any] | None = None
    effect: Effect | None = None
    """By default GET, HEAD and OPTIONS are reads, and the rest are writes."""


@explains_arguments
class HttpConnector(Connector):
    """The endpoints under one URL, each as a tool."""

    multiplexes = True

    def __init__(
        self,
        url: str,
        endpoints: Mapping[str, str | Endpoint],
        name: str | None = None,
        *,
        headers: Mapping[str, str] | None = None,
        auth: httpx2.Auth | tuple[str, str] | None = None,
        health: str = "HEAD /",
        **options: Unpack[Options],
    ) -> None:
        target = guard_url(url, "https", "http")
        if not isinstance(endpoints, Mapping) or not endpoints:
            raise InputError('Name each endpoint, as in {"get_order": "GET /orders/{id}"}.')
        self._url = httpx2.URL(url)
        super().__init__(name or self._url.host, target=target, **options)
        self.trace_fields = {"protocol": "http"}
        self._headers, self._auth = guard_values(headers, "headers"), auth
        self._health = _split(health)
        described = {key: one if isinstance(one, Endpoint) else Endpoint(one) for key, one in endpoints.items()}
        self._routes = {key: _split(one.route) for key, one in described.items()}
        self.operations = [_operation(key, one) for key, one in described.items()]

    async def connect(self) -> None:
        # An equal share of the time for each attempt. Operations have their own timeouts.
        patience = self.settings.connect_timeout / (self.settings.connect_retries + 1)
        self._client = httpx2.AsyncClient(
            headers=self._headers,
            auth=self._auth,
            timeout=httpx2.Timeout(None, connect=patience),
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=self.settings.max_pending),
        )

    async def disconnect(self) -> None:
        await self._client.aclose()

    def prepare(self, request: Request) -> None:
        request.state = self._build(*self._routes[request.operation], request.arguments)

    async def send(self, request: Request) -> None:
        attempt = partial(self._open, request.state)
        request.state = await self.link.retrying(attempt, lambda error: isinstance(error, UnreachableError))

    async def receive(self, request: Request) -> Any:
        async with aclosing(request.state) as response:
            if response.status_code == HTTPStatus.SEE_OTHER:  # It was done, and its result is elsewhere.
                return {"status": response.status_code, "location": response.headers.get("location")}
            if response.has_redirect_location:
                raise ToolError(f"{self.name} redirects to {response.headers['location']}. Use that address.")
            kind = response.headers.get("content-type", "").partition(";")[0].strip().lower()
            if response.is_success and not _TEXT.search(kind):
                data = b"".join([chunk async for chunk in self._body(response)])
                return {"content_type": kind, "base64": base64.b64encode(data).decode()}
            output = Output(response.encoding, request.on_chunk if response.is_success else None)
            async for chunk in self._body(response):
                output.feed(chunk)
        text = output.finish().removeprefix("\ufeff")
        if not response.is_success:
            raise status_failure(response.status_code, self.name, text)
        if kind.endswith("json"):
            with suppress(ValueError, RecursionError):  # The call has succeeded, whatever its body is like.
                return msgspec.json.decode(text)
        return text or {"status": response.status_code}

    async def health_check(self) -> bool:
        """Any answer will do but a refusal of the credentials or a server's error: many APIs have nothing at "/"."""
        async with aclosing(await self._open(self._build(*self._health, {}))) as response:
            status = response.status_code
        if self._health != ("HEAD", "/"):
            return response.is_success
        return status == HTTPStatus.NOT_IMPLEMENTED or (status != HTTPStatus.UNAUTHORIZED and status < 500)

    def _build(self, method: str, route: str, arguments: dict[str, Any]) -> httpx2.Request:
        path, _, query = route.partition("?")
        named = names_in([route])
        if missing := [name for name in named if arguments.get(name) is None]:
            raise InputError(f"{method} {route} needs a value for {missing[0]}.")
        if any(arguments[name] in ("", ".", "..") for name in names_in([path])):
            raise InputError(f'A value in the path of {method} {route} cannot be empty, "." or "..".')
        path, query = (fill(part, lambda name: quote(as_text(arguments[name]), safe="")) for part in (path, query))
        rest = {name: value for name, value in arguments.items() if name not in named}
        params = [*self._url.params.multi_items(), *httpx2.QueryParams(query).multi_items()]
        if method not in _WITH_BODY:
            if fixed := [name for name, _ in params if name in rest]:
                raise InputError(f"{fixed[0]} is fixed by the URL, and cannot be an argument.")
            for name, value in rest.items():
                params += [
                    (name, as_text(one)) for one in (value if isinstance(value, list) else [value]) if one is not None
                ]
        base = self._url.raw_path.partition(b"?")[0].decode().rstrip("/")
        try:
            url = self._url.copy_with(path=base + path, params=params)
        except httpx2.InvalidURL as error:
            raise InputError(f"{method} {route} gives no valid URL: {error}.") from None
        body = rest if method in _WITH_BODY else None
        return self._client.build_request(method, url, json=body, headers=self.credentials)

    async def _open(self, request: httpx2.Request) -> httpx2.Response:
        """Send it, and follow redirects that keep its origin and its method, so credentials go nowhere else."""
        try:
            response = await self._client.send(request, stream=True)
            for _ in range(MAX_REDIRECTS):
                onward = response.next_request
                if not onward or onward.method != request.method or _origin(onward.url) != _origin(request.url):
                    break
                await response.aclose()
                response = await self._client.send(onward, stream=True)
        except httpx2.RequestError as error:
            raise network_failure(error, self.name) from None
        return response

    async def _body(self, response: httpx2.Response) -> AsyncIterator[bytes]:
        size = 0
        try:
            async for chunk in response.aiter_bytes():
                if (size := size + len(chunk)) > MAX_MESSAGE_BYTES:
                    raise OutcomeUnknownError(f"{self.name} {TOO_LARGE}.")
                yield chunk
        except httpx2.RequestError as error:
            raise network_failure(error, self.name) from None


def _split(route: str) -> tuple[str, str]:
    if not isinstance(route, str) or not (match := _ROUTE.fullmatch(route.strip())):
        raise InputError(f'{route!r} is not a route. Write a method and a path, as in "GET /orders/{{id}}".')
    return match[1].upper(), match[2]


def _operation(name: str, endpoint: Endpoint) -> Operation:
    method, route = _split(endpoint.route)
    schema = schema_for(names_in([route]), endpoint.schema, closed=False)
    effect = endpoint.effect or ("read" if method in _READS else "write")
    return Operation(name, endpoint.description or f"{method} {route.partition('?')[0]}", schema, effect)


def _origin(url: httpx2.URL) -> tuple[str, str, int | None]:
    return url.scheme, url.host, url.port


http = HttpConnector
