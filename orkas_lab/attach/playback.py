"""A recording, as it answers a program that is run again."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from orkas_lab.attach.asking import Asker
from orkas_lab.attach.edits import resolve
from orkas_lab.attach.exchange import Exchange
from orkas_lab.journal.records import CallRecord, Step
from orkas_lab.journal.values import Call, Decision, Message
from orkas_lab.kernel.branches import is_by_person
from orkas_lab.kernel.divergence import Divergence, in_configuration, in_messages
from orkas_lab.kernel.log import RunLog
from orkas_lab.kernel.review import person
from orkas_lab.models.scripted import as_decision
from orkas_lab.traces.fields import Json, without


def prompt_of(step: Step) -> list[int]:
    parts = step.parts or [{"source": "conversation", "start": 0, "stop": step.message}]
    return [index for part in parts for index in range(part["start"], part["stop"])]


@dataclass(eq=False)
class Playback:
    """The first `kept` requests are answered from `recording`, and the `edits` are made in the next."""

    recording: RunLog
    kept: int
    edits: dict[str, Any] = field(default_factory=dict)
    is_replay: bool = False
    """A replay asks no model, and ends at the first divergence."""

    def __post_init__(self) -> None:
        self.steps = self.recording.fold.steps[:]
        self._replies: dict[int, Json] = {}
        self._earlier_edits: dict[int, list[Json]] = defaultdict(list)
        self._edited_decisions: set[int] = set()
        self._prepared = 0
        for event in self.recording.events[:]:
            payload = event.payload
            if event.event_type == "ReplyKept":
                self._replies[payload["step"]] = payload
            elif event.event_type == "RequestEdited":
                self._earlier_edits[payload["step"]].append(payload)
            elif event.event_type == "DecisionEdited":
                self._edited_decisions.add(payload["step"])

    @property
    def cut(self) -> float:
        """When the first request that is not kept was sent."""
        return (self.steps[self.kept].started or math.inf) if self.kept < len(self.steps) else math.inf

    def beside(self, recording: RunLog) -> "Playback":
        """For another conversation of the same program: what had been decided by the cut."""
        kept = sum((step.decided or 0) < self.cut for step in recording.fold.steps)
        return Playback(recording, kept, is_replay=self.is_replay)

    def opens_with(self, exchange: Exchange) -> bool:
        if not self.steps:
            return False
        fold = self.recording.fold_at(self.steps[0].start)
        texts = [self.recording.masker.text(entry.message.content) for entry in exchange.entries]
        if [message.content for message in fold.messages] != texts:
            return False
        return fold.configuration.instructions == self.recording.masker.text(exchange.instructions)

    def prepare(self, asker: Asker) -> None:
        """Edit the request as it was edited in the recording, and then as this fork asks."""
        fold = asker.log.fold
        number = len(fold.steps) + 1
        if not self._prepared < number <= self.kept + 1:
            return
        self._prepared = number
        for earlier in self._earlier_edits[number]:
            asker.edit_request(without(earlier, "step", "by"), earlier["by"])
        if number == self.kept + 1 and (edits := without(self.edits, "decision")):
            last = fold.steps[-1] if fold.steps else None
            asker.edit_request(resolve(edits, fold.messages, asker.transcript.prompt(), last), person(None))

    def divergence(self, asker: Asker) -> Divergence | None:
        """How the request differs from the recorded one, if it is one that the recording should answer."""
        fold = asker.log.fold
        number = len(fold.steps) + 1
        if number > self.kept:
            surplus = "the program asked for a decision that the recording does not have."
            return Divergence(number, "limit", surplus) if self.is_replay else None
        step = self.steps[number - 1]
        then = self.recording.fold_at(step.requested + 1).messages
        return in_configuration(number, step.configuration, fold.configuration) or in_messages(
            number, _wording(then, prompt_of(step)), _wording(fold.messages, asker.transcript.prompt()), 0
        )

    def answer(self, asker: Asker) -> bool:
        """Give the decision, unless it is for a model to take."""
        log, api = asker.log, asker.api
        number = len(log.fold.steps) + 1
        if number == self.kept + 1 and "decision" in self.edits:
            asker.answer(asker.written(as_decision(self.edits["decision"])), "supplied")
            return True
        if number > self.kept:
            return False
        step, kept = self.steps[number - 1], self._replies[number]
        offered = log.fold.configuration
        if any(step.configuration.tool(call.tool) and not offered.tool(call.tool) for call in step.calls):
            self.kept, self.edits = number - 1, {}  # The program has gone another way, and could not act on it.
            return False
        reply = log.masker.reveal(kept["reply"]) if kept["api"] == api.name else None
        if reply is None or number in self._edited_decisions or any(call.edited_by for call in step.calls):
            calls = tuple(Call(call.tool, log.masker.reveal(call.arguments), call.asked.id) for call in step.calls)
            decision = Decision(log.masker.reveal(step.decision.text), calls)
            reply = api.with_decision(reply or api.blank_reply(str(offered.model)), decision)
        asker.answer(reply, "recorded")
        return True

    def persons_answer(self, call: CallRecord) -> Json | None:
        """The `CallFinished` of a kept call that a person rejected or answered, and that so never ran."""
        calls = self.steps[call.step - 1].calls if call.step <= self.kept else []
        before = calls[call.index] if call.index < len(calls) else None
        is_same = before is not None and (before.tool, before.arguments) == (call.tool, call.arguments)
        return before.finish if before and is_same and is_by_person(before) and not before.started else None


def _wording(messages: list[Message], indexes: list[int]) -> list[Message]:
    """Reasoning and error flags are left out, since each API has its own way with them."""
    return [Message(m.role, m.content, tool=m.tool) for m in map(messages.__getitem__, indexes)]
