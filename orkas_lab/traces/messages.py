"""Messages in any provider's or framework's shape, as `Message` values.

The shapes borrow from each other and arrive mixed, so one reader takes them all: OpenAI chat and Responses, Anthropic,
Gemini, Bedrock Converse, OpenTelemetry GenAI, Vercel AI, LangChain and Inspect.
"""

import re
from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from orkas_lab.journal.values import Call, Message, Reasoning, Role, ToolSpec
from orkas_lab.traces.fields import Json, dig, first, json_text, object_of, objects_of, parsed, text_of, word_of

ROLES: dict[str, Role] = {
    **dict.fromkeys(("system", "developer", "systemmessage"), "system"),
    **dict.fromkeys(("user", "human", "humanmessage"), "user"),
    **dict.fromkeys(("assistant", "ai", "model", "agent", "aimessage", "aimessagechunk", "tool-call"), "assistant"),
    **dict.fromkeys(("tool", "function", "ipython", "toolmessage", "tool-response"), "tool"),
}
_CALL_PARTS = {"tool_use", "server_tool_use", "mcp_tool_use", "tool_call", "tool-call", "server_tool_call"}
_RESULT_PARTS = ("tool_result", "tool-result", "tool_call_response")
_REASONING_PARTS = {"thinking", "redacted_thinking", "reasoning", "reasoning_text", "summary_text"}
_MEDIA_PARTS = ("image", "audio", "video", "file", "document", "blob", "uri", "inline_data", "inlineData")
_MESSAGE_LISTS = ("messages", "contents", "choices", "candidates", "generations", "output", "input", "prompt")
_PLAIN_KINDS = re.compile(
    r"(input_|output_)?(text|refusal|image|audio|video|file|document|blob|uri|inline)(_?url|_?data)?|message|cachepoint"
)

OnUnknown = Callable[[str, Json], None] | None
"""It is told of each content block that is kept as text because its type, the first argument, is not known."""


def read_messages(value: Any, role: Role = "user", on_unknown: OnUnknown = None) -> list[Message]:
    """The messages in a request, a response, a list or a text. `role` is for those that name none."""
    value = parsed(value)
    if type(value) is list:
        return _read_list(value, role, on_unknown)
    if type(value) is not dict:
        return [] if value is None else [Message(role, text_of(value) or "")]
    if "role" not in value:
        for key in _MESSAGE_LISTS:
            if value.get(key) and type(value[key]) in (list, str, dict):
                return (instructions_of(value) if role == "user" else []) + read_messages(value[key], role, on_unknown)
    return read_message(value, role, on_unknown)


def instructions_of(request: Json) -> list[Message]:
    found = first(request, "system", "instructions", "system_instruction", "systemInstruction")
    text = content_text(found or dig(request, "config", "system_instruction"))
    return [Message("system", text)] if text else []


def _read_list(items: list[Any], role: Role, on_unknown: OnUnknown) -> list[Message]:
    messages: list[Message] = []
    joins = False
    for item in items:
        if type(item) is not dict:
            messages += read_messages(item, role, on_unknown)
            continue
        found = read_message(item, role, on_unknown)
        if not found:
            continue
        # The Responses API spreads one reply over several items.
        is_piece = "role" not in item and word_of(item.get("type")).endswith(("_call", "reasoning"))
        if (is_piece or joins) and messages and messages[-1].role == found[0].role == "assistant":
            found[0] = joined(messages.pop(), found[0])
        joins = is_piece
        messages += found
    return messages


def role_named(name: Any) -> Role | None:
    """An enum may be written with its class, as in "MessageRole.USER"."""
    return ROLES.get(name) or ROLES.get(word_of(name).rpartition(".")[2]) if type(name) is str else None


def joined(a: Message, b: Message) -> Message:
    text = f"{a.content}\n{b.content}" if a.content and b.content else a.content or b.content
    return Message(a.role, text, a.calls + b.calls, a.reasoning + b.reasoning)


