"""The knowledge and experience in one run's prompts: searched for once a turn, and otherwise taken from the record."""

import asyncio
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from orkas_lab.journal.events import Event, PromptPart
from orkas_lab.kernel.log import RunLog
from orkas_lab.memory.provenance import experience_context, knowledge_context

if TYPE_CHECKING:
    from orkas_lab.memory.memory import Memory

LONGEST_QUERY = 4000
CANDIDATES = 20


class Retriever:
    def __init__(self, memory: "Memory") -> None:
        self._memory = memory
        self._occasion: object = None
        self._parts: list[PromptPart] = []

    async def parts(self, log: RunLog) -> list[PromptPart]:
        recorded = [event for event in recorded_contexts(log) if event.payload["source"] != "summary"]
        occasion = log.fold.turn, [event.position for event in recorded]
        if occasion != self._occasion:
            self._parts, self._occasion = await self._recall(log, recorded), occasion
        return self._parts

    async def _recall(self, log: RunLog, recorded: list[Event]) -> list[PromptPart]:
        """Searches with the task and, in a conversation, with the latest message too."""
        fold = log.fold
        asked = [fold.task, fold.messages[fold.last_user_message].content] if fold.turn else [fold.task]
        queries = list(dict.fromkeys(text[:LONGEST_QUERY] for text in asked))
        own = [event for event in reversed(log.events) if event.event_type == "ContextAdded"]
        # A fork or a further message must not be handed the answer that the run itself gave.
        without: list[Any] = [experience_id(run) for run in sorted({event.trace_id for event in log.events})]
        events = [await self._knowledge(log, "\n".join(queries), own, recorded)]
        for query in queries:
            events.append(found := await self._experience(log, query, without, own, recorded))
            without += [item["id"] for item in found.payload["details"]["items"]]
        return [{"source": event.payload["source"], "event": event.position} for event in events if event]

    async def _knowledge(self, log: RunLog, task: str, own: list[Event], recorded: list[Event]) -> Event | None:
        if recorded and (is_replay(log) or self._samples_as_recorded(log, recorded)):
            event = _first(recorded, "knowledge")
            return event and log.emit_masked("ContextAdded", event.payload)
        selection = await asyncio.to_thread(self._memory.knowledge.for_task, task)
        if not selection.entries and not selection.left_out:
            return None
        payload, latest = log.masked(knowledge_context(selection, len(log.fold.steps) + 1)), _first(own, "knowledge")
        unchanged = latest is not None and latest.payload["content"] == payload["content"]
        return latest if unchanged else log.emit_masked("ContextAdded", payload)

    def _samples_as_recorded(self, log: RunLog, recorded: list[Event]) -> bool:
        is_edited = log.fold.fork is not None and "memory" in log.fold.fork.payload["edits"]
        return not is_edited and _first(recorded, "experience", **self._store(log)) is not None

    def _store(self, log: RunLog) -> dict[str, Any]:
        return log.masked({"memory": self._memory.path, "scope": self._memory.scope})

    async def _experience(
        self, log: RunLog, query: str, without: list[Any], own: list[Event], recorded: list[Event]
    ) -> Event:
        memory = self._memory
        settings = await asyncio.to_thread(lambda: memory.settings)
        search = {"query": query, "top_k": settings.top_k, "cutoff": settings.cutoff, "fusion": settings.fusion}
        store = self._store(log)
        # A replay may run on another machine, where the store has another path or none of its entries.
        if event := _first(recorded, "experience", **search, **({} if is_replay(log) else store)):
            return log.emit_masked("ContextAdded", event.payload)
        if event := _first(own, "experience", **search, **store):
            return event
        step = len(log.fold.steps) + 1

        def search_now() -> dict[str, Any]:
            depth = max(CANDIDATES, 2 * settings.top_k)
            [ranking] = memory.rank([query], depth, without=without, auto=settings.cutoff == "auto")
            return experience_context(ranking, settings, step=step, query=query, embedder=memory.embedder_name, **store)

        return log.emit("ContextAdded", await asyncio.to_thread(search_now))


def experience_id(run_id: str) -> str:
    return f"run-{run_id}"


def is_replay(log: RunLog) -> bool:
    return log.recording is not None and log.recording.id == log.id


def recorded_contexts(log: RunLog) -> list[Event]:
    """In a replay or a sample: the `ContextAdded` events in the recorded prompt of the step being decided."""
    recording, step = log.recording, len(log.fold.steps)
    if recording is None or step >= len(recording.fold.steps):
        return []
    return [recording.events[part["event"]] for part in recording.fold.steps[step].parts or () if "event" in part]


def _first(events: Iterable[Event], source: str, **details: Any) -> Event | None:
    for event in events:
        if event.payload["source"] == source and details.items() <= event.payload.get("details", {}).items():
            return event
    return None
