"""Short-term memory: which messages a model still sees word for word, and which are folded into a summary."""

from bisect import bisect_left
from dataclasses import dataclass
from typing import Any

import msgspec

from orkas_lab.errors import InputError
from orkas_lab.journal.events import PromptPart
from orkas_lab.journal.values import Message
from orkas_lab.memory.digest import Digest
from orkas_lab.memory.excerpts import within_tokens

HEADING = "Summary of the earlier conversation:\n"
_LEAST = {"messages": 4, "tokens": 100}
_FILL_AFTER_FOLDING = 0.6
"""Folding more than is needed leaves the top of the prompt unchanged for a few steps, which providers cache."""


@dataclass(frozen=True)
class Window:
    """The most that a prompt holds of the conversation, its summary included. Tokens are estimated."""

    messages: int = 20
    tokens: int = 4000
    summarizer: Any = None
    """A model or its name. Without one, the summary is made of excerpts."""

    def __post_init__(self) -> None:
        for name, least in _LEAST.items():
            if not isinstance(limit := getattr(self, name), int) or limit < least:
                raise InputError(f"A window's {name} must be a whole number, at least {least}, not {limit!r}.")

    @property
    def summary_tokens(self) -> int:
        return self.tokens // 4


class _Layout(msgspec.Struct, frozen=True):
    """What stays ahead of a window that begins at `start`, and the room that this leaves it."""

    start: int
    request: int
    head: list[PromptPart]
    message_room: int
    token_room: int


class Folding:
    """A window on one growing list of messages. Those before `start` are folded, except the task and the pinned."""

    def __init__(self, window: Window, messages: list[Message]) -> None:
        self.window, self.messages = window, messages
        self._task_end = next((index + 1 for index, message in enumerate(messages) if message.role == "user"), 0)
        self.start = self._task_end
        self._pinned: list[int] = []
        self._tokens_before = [0]
        self._layout = _Layout(-1, -1, [], 0, 0)
        self._digest, self._digested = Digest(window.summary_tokens), self._task_end

    def next_start(self, request: int) -> int:
        """Where the window must start for the conversation to fit. `request` is the user message being answered."""
        self._count_new_messages()
        if self._fits(self.start, request, 1):
            return self.start
        start, too_early = self.start, len(self.messages) - _FILL_AFTER_FOLDING * self.window.messages
        for index in range(self.start + 1, len(self.messages)):
            # A result stays with its call, and the latest exchange stays whatever its size.
            if self.messages[index].role != "tool":
                start = index
                if start > too_early and self._fits(start, request, _FILL_AFTER_FOLDING):
                    break
        return start if self.between(self.start, start) else self.start

    def between(self, start: int, stop: int) -> list[Message]:
        """The messages that are folded when the window's start moves from `start` to `stop`."""
        return [message for message in self.messages[start:stop] if not message.pinned]

    def default_summary(self, start: int) -> str:
        for message in self.between(self._digested, start):
            self._digest.add(message)
        self._digested = start
        return self.as_summary(self._digest.text())

    def as_summary(self, text: str) -> str:
        return within_tokens(HEADING + text, self.window.summary_tokens)

    def folded(self, start: int) -> list[list[int]]:
        """The ranges of messages that a summary stands for."""
        pinned = self._pinned[: bisect_left(self._pinned, start)]
        edges = zip([self._task_end - 1, *pinned], [*pinned, start], strict=True)
        return [[after + 1, before] for after, before in edges if after + 1 < before]

    def tokens(self, start: int, stop: int) -> int:
        return self._tokens_before[stop] - self._tokens_before[start]

    def parts(self, request: int) -> list[PromptPart]:
        head, start, stop = self._laid_out(self.start, request).head, self.start, len(self.messages)
        return [*head, {"source": "window", "start": start, "stop": stop}] if start < stop else head[:]

    def _count_new_messages(self) -> None:
        for index in range(len(self._tokens_before) - 1, len(self.messages)):
            message = self.messages[index]
            self._tokens_before.append(self._tokens_before[-1] + message.estimated_tokens)
            if message.pinned and index >= self._task_end:
                self._pinned.append(index)

    def _fits(self, start: int, request: int, fill: float) -> bool:
        layout, before = self._laid_out(start, request), self._tokens_before
        return (
            len(self.messages) - start <= fill * layout.message_room
            and before[-1] - before[start] <= fill * layout.token_room
        )

    def _laid_out(self, start: int, request: int) -> _Layout:
        if self._layout.start == start and self._layout.request == request:
            return self._layout
        held = self._pinned[: bisect_left(self._pinned, start)]
        if self._task_end <= request < start:
            held = sorted({*held, request})
        head: list[PromptPart] = [{"source": "task", "start": 0, "stop": self._task_end}] if self._task_end else []
        count, tokens = self._task_end + len(held), self._tokens_before[self._task_end]
        for index in held:
            tokens += self.tokens(index, index + 1)
            if head and head[-1]["source"] == "pinned" and head[-1]["stop"] == index:
                head[-1]["stop"] += 1
            else:
                head.append({"source": "pinned", "start": index, "stop": index + 1})
        window, has_summary = self.window, start > self._task_end
        # A long task or many pins take at most half the room, so that recent work is never crowded out.
        message_room = window.messages - min(count, window.messages // 2) - has_summary
        token_room = window.tokens - min(tokens, window.tokens // 2) - has_summary * window.summary_tokens
        self._layout = _Layout(start, request, head, message_room, token_room)
        return self._layout
