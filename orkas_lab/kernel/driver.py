"""Moves a run through its states on the background loop. A paused or waiting run is simply not being driven."""

import asyncio
import time
from collections.abc import Callable
from typing import Literal

from orkas_lab.errors import RunBusyError
from orkas_lab.journal.masking import learn_environment
from orkas_lab.journal.records import CallRecord
from orkas_lab.journal.values import Decision, Outcome
from orkas_lab.kernel.acting import Actor
from orkas_lab.kernel.branches import Branches
from orkas_lab.kernel.breakpoints import Breakpoints
from orkas_lab.kernel.executing import Executor, at, refuse, unfinished
from orkas_lab.kernel.limits import limit_reached, out_of_time
from orkas_lab.kernel.log import RunLog
from orkas_lab.kernel.machine import Status
from orkas_lab.kernel.planning import Planner
from orkas_lab.kernel.setup import Setup

Until = Literal["transition", "step", "end"]
CRASHED = "Its process ended while it ran"
TAKEN_OVER = "Its worker died or stopped answering while it ran"
_TURN_SECONDS = 0.005


class Driver:
    def __init__(self, log: RunLog) -> None:
        self.log = log
        self.breakpoints = Breakpoints()
        self.exceptions: dict[tuple[int, int], BaseException] = {}
        self.paused_by: str | None = None
        self.pause_wanted = False
        self.planner: Planner | None = None
        self.task: asyncio.Task[object] | None = None

    async def drive(self, setup: Setup | None, until: Until | None, first: Callable[[], object] | None = None) -> None:
        """Claim the run, do `first`, and go on `until`. With `until=None` it only does `first`."""
        if self.task is not None:
            raise RunBusyError(f"Run {self.log.id} is running. Pause it or wait for it first.")
        self.task = asyncio.current_task()
        try:
            learn_environment()
            with self.log.claimed():
                self._recover()
                if setup is not None and until is not None:
                    self.planner = Planner(self.log, setup)
                if first is not None:
                    first()
                if self.planner is not None and until is not None:
                    self.paused_by = None
                    await self._within_time(self.planner, self._actor(self.planner.setup), until)
        except asyncio.CancelledError:
            self.paused_by = "Interrupted"
            raise
        finally:
            self.task, self.planner, self.pause_wanted = None, None, False
            self.log.notify()

    def _actor(self, setup: Setup) -> Actor:
        executor = Executor(self.log, setup.locks, self.exceptions)
        return Actor(self.log, setup, executor, Branches(self.log), self._pause_before)

    def supply(self, decision: Decision) -> None:
        """As the `first` of a drive: take this decision next, and not the model's."""
        assert self.planner is not None
        self.planner.supplied = decision

    async def halt(self) -> None:
        """Stop driving at once, and return when the claim is free."""
        if (task := self.task) is not None:
            if not task.cancelling():
                task.cancel()
            while self.task is task:
                await asyncio.sleep(0.001)

    def end(self, outcome: Outcome, reason: str) -> None:
        """Calls that have not run are closed. A write of unknown outcome still waits to be settled."""
        log = self.log
        if log.fold.status is Status.TERMINATED:
            return
        for call in log.fold.open_calls:
            if (attempt := unfinished.get((log.id, call.step, call.index))) is not None:
                for question in attempt.questions:
                    question.answer.set_result(None)
                attempt.questions.clear()
                if call.status != "unknown" and call.effect != "read":
                    log.emit_masked("CallInterrupted", at(call, cause="The run was stopped while it ran"))
            if call.status != "unknown":
                refuse(log, call, "cancelled", f"Not completed: {reason}")
        log.move("stop", outcome=outcome, reason=reason)

    def _recover(self) -> None:
        log = self.log
        for call in log.fold.open_calls:
            if lost_its_attempt(log, call):
                process = log.claim and log.claim.superseded
                details = {"cause": TAKEN_OVER, "process": process} if process else {"cause": CRASHED}
                log.emit_masked("CallInterrupted", at(call, **details))

    async def _within_time(self, planner: Planner, actor: Actor, until: Until) -> None:
        setup, fold = planner.setup, self.log.fold
        if fold.status is Status.TERMINATED:
            return
        deadline = None if setup.max_seconds is None else time.monotonic() + setup.max_seconds - fold.spent.seconds
        budget = asyncio.timeout(None if deadline is None else deadline - time.monotonic())
        try:
            async with budget:
                await self._advance(planner, actor, until, deadline)
        except TimeoutError:
            if not budget.expired():
                raise
            self.end("budget", out_of_time(setup))
        if self.log.fold.status is Status.TERMINATED:
            self.log.commit()
            await setup.context.ended(self.log)

    async def _advance(self, planner: Planner, actor: Actor, until: Until, deadline: float | None) -> None:
        log, fold, setup = self.log, self.log.fold, planner.setup
        turn_ends = time.monotonic() + _TURN_SECONDS
        while (status := fold.status) is not Status.TERMINATED:
            if status is Status.ACTING:
                if not await actor.act():
                    return
            elif limit := limit_reached(fold, setup, deadline):
                self.end(*limit)
            elif status is Status.PLANNING:
                await (planner.plan() if setup.pacer is None else setup.pacer(log, planner.plan))
            else:
                log.move("next")
            if self.breakpoints:
                log.commit()
                self.paused_by = self.breakpoints.after_transition(fold)
            if self.pause_wanted and fold.status is not Status.TERMINATED:
                self.paused_by = self.paused_by or "Paused"
            if self.paused_by or until == "transition":
                return
            if until == "step" and fold.status in (Status.OBSERVING, Status.RETRYING):
                if limit := limit_reached(fold, setup, deadline):
                    self.end(*limit)
                return
            # A scripted model and refused calls never await, and other runs share this loop.
            if fold.status is Status.PLANNING and time.monotonic() > turn_ends:
                await asyncio.sleep(0)
                turn_ends = time.monotonic() + _TURN_SECONDS

    def _pause_before(self, call: CallRecord) -> bool:
        self.paused_by = self.breakpoints.before_call(call) or ("Paused" if self.pause_wanted else None)
        return self.paused_by is not None


def lost_its_attempt(log: RunLog, call: CallRecord) -> bool:
    """For a run that nobody is driving: whether this is a write that started and whose attempt is not here."""
    is_write = call.effect != "read" and call.child is None
    return call.status == "running" and is_write and (log.id, call.step, call.index) not in unfinished
