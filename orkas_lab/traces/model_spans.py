"""What a model span says about its call: the usage, the prompt and the reply."""

from functools import reduce
from typing import Any

from msgspec.structs import replace

from orkas_lab.journal.values import Message
from orkas_lab.traces.conventions import Facts
from orkas_lab.traces.fields import Json, count_of, dig, first, number_of, object_of, objects_of, parsed, text_of, total
from orkas_lab.traces.genai_messages import read_message_text
from orkas_lab.traces.messages import OnUnknown, content_text, joined, read_call, read_messages, read_tools
from orkas_lab.traces.prompts import PromptMatcher
from orkas_lab.traces.recording import Recording
from orkas_lab.traces.tables import SpanRow

_MESSAGE_KEYS = {"role", "choices", "candidates", "generations", "messages", "tool_calls", "toolCalls", "lc"}
_ITEM_TYPES = ("message", "reasoning", "function_call", "ai", "text", "tool_use")


class ModelSpans:
    """Takes one run's model spans in order, and makes each a step."""

    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._matcher = PromptMatcher(recording)
        self._text = ""
        self._messages: list[Message] = []
        self._tools: Any = None

    def add(self, row: SpanRow, facts: Facts) -> None:
        row.model, row.provider = text_of(facts.model), text_of(facts.provider)
        if reason := facts.stop_reason:
            row.stop_reason = text_of(reason[0] if type(reason) is list else reason)
        if facts.first_token is not None:
            row.first_token_seconds = number_of(facts.first_token)
        _set_usage(row, facts)
        cached = (row.cache_read_tokens or 0) + (row.cache_write_tokens or 0)
        if cached and row.input_tokens is not None and row.input_tokens < cached:
            row.input_tokens += cached
            self._recording.note("repaired", "cache_left_out", "Input tokens left out cached ones, which are added.")
        try:
            prompt, reply = self._content(row, facts), _reply(facts, self._recording.note_block)
        except RecursionError:
            self._matcher.decide(row, [], None)  # The call is still a step.
            raise
        self._matcher.decide(row, prompt, reply)

    def _content(self, row: SpanRow, facts: Facts) -> list[Message]:
        """The prompt, once any change in its tools has been noted."""
        request = None
        if facts.prompt is None and facts.input is not None:
            request = parsed(facts.input)
        prompt = self._prompt(request or facts.prompt)
        if facts.instructions and not (prompt and prompt[0].role == "system"):
            prompt = [Message("system", content_text(parsed(facts.instructions))), *prompt]
        tools = facts.tools or (request and object_of(request).get("tools"))
        if tools != self._tools:
            self._tools = tools
            self._recording.offer(row, read_tools(tools))
        return prompt

    def _prompt(self, value: Any) -> list[Message]:
        """Most prompts are the one before with more at the end, and then only the end is parsed."""
        if not value:
            return []
        on_unknown = self._recording.note_block
        if type(value) is not str or value[0] != "[":
            return read_messages(value, "user", on_unknown)
        before = self._text
        if before and value.startswith(f"{before[:-1]},") and value[-1] == "]":
            self._messages = self._messages + read_message_text(f"[{value[len(before) :]}", "user", on_unknown)
        else:
            self._messages = read_message_text(value, "user", on_unknown)
        self._text = value
        return self._messages


def _reply(facts: Facts, on_unknown: OnUnknown) -> Message | None:
    reply = None
    if facts.reply:
        read = read_message_text if type(facts.reply) is str else read_messages
        replies = read(facts.reply, "assistant", on_unknown)
    elif facts.output is None:
        replies = []
    else:
        value = parsed(facts.output)
        if (listed := objects_of(value)) and "tool.name" in listed[0]:
            return Message("assistant", calls=tuple(map(read_call, listed)))
        replies = (
            read_messages(value, "assistant", on_unknown)
            if _holds_messages(value)
            else [Message("assistant", text_of(value) or "")]
        )
    if len(replies) == 1 and replies[0].role == "assistant":
        reply = replies[0]
    elif own := [message for message in replies if message.role == "assistant"]:
        reply = reduce(joined, own)
    if facts.calls and not (reply and reply.calls):
        return replace(reply or Message("assistant"), calls=tuple(map(read_call, objects_of(parsed(facts.calls)))))
    return reply


def _holds_messages(output: Any) -> bool:
    """A model's answer may itself be JSON, and is then kept as written."""
    first_item = object_of(output[0] if type(output) is list and output else output)
    return (
        not _MESSAGE_KEYS.isdisjoint(first_item)
        or first_item.get("type") in _ITEM_TYPES
        or first_item.get("object") == "response"
        or any(dig(first_item, key, "role") or dig(first_item, key, "parts") for key in ("content", "message"))
    )


def _set_usage(row: SpanRow, facts: Facts) -> None:
    row.input_tokens, row.output_tokens = count_of(facts.input_tokens), count_of(facts.output_tokens)
    if facts.cache_read_tokens is not None or facts.cache_write_tokens is not None:
        row.cache_read_tokens = count_of(facts.cache_read_tokens)
        row.cache_write_tokens = count_of(facts.cache_write_tokens)
    if facts.reasoning_tokens is not None:
        row.reasoning_tokens = count_of(facts.reasoning_tokens)
    if facts.usage is not None and row.input_tokens is None:
        _set_detailed_usage(row, object_of(parsed(facts.usage)))
    if facts.cost is not None:
        cost = parsed(facts.cost)
        row.cost = number_of(first(cost, "total", "total_cost") if type(cost) is dict else cost)
    elif facts.rest and "gen_ai.usage.input_cost" in facts.rest:
        row.cost = sum(number_of(facts.rest.get(f"gen_ai.usage.{side}_cost")) or 0 for side in ("input", "output"))


def _set_detailed_usage(row: SpanRow, usage: Json) -> None:
    """Langfuse splits each side into parts that add up, such as "input" and "input_cached_tokens"."""

    def add(*words: str, start: str = "") -> int | None:
        keys = [key for key in usage if key.startswith(start) and (not words or any(word in key for word in words))]
        counts = [count_of(usage[key]) or 0 for key in keys]
        return (sum(counts) if start else max(counts)) if counts else None

    row.input_tokens = add(start="input") or count_of(first(usage, "prompt_tokens", "input", "input_tokens"))
    row.output_tokens = add(start="output") or count_of(first(usage, "completion_tokens", "output", "output_tokens"))
    row.cache_read_tokens, row.cache_write_tokens = add("cache_read", "cached"), add("cache_creation", "cache_write")
    row.reasoning_tokens = add("reasoning")
    if "input" in usage and usage.get("total") != total(row.input_tokens, row.output_tokens):
        row.input_tokens = total(row.input_tokens, add(start="cache_"))
