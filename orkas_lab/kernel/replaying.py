"""Today's prompt assembly and gateway, fed a recording's decisions and results. No model is called and no tool runs."""

import asyncio
from dataclasses import dataclass
from typing import Any, NoReturn

from orkas_lab.gateway.registry import Registry
from orkas_lab.gateway.tool import Tool
from orkas_lab.journal.events import PromptPart
from orkas_lab.journal.masking import holds_mask
from orkas_lab.journal.records import CallRecord, Step
from orkas_lab.journal.values import Message
from orkas_lab.kernel.acting import Actor
from orkas_lab.kernel.branches import Branches, as_recording, is_by_person
from orkas_lab.kernel.divergence import Divergence, in_call, in_configuration, in_instructions, in_messages
from orkas_lab.kernel.executing import Executor, at
from orkas_lab.kernel.forking import fork_point, reopen, system_message
from orkas_lab.kernel.limits import limit_reached
from orkas_lab.kernel.log import RunLog
from orkas_lab.kernel.machine import Status
from orkas_lab.kernel.planning import Planner
from orkas_lab.kernel.prompting import part_messages
from orkas_lab.kernel.setup import Setup

_STEPS_PER_TURN = 50


@dataclass(frozen=True)
class Replay:
    divergence: Divergence | None
    steps: range
    """The numbers of the steps that matched. A fork is replayed from its fork point."""

    def __repr__(self) -> str:
        return f"<Replay: {self.divergence or f'no divergence in {len(self.steps)} steps'}>"


async def replay(recording: RunLog, setup: Setup) -> Replay:
    first = recording.fold.fork.payload["steps"] if recording.fold.fork else 0
    steps = recording.fold.steps[first:]
    if not steps:
        return Replay(None, range(0))
    system = system_message(recording.fold)
    if system is not None and setup.instructions and not steps[0].configuration.instructions:
        if divergence := in_instructions(first + 1, system, recording.masker.copy().text(setup.instructions)):
            return Replay(divergence, range(0))
        setup = setup.but(instructions="")
    replayer = _Replayer(recording, setup, fork_point(recording, first))
    for step in steps:
        if divergence := await replayer.check(step):
            return Replay(divergence, range(first + 1, step.number))
        if step.number % _STEPS_PER_TURN == 0:
            await asyncio.sleep(0)
    return Replay(None, range(first + 1, steps[-1].number + 1))


class _RecordedResults(Branches):
    """Answers every call that clears the gateway's checks with the result at the same place in the recording."""

    step: Step

    def recording(self, call: CallRecord, tool: Tool, registry: Registry) -> dict[str, Any]:
        recorded = self.step.calls[call.index]
        # A summariser may call a model, so its recorded words stand.
        kept = {
            key: recorded.finish[key] for key in ("shown", "shortened") if tool.summarize and key in recorded.finish
        }
        return as_recording(recorded) | kept


class _NoTools(Executor):
    async def summary(self, tool: Tool, outcome: dict[str, Any]) -> None:
        return None

    def _start(self, *_: Any, **__: Any) -> NoReturn:
        raise AssertionError("A replay never runs a tool.")


class _Replayer:
    def __init__(self, recording: RunLog, setup: Setup, start: int) -> None:
        self.recording, self.setup = recording, setup
        self.log = log = recording.prefix(start, recording.id)
        log.recording = recording
        self.planner, self.results = Planner(log, setup), _RecordedResults(log)
        self.actor = Actor(log, setup, _NoTools(log, setup.locks, {}), self.results, lambda call: False)
        self.is_imported = "imported_from" in recording.fold.start
        self._read_up_to = start
        self._equal_messages = 0
        self._equal_configurations: tuple[object, ...] = ()

    async def check(self, step: Step) -> Divergence | None:
        log = self.log
        for event in self.recording.events[self._read_up_to : step.requested]:
            if event.event_type == "MessageAdded":
                log.emit_masked(event.event_type, event.payload)
        self._read_up_to = step.requested
        if log.fold.status is Status.TERMINATED:
            log.move("message")
        if not self.is_imported and (limit := limit_reached(log.fold, self.setup)):
            return Divergence(step.number, "limit", f'the run would have ended as "{limit[0]}" before it. {limit[1]}')
        reopen(log)
        await self.planner.request()
        if divergence := self._compare_prompts(step):
            return divergence
        self.planner.record(step.decision, {"step": step.number, "source": "recorded"})
        return await self._compare_calls(step) if step.calls else None

    def _compare_prompts(self, step: Step) -> Divergence | None:
        fold = self.log.fold
        if (configurations := (step.configuration, fold.configuration)) != self._equal_configurations:
            if divergence := in_configuration(step.number, *configurations):
                return divergence
            self._equal_configurations = configurations
        parts = fold.request.payload.get("parts") if fold.request else None
        if step.parts is None and parts is None:
            # Both are the whole conversation, so only what is new need be compared.
            first, self._equal_messages = self._equal_messages, step.message
            return in_messages(
                step.number, self.recording.fold.messages[first : step.message], fold.messages[first:], first
            )
        recorded = _gather(self.recording, step.parts, step.message)
        return in_messages(step.number, recorded, _gather(self.log, parts, len(fold.messages)), 0)

    async def _compare_calls(self, step: Step) -> Divergence | None:
        log = self.log
        calls = log.fold.steps[-1].calls
        # Results come from the recording, so the loop guard must know which code made them.
        log.fold.steps[-1].configuration = step.configuration
        for recorded, call in zip(step.calls, calls, strict=True):
            if recorded.edited_by is not None:
                log.emit_masked("CallEdited", at(call, arguments=recorded.arguments, by=recorded.edited_by))
            if _decided_outside_the_gateway(recorded):
                log.emit_masked("CallFinished", recorded.finish)
        unanswered = {call.index for call in step.calls if call.status != "done"}
        self.results.step = step
        self.actor.pause_before = lambda call: call.index in unanswered
        await self.actor.act()
        for recorded, call in zip(step.calls, calls, strict=True):
            if recorded.status != "done" or _decided_outside_the_gateway(recorded):
                continue
            if call.status != "done":  # held back by an unanswered call
                log.emit_masked("CallFinished", recorded.finish)
            elif self._is_hidden(call):
                continue
            elif divergence := in_call(recorded, call, was_repaired=not self.is_imported):
                return divergence
        return None

    def _is_hidden(self, call: CallRecord) -> bool:
        """A mask in place of its real value can keep today's schema and repair from judging a call."""
        return call.source != "gateway" and not call.changes and holds_mask(self.log.masker.reveal(call.arguments))


def _decided_outside_the_gateway(call: CallRecord) -> bool:
    """By a person or by circumstance, neither of which today's code can change."""
    return is_by_person(call) or (call.error is not None and call.error["kind"] in ("busy", "cancelled"))


def _gather(log: RunLog, parts: list[PromptPart] | None, count: int) -> list[Message]:
    if parts is None:
        return log.fold.messages[:count]
    return [message for part in parts for message in part_messages(part, log.fold.messages, log.events)]
