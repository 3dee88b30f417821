"""What the other branches of a run have done: recordings that answer a fork's calls, and writes made elsewhere."""

from collections.abc import Iterator
from dataclasses import dataclass
from operator import attrgetter, itemgetter
from typing import Any

from orkas_lab.gateway.defaults import defaults_of
from orkas_lab.gateway.registry import Registry
from orkas_lab.gateway.tool import Tool
from orkas_lab.journal.events import Event
from orkas_lab.journal.lineage import ancestors, family
from orkas_lab.journal.protocol import Store
from orkas_lab.journal.records import CallRecord, Step, canonical, normalized
from orkas_lab.journal.values import ToolSpec
from orkas_lab.kernel.executing import still_running, tool_of
from orkas_lab.kernel.log import RunLog

_MOST_RELATED = 20
_STANDING = itemgetter("run_id", "step", "index", "happened", "same_arguments")


def is_twin(write: dict[str, Any]) -> bool:
    """Whether a related write is the same one, and may have happened."""
    return bool(write["same_arguments"]) and write["happened"] is not False


def origin(call: CallRecord) -> str:
    """Names the call that really ran, however many forks have passed its result on."""
    return str(call.finish.get("recording") or f"{call.trace_id}:{call.step}.{call.index}")


def is_reused(call: CallRecord) -> bool:
    """Whether it was answered with the outcome of another branch's call."""
    return call.source == "recorded" or "recording" in call.finish


def is_by_person(call: CallRecord) -> bool:
    """Whether a person answered this very call, and not the one whose outcome it reuses."""
    return call.source == "supplied" and not is_reused(call)


def as_recording(call: CallRecord) -> dict[str, Any]:
    """The outcome of a finished call, to answer another with. What a person supplied stays theirs."""
    kept = ("result", "error", "conversion", "code", "by", *(() if "shortened" in call.finish else ("shown",)))
    return {key: call.finish[key] for key in kept if key in call.finish} | {
        "source": "supplied" if call.source == "supplied" else "recorded",
        "recording": origin(call),
    }


@dataclass
class _Recording:
    call: CallRecord
    order: int
    code: str | None


