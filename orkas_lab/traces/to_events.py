"""An imported run's rows as events, so that everything that takes a `Run` takes it too."""

from bisect import bisect_right
from collections import defaultdict
from typing import Any

import msgspec

from orkas_lab.journal.events import Event, PromptPart
from orkas_lab.journal.values import Call, Decision, Reasoning, Usage
from orkas_lab.kernel.machine import Status, Trigger, transition
from orkas_lab.traces.fields import SECOND, Json, object_of, parsed
from orkas_lab.traces.messages import arguments_of
from orkas_lab.traces.recording import get_usage
from orkas_lab.traces.tables import MessageRow, RunRow, SpanRow


def to_events(run: RunRow, spans: list[SpanRow], messages: list[MessageRow]) -> list[Event]:
    models = {span.step: span for span in spans if span.kind == "model"}
    replies = {message.step: message for message in messages if message.is_reply}
    calls: dict[int | None, list[SpanRow]] = defaultdict(list)
    for span in sorted((span for span in spans if span.call_index is not None), key=lambda span: span.call_index or 0):
        calls[span.step].append(span)
    said: dict[int, list[MessageRow]] = defaultdict(list)
    for message in sorted((row for row in messages if not row.is_reply), key=lambda row: row.position or 0):
        said[message.step].append(message)

    writer = _Writer(run)
    for step in range(max([0, *filter(None, [*models, *calls, *said])]) + 1):
        if step in models or step in calls:
            writer.step(models.get(step), replies.get(step), calls.get(step, []))
        for message in said.get(step, ()):
            writer.say(message)
    writer.end()
    return writer.events


