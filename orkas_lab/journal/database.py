"""The journal's SQLite file: opening it safely, keeping it whole, and explaining its failures."""

import os
import sqlite3
import threading
import time
import weakref
from contextlib import closing, suppress
from math import inf
from pathlib import Path
from types import TracebackType

from orkas_lab.errors import JournalError
from orkas_lab.files import private_file
from orkas_lab.journal.events import FORMAT_VERSION
from orkas_lab.journal.host_lock import HostLock
from orkas_lab.journal.sqlite_files import BUSY_SECONDS, MISSING, move_wal, read_header, stamp_of, switch_to_wal

APPLICATION_ID = int.from_bytes(b"ORKS")
CHECKPOINT_SECONDS = 2.0
BURST_SECONDS = 0.05

_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS runs (
    number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, parent_trace_id TEXT,
    fork_of INTEGER, first_position INTEGER NOT NULL, touched REAL NOT NULL, owner TEXT);
CREATE INDEX IF NOT EXISTS forks ON runs (fork_of) WHERE fork_of IS NOT NULL;
CREATE TABLE IF NOT EXISTS commits (
    key INTEGER PRIMARY KEY, count INTEGER NOT NULL, checksum INTEGER NOT NULL, events BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS definitions (hash TEXT PRIMARY KEY, body BLOB NOT NULL) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS notes (
    run_id TEXT, step INTEGER, text TEXT NOT NULL, label TEXT NOT NULL, PRIMARY KEY (run_id, step)) WITHOUT ROWID;
PRAGMA application_id={APPLICATION_ID};
PRAGMA user_version={FORMAT_VERSION};
COMMIT;
"""


class Database:
    """`with database as db:` gives the connection to one thread at a time, and turns failures into `JournalError`."""

    def __init__(self, path: Path, owner: object) -> None:
        """It closes when `owner` is collected."""
        self.path = path
        self._owner = weakref.ref(owner)
        weakref.finalize(owner, self.close)
        self.lock = threading.RLock()
        self._pins = 0
        self._db: sqlite3.Connection | None = None
        self._host: HostLock | None = None
        self._file, self._wal = str(path), f"{path}-wal"
        self._seen = self._wal_seen = MISSING
        self._checkpointed = -inf
        self._emptying: threading.Timer | None = None

    def __enter__(self) -> sqlite3.Connection:
        self.lock.acquire()
        try:
            # People delete, replace and overwrite journals while a kernel lives, and SQLite would not notice.
            if self._db is None or (not self._pins and not self._db.in_transaction and self._has_changed()):
                self.close()
                self._db = self._open()
                self._seen, self._wal_seen = stamp_of(self._file), stamp_of(self._wal)
            return self._db
        except BaseException as error:
            self.close()
            self.__exit__(type(error), error, None)
            raise

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        if error is None:
            self.lock.release()
            return
        try:
            if self._db is not None:
                with suppress(sqlite3.Error):
                    self._db.rollback()
            if isinstance(error, sqlite3.Error | OSError):
                raise self._explain(error) from error
            if isinstance(error, UnicodeDecodeError):  # SQLite's complaint quotes the damaged bytes.
                raise self.damaged("its table definitions are unreadable") from error
        finally:
            self.lock.release()

    def damaged(self, detail: object) -> JournalError:
        return JournalError(
            f"{self.path} is damaged, or is no journal ({detail}). It has been left as it is. "
            "Name another file with journal=, or stop all that use it, delete any -wal beside it and restore a copy."
        )

    def pin(self) -> None:
        """While a run is being driven, the connection stays with its file. Call this and `unpin` inside `with`."""
        self._pins += 1

    def unpin(self) -> None:
        self._pins -= 1
        self._note_own_writes()
        self.check_in_place()

    def check_in_place(self) -> None:
        """Only this connection still knows a file that has been moved, so that file is given all that it lacks."""
        if self._db is not None and self._has_moved():
            move_wal(self._db, "TRUNCATE", CHECKPOINT_SECONDS)
            raise JournalError(
                f"{self.path} or its -wal file was moved, replaced or deleted during the run. A moved journal "
                "holds the run so far: open it under its new name, and resume the run if it had not ended."
            )

    def leave_to_parent(self) -> None:
        """In a forked child, which drives none of the runs."""
        self._pins, self._emptying = 0, None

    def checkpoint(self) -> None:
        """Move the WAL into the main file, so that a copy of that one file holds everything.

        Writing over a WAL is much quicker than growing an empty one, so a burst of runs empties it only now and then.
        """
        with self as db:
            is_burst = time.monotonic() - self._checkpointed < BURST_SECONDS
            move_wal(db, "RESTART" if is_burst else "TRUNCATE", CHECKPOINT_SECONDS)
            self._checkpointed = time.monotonic()
            self._note_own_writes()
            if is_burst and self._emptying is None:
                self._emptying = threading.Timer(BURST_SECONDS, self._after_burst)
                self._emptying.daemon = True
                self._emptying.start()

    def _after_burst(self) -> None:
        # Collecting the owner on this thread would close the connection in the middle of a statement.
        if (_kept_alive := self._owner()) is not None:
            self._empty_wal()

    def _empty_wal(self) -> None:
        with self.lock, suppress(sqlite3.Error):
            timer, self._emptying = self._emptying, None
            if timer is not None and self._db is not None and not self._pins:
                timer.cancel()
                move_wal(self._db, "TRUNCATE", 0)

    def close(self) -> None:
        with self.lock:
            self._empty_wal()  # Left behind, it would be applied to a file that has been put in the journal's place.
            db, host, self._db, self._host = self._db, self._host, None, None
            if db is not None:
                with suppress(sqlite3.Error):
                    if host is not None and not host.is_last():
                        # The last connection to close deletes the WAL. SQLite can wrongly think it is last, because a
                        # process that copies or reads the file loses its locks. A read-only connection deletes nothing.
                        with closing(sqlite3.connect(f"{self.path.as_uri()}?mode=ro", uri=True)) as witness:
                            witness.execute("PRAGMA user_version").fetchall()
                            db.close()
                db.close()
            if host is not None:
                host.close()

    def _has_changed(self) -> bool:
        return stamp_of(self._file) != self._seen or stamp_of(self._wal).inode != self._wal_seen.inode

    def _has_moved(self) -> bool:
        return stamp_of(self._file).inode != self._seen.inode or stamp_of(self._wal).inode != self._wal_seen.inode

    def _note_own_writes(self) -> None:
        if (found := stamp_of(self._file)).inode == self._seen.inode:
            self._seen = found

    def _open(self) -> sqlite3.Connection:
        private_file(self.path)
        writable = os.access(self.path.parent, os.W_OK) and os.access(self.path, os.W_OK)
        if writable:
            self._host = HostLock(self.path)
        mode = "mode=rw" if writable else "mode=ro" if stamp_of(self._wal) != MISSING else "immutable=1"
        db = sqlite3.connect(
            f"{self.path.as_uri()}?{mode}",
            timeout=BUSY_SECONDS,
            uri=True,
            isolation_level=None,
            check_same_thread=False,
        )
        try:
            application, version, tables = read_header(db)
            if tables and application != APPLICATION_ID:
                raise JournalError(f"{self.path} is a SQLite file but no journal. Name another file with journal=.")
            if version > FORMAT_VERSION:
                raise JournalError(
                    f"{self.path} has format version {version}, and this Orkas Lab reads up to {FORMAT_VERSION}. "
                    "Upgrade Orkas Lab to open it."
                )
            db.execute("PRAGMA synchronous=NORMAL")
            # Some builds blank each freed page, and those that a merge frees hold nothing that the file does not keep.
            db.execute("PRAGMA secure_delete=FAST")
            if not tables:
                db.execute("PRAGMA page_size=2048")  # A commit writes whole pages, and most are smaller than this.
                db.execute("PRAGMA auto_vacuum=FULL")  # Or what merges free would be most of a small file.
                switch_to_wal(db)
                db.executescript(_SCHEMA)
        except BaseException:
            db.close()
            raise
        return db

    def _explain(self, error: sqlite3.Error | OSError) -> JournalError:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR):
            return self.damaged(error)
        if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
            advice = (
                "The disk is probably full. What was stored is safe: free some space, then resume the run. "
                "Until then, move or copy the journal only together with its -wal file."
            )
        elif code == sqlite3.SQLITE_BUSY:
            advice = f"Another program has kept it locked for {BUSY_SECONDS} s. Close that, then resume the run."
        elif code == sqlite3.SQLITE_TOOBIG:
            advice = "One result may take at most 1 GB. Have the tool save it to a file and return the path."
        else:
            advice = "Check that it is a file in a folder you can write to, on a disk with free space."
        return JournalError(f"Cannot use the journal {self.path}: {error}. {advice}")
