"""Everything that can be asked of a store. `Memory` calls it directly, or through the gRPC service."""

import hashlib
import secrets
import shutil
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from orkas_lab.errors import InputError
from orkas_lab.memory.auto import Scale
from orkas_lab.memory.embedder import Embedder, Vectors
from orkas_lab.memory.errors import EmbedderError
from orkas_lab.memory.resolve import EmbedderLike, resolve_embedder
from orkas_lab.memory.review import KnowledgeTable
from orkas_lab.memory.store import Progress, Store, Version
from orkas_lab.memory.values import Entry, Hit, Id, Ranking, Search, Settings, Where

if TYPE_CHECKING:
    from orkas_lab.memory.ranker import Ranker

TEXTS_PER_BATCH = 1024
SAME_VECTOR = 0.25
"""The distance within which two runs of one model agree. Quantised weights stay inside it; sister models do not."""


class Engine(KnowledgeTable):
    def __init__(self, path: Path | None, embedder: EmbedderLike | None) -> None:
        self._chosen = None if embedder is None else resolve_embedder(embedder)
        super().__init__(Store(path))
        self._version: Version | None = None
        self._progress: Progress = None, None
        self._settings = Settings()
        self._stamp: dict[str, Any] | None = None
        """Which embedder made the vectors. Its "generation" changes whenever they are made anew."""
        self._verified: Embedder | None = None
        self._scale: Scale | None = None
        self._rankers: dict[tuple[str, bool], Ranker] = {}
        if self._chosen:
            self._embedder()

    def close(self) -> None:
        self._store.close()
        self._rankers.clear()

    def settings(self) -> Settings:
        with self._store.reading():
            self._refresh()
            return self._settings

    def configure(self, changes: dict[str, Any]) -> None:
        with self._store.writing():
            self._refresh()
            self._store.set_property("settings", msgspec.structs.replace(self._settings, **changes))

    def embedder_name(self) -> str:
        with self._store.reading():
            self._refresh()
            return str(self._stamp["name"]) if self._stamp else (self._chosen or resolve_embedder("default")).name

    def count(self, scope: str) -> int:
        with self._store.reading():
            return self._store.count(scope)

    def scopes(self) -> dict[str, int]:
        with self._store.reading():
            return self._store.scopes()

    def entries(self, scope: str, ids: list[Id] | None, where: Where | None) -> list[Entry]:
        with self._store.reading():
            return self._store.entries(scope, ids, where)

    def add(self, scope: str, entries: list[Entry], given: Any) -> None:
        """All of them are stored, or none. `given` is their unit vectors, or None."""
        present = {entry.id: entry for entry in self.entries(scope, [entry.id for entry in entries], None)}
        changed = list(
            {entry.id: place for place, entry in enumerate(entries) if present.get(entry.id) != entry}.values()
        )
        if not changed:
            return
        embedder, texts = self._embedder(), [entries[place].key or entries[place].text for place in changed]
        if given is None:
            vectors = _embed_all(embedder, texts)
        else:
            vectors = np.asarray(given, dtype=np.float32)
            vectors = vectors[changed] if len(changed) < len(entries) else vectors
            if not _made_by(embedder, texts[:1], vectors[:1]):
                raise EmbedderError(f"These vectors were not made by {embedder.name}. Pass theirs as embedder=.")
        with self._store.writing():
            self._refresh()
            if self._store.witnesses() is None:
                self._set_stamp(embedder, vectors)
            self._check_current(embedder, vectors)
            self._store.put(scope, [entries[place] for place in changed], vectors)

    def delete(self, scope: str, ids: list[Id] | None, where: Where | None) -> int:
        with self._store.writing():
            self._refresh()
            texts = self._store.remove(scope, ids, where)
        if embedder := self._chosen or self._named_embedder():
            embedder.cache.forget(texts, "document")
        return len(texts)

    def search(self, scope: str, query: str, where: Where | None, overrides: dict[str, Any]) -> list[Hit]:
        embedder = self._embedder()
        settings = msgspec.structs.replace(self._settings, **overrides)
        search = Search([query], settings.top_k, where, [], overrides, settings.cutoff == "auto")
        [ranking] = self._rank(scope, search, embedder, settings, kept_only=True)
        return ranking.select(settings.top_k, settings.cutoff)

    def rank(self, scope: str, search: Search) -> list[Ranking]:
        embedder = self._embedder()
        settings = msgspec.structs.replace(self._settings, **search.overrides)
        return self._rank(scope, search, embedder, settings, kept_only=False)

    def similarities(self, query: str, texts: list[str]) -> list[float]:
        embedder = self._embedder()
        return list(map(float, embedder.embed(texts) @ embedder.embed([query], "query")[0]))

    def reembed(self, embedder: Any) -> None:
        """One transaction, so a failure or a crash leaves the old vectors whole."""
        chosen = resolve_embedder(embedder)
        with self._store.writing():
            vectors = None
            for scope in self._store.scopes():
                rows, texts = zip(*self._store.embedded_texts(scope), strict=True)
                vectors = _embed_all(chosen, list(texts))
                self._store.set_vectors(rows, vectors)
            # An empty store, too, must record the change.
            self._set_stamp(chosen, chosen.embed(["Any text"]) if vectors is None else vectors)
        self._chosen = self._verified = chosen

    def _rank(
        self, scope: str, search: Search, embedder: Embedder, settings: Settings, *, kept_only: bool
    ) -> list[Ranking]:
        # Even an empty store embeds the query, so that a missing model is reported before a run has done any work.
        vectors = embedder.embed(search.queries, "query")
        if self._stamp is None or not search.queries:
            return [Ranking([]) for _ in search.queries]
        scale = (self._scale or Scale(embedder)) if search.auto else None
        with self._store.reading():
            version = self._refresh()
            self._check_current(embedder, vectors)
            self._scale = scale or self._scale
            ranker = self._ranker(scope, settings.index == "hnsw")
            ranker.index.catch_up(version)
            return ranker.rank(search, vectors, settings.fusion, scale, kept_only)

    def _refresh(self) -> Version:
        if self._version != (version := self._store.version()):
            properties = self._store.properties()
            self._settings = msgspec.convert(properties.get("settings", {}), Settings)
            if self._stamp != properties.get("embedder"):
                self._stamp = properties.get("embedder")
                self._verified, self._scale, self._rankers = None, None, {}
            if self._rankers and not self._store.has_passed(self._progress):
                self._rankers = {}
            self._version, self._progress = version, self._store.progress()
        return version

    def _set_stamp(self, embedder: Embedder, vectors: Vectors) -> None:
        stamp = {"name": embedder.name, "spec": embedder.spec, "dimensions": vectors.shape[1]}
        self._store.set_property("embedder", stamp | {"generation": secrets.token_hex(8)})
        self._refresh()
        self._verified = embedder
        if self._store.path:
            shutil.rmtree(_graph_folder(self._store.path), ignore_errors=True)

    def _named_embedder(self) -> Embedder | None:
        spec = self._stamp["spec"] if self._stamp else "default"
        return resolve_embedder(spec) if spec else None

    def _embedder(self) -> Embedder:
        """The embedder to use, once it is known to be the one that made the stored vectors."""
        with self._store.reading():
            self._refresh()
            if self._verified:
                return self._verified
            stamp, witnesses = self._stamp, self._store.witnesses()
        embedder = self._chosen or self._named_embedder()
        if embedder is None:
            raise EmbedderError(
                f"This memory's vectors were made by {stamp and stamp['name']}, which cannot be loaded by name. "
                'Pass it as embedder=, or switch to another with memory.reembed("default").'
            )
        if stamp and witnesses:
            known = embedder.permanent and embedder.name == stamp["name"]
            if not known and not _made_by(embedder, *witnesses):
                raise self._mismatch(embedder)
        if stamp == self._stamp:
            self._verified = embedder
        return embedder

    def _check_current(self, embedder: Embedder, vectors: Vectors) -> None:
        """Another process may have filled or re-embedded the store while these vectors were computed."""
        fits = not self._stamp or vectors.shape[1] == self._stamp["dimensions"]
        if fits and embedder is self._verified:
            return
        # A store that has been emptied takes any embedder.
        if (witnesses := self._store.witnesses()) and not (fits and _made_by(embedder, *witnesses)):
            raise self._mismatch(embedder)

    def _mismatch(self, embedder: Embedder) -> EmbedderError:
        stamp = self._stamp or {}
        return EmbedderError(
            f"This memory's vectors were made by the embedder {stamp['name']} ({stamp['dimensions']} dimensions), and "
            f"{embedder.name} gives other ones. Use the first, or re-embed every text with "
            f"ol.Memory({str(self._store.path)!r}).reembed(new_embedder)."
        )

    def _ranker(self, scope: str, hnsw: bool) -> "Ranker":
        if (scope, hnsw) not in self._rankers:
            from orkas_lab.memory.index import ScopeIndex  # FAISS loads on the first search
            from orkas_lab.memory.ranker import Ranker

            graph_file = None
            if hnsw and self._store.path and self._stamp:
                name = hashlib.blake2b((self._stamp["generation"] + scope).encode(), digest_size=12).hexdigest()
                graph_file = _graph_folder(self._store.path) / f"{name}.npz"
            self._rankers[scope, hnsw] = Ranker(self._store, scope, ScopeIndex(self._store, scope, hnsw, graph_file))
        return self._rankers[scope, hnsw]


def _graph_folder(path: Path) -> Path:
    return path.with_name(path.name + "-hnsw")


def _embed_all(embedder: Embedder, texts: list[str]) -> Vectors:
    """In batches, so that an interrupted job finds its finished ones in the cache."""
    if len(texts) <= TEXTS_PER_BATCH:
        return embedder.embed(texts)
    from tqdm.auto import tqdm

    batches = []
    with tqdm(total=len(texts), desc="Embedding", unit="text", delay=3, leave=False) as progress:
        for start in range(0, len(texts), TEXTS_PER_BATCH):
            batches.append(embedder.embed(texts[start : start + TEXTS_PER_BATCH]))
            progress.update(len(batches[-1]))
    if len({batch.shape[1] for batch in batches}) > 1:
        raise InputError(f"The embedder {embedder.name} must give vectors of one length, and gave several.")
    return np.concatenate(batches)


def _made_by(embedder: Embedder, texts: list[str], vectors: Vectors) -> bool:
    fresh = embedder.embed_afresh(texts, "document")
    return fresh.shape == vectors.shape and bool((np.linalg.norm(fresh - vectors, axis=1) < SAME_VECTOR).all())