class _Writer:
    def __init__(self, run: RunRow) -> None:
        self.events: list[Event] = []
        self._run = run
        self._agent = run.agent or "agent"
        self._status = Status.PLANNING
        self._steps = self._messages = 0
        self._configuration: Json = {}
        self._stretches: list[list[int]] = []
        """From row positions to indexes in the conversation, sorted: a first position, a stop, and a first index."""
        start = {"task": run.task or "", "imported_from": run.format, "metadata": object_of(parsed(run.metadata))}
        self._emit("RunStarted", start if run.passed is None else start | {"passed": run.passed}, run.started)

    def say(self, message: MessageRow) -> None:
        if message.role == "user":
            self._plan(message.time)
        self._emit("MessageAdded", {"role": message.role, "content": message.text}, message.time)
        self._place(message.position)

    def step(self, model: SpanRow | None, reply: MessageRow | None, calls: list[SpanRow]) -> None:
        self._steps += 1
        asked = tuple(Call(call.name, arguments_of(call.arguments), call.call_id) for call in calls)
        decision = Decision(reply.text if reply else "", asked)
        if reply and reply.reasoning:
            decision = msgspec.structs.replace(decision, reasoning=(Reasoning(reply.reasoning),))
        self._agent = (model or calls[0]).agent or self._agent
        self._plan((model or calls[0]).started)
        decided: Json = {"step": self._steps}
        if model:
            decision = self._request(model, decision)
            if model.first_token_seconds is not None:
                decided["first_token"] = model.first_token_seconds
        else:
            self._emit("ModelRequested", {"step": self._steps, "parts": []}, None)
        time = model.ended if model else calls[0].started
        self._emit("ModelDecided", {**decided, "decision": msgspec.json.decode(msgspec.json.encode(decision))}, time)
        self._place(model.position if model else None)
        if decision.problem is not None:
            self._messages += 1
            self._move("unusable", time)
        elif calls:
            self._move("calls", time)
            self._act(calls)
        elif not model or model.status != "unfinished":
            self._move("answer", time, outcome="finished")

    def _request(self, model: SpanRow, decision: Decision) -> Decision:
        configuration = dict(self._configuration)
        if model.model:
            configuration["model"] = model.model
        if type(tools := parsed(model.tools)) is list:
            configuration["tools"] = tools
        if configuration != self._configuration:
            self._configuration = configuration
            self._emit("AgentConfigured", configuration, model.started)
        parts = {} if model.prompt is None else {"parts": self._parts(model.prompt)}
        self._emit("ModelRequested", {"step": self._steps, **parts}, model.started)
        usage = get_usage(model)
        return msgspec.structs.replace(
            decision,
            usage=None if usage == Usage() else usage,
            stop_reason=model.stop_reason,
            model=model.model,
            problem=f"The model call failed: {model.error}" if model.error and not decision.calls else None,
        )

    def _act(self, calls: list[SpanRow]) -> None:
        moments: list[tuple[int | None, str, Json]] = []
        for index, call in enumerate(calls):
            key = {"step": self._steps, "index": index}
            if call.kind == "tool":
                moments.append(
                    (call.started, "CallStarted", {**key, "effect": call.effect, "allowed_by": "undeclared"})
                )
            if call.result is not None or call.status in ("ok", "error"):
                moments.append((call.ended, "CallFinished", {**key, **_finish(call)}))
                self._place(call.position)
        if all(time is not None for time, _, _ in moments):
            moments.sort(key=lambda moment: moment[0] or 0)
        for time, kind, payload in moments:
            self._emit(kind, payload, time)
        failed = any(call.status == "error" for call in calls)
        self._move("failed" if failed else "succeeded", moments[-1][0] if moments else None)

    def end(self) -> None:
        run = self._run
        details = {key: value for key, value in (("outcome", run.outcome), ("reason", run.error)) if value}
        if self._status is Status.TERMINATED:
            last = next(event for event in reversed(self.events) if event.event_type == "StateChanged")
            last.payload.update(details)
        else:
            self._move("stop", run.ended, **details)

    def _plan(self, time: int | None) -> None:
        if self._status is not Status.PLANNING:
            self._move("message" if self._status is Status.TERMINATED else "next", time)

    def _move(self, trigger: Trigger, time: int | None, **details: str) -> None:
        payload = transition(self._status, trigger)
        self._status = Status(payload["to"])
        self._emit("StateChanged", payload | details, time)

    def _emit(self, kind: str, payload: Json, time: int | None) -> None:
        seconds = None if time is None else time / SECOND
        run = self._run
        self.events.append(Event(len(self.events), kind, payload, seconds, run.run_id, run.parent_run_id, self._agent))

    def _place(self, position: int | None) -> None:
        """The conversation's next message is the one that rows know by this position."""
        if position is not None:
            at = bisect_right(self._stretches, position, key=lambda stretch: stretch[0])
            first, stop, index = self._stretches[at - 1] if at else (0, -1, 0)
            if stop == position and index + stop - first == self._messages:
                self._stretches[at - 1][1] += 1
            else:
                self._stretches.insert(at, [position, position + 1, self._messages])
        self._messages += 1

    def _parts(self, ranges: list[int]) -> list[PromptPart]:
        parts: list[PromptPart] = []
        for start, stop in zip(ranges[::2], ranges[1::2], strict=False):
            at = max(bisect_right(self._stretches, start, key=lambda stretch: stretch[0]) - 1, 0)
            while at < len(self._stretches) and self._stretches[at][0] < stop:
                first, last, index = self._stretches[at]
                low, high = index + max(start, first) - first, index + min(stop, last) - first
                if low < high and parts and parts[-1]["stop"] == low:
                    parts[-1]["stop"] = high
                elif low < high:
                    parts.append({"source": "conversation", "start": low, "stop": high})
                at += 1
        return parts


def _finish(call: SpanRow) -> Json:
    finish: dict[str, Any] = {}
    if call.result is not None:
        value = parsed(call.result)
        finish["result"] = value if type(value) in (dict, list) else call.result
        if call.shown is not None or finish["result"] is not call.result:
            finish["shown"] = call.result if call.shown is None else call.shown
    elif call.status != "error":
        finish["shown"] = "(not recorded)"
    if call.status == "error":
        finish["error"] = {"kind": call.error_kind or "exception", "message": call.error or "error"}
    return finish
