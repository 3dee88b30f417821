"""Whether a failed HTTP request did nothing, was refused, or may have taken effect."""

from http import HTTPStatus

import httpx2

from orkas_lab.connectors.contract import UnauthorizedError, UnreachableError
from orkas_lab.connectors.link import describe
from orkas_lab.errors import OutcomeUnknownError, ToolError, TransientError
from orkas_lab.journal.masking import masked_start

LONGEST_EXCERPT = 2_000


def network_failure(error: httpx2.RequestError, peer: str) -> ToolError:
    if isinstance(error, httpx2.LocalProtocolError):  # Its text would quote the header.
        return ToolError(f"The request to {peer} is not valid HTTP. Look for a line break or a space around a header.")
    if isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.PoolTimeout):
        return UnreachableError(f"{peer} cannot be reached, so nothing was sent: {describe(error)}")
    return OutcomeUnknownError(f"The connection to {peer} broke before its answer was complete: {describe(error)}")


def status_failure(status: int, peer: str, body: str = "") -> ToolError:
    phrase = next((known.phrase for known in HTTPStatus if known == status), "")
    text = f"{peer} answered HTTP {status} {phrase}".rstrip() + (
        f": {masked_start(body, LONGEST_EXCERPT)}" if body else "."
    )
    if status == HTTPStatus.UNAUTHORIZED:
        return UnauthorizedError(f"{text} Check the credentials in headers=, auth= or refresh_credentials=.")
    if status in (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE):
        return TransientError(text)
    # A gateway's error says nothing of what the server behind it did, and a server can fail after it has written.
    return OutcomeUnknownError(text) if status >= HTTPStatus.INTERNAL_SERVER_ERROR else ToolError(text)
