"""What a `Tuning` holds: a retriever, its queries, and the setting that is being tried."""

import math
import numbers
from collections.abc import Iterable
from typing import Any

from msgspec import UNSET, UnsetType

from orkas_lab.analysis.retrieval.candidates import AUTO, BASELINE, Setting
from orkas_lab.analysis.retrieval.clicks import Clicks
from orkas_lab.analysis.retrieval.impact import Recordings
from orkas_lab.analysis.retrieval.inputs import Inputs
from orkas_lab.analysis.retrieval.metrics import Judged
from orkas_lab.analysis.retrieval.queries import Unlabelled
from orkas_lab.analysis.retrieval.recommend import Recommendation
from orkas_lab.analysis.retrieval.retrievers import MemoryRetriever
from orkas_lab.analysis.retrieval.sources import open_retriever
from orkas_lab.analysis.retrieval.sweep import Grid
from orkas_lab.analysis.retrieval.tables import as_path
from orkas_lab.analysis.retrieval.testbed import Testbed
from orkas_lab.api.journal import Journal
from orkas_lab.errors import InputError
from orkas_lab.files import PathLike
from orkas_lab.journal.store import DEFAULT_JOURNAL
from orkas_lab.kernel.run import Run
from orkas_lab.kernel.setup import Setup
from orkas_lab.memory.checks import checked_count, checked_settings
from orkas_lab.memory.memory import Memory
from orkas_lab.memory.resolve import EmbedderLike
from orkas_lab.memory.values import Cutoff, Id

DEEPEST = 200


