"""Waiting in line, across workers, for a tool with `shared=False` or for an agent that takes one task at a time."""

import time
from bisect import insort

import msgspec

from orkas_lab.team.bus import Table, Transaction
from orkas_lab.team.values import LOW_DELAY, Lane, Link, Origin


class Ticket(msgspec.Struct, frozen=True, omit_defaults=True):
    id: str
    run_id: str
    agent: str
    due: float
    lane: Lane
    waiters: tuple[Link, ...] = ()
    """The runs that wait for this one."""
    tool: str | None = None
    """Set in the line for a lock, and with `awaits`."""
    process: str | None = None
    """A ticket for a lock lapses with this process's lease. One for an agent lasts until its run has ended."""
    awaits: bool = False
    """Whether `tool` waits for a run to end, and not for its lock."""

    @classmethod
    def new(
        cls, id: str, run_id: str, agent: str, origin: Origin, tool: str | None = None, process: str | None = None
    ) -> "Ticket":
        due = time.time() + LOW_DELAY * (origin.priority == "low")
        return cls(id, run_id, agent, due, origin.lane, origin.waiters, tool, process)


LINES = Table("lines", list[Ticket])
"""The first ticket of a line holds it."""


def agent_line(agent: str) -> str:
    return f"agent:{agent}"


def lock_line(tool: str) -> str:
    return f"lock:{tool}"


def join(transaction: Transaction, name: str, ticket: Ticket) -> Ticket:
    """Get in line, unless already there. Returns the ticket that holds the line."""
    line = transaction.get(LINES, name) or []
    if all(other.id != ticket.id for other in line):
        insort(line, ticket, lo=min(1, len(line)), key=lambda other: other.due)
        transaction.put(LINES, name, line)
    return line[0]


def leave(transaction: Transaction, name: str, ticket_id: str) -> Ticket | None:
    """Returns the ticket whose turn has come by this, if any, and fires its id as a topic."""
    line = transaction.get(LINES, name) or []
    rest = [ticket for ticket in line if ticket.id != ticket_id]
    transaction.put(LINES, name, rest or None)
    if not rest or rest[0].id == line[0].id:
        return None
    transaction.topics.add(rest[0].id)
    return rest[0]
