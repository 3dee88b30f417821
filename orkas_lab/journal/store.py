"""Runs and notes in a SQLite file. docs/formats.md describes the tables."""

import hashlib
import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import astuple

from orkas_lab.errors import JournalError, RunBusyError
from orkas_lab.files import PathLike
from orkas_lab.journal.commits import LAST_POSITION, Commit, key_of, merge, pack, unpack
from orkas_lab.journal.database import Database
from orkas_lab.journal.events import Event
from orkas_lab.journal.process import is_alive, this_process
from orkas_lab.journal.protocol import Claim
from orkas_lab.journal.records import Note

DEFAULT_JOURNAL = Path(".orkas/journal.db")

_SHARED_FIELDS = ("instructions", "tools")
# Commits are small and plain, for speed. Once this much has gathered, they are merged into one compressed row.
_MERGE_BYTES = 256 * 1024
_INSERT = "INSERT INTO commits VALUES (?, ?, ?, ?)"


@dataclass
class _Held:
    """A claim of this process, with the commits made under it that are not merged yet."""

    number: int
    loose: list[Commit] = field(default_factory=list)
    size: int = 0


class SqliteStore:
    """Implements `Store`. Get one from `open_store`; the file is created by the first write."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._database = Database(path, self)
        self._claimed: dict[str, _Held] = {}

    @property
    def database(self) -> Database:
        """For parts that keep tables of their own in the file."""
        return self._database

    def create(self, events: Sequence[Event], parent: str | None = None) -> None:
        first = events[0]
        with self._database as db:
            db.execute("BEGIN IMMEDIATE")
            fork_of = None if parent is None else self._row(db, parent)[0]
            [(number,)] = db.execute(
                "INSERT INTO runs VALUES (NULL, ?, ?, ?, ?, ?, NULL) RETURNING number",
                (first.trace_id, first.parent_trace_id, fork_of, first.position, time.time()),
            )
            commit = _pack(db, number, events)
            db.execute(_INSERT, astuple(merge([commit]) if len(commit.data) > _MERGE_BYTES else commit))
            db.commit()

    def has(self, run_id: str) -> bool:
        return bool(self._select("SELECT 1 FROM runs WHERE id = ?", run_id))

    def claim(self, run_id: str) -> Claim:
        token = f"{os.urandom(6).hex()} {this_process()}"
        with self._database as db:
            db.execute("BEGIN IMMEDIATE")
            number, *_, owner = self._row(db, run_id)
            if self._is_live(owner):
                raise RunBusyError(
                    f"Run {run_id} is being driven by process {owner.split()[1].partition('/')[0]}. "
                    "Wait for it, or pause or stop it there; you can read the run meanwhile."
                )
            db.execute("UPDATE runs SET owner = ?, touched = ? WHERE number = ?", (token, time.time(), number))
            last = db.execute(
                "SELECT key + count FROM commits WHERE key BETWEEN ? AND ? ORDER BY key DESC LIMIT 1",
                (key_of(number, 0), key_of(number, LAST_POSITION)),
            ).fetchall()
            if not last:
                raise self._database.damaged(f"run {run_id} has no events")
            db.commit()
            self._claimed[token] = _Held(number)
            self._database.pin()
        return Claim(run_id, token, last[0][0] & LAST_POSITION)

    def is_claimed(self, run_id: str) -> bool:
        return any(self._is_live(owner) for (owner,) in self._select("SELECT owner FROM runs WHERE id = ?", run_id))

    def append(self, claim: Claim, events: Sequence[Event], durable: bool = False) -> None:
        if events[0].position != claim.position:
            raise JournalError(f"Run {claim.run_id} is at position {claim.position}, not {events[0].position}.")
        with self._database as db:
            held = self._claimed.get(claim.token) or _Held(0)
            commit = _pack(db, held.number, events)
            if durable:
                self._database.check_in_place()
                db.execute("PRAGMA synchronous=FULL")
            try:
                stored = db.execute(
                    "INSERT INTO commits SELECT ?, ?, ?, ? FROM runs WHERE number = ? AND owner = ?",
                    (*astuple(commit), held.number, claim.token),
                ).rowcount
            finally:
                if durable:
                    db.execute("PRAGMA synchronous=NORMAL")
        if not stored:
            raise RunBusyError(f"Run {claim.run_id} has been taken over by another process, which now drives it.")
        claim.position += len(events)
        held.loose.append(commit)
        held.size += len(commit.data)
        if held.size > _MERGE_BYTES:
            # The events are stored already, so a merge that finds no room on the disk is simply skipped.
            with suppress(JournalError), self._database as db:
                db.execute("BEGIN IMMEDIATE")
                _merge_loose(db, held)
                db.commit()

    def release(self, claim: Claim) -> None:
        with self._database as db:
            held = self._claimed.pop(claim.token)
            try:
                with db:
                    db.execute("BEGIN IMMEDIATE")
                    db.execute(
                        "UPDATE runs SET owner = NULL WHERE number = ? AND owner = ?", (held.number, claim.token)
                    )
                    _merge_loose(db, held)
            finally:
                self._database.unpin()
        self.settle()

    def settle(self) -> None:
        """Unless this process is driving a run, make the one file complete."""
        if not self._claimed:
            self._database.checkpoint()

    def read(self, run_id: str, start: int = 0) -> list[Event]:
        if not self.path.exists():
            raise JournalError(f"There is no journal at {self.path}, so no run {run_id}. Check the path.")
        stretches = []
        stop = LAST_POSITION
        with self._database as db:
            row = self._row(db, run_id)
            while True:
                number, owner_id, parent_trace_id, fork_of, first, _ = row
                rows = db.execute(
                    "SELECT * FROM commits WHERE key >= coalesce((SELECT max(key) FROM commits WHERE key BETWEEN ?1 "
                    "AND ?2), ?1) AND key < ?3 AND key + count > ?2 ORDER BY key",
                    (key_of(number, 0), key_of(number, start), key_of(number, stop)),
                ).fetchall()
                stretches.append((rows, owner_id, parent_trace_id, stop))
                stop = min(stop, first)
                if fork_of is None or stop <= start:
                    break
                row = self._row(db, fork_of, "number")
        events: list[Event] = []
        for rows, owner_id, parent_trace_id, stop in reversed(stretches):
            if stretch := self._unpack(rows, owner_id, parent_trace_id):
                first = stretch[0].position
                events += stretch[max(start - first, 0) : stop - first]
        if (events and events[-1].position != start + len(events) - 1) or not (events or start):
            raise self._database.damaged(f"events of run {run_id} are missing")
        return events

    def run_ids(self) -> list[str]:
        return [run_id for (run_id,) in self._select("SELECT id FROM runs ORDER BY number")]

    def latest(self) -> str | None:
        """The run that was last started or driven."""
        return next((row[0] for row in self._select("SELECT id FROM runs ORDER BY touched DESC LIMIT 1")), None)

    def parent(self, run_id: str) -> str | None:
        query = "SELECT id FROM runs WHERE number = (SELECT fork_of FROM runs WHERE id = ?)"
        return next((parent for (parent,) in self._select(query, run_id)), None)

    def forks(self, run_id: str) -> list[str]:
        query = "SELECT id FROM runs WHERE fork_of = (SELECT number FROM runs WHERE id = ?) ORDER BY number"
        return [fork for (fork,) in self._select(query, run_id)]

    def notes(self, run_id: str) -> list[Note]:
        query = "SELECT step, text, label FROM notes WHERE run_id = ? ORDER BY step"
        return [Note(*row) for row in self._select(query, run_id)]

    def all_notes(self) -> list[tuple[str, Note]]:
        return [(run_id, Note(*rest)) for run_id, *rest in self._select("SELECT * FROM notes ORDER BY run_id, step")]

    def save_note(self, run_id: str, note: Note) -> None:
        with self._database as db:
            if note.text or note.label:
                db.execute("REPLACE INTO notes VALUES (?, ?, ?, ?)", (run_id, note.step, note.text, note.label))
            else:
                db.execute("DELETE FROM notes WHERE run_id = ? AND step = ?", (run_id, note.step))
        self.settle()

    def close_if_idle(self) -> None:
        """Let go of the file. It opens again on next use."""
        if not self._claimed:
            self._database.close()

    def leave_to_parent(self) -> None:
        """In a forked child, which holds none of the claims."""
        self._claimed = {}
        self._database.leave_to_parent()

    def _select(self, query: str, *values: object) -> list[Any]:
        if not self._claimed and not self.path.exists():
            return []
        with self._database as db:
            return db.execute(query, values).fetchall()

    def _row(self, db: sqlite3.Connection, value: str | int, column: str = "id") -> Any:
        rows = db.execute(
            f"SELECT number, id, parent_trace_id, fork_of, first_position, owner FROM runs WHERE {column} = ?", (value,)
        ).fetchall()
        if not rows:
            raise JournalError(f"{self.path} has no run {value!r}. ol.Journal(path).runs() lists those it has.")
        return rows[0]

    def _is_live(self, owner: str | None) -> bool:
        if owner is None:
            return False
        process = owner.partition(" ")[2]
        return owner in self._claimed if process == this_process() else is_alive(process)

    def _unpack(self, rows: list[Any], run_id: str, parent_trace_id: str | None) -> list[Event]:
        events = []
        for key, _, checksum, data in rows:
            first = key & LAST_POSITION
            if (entries := unpack(checksum, data)) is None:
                raise self._database.damaged(f"the events of run {run_id} from {first} on fail their checksum")
            for position, (kind, payload, timestamp, agent_id) in enumerate(entries, first):
                if kind == "AgentConfigured":
                    payload |= {name: self._definition(payload[name]) for name in _SHARED_FIELDS if name in payload}
                events.append(Event(position, kind, payload, timestamp, run_id, parent_trace_id, agent_id))
        return events

    def _definition(self, digest: str) -> Any:
        for (body,) in self._select("SELECT CAST(body AS BLOB) FROM definitions WHERE hash = ?", digest):
            if _digest(body) == digest:
                return msgspec.json.decode(body)
        raise self._database.damaged(f"definition {digest} is missing or changed")


def _pack(db: sqlite3.Connection, number: int, events: Sequence[Event]) -> Commit:
    entries = [
        (
            e.event_type,
            _share(db, e.payload) if e.event_type == "AgentConfigured" else e.payload,
            e.timestamp,
            e.agent_id,
        )
        for e in events
    ]
    return pack(key_of(number, events[0].position), entries)


def _merge_loose(db: sqlite3.Connection, held: _Held) -> None:
    loose, held.loose, held.size = held.loose, [], 0
    if loose:
        db.execute("DELETE FROM commits WHERE key BETWEEN ? AND ?", (loose[0].key, loose[-1].key))
        db.execute(_INSERT, astuple(merge(loose)))


def _digest(body: bytes) -> str:
    return hashlib.blake2b(body, digest_size=16).hexdigest()


def _share(db: sqlite3.Connection, payload: dict[str, Any]) -> dict[str, Any]:
    """Store instructions and tool lists once for all runs, and leave their hashes in the payload."""
    shared = dict(payload)
    for name in _SHARED_FIELDS:
        if name in payload:
            body = msgspec.json.encode(payload[name])
            shared[name] = _digest(body)
            db.execute("INSERT OR IGNORE INTO definitions VALUES (?, ?)", (shared[name], body))
    return shared


_open: weakref.WeakValueDictionary[Path, SqliteStore] = weakref.WeakValueDictionary()
_opening = threading.Lock()


def open_store(path: PathLike = DEFAULT_JOURNAL) -> SqliteStore:
    """The store for a file. A process has one per file, which knows all of its claims."""
    resolved = Path(path).expanduser().resolve()
    with _opening:
        store = _open.get(resolved) or SqliteStore(resolved)
        _open[resolved] = store
        return store


_held_for_fork: list[SqliteStore] = []


def _before_fork() -> None:
    """Neither a SQLite connection nor another thread's lock may cross a fork. Each file opens again on next use."""
    _opening.acquire()
    for store in list(_open.values()):
        store.database.lock.acquire()
        _held_for_fork.append(store)
        store.database.close()


def _after_fork(is_child: bool) -> None:
    while _held_for_fork:
        store = _held_for_fork.pop()
        if is_child:
            store.leave_to_parent()
        store.database.lock.release()
    _opening.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=lambda: _after_fork(False), after_in_child=lambda: _after_fork(True)
    )
