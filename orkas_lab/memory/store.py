"""The SQLite file behind a memory. It is the only record: every index is rebuilt from it."""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from orkas_lab.files import private_file
from orkas_lab.journal.sqlite_files import BUSY_SECONDS, MISSING, Stamp, move_wal, read_header, stamp_of, switch_to_wal
from orkas_lab.memory.embedder import Vectors
from orkas_lab.memory.errors import StoreError
from orkas_lab.memory.values import Entry, Id, Where

FORMAT_VERSION = 1
APPLICATION_ID = int.from_bytes(b"ORKM")
BATCH = 4096
CHECKPOINT_SECONDS = 0.1

# A row never changes hands: a changed entry gets a new one and the old is listed in `removed`.
# So an index catches up, in any process, by reading past the last row and the last removal that it saw.
_SCHEMA = f"""
PRAGMA page_size = 16384;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS properties (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS entries (
    row INTEGER PRIMARY KEY AUTOINCREMENT, scope TEXT NOT NULL, id NOT NULL,
    metadata TEXT NOT NULL, text TEXT NOT NULL, key TEXT, vector BLOB NOT NULL, UNIQUE (scope, id)
);
CREATE INDEX IF NOT EXISTS entries_by_scope ON entries (scope);
CREATE TABLE IF NOT EXISTS removed (number INTEGER PRIMARY KEY, row INTEGER NOT NULL);
CREATE TRIGGER IF NOT EXISTS note_removal AFTER DELETE ON entries BEGIN INSERT INTO removed (row) VALUES (old.row); END;
CREATE TABLE IF NOT EXISTS knowledge (scope TEXT NOT NULL, id TEXT NOT NULL, entry TEXT NOT NULL, UNIQUE (scope, id));
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
_EMBEDDED = "coalesce(key, text)"
_AMONG = "IN (SELECT value FROM json_each(?))"
_CONTENT = "id, text, metadata, key IS NOT NULL"

Content = tuple[Id, str, str, int]
"""An entry's id, text, metadata as JSON, and whether it has a key."""
Version = tuple[int, int, int]
Progress = tuple[tuple[Any, ...] | None, tuple[int, int] | None]
"""The newest entry and the latest removal."""


