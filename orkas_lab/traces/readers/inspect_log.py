"""Inspect's logs as JSON. A sample is a run. `inspect_eval` opens the zipped form."""

from collections.abc import Iterable, Iterator
from typing import Any

from orkas_lab.journal.values import Message, Role, Usage
from orkas_lab.traces.fields import (
    SECOND,
    Json,
    count_of,
    dig,
    number_of,
    object_of,
    objects_of,
    text_of,
    time_of,
    total,
    word_of,
)
from orkas_lab.traces.messages import read_messages, read_tools, result_text
from orkas_lab.traces.prompts import PromptMatcher
from orkas_lab.traces.readers.base import Reader
from orkas_lab.traces.recording import Recording, fail, set_usage
from orkas_lab.traces.tables import Kind, SpanRow

_ATTACHMENT = "attachment://"
_VERDICTS = {"C": True, "I": False, "P": False, "N": False, 1: True, 0: False}


class InspectLog(Reader):
    @staticmethod
    def matches(document: Any) -> bool:
        return dig(document, "eval", "task") is not None

    def read(self, document: Json) -> Iterable[Recording]:
        return (read_sample(sample, document["eval"]) for sample in objects_of(document.get("samples")))


def read_sample(sample: Json, spec: Json) -> Recording:
    """`spec` is the `eval` of the log's header."""
    return _Sample(sample, spec).read()


