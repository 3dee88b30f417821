"""A row of the `commits` table: consecutive events of one run as a JSON array, plain or compressed."""

import zlib
from collections.abc import Sequence
from typing import Any

import msgspec
import zstandard

Entry = tuple[str, dict[str, Any], float | None, str]
"""An event's type, payload, timestamp and agent_id. The rest follows from its row."""

# A row's key is its run's number and its first position, so one B-tree keeps each run together and in order.
POSITION_BITS = 32
LAST_POSITION = (1 << POSITION_BITS) - 1
_decode = msgspec.json.Decoder(list[Entry]).decode


class Commit(msgspec.Struct, frozen=True, gc=False):
    key: int
    events: int
    checksum: int
    data: bytes


def key_of(number: int, position: int) -> int:
    return number << POSITION_BITS | position


def pack(key: int, entries: Sequence[Entry]) -> Commit:
    data = msgspec.json.encode(entries)
    return Commit(key, len(entries), zlib.crc32(data), data)


def merge(commits: Sequence[Commit]) -> Commit:
    """Consecutive plain rows as one compressed row."""
    data = zstandard.compress(b"[%b]" % b",".join(commit.data[1:-1] for commit in commits), level=1)
    return Commit(commits[0].key, sum(commit.events for commit in commits), zlib.crc32(data), data)


def unpack(checksum: int, data: object) -> list[Entry] | None:
    """None if the row is damaged. SQLite checks its own structure, but not the bytes of a value."""
    if not isinstance(data, bytes) or zlib.crc32(data) != checksum:
        return None
    try:
        return _decode(data if data.startswith(b"[") else zstandard.decompress(data))
    except (msgspec.DecodeError, zstandard.ZstdError, RecursionError):
        return None
