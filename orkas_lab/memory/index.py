"""One scope's vectors in FAISS, kept in step with the store."""

import zipfile
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import faiss
import numpy as np
from numpy.typing import NDArray

from orkas_lab.files import replacing
from orkas_lab.memory.embedder import Vectors
from orkas_lab.memory.store import Content, Store, Version
from orkas_lab.memory.words import WordIndex

Positions = NDArray[np.int64]
Mask = NDArray[np.bool_]

HNSW_LINKS = 32
HNSW_BUILD_BREADTH = 80
HNSW_SEARCH_BREADTH = 128
SAVE_AFTER = 1000
MOST_HELD_CHARACTERS = 2000
"""Entries up to this size are kept beside their vectors: reading 50 from SQLite takes as long as a graph search."""


class ScopeIndex:
    """A position is a vector's place in FAISS. Removed vectors keep theirs, masked out, until the index is rebuilt."""

    def __init__(self, store: Store, scope: str, hnsw: bool, graph_file: Path | None) -> None:
        self._store, self._scope, self._hnsw, self._graph_file = store, scope, hnsw, graph_file
        self.changes = 0
        """How many vectors have come or gone."""
        self._version: Version | None = None
        self._clear()
        if graph_file:
            self._load_graph(graph_file)

    def _clear(self) -> None:
        self._faiss: Any = None
        self.rows: Positions = np.empty(0, dtype=np.int64)
        self.alive: Mask | None = None
        """None while nothing has been removed."""
        self._last_removal = self._last_held = self._saved = 0
        self._held: dict[int, Content] = {}
        self._words = WordIndex()

    def __len__(self) -> int:
        return len(self.rows) if self.alive is None else int(np.count_nonzero(self.alive))

    def catch_up(self, version: Version) -> None:
        if self._version == version:
            return
        try:
            self._drop_removed()
            if len(self) < len(self.rows) * 3 // 4:
                self._clear()
            self._add_new()
            self._hold_new()
        except BaseException:
            # An interrupt may have left FAISS and `rows` out of step.
            self._clear()
            raise
        self._version = version
        if self._graph_file and len(self.rows) - self._saved >= max(SAVE_AFTER, self._saved // 10):
            self._save_graph(self._graph_file)

    def _drop_removed(self) -> None:
        if removals := self._store.removals_after(self._last_removal):
            self._last_removal = removals[-1][0]
            gone = np.isin(self.rows, [row for _, row in removals])
            if gone.any():
                for row in self.rows[gone].tolist():
                    self._held.pop(row, None)
                self.alive = ~gone if self.alive is None else self.alive & ~gone
                self.changes += int(gone.sum())

    def _add_new(self) -> None:
        added: list[int] = []
        for rows, vectors in self._store.vectors_after(self._scope, int(self.rows[-1]) if len(self.rows) else 0):
            if self._faiss is None:
                self._faiss = new_graph(vectors.shape[1]) if self._hnsw else faiss.IndexFlatIP(vectors.shape[1])
            self._faiss.add(vectors)
            added += rows
        if added:
            self.rows = np.concatenate([self.rows, added])
            self.changes += len(added)
            if self.alive is not None:
                self.alive = np.concatenate([self.alive, np.ones(len(added), dtype=bool)])

    def _hold_new(self) -> None:
        if len(self.rows) and self._last_held < self.rows[-1]:
            self._held |= self._store.short_contents_after(self._scope, self._last_held, MOST_HELD_CHARACTERS)
            self._last_held = int(self.rows[-1])

    def search(self, queries: Vectors, depth: int, only: Mask | None) -> tuple[Vectors, Positions]:
        """Cosines and positions, best first. A position of -1 pads a short result."""
        # A walk through the graph misses the few vectors that a narrow filter allows.
        index = self._faiss.storage if self._hnsw and only is not None else self._faiss
        allowed, options = self.alive if only is None else only, None
        if allowed is not None or depth > HNSW_SEARCH_BREADTH:
            options = faiss.SearchParameters()
            if self._hnsw and only is None:
                options = faiss.SearchParametersHNSW()
                options.efSearch = max(HNSW_SEARCH_BREADTH, depth)
            if allowed is not None:
                # FAISS borrows both, so they need names that outlive the search.
                bits = np.packbits(allowed, bitorder="little")
                options.sel = selector = faiss.IDSelectorBitmap(len(bits), faiss.swig_ptr(bits))  # noqa: F841
        scores, positions = index.search(queries, min(depth, len(self.rows)), params=options)
        return scores, positions

    def contents(self, positions: Positions) -> list[Content]:
        rows = self.rows[positions].tolist()
        held = list(map(self._held.get, rows))
        long = {} if all(held) else self._store.contents_at([row for row in rows if row not in self._held])
        return [content or long[row] for row, content in zip(rows, held, strict=True)]

    def search_words(self, query: str, depth: int, only: Mask | None) -> dict[int, float]:
        """BM25 scores by position."""
        if self._words.size < len(self.rows):
            texts = self._store.texts_after(self._scope, int(self.rows[self._words.size]) - 1)
            positions = np.searchsorted(self.rows, [row for row, _ in texts]).tolist()
            self._words.add(zip(positions, (text for _, text in texts), strict=True))
            self._words.size = len(self.rows)
        allowed = self.alive if only is None else only
        return dict(
            islice((found for found in self._words.search(query) if allowed is None or allowed[found[0]]), depth)
        )

    def vectors(self, positions: Positions) -> Vectors:
        return np.asarray(self._faiss.reconstruct_batch(positions))

    def _load_graph(self, path: Path) -> None:
        """The file only saves the time of building, so a missing or damaged one is passed over."""
        with (
            suppress(OSError, ValueError, KeyError, EOFError, RuntimeError, zipfile.BadZipFile),
            np.load(path) as saved,
        ):
            graph, rows = faiss.deserialize_index(saved["graph"]), saved["rows"]
            # After a backup has been put back, the store lacks the graph's newest vector, or has deleted ones again.
            stored = self._store.rows(self._scope, None, None)
            stored_rows, vectors = next(self._store.vectors_after(self._scope, int(rows[-1]) - 1), ([0], None))
            if (
                vectors is not None
                and stored_rows[0] == rows[-1]
                and np.isin(stored[stored < rows[-1]], rows).all()
                and (vectors[0] == graph.reconstruct(len(rows) - 1)).all()
            ):
                self._faiss, self.rows, self._saved = graph, rows, len(rows)
                self._faiss.hnsw.efSearch = HNSW_SEARCH_BREADTH

    def _save_graph(self, path: Path) -> None:
        self._saved = len(self.rows)
        with suppress(OSError), replacing(path) as scratch, scratch.open("wb") as file:
            np.savez(file, graph=faiss.serialize_index(self._faiss), rows=self.rows)


def new_graph(dimensions: int) -> Any:
    graph = faiss.IndexHNSWFlat(dimensions, HNSW_LINKS, faiss.METRIC_INNER_PRODUCT)
    graph.hnsw.efConstruction, graph.hnsw.efSearch = HNSW_BUILD_BREADTH, HNSW_SEARCH_BREADTH
    return graph
