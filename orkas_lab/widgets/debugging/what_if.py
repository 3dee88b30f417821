"""The form for a fork or a sample: what can be changed at a step, and the edits that its answers stand for."""

import inspect
from typing import Any

import msgspec

from orkas_lab.errors import InputError
from orkas_lab.gateway.registry import ToolLike
from orkas_lab.gateway.tool import Tool, tool
from orkas_lab.journal.values import Call, Decision
from orkas_lab.kernel.forking import Edits, system_message
from orkas_lab.kernel.run import Run
from orkas_lab.kernel.setup import Setup
from orkas_lab.models.base import Model
from orkas_lab.widgets.debugging import notebook
from orkas_lab.widgets.debugging.editing import editable, read_json, read_result
from orkas_lab.widgets.debugging.transcript import MOST_LINES


def form(run: Run, number: int, agent: Setup | None) -> dict[str, Any]:
    """`number` is the step to take again. One past the last is the decision that has not been taken yet."""
    fold = run.log.fold
    step = fold.steps[number - 1] if number <= len(fold.steps) else None
    configuration = step.configuration if step else fold.configuration
    earlier = fold.messages[: step.message] if step else fold.messages
    calls = step.calls if step else []
    instructions = system_message(fold) or configuration.instructions
    if instructions is None:
        instructions = run.log.masker.text(agent.instructions) if agent else ""
    return {
        "step": number,
        "missing": run.missing,
        "instructions": editable(instructions),
        "message": editable(next((message.content for message in reversed(earlier) if message.role == "user"), "")),
        "text": editable(step.decision.text if step else ""),
        "calls": editable([{"tool": call.tool, "arguments": call.raw_arguments} for call in calls]),
        "results": [
            {
                "index": call.index,
                "tool": call.tool,
                "text": editable(call.error["message"] if call.error else call.result),
            }
            for call in calls[:MOST_LINES]
            if call.status == "done"
        ],
        "model": agent.model.name if agent else configuration.model,
        "models": list(notebook.variables(Model)),
        "redefined": list(_redefined(agent)) if agent else [],
    }


def read_form(run: Run, number: int, agent: Setup | None, kind: str, values: dict[str, str]) -> tuple[int, Edits]:
    """How many steps to keep, and the edits."""
    real = run.log.masker.reveal(values)
    match kind:
        case "instructions":
            return number - 1, {"instructions": real["instructions"]}
        case "message":
            return number - 1, {"message": real["message"]}
        case "decision":
            return number - 1, {"decision": Decision(real["text"], read_calls(real["calls"]))}
        case "result":
            return number, {"result": read_result(real["result"]), "call": int(real["call"])}
        case "model":
            name = real["model"].strip()
            return number - 1, {"model": notebook.variables(Model).get(name, name)}
        case "tools" if agent is not None:
            return number - 1, {"tools": _current_tools(agent)}
    return number - 1, {}


def read_calls(text: str) -> tuple[Call, ...]:
    try:
        return msgspec.convert(read_json(text.strip() or "[]", "The calls"), tuple[Call, ...])
    except msgspec.ValidationError as error:
        raise InputError(f'Write the calls as [{{"tool": "name", "arguments": {{…}}}}]. {error}.') from None


def _redefined(agent: Setup) -> dict[str, Tool]:
    """The agent's tools for which the notebook now has other code under the same name."""
    found = {}
    for old in agent.toolbox.functions:
        new = notebook.namespace().get(old.name)
        if inspect.isfunction(new):
            new = tool(new, effect=old.effect, permission=old.permission)
        if isinstance(new, Tool) and new.spec.code != old.spec.code:
            found[old.name] = new
    return found


def _current_tools(agent: Setup) -> list[ToolLike]:
    if not (redefined := _redefined(agent)):
        raise InputError(
            "No tool has new code. Run a cell that defines one again under its name, or pick another agent."
        )
    return [*(redefined.get(old.name, old) for old in agent.toolbox.functions), *agent.toolbox.sources]
