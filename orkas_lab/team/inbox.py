"""Every call of a team that waits for a person, in one place."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, overload

import msgspec

from orkas_lab.arguments import explains_arguments
from orkas_lab.errors import InputError, RunStateError
from orkas_lab.kernel import review
from orkas_lab.kernel.state import PendingCall
from orkas_lab.team.exchange import HELD, TASKS, Exchange
from orkas_lab.team.handling import Answer
from orkas_lab.team.run import TeamRun


@explains_arguments
class Inbox(Sequence[PendingCall]):
    """A live list, longest wait first. An answer hands the run back to the workers and returns it at once."""

    def __init__(self, exchange: Exchange, serve: Callable[[], object]) -> None:
        self._exchange, self._serve = exchange, serve

    def __iter__(self) -> Iterator[PendingCall]:
        found = [pair for run_id in self._exchange.bus.entries(HELD) for pair in self._pending(run_id)]
        return (call for _, call in sorted(found, key=lambda pair: pair[0]))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    @overload
    def __getitem__(self, index: int) -> PendingCall: ...
    @overload
    def __getitem__(self, index: slice) -> list[PendingCall]: ...
    def __getitem__(self, index: int | slice) -> PendingCall | list[PendingCall]:
        return [*iter(self)][index]

    def approve(self, call: PendingCall, arguments: dict[str, Any] | None = None, *, by: str | None = None) -> TeamRun:
        """Let this one call run once, with these `arguments` if any are given."""
        return self._go_on(call, lambda run: run.approve(call, arguments, by=by, go=None))

    def reject(self, call: PendingCall, reason: str = "", *, by: str | None = None) -> TeamRun:
        """Do not run the call. The model is told the reason."""
        if isinstance(call, PendingCall) and call.reason == "input":
            return self.answer(call, None, by=by)
        return self._go_on(call, lambda run: run.reject(call, reason, by=by, go=None))

    def settle(self, call: PendingCall, happened: bool, result: Any = None, *, by: str | None = None) -> TeamRun:
        """Answer a write of unknown outcome: go on if it happened, and run it if it did not."""
        return self._go_on(call, lambda run: run.settle(call, happened, result, by=by, go=None))

    def supply(self, call: PendingCall, result: Any, *, by: str | None = None) -> TeamRun:
        """Give the model this result without running the call."""
        return self._go_on(call, lambda run: run.supply(call, result, by=by, go=None))

    def answer(self, call: PendingCall, value: Any, *, by: str | None = None) -> TeamRun:
        """Answer the question that a running tool has asked. None declines."""
        run = self.run_of(call)
        if call.reason != "input" or call not in run.pending:
            raise RunStateError(f"That call to {call.tool} has no open question. team.inbox has those that wait now.")
        if value is not None:
            value = review.fitted_answer(value, call.schema or {})
        task = self._exchange.bus.get(TASKS, run.id)
        answer = Answer(task.worker if task else None, call, value, review.person(by))
        self._serve()
        self._exchange.wake(run, "task.answer", run.log.masked(msgspec.to_builtins(answer)))
        return run

    def run_of(self, call: PendingCall) -> TeamRun:
        if not isinstance(call, PendingCall):
            raise InputError(f"Name the call with an entry of team.inbox, not {call!r}.")
        return self._exchange.run(call.run_id)

    def _go_on(self, call: PendingCall, answer: Callable[[TeamRun], object]) -> TeamRun:
        run = self.run_of(call)
        self._serve()  # First, or a team that this one replaces could see the answer and run its old code.
        answer(run)
        self._exchange.wake(run)
        return run

    def _pending(self, run_id: str) -> list[tuple[float, PendingCall]]:
        run = self._exchange.run(run_id)
        return [(run.log.events[call.since].timestamp or 0.0, call) for call in run.pending]

    def __repr__(self) -> str:
        rows = [f"{i}: {self.run_of(call).log.agent_id} {call!r}" for i, call in enumerate(self)]
        return "\n".join(rows) or "<Inbox: nothing waits for a person>"
