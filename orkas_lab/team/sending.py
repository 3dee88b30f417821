"""Work that a running tool gives to the team. It becomes a child of that call, and is sent only once."""

from collections import Counter
from collections.abc import Iterable
from weakref import WeakKeyDictionary

from orkas_lab.gateway.attempt import Attempt
from orkas_lab.gateway.context import current_call
from orkas_lab.team.exchange import Exchange, Sender, derived_id
from orkas_lab.team.run import TeamRun

_requests: WeakKeyDictionary[Attempt, Counter[tuple[str, str]]] = WeakKeyDictionary()


class FromTool:
    def __init__(self, attempt: Attempt, sender: Sender) -> None:
        self._attempt, self.sender = attempt, sender

    @property
    def tool(self) -> str:
        return self._attempt.tool.name

    @classmethod
    def current(cls, exchange: Exchange, waits: bool = False) -> "FromTool | None":
        """None unless the caller is a tool of one of the team's agents."""
        attempt = current_call.get()
        if not isinstance(attempt, Attempt) or not exchange.bus.store.has(attempt.run_id):
            return None
        run = exchange.run(attempt.run_id)
        if run.agent is None:
            return None
        span_id, tool = f"{attempt.step}.{attempt.index}", attempt.tool.name if waits else None
        return cls(attempt, Sender(run.log, run.agent, span_id, tool, blocks_a_worker=waits))

    def key(self, to: str, text: str) -> str:
        """The same for a retry of the call, and another for a second request within one attempt."""
        made = _requests.setdefault(self._attempt, Counter())
        made[to, text] += 1
        return derived_id(self._attempt.run_id, self.sender.span_id, to, text, made[to, text])

    def record(self, runs: Iterable[TeamRun]) -> None:
        for run in runs:
            self._attempt.record("TaskSent", {"child": run.id, "agent": run.log.agent_id})
