"""What the journal and the memory store both need in order to keep a SQLite file whole."""

import os
import sqlite3
import time
from typing import NamedTuple

BUSY_SECONDS = 30


class Stamp(NamedTuple):
    """Differs once a file has been replaced or written to."""

    inode: int | None = None
    modified: int = 0
    size: int = 0


MISSING = Stamp()


def stamp_of(path: str) -> Stamp:
    try:
        found = os.stat(path)  # noqa: PTH116  (on every read; Path.stat is three times slower)
    except OSError:
        return MISSING
    return Stamp(found.st_ino, found.st_mtime_ns, found.st_size)


def move_wal(db: sqlite3.Connection, mode: str, patience: float) -> None:
    """Checkpoint, waiting at most `patience` seconds for readers and writers elsewhere."""
    statement, deadline = f"PRAGMA wal_checkpoint({mode})", time.monotonic() + patience
    db.execute("PRAGMA busy_timeout=0")
    try:
        busy, written, moved = db.execute(statement).fetchone()
        # Another process can be in the way for a moment. What it writes later is its own to move.
        while busy and (moved < written or moved < 0) and time.monotonic() < deadline:
            time.sleep(0.002)
            busy, now_written, moved = db.execute(statement).fetchone()
            written = now_written if written < 0 or 0 <= now_written < written else written
    finally:
        db.execute(f"PRAGMA busy_timeout={BUSY_SECONDS * 1000}")


def read_header(db: sqlite3.Connection) -> tuple[int, int, int]:
    """The application id, format version and number of tables, in one read, as another process may be creating them."""
    query = "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
    application, version, tables = db.execute(query).fetchone()
    return application, version, tables


def switch_to_wal(db: sqlite3.Connection) -> None:
    """SQLite does not wait its turn for this, and several processes may be creating the file."""
    deadline = time.monotonic() + BUSY_SECONDS
    while True:
        try:
            db.execute("PRAGMA journal_mode=WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.005)
