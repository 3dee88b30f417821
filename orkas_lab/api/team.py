"""A team: agents that hand each other work over a bus."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Mapping
from functools import partial
from typing import Any, Self, TypeVar, cast

from orkas_lab import background
from orkas_lab.api.agent import Agent
from orkas_lab.api.journal import Journal, remember_journal
from orkas_lab.arguments import explains_arguments
from orkas_lab.errors import InputError, missing_extra
from orkas_lab.files import PathLike
from orkas_lab.gateway.registry import Toolbox
from orkas_lab.journal.conversion import to_json
from orkas_lab.journal.records import as_text
from orkas_lab.kernel.forking import checked_text
from orkas_lab.kernel.run import Run
from orkas_lab.kernel.setup import Grant
from orkas_lab.team import membership
from orkas_lab.team.awaiting import wait_in_tool
from orkas_lab.team.bus import Bus
from orkas_lab.team.deadlocks import DEADLOCKS
from orkas_lab.team.embedded import EmbeddedBus
from orkas_lab.team.errors import TeamError
from orkas_lab.team.exchange import DEAD_LETTERS, TASKS, Exchange
from orkas_lab.team.inbox import Inbox
from orkas_lab.team.membership import Names, checked_count, checked_event_type, member, members
from orkas_lab.team.picture import Picture, picture, waits
from orkas_lab.team.quota import PRIORITIES, Quota
from orkas_lab.team.resting import until_at_rest
from orkas_lab.team.run import TeamRun
from orkas_lab.team.sending import FromTool
from orkas_lab.team.serving import Service
from orkas_lab.team.values import DeadLetter, Deadlock, Ending, Priority, Task, Wait
from orkas_lab.team.worker import WORKERS, WorkerInfo

Awaited = TypeVar("Awaited", bound=Run | Iterable[Run] | None)


@explains_arguments
class Team:
    """Agents that exchange recorded messages, and the workers that run them.

    Args:
        agents: Each with a name of its own. The team works with copies, which `team[name]` gives.
        delegates: Whom each agent may hand tasks to. By default, every other.
        subscriptions: The event types that start a run on each agent.
        exclusive: Agents that take one task at a time, and stay busy while that task waits.
        bus: A Redis URL. By default the bus is embedded in the journal.
        name: Keeps teams in one journal or Redis database apart.
        journal: For the embedded bus. By default the first agent's. With Redis, runs are stored there.
        quota: The most model calls at once, across all workers. None lifts it.
        concurrency: The most runs that one worker drives at once, for each priority.
        work: False leaves all the work to `orkas-lab worker`.
        detect_deadlocks: False lets a cycle of waits stand.
        lease: With Redis, the seconds of silence after which a worker is taken for dead.
        trust_persistence: For a Redis that hides its settings: your word that they are as docs/teams.md says.
    """

    def __init__(
        self,
        agents: Iterable[Agent],
        *,
        delegates: Mapping[str, Names] | None = None,
        subscriptions: Mapping[str, str | Iterable[str]] | None = None,
        exclusive: Names = (),
        bus: str | None = None,
        name: str = "team",
        journal: PathLike | Journal | None = None,
        quota: int | None = 5,
        concurrency: int = 64,
        work: bool = True,
        detect_deadlocks: bool = True,
        lease: float = 10.0,
        trust_persistence: bool = False,
    ) -> None:
        given = membership.by_name(agents)
        if delegates is None:
            delegates = {one: [other for other in given if other != one] for one in given}
        colleagues = {member(one, given): members(others, given) for one, others in delegates.items()}
        subscribed = {
            member(one, given): [checked_event_type(kind) for kind in ([kinds] if isinstance(kinds, str) else kinds)]
            for one, kinds in (subscriptions or {}).items()
        }
        self._colleagues = colleagues
        self.name = membership.checked_name(name, "a team")
        self.journal: Journal | None = None
        if bus is None:
            journal = cast(Agent, next(iter(given.values()))).journal if journal is None else journal
            self.journal = journal if isinstance(journal, Journal) else Journal(journal)
            self._bus: Bus = EmbeddedBus(self.journal.store, name)
        elif journal is not None:
            raise InputError("With a Redis bus the runs are stored in Redis, so leave out journal=.")
        else:
            self._bus = _redis_bus(bus, name, lease, trust_persistence)
        self.address = self._bus.address
        self._exchange = Exchange(self._bus, frozenset(members(exclusive, given)), subscribed, detect_deadlocks)
        self._service = Service(self._exchange, name, checked_count(concurrency, "concurrency"), work)
        self.quota = None if quota is None else Quota(self._bus, checked_count(quota, "quota"))
        self.inbox = Inbox(self._exchange, self._service.ensure)
        membership.enlist(given, colleagues, self._exchange, self.quota, self._service.ensure)
        for agent in self.agents.values():
            agent.journal = self.journal or agent.journal

    @property
    def agents(self) -> dict[str, Agent]:
        return cast(dict[str, Agent], dict(self._exchange.agents))

    @property
    def rules(self) -> dict[str, Any]:
        """The arguments that make a team which behaves like this one: `ol.Team(agents, **team.rules)`."""
        return {
            "delegates": {name: list(others) for name, others in self._colleagues.items() if others},
            "subscriptions": {name: list(kinds) for name, kinds in self._exchange.subscriptions.items()},
            "exclusive": sorted(self._exchange.exclusive),
            "quota": self.quota and self.quota.most,
            "detect_deadlocks": self._exchange.detects_deadlocks,
        }

    def __getitem__(self, name: str) -> Agent:
        return self.agents[member(name, self._exchange.agents)]

    def run(
        self,
        agent: str | Agent,
        task: str,
        *,
        priority: Priority = "high",
        grant: Grant | None = None,
        metadata: dict[str, Any] | None = None,
        timeout: float | None = None,
    ) -> TeamRun:
        """Block until the run ends, or until it or a run that it waits for needs a person.

        `grant` replaces the agent's grants for this run, and may name the tools of the agents below it.
        """
        run = self._start(agent, task, priority, grant, metadata, True)
        background.wait(self._wait(partial(until_at_rest, self._exchange, [run.id]), timeout))
        return self._unless_dead(run)

    async def arun(
        self,
        agent: str | Agent,
        task: str,
        *,
        priority: Priority = "high",
        grant: Grant | None = None,
        metadata: dict[str, Any] | None = None,
        timeout: float | None = None,
    ) -> TeamRun:
        run = self._start(agent, task, priority, grant, metadata, True)
        await background.hop(self._wait(partial(until_at_rest, self._exchange, [run.id]), timeout))
        return self._unless_dead(run)

    def submit(
        self,
        agent: str | Agent,
        task: str,
        *,
        priority: Priority = "low",
        grant: Grant | None = None,
        metadata: dict[str, Any] | None = None,
    ) -> TeamRun:
        """Send a task and return its run at once."""
        return self._start(agent, task, priority, grant, metadata, False)

    def submit_once(
        self,
        run_id: str,
        agent: str | Agent,
        task: str,
        *,
        grant: Grant | None = None,
        metadata: dict[str, Any] | None = None,
    ) -> TeamRun:
        """Send a task at high priority under this id, unless that has been done. After a crash, it finds the run."""
        name, task, started = member(agent, self._exchange.agents), checked_text(task), self._started(grant, metadata)
        if FromTool.current(self._exchange) is not None:
            raise InputError("In a tool, use team.submit. It passes on the run's limits, and a retry sends nothing.")
        self._service.ensure()
        run_id = membership.checked_name(run_id, "a run")
        return self._exchange.start(name, task, "task.submit", run_id=run_id, started=started)

    def broadcast(self, text: str, *, priority: Priority = "low") -> list[TeamRun]:
        """Give every agent this task."""
        return self._publish("broadcast", checked_text(text), priority)

    def publish(self, event_type: str, payload: Any = None, *, priority: Priority = "low") -> list[TeamRun]:
        """Start a run on each agent that subscribes to the type. Its task is the type and the payload."""
        return self._publish(checked_event_type(event_type), to_json(payload)[0], priority)

    def wait(self, runs: Awaited = None, timeout: float | None = None) -> Awaited:  # type: ignore[assignment]
        """Block until these runs, or else all, have ended or need a person. After `timeout`, raise TimeoutError."""
        return background.wait(self.await_(runs, timeout))

    async def await_(self, runs: Awaited = None, timeout: float | None = None) -> Awaited:  # type: ignore[assignment]
        is_several = isinstance(runs, Iterable) and not isinstance(runs, str)
        listed: list[Any] | None = None if runs is None else list(cast(Any, runs)) if is_several else [runs]
        run_ids = None if listed is None else [self.find(run).id for run in listed]
        tool = FromTool.current(self._exchange)
        wait = partial(until_at_rest, self._exchange) if tool is None else partial(wait_in_tool, self._exchange, tool)
        await background.hop(self._wait(partial(wait, run_ids), timeout))
        return runs if runs is None or isinstance(runs, Run) else cast(Awaited, listed)

    def find(self, run: str | Run) -> TeamRun:
        """A run by its id, with its agent."""
        if not isinstance(run, str | Run):
            raise InputError(f"Name a run by itself or by its id, not by {type(run).__name__}.")
        return self._exchange.run(run if isinstance(run, str) else run.id)

    def runs(self) -> list[TeamRun]:
        """The runs of the team's agents, oldest first."""
        return [run for run in map(self._exchange.run, self._bus.run_ids()) if run.agent is not None]

    def resume(self, run: str | Run) -> TeamRun:
        """Hand a run to the workers: one that was paused, sent a message with go=None, or set aside."""
        found = self.find(run)
        member(found.log.agent_id, self._exchange.agents)
        if found.log.fold.fork is not None:
            raise InputError("A fork may have another model or other tools than the workers have. Use fork.resume().")
        self._service.ensure()
        found.refresh()
        self._exchange.wake(found)
        return found

    def cancel(self, run: str | Run, reason: str = "A person stopped it.") -> TeamRun:
        """Have the run ended as "cancelled" wherever it is, and those that it has delegated to. Returns at once."""
        found = self.find(run)
        self._service.ensure()
        self._exchange.end(found.id, Ending("cancelled", found.log.masker.text(checked_text(reason))))
        return found

    @property
    def tasks(self) -> dict[str, Task]:
        """Where each run that has not ended stands, by its id."""
        return self._bus.entries(TASKS)

    @property
    def waits(self) -> list[Wait]:
        """Who waits for whom now."""
        return waits([*map(self._exchange.run, self.tasks)], self._exchange.run, self._bus)

    def picture(self, run: Run) -> Picture:
        """What the Debugger's team pane draws: the runs around this one, their messages, waits and deadlocks."""
        return picture(run, self._exchange.run, self._bus)

    @property
    def workers(self) -> list[WorkerInfo]:
        return [worker for worker in self._bus.entries(WORKERS).values() if self._bus.is_alive(worker.process)]

    @property
    def deadlocks(self) -> list[Deadlock]:
        return sorted(self._bus.entries(DEADLOCKS).values(), key=lambda deadlock: deadlock.time)

    @property
    def dead_letters(self) -> list[DeadLetter]:
        """Messages that kept failing. `resume` tries a run again, and `discard` gives up."""
        return sorted(self._bus.entries(DEAD_LETTERS).values(), key=lambda letter: letter.time)

    def discard(self, letter: DeadLetter) -> None:
        """Give up on a dead letter. Its run ends as "failed", and a parent that waits for it is told."""
        self._service.ensure()
        self._bus.transact(lambda transaction: transaction.put(DEAD_LETTERS, letter.id, None))
        self._exchange.end(letter.id, Ending("failed", letter.cause))

    def serve(self, agents: Names | None = None, concurrency: int | None = None) -> Self:
        """Start this process's worker, for all agents or some. Sending or waiting for work also starts it."""
        service = self._service
        service.works, service.agents = True, None if agents is None else members(agents, self._exchange.agents)
        if concurrency is not None:
            service.concurrency = checked_count(concurrency, "concurrency")
        service.ensure()
        return self

    def close(self, grace: float = 0.0) -> None:
        """Stop this process's worker. What has not ended within `grace` seconds goes back on the bus."""
        background.wait(self._service.close(grace))

    async def aclose(self, grace: float = 0.0) -> None:
        await background.hop(self._service.close(grace))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Team {self.name}: {', '.join(self._exchange.agents)} on {self.address}>"

    def _start(
        self,
        agent: str | Agent,
        task: str,
        priority: Priority,
        grant: Grant | None,
        metadata: dict[str, Any] | None,
        waits: bool,
    ) -> TeamRun:
        name, task, started = member(agent, self._exchange.agents), checked_text(task), self._started(grant, metadata)
        self._prepare(priority)
        start = partial(self._exchange.start, name, task, "task.submit", priority=priority, started=started)
        if (tool := FromTool.current(self._exchange, waits)) is None:
            return start()
        tool.record([run := start(sender=tool.sender, run_id=tool.key(name, task))])
        return run

    def _started(self, grant: Grant | None, metadata: dict[str, Any] | None) -> dict[str, Any]:
        started: dict[str, Any] = {"metadata": dict(metadata)} if metadata else {}
        if grant is not None:
            tools = {getattr(tool, "name", id(tool)): tool for one in self.agents.values() for tool in one.tools}
            started["grant"] = Toolbox(tools.values()).grant_names(grant)
        return started

    def _publish(self, event_type: str, payload: Any, priority: Priority) -> list[TeamRun]:
        self._prepare(priority)
        if (tool := FromTool.current(self._exchange)) is None:
            return self._exchange.publish(event_type, payload, None, None, priority)
        key = tool.key(event_type, as_text(payload))
        tool.record(runs := self._exchange.publish(event_type, payload, key, tool.sender, priority))
        return runs

    def _prepare(self, priority: Priority) -> None:
        if priority not in PRIORITIES:
            raise InputError(f'priority must be "high" or "low", not {priority!r}.')
        self._service.ensure()
        if self.journal is not None:
            remember_journal(self.journal.path)

    async def _wait(self, until: Callable[[], Awaitable[None]], timeout: float | None) -> None:
        self._service.ensure()
        try:
            async with asyncio.timeout(timeout):
                await until()
        except TimeoutError:
            advice = "It goes on." if self.workers else "No worker is running: start one with `orkas-lab worker`."
            raise TimeoutError(f"The work has not ended within {timeout:g} s. {advice}") from None
        self._bus.store.settle()

    def _unless_dead(self, run: TeamRun) -> TeamRun:
        waiting = [run.id]
        while waiting and run.log.fold.outcome is None:
            if (letter := self._bus.get(DEAD_LETTERS, run_id := waiting.pop())) is not None:
                raise TeamError(
                    f"{letter.agent}'s task failed {letter.failures} times and was set aside: {letter.cause} "
                    f"team.dead_letters has the details. Fix the cause, then call team.resume({run_id!r})."
                )
            task = self._bus.get(TASKS, run_id)
            waiting += task.children if task else ()
        return run


def _redis_bus(url: str, name: str, lease: float, trust_persistence: bool) -> Bus:
    if not isinstance(url, str):
        raise InputError(f'bus= takes a Redis URL, such as "redis://localhost:6379", not {type(url).__name__}.')
    try:
        from orkas_lab.team.redis_bus import RedisBus
    except ModuleNotFoundError:
        raise missing_extra("A Redis bus", "redis") from None
    return RedisBus(url, name, lease, trust_persistence)
