"""What an exception from the SDK means: the server refused, nothing was sent, or the outcome is unknown."""

from collections.abc import Iterator
from contextlib import contextmanager

import httpx2
from mcp.client.auth.exceptions import OAuthFlowError
from mcp.client.oauth import OAuthError
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError
from mcp_types import CONNECTION_CLOSED, PARSE_ERROR, URL_ELICITATION_REQUIRED
from pydantic import ValidationError

from orkas_lab.connectors.contract import StaleConnectionError
from orkas_lab.connectors.http_failures import network_failure, status_failure
from orkas_lab.connectors.mcp.frames import Cause
from orkas_lab.connectors.process import Child
from orkas_lab.errors import OutcomeUnknownError, ToolError
from orkas_lab.journal.masking import masked_start

# The SDK reports its own trouble as if the server had sent an error. These are its words for it.
_BAD_STATUS = ("Server returned an error response", "Not Found")
_UNREADABLE = ("Failed to parse", "SSE stream", "Unexpected content", "server answered a")


@contextmanager
def explained(peer: str, doing: str, cause: Cause, child: Child | None, verbose: bool) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        raise OutcomeUnknownError(f"{peer}'s answer to {doing} is not valid MCP: {where}: {first['msg']}.") from None
    except (OAuthError, OAuthFlowError) as error:
        raise ToolError(f"Signing in to {peer} failed: {error}") from None
    except MCPError as error:
        if isinstance(error, ConnectionClosedError) and child and child.ended.done():
            raise OutcomeUnknownError(f"During {doing}, {peer} {child.obituary}") from None
        raise _meaning(error, peer, cause.http_status, verbose) from None


def _meaning(error: MCPError, peer: str, status: int | None, verbose: bool) -> ToolError:
    if isinstance(error, SessionNotFoundError) or (status == 400 and "session" in error.message.lower()):
        return StaleConnectionError(f"{peer} no longer knows this session.")
    if isinstance(error.__cause__, httpx2.RequestError) and status is None:
        return network_failure(error.__cause__, peer)
    if status and status >= 400 and error.message in _BAD_STATUS:
        return status_failure(status, peer)
    unreadable = error.message.startswith(_UNREADABLE) and (status or error.code in (CONNECTION_CLOSED, PARSE_ERROR))
    if unreadable or isinstance(error, ConnectionClosedError):
        return OutcomeUnknownError(f"No usable answer came from {peer}: {masked_start(error.message, 300)}.")
    if status in (401, 403, 429, 502, 503, 504):
        return status_failure(status, peer, error.message)
    data = f" Data: {error.data}" if error.data and (verbose or error.code == URL_ELICITATION_REQUIRED) else ""
    return ToolError(f"{error.message} (error {error.code} from {peer}){data}")
