"""A quick way through messages that follow the OpenTelemetry GenAI schema exactly, as most in bulk data do.

`messages.read_messages` gives the same result at three times the cost, and takes whatever does not fit here.
"""

from typing import Any, Literal

import msgspec

from orkas_lab.journal.values import Call, Message, Role
from orkas_lab.traces.messages import OnUnknown, arguments_of, read_messages


class _Part(msgspec.Struct, gc=False, forbid_unknown_fields=True):
    type: Literal["text", "tool_call", "tool_call_response"]
    content: str = ""
    id: str | None = None
    name: str | None = None
    arguments: Any = None
    response: str = ""


class _Message(msgspec.Struct, gc=False, forbid_unknown_fields=True):
    role: Role
    parts: list[_Part]
    finish_reason: str | None = None


_decode = msgspec.json.Decoder(list[_Message]).decode


def read_message_text(text: str, default: Role = "user", on_unknown: OnUnknown = None) -> list[Message]:
    try:
        return [_message(item) for item in _decode(text)]
    except ValueError:
        return read_messages(text, default, on_unknown)


def _message(item: _Message) -> Message:
    if item.role == "tool":
        [part] = item.parts
        if part.type != "tool_call_response" or part.content:
            raise ValueError
        return Message("tool", part.response, (), (), part.id, part.name)
    text = ""
    calls = []
    for part in item.parts:
        if part.type == "text" and not text:
            text = part.content
        elif part.type == "tool_call" and part.name:
            arguments = part.arguments if type(part.arguments) is dict else arguments_of(part.arguments)
            calls.append(Call(part.name, arguments, part.id))
        else:
            raise ValueError
    return Message(item.role, text, tuple(calls))
