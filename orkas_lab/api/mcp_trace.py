"""`load_mcp`: MCP traffic from a file, a run or a live connector, paired and checked."""

import os
import threading
from collections.abc import Callable, Hashable, Iterable
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any

from orkas_lab.analysis.mcp import tables
from orkas_lab.analysis.mcp.compare import Pair, align, explain
from orkas_lab.analysis.mcp.display import Display
from orkas_lab.analysis.mcp.findings import CAUSES, Finding
from orkas_lab.analysis.mcp.frames import Frame, Recording, Row
from orkas_lab.analysis.mcp.latency import Legs, split_round_trips
from orkas_lab.analysis.mcp.layers import layers
from orkas_lab.analysis.mcp.readers.detect import OWN_FORMAT, read_file
from orkas_lab.analysis.mcp.readers.following import Follower
from orkas_lab.analysis.mcp.readers.in_process import ConnectorFrames, RunFrames
from orkas_lab.analysis.mcp.servers import servers
from orkas_lab.analysis.mcp.wire import STALL_SECONDS, Wire
from orkas_lab.arguments import explains_arguments
from orkas_lab.errors import InputError
from orkas_lab.files import as_path
from orkas_lab.journal.masking import mask_text

if TYPE_CHECKING:
    import pandas as pd


@explains_arguments
class McpTrace:
    """Requests paired with their responses. One that is live takes in new frames whenever it is read."""

    def __init__(self, name: str, recording: Recording, more: Callable[[], list[Frame]] | None = None) -> None:
        self.name = mask_text(name)
        self.format = recording.format
        self.skipped = recording.skipped
        """The number of each line that could not be read, and why."""
        self.run: Any = None
        self.connector: Any = None
        self.peer: McpTrace | None = None
        self.wire = Wire(excerpt=recording.excerpt, live=more is not None)
        self.display = Display(self.wire)
        self.records = tables.Records(self.wire, self.display)
        self.lock = threading.RLock()
        self._more = more
        self._cache: dict[str, Any] = {}
        self._edition: Hashable = None
        self.wire.feed(recording.frames)

    @property
    def can_grow(self) -> bool:
        return self._more is not None

    def refresh(self) -> Hashable:
        """Take in new frames. Returns a value that differs whenever the trace does."""
        with self.lock:
            if self.run is not None:
                self.wire.live = self.run.outcome is None
            if self._more:
                self.wire.feed(self._more())
            edition = len(self.wire.frames), self.wire.live, self.peer, self.peer and self.peer.refresh()
            if edition != self._edition:
                self._edition = edition
                self._cache.clear()
            return edition

    @property
    def calls(self) -> "pd.DataFrame":
        """One row for each request, in either direction, with its outcome and latency in seconds."""

        def build() -> "pd.DataFrame":
            split = self.split()
            return tables.table(tables.CALL_COLUMNS, (self.records.call(row, split) for row in self.wire.requests()))

        return self._table("calls", build)

    @property
    def frames(self) -> "pd.DataFrame":
        """One row for each line on the wire or on stderr, and for each start and exit."""
        return self._table(
            "frames", lambda: tables.table(tables.FRAME_COLUMNS, map(self.records.frame, range(len(self.wire.frames))))
        )

    def message(self, frame: int) -> Any:
        """A frame as a JSON value, or as text if it is not one."""
        with self.lock:
            self.row(frame)
            return self.display.message(frame)

    def layers(self, frame: int) -> dict[str, Any]:
        """A frame as its `envelope`, `intent` and `payload`."""
        with self.lock:
            return layers(self.wire, self.records, self.row(frame), frame)

    def servers(self) -> dict[str, dict[str, Any]]:
        """By name, what each server last said of itself: its revision, capabilities, tools, prompts and resources."""
        with self.lock:
            self.refresh()
            return servers(self.wire, self.display)

    def row(self, frame: int) -> Row:
        """The line of the timeline that holds a frame."""
        self.refresh()
        if not isinstance(frame, Integral) or not 0 <= frame < len(self.wire.frames):
            raise InputError(f"There is no frame {frame!r}. {self.name} has {len(self.wire.frames):,}, from 0.")
        return self.wire.rows[self.wire.row_of[frame]]

    def findings(self, stall_seconds: float = STALL_SECONDS, ignore: Iterable[str] = ()) -> "pd.DataFrame":
        """Each fault with its frame and a likely cause. Empty when all is well."""
        with self.lock:
            return tables.table(tables.FINDING_COLUMNS, map(self.records.finding, self.check(stall_seconds, ignore)))

    def check(self, stall_seconds: float = STALL_SECONDS, ignore: Iterable[str] = ()) -> list[Finding]:
        ignored = {ignore} if isinstance(ignore, str) else set(ignore)
        if unknown := ignored - CAUSES.keys():
            raise InputError(f"There is no finding called {min(unknown)!r}. The codes are {', '.join(CAUSES)}.")
        if not stall_seconds > 0:
            raise InputError(f"A stall must last more than 0 seconds, not {stall_seconds}.")
        with self.lock:
            self.refresh()
            return [item for item in self.wire.findings(stall_seconds) if item.code not in ignored]

    def summary(self) -> dict[str, int | None]:
        with self.lock:
            self.refresh()
            return tables.summary(self.wire)

    def compare(self, other: Any) -> "pd.DataFrame":
        """This trace (a) and another (b), call by call. `change` is "same" where they agree."""
        b = load_mcp(other)
        with self.lock:
            self.refresh()
            b.refresh()
            pairs = align(self.wire, b.wire)
            return tables.table(tables.PAIR_COLUMNS, (self.pair_record(pair, b) for pair in pairs))

    def pair_record(self, pair: Pair, b: "McpTrace") -> tuple[Any, ...]:
        row, label = (pair.a, self.records.label) if pair.a else (pair.b, b.records.label)
        assert row is not None
        return (
            *(pair.change, label(row.method), label(row.name), explain(pair, self.display, b.display)),
            *(pair.a and pair.a.frame, pair.b and pair.b.frame),
            *(pair.a and self.wire.seconds(pair.a), pair.b and b.wire.seconds(pair.b)),
        )

    def split(self) -> dict[int, Legs]:
        """The three parts of each round trip that was timed at both ends, by row."""
        if "split" not in self._cache:
            self._cache["split"] = split_round_trips(self.wire, self.peer.wire if self.peer else None)
        return self._cache["split"]  # type: ignore[no-any-return]

    @property
    def notes(self) -> list[str]:
        """What could not be read or checked."""
        notes = []
        if self.skipped:
            (line, reason), more = self.skipped[0], len(self.skipped) - 1
            notes.append(f"Line {line} was skipped: {reason}." + (f" So were {more:,} more." if more else ""))
        if self.wire.shortened:
            notes.append(
                f"The host logged {self.wire.shortened:,} of the messages only in part, which limits the checks."
            )
        if self.peer is not None and not self.split() and not self.wire.live:
            notes.append(f"No call was timed in both this trace and {self.peer.name}.")
        return notes

    def __repr__(self) -> str:
        counts = ", ".join(f"{key}={value}" for key, value in self.summary().items())
        return "\n".join([f"<McpTrace {self.name}: {counts}, findings={len(self.check())}>", *self.notes])

    def _table(self, name: str, build: Callable[[], "pd.DataFrame"]) -> "pd.DataFrame":
        with self.lock:
            self.refresh()
            if name not in self._cache:
                self._cache[name] = build()
            return self._cache[name].copy(deep=False)  # type: ignore[no-any-return]