def read_message(item: Json, default: Role = "user", on_unknown: OnUnknown = None) -> list[Message]:
    """One item. It can make several messages, because some shapes put tool results among its parts."""
    named = item.get("role")
    if named is None:
        if (unwrapped := _read_without_role(item, default, on_unknown)) is not None:
            return unwrapped
        named = first(item, "type", "from")
    role = role_named(named) or default
    content = item.get("content")
    if content is None or content == "":
        content = first(item, "parts", "contents", "refusal", "text", "value")
    if role == "tool":
        return _read_tool_message(item, content)
    if type(content) is list:
        messages = _read_parts(role, content, on_unknown)
    else:
        messages = [Message(role, content if type(content) is str else content_text(content))]
    if role == "assistant" and len(item) > 2 - (content is None):
        message = messages[0]
        if listed := _listed_calls(item):
            # LangChain lists the calls that are among the parts once more.
            ids = {call.id for call in listed}
            message = replace(message, calls=(*(call for call in message.calls if call.id not in ids), *listed))
        if not message.reasoning and type(thought := first(item, "reasoning_content", "reasoning")) is str:
            message = replace(message, reasoning=(Reasoning(thought),))
        messages[0] = message
    return messages


def _read_without_role(item: Json, role: Role, on_unknown: OnUnknown) -> list[Message] | None:
    kind = word_of(item.get("type"))
    if kind.endswith("_call_output"):
        return [_result(item)]
    if kind.endswith("_call"):
        return [Message("assistant", calls=(read_call(item),))]
    if kind == "reasoning":
        text = content_text(item.get("summary") or item.get("content"))
        return [Message("assistant", reasoning=(Reasoning(text),) if text else ())]
    if type(item.get("kwargs")) is dict and type(item.get("id")) is list and item["id"]:
        return read_message({**item["kwargs"], "type": item["id"][-1]}, role, on_unknown)
    for key in ("message", "data", "content"):
        if type(inner := item.get(key)) is dict and not inner.keys().isdisjoint(("role", "content", "kwargs", "parts")):
            return read_message(inner, ROLES.get(kind, role), on_unknown)
    if item.get("type") and role_named(kind) is None:
        _check_kind(item, on_unknown)
    if item.keys().isdisjoint(("content", "parts", "text", "value", "tool_calls", "toolCalls")):
        return [Message(role, json_text(item))] if item else []
    return None


def _read_tool_message(item: Json, content: Any) -> list[Message]:
    if type(content) is dict and ("function" in content or "input_schema" in content):
        return []  # Langfuse's LangChain callback lists the tool definitions as messages.
    if type(content) is list:
        results = [message for message in _read_parts("user", content) if message.role == "tool"]
        if results:
            return results
    error = item.get("error")
    text = content_text(content) or content_text(dig(error, "message") or error)
    call_id = text_of(first(item, "tool_call_id", "toolCallId", "call_id", "id"))
    failed = bool(error or item.get("is_error")) or item.get("status") == "error"
    return [Message("tool", text, call_id=call_id, tool=text_of(first(item, "name", "function")), is_error=failed)]


def _read_parts(role: Role, parts: list[Any], on_unknown: OnUnknown = None) -> list[Message]:
    texts: list[str] = []
    calls: list[Call] = []
    reasoning: list[Reasoning] = []
    results: list[Message] = []
    for part in parts:
        kind = word_of(part.get("type")) if type(part) is dict else None
        if kind == "text" or kind is None:
            texts.append(content_text(part))
        elif kind in _CALL_PARTS:
            calls.append(read_call(part))
        elif kind.endswith(_RESULT_PARTS):
            results.append(_result(part))
        elif kind in _REASONING_PARTS or part.get("thought") is True or "reasoningContent" in part:
            thought = first(part, "thinking", "reasoning", "text", "content")
            thought = thought or dig(part, "reasoningContent", "reasoningText", "text")
            if thought and not part.get("redacted"):
                reasoning.append(Reasoning(content_text(thought)))
        elif type(inner := first(part, "function_call", "functionCall", "toolUse")) is dict:
            calls.append(read_call(inner))
        elif type(inner := first(part, "function_response", "functionResponse", "toolResult")) is dict:
            results.append(_result(inner))
        else:
            _check_kind(part, on_unknown)
            texts.append(content_text(part))
    message = Message(role, "\n".join(filter(None, texts)), tuple(calls), tuple(reasoning))
    if role == "assistant":
        return [message, *results]
    return [*results, message] if message.content or not results else results


