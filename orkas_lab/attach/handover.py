"""ACTING in an intercepted run. The program runs the tools, so every check comes before it is given the decision."""

from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from orkas_lab.attach.apis.base import Entry
from orkas_lab.attach.asking import Asker
from orkas_lab.attach.playback import Playback
from orkas_lab.attach.transcript import key_of
from orkas_lab.gateway.registry import Registry
from orkas_lab.gateway.tool import Tool
from orkas_lab.journal.masking import holds_mask
from orkas_lab.journal.records import CallRecord, finish_text
from orkas_lab.journal.values import Call, Message
from orkas_lab.kernel.branches import Branches, is_by_person, is_reused, is_twin
from orkas_lab.kernel.executing import at
from orkas_lab.kernel.permission import MASKED, Review, permission
from orkas_lab.traces.fields import Json

RUNS_IT_ITSELF = (
    "The program runs this tool itself, so it would happen for real. If it only reads, name it in read_only=."
)
NOT_SEEN = {"shown": "(not recorded)"}


@dataclass(eq=False)
class Handed:
    """A call that the program has been given."""

    call: CallRecord
    id: str | None
    arguments: Any
    is_taken: bool = False
    """Whether a wrapped tool has been called for it."""
    outcome: Json | None = None
    """What that tool gave."""


