"""Whose recorded prompts a setting would change, and forking there."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, NamedTuple

from orkas_lab.analysis.retrieval.candidates import Setting
from orkas_lab.analysis.retrieval.queries import Query
from orkas_lab.errors import InputError
from orkas_lab.kernel.recall import retrievals
from orkas_lab.kernel.retrieving import CANDIDATES, experience_id
from orkas_lab.kernel.run import Run
from orkas_lab.kernel.setup import Setup
from orkas_lab.memory.memory import Memory, store_file
from orkas_lab.memory.provenance import Retrieval
from orkas_lab.memory.values import Id, Ranking


class Change(NamedTuple):
    run_id: str
    step: int
    query: str
    outcome: str | None
    added: list[Id]
    removed: list[Id]
    tokens: int
    """How many more the prompt would have."""
    basis: str
    """It is "recorded" if the run's own candidates settle it, and "searched again" if today's store had to."""


@dataclass
class _Recording:
    run: Run
    outcome: str | None
    retrievals: list[Retrieval]
    own_experience: tuple[str, ...]
    searched_again: dict[tuple[str, bool], Ranking] = field(default_factory=dict)
    """By query and fusion."""


class Recordings:
    """The runs that searched a memory. What a fork only inherited stays with its parent."""

    def __init__(self, runs: Iterable[Run], memory: Memory, agent: Setup | None, depth: int, notes: list[str]) -> None:
        self._memory, self._agent, self._depth = memory, agent, depth
        self._recordings: dict[str, _Recording] = {}
        embedder, elsewhere = memory.embedder_name, 0
        is_this_store = cache(partial(_is_same_store, memory.path))
        for run in runs:
            events = run.events
            own = retrievals(event for event in events if event.trace_id == run.id)
            if here := [each for each in own if each.embedder == embedder and is_this_store(each.memory)]:
                own_experience = tuple(sorted(map(experience_id, {event.trace_id for event in events})))
                self._recordings[run.id] = _Recording(run, run.outcome, here, own_experience)
            elif own:
                elsewhere += 1
        if elsewhere:
            notes.append(f"Runs that searched another store, or with another embedder, are left out ({elsewhere:,}).")

    def __len__(self) -> int:
        return len(self._recordings)

    def queries(self) -> list[Query]:
        """What the runs searched for in the memory's scope."""
        return [
            Query(f"{run_id}:{retrieval.step}:{number}", retrieval.query, without=recording.own_experience)
            for run_id, recording in self._recordings.items()
            for number, retrieval in enumerate(recording.retrievals)
            if retrieval.scope == self._memory.scope
        ]

    def changes(self, setting: Setting, fusion: bool) -> list[Change]:
        return [change for each in self._recordings.values() for change in self._changes(each, setting, fusion)]

    def fork(self, run_id: str, step: int | None, setting: Setting, fusion: bool, options: dict[str, Any]) -> Run:
        if (recording := self._recordings.get(run_id)) is None:
            raise InputError(f"No run {run_id!r:.60} that searched this memory was given. Pass it in runs=.")
        if self._agent is None and recording.run.agent is None and "agent" not in options:
            raise InputError("A run that was loaded from a journal needs its agent to run on. Give the tuner agent=.")
        first = recording.retrievals[0]
        if step is None:
            changes = self._changes(recording, setting, fusion)
            step = changes[0].step if changes else first.step
        memory = self._memory.scoped(first.scope).but(top_k=setting.top_k, cutoff=setting.cutoff, fusion=fusion)
        return recording.run.fork(step - 1, **{"agent": self._agent, "memory": memory, **options})

    def _changes(self, recording: _Recording, setting: Setting, fusion: bool) -> list[Change]:
        changes: list[Change] = []
        for_task: list[Id] | None = None
        for retrieval in recording.retrievals:
            if is_recorded := _is_settled(retrieval, setting, fusion):
                ranking, tokens = retrieval.ranking, {id: size for id, _, size in retrieval.candidates}
            else:
                if (key := (retrieval.query, fusion)) not in recording.searched_again:
                    [recording.searched_again[key]] = self._memory.scoped(retrieval.scope).rank(
                        [retrieval.query], self._depth, without=recording.own_experience, fusion=fusion
                    )
                ranking = recording.searched_again[key]
                tokens = {hit.id: hit.tokens for hit in ranking.hits}
            before = {item.id: item.tokens for item in retrieval.items}
            # The search for a later message never repeats what the search for the task brought.
            after = [hit.id for hit in ranking.select(*setting) if hit.id not in (for_task or ())]
            for_task = after if for_task is None else for_task
            if set(after) != before.keys():
                added, removed = [id for id in after if id not in before], [id for id in before if id not in after]
                growth = sum(tokens[id] for id in added) - sum(before[id] for id in removed)
                where = recording.run.id, retrieval.step, retrieval.query, recording.outcome
                changes.append(Change(*where, added, removed, growth, "recorded" if is_recorded else "searched again"))
        return changes


def _is_same_store(path: str, recorded: str) -> bool:
    """One that has moved is known by its name, unless the place that it was recorded at still holds a store."""
    here, there = store_file(path), store_file(recorded)
    return here == there or bool(here and there and here.name == there.name and not there.exists())


def _is_settled(retrieval: Retrieval, setting: Setting, fusion: bool) -> bool:
    """Whether the recording holds all that the setting could choose from."""
    if fusion != retrieval.fusion:
        return False
    recorded = len(retrieval.candidates)
    if setting.cutoff == "auto":
        return retrieval.cutoff == "auto" or not recorded
    return setting.top_k <= recorded or recorded < CANDIDATES
