"""The life of a task on the bus: sent, at rest, woken, ended.

The journal is the truth about a run, and a message only says that it needs a worker. So a message that comes twice
does no harm. Each change of a task's entry is one transaction with the messages it sends and acknowledges.
"""

import asyncio
import hashlib
import threading
import weakref
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import msgspec
from msgspec.structs import replace

from orkas_lab.connectors.message import Message
from orkas_lab.errors import JournalError
from orkas_lab.journal.masking import Masker
from orkas_lab.journal.process import this_process
from orkas_lab.journal.records import as_text
from orkas_lab.kernel.log import RunLog, new_run_id
from orkas_lab.kernel.run import begin_log
from orkas_lab.kernel.setup import Setup
from orkas_lab.team import channels, deadlocks, lines, permissions
from orkas_lab.team.bus import Bus, Delivery, Table, Transaction
from orkas_lab.team.errors import BusUnreachableError
from orkas_lab.team.lines import Ticket
from orkas_lab.team.run import TeamRun
from orkas_lab.team.values import LANES, DeadLetter, Deadlock, Ending, Lane, Link, Origin, Priority, Task, TaskState

TASKS = Table("tasks", Task)
HELD = Table("held", int)
"""The runs that wait for a person, each with its number of events at the time."""
ENDINGS = Table("endings", Ending)
DEAD_LETTERS = Table("dead_letters", DeadLetter)

MAX_DEPTH = 16
_MOST_KEPT = 10_000
_RETRY_SECONDS = 0.5


def derived_id(*parts: object) -> str:
    """The same id for the same request, so that asking again after a crash finds the same run."""
    return hashlib.blake2b(repr(parts).encode(errors="replace"), digest_size=8).hexdigest()


@dataclass(frozen=True)
class Sender:
    """A run that hands work on. `tool` is set if that call waits for the work."""

    log: RunLog
    agent: Setup
    span_id: str | None = None
    tool: str | None = None
    blocks_a_worker: bool = False


def _masker_for(sender: Sender | None) -> Masker:
    """A child shares its parent's, so that it can use the credentials that it is handed."""
    return sender.log.masker if sender else Masker()


