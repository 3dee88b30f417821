"""The one function from events to state. Live, reloaded and stepped-back states all come from `Fold.apply`.

Its lists only grow, and a finished step never changes; an edit in a fork replaces the list instead. So a checkpoint
is a shallow copy and three lengths.
"""

from collections.abc import Callable
from typing import Any

import msgspec
from msgspec.structs import replace

from orkas_lab.journal.events import Event
from orkas_lab.journal.records import CallRecord, Configuration, Step
from orkas_lab.journal.values import Decision, Message, Outcome, Usage
from orkas_lab.kernel.machine import Status
from orkas_lab.kernel.state import ExecutionState, Observation, PendingCall

_STATUSES = {str(status): status for status in Status}


class Spent(msgspec.Struct, frozen=True):
    """What counts towards a run's budgets."""

    tokens: int = 0
    cost: float = 0.0
    seconds: float = 0.0


class Fold(msgspec.Struct):
    run_id: str = ""
    position: int = 0
    """How many events it has taken in."""
    start: dict[str, Any] = {}
    """The `RunStarted`."""
    fork: Event | None = None
    """The latest `RunForked`."""
    task: str = ""
    status: Status = Status.PLANNING
    outcome: Outcome | None = None
    reason: str | None = None
    answer: str | None = None
    configuration: Configuration = Configuration()
    messages: list[Message] = []
    observations: list[Observation] = []
    steps: list[Step] = []
    usage: Usage = Usage()
    calls_without_usage: int = 0
    estimated_tokens: int = 0
    summary_usage: Usage = Usage()
    """What a model that writes the window's summaries has used."""
    busy_seconds: float = 0.0
    imported: Spent = Spent()
    """In a fork of an imported run: what the other tool spent, which is not held against the user's agent."""
    has_shortened: bool = False
    turn: int = 0
    turn_began: int = 0
    """How many steps came before the latest user message, or before the fork of an imported run."""
    last_user_message: int = -1
    """Its index."""
    open_step: Step | None = None
    observed: int = 0
    """How many of the open step's calls are in `messages`."""
    request: Event | None = None
    """The unanswered `ModelRequested`."""
    request_began: int = 0
    last_time: float | None = None

    def apply(self, event: Event) -> None:
        if (handler := _HANDLERS.get(event.event_type)) is not None:
            handler(self, event)
            self.last_time = event.timestamp
        elif (call_handler := _CALL_HANDLERS.get(event.event_type)) is not None:
            if (call := self.open_call(event.payload["step"], event.payload["index"])) is not None:
                call_handler(self, call, event)
            self.last_time = event.timestamp
        self.position += 1
        if self.open_step is not None:
            self.open_step.end = self.position

    def open_call(self, step: int, index: int) -> CallRecord | None:
        current = self.open_step
        if current is None or current.number != step or not 0 <= index < len(current.calls):
            return None
        call = current.calls[index]
        return None if call.status == "done" else call

    @property
    def open_calls(self) -> list[CallRecord]:
        return [call for call in self.open_step.calls if call.status != "done"] if self.open_step else []

    @property
    def is_under_fork(self) -> bool:
        """A fork's limits pass to the runs that it hands work to."""
        return self.fork is not None or "under_fork" in self.start

    @property
    def spent(self) -> Spent:
        usage = self.usage + self.summary_usage
        return Spent(
            (usage.total_tokens or 0) + self.estimated_tokens - self.imported.tokens,
            (usage.cost or 0.0) - self.imported.cost,
            self.busy_seconds - self.imported.seconds,
        )

    def user_messages(self) -> list[int]:
        """Their indexes. The notice that follows an unusable reply has the user's role, but no user wrote it."""
        notices = {step.message + 1 for step in self.steps if step.decision.problem is not None}
        return [index for index, message in enumerate(self.messages) if message.role == "user" and index not in notices]

    def state(self) -> ExecutionState:
        pending = [PendingCall.of(self.run_id, call) for call in self.open_calls]
        return ExecutionState(
            self.task, self.status, len(self.steps), self.messages[:], self.observations[:], pending,
            self.answer, self.usage, self.calls_without_usage, self.outcome, self.reason,
        )  # fmt: skip

    def _count_work(self, event: Event) -> None:
        """The time up to `event` was spent in a model or a tool, and not paused or waiting for a person."""
        now, before = event.timestamp, self.last_time
        if now is not None and before is not None and now > before:
            self.busy_seconds += now - before

    def _observe(self, skip_unanswered: bool = False) -> None:
        """Results enter the conversation in the order of their calls, whichever arrived first."""
        for call in self.open_step.calls[self.observed :] if self.open_step else ():
            if call.status == "done":
                self.messages.append(call.message)
                self.observations.append(Observation.of(call))
            elif not skip_unanswered:
                return
            self.observed += 1

    def close_step(self) -> None:
        if self.open_step is not None:
            if self.observed < len(self.open_step.calls):
                self._observe(skip_unanswered=True)
            self.open_step = None

    def _started(self, event: Event) -> None:
        self.run_id, self.start, self.task = event.trace_id, event.payload, event.payload["task"]

    def _forked(self, event: Event) -> None:
        self.close_step()
        if self.fork is None and "imported_from" in self.start:
            self.imported, self.turn_began = self.spent, len(self.steps)
        self.run_id, self.fork, self.request = event.trace_id, event, None

    def _configured(self, event: Event) -> None:
        self.configuration = msgspec.convert(event.payload, Configuration)

    def _message_added(self, event: Event) -> None:
        self.close_step()
        payload, self.request = event.payload, None
        self.messages.append(Message(payload["role"], payload["content"], pinned=payload.get("pinned", False)))
        if payload["role"] == "user":
            self.task = self.task or payload["content"]  # An intercepted run starts before its task is known.
            self.turn += 1
            self.turn_began, self.last_user_message = len(self.steps), len(self.messages) - 1

    def _message_edited(self, event: Event) -> None:
        index, content = event.payload["message"], event.payload["content"]
        is_error = event.payload.get("is_error", self.messages[index].is_error)
        self._replace_message(index, replace(self.messages[index], content=content, is_error=is_error))
        if index == next((i for i, message in enumerate(self.messages) if message.role == "user"), None):
            self.task = content

    def _replace_message(self, index: int, message: Message) -> None:
        self.messages = self.messages[:]
        self.messages[index] = message

    def _result_edited(self, event: Event) -> None:
        number, index = event.payload["step"], event.payload["index"]
        step = replace(self.steps[number - 1], end=self.position + 1)
        step.calls = step.calls[:]
        step.calls[index] = call = replace(step.calls[index], finish=event.payload)
        self.has_shortened |= "shortened" in event.payload
        self.steps = [*self.steps[: number - 1], step, *self.steps[number:]]
        answered_before = sum(other.status == "done" for other in step.calls[:index])
        self._replace_message(step.message + 1 + answered_before, call.message)
        self.observations = [
            Observation.of(call) if (old.step, old.index) == (number, index) else old for old in self.observations
        ]

    def _state_changed(self, event: Event) -> None:
        payload = event.payload
        self.status = _STATUSES[target := payload["to"]]
        if target == "PLANNING":
            self.close_step()
            self.outcome = self.reason = self.answer = None
        elif target == "TERMINATED":
            answered = payload["trigger"] == "answer" and self.steps
            self.answer = self.steps[-1].decision.text if answered else None
            self.outcome = payload.get("outcome", "finished" if answered else None)
            self.reason = payload.get("reason")

    def _context_added(self, event: Event) -> None:
        details = event.payload.get("details", {})
        if usage := details.get("usage"):
            self.summary_usage += msgspec.convert(usage, Usage)
        self.estimated_tokens += details.get("estimated_tokens", 0)

    def _requested(self, event: Event) -> None:
        self.close_step()
        if self.request is None:
            self.request_began = self.position
        self.request = event

    def _decided(self, event: Event) -> None:
        self._count_work(event)
        request, payload = self.request, event.payload
        if request is None:
            self._requested(request := event)
        decision = msgspec.convert(payload["decision"], Decision)
        number, source = len(self.steps) + 1, payload.get("source", "live")
        calls = self._queued(number, decision)
        self.open_step = Step(
            number, decision, calls, self.configuration, request.payload.get("parts"), len(self.messages), self.turn,
            self.request_began, request.position, self.position, source, event.agent_id,
            None if request is event else request.timestamp, event.timestamp,
        )  # fmt: skip
        self.steps.append(self.open_step)
        self.request, self.observed = None, 0
        self.messages.append(Message("assistant", decision.text, decision.calls, decision.reasoning))
        if decision.problem is not None:
            self.messages.append(Message("user", decision.problem))
        if decision.usage is not None:
            self.usage += decision.usage
        if source == "live" and (decision.usage is None or decision.usage.total_tokens is None):
            self.calls_without_usage += 1
            self.estimated_tokens += payload.get("estimated_tokens", 0)

    def _queued(self, number: int, decision: Decision) -> list[CallRecord]:
        return [CallRecord(number, i, c, c.arguments, since=self.position) for i, c in enumerate(decision.calls)]

    def _decision_edited(self, event: Event) -> None:
        step, decision = self.steps[-1], msgspec.convert(event.payload["decision"], Decision)
        self.open_step = replace(step, decision=decision, calls=self._queued(step.number, decision))
        self.steps = [*self.steps[:-1], self.open_step]
        reply = Message("assistant", decision.text, decision.calls, decision.reasoning)
        self.messages = [*self.messages[: step.message], reply]
        self.observations = [observation for observation in self.observations if observation.step != step.number]
        self.status, self.observed = Status.PLANNING, 0

    def _repaired(self, call: CallRecord, event: Event) -> None:
        call.arguments, call.changes = event.payload["arguments"], call.changes + event.payload["changes"]

    def _edited(self, call: CallRecord, event: Event) -> None:
        call.arguments, call.edited_by = event.payload["arguments"], event.payload["by"]
        call.status, call.review, call.allowed_by, call.since = "queued", None, None, event.position

    def _review_needed(self, call: CallRecord, event: Event) -> None:
        call.status, call.review, call.since = "review", event.payload, event.position

    def _approved(self, call: CallRecord, event: Event) -> None:
        call.status, call.review, call.allowed_by = "approved", None, event.payload["by"]
        call.arguments = event.payload["arguments"]

    def _answered(self, call: CallRecord, event: Event) -> None:
        call.status, call.review = "running", None

    def _lock_waited(self, call: CallRecord, event: Event) -> None:
        self._count_work(event)
        call.lock_seconds += event.payload["seconds"]

    def _call_started(self, call: CallRecord, event: Event) -> None:
        call.status, call.review, call.since, call.started = "running", None, event.position, event.timestamp
        call.effect, call.allowed_by = event.payload.get("effect"), event.payload.get("allowed_by")
        call.child = event.payload.get("child")

    def _retried(self, call: CallRecord, event: Event) -> None:
        self._count_work(event)
        call.retries += 1

    def _interrupted(self, call: CallRecord, event: Event) -> None:
        call.status, call.review = "unknown", event.payload

    def _settled(self, call: CallRecord, event: Event) -> None:
        if not event.payload["happened"]:
            call.status, call.review, call.allowed_by = "approved", None, event.payload["by"]

    def _finished(self, call: CallRecord, event: Event) -> None:
        if call.status == "running":
            if call.child is None:  # A child has its own budget, and may wait for a person.
                self._count_work(event)
            call.ended = event.timestamp
        elif event.payload.get("late"):
            call.ended = event.timestamp
        call.effect = self.configuration.effect_of(call)
        call.status, call.review, call.finish = "done", None, event.payload
        call.finished_at, call.trace_id = event.position, event.trace_id
        self.has_shortened |= "shortened" in event.payload
        self._observe()