class _Sample:
    def __init__(self, sample: Json, spec: Json) -> None:
        self._sample, self._spec = sample, spec
        name = f"{spec.get('task_id') or spec.get('run_id')}-{sample['id']}-{sample.get('epoch', 1)}"
        self._recording = Recording(text_of(sample.get("uuid")) or name, "inspect")
        self._matcher = PromptMatcher(self._recording)
        self._attachments = object_of(sample.get("attachments") or dig(sample, "transcript", "content"))
        self._pool = objects_of(dig(sample, "events_data", "messages") or sample.get("message_pool"))
        self._spans: dict[Any, SpanRow] = {}
        self._input: list[Json] = []
        self._prompt: list[Message] = []
        self._tools: Any = None

    def read(self) -> Recording:
        recording, sample = self._recording, self._sample
        for event in _flattened(sample.get("events") or dig(sample, "transcript", "events")):
            self._take(event)
        if not recording.calls:
            for message in self._messages(sample.get("messages")):
                # With events to go by, an assistant message that no model call made was part of the input.
                (recording.say if sample.get("events") else recording.add)(message)
        self._describe()
        recording.finish()
        recording.run.seconds = number_of(sample.get("total_time"))
        return recording

    def _take(self, event: Json) -> None:
        kind = word_of(event.get("event"))
        if kind == "model":
            self._model(event)
        elif kind == "tool":
            self._tool(event)
        elif kind == "span_begin" and event.get("type") != "tool":
            parent = self._spans.get(text_of(event.get("parent_id")))
            span = self._span(
                "agent" if event.get("type") in ("agent", "handoff") else "other", event.get("name"), event, parent
            )
            span.agent = span.name if event.get("type") in ("agent", "scorer") else span.agent
            self._spans[text_of(event.get("id"))] = span
        elif kind == "span_begin" and (parent := self._spans.get(text_of(event.get("parent_id")))):
            self._spans[text_of(event.get("id"))] = parent
        elif kind == "span_end" and (ended := self._spans.get(text_of(event.get("id")))):
            ended.ended = time_of(event.get("timestamp"))

    def _span(self, kind: Kind, name: Any, event: Json, parent: SpanRow | None = None) -> SpanRow:
        started, ended = time_of(event.get("timestamp")), time_of(event.get("completed"))
        if ended is None and started and (seconds := number_of(dig(event, "output", "time"))):
            ended = started + round(seconds * SECOND)
        span = self._recording.span(kind, str(name), started, ended)
        if parent := parent or self._spans.get(text_of(event.get("span_id"))):
            span.parent_id, span.agent = parent.span_id, parent.agent
        if error := event.get("error"):
            fail(span, text_of(self._resolved(dig(error, "message") or error)), text_of(dig(error, "type")))
        elif event.get("pending"):
            span.status = "unfinished"
        return span

    def _model(self, event: Json) -> None:
        span = self._span("model", event.get("model"), event)
        span.model, self._recording.place = span.name, f"step {span.step}"
        set_usage(span, _usage(object_of(dig(event, "output", "usage"))))
        if event.get("tools") != self._tools:
            self._tools = event.get("tools")
            self._recording.offer(span, read_tools(self._resolved(self._tools)))
        pooled = [message for start, stop in event.get("input_refs") or () for message in self._pool[start:stop]]
        listed = pooled or objects_of(event.get("input"))
        shared = len(self._input) if listed[: len(self._input)] == self._input else 0
        self._prompt = (self._prompt if shared else []) + self._messages(listed[shared:])
        self._input = listed
        choice = next(iter(objects_of(dig(event, "output", "choices"))), {})
        span.stop_reason = text_of(choice.get("stop_reason"))
        replies = self._messages([choice.get("message")], "assistant")
        self._matcher.decide(span, self._prompt, replies[0] if replies else None)

    def _messages(self, value: Any, role: Role = "user") -> list[Message]:
        return read_messages(self._resolved(value), role, self._recording.note_block)

    def _tool(self, event: Json) -> None:
        recording = self._recording
        span = self._span("tool", event.get("function"), event)
        recording.spans.pop()
        span.call_id, span.arguments = text_of(event.get("id")), text_of(self._resolved(event.get("arguments")))
        span.result = (
            None if event.get("pending") else result_text(self._resolved(event.get("result"))) or span.error or ""
        )
        recording.ran(span, len(recording.calls))
        span.span_id = f"{span.step}.{span.call_index}"

    def _describe(self) -> None:
        recording, run, sample = self._recording, self._recording.run, self._sample
        run.name, run.model = text_of(self._spec.get("task")), text_of(self._spec.get("model"))
        run.task_id, run.error = f"{run.name}/{sample['id']}", text_of(dig(sample, "error", "message"))
        scores = {name: dig(score, "value") for name, score in object_of(sample.get("scores")).items()}
        own = {"sample_id": sample["id"], "epoch": sample.get("epoch"), "target": sample.get("target")}
        recording.metadata = {**own, **scores, **object_of(sample.get("metadata"))}
        score = next(iter(scores.values()), None)
        run.passed = _VERDICTS.get(score) if isinstance(score, str | int | float) else None
        answers = objects_of(dig(sample, "output", "choices"))[:1]
        run.output = next((message.content for message in read_messages(self._resolved(answers), "assistant")), None)
        run.outcome = "failed" if run.error else "budget" if sample.get("limit") else "finished"

    def _resolved(self, value: Any) -> Any:
        if type(value) is str:
            return self._attachments.get(value[len(_ATTACHMENT) :], value) if value.startswith(_ATTACHMENT) else value
        if type(value) is list:
            return [self._resolved(item) for item in value]
        return {key: self._resolved(item) for key, item in value.items()} if type(value) is dict else value


def _flattened(events: Any) -> Iterator[Json]:
    """Older logs nest a tool's or a subtask's events inside it."""
    for event in objects_of(events):
        yield event
        yield from _flattened(event.get("events"))


def _usage(usage: Json) -> Usage:
    """Whether `input_tokens` includes cached ones depends on the provider and the version. The total always does."""
    read, written = count_of(usage.get("input_tokens_cache_read")), count_of(usage.get("input_tokens_cache_write"))
    output, whole = count_of(usage.get("output_tokens")), count_of(usage.get("total_tokens"))
    prompt = max(whole - (output or 0), 0) if whole else total(count_of(usage.get("input_tokens")), read, written)
    return Usage(
        prompt, output, read, written, count_of(usage.get("reasoning_tokens")), number_of(usage.get("total_cost"))
    )