@dataclass(eq=False)
class Exchange:
    bus: Bus
    exclusive: frozenset[str]
    subscriptions: Mapping[str, Sequence[str]]
    """The event types of each agent."""
    detects_deadlocks: bool
    agents: dict[str, Setup] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._runs: weakref.WeakValueDictionary[str, TeamRun] = weakref.WeakValueDictionary()
        self._kept: dict[str, TeamRun] = {}
        self._lock = threading.Lock()
        self.blocked: dict[Lane, Counter[str]] = {lane: Counter() for lane in LANES}
        """The runs here that have a tool in `team.wait`, each with how many."""

    def run(self, run_id: str, log: RunLog | None = None) -> TeamRun:
        """One object for each run, so that the notebook and this process's worker see the same."""
        with self._lock:
            run = self._runs.get(run_id)
            if run is None:
                run = self._runs[run_id] = TeamRun(self.bus.store, run_id, log)
        run.agent = run.agent or self.agents.get(run.log.agent_id)
        return run

    def start(
        self,
        agent: str,
        task: str,
        intent: str,
        *,
        sender: Sender | None = None,
        priority: Priority = "high",
        run_id: str | None = None,
        started: Mapping[str, Any] = {},
        masker: Masker | None = None,
    ) -> TeamRun:
        """Record a run and send its first message. With a `run_id`, only what has not been done yet is done."""
        is_known = run_id is not None and self.bus.store.has(run_id)
        if run_id is None or not is_known:
            origin, masker = Origin(intent, priority), masker or _masker_for(sender)
            run = self._create(run_id or new_run_id(), agent, origin, sender, {"task": task, **started}, masker)
        else:
            run = self.run(run_id)
        if not is_known or self.outcome(run) is None:
            self._send_first(run, sender)
        return run

    def outcome(self, run: TeamRun) -> str | None:
        """None until the run has ended and the team has dealt with that."""
        return run.outcome if self.bus.get(TASKS, run.id) is None else None

    def publish(
        self, event_type: str, payload: Any, key: str | None, sender: Sender | None, priority: Priority
    ) -> list[TeamRun]:
        """Start a run on each subscriber. An agent does not hear of what its own work has led to."""
        involved = [*(link.agent for link in Origin.of(sender.log).chain), sender.log.agent_id] if sender else []
        masker = _masker_for(sender)
        payload = masker.value(payload)  # Once it is text, its fields' names no longer show what is a credential.
        return [
            self.start(
                agent,
                payload if event_type == "broadcast" else f"{event_type}: {as_text(payload)}",
                event_type,
                sender=sender,
                priority=priority,
                run_id=key and derived_id(key, event_type, agent),
                masker=masker,
            )
            for agent in self.agents
            if agent not in involved and (event_type == "broadcast" or event_type in self.subscriptions.get(agent, ()))
        ]

    def wake(self, run: TeamRun, intent: str = "task.resume", payload: Any = None) -> None:
        """Have a worker drive the run as far as it can go."""

        def change(transaction: Transaction) -> None:
            task = transaction.get(TASKS, run.id) or Task(run.log.agent_id, Origin.of(run.log).priority, "open")
            if task.state != "queued":
                position = max(task.position, len(run.log.events))
                transaction.put(TASKS, run.id, replace(task, state="open", position=position, failures=0))
                transaction.put(HELD, run.id, None)
                transaction.put(DEAD_LETTERS, run.id, None)
                self._send(transaction, run.log, intent, payload)

        self.bus.transact(change)

    def give_back(self, delivery: Delivery, run_id: str) -> None:
        """For a worker that is stopping. It is no failure of the message."""

        def change(transaction: Transaction) -> None:
            transaction.acknowledged.append(delivery)
            if (task := transaction.get(TASKS, run_id)) is not None:
                self._post(transaction, "task.resume", task.agent, run_id, channels.lane_of(delivery.queue))

        with suppress(JournalError):  # It is then taken over like a dead worker's.
            self.bus.transact(change)

    def tidy(self, change: Callable[[Transaction], object]) -> None:
        """A change that others wait for. Through an outage of the bus, the background loop keeps trying it."""
        try:
            self.bus.transact(change)
        except JournalError:
            asyncio.get_running_loop().call_later(_RETRY_SECONDS, self.tidy, change)

    def steps_of(self, run_id: str) -> int:
        """0 for a run that cannot be read."""
        try:
            return len(self.run(run_id).steps)
        except BusUnreachableError:
            raise
        except JournalError:
            return 0

    def end(self, run_id: str, ending: Ending) -> None:
        """Have the run ended by the worker that has it, or by any other."""
        self.bus.transact(lambda transaction: self._end(transaction, run_id, ending))

    def rest(self, run: TeamRun, delivery: Delivery) -> None:
        """A worker has done what it can: say where the run stands, and pass on its result if it has ended."""
        log = run.log
        with log.lock:
            position, has_ended, calls = len(log.events), log.fold.outcome is not None, log.fold.open_calls
            children = tuple(call.child for call in calls if call.child)
            is_held = any(call.status in ("review", "unknown") for call in calls) or bool(
                run.paused_by and not has_ended
            )
        self._announce(run)

        def change(transaction: Transaction) -> None:
            transaction.acknowledged.append(delivery)
            task = transaction.get(TASKS, run.id)
            if task is None or task.position > position or not (has_ended or is_held or children):
                return  # Another worker has gone further.
            if is_held or transaction.get(HELD, run.id) is not None:
                transaction.put(HELD, run.id, position if is_held else None)
            transaction.topics.update((run.id, *(link.run_id for link in Origin.of(log).chain)))
            if has_ended:
                self._close(transaction, log)
            elif transaction.get(ENDINGS, run.id) is None:  # Otherwise the order to end it is on its way.
                state: TaskState = "held" if is_held else "delegating"
                transaction.put(
                    TASKS, run.id, Task(task.agent, task.priority, state, position, children, this_process())
                )

        self.bus.transact(change)
        self._keep(run, not has_ended)

    def report(self, log: RunLog, deadlock: Deadlock) -> str:
        """Record the deadlock in the run that gives way, and return what its model is told."""
        if log.is_claimed_here:
            log.emit("DeadlockDetected", msgspec.to_builtins(deadlock))
        return f"{deadlock} This last wait was refused. Go on without it."

    def _create(
        self, run_id: str, agent: str, origin: Origin, sender: Sender | None, started: dict[str, Any], masker: Masker
    ) -> TeamRun:
        if sender is not None:
            parent, above = sender.log, Origin.of(sender.log)
            link = Link(parent.id, parent.agent_id, sender.tool, sender.span_id)
            express = sender.blocks_a_worker or (above.express and sender.tool is not None)
            origin = Origin(origin.intent, above.priority, express, (*above.chain, link))
            limits = permissions.inherited(parent, sender.agent, self.agents[agent], started.get("grant"))
            started = {**started, **limits, "delegated_by": [link.run_id for link in origin.chain]}
        started = {**started, "team": msgspec.json.decode(msgspec.json.encode(origin))}
        parent_id = sender.log.id if sender else None
        run = self.run(run_id, begin_log(self.bus.store, run_id, agent, started, parent_id, masker))
        self._keep(run, masker.has_secrets)
        return run

    def _send_first(self, run: TeamRun, sender: Sender | None) -> None:
        log, origin, agent = run.log, Origin.of(run.log), run.log.agent_id
        ticket = Ticket.new(run.id, run.id, agent, origin)
        deadlock = deadlocks.asked_again(self.bus, run.id, agent, origin.waiters) if self.detects_deadlocks else None
        too_deep = len(origin.chain) > MAX_DEPTH

        def send(transaction: Transaction) -> Task:
            if (task := transaction.get(TASKS, run.id)) is not None:
                return task
            line = lines.agent_line(agent)
            if deadlock or too_deep or (agent in self.exclusive and lines.join(transaction, line, ticket).id != run.id):
                task = Task(agent, origin.priority, "queued")
            else:
                task = Task(agent, origin.priority, "open")
                self._send(transaction, log, origin.intent, {"task": log.fold.task})
            transaction.put(TASKS, run.id, task)
            return task

        if self.bus.transact(send).state != "queued":
            return
        if self.detects_deadlocks and (deadlock := deadlock or deadlocks.closed_by(self.bus, ticket)):
            self.end(run.id, Ending("failed", self.report(sender.log if sender else log, deadlock)))
        elif too_deep:
            self.end(run.id, Ending("failed", f"The task has been handed on {MAX_DEPTH} times, which is the limit."))

    def _end(self, transaction: Transaction, run_id: str, ending: Ending) -> None:
        if (task := transaction.get(TASKS, run_id)) is not None and transaction.get(ENDINGS, run_id) is None:
            transaction.put(ENDINGS, run_id, ending)
            transaction.put(TASKS, run_id, replace(task, state="open", failures=0))
            transaction.put(DEAD_LETTERS, run_id, None)
            self._post(transaction, "task.end", task.agent, run_id, "express")
            transaction.topics.add(ENDINGS.name)

    def _close(self, transaction: Transaction, log: RunLog) -> None:
        fold, origin = log.fold, Origin.of(log)
        transaction.put(TASKS, log.id, None)
        transaction.put(ENDINGS, log.id, None)
        if log.agent_id in self.exclusive and (
            turn := lines.leave(transaction, lines.agent_line(log.agent_id), log.id)
        ):
            if (task := transaction.get(TASKS, turn.run_id)) is not None:
                transaction.put(TASKS, turn.run_id, replace(task, state="open"))
            self._post(transaction, "task.resume", turn.agent, turn.run_id, turn.lane)
        for call in fold.steps[-1].calls if fold.steps else ():
            if call.child:
                self._end(transaction, call.child, Ending("cancelled", "The run that delegated it has ended."))
        if origin.intent == "task.delegate":
            parent = origin.chain[-1]
            result = {"child": log.id, "outcome": fold.outcome, "output": fold.answer, "reason": fold.reason}
            self._post(
                transaction, "task.result", parent.agent, parent.run_id, origin.lane, result,
                source=log.agent_id, span_id=parent.span_id,
                parent_trace_id=origin.chain[-2].run_id if origin.chain[1:] else None,
            )  # fmt: skip

    def _announce(self, run: TeamRun) -> None:
        """Publish the team's own events. This comes before the acknowledgement, so a crash cannot skip it."""
        if not self.subscriptions or run.agent is None:
            return
        fold, sender = run.log.fold, Sender(run.log, run.agent)
        about = {"agent": run.log.agent_id, "run_id": run.id, "task": fold.task}
        for call in run.pending:
            asked = about | {"tool": call.tool, "arguments": call.arguments, "message": call.message}
            self.publish("NeedHumanReview", asked, f"{run.id}:{call.since}", sender, "low")
        if fold.outcome is not None:
            event_type = "TaskCompleted" if fold.outcome == "finished" else "TaskFailed"
            ended = about | {"outcome": fold.outcome, "output": fold.answer, "reason": fold.reason}
            self.publish(event_type, ended, f"{run.id}:{fold.turn}", sender, "low")

    def _send(self, transaction: Transaction, log: RunLog, intent: str, payload: Any) -> None:
        origin = Origin.of(log)
        source = origin.chain[-1].agent if origin.chain else "user"
        self._post(
            transaction, intent, log.agent_id, log.id, origin.lane, payload,
            source=source, parent_trace_id=log.parent_trace_id,
        )  # fmt: skip

    @staticmethod
    def _post(
        transaction: Transaction, intent: str, agent: str, run_id: str, lane: Lane, payload: Any = None, **envelope: Any
    ) -> None:
        """A message's `trace_id` is the run that it is for."""
        kind = channels.kind_of(intent)
        envelope = {"source": "team", "destination": channels.channel(agent, kind), "trace_id": run_id, **envelope}
        transaction.send(channels.queue(agent, kind, lane), Message.new(intent, payload, **envelope))

    def _keep(self, run: TeamRun, wanted: bool) -> None:
        """A run that stays in memory need not be read again, and keeps the real values of its masks."""
        with self._lock:
            self._kept.pop(run.id, None)
            if wanted:
                self._kept[run.id] = run
                if len(self._kept) > _MOST_KEPT:
                    del self._kept[next(iter(self._kept))]
