"""Vectors that were already computed, kept as little-endian float32 under digests of their texts."""

import hashlib
import sqlite3
import threading
from collections import OrderedDict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from orkas_lab.files import cache_folder, private_file
from orkas_lab.journal.sqlite_files import switch_to_wal

MOST_VECTORS = 50_000


def open_cache(embedder: str, on_disk: bool) -> "DiskCache | ProcessCache":
    """The newest vectors of one embedder. A cache that cannot be read or written only costs time."""
    if on_disk:
        with suppress(OSError, sqlite3.Error):
            return DiskCache(private_file(cache_folder() / "embeddings" / f"{_digest(embedder).hex()}.db"))
    return ProcessCache()


class ProcessCache:
    def __init__(self) -> None:
        self._vectors: OrderedDict[bytes, bytes] = OrderedDict()

    def get(self, texts: Sequence[str], kind: str) -> dict[str, bytes]:
        return {text: vector for text in texts if (vector := self._vectors.get(_digest(kind + text)))}

    def put(self, vectors: dict[str, bytes], kind: str) -> None:
        for text, vector in vectors.items():
            self._vectors[_digest(kind + text)] = vector
            if len(self._vectors) > MOST_VECTORS:
                self._vectors.popitem(last=False)

    def forget(self, texts: Sequence[str], kind: str) -> None:
        for text in texts:
            self._vectors.pop(_digest(kind + text), None)


class DiskCache:
    def __init__(self, path: Path) -> None:
        self._lock = threading.Lock()
        self._db = sqlite3.connect(path, check_same_thread=False)
        switch_to_wal(self._db)
        self._db.executescript(
            "PRAGMA synchronous = NORMAL;"
            "CREATE TABLE IF NOT EXISTS vectors (key BLOB NOT NULL UNIQUE, vector BLOB NOT NULL);"
        )

    def get(self, texts: Sequence[str], kind: str) -> dict[str, bytes]:
        found = {}
        with self._lock, suppress(sqlite3.Error):
            for text in texts:
                row = self._db.execute("SELECT vector FROM vectors WHERE key = ?", (_digest(kind + text),)).fetchone()
                if row:
                    found[text] = row[0]
        return found

    def put(self, vectors: dict[str, bytes], kind: str) -> None:
        rows = ((_digest(kind + text), vector) for text, vector in vectors.items())
        with self._lock, suppress(sqlite3.Error), self._db:
            self._db.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", rows)
            self._db.execute("DELETE FROM vectors WHERE rowid <= (SELECT max(rowid) FROM vectors) - ?", (MOST_VECTORS,))

    def forget(self, texts: Sequence[str], kind: str) -> None:
        with self._lock, suppress(sqlite3.Error), self._db:
            self._db.executemany("DELETE FROM vectors WHERE key = ?", [(_digest(kind + text),) for text in texts])


def _digest(text: str) -> bytes:
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=16).digest()
