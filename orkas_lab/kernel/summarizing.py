"""One run's window, and the summaries that it records as it moves."""

from typing import Any

import msgspec

from orkas_lab.errors import ModelError, ModelSetupError
from orkas_lab.journal.events import Event, PromptPart
from orkas_lab.journal.prompt import Prompt
from orkas_lab.journal.values import Decision, Message, estimate_tokens
from orkas_lab.kernel.log import RunLog
from orkas_lab.kernel.retrieving import is_replay, recorded_contexts
from orkas_lab.memory.provenance import context
from orkas_lab.memory.window import Folding, Window
from orkas_lab.models.base import Model, Progress
from orkas_lab.models.scripted import as_decision

_INSTRUCTIONS = (
    "You keep the notes of an agent that can no longer see the start of its conversation. Merge the notes so far and "
    "the new messages into one summary of at most {words} words. Keep what the user asked for and told the agent, what "
    "was done and with what result, and every id, date and amount, exactly. Reply with the summary alone."
)


class ShortTerm:
    def __init__(self, log: RunLog, window: Window, summarizer: Model | None) -> None:
        self._folding, self._summarizer = Folding(window, log.fold.messages), summarizer
        self._limits = [window.messages, window.tokens]
        self._summary = _standing_summary(log, self._limits)
        if self._summary:
            self._folding.start = self._summary.payload["details"]["start"]

    async def parts(self, log: RunLog) -> list[PromptPart]:
        folding, request = self._folding, log.fold.last_user_message
        if (start := folding.next_start(request)) != folding.start:
            self._summary = log.emit_masked("ContextAdded", self._recorded(log, start) or await self._new(log, start))
            folding.start = start
        parts = folding.parts(request)
        return [{"source": "summary", "event": self._summary.position}, *parts] if self._summary else parts

    def _recorded(self, log: RunLog, start: int) -> dict[str, Any] | None:
        if log.recording and (is_replay(log) or log.recording.fold.messages[:start] == log.fold.messages[:start]):
            for event in recorded_contexts(log):
                if _is_summary(event, self._limits) and event.payload["details"]["start"] == start:
                    return event.payload
        return None

    async def _new(self, log: RunLog, start: int) -> dict[str, Any]:
        folding = self._folding
        folded = folding.folded(start)
        details = {
            "folded": folded,
            "folded_tokens": sum(folding.tokens(*span) for span in folded),
            "summarizer": "excerpts",
            "start": start,
            "limits": self._limits,
        }
        if self._summarizer is not None and not is_replay(log):
            try:
                reply, used = await self._ask(self._summarizer, start)
                details |= {"summarizer": self._summarizer.name, **used}
                if reply.problem or not reply.text.strip():
                    raise ModelError(reply.problem or "Its reply was empty.")
                return log.masked(context("summary", "short", folding.as_summary(reply.text), details))
            except ModelSetupError:
                raise
            except Exception as error:  # A user's own model may raise anything.
                details |= log.masked({"summarizer": f"excerpts, because {self._summarizer.name} failed: {error}"})
        # Excerpts come from messages that are masked already.
        return context("summary", "short", folding.default_summary(start), details)

    async def _ask(self, model: Model, start: int) -> tuple[Decision, dict[str, Any]]:
        """The model's reply, and the details that say what it used."""
        folding = self._folding
        notes = self._summary.payload["content"] if self._summary else "No notes yet."
        text = "\n".join([notes, "", "New messages:", *map(_as_line, folding.between(folding.start, start))])
        instructions = _INSTRUCTIONS.format(words=folding.window.summary_tokens // 2)
        reply = as_decision(
            await model.decide(Prompt(1, instructions, (), lambda: [Message("user", text)]), Progress())
        )
        used = {"usage": msgspec.to_builtins(reply.usage)}
        if reply.usage is None or reply.usage.total_tokens is None:
            used["estimated_tokens"] = estimate_tokens(instructions + text + reply.text)
        return reply, used


def _as_line(message: Message) -> str:
    calls = "".join(f" [calls {call.tool}({call.arguments_text})]" for call in message.calls)
    return f"{message.tool or message.role}: {message.content}{calls}"


def _is_summary(event: Event, limits: list[int]) -> bool:
    return event.event_type == "ContextAdded" and event.payload.get("details", {}).get("limits") == limits


def _standing_summary(log: RunLog, limits: list[int]) -> Event | None:
    """The latest summary for a window of this size, among those that no edit has made untrue."""
    first_edited = len(log.fold.messages)
    for event in reversed(log.events):
        if event.event_type == "MessageEdited":
            first_edited = min(first_edited, event.payload["message"])
        elif event.event_type == "ResultEdited":
            first_edited = min(first_edited, log.fold.steps[event.payload["step"] - 1].message)
        elif _is_summary(event, limits) and event.payload["details"]["start"] <= first_edited:
            return event
    return None
