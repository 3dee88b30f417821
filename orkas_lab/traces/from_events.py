"""One of our own runs as rows."""

from collections.abc import Sequence

from orkas_lab.journal.events import Event
from orkas_lab.journal.records import CallRecord, Step, as_text
from orkas_lab.journal.values import Message, Usage
from orkas_lab.kernel.fold import Fold
from orkas_lab.traces.fields import SECOND, json_text, object_of, text_of
from orkas_lab.traces.recording import Recording, fail, set_usage
from orkas_lab.traces.tables import Kind, SpanRow

_ASKS_PERSON = ("NeedHumanReview", "CallInterrupted")
_PERSON_ANSWERS = ("CallApproved", "CallAnswered", "CallEdited", "CallSettled", "CallFinished")
SHORTEST_QUEUE = 1000
"""Microseconds. Anything less is bookkeeping."""


def from_events(events: Sequence[Event], format: str) -> Recording:
    """A fork's inherited steps get no rows, because they are its parent's and each call counts once."""
    fold, said = Fold(), {}
    for event in events:
        fold.apply(event)
        if event.event_type == "MessageAdded":
            said[len(fold.messages) - 1] = event
    own = events[fold.fork.position :] if fold.fork else events
    recording = Recording(fold.run_id, format)
    _describe(recording, fold, own)
    steps = {step.message: step for step in fold.steps}
    for index, message in enumerate(fold.messages):
        if index in steps and steps[index].requested < own[0].position:
            recording.calls.append([])
        elif index in steps:
            _add_step(recording, steps[index])
        elif index in said and said[index].position >= own[0].position:
            recording.say(message, _micros(said[index].timestamp))
    if fold.request is not None:
        _add_unanswered(recording, fold.request, events)
    _Waits(recording).read(own)
    for span in recording.spans:
        span.prompt = None
    return recording.finish()


def _micros(seconds: float | None) -> int | None:
    return None if seconds is None else round(seconds * SECOND)


def _describe(recording: Recording, fold: Fold, own: Sequence[Event]) -> None:
    run = recording.run
    recording.metadata = dict(object_of(fold.start.get("metadata")))
    if fold.configuration.scripted:
        recording.metadata["scripted"] = True
    recording.judge(recording.metadata)
    run.task, run.output, run.outcome = fold.task, fold.answer, fold.outcome
    run.task_id = text_of(recording.metadata.get("task_id"))
    run.error = fold.reason if fold.outcome == "failed" else None
    run.agent, run.parent_run_id, run.model = own[-1].agent_id, own[-1].parent_trace_id, fold.configuration.model
    if fold.fork:
        run.forked_from, run.fork_step = fold.fork.payload["parent"], fold.fork.payload["steps"]
    recording.saw(_micros(own[0].timestamp))
    recording.saw(_micros(own[-1].timestamp))


def _add_step(recording: Recording, step: Step) -> None:
    decision = step.decision
    span = recording.span("model", "model", _micros(step.started), _micros(step.decided))
    span.model, span.agent = decision.model or step.configuration.model, step.agent_id
    span.stop_reason, span.origin = decision.stop_reason, step.source
    set_usage(span, decision.usage or Usage())
    if decision.problem is not None:
        fail(span, decision.problem, "unusable")
    recording.offer(span, list(step.configuration.tools or ()))
    recording.decide(Message("assistant", decision.text, decision.calls, decision.reasoning), span)
    for row, call in zip(recording.calls[-1], step.calls, strict=True):
        row.effect = step.configuration.effect_of(call)
        _fill_call(row, call)


def _fill_call(row: SpanRow, call: CallRecord) -> None:
    row.arguments, row.origin, row.child_run_id = as_text(call.arguments), call.source, call.child
    row.started, row.ended = _micros(call.started), _micros(call.ended)
    if call.changes:
        row.attributes = json_text({"raw_arguments": call.raw_arguments, "changes": call.changes})
    if call.status == "done":
        row.status, row.result = "ok", call.whole_text
        row.shown = call.shown if call.shown != row.result else None
        if call.error:
            fail(row, call.error["message"], call.error["kind"])


def _add_unanswered(recording: Recording, request: Event, events: Sequence[Event]) -> None:
    span = recording.span("model", "model", _micros(request.timestamp))
    span.status = "unfinished"
    for event in events[request.position :]:
        if event.event_type == "ModelFailed":
            span.ended = _micros(event.timestamp)
            fail(span, event.payload["error"])


class _Waits:
    """The spans that lie between events: states, retries, locks, queues and people."""

    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._models = {span.span_id: span for span in recording.spans}
        self._since: dict[str, int] = {}
        """When each call's present attempt or wait began."""
        self._with_person: set[str] = set()

    def read(self, events: Sequence[Event]) -> None:
        state, entered = "PLANNING", _micros(events[0].timestamp)
        for event in events:
            now = _micros(event.timestamp)
            if event.event_type == "StateChanged":
                self._add("state", event.payload["from"], entered, now, None)
                if state == "TERMINATED":
                    self._add("human", "next message", entered, now, None)
                state, entered = event.payload["to"], now
            elif now is not None and "step" in event.payload:
                self._take(event, now)
        self._add("state", state, entered, None, None)

    def _take(self, event: Event, now: int) -> None:
        kind, payload, key = event.event_type, event.payload, event.span_id
        since = self._since.get(key, now)
        if kind == "ModelDecided":
            if span := self._models.get(key):
                span.first_token_seconds = payload.get("first_token")
            self._since.update((f"{key}.{index}", now) for index in range(len(payload["decision"].get("calls", ()))))
            return
        if kind in ("ModelRetried", "CallRetried"):
            now += round(payload["wait"] * SECOND)
            fail(self._add("retry", "retry", since, now, event, inside=True), payload["error"])
        elif kind == "LockWaited":
            began = now - round(payload["seconds"] * SECOND)
            self._queued(since, began, event)
            self._add("lock", "lock", began, now, event)
        elif kind in _PERSON_ANSWERS and key in self._with_person:
            self._with_person.remove(key)
            self._add("human", "review", since, now, event, inside=kind == "CallAnswered")
        elif kind in _ASKS_PERSON:
            self._with_person.add(key)
        elif kind == "CallStarted":
            self._queued(since, now, event)
        elif kind != "ModelRequested":
            return
        self._since[key] = now

    def _queued(self, since: int, until: int, event: Event) -> None:
        if until - since >= SHORTEST_QUEUE:
            self._add("queue", "queue", since, until, event)

    def _add(
        self, kind: Kind, name: str, started: int | None, ended: int | None, event: Event | None, inside: bool = False
    ) -> SpanRow:
        span = self._recording.span(kind, name, started, ended)
        span.step = event.payload["step"] if event else None
        span.parent_id = event.span_id if event and inside else None
        return span
