"""What the fold knows about one step and its calls. Only the fold changes these."""

from typing import Any, Literal

import msgspec

from orkas_lab.journal.events import CallError, PromptPart, Source
from orkas_lab.journal.values import Call, Decision, Effect, Message, ToolSpec
from orkas_lab.terminal import printable

CallStatus = Literal["queued", "review", "approved", "running", "unknown", "done"]


def as_text(value: Any) -> str:
    """A result as a model reads it."""
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


def canonical(value: Any) -> bytes:
    """The same bytes for the same JSON value, whatever the order of its keys."""
    return msgspec.json.encode(value, order="sorted")


def normalized(value: Any) -> Any:
    """With 39.0 as 39: JSON has one kind of number, and a model may write it either way."""
    if isinstance(value, dict):
        return {key: normalized(item) for key, item in value.items()}
    if isinstance(value, list):
        return [normalized(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


class Configuration(msgspec.Struct, frozen=True):
    """The latest `AgentConfigured`. None is "not recorded"."""

    model: str | None = None
    scripted: bool = False
    settings: dict[str, Any] = {}
    instructions: str | None = None
    tools: tuple[ToolSpec, ...] | None = None

    def tool(self, name: str) -> ToolSpec | None:
        return next((spec for spec in self.tools or () if spec.name == name), None)

    def effect_of(self, call: "CallRecord") -> Effect | None:
        """What the call ran as, or else what its tool declares."""
        return call.effect or (spec.effect if (spec := self.tool(call.tool)) else None)


class CallRecord(msgspec.Struct, gc=False):
    """One tool call, from the model's request to its result."""

    step: int
    index: int
    asked: Call
    arguments: dict[str, Any] | str
    """After repair and edits."""
    status: CallStatus = "queued"
    since: int = 0
    """The position of the event that began its present wait or attempt."""
    changes: list[dict[str, Any]] = []
    edited_by: str | None = None
    review: dict[str, Any] | None = None
    """The open `NeedHumanReview`, or the `CallInterrupted` of an unknown outcome."""
    effect: Effect | None = None
    allowed_by: str | None = None
    child: str | None = None
    """The run that it was handed to."""
    retries: int = 0
    lock_seconds: float = 0.0
    started: float | None = None
    ended: float | None = None
    finish: dict[str, Any] = {}
    """Its `CallFinished`."""
    finished_at: int | None = None
    """The position of that event."""
    trace_id: str | None = None
    """The run that wrote that event."""

    @property
    def tool(self) -> str:
        return self.asked.tool

    @property
    def raw_arguments(self) -> dict[str, Any] | str:
        return self.asked.arguments

    @property
    def result(self) -> Any:
        return self.finish.get("result")

    @property
    def error(self) -> CallError | None:
        return self.finish.get("error")

    @property
    def source(self) -> Source | None:
        return self.finish.get("source", "live") if self.status == "done" else None

    @property
    def shown(self) -> str:
        """The text that the model saw."""
        return str(self.finish["shown"]) if "shown" in self.finish else finish_text(self.finish)

    @property
    def whole_text(self) -> str:
        return finish_text(self.finish)

    @property
    def seconds(self) -> float | None:
        return None if self.started is None or self.ended is None else self.ended - self.started

    @property
    def message(self) -> Message:
        return Message("tool", self.shown, call_id=self.asked.id, tool=self.asked.tool, is_error="error" in self.finish)

    def __repr__(self) -> str:
        state = self.error["kind"] if self.error else self.status
        return printable(f"<Call {self.step}.{self.index} {self.tool}({as_text(self.arguments)[:80]}): {state}>")


def finish_text(finish: dict[str, Any]) -> str:
    """The whole of a `CallFinished` as text."""
    if "error" in finish and "result" not in finish:
        return f"Error: {finish['error']['message']}"
    return as_text(finish.get("result"))


class Step(msgspec.Struct, gc=False):
    """One model decision and the tool calls it asks for."""

    number: int
    decision: Decision
    calls: list[CallRecord]
    configuration: Configuration
    parts: list[PromptPart] | None
    """What its prompt was made of. None is the whole conversation so far."""
    message: int
    """The index of its assistant message."""
    turn: int
    """How many user messages came before it."""
    start: int
    """The position of its first request."""
    requested: int
    """The position of the request that was answered."""
    end: int
    """The position after its last event."""
    source: Source
    agent_id: str
    started: float | None
    decided: float | None

    @property
    def model_seconds(self) -> float | None:
        return None if self.started is None or self.decided is None else self.decided - self.started

    @property
    def failed(self) -> bool:
        return self.decision.problem is not None or any("error" in call.finish for call in self.calls)

    def __repr__(self) -> str:
        return printable(
            f"<Step {self.number}: {', '.join(call.tool for call in self.calls) or repr(self.decision.text[:80])}>"
        )


class Note(msgspec.Struct, frozen=True):
    """A person's remark on a step."""

    step: int
    text: str = ""
    label: str = ""
