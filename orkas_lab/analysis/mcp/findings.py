"""The kinds of finding, each with its usual cause."""

from collections.abc import Callable
from typing import Any

import msgspec

from orkas_lab.analysis.mcp.frames import Row
from orkas_lab.journal.masking import masked_start

CAUSES = {
    "stdout-noise": "On stdio, stdout carries only the protocol. Send prints, logs and banners to stderr.",
    "server-exit": "The server crashed or was killed. Its last lines on stderr usually say why.",
    "handshake-failed": "The two ends share no protocol revision, or the server refused the client's settings.",
    "invalid-frame": "The sender builds this message by hand, or follows another revision than the one agreed.",
    "orphan-response": "The sender answered a notification, answered twice, or did not copy the request's id.",
    "unanswered-request": "The handler hangs or dropped the request, or the recording ended first.",
    "duplicate-id": "Two parts of the sender count ids separately, so a response can reach the wrong caller.",
    "id-gap": "Requests were lost on the way here, or the sender shares one counter between several connections.",
    "stall": "The handler is blocked, or works without reporting progress. Many hosts give up after 60 s.",
    "invalid-arguments": "The model or the client did not follow the tool's input schema, or used an older one.",
    "output-schema-mismatch": "The tool's code and its outputSchema disagree. Clients that validate reject the result.",
    "tool-drift": "The server changed its tools unannounced, so what was reviewed is not what the model now reads.",
    "cursor-loop": "The server ignores the cursor or never leaves out nextCursor, so a client can list for ever.",
    "pagination-ignored": "The client reads only the first pages, so it never learns of the rest.",
    "late-progress": "The handler reports from work that outlives its response, or does not await its notifications.",
    "unknown-progress-token": "The sender made up a token. It must copy the request's _meta.progressToken.",
    "progress-reversed": "The handler starts counting again for each phase. Progress must rise every time.",
}

QUOTE_LENGTH = 160


class Finding(msgspec.Struct, gc=False):
    code: str
    frame: int
    row: int
    message: str
    cause: str


Report = Callable[[Finding], None]


def finding(code: str, row: Row, message: str, *, frame: int | None = None, cause: str | None = None) -> Finding:
    """A finding at `frame`, which is the row's first unless given."""
    return Finding(code, row.frame if frame is None else frame, row.number, message, cause or CAUSES[code])


def shorten(text: str, length: int = QUOTE_LENGTH) -> str:
    return masked_start(text, length)


def quote(value: Any) -> str:
    """As JSON, so that 3 and "3" can be told apart."""
    return msgspec.json.encode(shorten(value)).decode() if type(value) is str else shorten(str(value))


def describe(row: Row) -> str:
    name = f" {shorten(row.name, 60)}" if row.name else ""
    return f"{shorten(row.method or 'request', 60)}{name} (id {quote(row.id)})"
