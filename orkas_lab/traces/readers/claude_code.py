"""Claude Code session logs. A sub-agent's file is a run of its own, which points at its session."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from orkas_lab.journal.values import Message
from orkas_lab.traces.fields import Json, count_of, dig, first, text_of, time_of, usage_of, word_of
from orkas_lab.traces.messages import read_message
from orkas_lab.traces.readers.base import Reader
from orkas_lab.traces.recording import Recording, fail, set_usage
from orkas_lab.traces.tables import SpanRow

_COPIED_FIELDS = {"cwd": "cwd", "gitBranch": "git_branch", "version": "version"}


class ClaudeCode(Reader):
    is_log = True

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._recording = Recording(path.stem, "claude-code")
        self._recording.run.agent = "claude-code"
        self._models: dict[Any, SpanRow] = {}
        self._written: dict[str, int] = {}
        """An estimate of the tokens in each reply."""
        self._seen: set[Any] = set()
        self._copied_calls: set[str | None] = set()
        self._last_time: int | None = None

    @staticmethod
    def matches(document: Any) -> bool:
        return (
            word_of(dig(document, "type")) in ("user", "assistant")
            and type(document.get("message")) is dict
            and not document.keys().isdisjoint(("sessionId", "session_id", "uuid", "parentUuid", "timestamp"))
        )

    def read(self, line: Json) -> Iterable[Recording]:
        recording, kind, time = self._recording, word_of(line.get("type")), time_of(line.get("timestamp"))
        recording.saw(time)
        recording.place = self.place
        if kind in ("user", "assistant") and type(line.get("message")) is dict:
            if not self._seen:
                self._identify(line)
            recording.run.session_id = text_of(first(line, "sessionId", "session_id")) or recording.run.session_id
            (self._assistant if kind == "assistant" else self._user)(line, time)
            self._last_time = time or self._last_time
        elif dig(line, "message", "role"):
            recording.check_role(line.get("type"))
        elif kind in ("summary", "custom-title", "ai-title"):
            recording.run.name = text_of(first(line, "summary", "customTitle", "aiTitle"))
        elif line.get("subtype") == "compact_boundary":
            recording.context = []
        elif line.get("subtype") == "api_error" and time:
            retry = recording.span("retry", "retry", time, time + (count_of(line.get("retryInMs")) or 0) * 1000)
            fail(retry, text_of(line.get("error")))
        return ()

    def finish(self) -> Iterable[Recording]:
        recording, run = self._recording, self._recording.run
        for span in recording.spans:
            if span.kind == "retry" and span.ended and run.ended:
                span.ended = min(span.ended, run.ended)
            # A reply that was logged while it streamed keeps a placeholder for its output tokens.
            if span.kind == "model" and span.stop_reason is None and span.output_tokens is not None:
                span.usage_partial = span.output_tokens < self._written[span.span_id] / 2
        if self.copied:
            message = "It repeats another file's model calls. They count there only."
            recording.note("repaired", "copied_history", message, len(self.copied))
        recording.finish()
        if run.parent_run_id is None and run.session_id:
            recording.rename(run.session_id)
        yield recording

    def _identify(self, line: Json) -> None:
        recording = self._recording
        self._seen.add(None)
        recording.metadata = {name: line[key] for key, name in _COPIED_FIELDS.items() if key in line}
        if line.get("isSidechain") and line.get("agentId"):
            recording.rename(f"agent-{line['agentId']}")
            recording.run.parent_run_id, recording.run.agent = text_of(line.get("sessionId")), "subagent"

    def _is_new(self, *key: Any) -> bool:
        size = len(self._seen)
        self._seen.add(key)
        return len(self._seen) > size

    def _assistant(self, line: Json, time: int | None) -> None:
        """Each content block has a line, and each line repeats the usage so far."""
        recording, body = self._recording, line["message"]
        reply, *results = read_message({**body, "role": "assistant"}, on_unknown=recording.note_block)
        if body.get("model") == "<synthetic>":
            recording.say(reply, time)
            if line.get("isApiErrorMessage"):
                fail(recording.span("other", "API error", time, time), reply.content)
            return
        key = body.get("id") or line.get("uuid") or len(self._models)
        if key in self.copied:
            self._copied_calls.update(call.id for call in reply.calls)
            self._inherit([reply, *results], time)
            return
        if (span := self._models.get(key)) is None:
            span = self._models[key] = recording.span("model", "model", self._last_time, time)
            span.model, span.provider = text_of(body.get("model")), "anthropic"
            span.agent = "subagent" if line.get("isSidechain") else None
            recording.decide(Message("assistant"), span)
        span.ended, span.stop_reason = time, text_of(body.get("stop_reason"))
        if body.get("usage"):
            set_usage(span, usage_of(body["usage"], line.get("costUSD")))
        is_new = self._is_new(key, reply.content, reply.reasoning and reply.reasoning[0].text)
        calls = tuple(call for call in reply.calls if call.id is None or self._is_new("call", call.id))
        more = Message("assistant", reply.content * is_new, calls, reply.reasoning * is_new)
        self._written[span.span_id] = self._written.get(span.span_id, 0) + more.estimated_tokens
        for call in recording.extend(span, more):
            call.started = time
        for result in results:
            recording.answer(result, time)

    def _inherit(self, messages: list[Message], time: int | None) -> None:
        """Copied history stays in the conversation. The run's own task and time begin after it."""
        recording, run = self._recording, self._recording.run
        for message in messages:
            recording.say(message, time)
        if not recording.calls:
            recording.spans.clear()
            run.task = run.started = run.ended = None

    def _user(self, line: Json, time: int | None) -> None:
        recording = self._recording
        for message in read_message({**line["message"], "role": "user"}, on_unknown=recording.note_block):
            if message.role == "tool" and message.call_id in self._copied_calls:
                self._inherit([message], time)
            elif message.role == "tool":
                is_new = message.call_id is None or self._is_new("result", message.call_id)
                call = recording.answer(message, time) if is_new else None
                if call and (child := dig(line, "toolUseResult", "agentId")):
                    call.child_run_id = f"agent-{child}"
            elif self._is_new(line.get("uuid") or len(self._seen), message.content):
                if not (line.get("isMeta") or line.get("isCompactSummary") or line.get("isSidechain")):
                    recording.wait_for_person(self._last_time, time)
                    if not message.content.startswith(("<command-", "<local-command-")):
                        recording.run.task = recording.run.task or message.content
                recording.say(message, time)