class Store:
    """Use it inside `reading()` or `writing()`."""

    def __init__(self, path: Path | None) -> None:
        self.path, self._file = path, str(path)
        self._lock, self._closed = threading.RLock(), False
        self._connections = 0
        self._seen: Stamp | None = None
        """The file as this connection left it."""
        try:
            self._connect()
        except (sqlite3.Error, OSError) as error:
            raise self._unusable(error) from error

    def _connect(self) -> None:
        file = private_file(self.path) if self.path else ":memory:"
        self.db = sqlite3.connect(file, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False)
        self._connections += 1
        try:
            self._check_format()
            switch_to_wal(self.db)
            self.db.executescript("PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON")
        except BaseException:
            self.db.close()
            raise
        self._seen = stamp_of(self._file)

    def _follow_file(self) -> None:
        """People restore, replace and move a store while a kernel lives, and SQLite would not notice."""
        if self.path and not self._closed and (found := stamp_of(self._file)) != self._seen:
            self.db.close()
            self._seen = None
            if found == MISSING:
                raise StoreError(f"The memory {self.path} was moved or deleted. Open it again with ol.Memory.")
            self._connect()

    def _empty_wal(self) -> None:
        """So that the one file holds everything. What a long read elsewhere holds back moves with a later write."""
        # The write is committed, and a checkpoint that finds the disk full must not say otherwise.
        with suppress(sqlite3.Error):
            move_wal(self.db, "TRUNCATE", CHECKPOINT_SECONDS)
        if self._seen and (found := stamp_of(self._file)).inode == self._seen.inode:
            self._seen = found

    def _check_format(self) -> None:
        application, version, tables = read_header(self.db)
        if not tables:
            self.db.executescript(_SCHEMA)
        elif application != APPLICATION_ID:
            raise StoreError(f"{self.path} is a database, but not a memory. Give the memory a path of its own.")
        elif version > FORMAT_VERSION:
            raise StoreError(f"{self.path} has the newer memory format {version}. Upgrade orkas-lab to open it.")

    def _unusable(self, error: Exception) -> StoreError:
        if self._closed:
            return StoreError(f"The memory {self.path or ':memory:'} has been closed. Open it again with ol.Memory.")
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_CORRUPT:
            return StoreError(
                f"The memory {self.path} is damaged, or a larger one was copied over it while it was open elsewhere. "
                "Close everything that uses it, and open it again or restore a copy."
            )
        return StoreError(
            f"The memory {self.path or ':memory:'} cannot be used: {error}. "
            "Check that the path is a memory that you may write to, and that the disk has room."
        )

    @contextmanager
    def _transaction(self, writes: bool) -> Iterator[None]:
        try:
            with self._lock:
                self._follow_file()
                with self.db:
                    self.db.execute("BEGIN IMMEDIATE" if writes else "BEGIN")
                    yield
                if writes and self.path:
                    self._empty_wal()
        except (sqlite3.Error, OSError) as error:
            raise self._unusable(error) from error

    def reading(self) -> Any:
        return self._transaction(writes=False)

    def writing(self) -> Any:
        return self._transaction(writes=True)

    def close(self) -> None:
        with self._lock:
            self.db.close()
            self._closed = True

    def version(self) -> Version:
        """Differs after any change, by this connection or another."""
        return self._connections, self.db.execute("PRAGMA data_version").fetchone()[0], self.db.total_changes

    def progress(self) -> Progress:
        entry = self.db.execute("SELECT * FROM entries ORDER BY row DESC LIMIT 1").fetchone()
        return entry, self.db.execute("SELECT * FROM removed ORDER BY number DESC LIMIT 1").fetchone()

    def has_passed(self, progress: Progress) -> bool:
        """False once another copy has been put in the store's place, which an index cannot catch up with."""
        entry, removal = progress
        removals = self.removals_after(removal[0] - 1 if removal else 0)
        if removal and removals[:1] != [removal]:
            return False
        if entry is None or any(row == entry[0] for _, row in removals):
            return True
        return bool(self.db.execute("SELECT * FROM entries WHERE row = ?", entry[:1]).fetchone() == entry)

    def properties(self) -> dict[str, Any]:
        return {name: msgspec.json.decode(value) for name, value in self.db.execute("SELECT * FROM properties")}

    def set_property(self, name: str, value: Any) -> None:
        self.db.execute("INSERT OR REPLACE INTO properties VALUES (?, ?)", (name, to_json(value)))

    def put(self, scope: str, entries: Sequence[Entry], vectors: Vectors) -> None:
        self.remove(scope, [entry.id for entry in entries], None)
        self.db.executemany(
            "INSERT INTO entries (scope, id, metadata, text, key, vector) VALUES (?, ?, ?, ?, ?, ?)",
            (
                (scope, entry.id, to_json(entry.metadata), entry.text, entry.key, vector.tobytes())
                for entry, vector in zip(entries, vectors.astype("<f4", copy=False), strict=True)
            ),
        )

    def remove(self, scope: str, ids: Sequence[Id] | None, where: Where | None) -> list[str]:
        """Returns what was embedded for each entry that went."""
        condition, values = _matching(scope, ids, where)
        return [
            text for (text,) in self.db.execute(f"DELETE FROM entries WHERE {condition} RETURNING {_EMBEDDED}", values)
        ]

    def entries(self, scope: str, ids: Sequence[Id] | None, where: Where | None) -> list[Entry]:
        condition, values = _matching(scope, ids, where)
        found = self.db.execute(f"SELECT row, id, text, metadata, key FROM entries WHERE {condition}", values)
        return [Entry(id, text, msgspec.json.decode(metadata), key) for _, id, text, metadata, key in sorted(found)]

    def contents_at(self, rows: list[int]) -> dict[int, Content]:
        query = f"SELECT row, {_CONTENT} FROM entries WHERE row {_AMONG}"
        return {found[0]: found[1:] for found in self.db.execute(query, (to_json(rows),))}

    def short_contents_after(self, scope: str, row: int, most_characters: int) -> dict[int, Content]:
        query = f"SELECT row, {_CONTENT} FROM entries WHERE scope = ? AND row > ?"
        return {
            found[0]: found[1:]
            for found in self.db.execute(query, (scope, row))
            if len(found[2]) + len(found[3]) <= most_characters
        }

    def rows(self, scope: str, ids: Sequence[Id] | None, where: Where | None) -> NDArray[np.int64]:
        condition, values = _matching(scope, ids, where)
        found = self.db.execute(f"SELECT row FROM entries WHERE {condition}", values)
        return np.array([row for (row,) in found], dtype=np.int64)

    def count(self, scope: str) -> int:
        return int(self.db.execute("SELECT count(*) FROM entries WHERE scope = ?", (scope,)).fetchone()[0])

    def scopes(self) -> dict[str, int]:
        return dict(self.db.execute("SELECT scope, count(*) FROM entries GROUP BY scope"))

    def vectors_after(self, scope: str, row: int) -> Iterator[tuple[list[int], Vectors]]:
        found = self.db.execute(
            "SELECT row, vector FROM entries WHERE scope = ? AND row > ? ORDER BY row", (scope, row)
        )
        while batch := found.fetchmany(BATCH):
            yield [row for row, _ in batch], _stack([vector for _, vector in batch])

    def texts_after(self, scope: str, row: int) -> list[tuple[int, str]]:
        return self.db.execute("SELECT row, text FROM entries WHERE scope = ? AND row > ?", (scope, row)).fetchall()

    def embedded_texts(self, scope: str) -> list[tuple[int, str]]:
        return self.db.execute(f"SELECT row, {_EMBEDDED} FROM entries WHERE scope = ?", (scope,)).fetchall()

    def removals_after(self, number: int) -> list[tuple[int, int]]:
        return self.db.execute("SELECT number, row FROM removed WHERE number > ? ORDER BY number", (number,)).fetchall()

    def witnesses(self) -> tuple[list[str], Vectors] | None:
        """A few texts with their vectors, by which to recognise the embedder that made them."""
        found = self.db.execute(f"SELECT {_EMBEDDED}, vector FROM entries ORDER BY row LIMIT 3").fetchall()
        return ([text for text, _ in found], _stack([vector for _, vector in found])) if found else None

    def set_vectors(self, rows: Sequence[int], vectors: Vectors) -> None:
        changes = zip((vector.astype("<f4").tobytes() for vector in vectors), rows, strict=True)
        self.db.executemany("UPDATE entries SET vector = ? WHERE row = ?", changes)


