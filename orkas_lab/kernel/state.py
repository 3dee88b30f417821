"""The state of a run at one moment, as a value."""

from typing import Any

import msgspec

from orkas_lab.journal.events import Source
from orkas_lab.journal.records import CallRecord, CallStatus, as_text
from orkas_lab.journal.values import Message, Outcome, Usage
from orkas_lab.kernel.machine import Status
from orkas_lab.terminal import printable


class Observation(msgspec.Struct, frozen=True, gc=False):
    """What came of one tool call. `result` is whole, even where the model saw less."""

    step: int
    index: int
    tool: str
    arguments: dict[str, Any] | str
    result: Any
    error: str | None
    source: Source

    @classmethod
    def of(cls, call: CallRecord) -> "Observation":
        error = call.error["message"] if call.error else None
        return cls(call.step, call.index, call.tool, call.arguments, call.result, error, call.source or "live")


class PendingCall(msgspec.Struct, frozen=True):
    """A call that has been asked for and has no result yet."""

    run_id: str
    step: int
    index: int
    tool: str
    arguments: dict[str, Any] | str
    status: CallStatus
    since: int
    """Where its present wait began. An answer meant for an earlier wait is refused."""
    reason: str | None = None
    """Why it waits for a person: "approval", "fork", "masked", "input" or "unknown_outcome"."""
    message: str | None = None
    related: list[dict[str, Any]] = []
    """What the same tool did on other branches."""
    schema: dict[str, Any] | None = None

    @classmethod
    def of(cls, run_id: str, call: CallRecord) -> "PendingCall":
        # A copy, so that changing `.arguments` in a cell cannot change what was asked.
        arguments = msgspec.json.decode(msgspec.json.encode(call.arguments))
        pending = cls(run_id, call.step, call.index, call.tool, arguments, call.status, call.since)
        if call.review is None:
            return pending
        if call.status == "unknown":
            return pending.cut_off(call.review["cause"])
        return msgspec.structs.replace(pending, **{k: call.review[k] for k in _REVIEW_FIELDS if k in call.review})

    def cut_off(self, cause: str) -> "PendingCall":
        message = f"{cause}, so it may or may not have happened. Check, then settle it."
        return msgspec.structs.replace(self, status="unknown", reason="unknown_outcome", message=message)

    def __repr__(self) -> str:
        arguments = as_text(self.arguments)[:200]
        return printable(f"<Call {self.step}.{self.index} {self.tool}({arguments}): {self.message or self.status}>")


_REVIEW_FIELDS = ("reason", "message", "related", "schema")


class ExecutionState(msgspec.Struct, frozen=True):
    """A run at one moment."""

    task: str
    status: Status
    step: int
    """How many decisions have been taken."""
    messages: list[Message]
    observations: list[Observation]
    pending_calls: list[PendingCall]
    answer: str | None
    usage: Usage
    """The sum of what models reported."""
    calls_without_usage: int
    """Model calls that reported nothing. If there are any, `usage` is a lower bound."""
    outcome: Outcome | None
    reason: str | None
    """Why it ended, for any outcome but "finished"."""

    def to_dict(self) -> dict[str, Any]:
        return msgspec.json.decode(self.to_json(), type=dict[str, Any])

    def to_json(self) -> str:
        return msgspec.json.encode(self, enc_hook=list).decode()  # A breakpoint's state has lazy lists.

    @classmethod
    def from_json(cls, text: str | bytes) -> "ExecutionState":
        return msgspec.json.decode(text, type=cls)
