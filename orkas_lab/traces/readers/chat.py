"""OpenAI and Anthropic message lists: bare, in a request body, or in a benchmark's record such as tau-bench's."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from orkas_lab.journal.values import Message
from orkas_lab.traces.fields import (
    Json,
    content_id,
    dig,
    first,
    object_of,
    objects_of,
    parsed,
    text_of,
    time_of,
    usage_of,
    without,
    word_of,
)
from orkas_lab.traces.messages import instructions_of, read_message, read_messages, read_tools, role_named
from orkas_lab.traces.readers import mini_swe_agent
from orkas_lab.traces.readers.base import Reader
from orkas_lab.traces.recording import Recording, set_usage

_LISTS = ("traj", "messages", "conversation", "conversations", "trajectory", "history", "input")
_RESULT_LISTS = ("simulations", "results", "runs", "data", "conversations")
_ANTHROPIC_BLOCKS = ("tool_use", "server_tool_use", "tool_result", "thinking")


class Conversations(Reader):
    """Each document is a conversation."""

    @staticmethod
    def matches(document: Any) -> bool:
        return bool(_listed(document)) or _list_key(_record(document)) is not None

    def read(self, document: Any) -> Iterable[Recording]:
        return (_read(_record(item)) for item in _listed(document) or [document])


class BareMessages(Reader):
    """Each document is a message."""

    is_log = True

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._messages: list[Json] = []

    @staticmethod
    def matches(document: Any) -> bool:
        return _is_message(document) and "role" in document

    def read(self, document: Any) -> Iterable[Recording]:
        if type(document) is not dict or not ("role" in document or "type" in document):
            raise ValueError("it is not a message")
        self._messages.append(document)
        return ()

    def finish(self) -> Iterable[Recording]:
        record = {"messages": self._messages}
        yield mini_swe_agent.read(record) if mini_swe_agent.is_its_list(self._messages) else _read(record)


def _listed(document: Any) -> list[Any]:
    """The conversations of a file of results, such as tau2-bench's."""
    for key in _RESULT_LISTS:
        if type(items := dig(document, key)) is list and items and _list_key(_record(items[0])):
            return items
    return []


def _is_message(item: Any) -> bool:
    return (
        type(item) is dict
        and role_named(first(item, "role", "from", "type")) is not None
        and not item.keys().isdisjoint(("content", "parts", "tool_calls", "value", "data"))
    )


def _record(document: Any) -> Json:
    """A logged exchange or a batch line keeps its messages one level down."""
    if type(document) is list:
        return {"messages": document}
    record = object_of(document)
    request = object_of(first(record, "request", "body", "params"))
    return {**without(record, "request", "body", "params"), **request}


def _list_key(record: Json) -> str | None:
    for key in _LISTS:
        if type(items := parsed(record.get(key))) is list and any(map(_is_message, items)):
            return key
    # tau-bench keeps a trial that crashed before its first message.
    return "traj" if record.get("traj") == [] and "reward" in record else None


def _read(record: Json) -> Recording:
    if (key := _list_key(record)) is None:
        raise ValueError("it holds no messages")
    items = objects_of(parsed(record[key]))
    response = object_of(record.get("response")) or (record if "choices" in record else {})
    if choices := objects_of(response.get("choices")):
        items.append({**without(response, key, "choices"), **object_of(choices[0].get("message"))})
    elif _is_message(response):
        items.append(response)
    is_anthropic = "system" in record or str(record.get("model")).startswith("claude") or any(map(_has_blocks, items))
    is_anthropic = is_anthropic and not any(word_of(item.get("role")) == "tool" for item in items)
    task_id = text_of(first(record, "task_id", "instance_id"))
    label = task_id and f"task-{task_id}" + (f"-trial-{record['trial']}" if "trial" in record else "")
    run_id = content_id(label or text_of(first(record, "id", "custom_id")), items)
    recording = Recording(run_id, "anthropic-messages" if is_anthropic else "openai-chat")
    recording.run.task_id, recording.run.model = task_id, text_of(record.get("model"))
    for message in instructions_of(record):
        recording.say(message)
    all_have_roles = all("role" in item for item in items)
    for number, item in enumerate(items, 1):
        recording.place = f"message {number}"
        recording.check_role(first(item, "role", "from"))
        messages = read_message(item, "user", recording.note_block)
        if all_have_roles:
            _add(recording, item, messages)
    if not all_have_roles:  # A reply may be spread over several items.
        _add(recording, {}, read_messages(items))
    if recording.spans:
        recording.offer(recording.spans[0], read_tools(first(record, "tools", "functions")))
    if "usage" in record and not response:
        set_usage(recording.run, usage_of(record["usage"]))
    _describe(
        recording, without(record, key, "system", "tools", "functions", "model", "response", "choices", "task_id")
    )
    return recording.finish()


def _has_blocks(item: Json) -> bool:
    return any(word_of(block.get("type")) in _ANTHROPIC_BLOCKS for block in objects_of(item.get("content")))


def _add(recording: Recording, item: Json, messages: list[Message]) -> None:
    time = time_of(item.get("timestamp"))
    before = recording.run.ended
    recording.saw(time)
    for message in messages:
        # OpenAI's format has no error flag; this is how benchmarks and frameworks write one.
        if message.role == "tool" and recording.run.format == "openai-chat" and message.content.startswith("Error"):
            message = replace(message, is_error=True)
        span = recording.add(message, time)
        if span and span.kind == "model":
            span.started, span.model = time and before, text_of(item.get("model"))
            set_usage(span, usage_of(item.get("usage"), item.get("cost")))
            for call in recording.calls[-1]:
                call.started = time


def _describe(recording: Recording, record: Json) -> None:
    run = recording.run
    recording.metadata = {**without(record, "metadata"), **object_of(record.get("metadata"))}
    run.error = text_of(dig(record, "info", "error"))
    if (reward := dig(record, "reward_info", "reward")) is not None:
        recording.metadata.setdefault("reward", reward)
    recording.judge(
        {**recording.metadata, "expected_calls": record.get("expected_calls", dig(record, "info", "task", "actions"))}
    )
    if run.passed is not None and not run.error:
        run.outcome = "finished"