def _check_kind(block: Json, on_unknown: OnUnknown) -> None:
    kind = "text" if "type" not in block and "text" in block else _kind_of(block)
    if on_unknown and kind and not _PLAIN_KINDS.fullmatch(word_of(kind)):
        on_unknown(kind, block)


def _kind_of(block: Json) -> str:
    """Gemini and Bedrock name it by the one field that is set."""
    return str(block.get("type") or next((key for key, value in block.items() if value is not None), ""))


def _result(part: Json) -> Message:
    value = first(part, "content", "response", "result", "output")
    failed = part.get("is_error") is True or part.get("isError") is True or part.get("status") == "error"
    if type(value) is dict:
        failed = failed or "error" in str(value.get("type"))
        if value.keys() == {"type", "value"}:
            value = value["value"]
    call_id = text_of(first(part, "tool_use_id", "toolUseId", "toolCallId", "tool_call_id", "call_id", "id"))
    tool = text_of(first(part, "name", "toolName"))
    return Message("tool", result_text(value), call_id=call_id, tool=tool, is_error=failed)


def _listed_calls(item: Json) -> tuple[Call, ...]:
    listed = parsed(item.get("tool_calls") or item.get("toolCalls") or dig(item, "additional_kwargs", "tool_calls"))
    return tuple(map(read_call, objects_of(listed or [item.get("function_call")])))


def read_call(call: Json) -> Call:
    call_id = first(call, "call_id", "id", "toolCallId", "toolUseId", "tool_call_id")
    if type(inner := first(call, "function", "custom")) is dict:
        call = inner
    name = first(call, "name", "toolName", "function", "function_name", "tool.name")
    arguments = first(call, "arguments", "input", "args", "tool.args", "action", "parameters")
    name = text_of(name) or str(call.get("type", "unknown")).removesuffix("_call")
    return Call(name, arguments_of(arguments), text_of(call_id))


def arguments_of(value: Any) -> Json | str:
    """An object where the value is or holds one, and otherwise the text as it was written."""
    inner = parsed(value)
    return inner if type(inner) is dict else text_of(value) or {}


def content_text(content: Any) -> str:
    """The text of some content. Pictures and files leave a marker."""
    if type(content) is list:
        return "\n".join(filter(None, map(content_text, content)))
    if type(content) is not dict:
        return text_of(content) or ""
    kind = _kind_of(content)
    if any(media in kind for media in _MEDIA_PARTS) and "text" not in content:
        return f"[{kind}]"
    inner = first(content, "text", "content", "parts", "refusal")
    return json_text(content) if inner is None else content_text(inner)


def result_text(value: Any) -> str:
    """A tool's result. Only content blocks are flattened: other data may have a "text" field and mean more."""
    if type(value) is list and value and all(map(_is_block, value)):
        return content_text(value)
    return text_of(value) or ""


def _is_block(value: Any) -> bool:
    return type(value) is dict and (
        value.keys() == {"text"} or value.get("type") in ("text", "input_text", "output_text", "image", "input_image")
    )


def read_tools(value: Any) -> list[ToolSpec]:
    """Tool definitions in any of the shapes."""
    value = parsed(value)
    specs = []
    for item in map(parsed, value) if type(value) is list else ():
        tool = object_of(dig(item, "function")) or object_of(dig(item, "toolSpec")) or object_of(item)
        if declared := first(tool, "function_declarations", "functionDeclarations"):
            specs += read_tools(declared)
        elif name := text_of(first(tool, "name", "type")):
            schema = object_of(parsed(first(tool, "parameters", "input_schema", "inputSchema")))
            specs.append(
                ToolSpec(name, text_of(tool.get("description")) or "", object_of(schema.get("json")) or schema)
            )
    return specs
