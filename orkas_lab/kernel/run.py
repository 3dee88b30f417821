"""A run: what `ReadableRun` reads and `DrivableRun` does, and its travels in time."""

from collections.abc import Iterable, Mapping
from typing import Any, Self, Unpack

import msgspec

from orkas_lab import background
from orkas_lab.errors import InputError
from orkas_lab.journal.archive import Archive
from orkas_lab.journal.events import Event
from orkas_lab.journal.lineage import ancestors, family
from orkas_lab.journal.masking import Masker, learn_environment
from orkas_lab.journal.protocol import Store
from orkas_lab.kernel.driver import Until
from orkas_lab.kernel.driving import DrivableRun
from orkas_lab.kernel.forking import Edits, branch, checked_text, edited_setup, fork_point
from orkas_lab.kernel.log import RunLog, new_run_id
from orkas_lab.kernel.replaying import Replay, replay
from orkas_lab.kernel.sampling import Samples, sample
from orkas_lab.kernel.setup import Grant, Setup
from orkas_lab.kernel.sharing import adopt
from orkas_lab.models.scripted import as_decision
from orkas_lab.terminal import printable


def begin_log(
    store: Store, run_id: str, agent_id: str, started: dict[str, Any], parent_trace_id: str | None, masker: Masker
) -> RunLog:
    """Store a new run from its `RunStarted`."""
    learn_environment()
    log = RunLog(run_id, None)
    log.agent_id, log.parent_trace_id, log.masker = agent_id, parent_trace_id, masker
    log.emit("RunStarted", started)
    log.emit("MessageAdded", {"role": "user", "content": started["task"]})
    log.store_in(store)
    return log


class Branch(msgspec.Struct, frozen=True):
    """One line of a run's tree of forks."""

    run: "Run"
    depth: int
    steps: int | None
    """How many of its parent's steps it kept. None for the root."""
    edits: list[str]


class Run(DrivableRun):
    """One run of an agent. Get one from `agent.run`, `ol.Journal`, `ol.last_run` or `traces.run`."""

    @classmethod
    def create(
        cls,
        agent: Setup,
        task: str,
        *,
        grant: Grant | None = None,
        metadata: dict[str, Any] | None = None,
        run_id: str | None = None,
        parent_trace_id: str | None = None,
    ) -> Self:
        """Record a new run, paused before its first decision."""
        started: dict[str, Any] = {"task": checked_text(task)}
        if grant is not None:
            started["grant"] = agent.toolbox.grant_names(grant)
        if not isinstance(metadata, Mapping | None):
            raise InputError(f"metadata is a dict of names and values, not {type(metadata).__name__}.")
        if metadata:
            started["metadata"] = dict(metadata)
        agent.check()
        log = begin_log(agent.store, run_id or new_run_id(), agent.name, started, parent_trace_id, Masker())
        return cls(agent.store, log.id, log, agent)

    @classmethod
    def from_events(cls, events: Iterable[Event], notes_store: Store | None = None) -> Self:
        """A run that another tool recorded. Its events are masked already, and count their positions from 0."""
        archive = Archive(events, notes_store=notes_store)
        return cls(archive, archive.run_ids()[-1])

    @property
    def parent(self) -> "Run | None":
        """The run that this one was forked from."""
        parent = self.store.parent(self.id)
        return None if parent is None else self._relative(parent)

    @property
    def forks(self) -> list["Run"]:
        return [self._relative(run_id) for run_id in self.store.forks(self.id)]

    def branches(self) -> list[Branch]:
        """The whole tree that this run belongs to, from its root, in the order in which it is drawn."""
        found = []
        for run_id, depth in family(self.store, self.id):
            run = self if run_id == self.id else self._relative(run_id)
            forked = fork.payload if depth and (fork := run.log.fold.fork) else {}
            found.append(Branch(run, depth, forked.get("steps"), forked.get("edits", [])))
        return found

    def fork(self, n: int, agent: Setup | None = None, *, go: Until | None = "end", **edits: Unpack[Edits]) -> "Run":
        """Keep the first `n` steps, make the `edits`, and run on from there as a new run.

        Calls that an ancestor made are answered from its recording, and any other write waits for approval.
        """
        log, decision = self.log, as_decision(edits["decision"]) if "decision" in edits else None
        setup, position = self._cut(n, agent, edits)
        setup.check()
        parent = Run(setup.store, adopt(self.store, self.id, setup.store)) if isinstance(self.store, Archive) else self
        store = parent.store
        own_instructions = setup.instructions != self._own_agent(agent).instructions or (
            agent is None and log.fold.fork is not None and "instructions" in log.fold.fork.payload
        )
        child = branch(parent.log, position, setup, edits, own_instructions)
        child.store_in(store, parent.id)
        forked = Run(store, child.id, child, setup)
        if decision is not None:
            forked._block(None, "transition", lambda: forked._driver.supply(decision))
        if go is None:
            store.settle()
            return forked
        return forked.resume(go=go)

    def sample(self, step: int, n: int = 10, agent: Setup | None = None, **edits: Unpack[Edits]) -> Samples:
        """Ask `n` times for the decision of `step`, counted from 1, after the `edits`. Nothing runs or is stored."""
        return background.wait(self.asample(step, n, agent, **edits))

    async def asample(self, step: int, n: int = 10, agent: Setup | None = None, **edits: Unpack[Edits]) -> Samples:
        if "decision" in edits:
            raise InputError("A sample asks the model for the decision, so decision= is for forks only.")
        log = self.log
        is_next = step == len(self.steps) + 1
        recorded = None if is_next else self._step(step).decision
        setup, position = self._cut(step - 1, agent, edits)
        scratch = branch(log, position, setup, edits)
        scratch.recording = log
        return await background.hop(sample(scratch, setup, n, recorded))

    def replay(self, agent: Setup | None = None) -> Replay:
        """Run today's code against the recording, with no model call and no tool run, up to the first divergence."""
        return background.wait(self.areplay(agent))

    async def areplay(self, agent: Setup | None = None) -> Replay:
        recording = self.log.prefix(self._fold.position, self.id)
        return await background.hop(replay(recording, self._own_agent(agent)))

    def _cut(self, steps: int, agent: Setup | None, edits: Edits) -> tuple[Setup, int]:
        log = self.log
        setup = self._own_agent(agent)
        if agent is None or (self.agent is None and self._has_first_instructions(agent)):
            setup = self._as_forked(setup)
        with log.lock:
            self._catch_up()
            position = fork_point(log, steps)
            if "memory" not in edits:
                setup.context.check(log)
            return edited_setup(log, steps, setup, edits), position

    def _has_first_instructions(self, agent: Setup) -> bool:
        """A loaded fork must be given an agent. The one that its tree began with is no change of instructions."""
        earlier = ancestors(self.store, self.id)
        first = self._relative(earlier[-1]).log.fold.configuration.instructions if earlier else None
        return self.log.masker.text(agent.instructions) == first

    def _relative(self, run_id: str) -> "Run":
        return Run(self.store, run_id)

    def __repr__(self) -> str:
        fold, pending = self._fold, self.pending
        state = f"waits for a person on {pending[0].tool}" if pending else fold.outcome or str(fold.status)
        detail = fold.reason or fold.answer
        steps = f"{len(fold.steps):,} step{'s' * (len(fold.steps) != 1)}"
        scripted = ", scripted" * fold.configuration.scripted
        return printable(f"<Run {self.id}: {state} after {steps}{scripted}{f': {detail[:200]!r}' if detail else ''}>")
