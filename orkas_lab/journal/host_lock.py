"""Keeps a journal on a network folder to one host at a time, since SQLite's WAL needs shared memory.

A side file names the host. Every process that has the journal open keeps a read lock on it, so the name can be changed
only once they have all closed it or died. The file is a SQLite database because those locks work on every platform.
"""

import socket
import sqlite3
from pathlib import Path

from orkas_lab.errors import JournalError
from orkas_lab.files import private_file
from orkas_lab.journal.sqlite_files import BUSY_SECONDS


class HostLock:
    def __init__(self, journal: Path) -> None:
        path = private_file(journal.with_name(journal.name + "-host"))
        # The last process to close the journal keeps others out for as long as it takes to sync the file.
        self._db = sqlite3.connect(path, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False)
        try:
            self._db.executescript("PRAGMA page_size=512; PRAGMA synchronous=OFF; PRAGMA journal_mode=MEMORY")
            self._take(journal)
        except BaseException:
            self._db.close()
            raise

    def _take(self, journal: Path) -> None:
        here = socket.gethostname()
        for _ in range(20):
            holder = self._hold()
            if holder == here:
                return
            self._db.rollback()
            if not self._rename(here) and holder is not None and self._hold() == holder:
                raise JournalError(
                    f"{journal} is open on the host {holder}, and SQLite cannot share a file between hosts. "
                    "Close it there, or give this machine a journal of its own with journal=."
                )
            self._db.rollback()
        raise JournalError(f"{journal}-host stays locked. Close other programs that use it, and try again.")

    def _hold(self) -> str | None:
        self._db.execute("BEGIN")
        if not self._db.execute("SELECT 1 FROM sqlite_master").fetchall():
            return None
        return str(self._db.execute("SELECT name FROM host").fetchall()[0][0])

    def _rename(self, host: str) -> bool:
        if not self._lock_out_others():
            return False
        self._db.execute("CREATE TABLE IF NOT EXISTS host (name TEXT)")
        self._db.execute("REPLACE INTO host (rowid, name) VALUES (1, ?)", (host,))
        self._db.commit()
        return True

    def _lock_out_others(self, patience_ms: int = 100) -> bool:
        self._db.execute(f"PRAGMA busy_timeout={patience_ms}")
        try:
            self._db.execute("BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            return False
        finally:
            self._db.execute(f"PRAGMA busy_timeout={BUSY_SECONDS * 1000}")
        return True

    def is_last(self) -> bool:
        """Whether no other process has the journal open. If so, none can open it until `close`."""
        self._db.rollback()
        return self._lock_out_others(0)

    def close(self) -> None:
        self._db.close()
