"""Claude Code may start a resumed or forked session's file with an earlier one's lines, and need not mark them.

Only a look across the files tells which replies are copies, so that look comes before any of them is read.
"""

from contextlib import suppress

import msgspec

from orkas_lab.traces import limits
from orkas_lab.traces.documents import lines
from orkas_lab.traces.fields import word_of
from orkas_lab.traces.pieces import Piece


class _Message(msgspec.Struct, gc=False):
    id: str | None = None


class _Line(msgspec.Struct, rename="camel", gc=False):
    type: str
    message: _Message
    timestamp: str
    session_id: str | None = None
    is_sidechain: bool = False


class Log(msgspec.Struct, order=True):
    """The likeliest original sorts first."""

    is_sub_agent: bool
    sessions: int
    ended: str
    path: str
    replies: set[tuple[str, str]]
    """Each id with its time, since a proxy may number replies from 1 in every session."""


_decode_line = msgspec.json.Decoder(_Line).decode


def scan_logs(files: list[Piece]) -> list[Log]:
    """Those of some whole files that hold Claude Code's replies."""
    return [log for file in files if (log := _scan(file))]


def mark_copies(pieces: list[Piece], logs: list[Log]) -> list[Piece]:
    seen: set[tuple[str, str]] = set()
    copied = {}
    for log in sorted(logs):
        copied[log.path] = frozenset(reply_id for reply_id, _ in log.replies & seen)
        seen |= log.replies
    return [
        msgspec.structs.replace(piece, copied=ids) if (ids := copied.get(piece.path)) else piece for piece in pieces
    ]


def _scan(file: Piece) -> Log | None:
    found = []
    # Whatever is wrong with a file or a line is reported when it is read.
    with suppress(OSError):
        if b'"parentUuid"' not in msgspec.structs.replace(file, stop=min(file.stop, limits.MB)).read():
            return None
        for _, _, data in lines(file.lines()):
            with suppress(ValueError, RecursionError):
                found.append(_decode_line(data))
    replies = {
        (line.message.id, line.timestamp) for line in found if word_of(line.type) == "assistant" and line.message.id
    }
    if not replies:
        return None
    sessions = len({line.session_id for line in found})
    return Log(found[0].is_sidechain, sessions, found[-1].timestamp, file.path, replies)
