"""mini-swe-agent trajectories, with tool calls or with commands in fenced blocks."""

import re
from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from orkas_lab.journal.values import Call, Message
from orkas_lab.traces.fields import (
    Json,
    content_id,
    dig,
    number_of,
    object_of,
    objects_of,
    text_of,
    time_of,
    usage_of,
    without,
    word_of,
)
from orkas_lab.traces.messages import read_messages
from orkas_lab.traces.readers.base import Reader
from orkas_lab.traces.recording import Recording, set_usage

_FENCE = re.compile(r"```(?:bash|mswea_bash_command)[ \t\r]*\n")
_RETURN_CODE = re.compile(r'<returncode>(-?\d{1,9})</returncode>|\A\{\s*"returncode": (-?\d{1,9})')


class MiniSweAgent(Reader):
    @staticmethod
    def matches(document: Any) -> bool:
        return type(dig(document, "messages")) is list and (
            str(document.get("trajectory_format")).startswith("mini-swe-agent")
            or dig(document, "info", "model_stats") is not None
        )

    def read(self, document: Json) -> Iterable[Recording]:
        yield read(document)


def is_its_list(messages: list[Json]) -> bool:
    """Early versions saved the bare message list."""
    return any("<returncode>" in str(message.get("content"))[:40] for message in messages)


def read(document: Json) -> Recording:
    items, info = objects_of(document["messages"]), object_of(document.get("info"))
    task_id = text_of(document.get("instance_id"))
    recording = Recording(content_id(task_id, items), "mini-swe-agent")
    run = recording.run
    run.task_id, run.agent = task_id, "mini-swe-agent"
    run.model = text_of(dig(info, "config", "model", "model_name"))
    for number, item in enumerate(items, 1):
        recording.place = f"message {number}"
        if word_of(item.get("role")) != "exit":
            recording.check_role(item.get("role"))
            _add(recording, item)
    describe_exit(recording, info)
    if run.outcome == "finished" and recording.calls and (last := recording.calls[-1]) and last[-1].result is None:
        # The command that submits ends the run, and its output is the submission.
        recording.answer(Message("tool", run.output or "", call_id=last[-1].call_id))
    return recording.finish()


def describe_exit(recording: Recording, info: Json) -> None:
    """The `info` object, which SWE-agent writes too."""
    run, status = recording.run, str(info.get("exit_status") or "")
    recording.metadata = without(info, "config", "submission", "edited_files30", "edited_files50", "edited_files70")
    run.output = text_of(info.get("submission"))
    run.cost = number_of(dig(info, "model_stats", "instance_cost")) or None
    if status.lower() == "submitted":
        run.outcome = "finished"
    elif "cost" in status or "Limits" in status:
        run.outcome = "budget"
    elif status:
        run.error = status


def _add(recording: Recording, item: Json) -> None:
    extra = object_of(item.get("extra"))
    response = object_of(extra.get("response")) or item
    time, before = time_of(extra.get("timestamp") or item.get("timestamp")), recording.run.ended
    recording.saw(time)
    if word_of(item.get("role")) == "user" and "usage" in response:
        # A reply that could not be parsed is kept only inside the complaint about it, and was paid for all the same.
        rejected = recording.span("model", "model", time and before, time)
        set_usage(rejected, usage_of(response["usage"], extra.get("cost")))
        recording.decide(
            Message("assistant", "".join(m.content for m in read_messages(response, "assistant"))), rejected
        )
    for message in read_messages(item if item.get("object") == "response" else [item], "user", recording.note_block):
        if message.role == "assistant":
            span = recording.span("model", "model", time and before, time)
            span.model = text_of(response.get("model"))
            set_usage(span, usage_of(response.get("usage"), extra.get("cost")))
            recording.decide(replace(message, calls=message.calls or _fenced_command(message.content, extra)), span)
            for call in recording.calls[-1]:
                call.started = time
        elif message.role == "tool" or (recording.calls and _awaits_text(recording)):
            written = _RETURN_CODE.search(message.content)
            code = int(written[1] or written[2]) if written else extra.get("returncode")
            recording.answer(replace(message, role="tool", is_error=bool(code)), time)
        else:
            recording.say(message, time)


def _awaits_text(recording: Recording) -> bool:
    return any(call.result is None and call.call_id is None for call in recording.calls[-1])


def _fenced_command(text: str, extra: Json) -> tuple[Call, ...]:
    """A reply with no block, or with several, is a format error and runs nothing."""
    blocks = [block.partition("\n```") for block in _FENCE.split(text)[1:]]
    commands = [command.strip() for command, closed, _ in blocks if closed]
    commands = [action.get("command") for action in objects_of(extra.get("actions"))] or commands
    return (Call("bash", {"command": commands[0]}),) if len(commands) == 1 else ()