@explains_arguments
def load_mcp(source: Any, *, peer: Any = None, follow: bool = False) -> McpTrace:
    """Open MCP traffic.

    Args:
        source: A trace, a Claude Desktop or VS Code log, or an MCP Inspector export; a run; or an `ol.mcp(...)`.
        peer: A recording of the same link made at the server's end. It splits each round trip in three.
        follow: Keep reading a trace that is still being written. Open requests are then pending, not unanswered.
    """
    if isinstance(source, McpTrace):
        trace = source
    elif isinstance(source, str | os.PathLike):
        trace = _from_file(as_path(source), follow)
    elif hasattr(source, "events"):
        trace = McpTrace(f"run {source.id}", Recording("run", [], excerpt=True), RunFrames(source))
        trace.run = source
    elif hasattr(source, "watch"):
        trace = McpTrace(source.name, Recording("connector", [], excerpt=True), ConnectorFrames(source))
        trace.connector = source
    else:
        raise InputError(f"Cannot read MCP traffic from a {type(source).__name__}. Give a path, a run or ol.mcp(...).")
    if peer is not None:
        trace.peer = load_mcp(peer, follow=follow or trace.connector is not None)
    trace.refresh()
    return trace


def _from_file(path: Path, follow: bool) -> McpTrace:
    if not follow:
        return McpTrace(path.name, read_file(path))
    recording = Recording(OWN_FORMAT, [], [])
    return McpTrace(path.name, recording, Follower(path.absolute(), recording.skipped))
