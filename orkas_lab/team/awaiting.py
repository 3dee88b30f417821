"""A tool that waits for runs which are already under way, as after `team.submit`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from msgspec.structs import replace

from orkas_lab.errors import InputError, ToolError
from orkas_lab.journal.process import this_process
from orkas_lab.team import deadlocks
from orkas_lab.team.deadlocks import AWAITED
from orkas_lab.team.exchange import TASKS, Exchange
from orkas_lab.team.lines import Ticket
from orkas_lab.team.resting import until_at_rest
from orkas_lab.team.sending import FromTool
from orkas_lab.team.values import Origin


async def wait_in_tool(exchange: Exchange, tool: FromTool, run_ids: list[str] | None) -> None:
    if run_ids is None:
        raise InputError("A tool cannot wait for the whole team, which includes its own run. Use team.wait(runs).")
    with _without_a_worker(exchange, tool):
        for run_id in run_ids:
            may_block = exchange.detects_deadlocks and exchange.bus.get(TASKS, run_id) is not None
            with _on_record(exchange, tool, run_id) if may_block else nullcontext():
                await until_at_rest(exchange, [run_id])


@contextmanager
def _without_a_worker(exchange: Exchange, tool: FromTool) -> Iterator[None]:
    log = tool.sender.log
    blocked = exchange.blocked[lane := Origin.of(log).lane]
    blocked[log.id] += 1
    exchange.bus.signals.fire([lane])
    try:
        yield
    finally:
        blocked[log.id] -= 1
        if not blocked[log.id]:
            del blocked[log.id]


@contextmanager
def _on_record(exchange: Exchange, tool: FromTool, run_id: str) -> Iterator[None]:
    """Shows the wait to every worker while it lasts, and refuses it if it closes a cycle."""
    bus, log, other = exchange.bus, tool.sender.log, exchange.run(run_id).log
    ticket = Ticket.new(os.urandom(8).hex(), log.id, log.agent_id, Origin.of(log), tool.tool, this_process())
    ticket, awaited = replace(ticket, awaits=True), Ticket.new(run_id, run_id, other.agent_id, Origin.of(other))
    bus.transact(lambda transaction: transaction.put(AWAITED, ticket.id, (ticket, awaited)))
    try:
        if deadlock := deadlocks.closed_by(bus, ticket):
            raise ToolError(exchange.report(log, deadlock))
        yield
    finally:
        exchange.tidy(lambda transaction: transaction.put(AWAITED, ticket.id, None))
