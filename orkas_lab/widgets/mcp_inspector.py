"""The McpInspector: requests paired with responses on a timeline, live or from a file."""

import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from dataclasses import asdict
from typing import Any

from orkas_lab import background
from orkas_lab.analysis.mcp.findings import Finding
from orkas_lab.analysis.mcp.frames import Json, Row
from orkas_lab.analysis.mcp.tables import FINDING_COLUMNS
from orkas_lab.api.mcp_trace import load_mcp
from orkas_lab.arguments import explains_arguments
from orkas_lab.errors import InputError, OrkasError
from orkas_lab.widgets.base import Widget, request
from orkas_lab.widgets.fallback import Fallback
from orkas_lab.widgets.inspecting import drafts, offers
from orkas_lab.widgets.inspecting.comparison import Comparison
from orkas_lab.widgets.inspecting.detail import detail
from orkas_lab.widgets.inspecting.sender import Sender, Typed
from orkas_lab.widgets.inspecting.timeline import Filter, Show, Timeline

POLL_SECONDS = 0.15


@explains_arguments
class McpInspector(Widget):
    """Shows MCP traffic, and what is wrong with it.

    Args:
        source: Anything that `ol.load_mcp` reads, or its result. A connector or a run is shown live.
        peer: As in `ol.load_mcp`, and so is `follow`.
        compare: A second trace, to set beside this one.
        connector: The `ol.mcp(...)` that takes calls from the forms, if neither `source` nor its agent has it.
        step: For a run: open at the frames of this step, or with `index` at those of one of its calls.
        on_step: Called with a step and an index to go back from a frame. By default a Debugger opens below.
    """

    _module = "mcp/inspector.js"

    def __init__(
        self,
        source: Any,
        *,
        peer: Any = None,
        follow: bool = False,
        compare: Any = None,
        connector: Any = None,
        step: int | None = None,
        index: int | None = None,
        on_step: Callable[[int, int | None], object] | None = None,
    ) -> None:
        self.trace = load_mcp(source, peer=peer, follow=follow)
        self._sender = Sender(self.trace, connector)
        self._on_step = on_step
        self._wanted = Filter()
        self._comparison = None if compare is None else Comparison(self.trace, load_mcp(compare))
        self._edition = self._jumps = 0
        self._seen: Hashable = None
        self._chosen: tuple[Row, int] | None = None
        self._closed = threading.Event()
        with self.trace.lock:
            self._catch_up()
            if step is not None:
                self._choose(self._first_row_of(step, index))
            elif self._findings:
                self._choose_finding(0)
            super().__init__()
        self._lock = self.trace.lock
        if self.trace.can_grow:
            threading.Thread(target=self._follow, name="orkas-mcp-inspector", daemon=True).start()
        if self.trace.connector is not None:
            # A connector connects on first use, and until then there is nothing to show.
            background.submit(self.trace.connector.acapabilities()).add_done_callback(self._report_failure)

    @property
    def selected(self) -> int | None:
        """The number of the selected frame."""
        return self._chosen and self._chosen[1]

    @property
    def shown(self) -> list[int]:
        """The first frame of each row that passes the filter."""
        with self._lock:
            self._catch_up()
            return [row.frame for row in self._timeline.rows]

    @request
    def filter(self, query: str = "", show: Show = "all", method: str | None = None, server: str | None = None) -> None:
        """Keep the rows that hold a text, are of a kind, or belong to a method or a server. With nothing, keep all."""
        with self._lock:
            self._wanted = Filter(query, show, method or None, server or None)
            self._catch_up()
        self._changed()

    def select(self, frame: int) -> None:
        """Go to a frame. A filter that hides it is cleared."""
        with self._lock:
            row = self.trace.row(frame)
            self._catch_up()
            self._choose(row, int(frame))
            self._reveal()

    @request
    def compare(self, other: Any) -> None:
        """Set another trace beside this one. `trace.compare(other)` gives the same as a table."""
        self._comparison = Comparison(self.trace, load_mcp(other))
        self._changed()

    def call(self, tool: str, arguments: Json | None = None) -> Json:
        """Call a tool with exactly these arguments, and return the result as it came."""
        return self._sender.send(drafts.tool_call(self.trace, tool, {} if arguments is None else arguments))

    def resend(self, frame: int, /, **edits: Any) -> Json:
        """Send a frame's request again, with these arguments changed, and return the result as it came."""
        with self._lock:
            draft = drafts.recorded(self.trace, self.trace.row(frame))
        if edits:
            draft.values = (draft.values if type(draft.values) is dict else {}) | edits
        return self._sender.send(draft)

    @request
    def show_step(self) -> None:
        """Go from the selected frame to the step that caused it."""
        step, index = self.trace.records.cause(self._chosen[0]) if self._chosen else (None, None)
        if step is None or not self._leads_to_steps:
            raise InputError("Select a frame that a step caused, in an inspector that was opened on a run.")
        if self._on_step:
            self._on_step(step, index)
        else:
            from orkas_lab.widgets.debugger import Debugger

            self.open_below(Debugger(self.trace.run, step=step, index=index))

    def close(self) -> None:
        if hasattr(self, "_closed"):
            self._closed.set()
        super().close()

    @property
    def _leads_to_steps(self) -> bool:
        return self._on_step is not None or self.trace.run is not None

    def _catch_up(self) -> None:
        """Take in new frames and a new filter."""
        edition = self.trace.refresh()
        # A request that is still open turns into a stall with no frame at all.
        seen = edition, self._wanted, self.trace.wire.is_waiting and int(time.monotonic())
        if seen == self._seen:
            return
        self._seen = seen
        self._edition += 1
        self._findings: list[Finding] = self.trace.check()
        self._timeline = Timeline(self.trace, self._findings, self._wanted)

    def _follow(self) -> None:
        pause, shown = POLL_SECONDS, self._edition
        while not self._closed.wait(pause):
            started = time.monotonic()
            try:
                with self._lock:
                    self._catch_up()
            except OrkasError as error:
                self._show_error(error)
                return
            if shown != self._edition:
                shown = self._edition
                self._changed()
            # However long the trace grows, the notebook keeps most of the processor.
            pause = max(POLL_SECONDS, 10 * (time.monotonic() - started))

    def _report_failure(self, work: Future[Any]) -> None:
        if not work.cancelled() and (error := work.exception()):
            self._show_error(error)

    def _first_row_of(self, step: int, index: int | None) -> Row:
        for row in self.trace.wire.requests():
            cause = self.trace.records.cause(row)
            if cause[0] == step and index in (None, cause[1]):
                return row
        which = f"Step {step}" if index is None else f"Call {index} of step {step}"
        raise InputError(f"{which} sent no MCP request. `ol.load_mcp(run).calls` lists those that did.")

    def _choose(self, row: Row, frame: int | None = None) -> None:
        self._chosen = row, row.frame if frame is None else frame

    def _choose_finding(self, position: int) -> None:
        item = self._findings[position]
        self._choose(self.trace.wire.rows[item.row], item.frame)

    @request
    def _reveal(self) -> None:
        if self._chosen and self._timeline.position(self._chosen[0].number) is None:
            self.filter()
        self._jumps += 1
        self._changed()

    def _snapshot(self) -> Json:
        return {
            **self._timeline.heading,
            "edition": self._edition,
            "jumps": self._jumps,
            "findings": len(self._findings),
            "filter": asdict(self._wanted),
            "position": self._chosen and self._timeline.position(self._chosen[0].number),
            "detail": self._chosen and detail(self.trace, self._timeline, *self._chosen, self._tree),
            "has_steps": self._leads_to_steps,
            "steps_are_above": self._on_step is not None,
            "can_list": hasattr(self.trace.connector, "prompts"),
            "comparison": self._comparison and self._comparison.summary,
        }

    def _headline(self) -> tuple[str, str]:
        facts = f"{len(self.trace.wire.frames):,} frames, {len(self._findings):,} findings"
        return f"MCP traffic of {self.trace.name}", facts

    def _fallback(self) -> Fallback:
        title, facts = self._headline()
        if self._findings:
            rows = ((item.frame, item.code, self.trace.display.text(item.message)) for item in self._findings)
            return Fallback(title, facts, ["Frame", "Finding", "What happened"], rows, len(self._findings))
        lines = map(self._timeline.line, self._timeline.rows)
        messages = ((line["method"] or line["kind"], line["name"], line["status"]) for line in lines)
        return Fallback(title, facts, ["Message", "Subject", "Status"], messages, len(self._timeline.rows))

    @request
    def _rows(self, start: int, stop: int) -> list[Json]:
        return self._timeline.lines(start, stop)

    @request
    def _overview(self) -> Json:
        return self._timeline.overview()

    @request
    def _pick(self, row: int, frame: int | None = None) -> None:
        self._choose(self.trace.wire.rows[row], frame)
        self._changed()

    @request
    def _next_problem(self, backwards: bool) -> None:
        here = self._chosen[0].number if self._chosen else -1
        problems = [row for row in self._timeline.rows if self._timeline.is_problem(row)][:: -1 if backwards else 1]
        ahead = [row for row in problems if (row.number < here if backwards else row.number > here)]
        if problems:
            self._choose((ahead or problems)[0])
            self._reveal()

    @request
    def _finding_rows(self, start: int, stop: int) -> list[Json]:
        return [
            dict(zip(FINDING_COLUMNS, self.trace.records.finding(item), strict=True), row=item.row)
            for item in self._findings[start:stop]
        ]

    @request
    def _pairs(self, start: int, stop: int) -> list[Json]:
        return self._comparison.lines(start, stop) if self._comparison else []

    @request
    def _pair(self, position: int) -> Any:
        return self._comparison and self._comparison.sides(position, self._tree)

    @request
    def _offers(self) -> list[Json]:
        return offers.lines(self.trace)

    @request
    def _offer(self, server: str, kind: str, place: int) -> Json:
        return offers.described(self.trace, server, kind, place, self._tree)

    @request
    def _list_again(self) -> Future[None]:
        return background.submit(offers.list_all(self.trace))

    @request
    def _form(self, about: Json, typed: Typed | None = None) -> Json:
        return self._sender.form(about, typed)

    @request
    def _submit(self, about: Json, typed: Typed, anyway: bool) -> Json | Future[Json]:
        return self._sender.submit(about, typed, anyway, self._tree)
