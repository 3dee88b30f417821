"""One step in full: what was said before it, the decision, and each call with every stage of the gateway."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from orkas_lab.journal.events import Event
from orkas_lab.journal.masking import mask_text
from orkas_lab.journal.records import CallRecord, Step
from orkas_lab.kernel.fold import Fold
from orkas_lab.kernel.log import RunLog
from orkas_lab.kernel.setup import Setup
from orkas_lab.widgets.base import request
from orkas_lab.widgets.debugging import notebook
from orkas_lab.widgets.debugging.brief import brief, structured
from orkas_lab.widgets.debugging.events import event_row
from orkas_lab.widgets.debugging.panes.pane import Pane
from orkas_lab.widgets.debugging.transcript import message_view, reply_text, said_at
from orkas_lab.widgets.trees import FIRST_CHARACTERS, Trees

MOST_CALLS = 20
"""At once. The view pages through a decision that has more."""
MOST_FINDINGS = 10
MOST_STAGES = 60
MOST_MESSAGES = 200
_SHOWN_OTHERWISE = frozenset(
    {"RunStarted", "AgentConfigured", "MessageAdded", "StateChanged", "ModelRequested", "ModelDecided"}
)


class StepPane(Pane):
    name = "step"

    def content(self, fold: Fold) -> dict[str, Any]:
        run = self.run
        view = _step(self.trees, run.log, fold, self.debugger._call, run.exceptions)
        # Instructions are recorded with the first prompt. Until then, the agent's are the ones to show.
        if not run.log.fold.steps and view["instructions"] is None and isinstance(run.agent, Setup):
            view["instructions"] = self.trees.node(mask_text(run.agent.instructions))
        here = [found for found in self.debugger._findings.get(run.id, ()) if found["step"] == view["step"]]
        view["findings"] = [[found["code"], brief(mask_text(found["message"]), 600)] for found in here[:MOST_FINDINGS]]
        return view

    @request
    def offer_exception(self, step: int, index: int) -> None:
        notebook.offer_to_debug(self.run.exceptions[step, index])

    @request
    def show_frames(self, step: int, index: int) -> None:
        from orkas_lab.widgets.mcp_inspector import McpInspector

        debugger, run = self.debugger, self.run

        def go_back(step: int, index: int | None) -> None:
            debugger.show_run(run, step, index).show("step")

        debugger.open_below(McpInspector(run, step=step, index=index, on_step=go_back))


def _step(
    trees: Trees, log: RunLog, fold: Fold, focus: int | None, exceptions: Mapping[tuple[int, int], BaseException]
) -> dict[str, Any]:
    """`fold` is the run at the cursor, so a call that had not finished by then has no result."""
    number = len(fold.steps)
    by_call: dict[int | None, list[Event]] = defaultdict(list)
    for event in log.events[log.step_end(number - 1) if number > 1 else 0 : fold.position]:
        if event.event_type not in _SHOWN_OTHERWISE:
            payload = event.payload
            by_call[payload.get("index") if payload.get("step") == number else None].append(event)
    said = [
        message_view(trees, fold.messages[index], FIRST_CHARACTERS) for index in said_at(fold, number)[-MOST_MESSAGES:]
    ]
    if number == 0:
        configuration = log.fold.steps[0].configuration if log.fold.steps else log.fold.configuration
        return {
            "step": 0,
            "said": said,
            "instructions": trees.node(configuration.instructions),
            "metadata": trees.node(fold.start["metadata"]) if fold.start.get("metadata") else None,
            "started": log.events[0].timestamp,
            "events": _stages(by_call[None], log.events[0].timestamp),
        }
    step = fold.steps[-1]
    decision = step.decision
    first = (focus or 0) // MOST_CALLS * MOST_CALLS
    return {
        "step": number,
        "said": said,
        "model": decision.model or step.configuration.model,
        "source": step.source,
        "seconds": step.model_seconds,
        "usage": decision.usage,
        "stop_reason": decision.stop_reason,
        "reasoning": [trees.node(thought.text) for thought in decision.reasoning if thought.text],
        "text": trees.node(reply_text(fold, step)),
        "problem": decision.problem,
        "call_count": len(step.calls),
        "calls": [
            _call(trees, step, call, by_call[call.index]) | {"exception": (number, call.index) in exceptions}
            for call in step.calls[first : first + MOST_CALLS]
        ],
        "events": _stages(by_call[None], step.started),
    }


def _stages(events: Sequence[Event], since: float | None) -> dict[str, Any]:
    """The first and the last ones, which say how it began and how it ended."""
    left_out = max(len(events) - MOST_STAGES, 0)
    shown = [*events[: MOST_STAGES // 2], *events[-MOST_STAGES // 2 :]] if left_out else events
    return {"rows": [event_row(event, since) for event in shown], "left_out": left_out}


def _call(trees: Trees, step: Step, call: CallRecord, events: list[Event]) -> dict[str, Any]:
    finish, error = call.finish, call.error
    view = {
        "index": call.index,
        "tool": call.tool,
        "id": call.asked.id,
        "effect": step.configuration.effect_of(call),
        "status": call.status,
        "source": call.source,
        "conversion": finish.get("conversion"),
        "seconds": call.seconds,
        "arguments": trees.node(call.arguments),
        "changes": [
            {**change, "before": trees.node(change["before"], 200), "after": trees.node(change["after"], 200)}
            for change in call.changes[:MOST_STAGES]
        ],
        "stages": _stages([event for event in events if event.event_type != "McpFrame"], step.decided),
        "frames": sum(event.event_type == "McpFrame" for event in events),
    }
    if call.arguments != call.raw_arguments:
        view["raw_arguments"] = trees.node(call.raw_arguments)
    if "result" in finish and not (error and call.result == error["message"]):
        parsed = structured(call.result)
        view["result"] = trees.node(parsed)
        if parsed is not call.result and not isinstance(parsed, str):
            view["result_text"] = trees.node(call.result)
    if "shown" in finish:
        view["shown"] = trees.node(finish["shown"])
    if error is not None:
        view["error"] = {"kind": error["kind"], **{key: trees.node(error.get(key)) for key in ("message", "traceback")}}
    return view
