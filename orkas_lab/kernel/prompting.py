"""The one function that assembles a prompt, and the hook through which memory chooses its parts."""

from collections.abc import Sequence
from typing import Any

import msgspec

from orkas_lab.journal.events import Event, PromptPart
from orkas_lab.journal.masking import Masker
from orkas_lab.journal.prompt import Prompt
from orkas_lab.journal.values import Message, ToolSpec, estimate_tokens
from orkas_lab.kernel.fold import Fold
from orkas_lab.kernel.log import RunLog


class Context:
    """Chooses what a model sees. This one shows it the whole conversation."""

    def check(self, log: RunLog) -> None:
        """Raise if the run must not go on with this context."""

    async def parts(self, log: RunLog) -> list[PromptPart] | None:
        """The parts of the next prompt, in order, or None for the whole conversation.

        It may emit `ContextAdded` events and point at them. In a replay or a sample, `log.recording` is set.
        """
        return None

    async def ended(self, log: RunLog) -> None:
        """The run has just become TERMINATED, and is still claimed."""


def part_messages(part: PromptPart, messages: Sequence[Message], events: Sequence[Event]) -> Sequence[Message]:
    if "event" in part:
        content = events[part["event"]].payload["content"]
        return [Message("system", content)] if content else []
    return messages[part["start"] : part["stop"]]


def parts_of(fold: Fold) -> list[PromptPart]:
    """The parts of the request that `fold` has just taken in."""
    parts: list[PromptPart] | None = fold.request.payload.get("parts") if fold.request else None
    return [{"source": "conversation", "start": 0, "stop": len(fold.messages)}] if parts is None else parts


def assemble(fold: Fold, events: Sequence[Event], masker: Masker | None = None) -> Prompt:
    """The prompt of the request that `fold` has just taken in. With a masker, its real values are put back."""
    parts, messages = parts_of(fold), fold.messages
    instructions, tools = fold.configuration.instructions or "", fold.configuration.tools or ()
    step = len(fold.steps) + 1

    def gather() -> list[Message]:
        return [message for part in parts for message in part_messages(part, messages, events)]

    if masker is None or not masker.has_secrets:
        return Prompt(step, instructions, tools, gather)

    def real(value: Any, kind: Any) -> Any:
        return msgspec.convert(masker.reveal(msgspec.to_builtins(value)), kind)

    return Prompt(
        step, real(instructions, str), real(tools, tuple[ToolSpec, ...]), lambda: real(gather(), list[Message])
    )


def estimate_prompt_tokens(prompt: Prompt) -> int:
    tools = msgspec.json.encode([(tool.name, tool.description, tool.parameters) for tool in prompt.tools]).decode()
    return estimate_tokens(prompt.instructions + tools) + sum(message.estimated_tokens for message in prompt.messages)
