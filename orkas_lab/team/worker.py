"""Takes messages off the bus and drives their runs, on the background loop."""

import asyncio
import logging
import time
from collections.abc import Sequence
from contextlib import suppress
from contextvars import Context
from functools import partial

import msgspec

from orkas_lab.errors import JournalError
from orkas_lab.journal.process import this_process
from orkas_lab.team import channels
from orkas_lab.team.bus import Delivery, Table, Transaction
from orkas_lab.team.errors import TeamError
from orkas_lab.team.exchange import ENDINGS, HELD, TASKS, Exchange
from orkas_lab.team.handling import Handler
from orkas_lab.team.resting import has_been_answered
from orkas_lab.team.values import LANES, Lane

_SWEEP_SECONDS = 0.5
_EXPRESS_BATCH = 256

logger = logging.getLogger("orkas_lab.team")


class WorkerInfo(msgspec.Struct, frozen=True):
    process: str
    """Its process id, start time and host."""
    agents: tuple[str, ...]
    concurrency: int


WORKERS = Table("workers", WorkerInfo)


class Worker:
    def __init__(self, exchange: Exchange, agents: Sequence[str], concurrency: int) -> None:
        self.info = WorkerInfo(this_process(), tuple(agents), concurrency)
        self._exchange, self._bus = exchange, exchange.bus
        self._handler = Handler(exchange)
        self._jobs: dict[Lane, dict[asyncio.Task[None], Delivery]] = {lane: {} for lane in LANES}
        self._loops: list[asyncio.Task[None]] = []
        self._turns = dict.fromkeys(LANES, 0)
        self._reclaim_at = dict.fromkeys(LANES, 0.0)
        self.is_draining = False
        self._complaint: str | None = None

    def register(self) -> None:
        def change(transaction: Transaction) -> None:
            for process, other in self._bus.entries(WORKERS).items():
                if not self._bus.is_alive(process):
                    transaction.put(WORKERS, process, None)
                elif (
                    process != this_process()
                    and not self._bus.is_shared
                    and (both := set(other.agents) & set(self.info.agents))
                ):
                    raise TeamError(
                        f"Process {process.partition('/')[0]} already serves the agent {min(both)} in "
                        f"{self._bus.address}. Close that team, or give this one another name= or journal=. "
                        'For several workers, use bus="redis://...".'
                    )
            transaction.put(WORKERS, self.info.process, self.info)

        self._bus.transact(change)

    def unregister(self) -> None:
        with suppress(JournalError):  # The entry lapses with this process anyway.
            self._bus.transact(lambda transaction: transaction.put(WORKERS, self.info.process, None))

    async def begin(self, replaced: "Worker | None") -> None:
        if replaced is not None:
            await replaced.stop(0)
        if self.is_draining:
            return
        # A fresh context keeps out that of the tool or cell that started the worker.
        until = self._bus.signals.until
        loops = (
            *(until(lane, partial(self._take, lane)) for lane in LANES),
            until(ENDINGS.name, self._sweep, _SWEEP_SECONDS),
        )
        self._loops = [asyncio.create_task(loop, context=Context()) for loop in loops]

    async def stop(self, grace: float) -> None:
        """Take no more, let what is under way go on for `grace` seconds, and put the rest back on the bus."""
        self.is_draining = True
        deadline = time.monotonic() + grace
        while (jobs := [job for lane in self._jobs.values() for job in lane]) and time.monotonic() < deadline:
            await asyncio.wait(jobs, timeout=deadline - time.monotonic())
        for task in (tasks := [*self._loops, *jobs]):
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _take(self, lane: Lane) -> None:
        if self.is_draining and lane != "express":
            return
        self._turns[lane] += 1
        queues = channels.in_order(self.info.agents, lane, self._turns[lane])
        try:
            if time.monotonic() >= self._reclaim_at[lane] and (room := self._room(lane)):
                self._reclaim_at[lane] = time.monotonic() + _SWEEP_SECONDS
                in_hand = {(delivery.queue, delivery.receipt) for delivery in self._jobs[lane].values()}
                self._start(lane, self._bus.reclaim(queues, room, in_hand))
            if room := self._room(lane):
                self._start(lane, self._bus.take(queues, room))
                self._complaint = None
        except JournalError as error:
            self._complain(error)

    def _room(self, lane: Lane) -> int:
        """A run that waits for others takes no room, or they might never get any."""
        if lane == "express":
            return _EXPRESS_BATCH
        return max(self.info.concurrency + len(self._exchange.blocked[lane]) - len(self._jobs[lane]), 0)

    def _start(self, lane: Lane, deliveries: list[Delivery]) -> None:
        for delivery in deliveries:
            if delivery.again:
                logger.info("Taking over message %s from %s.", delivery.receipt, delivery.queue)
            job = asyncio.create_task(self._handler.handle(delivery))
            self._jobs[lane][job] = delivery
            job.add_done_callback(partial(self._done, lane))

    def _done(self, lane: Lane, job: asyncio.Task[None]) -> None:
        was_full = not self._room(lane)
        del self._jobs[lane][job]
        if not job.cancelled() and (error := job.exception()):
            self._complain(error)  # Its message is not acknowledged, so it comes again.
        if was_full or lane == "express":
            self._bus.signals.fire([lane])

    def _sweep(self) -> None:
        """Carry out orders to end a run, and take up the held runs that have been answered outside the team."""
        try:
            endings = self._bus.entries(ENDINGS)
            for attempt, run_id in self._handler.attempts.items():
                if run_id in endings and self._exchange.run(run_id).log.is_claimed_here:
                    attempt.cancel()
            held = self._bus.entries(HELD)
            if not self.is_draining and self._bus.get(WORKERS, self.info.process) is None:  # It was taken for dead.
                self.register()
        except (JournalError, TeamError) as error:
            return self._complain(error)
        for run_id, position in held.items():
            try:
                self._look_at(run_id, position)
            except JournalError as error:
                self._complain(error)
        return None

    def _look_at(self, run_id: str, position: int) -> None:
        if not self._bus.store.read(run_id, position):
            return
        run = self._exchange.run(run_id)
        if self._bus.get(TASKS, run_id) is not None:
            if not self._bus.store.is_claimed(run_id) and has_been_answered(run):
                self._exchange.wake(run)
        elif not run.pending:
            self._bus.transact(lambda transaction: transaction.put(HELD, run_id, None))

    def _complain(self, error: BaseException) -> None:
        if str(error) != self._complaint:
            self._complaint = str(error)
            logger.warning("%s The worker keeps trying.", error)
