"""Finds the cycle that a new wait has closed.

A delegation always leads to a new run, so every cycle passes through a line, or through a tool that waits for a run
which exists already. Each of those has a ticket, which names the runs that wait for its own, so the tickets alone hold
the whole graph. A waiter joins first and looks afterwards: of two that close a cycle at the same moment, at least one
sees it.
"""

import hashlib
import time
from collections.abc import Iterator, Sequence
from itertools import pairwise

from orkas_lab.team.bus import Bus, Table, Transaction
from orkas_lab.team.lines import LINES, Ticket
from orkas_lab.team.values import Deadlock, Link, Wait

DEADLOCKS = Table("deadlocks", Deadlock)
AWAITED = Table("awaited", tuple[Ticket, Ticket])
"""A tool in `team.wait`, and the run that it waits for."""


def closed_by(bus: Bus, ticket: Ticket) -> Deadlock | None:
    """The deadlock that `ticket` must give way to. It is recorded, and each cycle has only one that gives way."""
    if not ticket.waiters and ticket.tool is None:
        return None  # Nothing waits for a run that has not begun and has no parent.
    lines = bus.entries(LINES)
    blocked = [(waiting, line[0]) for line in lines.values() for waiting in line[1:]] + _awaited(bus)
    holder = next((holder for waiting, holder in blocked if waiting.id == ticket.id), None)
    if holder is None or (path := _path(holder, ticket, blocked, {holder.id})) is None:
        return None
    waits = tuple(wait for leg in path for wait in _describe(*leg))
    deadlock = record(bus, sorted(waiting.id for _, waiting, _ in path), waits)
    return deadlock if deadlock.waits == waits else None


def asked_again(bus: Bus, run_id: str, agent: str, waiters: Sequence[Link]) -> Deadlock | None:
    """The cycle in handing a task to an agent that is itself waiting for it."""
    first = next((i for i, link in enumerate(waiters) if link.agent == agent), None)
    if first is None:
        return None
    cycle = waiters[first:]
    return record(bus, [run_id], tuple(_results([*cycle, cycle[0]])))


def record(bus: Bus, members: list[str], waits: tuple[Wait, ...]) -> Deadlock:
    """The first account of a cycle stands."""
    key = hashlib.blake2b(" ".join(members).encode(), digest_size=8).hexdigest()

    def keep(transaction: Transaction) -> Deadlock:
        deadlock = transaction.get(DEADLOCKS, key) or Deadlock(waits, time.time())
        transaction.put(DEADLOCKS, key, deadlock)
        return deadlock

    return bus.transact(keep)


def _awaited(bus: Bus) -> list[tuple[Ticket, Ticket]]:
    """A dead worker's waits are cleared on the way."""
    entries = bus.entries(AWAITED)
    lapsed = [key for key, (waiting, _) in entries.items() if not bus.is_alive(waiting.process or "")]

    def clear(transaction: Transaction) -> None:
        for key in lapsed:
            transaction.put(AWAITED, key, None)

    bus.transact(clear)
    return [pair for key, pair in entries.items() if key not in lapsed]


def _path(
    holder: Ticket, goal: Ticket, blocked: list[tuple[Ticket, Ticket]], seen: set[str]
) -> list[tuple[list[Link], Ticket, Ticket]] | None:
    """From `holder` to `goal`, as legs: the runs down to a waiting ticket, that ticket, and the one ahead of it."""
    for waiting, ahead in blocked:
        if (runs := _runs_between(holder, waiting)) is None:
            continue
        if waiting.id == goal.id:
            return [(runs, waiting, ahead)]
        if ahead.id not in seen:
            seen.add(ahead.id)
            if (rest := _path(ahead, goal, blocked, seen)) is not None:
                return [(runs, waiting, ahead), *rest]
    return None


def _runs_between(holder: Ticket, waiting: Ticket) -> list[Link] | None:
    """The waits for results by which `holder` cannot let go before `waiting` is served, or None if it can.

    An agent is held by a whole run. A lock is held by one call, which does not wait for the run's other calls.
    """
    runs = [*waiting.waiters, Link(waiting.run_id, waiting.agent, waiting.tool if waiting.awaits else None)]
    for i, link in enumerate(runs):
        if link.run_id == holder.run_id and holder.tool in (None, link.tool):
            return runs[i:]
    return None


def _describe(runs: list[Link], waiting: Ticket, ahead: Ticket) -> Iterator[Wait]:
    if waiting.awaits:
        yield from _results([*runs, Link(ahead.run_id, ahead.agent)])
    elif waiting.tool is not None:
        yield from _results(runs)
        yield Wait(waiting.agent, waiting.run_id, "lock", waiting.tool, ahead.agent, ahead.run_id)
    else:
        # The queued run has not begun, so the wait is told as its parent's, where that is in the cycle.
        runs = runs[:-1] or runs
        yield from _results(runs)
        yield Wait(runs[-1].agent, runs[-1].run_id, "agent", ahead.agent, ahead.agent, ahead.run_id)


def _results(runs: Sequence[Link]) -> Iterator[Wait]:
    for parent, child in pairwise(runs):
        yield Wait(parent.agent, parent.run_id, "result", child.agent, child.agent, child.run_id)