def is_store(path: Path) -> bool:
    """SQLite looks, since opening the file in any other way would drop this process's locks on it."""
    with suppress(sqlite3.Error), closing(sqlite3.connect(f"{path.resolve().as_uri()}?immutable=1", uri=True)) as db:
        return read_header(db)[0] == APPLICATION_ID
    return False


def to_json(value: Any) -> str:
    return msgspec.json.encode(value).decode()


def _stack(blobs: list[bytes]) -> Vectors:
    return np.frombuffer(b"".join(blobs), dtype="<f4").reshape(len(blobs), -1)


def _matching(scope: str, ids: Sequence[Id] | None, where: Where | None) -> tuple[str, list[str]]:
    conditions, values = ["scope = ?"], [scope]
    if ids is not None:
        conditions.append(f"id {_AMONG}")
        values.append(to_json(ids))
    for key, wanted in (where or {}).items():
        # A list on either side means any of its items.
        conditions.append(
            "EXISTS (SELECT 1 FROM json_each(metadata) AS field WHERE field.key = ? AND CASE field.type WHEN 'array' "
            f"THEN EXISTS (SELECT 1 FROM json_each(field.value) AS item WHERE item.value {_AMONG}) "
            f"ELSE field.value {_AMONG} END)"
        )
        values += [key, *[to_json(wanted if isinstance(wanted, list) else [wanted])] * 2]
    return " AND ".join(conditions), values