class Handover:
    def __init__(self, asker: Asker, playback: Playback | None) -> None:
        self.asker, self.log, self.program, self.playback = asker, asker.log, asker.program, playback
        self.handed: list[Handed] = []
        self.has_forks = False
        self._branches = Branches(self.log)

    @property
    def is_guarded(self) -> bool:
        """Whether a call might repeat one of another branch."""
        return self.log.fold.is_under_fork or self.has_forks

    def clear(self, pause_before: Callable[[CallRecord], bool]) -> bool:
        """False if any call waits. The program gets a decision whole, so one call holds back all."""
        log = self.log
        for call in log.fold.open_calls:
            if call.status == "queued" and self.playback and (answer := self.playback.persons_answer(call)):
                log.emit_masked("CallFinished", answer)
            elif call.status == "queued" and pause_before(call):
                return False
            elif call.status == "queued" or (call.status == "approved" and self._is_outdated(call)):
                self._check(call)
        return all(call.status != "review" for call in log.fold.open_calls)

    def _is_outdated(self, call: CallRecord) -> bool:
        return self.is_guarded and self._branches.outdate_approval(call, self._any_tool(call))

    def _any_tool(self, call: CallRecord) -> Tool:
        """For the kernel's rules. It is never a "write", since outside a fork the program needs no grant of ours."""
        effect = self.asker.effect_of(call.tool)
        return Tool(print, name="theirs", schema={}, effect=None if effect == "write" else effect)

    def _check(self, call: CallRecord) -> None:
        wrapped = self.program.wrapped.get(call.tool)
        # Which code a read has now is only known once it is called.
        if wrapped and self.asker.effect_of(call.tool) != "read" and self.answer_from_recording(call, wrapped):
            return
        verdict: str | Review = "undeclared"
        if holds_mask(self.log.masker.reveal(call.arguments)):
            verdict = MASKED
        elif self.is_guarded:
            verdict = permission(call, self._any_tool(call), False, [], self._branches)
        if isinstance(verdict, dict):
            is_theirs = self.log.fold.is_under_fork and wrapped is None and verdict is not MASKED
            if is_theirs:
                is_repeat = any(map(is_twin, verdict.get("related", ())))
                verdict |= {"message": f"{verdict['message']} {RUNS_IT_ITSELF}" if is_repeat else RUNS_IT_ITSELF}
            self.log.emit("NeedHumanReview", at(call, **verdict))

    def answer_from_recording(self, call: CallRecord, tool: Tool) -> bool:
        registry = Registry(map(self.stand_in, (self.program.wrapped | {tool.name: tool}).values()))
        recorded = self._branches.recording(call, registry.tools[tool.name], registry)
        if recorded is not None:
            self.log.emit_masked("CallFinished", at(call, **recorded))
        return recorded is not None

    def stand_in(self, tool: Tool) -> Tool:
        """Its hints may name the framework's own types, which have no schema."""
        return Tool(
            tool.function, name=tool.name, schema={}, effect=self.asker.effect_of(tool.name), version=tool.version
        )

    def hand_over(self) -> bool:
        """Give the program the calls that are left to it. False if a person has answered them all."""
        asker, log = self.asker, self.log
        api, step, transcript = asker.api, log.fold.steps[-1], asker.transcript
        assert asker.reply is not None
        calls = [
            Call(asked.tool, log.masker.reveal(call.arguments), asked.id) if call.edited_by else asked
            for call, asked in zip(step.calls, asker.decision.calls, strict=True)
        ]
        self.handed = [
            Handed(record, call.id, call.arguments)
            for record, call in zip(step.calls, calls, strict=True)
            if not is_by_person(record)
        ]
        changed = None
        if any(call.edited_by for call in step.calls):
            changed = api.with_decision(asker.reply, replace(asker.decision, calls=tuple(calls)))
        if len(self.handed) < len(calls):
            transcript.override(step.message, api.reply_entry(changed or asker.reply), is_unseen=not self.handed)
            for record, call in zip(step.calls, calls, strict=True):
                if is_by_person(record):
                    transcript.override(self._place(record), self._result(record, call.id), is_unseen=True)
            left = tuple(calls[handed.call.index] for handed in self.handed)
            changed = api.with_decision(asker.reply, replace(asker.decision, calls=left))
        if not self.handed:
            asker.reply = None
            return False
        for record in log.fold.open_calls:
            effect = asker.effect_of(record.tool)
            allowed_by = record.allowed_by or ("read" if effect == "read" else "undeclared")
            log.emit("CallStarted", at(record, effect=effect, allowed_by=allowed_by))
        # A fork must not lose sight of a write that it let happen.
        log.commit(durable=log.fold.is_under_fork)
        asker.hand_over(changed)
        return True

    def collect(self, entries: list[Entry]) -> None:
        """Finish the calls from the results that follow their decision in the program's next prompt."""
        transcript, results = self.asker.transcript, defaultdict[str | None, deque[Entry]](deque)
        reply = transcript.reply and key_of(transcript.reply.message)
        for entry in reversed(entries):
            if entry.message.role == "tool":
                results[entry.message.call_id].appendleft(entry)
            elif key_of(entry.message) == reply:
                break
        for handed in self.handed:
            call, found = handed.call, results[handed.id].popleft() if results[handed.id] else None
            if call.status != "done":
                self.log.emit("CallFinished", at(call, **_outcome(handed, found and found.message)))
            if found is not None:
                transcript.expect(self._place(call), found)
                if is_reused(call) and found.message.content != self.log.masker.reveal(call.shown):
                    transcript.override(self._place(call), self._result(call, handed.id))
        self.handed = []

    def abandon(self, cause: str) -> None:
        """No result will be seen. What a wrapped tool has given is kept, and a write's outcome is unknown."""
        for handed in self.handed:
            if handed.call.status == "running" and handed.outcome is not None:
                self.log.emit("CallFinished", at(handed.call, **handed.outcome))
            elif handed.call.status == "running" and self.asker.effect_of(handed.call.tool) != "read":
                self.log.emit("CallInterrupted", at(handed.call, cause=cause))
        self.handed = []

    def _place(self, call: CallRecord) -> int:
        return self.log.fold.steps[call.step - 1].message + 1 + call.index

    def _result(self, call: CallRecord, call_id: str | None) -> Entry:
        message = replace(call.message, content=self.log.masker.reveal(call.shown), call_id=call_id)
        return Entry(message, [self.asker.api.result_item(message)])


def _outcome(handed: Handed, shown: Message | None) -> Json:
    if shown is None:
        return handed.outcome or NOT_SEEN
    failure = {"error": {"kind": "exception", "message": shown.content}}
    outcome = handed.outcome or (failure if shown.is_error else {"result": shown.content})
    return outcome if finish_text(outcome) == shown.content else outcome | {"shown": shown.content}
