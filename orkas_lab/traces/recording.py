"""One run while it is being read. Readers tell it what happened, in order; it numbers the steps and fills the rows."""

from collections.abc import Callable
from typing import Any

from orkas_lab.journal.masking import masked_start
from orkas_lab.journal.values import Call, Message, ToolSpec, Usage, estimate_tokens
from orkas_lab.traces import totals
from orkas_lab.traces.fields import Json, first, json_text, number_of, objects_of
from orkas_lab.traces.messages import read_call, role_named
from orkas_lab.traces.tables import Action, Kind, MessageRow, NoteRow, ReportRow, RunRow, SpanRow

# A result comes soon after its call. Looking further back would make a run with many lost results quadratic.
CALLS_SEARCHED = 200
FULL_REWARD = 1 - 1e-6


class Recording:
    def __init__(self, run_id: str, format: str, *, flags_errors: bool = True) -> None:
        self.run = RunRow(run_id, format)
        """Totals that a reader sets here stand; `finish` computes the rest."""
        self.metadata: Json = {}
        self.flags_errors = flags_errors
        """Whether the format says when a tool call failed."""
        self.spans: list[SpanRow] = []
        """All but the calls, which `finish` adds."""
        self.calls: list[list[SpanRow]] = []
        """Each step's."""
        self.messages: list[MessageRow] = []
        self.report: list[ReportRow] = []
        self.notes: list[NoteRow] = []
        self.context: list[int] = []
        """What the next prompt holds, as start, stop, start, stop... A reader replaces it when history is dropped."""
        self.place: str | None = None
        """Where the reader is, for a note on something unknown."""
        self._unknown_blocks: set[int] = set()
        self._size = 0
        self._waiting: list[SpanRow] = []
        """The calls that were asked for. Closed ones are dropped from the end."""
        self._by_id: dict[str | None, list[SpanRow]] = {}
        """The calls that the latest step to use an id asked for under it."""
        self._replies: dict[int, MessageRow] = {}
        self._tools: list[ToolSpec] = []

    def add(self, message: Message, time: int | None = None) -> SpanRow | None:
        """The next message of a plain conversation. Returns the span that it made or answered."""
        if message.role == "assistant":
            return self.decide(message, self.span("model", "model", ended=time))
        if message.role == "tool":
            return self.answer(message, time)
        self.say(message, time)
        return None

    def span(self, kind: Kind, name: str, started: int | None = None, ended: int | None = None) -> SpanRow:
        """A new span, for a format whose spans have no ids."""
        step = len(self.calls) + (kind == "model")
        span_id = str(step) if kind == "model" else f"{kind}-{len(self.spans)}"
        span = SpanRow(self.run.run_id, span_id, None, kind, name, started, ended, "ok", step=step or None)
        self.spans.append(span)
        return span

    def say(self, message: Message, time: int | None = None) -> int:
        """A message that no model call or tool call of this run produced. Returns its position."""
        text = message.content
        if message.calls:
            text = "\n".join([text, *(f"{call.tool}({call.arguments_text})" for call in message.calls)]).lstrip("\n")
        position = self._next_position()
        self.messages.append(MessageRow(self.run.run_id, position, len(self.calls), message.role, text, False, time))
        return position

    def wait_for_person(self, since: int | None, until: int | None) -> None:
        if self.calls and since and until and until > since:
            self.span("human", "next message", since, until)

    def decide(self, reply: Message | None, span: SpanRow, kind: Kind = "tool") -> SpanRow:
        """Begin a step with this model span. Each call that the reply asks for gets a row of this kind."""
        self.calls.append([])
        span.step = step = len(self.calls)
        if self.context != [0, self._size] and self._size:
            span.prompt = self.context.copy()
        span.position = position = self._next_position()
        if reply is not None:
            self._replies[step] = row = MessageRow(span.run_id, position, step, "assistant", "", True)
            self.messages.append(row)
            self.extend(span, reply, kind)
        return span

    def extend(self, span: SpanRow, more: Message, kind: Kind = "tool") -> list[SpanRow]:
        """More of the reply that `decide` began, for logs that write it block by block. Returns the new calls."""
        step = span.step or 0
        row = self._replies[step]
        row.text = f"{row.text}\n{more.content}" if row.text and more.content else row.text or more.content
        row.time = span.ended
        if more.reasoning:
            row.reasoning = "\n".join(filter(None, [row.reasoning, *(block.text for block in more.reasoning)]))
        return [self.request(call, kind, step, span.agent) for call in more.calls]

    def request(self, call: Call, kind: Kind = "tool", step: int = 0, agent: str | None = None) -> SpanRow:
        """One more call in a step, by default the latest."""
        span = SpanRow(self.run.run_id, "", None, kind, call.tool, None, None, "unfinished" if kind == "tool" else None)
        span.call_id, span.arguments, span.agent = call.id, call.arguments_text, agent
        self.attach(span, step or len(self.calls))
        span.span_id = f"{span.step}.{span.call_index}"
        self._waiting.append(span)
        same_id = self._by_id.get(call.id)
        if same_id and same_id[0].step == span.step:
            same_id.append(span)
        else:
            self._by_id[call.id] = [span]
        return span

    def attach(self, span: SpanRow, step: int) -> None:
        """Make a span the next call of a step. Step 0 begins one whose model call was not recorded."""
        if not step:
            self.calls.append([])
            step = len(self.calls)
        calls = self.calls[step - 1]
        span.step, span.call_index, span.position = step, len(calls), self._next_position()
        calls.append(span)

    def ran(self, span: SpanRow, step: int) -> None:
        """A tool's own span. It takes the place of the request for it or, failing that, joins `step`."""
        asked = self._find(span.call_id, span.name, span.arguments, _is_request)
        if asked is None or asked.step is None or asked.call_index is None:
            self.attach(span, step)
            return
        span.step, span.call_index, span.position = asked.step, asked.call_index, asked.position
        span.call_id = span.call_id or asked.call_id
        if span.arguments is None or span.arguments == "{}":
            span.arguments = asked.arguments
        if span.result is None:
            span.result = asked.result
        self.calls[asked.step - 1][asked.call_index] = span
        asked.kind = "tool"  # So that no other span takes its place too.

    def answer(self, result: Message, time: int | None = None) -> SpanRow | None:
        """A tool's result. Returns the call that it answers."""
        call = self._find(result.call_id, result.tool, None, _is_unanswered)
        if call is None:
            self.say(result, time)
            self.note("noted", "orphan_result", "A tool result answers no call. It is kept as a message.")
            return None
        call.result, call.ended = result.content, time
        call.status = "ok" if self.flags_errors else None
        if result.is_error:
            fail(call, result.content)
        return call

    def _find(
        self, call_id: str | None, tool: str | None, arguments: str | None, is_open: Callable[[SpanRow], bool]
    ) -> SpanRow | None:
        """Ids repeat, differ between a model and its framework, or are missing: so the nearest best match wins."""
        for call in self._by_id.get(call_id, ()) if call_id else ():
            if is_open(call):
                return call
        waiting = self._waiting
        while waiting and not is_open(waiting[-1]):
            waiting.pop()
        alike = [
            call
            for call in waiting[-CALLS_SEARCHED:]
            if (call.name == tool or not (tool or (call_id and call.call_id))) and is_open(call)
        ]
        latest = [call for call in alike if call.step == alike[-1].step]
        return next((call for call in latest if call.arguments == arguments), latest[0] if latest else None)

    def offer(self, span: SpanRow, tools: list[ToolSpec]) -> None:
        """The tools that a model call was offered. They are stored when they change."""
        if tools != self._tools:
            self._tools, span.tools = tools, json_text(tools)

    def note(self, action: Action, code: str, message: str, count: int = 1, place: str | None = None) -> None:
        for row in self.report:
            if row.code == code:
                row.count += count
                return
        self.report.append(ReportRow(None, place, action, code, message, None, count))

    def check_role(self, role: Any) -> None:
        if role is not None and role_named(role) is None:
            self.note_unknown("role", role)

    def note_block(self, kind: str, block: Json) -> None:
        """Equal blocks count once, since many formats repeat a message in each later prompt."""
        if (mark := hash(json_text(block))) not in self._unknown_blocks:
            self._unknown_blocks.add(mark)
            self.note_unknown("block", kind)

    def note_unknown(self, what: str, name: Any) -> None:
        message = f"The {what} {masked_start(str(name), 40)!r} is not known. It counts as no model or tool call."
        self.note("noted", f"unknown_{what}", message, place=self.place)

    def judge(self, record: Json) -> None:
        """Take the verdict and the expected calls from a benchmark's record or a run's metadata."""
        reward, verdict = number_of(record.get("reward")), first(record, "passed", "success", "resolved")
        self.run.passed = verdict if type(verdict) is bool else None if reward is None else reward >= FULL_REWARD
        if type(expected := record.get("expected_calls")) is list:
            calls = [
                read_call({"arguments": action.get("kwargs"), "name": action.get("tool"), **action})
                for action in objects_of(expected)
            ]
            self.run.expected_calls = json_text([{"tool": call.tool, "arguments": call.arguments} for call in calls])

    def rename(self, run_id: str) -> None:
        rows: list[Any] = [self.run, *self.spans, *self.messages, *self.notes]
        for row in rows:
            row.run_id = run_id

    def saw(self, time: int | None) -> None:
        """Stretch the run over this moment."""
        if time is not None:
            run = self.run
            run.started, run.ended = min(time, run.started or time), max(time, run.ended or time)

    def _next_position(self) -> int:
        position = self._size
        self._size = position + 1
        extend_ranges(self.context, position)
        return position

    def finish(self) -> "Recording":
        run, spans = self.run, self.spans
        calls = [call for step in self.calls for call in step]
        spans += calls
        for call in calls:
            if call.result is not None:
                call.result_tokens = estimate_tokens(call.shown or call.result)
        totals.measure(self)
        totals.count(self, calls)
        totals.describe(self)
        spans.sort(key=lambda span: span.step or 0)
        if self.metadata:
            run.metadata = json_text(self.metadata)
        return self


def _is_request(call: SpanRow) -> bool:
    return call.kind == "request"


def _is_unanswered(call: SpanRow) -> bool:
    return call.result is None


def extend_ranges(ranges: list[int], position: int) -> None:
    if ranges and ranges[-1] == position:
        ranges[-1] += 1
    else:
        ranges += (position, position + 1)


def fail(span: SpanRow, error: str | None, kind: str | None = None) -> None:
    span.status, span.error, span.error_kind = "error", error or "error", kind


def set_usage(row: SpanRow | RunRow, usage: Usage) -> None:
    for column in totals.USAGE_COLUMNS:
        setattr(row, column, getattr(usage, column))


def get_usage(row: SpanRow | RunRow) -> Usage:
    return Usage(*totals.usage_values(row))
