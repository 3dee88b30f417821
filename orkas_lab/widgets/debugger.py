"""The Debugger: one run, stepped forwards and backwards. Its controls are built up in debugging/."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Self

from orkas_lab.arguments import explains_arguments
from orkas_lab.errors import InputError, RunStateError
from orkas_lab.journal.masking import mask_text
from orkas_lab.journal.prompt import Prompt
from orkas_lab.kernel.fold import Fold
from orkas_lab.kernel.prompting import assemble
from orkas_lab.kernel.run import Run
from orkas_lab.kernel.setup import Setup
from orkas_lab.widgets.base import request, request_handler
from orkas_lab.widgets.debugging import notebook
from orkas_lab.widgets.debugging.brief import brief
from orkas_lab.widgets.debugging.events import event_row
from orkas_lab.widgets.debugging.panes import PANES
from orkas_lab.widgets.debugging.panes.prompt import last_request
from orkas_lab.widgets.debugging.search import Match, search
from orkas_lab.widgets.debugging.transcript import block, spoken_lines, step_row
from orkas_lab.widgets.debugging.travelling import Traveller
from orkas_lab.widgets.fallback import Fallback

if TYPE_CHECKING:
    import pandas as pd

NEARBY_STEPS = 8
"""On each side of the selected one. They come with the snapshot, so that a jump takes one round trip."""
MOST_NOTES = 1_000
STREAMED_CHARACTERS = 4_000


@explains_arguments
class Debugger(Traveller):
    """Steps through a live, stored or imported run.

    Args:
        run: The run to show.
        step: The step to select, from 1. By default the latest.
        index: One of that step's calls, from 0.
        agent: The model and tools with which a stored run goes on, and with which any run is forked or replayed.
    """

    _module = "debugger/debugger.js"

    def __init__(self, run: Run, step: int | None = None, index: int | None = None, agent: Setup | None = None) -> None:
        self._panes = {pane.name: pane(self) for pane in PANES}
        self._matches: list[Match] = []
        self._findings: dict[str, list[dict[str, Any]]] = {}
        super().__init__(run, step, index, agent)

    @property
    def prompt(self) -> Prompt | None:
        """What the model was last sent, up to the selected moment."""
        log = self.run.log
        with log.lock:
            position = last_request(self._cursor.fold())
            return None if position is None else assemble(log.fold_at(position + 1), log.events)

    def show(self, pane: str) -> Self:
        """Bring a pane to the front, such as "prompt" or "audit"."""
        if pane not in self._panes:
            raise InputError(f"There is no pane {pane!r}. These are: {', '.join(self._panes)}.")
        self._pane = pane
        self._changed()
        return self

    def show_findings(self, findings: "pd.DataFrame") -> Self:
        """Show this run's rows of `traces.findings()`, each above its step."""
        columns = ["run_id", "step", "code", "message"]
        if not set(columns) <= set(getattr(findings, "columns", ())):
            raise InputError("show_findings takes rows of traces.findings().")
        own = findings.loc[findings["run_id"] == self.run.id, columns]
        self._findings[self.run.id] = own.fillna({"step": len(self.run.steps)}).to_dict("records")  # type: ignore[assignment]
        self._changed()
        return self

    def search(self, text: str) -> list[Match]:
        """Where messages, arguments, results and notes hold `text`, whatever its case."""
        with self.run.log.lock:
            fold = self.run.log.fold_at(len(self.run.log.events))
        return search(fold, self.run.notes, text)

    def note(self, text: str = "", label: str = "") -> None:
        """Save a remark and a label on the selected step. With neither, remove them."""
        self._save_note(self.step_number, text, label)

    @property
    def exception(self) -> BaseException | None:
        """What a tool of the selected step raised, if it ran in this process."""
        number = self.step_number
        raised = {index: error for (step, index), error in self.run.exceptions.items() if step == number}
        return raised.get(self._call or 0) or next(iter(raised.values()), None)

    def post_mortem(self) -> None:
        """Open `exception` in `%debug`."""
        if (error := self.exception) is None:
            raise RunStateError(f"No tool of step {self.step_number} has raised an exception in this process.")
        notebook.post_mortem(error)

    def _snapshot(self) -> dict[str, Any]:
        run, log, cursor = self.run, self.run.log, self._cursor
        streaming, notes = run.streaming[-STREAMED_CHARACTERS:], run.notes[:MOST_NOTES]
        with log.lock:
            waiting = self._waiting_view()
            fold, whole = cursor.fold(), log.fold
            number, transition = len(fold.steps), cursor.last_transition()
            offered = {name: pane for name, pane in self._panes.items() if pane.is_offered()}
            pane = offered.get(self._pane, offered["step"])
            return {
                "run": self._identity(whole),
                "steps": len(whole.steps),
                "events": len(log.events),
                "marks": self._marks.of(whole),
                "failures": self._marks.failures,
                "outcome": whole.outcome,
                "reason": whole.reason and brief(whole.reason, 600),
                "obstacle": self._obstacle(),
                "scanning": cursor.scan is not None,
                "elsewhere": self._is_driven_elsewhere,
                "has_agent": run.agent is not None and "program" not in offered,
                "paused_by": mask_text(self._recorded_stop or (cursor.at_end and run.paused_by) or ""),
                "waiting": waiting,
                "streaming": streaming,
                "activity": ", ".join(call.tool for call in whole.open_calls[:5] if call.status == "running"),
                "has_delegated": any(call.child is not None for call in whole.open_calls),
                "step": number,
                "call": self._call,
                "position": cursor.position,
                "status": fold.status,
                "transition": transition and transition.payload,
                "usage": fold.usage,
                "unreported": fold.calls_without_usage,
                "notes": {note.step: {"text": note.text, "label": note.label} for note in notes},
                "breakpoints": [[point.state, point.tool] for point in run.breakpoints if point.enabled],
                "blocks": self._blocks(number - NEARBY_STEPS, number + NEARBY_STEPS + 1),
                "panes": {name: each.badge() for name, each in offered.items()},
                "pane": pane.name,
                "content": pane.content(fold),
            }

    def _identity(self, fold: Fold) -> dict[str, Any]:
        agent = self.run.agent if isinstance(self.run.agent, Setup) and not fold.steps else None
        kept = fold.fork and fold.fork.payload.get("replayed", fold.fork.payload["steps"])
        return {
            "id": self.run.id,
            "model": agent.model.name if agent else fold.configuration.model,
            "scripted": agent.model.scripted if agent else fold.configuration.scripted,
            "imported_from": fold.start.get("imported_from"),
            "passed": None if fold.fork else fold.start.get("passed"),
            "fork": fold.fork and {key: fold.fork.payload[key] for key in ("parent", "edits")} | {"steps": kept},
        }

    def _headline(self) -> tuple[str, str]:
        fold = self.run.log.fold
        identity = self._identity(fold)
        facts = [f"{len(fold.steps):,} steps", fold.outcome or fold.status, identity["model"]]
        facts += ["scripted" if identity["scripted"] else None]
        return f"Run {self.run.id}", ", ".join(filter(None, facts))

    def _fallback(self) -> Fallback:
        fold = self.run.log.fold

        def rows() -> Iterator[tuple[int, str, str]]:
            for number in range(len(fold.steps) + 1):
                yield from ((number, *line) for line in spoken_lines(fold, number))

        total = sum(bool(step.decision.text) + len(step.calls) for step in fold.steps) + fold.turn
        return Fallback(*self._headline(), ["Step", "Who", "What"], rows(), total)

    def _handler(self, name: str) -> Any:
        pane, dot, method = name.partition(".")
        return request_handler(self._panes[pane], method) if dot else super()._handler(name)

    @request
    def _show_pane(self, pane: str) -> None:
        self.show(pane)

    @request
    def _blocks(self, start: int, stop: int) -> list[dict[str, Any]]:
        log = self.run.log
        with log.lock:
            numbers = range(max(start, 0), min(stop, len(log.fold.steps) + 1))
            return [block(self._trees, log.fold, number) for number in numbers]

    @request
    def _step_rows(self, start: int, stop: int) -> list[dict[str, Any]]:
        fold = self.run.log.fold
        return [step_row(fold, number) for number in range(start, min(stop, len(fold.steps) + 1))]

    @request
    def _event_rows(self, start: int, stop: int) -> list[dict[str, Any]]:
        events = self.run.log.events
        return [event_row(event, events[0].timestamp) for event in events[start:stop]]

    @request
    def _payload(self, position: int) -> Any:
        return self._tree(self.run.log.events[position].payload)

    @request
    def _find(self, query: str) -> dict[str, Any]:
        self._matches = self.search(query)
        return {"count": len(self._matches), "rows": self._match_rows(0, 100)}

    @request
    def _match_rows(self, start: int, stop: int) -> list[dict[str, Any]]:
        return [match._asdict() for match in self._matches[start:stop]]

    @request
    def _save_note(self, step: int, text: str, label: str) -> None:
        self.run.note(step, text, label)
        self._changed()
