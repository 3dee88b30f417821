"""An agent: a model, its tools and its limits."""

import weakref
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Self

from orkas_lab.api.journal import Journal, remember_journal
from orkas_lab.errors import InputError
from orkas_lab.files import PathLike
from orkas_lab.gateway.loop_guard import LoopGuard
from orkas_lab.gateway.registry import ToolLike
from orkas_lab.journal.conversion import to_json
from orkas_lab.journal.store import DEFAULT_JOURNAL
from orkas_lab.kernel.prompting import Context
from orkas_lab.kernel.run import Run
from orkas_lab.kernel.setup import Grant, Setup
from orkas_lab.models.base import Model

if TYPE_CHECKING:
    from orkas_lab.memory.memory import Memory
    from orkas_lab.memory.window import Window
    from orkas_lab.widgets.debugger import Debugger


class Agent(Setup):
    """Runs tasks and records them in a journal.

    Args:
        model: "openai:MODEL", "anthropic:MODEL" or a model object.
        tools: Functions, and sources of tools such as `ol.mcp(...)`.
        instructions: The system prompt.
        grant: The write tools that may run without asking.
        max_steps: The most decisions after one user message. About 10 suits one tool, and 60 a team.
        max_tokens: A run's budget of input and output tokens.
        max_cost: A run's budget in US dollars.
        max_seconds: A run's budget of time in models and tools. Pauses and waits for a person do not count.
        repair: False refuses arguments in the wrong format instead of repairing them.
        loop_guard: False, or an `ol.LoopGuard` with other settings.
        memory: An `ol.Memory` or its path. Its knowledge and the experience of earlier runs enter the prompt.
        window: True or an `ol.Window` folds older messages into a summary. With a memory it is on unless False.
        journal: The SQLite file that records the runs.
        name: The `agent_id` of its events.
    """

    _memory: "Memory | None"
    _window: "Window | bool | None"

    def __init__(
        self,
        model: str | Model,
        tools: Iterable[ToolLike] = (),
        *,
        instructions: str = "",
        grant: Grant = (),
        max_steps: int = 30,
        max_tokens: int | None = None,
        max_cost: float | None = None,
        max_seconds: float | None = None,
        repair: bool = True,
        loop_guard: LoopGuard | bool = True,
        memory: "Memory | PathLike | None" = None,
        window: "Window | bool | None" = None,
        journal: PathLike | Journal = DEFAULT_JOURNAL,
        name: str = "agent",
    ) -> None:
        if not isinstance(name, str) or not name or to_json(name)[0] != name:
            raise InputError(f"name must be valid text, not {name!r}.")
        self.name, self.model, self.tools, self.instructions, self.grant = name, model, tools, instructions, grant
        self.max_steps, self.max_tokens, self.max_cost, self.max_seconds = max_steps, max_tokens, max_cost, max_seconds
        self.repair, self.loop_guard = repair, loop_guard
        self._remember_with(memory, window)
        self.journal = journal if isinstance(journal, Journal) else Journal(journal)
        self.store = self.journal.store
        self._runs: weakref.WeakValueDictionary[str, Run] = weakref.WeakValueDictionary()

    @property
    def memory(self) -> "Memory | None":
        return self._memory

    @memory.setter
    def memory(self, memory: "Memory | PathLike | None") -> None:
        self._remember_with(memory, self._window)

    @property
    def window(self) -> "Window | None":
        return getattr(self.context, "window", None)

    @window.setter
    def window(self, window: "Window | bool | None") -> None:
        self._remember_with(self._memory, window)

    def _remember_with(self, memory: "Memory | PathLike | None", window: "Window | bool | None") -> None:
        if memory is None and (window is None or window is False):
            self.context, self._memory = Context(), None
        else:
            from orkas_lab.kernel.recall import Recall  # an agent without memory starts sooner for this

            self.context = recall = Recall(memory, window)
            self._memory = recall.memory
        self._window = window

    def check(self) -> None:
        super().check()
        if (own := self._memory) is None:
            return
        for tool in self.toolbox.functions:
            other = getattr(tool.function, "proposes_to", own)
            if other.path == own.path and other.scope != own.scope:
                raise InputError(
                    f"{tool.name} would put what is said in the scope {own.scope!r} into the scope {other.scope!r}. "
                    "Give the agent ol.proposal_tool(memory) with the memory that it has."
                )

    def run(self, task: str, *, grant: Grant | None = None, metadata: dict[str, Any] | None = None) -> Run:
        """Block until the run ends or waits for a person. `grant` replaces the agent's grants for this run."""
        return self._create(task, grant, metadata).resume()

    async def arun(self, task: str, *, grant: Grant | None = None, metadata: dict[str, Any] | None = None) -> Run:
        return await self._create(task, grant, metadata).aresume()

    def start(self, task: str, *, grant: Grant | None = None, metadata: dict[str, Any] | None = None) -> Run:
        """A new run, paused before its first decision."""
        run = self._create(task, grant, metadata)
        self.store.settle()
        return run

    def debug(self, task: str, *, grant: Grant | None = None, metadata: dict[str, Any] | None = None) -> "Debugger":
        """A Debugger on a new run, paused before its first decision."""
        from orkas_lab.widgets.debugger import Debugger

        return Debugger(self.start(task, grant=grant, metadata=metadata))

    def resume(self, run_id: str | Run) -> Run:
        """Run on after a crash, a pause or a code change."""
        return self._find(run_id).resume(self)

    async def aresume(self, run_id: str | Run) -> Run:
        return await self._find(run_id).aresume(self)

    def but(self, **settings: Any) -> Self:
        changed = super().but(**settings)
        changed._runs = weakref.WeakValueDictionary()
        return changed

    def _create(self, task: str, grant: Grant | None, metadata: dict[str, Any] | None) -> Run:
        run = Run.create(self, task, grant=grant, metadata=metadata)
        self._runs[run.id] = run
        remember_journal(self.journal.path)
        return run

    def _find(self, run_id: str | Run) -> Run:
        if isinstance(run_id, Run):
            return run_id
        known = self._runs.get(run_id) if isinstance(run_id, str) else None
        return known or self._runs.setdefault(run_id, self.journal.run(run_id))

    def __repr__(self) -> str:
        tools = ", ".join(getattr(tool, "name", None) or repr(tool) for tool in self.tools) or "no tools"
        return f"<Agent {self.name}: {self.model.name} with {tools}>"
