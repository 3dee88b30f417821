"""How knowledge is stored, and how it passes from proposed to admitted or rejected."""

import msgspec

from orkas_lab.errors import InputError
from orkas_lab.memory.store import Store, to_json
from orkas_lab.memory.values import KnowledgeEntry

_EVERY_SCOPE = ""


class KnowledgeTable:
    def __init__(self, store: Store) -> None:
        self._store = store

    def knowledge(self, scope: str) -> list[KnowledgeEntry]:
        with self._store.reading():
            return self._visible(scope)

    def put_knowledge(self, scope: str, entry: KnowledgeEntry) -> KnowledgeEntry:
        """Proposing an entry again changes nothing, so a rejection stands and the first source is kept."""
        with self._store.writing():
            earlier = next((other for other in self._visible(scope) if other.id == entry.id), None)
            if earlier and entry.status == "proposed" and earlier.status != "replaced":
                return earlier
            return self._save(scope, entry)

    def review_knowledge(self, scope: str, id: str, admit: bool, by: str, reason: str | None) -> KnowledgeEntry:
        with self._store.writing():
            status = "admitted" if admit else "rejected"
            entry = msgspec.structs.replace(self._find(scope, id), status=status, reviewed_by=by, reason=reason)
            return self._save(scope, entry)

    def remove_knowledge(self, scope: str, id: str) -> None:
        with self._store.writing():
            owner = _EVERY_SCOPE if self._find(scope, id).shared else scope
            self._store.db.execute("DELETE FROM knowledge WHERE scope = ? AND id = ?", (owner, id))

    def _visible(self, scope: str) -> list[KnowledgeEntry]:
        found = self._store.db.execute(
            "SELECT entry FROM knowledge WHERE scope IN (?, ?) ORDER BY rowid", (scope, _EVERY_SCOPE)
        )
        return [msgspec.json.decode(entry, type=KnowledgeEntry) for (entry,) in found]

    def _find(self, scope: str, id: str) -> KnowledgeEntry:
        for entry in self._visible(scope):
            if entry.id == id:
                return entry
        raise InputError(f"Scope {scope!r} has no knowledge entry {id!r}. memory.knowledge.entries() lists them.")

    def _save(self, scope: str, entry: KnowledgeEntry) -> KnowledgeEntry:
        if entry.status == "admitted" and entry.subject:
            for other in self._visible(scope):
                if _topic(other) == _topic(entry) and other.status == "admitted":
                    self._save(scope, msgspec.structs.replace(other, status="replaced"))
        self._store.db.execute(
            "INSERT INTO knowledge VALUES (?, ?, ?) ON CONFLICT (scope, id) DO UPDATE SET entry = excluded.entry",
            (_EVERY_SCOPE if entry.shared else scope, entry.id, to_json(entry)),
        )
        return entry


def _topic(entry: KnowledgeEntry) -> tuple[str, list[str], bool]:
    """A model writes "Seat" one day and "seat" the next."""
    return entry.kind, (entry.subject or "").casefold().split(), entry.shared
