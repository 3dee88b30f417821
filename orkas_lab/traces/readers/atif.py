"""Harbor's Agent Trajectory Interchange Format. An embedded sub-agent's trajectory is a run of its own."""

from collections.abc import Iterable, Iterator
from typing import Any

from orkas_lab.journal.values import Message, Reasoning, Usage
from orkas_lab.traces.fields import (
    Json,
    content_id,
    count_of,
    dig,
    first,
    number_of,
    object_of,
    objects_of,
    text_of,
    time_of,
)
from orkas_lab.traces.messages import content_text, read_call, read_tools, role_named
from orkas_lab.traces.readers.base import Reader
from orkas_lab.traces.recording import Recording, set_usage
from orkas_lab.traces.tables import SpanRow


class Atif(Reader):
    @staticmethod
    def matches(document: Any) -> bool:
        steps = objects_of(dig(document, "steps"))
        is_named = str(dig(document, "schema_version")).upper().startswith("ATIF")
        return is_named or (bool(steps) and {"step_id", "source"} <= steps[0].keys())

    def read(self, document: Json) -> Iterable[Recording]:
        return _runs(document, None)


def _runs(trajectory: Json, parent_run_id: str | None) -> Iterator[Recording]:
    recording = _Trajectory(trajectory).read()
    recording.run.parent_run_id = parent_run_id
    yield recording
    for child in objects_of(trajectory.get("subagent_trajectories")):
        yield from _runs(child, recording.run.run_id)


class _Trajectory:
    def __init__(self, document: Json) -> None:
        self._document, self._steps = document, objects_of(document["steps"])
        # Continuations and sub-agents share their session's id.
        run_id = text_of(document.get("trajectory_id")) or content_id(text_of(document.get("session_id")), self._steps)
        self._recording = Recording(run_id, "atif", flags_errors=False)
        self._model_calls = 0
        self._by_usage: dict[tuple[int | None, ...], SpanRow] = {}
        self._latest: SpanRow | None = None

    def read(self) -> Recording:
        recording, run, document = self._recording, self._recording.run, self._document
        agent = object_of(document.get("agent"))
        run.agent, run.model = text_of(agent.get("name")), text_of(agent.get("model_name"))
        run.session_id = text_of(document.get("session_id"))
        recording.metadata = {"agent_version": agent.get("version"), **object_of(document.get("extra"))}
        for step in self._steps:
            self._add(step)
        if recording.spans:
            recording.offer(recording.spans[0], read_tools(agent.get("tool_definitions")))
        run.model_calls = self._model_calls
        recording.judge(recording.metadata)
        if not any(step.get("metrics") or step.get("is_copied_context") for step in self._steps):
            totals = object_of(document.get("final_metrics"))
            set_usage(run, _usage({key.removeprefix("total_"): value or None for key, value in totals.items()}))
        return recording.finish()

    def _add(self, step: Json) -> None:
        recording = self._recording
        time, before = time_of(step.get("timestamp")), recording.run.ended
        recording.saw(time)
        text, calls = content_text(step.get("message")), tuple(map(read_call, objects_of(step.get("tool_calls"))))
        if dig(step, "extra", "context_management", "boundary") == "replace":
            recording.context = []
        waiting: list[SpanRow] = []
        recording.place = f"step {step['step_id']}" if type(step.get("step_id")) is int else None
        recording.check_role(source := str(step.get("source")))
        role = role_named(source) or "system"
        if role != "assistant" or step.get("is_copied_context"):
            recording.say(Message("system" if role == "tool" else role, text, calls), time)
            self._latest = None
        else:
            thought = (Reasoning(content_text(step["reasoning_content"])),) if step.get("reasoning_content") else ()
            waiting = self._decide(step, Message("assistant", text, calls, thought), time and before, time)
        for result in objects_of(dig(step, "observation", "results")):
            self._observe(result, waiting)

    def _decide(self, step: Json, reply: Message, started: int | None, ended: int | None) -> list[SpanRow]:
        recording, usage, count = self._recording, _usage(object_of(step.get("metrics"))), step.get("llm_call_count")
        if count == 0:
            if reply.calls:
                recording.calls.append([])
            return [recording.request(call) for call in reply.calls]
        key = usage.input_tokens, usage.cache_read_tokens, usage.cache_write_tokens
        span = None
        if recording.run.agent == "claude-code" and (count is None or usage.input_tokens):
            # Its logs have a line for each block of a reply, and early converters made each a step.
            span = self._latest if usage.input_tokens is None else self._by_usage.get(key)
        if span is None:
            span = recording.decide(Message("assistant"), recording.span("model", "model", started, ended))
            span.model = text_of(step.get("model_name"))
            self._model_calls += count_of(count) or 1
        if span.input_tokens is None or (usage.output_tokens or 0) > (span.output_tokens or 0):
            set_usage(span, usage)
        self._latest = self._by_usage[key] = span
        return recording.extend(span, reply)

    def _observe(self, result: Json, waiting: list[SpanRow]) -> None:
        text, call_id = content_text(result.get("content")), result.get("source_call_id")
        call = next((call for call in waiting if call.call_id == call_id), None)
        call = call or next((call for call in waiting if call.result is None), None)
        if call is not None:
            call.result, call.status = f"{call.result}\n{text}" if call.result else text, None
            for child in objects_of(result.get("subagent_trajectory_ref"))[:1]:
                call.child_run_id = text_of(child.get("trajectory_id"))
            # One observation with no id covers all of a step's calls, as with keystrokes to a terminal.
            for other in waiting if call_id is None else ():
                other.status = None
        elif text:
            self._recording.say(Message("user", text))


def _usage(metrics: Json) -> Usage:
    extra = object_of(metrics.get("extra"))
    return Usage(
        count_of(metrics.get("prompt_tokens")),
        count_of(metrics.get("completion_tokens")),
        count_of(metrics.get("cached_tokens")),
        count_of(first(extra, "cache_creation_input_tokens", "cache_write_tokens")),
        count_of(first(extra, "reasoning_tokens", "reasoning_output_tokens")),
        number_of(metrics.get("cost_usd")),
    )
