"""Locks for tools with `shared=False` that hold across workers, for as long as the holder's lease lasts."""

import os
import time
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from orkas_lab.gateway.locks import LockError, Locks
from orkas_lab.gateway.tool import Tool
from orkas_lab.journal.process import this_process
from orkas_lab.team import deadlocks, lines
from orkas_lab.team.bus import Transaction
from orkas_lab.team.lines import Ticket
from orkas_lab.team.values import Origin

if TYPE_CHECKING:
    from orkas_lab.team.exchange import Exchange


class LeasedLocks(Locks):
    def __init__(self, exchange: "Exchange") -> None:
        self.exchange, self._bus = exchange, exchange.bus

    async def acquire(self, tool: Tool, run_id: str) -> Callable[[], None]:
        log, name = self.exchange.run(run_id).log, lines.lock_line(tool.name)
        ticket = Ticket.new(os.urandom(8).hex(), run_id, log.agent_id, Origin.of(log), tool.name, this_process())
        release = partial(self.exchange.tidy, lambda transaction: lines.leave(transaction, name, ticket.id))
        try:
            if (holder := self._holder(name, ticket)).id != ticket.id:
                if self.exchange.detects_deadlocks and (deadlock := deadlocks.closed_by(self._bus, ticket)):
                    raise LockError(self.exchange.report(log, deadlock))
                await self._wait(name, ticket, holder, tool)
        except BaseException:
            release()
            raise
        return release

    async def _wait(self, name: str, ticket: Ticket, holder: Ticket, tool: Tool) -> None:
        since = time.monotonic()

        def has_turn() -> bool:
            nonlocal holder, since
            if (now := self._holder(name, ticket)).id != holder.id:
                holder, since = now, time.monotonic()
            elif tool.timeout is not None and time.monotonic() - since > tool.timeout:
                raise LockError(f"{tool.name} runs one call at a time, and {holder.agent}'s call is hanging.")
            return holder.id == ticket.id

        await self._bus.signals.until(ticket.id, has_turn)

    def _holder(self, name: str, ticket: Ticket) -> Ticket:
        """Joins the line again if this process was taken for dead, and passes over holders that are."""

        def look(transaction: Transaction) -> Ticket:
            while (holder := lines.join(transaction, name, ticket)).process and not self._bus.is_alive(holder.process):
                lines.leave(transaction, name, holder.id)
            return holder

        return self._bus.transact(look)
