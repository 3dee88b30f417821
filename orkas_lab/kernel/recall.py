"""Puts the three tiers of memory into an agent's prompts."""

import asyncio
import warnings
from collections.abc import Iterable
from typing import TYPE_CHECKING, Literal
from weakref import WeakKeyDictionary

import msgspec

from orkas_lab.errors import InputError
from orkas_lab.files import PathLike
from orkas_lab.gateway.context import current_call
from orkas_lab.gateway.tool import Tool
from orkas_lab.journal.events import Event, PromptPart
from orkas_lab.kernel.log import RunLog
from orkas_lab.kernel.prompting import Context
from orkas_lab.kernel.retrieving import Retriever, experience_id
from orkas_lab.kernel.summarizing import ShortTerm
from orkas_lab.memory.experience import Experience
from orkas_lab.memory.provenance import Retrieval
from orkas_lab.memory.window import Window
from orkas_lab.models.resolve import resolve_model

if TYPE_CHECKING:
    from orkas_lab.memory.memory import Memory

LONG_RUN = 10
"""Past this many steps, a run is worth remembering even if it has not finished."""


class _Held:
    """What is kept for one run while it goes on. All of it can be made again from the run's events."""

    def __init__(self, log: RunLog, recall: "Recall") -> None:
        self.messages = log.fold.messages
        self.short_term = ShortTerm(log, recall.window, recall.summarizer) if recall.window else None
        self.retriever = Retriever(recall.memory) if recall.memory else None
        self.save_after = LONG_RUN


class Recall(Context):
    def __init__(self, memory: "Memory | PathLike | None", window: Window | bool | None) -> None:
        """With `window=None`, the window is on if there is a memory."""
        if not isinstance(window, Window | bool | None):
            raise InputError(f"window must be True, False or ol.Window(messages=, tokens=), not {window!r:.60}.")
        self.memory = None if memory is None else _as_memory(memory)
        self.window = Window() if window is True or (window is None and self.memory) else window or None
        summarizer = self.window.summarizer if self.window else None
        self.summarizer = None if summarizer is None else resolve_model(summarizer)
        self._held: WeakKeyDictionary[RunLog, _Held] = WeakKeyDictionary()

    def check(self, log: RunLog) -> None:
        """One user's run must not be given another's memories, nor be saved among them."""
        if self.memory is None or log in self._held:
            return
        if (scope := _scope_of(log)) not in (None, log.masked({"scope": self.memory.scope})["scope"]):
            raise InputError(
                f"Run {log.id} uses the memory scope {scope!r}, and this agent has {self.memory.scope!r}. "
                f"Pass agent=agent.but(memory=memory.scoped({scope!r})). To try another scope, fork with memory=."
            )

    async def parts(self, log: RunLog) -> list[PromptPart] | None:
        held, fold = self._held.get(log), log.fold
        # An edit gives the fold a new list.
        if held is None or held.messages is not fold.messages:
            held = self._held[log] = _Held(log, self)
        if self.memory and len(fold.steps) > held.save_after and fold.steps[-1].decision.text:
            held.save_after = 2 * len(fold.steps)
            await self._save(log)
        recalled = await held.retriever.parts(log) if held.retriever else []
        if held.short_term:
            return recalled + await held.short_term.parts(log)
        return [*recalled, {"source": "conversation", "start": 0, "stop": len(fold.messages)}]

    async def ended(self, log: RunLog) -> None:
        # A chat ends after each answer and is likely to go on, so its window lasts as long as its run is in memory.
        if log.fold.turn <= 1:
            self._held.pop(log, None)
        if log.fold.outcome == "finished" or len(log.fold.steps) > LONG_RUN:
            await self._save(log)

    async def _save(self, log: RunLog) -> None:
        """A run has one experience, which each later save replaces."""
        fold = log.fold
        if self.memory is None or fold.fork is not None or log.recording is not None:
            return
        asked = [fold.messages[index].content for index in fold.user_messages()] or [fold.task]
        if experience := Experience.of(log.id, asked, fold.steps, fold.outcome or "unfinished"):
            fields = msgspec.to_builtins(experience)
            try:
                await asyncio.to_thread(
                    self.memory.add, experience.text, experience_id(log.id), metadata=fields, keys=experience.key
                )
            except Exception as error:  # A user's embedder may raise anything.
                # The run's own work is done and recorded, and raising here would keep it from the caller.
                warnings.warn(f"Run {log.id} was not saved to memory. {error}", RuntimeWarning, stacklevel=1)


def retrievals(events: Iterable[Event]) -> list[Retrieval]:
    """Each search of a memory that a run recorded."""
    return [msgspec.convert(event.payload["details"], Retrieval) for event in events if _is_search(event)]


def _scope_of(log: RunLog) -> str | None:
    for event in reversed(log.events):
        if _is_search(event):
            return str(event.payload["details"]["scope"])
        if event.event_type == "RunForked" and "memory" in event.payload["edits"]:
            break
    return None


def _is_search(event: Event) -> bool:
    return event.event_type == "ContextAdded" and event.payload["source"] == "experience"


def proposal_tool(memory: "Memory") -> Tool:
    """A tool with which an agent can put knowledge up for review, and do nothing more to it."""
    memory = _as_memory(memory)

    def propose_knowledge(
        text: str, kind: Literal["rule", "preference", "fact"] = "fact", subject: str | None = None
    ) -> str:
        """Propose something to be remembered in later tasks. It takes effect only once a reviewer admits it.

        Args:
            text: One statement that makes sense by itself.
            kind: A rule to follow, a preference of the user's, or a fact.
            subject: What it is about. It replaces the earlier entry on the same subject.
        """
        call = current_call.get()
        source = f"run {call.run_id}, call {call.step}.{call.index}" if call else "propose_knowledge, outside a run"
        entry = memory.knowledge.propose(text, kind, subject=subject, source=source)
        return "It waits for review." if entry.status == "proposed" else f"It has already been {entry.status}."

    propose_knowledge.proposes_to = memory  # type: ignore[attr-defined]
    return Tool(propose_knowledge)


def _as_memory(memory: "Memory | PathLike") -> "Memory":
    from orkas_lab.memory.memory import Memory  # NumPy loads only for an agent that has a memory

    return memory if isinstance(memory, Memory) else Memory(memory)
