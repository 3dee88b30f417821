"""`Memory`: the front that users hold, the same over a file and over a server."""

import copy
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal, Self, cast

import msgspec
from msgspec import UNSET, UnsetType

from orkas_lab.errors import InputError
from orkas_lab.files import PathLike, as_path
from orkas_lab.memory import checks
from orkas_lab.memory.embedder import unit_vectors
from orkas_lab.memory.engine import Engine
from orkas_lab.memory.errors import StoreError
from orkas_lab.memory.knowledge import Knowledge
from orkas_lab.memory.resolve import EmbedderLike
from orkas_lab.memory.values import Cutoff, Entry, Hit, Id, Ranking, Search, Settings, Where
from orkas_lab.terminal import printable

IN_MEMORY = ":memory:"


class Memory:
    """Texts that are found again by meaning, and the reviewed knowledge that goes with them.

    `path` is a file, a folder that exists, ":memory:", or "grpc://HOST:PORT". A setting that is left out is the one
    saved in the store: at first top_k=5, cutoff="auto", no fusion and exact search.
    """

    def __init__(
        self,
        path: PathLike = ".orkas/memory.db",
        top_k: int | UnsetType = UNSET,
        cutoff: Cutoff | UnsetType = UNSET,
        *,
        embedder: EmbedderLike | None = None,
        scope: str = "default",
        fusion: bool | UnsetType = UNSET,
        index: Literal["exact", "hnsw"] | UnsetType = UNSET,
        token: str | None = None,
    ) -> None:
        self._overrides = checks.checked_settings(top_k=top_k, cutoff=cutoff, fusion=fusion, index=index)
        self.scope = checks.checked_scope(scope)
        if not isinstance(path, str | os.PathLike):
            raise InputError(f'A memory needs a path such as "memory.db", not {path!r:.60}. Texts go in with .add().')
        self.path = str(path)
        if "://" in self.path:
            from orkas_lab.memory.remote import RemoteEngine

            if embedder is not None:
                raise InputError("A served memory uses its server's embedder. Leave embedder= out.")
            self._engine = cast(Engine, RemoteEngine(self.path, token))
        else:
            self._engine = Engine(store_file(path), embedder)

    def add(
        self,
        texts: str | Iterable[str],
        ids: Id | Iterable[Id] | None = None,
        *,
        metadata: Mapping[str, Any] | Iterable[Mapping[str, Any]] | None = None,
        keys: str | Iterable[str] | None = None,
        vectors: Any = None,
    ) -> list[Id]:
        """Store texts and return their ids. An entry whose id is already there replaces it.

        `keys` are embedded in place of the texts, such as the question that each answers.
        `vectors` spares the work of embedding, when you already have this memory's embedder's vectors.
        """
        entries = checks.checked_entries(texts, ids, metadata, keys)
        given = None if vectors is None else unit_vectors(vectors, len(entries), "vectors=")
        self._engine.add(self.scope, entries, given)
        return [entry.id for entry in entries]

    def update(self, id: Id, text: str | None = None, *, metadata: Mapping[str, Any] | None = None) -> None:
        """Change an entry's text, or set some keys of its metadata."""
        if (entry := self.get(id)) is None:
            raise InputError(f"Scope {self.scope!r} has no entry {id!r}. Store it with add(text, ids=...).")
        fields = entry.metadata | checks.checked_fields(metadata or {}, "metadata")
        self.add(entry.text if text is None else text, id, metadata=fields, keys=entry.key)

    def delete(self, ids: Id | Iterable[Id] | None = None, *, where: Where | None = None) -> int:
        """Remove the entries with these ids or this metadata, and return how many there were."""
        if ids is None and not where:
            raise InputError("Say what to delete: ids, or where={...}. clear() empties the scope.")
        return self._engine.delete(
            self.scope, None if ids is None else checks.checked_ids(ids), checks.checked_where(where)
        )

    def clear(self) -> int:
        """Remove every entry of this scope. Its knowledge stays."""
        return self._engine.delete(self.scope, None, None)

    def get(self, id: Id) -> Entry | None:
        return next(iter(self._engine.entries(self.scope, checks.checked_ids([id]), None)), None)

    def entries(self, where: Where | None = None) -> list[Entry]:
        """Oldest first."""
        return self._engine.entries(self.scope, None, checks.checked_where(where))

    def search(
        self,
        query: str,
        top_k: int | UnsetType = UNSET,
        cutoff: Cutoff | UnsetType = UNSET,
        *,
        where: Where | None = None,
    ) -> list[Hit]:
        """The entries that bear on the query, best first. It is empty when none does."""
        overrides = self._overrides | checks.checked_settings(top_k=top_k, cutoff=cutoff)
        query, where = checks.checked_query(query), checks.checked_where(where)
        return self._engine.search(self.scope, query, where, overrides) if query.strip() else []

    def rank(
        self,
        queries: Iterable[str],
        depth: int = 50,
        *,
        where: Where | None = None,
        without: Iterable[Id] = (),
        fusion: bool | UnsetType = UNSET,
        auto: bool = True,
    ) -> list[Ranking]:
        """Each query's best `depth` candidates with no cutoff; with `auto`, at least the 50 that the rule weighs."""
        asked = checks.checked_texts(queries, "query", blank=True)
        search = Search(
            [query for query in asked if query.strip()],
            checks.checked_count(depth, "depth"),
            checks.checked_where(where),
            checks.checked_ids(without),
            self._overrides | checks.checked_settings(fusion=fusion),
            auto,
        )
        found = iter(self._engine.rank(self.scope, search))
        return [next(found) if query.strip() else Ranking([]) for query in asked]

    @property
    def knowledge(self) -> Knowledge:
        return Knowledge(self._engine, self.scope)

    @property
    def settings(self) -> Settings:
        return msgspec.structs.replace(self._engine.settings(), **self._overrides)

    @property
    def top_k(self) -> int:
        return self.settings.top_k

    @top_k.setter
    def top_k(self, top_k: int) -> None:
        self._overrides = self._overrides | checks.checked_settings(top_k=top_k)

    @property
    def cutoff(self) -> Cutoff:
        return self.settings.cutoff

    @cutoff.setter
    def cutoff(self, cutoff: Cutoff) -> None:
        self._overrides = self._overrides | checks.checked_settings(cutoff=cutoff)

    def configure(
        self,
        *,
        top_k: int | UnsetType = UNSET,
        cutoff: Cutoff | UnsetType = UNSET,
        fusion: bool | UnsetType = UNSET,
        index: Literal["exact", "hnsw"] | UnsetType = UNSET,
    ) -> None:
        """Save settings in the store, for this object and for whoever opens it without settings of their own."""
        changes = checks.checked_settings(top_k=top_k, cutoff=cutoff, fusion=fusion, index=index)
        self._engine.configure(changes)
        self._overrides = {name: value for name, value in self._overrides.items() if name not in changes}

    @property
    def embedder_name(self) -> str:
        return self._engine.embedder_name()

    def reembed(self, embedder: EmbedderLike) -> None:
        """Make every scope's vectors anew with another embedder."""
        self._engine.reembed(embedder)

    def copy(self, path: PathLike = IN_MEMORY, *, embedder: EmbedderLike) -> "Memory":
        """This scope's entries in another store, to try an embedder without changing this one."""
        other = Memory(path, embedder=embedder, scope=self.scope, **msgspec.structs.asdict(self.settings))
        other._engine.add(self.scope, self.entries(), None)
        return other

    def but(
        self, *, top_k: int | UnsetType = UNSET, cutoff: Cutoff | UnsetType = UNSET, fusion: bool | UnsetType = UNSET
    ) -> Self:
        """The same store with other settings, which are not saved."""
        other = copy.copy(self)
        other._overrides = self._overrides | checks.checked_settings(top_k=top_k, cutoff=cutoff, fusion=fusion)
        return other

    def scoped(self, scope: str) -> Self:
        """The same store as another user sees it. Neither finds the other's entries."""
        other = copy.copy(self)
        other.scope = checks.checked_scope(scope)
        return other

    def scopes(self) -> dict[str, int]:
        """How many entries each scope holds."""
        return self._engine.scopes()

    def close(self) -> None:
        self._engine.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __len__(self) -> int:
        return self._engine.count(self.scope)

    def __bool__(self) -> bool:
        """An empty memory is still a memory."""
        return True

    def __repr__(self) -> str:
        try:
            state = f"{len(self):,} entries, top_k={self.top_k}, cutoff={self.cutoff!r}"
        except StoreError:
            state = "closed or out of reach"
        return printable(f"<Memory {self.path} [{self.scope}]: {state}>")


def store_file(path: PathLike) -> Path | None:
    if path == IN_MEMORY:
        return None
    place = as_path(path).resolve()
    return place / "memory.db" if place.is_dir() else place
