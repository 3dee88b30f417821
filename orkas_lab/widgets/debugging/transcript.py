"""A run as a conversation, as a list of steps, and as a strip of marks."""

from collections.abc import Iterator
from typing import Any

from orkas_lab.journal.records import CallRecord, Step
from orkas_lab.journal.values import Message
from orkas_lab.kernel.fold import Fold
from orkas_lab.widgets.debugging.brief import brief, brief_arguments, structured
from orkas_lab.widgets.trees import Trees

TEXT_CHARACTERS = 1_200
SYSTEM_CHARACTERS = 200
MOST_LINES = 30
"""Of one step's messages, and of its calls. The Step pane has the rest."""
MOST_MARKS = 240
TALK, READ, WRITE, FAILED = b"0123"


def said_before(fold: Fold, number: int) -> range:
    """The indexes of the messages between step `number` and the one before it. One past the last step works too."""
    steps = fold.steps
    stop = steps[number - 1].message if number <= len(steps) else len(fold.messages)
    if number == 1:
        return range(stop)
    previous = steps[number - 2]
    replies = sum(call.status == "done" for call in previous.calls) + (previous.decision.problem is not None)
    return range(previous.message + 1 + replies, stop)


def said_at(fold: Fold, number: int) -> range:
    """The messages shown with a step. Those before the first step are the start's, which is number 0."""
    return range(0) if number == 1 else said_before(fold, max(number, 1))


def reply_text(fold: Fold, step: Step) -> str:
    """Taken from the conversation, where a fork may have edited it."""
    return fold.messages[step.message].content


def step_seconds(step: Step) -> float | None:
    """The model's time and the tools', without any wait for a person between them."""
    spans = sorted((call.started, call.ended) for call in step.calls if call.started and call.ended)
    seconds, reached = step.model_seconds, 0.0
    for started, ended in spans:
        seconds = (seconds or 0.0) + max(0.0, ended - max(started, reached))
        reached = max(reached, ended)
    return seconds


def message_view(trees: Trees, message: Message, characters: int) -> dict[str, Any]:
    return {"role": message.role, "text": trees.node(message.content, characters)}


def block(trees: Trees, fold: Fold, number: int) -> dict[str, Any]:
    """One step of the transcript. The last one also carries what was said after it."""

    def messages(indexes: range) -> list[dict[str, Any]]:
        shown = (fold.messages[index] for index in indexes[-MOST_LINES:])
        return [
            message_view(trees, each, SYSTEM_CHARACTERS if each.role == "system" else TEXT_CHARACTERS) for each in shown
        ]

    said = said_at(fold, number)
    view: dict[str, Any] = {"step": number, "said": messages(said), "unsaid": max(len(said) - MOST_LINES, 0)}
    if number == 0:
        configuration = fold.steps[0].configuration if fold.steps else fold.configuration
        return view | {"instructions": brief(configuration.instructions or "")}
    step = fold.steps[number - 1]
    if number == len(fold.steps):
        view["after"] = messages(said_before(fold, number + 1))
    return view | {
        "text": trees.node(reply_text(fold, step), TEXT_CHARACTERS),
        "reasoning": brief(next((thought.text for thought in step.decision.reasoning if thought.text), "")),
        "problem": step.decision.problem and brief(step.decision.problem),
        "calls": [_call_line(step, call) for call in step.calls[:MOST_LINES]],
        "uncalled": max(len(step.calls) - MOST_LINES, 0),
    }


def _call_line(step: Step, call: CallRecord) -> dict[str, Any]:
    return {
        "tool": brief(call.tool),
        "arguments": brief_arguments(call.arguments),
        "status": call.status,
        "failed": call.error is not None,
        "outcome": brief(call.error["message"] if call.error else structured(call.result)) if call.finish else None,
        "source": call.source,
        "effect": step.configuration.effect_of(call),
        "repaired": bool(call.changes),
        "seconds": call.seconds,
    }


def spoken_lines(fold: Fold, number: int) -> Iterator[tuple[str, str]]:
    """Who said or did what in a step, as plain text."""
    yield from ((fold.messages[index].role, fold.messages[index].content) for index in said_at(fold, number))
    if number:
        step = fold.steps[number - 1]
        if text := reply_text(fold, step):
            yield "assistant", text
        for call in step.calls:
            yield call.tool, f"({brief_arguments(call.arguments)}) → {call.shown[:200] if call.finish else call.status}"


def step_row(fold: Fold, number: int) -> dict[str, Any]:
    if number == 0:
        return {"step": 0, "text": brief(fold.task), "tools": "", "failed": False, "tokens": None, "seconds": None}
    step = fold.steps[number - 1]
    calls, usage = step.calls, step.decision.usage
    return {
        "step": number,
        "tools": brief(", ".join(call.tool for call in calls[:MOST_LINES])),
        "text": brief_arguments(calls[0].arguments) if len(calls) == 1 else brief(reply_text(fold, step)),
        "failed": step.failed,
        "tokens": usage.total_tokens if usage else None,
        "seconds": step_seconds(step),
    }


class Marks:
    """One digit for each step, for the scrubber. In a long run, the gravest stands for its neighbours."""

    def __init__(self) -> None:
        self._kinds = bytearray()

    def of(self, fold: Fold) -> str:
        kinds = self._kinds
        # Only the last step can have changed.
        del kinds[max(min(len(kinds), len(fold.steps)) - 1, 0) :]
        kinds.extend(map(_kind, fold.steps[len(kinds) :]))
        size = len(kinds)
        if size <= MOST_MARKS:
            return kinds.decode()
        buckets = (kinds[size * mark // MOST_MARKS : size * (mark + 1) // MOST_MARKS] for mark in range(MOST_MARKS))
        return bytes(map(max, buckets)).decode()

    def failure(self, step: int, backwards: bool) -> int | None:
        """The nearest failed step after or before `step`, going round at the end."""
        if backwards:
            found = self._kinds.rfind(FAILED, 0, max(step - 1, 0)) + 1 or self._kinds.rfind(FAILED) + 1
        else:
            found = self._kinds.find(FAILED, step) + 1 or self._kinds.find(FAILED) + 1
        return found or None

    @property
    def failures(self) -> int:
        return self._kinds.count(FAILED)


def _kind(step: Step) -> int:
    kind = TALK if step.decision.problem is None else FAILED
    for call in step.calls:
        is_write = step.configuration.effect_of(call) == "write"
        kind = max(kind, FAILED if "error" in call.finish else WRITE if is_write else READ)
    return kind