class TuningState:
    memory: Memory | None
    _testbed: Testbed
    _setting: Setting
    _fusion: bool
    _clicks: Clicks
    _recordings: Recordings | None

    def __init__(
        self,
        memory: Any,
        queries: Any = None,
        labels: Any = None,
        *,
        runs: Run | Iterable[Run] | Journal | PathLike | None = None,
        agent: Setup | None = None,
        scope: str | None = None,
        embedder: EmbedderLike | None = None,
        corpus: Any = None,
        ids: Iterable[Id] | None = None,
        vectors: Any = None,
        unlabelled: Unlabelled | None = None,
        split: str | None = None,
        clicks: PathLike | None = None,
        depth: int = 50,
    ) -> None:
        self.notes: list[str] = []
        """What was left out or assumed in reading the inputs."""
        if not isinstance(depth, numbers.Integral) or not BASELINE.top_k <= depth <= DEEPEST:
            raise InputError(f"depth, the highest top_k to try, must be from 5 to {DEEPEST}, not {depth!r:.60}.")
        inputs = Inputs(memory, queries, labels, vectors, split)
        retriever = open_retriever(memory, corpus, ids, embedder, inputs.vectors)
        self.memory = retriever.memory
        if scope is not None:
            self.memory = self._own_memory("A scope").scoped(scope)
            retriever = MemoryRetriever(self.memory)
        if self.memory is not None and not len(self.memory):
            self.notes.append("The memory is empty. Check its path and scope, or add texts and open a new tuner.")
        depth = min(max(depth, self.memory.top_k if self.memory else 0), DEEPEST)
        self._recordings = None
        if runs is not None or agent is not None:
            recorded = _runs(getattr(agent, "journal", None) if runs is None else runs)
            self._recordings = Recordings(
                recorded, self._own_memory("Looking into recorded runs"), agent, depth, self.notes
            )
        given = inputs.queries(retriever, unlabelled, self.notes)
        self._clicks = Clicks(clicks, retriever, self.notes, inputs.identity)
        recorded_queries = self._recordings.queries() if self._recordings else []
        self._testbed = Testbed(retriever, recorded_queries if given is None else given, depth)
        if retriever.takes_new_queries and inputs.vectors is None:
            self._testbed.extend(self._clicks.queries(only_added=given is not None))
        self._testbed.take(self._clicks.saved)
        self._rivals: dict[Any, Testbed] = {}
        """The same queries with other embedders."""
        self._fusion = bool(self.memory and self.memory.settings.fusion)
        self._setting = self.marks.get("saved") or self._testbed.candidates(self._fusion).start

    @property
    def top_k(self) -> int:
        return self._setting.top_k

    @top_k.setter
    def top_k(self, top_k: int) -> None:
        self.set(top_k=top_k)

    @property
    def cutoff(self) -> Cutoff:
        return self._setting.cutoff

    @cutoff.setter
    def cutoff(self, cutoff: Cutoff) -> None:
        self.set(cutoff=cutoff)

    @property
    def fusion(self) -> bool:
        return self._fusion

    @fusion.setter
    def fusion(self, fusion: bool) -> None:
        if checked_settings(fusion=fusion)["fusion"]:
            self._own_memory("Fusion")
        self._testbed.candidates(fusion)
        self._fusion = fusion
        self._touched()

    def set(self, top_k: int | UnsetType = UNSET, cutoff: Cutoff | UnsetType = UNSET) -> None:
        """Move the sliders. The memory changes only with `apply`."""
        self._setting = self._checked(top_k, cutoff)
        self._touched()

    @property
    def saved(self) -> Setting | None:
        """The memory's own setting."""
        return Setting(self.memory.top_k, self.memory.cutoff) if self.memory else None

    @property
    def marks(self) -> dict[str, Setting]:
        """The settings that are always shown for comparison."""
        marks = {"baseline": self._testbed.candidates(self._fusion).baseline}
        if saved := self.saved:
            marks |= {"auto": AUTO} | ({"saved": saved} if saved.top_k <= self._testbed.depth else {})
        return marks

    def apply(self, top_k: int | Recommendation | UnsetType = UNSET, cutoff: Cutoff | UnsetType = UNSET) -> Setting:
        """Save a setting or a recommendation in the memory, along with whether it uses fusion."""
        memory = self._own_memory("Apply")
        if isinstance(top_k, Recommendation):
            self.fusion, (top_k, cutoff) = top_k.fusion, top_k.setting
        setting = self._checked(top_k, cutoff)
        memory.configure(top_k=setting.top_k, cutoff=setting.cutoff, fusion=self._fusion)
        self.set(*setting)
        return setting

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self._testbed.retriever.name} at {self._setting}: {self._census}>"

    @property
    def _census(self) -> str:
        wording = "{queries:,} queries, {answerable:,} with an answer, {unanswerable:,} with none"
        return wording.format(**self._judged.counts())

    @property
    def _judged(self) -> Judged:
        return self._testbed.judged(self._fusion)

    @property
    def _grid(self) -> Grid:
        return self._testbed.grid(self._fusion, [setting.cutoff for setting in self._shown_settings.values()])

    @property
    def _shown_settings(self) -> dict[str, Setting]:
        """The current setting and the marks. The saved one is left out where it is another mark."""
        marks = self.marks
        if marks.get("saved") in (marks["baseline"], AUTO):
            del marks["saved"]
        return {"current": self._setting, **marks}

    @property
    def _own_recordings(self) -> Recordings:
        if self._recordings is None:
            raise InputError("The tuner was given no runs. Pass runs=, as a list or a journal, or agent=.")
        return self._recordings

    def _own_memory(self, use: str) -> Memory:
        if self.memory is None:
            raise InputError(f"{use} needs an ol.Memory, and this tuner was given an index or saved results.")
        return self.memory

    def _checked(self, top_k: Any, cutoff: Any) -> Setting:
        top_k = self.top_k if top_k is UNSET else checked_count(top_k, "top_k")
        if top_k > (depth := self._testbed.depth):
            raise InputError(f"top_k={top_k} is past the {depth} candidates of each query. Pass a higher depth=.")
        if cutoff is UNSET:
            return Setting(top_k, self.cutoff)
        if self.memory is None and isinstance(cutoff, numbers.Real) and math.isfinite(cutoff):
            return Setting(top_k, float(cutoff))
        if (cutoff := checked_settings(cutoff=cutoff)["cutoff"]) == "auto":
            self._own_memory('cutoff="auto"')
        return Setting(top_k, cutoff)

    def _touched(self) -> None:
        """Called after each change, for a view to follow."""


def _runs(runs: Any) -> list[Run]:
    if runs is None or as_path(runs):
        runs = Journal(runs or DEFAULT_JOURNAL)
    listed = runs.runs() if isinstance(runs, Journal) else list(runs) if isinstance(runs, Iterable) else [runs]
    if not all(isinstance(run, Run) for run in listed):
        raise InputError(f"runs must be a run, a list of runs, a journal or its path, not {runs!r:.60}.")
    return listed