_HANDLERS: dict[str, Callable[[Fold, Event], None]] = {
    "RunStarted": Fold._started,
    "RunForked": Fold._forked,
    "AgentConfigured": Fold._configured,
    "MessageAdded": Fold._message_added,
    "MessageEdited": Fold._message_edited,
    "ResultEdited": Fold._result_edited,
    "StateChanged": Fold._state_changed,
    "ContextAdded": Fold._context_added,
    "ModelRequested": Fold._requested,
    "ModelRetried": Fold._count_work,
    "ModelFailed": Fold._count_work,
    "ModelDecided": Fold._decided,
    "DecisionEdited": Fold._decision_edited,
}
_CALL_HANDLERS: dict[str, Callable[[Fold, CallRecord, Event], None]] = {
    "CallRepaired": Fold._repaired,
    "CallEdited": Fold._edited,
    "NeedHumanReview": Fold._review_needed,
    "CallApproved": Fold._approved,
    "CallAnswered": Fold._answered,
    "LockWaited": Fold._lock_waited,
    "CallStarted": Fold._call_started,
    "CallRetried": Fold._retried,
    "CallInterrupted": Fold._interrupted,
    "CallSettled": Fold._settled,
    "CallFinished": Fold._finished,
}


class Checkpoint:
    """A fold between two steps, kept in constant space."""

    __slots__ = ("_fold", "_lengths", "position")

    def __init__(self, fold: Fold) -> None:
        self.position = fold.position
        self._fold = replace(fold)
        self._lengths = len(fold.messages), len(fold.observations), len(fold.steps)

    def restore(self) -> Fold:
        fold, (messages, observations, steps) = self._fold, self._lengths
        return replace(
            fold,
            messages=fold.messages[:messages],
            observations=fold.observations[:observations],
            steps=fold.steps[:steps],
        )
