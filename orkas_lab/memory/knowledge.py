"""Long-term memory: rules, preferences and facts, which reach a prompt only after review."""

import getpass
from collections.abc import Callable
from typing import get_args

import msgspec

from orkas_lab.errors import InputError
from orkas_lab.journal.values import estimate_tokens
from orkas_lab.memory.checks import checked_texts, digest
from orkas_lab.memory.engine import Engine
from orkas_lab.memory.values import KnowledgeEntry, KnowledgeKind, KnowledgeStatus
from orkas_lab.terminal import printable

FACT_TOKENS = 1000


class Selection(msgspec.Struct, frozen=True):
    """The knowledge for one task."""

    entries: list[KnowledgeEntry]
    left_out: list[KnowledgeEntry] = []
    """Facts that did not fit, the nearest to the task first."""
    scores: dict[str, float] = {}
    """Each fact's cosine with the task, when they had to be ranked."""


class Knowledge:
    """One scope's knowledge, with what is shared by all scopes. Reach it as `memory.knowledge`."""

    def __init__(self, engine: Engine, scope: str) -> None:
        self._engine, self._scope = engine, scope

    def add(
        self,
        text: str,
        kind: KnowledgeKind = "fact",
        *,
        subject: str | None = None,
        source: str | None = None,
        shared: bool = False,
    ) -> KnowledgeEntry:
        """Enter something that you vouch for. It is admitted at once."""
        entry = _new_entry(text, kind, subject, source or f"entered by {_person()}", bool(shared))
        return self._engine.put_knowledge(
            self._scope, msgspec.structs.replace(entry, status="admitted", reviewed_by=_person())
        )

    def propose(
        self, text: str, kind: KnowledgeKind = "fact", *, subject: str | None = None, source: str
    ) -> KnowledgeEntry:
        """Put an entry up for review. No prompt holds it until it is admitted."""
        return self._engine.put_knowledge(self._scope, _new_entry(text, kind, subject, source, shared=False))

    def admit(self, entry: KnowledgeEntry | str, *, by: str | None = None) -> KnowledgeEntry:
        return self._engine.review_knowledge(self._scope, _id(entry), True, _reviewer(by), None)

    def reject(
        self, entry: KnowledgeEntry | str, reason: str | None = None, *, by: str | None = None
    ) -> KnowledgeEntry:
        reason = checked_texts(reason, "reason")[0] if reason else None
        return self._engine.review_knowledge(self._scope, _id(entry), False, _reviewer(by), reason)

    def verify(self, check: Callable[[KnowledgeEntry], bool | None]) -> list[KnowledgeEntry]:
        """Let a tool review what is pending: True admits, False rejects, None leaves it for a person."""
        by, reviewed = f"tool {getattr(check, '__name__', type(check).__name__)}", []
        for entry in self.pending():
            verdict = check(entry)
            if verdict not in (True, False, None):
                raise InputError(f"The {by} must return True, False or None, not {verdict!r:.60}.")
            if verdict is not None:
                reviewed.append(self.admit(entry, by=by) if verdict else self.reject(entry, by=by))
        return reviewed

    def remove(self, entry: KnowledgeEntry | str) -> None:
        self._engine.remove_knowledge(self._scope, _id(entry))

    def entries(self, status: KnowledgeStatus | None = None) -> list[KnowledgeEntry]:
        if status not in (None, *get_args(KnowledgeStatus)):
            raise InputError(f"status must be one of {', '.join(get_args(KnowledgeStatus))}, not {status!r:.60}.")
        return [entry for entry in self._engine.knowledge(self._scope) if status in (None, entry.status)]

    def pending(self) -> list[KnowledgeEntry]:
        return self.entries("proposed")

    def for_task(self, task: str) -> Selection:
        """Every admitted rule and preference, and as many facts as fit, the nearest to the task first."""
        admitted = self.entries("admitted")
        facts = [entry for entry in admitted if entry.kind == "fact"]
        if sum(estimate_tokens(fact.line) for fact in facts) <= FACT_TOKENS:
            return Selection(admitted)
        [query] = checked_texts(task, "task", blank=True)
        cosines = self._engine.similarities(query, [fact.line for fact in facts])
        scores = {fact.id: cosine for fact, cosine in zip(facts, cosines, strict=True)}
        chosen, room = [entry for entry in admitted if entry.kind != "fact"], FACT_TOKENS
        left_out: list[KnowledgeEntry] = []
        for fact in sorted(facts, key=lambda fact: -scores[fact.id]):
            fits = (tokens := estimate_tokens(fact.line)) <= room
            (chosen if fits else left_out).append(fact)
            room -= tokens * fits
        return Selection(chosen, left_out, scores)

    def __repr__(self) -> str:
        return printable(
            f"<Knowledge [{self._scope}]: {len(self.entries('admitted'))} admitted, {len(self.pending())} pending>"
        )


def _new_entry(text: str, kind: KnowledgeKind, subject: str | None, source: str, shared: bool) -> KnowledgeEntry:
    if kind not in get_args(KnowledgeKind):
        raise InputError(f'kind must be "rule", "preference" or "fact", not {kind!r}.')
    text, source = checked_texts([text, source], "knowledge text or source")
    subject = checked_texts([subject], "subject")[0] if subject else None
    return KnowledgeEntry(digest(kind, subject, text, shared), kind, text, source, subject, shared=shared)


def _id(entry: KnowledgeEntry | str) -> str:
    return entry.id if isinstance(entry, KnowledgeEntry) else entry


def _reviewer(by: object) -> str:
    return _person() if by in (None, "") else checked_texts(str(by), "reviewer")[0]


def _person() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return "a person"