class Branches:
    def __init__(self, log: RunLog) -> None:
        self.log = log
        self._others: dict[str, RunLog] = {}
        self._acted: dict[str, tuple[int, list[CallRecord]]] = {}
        self._ancestors: list[str] | None = None
        self._recordings: dict[tuple[str, bytes], list[_Recording]] = {}
        self._indexed: dict[str, int] = {}
        self._orders: dict[str, int] = {}
        self._used: set[str] = set()
        self._read_up_to = 0
        self._last_recorded_write = -1
        self._wrote_live = False

    def recording(self, call: CallRecord, tool: Tool, registry: Registry) -> dict[str, Any] | None:
        """The first unused recording of this call among the fork's ancestors."""
        if self.log.fold.fork is None:
            return None
        if self._ancestors is None or tool.effect != "read":
            self._index(registry)  # An ancestor may still be running, and its newest write must be seen.
        self._note_own_calls(registry)
        alike = [
            found for key in _keys(call.arguments, tool.spec) for found in self._recordings.get((tool.name, key), ())
        ]
        for found in sorted(alike, key=attrgetter("order")):
            if origin(found.call) in self._used:
                continue
            changed = found.code is not None and found.code != tool.spec.code
            if tool.effect == "read":
                # A read from before a write that this fork has passed would show the world without that write.
                if changed or self._wrote_live or found.order < self._last_recorded_write:
                    continue
            elif changed and found.call.error is not None:
                continue  # Perhaps the change is the fix. It then waits for approval.
            return as_recording(found.call)
        return None

    def related_writes(self, call: CallRecord, tool: Tool) -> list[dict[str, Any]]:
        """What the same tool has really done on other branches, calls with the same arguments first."""
        log, store = self.log, self.log.store
        if store is None:
            return []
        writes = [
            (run_id, other)
            for member in (log.id, *filter(store.has, log.fold.start.get("delegated_by", ())))
            for run_id, other in self._calls_in_tree(store, member, beside=True)
            if other.tool == call.tool
        ]
        if not writes:
            return []
        asked, related = _keys(call.arguments, tool.spec), []
        for run_id, other in writes:
            then = self._others[run_id].fold.steps[other.step - 1].configuration.tool(other.tool)
            related.append(self._describe(store, run_id, other, bool(asked & _keys(other.arguments, tool.spec, then))))
        return sorted(related, key=lambda write: not write["same_arguments"])[:_MOST_RELATED]

    def outdate_approval(self, call: CallRecord, tool: Tool) -> bool:
        """Whether another branch is making this write, or has made it and the person who approved was not shown so."""
        twins = [] if tool.effect == "read" else [*filter(is_twin, self.related_writes(call, tool))]
        if not twins:
            return False
        shown = {
            _STANDING(write)
            for event in self.log.events[self.log.fold.steps[call.step - 1].requested :]
            if event.event_type == "NeedHumanReview" and event.payload["index"] == call.index
            for write in event.payload.get("related", ())
        }
        return any("running" in twin or _STANDING(twin) not in shown for twin in twins)

    def _describe(self, store: Store, run_id: str, write: CallRecord, same_arguments: bool) -> dict[str, Any]:
        is_awaited = write.status == "running" and write.child is None and store.is_claimed(run_id)
        return {
            "run_id": run_id,
            "step": write.step,
            "index": write.index,
            "arguments": write.arguments,
            "same_arguments": same_arguments,
            "happened": write.error is None if write.status == "done" else None,
            "result": write.shown[:200] if write.finish else None,
        } | ({"running": True} if is_awaited or still_running(self.log, write, run_id) else {})

    def _calls_in_tree(self, store: Store, member: str, beside: bool = False) -> Iterator[tuple[str, CallRecord]]:
        """The calls of every branch and of the runs they handed work to. `beside` leaves out the member's own line."""
        for run_id, _ in family(store, member):
            if beside and run_id == member:
                continue
            own = self.log if member == self.log.id else self._load(member)
            for call in self._calls_that_ran(self._load(run_id)):
                if beside and _is_among(call, own.events) and not _is_edited(call, own):
                    continue
                if _may_have_run(call):
                    yield run_id, call
                if call.child is not None and store.has(call.child):
                    yield from self._calls_in_tree(store, call.child)

    def _load(self, run_id: str) -> RunLog:
        if (other := self._others.get(run_id)) is None:
            other = self._others[run_id] = RunLog(run_id, self.log.store)
        other.sync()
        return other

    def _calls_that_ran(self, log: RunLog) -> list[CallRecord]:
        """A branch's own. They are kept, since each write asks for them."""
        size, calls = self._acted.get(log.id, (0, []))
        if size != len(log.events):
            first = log.fold.fork.payload["steps"] if log.fold.fork else 0
            calls = [
                call
                for step in log.fold.steps[first:]
                for call in step.calls
                if _may_have_run(call) or call.child is not None
            ]
            self._acted[log.id] = len(log.events), calls
        return calls

    def _index(self, registry: Registry) -> None:
        if self._ancestors is None:
            self._ancestors = ancestors(self.log.store, self.log.id) if self.log.store else []
        logs = [self._load(run_id) for run_id in self._ancestors]
        sizes = {ancestor.id: len(ancestor.events) for ancestor in logs}
        if sizes == self._indexed:
            return
        self._indexed, self._recordings, self._orders = sizes, {}, {}
        for ancestor in logs:
            for step in ancestor.fold.steps:
                for call in step.calls:
                    if call.finished_at is None or _is_among(call, self.log.events):
                        continue
                    has_outcome = _really_ran(call) or call.source == "cached" or is_reused(call)
                    if has_outcome and origin(call) not in self._orders:
                        self._add(step, call, registry)

    def _add(self, step: Step, call: CallRecord, registry: Registry) -> None:
        tool, spec = tool_of(self.log, call, registry), step.configuration.tool(call.tool)
        order = self._orders[origin(call)] = len(self._orders)
        if tool is not None:
            repaired = registry.repairer(tool).repair(call.arguments)  # An imported run's never were.
            found = _Recording(call, order, call.finish.get("code") or (spec.code if spec else None))
            for key in _keys(call.arguments if repaired.errors else repaired.value, tool.spec, spec):
                self._recordings.setdefault((tool.name, key), []).append(found)

    def _note_own_calls(self, registry: Registry) -> None:
        """Which recordings are used up, and whether a live write has changed the world since the first fork."""
        log = self.log
        self._read_up_to = self._read_up_to or next(e.position for e in log.events if e.event_type == "RunForked")
        for event in log.events[self._read_up_to :]:
            payload = event.payload
            if event.event_type == "CallStarted" and payload.get("effect") != "read":
                self._wrote_live = True
            elif event.event_type == "CallFinished" and "recording" in payload:
                self._used.add(payload["recording"])
                tool = tool_of(log, log.fold.steps[payload["step"] - 1].calls[payload["index"]], registry)
                if tool is None or tool.effect != "read":
                    self._last_recorded_write = max(
                        self._last_recorded_write, self._orders.get(payload["recording"], -1)
                    )
        self._read_up_to = len(log.events)


def _is_among(call: CallRecord, events: list[Event]) -> bool:
    """Whether a run with these events has inherited the call's result."""
    end = call.finished_at
    return end is not None and end < len(events) and events[end].trace_id == call.trace_id


def _is_edited(call: CallRecord, log: RunLog) -> bool:
    """Whether a fork replaced the result that it inherited, so that its model does not know what the call did."""
    inherited = log.fold.steps[call.step - 1].calls[call.index]
    return inherited.source == "supplied" and inherited.finish != call.finish


def _really_ran(call: CallRecord) -> bool:
    """A result supplied for a call that had started is a person's word that it happened."""
    if call.error is not None and call.error["kind"] in ("rejected", "cancelled"):
        return False
    return call.source == "live" or (
        call.source == "supplied" and call.allowed_by is not None and call.started is not None
    )


def _may_have_run(call: CallRecord) -> bool:
    return call.status in ("running", "unknown") or _really_ran(call)


def _keys(arguments: Any, now: ToolSpec, then: ToolSpec | None = None) -> set[bytes]:
    """Calls that share one are the same: as written, or with the defaults that held when each was made."""
    defaults = defaults_of(now.parameters) | (defaults_of(then.parameters) if then else {})
    spellings = [arguments, defaults | arguments] if defaults and isinstance(arguments, dict) else [arguments]
    return {arguments_key(spelling, None) for spelling in spellings}


def arguments_key(arguments: Any, spec: ToolSpec | None) -> bytes:
    """The same for two calls that the tool cannot tell apart, as when one spells out a default."""
    if spec and (defaults := defaults_of(spec.parameters)) and isinstance(arguments, dict):
        arguments = {
            name: value
            for name, value in arguments.items()
            if name not in defaults or arguments_key(value, None) != arguments_key(defaults[name], None)
        }
    return canonical(normalized(arguments))
