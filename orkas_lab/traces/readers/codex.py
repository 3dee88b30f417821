"""Codex rollouts. A `token_count` whose total has changed marks a model call."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from msgspec.structs import astuple

from orkas_lab.journal.values import Message, Usage
from orkas_lab.traces.fields import SECOND, Json, dig, first, object_of, objects_of, text_of, time_of, usage_of, word_of
from orkas_lab.traces.messages import content_text, read_message
from orkas_lab.traces.readers.base import Reader
from orkas_lab.traces.recording import Recording, fail, set_usage
from orkas_lab.traces.tables import SpanRow

_LINE_TYPES = ("session_meta", "response_item", "event_msg", "turn_context")
_TOOL_ENDS = ("exec_command_end", "patch_apply_end", "mcp_tool_call_end", "item_completed")
_TURN_ENDS = ("task_complete", "turn_complete", "turn_aborted")
_BOOKKEEPING_ITEMS = ("ghost_snapshot", "compaction", "compaction_summary")

_Line = tuple[Any, Json, int | None, Any, str | None]
"""Its type, payload, time, ordinal and place."""


class Codex(Reader):
    is_log = True

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._lines: list[_Line] = []

    @staticmethod
    def matches(document: Any) -> bool:
        if type(document) is dict and {"id", "timestamp", "instructions"} <= document.keys() and len(document) < 6:
            return True  # The first versions wrote this header, and then bare items.
        return word_of(dig(document, "type")) in _LINE_TYPES and type(document.get("payload")) is dict

    def read(self, line: Json) -> Iterable[Recording]:
        kind = word_of(line.get("type")) if "payload" in line else "response_item" if "type" in line else "session_meta"
        if "record_type" not in line:
            payload = object_of(line.get("payload", line))
            payload["type"] = word_of(payload.get("type"))
            self._lines.append((kind, payload, time_of(line.get("timestamp")), line.get("ordinal"), self.place))
        return ()

    def finish(self) -> Iterable[Recording]:
        yield _Session(self.path.stem, self._lines).read()


def _copied(lines: list[_Line], header: Json) -> int:
    """How many lines come before the thread's own work. A fork or a sub-agent starts with a copy of its parent's."""
    if type(ordinal := header.get("subagent_history_start_ordinal")) is int:
        return sum(type(line[3]) is int and line[3] < ordinal for line in lines)
    if not any(kind == "session_meta" and payload.get("id") != header.get("id") for kind, payload, *_ in lines[:3]):
        return 0
    turns = [
        (index, line) for index, line in enumerate(lines) if line[1].get("type") in ("task_started", "turn_started")
    ]
    # Version 7 UUIDs sort by time. Without them, the copy is what was written at once.
    if _is_sortable(own_id := str(header.get("id"))) and any(_is_sortable(line[1].get("turn_id")) for _, line in turns):
        own = (index for index, line in turns if _is_sortable(line[1].get("turn_id")) and line[1]["turn_id"] >= own_id)
        return next(own, len(lines))
    later = next((i for i, line in enumerate(lines) if (line[2] or 0) > (lines[0][2] or 0) + SECOND), len(lines))
    return max((index for index, _ in turns if index <= later), default=later)


def _is_sortable(uuid: Any) -> bool:
    return type(uuid) is str and len(uuid) == 36 and uuid[14] == "7"


class _Session:
    def __init__(self, name: str, lines: list[_Line]) -> None:
        self._lines = lines
        self._header = header = next((payload for kind, payload, *_ in lines if kind == "session_meta"), {})
        self._recording = Recording(text_of(header.get("id")) or name, "codex")
        self._has_counts = any(dig(payload, "info", "total_token_usage") for _, payload, *_ in lines)
        self._total: Any = None
        self._counted: set[str] = set()
        self._open: SpanRow | None = None
        self._calls: dict[Any, SpanRow] = {}
        self._ends: list[Json] = []
        self._model: str | None = None
        self._input_time: int | None = None
        self._idle_since: int | None = None
        self._said: set[str] = set()

    def read(self) -> Recording:
        recording, run, header = self._recording, self._recording.run, self._header
        parent = header.get("parent_thread_id") or dig(header, "source", "subagent", "thread_spawn", "parent_thread_id")
        run.parent_run_id, run.forked_from = text_of(parent), text_of(header.get("forked_from_id"))
        run.agent, run.session_id = text_of(header.get("agent_role")) or "codex", run.parent_run_id or run.run_id
        recording.metadata = {key: header[key] for key in ("cwd", "cli_version", "originator", "git") if key in header}
        if instructions := content_text(first(header, "base_instructions", "instructions")):
            recording.say(Message("system", instructions))
        recording.saw(self._lines[0][2])
        if copied := _copied(self._lines, header):
            self._inherit(self._lines[:copied])
        for kind, payload, time, _, place in self._lines[copied:]:
            recording.place = place
            recording.saw(time)
            if kind == "response_item":
                self._item(payload, time)
            elif kind == "event_msg":
                self._event(payload, time)
            elif kind == "turn_context":
                self._model = text_of(payload.get("model"))
            elif kind == "compacted":
                self._compact(payload, time)
        for end in self._ends:
            self._end_call(end)
        if self._has_counts:
            run.model_calls = len(self._counted)
        return recording.finish()

    def _inherit(self, lines: list[_Line]) -> None:
        for kind, payload, *_ in lines:
            self._total = dig(payload, "info", "total_token_usage") or self._total
            for message in read_message(payload) if kind == "response_item" else ():
                self._recording.say(message)
        self._recording.note("repaired", "copied_history", "It starts with its parent's calls. They count there only.")

    def _item(self, item: Json, time: int | None) -> None:
        kind = item["type"]
        self._recording.check_role(item.get("role"))
        if kind not in ("message", "reasoning") and not kind.endswith(("_call", "_output")):
            if kind not in _BOOKKEEPING_ITEMS:
                self._recording.note_unknown("block", kind)
            return
        if kind.endswith("_output"):
            item = {"output": item.get("tools"), **item, "type": "function_call_output"}
        for message in read_message(item, on_unknown=self._recording.note_block):
            if message.role == "assistant":
                self._reply(message, time, item)
            elif message.role == "tool":
                self._recording.answer(message, time)
                self._input_time = time
                self._open = self._open if self._has_counts else None
            else:
                self._say(message, time)

    def _reply(self, message: Message, time: int | None, item: Json) -> None:
        span = self._open or self._begin(time)
        if not self._recording.calls[-1] or (self._input_time or 0) <= (span.started or 0):
            span.ended = time
        self._said = {message.content}
        for call in self._recording.extend(span, message):
            call.started, self._calls[call.call_id] = time, call
            if item["type"] in ("web_search_call", "image_generation_call"):
                call.status = "ok"  # The provider ran it, and no output follows.

    def _begin(self, time: int | None) -> SpanRow:
        span = self._open = self._recording.span("model", "model", self._input_time, time)
        span.model, span.provider = self._model, text_of(self._header.get("model_provider"))
        self._input_time = time and span.started
        return self._recording.decide(Message("assistant"), span)

    def _say(self, message: Message, time: int | None) -> None:
        """A user's message is logged both as an item and as an event."""
        if message.content not in self._said:
            self._said.add(message.content)
            self._recording.wait_for_person(self._idle_since, time)
            self._recording.say(message, time)
        self._open, self._input_time, self._idle_since = None, time, None

    def _event(self, event: Json, time: int | None) -> None:
        kind, run = event.get("type"), self._recording.run
        if kind == "token_count":
            self._count(object_of(event.get("info")), time)
        elif kind == "user_message":
            run.task = run.task or text_of(event.get("message"))
            self._say(Message("user", text_of(event.get("message")) or ""), time)
        elif kind in _TOOL_ENDS:
            self._ends.append(object_of(event.get("item")) or event)
        elif kind == "collab_agent_spawn_end" and (call := self._calls.get(text_of(event.get("call_id")))):
            call.child_run_id = text_of(event.get("new_thread_id"))
        elif kind == "error":
            fail(self._recording.span("other", "error", time, time), text_of(event.get("message")))
        elif kind in _TURN_ENDS:
            self._open, self._idle_since, self._said = None, time, set()
            run.outcome = "cancelled" if kind == "turn_aborted" else "finished"
            run.output = text_of(event.get("last_agent_message"))

    def _count(self, info: Json, time: int | None) -> None:
        """Most versions write the count after the call's items, and some before them."""
        total = info.get("total_token_usage")
        if not total or total == self._total:
            return
        is_fork = self._recording.run.forked_from or self._recording.run.parent_run_id
        usage = _difference(usage_of(total), usage_of(self._total))
        if usage is None or (is_fork and self._total is None and info.get("last_token_usage")):
            usage = usage_of(info.get("last_token_usage"))
        self._total = total
        span = self._open
        if span is None or span.span_id in self._counted:
            span = self._begin(time)
        else:
            self._open = None
        self._counted.add(span.span_id)
        set_usage(span, usage)

    def _compact(self, payload: Json, time: int | None) -> None:
        self._recording.context, self._open = [], None
        history = objects_of(payload.get("replacement_history")) or [
            {"role": "user", "content": payload.get("message")}
        ]
        for message in (message for item in history if "role" in item for message in read_message(item)):
            self._recording.say(message, time)

    def _end_call(self, end: Json) -> None:
        call = self._calls.get(text_of(first(end, "call_id", "id")))
        if call is None:
            return
        error = dig(end, "result", "Err") or dig(end, "error", "message")
        output = text_of(end.get("aggregated_output") or end.get("stderr"))
        call.result = output if call.result is None else call.result
        if error or end.get("exit_code") or end.get("success") is False or dig(end, "result", "Ok", "isError"):
            fail(call, text_of(error) or output or call.result or f"exit code {end.get('exit_code')}")
        elif call.status == "unfinished":
            call.status = "ok"


def _difference(total: Usage, before: Usage) -> Usage | None:
    """None if the total went down, as it can when a session is resumed."""
    counts = [new and new - (old or 0) for new, old in zip(astuple(total), astuple(before), strict=True)]
    return None if (total.input_tokens or 0) < (before.input_tokens or 0) else Usage(*counts)
