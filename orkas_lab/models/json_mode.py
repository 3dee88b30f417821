"""Tool calls for models that have none: the tools go in the prompt, and the reply is JSON held to a schema."""

import json
import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from msgspec.structs import replace

from orkas_lab.journal.values import Call, Decision, ToolSpec
from orkas_lab.models.conversation import Conversation, Turn, alternate, result_as_text
from orkas_lab.models.reply import EMPTY, read_arguments, whole_characters
from orkas_lab.models.schemas import Schema, map_schemas, object_schema

# A small model gives any quoted placeholder back as its answer. The schema keeps it from doing so with a tool's name.
FORMS = (
    'To call a tool, reply {"action": {"tool": "NAME", "arguments": {...}}} and wait for its result.\n'
    'To answer the user, reply {"action": {"answer": ...}}.'
)
_FENCED = re.compile(r"```(?:json)?(.*)```", re.S | re.I)


def ask_for_json(system: str, turns: Sequence[Turn], tools: Sequence[ToolSpec]) -> Conversation:
    """The conversation in text alone, with past decisions written as the model should write the next."""
    listing = "\n".join(
        f"- {tool.name}: {tool.description}\n  Arguments: {_dump(object_schema(tool.parameters))}" for tool in tools
    )
    guide = f"You have these tools:\n{listing}\n\nReply with one JSON object and nothing else.\n{FORMS}"
    return Conversation(f"{system}\n\n{guide}".lstrip(), as_text(turns), reply_schema=_reply_schema(tools))


def as_text(turns: Sequence[Turn], *, wrap_answers: bool = True) -> list[Turn]:
    return alternate(part for turn in turns for part in _text_turns(turn, wrap_answers))


def _text_turns(turn: Turn, wrap_answers: bool) -> Iterator[Turn]:
    if not turn.calls:
        wrap = wrap_answers and turn.role == "assistant"
        yield Turn(turn.role, _dump({"action": {"answer": turn.text}}) if wrap else turn.text)
    for index, (call, result) in enumerate(zip(turn.calls, turn.results, strict=True)):
        action = _dump({"action": {"tool": call.tool, "arguments": call.arguments}})
        yield Turn("assistant", f"{turn.text}\n{action}" if turn.text and not index else action)
        yield Turn("user", result_as_text(call.tool, result))


def _reply_schema(tools: Sequence[ToolSpec]) -> Schema:
    definitions: Schema = {}
    actions = []
    for index, tool in enumerate(tools):
        # References count from the root, so each tool's definitions move there under names of their own.
        own = f"tool{index}"
        arguments = map_schemas(object_schema(tool.parameters), partial(_moved, own))
        for section in ("$defs", "definitions"):
            definitions |= {f"{own}_{name}": inner for name, inner in arguments.pop(section, {}).items()}
        definitions[own] = arguments
        actions.append(_closed(tool={"const": tool.name}, arguments={"$ref": f"#/$defs/{own}"}))
    return {**_closed(action={"anyOf": [*actions, _closed(answer={"type": "string"})]}), "$defs": definitions}


def _moved(own: str, schema: Schema) -> Schema:
    schema.pop("$id", None)
    if isinstance(reference := schema.get("$ref"), str) and reference.startswith("#"):
        moved, found = re.subn(r"^#/(?:\$defs|definitions)/", "_", reference)
        schema["$ref"] = f"#/$defs/{own}{moved if found else reference[1:]}"
    return schema


def _closed(**properties: Schema) -> Schema:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def read_json_decision(decision: Decision) -> Decision:
    """The call or answer that the reply's text holds. A server that ignores the schema may add words or a fence."""
    if decision.problem or decision.calls:
        return decision
    text = decision.text.strip()
    fenced = None if text.startswith("{") else _FENCED.search(text)
    start = fenced.start() if fenced else max(text.find("{"), 0)
    try:
        value = json.loads(fenced[1] if fenced else text[start:], strict=False)
    except (ValueError, RecursionError):
        value = None
    if isinstance(value, dict) and not value.keys() & {"tool", "answer"}:
        value = value.get("action")
    match value:
        case {"tool": str(tool), **rest} if rest.keys() <= {"arguments"}:
            call = Call(whole_characters(tool), read_arguments(rest.get("arguments")))
            return replace(decision, text=text[:start].strip(), calls=(call,))
        case {"answer": answer, **rest} if not rest and answer is not None:
            answer = whole_characters(answer if isinstance(answer, str) else _dump(answer))
            return replace(decision, text=answer) if answer.strip() else replace(decision, problem=EMPTY)
    return replace(decision, problem=f"The reply was not one JSON object of the form asked for.\n{FORMS}")


def _dump(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
